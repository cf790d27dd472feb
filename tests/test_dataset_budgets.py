"""Every reader of the dataset gets the runs of budget-dependent solvers that were made with its budget."""

import json

import numpy as np
import pandas as pd
import pytest
import synthetic
import yaml
from conftest import ROOT
from test_dataset import documented
from test_measure_budgets import make_params, make_project

import qapbench
from qapbench import UserError, recommender
from qapbench.comparison import import_runs
from qapbench.dataset.manifest import read_manifest
from qapbench.dataset.publish import publish
from qapbench.dataset.read import read_track
from qapbench.measure import Pool, collect, measure
from qapbench.params import Scenario
from qapbench.scoring.task import Task
from qapbench.shipped import task_path

STORED_BUDGETS = [10, 500, 1000]


def build_dataset(root, params):
    (root / "params.yaml").write_text(yaml.safe_dump(params.model_dump()))
    measure(root, params, Pool(1))
    return read_track(root, publish(root, {"qap": collect(root, params, "qap")}), "qap")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """rots and the example annealing solver, which does not declare whether it is budget-dependent."""
    root = make_project(tmp_path_factory.mktemp("budgets") / "project")
    (root / "solvers").mkdir()
    (root / "solvers/annealing.py").write_bytes((ROOT / "solvers/annealing.py").read_bytes())
    params = make_params(["solvers/annealing.py", "rots"], 1000, [1000, 50])
    return root, params, build_dataset(root, params)


def solve_hypervolumes(root, params, budget_per_facility):
    instance = collect(root, params, "qap").entries[0].load()
    budget = budget_per_facility * instance.n
    runs = qapbench.solve(instance, root / "solvers/annealing.py", budget=budget, runs=2)
    return np.array([instance.hypervolume(run.costs) for run in runs]), runs


def test_track_data_returns_runs_made_with_budget(project):
    root, params, data = project
    assert data.info.budget_dependent_solvers == ["annealing"]
    for budget in (10, 25, 50, 1000):
        assert data.at(budget)[0, 0].tolist() == solve_hypervolumes(root, params, budget)[0].tolist()
    assert (data.at(50)[0, 0] != data.hypervolume[0, 0, :, data.checkpoint(50)]).all()


def test_smaller_scenario_equals_track_with_that_budget(project, tmp_path):
    root, params, data = project
    small_root = make_project(tmp_path / "project")
    (small_root / "solvers").symlink_to(root / "solvers")
    small_data = build_dataset(small_root, make_params(params.tracks["qap"].solvers, 50, [50]))
    task, expected = (Task.of("at50", params.scenarios["at50"], own) for own in (data, small_data))
    assert task.info == expected.info
    for name, array in expected.arrays().items():
        np.testing.assert_array_equal(getattr(task, name), array)


def test_import_runs_compares_with_runs_made_with_budget(project):
    root, params, data = project
    name, n = data.instances.loc[0, ["name", "n"]]
    _, runs = solve_hypervolumes(root, params, 25)
    rows = [f"{name},{run.seed},{45 * n},{' '.join(map(str, run.permutations[0]))}" for run in runs]
    (root / "runs.csv").write_text("\n".join(["instance,seed,budget,permutation", *rows]))
    (row,) = import_runs(root, root / "runs.csv", "mine")
    assert row["portfolio_budget"] == 25 * n and row["hvrd"]["mine"] == row["hvrd"]["annealing"]


def test_import_runs_rejects_foreign_output_file(project):
    root, _, data = project
    name, n = data.instances.loc[0, ["name", "n"]]
    (root / "one.csv").write_text(
        f"instance,seed,budget,permutation\n{name},0,9,{' '.join(map(str, range(n)))}"
    )
    (root / "imported").mkdir(exist_ok=True)
    (root / "imported/notes.csv").write_text("my,data\n")
    with pytest.raises(UserError, match=r"notes\.csv was not written by qapbench"):
        import_runs(root, root / "one.csv", "notes")
    assert (root / "imported/notes.csv").read_text() == "my,data\n"


def test_card_documents_budget_runs(project):
    root, _, _ = project
    card = (root / "dataset/README.md").read_text()
    runs = pd.read_parquet(root / "dataset/qap-budget-runs")
    assert set(runs) == documented(card, "`qap-budget-runs`") and len(runs) == 2 * 7
    assert (
        "annealing. They are run at the budgets 10 n; 20 n; 25 n; 50 n; 100 n; 200 n; 500 n; 1,000 n." in card
    )


def make_measurements(instances=24):
    """Synthetic runs. bma is best at each smaller budget, which its checkpoints do not show."""
    measured = synthetic.measured("qap", instances)
    long_runs = measured.runs[measured.runs["solver"] == "bma"]
    measured.budget_runs = pd.DataFrame(
        run | {"budget": budget, "hypervolume": [101.0 * budget + run["seed"]], "cost": [0.0]}
        for run in long_runs.to_dict("records")
        for budget in STORED_BUDGETS[:-1]
    )[::-1]
    measured.stored_budgets, measured.budget_dependent_solvers = STORED_BUDGETS, ["bma"]
    return measured


def make_task(root, measured):
    scenario = Scenario(**synthetic.SCENARIOS["qap"])
    data = read_track(root, publish(root, {"qap": measured}), "qap")
    return Task.of("qap", scenario, data), data


def test_budget_runs_change_no_other_config(tmp_path):
    before = publish(tmp_path, {"qap": synthetic.measured("qap")})
    after = publish(tmp_path, {"qap": make_measurements()})
    assert before.configs == {name: config for name, config in after.configs.items() if "budget" not in name}
    assert before.fingerprint("qap") != after.fingerprint("qap")


def test_feature_cost_interpolates_between_stored_budgets(tmp_path):
    task, data = make_task(tmp_path, make_measurements())
    weight = np.log((1000 - task.cost(["mh50"])) / 500) / np.log(2)
    at_half, at_full = 101 * 500 + 2.5, data.hypervolume[:, 3, :, -1].mean(axis=1)
    top = data.instances["best_hypervolume"].to_numpy()
    expected = 1 - (at_half + weight * (at_full - at_half))[top > 0] / top[top > 0]
    np.testing.assert_allclose(task.after_paying(["mh50"])[top > 0, 3], expected)


def test_recommend_reads_runs_at_largest_stored_budget(tmp_path, monkeypatch):
    task, _ = make_task(tmp_path, make_measurements())
    task.save(task_path(tmp_path, "qap"))
    monkeypatch.setattr(recommender, "SHIPPED", tmp_path)
    features = task.table(["static", "structure"]).iloc[5].to_dict()
    monkeypatch.setattr(recommender, "extract_features", lambda *_, **__: features)
    advice = qapbench.recommend(qapbench.generators.grid(n=12, seed=1), budget=960)
    assert (advice.solver, advice.budget) == ("bma", 500)


def test_task_load_accepts_format_1_and_rejects_newer_format(tmp_path):
    task, _ = make_task(tmp_path, synthetic.measured("qap"))
    path = tmp_path / "qap.npz"
    task.save(path)
    with np.load(path) as file:
        arrays = dict(file)
    assert arrays.pop("format_version") == 2
    scenario, info = json.loads(arrays.pop("about").item())
    del info["budget_dependent_solvers"], info["stored_budgets"]
    np.savez(path, about=json.dumps([scenario, info]), **arrays)
    assert Task.load(path).info == task.info and (Task.load(path).hvrd == task.hvrd).all()
    np.savez(path, format_version=3)
    with pytest.raises(UserError, match=r"qap\.npz has format 3"):
        Task.load(path)


def test_read_track_accepts_manifest_format_1(tmp_path):
    _, expected = make_task(tmp_path, synthetic.measured("qap"))
    path = tmp_path / "dataset/manifest.json"
    manifest = json.loads(path.read_text()) | {"format_version": 1}
    info = manifest["tracks"]["qap"]
    del manifest["holdout_rules"], info["budget_dependent_solvers"], info["stored_budgets"]
    path.write_text(json.dumps(manifest))
    assert (
        read_track(tmp_path, read_manifest(tmp_path), "qap")
        .performance(500)
        .equals(expected.performance(500))
    )
