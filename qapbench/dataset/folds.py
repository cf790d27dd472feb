"""Folds that an instance keeps however the dataset grows: each depends on that instance alone."""

import hashlib
from collections.abc import Collection

from qapbench.dataset.manifest import HoldoutRule
from qapbench.params import Scenario

FOLDS = 10
TEST_FOLDS = (0, 1)  # the `test` split, by `fold` or by `group_fold`

# A fold per group, and one for the two smallest together. Changing an entry changes published scores.
GROUP_FOLDS = {
    "grid": 0,
    "uniform": 1,
    "real-like": 2,
    "drezner": 3,
    "tai-e": 4,
    "esc": 5,
    "lipa": 6,
    "chr": 7,
    "bur": 8,
    "els": 9,
    "tai-c": 9,
}


def _digest(text: str) -> int:
    return int(hashlib.sha256(text.encode()).hexdigest(), 16)


def random_fold(instance_hash: str, family: str, row: int | None) -> int:
    """Deal each ten rows of a design to the ten folds, in shuffled order. Other instances go by hash."""
    if row is None:
        return _digest(instance_hash) % FOLDS
    block, position = divmod(row, FOLDS)
    return sorted(range(FOLDS), key=lambda fold: _digest(f"{family} {block} {fold}"))[position]


def group_fold(group: str) -> int:
    """The fold of a whole group of related families. One that the table lacks goes by its name's hash."""
    return GROUP_FOLDS.get(group, _digest(group) % FOLDS)


def get_holdout_rule(scenario: Scenario | None, group_folds: Collection[int]) -> HoldoutRule:
    """The `test` split that holds out what `scenario` does: larger sizes, whole groups or random instances.

    If `TEST_FOLDS` holds all or none of `group_folds`, the values that occur, only the lowest is held out.
    """
    if scenario is None or scenario.validation == "random-folds":
        return HoldoutRule(column="fold", folds=list(TEST_FOLDS))
    if scenario.validation == "extrapolate":
        return HoldoutRule(column="n", above=scenario.largest_training_n)
    is_held_out = {fold in TEST_FOLDS for fold in group_folds}
    folds = list(TEST_FOLDS) if is_held_out == {True, False} else [min(group_folds)]
    return HoldoutRule(column="group_fold", folds=folds)
