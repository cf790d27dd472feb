"""Instance files. QAPLIB holds the flows first; Knowles-Corne holds the distances first."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from qapbench.errors import UserError, located
from qapbench.formats._text import Line, lines_of, numbers, spaced, without_notes, write_lines
from qapbench.instance import Instance, check_size

_KNOWLES_CORNE_HEADER = re.compile(
    r'facilities[\s:=,;"]*([-\d][-+.e\d]*)[\s,;"]+objectives[\s:=,;"]*([-\d][-+.e\d]*)', re.IGNORECASE
)
_EXPECTED_HEADER = "the size n, or 'facilities = n objectives = m'"
_MOST_COSTS = 3  # after the matrices. More could be part of a row that was pasted twice.


def read_instance(path: str | Path) -> Instance:
    """Read a QAPLIB (.dat, .qap) or Knowles-Corne file, told apart by its content and named by its stem.

    Rows may wrap. Titles, comments, and costs stated after n or after the matrices are skipped.
    """
    path = Path(path)
    with lines_of(path) as remaining:
        first = _header(remaining)
        keys = _KNOWLES_CORNE_HEADER.search(first.text)
        header = numbers(first._replace(text=" ".join(keys.groups())) if keys else first)
        n, m = _size(first, header[0], header[1] if keys else 1)
        rows = {line.number: numbers(line) for line in without_notes(remaining)}
        found = sum(map(len, rows.values()))
        if len(header) == 2 and header[1] >= 2 and 0 <= found - (float(header[1]) + 1) * n * n <= _MOST_COSTS:
            n, m = _size(first, *header)  # a bare "n m"
        if len(header) > 3 and found < 2 * n * n:  # the entries start beside n
            rows = {first.number: header[1:], **rows}
        matrices = _matrices(rows or {first.number: header[:0]}, n, m + 1)
        distances, flows = (matrices[0], matrices[1:]) if keys or m > 1 else matrices[::-1]
        return Instance(distances=distances, flows=flows, name=path.stem)


def read_header(path: str | Path) -> str:
    """The line of an instance file that gives its size, where Knowles and Corne state their parameters."""
    with lines_of(Path(path)) as lines:
        return _header(lines).text.strip()


def _header(lines: Iterator[Line]) -> Line:
    for line in lines:
        if _KNOWLES_CORNE_HEADER.search(line.text) or not line.is_prose:
            return line
    raise UserError(f"the file is empty, or no line gives {_EXPECTED_HEADER}")


def _size(line: Line, n: float, m: float) -> tuple[int, int]:
    with located(f"line {line.number} must give {_EXPECTED_HEADER}"):
        if n % 1 or m % 1:
            raise UserError(f"{n if n % 1 else m} is not a whole number")
        check_size(int(n), int(m))
    return int(n), int(m)


def _matrices(rows: dict[int, np.ndarray], n: int, count: int) -> np.ndarray:
    """(count, n, n) from the numbers on each line."""
    lengths, need = {line: len(row) for line, row in rows.items()}, count * n * n
    ends = np.cumsum(list(lengths.values()))
    found, first_length = int(ends[-1]), int(ends[0])
    odd = [(place, line) for place, line in enumerate(rows) if lengths[line] != n]
    # Last numbers are costs only if each matrix ends with a line; else there is an entry too many.
    ends_in_costs = 0 < found - need <= min(_MOST_COSTS, first_length - 1) and {n * n, need} <= set(ends)
    misaligned = len(rows) == count * n and len(odd) == 2 and 0 < odd[0][0] < odd[1][0] - 1
    if (found == need or ends_in_costs) and not misaligned:
        return np.concatenate(list(rows.values()))[:need].reshape(count, n, n)
    if odd and 4 * len(odd) <= len(rows) + 2 and found:
        place = f"line {odd[0][1]} has {lengths[odd[0][1]]} numbers, not {n}"
    elif found < need:
        matrix, row = divmod(found // n, n)
        place = f"the numbers end at line {max(rows)}, short of row {row + 1} of matrix {matrix + 1}"
    else:
        place = f"line {list(rows)[np.searchsorted(ends, need + 1)]} goes past the last matrix"
    total = "" if found == need else f", not {found}"
    raise UserError(f"{place}: the header gives n = {n}, so {count} matrices need {need} entries{total}")


def write_instance(instance: Instance, path: str | Path) -> None:
    """Write a QAPLIB file if m = 1 and a Knowles-Corne file otherwise. It reads back to the same hash."""
    if instance.m == 1:
        lines, matrices = [str(instance.n)], [instance.flows[0], instance.distances]
    else:
        lines = [f"facilities = {instance.n} objectives = {instance.m}"]
        matrices = [instance.distances, *instance.flows]
    for matrix in matrices:
        lines += ["", *map(spaced, matrix.tolist())]
    write_lines(Path(path), lines)
