"""What is committed: the board, its tables for the package, and the recommendations that rest on them."""

import json
import re

import numpy as np
import pytest
from boards import run
from conftest import ROOT
from typer.testing import CliRunner

import qapbench
from qapbench import UserError, recommender
from qapbench.cli import app
from qapbench.dataset.manifest import read_manifest
from qapbench.generators import grid
from qapbench.scoring.board import ranking
from qapbench.scoring.submissions import BUILT_IN, Store
from qapbench.scoring.task import Task
from qapbench.shipped import RELEASE, task_path


def test_every_built_in_has_a_current_result_of_this_release_wherever_it_applies():
    store = Store(ROOT)
    for submission in store.submissions(BUILT_IN):
        results = store.results(submission)
        assert list(results) == list(store.scenarios), "run `dvc repro`"
        scored = {name: result["run"] for name, result in results.items() if "scores" in result}
        track = {"dantas": "qap", "liefooghe": "mqap"}.get(submission.name.partition("-")[0], "")
        track += "-classic" * (submission.name == "dantas-cascade")  # which needs ils_bi
        assert list(scored) == [name for name in store.scenarios if name.startswith(track)]
        assert {(about["release"], about["verified"]) for about in scored.values()} == {(RELEASE, True)}
    assert not store.unreadable
    assert f"# qapbench {RELEASE}\n" in (ROOT / "dataset/README.md").read_text()


def test_the_readme_gives_the_figures_of_the_board():
    text = " ".join((ROOT / "README.md").read_text().split())
    rows = {(row["scenario"], row["selector"]): row for row in ranking(Store(ROOT))}
    for name in ("regret", "static-forest", "liefooghe-forest"):
        row = rows["mqap", name]
        assert "{:.0%} ({:.0%} to {:.0%})".format(row["gap_closed"], *row["gap_closed_interval"]) in text
    assert f"{rows['mqap', 'oracle']['instances']} mQAP instances with" in text
    assert f"{rows['qap', 'oracle']['instances']} QAP instances with" in text
    assert rows["qap", "always-bma"]["rank"] == 1


def test_the_tables_for_the_package_are_those_of_the_dataset():
    store = Store(ROOT)
    for name in store.scenarios:
        stored, fresh = Task.load(task_path(ROOT, name)), store.task(name)
        assert (stored.scenario, stored.info) == (fresh.scenario, fresh.info)
        for key, array in fresh.arrays().items():
            if array.dtype == float:
                np.testing.assert_allclose(getattr(stored, key), array, rtol=1e-9)
            else:
                np.testing.assert_array_equal(getattr(stored, key), array)


def test_a_folder_inside_a_project_does_not_fall_back_on_the_published_tables(monkeypatch):
    monkeypatch.chdir(ROOT / "docs")
    with pytest.raises(UserError, match=re.escape(f"from the root, {ROOT}") + "$"):
        Store.here()


def test_the_citation_names_the_release_and_both_studies():
    text = CliRunner().invoke(app, ["cite"]).stdout
    assert [line for line in text.splitlines() if line.startswith("@")] == [
        "@misc{qapbench,",
        "@inproceedings{liefooghe2020,",
        "@mastersthesis{dantas2019,",
    ]
    assert f"note = {{Release {read_manifest(ROOT).release}}}" in text
    assert text.count("{") == text.count("}")


def test_the_recommendation_follows_the_budget_and_the_instance(tmp_path, monkeypatch):
    """The published features, with made-up results: ibea wins short runs, and then m decides."""
    task = Task.load(task_path(ROOT, "mqap"))
    many = task.table(["static"])["m"].to_numpy() > 3
    task.hvrd[:] = 0.1
    task.hvrd[:, task.solvers.index("ibea"), :-1] = 0
    task.hvrd[many, task.solvers.index("moead"), -1] = 0
    task.hvrd[~many, task.solvers.index("nsga2"), -1] = 0.08
    task.save(task_path(tmp_path, "mqap"))
    monkeypatch.setattr(recommender, "SHIPPED", tmp_path)
    two, five = (qapbench.knowles_corne(n=50, m=m, correlation=0.3, kind="uni", seed=1) for m in (2, 5))
    assert qapbench.recommend(two, budget=5000).solver == "ibea"
    assert qapbench.recommend(five)[:3] == ("moead", "moead", 0)
    advice = qapbench.recommend(two)
    assert advice[:3] == ("nsga2", "moead", pytest.approx(0.02, rel=0.5))
    assert (advice.budget, advice.outside_training_range) == (10**6, [])


def test_an_instance_or_a_budget_beyond_the_published_ones_is_named():
    advice = qapbench.recommend(grid(n=200, seed=1), budget=10**9)
    assert advice.budget == 1000 * 200
    assert {"n", "budget"} <= {reason.split()[0] for reason in advice.outside_training_range}
    assert qapbench.recommend(grid(n=40, seed=1), budget=20_000).outside_training_range == []
    with pytest.raises(UserError, match="budget must be a whole number"):
        qapbench.recommend(grid(n=9, seed=1), budget=0)


def test_auto_runs_what_is_recommended_and_replays_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    qapbench.write_instance(grid(n=14, seed=1), tmp_path / "own.dat")
    advice = run("recommend", "own.dat", "--budget", "700")
    solved = CliRunner().invoke(app, ["solve", "own.dat", "--solver", "auto", "--budget", "700", "--json"])
    assert f"--solver {advice['solver']} " in json.loads(solved.stdout)["replay"]
    assert f"solver: {advice['solver']}\nfor runs of: 700 moves\nexpected gain: " in solved.stderr


def test_spare_locations_rule_out_bls():
    flows = np.pad(grid(n=9, seed=1).flows[0], (0, 7))
    advice = qapbench.recommend(qapbench.Instance(distances=grid(n=16, seed=1).distances, flows=flows))
    assert set(advice.expected_loss) == {"rots", "mmas", "bma"}
