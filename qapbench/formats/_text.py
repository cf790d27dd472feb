"""Text files as lines of numbers."""

import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np

from qapbench.errors import UserError, located
from qapbench.files import atomic

_SEPARATORS = str.maketrans(',;"[]\x1a', " " * 6)  # the last ends a DOS file
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)|//|(?<!\d)%")  # not #DIV/0! or 5%
# Split at its comma, this would be two numbers, and a guess either way could be wrong.
_COMMA_IN_NUMBER = re.compile(r"\d[ \t;]+[-+]?\d+,\d|\d,\d+[ \t;]+[-+]?\d")


class Line(NamedTuple):
    """A line without its comment, and its 1-based place in the file."""

    number: int
    text: str

    @property
    def words(self) -> list[str]:
        """What stands between the separators."""
        return self.text.translate(_SEPARATORS).split()

    @property
    def is_prose(self) -> bool:
        """Whether this is a title or a note. A line of numbers with a slip in it is not."""
        words = self.words
        numeric = sum(_float(word) is not None for word in words)
        return 2 * numeric < len(words) + (_float(words[0]) is None)


def text_of(path: Path) -> str:
    """The text of a file in Unicode or else Windows-1252, with no byte-order mark and uniform line endings.

    A table has too few letters for a statistical choice among encodings, so valid Unicode always wins.
    """
    data = path.read_bytes()
    encodings = [json.detect_encoding(data).removesuffix("-sig"), "cp1252"]
    matches = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=math.inf)
    if not matches:
        raise UserError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return io.StringIO(str(min(matches, key=lambda match: match.encoding == "cp1252")), newline=None).read()


@contextmanager
def lines_of(path: Path) -> Iterator[Iterator[Line]]:
    """Yield the lines that hold something, read on demand, and name the file in any error about them.

    Only numbers matter, so a title may be in any code page.
    """
    with path.open("rb") as file, located(path):
        start = file.peek(8)[:8]
        if start.startswith((b"PK\x03\x04", b"\x93NUMPY", b"\x1f\x8b")):
            raise UserError("not plain text; unpack an archive, and give tables as --flows and --distances")
        with io.TextIOWrapper(file, json.detect_encoding(start), errors="replace") as texts:
            lines = (Line(number, _COMMENT.split(text, 1)[0]) for number, text in enumerate(texts, 1))
            yield (line for line in lines if line.words)


def without_notes(lines: Iterable[Line]) -> list[Line]:
    """`lines` without the prose at their end."""
    kept = list(lines)
    while kept and kept[-1].is_prose:
        kept.pop()
    return kept


def numbers(line: Line) -> np.ndarray:
    """The numbers on a line: int64 if all are written as integers, else float64."""
    if "," in line.text and _COMMA_IN_NUMBER.search(line.text):
        raise UserError(
            f"line {line.number} has a comma inside a number; use a decimal point and no thousands separator"
        )
    words = line.words
    try:
        return np.array(words, dtype=np.int64)
    except (ValueError, OverflowError):
        values = np.array([_float(word) for word in words], float)
    for word in (words[index] for index in np.flatnonzero(~np.isfinite(values))):
        hint = "; start a comment with #" if line.is_prose else ""
        raise UserError(f"line {line.number}: {word[:40]!r} is not a finite number{hint}")
    return values


def _float(word: str) -> float | None:
    try:
        return float(word)
    except ValueError:
        return None


def spaced(values: Iterable[float]) -> str:
    """Python numbers on one line, each with as many digits as read back to the same value."""
    return " ".join(map(str, values))


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Replace `path` with these lines."""
    with atomic(path) as scratch:
        scratch.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
