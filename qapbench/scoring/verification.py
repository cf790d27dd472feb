"""Score the stored submissions again, confined, and compare with what the board says."""

import math
from typing import Any

from qapbench.errors import UserError
from qapbench.scoring import confinement
from qapbench.scoring.isolation import Limits
from qapbench.scoring.reserved_files import find_reserved_files
from qapbench.scoring.scorer import Scorer
from qapbench.scoring.submissions import Store

FAULTS = ("differs", "failed")


def require_confinement() -> None:
    """Refuse to run others' code on a machine that cannot confine it."""
    if confinement.level() == confinement.UNCONFINED:
        raise UserError(
            "this command runs selectors only confined: on Linux 6.2 or later, with Landlock and libseccomp"
        )


def verify(store: Store, only: list[str], limits: Limits) -> list[dict[str, Any]]:
    """A row per submission and scenario, and per scenario's baselines, with a `status`. It writes nothing."""
    require_confinement()
    scorer, submissions = Scorer(store, limits), store.submissions(only)
    reasons = dict.fromkeys([*store.unreadable, *find_reserved_files(store.folder / "submissions")])
    rows = [_row(None, None, "failed", reason) for reason in reasons]
    for submission in submissions:
        try:
            fresh = scorer.fresh(submission, store.entered(submission))
            if not any("scores" in result for result in fresh.values()):
                raise UserError("; ".join(["it fits no scenario", *(r["skipped"] for r in fresh.values())]))
        except UserError as error:
            rows.append(_row(submission.name, None, "failed", str(error)))
            continue
        stored = store.results(submission)
        for name, result in fresh.items():
            if name in stored and not _same(_claims(stored[name]), _claims(result)):
                rows.append(_row(submission.name, name, "differs", result=result))
            elif "scores" in result:
                status = (
                    "unverified" if submission.is_predictions else "reproduced" if name in stored else "new"
                )
                rows.append(_row(submission.name, name, status, result=result))
    for name, baselines in store.stored_baselines().items():
        is_same = _same(baselines.get("outcomes"), store.fresh_baselines(name)["outcomes"])
        rows.append(_row("baselines", name, "reproduced" if is_same else "differs"))
    return rows


def _row(
    selector: str | None, scenario: str | None, status: str, reason: str | None = None, result: Any = None
) -> dict[str, Any]:
    hvrd = (result or {}).get("scores", {}).get("hvrd")
    return {"selector": selector, "scenario": scenario, "status": status, "hvrd": hvrd, "reason": reason}


def _claims(result: dict[str, Any]) -> list[Any]:
    """All of a result that does not depend on the machine."""
    run = result.get("run", {})
    was_run = bool(run.get("verified")) or run.get("isolation") is not None
    return [
        result.get("scores"),
        result.get("losses"),
        run.get("selector_hash"),
        run.get("dataset_hash"),
        was_run,
    ]


def _same(old: Any, new: Any) -> bool:
    """Equal, but for the last digits of sums. Text goes word by word, since losses are stored as text."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_same(old[key], new[key]) for key in new)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same, old, new))
    if isinstance(old, str) and isinstance(new, str) and " " in new:
        return _same(old.split(), new.split())
    try:
        return old == new or math.isclose(float(old), float(new), rel_tol=1e-7, abs_tol=1e-14)
    except (TypeError, ValueError):
        return False
