"""The real `qapbench measure`, stopped or hindered in every way, and on a real cluster.

Each time finished work is kept, and the resumed measurement equals an uninterrupted one.
"""

import hashlib
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pyarrow.parquet as pq
import pytest
from conftest import ROOT
from distributed import LocalCluster

import qapbench.generators
from qapbench import UserError
from qapbench.measure import Pool, measure
from qapbench.measure.store import KINDS, Store
from qapbench.params import read_params

PARAMS = """
instances: {qap: {generated: {small: 24}}}
tracks: {qap: {solvers: [rots], runs: 4, budget: 30000, feature_groups: {static: {}}}}
scenarios: {}
"""
FAMILY = (
    "{generator: uniform, group: g, seed: 1, slices: 1, slice_size: 24, ranges: {n: {integers: [25, 32]}}}"
)
RECORDS = 24 * 5


def project(root):
    (root / "generators").mkdir()
    (root / "generators/small.yaml").write_text(FAMILY)
    (root / "params.yaml").write_text(PARAMS)
    shutil.copytree(ROOT / "instances", root / "instances")
    return root


def contents(root):
    store = Store(root)
    rows = (row for kind in KINDS for row in store.read(kind, sorted(store.keys())).to_pylist())
    return [row for row in rows if row["key"]]


def resumed(root):
    """How many records were still to compute."""
    return sum(row["computed"] for row in measure(root, read_params(root), Pool(1)))


def started(root, *options, **more):
    line = [sys.executable, "-m", "qapbench", "measure", *options]
    return subprocess.Popen(line, cwd=root, stderr=subprocess.PIPE, text=True, start_new_session=True, **more)


def journal(root):
    return set(root.glob("build/journal/*/*.parquet"))


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            os.killpg(process.pid, signal.SIGKILL)  # reading the stderr of a running process would block
            process.wait()
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


@pytest.fixture
def root(tmp_path):
    return project(tmp_path)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    root = project(tmp_path_factory.mktemp("whole"))
    assert resumed(root) == RECORDS
    return contents(root)


def test_killed_at_random_moments(root, whole):
    moments, finished = random.Random(0), set()
    for _ in range(3):
        before, process = journal(root), started(root, "--workers", "1")
        wait_for(lambda before=before: journal(root) - before, process)
        time.sleep(moments.uniform(0, 0.1))
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        now = Store(root).keys() | Store(root, "build/journal").keys()
        assert now > finished
        finished = now
    assert resumed(root) == RECORDS - len(finished) > 0
    assert contents(root) == whole


def test_ctrl_c_stops_every_worker_and_a_second_build_is_refused_meanwhile(root, whole):
    process = started(root, "--workers", "2")
    wait_for(lambda: journal(root), process)
    os.killpg(process.pid, signal.SIGSTOP)
    try:
        with pytest.raises(UserError, match="another qapbench process is writing"):
            resumed(root)
        children = psutil.Process(process.pid).children(recursive=True)
    finally:
        os.killpg(process.pid, signal.SIGINT)
        os.killpg(process.pid, signal.SIGCONT)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 130 and "Traceback" not in errors, errors
    _, alive = psutil.wait_procs(children, timeout=5)
    assert len(children) >= 2 and [child for child in alive if child.status() != "zombie"] == []
    assert 0 < resumed(root) < RECORDS and contents(root) == whole


def test_a_full_disk(root, whole):
    """No file may pass a size that the journal's files stay under, and a shard does not."""
    subprocess.run([sys.executable, "-m", "qapbench", "generate"], cwd=root, check=True)
    limit = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, (7000, 7000))"
    script = f"{limit}; import qapbench.cli; qapbench.cli.main()"
    line = [sys.executable, "-c", script, "measure", "--workers", "1"]
    process = subprocess.run(line, cwd=root, capture_output=True, text=True)
    errors = process.stderr
    assert process.returncode == 1, errors
    assert re.search(r"error: measurements/runs/\w+\.parquet: File too large\n", errors), errors
    assert "Traceback" not in errors and not list(root.rglob("*.partial"))
    assert resumed(root) == 0 and contents(root) == whole


@pytest.mark.parametrize("damage", ["truncated", "corrupted"])
def test_a_damaged_shard_is_named_and_only_it_is_measured_again(root, whole, damage):
    runs = [row for row in whole if "solver" in row]
    Store(root).add("runs", runs[:4])
    (shard,) = root.glob("measurements/runs/*")
    Store(root).add("runs", runs[4:])
    Store(root).add("features", [row for row in whole if "group" in row])
    content = bytearray(shard.read_bytes())
    if damage == "truncated":
        del content[-20:]
    else:
        column = pq.read_metadata(shard).row_group(0).column(10)
        content[column.dictionary_page_offset + column.total_compressed_size - 3] ^= 1
    shard.write_bytes(content)
    with pytest.raises(UserError, match=f"{shard.name} is damaged"):
        resumed(root)
    shard.unlink()
    assert resumed(root) == 4 and contents(root) == whole


def test_a_download_that_is_cut_off_or_wrong_is_named_and_not_kept(root, monkeypatch, tmp_path_factory):
    instance = qapbench.generators.uniform(n=25, seed=1)
    qapbench.write_instance(instance, root / "served.dat")
    content = (root / "served.dat").read_bytes()
    answers = [content[:100], content[::-1], content]

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(answers.pop(0))

    (root / "instances/own.csv").write_text(
        "name,set,family,group,n,m,hash,repository,commit,path,sha256\n"
        f"served,s,f,g,25,1,{instance.hash},r,c,served.dat,{hashlib.sha256(content).hexdigest()}\n"
    )
    (root / "params.yaml").write_text(PARAMS.replace("generated: {small: 24}", "public: [served]"))
    cache = tmp_path_factory.mktemp("downloads")
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("QAPBENCH_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("QAPBENCH_CACHE", str(cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for cause in ("IncompleteRead", "SHA256"):
            with pytest.raises(UserError, match=f"cannot fetch served.dat .*{cause}"):
                resumed(root)
            assert not list(cache.glob("instances/*"))
        assert resumed(root) == 5
        server.shutdown()


def test_shards_from_two_machines_merge_by_copying(root, whole, tmp_path_factory):
    other = project(tmp_path_factory.mktemp("other"))
    (other / "params.yaml").write_text(PARAMS.replace("runs: 4", "runs: 1"))
    (root / "params.yaml").write_text(PARAMS.replace("small: 24", "small: 20"))
    resumed(other), resumed(root)
    shutil.copytree(other / "measurements", root / "measurements", dirs_exist_ok=True)
    (root / "params.yaml").write_text(PARAMS)
    assert resumed(root) == 4 * 3 and contents(root) == whole


def test_a_cluster_gives_the_same_records_though_a_worker_is_killed(root, whole, tmp_path_factory):
    scratch = str(tmp_path_factory.mktemp("dask"))
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": scratch}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        victim = cluster.workers[0].pid
        process = started(root, env=os.environ | {"QAPBENCH_SCHEDULER": cluster.scheduler_address})
        wait_for(lambda: len(list(root.glob("build/journal/runs/*.parquet"))) >= 3, process)
        os.kill(victim, signal.SIGKILL)
        assert len(journal(root)) < 48
        errors = process.communicate(timeout=300)[1]
    assert process.returncode == 0, errors
    assert contents(root) == whole
