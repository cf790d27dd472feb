"""The built wheel, in an empty folder, away from the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml
from conftest import ROOT
from hatchling.builders.wheel import WheelBuilder

from qapbench import UserError, project
from qapbench.scoring.submissions import BUILT_IN


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    assert Path(wheel).stat().st_size < 10**7
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


@pytest.fixture
def shell(site, tmp_path):
    """Runs a command line with the wheel ahead of the editable install, and with nowhere to download from."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"PYTHONPATH": str(site), "PATH": path, "QAPBENCH_MIRROR": str(tmp_path / "nowhere")}

    def call(line):
        done = subprocess.run(
            line, shell=True, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert call("python -c 'import qapbench; print(qapbench.__file__)'").startswith(str(site))
    return call


def test_the_commands_work_on_the_published_tables(shell, site, tmp_path):
    def read_shipped_files():
        return {
            path: path.read_bytes() for path in (site / "qapbench/published").rglob("*") if path.is_file()
        }

    def board():
        rows = json.loads(shell("qapbench leaderboard --scenario mqap-extrapolate --json"))
        return {row["selector"]: row["hvrd"] for row in rows}

    shipped = read_shipped_files()
    published = board()
    assert {name for name in BUILT_IN if not name.startswith("dantas")} < set(published)
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "mine.py").write_bytes((ROOT / "leaderboard/submissions/size-only.py").read_bytes())
    shell("qapbench submit mine.py --scenario mqap-extrapolate")
    assert board() == published | {"mine": published["size-only"]}

    shell("qapbench generate grid --n 12 --to own.dat")
    solver = json.loads(shell("qapbench recommend own.dat --json"))["solver"]
    assert json.loads(shell("qapbench solve own.dat --solver auto --json"))["solver"] == solver
    assert read_shipped_files() == shipped


def test_a_new_project_builds_with_the_users_own_instances(shell, tmp_path):
    shell("qapbench init 'my project'")
    shell("qapbench generate grid --n 20 --to 'my project/instances/mine/hall.dat'")
    root = tmp_path / "my project"
    params = yaml.safe_load((root / "params.yaml").read_text())
    for section in ("instances", "tracks", "scenarios"):  # cut down, to keep the test quick
        del params[section]["mqap"]
    params["instances"]["qap"]["own"] = ["instances/mine"]
    params["tracks"]["qap"]["solvers"] = ["rots", "solvers/annealing.py"]
    del params["tracks"]["qap"]["feature_groups"]["mh50"]
    (root / "params.yaml").write_text(yaml.safe_dump(params))
    for path in root.glob("leaderboard/submissions/[dls]*.py"):
        path.unlink()
    shell("cd 'my project' && dvc repro")
    rows = json.loads(shell("cd 'my project' && qapbench leaderboard --json"))
    assert {row["instances"] for row in rows} == {21}
    assert {"regret", "random", "always-annealing"} < {row["selector"] for row in rows}
    assert shell("cd 'my project' && dvc repro").count("didn't change, skipping") == 6


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    for folder in (tmp_path, tmp_path / "params.yaml"):
        with pytest.raises(UserError, match="not an empty folder"):
            project.init(folder, [])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
