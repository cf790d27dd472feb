"""What the pipeline asks of the store: fill it, read it, check it."""

import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from qapbench import corpus
from qapbench.errors import UserError
from qapbench.files import exclusive
from qapbench.measure import plan
from qapbench.measure.pool import Pool
from qapbench.measure.records import Record, Row, RunRecord
from qapbench.measure.reuse import merge_run_rows, resolve_records
from qapbench.measure.store import KINDS, Store
from qapbench.params import Params, Scenario, TrackName

_SHARD_SECONDS = 600  # each task is saved at once in a journal, which becomes a shard this often
_ROUNDING = 1e-9  # hypervolumes and feature statistics are floating-point sums, which vary with the library


class Measured(NamedTuple):
    """All that params.yaml asks for on one track."""

    entries: list[corpus.Entry]
    runs: pd.DataFrame  # the store's columns, without those that say how a record was made
    features: pd.DataFrame  # hash, group, values ({name: value or None}), cost
    solvers: dict[str, dict[str, Any]]  # name -> revision, parameters, description
    groups: dict[str, dict[str, Any]]
    checkpoints: tuple[int, ...]  # in the unit of the track's budget
    per_facility: bool
    splits: dict[str, "Measured"]
    budget_runs: pd.DataFrame  # like `runs`: those of budget-dependent solvers at smaller budgets
    stored_budgets: tuple[int, ...]  # the checkpoints at which such solvers are run, the last included
    budget_dependent_solvers: list[str]
    main_scenario: Scenario | None  # whose validation the train and test splits follow


def measure(root: Path, params: Params, pool: Pool) -> list[Row]:
    """Compute and store the missing records. Returns how many each track has, and how many were new."""
    store, journal = Store(root), Store(root, "build/journal")
    with exclusive(store.folder):
        records = plan.everything(root, params)
        store.folder.mkdir(exist_ok=True)
        store.absorb(journal)  # what a killed measurement had finished
        missing = resolve_records(store, records).missing
        corpus.fetch(_entries(missing))
        absorbed = time.monotonic()
        try:
            for kind, rows in pool.computed(missing):
                journal.add(kind, rows)
                if time.monotonic() - absorbed >= _SHARD_SECONDS:
                    store.absorb(journal)
                    absorbed = time.monotonic()
        finally:
            store.absorb(journal)

    def count(some: list[Record], track: str, kind: str) -> int:
        return sum(record.entry.track == track and record.kind == kind for record in some)

    return [
        {
            "track": track,
            "kind": kind,
            "records": count(records, track, kind),
            "computed": count(missing, track, kind),
        }
        for track in params.tracks
        for kind in KINDS
    ]


def unmeasured_entries(root: Path, params: Params) -> list[corpus.Entry]:
    """The instances that still lack a record."""
    return _entries(resolve_records(Store(root), plan.everything(root, params)).missing)


def collect(root: Path, params: Params, track: TrackName) -> Measured:
    """Read a track's records. Stored ones that params.yaml does not ask for, stale or spare, are left out."""
    store, records = Store(root), plan.wanted(root, params, track)
    resolution = resolve_records(store, records)
    if missing := resolution.missing:
        example = f"{missing[0].name} on {missing[0].entry.name}"
        raise UserError(
            f"{len(missing)} {track} records are not measured, such as {example}; run `qapbench measure`"
        )
    features = store.read("features", [record.key for record in records if record.kind == "features"])
    run_table = _read_runs(store, records, resolution.sources)
    runs = run_table.drop_columns(["key", "revision", "parameters", "jax_version"]).to_pandas()
    has_track_budget = runs["budget"] == runs.groupby("hash")["budget"].transform("max")
    named = zip(features["names"].to_pylist(), features["values"].to_pylist(), strict=True)
    values = [dict(zip(*pair, strict=True)) for pair in named]

    solvers = [choice.solver for choice in plan.portfolio(root, params, track)]

    def described(things: list[Any]) -> dict[str, dict[str, Any]]:
        return {
            t.name: {key: getattr(t, key) for key in ("revision", "parameters", "description")}
            for t in things
        }

    return Measured(
        _entries(records),
        runs[has_track_budget].reset_index(drop=True),
        features.select(["hash", "group", "cost"]).to_pandas().assign(values=values),
        described(solvers),
        described(plan.feature_groups(root, params, track)),
        plan.grid(params, track),
        params.tracks[track].per_facility,
        {name: collect(root, part, track) for name, part in params.parts(track).items() if name},
        runs[~has_track_budget].reset_index(drop=True),
        plan.list_track_budgets(params, track),
        [solver.name for solver in solvers if solver.budget_dependent],
        _get_main_scenario(params, track),
    )


def _get_main_scenario(params: Params, track: TrackName) -> Scenario | None:
    """The track's scenario of the same name, or else its first."""
    scenarios = {name: scenario for name, scenario in params.scenarios.items() if scenario.track == track}
    return scenarios.get(track, next(iter(scenarios.values()), None))


def _read_runs(store: Store, records: list[Record], sources: list[Sequence[Record]]) -> pa.Table:
    """A row for each run among `records`, in their order, given the stored `sources` of each record."""
    runs = [
        (record, group)
        for record, group in zip(records, sources, strict=True)
        if isinstance(record, RunRecord)
    ]
    keys = [source.key for _, group in runs for source in group]
    table = store.read("runs", keys)
    if keys == [record.key for record, _ in runs]:
        return table
    rows = dict(zip(keys, table.to_pylist(), strict=True))
    merged = [merge_run_rows(record, [rows[source.key] for source in group]) for record, group in runs]
    return pa.Table.from_pylist(merged, table.schema)


def verify(root: Path, params: Params, pool: Pool, *, count: int, seed: int, public: bool) -> list[Row]:
    """Recompute `count` random stored records per track, and name the columns that come out differently.

    Instances that must be downloaded are sampled only if `public`.
    """
    store = Store(root)
    stored = resolve_records(store, plan.everything(root, params)).stored
    candidates = [record for record in stored if public or record.entry.generator]
    if not candidates:
        raise UserError("there is no stored record to verify; run `qapbench measure`, or add --public")
    sample = []
    for track in params.tracks:
        own = [record for record in candidates if record.entry.track == track]
        sample += random.Random(seed).sample(own, min(count, len(own)))
    corpus.fetch(_entries(sample))
    fresh = {row["key"]: row for _, rows in pool.computed(sample) for row in rows}
    old = {
        row["key"]: row
        for kind in KINDS
        for row in store.read(kind, [record.key for record in sample if record.kind == kind]).to_pylist()
    }
    return [
        {
            "instance": record.entry.name,
            "record": record.name,
            "seed": record.seed,
            "differs": _differences(old[record.key], fresh[record.key]),
        }
        for record in sample
    ]


def _differences(old: Row, fresh: Row) -> list[str]:
    def same(column: str) -> bool:
        if column not in ("hypervolume", "values"):
            return old.get(column) == fresh.get(column)
        one, other = (np.array(row.get(column, []), float) for row in (old, fresh))
        return one.shape == other.shape and np.allclose(
            one, other, rtol=_ROUNDING, atol=1e-12, equal_nan=True
        )

    return [
        name for name in ("hypervolume", "cost", "permutation", "front", "names", "values") if not same(name)
    ]


def _entries(records: list[Record]) -> list[corpus.Entry]:
    return list({record.entry.hash: record.entry for record in records}.values())
