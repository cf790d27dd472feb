"""Read one track of dataset/ back as aligned tables and arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from qapbench.dataset.labels import mean_hvrd
from qapbench.dataset.manifest import MAIN_SPLITS, Manifest, TrackInfo, table_path
from qapbench.errors import UserError


@dataclass(frozen=True)
class TrackData:
    """Rows are numbered from 0 in the order of the instances' hashes, which says nothing of their origin."""

    info: TrackInfo
    instances: pd.DataFrame  # the columns that are not per feature, group or solver
    features: pd.DataFrame  # raw, with NaN where undefined
    feature_cost: pd.DataFrame  # a column per feature group
    hypervolume: np.ndarray  # (instances, solvers, runs, checkpoints) of the runs with the full budget
    cost: np.ndarray | None  # the same shape, on the qap track
    front: np.ndarray | None = None  # if asked for: (instances, solvers, runs) of (k, m) final costs, or None
    # Per budget-dependent solver, (instances, runs, stored budgets): the final hypervolume of each run.
    budget_hypervolume: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def solvers(self) -> list[str]:
        """The portfolio, in the order of the arrays' second axis."""
        return list(self.info.solvers)

    @property
    def scale(self) -> np.ndarray:
        """(instances,) the moves or evaluations in one unit of a budget or checkpoint: n or 1."""
        return self.instances["n"].to_numpy() if self.info.per_facility else np.ones(len(self.instances), int)

    def columns(self, groups: list[str]) -> list[str]:
        """The features of some groups, in the dataset's order."""
        return [name for group, names in self.info.features.items() if group in groups for name in names]

    def take(self, rows: np.ndarray, solvers: Sequence[str]) -> "TrackData":
        """Some instances, renumbered from 0, and some solvers."""
        cells = np.ix_(rows, np.array([self.solvers.index(solver) for solver in solvers]))
        budget_hypervolume = {
            name: array[rows] for name, array in self.budget_hypervolume.items() if name in solvers
        }
        changes = {
            "instances": len(rows),
            "solvers": {name: self.info.solvers[name] for name in solvers},
            "budget_dependent_solvers": list(budget_hypervolume),
            "stored_budgets": self.info.stored_budgets if budget_hypervolume else [],
        }
        instances, features, feature_cost = (
            frame.iloc[rows].reset_index(drop=True)
            for frame in (self.instances, self.features, self.feature_cost)
        )
        cost, front = (None if array is None else array[cells] for array in (self.cost, self.front))
        info = self.info.model_copy(update=changes)
        return TrackData(
            info, instances, features, feature_cost, self.hypervolume[cells], cost, front, budget_hypervolume
        )

    def checkpoint(self, budget: float | np.ndarray) -> np.ndarray:
        """The index of the last checkpoint that each budget reaches."""
        return last_reached(self.info.checkpoints, budget)

    def at(self, budget: float | np.ndarray) -> np.ndarray:
        """(instances, solvers, runs) the hypervolume of runs made with `budget`, a scalar or (instances,).

        It is interpolated between a solver's checkpoints or, if it is budget-dependent, its stored budgets.
        """
        hypervolume = interpolate_log_budget(self.hypervolume, self.info.checkpoints, budget)
        for name, own_runs in self.budget_hypervolume.items():
            column = self.solvers.index(name)
            hypervolume[:, column] = interpolate_log_budget(own_runs, self.info.stored_budgets, budget)
        return hypervolume

    def top(self, budget: int) -> np.ndarray:
        """(instances,) hv*: the best hypervolume of any run made with `budget`, at any of its checkpoints."""
        curves = self.hypervolume[..., : self.checkpoint(budget) + 1]
        if budget < self.info.checkpoints[-1]:
            curves = curves[:, [name not in self.budget_hypervolume for name in self.solvers]]
        return np.maximum(curves.max(axis=(1, 2, 3), initial=0), self.at(budget).max(axis=(1, 2)))

    def performance(self, budget: int) -> pd.DataFrame:
        """Each solver's mean hvrd at `budget`."""
        return pd.DataFrame(mean_hvrd(self.at(budget), self.top(budget)), columns=self.solvers)


def last_reached(checkpoints: Sequence[int], budget: float | np.ndarray) -> np.ndarray:
    """The index of the last checkpoint that each budget reaches, or of the first if it reaches none."""
    return np.maximum(np.searchsorted(checkpoints, budget, side="right") - 1, 0)


def interpolate_log_budget(
    values: np.ndarray, budgets: Sequence[int], budget: float | np.ndarray
) -> np.ndarray:
    """Interpolate linearly in log budget. A `budget` outside `budgets` gets the value of the nearest one.

    Args:
        values: (instances, ..., budgets).
        budgets: ascending.
        budget: a scalar or (instances,). One of `budgets` gets exactly its stored value.

    Returns:
        (instances, ...).
    """
    clipped = np.broadcast_to(np.clip(budget, budgets[0], budgets[-1]), len(values))
    lower = last_reached(budgets, clipped)
    upper = np.minimum(lower + 1, len(budgets) - 1)
    lower_budget, upper_budget = np.take(budgets, [lower, upper])
    log_span = np.log(upper_budget / lower_budget)
    weight = np.log(clipped / lower_budget) / np.where(log_span > 0, log_span, 1)
    lower_values, upper_values = (values[np.arange(len(values)), ..., index] for index in (lower, upper))
    return lower_values + weight.reshape(-1, *[1] * (values.ndim - 2)) * (upper_values - lower_values)


def read_track(root: Path, manifest: Manifest, track: str, *, fronts: bool = False) -> TrackData:
    """Read a track's instances and runs, with the stored mQAP `fronts` on request."""
    info = manifest.track(track)
    table = _read(root, manifest, track, None).sort_by("hash")
    curves = ["hypervolume", "cost"] if track == "qap" else ["hypervolume"]
    fronts = fronts and track == "mqap"
    runs = _read(root, manifest, f"{track}-runs", ["hash", *curves, *["front"] * fronts])
    runs = runs.sort_by("hash")  # a stable sort, and an instance's runs are stored by solver and then seed
    shape = (info.instances, len(info.solvers), info.runs, len(info.checkpoints))
    arrays = {name: runs[name].combine_chunks().flatten().to_numpy().reshape(shape) for name in curves}
    plain = [column.name for column in table.schema if not pa.types.is_nested(column.type)]
    features, feature_cost = (
        pa.Table.from_struct_array(table[name]).to_pandas() for name in ("features", "feature_cost")
    )
    instances = table.select(plain).to_pandas()
    front = (
        runs["front"].to_pandas().map(np.stack, "ignore").to_numpy().reshape(shape[:3]) if fronts else None
    )
    hypervolume, cost = arrays["hypervolume"], arrays.get("cost")
    budget_hypervolume = _read_budget_hypervolume(root, manifest, track, hypervolume[..., -1])
    return TrackData(info, instances, features, feature_cost, hypervolume, cost, front, budget_hypervolume)


def _read_budget_hypervolume(
    root: Path, manifest: Manifest, track: str, final_hypervolume: np.ndarray
) -> dict[str, np.ndarray]:
    """`TrackData.budget_hypervolume`, given the (instances, solvers, runs) results at the full budget."""
    info = manifest.track(track)
    solvers = info.budget_dependent_solvers
    results = final_hypervolume[:, [list(info.solvers).index(name) for name in solvers], :, None]
    if len(info.stored_budgets) > 1:
        runs = _read(root, manifest, f"{track}-budget-runs", ["hash", "hypervolume"]).sort_by("hash")
        smaller_runs = runs["hypervolume"].to_numpy().reshape(*results.shape[:3], -1)
        results = np.concatenate([smaller_runs, results], axis=-1)
    return {name: results[:, index] for index, name in enumerate(solvers)}


def _read(root: Path, manifest: Manifest, config: str, columns: list[str] | None) -> pa.Table:
    parts = []
    for split, count in manifest.configs[config].rows.items():
        if split not in MAIN_SPLITS:
            continue
        path = table_path(root / "dataset", config, split)
        try:
            parts.append(pq.ParquetFile(path).read(columns))
        except (OSError, pa.ArrowInvalid) as error:
            raise UserError(f"cannot read {path} ({error}); rebuild it with `qapbench publish`") from error
        if len(parts[-1]) != count:
            raise UserError(f"{path} does not match manifest.json; rebuild it with `qapbench publish`")
    return pa.concat_tables(parts)
