"""MOEA/D (Zhang and Li, 2007): Chebyshev subproblems on raw objectives, with no cap on replacements."""

from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from qapbench.kernels import draws
from qapbench.kernels.costs import Solution
from qapbench.kernels.native import indices, put_row, repeat, row, take, unfused, when
from qapbench.kernels.problem import Problem
from qapbench.kernels.selection import replace_rows
from qapbench.kernels.variation import Member, Variation, create_child
from qapbench.solvers.driver import Batching, Solver
from qapbench.solvers.population import PARAMETERS, SIZE, draw_variations, random_population
from qapbench.solvers.weights import RESOLUTION, neighbourhoods, spread_weights

NEIGHBOURS = 20
LEAST_WEIGHT = 1e-4


class State(NamedTuple):
    population: Member  # a member per subproblem
    ideal: Array  # (m,) the best cost seen in each objective
    scores: Array  # (SIZE,) each member's value in its own subproblem, under `ideal`
    work: Array


def init(problem: Problem, key: Array, budget: Array) -> State:
    population = random_population(problem, key)
    ideal = population.costs.min(axis=0)
    scores = _chebyshev(_subproblems(problem.m)[0], population.costs.T, ideal)
    return State(population, ideal, scores, jnp.int64(SIZE))


def step(problem: Problem, key: Array, state: State) -> State:
    return step_with_offspring(problem, key, state)[0]


def step_with_offspring(problem: Problem, key: Array, state: State) -> tuple[State, Solution]:
    """Sweep over the subproblems in random order, and return the next state and the children evaluated."""
    order_key, visits_key = draws.split(key, 2)
    order = draws.permutation(order_key, SIZE, SIZE)
    parents_keys, *variation_keys = draws.split(draws.fold(visits_key, indices(SIZE)), 3)
    all_neighbours = _subproblems(problem.m)[1].ravel()
    mates = (take(all_neighbours, order * NEIGHBOURS + i) for i in draws.two_below(parents_keys, NEIGHBOURS))
    variations = draw_variations(problem, *variation_keys, *mates)

    def visit(index: Array, carry: tuple[State, Solution]) -> tuple[State, Solution]:
        state, child = _visit(problem, carry[0], order[index], row(variations, index))
        return state, put_row(carry[1], index, child)

    children = jax.tree.map(jnp.zeros_like, state.population.solution)
    state, children = repeat(SIZE, visit, (state, children))
    return state._replace(work=state.work + SIZE), children


def _visit(problem: Problem, state: State, subproblem: Array, variation: Variation) -> tuple[State, Solution]:
    weights, all_neighbours, all_neighbour_weights = _subproblems(problem.m)
    neighbours = all_neighbours[subproblem]
    candidate = create_child(problem, state.population, variation)

    ideal = jnp.minimum(state.ideal, candidate.costs)
    scores = when(
        (ideal < state.ideal).any(),
        lambda _: _chebyshev(weights, state.population.costs.T, ideal),
        state.scores,
    )
    candidate_scores = _chebyshev(all_neighbour_weights[subproblem], candidate.costs[:, None], ideal)
    improves = candidate_scores < take(scores, neighbours)
    population, scores = replace_rows(
        state.population, scores, neighbours, candidate, candidate_scores, improves
    )
    return State(population, ideal, scores, state.work), candidate.solution


@unfused
def _chebyshev(weights: Array, costs: Array, ideal: Array) -> Array:
    """(k,) the largest weighted distance from the ideal point, for (m, k) weights and costs."""
    terms = (
        weight * jnp.float64(cost - best) for weight, cost, best in zip(weights, costs, ideal, strict=True)
    )
    return reduce(lambda largest, term: jnp.where(term > largest, term, largest), terms)


def _subproblems(m: int) -> tuple[Array, Array, Array]:
    """(m, SIZE) weights, (SIZE, NEIGHBOURS) neighbours, and the (SIZE, m, NEIGHBOURS) weights of those."""
    spread = spread_weights(m, SIZE)
    weights = np.maximum(spread / RESOLUTION, LEAST_WEIGHT)
    neighbours = neighbourhoods(spread, NEIGHBOURS)
    return jnp.asarray(weights.T), jnp.asarray(neighbours, jnp.uint32), jnp.asarray(weights[neighbours].mT)


SOLVER = Solver(
    name="moead",
    description="MOEA/D with Chebyshev subproblems",
    track="mqap",
    revision=1,
    parameters={**PARAMETERS, "neighbours": NEIGHBOURS, "least_weight": LEAST_WEIGHT},
    init=init,
    step=step,
    step_with_offspring=step_with_offspring,
    result=lambda state: state.population.solution,
    step_work=SIZE,
    least_budget=SIZE,
    budget_dependent=False,
    native=True,
    batching=Batching(cpu_ns=(1200, 0), gpu_ns=(5, 0.0008), latency_ns=40_000),
)
