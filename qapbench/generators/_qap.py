"""QAP generators, each modelled on the matrices of a public family.

They draw from RandomState, whose streams NumPy keeps the same in every version.
"""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from qapbench.generators._checked import Count, Exponent, Extent, Seed, Share, Size, checked
from qapbench.generators._parts import clustered_distances, log_uniform, symmetric
from qapbench.instance import Instance

Ratio = Annotated[float, Field(ge=1, le=10**6)]


@checked
def uniform(*, n: Size, seed: Seed = 0, max_distance: Count = 99, max_flow: Count = 99) -> Instance:
    """Symmetric matrices of uniform integers from 0, like Taillard's tai-a instances."""
    random = np.random.RandomState(seed)
    distances, flows = (_integers(random, n, 0, largest) for largest in (max_distance, max_flow))
    return Instance(distances=distances, flows=flows, name=f"uniform-n{n}")


@checked
def real_like(
    *,
    n: Size,
    seed: Seed = 0,
    min_exponent: Exponent = -5,
    max_exponent: Exponent = 4,
    spread: Extent = 1000,
    cluster_size: Count = 10,
    cluster_radius: Extent = 100,
) -> Instance:
    """Clustered points and asymmetric log-uniform flows, like Taillard's tai-b instances.

    The parameters are those of the real-like `knowles_corne`.
    """
    random = np.random.RandomState(seed)
    distances = clustered_distances(random.random_sample, n, spread, cluster_size, cluster_radius)
    flows = log_uniform(random.random_sample((n, n)), min_exponent, max_exponent)
    np.fill_diagonal(flows, 0)
    return Instance(distances=distances, flows=flows, name=f"real-like-n{n}")


@checked
def grid(
    *,
    n: Size,
    seed: Seed = 0,
    aspect: Ratio = 1,
    sparsity: Share = 0.6,
    max_flow: Count = 10,
    skew: Ratio = 1,
) -> Instance:
    """Manhattan distances on a grid and sparse symmetric flows, like the nug, sko, ste and tho instances.

    Args:
        aspect: the grid's columns per row.
        sparsity: the share of pairs with no flow.
        max_flow, skew: the other flows are 1 + floor(max_flow * u^skew), so skew makes large ones rare.
    """
    random = np.random.RandomState(seed)
    pairs = n * (n - 1) // 2
    values = 1 + np.floor(max_flow * random.random_sample(pairs) ** skew)
    values[random.permutation(pairs)[: round(sparsity * pairs)]] = 0
    flows = np.zeros((n, n))
    flows[np.tril_indices(n, -1)] = values
    return Instance(distances=_manhattan(n, aspect), flows=symmetric(flows), name=f"grid-n{n}")


@checked
def drezner(
    *,
    n: Size,
    seed: Seed = 0,
    aspect: Ratio = 1,
    max_distance: Annotated[int, Field(ge=2, le=10**9)] = 10,
    max_flow: Count = 10,
) -> Instance:
    """A planted optimum, like the dre instances: its cost is the sum of the flows.

    Neighbours on a grid are at distance 1, and other locations at 2 to `max_distance`. Facilities are placed
    at random, and only those that are then neighbours have a flow. So that placement pays each flow once,
    and no placement can pay less, because no distance is below 1.
    """
    random = np.random.RandomState(seed)
    neighbours = _manhattan(n, aspect) == 1
    distances = np.where(neighbours, 1, _integers(random, n, 2, max_distance))
    flows = neighbours * _integers(random, n, 1, max_flow)
    planted = random.permutation(n)
    return Instance(distances=distances, flows=flows[np.ix_(planted, planted)], name=f"drezner-n{n}")


def _integers(random: np.random.RandomState, n: int, low: int, high: int) -> np.ndarray:
    """(n, n) symmetric, uniform from `low` to `high` inclusive, with a zero diagonal."""
    return symmetric(random.randint(low, high + 1, (n, n), dtype=np.int64))


def _manhattan(n: int, aspect: float) -> np.ndarray:
    """(n, n) the distances between the first n cells of a grid, whose last row may be short."""
    row, column = np.divmod(np.arange(n), math.ceil(math.sqrt(n * aspect)))
    return np.abs(row[:, None] - row) + np.abs(column[:, None] - column)
