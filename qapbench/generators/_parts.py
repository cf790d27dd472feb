"""Pieces that several generators share."""

import math
from collections.abc import Callable

import numpy as np

from qapbench.errors import UserError

_FULL_TURN = 2 * 3.141592654  # the published instances were made with pi to these digits


def symmetric(matrices: np.ndarray) -> np.ndarray:
    """(..., n, n) the entries below the diagonal, mirrored, with a zero diagonal."""
    lower = np.tril(matrices, -1)
    return lower + np.swapaxes(lower, -1, -2)


def clustered_distances(
    draw: Callable[[], float], n: int, spread: int, cluster_size: int, cluster_radius: int
) -> np.ndarray:
    """(n, n) Euclidean distances, rounded down, between whole points in clusters.

    Centres lie within `spread` of the origin. Each has up to `cluster_size` points within `cluster_radius`.
    """

    def offset(radius: int) -> complex:
        angle, length = _FULL_TURN * draw(), math.floor(radius * draw())
        return complex(length * math.cos(angle), length * math.sin(angle))

    points: list[complex] = []
    while len(points) < n:
        centre, size = offset(spread), 1 + math.floor(cluster_size * draw())
        points += [centre + offset(cluster_radius) for _ in range(min(size, n - len(points)))]
    x, y = np.trunc(np.real(points)), np.trunc(np.imag(points))
    return np.floor(np.sqrt((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2))


def log_uniform(values: np.ndarray, min_exponent: float, max_exponent: float) -> np.ndarray:
    """Taillard's real-like flows from uniform `values`: floor(10^x), with x between the exponents."""
    if min_exponent >= max_exponent:
        raise UserError(f"min_exponent ({min_exponent:g}) must be below max_exponent ({max_exponent:g})")
    return np.floor(10 ** ((max_exponent - min_exponent) * values + min_exponent))
