"""Checks on the rows and columns of a user's matrix, whether it comes from a file or from a DataFrame."""

import re
from collections.abc import Sequence

import numpy as np

from qapbench.errors import UserError, nearest

_TOTAL_NAME = re.compile(r"(grand |sub)?(total|sum|summe|gesamt|average|mean)s?:?", re.IGNORECASE)
_TOTAL_PREFIX = re.compile(r"(grand|total|sum|somme|gesamt|all\b|\u03a3)", re.IGNORECASE)
_ROUNDED_TOTAL_TOLERANCE = 0.05  # totals that were rounded for display, under a name that suggests totals


def match_names(names: list[str], others: list[str], names_source: str, others_source: str) -> np.ndarray:
    """The index in `others` of each of `names`. Both must list the same names, in any order and case."""
    indices = {other.casefold(): index for index, other in enumerate(others)}
    if len(names) == len(others) == len(indices) and {name.casefold() for name in names} == set(indices):
        return np.array([indices[name.casefold()] for name in names])
    for one, other, found, lacking in (
        (names, others, names_source, others_source),
        (others, names, others_source, names_source),
    ):
        for name in sorted(set(one) - set(other), key=one.index):
            hint = nearest(name, sorted(set(other) - set(one)))
            raise UserError(f"{name!r} is in {found} but not in {lacking}; {hint}both need the same names")
    return np.array([others.index(name) for name in names])


def has_total_name(name: str) -> bool:
    """Whether `name` is a word for an aggregate, such as "Total" or "Average"."""
    return bool(_TOTAL_NAME.fullmatch(name))


def is_total_column(values: np.ndarray, index: int, name: str = "") -> bool:
    """Whether column `index` of `values` holds each row's sum over the other columns. NaN counts as 0."""
    entries = np.nan_to_num(values.astype(float))
    tolerance = _ROUNDED_TOTAL_TOLERANCE if _TOTAL_PREFIX.match(name) else 1e-5
    with np.errstate(all="ignore"):
        sums = np.delete(entries, index, axis=1).sum(axis=1)
        return bool(sums.any() and np.allclose(sums, entries[:, index], rtol=tolerance, atol=0))


def find_totals(values: np.ndarray, names: Sequence[str] | None) -> int | None:
    """The index, last or first, at which both the row and the column of a square matrix hold totals."""
    for index in (len(values) - 1, 0):
        name, corner = names[index] if names else "", values[index, index]
        if index and has_total_name(name):
            return index
        others = np.delete(np.arange(len(values)), index)
        # Three equidistant locations also add up, so a small matrix needs a further sign.
        is_corner_distinct = bool(np.nan_to_num(corner)) or np.isnan(corner) != np.isnan(values[1, 1])
        is_decidable = len(values) > 3 or (
            len(values) == 3 and (is_corner_distinct or _TOTAL_PREFIX.match(name))
        )
        if is_decidable and all(is_total_column(side[others], index, name) for side in (values, values.T)):
            return index
    return None
