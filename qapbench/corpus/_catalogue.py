"""instances/*.csv: the public instances."""

import csv
import difflib
import io
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pydantic

from qapbench.corpus._download import Source
from qapbench.corpus._entry import Entry
from qapbench.errors import UserError
from qapbench.files import Strict, describe
from qapbench.formats import text_of
from qapbench.instance import track_of


class _Record(Strict):
    """One line of a catalogue. An empty cell takes the default."""

    name: str
    set: str
    family: str
    group: str
    n: int
    m: int
    hash: str
    best_known: int | None = None
    optimal: bool | None = None
    best_known_source: str | None = None
    generator: str | None = None
    parameters: pydantic.Json[dict[str, Any]] = pydantic.Field(default_factory=dict)
    repository: str
    commit: str
    path: str
    sha256: str
    front_sha256: str | None = None  # of the .PO file beside `path`

    def entry(self) -> Entry:
        fields = dict(self)
        source = Source(*(fields.pop(key) for key in Source._fields))
        front = None
        if sha256 := fields.pop("front_sha256"):
            front = source._replace(path=f"{source.path.rpartition('.')[0]}.PO", sha256=sha256)
        return Entry(**fields, track=track_of(self.m), source=source, front=front)


def catalogue(root: Path) -> list[Entry]:
    """Every public instance, in the order of the files' names and lines."""
    listed = []
    for path in sorted((root / "instances").glob("*.csv")):
        reader = csv.DictReader(io.StringIO(text_of(path)))
        try:
            for row in reader:
                if cells := {key: value for key, value in row.items() if value}:
                    listed.append(_Record.model_validate(cells).entry())
        except pydantic.ValidationError as error:
            raise UserError(f"{path}, line {reader.line_num}: {describe(error)}") from error
    return listed


def select(listed: Sequence[Entry], patterns: Iterable[str], where: str = "instances/*.csv") -> list[Entry]:
    """Those of `listed`, in that order, whose name or set matches a shell-style pattern, in either case."""
    chosen: set[str] = set()
    for pattern in patterns:
        matches = {
            entry.name
            for entry in listed
            if fnmatchcase(entry.name.lower(), pattern.lower()) or entry.set == pattern.lower()
        }
        if not matches:
            sets = sorted({entry.set for entry in listed})
            close = difflib.get_close_matches(pattern, [*sets, *(entry.name for entry in listed)])
            hint = (
                f"did you mean {', '.join(close)}?" if close else f"the sets are: {', '.join(sets) or 'none'}"
            )
            raise UserError(f"{pattern!r} matches nothing in {where}; {hint}")
        chosen |= matches
    return [entry for entry in listed if entry.name in chosen]
