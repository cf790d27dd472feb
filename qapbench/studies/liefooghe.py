"""Liefooghe, Verel, Derbel, Aguirre and Tanaka (PPSN 2020), sections 4 and 5, on the mqap track."""

import math
import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.dummy import DummyClassifier

from qapbench.dataset import labels
from qapbench.dataset.read import TrackData
from qapbench.params import Studies
from qapbench.scoring.inputs import prepared
from qapbench.scoring.metrics import is_subset
from qapbench.selectors import ClassifierSelector
from qapbench.selectors.liefooghe import LandscapeForest, auto_emoa_features, regression_forest
from qapbench.studies import figures, reference_points, stability
from qapbench.studies.estimates import Estimate, ratio
from qapbench.studies.report import Report
from qapbench.studies.sample import Sample, held_out, importances, random_splits

TITLE = "Landscape analysis and algorithm selection for the mQAP"
PORTFOLIO = ("nsga2", "ibea", "moead")
MOEAD_WINS = 0.58  # the share of the paper's instances
NOT_OUTPERFORMED = {"AUTO-EMOA": 0.92, "moead": 0.82}  # the same, from its section 5.2
DEDUCTED = 0.05  # of the budget: the paper's 50,000 evaluations
# The rows of the paper's Table 2: a pattern for the features, and the two error rates that it reports.
SUBSETS = {
    "n, m": ("[nm]", 0.1962, 0.0332),
    "type, n, m, rho": ("[nm]|type|rho", 0.1197, 0.0072),
    "*_rws, n, m": ("[nm]|.*_rws", 0.1114, 0.0062),
    "*_aws, n, m": ("[nm]|.*_aws", 0.1125, 0.0065),
    "*_rws, length_aws, n, m": ("[nm]|.*_rws|length_aws", 0.1089, 0.0056),
    "*_rws, *_aws, n, m": ("[nm]|.*_[ra]ws", 0.1077, 0.0063),
    "*_rws, *_aws, type, n, m, rho": (".*", 0.1078, 0.0063),
}
COMPARED = {
    "n, m": "n and m",
    "type, n, m, rho": "the generator's parameters",
    "*_rws, *_aws, type, n, m, rho": "all features",
}


def run(report: Report, data: TrackData, effort: Studies) -> None:
    """Add every analysis to `report`."""
    report.text(
        "This redoes Liefooghe, Verel, Derbel, Aguirre and Tanaka, PPSN 2020, whose figure and table numbers "
        "the captions give. Like the paper it uses generated instances only, NSGA-II, IBEA and MOEA/D, and "
        f"random 80/20 splits. Forests have {effort.trees} trees (the paper: 500), and every split and "
        f"training is repeated {effort.repetitions} times (the paper: 100). Models see hypervolume means on "
        "a log scale, and the training median in place of an undefined feature."
    )
    analyses = {
        "Which solver wins": _winners,
        "Other reference points": reference_points.compare,
        "Correlation among features": _feature_correlations,
        "Features against hvrd": _features_against_hvrd,
        "Regression of hvrd": _regression,
        "Classification by feature subset": _classification,
        "Cheap against expensive features": _cheap_against_expensive,
        "AUTO-EMOA": _auto_emoa,
    }
    report.sections(
        analyses, partial(Sample.of, data, PORTFOLIO, data.instances["set"] == "generated"), effort
    )
    stability.run(report, data, effort)


def _paper_features(sample: Sample) -> pd.DataFrame:
    """The paper's 30: the four generator parameters, and the 26 of Table 1 at the expensive budget."""
    instances = sample.data.instances
    settings = instances[["n", "m"]].assign(type=instances["kind"] == "rl", rho=instances["correlation"])
    walks = sample.features("expensive").rename(columns=lambda name: name.removeprefix("expensive_"))
    return settings.astype(float).join(walks)


def _spearman(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Between each column of `first` and each of `second`, over the rows on which both are defined."""
    both = pd.concat([first, second], axis=1).corr("spearman")
    return both.iloc[: first.shape[1], first.shape[1] :].rename_axis("feature")


def _winners(report: Report, sample: Sample, _: Studies) -> None:
    caption = (
        f"The best mean hvrd on {len(sample)} generated instances. The paper's MOEA/D wins {MOEAD_WINS:.0%}."
    )
    report.table("winners", caption, sample.distribution())
    report.finding(
        "winners", "MOEA/D has the best mean", MOEAD_WINS, ratio(sample.best[:, PORTFOLIO.index("moead")])
    )
    by_objectives = sample.performance.groupby(sample.data.instances["m"]).mean()
    report.table("hvrd-by-objectives", "Mean hvrd by number of objectives.", by_objectives)


def _feature_correlations(report: Report, sample: Sample, _: Studies) -> None:
    features = _paper_features(sample)
    table = _spearman(features, features)
    caption = "Figure 1. `type` is 1 for real-like flows, and `rho` is the generator's correlation."
    report.figure("feature-correlations", caption, figures.heatmap(table, "Spearman correlation"))
    report.table("feature-correlations", "The values.", table, show=False)


def _features_against_hvrd(report: Report, sample: Sample, _: Studies) -> None:
    features = _paper_features(sample)
    table = _spearman(features, sample.performance)
    figure = figures.heatmap(table, "Spearman correlation with hvrd")
    report.figure("feature-hvrd-correlations", "Figure 2. Grey is undefined.", figure)
    report.table("feature-hvrd-correlations", "The values.", table, show=False)
    shown = prepared(features)[["m", "rho", "sup_avg_rws", "inc_r1_rws", "length_aws", "hv_avg_rws"]]
    shown = shown.where(features.notna()).rename(columns={"hv_avg_rws": "log10 hv_avg_rws"})
    caption = "Figure 3. Lines join the medians of up to eight bins."
    report.figure("feature-hvrd-trends", caption, figures.trends(shown, sample.performance, "hvrd"))


def _regress(features: pd.DataFrame, hvrd: pd.Series, trees: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """(2, instances) the squared errors on the training data and out of bag; and the importances."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")
        forest = regression_forest(trees, seed).set_params(oob_score=True).fit(features, hvrd)
    errors = np.array([forest.predict(features), forest.oob_prediction_]) - hvrd.to_numpy()
    return errors**2, forest.feature_importances_


def _regression(report: Report, sample: Sample, effort: Studies) -> None:
    features, fits, weights = prepared(_paper_features(sample)), {}, {}
    for solver, paper in zip(PORTFOLIO, (0.96, 0.98, 0.78), strict=True):
        hvrd = sample.performance[solver]
        repeated = Parallel(n_jobs=-1)(
            delayed(_regress)(features, hvrd, effort.trees, seed) for seed in range(effort.repetitions)
        )
        errors, weights[solver] = (np.mean(part, axis=0) for part in zip(*repeated, strict=True))
        variation = ((hvrd - hvrd.mean()) ** 2).to_numpy()
        training, unseen = (ratio(variation - error, variation) for error in errors)
        fits[solver] = {"training": training.value, "out of bag": unseen.value, "paper, training": paper}
        report.finding("regression", f"R² for {solver}, on the training data", paper, training)
        report.finding("regression", f"R² for {solver}, out of bag", paper, unseen)
    table = pd.DataFrame(fits).T.rename_axis("solver")
    report.table("regression", "R² of a forest per solver, on all 30 features (section 4.4).", table)
    report.importances("regression-importances", "Figure 4.", pd.DataFrame(weights, features.columns))


def _classification(report: Report, sample: Sample, effort: Studies) -> None:
    sample = sample.without_ties()
    features, splits = _paper_features(sample), random_splits(len(sample), effort.repetitions)
    truths = sample.best, labels.statistical_rank(sample.data.hypervolume[..., -1]) == 0

    def errors(rows: np.ndarray, chosen: np.ndarray) -> list[Estimate]:
        return [ratio(~is_subset(chosen, truth[rows]), units=rows) for truth in truths]

    make, whole = partial(LandscapeForest, effort.trees), len(splits[0][0])

    @cache
    def forest_errors(pattern: str, size: int) -> list[Estimate]:
        """On the features that match, and the first `size` of each shuffled training set."""
        cut = [(training[:size], test) for training, test in splits]
        return errors(*held_out(make, features.filter(regex=f"^(?:{pattern})$"), sample.performance, cut))

    table = {}
    for name, (pattern, *paper) in SUBSETS.items():
        ours = forest_errors(pattern, whole)
        table[name] = [rate.value for rate in ours] + paper
        if name in COMPARED:
            for what, theirs, rate in zip(("Not the best", "Outperformed"), paper, ours, strict=True):
                report.finding("classification", f"{what}, from {COMPARED[name]}", theirs, rate)
    rows, chosen = held_out(
        lambda: ClassifierSelector(DummyClassifier()), features, sample.performance, splits
    )
    table["random classifier"] = [*(1 - truth[rows].mean() for truth in truths), 0.6667, 0.3810]
    table["dummy classifier"] = [*(rate.value for rate in errors(rows, chosen)), 0.42, 0.104]
    caption = (
        f"Table 2, on the {len(sample)} instances on which not all solvers tie: how often the choice is not "
        "the best on average, and how often another solver outperforms it significantly. The random "
        "classifier's rates are expectations; the dummy names the most frequent winner in training."
    )
    columns = ["error", "outperformed", "paper: error", "paper: outperformed"]
    report.table("classification", caption, pd.DataFrame(table, columns).T.rename_axis("features"))
    weights = Parallel(n_jobs=-1)(
        delayed(importances)(make(seed), features, sample.performance) for seed in range(effort.repetitions)
    )
    each = pd.concat(weights, axis=1)
    mean, ranks = each.mean(axis=1), each.rank(ascending=False, method="max")
    report.importances("classification-importances", "Figure 5.", mean.to_frame("best solver"))
    for name in dict.fromkeys(["length_aws", *mean.nlargest(3).index]):
        low, high = np.quantile(ranks.loc[name], [0.025, 0.975], method="nearest")
        rank = Estimate(mean.rank(ascending=False, method="max")[name], low, high, len(sample))
        report.finding("importance", f"Rank of {name}", 1 if name == "length_aws" else None, rank)
    sizes = [math.ceil(whole / part) for part in (8, 4, 2, 1)]
    _learning_curve(report, {size: forest_errors(".*", size)[0] for size in sizes})


def _learning_curve(report: Report, errors: dict[int, Estimate]) -> None:
    for size, error in errors.items():
        report.finding("learning-curve", f"Not the best, trained on {size}", None, error)
    table = pd.DataFrame({"error": [error.value for error in errors.values()]}, list(errors))
    report.text("## Error by the size of the training set")
    caption = "Not in the paper. All 30 features, on the splits of Table 2."
    report.table("learning-curve", caption, table.rename_axis("training instances"))


def _cheap_against_expensive(report: Report, sample: Sample, _: Studies) -> None:
    groups = ["low_cost", *{"low_cost_aws"} & set(sample.data.info.features)]
    cheap = sample.features(*groups)
    agreement = np.diag(_spearman(cheap, _paper_features(sample)[cheap.columns]))
    caption = (
        "Each low-cost feature against its expensive counterpart (section 5.2). The paper finds over 0.85, "
        "except 0.58 to 0.75 for the autocorrelations of supported neighbours and of hypervolume."
    )
    table = pd.DataFrame({"Spearman correlation": agreement}, cheap.columns.rename("feature"))
    report.table("cheap-against-expensive", caption, table)
    cost = sample.data.feature_cost[[*groups, "expensive"]].agg(["mean", "max"]).T.rename_axis("group")
    report.table("feature-cost", "Evaluations per instance. The paper's low-cost mean is 30,946.", cost)


def _auto_emoa(report: Report, sample: Sample, effort: Studies) -> None:
    data, features = sample.data, sample.features("static", "low_cost")
    budget, features = data.info.checkpoints[-1], features[auto_emoa_features(features.columns)]
    splits = random_splits(len(sample), effort.repetitions)
    rows, chosen = held_out(partial(LandscapeForest, effort.trees), features, sample.performance, splits)
    deducted = round(DEDUCTED * budget)
    shortened = data.at(budget - deducted)[rows, chosen.argmax(axis=1)]
    runs = np.concatenate([data.at(budget)[rows], shortened[:, None]], axis=1)
    rank, approaches = labels.statistical_rank(runs), pd.Index([*PORTFOLIO, "AUTO-EMOA"], name="approach")
    table = pd.DataFrame(
        {
            "statistical rank": rank.mean(axis=0),
            "not outperformed": (rank == 0).mean(axis=0),
            "hvrd": labels.mean_hvrd(runs, data.top(budget)[rows]).mean(axis=0),
            "paper: rank": [None, None, 0.29, 0.09],
            "paper: not outperformed": [NOT_OUTPERFORMED.get(name) for name in approaches],
        },
        approaches,
    )
    for approach, paper in NOT_OUTPERFORMED.items():
        share = ratio(rank[:, table.index.get_loc(approach)] == 0, units=rows)
        report.finding("auto-emoa", f"{approach} is not outperformed", paper, share)
    left = budget - deducted
    report.text(
        f"A forest on n, m and the low-cost features picks a solver. With {deducted:,} evaluations deducted "
        f"for the features, it is scored at {left:,} evaluations, {left / budget:.0%} of the {budget:,} that "
        "the fixed solvers get (the paper: 95%). Its runs are the chosen solver's, cut short. An approach's "
        "rank is how many of the other three beat it: Mann-Whitney at 0.05, with Bonferroni correction."
    )
    report.table("auto-emoa", "Means over all test instances of all splits.", table)
    figure = figures.bars(table[["statistical rank", "not outperformed"]], "mean")
    report.figure("auto-emoa", "Figure 6.", figure)
