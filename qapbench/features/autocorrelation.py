"""The autocorrelation of a QAP's swap landscape in closed form (Chicano, Luque and Alba, 2012).

The cost is a constant plus three uncorrelated elementary landscapes, whose variances take O(n^2).
"""

from typing import NamedTuple

import numpy as np

from qapbench.features.group import Group, Sample
from qapbench.features.statistics import unless_rounding
from qapbench.instance import Instance


class _Parts(NamedTuple):
    linear: np.ndarray  # (3, n): the centred diagonal, and the row sums of the symmetric and skew parts
    symmetric: float  # squared norms of what the row sums leave unexplained
    skew: float


def autocorrelation(instance: Instance, seed: int) -> Sample:
    """acc = 1 / (1 - r(1)) and acl = the sum of r over all lags; undefined if all costs are equal."""
    n = instance.n
    variances = landscape_variances(instance.flows[0], instance.distances)
    if not variances.any():
        return Sample({"acc": None, "acl": None}, cost=0)
    weights, constants, swaps = (
        variances / variances.sum(),
        np.array([n, 2 * (n - 1), 2 * n]),
        n * (n - 1) / 2,
    )
    acc, acl = swaps / (weights * constants).sum(), swaps * (weights / constants).sum()
    return Sample({"acc": float(acc), "acl": float(acl)}, cost=0)


def landscape_variances(flows: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """(3,) the variances of the three components, which add up to that of the cost over all permutations."""
    n = len(flows)
    a, b = _split(flows), _split(distances)
    weights = (1, 2 / max(n - 2, 1), 2 / n)
    terms = [weight * np.outer(x, y) for weight, x, y in zip(weights, a.linear, b.linear, strict=True)]
    linear = unless_rounding((np.sum(terms, axis=0) ** 2).sum(), np.square(terms).sum())
    products = np.array([linear, a.symmetric * b.symmetric, a.skew * b.skew])
    dimensions = np.array([n - 1, n * (n - 3) / 2, (n - 1) * (n - 2) / 2])
    return np.where(dimensions > 0, products / np.maximum(dimensions, 1), 0)


def _split(matrix: np.ndarray) -> _Parts:
    n, off_diagonal = len(matrix), ~np.eye(len(matrix), dtype=bool)
    # Starting from one of its own entries makes a constant part exactly zero.
    diagonal, cells = matrix.diagonal() - matrix[0, 0], (matrix - matrix[0, 1]) * off_diagonal
    symmetric = ((cells + cells.T) / 2 - cells[off_diagonal].mean()) * off_diagonal
    skew = (cells - cells.T) / 2
    linear = np.stack([diagonal - diagonal.mean(), symmetric.sum(axis=1), skew.sum(axis=1)])
    symmetric_norm, skew_norm = (symmetric**2).sum(), (skew**2).sum()
    if not unless_rounding((linear[1] ** 2).sum(), symmetric_norm):
        linear[1] = 0
    return _Parts(
        linear,
        unless_rounding(symmetric_norm - 2 * (linear[1] ** 2).sum() / max(n - 2, 1), symmetric_norm),
        unless_rounding(skew_norm - 2 * (linear[2] ** 2).sum() / n, skew_norm),
    )


GROUP = Group("autocorrelation", "Autocorrelation coefficient and length, in closed form", 2, autocorrelation)
