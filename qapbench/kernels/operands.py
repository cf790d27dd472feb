"""A problem's matrices as operands of exact matrix products, which the array forms use."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qapbench.kernels.problem import Problem

MAX_BATCHED_SIZE = 360  # up to here a sum of size^2 products of two int8 digits fits in int32


class Operands(NamedTuple):
    """Digits are signed and in base 256, the least significant first."""

    flow_digits: np.ndarray  # (digits, m, layers * size / 2 * size) int8, in the order of `_fold_triangle`
    distance_digits: np.ndarray  # (digits, size * layers * size) int8, of the distances minus their midrange
    base_costs: np.ndarray  # (m,) int64, what subtracting the midrange takes from every cost
    # (size, layers * size) float64, of the first objective. One facility's terms stay below 2^53.
    flows: np.ndarray
    distances: np.ndarray


def stack_problems(problems: Sequence[Problem]) -> Problem:
    """Integer problems that share m and their layers, on a leading axis, padded alike and with `operands`."""
    size = max(problem.size for problem in problems)

    def stack_padded(arrays: list[np.ndarray]) -> np.ndarray:
        padding = [[(0, size - len(a)), *[(0, 0)] * (a.ndim - 2), (0, size - len(a))] for a in arrays]
        return np.stack(list(map(np.pad, arrays, padding)))

    flows = stack_padded([np.asarray(problem.flows) for problem in problems])
    distances = stack_padded([np.asarray(problem.distances) for problem in problems])
    count, m = len(problems), problems[0].m
    weights = _fold_triangle(np.moveaxis(flows, 1, -2)).reshape(count, m, -1).astype(np.int64)
    cells = distances.reshape(count, -1).astype(np.int64)
    midranges = (cells.min(axis=1, keepdims=True) + cells.max(axis=1, keepdims=True) + 1) // 2
    operands = Operands(
        _split_into_digits(weights),
        _split_into_digits(cells - midranges),
        midranges * weights.sum(axis=2),
        flows[:, :, 0].reshape(count, size, -1).astype(np.float64),
        distances.reshape(count, size, -1).astype(np.float64),
    )
    return Problem(np.array([problem.n for problem in problems]), flows, distances, operands)  # type: ignore[arg-type]


def _fold_triangle(squares: np.ndarray) -> np.ndarray:
    """(..., size / 2, size) the upper triangles, each with its lower half rotated into the upper half's gap.

    Cell [i, j] holds [i, j] if j > i, and [size - 1 - i, size - 1 - j] if j < i.
    """
    upper = np.triu(squares, 1)
    return (upper + upper[..., ::-1, ::-1])[..., : squares.shape[-1] // 2, :]


def _split_into_digits(values: np.ndarray) -> np.ndarray:
    """(count, digits, ...) int8 digits of (count, ...) int64 values."""
    digits: list[np.ndarray] = []
    while not digits or values.any():
        digits.append(values.astype(np.int8))
        values = (values - digits[-1]) >> 8
    return np.stack(digits, axis=1)
