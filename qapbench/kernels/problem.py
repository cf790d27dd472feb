"""An instance in the form that the kernels read."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from qapbench.instance import Instance
from qapbench.kernels.config import use_kernel_options
from qapbench.kernels.scaling import scale_to_integers


class Problem(NamedTuple):
    """cost_k(p) = sum over layers and pairs i < j of flows[i, k, layer, j] * distances[p[i], layer, p[j]].

    - If either side is symmetric, the other is added to its transpose and one layer is enough. Otherwise
      the second layer holds the transposes.
    - Diagonals become flows and distances to one extra facility, which never moves, at index n.
    - Zero padding up to `size` lets instances share compiled programs. Permutations fix the padding.

    The dtype is int32 where every swap delta provably fits, else int64; or float64 for decimals.
    """

    n: Array  # () uint32
    flows: Array  # (size, m, layers, size)
    distances: Array  # (size, layers, size)
    operands: Any = None  # `operands.Operands`, in the array form only

    @property
    def size(self) -> int:
        """n with its padding."""
        return self.flows.shape[0]

    @property
    def m(self) -> int:
        """The number of objectives."""
        return self.flows.shape[1]

    @property
    def cost_dtype(self) -> np.dtype:
        """int64, or float64 for decimals."""
        return np.promote_types(self.flows.dtype, np.int64)


def as_problem(instance: Instance, *, multiple: int = 8) -> Problem:
    """Lay `instance` out for the kernels, padded to a multiple of `multiple`, itself a multiple of 8."""
    n = instance.n
    flows, distances = _layers(instance.flows, instance.distances)
    flow_diagonals, distance_diagonal = instance.flows.diagonal(0, 1, 2), instance.distances.diagonal()
    anchored = bool(flow_diagonals.any() and distance_diagonal.any())
    size = -(-(n + anchored) // multiple) * multiple

    def padded(layers: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
        matrices = np.zeros((*layers.shape[:-2], size, size), layers.dtype)
        matrices[..., :n, :n] = layers * (1 - np.eye(n, dtype=int))
        if anchored:
            matrices[..., 0, :n, n] = matrices[..., 0, n, :n] = diagonal
        return np.moveaxis(matrices, -2, 0)

    flows, distances = padded(flows, flow_diagonals), padded(distances, distance_diagonal)
    narrow = instance.is_integer and _delta_bound(flows, distances) < 2**31 - 2
    dtype = np.int32 if narrow else flows.dtype
    with use_kernel_options():
        return Problem(*jax.device_put((np.uint32(n), flows.astype(dtype), distances.astype(dtype))))


def _layers(flows: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(m, layers, n, n) and (layers, n, n)."""
    if np.array_equal(distances, distances.T):
        return (flows + flows.mT)[:, None], distances[None]
    if np.array_equal(flows, flows.mT):
        return flows[:, None], (distances + distances.T)[None]
    return np.stack([flows, flows.mT], axis=1), np.stack([distances, distances.T])


def _delta_bound(flows: np.ndarray, distances: np.ndarray) -> int:
    """A bound on |swap delta| and on every entry.

    A swap replaces two facilities' terms, and the rearrangement inequality bounds those of one facility.
    Sums on the way to a delta may wrap around, which does no harm in two's complement.
    """
    flow_profile = np.sort(np.abs(flows)).max(axis=(0, 1))
    distance_profile = np.sort(np.abs(distances)).max(axis=0)
    signed = min(flows.min(), distances.min()) < 0
    one_facility = (flow_profile.astype(float) * distance_profile).sum()
    return max((4 if signed else 2) * one_facility, flow_profile.max(), distance_profile.max())


def in_whole_numbers(instance: Instance) -> tuple[Instance, float]:
    """`instance` scaled to integers, and the cost unit whose m-th power converts a scaled hypervolume."""
    scaled = scale_to_integers(instance)
    largest = scaled.cost_units.max()  # factored out, so that equal units give exactly that unit
    return scaled.instance, float(largest * np.exp(np.log(scaled.cost_units / largest).mean()))
