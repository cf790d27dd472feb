"""All that scoring reads about a scenario, as a few arrays that need no table of runs."""

import json
from collections.abc import Collection
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from qapbench.dataset import labels
from qapbench.dataset.manifest import TrackInfo
from qapbench.dataset.read import TrackData, interpolate_log_budget
from qapbench.errors import UserError
from qapbench.files import atomic
from qapbench.params import Scenario
from qapbench.scoring.inputs import Fold, Split, make_fold

FORMAT_VERSION = 2  # format 1 has no `format_version`, and its `info` names no budget-dependent solvers


@dataclass(frozen=True)
class Task:
    """Every array has a row per instance. Labels are those of the full budget, whatever features cost."""

    scenario: Scenario
    info: TrackInfo  # with only the scenario's checkpoints and feature groups
    name: np.ndarray
    hash: np.ndarray
    family: np.ndarray
    group: np.ndarray
    scale: np.ndarray  # the moves or evaluations in one unit of the budget
    fold: np.ndarray
    trains: np.ndarray  # whether it is trained on when another fold is tested
    tested: np.ndarray
    features: np.ndarray  # (instances, features) raw
    feature_cost: np.ndarray  # (instances, feature groups)
    hvrd: np.ndarray  # (instances, solvers, checkpoints) the mean over runs made with that budget
    not_outperformed: np.ndarray  # (instances, solvers)
    ceiling: np.ndarray  # the hvrd of an oracle that never sees the runs that it is scored on

    @classmethod
    def of(cls, name: str, scenario: Scenario, data: TrackData) -> Self:
        """Summarise the runs of the scenario `name`."""
        missing = sorted(set(scenario.feature_groups) - set(data.info.features))
        if missing or scenario.budget not in data.info.common_budgets:
            need = (
                f"the feature groups {missing}" if missing else f"results at the budget {scenario.budget:,}"
            )
            raise UserError(f"scenario {name} needs {need}, which dataset/ lacks; run `dvc repro`")
        offered = {key: names for key, names in data.info.features.items() if key in scenario.feature_groups}
        checkpoints = [point for point in data.info.checkpoints if point <= scenario.budget]
        stored_budgets = [point for point in data.info.stored_budgets if point <= scenario.budget]
        about = {group: data.info.feature_groups[group] for group in offered}
        table, top, final = data.instances, data.top(scenario.budget), data.at(scenario.budget)
        trains = tested = np.ones(len(table), dtype=bool)
        fold = table["group_fold" if scenario.validation == "group-folds" else "fold"].to_numpy()
        if scenario.validation == "extrapolate":
            tested = (table["n"] > scenario.largest_training_n).to_numpy()
            trains, fold = ~tested, tested.astype(int)
        return cls(
            scenario=scenario,
            info=data.info.model_copy(
                update={
                    "checkpoints": checkpoints,
                    "stored_budgets": stored_budgets,
                    "features": offered,
                    "feature_groups": about,
                }
            ),
            name=table["name"].to_numpy(str),
            hash=table["hash"].to_numpy(str),
            family=(table["family"] + (" " + table["kind"]).fillna("")).to_numpy(str),
            group=table["group"].to_numpy(str),
            scale=data.scale,
            fold=fold,
            trains=trains,
            tested=tested,
            features=data.features[data.columns(list(offered))].to_numpy(float),
            feature_cost=data.feature_cost[list(offered)].to_numpy(float),
            hvrd=np.stack([labels.mean_hvrd(data.at(point), top) for point in checkpoints], axis=-1),
            not_outperformed=labels.statistical_rank(final) == 0,
            ceiling=labels.honest_ceiling(final, top),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """The fields that have a row per instance."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.type is np.ndarray}

    def save(self, path: Path) -> None:
        """Write an .npz file that holds no pickle."""
        about = json.dumps([self.scenario.model_dump(), self.info.model_dump()])
        with atomic(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(
                file, allow_pickle=False, format_version=FORMAT_VERSION, about=about, **self.arrays()
            )

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote, in this format or an earlier one."""
        with np.load(path) as file:
            arrays = dict(file)
        if (version := int(arrays.pop("format_version", 1))) > FORMAT_VERSION:
            raise UserError(
                f"{path} has format {version}, and this qapbench reads 1 to {FORMAT_VERSION}; "
                "upgrade it, or rebuild the file with `qapbench score`"
            )
        scenario, info = json.loads(arrays.pop("about").item())
        return cls(Scenario(**scenario), TrackInfo(**info), **arrays)

    @property
    def solvers(self) -> list[str]:
        """The portfolio."""
        return list(self.info.solvers)

    @property
    def performance(self) -> pd.DataFrame:
        """Each solver's mean hvrd at the full budget."""
        return pd.DataFrame(self.hvrd[..., -1], columns=self.solvers)

    @cached_property
    def splits(self) -> list[Split]:
        """Each fold's training and test rows, the latter shuffled; none if a fold lacks training rows."""
        shuffled = np.random.RandomState(0).permutation(np.flatnonzero(self.tested))
        splits = [
            (np.flatnonzero(self.trains & (self.fold != fold)), shuffled[self.fold[shuffled] == fold])
            for fold in np.unique(self.fold[self.tested])
        ]
        return splits if all(len(train) for train, _ in splits) else []

    def folds(self, groups: list[str]) -> list[Fold]:
        """What a selector that asks for `groups` is given, for each split."""
        asked = self.table(groups)
        return [make_fold(asked, self.performance, split) for split in self.splits]

    def table(self, groups: Collection[str]) -> pd.DataFrame:
        """The raw features of `groups`."""
        owners = [(group, name) for group, names in self.info.features.items() for name in names]
        features = pd.DataFrame(self.features, columns=[name for _, name in owners])
        return features[[name for group, name in owners if group in groups]]

    def cost(self, groups: list[str]) -> np.ndarray:
        """(instances,) the moves or evaluations that the features of `groups` take."""
        return self.feature_cost[:, [group in groups for group in self.info.features]].sum(axis=1)

    def get_remaining_budget(self, groups: list[str]) -> np.ndarray:
        """(instances,) the scenario's budget minus the charged cost of `groups`, in the budget's unit."""
        return self.scenario.budget - self.scenario.charge_features * self.cost(groups) / self.scale

    def after_paying(self, groups: list[str]) -> np.ndarray:
        """(instances, solvers) hvrd at the budget that remains after `groups`.

        hvrd is linear in the hypervolumes, so this equals interpolating each seed's hypervolume.
        """
        return interpolate_log_budget(self.hvrd, self.info.checkpoints, self.get_remaining_budget(groups))
