"""What surrounds the entries of a table: titles, notes, remarks and the names along its edges."""

import re
from collections import Counter

import numpy as np

from qapbench.errors import UserError
from qapbench.formats._cells import CROSSES, Cell, Grid, name_of
from qapbench.formats._figures import DASHES, figures, has_only_labels, is_label, is_word

_ALL = slice(None)
_NO_VALUE = re.compile(r"nan|-?inf(inity)?|#?n/?a|null|#.+[!?]", re.IGNORECASE)  # a bad entry, and no label


def remove_prose(grid: Grid) -> Grid:
    """The grid without the titles above the table and the notes below it."""
    filled = [[cell for cell in row if cell != ""] for row in grid.cells]
    widest = max(map(len, filled))

    def is_prose(row: list[Cell]) -> bool:
        short = len(row) == 1 or (2 * len(row) < widest and is_word(row[1]))
        return (short and is_word(row[0])) or (len(row) < widest and str(row[0]).startswith("# "))

    prose = list(map(is_prose, filled))
    if all(prose):
        raise UserError("it holds no table; separate the cells with commas, semicolons or tabs")
    start, end = max(prose.index(False), _find_header_row(grid, filled)), len(prose)
    names = {name_of(cell) for cell in filled[start]}
    while prose[end - 1] and name_of(filled[end - 1][0]) not in names:  # else a named row with no entries
        end -= 1
    return grid.part(slice(start, end), _ALL).trimmed()


def _find_header_row(grid: Grid, filled: list[list[Cell]]) -> int:
    """The index of a header below titles of several cells, such as "Trips per week, 2024"; otherwise 0."""
    header_index, width = 0, max(map(len, filled))
    for index, (row, cells) in enumerate(zip(grid.cells, filled, strict=True)):
        if len(cells) >= max(2, width - 1) and (has_only_labels(cells) or row[0] == ""):
            header_index = index
        if len(cells) == width or not is_label(row[0]):
            break
    return header_index


def find_named_edges(grid: Grid) -> tuple[bool, bool]:
    """Whether the first row holds names, and whether the first column does."""
    cells, (height, width) = grid.cells, grid.cells.shape
    corner, top, side = cells[0, 0], cells[0, 1:], cells[1:, 0]
    top_words, side_words = any(map(is_word, top)), any(map(is_word, side))
    if top_words and side_words:
        return True, True
    if corner != "" and height == width + 1 and (top_words or _is_numbered(cells)):
        return True, False
    if corner != "" and width == height + 1 and (side_words or _is_numbered(cells.T)):
        return False, True
    if is_label(corner):
        return (not _NO_VALUE.fullmatch(corner),) * 2
    if corner != "" and corner not in DASHES and corner not in CROSSES:
        _check_edges_are_entries(grid)
        return False, False
    # Numbers along both edges and nothing in the corner: names, or the entries around an empty diagonal.
    edges = [{name_of(cell) for cell in edge} - {"", *DASHES} for edge in (top, side)]
    if top_words or side_words:
        return True, True
    if [len(names) for names in edges] != [width - 1, height - 1]:
        return False, False
    unfilled = [cell == "" or cell in DASHES or cell in CROSSES for cell in cells.diagonal()[1:]]
    if all(unfilled) and edges[0] != edges[1]:
        return False, False
    if any(unfilled):
        raise UserError(
            f"the first row and column could be names or entries; in {grid.place(0, 0)}, "
            "write any label if they are names, or 0 if they are entries"
        )
    return True, True


def _is_numbered(cells: np.ndarray) -> bool:
    """Whether the first row counts the columns. The zeros tell that from a matrix that lost a column."""
    return is_numbering(list(map(name_of, cells[0]))) and all(
        re.fullmatch(r"[-0.,]*", str(cell)) for cell in cells[1:].diagonal()
    )


def is_numbering(names: list[str]) -> bool:
    return any(names == [str(first + i) for i in range(len(names))] for first in (0, 1))


def read_names(edge: Grid, kind: str) -> list[str]:
    names, seen = [name_of(cell) for cell in edge.cells.flat], Counter[str]()
    for name, (row, column) in zip(names, np.ndindex(edge.cells.shape), strict=True):
        if not name or seen[name]:
            fault = (
                f"repeats the {kind} name {name!r}"
                if name
                else f"is empty, but must name its {kind}; if the name is a space, rename it"
            )
            raise UserError(f"{edge.place(row, column)} {fault}")
        seen[name] += 1
    return names


def remove_remark_columns(grid: Grid) -> Grid:
    """A grid with names on both edges, without the columns that name no row and hold only text."""
    row_names = {name_of(cell).casefold() for cell in grid.cells[1:, 0]}

    def is_remark(column: np.ndarray) -> bool:
        if name_of(column[0]).casefold() in row_names:
            return False
        return has_only_labels(column[1:])

    is_kept = np.array([True, *(not is_remark(column) for column in grid.cells.T[1:])])
    return grid.part(_ALL, is_kept) if is_kept.sum() > 2 else grid


def _check_edges_are_entries(grid: Grid) -> None:
    """Refuse a number in the corner where both edges hold the same distinct integers, as names do.

    Edges that count up in equal steps are entries only if they satisfy the triangle inequality, as the
    distances along a line do. Other edges are entries if the rest is symmetric too, or reaches their minimum.
    """
    top, side = ([name_of(cell) for cell in edge] for edge in (grid.cells[0, 1:], grid.cells[1:, 0]))
    if len(top) < 3 or top != side or not all(name.isdecimal() and len(name) < 10 for name in top):
        return
    edge = np.array(list(map(int, top)))
    if len(set(edge)) < len(edge):
        return
    values = figures(grid)
    inner = values[1:, 1:]
    is_symmetric = inner == inner.T
    if len(set(np.diff(edge))) == 1 and edge[0] < edge[1]:
        is_metric = (abs(edge[:, None] - edge) <= inner) & (inner <= edge[:, None] + edge) & is_symmetric
        is_ambiguous = values[0, 0] or not (is_metric | np.isnan(inner)).all()
    else:
        is_ambiguous = not (is_symmetric | np.isnan(inner)).all() and np.nanmax(inner) < edge.min()
    if is_ambiguous:
        raise UserError(
            f"the first row and column could be names or entries; if they are names, write any label in "
            f"{grid.place(0, 0)}, and if they are entries, add a row and a column of names"
        )
