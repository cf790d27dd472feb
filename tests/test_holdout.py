"""Raw matrices and the private test set, on a small dataset that is really measured."""

import shutil
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import synthetic
import yaml
from boards import confined, custom, run, submit
from conftest import ROOT

from qapbench.errors import UserError
from qapbench.generators import uniform
from qapbench.scoring.holdout import joined
from qapbench.scoring.matrices import relabelled
from qapbench.scoring.submissions import Store

SECRET = "a secret that only this test knows"
WITH_MATRICES = """
class Selector:
    matrices = True

    def fit(self, features, performance, instances):
        assert [instance.n for instance in instances] == list(features["n"])
        assert not any(instance.name for instance in instances)

    def predict(self, features, instances):
        assert [instance.n for instance in instances] == list(features["n"])
        return ["rots" if instance.flows.sum() % 2 else "bls" for instance in instances]
"""


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    root = tmp_path_factory.mktemp("measured")
    family = yaml.safe_load((ROOT / "generators/uniform.yaml").read_text())
    (root / "generators").mkdir()
    family["ranges"]["n"] = {"integers": [9, 14]}
    (root / "generators/uniform.yaml").write_text(yaml.safe_dump(family))
    params = {
        "instances": {"qap": {"generated": {"uniform": 4}}},
        "tracks": {
            "qap": {
                "solvers": ["rots", "bls"],
                "runs": 2,
                "budget": 10,
                "per_facility": True,
                "feature_groups": {"static": {}},
            }
        },
        "scenarios": {
            "small": synthetic.scenario("qap", "random-folds", ["static"], budget=10, charge=False)
        },
    }
    (root / "params.yaml").write_text(yaml.safe_dump(params))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        run("measure", "--workers", "1")
        run("publish")
    return root


@pytest.fixture
def root(measured, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(measured, tmp_path / "checkout"))
    return tmp_path / "checkout"


def test_relabelling_keeps_the_problem():
    instance = uniform(n=5, seed=1)
    other, orders = relabelled(instance), list(permutations(range(5)))
    costs = [
        sorted((i.flows[0] * i.distances[np.ix_(p, p)]).sum() for p in orders) for i in (instance, other)
    ]
    assert costs[0] == costs[1]
    assert (other.flows != instance.flows).any() and (other.distances != instance.distances).any()


def test_a_selector_gets_every_matrix_or_is_not_scored(root):
    shutil.rmtree(root / "build")
    (row,) = submit(WITH_MATRICES, "--dry-run")
    store = Store(root)
    is_odd = [instance.flows.sum() % 2 for instance in store.matrices("small")]
    performance = store.task("small").performance
    assert row["hvrd"] == pytest.approx(np.where(is_odd, performance["rots"], performance["bls"]).mean())
    assert row["matrices"]
    (root / "params.yaml").write_text((root / "params.yaml").read_text().replace("uniform: 4", "uniform: 3"))
    with pytest.raises(UserError, match="no longer selects 1 of"):
        submit(WITH_MATRICES, "--dry-run")


@confined
def test_a_selector_that_knows_the_published_labels_is_found_out(root, tmp_path):
    task, private = Store(root).task("small"), tmp_path / "private"
    known = dict(zip(task.features[:, 1].tolist(), task.performance.idxmin(axis=1), strict=True))
    predict = f"[{known!r}.get(value, self.solvers) for value in features.iloc[:, 1]]"
    submit(custom(predict=predict), name="cheat.py")
    submit(WITH_MATRICES)
    submit(custom(predict=f"[{known!r}[value] for value in features.iloc[:, 1]]"), name="brittle.py")
    private.mkdir()
    (private / "secret").write_text(SECRET)
    before = {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
    rows = {
        row["selector"]: row for row in run("holdout", str(private), "--instances", "3", "--workers", "1")
    }
    assert {path: path.read_bytes() for path in root.rglob("*") if path.is_file()} == before
    assert set(rows) == {"cheat", "mine", "always-rots", "always-bls", "oracle", "ceiling"}
    assert rows["cheat"]["public_hvrd"] == rows["oracle"]["public_hvrd"]
    assert rows["cheat"]["hvrd"] == pytest.approx(
        (rows["always-rots"]["hvrd"] + rows["always-bls"]["hvrd"]) / 2
    )
    assert rows["cheat"]["instances"] == 3 and "KeyError" in (private / "failures.txt").read_text()
    seed = yaml.safe_load((private / "generators/uniform.yaml").read_text())["seed"]
    assert SECRET not in str(rows) and f" {seed}" not in str(rows)
    shards = set(private.glob("measurements/*/*"))
    again = run("holdout", str(private), "--instances", "3", "--workers", "1")
    assert [row["hvrd"] for row in again] == [row["hvrd"] for row in rows.values()]
    assert set(private.glob("measurements/*/*")) == shards


@confined
def test_the_secret_stays_out_of_the_checkout_and_of_other_folders(root, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/params.yaml").touch()
    (tmp_path / "weak").mkdir()
    (tmp_path / "weak/secret").write_text("1234")
    for folder, message in {
        "build/x": "apart",
        "..": "apart",
        "../notes": "other files",
        "../weak": "guessed",
    }.items():
        with pytest.raises(UserError, match=message):
            run("holdout", folder)


@confined
def test_holdout_measures_solver_that_imports_module_outside_solvers(root, tmp_path):
    source = (ROOT / "tests/data/release_1_0/solvers/sampling.py").read_text()
    (root / "solvers").mkdir()
    (root / "solvers/sampling.py").write_text(f"{source}\nimport project_settings\n")
    (root / "project_settings.py").write_text("STEP = 1\n")
    params = (root / "params.yaml").read_text()
    (root / "params.yaml").write_text(params.replace("- bls", "- solvers/sampling.py"))
    run("measure", "--workers", "1")
    run("publish")
    rows = run("holdout", str(tmp_path / "private"), "--instances", "1", "--workers", "1")
    assert "always-sampling" in {row["selector"] for row in rows}


@confined
@pytest.mark.parametrize("name", ["params.yaml", "generators/uniform.yaml", "failures.txt"])
def test_holdout_rejects_foreign_file_at_output_path(root, tmp_path, name):
    directory = tmp_path / "private"
    for subdirectory in ("build", "generators"):
        (directory / subdirectory).mkdir(parents=True)
    (directory / "secret").write_text(SECRET)
    (directory / name).write_text("mine")
    with pytest.raises(UserError, match=f"{name} was not written by qapbench"):
        run("holdout", str(directory), "--instances", "1", "--workers", "1")
    assert (directory / name).read_text() == "mine"


@confined
def test_holdout_extends_directory_without_file_index(root, tmp_path):
    directory = tmp_path / "private"
    run("holdout", str(directory), "--instances", "1", "--workers", "1")
    (directory / "build/holdout-files.json").unlink()  # as release 1.0 left it
    (directory / "generators/mine.yaml").write_text("mine")
    assert run("holdout", str(directory), "--instances", "2", "--workers", "1")[0]["instances"] == 2
    assert (directory / "generators/mine.yaml").read_text() == "mine"


@pytest.mark.parametrize("name", ["qap", "mqap-extrapolate"])
def test_a_holdout_keeps_the_scenarios_validation(checkout, name):
    public = Store(Path()).task(name)
    task = joined(public, replace(public, hash=np.char.add(public.hash, "private")))
    for (train, test), (public_train, public_test) in zip(task.splits, public.splits, strict=True):
        assert list(train) == list(public_train) and set(test) == set(public_test + len(public.name))
