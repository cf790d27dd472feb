"""A scenario as CSV files, each with a row per instance in the same order."""

import re
from typing import Any

import pandas as pd

from qapbench.exports.tables import Tables


def files(tables: Tables) -> dict[str, str]:
    """The text of each file, by its name."""
    members = [(feature, group) for group, features in tables.groups.items() for feature in features]
    frames = {
        "instances": tables.instances,
        "features": tables.features,
        "feature_costs": tables.feature_costs,
        "feature_groups": pd.DataFrame(members, columns=["feature", "group"]).set_index("feature"),
        **tables.performance,
    }
    return {
        f"{name}.csv": frame.reset_index()
        .map(_inert)
        .rename(columns=_inert)
        .to_csv(index=False, lineterminator="\n")
        for name, frame in frames.items()
    }


def _inert(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-]", cell) else cell
