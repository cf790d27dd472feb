"""The problem model. A QAP is an mQAP with one flow matrix."""

import hashlib
from functools import cached_property
from typing import Literal

import moocore
import numpy as np
from numpy.typing import ArrayLike

from qapbench.errors import UserError
from qapbench.limits import MAX_DECIMAL_COST, MAX_INTEGER_COST, MAX_OBJECTIVES, MAX_SIZE
from qapbench.matrix_conversion import convert_matrices


class Instance:
    """Minimise cost_k(p) = sum of flows[k, i, j] * distances[p[i], p[j]] over 0-based permutations p.

    Args:
        distances: (n, n).
        flows: (m, n, n), or (n, n) for a QAP. If there are fewer facilities than locations, facilities
            without flow are appended.
        name: a label, which is not part of the hash.

    A matrix may also be a SciPy sparse matrix or a DataFrame. A DataFrame's columns are matched to its rows
    by label, and several flow DataFrames to the first.
    The matrices are copied and read-only: int64 if every entry is whole, else float64.

    >>> Instance(distances=[[0, 2], [2, 0]], flows=[[0, 3], [1, 0]]).reference_point
    array([8])
    """

    def __init__(self, *, distances: ArrayLike, flows: ArrayLike, name: str = "") -> None:
        distances, flows = convert_matrices(distances, "distances"), convert_matrices(flows, "flows")
        flows = flows[None] if flows.ndim == 2 else flows
        if distances.ndim != 2 or distances.shape[0] != distances.shape[1]:
            raise UserError(f"distances must be a square matrix, not of shape {distances.shape}")
        if flows.ndim != 3 or not flows.shape[1] == flows.shape[2] <= len(distances):
            raise UserError(f"flows of shape {flows.shape} do not fit distances of shape {distances.shape}")
        check_size(len(distances), len(flows))
        spare_count = len(distances) - flows.shape[1]
        flows = np.pad(flows, [(0, 0), (0, spare_count), (0, spare_count)])
        for what, matrix in (("distances", distances), ("flows", flows)):
            if not np.isfinite(matrix).all():
                raise UserError(f"{what} hold NaN or infinity")
        whole = all(
            matrix.dtype.kind != "f" or (matrix == np.round(matrix)).all() for matrix in (distances, flows)
        )
        _check_magnitude(distances, flows, MAX_INTEGER_COST if whole else MAX_DECIMAL_COST)
        self.distances: np.ndarray = _frozen(distances, whole)
        self.flows: np.ndarray = _frozen(flows, whole)
        self.name = name

    @property
    def n(self) -> int:
        """The number of facilities, and of locations."""
        return len(self.distances)

    @property
    def m(self) -> int:
        """The number of objectives."""
        return len(self.flows)

    @property
    def track(self) -> Literal["mqap", "qap"]:
        """The part of the benchmark that it belongs to."""
        return track_of(self.m)

    @property
    def is_integer(self) -> bool:
        """Whether every entry, and so every cost, is a whole number."""
        return self.distances.dtype == np.int64

    @property
    def has_spare_locations(self) -> bool:
        """Whether two or more facilities have no flow, so that swapping them changes nothing."""
        return bool((~(self.flows.any(axis=(0, 1)) | self.flows.any(axis=(0, 2)))).sum() > 1)

    @cached_property
    def hash(self) -> str:
        """SHA-256 of the shape and the values, whatever dtype or file they came from."""
        layout = "<i8" if self.is_integer else "<f8"
        digest = hashlib.sha256(f"{self.n} {self.m} {layout}\n".encode())
        for matrix in (self.distances, self.flows):
            digest.update(matrix.astype(layout).tobytes())
        return digest.hexdigest()

    @cached_property
    def reference_point(self) -> np.ndarray:
        """(m,) the rearrangement bound, which no cost exceeds: sorted flows times sorted distances."""
        diagonal = np.eye(self.n, dtype=bool)
        off_diagonal_part, diagonal_part = (
            (np.sort(self.flows[:, cells]) * np.sort(self.distances[cells])).sum(axis=1)
            for cells in (~diagonal, diagonal)
        )
        return off_diagonal_part + diagonal_part

    def hypervolume(self, costs: np.ndarray) -> float:
        """The volume that (k, m) `costs` dominate up to the reference point; for m = 1, a difference."""
        if self.m == 1:
            return float(self.reference_point[0] - costs.min())
        return float(moocore.hypervolume(costs, ref=self.reference_point))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Instance) and self.hash == other.hash

    def __hash__(self) -> int:
        return int(self.hash[:15], 16)

    def __repr__(self) -> str:
        return f"Instance(name={self.name!r}, n={self.n}, m={self.m})"


def track_of(m: int) -> Literal["mqap", "qap"]:
    """The track of an instance with m objectives."""
    return "qap" if m == 1 else "mqap"


def check_size(n: int, m: int) -> None:
    """Refuse a size outside the stated limits, before anything of that size is built."""
    if not 2 <= n <= MAX_SIZE:
        raise UserError(f"n must be between 2 and {MAX_SIZE}, not {n}")
    if not 1 <= m <= MAX_OBJECTIVES:
        raise UserError(f"the number of objectives must be between 1 and {MAX_OBJECTIVES}, not {m}")


def _check_magnitude(distances: np.ndarray, flows: np.ndarray, limit: float) -> None:
    with np.errstate(over="ignore"):
        total_flow = np.abs(flows, dtype=np.float64).sum(axis=(1, 2)).max()
        bound = max(total_flow, 1) * max(np.abs(distances, dtype=np.float64).max(), 1)
    if bound > limit:
        raise UserError(f"costs could reach {bound:.3g}, past the limit of {limit:.3g}; scale a matrix down")


def _frozen(matrix: np.ndarray, whole: bool) -> np.ndarray:
    copy = matrix.astype(np.int64 if whole else np.float64, order="C") + 0  # adding 0 turns -0.0 into 0.0
    copy.flags.writeable = False
    return copy
