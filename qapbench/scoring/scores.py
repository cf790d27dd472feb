"""The scores of a set of choices on a task, with their bootstrap intervals, and those of the baselines."""

import json
from typing import Any

import numpy as np

from qapbench.dataset import labels
from qapbench.scoring import metrics
from qapbench.scoring.task import Task

RESAMPLES = 2000
Outcome = dict[str, Any]  # "scores", and "losses": the sum of hvrd over each unit, for paired tests


def resamples(units: int) -> np.ndarray:
    """(1 + RESAMPLES, units) how often each unit is in the data itself, and then in each fixed resample."""
    draws = np.random.RandomState(0).multinomial(units, np.full(units, 1 / units), RESAMPLES)
    return np.vstack([np.ones(units), draws])


class Judge:
    """Scores the tested instances of a task. Every entry meets the same resamples."""

    def __init__(self, task: Task) -> None:
        self.task, self.rows = task, np.flatnonzero(task.tested)
        self.full = task.hvrd[self.rows, :, -1]
        self.best, self.counted = labels.best(self.full), labels.is_contested(self.full)
        units = task.group if task.scenario.validation == "group-folds" else task.hash
        distinct, self.unit = np.unique(units[self.rows], return_inverse=True)
        self.units = len(distinct)
        self.weights = resamples(self.units)[:, self.unit]

    def score(self, groups: list[str], chosen: np.ndarray) -> Outcome:
        """Score an (instances, solvers) mask that was chosen with the features of `groups`."""
        chosen = chosen[self.rows]
        hvrd = metrics.set_mean(chosen, self.task.after_paying(groups)[self.rows])
        return self._outcome(groups, hvrd, chosen, self.counted)

    def baselines(self) -> dict[str, Outcome]:
        """Every fixed solver, the oracle and, given two runs to split, the honest ceiling."""
        task, full = self.task, self.full
        found = {
            f"always-{solver}": self.score([], np.tile(np.equal(task.solvers, solver), (len(task.name), 1)))
            for solver in task.solvers
        }
        found["oracle"] = self._outcome([], full.min(axis=1), self.best, self.counted)
        if task.info.runs > 1:  # the labels come from all the runs, so it has no honest accuracy
            found["ceiling"] = self._outcome([], task.ceiling[self.rows], self.best, self.counted & False)
        return found

    def _outcome(
        self, groups: list[str], hvrd: np.ndarray, chosen: np.ndarray, counted: np.ndarray
    ) -> Outcome:
        task, rows, full, weights = self.task, self.rows, self.full, self.weights
        hits = metrics.agreement(chosen, self.best)
        hits["not_outperformed_rate"] = metrics.is_subset(chosen, task.not_outperformed[rows])
        f_scores = _ratio(
            *(weights @ (part * counted[:, None]) for part in metrics.f_parts(chosen, self.best))
        )
        # With differences taken per instance, a fixed solver closes exactly 0 and the oracle exactly 1.
        gaps, gains = weights @ (full - full.min(axis=1, keepdims=True)), weights @ (full - hvrd[:, None])
        fixed = np.arange(len(weights)), gaps.argmin(axis=1)
        resampled = {
            "hvrd": weights @ hvrd / weights.sum(axis=1),
            "gap_closed": _ratio(gains[fixed], gaps[fixed]),
            **{name: _ratio(weights @ (hit * counted), weights @ counted) for name, hit in hits.items()},
            "mean_f_score": _ratio(np.nansum(f_scores, axis=1), np.isfinite(f_scores).sum(axis=1)),
            "mean_feature_cost": weights @ task.cost(groups)[rows] / weights.sum(axis=1),
        }
        scores: dict[str, Any] = {
            "instances": len(rows),
            "tied_instances": int((~self.counted).sum()),
            "folds": len(task.splits),
            "runs": task.info.runs,
            "budget": task.scenario.budget,
            "budget_per_facility": task.info.per_facility,
            "feature_groups": groups,
        }
        for name, values in resampled.items():
            scores[name], scores[f"{name}_interval"] = self._estimate(values)
        per_solver = dict(zip(task.solvers, map(self._estimate, f_scores.T), strict=True))
        scores |= {
            "f_scores": {solver: value for solver, (value, _) in per_solver.items()},
            "f_scores_interval": {solver: interval for solver, (_, interval) in per_solver.items()},
            "fixed_solver": task.solvers[full.mean(axis=0).argmin()],
            "fixed_hvrd": full.mean(axis=0).min(),
            "oracle_hvrd": full.min(axis=1).mean(),
            "families": self._families(hvrd, hits["recommendation_accuracy"], counted),
        }
        # The last digits of a sum depend on the processor, and would show up as changes in git.
        return {
            "scores": json.loads(json.dumps(scores), parse_float=lambda text: float(f"{float(text):.12g}")),
            "losses": " ".join(f"{loss:.9g}" for loss in np.bincount(self.unit, hvrd)),
        }

    def _estimate(self, values: np.ndarray) -> tuple[float | None, list[float] | None]:
        """The value on the data and its 95% percentile interval, each None where undefined."""
        if np.isnan(values[0]):
            return None, None
        return values[0], np.nanquantile(values[1:], [0.025, 0.975]).tolist() if self.units > 1 else None

    def _families(self, hvrd: np.ndarray, correct: np.ndarray, counted: np.ndarray) -> list[dict[str, Any]]:
        family = self.task.family[self.rows]
        members = {name: family == name for name in np.unique(family)}
        return [
            {
                "family": name,
                "instances": int(own.sum()),
                "hvrd": hvrd[own].mean(),
                "recommendation_accuracy": metrics.mean(correct[own & counted]),
            }
            for name, own in members.items()
        ]


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)
