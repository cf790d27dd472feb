from itertools import combinations, islice, permutations

import numpy as np
import oracles
import pandas as pd
import pytest
from scipy.stats import pearsonr

import qapbench
from qapbench import Instance
from qapbench.features import GROUPS, descents, optima, sample_group
from qapbench.features.autocorrelation import landscape_variances
from qapbench.generators import real_like
from qapbench.kernels import draws
from qapbench.kernels.native import indices, program
from qapbench.kernels.prices import PRICES, table_price
from qapbench.kernels.problem import as_problem


@pytest.fixture
def published(shared):
    return pd.read_csv(shared / "reference" / "qap" / "features.csv", index_col="instance")


def hamming(one, other):
    return int((one != other).sum())


def test_static_and_closed_form_features_match_the_published_ones(published, public):
    ours = pd.DataFrame(
        [
            qapbench.extract_features(public(name), groups=["static", "autocorrelation"])
            for name in published.index
        ],
        index=published.index,
    )
    errors = (ours - published[ours.columns]).abs()
    assert errors.shape == (135, 9) and errors.notna().all(axis=None)
    assert errors.drop(columns=["acc", "acl"]).max(axis=None) < 0.00006
    # The published bur26 values are wrong, as the enumeration below shows for asymmetric matrices.
    assert list(errors.index[errors[["acc", "acl"]].max(axis=1) > 0.0006]) == [
        f"bur26{c}" for c in "abcdefgh"
    ]
    assert ours.loc["bur26a", ["acc", "acl"]].tolist() == pytest.approx([9.145745, 10.123808])


@pytest.mark.parametrize("symmetric", ["", "d"])
@pytest.mark.parametrize("n", [2, 3, 4, 5, 6])
def test_the_closed_forms_equal_enumeration(n, symmetric):
    instance = oracles.random_instance(n, n, symmetric=symmetric)
    everyone = list(permutations(range(n)))
    number, walk = {p: i for i, p in enumerate(everyone)}, np.zeros((len(everyone), len(everyone)))
    for p in everyone:
        for pair in combinations(range(n), 2):
            walk[number[p], number[tuple(oracles.swapped(p, *pair))]] = 2 / (n * (n - 1))
    costs = qapbench.cost(instance, everyone)[:, 0]
    centred = costs - costs.mean()
    all_lags = np.linalg.lstsq(np.eye(len(walk)) - walk, centred)[0]
    expected = {
        "acc": 1 / (1 - centred @ walk @ centred / (centred @ centred)),
        "acl": centred @ all_lags / (centred @ centred),
    }
    assert landscape_variances(instance.flows[0], instance.distances).sum() == pytest.approx(costs.var())
    assert qapbench.extract_features(instance, groups=["autocorrelation"]) == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["no flow", "equal flows", "additive on a ring"])
def test_a_flat_landscape_has_undefined_features(kind):
    ring = np.minimum(
        np.abs(np.subtract.outer(range(7), range(7))), 7 - np.abs(np.subtract.outer(range(7), range(7)))
    )
    flows = {
        "no flow": np.zeros((7, 7)),
        "equal flows": np.full((7, 7), 0.1),
        "additive on a ring": np.add.outer(range(7), range(7)),
    }
    instance = Instance(distances=ring, flows=flows[kind])
    values = qapbench.extract_features(instance, groups=["autocorrelation", "mh50"])
    values |= sample_group(
        instance, GROUPS["qap"]["ils_bi"].resized({"ils_runs": 3, "bi_optima": 20}), 0
    ).values
    undefined = {"acc", "acl", "mh50_fdc", "ils_fdc", "bi_fdc"} | (
        {"mh50_opt_fit_coef"} if kind == "no flow" else set()
    )
    assert {name for name, value in values.items() if value is None} == undefined
    assert (values["mh50_aep"], values["mh50_avg_descent"], values["n_opt"]) == (1, 0, 3)


def test_metropolis_features_equal_their_definitions():
    n, instance = 7, oracles.random_instance(0, 7, high=4)
    base, base_costs, candidates = optima.metropolis_sample(as_problem(instance), 3, 100)
    base = base[:, :n]
    assert base_costs.tolist() == qapbench.cost(instance, base)[:, 0].tolist()
    found = [oracles.descend(instance, p) for p in base]
    distinct = np.array(list(dict.fromkeys(tuple(optimum) for optimum, _ in found)))
    costs = qapbench.cost(instance, distinct)[:, 0]
    distances = [min(hamming(p, q) for q in distinct[costs == costs.min()]) for p in distinct]
    escapes = [(oracles.deltas(instance, p)[np.triu_indices(n, 1)] <= 0).mean() for p in base]

    def dispersion(points, costs):
        count = max(2, int(0.05 * len(points)))
        cheapest = [points[i] for i in sorted(range(len(points)), key=costs.__getitem__)]
        spreads = [
            np.mean([hamming(*pair) for pair in combinations(some[:count], 2)]) for some in (cheapest, points)
        ]
        return spreads[0] - spreads[1]

    expected = {
        "aep": pd.Series(escapes).groupby(base_costs).mean().mean(),
        "base_dm": dispersion(base, base_costs),
        "opt_dm": dispersion(distinct, costs),
        "opt_fit_coef": costs.std() / costs.mean(),
        "avg_descent": np.mean([swaps for _, swaps in found]) / n,
        "fdc": pearsonr(costs, distances).statistic,
        "avg_dst": np.mean(distances) / n,
    }
    values, cost = optima.metropolis(instance, 3, points=100)
    assert values == pytest.approx(expected)
    assert cost == candidates * PRICES["evaluation"] + sum(table_price(n) + swaps + 1 for _, swaps in found)


def test_the_sampler_rejects_by_cost_and_keeps_no_repeat():
    problem = as_problem(real_like(n=15, seed=1))
    samples = [optima.metropolis_sample(problem, seed, 12_000) for seed in range(4)]
    (base, _, candidates), costs = samples[0], np.concatenate([costs for _, costs, _ in samples])
    uniform = np.array(
        [cost for _, cost, _ in islice(descents.random_solutions(problem, 0, 9), 100_000)], float
    )
    assert len(np.unique(base, axis=0)) == 12_000 < candidates
    # Leaving x, the rule accepts y at the rate min(1, x / y). So x is kept at the rate E min(1 / x, 1 / y).
    weights = np.minimum(1 / uniform[:, None], 1 / uniform[:300]).mean(axis=1)
    error = 4 * uniform.std() / np.sqrt(len(costs))
    assert costs.mean() == pytest.approx(np.average(uniform, weights=weights), abs=error)
    assert costs.mean() < uniform.mean() - error


def test_a_sample_larger_than_the_search_space_ends():
    instance = oracles.random_instance(0, 3)
    assert len(optima.metropolis_sample(as_problem(instance), 0, 50)[0]) == 6
    group = GROUPS["qap"]["ils_bi"].resized({"ils_runs": 5})
    assert sample_group(oracles.random_instance(0, 2), group, 0).values["n_opt"] == 1


def test_a_perturbation_moves_exactly_its_facilities():
    @program
    def perturb(key, strength):
        order = draws.permutation(key, 16, 16)
        return order, descents.cycled(key, indices(16), order, strength)

    for strength in range(2, 17):
        order, perturbed = map(np.asarray, perturb(np.uint64(strength), np.uint32(strength)))
        assert set(np.flatnonzero(perturbed != np.arange(16))) == set(order[:strength])


@pytest.mark.parametrize(
    ("name", "bi_fdc"),
    [("chr12a", 0.176), ("tai12b", 0.326), ("nug12", 0.272), ("had14", 0.538), ("rou15", 0.201)],
)
def test_the_ils_bi_sample_matches_the_published_one(published, public, name, bi_fdc):
    """The published starts are biased, so `bi_fdc` comes from an independent program with uniform ones.

    `ils_dst` and `ils_fdc` rest on a handful of distinct solutions here, which makes them the noisiest.
    """
    uncapped = GROUPS["qap"]["ils_bi"].resized({"ils_moves": 10**9})
    ours, theirs = sample_group(public(name), uncapped, 0).values, published.loc[name]
    assert ours["n_opt"] == theirs.n_opt
    assert ours["ils_dst"] == pytest.approx(theirs.ils_dst, abs=0.35)
    assert ours["ils_fdc"] == (pytest.approx(theirs.ils_fdc, abs=0.04) if theirs.ils_fdc else None)
    group = uncapped.resized({"ils_runs": 30})
    seeds = pd.DataFrame([sample_group(public(name), group, seed).values for seed in range(10)])
    for feature, reference in (
        ("bi_dst", theirs.bi_dst),
        ("bi_fdc", bi_fdc),
    ):  # each one draw, as noisy as ours
        assert seeds[feature].mean() == pytest.approx(reference, abs=3 * seeds[feature].std())
