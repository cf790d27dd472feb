"""Detection of instances that are the same problem in another order or unit."""

import hashlib
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from qapbench.corpus._entry import Entry
from qapbench.errors import UserError
from qapbench.instance import Instance

_REFINEMENT_ROUNDS = 3
_WEIGHT_BITS = 20  # a sum of up to 2**13 products of two weights is exact in float64


def compute_invariant_hash(instance: Instance) -> str:
    """Hash `instance` so that equivalent instances collide.

    The hash ignores the order of facilities, locations and objectives, a positive factor per matrix,
    transposing all matrices and, for m = 1, swapping the two matrices.
    """
    candidates = []
    for matrices in ([instance.distances, *instance.flows], [instance.distances.T, *instance.flows.mT]):
        distance_hash, *flow_hashes = map(_hash_matrix, matrices)
        ordered = [distance_hash, *sorted(flow_hashes)]
        candidates.append(b"".join(sorted(ordered) if instance.m == 1 else ordered))
    return hashlib.sha256(min(candidates)).hexdigest()[:32]


@cache
def read_public_invariant_hashes() -> dict[str, str]:
    """The invariant hash of each catalogued instance by its content hash, so that none needs a download."""
    return json.loads(Path(__file__).with_name("invariant_hashes.json").read_bytes())


def reject_equivalent_entries(entries: Sequence[Entry]) -> None:
    """Raise a `UserError` if one of the user's own instances is equivalent to another of `entries`."""
    own_shapes = {(entry.n, entry.m) for entry in entries if entry.file}
    by_invariant_hash: dict[str, Entry] = {}
    for entry in (entry for entry in entries if (entry.n, entry.m) in own_shapes):
        invariant_hash = (
            entry.invariant_hash
            or read_public_invariant_hashes().get(entry.hash)
            or compute_invariant_hash(entry.load())
        )
        first = by_invariant_hash.setdefault(invariant_hash, entry)
        if first is not entry and (first.file or entry.file):
            raise UserError(
                f"{first.file or first.name} and {entry.file or entry.name} are the same instance with its "
                "matrices swapped, transposed, relabelled or scaled; select only one"
            )


def _hash_matrix(matrix: np.ndarray) -> bytes:
    """Hash an (n, n) matrix up to a positive factor and one permutation of both its rows and columns.

    This is two-dimensional Weisfeiler-Leman refinement: each cell's colour absorbs the multiset of the
    two-step paths between its ends, which a matrix product of pseudo-random weights summarizes. It also
    distinguishes regular graphs, except for rare ones such as strongly regular graphs with equal parameters.
    """
    # Rounding to float32 absorbs the rounding errors of a decimal factor. Adding 0.0 turns -0.0 into 0.0.
    normalized = (matrix / (np.abs(matrix).max() or 1) + 0.0).astype(np.float32)
    colours = _mix_bits(
        2 * normalized.view(np.uint32).astype(np.uint64) + np.eye(len(matrix), dtype=np.uint64)
    )
    for _ in range(_REFINEMENT_ROUNDS):
        left_weights, right_weights = colours >> (64 - _WEIGHT_BITS), colours % 2**_WEIGHT_BITS
        paths = left_weights.astype(np.float64) @ right_weights.astype(np.float64)
        colours = _mix_bits(colours + paths.astype(np.uint64))
    return hashlib.sha256(np.sort(colours, axis=None).astype("<u8").tobytes()).digest()


def _mix_bits(values: np.ndarray) -> np.ndarray:
    """The output function of SplitMix64, a bijection on uint64."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)
