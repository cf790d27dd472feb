"""Chapter 5 of Dantas's thesis: one label per instance, stratified folds, feature subsets and the cascade."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

from qapbench.dataset.labels import exact_mean
from qapbench.dataset.read import TrackData
from qapbench.params import Studies
from qapbench.scoring import metrics
from qapbench.scoring.inputs import Split, prepared
from qapbench.selectors.dantas import CASCADE_FEATURES, Cascade, SingleLabelForest, cascade_stages
from qapbench.studies import figures
from qapbench.studies.report import Report
from qapbench.studies.sample import Sample, held_out, importances, stratified_splits
from qapbench.studies.search import SearchedCascade, SearchedForest, greedy_subset

PORTFOLIO = ("bls", "mmas", "rots")
GROUPS = ("static", "ils_bi", "autocorrelation")


def untied(sample: Sample) -> Sample:
    """Rank each instance's solvers by mean cost, then by mean moves to a run's final cost, then by order."""
    hypervolume = sample.data.hypervolume
    arrival = np.array(sample.data.info.checkpoints)[(hypervolume == hypervolume[..., -1:]).argmax(axis=-1)]
    order = np.lexsort((exact_mean(arrival), sample.performance.to_numpy()))
    return replace(sample, performance=pd.DataFrame(order.argsort(axis=1), columns=sample.solvers))


def scores(chosen: np.ndarray, labels: np.ndarray, solvers: list[str]) -> dict[str, float | None]:
    """A row of the thesis's Tables 5.3, 5.5, 5.7 and 5.8."""
    accuracy = metrics.accuracies(chosen, labels)["subset_accuracy"]
    return {"accuracy": accuracy, **f_columns(chosen, labels, solvers)}


def f_columns(chosen: np.ndarray, labels: np.ndarray, solvers: list[str]) -> dict[str, float | None]:
    """The F-score of each solver, and their mean."""
    f_scores = metrics.f_scores(chosen, labels, [f"F {solver}" for solver in solvers])
    return f_scores | {"mean F": metrics.mean_f_score(f_scores)}


def run(report: Report, data: TrackData, effort: Studies) -> None:
    """Add the chapter's analyses to `report`."""

    def select() -> dict[str, Sample]:
        sample = Sample.of(data, PORTFOLIO)
        return {"full": untied(sample), "reduced": untied(sample.without_ties())}

    analyses = {"classes": _classes, "one forest": _one_forest, "the cascade": _cascade}
    report.sections({f"Chapter 5: {topic}": analysis for topic, analysis in analyses.items()}, select, effort)


def _splits(sample: Sample) -> list[Split]:
    return stratified_splits(sample.best.argmax(axis=1))


def _choices(sample: Sample, make: Callable[[], Any], subset: Any = slice(None)) -> np.ndarray:
    return held_out(make, sample.features(*GROUPS).loc[:, subset], sample.performance, _splits(sample))[1]


def _classes(report: Report, samples: dict[str, Sample], _: Studies) -> None:
    report.text(
        "The portfolio is BLS, MMAS and Ro-TS. An instance's one label is the solver with the lowest mean "
        "cost. The thesis breaks ties by time; here the mean number of moves to a run's final cost does, "
        "and after that the order above. The reduced set leaves out the instances on which all three tie."
    )
    counts = pd.DataFrame({name: sample.best.sum(axis=0) for name, sample in samples.items()}, PORTFOLIO)
    counts["thesis: full"], counts["thesis: reduced"] = [33, 89, 13], [33, 35, 13]
    report.table("5-classes", "Tables 5.2 and 5.4.", counts.rename_axis("solver"))
    points = {}
    for name, sample in samples.items():
        pca = PCA(2, svd_solver="full")
        projected = pca.fit_transform(scale(prepared(sample.features(*GROUPS))))
        axes = [
            f"PC{i + 1} ({share:.0%} of variance)" for i, share in enumerate(pca.explained_variance_ratio_)
        ]
        points[name] = pd.DataFrame(projected, columns=axes).join(sample.label_sets(sample.best))
    caption = "Figure 5.2: principal components of the 14 standardised features."
    report.figure("5-pca", caption, figures.scatters(points, list(PORTFOLIO)))
    reduced = samples["reduced"]
    figure = figures.boxplots(reduced.features(*GROUPS), reduced.best, reduced.solvers)
    report.figure("5-features-by-class", "Figure 5.3: features by class, on the reduced set.", figure)


def _one_forest(report: Report, samples: dict[str, Sample], effort: Studies) -> None:
    forest, full = partial(SingleLabelForest, effort.trees), samples["full"]
    subsets = _search([(sample.features(*GROUPS), sample.performance) for sample in samples.values()], effort)
    choices = {}
    for (name, sample), subset in zip(samples.items(), subsets, strict=True):
        choices[name, "all 14"] = _choices(sample, forest)
        choices[name, "searched once (leaks)"] = _choices(sample, forest, subset)
        choices[name, "searched per fold"] = _choices(
            sample, partial(SearchedForest, effort.trees, effort.search_trees)
        )
    rows = {key: scores(chosen, samples[key[0]].best, full.solvers) for key, chosen in choices.items()}
    table = pd.DataFrame(rows).T.rename_axis(["set", "features"])
    table["thesis: accuracy"] = [0.8741, 0.9037, None, 0.8148, 0.8765, None]
    folds = " and ".join(f"{len(_splits(sample))} on the {name} set" for name, sample in samples.items())
    report.text(
        f"Folds are stratified and shuffled: {folds}. The thesis tried every subset of features, and scored "
        "the winner on the instances that chose it. Here the search is greedy, by the out-of-bag accuracy of "
        f"{effort.search_trees} trees. Searching once on all instances leaks in the same way. Searching "
        "inside each fold's training instances does not."
    )
    report.table("5-forest", "Tables 5.3, 5.5 and 5.7.", table)
    report.table(
        "5-subsets",
        "Table 5.6: what searching once finds.",
        _listed(dict(zip(samples, subsets, strict=True))),
    )
    counts = pd.DataFrame(full.best.T.astype(int) @ choices["full", "all 14"], PORTFOLIO, PORTFOLIO)
    counts = counts.rename_axis(index="true", columns="predicted")
    figure = figures.heatmap(counts.div(counts.sum(axis=1), axis=0), "share of the true class", signed=False)
    report.figure("5-confusion", "Figure 5.1: the full set, with all features.", figure)
    report.table("5-confusion", "The counts.", counts, show=False)


def _cascade(report: Report, samples: dict[str, Sample], effort: Studies) -> None:
    sample = samples["reduced"]
    features = sample.features(*GROUPS)
    stages = dict(zip(("mmas or not", "bls or rots"), cascade_stages(sample.performance), strict=True))
    subsets = _search([(features, problem) for problem in stages.values()], effort)
    cascades: dict[str, Callable[[], Any]] = {
        "the thesis's subsets": partial(Cascade, effort.trees),
        "searched once (leaks)": partial(Cascade, effort.trees, subsets),
        "searched per fold": partial(SearchedCascade, effort.trees, effort.search_trees, list(features)),
    }
    rows = {
        name: scores(_choices(sample, make), sample.best, sample.solvers) for name, make in cascades.items()
    }
    caption = "Table 5.8, on the reduced set and its folds. The thesis has accuracy 0.8765 and mean F 0.8665."
    report.table("5-cascade", caption, pd.DataFrame(rows).T.rename_axis("features"))
    found = _listed(dict(zip(stages, subsets, strict=True))).assign(
        thesis=list(map(", ".join, CASCADE_FEATURES))
    )
    report.table("5-cascade-subsets", "Figure 5.4: each stage's features.", found)
    weights = {
        name: importances(SingleLabelForest(effort.trees), features, problem)
        for name, problem in ({"one forest": sample.performance} | stages).items()
    }
    report.importances("5-importances", "Figures 5.5 and 5.6, with all features.", pd.DataFrame(weights))
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    tree.fit(prepared(features)[subsets[1]], stages["bls or rots"].idxmin(axis=1))
    caption = "Figure 5.7: a tree of depth 3 for the second stage, on its searched features."
    report.figure("5-tree", caption, figures.tree(tree))


def _search(problems: list[tuple[pd.DataFrame, pd.DataFrame]], effort: Studies) -> list[list[str]]:
    return Parallel(n_jobs=-1)(
        delayed(greedy_subset)(prepared(features), performance, effort.search_trees)
        for features, performance in problems
    )


def _listed(subsets: dict[str, list[str]]) -> pd.DataFrame:
    return pd.DataFrame(
        {"features": list(map(", ".join, subsets.values()))}, pd.Index(subsets, name="problem")
    )
