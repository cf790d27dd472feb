"""Solution files: QAPLIB's .sln, Knowles and Corne's .PO, and bare permutations."""

import re
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qapbench.errors import UserError
from qapbench.formats._text import Line, lines_of, numbers, spaced, without_notes, write_lines
from qapbench.instance import Instance


class Solutions(NamedTuple):
    """What a file says. Some published files state a wrong cost, or that of the inverse permutation."""

    permutations: np.ndarray  # (k, n), 0-based
    stated_costs: np.ndarray | None  # (k, m)
    numbered_from: int  # 0 or 1, in the file


def read_solutions(path: str | Path, instance: Instance) -> Solutions:
    """Read solutions of `instance`, numbered from 0 or from 1, in either layout.

    .sln: n and the cost, either of which may be missing, then one permutation, which may wrap.
    .PO: one permutation per line, each followed by its m costs or by nothing.
    """
    n, m = instance.n, instance.m
    with lines_of(Path(path)) as remaining:
        lines = without_notes(dropwhile(lambda line: line.is_prose, remaining))
        if not lines:
            raise UserError(f"the file is empty, or no line holds a permutation of the instance's n = {n}")
        rows = [numbers(line) for line in lines]
        if len(rows) == 1 and len(rows[0]) > n and _is_permutation(rows[0][-n:]):
            if len(rows[0]) != n + m or not _is_permutation(rows[0][:n]):
                return _single(lines, [rows[0][:-n], rows[0][-n:]], n, m)
            if m == 1:
                raise UserError(
                    f"the permutation could start or end line {lines[0].number}; put it on its own"
                )
        sln_header = len(rows) == 2 and len(rows[0]) == 1 + m and rows[0][0] == n == len(rows[1])
        one_per_line = len(rows[0]) in (n, n + m) and _is_permutation(rows[0][:n])
        if sln_header or (not one_per_line and sum(map(len, rows)) < 2 * n + m):
            return _single(lines, rows, n, m)
        return _table(lines, rows, n, m)


def read_permutation(text: str, n: int) -> np.ndarray:
    """The 0-based permutation that `text` lists, numbered from 0 or from 1."""
    try:
        values = np.array(re.findall(r"[^\s,;\[\]()]+", text), float)
    except ValueError as error:
        raise UserError(f"the permutation must hold numbers only: {error}") from error
    if len(values) != n:
        raise UserError(f"the permutation has {len(values)} entries, not {n}")
    return _zero_based(values, int(0 not in values), "it")


def _table(lines: list[Line], rows: list[np.ndarray], n: int, m: int) -> Solutions:
    """The .PO layout. The first line settles the numbering, and whether costs follow."""
    width, first = n if len(rows[0]) == n else n + m, int(0 not in rows[0][:n])
    permutations = []
    for line, row in zip(lines, rows, strict=True):
        if len(row) != width:
            raise UserError(f"line {line.number} has {len(row)} numbers, not {width} (n = {n} and m = {m})")
        permutations.append(_zero_based(row[:n], first, f"line {line.number}"))
    return Solutions(np.array(permutations), np.array(rows)[:, n:] if width > n else None, first)


def _single(lines: list[Line], rows: list[np.ndarray], n: int, m: int) -> Solutions:
    """The .sln layout. The header ends with a line, so a missing entry cannot be filled from it."""
    values, start, end = np.concatenate(rows), lines[0].number, lines[-1].number
    if len(rows) == 1 and len(values) == 1 + m and values[0] == n:
        raise UserError(
            f"line {start} states the cost {spaced(values[1:].tolist())} but holds no permutation"
        )
    header = values[:-n]
    ends = np.cumsum([0, *map(len, rows)])
    if len(values) < n or len(header) > 1 + m or len(header) not in ends:
        raise UserError(
            f"the {len(values)} numbers up to line {end} are not a header and a permutation "
            f"of the instance's n = {n}"
        )
    if len(header) in (1, 1 + m) and header[0] == n:
        header = header[1:]
    if len(header) not in (0, m):
        raise UserError(f"line {start} starts with {header[0]}, but the instance has n = {n}")
    first = int(0 not in values[-n:])
    permutation = _zero_based(values[-n:], first, f"the solution that ends at line {end}")
    return Solutions(permutation[None], header[None] if len(header) else None, first)


def _is_permutation(values: np.ndarray) -> bool:
    return values.min() in (0, 1) and np.array_equal(np.sort(values) - values.min(), np.arange(len(values)))


def _zero_based(values: np.ndarray, first: int, where: str) -> np.ndarray:
    expected = np.arange(len(values)) + first
    if not np.array_equal(np.sort(values), expected):
        absent = np.setdiff1d(expected, values)[0]
        raise UserError(f"{where} is not a permutation of {first} to {expected[-1]}: it lacks {absent}")
    return values.astype(np.int64) - first


def write_solutions(path: str | Path, permutations: ArrayLike, costs: ArrayLike) -> None:
    """Write 0-based (k, n) `permutations` with their (k, m) `costs`, numbered from 1 as the formats ask.

    One solution of a QAP makes a .sln file, and anything else a .PO file.
    """
    rows = (np.atleast_2d(permutations) + 1).tolist()
    stated = np.reshape(costs, (len(rows), -1))
    if stated.size == 1:
        lines = [f"{len(rows[0])} {stated.item()}", spaced(rows[0])]
    else:
        lines = [spaced(row + cost) for row, cost in zip(rows, stated.tolist(), strict=True)]
    write_lines(Path(path), lines)
