"""Writing what a search found: a spreadsheet, or a solution file."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qapbench.errors import UserError
from qapbench.files import atomic
from qapbench.formats._cells import MAX_SHEET_ROWS, as_text
from qapbench.formats._layout import Site
from qapbench.formats._solutions import write_solutions

Table = list[list[Any]]  # its first row names the columns


def check_result_path(path: Path, m: int) -> None:
    """Refuse a suffix that names no format for a result with m objectives."""
    fitting = [".xlsx", ".csv", ".sln" if m == 1 else ".PO"]
    if path.suffix.lower() not in map(str.lower, fitting):
        result = "one solution" if m == 1 else "a front"
        raise UserError(f"{path}: a file for {result} must end in one of {', '.join(fitting)}")


def write_result(
    path: Path, site: Site, permutations: np.ndarray, costs: np.ndarray, about: Mapping[str, Any]
) -> None:
    """Write (k, n) `permutations` with their (k, m) `costs`. A workbook also keeps `about`, on a sheet."""
    check_result_path(path, site.instance.m)
    if path.suffix.lower() in (".sln", ".po"):
        return write_solutions(path, permutations, costs)
    row_count = 1 + len(permutations) * len(site.facilities)
    if path.suffix.lower() == ".xlsx" and row_count > MAX_SHEET_ROWS:
        raise UserError(
            f"{path}: {len(permutations):,} layouts need {row_count:,} rows, and an xlsx sheet holds "
            f"{MAX_SHEET_ROWS:,}; run the replay command with --out {path.with_suffix('.csv')}"
        )
    front: Table = [["solution", *site.objectives], *([i + 1, *row] for i, row in enumerate(costs.tolist()))]
    keys: Table = front if site.instance.m > 1 else [[], []]
    layout = [[*keys[0], "facility", "location"]]
    for key, permutation in zip(keys[1:], permutations, strict=True):
        layout += [[*key, *pair] for pair in site.layout(permutation).items()]
    with atomic(path) as scratch:
        if path.suffix.lower() == ".csv":
            _write_csv(scratch, layout)
        else:
            _write_xlsx(scratch, {"layout": layout, "costs": front, "run": list(map(list, about.items()))})


def _write_csv(path: Path, table: Table) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark for accents
        rows = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in table)
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)


def _write_xlsx(path: Path, sheets: Mapping[str, Table]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def cell(sheet: Any, value: Any) -> Any:
        made = WriteOnlyCell(sheet, value)
        if isinstance(value, str):
            made.data_type, made.number_format = "s", "@"  # never a formula, now or when it is edited
        return made

    book = Workbook(write_only=True)
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        for column, _ in zip("ABCDEFGH", table[0], strict=False):
            sheet.column_dimensions[column].width = 20
        for row in table:
            sheet.append([cell(sheet, value) for value in row])
    book.save(path)
