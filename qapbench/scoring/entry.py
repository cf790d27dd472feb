"""What changes the board. Everything is scored first, and then written under a lock."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from qapbench.errors import UserError, located
from qapbench.formats import text_of
from qapbench.scoring import bundle, predictions
from qapbench.scoring.bundle import Submission
from qapbench.scoring.isolation import Limits
from qapbench.scoring.outputs import check_output_paths
from qapbench.scoring.page import write_board
from qapbench.scoring.reserved_files import check_file_name
from qapbench.scoring.scorer import Scorer
from qapbench.scoring.source_paths import is_same_source, record_source_path
from qapbench.scoring.stored import NewerFormat, Results
from qapbench.scoring.submissions import Store


def read_selector(store: Store, path: Path, scenarios: list[str]) -> Submission:
    """The selector in `path`, to be entered in `scenarios`, or in all that it fits."""
    store.check_scenarios(scenarios)
    submission = store.read(path)
    if submission.files:
        print(f"with {path} come {', '.join(submission.files)}", file=sys.stderr)
    return replace(submission, scenarios=scenarios or None)


def read_predictions(store: Store, path: Path, scenarios: list[str]) -> Submission:
    """The predictions in `path`, for `scenarios` or for all that it names."""
    store.check_scenarios(scenarios)
    if path.suffix == ".py":
        raise UserError(f"{path} is a selector, not a file of predictions; run `qapbench submit` on it")
    if path.stat().st_size > bundle.MAX_BYTES:
        raise UserError(f"{path} passes the limit of {bundle.MAX_BYTES >> 20} MB")
    text = text_of(path)
    with located(path):
        found = predictions.parse(text, scenarios)
        store.check_scenarios(found)
        if absent := [name for name in scenarios if name not in found]:
            raise UserError(f"it has no row for the scenario {absent[0]}")
        tasks = {name: store.task(name) for name in store.scenarios if name in (scenarios or found)}
        source = predictions.canonical(found, tasks)
    return Submission(bundle.slug(path.stem), str(path), source, scenarios=list(tasks))


def submit(
    store: Store, submission: Submission, limits: Limits, *, dry_run: bool, allow_replace: bool = False
) -> list[dict[str, Any]]:
    """Score a submission, and put it on the board. `allow_replace` lets it replace another file's entry."""
    if not dry_run:
        _check_entry(store, submission, allow_replace)  # before any work is done
    results = Scorer(store, limits).results(submission)
    skipped = [f"{name}: {result['skipped']}" for name, result in results.items() if "skipped" in result]
    if len(skipped) == len(results) or (skipped and submission.scenarios):
        raise UserError("\n  ".join([f"{submission.path} cannot be scored on", *skipped]))
    for reason in skipped:
        print(f"skipping {reason}", file=sys.stderr)
    if not dry_run:
        with store.locked():
            previous = _check_entry(store, submission, allow_replace)  # the board may have changed meanwhile
            store.save_baselines()
            _enter(store, submission, previous, results)
            write_board(store)
        print(f"entered in {store.folder}/; `qapbench leaderboard` shows its rank", file=sys.stderr)
    return [
        {"scenario": name, "selector": submission.name, **result["scores"], **result["run"]}
        for name, result in results.items()
        if "scores" in result
    ]


def _check_entry(store: Store, submission: Submission, allow_replace: bool) -> Submission | None:
    """Raise a `UserError` unless `submission` may be stored. Return the entry that it replaces, if any."""
    previous = store.previous(submission)
    check_output_paths(store, [submission], with_tasks=False)
    if previous and previous.hash == submission.hash:
        return previous
    for file_name in (submission.main, f"{submission.name}.yaml", submission.name, *submission.files):
        check_file_name(Path(file_name), submission.path)
    is_update = previous is not None and is_same_source(store.root, submission, previous)
    if submission.name in store.list_submission_names() and not (allow_replace or is_update):
        raise UserError(
            f"the board has a different entry named {submission.name}; "
            f"rename {submission.path}, or pass --replace to replace that entry and its scores"
        )
    return previous


def _enter(store: Store, submission: Submission, previous: Submission | None, results: Results) -> None:
    if previous and previous.hash != submission.hash:
        print(f"replacing the earlier {previous.path} and its scores", file=sys.stderr)
    elif previous and submission.scenarios:  # the same selector stays in the scenarios that it was in
        results = store.results(previous) | results
        both = None if previous.scenarios is None else sorted({*previous.scenarios, *submission.scenarios})
        submission = replace(submission, scenarios=both)
    store.save(submission)
    if not Path(submission.path).resolve().is_relative_to((store.folder / "submissions").resolve()):
        record_source_path(store.root, submission)
    store.save_results(submission, results)


def score_all(store: Store, limits: Limits) -> list[str]:
    """Bring every result up to date, and write the board. Returns why any submission is left off it."""
    scorer, failures = Scorer(store, limits), []
    scored: dict[tuple[str, str], Results] = {}
    submissions = store.submissions()
    check_output_paths(store, submissions, with_tasks=True)
    for submission in submissions:
        try:
            scored[submission.name, submission.hash] = scorer.results(submission)
        except NewerFormat:
            raise
        except UserError as error:
            failures.append(f"{submission.name}: {error}")
    with store.locked():
        present = store.submissions()  # some may have been entered or replaced meanwhile
        check_output_paths(store, present, with_tasks=True)
        store.save_baselines()
        store.save_tasks()
        for submission in present:
            if results := scored.get((submission.name, submission.hash)):
                store.save_results(submission, store.results(submission) | results)
        write_board(store)
    return failures + store.unreadable
