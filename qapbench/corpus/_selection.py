"""The instances that params.yaml selects."""

from collections.abc import Iterable
from pathlib import Path

from qapbench.corpus._build import build
from qapbench.corpus._catalogue import catalogue, select
from qapbench.corpus._entry import Entry
from qapbench.errors import UserError
from qapbench.generators import Row, read_design
from qapbench.params import Params, TrackName


def entries(root: Path, params: Params, track: TrackName) -> list[Entry]:
    """A track's instances: the generated ones by family and row, then the public ones in catalogue order.

    It needs no network, and generates whatever build/generated lacks.
    """
    if track not in params.instances:
        raise UserError(f"params.yaml has no track {track!r}; it has {', '.join(params.instances)}")
    listed = [entry for entry in catalogue(root) if entry.track == track]
    selection, where = params.instances[track], f"the {track} instances of instances/*.csv"
    left_out = select(listed, selection.without, where)
    public = [entry for entry in select(listed, selection.public, where) if entry not in left_out]
    by_hash: dict[str, Entry] = {}
    for entry in build(root, _rows(root, params, track)) + public:
        if entry.track != track:
            raise UserError(f"{entry.name} has m = {entry.m}, so it does not belong in the {track} track")
        if (twin := by_hash.setdefault(entry.hash, entry)) is not entry:
            raise UserError(f"{twin.name} and {entry.name} are the same instance; select only one")
    return list(by_hash.values())


def generate(root: Path, params: Params) -> list[Entry]:
    """The generate stage: make build/generated hold exactly the selected rows, and return their entries."""
    return build(root, [row for track in params.instances for row in _rows(root, params, track)], prune=True)


def fetch(entries: Iterable[Entry]) -> None:
    """Download what `load` needs of these entries into the user's cache, so that it then works offline."""
    for entry in entries:
        if entry.source and not entry.generator:
            entry.source.download()


def _rows(root: Path, params: Params, track: TrackName) -> list[Row]:
    families = sorted(params.instances[track].generated.items())
    return [
        row for name, count in families for row in read_design(root / "generators" / f"{name}.yaml", count)
    ]
