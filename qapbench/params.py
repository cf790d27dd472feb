"""params.yaml: what is measured and how it is scored."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from qapbench.errors import UserError, nearest
from qapbench.files import Strict, read_yaml
from qapbench.limits import MAX_BUDGET, MAX_SIZE

TrackName = Literal["mqap", "qap"]
Budget = Annotated[int, Field(gt=0, le=MAX_BUDGET)]


class Selection(Strict):
    """The instances of one track."""

    generated: dict[str, NonNegativeInt] = {}  # file in generators/ -> how many rows of its design
    public: list[str] = []  # names in instances/*.csv, with shell-style wildcards
    without: list[str] = []  # public ones to leave out
    own: list[str] = []  # the user's own files or folders, with wildcards, from the project's root


class Split(Strict):
    """Public instances that are measured and published apart, and kept off the boards."""

    public: list[str] = Field(min_length=1)
    runs: PositiveInt | None = None  # the default is the track's
    budget: Budget | None = None


class Track(Strict):
    """What is measured on each instance of one track."""

    solvers: list[str]  # built-in names, or solvers/NAME.py
    runs: PositiveInt  # seeds 0 to runs - 1
    budget: Budget  # evaluations on mqap, moves on qap
    per_facility: bool = False  # whether the budgets of the track, its splits and its scenarios are times n
    feature_groups: dict[str, dict[str, PositiveInt]]  # group -> sample sizes that replace its defaults
    splits: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], Split] = {}


class Scenario(Strict):
    """One way to validate and rank selectors."""

    track: TrackName
    budget: PositiveInt
    validation: Literal["random-folds", "group-folds", "extrapolate"]
    largest_training_n: PositiveInt = 70  # only for "extrapolate"
    feature_groups: list[str]
    charge_features: bool


class Studies(Strict):
    """How much work the studies do. Their reports state these counts."""

    trees: PositiveInt = 100  # per forest: Dantas used 100, Liefooghe et al. 500
    repetitions: PositiveInt = 10  # of each 80/20 split and each training: Liefooghe et al. used 100
    search_trees: PositiveInt = 20  # per forest inside the feature-subset search
    max_folds: int = Field(default=150, ge=2)  # leave-one-out becomes this many folds on more instances


class Params(Strict):
    """The whole file."""

    instances: dict[TrackName, Selection]
    tracks: dict[TrackName, Track]
    scenarios: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], Scenario]  # names become file names
    studies: Studies = Studies()
    official: bool = False  # whether the dataset is qapbench's release, and takes its name and licence

    @model_validator(mode="after")
    def _scenarios_fit_their_tracks(self) -> Self:
        if set(self.instances) != set(self.tracks):
            raise ValueError("instances and tracks must list the same tracks")
        for key, settings in self.tracks.items():
            if taken := {"train", "test", "all"} & set(settings.splits):
                raise ValueError(f"tracks.{key}.splits: the name {taken.pop()} is reserved")
            largest = max([settings.budget, *(split.budget or 0 for split in settings.splits.values())])
            if settings.per_facility and largest * MAX_SIZE > MAX_BUDGET:
                raise ValueError(
                    f"tracks.{key}: a budget may be at most {MAX_BUDGET // MAX_SIZE} per facility"
                )
        for name, scenario in self.scenarios.items():
            track = self.tracks.get(scenario.track)
            if track is None:
                raise ValueError(f"scenarios.{name}.track: {scenario.track} is not among the tracks")
            if scenario.budget > track.budget:
                raise ValueError(f"scenarios.{name}.budget is larger than its track's {track.budget}")
            for group in sorted(set(scenario.feature_groups) - set(track.feature_groups)):
                raise ValueError(
                    f"scenarios.{name}.feature_groups: its track does not measure {group!r}; "
                    f"{nearest(group, track.feature_groups)}it measures {', '.join(track.feature_groups)}"
                )
        return self

    def parts(self, track: TrackName) -> dict[str | None, Self]:
        """The track itself under None, and each of its splits as if it were the whole track."""
        parts: dict[str | None, Self] = {None: self}
        for name, split in self.tracks[track].splits.items():
            changes = split.model_dump(include={"runs", "budget"}, exclude_none=True)
            settings = self.tracks[track].model_copy(update={**changes, "splits": {}})
            fitting = {key: value for key, value in self.scenarios.items() if value.budget <= settings.budget}
            selection = Selection(public=split.public)
            parts[name] = self.model_copy(
                update={"instances": {track: selection}, "tracks": {track: settings}, "scenarios": fitting}
            )
        return parts


def read_params(root: Path, name: str | Path = "params.yaml") -> Params:
    """Read `root`/`name`."""
    path = root / name
    if not path.is_file():
        raise UserError(f"no {name} in {root.resolve()}; run this from the root of a qapbench project")
    return read_yaml(path, Params)
