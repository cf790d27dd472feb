"""The records that params.yaml asks for, and the order in which to compute them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path, PurePosixPath

from qapbench import corpus
from qapbench.errors import UserError, located
from qapbench.features import find_group
from qapbench.features.group import Group
from qapbench.kernels.scaling import scale_to_integers
from qapbench.measure.checkpoints import checkpoint_grid, list_stored_budgets
from qapbench.measure.records import FeatureRecord, Record, RunRecord
from qapbench.measure.store import Store
from qapbench.params import Params, TrackName
from qapbench.solvers.jobs import PADDING
from qapbench.solvers.registry import Choice

FEATURE_SEED = 0


def everything(root: Path, params: Params) -> list[Record]:
    """The records of every track and of its separate splits."""
    parts = [(part, track) for track in params.tracks for part in params.parts(track).values()]
    return [record for part, track in parts for record in wanted(root, part, track)]


def check(root: Path, params: Params) -> None:
    """Refuse a solver or a feature group that could not be measured."""
    for track in params.tracks:
        portfolio(root, params, track)
        feature_groups(root, params, track)


def wanted(root: Path, params: Params, track: TrackName) -> list[Record]:
    """Every record of a track, by instance, then by solver and seed or by group.

    After an instance's runs at the track's budget come those of budget-dependent solvers at smaller budgets.
    """
    settings, points = params.tracks[track], grid(params, track)
    choices, groups = portfolio(root, params, track), feature_groups(root, params, track)
    smaller_budgets = list_track_budgets(params, track)[:-1]
    records: list[Record] = []
    for entry in corpus.entries(root, params, track):
        scale = entry.n if settings.per_facility else 1
        checkpoints = tuple(point * scale for point in points)
        # Only a user's own file can hold decimals.
        with located(entry.name):
            scaling_revision = scale_to_integers(entry.load()).revision if entry.file else 1
        create_run = partial(RunRecord, entry, scaling_revision=scaling_revision)
        records += [
            create_run(seed, choice, checkpoints) for choice in choices for seed in range(settings.runs)
        ]
        records += [
            create_run(seed, choice, (budget * scale,))
            for choice in choices
            if choice.solver.budget_dependent
            for seed in range(settings.runs)
            for budget in smaller_budgets
        ]
        records += [
            FeatureRecord(entry, FEATURE_SEED, group, scaling_revision=scaling_revision) for group in groups
        ]
    return records


def grid(params: Params, track: TrackName) -> tuple[int, ...]:
    """A track's checkpoints, in the unit of its budget."""
    settings, scenario_budgets = params.tracks[track], _list_scenario_budgets(params, track)
    return checkpoint_grid(settings.budget, scenario_budgets, first=1 if settings.per_facility else 100)


def list_track_budgets(params: Params, track: TrackName) -> tuple[int, ...]:
    """The checkpoints at which a track's budget-dependent solvers have runs of their own."""
    budget, first = params.tracks[track].budget, grid(params, track)[0]
    return list_stored_budgets(budget, _list_scenario_budgets(params, track), first=first)


def _list_scenario_budgets(params: Params, track: TrackName) -> list[int]:
    return [scenario.budget for scenario in params.scenarios.values() if scenario.track == track]


def portfolio(root: Path, params: Params, track: TrackName) -> list[Choice]:
    """A track's solvers."""
    where, choices = f"params.yaml: tracks.{track}.solvers", []
    for given in params.tracks[track].solvers:
        if given.endswith(".py") and PurePosixPath(given).parent != PurePosixPath("solvers"):
            raise UserError(f"{where}: move {given} into solvers/, where DVC notices when it changes")
        with located(where):
            choices.append(Choice.of(given, root))
    names = [choice.solver.name for choice in choices]
    if not names or len(set(names)) < len(names):
        raise UserError(f"{where} must name different solvers, and at least one, not {names}")
    for solver in (choice.solver for choice in choices):
        if solver.track != track:
            raise UserError(f"{where}: {solver.name} belongs to the {solver.track} track")
        if solver.least_budget > (first := grid(params, track)[0]):
            raise UserError(f"{where}: {solver.name} cannot record a result at a budget of {first}")
    return choices


def feature_groups(root: Path, params: Params, track: TrackName) -> list[Group]:
    """A track's groups, with the sample sizes that params.yaml gives them."""
    given = params.tracks[track].feature_groups
    with located(f"params.yaml: tracks.{track}.feature_groups"):
        return [_resize_group(Store(root), find_group(name, track), sizes) for name, sizes in given.items()]


def _resize_group(store: Store, group: Group, sizes: dict[str, int]) -> Group:
    """Apply `sizes`. An omitted size gets release 1.0's default if `store` has more records with that one.

    So a project that was measured with 1.0 keeps its records, and all its instances share one definition.
    """
    current, previous = group.resized(sizes), group.resized(group.previous_sizes | sizes)
    if previous.sizes == current.sizes:
        return current
    stored_parameters = store.read_feature_parameters(group.name)
    return max(current, previous, key=lambda candidate: stored_parameters.count(candidate.parameters))


def tasks(records: Iterable[Record]) -> list[list[Record]]:
    """Records grouped by instance, and by solver or feature group.

    Earlier slices come first, so that an interrupted measurement has whole ones. Within a slice, tasks that
    share a compiled program are adjacent. Programs come in the order of a hash, as good as random, so that
    the tasks done predict the time of those left.
    """
    programs: dict[tuple, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        entry = record.entry
        size = -(-entry.n // PADDING[entry.track])
        program = entry.slice or 0, record.kind, record.name, entry.m, size
        programs[program][entry.hash].append(record)
    order = sorted(programs, key=lambda program: (program[0], hashlib.sha256(str(program).encode()).digest()))
    return [group for program in order for group in programs[program].values()]
