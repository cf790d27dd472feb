"""leaderboard/submissions and leaderboard/results: what is entered, and the scores that are still current."""

import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import TYPE_CHECKING, Any

import filelock
import yaml

from qapbench.dataset.manifest import Manifest, digest, read_manifest
from qapbench.dataset.output import reject_foreign_files
from qapbench.dataset.text import write_text
from qapbench.errors import UserError
from qapbench.files import Strict, atomic, cache_dir, read_yaml
from qapbench.params import read_params
from qapbench.scoring import bundle
from qapbench.scoring.bundle import Submission
from qapbench.scoring.confinement import labelled_places
from qapbench.scoring.stored import Results, code_hash, read_results, write_results
from qapbench.shipped import RELEASE, SHIPPED, task_path

if TYPE_CHECKING:
    from qapbench.dataset.read import TrackData
    from qapbench.instance import Instance
    from qapbench.scoring.scores import Judge
    from qapbench.scoring.task import Task

BUILT_IN = (
    "asf-isac",
    "asf-pairwise",
    "dantas-cascade",
    "dantas-cascade-static",
    "dantas-forest",
    "dantas-multi-label",
    "dantas-powerset",
    "liefooghe-forest",
    "liefooghe-regression",
    "random",
    "regret",
    "size-only",
    "static-forest",
)
_BASELINE = re.compile(r"always-.*|oracle|ceiling|baselines", re.IGNORECASE)


class _Entered(Strict):
    """NAME.yaml, beside a submission that is entered in some scenarios only."""

    scenarios: list[str]


def _places_in(folder: Path) -> dict[str, list[Path]]:
    places: dict[str, list[Path]] = {}
    for path in sorted((folder / "submissions").glob("[!.]*")):
        if path.name != "__pycache__" and (path.is_dir() or path.suffix in (".py", ".csv")):
            places.setdefault(bundle.slug(path.name if path.is_dir() else path.stem), []).append(path)
    return places


@cache
def _versions() -> dict[str, str]:
    packages = ("numpy", "pandas", "scipy", "scikit-learn")
    return {"python": python_version(), "qapbench": RELEASE} | {name: version(name) for name in packages}


class Store:
    """The submissions and results of one project."""

    def __init__(self, root: Path) -> None:
        self.root, self.folder = root, root / "leaderboard"
        self.scenarios = read_params(self.source).scenarios
        self.manifest: Manifest = read_manifest(self.source)
        self._code = code_hash("dataset", "scoring", "selectors")
        self.baselines_path = self.folder / "results" / "baselines.json"
        roots = dict.fromkeys([self.source, root])
        self._folders = [place / "leaderboard" for place in roots]
        self._labelled = [path for place in roots for path in labelled_places(place)]
        self.hidden = [root.resolve(), *self._labelled]  # from a selector's process
        self.unreadable: list[str] = []  # why `submissions` left any out
        self._tracks: dict[str, TrackData] = {}
        self._tasks: dict[str, Task] = {}
        self._judges: dict[str, Judge] = {}

    @property
    def source(self) -> Path:
        """The folder that holds params.yaml and the tables."""
        return self.root

    @staticmethod
    def here() -> "Store":
        """The working folder's project or, outside any, the published board with this folder's entries."""
        if Path("params.yaml").exists():
            return Store(Path())
        for folder in Path.cwd().parents:
            if (folder / "params.yaml").is_file() and (folder / "generators").is_dir():
                raise UserError(f"this folder is inside a project; run this from the root, {folder}")
        store = _PublishedStore(Path())
        print(f"using the published tables of qapbench {RELEASE}", file=sys.stderr)
        return store

    def check_scenarios(self, names: Iterable[str]) -> None:
        """Refuse a name that params.yaml does not declare."""
        for name in names:
            if name not in self.scenarios:
                raise UserError(f"unknown scenario {name!r}; params.yaml has {', '.join(self.scenarios)}")

    def entered(self, submission: Submission) -> list[str]:
        """The scenarios to score `submission` on."""
        return [
            name for name in self.scenarios if submission.scenarios is None or name in submission.scenarios
        ]

    def list_submission_names(self) -> set[str]:
        """List the names of the stored submissions, including those that cannot be read."""
        return {name for directory in self._folders for name in _places_in(directory)}

    def submissions(self, only: Sequence[str] = ()) -> list[Submission]:
        """The stored submissions, or the named ones. One that cannot be read keeps no other off the board."""
        places = {name: paths for folder in self._folders for name, paths in _places_in(folder).items()}
        found, self.unreadable = [], []
        for name in only or sorted(places):
            try:
                found.append(self._stored(name, places.get(name, [])))
            except UserError as error:
                self.unreadable.append(str(error))
        return found

    def _stored(self, name: str, paths: list[Path]) -> Submission:
        if not paths:
            raise UserError(f"there is no submission {name!r} in {self.folder / 'submissions'}")
        if len(paths) > 1:
            raise UserError(f"{paths[0]} and {paths[1]} would both be listed as {name}; rename one")
        if _BASELINE.fullmatch(name):
            raise UserError(f"the name {name} is kept for a built-in selector; rename {paths[0]}")
        limits = paths[0].with_suffix(".yaml")
        is_limited = limits.exists() and not limits.is_symlink()
        return replace(
            bundle.stored(paths[0]), scenarios=read_yaml(limits, _Entered).scenarios if is_limited else None
        )

    def read(self, path: Path) -> Submission:
        """The selector in a user's file, which may be a stored one."""
        submissions = (self.folder / "submissions").resolve()
        for place in (path, path.parent):
            if path.is_file() and path.suffix == ".py" and place.resolve().parent == submissions:
                return bundle.stored(place if place.name else place.resolve())
        return bundle.gather(path, self._labelled)

    def previous(self, submission: Submission) -> Submission | None:
        """The stored submission that this one would replace. A built-in selector cannot be replaced."""
        stored = next(iter(self.submissions([submission.name])), None)
        is_built_in = submission.name.lower() in BUILT_IN or _BASELINE.fullmatch(submission.name)
        if is_built_in and (stored is None or stored.hash != submission.hash):
            raise UserError(f"the name {submission.name} is kept for a built-in selector; rename your file")
        if stored and stored.is_predictions != submission.is_predictions:
            raise UserError(f"the name {submission.name} is taken by {stored.path}; rename your file")
        for name in self.list_submission_names() - {submission.name}:
            if name.casefold() == submission.name.casefold():  # one path on macOS and Windows
                raise UserError(f"the name {submission.name} is taken by the entry {name}; rename your file")
        reject_foreign_files(self._list_foreign_paths(submission.name))
        return stored

    def _list_foreign_paths(self, name: str) -> Iterator[Path]:
        """Yield the paths that saving the entry `name` would replace, though no entry contains them."""
        directory, scenarios_path = (self.folder / "submissions" / f"{name}{end}" for end in ("", ".yaml"))
        if not (directory / f"{name}.py").is_file():
            yield directory
        yield from (path for path in directory.rglob(".*") if path.name != ".DS_Store")
        if scenarios_path.exists():
            try:
                read_yaml(scenarios_path, _Entered)
            except UserError:
                yield scenarios_path

    def locked(self) -> AbstractContextManager:
        """Wait until no other process is writing the board."""
        return filelock.FileLock(self.root / "build" / "leaderboard.lock")

    def save(self, submission: Submission) -> None:
        """Copy its files into leaderboard/submissions, in place of any of that name. Hold the lock."""
        folder, old = self.folder / "submissions", _places_in(self.folder).get(submission.name, [])
        scratch = folder / ".entry.partial"
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            for name, content in (submission.files | {submission.main: submission.source}).items():
                with atomic(scratch / "new" / name) as file:
                    file.write_bytes(content)
            for path in old:
                path.rename(scratch / f"old-{path.name}")
            if submission.files:
                (scratch / "new").rename(folder / submission.name)
            else:
                (scratch / "new" / submission.main).rename(folder / submission.main)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        limits = folder / f"{submission.name}.yaml"
        if submission.scenarios is None:
            limits.unlink(missing_ok=True)
        else:
            write_text(limits, yaml.safe_dump({"scenarios": submission.scenarios}))

    def key(self, selector_hash: str | None, scenario: str) -> str:
        """A hash of everything that a score depends on: the selector, the scenario, the data and our code."""
        settings = self.scenarios[scenario]
        data = self.manifest.release, self.manifest.fingerprint(settings.track)
        return digest(selector_hash, settings.model_dump(), data, self._code)

    def provenance(self, selector_hash: str | None, scenario: str) -> dict[str, Any]:
        """What a result was computed from."""
        dataset_hash = self.manifest.fingerprint(self.scenarios[scenario].track)
        hashes = {"selector_hash": selector_hash, "dataset_hash": dataset_hash}
        return {"release": self.manifest.release, **hashes, "versions": _versions()}

    def task(self, scenario: str) -> "Task":
        """All that scoring reads about a scenario. This is the only way by which it reaches the dataset."""
        if scenario not in self._tasks:
            self._tasks[scenario] = self._read_task(scenario)
        return self._tasks[scenario]

    def _read_task(self, scenario: str) -> "Task":
        from qapbench.dataset.read import read_track  # slow imports, which a current board does without
        from qapbench.scoring.task import Task

        settings = self.scenarios[scenario]
        if settings.track not in self._tracks:
            self._tracks[settings.track] = read_track(self.root, self.manifest, settings.track)
        return Task.of(scenario, settings, self._tracks[settings.track])

    def get_task_paths(self) -> dict[Path, str]:
        """Get the files that `save_tasks` writes, each with its scenario."""
        return {task_path(self.root, name): name for name in self.scenarios}

    def save_tasks(self) -> None:
        """Store each scenario's task, which is all of the dataset that the package carries."""
        for path, name in self.get_task_paths().items():
            self.task(name).save(path)

    def matrices(self, scenario: str) -> list["Instance"]:
        """The relabelled instances of a scenario's task, row by row."""
        from qapbench.scoring import matrices

        track, hashes = self.scenarios[scenario].track, self.task(scenario).hash.tolist()
        return matrices.load(self.source, track, hashes, self._work_folder())

    def _work_folder(self) -> Path:
        return self.root

    def judge(self, scenario: str) -> "Judge":
        """The scorer of a scenario that has something to test."""
        from qapbench.scoring.scores import Judge

        if scenario not in self._judges:
            self._judges[scenario] = Judge(self.task(scenario))
        return self._judges[scenario]

    @cached_property
    def baselines(self) -> Results:
        """Per scenario, the baselines' "outcomes" by name: as stored if current, or else computed."""
        stored = self.stored_baselines()
        return {name: stored.get(name) or self.fresh_baselines(name) for name in self.scenarios}

    def stored_baselines(self) -> Results:
        """The stored entries of `baselines` that are current."""
        return self._current(self.baselines_path.name, None, self.scenarios)

    def fresh_baselines(self, scenario: str) -> dict[str, Any]:
        """Compute one scenario's entry of `baselines`."""
        outcomes = self.judge(scenario).baselines() if self.task(scenario).splits else {}
        run = {"verified": True, "isolation": None, "cpu_seconds": None, **self.provenance(None, scenario)}
        return {"key": self.key(None, scenario), "run": run, "outcomes": outcomes}

    def results(self, submission: Submission) -> Results:
        """The stored results that are current."""
        return self._current(self.results_path(submission).name, submission.hash, self.entered(submission))

    def _current(self, file: str, selector_hash: str | None, scenarios: Iterable[str]) -> Results:
        files = [read_results(folder / "results" / file) for folder in self._folders]
        return {
            name: stored[name]
            for name in scenarios
            for stored in files
            if stored.get(name, {}).get("key") == self.key(selector_hash, name)
        }

    def save_results(self, submission: Submission, results: Results) -> None:
        """Replace the stored results, in the order of the scenarios."""
        ordered = {name: results[name] for name in self.scenarios if name in results}
        write_results(self.results_path(submission), ordered)

    def save_baselines(self) -> None:
        """Store the baselines, so that reading the board needs no table."""
        write_results(self.baselines_path, self.baselines)

    def results_path(self, submission: Submission) -> Path:
        """Where the results of `submission` are kept."""
        return self.folder / "results" / f"{submission.name}.json"


class _PublishedStore(Store):
    """A folder's own entries, added to the board and the tables of the package, which are only read."""

    @property
    def source(self) -> Path:
        return SHIPPED

    def _read_task(self, scenario: str) -> "Task":
        from qapbench.scoring.task import Task

        return Task.load(task_path(self.source, scenario))

    def get_task_paths(self) -> dict[Path, str]:
        return {}  # the package has the tasks already

    def _work_folder(self) -> Path:
        return cache_dir()
