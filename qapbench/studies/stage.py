"""Run the studies whose inputs have changed, and write studies/<name>/."""

import re
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from qapbench.dataset.manifest import Manifest, digest, read_manifest
from qapbench.dataset.output import contains_marker, reject_foreign_files, replace_output_files
from qapbench.dataset.text import markdown_table, settings
from qapbench.errors import UserError
from qapbench.params import Studies, read_params
from qapbench.scoring.stored import code_hash, read_cached
from qapbench.studies.reproduction import check_page_path, write_page

TRACKS = {"liefooghe": "mqap", "dantas": "qap"}  # a module of this package -> the track that it reads
_PAGE_MARKER = "`qapbench study {}` writes this page."


def run_studies(root: Path, only: str | None = None) -> list[dict[str, Any]]:
    """Bring one study up to date, or all whose track is published. Return each one's page and tables."""
    if only is not None and only not in TRACKS:
        raise UserError(f"unknown study {only!r}; the studies are {' and '.join(TRACKS)}")
    effort, manifest = read_params(root).studies, read_manifest(root)
    code = code_hash("dataset", "scoring", "selectors", "studies")
    keys = {
        name: digest(manifest.fingerprint(track), effort.model_dump(), code)
        for name, track in TRACKS.items()
        if track in manifest.tracks or name == only
    }
    if manifest.release:
        check_page_path(root)
    found = []
    for name in [only] if only else keys:
        folder, key = root / "studies" / name, keys[name]
        if not (results := _current(folder, key)):
            owned_names = _list_study_files(folder)
            reject_foreign_files(
                folder / file for file in ("README.md", "results.json") if file not in owned_names
            )
            replace_output_files(folder, _compute(root, manifest, name, effort, key), owned_names)
            results = _current(folder, key)
        page = (folder / "README.md").as_posix()
        found.append(
            {"study": name, "page": page, "tables": results["tables"], "not_run": results["not_run"]}
        )
    if manifest.release:
        current = {name: _current(root / "studies" / name, key) for name, key in keys.items()}
        write_page(root, manifest, effort, {name: own for name, own in current.items() if own})
    return found


def _current(folder: Path, key: str) -> dict[str, Any]:
    """The stored results, if they are those of `key` and all their files are there."""
    results = read_cached(folder / "results.json")
    is_current = results.get("key") == key and all((folder / name).is_file() for name in results["files"])
    return results if is_current else {}


def _compute(root: Path, manifest: Manifest, name: str, effort: Studies, key: str) -> dict[str, bytes]:
    import matplotlib.style  # slow imports, which a study that is up to date does without

    from qapbench.dataset.read import read_track
    from qapbench.studies.report import Report

    print(f"running the {name} study", file=sys.stderr)
    study = import_module(f"qapbench.studies.{name}")
    report = Report(study.TITLE)
    report.text(f"{_PAGE_MARKER.format(name)} **The dataset: {manifest.extent(TRACKS[name])}**")
    with matplotlib.style.context("default"):
        study.run(report, read_track(root, manifest, TRACKS[name], fronts=True), effort)
    groups = manifest.track(TRACKS[name]).feature_groups
    sizes = [{"group": group, "parameters": settings(about["parameters"])} for group, about in groups.items()]
    report.text(f"## Feature groups as measured\n\n{markdown_table(sizes)}")
    return report.finish(key)


def _list_study_files(directory: Path) -> set[str]:
    """The files of a study's earlier run: those in results.json or, without it, the page's links."""
    results, page_path = read_cached(directory / "results.json"), directory / "README.md"
    is_indexed = {"key", "files", "tables"} <= results.keys()
    names = {"results.json", *results["files"]} - {"README.md"} if is_indexed else set()
    if contains_marker(page_path, _PAGE_MARKER.format(directory.name)):
        page = page_path.read_text("utf-8", errors="replace")
        links = re.findall(r"\]\(([\w-]+\.(?:csv|png))\)", page)
        names = {"README.md", *(names or ["results.json", *links])}
    return names
