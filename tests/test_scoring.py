from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import synthetic
from scipy.stats import permutation_test

from qapbench.dataset import labels
from qapbench.dataset.read import read_track
from qapbench.errors import UserError
from qapbench.params import Scenario
from qapbench.scoring import metrics, ties
from qapbench.scoring.contract import as_mask
from qapbench.scoring.inputs import make_fold
from qapbench.scoring.scores import Judge
from qapbench.scoring.task import Task


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("scoring")
    manifest = synthetic.checkout(root, instances=40)
    return {track: read_track(root, manifest, track) for track in manifest.tracks}


@pytest.fixture
def task(data):
    def make(name, **changes):
        scenario = Scenario(**synthetic.SCENARIOS[name] | changes)
        return Task.of(name, scenario, data[scenario.track])

    return make


def score(task, mask, groups=()):
    return Judge(task).score(list(groups), np.broadcast_to(mask, task.performance.shape))["scores"]


@pytest.mark.parametrize("name", ["mqap", "mqap-100k", "qap", "qap-classic"])
def test_the_oracle_closes_the_gap_and_the_best_fixed_solver_none_of_it(data, task, name):
    task = task(name)
    baselines = {name: outcome["scores"] for name, outcome in Judge(task).baselines().items()}
    best, means = baselines["oracle"], task.performance.mean()
    assert (best["recommendation_accuracy"], best["gap_closed"], best["mean_f_score"]) == (1, 1, 1)
    assert (best["instances"], best["tied_instances"]) == (40, 2)
    assert baselines["ceiling"]["hvrd"] == pytest.approx(best["hvrd"])  # either half shows the winner
    assert baselines["ceiling"]["recommendation_accuracy"] is None
    fixed = baselines[f"always-{means.idxmin()}"]
    assert fixed["gap_closed"] == 0
    assert fixed["hvrd"] == pytest.approx(means.min())
    sizes = data[task.scenario.track].instances.sort_values("name")["n"][2:]
    wins = sum(synthetic.winner(task.scenario.track, n) == means.idxmin() for n in sizes)
    assert fixed["recommendation_accuracy"] == fixed["not_outperformed_rate"] == pytest.approx(wins / 38)
    for metric in ("hvrd", "instance_accuracy", "subset_accuracy", "not_outperformed_rate", "mean_f_score"):
        low, high = fixed[f"{metric}_interval"]
        assert low < fixed[metric] < high


def test_the_ceiling_gains_nothing_from_luck_and_the_oracle_does():
    noise, top = np.random.default_rng(0).uniform(0, 1, (2000, 3, 7)), np.ones(2000)
    assert labels.mean_hvrd(noise, top).min(axis=1).mean() < 0.42
    assert labels.honest_ceiling(noise, top).mean() == pytest.approx(0.5, abs=0.01)
    noise[:, 1] += 1
    assert labels.honest_ceiling(noise, 2 * top) == pytest.approx(labels.mean_hvrd(noise, 2 * top)[:, 1])


def test_families_divide_the_score(data, task):
    task = task("mqap")
    expected = task.performance["nsga2"].groupby(data["mqap"].instances["kind"]).mean()
    families = score(task, [True, False, False])["families"]
    assert {row["family"]: row["hvrd"] for row in families} == pytest.approx(
        expected.add_prefix("family ").to_dict()
    )


def test_a_saved_task_scores_the_same(task, tmp_path):
    task = task("qap")
    task.save(tmp_path / "qap.npz")
    loaded, first = Task.load(tmp_path / "qap.npz"), [True, False, False, False]
    assert score(loaded, first, ["mh50"]) == score(task, first, ["mh50"])
    assert loaded.folds(["mh50"])[0].test_features.equals(task.folds(["mh50"])[0].test_features)


def test_recommending_everything_scores_the_mean_and_is_never_accurate(task):
    task = task("mqap")
    scores = score(task, True)
    assert scores["hvrd"] == pytest.approx(task.performance.to_numpy().mean())
    assert scores["recommendation_accuracy"] == scores["subset_accuracy"] == 0
    assert scores["instance_accuracy"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("changes", "small", "large"),
    [
        ({}, 960, 920),  # 1000 - 40 and 1000 - 80
        ({"charge_features": False}, 1000, 1000),
        ({"budget": 500}, 460, 420),
        ({"budget": 10}, 10, 10),  # nothing is left
    ],
)
def test_score_interpolates_each_seed_at_remaining_budget(data, task, changes, small, large):
    task = task("mqap", **changes)
    checkpoints, expected = synthetic.CHECKPOINTS.tolist(), []
    for n, runs in zip(data["mqap"].instances["n"], data["mqap"].hypervolume, strict=True):
        top = runs[:, :, : checkpoints.index(task.scenario.budget) + 1].max()
        log_budget = np.log(small if n <= 70 else large)
        hypervolumes = [np.interp(log_budget, np.log(checkpoints), curve) for curve in runs[0]]
        expected.append(1 - np.mean(hypervolumes) / top if top else 0)
    first = [True, False, False]
    paid, free = score(task, first, ["static", "low_cost"]), score(task, first, ["static"])
    assert paid["hvrd"] == pytest.approx(np.mean(expected))
    assert paid["mean_feature_cost"] == np.where(data["mqap"].instances["n"] <= 70, 40, 80).mean()
    for key in ("recommendation_accuracy", "fixed_hvrd", "oracle_hvrd"):
        assert paid[key] == free[key]


def test_a_remainder_that_equals_a_checkpoint_reaches_it(data):
    assert data["qap"].checkpoint(np.array([950, 949.9, 1000, -5])).tolist() == [3, 2, 5, 0]


def test_splits(data, task):
    grouped, far = task("qap"), task("mqap-extrapolate")
    groups, n = data["qap"].instances["group"], data["mqap"].instances["n"]
    assert sorted(np.concatenate([test for _, test in grouped.splits])) == list(range(40))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in grouped.splits)
    ((train, test),) = far.splits
    assert (n[train].max(), n[test].min(), len(train) + len(test)) == (70, 90, 40)
    for limit in (10, 100):
        assert task("mqap-extrapolate", largest_training_n=limit).splits == []


def test_a_scenario_that_the_dataset_cannot_serve_is_named(task):
    with pytest.raises(UserError, match="results at the budget 700"):
        task("qap", budget=700)
    with pytest.raises(UserError, match="low_cost"):
        task("qap", feature_groups=["low_cost"])


def test_a_selector_sees_finite_features_and_nothing_of_where_they_came_from(task):
    task = task("mqap")
    assert not all((np.diff(test) > 0).all() for _, test in task.splits)
    for fold in task.folds(["static", "low_cost"]):
        assert (
            list(fold.features)
            == synthetic.FEATURES["mqap"]["static"] + synthetic.FEATURES["mqap"]["low_cost"]
        )
        for frame in fold:
            assert frame.index.equals(pd.RangeIndex(len(frame)))
            assert np.abs(frame.to_numpy()).max() < 100


def test_undefined_features_are_filled_from_the_training_rows_alone():
    features = pd.DataFrame(
        {"fdc": [1, 3, np.nan, 50, np.nan], "expensive_hvd_avg_aws": 999.0, "hv_r1_rws": -1.0}
    )
    fold = make_fold(features, features, (np.arange(3), np.arange(3, 5)))
    assert fold.features["fdc"].tolist() == [1, 3, 2]
    assert fold.test_features.to_numpy().tolist() == [[50, 3, -1], [2, 3, -1]]


def test_a_budget_per_facility_pays_for_features_in_units_of_n(task):
    task = task("qap")
    scaled = replace(task, scale=np.full(40, 50))  # 40 and 80 moves are then 0.8 and 1.6 units of the 1000
    log_budgets = np.log(np.where(task.cost(["mh50"]) == 40, 999.2, 998.4))
    expected = [
        [np.interp(log_budget, np.log(synthetic.CHECKPOINTS), curve) for curve in curves]
        for log_budget, curves in zip(log_budgets, task.hvrd, strict=True)
    ]
    np.testing.assert_allclose(scaled.after_paying(["mh50"]), expected)


def test_intervals_widen_when_instances_are_resampled_in_groups(task):
    widths = []
    for name in ("qap-classic", "qap"):
        made = task(name)
        hvrd = np.unique(made.group, return_inverse=True)[1] / 10
        scores = score(replace(made, hvrd=np.broadcast_to(hvrd[:, None, None], made.hvrd.shape)), True)
        widths.append(np.ptp(scores["hvrd_interval"]))
        assert scores["gap_closed"] is scores["gap_closed_interval"] is None
    assert widths[0] == pytest.approx(2 * 1.96 * hvrd.std() / np.sqrt(40), rel=0.1)
    assert widths[1] > 3 * widths[0]


@pytest.mark.parametrize(("units", "tolerance"), [(9, 1e-12), (14, 0.03)])
def test_the_paired_test_agrees_with_scipy(units, tolerance):
    differences = np.random.default_rng(0).normal(0.4, 1, (5, units))
    exact = permutation_test([differences], np.sum, permutation_type="samples", n_resamples=np.inf, axis=1)
    assert ties.p_values(differences, ties.sign_patterns(units)) == pytest.approx(exact.pvalue, abs=tolerance)


def test_ties_follow_the_pairs_and_not_the_spread():
    base = np.random.default_rng(0).uniform(0, 100, 60)
    wobble = np.resize([1, -1], 60)
    losses = np.array([base, base, base + wobble + 0.01, base + 0.5, base + wobble + 0.6, base + 5])
    assert ties.tie_groups(losses) == [1, 1, 1, 2, 2, 3]
    assert ties.tie_groups(losses[[0, 5], :5]) == [1, 1]  # five groups can never reach the level


def test_metrics_on_a_worked_example():
    chosen = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 0]], dtype=bool)
    labels = np.array([[1, 1, 0], [1, 1, 0], [1, 0, 0]], dtype=bool)
    assert list(metrics.accuracies(chosen, labels).values()) == pytest.approx([1.5 / 3, 1 / 3, 2 / 3])
    scores = metrics.f_scores(chosen, labels, "abc")
    assert scores == {"a": 4 / 5, "b": 2 / 3, "c": None}
    assert metrics.mean_f_score(scores) == pytest.approx((4 / 5 + 2 / 3) / 2)
    assert set(metrics.accuracies(chosen[:0], labels[:0]).values()) == {None}


@pytest.mark.parametrize(
    "answers",
    [
        ["a", ("a", "b", "a")],
        [{"a"}, np.array(["b", "a"])],
        pd.Series(["a", pd.Index(["a", "b"])], index=[7, 3]),
    ],
)
def test_answers_may_be_names_or_collections(answers):
    assert as_mask(answers, ["a", "b"], 2).tolist() == [[True, False], [True, True]]


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        (None, "not NoneType"),
        ("ab", "not str"),
        ({"a", "b"}, "not set"),
        (pd.DataFrame({"a": [1, 2], "b": [2, 1]}), "not DataFrame"),
        (["a"], "1 answers for 2 rows"),
        (["a", []], "empty collection"),
        (["a", "c"], "'c', but the solvers are a, b"),
        (np.array([0, 1]), "returned 0,"),
        ([{"a": 0.9, "b": 0.1}] * 2, "but the solvers are"),
    ],
)
def test_other_answers_are_refused(answers, message):
    with pytest.raises(UserError, match=message):
        as_mask(answers, ["a", "b"], 2)
