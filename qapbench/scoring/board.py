"""The ranking, from the stored results that are current."""

import sys
from typing import Any

import numpy as np

from qapbench.dataset.manifest import UNITS
from qapbench.scoring.submissions import Store, Submission
from qapbench.scoring.ties import compute_leader_p_values, tie_groups

_VALIDATION = {
    "random-folds": "Ten fixed random folds.",
    "group-folds": "Folds that hold out whole groups of related families; intervals resample groups.",
    "extrapolate": "Trained on n <= {n} and tested on n > {n}.",
}
_BASELINES = {
    "fixed": "The same solver on every instance.",
    "oracle": "The best solver in hindsight, luck in the runs included.",
    "ceiling": "An oracle that chooses on half of the seeds and is scored on the others. It can be beaten.",
}


def ranking(store: Store) -> list[dict[str, Any]]:
    """The rows of every scenario, from the results that are current and the baselines."""
    entries: dict[str, list[dict[str, Any]]] = {name: [] for name in store.scenarios}
    stale = []
    for submission in store.submissions():
        results = store.results(submission)
        if len(results) < len(store.entered(submission)):
            stale.append(submission.name)
        for name, result in results.items():
            if "scores" in result:
                entries[name].append(entry(submission, result))
    for reason in store.unreadable:
        print(f"left out: {reason}", file=sys.stderr)
    if stale:
        print(f"left out until `qapbench score` brings them up to date: {', '.join(stale)}", file=sys.stderr)
    rows = []
    for name, baselines in store.baselines.items():
        if baselines["outcomes"]:
            rows += ranked(name, entries[name] + baseline_entries(baselines["outcomes"], baselines["run"]))
        else:
            print(f"the dataset is too small to train and test on {name}", file=sys.stderr)
    return rows


def entry(submission: Submission, result: dict[str, Any]) -> dict[str, Any]:
    """A submission's result as `ranked` takes it."""
    about = {"selector": submission.name, "kind": "submission", "description": submission.description}
    return about | result["scores"] | result["run"] | {"losses": result["losses"]}


def baseline_entries(outcomes: dict[str, Any], run: dict[str, Any]) -> list[dict[str, Any]]:
    """The baselines' outcomes as `ranked` takes them."""
    kinds = {name: name if name in _BASELINES else "fixed" for name in outcomes}
    return [
        {"selector": name, "kind": kind, "description": _BASELINES[kind], **outcomes[name]["scores"], **run}
        | {"losses": outcomes[name]["losses"]}
        for name, kind in kinds.items()
    ]


def ranked(scenario: str, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One scenario's rows, lowest hvrd first. Equal hvrd shares a rank.

    The oracle, the ceiling and predictions made elsewhere may have seen the labels, so their `rank`,
    `tie_group` and `p_value` are None. `p_value` is Holm-adjusted and against the leader, whose own is None.
    """
    rows = [
        {"scenario": scenario, "rank": None, "tie_group": None, "p_value": None, **row} for row in entries
    ]
    rows.sort(key=lambda row: (row["hvrd"], row["selector"]))
    losses = {row["selector"]: row.pop("losses").split() for row in rows}
    rivals = [row for row in rows if row["kind"] == "fixed" or row["isolation"] is not None]
    rival_losses = np.array([losses[row["selector"]] for row in rivals], dtype=float)
    for row, p_value in zip(rivals[1:], compute_leader_p_values(rival_losses).tolist(), strict=True):
        row["p_value"] = p_value
    for row, group in zip(rivals, tie_groups(rival_losses), strict=True):
        row.update(rank=1 + sum(other["hvrd"] < row["hvrd"] for other in rivals), tie_group=group)
    return rows


def summary(store: Store, name: str) -> str:
    """What a scenario's figures rest on."""
    scenario = store.scenarios[name]
    validation = _VALIDATION[scenario.validation].format(n=scenario.largest_training_n)
    charge = "deducted from the budget" if scenario.charge_features else "shown only"
    groups = ", ".join(scenario.feature_groups) or "none"
    origin = f"Release {store.manifest.release}" if store.manifest.release else "Your own dataset"
    extent = store.manifest.extent(scenario.track, scenario.budget)
    return (
        f"{origin}: {extent} {validation} "
        f"Feature groups: {groups}; their cost in {UNITS[scenario.track]} is {charge}."
    )


def cells(row: dict[str, Any]) -> dict[str, str]:
    """One row of scores as it is shown."""

    def shown(metric: str, style: str) -> str:
        value, interval = row[metric], row.get(f"{metric}_interval")
        if value is None:
            return "n/a"
        return f"{value:{style}}" + (f" [{interval[0]:{style}}, {interval[1]:{style}}]" if interval else "")

    return {
        "hvrd": shown("hvrd", ".3g"),
        "accuracy": shown("recommendation_accuracy", ".2f"),
        "gap closed": shown("gap_closed", ".2f"),
        **({"p": _format_p_value(row["p_value"])} if "p_value" in row else {}),
        "feature cost": f"{row['mean_feature_cost']:,.0f}",
        "CPU s": "" if row["cpu_seconds"] is None else f"{row['cpu_seconds']:,.1f}",
        "verified": "" if row.get("kind") in ("oracle", "ceiling") else "yes" if row["verified"] else "no",
    }


def _format_p_value(p_value: float | None) -> str:
    return "" if p_value is None else f"{p_value:.3g}"


def standing(row: dict[str, Any]) -> dict[str, Any]:
    """The cells that begin a row of a ranking."""
    return {"rank": row["rank"] or "", "tie": row["tie_group"] or "", "selector": row["selector"]}


def family_table(rows: list[dict[str, Any]]) -> list[dict[str, str]]:
    """The hvrd of one scenario's rows, with a line per family and a column per selector."""
    return [
        {"(family)": family["family"], "(instances)": f"{family['instances']:,}"}
        | {row["selector"]: f"{row['families'][index]['hvrd']:.3g}" for row in rows}
        for index, family in enumerate(rows[0]["families"])
    ]


def sections(store: Store, rows: list[dict[str, Any]], *, describe: bool) -> list[dict[str, Any]]:
    """For each scenario that `rows` rank: its name, its summary, its table and its table per family."""
    found = []
    for name in dict.fromkeys(row["scenario"] for row in rows):
        own = [row for row in rows if row["scenario"] == name]
        table = [
            standing(row) | cells(row) | ({"description": row["description"]} if describe else {})
            for row in own
        ]
        tested = "Tested on {instances:,} instances, with all solvers tied on {tied_instances:,}.".format(
            **own[0]
        )
        found.append(
            {
                "name": name,
                "summary": f"{summary(store, name)} {tested}",
                "table": table,
                "families": family_table(own),
            }
        )
    return found
