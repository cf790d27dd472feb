"""Which solver to run on a user's instance, learnt from the published tables."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from qapbench.dataset.read import last_reached
from qapbench.errors import UserError, whole_number
from qapbench.features import extract_features
from qapbench.instance import Instance
from qapbench.limits import MAX_BUDGET
from qapbench.scoring.inputs import make_fold
from qapbench.scoring.task import Task
from qapbench.selectors.regret import FEATURE_GROUPS, RegretSelector
from qapbench.shipped import SHIPPED, task_path
from qapbench.solvers import SOLVERS


class Recommendation(NamedTuple):
    """`fixed_solver` is the best single solver of the published instances at this budget."""

    solver: str
    fixed_solver: str
    expected_gain: float  # its hvrd minus `solver`'s
    expected_loss: dict[str, float]  # the same for every solver
    budget: int  # the measured budget that was learnt from, in moves or evaluations
    outside_training_range: list[str]  # what lies outside it, in words


def recommend(instance: Instance, *, budget: float | None = None) -> Recommendation:
    """Choose a solver for `budget` moves or evaluations; by default, for the largest that was measured."""
    if not (path := task_path(SHIPPED, instance.track)).is_file():
        raise UserError(f"there are no published tables in {path.parent}; run `dvc repro` in {SHIPPED}")
    task = Task.load(path)
    measured = np.array(task.info.common_budgets) * (instance.n if task.info.per_facility else 1)
    budget = measured[-1] if budget is None else whole_number("budget", budget, 1, MAX_BUDGET)
    point = last_reached(measured.tolist(), budget)
    checkpoint_index = task.info.checkpoints.index(task.info.common_budgets[point])
    performance = pd.DataFrame(task.hvrd[..., checkpoint_index], columns=task.solvers).filter(SOLVERS)
    if instance.has_spare_locations:  # bls can stall on them, which few published instances show
        performance = performance.drop(columns="bls", errors="ignore")
    known = task.table(FEATURE_GROUPS)
    own = pd.Series(extract_features(instance, groups=FEATURE_GROUPS), dtype=float)[known.columns]
    rows = pd.concat([known, own.to_frame().T], ignore_index=True)
    fold = make_fold(rows, performance, (np.arange(len(known)), np.array([len(known)])))

    selector = RegretSelector()
    selector.fit(fold.features, fold.performance)
    losses = selector.expected_losses(fold.test_features).iloc[0]
    fixed = performance.mean().idxmin()
    ranges = pd.DataFrame({"value": own, "low": known.min(), "high": known.max()})
    ranges.loc["budget"] = budget, measured[0], measured[-1]
    return Recommendation(
        solver=selector.predict(fold.test_features)[0],
        fixed_solver=fixed,
        expected_gain=float(losses[fixed]),
        expected_loss=losses.to_dict(),
        budget=int(measured[point]),
        outside_training_range=_outside(ranges),
    )


def _outside(ranges: pd.DataFrame) -> list[str]:
    """Sizes and budgets count at once. A fresh instance often sets a record in some feature by a hair."""
    margin = ((ranges["high"] - ranges["low"]) / 10).mask(ranges.index.isin(["n", "m", "budget"]), 0) + 1e-9
    beyond = ranges[(ranges["value"] < ranges["low"] - margin) | (ranges["value"] > ranges["high"] + margin)]
    return [
        f"{name} is {value:,.7g}, against {low:,.7g} to {high:,.7g}"
        for name, (value, low, high) in beyond.iterrows()
    ]
