"""Which runs go to a GPU. The CPU stands in for one: it runs the same array forms."""

import numpy as np
import yaml
from distributed import LocalCluster, get_worker

import qapbench
from qapbench import Instance
from qapbench.generators import uniform
from qapbench.measure import Pool, batches, executors, measure, pool, verify
from qapbench.params import Params
from qapbench.solvers import SOLVERS, accelerator
from qapbench.solvers.accelerator import BatchLimits, plan_batches
from qapbench.solvers.jobs import Job

GPU_BYTES = 2**35
PARAMS = """
instances: {qap: {generated: {small: 2}}}
tracks: {qap: {solvers: [rots], runs: 3, budget: 300, feature_groups: {static: {}}}}
scenarios: {}
"""


def create_groups(instance, group_count, budget):
    return [[Job(instance, seed, [budget]) for seed in range(30)]] * group_count


def test_plan_batches_leaves_few_or_short_runs_to_the_cpu():
    solver, instance, limits = SOLVERS["rots"], uniform(n=100), BatchLimits(GPU_BYTES, core_count=8)
    assert plan_batches(solver, create_groups(instance, 1, 10**7), limits) == []
    assert plan_batches(solver, create_groups(instance, 200, 1000), limits) == []
    assert plan_batches(solver, create_groups(instance, 200, 10**5), limits) == [list(range(200))]


def test_plan_batches_respects_device_memory():
    groups = create_groups(uniform(n=100), 400, 10**6)
    small, large = (
        plan_batches(SOLVERS["rots"], groups, BatchLimits(size, 1)) for size in (2**31, GPU_BYTES)
    )
    assert sum(map(len, small)) == sum(map(len, large)) == 400
    assert len(large) == 1 and 30 * max(map(len, small)) * 5 * 4 * 100**2 < 2**31 < 30 * 400 * 5 * 4 * 100**2


def test_plan_batches_separates_unlike_sizes():
    groups = create_groups(uniform(n=150), 200, 150_000) + create_groups(uniform(n=30), 200, 30_000)
    planned = plan_batches(SOLVERS["rots"], groups, BatchLimits(GPU_BYTES, 1))
    assert sorted(planned) == [list(range(200)), list(range(200, 400))]


def test_plan_batches_excludes_decimal_and_oversized_instances():
    integer = uniform(n=10)
    decimal = Instance(distances=integer.distances / 3, flows=integer.flows)
    groups = [create_groups(instance, 1, 1000)[0] for instance in (decimal, integer, uniform(n=400))]
    assert plan_batches(SOLVERS["rots"], groups, BatchLimits(GPU_BYTES, 1, forced_run_count=1000)) == [[1]]


def test_solve_merges_batched_and_cpu_runs(monkeypatch):
    instance = uniform(n=10)
    expected = qapbench.solve(instance, "rots", budget=20, runs=130, seed=5)
    batched_seeds, compile_batch = [], accelerator.compile_batch

    def record_batch(solver, groups):
        batched_seeds.extend(job.seed for jobs in groups for job in jobs)
        return compile_batch(solver, groups)

    monkeypatch.setattr(accelerator, "compile_batch", record_batch)
    monkeypatch.setattr(accelerator, "get_gpu_memory", lambda: GPU_BYTES)
    monkeypatch.setattr(accelerator, "plan_batches", lambda *_: [[0, 1]])
    for enabled, compile_seconds in (("1", 20), ("", 0), ("1", 0)):
        assert batched_seeds == []
        monkeypatch.setenv("QAPBENCH_GPU", enabled)
        monkeypatch.setattr(accelerator, "_COMPILE_SECONDS", compile_seconds)
        actual = qapbench.solve(instance, "rots", budget=20, runs=130, seed=5)
    assert batched_seeds == list(range(5, 133))
    assert [run.seed for run in actual] == list(range(5, 135))
    assert np.array_equal([run.permutations for run in actual], [run.permutations for run in expected])


def get_fake_gpu_memory(dask_worker):
    return GPU_BYTES if dask_worker.name == 1 else None


def test_measure_sends_batches_to_the_dask_worker_with_a_gpu(tmp_path, monkeypatch):
    (tmp_path / "generators").mkdir()
    (tmp_path / "generators/small.yaml").write_text(
        "{generator: uniform, group: g, seed: 1, slices: 1, slice_size: 2, ranges: {n: {integers: [10, 14]}}}"
    )
    params, worker_names, compile_batch = (
        Params.model_validate(yaml.safe_load(PARAMS)),
        [],
        accelerator.compile_batch,
    )

    def record_worker(solver, groups):
        worker_names.append(get_worker().name)
        return compile_batch(solver, groups)

    monkeypatch.setattr(accelerator, "compile_batch", record_worker)
    monkeypatch.setattr(executors, "get_gpu_memory", get_fake_gpu_memory)
    for module in (batches, pool):
        monkeypatch.setattr(module, "enable_compilation_cache", lambda: None)  # it is global
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(
        n_workers=3, threads_per_worker=1, processes=False, protocol="tcp://", **options
    ) as cluster:
        measure(tmp_path, params, Pool(scheduler=cluster.scheduler_address, batch=3))
    assert worker_names == [1, 1]
    checked = verify(tmp_path, params, Pool(1), count=99, seed=0, public=False)
    assert [row["differs"] for row in checked] == [[]] * 8
