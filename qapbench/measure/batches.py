"""Measuring runs in batches on a GPU, while CPU workers compute hypervolumes and all other records."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, as_completed
from functools import cache
from typing import Any

from qapbench.compilation_cache import enable_compilation_cache
from qapbench.corpus import Entry
from qapbench.measure.records import Record, Row, RunRecord
from qapbench.solvers import accelerator
from qapbench.solvers.accelerator import BatchLimits, JobGroup
from qapbench.solvers.batched import BatchResult
from qapbench.solvers.registry import Choice

RecordGroup = list[RunRecord]  # records that differ only in their seeds
Call = tuple[Any, ...]  # a function that returns a kind of record and its rows, then its arguments


def select_batchable_records(records: Sequence[Record], core_count: int | None) -> list[RunRecord]:
    """The runs of each solver that has enough work for a GPU; with no `core_count`, all runs."""
    by_solver: dict[Choice, list[RunRecord]] = defaultdict(list)
    for record in records:
        if isinstance(record, RunRecord):
            by_solver[record.choice].append(record)
    selected = []
    for choice, runs in by_solver.items():
        work, n = sum(run.checkpoints[-1] for run in runs), max(run.entry.n for run in runs)
        if core_count is None or accelerator.may_gain_from_gpu(choice.solver, work, n, core_count):
            selected += runs
    return selected


class BatchSchedule:
    """Batches under way, each a list of record groups."""

    def __init__(self) -> None:
        self.groups: list[RecordGroup] = []
        self._batches: dict[Future, list[tuple[RecordGroup, JobGroup]]] = {}

    def submit_batches(
        self, records: Sequence[RunRecord], limits: BatchLimits, gpu_executor: Executor
    ) -> None:
        """Start the batches that `limits` call for. They may leave some of `records` out."""
        load_instance = cache(Entry.load)
        grouped: dict[Choice, dict[tuple, RecordGroup]] = defaultdict(lambda: defaultdict(list))
        for record in records:
            grouped[record.choice][record.entry.hash, record.checkpoints, record.budget].append(record)
        for choice, by_instance in grouped.items():
            groups = list(by_instance.values())
            jobs = [[record.create_job(load_instance(record.entry)) for record in group] for group in groups]
            for indices in accelerator.plan_batches(choice.solver, jobs, limits):
                future = gpu_executor.submit(_run_batch, choice, [jobs[i] for i in indices])
                self._batches[future] = [(groups[i], jobs[i]) for i in indices]
                self.groups += [groups[i] for i in indices]

    def merge_calls(self, other_calls: Iterator[Call]) -> Iterator[Call]:
        """`other_calls`, and as soon as a batch ends, one call per group that turns its results into rows."""
        for call in other_calls:
            yield call
            for future in [future for future in self._batches if future.done()]:
                yield from self._pop_calls(future)
        for future in as_completed(list(self._batches)):
            yield from self._pop_calls(future)

    def _pop_calls(self, future: Future) -> Iterator[Call]:
        backend, results = future.result()
        for (records, jobs), result in zip(self._batches.pop(future), results, strict=True):
            yield _create_rows, records, jobs, result, backend


def _run_batch(choice: Choice, groups: Sequence[JobGroup]) -> tuple[str, list[BatchResult]]:
    enable_compilation_cache()
    batch = accelerator.compile_batch(choice.solver, groups)
    return batch.device.platform, batch.run()


def _create_rows(
    records: RecordGroup, jobs: JobGroup, result: BatchResult, backend: str
) -> tuple[str, list[Row]]:
    runs = accelerator.collect_runs(jobs, result)
    columns = (RunRecord.compute_columns(job.instance, run) for job, run in zip(jobs, runs, strict=True))
    return RunRecord.kind, [record.row(part, backend) for record, part in zip(records, columns, strict=True)]
