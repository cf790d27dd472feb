"""A user's CSV file of named columns."""

import csv
import re
from collections.abc import Collection, Iterator

from qapbench.errors import UserError


def read_rows(text: str, required: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its cells by column. Titles and blank rows are passed over."""
    lines = text.splitlines(keepends=True)
    first, delimiter, header = _header(lines, required)
    reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in filter(lambda cells: "".join(cells).strip(), reader):
            line = first + reader.line_num
            if "".join(cells[len(header) :]).strip():
                raise UserError(
                    f"line {line} has more cells than the header; within a cell, separate by spaces"
                )
            yield line, dict.fromkeys(header, "") | dict(zip(header, map(str.strip, cells), strict=False))
    except csv.Error as error:
        raise UserError(f"line {first + reader.line_num}: {error}") from None


def _header(lines: list[str], required: Collection[str]) -> tuple[int, str, list[str]]:
    """The header's line number, the delimiter and the columns."""
    for number, line in enumerate(lines[:20], start=1):
        delimiter = max(",;\t", key=line.count)
        header = [re.sub(r"[ -]", "_", cell.strip().strip("\"'").lower()) for cell in line.split(delimiter)]
        if set(required) <= set(header):
            if twice := [column for column in header if column and header.count(column) > 1]:
                raise UserError(f"it has two columns named {twice[0]}")
            return number, delimiter, header
    raise UserError(f"it needs the columns {', '.join(required)}")
