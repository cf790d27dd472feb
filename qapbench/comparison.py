"""Runs made outside qapbench: their true costs, and how they compare with the portfolio's."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qapbench import corpus
from qapbench.dataset import labels
from qapbench.dataset.manifest import read_manifest
from qapbench.dataset.output import reject_foreign_files
from qapbench.dataset.read import TrackData, last_reached, read_track
from qapbench.dataset.significance import compare_samples
from qapbench.dataset.text import write_text
from qapbench.errors import UserError, located, nearest, whole_number
from qapbench.formats import read_permutation, read_rows, text_of
from qapbench.kernels import cost
from qapbench.params import read_params
from qapbench.solvers.population import SIZE

COLUMNS = ("instance", "seed", "budget", "permutation")
RESULT_COLUMNS = ("instance", "self_reported_budget", "hash", "seed", "hypervolume", "cost")


class Imported(NamedTuple):
    """One instance's runs. Several permutations under one seed are that run's front."""

    budget: int
    permutations: dict[int, list[np.ndarray]]  # by seed


def import_runs(root: Path, path: Path, name: str) -> list[dict[str, Any]]:
    """Evaluate the runs in a CSV file, keep them as imported/`name`.csv, and compare them per instance."""
    params, manifest = read_params(root), read_manifest(root)
    taken = {solver for info in manifest.tracks.values() for solver in info.solvers}
    if name in taken or not re.fullmatch(r"\w[\w-]*", name):
        raise UserError(f"{name!r} is in the portfolio, or is not a plain word; choose another --name")
    target = root / "imported" / f"{name}.csv"
    if target.exists() and target.samefile(path):
        raise UserError(f"the result would replace {path}; choose another --name")
    if not _is_result_file(target):
        reject_foreign_files([target])
    entries = {entry.name: entry for track in params.tracks for entry in corpus.entries(root, params, track)}
    imported = _read(path, entries)
    tracks = {entries[key].track for key in imported}
    data = {track: read_track(root, manifest, track) for track in tracks}
    stored, compared = [], []
    for key, (budget, runs) in imported.items():
        instance = entries[key].load()
        costs = {seed: cost(instance, permutations) for seed, permutations in runs.items()}
        volumes = {seed: instance.hypervolume(front) for seed, front in costs.items()}
        about = {"instance": key, "self_reported_budget": budget}
        stored += [
            {**about, "hash": instance.hash, "seed": seed, "hypervolume": volumes[seed]}
            | {"cost": costs[seed].min() if instance.m == 1 else None}
            for seed in runs
        ]
        own = np.array(list(volumes.values()))
        compared.append(about | _compared(data[instance.track], entries[key], name, budget, own))
    table = pd.DataFrame(stored, columns=RESULT_COLUMNS, dtype=object)
    write_text(target, table.to_csv(index=False, lineterminator="\n"))
    return compared


def _is_result_file(path: Path) -> bool:
    """Whether `path` has the header that `import_runs` writes."""
    return path.is_file() and path.read_bytes().splitlines()[:1] == [",".join(RESULT_COLUMNS).encode()]


def _compared(
    data: TrackData, entry: corpus.Entry, name: str, budget: int, own: np.ndarray
) -> dict[str, Any]:
    """The portfolio is read at its largest common budget within `budget`, and hv* counts the new runs too."""
    rows = np.flatnonzero(data.instances["hash"] == entry.hash)
    if not len(rows):
        raise UserError(f"dataset/ lacks {entry.name}; run `dvc repro`")
    scale = int(data.scale[rows[0]])
    reached = data.info.common_budgets[last_reached(data.info.common_budgets, budget / scale)]
    instance_data = data.take(rows[:1], data.solvers)
    theirs = dict(zip(data.solvers, instance_data.at(reached)[0], strict=True))
    top = np.maximum(instance_data.top(reached), own.max())
    level = labels.SIGNIFICANCE / len(theirs)
    outcomes = {solver: compare_samples(own, runs, level) for solver, runs in theirs.items()}
    return {
        "runs": len(own),
        "portfolio_budget": reached * scale,
        "hvrd": {
            solver: labels.mean_hvrd(runs[None, None], top).item()
            for solver, runs in ({name: own} | theirs).items()
        },
        "beats": [solver for solver, outcome in outcomes.items() if outcome > 0],
        "beaten_by": [solver for solver, outcome in outcomes.items() if outcome < 0],
    }


def _read(path: Path, entries: dict[str, corpus.Entry]) -> dict[str, Imported]:
    text = text_of(path)
    imported: dict[str, Imported] = {}
    with located(path):
        rows = list(read_rows(text, COLUMNS))
    for line, row in rows:
        key, seed, budget, permutation = (row[column] for column in COLUMNS)
        try:
            if key not in entries:
                raise UserError(
                    f"the train and test splits have no instance {key!r}; {nearest(key, entries)}see dataset/"
                )
            spent = _whole("budget", budget, 1)
            runs = imported.setdefault(key, Imported(spent, defaultdict(list)))
            if runs.budget != spent:
                raise UserError(f"the runs on {key} state two budgets; import each under its own name")
            front = runs.permutations[_whole("seed", seed, -(2**53))]
            if front and entries[key].m == 1:
                raise UserError(f"seed {seed} comes twice for {key}; a QAP run is one permutation")
            if len(front) == SIZE:  # more points have more hypervolume, whatever the solver
                raise UserError(
                    f"seed {seed} of {key} has over {SIZE} solutions, the portfolio's limit; thin them"
                )
            front.append(read_permutation(permutation, entries[key].n))
        except ValueError as error:
            raise UserError(f"{path}, line {line}: {error}") from None
    if not imported:
        raise UserError(f"{path} holds no runs")
    return imported


def _whole(what: str, cell: str, least: int) -> int:
    """Such as 12000, 12000.0 or 1.2e4. In 12.000 the point may be a thousands separator."""
    if not re.fullmatch(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?", cell) or re.fullmatch(r"\d{1,3}\.\d{3}", cell):
        raise UserError(f"{what} must be a whole number with no thousands separator, not {cell!r}")
    return whole_number(what, float(cell), least, 2**53)
