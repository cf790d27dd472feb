"""The kernels on NumPy arrays, with their arguments checked."""

from functools import lru_cache

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

from qapbench.errors import UserError
from qapbench.instance import Instance
from qapbench.kernels.costs import batch_costs
from qapbench.kernels.native import program
from qapbench.kernels.problem import Problem, as_problem
from qapbench.kernels.table import fresh_table

_BLOCK, _FEW = 256, 4  # permutations per call: two sizes, so two compiled programs
_block_costs = program(batch_costs)
_recent_problem = lru_cache(maxsize=4)(as_problem)


def cost(instance: Instance, permutations: ArrayLike) -> np.ndarray:
    """(..., m) costs of (..., n) 0-based permutations, each giving the location of every facility.

    Integer instances give exact int64 costs, others float64. O(n^2 m) per permutation.

    >>> cost(Instance(distances=[[0, 2], [5, 0]], flows=[[0, 3], [1, 0]]), [[0, 1], [1, 0]]).tolist()
    [[11], [17]]
    """
    checked, problem = _checked(instance, permutations), _recent_problem(instance)
    flat = checked.reshape(-1, instance.n)
    costs = np.empty((len(flat), instance.m), instance.flows.dtype)
    block = _BLOCK if len(flat) > 8 * _FEW else _FEW
    for start in range(0, len(flat), block):
        rows = flat[start : start + block]
        block_costs = _block_costs(problem, _padded(problem, rows, block))
        costs[start : start + block] = np.asarray(block_costs)[: len(rows)]
    return costs.reshape(*checked.shape[:-1], instance.m)


def swap_deltas(instance: Instance, permutation: ArrayLike) -> np.ndarray:
    """(n, n, m) the change in cost from exchanging entries i and j of `permutation`. O(n^3 m).

    >>> swap_deltas(Instance(distances=[[0, 2], [5, 0]], flows=[[0, 3], [1, 0]]), [0, 1])[0, 1].tolist()
    [6]
    """
    checked, problem = _checked(instance, permutation), _recent_problem(instance)
    if checked.ndim != 1:
        raise UserError(f"swap_deltas takes one permutation, not an array of shape {checked.shape}")
    deltas = np.asarray(_all_deltas(problem, _padded(problem, checked[None], 1)[0]))
    return np.moveaxis(deltas[:, : instance.n, : instance.n], 0, -1).astype(instance.flows.dtype)


@program
def _all_deltas(problem: Problem, permutation: Array) -> Array:
    def of_objective(flows: Array) -> Array:
        return fresh_table(problem._replace(flows=flows[:, None]), permutation).deltas

    return lax.map(of_objective, jnp.moveaxis(problem.flows, 1, 0))


def _checked(instance: Instance, permutations: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(permutations)
    except ValueError as error:
        raise UserError(f"each permutation of this instance has {instance.n} entries: {error}") from error
    if array.shape[-1:] != (instance.n,):
        raise UserError(
            f"a permutation of this instance has {instance.n} entries; got the shape {array.shape}"
        )
    if array.dtype.kind not in "iuf" or (np.sort(array) != np.arange(instance.n)).any():
        raise UserError(f"a permutation must hold each of 0 to {instance.n - 1} once; indices are 0-based")
    return array


def _padded(problem: Problem, permutations: np.ndarray, rows: int) -> np.ndarray:
    """(rows, size) with the identity wherever `permutations` does not reach."""
    block = np.tile(np.arange(problem.size, dtype=np.uint32), (rows, 1))
    block[: len(permutations), : permutations.shape[1]] = permutations
    return block
