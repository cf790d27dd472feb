"""A project from `qapbench init` under the real git and DVC, with a local directory as the remote."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from conftest import ROOT

from qapbench import project

PARAMS = """
instances: {qap: {generated: {uniform: 10}}}
tracks: {qap: {solvers: [rots, bls], runs: 2, budget: 20, feature_groups: {static: {}}}}
scenarios:
  qap: {track: qap, budget: 20, validation: random-folds, feature_groups: [static], charge_features: true}
studies: {}
official: false
"""


def run_shell(directory, command, check=True):
    identity = {f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | identity | {"PATH": path, "PYTHONPATH": str(ROOT)}
    process = subprocess.run(
        command, shell=True, cwd=directory, env=environment, capture_output=True, text=True
    )
    assert not check or process.returncode == 0, process.stdout + process.stderr
    return process.stdout + process.stderr * (not check)


def read_outputs(root, *directories):
    paths = [path for name in directories for path in (root / name).rglob("*") if path.is_file()]
    return {path.relative_to(root): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def pushed_project(tmp_path_factory):
    root = tmp_path_factory.mktemp("dvc") / "project"
    project.init(root, ["random"])
    (root / "params.yaml").write_text(PARAMS)
    run_shell(root, f"dvc remote add --default storage '{root.parent}/remote' && dvc repro score")
    run_shell(root, "git add --all && git commit --quiet -m first && dvc push")
    return root


@pytest.fixture
def root(pushed_project, tmp_path):
    return shutil.copytree(pushed_project, tmp_path / "project")


def test_dvc_pull_restores_deleted_measurements_and_dataset(root):
    expected = read_outputs(root, "measurements", "dataset")
    for name in ("measurements", "dataset", ".dvc/cache"):
        shutil.rmtree(root / name)
    run_shell(root, "dvc pull")
    assert read_outputs(root, "measurements", "dataset") == expected != {}
    assert run_shell(root, "git status --porcelain") == ""


def test_clone_with_autocrlf_has_identical_files(pushed_project, tmp_path):
    run_shell(tmp_path, f"git clone --quiet --config core.autocrlf=true '{pushed_project}' clone")
    run_shell(tmp_path / "clone", "dvc pull")
    directories = ("measurements", "dataset", "leaderboard", "generators")
    assert read_outputs(tmp_path / "clone", *directories) == read_outputs(pushed_project, *directories)


def test_dvc_keeps_new_measurements_and_compares_scores(root):
    (root / "params.yaml").write_text(PARAMS.replace("runs: 2", "runs: 3"))
    committed = read_outputs(root, "measurements")
    run_shell(root, "qapbench measure --workers 1")
    expected = read_outputs(root, "measurements")
    assert expected.items() > committed.items()
    assert "unsaved files" in run_shell(root, "dvc pull", check=False)
    run_shell(root, "dvc repro score")
    assert read_outputs(root, "measurements") == expected

    changes = json.loads(run_shell(root, "dvc metrics diff --json"))["leaderboard/metrics.json"]
    rows = json.loads(run_shell(root, "qapbench leaderboard --json"))
    scores = {row["selector"]: row["hvrd"] for row in rows}
    assert changes["qap.random.hvrd"]["new"] == scores["random"] != changes["qap.random.hvrd"]["old"]
    (plot,) = json.loads(run_shell(root, "dvc plots diff --json"))["data"]["leaderboard/scores.csv"]
    points = {(point["rev"], point["selector"]) for point in plot["content"]["data"]["values"]}
    assert points == {(revision, name) for revision in ("HEAD", "workspace") for name in scores}
    run_shell(root, "dvc plots show")
    assert (root / "build/plots/index.html").is_file()

    (root / "params.yaml").write_text(PARAMS)
    run_shell(root, "dvc repro measure")
    assert read_outputs(root, "measurements") == expected


def test_dvc_ignores_pipeline_inside_submission(root):
    directory = root / "leaderboard/submissions/entry"
    directory.mkdir()
    (directory / "dvc.yaml").write_text("stages: {foreign: {cmd: 'true'}}")
    stages = run_shell(root, "dvc stage list --all --name-only")
    assert "score" in stages and "foreign" not in stages


def test_every_stage_depends_on_whole_package():
    stages = yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["stages"]
    assert [name for name, stage in stages.items() if "qapbench" not in stage["deps"]] == []
