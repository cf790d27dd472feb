"""Local worker processes and Dask workers under faults, through the real `qapbench measure`."""

import os
import signal
import subprocess
import sys
import time

import jax.numpy as jnp
import psutil
import pytest
from distributed import LocalCluster
from test_faults import PARAMS, journal, project, started, wait_for

from qapbench import UserError
from qapbench.measure.store import Store


@pytest.fixture
def cluster(tmp_path_factory):
    """A Dask scheduler on loopback, with no workers yet."""
    with LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=str(tmp_path_factory.mktemp("dask")),
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "allowed_failures": 0},
    ) as local_cluster:
        yield local_cluster


def list_workers(process):
    children = psutil.Process(process.pid).children()
    return [child for child in children if "LokyProcess" in " ".join(child.cmdline())]


def test_measure_waits_for_late_dask_workers(tmp_path, cluster):
    (project(tmp_path) / "params.yaml").write_text(PARAMS.replace("small: 24", "small: 2"))
    process = started(tmp_path, "--scheduler", cluster.scheduler_address)
    wait_for(lambda: len(cluster.scheduler.tasks) == 4, process)
    assert not journal(tmp_path)
    cluster.scale(1)
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == 0 and "waiting for workers" in errors, errors
    assert len(Store(tmp_path).keys()) == 10


def test_measure_reports_stopped_scheduler(tmp_path, cluster, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "3s")
    process = started(project(tmp_path), "--scheduler", cluster.scheduler_address)
    wait_for(lambda: len(cluster.scheduler.tasks) == 48, process)
    cluster.close()
    errors = process.communicate(timeout=120)[1]
    assert process.returncode == 1 and "stopped or cancelled" in errors and "Traceback" not in errors, errors


def test_workers_exit_when_measure_is_killed(tmp_path):
    process = started(project(tmp_path), "--workers", "2")
    wait_for(lambda: journal(tmp_path), process)
    workers = list_workers(process)
    process.kill()
    deadline = time.monotonic() + 20
    running = workers
    while running and time.monotonic() < deadline:
        _, alive = psutil.wait_procs(running, timeout=0.2)
        running = [worker for worker in alive if worker.status() != psutil.STATUS_ZOMBIE]
    for worker in running:
        worker.kill()
    process.communicate()
    assert len(workers) == 2 and running == []


def test_measure_reports_killed_worker_and_stores_finished_tasks(tmp_path):
    process = started(project(tmp_path), "--workers", "2")
    wait_for(lambda: journal(tmp_path), process)
    list_workers(process)[0].kill()  # SIGKILL, as the kernel sends when memory runs out
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 1 and "out of memory" in errors and "Traceback" not in errors, errors
    assert Store(tmp_path).keys()


def test_open_executor_reports_killed_dask_worker(cluster):
    from qapbench.measure.executors import open_executor

    cluster.scale(1)
    with pytest.raises(UserError, match="out of memory"), open_executor(1, cluster.scheduler_address) as pool:
        list(pool.map_unordered(lambda: os.kill(os.getpid(), signal.SIGKILL), [()]))


@pytest.mark.parametrize("allocate", [bytearray, lambda size: jnp.zeros(size, "int8").block_until_ready()])
def test_open_executor_reports_failed_allocation(allocate):
    from qapbench.measure.executors import open_executor

    with pytest.raises(UserError, match="ran out of memory"), open_executor(1) as executor:
        list(executor.map_unordered(allocate, [(2**60,)]))


def test_map_unordered_bounds_pending_tasks():
    from concurrent.futures import ThreadPoolExecutor

    from qapbench.measure.executors import BoundedExecutor

    arguments = iter([(0.01,)] * 20)
    with ThreadPoolExecutor(1) as threads:
        results = BoundedExecutor(threads, 3).map_unordered(time.sleep, arguments)
        for result_count, _ in enumerate(results, 1):
            assert 20 - arguments.__length_hint__() < result_count + 3
    assert result_count == 20


def test_truncated_compilation_cache_entry_is_replaced(tmp_path):
    (project(tmp_path) / "params.yaml").write_text(PARAMS.replace("small: 24", "small: 1"))

    def verify_cache_after(*arguments):
        """Run a command, which must print no warning, and return each cache entry's modification time."""
        process = subprocess.run(
            [sys.executable, "-m", "qapbench", *arguments, "--workers", "1"],
            cwd=tmp_path,
            env=os.environ | {"QAPBENCH_CACHE": str(tmp_path / "cache")},
            capture_output=True,
            text=True,
        )
        assert process.returncode == 0 and "Warning" not in process.stderr, process.stderr
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/compiled/*/*")}

    entries = verify_cache_after("measure")
    largest = max(entries, key=lambda path: path.stat().st_size)
    os.truncate(largest, 100)
    refreshed = verify_cache_after("verify")
    assert largest.stat().st_size > 100
    assert [path for path in entries if refreshed[path] != entries[path]] == [largest]
