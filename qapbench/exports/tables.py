"""What every export of a scenario holds, as tables whose rows are the instances in order of name."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from qapbench.dataset.labels import mean_hvrd
from qapbench.dataset.manifest import UNITS, TrackInfo
from qapbench.dataset.read import read_track
from qapbench.errors import UserError
from qapbench.params import Scenario
from qapbench.scoring.board import summary
from qapbench.scoring.inputs import prepared
from qapbench.scoring.submissions import Store
from qapbench.scoring.task import Task


@dataclass(frozen=True)
class Tables:
    """One scenario. Every table is indexed by the instance's name."""

    name: str
    scenario: Scenario
    info: TrackInfo
    summary: str
    fingerprint: str
    groups: dict[str, list[str]]  # the feature groups on offer, with their features
    instances: pd.DataFrame  # hash, family, group, budget, fold (from 1) and whether it is ever `tested`
    features: pd.DataFrame  # as a selector gets them, but with NaN where undefined
    feature_costs: pd.DataFrame
    performance: dict[str, pd.DataFrame]  # by measure, the mean over runs; a column per solver

    @property
    def unit(self) -> str:
        """What budgets and feature costs count."""
        return UNITS[self.scenario.track]


def read_tables(root: Path, name: str) -> Tables:
    """Tabulate the scenario `name`, with the folds, labels and charges that the leaderboard uses."""
    store = Store(root)
    store.check_scenarios([name])
    scenario = store.scenarios[name]
    data = read_track(root, store.manifest, scenario.track)
    task, top = Task.of(name, scenario, data), data.top(scenario.budget)
    if not task.splits:
        raise UserError(f"the dataset is too small to give {name} both training and test instances")

    def named(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.set_axis(pd.Index(data.instances["name"], name="instance")).sort_index()

    groups = {group: names for group, names in data.info.features.items() if group in scenario.feature_groups}
    raw, costs = data.features[data.columns(list(groups))], data.feature_cost[list(groups)]
    fold = np.full(len(raw), len(task.splits) + 1)  # which stays for those that are only ever trained on
    for number, (_, test) in enumerate(task.splits, start=1):
        fold[test] = number
    instances = data.instances[["hash", "family", "group"]].assign(
        budget=scenario.budget * data.scale, fold=fold, tested=fold <= len(task.splits)
    )

    hypervolumes = {"hvrd": data.at(scenario.budget)}
    if scenario.charge_features:
        hypervolumes["hvrd_after_features"] = data.at(task.get_remaining_budget(list(groups)))
    return Tables(
        name=name,
        scenario=scenario,
        info=data.info,
        summary=summary(store, name),
        fingerprint=store.manifest.fingerprint(scenario.track),
        groups=groups,
        instances=named(instances),
        features=named(prepared(raw).where(raw.notna())),
        feature_costs=named(costs),
        performance={
            measure: named(pd.DataFrame(mean_hvrd(values, top), columns=data.solvers))
            for measure, values in hypervolumes.items()
        },
    )
