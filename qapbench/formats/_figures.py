"""Cells as numbers, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Iterable

import numpy as np

from qapbench.errors import UserError
from qapbench.formats._cells import CROSSES, Cell, Grid

_GAPS = " '\u2019\u00a0\u202f"
_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+)(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][-+]?\d+)?"
_STYLES = {
    point: (re.compile(_NUMBER.format(group + _GAPS, point)), str.maketrans(point, ".", group + _GAPS))
    for point, group in (".,", ",.")
}
DASHES = ("-", "--", "\u2013", "\u2014")  # what people and accounting formats put for nothing


def _read(cell: Cell, point: str) -> float | None:
    """NaN for an empty cell, and None for what is no finite number."""
    if isinstance(cell, str):
        if not cell or cell in DASHES:
            return math.nan
        cell, (pattern, plain) = cell.replace("\u2212", "-"), _STYLES[point]
        if not pattern.fullmatch(cell):
            return None
        cell = cell.translate(plain)
    return value if math.isfinite(value := float(str(cell))) else None


def is_word(cell: Cell) -> bool:
    """Whether a cell holds something that is a number in neither style."""
    return all(_read(cell, point) is None for point in _STYLES)


def is_label(cell: Cell) -> bool:
    """Whether a cell holds a word that is not the cross of a chart's diagonal."""
    return is_word(cell) and cell not in CROSSES


def has_only_labels(cells: Iterable[Cell]) -> bool:
    """Whether every cell that is not empty holds a label."""
    return all(cell == "" or is_label(cell) for cell in cells)


def figures(grid: Grid) -> np.ndarray:
    """The cells' values, NaN where empty. One style must fit them all, and 1,234 alone does not settle it."""
    distinct = dict.fromkeys(grid.cells.flat)
    by_point, by_comma = ({cell: _read(cell, point) for cell in distinct} for point in ".,")
    fitting = [values for values in (by_point, by_comma) if None not in values.values()]

    def shown(cell: Cell) -> str:
        row, column = divmod(grid.cells.ravel().tolist().index(cell), len(grid.columns))
        return f"{grid.place(row, column)} holds {str(cell)[:40]!r}"

    if not fitting:
        for cell in filter(is_word, distinct):
            raise UserError(f"{shown(cell)}, which is not a number")
        one, other = (next(c for c in distinct if values[c] is None) for values in (by_point, by_comma))
        raise UserError(f"{shown(one)} but {shown(other)}; use one decimal mark")
    for cell in distinct if len(fitting) == 2 else ():
        settled = cell in ("", *DASHES) or (grid.has_decimal_point and "." in str(cell))
        if by_point[cell] != by_comma[cell] and not settled:
            raise UserError(
                f"{shown(cell)}, which could have decimals or thousands; "
                "write it with a fourth decimal, or without the thousands separator"
            )
    return np.array([[fitting[0][cell] for cell in row] for row in grid.cells], float)
