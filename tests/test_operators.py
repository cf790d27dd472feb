"""The solvers' parts against plain definitions."""

import jax
import jax.numpy as jnp
import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.stats import chisquare

from qapbench.kernels import draws, variation
from qapbench.kernels.costs import Solution
from qapbench.kernels.native import indices, program, repeat
from qapbench.kernels.prices import table_price
from qapbench.kernels.problem import as_problem
from qapbench.solvers import bma, ibea, mmas, moead, nsga2, population, rots
from qapbench.solvers.weights import RESOLUTION, neighbourhoods, spread_weights

KEY = np.uint64(5)
random_population = program(population.random_population)
create_child = program(variation.create_child)
crossover = program(bma.crossover)
nsga2_survive = program(nsga2.survive)
ibea_survive = program(lambda costs: ibea.survive(costs, 100))


def after(module, problem, steps, budget=0):
    """A solver's first state and its state after `steps`, where step i has the key fold(KEY, i)."""

    @program
    def run(problem, key):
        state = module.init(problem, key, jnp.int64(budget))
        return state, repeat(
            steps, lambda i, state: module.SOLVER.take_step(problem, draws.fold(key, i), state), state
        )

    return jax.device_get(run(problem, KEY))


@given(st.integers(0, 99), st.integers(0, 99), st.lists(st.integers(0, 12), min_size=2, max_size=2))
def test_pmx_by_swaps_equals_textbook_pmx(parent, donor, ends):
    instance = oracles.random_instance(0, 13, 2)
    problem, (low, high) = as_problem(instance), sorted(ends)
    members = jax.device_get(random_population(problem, KEY))
    choices = variation.Variation(*np.uint32([parent, donor, low, high - low + 1, 0, 0]))
    child = jax.device_get(create_child(problem, members, choices))
    assert child.occupants[:13].tolist() == oracles.pmx(*members.occupants[[parent, donor], :13], low, high)
    assert np.array_equal(child.permutation, np.argsort(child.occupants))
    assert np.array_equal(child.costs, oracles.cost(instance, child.permutation[:13]))


@pytest.mark.parametrize(("m", "values"), [(2, 10**12), (2, 12), (3, 10**6), (3, 4), (3, 1)])
def test_nsga2_survival(m, values):
    costs = np.random.default_rng(m).integers(0, values, (200, m))
    survivors, crowding = jax.device_get(nsga2_survive(costs))
    assert dict(zip(survivors, crowding[survivors], strict=True)) == pytest.approx(
        oracles.nsga2_survival(costs, 100)
    )


@pytest.mark.parametrize("m", [2, 5])
def test_ibea_survival(m):
    costs = np.random.default_rng(m).integers(0, 10**10, (200, m))
    costs[150:170] = costs[:20]
    survivors, penalties = jax.device_get(ibea_survive(costs))
    assert dict(zip(survivors, penalties - 1, strict=True)) == pytest.approx(
        oracles.ibea_survival(costs, 100), abs=1e-5
    )


@pytest.mark.parametrize("m", [2, 3, 4, 5, 16])
def test_weights_are_spread_over_the_simplex(m):
    weights = spread_weights(m, 100)
    assert weights.shape == (100, m) and weights.min() == 0
    assert np.abs(weights.sum(axis=1) - RESOLUTION).max() <= m / 2
    assert (weights.max(axis=0) == RESOLUTION).all()
    # 90% of the least distance in pymoo's Riesz-energy directions, and of the lattice's at m = 2 and 16.
    assert pdist(weights).min() / RESOLUTION > 0.9 * {2: 0.0143, 3: 0.101, 4: 0.186, 5: 0.260, 16: 0.707}[m]
    assert neighbourhoods(weights, 20)[:, 0].tolist() == list(range(100))


def test_moead_keeps_its_scores_current():
    first, state = after(moead, as_problem(oracles.random_instance(0, 13, 3)), 5)
    weights = np.maximum(spread_weights(3, 100) / RESOLUTION, 1e-4)
    assert (state.ideal < first.ideal).any() and (state.ideal <= state.population.costs).all()
    assert np.array_equal(state.scores, (weights * (state.population.costs - state.ideal)).max(axis=1))


def test_tabu_search_follows_its_definition_move_for_move():
    n, steps = 9, 900
    instance = oracles.random_instance(3, n, high=6)  # few values, so that there are ties

    def tenures(iteration):
        key = oracles.splitmix(int(KEY), iteration - 1)
        return [(oracles.splitmix(key, i) >> 32) * 8 * n >> 32 for i in range(2)]

    first, last = after(rots, as_problem(instance), steps)
    permutation, best, forced = oracles.tabu_search(instance, first.table.permutation[:n], steps, tenures)
    assert forced > 0
    assert (last.table.permutation[:n].tolist(), last.best.costs[0]) == (permutation.tolist(), best)
    assert last.work == steps + table_price(n)


def test_ants_choose_in_proportion_to_the_trails():
    problem, trails = as_problem(oracles.random_instance(0, 2, diagonal=False)), np.ones((8, 8))
    trails[0, 0] = 3

    @program
    def ants(problem, trails):
        return jax.lax.map(
            lambda i: mmas.construct(problem, draws.fold(jnp.uint64(0), i), trails), indices(8000)
        )

    # Location 0 chooses first half of the time, and then takes facility 0 three times in four.
    counts = np.bincount(np.asarray(ants(problem, trails))[:, 0])
    assert chisquare(counts, [8000 * 5 / 8, 8000 * 3 / 8]).pvalue > 0.001


def test_a_colony_converges_within_its_limits_and_then_resets():
    n = 12
    problem = as_problem(oracles.random_instance(0, n, diagonal=False))

    @program
    def history(problem):
        colony = mmas.init(problem, jnp.uint64(0), jnp.int64(0)).colony
        teacher = colony.global_best._replace(costs=colony.global_best.costs - 1)
        return jax.lax.scan(lambda c, _: (mmas.learn(problem, c, teacher),) * 2, colony, length=8)[1]

    colonies = jax.device_get(history(problem))
    highest, root = 5 / colonies.global_best.costs[0, 0], 0.005 ** (1 / n)
    assert colonies.lowest_trail == pytest.approx(highest * (1 - root) / (root * 6))
    assert colonies.age.tolist() == [1, 2, 3, 4, 5, 0, 1, 2]
    trails, taught = colonies.trails[4, :n, :n], colonies.global_best.permutation[0, :n]
    assert trails.argmax(axis=0).tolist() == taught.tolist()
    assert (trails.max(), trails.min()) == pytest.approx((highest, highest * 0.8**5), rel=1e-3)
    assert colonies.trails[5] == pytest.approx(highest)


def test_bma_evolves_within_a_small_budget():
    instance = oracles.random_instance(0, 30, symmetric="fd", diagonal=False)
    _, state = after(bma, as_problem(instance), 20_000, budget=20_000)
    members = state.brood.rows
    assert state.brood.generation > 30
    assert members.costs.tolist() == [oracles.cost(instance, p[:30]).tolist() for p in members.permutation]


def test_bma_mutates_every_member_after_ten_fruitless_generations():
    settle, zero = program(bma.settle), np.uint32(0)
    rows = Solution(np.arange(88, dtype=np.uint32).reshape(11, 8), np.arange(11)[:, None] + 100)
    brood, turns = bma.Brood(rows, zero + 10, np.False_, zero, zero, zero + 1), []
    for i in range(21):
        brood = jax.device_get(
            settle(brood, Solution(np.full(8, i, np.uint32), np.array([200 + i])), np.False_)
        )
        turns.append(int(brood.turn))
    assert turns == [10] * 9 + list(range(10)) + [10, 10]
    assert (brood.degree, brood.idle) == (1, 1)
    # The child of the tenth generation, at 209, replaced the worst of the mutated members.
    assert brood.rows.costs[:10, 0].tolist() == [*range(210, 219), 209]


@given(st.permutations(range(7)), st.permutations(range(7)), st.integers(0, 1000))
def test_bma_crossover_keeps_what_the_parents_share(one, other, seed):
    problem, parents = as_problem(oracles.random_instance(0, 7)), np.uint32([[*one, 7], [*other, 7]])
    child = np.asarray(crossover(problem, np.uint64(seed), *parents))
    shared = parents[0] == parents[1]
    assert sorted(child) == list(range(8))
    assert np.array_equal(child[shared], parents[0, shared]) and child[0] in parents[:, 0]
