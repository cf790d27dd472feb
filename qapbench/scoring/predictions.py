"""Predictions made elsewhere: a CSV file with a row per scenario and instance."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qapbench.errors import UserError, located, nearest
from qapbench.formats import read_rows
from qapbench.scoring.task import Task

COLUMNS = ("scenario", "instance", "solver", "feature_groups")


class Prediction(NamedTuple):
    """One row. Without a column for them, `groups` is None, and all that are offered are charged."""

    line: int
    instance: str
    solvers: list[str]
    groups: list[str] | None


def template(name: str, task: Task) -> list[dict[str, Any]]:
    """The rows to fill in. A row may be predicted from all instances but the rows of its fold."""
    offered = " ".join(task.info.features)
    return [
        {"scenario": name, "instance": instance, "fold": fold, "solver": "", "feature_groups": offered}
        for fold, (_, test) in enumerate(task.splits, start=1)
        for instance in sorted(task.name[test].tolist())
    ]


def as_csv(rows: Iterable[Iterable[Any]]) -> str:
    """Rows of cells as text."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def parse(text: str, scenarios: Sequence[str] = ()) -> dict[str, list[Prediction]]:
    """The rows by scenario. A file with no such column is for `scenarios`."""
    found: dict[str, list[Prediction]] = {}
    for line, row in read_rows(text, ("instance", "solver")):
        if "scenario" not in row and not scenarios:
            raise UserError("it has no column `scenario`; add one, or give --scenario")
        groups = _names(row["feature_groups"]) if "feature_groups" in row else None
        for name in [row["scenario"]] if "scenario" in row else dict.fromkeys(scenarios):
            found.setdefault(name, []).append(
                Prediction(line, row["instance"], _names(row["solver"]), groups)
            )
    if not found:
        raise UserError("it holds no predictions")
    return found


def _names(cell: str) -> list[str]:
    return re.findall(r"[^\s,;+|\[\]{}()'\"]+", cell)


def choices(rows: list[Prediction], task: Task) -> tuple[list[str], np.ndarray]:
    """The feature groups to charge for, and an (instances, solvers) mask that answers every test row."""
    index = {name: number for number, name in enumerate(task.name.tolist())}
    chosen, offered, used = np.zeros(task.performance.shape, dtype=bool), list(task.info.features), set()
    spelling = {solver.lower(): solver for solver in task.solvers}
    for line, instance, typed, groups in rows:
        solvers = [name if name in task.solvers else spelling.get(name.lower(), name) for name in typed]
        groups = offered if groups is None else groups
        for what, given, known in (("solver", solvers, task.solvers), ("feature group", groups, offered)):
            if unknown := [name for name in given if name not in known]:
                raise UserError(f"line {line}: it offers no {what} {unknown[0]!r}, only {', '.join(known)}")
        if instance not in index:
            raise UserError(
                f"line {line}: it has no instance {instance!r}; {nearest(instance, index)}".strip("; ")
            )
        if chosen[index[instance]].any():
            raise UserError(f"line {line}: {instance} comes twice; put several solvers in one cell")
        if not solvers and task.tested[index[instance]]:
            raise UserError(f"line {line}: {instance} has no solver")
        chosen[index[instance]] = np.isin(task.solvers, solvers)
        used |= set(groups)
    if len(absent := task.name[task.tested & ~chosen.any(axis=1)]):
        raise UserError(f"{len(absent):,} of its test instances have no row, such as {min(absent.tolist())}")
    return [group for group in offered if group in used], chosen


def canonical(found: dict[str, list[Prediction]], tasks: dict[str, Task]) -> bytes:
    """The file as it is stored: the same bytes however it was laid out."""
    rows: list[Sequence[str]] = [COLUMNS]
    for name, task in tasks.items():
        with located(f"on scenario {name}"):
            groups, chosen = choices(found[name], task)
        rows += sorted(
            (name, task.name[row], " ".join(np.array(task.solvers)[chosen[row]]), " ".join(groups))
            for row in np.flatnonzero(task.tested)
        )
    return as_csv(rows).encode()
