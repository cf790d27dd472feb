"""Robust tabu search (Taillard, 1991), with the uniform tenure of Dantas (2019)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from qapbench.kernels import draws
from qapbench.kernels.costs import Solution, better
from qapbench.kernels.native import indices, put, take, unfused, when
from qapbench.kernels.pairs import Move, get_pair, put_cross, smallest, to_pair_matrix
from qapbench.kernels.prices import PRICES, table_price
from qapbench.kernels.problem import Problem
from qapbench.kernels.table import Table, delta_to, fresh_table, moved
from qapbench.solvers.driver import Batching, Solver

TENURE_PER_FACILITY = 8
ASPIRATION_PER_CELL = 5
_NEVER = 2**31 - 1


class State(NamedTuple):
    table: Table
    best: Solution
    forbidden_until: Array  # [facility, location] the last iteration at which that placement is forbidden
    released: Array  # a pair matrix: the earlier of those of the two placements that the swap creates
    oldest: Array  # a lower bound on `released`, so that most steps need not look for a forgotten swap
    iteration: Array
    work: Array


def init(problem: Problem, key: Array, budget: Array) -> State:
    table = fresh_table(problem, draws.permutation(key, problem.n, problem.size))
    index = indices(problem.size)
    forbidden_until = -jnp.int32(problem.n * index[:, None] + index)
    by_facility = take(forbidden_until, table.permutation, 1)
    released = to_pair_matrix(
        jnp.where(index[:, None] == index, _NEVER, jnp.minimum(by_facility, by_facility.T))
    )
    work = jnp.int64(table_price(problem.n))
    return State(table, table.solution, forbidden_until, released, forbidden_until.min(), jnp.int32(1), work)


def step(problem: Problem, key: Array, state: State) -> State:
    move, oldest = _choose(problem, state)
    forbidden_until, released = state.forbidden_until, state.released
    for facility, tenure_key in zip(move, draws.split(key, 2), strict=True):
        tenure = jnp.int32(draws.below(tenure_key, TENURE_PER_FACILITY * problem.n))
        vacated = facility, state.table.permutation[facility]
        forbidden_until = put(forbidden_until, vacated, state.iteration + tenure)
    table = moved(problem, state.table, move)
    for facility in move:
        released = put_cross(released, facility, _release_row(forbidden_until, table.permutation, facility))
    best = better(state.best, table.solution)
    return State(table, best, forbidden_until, released, oldest, state.iteration + 1, state.work + 1)


@unfused
def _choose(problem: Problem, state: State) -> tuple[Move, Array]:
    """The best aspired swap if there is one, else the best allowed one; and the new bound `oldest`.

    One scan does for both, since a swap that beats the best cost also beats every swap that does not.
    """
    forgotten_before = state.iteration - jnp.int32(ASPIRATION_PER_CELL * problem.n**2)

    def exact_oldest(_: Array) -> Array:
        return jnp.minimum(get_pair(state.released, smallest(problem, state.released)), state.iteration)

    oldest = when(state.oldest < forgotten_before, exact_oldest, state.oldest)
    cutoff = jnp.where(oldest < forgotten_before, forgotten_before, state.iteration)
    beats_best = state.table.deltas < delta_to(state.table, state.best.costs[0])
    return smallest(problem, state.table.deltas, (state.released < cutoff) | beats_best), oldest


@unfused
def _release_row(forbidden_until: Array, permutation: Array, r: Array) -> Array:
    r_there, others_here = take(forbidden_until[r], permutation), forbidden_until[:, permutation[r]]
    return put(jnp.minimum(r_there, others_here), r, _NEVER)


SOLVER = Solver(
    name="rots",
    description="Robust tabu search",
    track="qap",
    revision=1,
    parameters={
        "tenure_per_facility": TENURE_PER_FACILITY,
        "aspiration_per_cell": ASPIRATION_PER_CELL,
        **PRICES,
    },
    init=init,
    step=step,
    result=lambda state: state.best,
    budget_dependent=False,
    native=True,
    batching=Batching(cpu_ns=(700, 0.24), gpu_ns=(10, 0.005), latency_ns=80_000),
)
