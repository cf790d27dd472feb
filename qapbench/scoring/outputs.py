"""Tell the files that qapbench generated under leaderboard/ from a user's, which are never replaced."""

import html
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from qapbench.dataset.output import reject_foreign_files
from qapbench.scoring.bundle import Submission
from qapbench.scoring.submissions import Store

# How each generated file starts, in every release. A file with a merge conflict further down still matches.
_BOARD_PREFIXES = {
    "README.md": rb"# Leaderboard\s+Enter with `qapbench submit my_selector\.py`: see qapbench's",
    "index.html": rb"(?s)<!doctype html>.*<title>qapbench leaderboard</title>",
    "metrics.json": rb'\{\}\s*\Z|\{\s*".*": \{\s*".*": \{\s*"hvrd": .*\s*"(gap_closed|recomm|mean_feature)',
    "scores.csv": rb"scenario,selector,kind,hvrd,gap_closed,",
}
_RESULT_PREFIX = rb'\{\s*"format_version": \d+,\s*"scenarios": \{'
_PREFIX_BYTES = 4096


def check_output_paths(store: Store, submissions: Iterable[Submission], *, with_tasks: bool) -> None:
    """Raise a `UserError` if a user's file is at the path of a page, of a result or of a task to write."""
    paths = [store.folder / name for name in _BOARD_PREFIXES]
    paths += [store.baselines_path, *map(store.results_path, submissions)]
    paths += store.get_task_paths() if with_tasks else []
    reject_foreign_files(path for path in paths if not _is_generated(path))


def delete_obsolete_outputs(store: Store) -> None:
    """Delete the results of withdrawn entries and the tasks of removed scenarios, before a new page is saved.

    Only names on the previous page count, so a user's copy of such a file under another name is kept.
    """
    page_path = store.folder / "index.html"
    page = page_path.read_text("utf-8", errors="replace") if _is_generated(page_path) else ""
    entry_names = set(re.findall(r'<th scope="row" class="name" data-value="([^"]*)"', page))
    scenario_names = set(map(html.unescape, re.findall(r'<section id="([^"]*)"', page)))
    obsolete_stems = {
        "results/*.json": entry_names - store.list_submission_names(),
        "tasks/*.npz": scenario_names - set(store.scenarios),
    }
    for pattern, stems in obsolete_stems.items():
        for path in store.folder.glob(pattern):
            if path.stem in stems and _is_generated(path):
                path.unlink()


def _is_generated(path: Path) -> bool:
    """Whether `path` is a file with the content that qapbench writes at such a path."""
    if not path.is_file():
        return False
    if path.suffix == ".npz":
        try:
            with zipfile.ZipFile(path) as archive:
                return {"about.npy", "hvrd.npy", "not_outperformed.npy"} <= set(archive.namelist())
        except zipfile.BadZipFile:
            return False
    prefix = _RESULT_PREFIX if path.parent.name == "results" else _BOARD_PREFIXES[path.name]
    with path.open("rb") as file:
        return re.match(prefix, file.read(_PREFIX_BYTES)) is not None
