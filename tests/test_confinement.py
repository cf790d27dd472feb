"""The guards, tried on files and loopback listeners that each test sets up."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from boards import FAR, confined, custom, entries, run, submit
from conftest import ROOT

from qapbench.errors import UserError
from qapbench.scoring import confinement
from qapbench.scoring.isolation import Limits
from qapbench.scoring.scorer import Scorer
from qapbench.scoring.submissions import Store

pytestmark = pytest.mark.usefixtures("checkout")


def refusing(*statements):
    """A selector that fails unless each statement is refused."""
    return f"""
import os, socket
for statement in {statements!r}:
    try:
        exec(statement)
    except PermissionError:
        continue
    raise RuntimeError("allowed: " + statement)
{custom()}"""


def reading(*paths):
    return [f"open({str(path)!r}, 'rb').read(1)" for path in paths]


def plant(*paths):
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("labels")
    return paths


@confined
def test_the_checkout_and_the_calling_process_are_closed(checkout):
    places = ["measurements/a", "leaderboard/results/a", "studies/a", ".git/a", "build/a", "../beside"]
    files = [*plant(*(checkout / place for place in places)), checkout / "dataset/qap/train.parquet"]
    source = refusing(
        *reading(*files, f"/proc/{os.getpid()}/environ", f"/proc/self/root{files[0]}"),
        f"os.symlink({str(files[0])!r}, 'link'); open('link')",
        f"open({str(files[0])!r}, 'a')",
        f"os.truncate({str(files[0])!r}, 0)",
        f"os.unlink({str(files[0])!r})",
        f"open({str(checkout / 'new')!r}, 'w')",
    )
    source += f"os.chmod({str(files[0])!r}, 0o777); os.utime({str(files[0])!r}, (0, 0))\n"
    before = files[0].stat()
    (row,) = submit(source, "--scenario", FAR, "--dry-run")
    assert row["verified"] and row["isolation"].startswith("landlock")
    assert (files[0].stat().st_mode, files[0].stat().st_mtime) == (before.st_mode, before.st_mtime)


@confined
def test_tables_in_the_package_and_caches_inside_an_importable_folder_are_closed(checkout, tmp_path):
    site = tmp_path  # it holds the package, the checkout, the caches and the selector
    shutil.copytree(ROOT / "qapbench", site / "qapbench")
    files = plant(site / "qapbench/published/qap.npz", site / "hub/datasets/a", site / "cache/instances/a")
    (site / "installed.py").write_text("")
    source = refusing(*reading(*files, checkout / "dataset/manifest.json"))
    source += "import importlib; name = 'installed'; importlib.import_module(name); import qapbench.formats\n"
    source += "assert 'SOME_TOKEN' not in os.environ\n['checkout/dataset', 'qapbench', 'hub']"
    (site / "mine.py").write_text(source)
    paths = {"PYTHONPATH": site, "HF_HOME": site / "hub", "QAPBENCH_CACHE": site / "cache", "SOME_TOKEN": "x"}
    command = [sys.executable, "-m", "qapbench", "submit", "../mine.py", "--scenario", FAR]
    done = subprocess.run(command, env=os.environ | paths, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (checkout / "leaderboard/submissions/mine.py").is_file()  # alone: no named folder came along


@confined
def test_no_socket_reaches_a_listener(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("unix") / "s")
    kinds = [
        ("AF_INET", "SOCK_STREAM", ("127.0.0.1", 0)),
        ("AF_INET", "SOCK_DGRAM", ("127.0.0.1", 0)),
        ("AF_UNIX", "SOCK_DGRAM", path),
        ("AF_UNIX", "SOCK_STREAM", f"\0{path}"),
    ]
    listeners, attempts = [], [f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {path!r})"]
    for family, kind, address in kinds:
        listeners.append(listener := socket.socket(getattr(socket, family), getattr(socket, kind)))
        listener.bind(address)
        if kind == "SOCK_STREAM":
            listener.listen()
        attempts.append(f"socket.socket(socket.{family}, socket.{kind}).connect({listener.getsockname()!r})")
    assert submit(refusing(*attempts), "--scenario", FAR, "--dry-run")
    for attempt in attempts:  # each works from outside
        exec(attempt)
    for listener in listeners:
        listener.close()


@confined
def test_a_fold_leaves_nothing_behind(capsys):
    fit = "assert not os.path.exists('note'); shutil.copy(__file__, 'note'); tempfile.mkstemp(); "
    fit += "assert ctypes.CDLL(None).shmget(0, 1, 0o600) == -1; "
    fit += "print(os.getcwd(), subprocess.Popen(['sleep', '30']).pid)"
    Path("mine.py").write_text("import ctypes, os, shutil, subprocess, tempfile" + custom(fit=fit))
    store = Store(Path())
    Scorer(store, Limits(60, 8192)).fresh(store.read(Path("mine.py")), ["qap"])
    left = [line.split()[2:] for line in capsys.readouterr().err.splitlines() if "printed" in line]
    assert len(left) == 3 and not any(Path(folder).exists() for folder, _ in left)
    for _, pid in left:
        with suppress(psutil.NoSuchProcess):
            sleeper = psutil.Process(int(pid))
            assert sleeper.status() == psutil.STATUS_ZOMBIE or not psutil.wait_procs([sleeper], 5)[1]


@confined
def test_without_confinement_submit_says_so_and_verify_refuses(checkout, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(confinement, "level", lambda: confinement.UNCONFINED)
        (row,) = submit(custom(), "--scenario", FAR)
        assert (row["verified"], row["isolation"]) == (False, "process")
        with pytest.raises(UserError, match="allowed: open"):  # so the other tests' refusals are the guards'
            submit(refusing(*reading(checkout / "params.yaml")), "--dry-run", name="reader.py")
        for command in (["leaderboard", "verify"], ["holdout", str(checkout.parent / "private")]):
            with pytest.raises(UserError, match="only confined"):
                run(*command)
    assert all(row["verified"] for row in run("score"))


@confined
def test_verify_finds_forged_results_and_links(checkout):
    def statuses():
        return {row["selector"]: row["status"] for row in run("leaderboard", "verify")}

    submit(custom(), "--scenario", FAR)
    folder = checkout / "leaderboard/submissions"
    (folder / "fresh.py").write_text(custom("tracks = ['mqap']"))
    assert statuses() == {"fresh": "new", "mine": "reproduced", "baselines": "reproduced"}
    for name in ("mine", "baselines"):
        path = checkout / f"leaderboard/results/{name}.json"
        honest, forged = path.read_text(), json.loads(path.read_text())
        result = forged["scenarios"][FAR]
        result.get("outcomes", {"oracle": result})["oracle"]["scores"]["hvrd"] *= 0.999
        path.write_text(json.dumps(forged))
        with pytest.raises(UserError, match=f"{name} on {FAR} differs"):
            run("leaderboard", "verify", "mine")
        path.write_text(honest)
    (folder / "linked").mkdir()
    (folder / "linked/linked.py").write_text(custom())
    (folder / "linked/weights").symlink_to(checkout / "dataset")
    with pytest.raises(UserError, match="weights is a symbolic link"):
        run("leaderboard", "verify", "linked")
    assert entries() == {(FAR, "mine")}
