"""The solvers against other people's runs of the same algorithms, and against known optima."""

from functools import cache
from itertools import permutations

import moocore
import numpy as np
import pytest
from conftest import ROOT
from scipy.stats import ttest_ind_from_stats

import qapbench
from qapbench.corpus import catalogue, select
from qapbench.formats import read_solutions
from qapbench.generators import drezner, known_optimum

# Two-sided Welch tests. At this level, the 40 comparisons below raise a false alarm 4% of the time in all.
LEVEL = 0.001

# jMetal 4.5: 10 runs of 100,000 evaluations. Hypervolumes are taken in two boxes scaled to the unit cube:
# the rearrangement bounds, and a tight one around the 30 runs' fronts.
INSTANCES = {
    30: {"m": 2, "correlation": -0.5, "kind": "uni"},
    50: {"m": 3, "correlation": -0.4, "kind": "rl"},
    65: {"m": 4, "correlation": 0.3, "kind": "uni"},
    100: {"m": 5, "correlation": -0.2, "kind": "uni"},
}
TIGHT_BOXES = {
    30: ([1787166, 1846700], [2334042, 2388274]),
    50: ([345669694, 334401690, 274879560], [782530882, 697572496, 606165507]),
    65: ([9341776, 9596908, 9740502, 9516166], [10301742, 10614250, 10869672, 10455047]),
    100: (
        [24145490, 24137702, 24204740, 24099356, 24245876],
        [27005081, 26603319, 26529076, 26691031, 26664383],
    ),
}
JMETAL = {  # (mean, standard deviation) in each box
    (30, "nsga2"): [(0.455475, 0.007813), (0.660992, 0.014624)],
    (30, "ibea"): [(0.449272, 0.005319), (0.646326, 0.008269)],
    (30, "moead"): [(0.454594, 0.007517), (0.662469, 0.015269)],
    (50, "nsga2"): [(0.516031, 0.007909), (0.580700, 0.035542)],
    (50, "ibea"): [(0.512745, 0.008249), (0.692637, 0.027396)],
    (50, "moead"): [(0.516580, 0.007075), (0.690129, 0.021667)],
    (65, "nsga2"): [(0.139060, 0.002308), (0.344928, 0.049916)],
    (65, "ibea"): [(0.147093, 0.001867), (0.633549, 0.042275)],
    (65, "moead"): [(0.146403, 0.003010), (0.607964, 0.063182)],
    (100, "nsga2"): [(0.053342, 0.000759), (0.200330, 0.009699)],
    (100, "ibea"): [(0.056763, 0.000982), (0.490345, 0.028286)],
    (100, "moead"): [(0.056844, 0.000742), (0.428874, 0.027670)],
}

# Dantas and Pozo: 30 runs. The mean and deviation of the gap in percent, after that many moves.
# MMAS recorded no work. It alone was built with optimisation, so ten times Ro-TS's moves is an estimate.
PUBLISHED_GAPS = [
    ("tai20a", "bls", 85_000, 0.061, 0.124),
    ("tai20a", "rots", 70_000, 0.066, 0.138),
    ("tai20a", "mmas", 700_000, 0.117, 0.159),
    ("nug30", "bls", 58_000, 0.007, 0.020),
    ("nug30", "rots", 63_000, 0.136, 0.096),
    ("nug30", "mmas", 630_000, 0.007, 0.020),
    ("tai50a", "bls", 47_000, 1.107, 0.201),
    ("tai50a", "rots", 51_000, 1.352, 0.167),
    ("tai50a", "mmas", 510_000, 1.633, 0.360),
    ("sko49", "bls", 42_000, 0.053, 0.021),
    ("sko49", "rots", 46_000, 0.272, 0.099),
    ("sko49", "mmas", 460_000, 0.139, 0.111),
    ("chr25a", "bls", 85_000, 3.209, 2.049),
    ("chr25a", "rots", 93_000, 4.615, 2.355),
    ("tai40b", "bls", 48_000, 0.935, 1.278),
    ("tai40b", "rots", 43_000, 0.481, 0.894),
]


def entry(name):
    return select(catalogue(ROOT), [name])[0]


def p_value(ours, mean, deviation, runs):
    ours = np.mean(ours), np.std(ours, ddof=1), len(ours)
    return ttest_ind_from_stats(*ours, mean, deviation, runs, equal_var=False).pvalue


@cache
def hypervolumes(n, solver):
    instance = qapbench.knowles_corne(n=n, seed=23453464, **INSTANCES[n])
    cells = ~np.eye(n, dtype=bool)
    least = np.sort(instance.flows[:, cells]) @ np.sort(instance.distances[cells])[::-1]
    runs = qapbench.solve(instance, solver, budget=100_000, runs=20, as_measured=True)
    return [
        [
            moocore.hypervolume((run.costs - low) / np.subtract(high, low), ref=np.ones(instance.m))
            for run in runs
        ]
        for low, high in [(least, instance.reference_point), TIGHT_BOXES[n]]
    ]


@pytest.mark.long
@pytest.mark.parametrize(("n", "solver"), JMETAL)
def test_hypervolumes_agree_with_jmetal(n, solver):
    for ours, (mean, deviation) in zip(hypervolumes(n, solver), JMETAL[n, solver], strict=True):
        assert p_value(ours, mean, deviation, 10) > LEVEL


@pytest.mark.long
@pytest.mark.parametrize(("ours", "theirs"), list(permutations(["nsga2", "ibea", "moead"], 2)))
def test_that_comparison_tells_the_algorithms_apart(ours, theirs):
    assert p_value(hypervolumes(100, ours)[1], *JMETAL[100, theirs][1], 10) < LEVEL


@pytest.mark.parametrize("kind", ["1uni", "2uni", "3uni", "1rl", "2rl", "3rl", "4rl", "5rl"])
def test_no_result_beats_an_enumerated_front(kind, shared):
    instance = entry(f"KC10-2fl-{kind}").load()
    front = read_solutions(next((shared / "mirror").rglob(f"KC10-2fl-{kind}.PO")), instance).stated_costs
    solvers = ("nsga2", "ibea", "moead")
    found = np.vstack(
        [run.costs for s in solvers for run in qapbench.solve(instance, s, budget=20_000, runs=10)]
    )
    assert (front[:, None] <= found).all(axis=2).any(axis=0).all()
    assert instance.hypervolume(found) > 0.99 * instance.hypervolume(front)


def test_no_result_beats_the_front_of_a_small_instance():
    instance = qapbench.knowles_corne(n=8, m=2, correlation=-0.8, seed=5)
    front = moocore.filter_dominated(qapbench.cost(instance, list(permutations(range(8)))))
    for solver in ("nsga2", "ibea", "moead"):
        (run,) = qapbench.solve(instance, solver, budget=20_000)
        assert (front[:, None] <= run.costs).all(axis=2).any(axis=0).all()
        assert instance.hypervolume(run.costs) > 0.97 * instance.hypervolume(front)


@pytest.mark.long
@pytest.mark.parametrize(("name", "solver", "moves", "mean", "deviation"), PUBLISHED_GAPS)
def test_gaps_match_the_published_runs(public, name, solver, moves, mean, deviation):
    runs = qapbench.solve(public(name), solver, budget=moves, runs=15 if solver == "mmas" else 30)
    gaps = [100 * (run.costs.item() / entry(name).best_known - 1) for run in runs]
    assert min(gaps) >= 0
    assert p_value(gaps, mean, deviation, 30) > LEVEL


@pytest.mark.parametrize("solver", ["rots", "bls", "mmas", "bma"])
@pytest.mark.parametrize(
    "name", ["bur26a", "chr15a", "els19", "esc16f", "had20", "lipa30b", "nug20", "tai15b"]
)
def test_known_optima_are_reached(public, name, solver):
    assert (
        min(run.costs.item() for run in qapbench.solve(public(name), solver, runs=4))
        == entry(name).best_known
    )


@pytest.mark.parametrize("solver", ["rots", "bls", "mmas", "bma"])
def test_a_planted_optimum_is_reached(solver):
    instance = drezner(n=15, seed=1)
    best = min(run.costs.item() for run in qapbench.solve(instance, solver, runs=4))
    assert best == known_optimum("drezner", instance)
