"""Write dataset/: Parquet tables, the manifest and the card."""

import hashlib
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from qapbench.dataset.folds import get_holdout_rule
from qapbench.dataset.manifest import (
    MAIN_SPLITS,
    TABLE_FORMAT_VERSION,
    UNITS,
    Config,
    HoldoutRule,
    Manifest,
    SplitInfo,
    TrackInfo,
    digest,
    list_manifest_files,
    table_path,
)
from qapbench.dataset.output import contains_marker, replace_output_files
from qapbench.dataset.tables import build_tables
from qapbench.dataset.text import render
from qapbench.errors import UserError
from qapbench.files import exclusive
from qapbench.shipped import RELEASE

CARD_MARKER = "`qapbench publish` writes this card"


def publish(root: Path, measured: Mapping[str, Any], *, official: bool = False) -> Manifest:
    """Rebuild `root`/dataset from each track's `qapbench.measure.Measured`. Equal input gives equal bytes.

    Files in dataset/ that an earlier call did not write are kept.
    """
    infos: dict[str, TrackInfo] = {}
    separate: dict[str, dict[str, SplitInfo]] = {}
    rules: dict[str, HoldoutRule] = {}
    configs: dict[str, Config] = {}
    contents: dict[str, bytes] = {}
    directory = root / "dataset"
    with exclusive(directory):
        for track in (track for track in UNITS if track in measured):
            infos[track], tables = build_tables(track, measured[track])
            parts = {name: build_tables(track, part) for name, part in measured[track].splits.items()}
            _check_apart(track, [tables[track], *(part.configs[track] for part in parts.values())])
            separate[track] = {
                name: SplitInfo(instances=info.instances, runs=info.runs, budget=info.checkpoints[-1])
                for name, (info, _) in parts.items()
            }
            group_folds = tables[track]["group_fold"].to_pylist()
            rules[track] = get_holdout_rule(measured[track].main_scenario, group_folds)
            test_hashes = _select_test_hashes(tables[track], rules[track])
            splits_by_config = {name: _split_table(table, test_hashes) for name, table in tables.items()}
            for split, part in parts.items():
                for name, table in part.configs.items():
                    splits_by_config.setdefault(name, {})[split] = table
            for name, splits in splits_by_config.items():
                # An empty split does not load.
                if splits := {split: rows for split, rows in splits.items() if len(rows)}:
                    configs[name] = _describe_config(splits)
                    for split, table in splits.items():
                        contents[table_path(Path(), name, split).as_posix()] = _serialize_table(table)
        manifest = Manifest(
            release=RELEASE if official else None,
            tracks=infos,
            splits=separate,
            holdout_rules=rules,
            configs=configs,
        )
        card = render(
            "dataset/card.md.j2", manifest=manifest, version=RELEASE, units=UNITS, main_splits=MAIN_SPLITS
        )
        contents["README.md"] = card.encode()
        contents["manifest.json"] = (manifest.model_dump_json(indent=2) + "\n").encode()
        replace_output_files(directory, contents, _list_published_files(directory))
    return manifest


def _list_published_files(directory: Path) -> set[str]:
    """The files of an earlier `publish`, according to its manifest and its card. Either may be damaged."""
    manifest_path, card_path = directory / "manifest.json", directory / "README.md"
    names = list_manifest_files(manifest_path.read_bytes()) if manifest_path.is_file() else set()
    if contains_marker(card_path, CARD_MARKER):
        card = card_path.read_text("utf-8", errors="replace")
        # Without a manifest, the tables are those that the card's header lists under a content hash.
        headers = re.findall(r"description: format \d+, content \w+\n  data_files:\n((?:  .*\n)+)", card)
        names = {"README.md", *(names or ["manifest.json", *re.findall(r"path: (\S+)", "".join(headers))])}
    return names


def _select_test_hashes(instances: pa.Table, rule: HoldoutRule) -> pa.Array:
    column = instances[rule.column]
    is_test = pc.is_in(column, pa.array(rule.folds)) if rule.above is None else pc.greater(column, rule.above)
    return instances["hash"].filter(is_test).combine_chunks()


def _split_table(table: pa.Table, test_hashes: pa.Array) -> dict[str, pa.Table]:
    is_test = pc.is_in(table["hash"], test_hashes)
    return {"train": table.filter(pc.invert(is_test)), "test": table.filter(is_test)}


def _check_apart(track: str, tables: list[pa.Table]) -> None:
    names = Counter(name for table in tables for name in table["name"].to_pylist())
    if twice := [name for name, count in names.items() if count > 1]:
        raise UserError(f"params.yaml puts {twice[0]} in two of the splits of {track}; keep it in one")


def _serialize_table(table: pa.Table) -> bytes:
    buffer = io.BytesIO()
    versioned = table.replace_schema_metadata({"qapbench_format_version": str(TABLE_FORMAT_VERSION)})
    pq.write_table(versioned, buffer, compression="zstd")
    return buffer.getvalue()


def _describe_config(splits: dict[str, pa.Table]) -> Config:
    hashes = {split: content_hash(table) for split, table in splits.items()}
    return Config(content_hash=digest(hashes), rows={split: len(table) for split, table in splits.items()})


def content_hash(table: pa.Table) -> str:
    """SHA-256 of a table's names and values. A file's bytes would also depend on the pyarrow version."""
    hashed = hashlib.sha256(f"{TABLE_FORMAT_VERSION} {table.column_names}".encode())
    for column in table.columns:
        for part in _contents(column.combine_chunks()):
            hashed.update(part)
    return hashed.hexdigest()


def _contents(array: pa.Array) -> Iterator[bytes]:
    yield array.is_null().to_numpy(zero_copy_only=False).tobytes()
    if pa.types.is_struct(array.type):
        for field in array.type:
            yield field.name.encode()
            yield from _contents(array.field(field.name))
    elif pa.types.is_list(array.type):
        yield from _contents(array.value_lengths())
        yield from _contents(array.flatten())
    elif pa.types.is_string(array.type):
        yield json.dumps(array.to_pylist()).encode()
    else:
        yield array.drop_null().to_numpy(zero_copy_only=False).tobytes()
