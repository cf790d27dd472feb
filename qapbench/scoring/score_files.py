"""The ranking as metrics.json and scores.csv, which `dvc metrics` and `dvc plots` read.

They hold no CPU times or library versions, so equal scores give equal bytes.
"""

import json
from typing import Any

from qapbench.scoring.predictions import as_csv

# `outputs` recognizes both files by their leading keys.
_METRICS = (
    "hvrd",
    "gap_closed",
    "recommendation_accuracy",
    "mean_feature_cost",
    "rank",
    "tie_group",
    "p_value",
)
_COLUMNS = ("scenario", "selector", "kind", *_METRICS)


def format_metrics_json(rows: list[dict[str, Any]]) -> str:
    """Format ranking `rows` as scenario -> entry -> metric -> value, omitting undefined values."""
    metrics: dict[str, dict[str, dict[str, float]]] = {}
    for row in sorted(rows, key=lambda row: (row["scenario"], row["selector"])):
        values = {key: row[key] for key in _METRICS if row[key] is not None}
        metrics.setdefault(row["scenario"], {})[row["selector"]] = values
    return json.dumps(metrics, indent=2, allow_nan=False) + "\n"


def format_scores_csv(rows: list[dict[str, Any]]) -> str:
    """Format ranking `rows` as CSV, with an empty cell for an undefined value."""
    return as_csv([_COLUMNS, *([row[key] for key in _COLUMNS] for row in rows)])
