"""Write the board: README.md, an index.html that needs no other file, and the score files for DVC."""

import base64
import hashlib
from typing import Any

import pandas as pd

from qapbench.dataset.manifest import UNITS
from qapbench.dataset.text import render, write_text
from qapbench.scoring import page_figures
from qapbench.scoring.board import cells, ranking, sections
from qapbench.scoring.outputs import delete_obsolete_outputs
from qapbench.scoring.score_files import format_metrics_json, format_scores_csv
from qapbench.scoring.submissions import Store
from qapbench.scoring.task import Task

_LEGEND = {
    "hvrd": "The mean shortfall from the best hypervolume of any run, after paying for features where the "
    "scenario charges for them. Lower is better, and it decides the rank.",
    "tie": "A group is consecutive in rank, and ends before the first entry that an unadjusted paired test "
    "at 5% separates from its leader. It claims nothing about later entries. For significance, read p.",
    "p": "The Holm-adjusted p-value of a paired test against the board's leader. Below 0.05, the entry is "
    "significantly worse than the leader.",
    "accuracy": "The share of instances on which only best solvers were recommended, leaving out those on "
    "which all solvers tie.",
    "gap closed": "0 for the best fixed solver and 1 for the oracle.",
    "[ ]": "95% bootstrap intervals.",
    "CPU s": "What the selector took to train and predict, over all folds.",
    "verified": "Whether it was scored confined, out of the labels' reach. The oracles and predictions made "
    "elsewhere may have seen the labels, and have no rank.",
}


def write_board(store: Store) -> None:
    """Write leaderboard/README.md, index.html and the score files. The same results give the same bytes."""
    rows = ranking(store)
    content = sections(store, rows, describe=True)
    for section in content:
        section["rows"] = [row for row in rows if row["scenario"] == section["name"]]
        section["figures"] = _figures(store.task(section["name"]), section["rows"])
    script = render("scoring/page.js.j2")
    values = {
        "sections": content,
        "legend": _LEGEND,
        "cells": cells,
        "frame": page_figures,
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    texts = {  # all are rendered before any is written, so that a failure leaves the old set
        "README.md": render("scoring/board.md.j2", **values),
        "index.html": render("scoring/board.html.j2", **values),
        "metrics.json": format_metrics_json(rows),
        "scores.csv": format_scores_csv(rows),
    }
    delete_obsolete_outputs(store)
    for file_name, text in texts.items():
        write_text(store.folder / file_name, text)


def _figures(task: Task, rows: list[dict[str, Any]]) -> dict[str, page_figures.Figure]:
    """Like the scores, the figures cover the tested instances."""
    unit, tested = UNITS[task.scenario.track], task.tested
    features = task.table(task.info.features)[tested].reset_index(drop=True)
    curves = pd.DataFrame(task.hvrd[tested].mean(axis=0).T, task.info.checkpoints, task.solvers)
    curves = curves.loc[task.info.common_budgets]  # the other points are interpolated
    trusted = [row for row in rows if row["rank"] or row["kind"] != "submission"]
    return {
        "cost": page_figures.score_against_cost(trusted, unit),
        "map": page_figures.instance_map(task.name[tested].tolist(), features, task.performance[tested]),
        "anytime": page_figures.anytime(curves, unit + " per facility" * task.info.per_facility),
    }
