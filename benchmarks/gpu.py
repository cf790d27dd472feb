"""Time the solvers' batches on a GPU beside one CPU core, and compare their results.

    python benchmarks/gpu.py

mQAP: the batches that `measure` plans for the paper's design, 1,000 instances x 20 runs x 10^6 evaluations,
stopped after EVALUATIONS. QAP: a batch that fills the GPU, for MOVES_PER_FACILITY x n moves.

Each batch has a process of its own. All compile at once, and then they take turns. A time includes the start
of the runs and the transfers, but not compilation or hypervolumes. It fails if a run differs from the CPU's.
"""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import numpy as np
import pandas as pd
from timing import ROOT, show

from qapbench.generators import grid, make, read_design, uniform
from qapbench.solvers import SOLVERS, accelerator
from qapbench.solvers.jobs import Job, run_job
from qapbench.solvers.registry import Choice

PAPER_EVALUATIONS, EVALUATIONS, MQAP_SEEDS = 10**6, 25_600, 20
MOVES_PER_FACILITY, QAP_SEEDS = 64, 30
QAP_INSTANCE_COUNTS = {50: 768, 100: 320, 150: 192}  # by n; 16 distinct instances repeat
CHECKPOINT_COUNT = 25
COMPARED_GROUPS = 4  # per batch, with two seeds each


def create_jobs(instance, seeds, budget):
    checkpoints = np.linspace(200, budget, CHECKPOINT_COUNT).astype(int).tolist()
    return [Job(instance, seed, checkpoints) for seed in seeds]


def list_mqap_batches(limits):
    rows = read_design(ROOT / "generators/knowles-corne.yaml")
    instances = [make(row.generator, row.parameters) for row in rows]
    planned, timed = (
        [create_jobs(instance, range(MQAP_SEEDS), budget) for instance in instances]
        for budget in (PAPER_EVALUATIONS, EVALUATIONS)
    )
    for name in (name for name, solver in SOLVERS.items() if solver.track == "mqap"):
        for indices in accelerator.plan_batches(SOLVERS[name], planned, limits):
            yield name, [timed[index] for index in indices]


def list_qap_batches():
    for n, count in QAP_INSTANCE_COUNTS.items():
        instances = [generator(n=n, seed=seed) for seed in range(100, 108) for generator in (uniform, grid)]
        groups = [
            create_jobs(instances[i % 16], range(i * QAP_SEEDS, (i + 1) * QAP_SEEDS), MOVES_PER_FACILITY * n)
            for i in range(count)
        ]
        yield from ((name, groups) for name, solver in SOLVERS.items() if solver.track == "qap")


def is_same_run(one, other):
    return np.array_equal(one.permutations, other.permutations) and all(
        map(np.array_equal, one.history.values(), other.history.values())
    )


def time_batch(name, groups, barrier, lock):
    choice, compared = Choice.of(name), range(0, len(groups), len(groups) // COMPARED_GROUPS + 1)
    try:
        batch = accelerator.compile_batch(choice.solver, groups)
        expected = {index: [run_job(choice, job) for job in groups[index][:2]] for index in compared}
    finally:
        barrier.wait()
    budget = groups[0][0].checkpoints[-1]
    with lock:
        started = time.perf_counter()
        results = batch.run()
        gpu_seconds, started = time.perf_counter() - started, time.perf_counter()
        for index in compared:
            run_job(choice, groups[index][0]._replace(checkpoints=[budget]))
        cpu_seconds = (time.perf_counter() - started) / len(compared)
    actual = [
        run for index in compared for run in accelerator.collect_runs(groups[index], results[index])[:2]
    ]
    run_count, instances = sum(map(len, groups)), [jobs[0].instance for jobs in groups]
    row = {
        "solver": name,
        "m": instances[0].m,
        "n": max(instance.n for instance in instances),
        "runs": run_count,
        "work": run_count * budget,
        "gpu_seconds": gpu_seconds,
        "cpu_seconds": cpu_seconds * run_count,
        "compared": len(actual),
        "equal": sum(map(is_same_run, actual, (run for runs in expected.values() for run in runs))),
    }
    print(row, file=sys.stderr, flush=True)
    return row


def summarize(table):
    return table.assign(
        gpu_ns=1e9 * table.gpu_seconds / table.work,
        cpu_ns=1e9 * table.cpu_seconds / table.work,
        ratio=table.cpu_seconds / table.gpu_seconds,
    )[["runs", "gpu_ns", "cpu_ns", "ratio", "compared", "equal"]].reset_index()


if __name__ == "__main__":
    memory = accelerator.get_gpu_memory() or sys.exit("JAX finds no GPU: pip install '.[cuda]'")
    batches = [*list_mqap_batches(accelerator.BatchLimits(memory // 2, core_count=1)), *list_qap_batches()]
    context = multiprocessing.get_context("spawn")
    with (
        context.Manager() as manager,
        ProcessPoolExecutor(len(batches), context, max_tasks_per_child=1) as pool,
    ):
        turns = manager.Barrier(len(batches)), manager.Lock()
        futures = [pool.submit(time_batch, *batch, *turns) for batch in batches]
        table = pd.DataFrame([future.result() for future in futures])
    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}\n")
    mqap = table[table.m > 1]
    show(
        summarize(pd.concat([mqap, mqap.assign(solver="all")]).groupby("solver").sum()).to_dict("records"),
        ".1f",
    )
    show(summarize(table[table.m == 1].set_index(["solver", "n"]).sort_index()).to_dict("records"), ".1f")
    if (table.equal != table.compared).any():
        sys.exit("a run on the GPU differs from the CPU's")
