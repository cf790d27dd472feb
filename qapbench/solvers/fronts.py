"""Selecting the non-dominated solutions from a set."""

import moocore
import numpy as np

_TIE_TOLERANCE = 1e-14  # relative; above the rounding error of a float64 cost at the largest n


def non_dominated(permutations: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct non-dominated rows of (k, m) `costs`, in ascending order, with their permutations.

    Decimal costs that differ only by rounding error, as 0.1 + 0.2 and 0.3 do, count as equal.
    """
    if costs.shape[1] == 1:
        kept = costs.argmin(axis=0)
    else:
        keys = np.apply_along_axis(_rank_with_ties, 0, costs) if costs.dtype.kind == "f" else costs
        kept = np.flatnonzero(moocore.is_nondominated(keys))
        kept = kept[np.lexsort(keys[kept].T[::-1])]
    return permutations[kept].astype(np.int64), costs[kept]


def _rank_with_ties(costs: np.ndarray) -> np.ndarray:
    """Return the dense ranks of (k,) `costs`, with one rank for neighbours within `_TIE_TOLERANCE`."""
    values, indices = np.unique(costs, return_inverse=True)
    magnitudes = np.abs(values)
    # A cost near 0 may be what is left of terms that cancel, and then has the rounding error of the others.
    is_residue = magnitudes < _TIE_TOLERANCE * min(magnitudes.max(), 1)
    magnitudes[is_residue] = min(magnitudes.max(), 1)
    is_distinct = np.diff(values) > _TIE_TOLERANCE * np.maximum(magnitudes[1:], magnitudes[:-1])
    return np.append(0, np.cumsum(is_distinct))[indices]
