"""A private test set, generated from a secret seed and measured in a folder outside the checkout."""

import hmac
import json
import secrets
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from qapbench.dataset.output import contains_marker, replace_output_files
from qapbench.dataset.publish import publish
from qapbench.dataset.text import write_text
from qapbench.errors import UserError
from qapbench.files import exclusive
from qapbench.formats import text_of
from qapbench.instance import Instance
from qapbench.measure import Pool, collect, measure, plan
from qapbench.params import Params, TrackName, read_params
from qapbench.scoring import board
from qapbench.scoring.isolation import Limits
from qapbench.scoring.scorer import Scorer
from qapbench.scoring.stored import read_cached
from qapbench.scoring.submissions import Store
from qapbench.scoring.task import Task
from qapbench.scoring.verification import require_confinement

_SHORTEST_SECRET = 16
_FAILURE_LOG = "failures.txt"
_FILE_INDEX = "build/holdout-files.json"  # the files that `_prepare` wrote


class _Joined(Store):
    """The checkout's submissions, on tasks that train on its instances and test on the private ones."""

    def __init__(self, public: Store, private: Store) -> None:
        super().__init__(public.root)
        self.parts, self.scenarios = (public, private), private.scenarios
        self.hidden = [*public.hidden, private.root]

    def task(self, scenario: str) -> Task:
        return joined(*(part.task(scenario) for part in self.parts))

    def matrices(self, scenario: str) -> list[Instance]:
        return [instance for part in self.parts for instance in part.matrices(scenario)]

    def provenance(self, selector_hash: str | None, scenario: str) -> dict[str, Any]:
        private_hash = self.parts[1].provenance(None, scenario)["dataset_hash"]
        return super().provenance(selector_hash, scenario) | {"holdout_hash": private_hash}


def joined(public: Task, private: Task) -> Task:
    """Train on `public` and test on `private`, holding out sizes or groups if the scenario does."""
    if private.info.model_copy(update={"instances": public.info.instances}) != public.info:
        raise UserError("dataset/ was not measured with the present params.yaml and code; run `dvc repro`")
    if np.isin(private.hash, public.hash).any():
        raise UserError("a private instance is also a published one; use another secret")
    public = replace(public, tested=np.zeros_like(public.tested))
    private = replace(private, trains=np.zeros_like(private.trains))
    if private.scenario.validation == "random-folds":
        private = replace(private, fold=np.full_like(private.fold, -1))
    arrays: dict[str, Any] = {
        key: np.concatenate([own, getattr(private, key)]) for key, own in public.arrays().items()
    }
    return replace(public, **arrays)


def holdout(
    root: Path, folder: Path, count: int, scenarios: list[str], pool: Pool, limits: Limits
) -> list[dict[str, Any]]:
    """Measure `count` private instances per generated family, and rank the board's entries on them."""
    public, folder = Store(root), folder.expanduser().resolve()
    public.check_scenarios(scenarios)
    require_confinement()
    if folder.is_relative_to(root.resolve()) or root.resolve().is_relative_to(folder):
        raise UserError(f"{folder} would hold the secret, so it must lie apart from the checkout")
    secret = _secret(folder)
    with exclusive(folder / "holdout"):
        params = _prepare(root, folder, secret, count, scenarios)
        measure(folder, params, pool)
        publish(folder, {track: collect(folder, params, track) for track in params.tracks})
        store = _Joined(public, Store(folder))
        names = [name for name in store.scenarios if name in (scenarios or store.scenarios)]
        entries = _entries(store, names, limits, folder / _FAILURE_LOG)
    published = {(row["scenario"], row["selector"]): row for row in board.ranking(public)}
    return [
        row
        | {
            f"public_{key}": published.get((name, row["selector"]), {}).get(key)
            for key in ("hvrd", "gap_closed")
        }
        for name, own in entries.items()
        for row in board.ranked(name, own)
    ]


def _secret(folder: Path) -> str:
    """The content of `folder`/secret, which is drawn if the folder is new."""
    path = folder / "secret"
    if not path.exists() and folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} holds other files and no secret; name an empty or a new folder")
    if not (folder / "build").exists() and {*folder.glob("*")} - {path}:
        raise UserError(f"{folder} holds files that are not a holdout's; leave only the secret there")
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    if not path.exists():
        write_text(path, secrets.token_hex(32) + "\n")
    if len(secret := text_of(path).strip()) < _SHORTEST_SECRET:
        raise UserError(f"{path} could be guessed; it needs at least {_SHORTEST_SECRET} characters")
    return secret


def _prepare(root: Path, folder: Path, secret: str, count: int, scenarios: list[str]) -> Params:
    """Make `folder` a small checkout: the same families under other seeds, and only the features on offer."""
    params = read_params(root)
    asked = {params.scenarios[name].track for name in scenarios or params.scenarios}
    private: dict[str, dict] = {"instances": {}, "tracks": {}, "scenarios": {}}
    contents = {_FAILURE_LOG: b""}
    for track in (track for track in params.tracks if track in asked):
        families = [name for name, rows in params.instances[track].generated.items() if rows]
        if not families:
            raise UserError(f"the {track} track has no generated family; choose others with --scenario")
        for name in families:
            family = yaml.safe_load((root / "generators" / f"{name}.yaml").read_bytes())
            family["seed"] = _derive_seed(secret, name)
            contents[f"generators/{name}.yaml"] = yaml.safe_dump(family, sort_keys=False).encode()
        own = {name: scenario for name, scenario in params.scenarios.items() if scenario.track == track}
        offered, settings = {g for s in own.values() for g in s.feature_groups}, params.tracks[track]
        groups = {g.name: g.sizes for g in plan.feature_groups(root, params, track) if g.name in offered}
        private["instances"][track] = {"generated": dict.fromkeys(families, count)}
        private["tracks"][track] = settings.model_dump() | {"feature_groups": groups, "splits": {}}
        private["scenarios"] |= {name: scenario.model_dump() for name, scenario in own.items()}
        contents |= _read_solver_files(root, params, track)
    contents["params.yaml"] = yaml.safe_dump(private, sort_keys=False).encode()
    contents[_FILE_INDEX] = json.dumps({"files": list(contents)}).encode()
    replace_output_files(folder, contents, _list_owned_files(folder, secret, contents))
    return read_params(folder)


def _derive_seed(secret: str, family_name: str) -> int:
    return int.from_bytes(hmac.digest(secret.encode(), family_name.encode(), "sha256")) % 2**31


def _read_solver_files(root: Path, params: Params, track: TrackName) -> dict[str, bytes]:
    """Read solvers/ and the project modules that the track's solvers import, by their paths in the holdout.

    Every module goes under solvers/, where an import resolves first. A run's key has only its import path.
    """
    contents = {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in sorted((root / "solvers").rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    modules = [module for choice in plan.portfolio(root, params, track) for module in choice.modules]
    return contents | {f"solvers/{module.import_path}": module.source for module in modules}


def _list_owned_files(directory: Path, secret: str, new_names: Iterable[str]) -> list[str]:
    """List the files of an earlier `_prepare`. Release 1.0 wrote no index, so its seeds identify it."""
    if names := read_cached(directory / _FILE_INDEX).get("files"):
        return [*names, _FILE_INDEX]
    is_holdout = any(
        contains_marker(path, f"seed: {_derive_seed(secret, path.stem)}\n")
        for path in directory.glob("generators/*.yaml")
    )
    return list(new_names) if is_holdout else []


def _entries(store: Store, names: list[str], limits: Limits, log: Path) -> dict[str, list[dict[str, Any]]]:
    """What a selector prints or raises could show the private instances, so it stays in their folder."""
    scorer, entries, failures = Scorer(store, limits, quiet=True), {}, []
    for name in names:
        if (baselines := store.fresh_baselines(name))["outcomes"]:
            entries[name] = board.baseline_entries(baselines["outcomes"], baselines["run"])
        else:
            print(f"too few instances to train and test on {name}; raise --instances", file=sys.stderr)
    for submission in (submission for submission in store.submissions() if not submission.is_predictions):
        try:
            results = scorer.fresh(
                submission, [name for name in store.entered(submission) if name in entries]
            )
        except UserError as error:
            failures.append(f"{submission.name}: {error}\n")
            print(f"{submission.name} failed, and is left out; see {log}", file=sys.stderr)
            continue
        for name, result in results.items():
            entries[name] += [board.entry(submission, result)] if "scores" in result else []
    write_text(log, "".join(failures))
    return entries
