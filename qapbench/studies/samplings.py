"""Chapter 7 of Dantas's thesis: how much the cheaper samples of the landscape tell a multi-label forest."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from qapbench.dataset.read import TrackData
from qapbench.params import Studies
from qapbench.scoring import metrics
from qapbench.selectors import MultiLabelForest, SingleLabelForest
from qapbench.studies import figures
from qapbench.studies.multi_label import validation
from qapbench.studies.report import Report
from qapbench.studies.sample import Sample, held_out, importances, leave_one_out_splits
from qapbench.studies.single_label import f_columns

PORTFOLIO = ("bls", "mmas", "bma")
SHORT = "mh1000"
# Feature groups, with the thesis's instance and recommendation accuracies (Tables 7.1 and 7.3).
WITH_STATIC = {
    ("static", "ils_bi"): (0.66, 0.67),
    ("static", "mh5000"): (0.71, 0.74),
    ("static", SHORT): (0.72, 0.75),
}
ALONE = {("mh5000",): (0.75, 0.77), (SHORT,): (0.68, 0.70)}


def run(report: Report, data: TrackData, effort: Studies) -> None:
    """Add the chapter's analyses to `report`."""
    analyses = {
        "Chapter 7: three samplings": _samplings,
        "Chapter 7: landscape features alone": _landscape_alone,
        "Chapter 7: one against all": _one_against_all,
    }
    report.sections(analyses, lambda: Sample.of(data, PORTFOLIO).without_ties(), effort)


def _compared(sample: Sample, effort: Studies, candidates: dict[Any, tuple[float, float]]) -> pd.DataFrame:
    splits, rows = leave_one_out_splits(len(sample), effort.max_folds), {}
    for groups, thesis in candidates.items():
        _, chosen = held_out(
            partial(MultiLabelForest, effort.trees), sample.features(*groups), sample.performance, splits
        )
        accuracies = metrics.accuracies(chosen, sample.best)
        kinds = ("instance", "recommendation")
        rows[" + ".join(groups)] = (
            {kind: accuracies[f"{kind}_accuracy"] for kind in kinds}
            | f_columns(chosen, sample.best, sample.solvers)
            | {f"thesis: {kind}": value for kind, value in zip(kinds, thesis, strict=True)}
        )
    return pd.DataFrame(rows).T.rename_axis("features")


def _samplings(report: Report, sample: Sample, effort: Studies) -> None:
    report.text(
        "The portfolio is BLS, MMAS and BMA. Labels are as in chapter 6, the instances on which all three "
        f"tie are left out, and the model is the multi-label forest. {validation(len(sample), effort)}"
    )
    report.table("7-label-sets", "Figure 7.1.", sample.distribution())
    report.table("7-samplings", "Tables 7.1 and 7.2.", _compared(sample, effort, WITH_STATIC))
    cost = sample.data.feature_cost[[group for _, group in WITH_STATIC]]
    budgets = sample.data.info.checkpoints[-1] * sample.data.scale
    cost = cost.assign(**{"one run of each solver": len(PORTFOLIO) * budgets})
    figure = figures.trends(sample.data.instances[["n"]], cost, "moves", log=True)
    report.figure("7-sampling-cost", "Figures 5.8 and 7.2: what sampling costs, by instance size.", figure)


def _landscape_alone(report: Report, sample: Sample, effort: Studies) -> None:
    report.table("7-landscape-alone", "Table 7.3.", _compared(sample, effort, ALONE))
    figure = figures.boxplots(sample.features("mh5000", SHORT), sample.best, sample.solvers)
    report.figure("7-features-by-label", "Figure 7.3: both samples' features, by label.", figure)


def _one_against_all(report: Report, sample: Sample, effort: Studies) -> None:
    features, splits = sample.features(SHORT), leave_one_out_splits(len(sample), effort.max_folds)
    make, rows, weights = partial(SingleLabelForest, effort.trees), {}, {}
    for solver, is_best in zip(sample.solvers, sample.best.T, strict=True):
        truth = np.column_stack([is_best, ~is_best])
        problem = pd.DataFrame(1 - truth, columns=["yes", "no"])
        _, chosen = held_out(make, features, problem, splits)
        rows[solver] = {
            "accuracy": metrics.accuracies(chosen, truth)["subset_accuracy"],
            "F of the positive class": metrics.f_scores(chosen, truth, problem.columns)["yes"],
        }
        weights[solver] = importances(make(), features, problem)
    table = pd.DataFrame(rows).T.rename_axis("solver").assign(**{"thesis: accuracy": [0.79, 0.87, 0.76]})
    caption = f"Table 7.4: is this solver among the best? A forest each, on {SHORT} alone."
    report.table("7-one-against-all", caption, table)
    report.importances("7-importances", "Figure 7.4.", pd.DataFrame(weights))
