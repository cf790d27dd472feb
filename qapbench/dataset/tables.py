"""The tables of a track, as a pure function of its measurements."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from qapbench.dataset import labels
from qapbench.dataset.folds import group_fold, random_fold
from qapbench.dataset.manifest import TrackInfo

_ENTRY_COLUMNS = {
    "name": pa.string(),
    "hash": pa.string(),
    "set": pa.string(),
    "family": pa.string(),
    "group": pa.string(),
    "n": pa.int64(),
    "m": pa.int64(),
    "row": pa.int64(),
    "slice": pa.int64(),
}
_BEST_KNOWN_COLUMNS = {"best_known": pa.float64(), "optimal": pa.bool_(), "best_known_source": pa.string()}


class Tables(NamedTuple):
    """One track, ready to be written. Every table has a `fold` column."""

    info: TrackInfo
    configs: dict[str, pa.Table]


def build_tables(track: str, measured: Any) -> Tables:
    """Tabulate `measured`, a `qapbench.measure.Measured`, whatever the order of its runs and features."""
    entries, solvers = measured.entries, list(measured.solvers)
    hashes = [entry.hash for entry in entries]
    seeds = sorted(measured.runs["seed"].unique())
    grid = pd.MultiIndex.from_product([hashes, solvers, seeds], names=["hash", "solver", "seed"])
    runs = measured.runs.set_index(grid.names).loc[grid].reset_index()
    hypervolume = np.stack(runs["hypervolume"]).reshape(len(entries), len(solvers), len(seeds), -1)
    final, top = hypervolume[..., -1], hypervolume.max(axis=(1, 2, 3))

    records = measured.features.set_index(["hash", "group"])
    values = records["values"].to_dict()
    names = {group: list(values[entries[0].hash, group]) for group in measured.groups}
    features = {
        name: [values[key, group][name] for key in hashes] for group in names for name in names[group]
    }
    feature_cost = records["cost"].unstack().loc[hashes]

    hvrd = labels.mean_hvrd(final, top)
    columns: dict[str, Any] = _entry_columns(entries, _ENTRY_COLUMNS) | {
        "kind": pa.array([entry.parameters.get("kind") for entry in entries], pa.string()),
        "correlation": pa.array([_correlation(entry.parameters) for entry in entries], pa.float64()),
        "parameters": [json.dumps(dict(entry.parameters), sort_keys=True) for entry in entries],
        "fold": [random_fold(entry.hash, entry.family, entry.row) for entry in entries],
        "group_fold": [group_fold(entry.group) for entry in entries],
        "features": _struct(features),
        "feature_cost": _struct({group: feature_cost[group].to_numpy() for group in names}),
        "best_hypervolume": top,
        "hvrd": _struct(dict(zip(solvers, hvrd.T, strict=True))),
        "best": _members(solvers, labels.best(hvrd)),
        "not_outperformed": _members(solvers, labels.statistical_rank(final) == 0),
    }
    owner = np.repeat(np.arange(len(entries)), len(solvers) * len(seeds))
    run_columns = {key: pa.array(columns[key]).take(owner) for key in ("name", "hash", "fold")} | {
        **_build_run_identity_columns(runs),
        "hvrd": labels.mean_hvrd(final.reshape(len(entries), -1, 1), top).ravel(),
        "checkpoints": _nested(runs["checkpoints"], pa.int64(), 1),
        "hypervolume": _nested(runs["hypervolume"], pa.float64(), 1),
    }
    if track == "qap":
        cost = np.stack(runs["cost"])[:, -1].reshape(final.shape)
        mean_cost = labels.exact_mean(cost)
        columns |= _entry_columns(entries, _BEST_KNOWN_COLUMNS)
        known = columns["best_known"].to_numpy(zero_copy_only=False)
        columns["mean_cost"] = _struct(dict(zip(solvers, mean_cost.T, strict=True)))
        columns["gap_percent"] = _struct(dict(zip(solvers, _gap(mean_cost.T, known), strict=True)))
        run_columns["cost"] = _nested(runs["cost"], pa.float64(), 1)
        run_columns["gap_percent"] = _floats(_gap(cost.ravel(), known[owner]))
        run_columns["permutation"] = _nested(runs["permutation"], pa.int32(), 1)
    else:
        run_columns["front"] = _nested(runs["front"], pa.float64(), 2)

    info = TrackInfo(
        instances=len(entries),
        runs=len(seeds),
        checkpoints=list(measured.checkpoints),
        per_facility=measured.per_facility,
        solvers=measured.solvers,
        feature_groups=measured.groups,
        features=names,
        budget_dependent_solvers=measured.budget_dependent_solvers,
        stored_budgets=list(measured.stored_budgets) if measured.budget_dependent_solvers else [],
    )
    table = pa.table(columns)
    configs = {track: table, f"{track}-runs": pa.table(run_columns)}
    if len(measured.budget_runs):
        configs[f"{track}-budget-runs"] = _build_budget_runs(measured.budget_runs, table, solvers)
    return Tables(info, configs | {f"{track}-instances": _matrices(entries, table)})


def _build_budget_runs(runs: pd.DataFrame, instances: pa.Table, solvers: list[str]) -> pa.Table:
    """The runs at smaller budgets, ordered by instance, solver, seed and budget."""
    runs = runs.assign(
        instance_index=pd.Index(instances["hash"].to_pylist()).get_indexer(runs["hash"]),
        solver_index=pd.Index(solvers).get_indexer(runs["solver"]),
    ).sort_values(["instance_index", "solver_index", "seed", "budget"])
    instance_indices = runs["instance_index"].to_numpy()
    columns = {key: instances[key].take(instance_indices) for key in ("name", "hash", "fold")}
    columns |= _build_run_identity_columns(runs)
    for key in ("hypervolume", "cost"):  # each has one checkpoint
        if runs[key].notna().all():
            columns[key] = _floats(np.concatenate(runs[key].tolist()))
    return pa.table(columns)


def _build_run_identity_columns(runs: pd.DataFrame) -> dict[str, pa.Array]:
    types = {"solver": pa.string(), "seed": pa.int64(), "budget": pa.int64(), "backend": pa.string()}
    return {key: pa.array(runs[key], kind) for key, kind in types.items()}


def _matrices(entries: Sequence[Any], table: pa.Table) -> pa.Table:
    """The generated instances' matrices. Public ones are never redistributed."""
    instances = [entry.load() for entry in entries if not entry.is_public]
    number = pa.int64() if all(instance.is_integer for instance in instances) else pa.float64()
    generated = table.filter([not entry.is_public for entry in entries])
    return (
        generated.select(["name", "hash", "n", "m", "fold"])
        .append_column("distances", _nested([instance.distances for instance in instances], number, 2))
        .append_column("flows", _nested([instance.flows for instance in instances], number, 3))
    )


def _entry_columns(entries: Sequence[Any], types: Mapping[str, pa.DataType]) -> dict[str, Any]:
    return {key: pa.array([getattr(entry, key) for entry in entries], kind) for key, kind in types.items()}


def _correlation(parameters: Mapping[str, Any]) -> float | None:
    """The generator's correlation, unless it has none or a different one for each flow."""
    distinct = set(np.ravel(parameters.get("correlation", [])).tolist())
    return distinct.pop() if len(distinct) == 1 else None


def _gap(cost: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Percent above the best known cost; NaN where that is unknown or 0."""
    return 100 * (cost - known) / np.where(known == 0, np.nan, np.abs(known))


def _floats(values: Any) -> pa.Array:
    """A float64 column in which None and NaN are null."""
    return pa.array(np.array(values, dtype=np.float64), from_pandas=True)


def _struct(fields: Mapping[str, Any]) -> pa.Array:
    return pa.StructArray.from_arrays([_floats(values) for values in fields.values()], list(fields))


def _members(solvers: Sequence[str], mask: np.ndarray) -> pa.Array:
    return pa.array([np.array(solvers)[row].tolist() for row in mask], pa.list_(pa.string()))


def _nested(cells: Any, number: pa.DataType, depth: int) -> pa.Array:
    """A column of lists nested `depth` deep, from arrays that have that many axes, or None."""

    def rows(cell: Any, axes: int) -> Any:  # Arrow converts only one-dimensional arrays
        if cell is None:
            return None
        return np.asarray(cell, dtype) if axes == 1 else [rows(part, axes - 1) for part in cell]

    kind, dtype = number, number.to_pandas_dtype()
    for _ in range(depth):
        kind = pa.list_(kind)
    return pa.array([rows(cell, depth) for cell in cells], kind)
