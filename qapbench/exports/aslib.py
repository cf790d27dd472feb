"""A scenario in the format of ASlib (Bischl et al., 2016), as format.md of coseal/aslib-spec defines it."""

import math
from typing import Any

import arff
import pandas as pd
import yaml

from qapbench.dataset.text import settings
from qapbench.errors import UserError
from qapbench.exports.tables import Tables

_RUN_STATES = ["ok", "timeout", "memout", "not_applicable", "crash", "other"]
_STEP_STATES = ["ok", "timeout", "memout", "presolved", "crash", "unknown", "other"]


def files(tables: Tables) -> dict[str, str]:
    """The text of each file, by its name."""
    for name in (tables.name, *tables.instances.index, *tables.info.solvers):
        if not name.isascii():
            raise UserError(f"ASlib takes only ASCII names, and {name!r} is not one; use --format csv")
    steps = _steps(tables)
    undefined = pd.DataFrame(
        {step: tables.features[about["provides"]].isna().any(axis=1) for step, about in steps.items()}
    )
    states = undefined.map(lambda failed: "other" if failed else "ok")
    frames = {
        "algorithm_runs": _runs(tables),
        "feature_values": tables.features,
        "feature_runstatus": states.astype(pd.CategoricalDtype(_STEP_STATES)),
        "feature_costs": tables.feature_costs.reindex(columns=list(steps), fill_value=0),
        "cv": tables.instances[["fold"]],
    }
    description = yaml.safe_dump(_description(tables, steps), sort_keys=False)
    # In YAML 1.1, which ASlib's R package reads, a bare n means false. PyYAML does not quote it.
    return {"description.txt": description.replace("- n\n", "- 'n'\n")} | {
        f"{name}.arff": _arff(f"{name.upper()}_{_identifier(tables)}", frame)
        for name, frame in frames.items()
    }


def _identifier(tables: Tables) -> str:
    return f"QAPBENCH-{tables.name.upper()}"


def _steps(tables: Tables) -> dict[str, dict[str, list[str]]]:
    """A step per feature group, and a free one that depends on it for each feature with missing values.

    ASlib allows no missing value in a step that succeeded, and no value at all in one that did not. Left in
    its group's step, one undefined feature would take the others with it.
    """
    steps, has_gaps = {}, tables.features.isna().any()
    for group, features in tables.groups.items():
        steps[group] = {"provides": [name for name in features if not has_gaps[name]]}
        for name in features:
            if has_gaps[name]:
                steps[f"{group}.{name}"] = {"requires": [group], "provides": [name]}
    return steps


def _description(tables: Tables, steps: dict[str, dict[str, list[str]]]) -> dict[str, Any]:
    # Readers take a value above the cutoff for a timeout, and some cannot read "?". hvrd is at most 1.
    cutoff = 1 + math.ceil(max(tables.instances["budget"].max(), tables.feature_costs.sum(axis=1).max()))
    sampled = {group for group in tables.groups if tables.info.feature_groups[group]["parameters"]}
    stochastic = [name for group, names in tables.groups.items() if group in sampled for name in names]
    return {
        "scenario_id": _identifier(tables),
        "performance_measures": list(tables.performance),
        "maximize": [False] * len(tables.performance),
        "performance_type": ["solution_quality"] * len(tables.performance),
        "algorithm_cutoff_time": cutoff,
        "algorithm_cutoff_memory": "?",
        "features_cutoff_time": cutoff,
        "features_cutoff_memory": "?",
        "algorithm_features_cutoff_time": "?",
        "algorithm_features_cutoff_memory": "?",
        "number_of_feature_steps": len(steps),
        "feature_steps": steps,
        "default_steps": list(steps),
        "features_deterministic": [name for name in tables.features if name not in stochastic],
        "features_stochastic": stochastic,
        "algorithm_features_deterministic": [],
        "algorithm_features_stochastic": [],
        "metainfo_algorithms": {
            name: {
                "configuration": settings(solver["parameters"]),
                "deterministic": False,
                "version": str(solver["revision"]),
            }
            for name, solver in tables.info.solvers.items()
        },
    }


def _runs(tables: Tables) -> pd.DataFrame:
    """Each solver's mean as the only repetition: readers disagree on how to combine several."""
    stacked = {measure: frame.stack() for measure, frame in tables.performance.items()}
    runs = pd.DataFrame(stacked).rename_axis(["instance", "algorithm"]).reset_index("algorithm")
    return runs.assign(runstatus=pd.Categorical(["ok"] * len(runs), _RUN_STATES))


def _arff(relation: str, frame: pd.DataFrame) -> str:
    """`frame` behind the two columns that every file starts with. NaN becomes "?"."""
    frame = frame.assign(repetition=1)[["repetition", *frame]].reset_index(names="instance_id")
    attributes = [(name, _type(column)) for name, column in frame.items()]
    return arff.dumps({"relation": relation, "attributes": attributes, "data": frame.to_numpy().tolist()})


def _type(column: pd.Series) -> str | list[str]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return list(column.cat.categories)
    return "NUMERIC" if pd.api.types.is_numeric_dtype(column) else "STRING"
