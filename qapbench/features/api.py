"""`extract_features`, and the groups of each track."""

from collections.abc import Iterable

from qapbench.errors import UserError, nearest, whole_number
from qapbench.features import autocorrelation, landscape, optima, static, structure
from qapbench.features.group import Group, Sample, Values
from qapbench.instance import Instance
from qapbench.kernels.draws import MAX_SEED
from qapbench.params import TrackName

GROUPS: dict[TrackName, dict[str, Group]] = {
    "mqap": {group.name: group for group in [static.MQAP, structure.GROUP, *landscape.GROUPS]},
    "qap": {
        group.name: group for group in [static.QAP, structure.GROUP, autocorrelation.GROUP, *optima.GROUPS]
    },
}


def find_group(name: str, track: TrackName) -> Group:
    """The group called `name` on a track."""
    if name not in GROUPS[track]:
        raise UserError(
            f"the {track} track has no feature group {name!r}; "
            f"{nearest(name, GROUPS[track])}choose from {', '.join(GROUPS[track])}"
        )
    return GROUPS[track][name]


def sample_group(instance: Instance, group: Group, seed: int) -> Sample:
    """One group's features under their full names, with their cost."""
    values, cost = group.compute(instance, whole_number("seed", seed, 0, MAX_SEED), **group.sizes)
    return Sample({group.prefix + name: value for name, value in values.items()}, cost)


def extract_features(instance: Instance, *, groups: Iterable[str] = ("static",), seed: int = 0) -> Values:
    """{name: value} for the features of `groups`, with None where one is undefined.

    A group's values depend only on the instance and the seed, not on the other groups asked for.

    >>> extract_features(Instance(distances=[[0, 2], [2, 0]], flows=[[0, 3], [1, 0]]))["das"]
    1.0
    """
    chosen = [find_group(name, instance.track) for name in ([groups] if isinstance(groups, str) else groups)]
    return {
        name: value for group in chosen for name, value in sample_group(instance, group, seed).values.items()
    }
