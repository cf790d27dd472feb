import json
import runpy
import shutil

import arff
import numpy as np
import pandas as pd
import pytest
import synthetic
import yaml
from conftest import ROOT
from typer.testing import CliRunner

from qapbench.cli import app
from qapbench.dataset.publish import publish
from qapbench.errors import UserError

NEEDS_ASF = "needs the asf extra"
STUMP = """
from sklearn.tree import DecisionTreeRegressor

class Selector:
    def fit(self, features, performance):
        self.solvers, self.tree = performance.columns, DecisionTreeRegressor(max_depth=1)
        self.tree.fit(features[["n"]], performance)

    def predict(self, features):
        return self.solvers[self.tree.predict(features[["n"]]).argmin(axis=1)]
"""


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    synthetic.checkout(folder, instances=30, runs=3)
    return folder


@pytest.fixture
def root(published, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(published, tmp_path / "root"))
    return tmp_path / "root"


def run(*arguments):
    return json.loads(CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False).stdout)


def export(scenario, form, folder="out"):
    return [row["file"] for row in run("export", scenario, "--format", form, "--to", folder)]


def read_csv(name):
    return pd.read_csv(f"out/{name}.csv", index_col=0, float_precision="round_trip")


def read_arff(root, name):
    content = arff.loads((root / f"out/{name}.arff").read_text("ascii"))
    return pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])


def rename_first(root, name):
    measured = synthetic.measured("qap", 6, 2)
    measured.entries[0].name = name
    publish(root, {"qap": measured})


@pytest.mark.parametrize("scenario", ["mqap-extrapolate", "qap"])
def test_the_csv_files_are_enough_to_reproduce_a_score_of_the_board(root, scenario):
    (root / "stump.py").write_text(STUMP)
    [official] = run("submit", "stump.py", "--scenario", scenario, "--dry-run")
    export(scenario, "csv")
    instances, features, charged = map(read_csv, ["instances", "features", "hvrd_after_features"])
    scope, scores = {}, []
    exec(STUMP, scope)
    for fold in instances.loc[instances["tested"], "fold"].unique():
        test, selector = instances["fold"] == fold, scope["Selector"]()
        selector.fit(features[~test], read_csv("hvrd")[~test])
        scores += [
            charged.at[cell]
            for cell in zip(instances.index[test], selector.predict(features[test]), strict=True)
        ]
    assert len(scores) == official["instances"]
    assert np.mean(scores) == pytest.approx(official["hvrd"], rel=1e-9)
    costs = read_csv("feature_costs")[instances["tested"]]
    assert costs.sum(axis=1).mean() == pytest.approx(official["mean_feature_cost"])
    assert list(costs) == list(read_csv("feature_groups")["group"].unique()) == official["feature_groups"]


def test_rows_are_keyed_by_name_and_features_keep_their_gaps(root):
    export("mqap", "csv")
    table = pd.concat(pd.read_parquet(path) for path in (root / "dataset/mqap").iterdir()).set_index("name")
    features, hvrd, instances = map(read_csv, ["features", "hvrd", "instances"])
    for name, row in table.iterrows():
        assert hvrd.loc[name].to_dict() == row["hvrd"]
        assert instances.at[name, "fold"] == row["fold"] + 1
        assert features.at[name, "hv_avg_rws"] == pytest.approx(np.log10(1 + row["features"]["hv_avg_rws"]))
        assert np.isnan(features.at[name, "hv_r1_rws"]) == pd.isna(row["features"]["hv_r1_rws"])


def test_a_budget_per_facility_is_written_out_and_an_uncharged_scenario_has_one_measure(root):
    measured = synthetic.measured("qap", 12, 2)
    measured.per_facility = True
    publish(root, {"qap": measured})
    assert "out/hvrd_after_features.csv" not in export("qap-classic", "csv")
    assert (read_csv("instances")["budget"] == 1000 * read_csv("features")["n"]).all()


def test_the_aslib_files_keep_the_rules_of_the_specification(root):
    export("qap", "aslib")
    description = yaml.safe_load((root / "out/description.txt").read_text())
    assert "- 'n'" in (root / "out/description.txt").read_text()
    names = ["algorithm_runs", "feature_values", "feature_runstatus", "feature_costs", "cv"]
    runs, values, states, costs, cv = frames = [read_arff(root, name) for name in names]
    for frame in frames:
        assert list(frame)[:2] == ["instance_id", "repetition"]
        assert set(frame["instance_id"]) == {f"qap{index:04}" for index in range(30)}
    assert list(runs)[2:] == ["algorithm", *description["performance_measures"], "runstatus"]
    assert set(runs.groupby(["instance_id", "algorithm"])["repetition"].agg(tuple)) == {(1,)}
    assert set(runs["algorithm"]) == set(description["metainfo_algorithms"])
    assert runs.notna().all(axis=None)
    steps = description["feature_steps"]
    assert list(states)[2:] == list(costs)[2:] == list(steps) == description["default_steps"]
    assert sorted(name for step in steps.values() for name in step["provides"]) == sorted(list(values)[2:])
    assert steps["mh50.mh50_fdc"] == {"requires": ["mh50"], "provides": ["mh50_fdc"]}
    for name, step in steps.items():
        for feature in step["provides"]:
            assert (values[feature].isna() == (states[name] != "ok")).all()
    assert description["algorithm_cutoff_time"] > max(
        costs[list(steps)].sum(axis=1).max(), runs["hvrd"].max()
    )
    groups = cv["instance_id"].map(lambda name: synthetic.GROUPS[int(name[3:]) % 3])
    assert sorted(cv.groupby(groups)["fold"].unique().map(list)) == [[1], [2], [3]]


@pytest.mark.filterwarnings("ignore:Skipping features without any observed values")
def test_asf_reads_the_same_numbers_and_learns_from_them(root):
    reader = pytest.importorskip("asf.scenario.aslib_reader", reason=NEEDS_ASF)
    from asf.selectors import PairwiseRegressor

    synthetic.checkout(root, instances=100, runs=3)
    export("mqap", "aslib", "aslib")
    export("mqap", "csv")
    features, performance, costs, cv, _, maximize, *_ = reader.read_aslib_scenario("aslib")
    assert not maximize
    for theirs, name in [(features, "features"), (performance, "hvrd"), (costs, "feature_costs")]:
        ours = read_csv(name)
        assert list(theirs.index) == list(ours.index)
        np.testing.assert_allclose(theirs[ours.columns].astype(float), ours, rtol=1e-12)

    def regret(schedules, hvrd, *_):
        return np.mean(
            [hvrd.at[name, steps[-1][0]] - hvrd.loc[name].min() for name, steps in schedules.items()]
        )

    tested = performance[cv["fold"] == 3]
    score, _ = reader.evaluate_selector(PairwiseRegressor, "aslib", fold=3, metric=regret)
    assert score == 0 < tested.sub(tested.min(axis=1), axis=0).mean().min()


@pytest.mark.parametrize("name", ["asf-pairwise", "asf-isac"])
def test_the_asf_submissions_are_scored_like_any_other(root, name):
    pytest.importorskip("asf", reason=NEEDS_ASF)
    path = shutil.copy(ROOT / f"leaderboard/submissions/{name}.py", root)
    [row] = run("submit", path, "--scenario", "mqap-extrapolate", "--dry-run")
    assert row["instances"] == sum(entry.n > 70 for entry in synthetic.measured("mqap", 30, 1).entries)
    selector = runpy.run_path(path)["Selector"]()
    features = pd.DataFrame({"x": np.repeat([0, 9], 40) + np.random.default_rng(0).normal(size=80)})
    selector.fit(features, pd.DataFrame({"low": features["x"] > 4, "high": features["x"] < 4}, dtype=float))
    assert selector.predict(pd.DataFrame({"x": [9, 0, 9]}, index=[2, 0, 1])) == ["high", "low", "high"]


def test_odd_names_stay_text(root):
    name = "=SUM(1, 'a') \"b\" %c"
    rename_first(root, name)
    export("qap", "csv")
    assert f"'{name}" in read_csv("features").index
    shutil.rmtree("out")
    export("qap", "aslib")
    assert name in set(read_arff(root, "cv")["instance_id"])
    rename_first(root, "größe")
    with pytest.raises(UserError, match=r"only ASCII names.*größe"):
        export("qap", "aslib")


def test_only_the_same_export_is_overwritten(root):
    files = export("qap", "csv", "new/out")
    before = [(root / name).read_bytes() for name in files]
    assert export("qap", "csv", "new/out") == files
    for arguments in [("qap-classic", "csv", "new/out"), ("qap", "aslib", "new/out"), ("qap", "csv", ".")]:
        with pytest.raises(UserError, match="not from this export"):
            export(*arguments)
    assert [(root / name).read_bytes() for name in files] == before
    with pytest.raises(UserError, match="is a file"):
        export("qap", "csv", "params.yaml")


def test_a_scenario_that_is_unknown_or_has_no_folds_is_named(root):
    with pytest.raises(UserError, match="unknown scenario 'qpa'"):
        export("qpa", "csv")
    synthetic.checkout(root, instances=1)
    with pytest.raises(UserError, match="too small"):
        export("qap", "csv")
    assert not (root / "out").exists()
