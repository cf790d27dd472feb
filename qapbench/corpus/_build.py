"""build/generated/: the matrices of the generated instances, and an index of their hashes."""

import hashlib
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from qapbench import generators
from qapbench.corpus._entry import Entry
from qapbench.corpus._progress import progress
from qapbench.errors import located
from qapbench.files import atomic
from qapbench.generators import Row
from qapbench.instance import track_of


def build(root: Path, rows: Sequence[Row], *, prune: bool = False) -> list[Entry]:
    """The entries of `rows`, generating those that the folder lacks. With `prune`, it keeps no others.

    The index is keyed by the generators' code and a row's parameters, so a stale record is never found.
    """
    folder = root.resolve() / "build" / "generated"
    index_path = folder / "index.json"
    index = json.loads(index_path.read_bytes()) if index_path.is_file() else {}
    wanted = {row.name: _key(row) for row in rows}
    missing = [
        row
        for row in rows
        if wanted[row.name] not in index or not _matrices(folder, index[wanted[row.name]]).is_file()
    ]
    if missing:
        for row in progress(missing, "Generating"):
            index[wanted[row.name]] = _store(row, folder)
    if prune:
        index = {key: index[key] for key in wanted.values()}
        stored = set(folder.glob("[0-9a-f]" * 64 + ".npy"))  # named by `_matrices`
        for unused in stored - {_matrices(folder, record) for record in index.values()}:
            unused.unlink()
    if missing or prune:
        with atomic(index_path) as scratch:
            scratch.write_text(json.dumps(index, indent=1, sort_keys=True), newline="\n")
    return [_entry(row, index[wanted[row.name]], folder) for row in rows]


@cache
def _code_hash() -> str:
    package = Path(generators.__file__).parent
    sources = [*sorted(package.glob("*.py")), package.parent / "instance.py", Path(__file__)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _key(row: Row) -> str:
    return hashlib.sha256(
        f"{_code_hash()} {row.generator} {sorted(row.parameters.items())}".encode()
    ).hexdigest()


def _matrices(folder: Path, record: dict[str, Any]) -> Path:
    return folder / f"{record['hash']}.npy"


def _store(row: Row, folder: Path) -> dict[str, Any]:
    with located(f"generators/{row.family}.yaml, row {row.row}"):
        instance = generators.make(row.generator, row.parameters)
    optimum = generators.known_optimum(row.generator, instance)
    record = {"hash": instance.hash, "n": instance.n, "m": instance.m, "best_known": optimum}
    matrices = np.concatenate([instance.distances[None], instance.flows])
    with atomic(_matrices(folder, record)) as scratch, scratch.open("wb") as file:
        np.save(file, matrices.astype(np.min_scalar_type(matrices.max())))  # all are whole and not negative
    return record


def _entry(row: Row, record: dict[str, Any], folder: Path) -> Entry:
    planted = record["best_known"] is not None
    return Entry(
        **row._asdict(),
        **record,
        track=track_of(record["m"]),
        set="generated",
        optimal=True if planted else None,
        best_known_source="planted by the generator" if planted else None,
        stored=_matrices(folder, record),
    )
