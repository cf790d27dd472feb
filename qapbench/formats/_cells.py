"""The cells of a CSV file or an xlsx sheet."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qapbench.errors import UserError, nearest
from qapbench.limits import MAX_SIZE

Cell = str | int | float  # "" if empty. Only xlsx tells numbers from text.
CROSSES = ("x", "X", "\u00d7")  # as a from-to chart has on its diagonal
MAX_SHEET_ROWS = 2**20  # of xlsx
_MOST_ROWS = MAX_SIZE + 50  # with names, titles and notes


class Grid(NamedTuple):
    """Cells without their empty rows and columns, and the 1-based places of those that remain."""

    cells: np.ndarray  # (rows, columns) of Cell
    rows: np.ndarray
    columns: np.ndarray
    widths: np.ndarray  # per row, the column after which a line of text stops
    has_decimal_point: bool  # whether 1.234 can only be a decimal

    def place(self, row: int, column: int) -> str:
        """A cell as a spreadsheet calls it, such as "cell B3"."""
        return _place(self.rows[row], self.columns[column])

    def part(self, rows: slice | np.ndarray, columns: slice | np.ndarray) -> "Grid":
        """These rows and columns of the grid."""
        return self._replace(
            cells=self.cells[rows][:, columns],
            rows=self.rows[rows],
            columns=self.columns[columns],
            widths=self.widths[rows],
        )

    def trimmed(self) -> "Grid":
        """The grid without its empty columns."""
        return self.part(slice(None), (self.cells != "").any(axis=0))


def _place(row: int, column: int) -> str:
    letters = ""
    while column:
        column, letter = divmod(column - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"cell {letters}{row}"


def text_grid(text: str) -> Grid:
    """Cells separated by tabs, semicolons, commas, bars or spaces: the first that most lines hold."""
    text = re.sub(r"\Asep=.$", "", text, flags=re.MULTILINE)  # Excel's hint
    lines = [line for line in text.split("\n", 200)[:200] if line.strip()]
    delimiter = next((mark for mark in "\t;,|" if 2 * sum(mark in line for line in lines) > len(lines)), " ")
    if delimiter == " ":
        text = "\n".join("" if line.startswith("# ") else line.strip() for line in text.split("\n"))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        return _grid(reader, ragged=True, has_decimal_point=delimiter in ", |")
    except csv.Error as error:
        raise UserError(f"line {reader.line_num} is not CSV: {error}") from error


def _grid(rows: Iterable[Sequence[Cell]], *, ragged: bool, has_decimal_point: bool) -> Grid:
    kept: dict[int, list[Cell]] = {}
    widths: list[int] = []
    filled_width = 0
    known: dict[str, str] = {}  # one copy of each text
    for number, row in enumerate(rows, 1):
        cells = [known.setdefault(cell, cell.strip()) if isinstance(cell, str) else cell for cell in row]
        while cells and cells[-1] == "":
            cells.pop()
        if cells:
            kept[number], filled_width = cells, max(filled_width, len(cells) - cells.count(""))
            widths.append(len(row) if ragged else 2 * _MOST_ROWS)
        if len(kept) > MAX_SHEET_ROWS:
            raise UserError(f"row {number} takes the list past the limit of {MAX_SHEET_ROWS:,} rows")
        is_list = filled_width == 3  # a from-to list has a row per pair
        if (len(kept) > _MOST_ROWS and not is_list) or len(cells) > 2 * _MOST_ROWS:
            raise UserError(f"row {number} takes the table past the limit of {MAX_SIZE} rows and columns")
    if not kept:
        raise UserError("it is empty")
    array = np.full((len(kept), max(map(len, kept.values()))), "", object)
    for target, cells in zip(array, kept.values(), strict=True):
        target[: len(cells)] = cells
    columns = np.arange(array.shape[1]) + 1
    return Grid(array, np.array(list(kept)), columns, np.array(widths), has_decimal_point).trimmed()


def sheet_grid(path: Path, name: str | None) -> Grid:
    """The values on the sheet of that name, or on the only visible one that holds numbers."""
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles and extensions
        try:
            with (
                closing(openpyxl.load_workbook(file, read_only=True)) as book,
                closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as results,
            ):
                for sheet in (*book.worksheets, *results.worksheets):
                    sheet.reset_dimensions()  # some programs state them wrongly
                title = _title(book.worksheets, name, path)
                return _grid(_values(book[title], results[title]), ragged=False, has_decimal_point=False)
        except UserError:
            raise
        except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
            raise UserError(f"not a readable xlsx workbook ({error})") from error


def _title(sheets: list[Any], name: str | None, path: Path) -> str:
    titles = {sheet.title.strip().casefold(): sheet.title for sheet in sheets}
    if name is not None:
        if (key := name.strip().casefold()) not in titles:
            listed = list(titles.values())
            raise UserError(f"no sheet is called {name!r}; {nearest(name, listed)}there are {listed}")
        return titles[key]
    filled = [
        sheet.title
        for sheet in sheets
        if sheet.sheet_state == "visible"
        and any(_could_be_entry(cell.value) for row in _rows(sheet) for cell in row)
    ]
    if len(filled) > 1:
        raise UserError(f"it has the sheets {filled}; name one, as in '{path}:{filled[0]}'")
    return filled[0] if filled else sheets[0].title


def _rows(sheet: Any) -> Iterator[tuple]:
    """openpyxl makes up every empty row before the next one, whatever number a damaged file gives that."""
    for number, row in enumerate(sheet.rows, 1):
        if number > MAX_SHEET_ROWS:
            raise UserError(f"the sheet {sheet.title!r} has more rows than xlsx allows")
        yield row


def _could_be_entry(value: Any) -> bool:
    return bool(re.fullmatch(r"=.*|[-+\d.,\s]+", value)) if isinstance(value, str) else value is not None


def _values(sheet: Any, results: Any) -> Iterator[list[Cell]]:
    """Rows with the stored result of each formula. Programs that do not calculate store none, or 0."""
    formula, calculated = None, False
    for number, (written, row) in enumerate(zip(_rows(sheet), _rows(results), strict=True), 1):
        for column, (source, cell) in enumerate(zip(written, row, strict=True), 1):
            if source.data_type == "f":
                formula, calculated = formula or (number, column), calculated or cell.value != 0
                if cell.value is None and cell.data_type == "n":
                    raise _uncalculated(number, column)
        yield [_value(cell) for cell in row]
    if formula and not calculated:
        raise _uncalculated(*formula)


def _uncalculated(row: int, column: int) -> UserError:
    return UserError(
        f"{_place(row, column)} holds a formula that seems not to have been calculated; "
        "recalculate and save the workbook in a spreadsheet program, or paste values"
    )


def _value(cell: Any) -> Cell:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        raise UserError(f"{_place(cell.row, cell.column)} holds the error {value}")
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # as it is shown
    return value if type(value) in (int, float) else str(value)


def name_of(cell: Cell) -> str:
    """A cell as a name, however its accents and spaces were typed."""
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    name = " ".join(re.sub(r"[\0-\x1f\x7f\ufffe\uffff]", " ", unicodedata.normalize("NFC", text)).split())
    return name[1:] if name and name == as_text(name[1:]) else name


def as_text(name: str) -> str:
    """`name` for a CSV file: after an apostrophe if a spreadsheet would make it a formula, number or date."""
    survives = re.fullmatch(r"0|-?[1-9]\d{0,10}", name)
    changes = re.fullmatch(r"[=+\-@].*|[\d.,($][-+\d.,/:%()eE ]*|true|false", name, re.IGNORECASE)
    return f"'{name}" if changes and not survives else name
