"""dataset/manifest.json: what the tables hold. Reading it needs neither pandas nor pyarrow."""

import hashlib
import json
from pathlib import Path
from typing import Any

import pydantic

from qapbench.errors import UserError
from qapbench.files import Strict, describe

FORMAT_VERSION = 2  # of the manifest. Format 1 is the same without the keys that have defaults
TABLE_FORMAT_VERSION = 1  # of the Parquet files
MAIN_SPLITS = ("train", "test")  # what boards and studies read
UNITS = {"mqap": "evaluations", "qap": "moves"}
# What the two studies measured. The thesis's budget is in seconds, so no number of moves falls short of it.
PROTOCOLS = {
    "mqap": ("Liefooghe et al.", {"instances": 1000, "runs": 20, "evaluations": 10**6}),
    "qap": ("Dantas", {"instances": 135, "runs": 30}),
}


class Config(Strict):
    """One config of the Hugging Face dataset."""

    content_hash: str
    rows: dict[str, int]  # per split; an empty split has no file


class TrackInfo(Strict):
    """What was measured on one track."""

    instances: int
    runs: int
    checkpoints: list[int]
    per_facility: bool = False  # whether each instance's checkpoints are these times its n
    solvers: dict[str, dict[str, Any]]  # revision, parameters and description
    feature_groups: dict[str, dict[str, Any]]  # the same
    features: dict[str, list[str]]  # group -> its features
    budget_dependent_solvers: list[str] = []  # those whose checkpoints are not runs with that budget
    stored_budgets: list[int] = []  # the checkpoints at which those solvers have runs; empty without them

    @property
    def common_budgets(self) -> list[int]:
        """The checkpoints at which every solver has a measured result."""
        return self.stored_budgets or self.checkpoints

    def amount(self, budget: int) -> str:
        """A budget of this track as it is shown, such as "1,000 n"."""
        return f"{budget:,}" + " n" * self.per_facility


class SplitInfo(Strict):
    """What was measured on a separate split, which no board or study reads."""

    instances: int
    runs: int
    budget: int


class HoldoutRule(Strict):
    """A track's `test` split: the instances whose `column` is in `folds`, or exceeds `above`."""

    column: str
    folds: list[int] = []
    above: int | None = None

    def describe_condition(self) -> str:
        """The condition in Markdown, such as "`fold` is 0 or 1"."""
        values = " or ".join(map(str, self.folds)) if self.above is None else f"above {self.above}"
        return f"`{self.column}` is {values}"


class _Versioned(pydantic.BaseModel):
    format_version: int


class _TableIndex(_Versioned):
    configs: dict[str, Config]


class Manifest(Strict):
    """The whole file."""

    format_version: int = FORMAT_VERSION
    release: str | None  # None for a user's own dataset
    tracks: dict[str, TrackInfo]
    splits: dict[str, dict[str, SplitInfo]] = {}  # by track and name
    holdout_rules: dict[str, HoldoutRule] = {}  # by track. In format 1, `test` is always folds 0 and 1
    configs: dict[str, Config]

    def track(self, name: str) -> TrackInfo:
        """One track, which must have been published."""
        if name not in self.tracks:
            raise UserError(f"dataset/ has no {name} track; run `dvc repro`")
        return self.tracks[name]

    def fingerprint(self, track: str) -> str:
        """A hash of everything that scores and studies read of a track."""
        info = self.track(track)
        configs = [name for name in (track, f"{track}-runs", f"{track}-budget-runs") if name in self.configs]
        hashes = [self.configs[config].content_hash for config in configs]
        return digest(hashes, list(info.solvers), list(info.features.items()))

    def extent(self, track: str, budget: int | None = None) -> str:
        """Say how much was measured, and where that is less than the track's study did."""
        info, unit = self.track(track), UNITS[track]
        ours = {"instances": info.instances, "runs": info.runs, unit: budget or info.checkpoints[-1]}
        text = f"{info.instances:,} instances, {info.runs} runs per solver, "
        text += f"{info.amount(ours[unit])} {unit} per run."
        authors, theirs = PROTOCOLS[track]
        if short := [f"{count:,} {what}" for what, count in theirs.items() if ours[what] < count]:
            text += f" That is below the protocol of {authors} ({', '.join(short)})."
        return text


def digest(*values: Any) -> str:
    """SHA-256 of JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def table_path(folder: Path, config: str, split: str) -> Path:
    """Where one split of one config is kept."""
    return folder / config / f"{split}.parquet"


def list_manifest_files(content: bytes) -> set[str]:
    """The relative paths of a manifest and of its tables, in any format; none if `content` is no manifest."""
    try:
        configs = _TableIndex.model_validate_json(content).configs
    except pydantic.ValidationError:
        return set()
    tables = [table_path(Path(), name, split) for name, config in configs.items() for split in config.rows]
    return {"manifest.json", *(path.as_posix() for path in tables)}


def read_manifest(root: Path) -> Manifest:
    """Read `root`/dataset/manifest.json."""
    path = root / "dataset" / "manifest.json"
    if not path.is_file():
        raise UserError(f"there is no dataset in {path.parent.resolve()}; run `dvc repro`")
    try:
        # The version comes first, since a newer format may have keys that this one lacks.
        version = _Versioned.model_validate_json(path.read_bytes()).format_version
        if not 1 <= version <= FORMAT_VERSION:
            raise UserError(
                f"{path} has format {version}, and this qapbench reads 1 to {FORMAT_VERSION}; "
                "upgrade it, or rebuild the dataset with `qapbench publish`"
            )
        return Manifest.model_validate_json(path.read_bytes())
    except pydantic.ValidationError as error:
        raise UserError(f"{path}: {describe(error)}; rebuild it with `qapbench publish`") from error
