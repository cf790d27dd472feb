"""Score one submission: run it fold by fold, and judge its choices."""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import packages_distributions, version
from typing import Any

import numpy as np
import pydantic
from joblib import Parallel, delayed

from qapbench.errors import UserError, located
from qapbench.scoring import confinement, predictions
from qapbench.scoring.bundle import Submission
from qapbench.scoring.isolation import Limits, Sandbox
from qapbench.scoring.stored import Results
from qapbench.scoring.submissions import Store
from qapbench.scoring.task import Task


class _Declared(pydantic.BaseModel):
    """What `contract.declarations` returns."""

    feature_groups: list[str] | None
    tracks: list[str] | None
    matrices: bool


class Scorer:
    """Scores submissions on the tasks of a store."""

    def __init__(self, store: Store, limits: Limits, *, quiet: bool = False) -> None:
        self.store, self.sandbox = store, Sandbox(store.hidden, limits, quiet)

    def results(self, submission: Submission) -> Results:
        """Its results wherever it is entered. Current ones are kept, unless they can now be run confined."""
        results, names = self.store.results(submission), self.store.entered(submission)
        repeated = {confinement.UNCONFINED} - {confinement.level()}
        missing = [
            name
            for name in names
            if name not in results or results[name].get("run", {}).get("isolation") in repeated
        ]
        results |= self.fresh(submission, missing)
        return {name: results[name] for name in names}

    def fresh(self, submission: Submission, names: Sequence[str]) -> Results:
        """Its results on some scenarios, whatever is stored."""
        tasks = {name: self.store.task(name) for name in names}
        declared = self._declared(submission) if tasks and not submission.is_predictions else None
        results = {}
        for name, task in tasks.items():
            with located(f"on scenario {name}"):
                if not task.splits:
                    outcome = _skipped("the dataset is too small to give it both training and test instances")
                elif declared is None:
                    outcome = self._read(submission, name, task)
                else:
                    outcome = self._run(submission, declared, name, task)
            results[name] = {"key": self.store.key(submission.hash, name), **outcome}
        return results

    def _declared(self, submission: Submission) -> _Declared:
        value = self.sandbox.call(submission, "declarations").value
        return _checked(submission, _Declared.model_validate, value)

    def _read(self, submission: Submission, name: str, task: Task) -> dict[str, Any]:
        try:
            rows = predictions.parse(submission.source.decode(errors="replace")).get(name, [])
            groups, chosen = predictions.choices(rows, task)
        except UserError as error:  # as when the dataset has grown since
            return _skipped(str(error))
        run = {"verified": False, "isolation": None, "cpu_seconds": None}
        run |= self.store.provenance(submission.hash, name)
        return self.store.judge(name).score(groups, chosen) | {"run": run}

    def _run(self, submission: Submission, declared: _Declared, name: str, task: Task) -> dict[str, Any]:
        track, offered = task.scenario.track, list(dict.fromkeys(task.scenario.feature_groups))
        wanted = offered if declared.feature_groups is None else declared.feature_groups
        if declared.tracks is not None and track not in declared.tracks:
            return _skipped(f"it is on the {track} track, and the selector's are {declared.tracks}")
        if absent := sorted(set(wanted) - set(offered)):
            return _skipped(f"it offers the feature groups {offered}, and not {absent}")
        isolation = confinement.level()
        is_confined = isolation != confinement.UNCONFINED
        print(f"scoring {submission.name} on {name}{'' if is_confined else ', unconfined'}", file=sys.stderr)
        groups = [group for group in offered if group in wanted]
        instances = np.array(self.store.matrices(name), dtype=object) if declared.matrices else None
        parts = [
            None if instances is None else [list(instances[rows]) for rows in split] for split in task.splits
        ]
        answers = Parallel(n_jobs=-1, prefer="threads")(
            delayed(self.sandbox.call)(submission, "choose", fold, part, seed)
            for seed, (fold, part) in enumerate(zip(task.folds(groups), parts, strict=True))
        )
        chosen = np.zeros(task.performance.shape, dtype=bool)
        for (_, test), answer in zip(task.splits, answers, strict=True):
            chosen[test] = _checked(submission, _mask, answer.value, chosen[test].shape)
        run = {
            "verified": is_confined,
            "isolation": isolation,
            "cpu_seconds": round(sum(answer.cpu_seconds for answer in answers), 2),
            "matrices": declared.matrices,
            "limits": self.sandbox.limits._asdict(),
            **self.store.provenance(submission.hash, name),
        }
        run["versions"] = run["versions"] | _versions({module for a in answers for module in a.imported})
        return self.store.judge(name).score(groups, chosen) | {"run": run}


def _skipped(reason: str) -> dict[str, Any]:
    return {"skipped": reason}


def _checked(submission: Submission, check: Callable[..., Any], *arguments: Any) -> Any:
    """The contract ran beside the selector's code, so what it answered is checked again here."""
    try:
        return check(*arguments)
    except ValueError:
        raise UserError(f"{submission.path}: its process sent an answer that breaks the contract") from None


def _mask(value: Any, shape: tuple[int, ...]) -> np.ndarray:
    mask = np.array(value)
    if mask.dtype != bool or mask.shape != shape or not mask.any(axis=1).all():
        raise ValueError(value)
    return mask


_owners = cache(packages_distributions)


def _versions(modules: set[str]) -> dict[str, str]:
    """The versions of the installed packages that a selector imported."""
    others = modules - {
        "submission",
        "qapbench",
        "sklearn",
        "scipy",
        "numpy",
        "pandas",
        *sys.stdlib_module_names,
    }
    return {name: version(name) for module in sorted(others) for name in _owners().get(module, [])}
