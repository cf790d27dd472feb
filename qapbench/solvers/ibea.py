"""IBEA (Zitzler and Künzli, 2004) with the additive epsilon indicator, scaled as in jMetal 4.5."""

from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from qapbench.kernels import draws
from qapbench.kernels.costs import Solution
from qapbench.kernels.floating_point import compute_exponential
from qapbench.kernels.native import indices, materialize, put, repeat, take, unfused
from qapbench.kernels.problem import Problem
from qapbench.kernels.selection import list_true_indices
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

KAPPA = 0.05


class State(NamedTuple):
    archive: Member
    penalties: Array  # (SIZE,) minus the fitness, plus 1 for each member's comparison with itself
    work: Array


def init(problem: Problem, key: Array, budget: Array) -> State:
    population = random_population(problem, key)
    # jMetal evaluates a run's last offspring and then drops them, so one batch of the budget buys nothing.
    return State(population, survive(population.costs, SIZE)[1], jnp.int64(2 * SIZE))


def step(problem: Problem, key: Array, state: State) -> State:
    return step_with_offspring(problem, key, state)[0]


def step_with_offspring(problem: Problem, key: Array, state: State) -> tuple[State, Solution]:
    """Run one generation, and return the next state and the children evaluated."""
    parents_key, donors_key, variation_key = draws.split(key, 3)
    parents, donors = (_tournaments(key, state.penalties) for key in (parents_key, donors_key))
    children = offspring(problem, variation_key, state.archive, parents, donors, indices(SIZE))
    pool = joined(children, state.archive)
    survivors, penalties = survive(pool.costs, SIZE)
    return State(members(pool, survivors), penalties, state.work + SIZE), children.solution


@unfused
def _tournaments(key: Array, penalties: Array) -> Array:
    """(SIZE,) winners of uniform pairs. The pair's random order is the coin on a tie."""
    one, other = unfused(lambda key: draws.two_below(draws.fold(key, indices(SIZE)), SIZE))(key)
    return jnp.where(take(penalties, one) <= take(penalties, other), one, other)


def survive(costs: Array, count: int) -> tuple[Array, Array]:
    """The `count` rows of (pool, m) costs left after deleting the most penalised, and their penalties.

    Terms are added one member at a time, so that no back end can choose another summation order.
    """
    shrinking, growing = _factors(costs)

    def terms(x: Array) -> Array:
        """(pool,) exp(-max_k(x_k - y_k) / kappa) for every y, as a minimum of products."""
        products = (shrink[x] * grow for shrink, grow in zip(shrinking, growing, strict=True))
        return reduce(lambda least, product: jnp.where(product < least, product, least), products)

    def delete(_: Array, penalties: Array) -> Array:
        worst = _first_largest(penalties)
        return unfused(lambda penalties: penalties - terms(worst))(put(penalties, worst, -jnp.inf))

    penalties = repeat(len(costs), lambda x, sums: sums + terms(x), jnp.zeros(len(costs)), unroll=20)
    penalties = repeat(len(costs) - count, delete, penalties)
    survivors = list_true_indices(penalties > 0, count)
    return survivors, take(penalties, survivors)


@unfused
def _factors(costs: Array) -> tuple[Array, Array]:
    """(m, pool) exp(-u / kappa) and exp(u / kappa), for objectives u scaled to [0, 1].

    The largest indicator value is then 1, so dividing by it is left out.
    """
    above_least = unfused(lambda costs: jnp.float64(costs - costs.min(axis=1, keepdims=True)))(costs.T)
    exponents = above_least * (1 / (jnp.maximum(above_least.max(axis=1, keepdims=True), 1) * KAPPA))
    exponents = materialize(exponents)  # fused with the reduction, `exp` takes a GPU minutes to compile
    return materialize((compute_exponential(-exponents), compute_exponential(exponents)))


@unfused
def _first_largest(penalties: Array) -> Array:
    """`argmax` in one pass: positive floats order as their bits do, whose lowest 8 take the index."""
    bits = lax.bitcast_convert_type(penalties, jnp.int64)
    return jnp.uint32(255 - (((bits | 255) - indices(len(penalties))).max() & 255))


SOLVER = Solver(
    name="ibea",
    description="IBEA with the additive epsilon indicator",
    track="mqap",
    revision=1,
    parameters={**PARAMETERS, "kappa": KAPPA},
    init=init,
    step=step,
    step_with_offspring=step_with_offspring,
    result=lambda state: state.archive.solution,
    step_work=SIZE,
    least_budget=SIZE,
    budget_dependent=False,
    native=True,
    batching=Batching(cpu_ns=(1600, 0), gpu_ns=(7, 0.0008), latency_ns=12_000),
)
