"""Assemble a required run from stored runs that have other checkpoints, so that only new ones are measured.

A run's key includes its checkpoints, which change with the scenarios' budgets. Its trajectory does not.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from qapbench.measure.records import Record, Row, RunRecord
from qapbench.measure.store import RunSchedule, Store


class Resolution(NamedTuple):
    """How the required records map to the store."""

    sources: list[Sequence[Record]]  # per required record, the records that hold its values
    stored: list[Record]  # the sources that are in the store
    missing: list[Record]  # the sources that must be computed


def resolve_records(store: Store, records: Sequence[Record]) -> Resolution:
    """Find the sources of each of `records`. A record that is stored, or wholly new, is its own source."""
    stored_keys = store.keys()
    unmatched = [
        record for record in records if isinstance(record, RunRecord) and record.key not in stored_keys
    ]
    schedules = store.read_run_schedules({record.entry.hash for record in unmatched}) if unmatched else {}
    run_sources: dict[str, Sequence[Record]] = {
        record.key: _list_sources(record, schedules.get((record.entry.hash, record.name), ()), stored_keys)
        for record in unmatched
    }
    sources = [run_sources.get(record.key, [record]) for record in records]
    flattened = [source for group in sources for source in group]
    return Resolution(
        sources,
        stored=[source for source in flattened if source.key in stored_keys],
        missing=[source for source in flattened if source.key not in stored_keys],
    )


def _list_sources(
    record: RunRecord, schedules: Iterable[RunSchedule], stored_keys: Collection[str]
) -> list[RunRecord]:
    """The stored runs that hold checkpoints of `record`, then one run for the remaining checkpoints."""
    budget_dependent = record.choice.solver.budget_dependent
    remaining, sources = set(record.checkpoints), []
    for budget, checkpoints in sorted(schedules, reverse=True):
        if budget_dependent and budget != record.budget:
            continue
        # Only a run that ends at the budget has the final permutation or front.
        covered = {point for point in checkpoints if point != record.budget or point == checkpoints[-1]}
        if remaining & covered:
            candidate = replace(record, checkpoints=checkpoints, scheduled_budget=budget)
            if candidate.key in stored_keys:
                sources.append(candidate)
                remaining -= covered
    if remaining:
        scheduled_budget = record.budget if budget_dependent else None
        sources.append(
            replace(record, checkpoints=tuple(sorted(remaining)), scheduled_budget=scheduled_budget)
        )
    return sources


def merge_run_rows(record: RunRecord, source_rows: Sequence[Row]) -> Row:
    """The row that computing `record` would store, from the rows of its sources."""
    final_row = next(row for row in source_rows if row["checkpoints"][-1] == record.budget)
    merged = final_row | {"key": record.key, "checkpoints": list(record.checkpoints)}
    for column in ("hypervolume", "cost"):
        if final_row[column] is not None:
            values = {
                point: value
                for row in source_rows
                for point, value in zip(row["checkpoints"], row[column], strict=True)
            }
            merged[column] = [values[point] for point in record.checkpoints]
    return merged
