"""NSGA-II (Deb et al., 2002), with the tournament of jMetal 4.5: dominance, then crowding."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from qapbench.kernels import draws
from qapbench.kernels.costs import Solution
from qapbench.kernels.native import indices, inverse, map_rows, ranks, repeat_while, take, unfused
from qapbench.kernels.problem import Problem
from qapbench.kernels.selection import pack_flags
from qapbench.kernels.variation import Member
from qapbench.solvers.driver import Batching, Solver
from qapbench.solvers.population import (
    PARAMETERS,
    SIZE,
    joined,
    members,
    offspring,
    random_population,
)


class State(NamedTuple):
    population: Member
    crowding: Array  # (SIZE,) as the latest survival step left it
    work: Array


def init(problem: Problem, key: Array, budget: Array) -> State:
    return State(random_population(problem, key), jnp.zeros(SIZE), jnp.int64(SIZE))


def step(problem: Problem, key: Array, state: State) -> State:
    return step_with_offspring(problem, key, state)[0]


def step_with_offspring(problem: Problem, key: Array, state: State) -> tuple[State, Solution]:
    """Run one generation, and return the next state and the children evaluated."""
    tournament_key, variation_key = draws.split(key, 2)
    winners = _tournaments(tournament_key, state.population.costs, state.crowding)
    child = indices(SIZE)
    children = offspring(
        problem, variation_key, state.population, winners, take(winners, child ^ 1), child // 2
    )
    pool = joined(state.population, children)
    survivors, crowding = survive(pool.costs)
    return State(members(pool, survivors), take(crowding, survivors), state.work + SIZE), children.solution


@unfused
def _tournaments(key: Array, costs: Array, crowding: Array) -> Array:
    """(SIZE,) the winners of consecutive pairs in two shuffles. The shuffle is also the coin on a tie."""
    entrants = draws.permutations(key, 2, SIZE, SIZE)
    one, other = unfused(lambda pairs: (pairs[:, 0], pairs[:, 1]))(entrants.reshape(SIZE, 2))
    one_better = (take(costs, one) < take(costs, other)).any(axis=1)
    other_better = (take(costs, other) < take(costs, one)).any(axis=1)
    one_wins = jnp.where(one_better != other_better, one_better, take(crowding, one) >= take(crowding, other))
    return jnp.where(one_wins, one, other)


@unfused
def survive(costs: Array) -> tuple[Array, Array]:
    """The best half of (pool, m) costs by front, then crowding, then index; and everyone's crowding."""
    by_objective = costs.T
    places = map_rows(ranks, by_objective)
    fronts = _fronts(places)
    crowding = _crowding(by_objective, places, fronts)
    # Non-negative floats order as their bits do. The lowest 17 give way to the front and the index.
    closeness = (2**63 - 1 - lax.bitcast_convert_type(crowding, jnp.int64)) >> 17
    keys = (jnp.int64(fronts) << 54) | (closeness << 8) | indices(len(costs))
    return inverse(ranks(keys))[: len(costs) // 2], crowding


@unfused
def _fronts(places: Array) -> Array:
    """(pool,) each member's front. Those behind the fronts that hold half of the pool share one number."""
    places = unfused(jnp.int16)(places)
    place_sums = places.sum(axis=0, dtype=jnp.int16)

    @unfused
    def dominance(places: Array, place_sums: Array) -> Array:
        """For each member, the packed set of those that dominate it."""
        dominates = place_sums < place_sums[:, None]
        for place in places:
            dominates &= place <= place[:, None]
        return pack_flags(dominates)

    dominated_by = dominance(places, place_sums)

    def peel(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        unsorted, fronts = carry
        unsorted = jnp.int16((dominated_by & pack_flags(unsorted)).max(axis=1) > 0)
        return unsorted, fronts + unsorted

    everyone = jnp.ones_like(place_sums)
    return jnp.int32(
        repeat_while(lambda carry: carry[0].sum() > len(everyone) // 2, peel, (everyone, 0 * everyone))[1]
    )


@unfused
def _crowding(by_objective: Array, places: Array, fronts: Array) -> Array:
    """(pool,) crowding distances within each front. An objective with no range adds nothing."""
    member = indices(len(fronts))
    front_start, front_end = ranks(fronts), len(fronts) - 1 - ranks(-fronts)

    def add(crowding: Array, objective: tuple[Array, Array]) -> tuple[Array, None]:
        values, place = objective
        slot = ranks((fronts << 16) | jnp.int32((place << 8) | member))
        ordered = unfused(lambda order: jnp.float64(take(values, order)))(inverse(slot))
        gap = take(ordered, jnp.minimum(slot + 1, front_end)) - take(ordered, jnp.maximum(slot, 1) - 1)
        extent = jnp.maximum(take(ordered, front_end) - take(ordered, front_start), 1)
        return crowding + jnp.where((slot == front_start) | (slot == front_end), jnp.inf, gap / extent), None

    return lax.scan(add, jnp.zeros(len(fronts)), (by_objective, places))[0]


SOLVER = Solver(
    name="nsga2",
    description="NSGA-II",
    track="mqap",
    revision=1,
    parameters=PARAMETERS,
    init=init,
    step=step,
    step_with_offspring=step_with_offspring,
    result=lambda state: state.population.solution,
    step_work=SIZE,
    least_budget=SIZE,
    budget_dependent=False,
    native=True,
    batching=Batching(cpu_ns=(1800, 0), gpu_ns=(5, 0.0008), latency_ns=5000),
)
