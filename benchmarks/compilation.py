"""Estimate the share of compilation in the runs of params.yaml, from a random sample of its tasks.

    python benchmarks/compilation.py

A program is compiled once. Each worker also traces it, and loads it from the cache, once per slice.
"""

import random
import tempfile
import time
from statistics import fmean

import jax
from jax.experimental.compilation_cache import compilation_cache
from timing import ROOT, show

from qapbench.compilation_cache import enable_compilation_cache
from qapbench.measure import plan
from qapbench.params import read_params
from qapbench.solvers.jobs import Job, problem_for, run_job

SAMPLE, WORKERS = 9, 2


def seconds(record, instance, checkpoints):
    started = time.process_time()
    run_job(record.choice, Job(instance, 0, checkpoints))
    return time.process_time() - started


def sampled(task):
    record, instance = task[0], task[0].entry.load()
    with tempfile.TemporaryDirectory() as cache:
        jax.config.update("jax_compilation_cache_dir", cache)
        compilation_cache.reset_cache()
        jax.clear_caches()
        compiling = seconds(record, instance, record.checkpoints[:1])
        jax.clear_caches()
        loading = seconds(record, instance, record.checkpoints[:1])
    return compiling, loading, len(task) * seconds(record, instance, record.checkpoints)


def estimate(track, tasks):
    shapes = {}
    for entry in {task[0].entry for task in tasks}:
        flows = problem_for(entry.load(), track).flows
        shapes[entry] = flows.shape, flows.dtype
    uses = [(task[0].name, shapes[task[0].entry], task[0].entry.slice or 0) for task in tasks]
    programs = len({use[:2] for use in uses})
    loads = sum(min(WORKERS, uses.count(use)) for use in set(uses)) - programs
    samples = map(sampled, random.Random(0).sample(tasks, SAMPLE))
    compiling, loading, running = map(fmean, zip(*samples, strict=True))
    spent = {"compiling": programs * compiling, "loading": loads * loading, "running": len(tasks) * running}
    return {"track": track, "programs": programs, **spent}


if __name__ == "__main__":
    enable_compilation_cache()
    params = read_params(ROOT)
    runs = [task for task in plan.tasks(plan.everything(ROOT, params)) if task[0].kind == "runs"]
    rows = [estimate(track, [t for t in runs if t[0].entry.track == track]) for track in params.tracks]
    total = {key: sum(row[key] for row in rows) for key in ("compiling", "loading", "running")}
    show(
        [
            *rows,
            {"track": "percent", **{key: 100 * value / sum(total.values()) for key, value in total.items()}},
        ],
        ".1f",
    )
