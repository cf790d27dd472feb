from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import oracles
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare, spearmanr

import qapbench
from qapbench import Instance, UserError
from qapbench.features import GROUPS, sample_group, walks
from qapbench.features.neighbourhood import MEASURES, supported
from qapbench.generators import make, read_design
from qapbench.kernels.problem import as_problem

SMALL = {"steps": 40, "walks": 3, "neighbours": 400}


def neighbour_costs(instance, permutation):
    return np.array(
        [oracles.cost(instance, oracles.swapped(permutation, *p)) for p in combinations(range(instance.n), 2)]
    )


def brute_force(instance, x, neighbours):
    """The eight measures of the solution with costs x."""
    reference, front = instance.reference_point, neighbours[oracles.non_dominated(neighbours)]
    volumes = np.array([oracles.hypervolume(y[None], reference) for y in neighbours])
    return {
        "inf": np.mean([oracles.dominates(x, y) for y in neighbours]),
        "sup": np.mean([oracles.dominates(y, x) for y in neighbours]),
        "inc": np.mean([not oracles.dominates(x, y) and not oracles.dominates(y, x) for y in neighbours]),
        "lnd": len(front) / len(neighbours),
        "lsupp": np.mean([oracles.is_supported(y, neighbours) for y in front]),
        "hv": volumes.mean(),
        "hvd": np.abs(volumes - oracles.hypervolume(x[None], reference)).mean(),
        "nhv": oracles.hypervolume(front, reference),
    }


def lag_one(series):
    deviations = np.array(series) - np.mean(series)
    return deviations[:-1] @ deviations[1:] / (deviations @ deviations) if len(set(series)) > 1 else None


@pytest.mark.parametrize("m", [2, 3, 5])
def test_all_26_equal_their_definitions_on_whole_neighbourhoods(m):
    instance = oracles.random_instance(m, 6, m, high=1000)
    problem = as_problem(instance, multiple=16)

    def along(permutations):
        steps = [
            brute_force(instance, oracles.cost(instance, p), neighbour_costs(instance, p))
            for p in permutations
        ]
        return {name: [step[name] for step in steps] for name in MEASURES}

    random = walks.random_walk(problem, 4, 40, 400).permutations[:, :6]
    assert [(p != q).sum() for p, q in pairwise(random)] == [2] * 40
    costs, series = qapbench.cost(instance, random), along(random)
    expected = {"f_cor_rws": np.mean([spearmanr(*pair).statistic for pair in combinations(costs.T, 2)])}
    expected |= {f"{name}_avg_rws": np.mean(values) for name, values in series.items()}
    expected |= {f"{name}_r1_rws": lag_one(values) for name, values in series.items()}

    found = [walks.adaptive_walk(problem, 4, number, 0) for number in (1, 2, 3)]
    adaptive = [walk.permutations[:, :6] for walk in found]
    averages = [{name: np.mean(values) for name, values in along(walk).items()} for walk in adaptive]
    expected |= {f"{name}_avg_aws": np.mean([walk[name] for walk in averages]) for name in MEASURES}
    expected["length_aws"] = np.mean([len(walk) - 1 for walk in adaptive])

    values, cost = sample_group(instance, GROUPS["mqap"]["expensive"].resized(SMALL), 4)
    assert len(expected) == 26
    assert values == pytest.approx({f"expensive_{name}": value for name, value in expected.items()})
    assert cost == 1 + 15 * (41 + sum(map(len, adaptive))) + sum(walk.evaluations for walk in found)


def test_the_low_cost_groups_are_the_same_26_from_smaller_samples():
    instance = qapbench.knowles_corne(n=16, m=3, correlation=0.2, seed=3)
    cheap = qapbench.extract_features(instance, groups=["low_cost", "low_cost_aws"], seed=1)
    values, _ = sample_group(
        instance, GROUPS["mqap"]["expensive"].resized({"steps": 200, "walks": 1, "neighbours": 100}), 1
    )
    assert {f"expensive_{name}": value for name, value in cheap.items()} == values
    walking = walks.adaptive_walk(as_problem(instance, multiple=16), 1, 1, 0).evaluations
    assert sample_group(instance, GROUPS["mqap"]["low_cost"], 1).cost == 1 + 201 * 100 + walking


@given(st.integers(2, 4), st.integers(0, 10**6), st.sampled_from([3, 6, 10**4]))
def test_supported_points_are_those_of_the_linear_programme(m, seed, values):
    """Few distinct values put many points exactly on a face."""
    points = np.random.default_rng(seed).integers(0, values, (60, m))
    points = points[points.sum(axis=1) >= m * (values - 1) // 2]
    front = points[oracles.non_dominated(points)]
    assert supported(front).tolist() == [oracles.is_supported(point, front) for point in front]


def test_neighbours_are_sampled_uniformly_without_repeats():
    instance = oracles.random_instance(0, 6, 2, high=1000)
    walk, seen = walks.random_walk(as_problem(instance, multiple=16), 0, 600, 5), Counter()
    for permutation, sample in zip(walk.permutations[:, :6], walk.neighbours.tolist(), strict=True):
        swaps = {neighbour_costs(instance, permutation).tolist().index(costs) for costs in sample}
        assert len(swaps) == 5
        seen.update(swaps)
    assert len(seen) == 15 and chisquare(list(seen.values())).pvalue > 0.001


def test_an_adaptive_walk_descends_to_a_pareto_local_optimum():
    instance = qapbench.knowles_corne(n=40, m=2, correlation=0.9, seed=3)
    walk = walks.adaptive_walk(as_problem(instance, multiple=16), 0, 1, 0)
    permutations, costs = walk.permutations[:, :40], walk.costs
    assert len(costs) > 32 and np.array_equal(qapbench.cost(instance, permutations), costs)
    assert all(map(oracles.dominates, costs[1:], costs))
    assert not any(oracles.dominates(y, costs[-1]) for y in neighbour_costs(instance, permutations[-1]))
    assert walk.evaluations > 780 + len(costs)


def test_adaptive_walks_over_the_design_are_as_long_as_the_papers():
    """The paper has 45 steps and 10,845 evaluations; 200 walks have standard errors of 2.5 and 600."""
    lengths = []
    for row in read_design(ROOT / "generators" / "knowles-corne.yaml", 200):
        walk = walks.adaptive_walk(as_problem(make(row.generator, row.parameters), multiple=112), 0, 1, 0)
        lengths.append((len(walk.costs) - 1, walk.evaluations))
    steps, evaluations = np.mean(lengths, axis=0)
    assert steps == pytest.approx(45, abs=7.5) and evaluations == pytest.approx(10_845, abs=1800)


def test_undefined_features_are_none():
    instance = Instance(distances=np.arange(36).reshape(6, 6), flows=np.zeros((2, 6, 6)))
    values = qapbench.extract_features(instance, groups=["static", "low_cost"])
    undefined = {"fd", "flow_correlation", "f_cor_rws", *(f"{name}_r1_rws" for name in MEASURES)}
    assert {name for name, value in values.items() if value is None} == undefined
    assert (values["length_aws"], values["inc_avg_rws"], values["lsupp_avg_rws"]) == (0, 1, 1)


def test_decimals_only_scale_the_hypervolumes():
    whole = oracles.random_instance(0, 6, 2, high=1000)
    tenths = Instance(distances=whole.distances / 10, flows=whole.flows)
    expected, values = (
        qapbench.extract_features(instance, groups=["low_cost"]) for instance in (whole, tenths)
    )
    assert values == pytest.approx(
        expected | {name: expected[name] / 100 for name in ("hv_avg_rws", "hvd_avg_rws", "nhv_avg_rws")}
    )


def test_static_features():
    flows = np.array([[[0, 1, 2], [1, 0, 3], [2, 3, 0]], [[0, 4, 2], [4, 0, 0], [2, 0, 0]]])
    values = qapbench.extract_features(Instance(distances=[[0, 1, 1], [1, 0, 1], [1, 5, 0]], flows=flows))
    dominance = 100 * np.mean([np.sqrt(12 / 8) / (12 / 9), np.sqrt(24 / 8) / (12 / 9)])
    shares = {"fsp": 4 / 9, "dsp": 1 / 3, "fas": 0, "das": 1 / 3}
    assert values == pytest.approx(
        {"n": 3, "m": 2, "fd": dominance, "dd": 138.2932, "flow_correlation": -1} | shares
    )


@pytest.mark.parametrize(
    ("m", "group", "message"), [(7, "low_cost", "at most 6"), (2, "mh50", "no feature group")]
)
def test_refusals(m, group, message):
    with pytest.raises(UserError, match=message):
        qapbench.extract_features(oracles.random_instance(0, 4, m), groups=[group])
