"""measurements/: immutable Parquet shards, one folder per kind of record."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from qapbench.errors import UserError
from qapbench.files import atomic

FORMAT = b"1"
_FORMAT_KEY = b"qapbench_format"
_COMMON = {
    "key": pa.string(),
    "hash": pa.string(),
    "revision": pa.int32(),
    "parameters": pa.string(),
    "seed": pa.int64(),
    "backend": pa.string(),
    "jax_version": pa.string(),
}
_FLOATS = pa.list_(pa.float64())
_SCHEMAS = {
    kind: pa.schema(_COMMON | columns, metadata={_FORMAT_KEY: FORMAT})
    for kind, columns in {
        "runs": {
            "solver": pa.string(),
            "budget": pa.int64(),
            "checkpoints": pa.list_(pa.int64()),
            "hypervolume": _FLOATS,
            "cost": _FLOATS,
            "permutation": pa.list_(pa.int32()),
            "front": pa.list_(_FLOATS),
        },
        "features": {
            "group": pa.string(),
            "names": pa.list_(pa.string()),
            "values": _FLOATS,
            "cost": pa.float64(),
        },
    }.items()
}
KINDS = tuple(_SCHEMAS)
RunSchedule = tuple[int, tuple[int, ...]]  # a run's budget and checkpoints


class Store:
    """Records by key. A shard is named after its keys, so stores from several machines merge by copying."""

    def __init__(self, root: Path, name: str = "measurements") -> None:
        self.folder = root / name

    def keys(self) -> set[str]:
        """The keys of all stored records. Every shard is read whole, so that damage is found at once."""
        return {
            key for kind in KINDS for shard in self._shards(kind) for key in _read(shard)["key"].to_pylist()
        }

    def read(self, kind: str, keys: Collection[str]) -> pa.Table:
        """A row per key, in the order given. All must be stored."""
        asked = pa.array(keys, pa.string())
        rows = pa.concat_tables([_SCHEMAS[kind].empty_table(), *map(_read, self._shards(kind))])
        return rows.take(pc.index_in(asked, rows["key"]))

    def read_run_schedules(self, hashes: Collection[str]) -> dict[tuple[str, str], set[RunSchedule]]:
        """The distinct schedules of the runs on the instances `hashes`, by instance hash and solver name."""
        schedules, hash_array = defaultdict(set), pa.array(hashes, pa.string())
        for table in map(_read, self._shards("runs")):
            runs = table.select(["hash", "solver", "budget", "checkpoints"])
            for run in runs.filter(pc.is_in(runs["hash"], hash_array)).to_pylist():
                schedules[run["hash"], run["solver"]].add((run["budget"], tuple(run["checkpoints"])))
        return schedules

    def read_feature_parameters(self, group_name: str) -> list[dict[str, Any]]:
        """The parameters of each stored record of the feature group `group_name`."""
        return [
            json.loads(parameters)
            for table in map(_read, self._shards("features"))
            for parameters in table["parameters"].filter(pc.equal(table["group"], group_name)).to_pylist()
        ]

    def add(self, kind: str, rows: Sequence[dict[str, Any]]) -> None:
        """Write one new shard, atomically."""
        self._write(kind, pa.Table.from_pylist(rows, _SCHEMAS[kind]))

    def absorb(self, other: "Store") -> None:
        """Move all of `other` here, as one shard per kind. An interruption can duplicate, but not lose."""
        for kind in KINDS:
            if shards := other._shards(kind):
                self._write(kind, pa.concat_tables(map(_read, shards)))
                for shard in shards:
                    shard.unlink()

    def _write(self, kind: str, table: pa.Table) -> None:
        table = table.sort_by([(name, "ascending") for name in ("hash", "parameters", "seed", "key")])
        name = hashlib.sha256("".join(table["key"].to_pylist()).encode()).hexdigest()[:16]
        with atomic(self.folder / kind / f"{name}.parquet") as scratch:
            pq.write_table(table, scratch, compression="zstd", compression_level=15, write_page_checksum=True)

    def _shards(self, kind: str) -> list[Path]:
        return sorted((self.folder / kind).glob("*.parquet"))


def _read(shard: Path) -> pa.Table:
    try:
        with pq.ParquetFile(shard, page_checksum_verification=True) as file:
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise UserError(
            f"{shard} is damaged ({error}); restore it from git, or delete it to measure it again"
        ) from error
    if (table.schema.metadata or {}).get(_FORMAT_KEY) != FORMAT:
        raise UserError(
            f"{shard} is not a shard in format {FORMAT.decode()}; a newer qapbench may have written it"
        )
    return table
