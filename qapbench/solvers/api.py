"""`solve`: from an instance and a solver's name to finished runs."""

from collections.abc import Sequence
from pathlib import Path

import joblib
import numpy as np

from qapbench.errors import whole_number
from qapbench.instance import Instance
from qapbench.kernels.draws import MAX_SEED
from qapbench.limits import MAX_BUDGET
from qapbench.solvers.accelerator import run_where_gpu_is_faster
from qapbench.solvers.fronts import non_dominated
from qapbench.solvers.jobs import Job, Run, run_job
from qapbench.solvers.registry import Choice

MAX_RUNS = 10**6


def solve(
    instance: Instance,
    solver: str | Path,
    *,
    budget: float = 100_000,
    runs: int = 1,
    seed: int = 0,
    checkpoints: Sequence[int] = (),
    workers: int | None = None,
    as_measured: bool = False,
) -> list[Run]:
    """Run a solver `runs` times, with the seeds `seed`, `seed + 1`, ...

    A run depends only on the instance, the solver, its own seed and the budget.

    Args:
        solver: nsga2, ibea or moead; for a QAP also rots, bls, mmas or bma; or your own .py file.
        budget: evaluations for the first three, moves for the others.
        checkpoints: smaller budgets at which to record `Run.history` too.
        workers: CPU threads; by default one per core.
        as_measured: repeat the benchmark's runs, which search several objectives in their raw units and
            report the last population. By default the result is the same in any units, and holds every
            non-dominated solution that the run evaluated. It makes no difference to a QAP.

    >>> line = np.abs(np.subtract.outer(range(5), range(5)))
    >>> solve(Instance(distances=line, flows=line == 1), "rots", budget=100)[0].costs.tolist()
    [[8]]
    """
    choice = Choice.of(solver)
    algorithm = choice.for_objectives(instance.m)
    limit = whole_number(f"the budget of {solver}", budget, algorithm.least_budget, MAX_BUDGET)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    seeds = range(seed, seed + whole_number("runs", runs, 1, MAX_RUNS))
    grid = sorted(
        {limit, *(whole_number("a checkpoint", c, algorithm.least_budget, limit) for c in checkpoints)}
    )
    jobs = [Job(instance, run_seed, grid) for run_seed in seeds]
    threads = joblib.cpu_count() if workers is None else whole_number("workers", workers, 1, 1024)
    pool = joblib.Parallel(n_jobs=min(threads, len(jobs)), backend="threading")
    # A batch on a GPU keeps no archive.
    finished = run_where_gpu_is_faster(algorithm, jobs, threads) if as_measured or instance.m == 1 else {}
    calls = (
        joblib.delayed(run_job)(choice, job, as_measured=as_measured)
        for job in jobs
        if job.seed not in finished
    )
    finished |= {run.seed: run for run in pool(calls)}
    return [finished[run_seed] for run_seed in seeds]


def best_of(runs: Sequence[Run]) -> tuple[np.ndarray, np.ndarray]:
    """The permutations and costs of the distinct non-dominated vectors over all runs."""
    return non_dominated(
        np.vstack([run.permutations for run in runs]), np.vstack([run.costs for run in runs])
    )
