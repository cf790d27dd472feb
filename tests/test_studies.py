import json
import re
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
import synthetic
from typer.testing import CliRunner

from qapbench.cli import app
from qapbench.dataset.publish import publish
from qapbench.dataset.read import read_track
from qapbench.errors import UserError
from qapbench.params import Studies
from qapbench.studies import (
    liefooghe,
    multi_label,
    reference_points,
    search,
    single_label,
    stability,
    stage,
    thesis_figures,
)
from qapbench.studies.estimates import ratio
from qapbench.studies.report import Report
from qapbench.studies.sample import Sample, held_out, leave_one_out_splits, stratified_splits

EFFORT = {"trees": 3, "repetitions": 2, "search_trees": 2, "max_folds": 4}


@pytest.fixture(autouse=True, scope="module")
def one_process():
    with joblib.parallel_config(backend="sequential"):
        yield


def track(root, name, **size):
    return read_track(root, publish(root, {name: synthetic.measured(name, **size)}), name)


@pytest.mark.filterwarnings("error")
def test_both_studies_write_a_page_that_links_every_table_and_figure(tmp_path, monkeypatch):
    synthetic.checkout(tmp_path, instances=24, studies=EFFORT, official=True)
    monkeypatch.chdir(tmp_path)
    # The search has its own tests, and would take most of this one's time.
    for module in (search, single_label):
        monkeypatch.setattr(module, "greedy_subset", lambda *_: ["n"])
    results = json.loads(CliRunner().invoke(app, ["study", "--json"], catch_exceptions=False).stdout)
    assert [(row["study"], row["not_run"]) for row in results] == [("liefooghe", {}), ("dantas", {})]
    compared = (tmp_path / "docs/reproduction.md").read_text()
    assert "too small" not in compared
    assert re.search(r"\| MOEA/D has the best mean +\| 0\.\d+ +\| \S+ to \S+ +\| 18 +\| 0\.580 ", compared)
    tables = results[0]["tables"]
    assert [row["training instances"] for row in tables["learning-curve"]] == [2, 3, 6, 12]
    (everything,) = (
        row for row in tables["classification"] if row["features"].endswith("aws, type, n, m, rho")
    )
    assert tables["learning-curve"][-1]["error"] == everything["error"]
    for row in results:
        page = tmp_path / row["page"]
        text = page.read_text()
        assert "24 instances, 6 runs per solver" in text
        assert "below the protocol" in text
        assert "Forests have 3 trees" in text
        figures = list(page.parent.glob("*.png"))
        assert len(figures) >= 6
        assert all(f"]({path.name})" in text for path in figures)
        for name, rows in row["tables"].items():
            assert f"]({name}.csv)" in text
            assert len(pd.read_csv(page.parent / f"{name}.csv")) == len(rows)
    assert "4 random folds of 24 instances, in place of leave-one-out" in text


def test_a_study_is_cached_repeats_exactly_and_says_what_the_dataset_lacks(tmp_path, capsys):
    synthetic.checkout(tmp_path, instances=4, studies=EFFORT)
    measured = synthetic.measured("mqap", 12)
    del measured.groups["expensive"]
    publish(tmp_path, {"mqap": measured})
    folder = tmp_path / "studies/liefooghe"

    def run():
        (result,) = stage.run_studies(tmp_path)
        return (
            "running" in capsys.readouterr().err,
            result,
            {p.name: p.read_bytes() for p in folder.iterdir()},
        )

    ran, result, files = run()
    assert ran
    assert not (tmp_path / "docs").exists()  # only the release is set beside the papers
    assert result["not_run"]["Regression of hvrd"] == "the dataset lacks the feature group expensive"
    assert run() == (False, result, files)
    (folder / "auto-emoa.png").unlink()
    assert run() == (True, result, files)
    synthetic.checkout(tmp_path, instances=4, studies=EFFORT)
    assert stage.run_studies(tmp_path, "liefooghe")[0]["tables"] == {}
    assert "at least 5 instances, and 3 qualify" in (folder / "README.md").read_text()
    with pytest.raises(UserError, match="unknown study"):
        stage.run_studies(tmp_path, "nobody")


def test_a_near_reference_point_favours_the_middle_of_a_front_and_a_far_one_its_ends(tmp_path):
    measured = synthetic.measured("mqap", instances=6)
    fronts = {"nsga2": [[0, 10], [10, 0]], "ibea": [[4, 4]], "moead": [[9, 9]]}
    measured.runs["front"] = [
        fronts[run.solver] if run.seed < 2 else None for run in measured.runs.itertuples()
    ]
    data = read_track(tmp_path, publish(tmp_path, {"mqap": measured}), "mqap", fronts=True)
    winners = reference_points.winners(data.take(np.arange(6), ["moead", "ibea", "nsga2"]))
    # Against (r, r), nsga2 has r^2 - 100 and ibea (r - 4)^2, which are equal at r = 14.5.
    assert [set(winners[name].argmax(axis=1)) for name in reference_points.MARGINS] == [{1}, {1}, {2}, {2}]
    ours = winners[reference_points.OURS][:, ::-1]
    assert (ours == Sample.of(data, data.solvers).best).all()


@pytest.mark.parametrize(("deducted", "rank"), [(0.001, 0), (0.5, 3)])
def test_auto_emoa_pays_for_its_features(tmp_path, monkeypatch, deducted, rank):
    data = track(tmp_path, "mqap", instances=30, runs=8)
    data.features["length_aws"] = data.features["n"]
    data = replace(
        data, info=data.info.model_copy(update={"features": {"static": ["n"], "low_cost": ["length_aws"]}})
    )
    sample = Sample.of(data, liefooghe.PORTFOLIO)
    monkeypatch.setattr(liefooghe, "DEDUCTED", deducted)
    report = Report("")
    liefooghe._auto_emoa(report, sample.without_ties(), Studies(trees=10, repetitions=2))
    *fixed, auto = report.tables["auto-emoa"]
    assert auto["statistical rank"] == rank
    assert (auto["hvrd"] < min(row["hvrd"] for row in fixed)) == (rank == 0)


def test_chapter_5_breaks_a_tie_by_who_arrives_first_and_then_by_order(tmp_path):
    data = track(tmp_path, "qap", instances=6)
    hypervolume, mmas = data.hypervolume.copy(), data.solvers.index("mmas")
    hypervolume[:, mmas] = hypervolume[:, mmas, :, -1:]  # mmas reaches its final cost at once
    ranked = single_label.untied(Sample.of(replace(data, hypervolume=hypervolume), single_label.PORTFOLIO))
    label = dict(zip(data.instances["name"], ranked.label_sets(ranked.best), strict=True))
    assert (label.pop("qap0000"), label.pop("qap0001")) == ("bls", "mmas")
    for name, n in zip(data.instances["name"], data.instances["n"], strict=True):
        if name in label and synthetic.winner("qap", n) != "bma":
            assert label[name] == synthetic.winner("qap", n)


def test_the_search_finds_the_informative_feature_and_stops():
    rng = np.random.default_rng(0)
    winner = np.arange(40) % 2
    features = pd.DataFrame({"noise": rng.random(40), "signal": winner, "more": rng.random(40)})
    assert search.greedy_subset(features, pd.DataFrame(1 - np.eye(2)[winner]), 20) == ["signal"]


def test_a_nested_search_never_sees_its_test_instances(monkeypatch):
    seen = []
    monkeypatch.setattr(
        search, "greedy_subset", lambda features, *_: seen.append(set(features["id"])) or ["id"]
    )
    performance = pd.DataFrame(1 - np.eye(3)[np.arange(9) % 3], columns=single_label.PORTFOLIO)
    splits = stratified_splits(np.arange(9) % 3)
    held_out(
        lambda: search.SearchedCascade(2, 2, ["id"]), pd.DataFrame({"id": range(9)}), performance, splits
    )
    assert seen == [set(range(9)) - set(test) for _, test in splits for _ in range(2)]


def test_splits_cover_each_instance_once_even_with_rare_classes():
    for splits in (stratified_splits(np.array([0, 2, 2, 1, 2, 2, 2])), leave_one_out_splits(7, 150)):
        assert sorted(np.concatenate([test for _, test in splits])) == list(range(7))
    assert [len(test) for _, test in leave_one_out_splits(7, 150)] == [1] * 7


def test_runs_are_compared_by_rank():
    baseline = np.arange(10.0)
    outcomes = [multi_label._compare(baseline + shift, baseline) for shift in (-10, -1, 0, 10)]
    assert outcomes == ["better", "equivalent", "equivalent", "worse"]
    assert multi_label._compare(np.ones(5), np.ones(5)) == "equivalent"


def test_an_interval_resamples_units_and_not_rows():
    hits = np.arange(400) % 2
    assert ratio(hits) == pytest.approx((0.5, 0.5 - 0.049, 0.5 + 0.049, 400), abs=0.006)
    assert ratio(np.tile(hits, 9), units=np.tile(np.arange(400), 9)) == pytest.approx(ratio(hits))
    assert ratio(hits, 1 / 400).value == pytest.approx(200)
    assert np.isnan(ratio(hits, 0).value)
    assert ratio(hits > 1) == pytest.approx((0, 0, 0.00918, 400), abs=1e-5)
    assert ratio(hits < 2, 1 / 400) == pytest.approx((400, 396.33, 400, 400), abs=0.01)


def test_halves_of_the_seeds_agree_on_a_clear_winner_and_by_chance_on_noise():
    noise = np.random.default_rng(0).random((100, 2, 20))
    assert (stability.agreement(noise[:5] + np.array([[0], [2]])) == 1).all(axis=None)
    shares = stability.agreement(noise).mean()
    assert shares["The same best solvers"] == pytest.approx(0.5, abs=0.08)
    assert shares["One half's best are not outperformed in the other"] > 0.9


def test_a_lookup_by_family_is_found_out_when_groups_are_held_out(tmp_path):
    data = track(tmp_path, "qap", instances=48)
    group = data.instances["group"].map(synthetic.GROUPS.index).to_numpy()
    features = data.features * 0
    features.loc[:] = group[:, None]
    hypervolume = np.ones_like(data.hypervolume)
    hypervolume[np.arange(48), group] = 2  # each group has its own winner
    report = Report("")
    thesis_figures._chapter_6(
        report, replace(data, features=features, hypervolume=hypervolume), Studies(trees=9)
    )
    found = {row["name"]: (row["value"], row["units"]) for row in report.findings["6"]}
    assert found["Leave-one-out, all"] == (1, 12)
    assert found["Whole groups held out, all"] == (0, 3)
    assert found["Always bls, all"] == (pytest.approx(1 / 3), 12)
