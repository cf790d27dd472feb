"""Chapter 6 of Dantas's thesis: sets of labels, leave-one-out, and the quality of the chosen solutions."""

from functools import partial

import numpy as np
import pandas as pd

from qapbench.dataset.labels import SIGNIFICANCE
from qapbench.dataset.read import TrackData
from qapbench.dataset.significance import compare_samples
from qapbench.params import Studies
from qapbench.scoring import metrics
from qapbench.selectors import MultiLabelForest, PowersetForest
from qapbench.studies.report import Report
from qapbench.studies.sample import Sample, held_out, leave_one_out_splits
from qapbench.studies.single_label import PORTFOLIO, f_columns

APPROACHES = {"powerset": PowersetForest, "multi-label": MultiLabelForest}
# The thesis's recommendation accuracies (Tables 6.2 and 6.5).
THESIS = {
    ("all", "powerset"): 0.837,
    ("all", "multi-label"): 0.852,
    ("not all tied", "powerset"): 0.703,
    ("not all tied", "multi-label"): 0.730,
}


def validation(size: int, effort: Studies) -> str:
    """Say what `leave_one_out_splits` does on this many instances."""
    if size <= effort.max_folds:
        return f"Validation is leave-one-out on {size} instances."
    return f"Validation is by {effort.max_folds} random folds of {size} instances, in place of leave-one-out."


def run(report: Report, data: TrackData, effort: Studies) -> None:
    """Add the chapter's analyses to `report`."""
    analyses = {"Chapter 6: powerset against multi-label": _compare_approaches}
    report.sections(analyses, partial(Sample.of, data, PORTFOLIO), effort)


def _compare_approaches(report: Report, sample: Sample, effort: Studies) -> None:
    features, splits = (
        sample.features("static", "ils_bi"),
        leave_one_out_splits(len(sample), effort.max_folds),
    )
    choices = {
        name: held_out(partial(kind, effort.trees), features, sample.performance, splits)[1]
        for name, kind in APPROACHES.items()
    }
    report.text(
        "The portfolio is BLS, MMAS and Ro-TS, and an instance's labels are all solvers with exactly the "
        "lowest mean cost. The features are the 12 static and ILS/BI ones. " + validation(len(sample), effort)
    )
    _classification(report, sample, choices)
    report.text("### Solution quality")
    _quality(report, sample, choices)


def _classification(report: Report, sample: Sample, choices: dict[str, np.ndarray]) -> None:
    best, names = sample.best, sample.distribution()
    members = [
        sample.label_sets(mask).to_numpy()[:, None] == names.index.to_numpy()
        for mask in (best, *choices.values())
    ]
    for approach, predicted in zip(choices, members[1:], strict=True):
        names[f"F {approach}"] = pd.Series(metrics.f_scores(predicted, members[0], names.index))
    report.table("6-label-sets", "Tables 6.1 and 6.4: each set of labels, and its F-score as a class.", names)
    rows = {
        (part, approach): metrics.accuracies(chosen[kept], best[kept])
        | f_columns(chosen[kept], best[kept], sample.solvers)
        for part, kept in (("all", np.full(len(sample), True)), ("not all tied", sample.contested))
        for approach, chosen in choices.items()
    }
    table = pd.DataFrame(rows).T.rename_axis(["instances", "approach"])
    table["thesis: recommendation"] = [THESIS[row] for row in rows]
    caption = (
        "Tables 6.2, 6.3, 6.5 and 6.6. The lower rows filter the same predictions; nothing is retrained. "
        "The thesis misprints its last figure as 0.720."
    )
    report.table("6-accuracy", caption, table.rename(columns=lambda name: name.removesuffix("_accuracy")))


def reaches_best(data: TrackData) -> np.ndarray:
    """(instances, solvers, runs) whether a run reached the best known cost or else the lowest found."""
    assert data.cost is not None
    cost = data.cost[..., -1]
    target = data.instances["best_known"].fillna(pd.Series(cost.min(axis=(1, 2)))).to_numpy()
    return cost <= target[:, None, None]


def _quality(report: Report, sample: Sample, choices: dict[str, np.ndarray]) -> None:
    assert sample.data.cost is not None
    cost, hvrd, everyone = sample.data.cost[..., -1], sample.performance.to_numpy(), np.arange(len(sample))
    reached = reaches_best(sample.data)
    picks = {solver: np.full(len(sample), column) for column, solver in enumerate(sample.solvers)}
    for approach, chosen in choices.items():
        picks[f"{approach}, worst case"] = np.where(chosen, hvrd, -np.inf).argmax(axis=1)
        picks[f"{approach}, best case"] = np.where(chosen, hvrd, np.inf).argmin(axis=1)
    picks["oracle"] = hvrd.argmin(axis=1)
    single = int(hvrd.mean(axis=0).argmin())
    rows = {}
    for name, pick in picks.items():
        outcomes = [_compare(runs[column], runs[single]) for runs, column in zip(cost, pick, strict=True)]
        rows[name] = {
            "reached once": reached[everyone, pick].any(axis=1).sum(),
            "reached always": reached[everyone, pick].all(axis=1).sum(),
            **{outcome: outcomes.count(outcome) for outcome in ("better", "worse", "equivalent")},
            "hvrd": hvrd[everyone, pick].mean(),
        }
    caption = (
        "Tables 6.7 to 6.9, as counts of instances. The first two columns say whether one run, or every run, "
        "reached the best known cost (where none is known, the lowest that any run found). The next three "
        f"compare the runs with those of {sample.solvers[single]}, the single best solver by mean hvrd, "
        "by an exact Mann-Whitney test at 0.05, which the thesis's Kruskal-Wallis test approximates. "
        "The worst and best case are the predicted solvers with the highest and the lowest mean cost."
    )
    report.table("6-quality", caption, pd.DataFrame.from_dict(rows, orient="index").rename_axis("choice"))


def _compare(costs: np.ndarray, baseline: np.ndarray) -> str:
    """Whether `costs` rank significantly below or above `baseline`."""
    return {-1: "better", 0: "equivalent", 1: "worse"}[compare_samples(costs, baseline, SIGNIFICANCE)]
