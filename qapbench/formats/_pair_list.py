"""A from-to list: one row per origin, destination and amount."""

import re

import numpy as np

from qapbench.errors import UserError
from qapbench.formats._cells import Grid, name_of
from qapbench.formats._figures import figures, has_only_labels, is_word
from qapbench.instance import check_size
from qapbench.matrix_labels import has_total_name

_ORIGIN_WORDS = {"from", "origin", "source", "src", "von", "de"}
_DESTINATION_WORDS = {"to", "destination", "dest", "dst", "target", "nach", "vers"}
_YEAR = re.compile(r"20\d\d")


def extract_pair_list(grid: Grid) -> Grid | None:
    """The origin, destination and amount columns without their header, or None if `grid` is no list.

    A list has a header that says so, or names in the second of three columns, where a matrix has numbers.
    """
    header, columns = [name_of(cell) for cell in grid.cells[0]], grid.cells[1:].T
    if _is_matrix(grid):
        return None
    is_text = [has_only_labels(column) for column in columns]
    ends = [_find_column(header, words) for words in (_ORIGIN_WORDS, _DESTINATION_WORDS)]
    has_ends = min(ends) >= 0 and ends[0] != ends[1]  # a matrix's corner "from/to" matches both
    if has_ends and (all(is_text[index] for index in ends) or (max(ends) == 1 and not is_text[0])):
        first_index = int(header[0] == "")  # pandas writes its row index under an empty header cell
        others = [index for index in range(first_index, len(header)) if index not in ends]
        amounts = [index for index in others if not is_text[index]] or others[:1]
        if len(amounts) != 1:
            raise UserError(f"a from-to list needs one column of amounts, not {[header[i] for i in amounts]}")
        return grid.part(slice(1, None), np.array([*ends, *amounts]))
    if len(header) == 3 and is_text[1] and all(columns[1] != ""):
        return grid.part(slice(int(_has_header(grid)), None), slice(None))
    return None


def _is_matrix(grid: Grid) -> bool:
    """Whether the first row names a matrix's columns, even if with words such as Source and Target."""
    cells, (height, width) = grid.cells, grid.cells.shape
    if height == width + 1:
        return all(name_of(cell) == "0" for cell in cells[1:].diagonal())
    return height == width and set(map(name_of, cells[0, 1:])) == set(map(name_of, cells[1:, 0]))


def _find_column(header: list[str], keywords: set[str]) -> int:
    """The index of the name that starts or else ends with a keyword, as FromDept and dept_to do, or -1."""
    words = [re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) for name in header]
    for position in (0, -1):
        for index, name_words in enumerate(words):
            if name_words and name_words[position] in keywords:
                return index
    return -1


def _has_header(grid: Grid) -> bool:
    """Whether a list's first row is a header. It is a pair if another row repeats one of its names."""
    *names, amount = map(name_of, grid.cells[0])
    if not set(names).isdisjoint(map(name_of, grid.cells[1:, :2].flat)):
        return False
    if _YEAR.fullmatch(amount):
        raise UserError(f"row {grid.rows[0]} could be a header or a pair; use the header from,to,amount")
    return is_word(amount)


def check_not_pair_list(body: Grid, values: np.ndarray) -> None:
    """Refuse a 3 x 3 matrix without row names whose rows could as well be three numbered pairs."""
    if values.shape == (3, 3) and np.count_nonzero(np.nan_to_num(values.diagonal()[1:])) == 2:
        ends = values[:, :2]
        if (ends >= 0).all() and (ends % 1 == 0).all() and (ends[:, 0] != ends[:, 1]).all():
            raise UserError(
                f"the rows from {body.place(0, 0)} on could be a matrix or a from-to list; "
                "name the rows of a matrix, or give a list the header from,to,amount"
            )


def read_pair_list(grid: Grid, *, is_distance: bool) -> tuple[np.ndarray, list[str]]:
    """The matrix of `extract_pair_list`'s columns, and its names.

    Repeated flows add up. A distance that is not listed is NaN.
    """
    labels = [name_of(cell) for cell in grid.cells[:, :2].flat]
    if "" in labels:
        raise UserError(
            f"{grid.place(*divmod(labels.index(''), 2))} is empty, but must name one end of its pair"
        )
    names = list(dict.fromkeys(labels))
    check_size(len(names), 1)
    spellings = {name.casefold(): name for name in names}
    for name in names:
        if has_total_name(name):
            raise UserError(
                f"{grid.place(*divmod(labels.index(name), 2))} holds {name!r}; "
                "delete the rows of totals, or rename a facility or location of that name"
            )
        if (other := spellings[name.casefold()]) != name:
            raise UserError(
                f"{name!r} and {other!r} differ only in case; use one spelling, or distinct names"
            )
    if all(name.isdecimal() for name in names):
        names.sort(key=int)
    indices = {name: index for index, name in enumerate(names)}
    pairs = tuple(np.array([indices[label] for label in labels]).reshape(-1, 2).T)
    amounts = figures(grid.part(slice(None), slice(2, 3)))[:, 0]
    if not is_distance:
        values = np.zeros((len(names), len(names)))
        np.add.at(values, pairs, np.nan_to_num(amounts))
        for index in np.flatnonzero(values.diagonal()):
            if np.isclose(2 * values[index, index], values.sum()) and labels.count(names[index]) == 2:
                raise UserError(f"the row from {names[index]!r} to itself holds the total; delete it")
        return values, names
    values = np.full((len(names), len(names)), np.nan)
    values[pairs] = amounts
    for row in np.flatnonzero(~np.isclose(values[pairs], amounts, rtol=0, atol=0, equal_nan=True)):
        raise UserError(f"{grid.place(int(row), 2)} gives a distance that a later row gives differently")
    return values, names
