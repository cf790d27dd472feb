"""Computing records on all cores, on a GPU or on a Dask cluster, with progress on stderr."""

import operator
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import joblib
from rich.console import Console
from rich.progress import BarColumn, Progress

from qapbench.compilation_cache import enable_compilation_cache
from qapbench.errors import whole_number
from qapbench.instance import Instance
from qapbench.measure import plan
from qapbench.measure.batches import BatchSchedule, select_batchable_records
from qapbench.measure.executors import open_executor, open_gpu_executor
from qapbench.measure.records import Record, Row
from qapbench.solvers.accelerator import MAX_BATCH_BYTES, BatchLimits

_LOG_SECONDS = 30  # between lines, where stderr is not a terminal


@dataclass(frozen=True)
class Pool:
    """Where records are computed. No setting here changes a record."""

    workers: int | None = None  # local CPU processes; by default one per core
    scheduler: str | None = None  # a Dask scheduler's address, whose workers then do the work
    batch: int | None = None  # batch all runs, at most so many at once; see docs/gpu.md

    def computed(self, records: Sequence[Record]) -> Iterator[tuple[str, list[Row]]]:
        """Each task's kind of record and its rows, as they finish."""
        if not records:
            return
        tasks = plan.tasks(records)
        core_count = whole_number(
            "workers", joblib.cpu_count() if self.workers is None else self.workers, 1, 1024
        )
        with open_executor(min(core_count, len(tasks)), self.scheduler) as executor, ExitStack() as stack:
            schedule = BatchSchedule()
            if batchable := select_batchable_records(records, None if self.batch else core_count):
                gpu_executor, gpu_memory = stack.enter_context(open_gpu_executor(executor))
                if gpu_memory or self.batch:
                    limits = BatchLimits(gpu_memory or MAX_BATCH_BYTES, core_count, self.batch)
                    schedule.submit_batches(batchable, limits, gpu_executor)
                    batched = {record.key for group in schedule.groups for record in group}
                    tasks = plan.tasks(record for record in records if record.key not in batched)
                else:
                    stack.close()
            # Instances travel with their task, so that a cluster's workers need no files and no network.
            calls = schedule.merge_calls((_compute, task, _instances(task)) for task in tasks)
            yield from _with_progress(
                executor.map_unordered(operator.call, calls), len(tasks) + len(schedule.groups)
            )


def _instances(task: Sequence[Record]) -> dict[str, Instance]:
    return {key: entry.load() for key, entry in {record.entry.hash: record.entry for record in task}.items()}


def _compute(task: Sequence[Any], instances: dict[str, Instance]) -> tuple[str, list[Row]]:
    enable_compilation_cache()
    results = task[0].results(task, [instances[record.entry.hash] for record in task])
    return task[0].kind, [record.row(result) for record, result in zip(task, results, strict=True)]


def _with_progress(results: Iterator, count: int) -> Iterator:
    console, started = Console(stderr=True), time.monotonic()
    logged = started
    with Progress(BarColumn(), "{task.description}", console=console, disable=not console.is_terminal) as bar:
        line = bar.add_task(f"0 of {count} tasks", total=count)
        for done, result in enumerate(results, 1):
            yield result
            now = time.monotonic()
            left = timedelta(seconds=round((now - started) * (count - done) / done))
            status = f"{done} of {count} tasks, about {left} left"
            bar.update(line, completed=done, description=status)
            if not console.is_terminal and now - logged >= _LOG_SECONDS:
                console.print(status)
                logged = now
