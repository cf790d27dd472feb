"""MOEA/D's weight vectors: points of low Riesz energy on the simplex (Blank et al., 2021).

Only correctly rounded operations are used, in a fixed order, so that every machine gets the same vectors.
"""

from functools import cache, reduce
from itertools import combinations_with_replacement
from math import comb

import numpy as np

RESOLUTION = 10_000
_STEPS = 150


@cache
def spread_weights(m: int, count: int) -> np.ndarray:
    """(count, m) evenly spread weights, the corners among them, as integers out of RESOLUTION."""
    if m == 1:
        return np.full((count, 1), RESOLUTION)
    points = _lattice(m, count)
    for step in range(_STEPS if m > 2 else 0):
        points = _repelled(points, 0.3 * (1 - step / _STEPS))
    return np.rint(points * RESOLUTION).astype(int)


def neighbourhoods(weights: np.ndarray, size: int) -> np.ndarray:
    """(count, size) each vector's nearest vectors, itself included, and the earlier on a tie."""
    return np.argsort(((weights[:, None] - weights) ** 2).sum(axis=2), axis=1, kind="stable")[:, :size]


def _lattice(m: int, count: int) -> np.ndarray:
    """The corners and evenly picked other points of the coarsest simplex lattice that has enough."""
    steps = next(steps for steps in range(1, count) if comb(steps + m - 1, m - 1) >= count)
    points = np.array(
        [np.bincount(axes, minlength=m) for axes in combinations_with_replacement(range(m), steps)]
    )
    is_corner = points.max(axis=1) == steps
    others = points[~is_corner]
    return np.vstack([points[is_corner], others[np.arange(count - m) * len(others) // (count - m)]]) / steps


def _repelled(points: np.ndarray, stride: float) -> np.ndarray:
    """Move all but the corners down the energy 1 / distance^(2m), by `stride` of the smallest distance."""
    count, m = points.shape
    offsets = points.T[:, None, :] - points.T[:, :, None]  # [axis, from, to]
    squared = reduce(np.add, offsets * offsets) + np.eye(count)
    nearness = squared.min() / squared
    push = np.add.accumulate(offsets * reduce(np.multiply, [nearness] * (m + 1)), axis=1)[:, -1]
    length = np.maximum(np.sqrt(reduce(np.add, push * push)), 1e-300)
    shifted = np.maximum(points.T + push / length * (stride * np.sqrt(squared.min())), 0)
    return np.vstack([points[:m], (shifted / reduce(np.add, shifted)).T[m:]])
