"""Commands keep the files that they did not create, and remove their own temporary files."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from test_exports import export, published, root  # noqa: F401
from test_params import generate  # noqa: F401

from qapbench import UserError
from qapbench.files import atomic

WRITER = """
import pathlib, sys
from qapbench.files import atomic
with atomic(pathlib.Path(sys.argv[1])) as path:
    path.write_text("written")
    print(flush=True)
    sys.stdin.read()
"""


def start_writer(path):
    process = subprocess.Popen(
        [sys.executable, "-c", WRITER, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    process.stdout.readline()
    return process


def test_atomic_removes_temporary_files_of_killed_processes_only(tmp_path):
    killed, running = start_writer(tmp_path / "killed"), start_writer(tmp_path / "running")
    killed.kill()
    killed.communicate()
    for name in (
        ".notes.partial",
        f".other-host.{killed.pid}-1-00000000.partial",
        f".old.{killed.pid}.partial",
    ):
        (tmp_path / name).touch()
    (tmp_path / ".expired.1-1-00000000.partial").touch()
    os.utime(tmp_path / ".expired.1-1-00000000.partial", (0, 0))
    with atomic(tmp_path / "new") as path:
        path.touch()
    running.communicate()
    assert {path.name.strip(".").split(".")[0] for path in tmp_path.iterdir()} == {
        "new",
        "notes",
        "other-host",
        "running",
    }
    assert (tmp_path / "running").read_text() == "written"


def test_generate_stage_prunes_only_its_own_matrices(generate):  # noqa: F811
    generate("{grid: 1}", "{grid: 2}")
    Path("build/generated/mine.npy").write_text("mine")
    generate()
    assert len(list(Path("build/generated").glob("*.npy"))) == 3
    assert Path("build/generated/mine.npy").read_text() == "mine"


def test_export_keeps_edited_and_added_files(root):  # noqa: F811
    export("qap", "csv")
    Path("out/notes.csv").write_text("mine")
    export("qap", "csv")
    Path("out/features.csv").write_text("edited")
    with pytest.raises(UserError, match=r"features\.csv was not written by qapbench"):
        export("qap", "csv")
    assert [Path(f"out/{name}.csv").read_text() for name in ("notes", "features")] == ["mine", "edited"]


def test_export_replaces_its_own_outdated_files(root):  # noqa: F811
    export("qap", "csv")
    params = Path("params.yaml")
    params.write_text(params.read_text().replace("charge_features: true", "charge_features: false"))
    assert sorted(export("qap", "csv")) == sorted(map(str, Path("out").iterdir()))
    assert not Path("out/hvrd_after_features.csv").exists()
