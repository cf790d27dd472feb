"""The mQAP landscape features of Liefooghe et al. (2020), Table 1: summaries along walks."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from qapbench.errors import UserError
from qapbench.features.group import Group, Sample, Values
from qapbench.features.neighbourhood import MEASURES, measures
from qapbench.features.statistics import correlation, lag_one_autocorrelation, mean
from qapbench.features.walks import MAX_NEIGHBOURS, adaptive_walk, random_walk
from qapbench.instance import Instance
from qapbench.kernels.problem import Problem, as_problem, in_whole_numbers
from qapbench.limits import MAX_HYPERVOLUME_OBJECTIVES


class _Landscape(NamedTuple):
    problem: Problem
    reference: np.ndarray
    unit: float


def low_cost(instance: Instance, seed: int, *, steps: int, neighbours: int) -> Sample:
    """The random walk's features, and the length of one adaptive walk."""
    landscape = _landscape(instance, neighbours)
    values, cost = _random_walk_features(landscape, seed, steps, neighbours)
    walk = adaptive_walk(landscape.problem, seed, 1, neighbours=0)
    return Sample({**values, "length_aws": len(walk.costs) - 1}, cost + walk.evaluations)


def adaptive_averages(instance: Instance, seed: int, *, walks: int, neighbours: int) -> Sample:
    """The averages along adaptive walks, which `low_cost` leaves out."""
    values, cost = _adaptive_walk_features(_landscape(instance, neighbours), seed, walks, neighbours)
    del values["length_aws"]
    return Sample(values, cost)


def all_features(instance: Instance, seed: int, *, steps: int, walks: int, neighbours: int) -> Sample:
    """All 26."""
    landscape = _landscape(instance, neighbours)
    random = _random_walk_features(landscape, seed, steps, neighbours)
    adaptive = _adaptive_walk_features(landscape, seed, walks, neighbours)
    return Sample({**random.values, **adaptive.values}, random.cost + adaptive.cost)


def _landscape(instance: Instance, neighbours: int) -> _Landscape:
    if instance.m > MAX_HYPERVOLUME_OBJECTIVES:
        raise UserError(
            f"landscape features take at most {MAX_HYPERVOLUME_OBJECTIVES} objectives, not {instance.m}"
        )
    if neighbours > MAX_NEIGHBOURS:
        raise UserError(f"landscape features sample at most {MAX_NEIGHBOURS} neighbours, not {neighbours}")
    whole, unit = in_whole_numbers(instance)
    return _Landscape(as_problem(whole, multiple=16), whole.reference_point, unit)


def _random_walk_features(landscape: _Landscape, seed: int, steps: int, neighbours: int) -> Sample:
    walk = random_walk(landscape.problem, seed, steps, neighbours)
    series, objective_ranks = (
        measures(walk, landscape.reference, landscape.unit),
        rankdata(walk.costs.T, axis=1),
    )
    values: Values = {"f_cor_rws": mean(correlation(*pair) for pair in combinations(objective_ranks, 2))}
    for name, measured in zip(MEASURES, series, strict=True):
        values[f"{name}_avg_rws"], values[f"{name}_r1_rws"] = (
            mean(measured),
            lag_one_autocorrelation(measured),
        )
    return Sample(values, walk.evaluations)


def _adaptive_walk_features(landscape: _Landscape, seed: int, walks: int, neighbours: int) -> Sample:
    """Each walk weighs the same, whatever its length."""
    averages, cost = [], 0
    for number in range(1, walks + 1):
        walk = adaptive_walk(landscape.problem, seed, number, neighbours)
        averages.append(
            [*map(mean, measures(walk, landscape.reference, landscape.unit)), len(walk.costs) - 1]
        )
        cost += walk.evaluations
    names = [*(f"{name}_avg_aws" for name in MEASURES), "length_aws"]
    return Sample(dict(zip(names, map(mean, zip(*averages, strict=True)), strict=True)), cost)


GROUPS = [
    Group(
        "low_cost",
        "A short random walk's 17 features and the length of one adaptive walk",
        1,
        low_cost,
        {"steps": 200, "neighbours": 100},
    ),
    Group(
        "low_cost_aws",
        "The 8 averages along one adaptive walk",
        1,
        adaptive_averages,
        {"walks": 1, "neighbours": 100},
    ),
    Group(
        "expensive",
        "All 26 landscape features, from a long random walk and many adaptive walks",
        1,
        all_features,
        {"steps": 1000, "walks": 100, "neighbours": 400},
        prefix="expensive_",
    ),
]
