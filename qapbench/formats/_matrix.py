"""A square matrix from a spreadsheet or a .npy file, with its names if it has any."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qapbench.errors import UserError, located, nearest
from qapbench.formats._cells import CROSSES, Grid, sheet_grid, text_grid
from qapbench.formats._figures import DASHES, figures
from qapbench.formats._pair_list import check_not_pair_list, extract_pair_list, read_pair_list
from qapbench.formats._table_edges import (
    find_named_edges,
    is_numbering,
    read_names,
    remove_prose,
    remove_remark_columns,
)
from qapbench.formats._text import text_of
from qapbench.instance import check_size
from qapbench.matrix_labels import find_totals, has_total_name, is_total_column, match_names

_REST, _ALL = slice(1, None), slice(None)
# The last fields of a `Matrix`.
_Entries = tuple[np.ndarray, list[str] | None, Callable[[int, int], str], str]


class Matrix(NamedTuple):
    """Rows and columns are in the order of `names`."""

    source: str  # as the user gave it
    label: str  # the sheet's name, or the file's stem
    values: np.ndarray  # (n, n) float64, NaN for an empty cell
    names: list[str] | None
    place: Callable[[int, int], str]  # where an entry stands in the file
    note: str = ""  # how the table was read, if the user should check that


def split_source(source: str | Path) -> tuple[Path, str | None]:
    """The file and the sheet in "plant.xlsx:Flows"."""
    match = re.fullmatch(r"(.*\.xls[xm]):([^:/\\]+)", str(source), re.IGNORECASE)
    return (Path(match[1]), match[2]) if match else (Path(source), None)


def read_matrices(source: str | Path, *, is_distance: bool = False) -> list[Matrix]:
    """The matrix in a file, or the several of an (m, n, n) .npy file."""
    path, sheet = split_source(source)
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers", ".npz"):
        raise UserError(f"{path}: save it as .xlsx, .csv or .npy")
    text = None if suffix in (".npy", ".xlsx", ".xlsm") else text_of(path)
    with located(source):
        if suffix == ".npy":
            return [
                Matrix(str(source), path.stem, values, None, "entry [{}, {}]".format)
                for values in _arrays(path)
            ]
        grid = remove_prose(sheet_grid(path, sheet) if text is None else text_grid(text))
        return [Matrix(str(source), sheet or path.stem, *_read_table(grid, is_distance))]


def _arrays(path: Path) -> np.ndarray:
    path.stat()
    try:
        array = np.lib.format.open_memmap(path, "r")  # which reads the header only, and never a pickle
    except Exception as error:  # a damaged header fails in Python's own tokenizer and parser
        raise UserError(f"not a readable .npy file of numbers ({error})") from error
    if array.ndim not in (2, 3) or array.shape[-1] != array.shape[-2] or array.dtype.kind not in "biuf":
        raise UserError(f"it must hold a square matrix of real numbers, not {array.dtype} of {array.shape}")
    stack = array if array.ndim == 3 else array[None]
    check_size(stack.shape[1], len(stack))
    for index in np.argwhere(~np.isfinite(array))[:1].tolist():
        raise UserError(f"entry {index} is {array[tuple(index)]}")
    return np.array(stack, float)


def _read_table(grid: Grid, is_distance: bool) -> _Entries:
    """The entries of a matrix, with the columns in the order of the rows, or those of a from-to list."""
    if min(grid.cells.shape) < 2:
        raise UserError("it holds no table of at least 2 rows and 2 columns")
    if pair_list := extract_pair_list(grid):
        return _describe_by_names(*read_pair_list(pair_list, is_distance=is_distance))
    has_top, has_side = find_named_edges(grid)
    if has_side and grid.cells[0, -1] == "" and set(grid.cells[0, :-1]) == set(grid.cells[1:, 0]):
        grid.cells[0] = np.roll(grid.cells[0], 1)  # R leaves the corner out
    if has_top and has_side:
        grid = remove_remark_columns(grid)
    body = grid.part(_REST if has_top else _ALL, _REST if has_side else _ALL)
    _check_line_lengths(body)
    top = read_names(grid.part(slice(1), _REST if has_side else _ALL), "column") if has_top else None
    side = read_names(grid.part(_REST if has_top else _ALL, slice(1)), "row") if has_side else None
    if top and side and not set(top) & set(side):
        top, side = (None, side) if is_numbering(top) else (top, None) if is_numbering(side) else (top, side)
    if top and side:
        if _has_sources_and_sinks(side, top):
            return _join_names(body, side, top)
        body = body.part(_ALL, match_names(side, top, "the rows", "the columns"))
    height, width = body.cells.shape
    if height != width:
        hint = "; a from-to list needs the header from,to,amount" if width == 3 < height else ""
        raise UserError(
            f"the entries from {body.place(0, 0)} to {body.place(-1, -1)} make {height} rows and {width} "
            f"columns, not a square; write 0 in a row or column that is empty{hint}"
        )
    check_size(width, 1)
    for i in range(width):
        if body.cells[i, i] in CROSSES or body.cells[i, i] in DASHES:
            body.cells[i, i] = 0
    if not (has_top and has_side):
        _check_placed(body)
    values = figures(body)
    if not has_side:
        check_not_pair_list(body, values)
    _check_no_totals(body, values, side or top)
    return values, side or top, body.place, ""


def _describe_by_names(values: np.ndarray, names: list[str], note: str = "") -> _Entries:
    return values, names, lambda row, column: f"the entry from {names[row]!r} to {names[column]!r}", note


def _has_sources_and_sinks(rows: list[str], columns: list[str]) -> bool:
    """Whether each edge has names that the other lacks, and these cannot be two spellings of one name."""
    rows, columns = ([name.casefold() for name in edge] for edge in (rows, columns))
    sources, sinks = set(rows) - set(columns), set(columns) - set(rows)
    if not (sources and sinks) or len(sources) == len(rows):
        return False
    if rows[1:] == columns[:-1] or rows[:-1] == columns[1:]:  # a chain, or a triangle without its diagonal
        return True
    if any(row in sources and column in sinks for row, column in zip(rows, columns, strict=False)):
        return False
    return not any(nearest(source, sinks) for source in sources)


def _join_names(body: Grid, rows: list[str], columns: list[str]) -> _Entries:
    """The square matrix over the names of both edges. The missing rows and columns are empty."""
    in_order = [*columns[:1], *rows] if rows[:-1] == columns[1:] else [*rows, *columns]
    spellings = {name.casefold(): name for name in reversed(in_order)}
    indices = {key: index for index, key in enumerate(dict.fromkeys(name.casefold() for name in in_order))}
    check_size(len(indices), 1)
    row_indices, column_indices = ([indices[name.casefold()] for name in edge] for edge in (rows, columns))
    for row, column in np.argwhere(np.equal.outer(row_indices, column_indices)):
        if body.cells[row, column] in CROSSES:
            body.cells[row, column] = 0
    entries = figures(body)
    for kind, edge, side in (("column", columns, entries), ("row", rows, entries.T)):
        for index in (0, len(edge) - 1):
            name = edge[index]
            if has_total_name(name) or (min(side.shape) > 2 and is_total_column(side[:-1], index, name)):
                raise UserError(f"the {kind} {name!r} holds totals; delete it")
    values = np.full((len(indices), len(indices)), np.nan)
    values[np.ix_(row_indices, column_indices)] = entries
    names = [spellings[key] for key in indices]
    sources, sinks = (np.delete(names, edge).tolist() for edge in (column_indices, row_indices))
    return _describe_by_names(values, names, f"{sources} have only a row, and {sinks} only a column")


def _check_line_lengths(body: Grid) -> None:
    """In a line that stops early any entry may be the missing one, unless the lines make a lower triangle."""
    lengths = np.searchsorted(body.columns, body.widths, "right")
    if (short := lengths < len(body.columns)).any() and (np.diff(lengths) != 1).any():
        usual = Counter(lengths.tolist()).most_common(1)[0][0]
        row = np.argmax(lengths != usual if usual < len(body.columns) else short)
        raise UserError(f"row {body.rows[row]} has {lengths[row]} entries, but others have {usual}")


def _check_placed(body: Grid) -> None:
    """Without names, an empty row or column leaves no trace, and a triangle would be read one cell off."""
    empty = (body.cells == "") & ~np.eye(len(body.cells), dtype=bool)
    if empty.any() and (figures(body).diagonal() != 0).any():
        raise UserError(
            f"{body.place(*np.argwhere(empty)[0])} is empty, so the matrix could start at another cell; "
            "write 0 along its diagonal, or name its rows and columns"
        )


def _check_no_totals(body: Grid, values: np.ndarray, names: list[str] | None) -> None:
    if (index := find_totals(values, names)) is not None:
        raise UserError(
            f"the row and column of {body.place(index, index)} hold totals; delete them, "
            "or if they are a facility or a location, move them between two others"
        )
