"""Which runs are faster on a GPU, how they are split into batches, and making those batches."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from qapbench.kernels.operands import MAX_BATCHED_SIZE
from qapbench.kernels.problem import Problem, as_problem
from qapbench.solvers.batched import BatchResult, DeviceBatch
from qapbench.solvers.driver import Solver
from qapbench.solvers.fronts import non_dominated
from qapbench.solvers.jobs import Job, Run

_COMPILE_SECONDS = 20  # per batch
# Bounds on a run's memory, by entry of its distances and by solution of its result. They also keep every
# flat index of a batch that fills MAX_BATCH_BYTES below 2^31.
_BYTES_PER_CELL, _BYTES_PER_SOLUTION = 64, 4096
MAX_BATCH_BYTES = 2**36
_SEEDS_PER_GROUP = 64  # many runs on one instance are split into groups, so that a batch can take any share

JobGroup = Sequence[Job]  # jobs that differ only in their seeds


class BatchLimits(NamedTuple):
    """What a batch must fit in, and what it competes with."""

    memory_bytes: int
    core_count: int  # of the CPU
    forced_run_count: int | None = None  # batch every run that can be, at most so many at once


def get_gpu_memory() -> int | None:
    """The bytes that JAX may use on its GPU, or None if its default device is no GPU."""
    device = jax.devices()[0]
    return device.memory_stats()["bytes_limit"] if device.platform == "gpu" else None


def may_gain_from_gpu(solver: Solver, work: int, n: int, core_count: int) -> bool:
    """Whether so much `work` at size `n` takes the CPU longer than a compilation. It starts no back end.

    The GPU times of `Solver.batching` are estimates, so a GPU is considered only with QAPBENCH_GPU=1.
    """
    if solver.batching is None or os.environ.get("QAPBENCH_GPU") != "1":
        return False
    return bool(work * _estimate_seconds(solver.batching.cpu_ns, n) / core_count > _COMPILE_SECONDS)


def plan_batches(solver: Solver, groups: Sequence[JobGroup], limits: BatchLimits) -> list[list[int]]:
    """The indices of the groups in each batch. The CPU makes the runs of all other groups."""
    compatible: dict[tuple, dict[int, Problem]] = defaultdict(dict)
    for index, jobs in enumerate(groups):
        instance = jobs[0].instance
        if solver.batching and instance.is_integer and instance.n < MAX_BATCHED_SIZE:
            problem = as_problem(instance)
            # Only a delta table, which has one objective, is slower in the wider of two stacked types.
            dtype = problem.flows.dtype if problem.m == 1 else None
            compatible[problem.flows.shape[1:3], dtype, len(jobs), len(jobs[0].checkpoints)][index] = problem
    batches = []
    for (_, _, seed_count, _), problems in compatible.items():
        work, cell_counts, indices = np.array(
            sorted((groups[i][0].checkpoints[-1], p.distances.size, i) for i, p in problems.items())
        ).T
        spans = _partition_groups(solver, work, cell_counts, seed_count, limits)
        batches += [indices[span].tolist() for span in spans]
    return batches


def _partition_groups(
    solver: Solver, work: np.ndarray, cell_counts: np.ndarray, seed_count: int, limits: BatchLimits
) -> list[slice]:
    """The batches of consecutive groups with the least estimated time, by dynamic programming.

    `work` ascends. A batch pads its runs to its largest work and size, and takes at least one step's latency
    per step, so small groups gain from sharing a batch and unlike groups lose.
    """
    assert solver.batching
    sizes = np.sqrt(cell_counts)
    cpu_seconds = seed_count * work * _estimate_seconds(solver.batching.cpu_ns, sizes) / limits.core_count
    # For each prefix of the groups: its least time, and where its last batch starts, or None for the CPU.
    least_seconds, last_starts = np.zeros(len(work) + 1), {}
    for end in range(1, len(work) + 1):
        padded_sizes = np.maximum.accumulate(sizes[:end][::-1])[::-1]  # by the batch's start
        run_counts = seed_count * np.arange(end, 0, -1)
        unit_seconds = run_counts * _estimate_seconds(solver.batching.gpu_ns, padded_sizes)
        seconds = _COMPILE_SECONDS + work[end - 1] * (1e-9 * solver.batching.latency_ns + unit_seconds)
        run_bytes = _BYTES_PER_CELL * padded_sizes**2 + _BYTES_PER_SOLUTION * solver.step_work
        fits = run_counts * run_bytes <= min(limits.memory_bytes, MAX_BATCH_BYTES)
        if limits.forced_run_count:
            fits &= run_counts <= max(limits.forced_run_count, seed_count)
        totals = np.where(fits, least_seconds[:end] + seconds, np.inf)
        least_seconds[end] = least_seconds[end - 1] + cpu_seconds[end - 1]
        if totals.min() < (np.inf if limits.forced_run_count else least_seconds[end]):
            least_seconds[end], last_starts[end] = totals.min(), int(totals.argmin())
    spans, end = [], len(work)
    while end:
        if end in last_starts:
            spans.append(slice(last_starts[end], end))
        end = last_starts.get(end, end - 1)
    return spans


def _estimate_seconds(nanoseconds: tuple[float, float], size: np.ndarray | int) -> np.ndarray:
    return 1e-9 * (nanoseconds[0] + nanoseconds[1] * np.square(size))


def compile_batch(solver: Solver, groups: Sequence[JobGroup]) -> DeviceBatch:
    """One batch of `plan_batches`, for JAX's default device."""
    firsts = [jobs[0] for jobs in groups]
    return DeviceBatch(
        solver,
        [as_problem(job.instance) for job in firsts],
        np.array([[job.seed for job in jobs] for jobs in groups]),
        np.array([job.budget or job.checkpoints[-1] for job in firsts]),
        np.array([job.checkpoints for job in firsts]),
    )


def collect_runs(jobs: JobGroup, result: BatchResult) -> list[Run]:
    """A group's runs, from its part of a batch's result."""
    runs = []
    for job, costs, padded in zip(jobs, result.costs, result.permutations, strict=True):
        fronts = [non_dominated(padded[:, : job.instance.n], checkpoint_costs) for checkpoint_costs in costs]
        history = {limit: front[1] for limit, front in zip(job.checkpoints, fronts, strict=True)}
        runs.append(Run(job.seed, *fronts[-1], history))
    return runs


def run_where_gpu_is_faster(solver: Solver, jobs: JobGroup, core_count: int) -> dict[int, Run]:
    """By seed, those runs of `jobs` that a GPU makes faster than `core_count` cores. Often there are none."""
    work = len(jobs) * jobs[0].checkpoints[-1]
    if not may_gain_from_gpu(solver, work, jobs[0].instance.n, core_count) or not (
        memory := get_gpu_memory()
    ):
        return {}
    groups = [jobs[start : start + _SEEDS_PER_GROUP] for start in range(0, len(jobs), _SEEDS_PER_GROUP)]
    runs: dict[int, Run] = {}
    for indices in plan_batches(solver, groups, BatchLimits(memory, core_count)):
        batch = [groups[index] for index in indices]
        for group_runs in map(collect_runs, batch, compile_batch(solver, batch).run()):
            runs |= {run.seed: run for run in group_runs}
    return runs
