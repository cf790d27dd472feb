"""Breakout memetic algorithm (Benlic and Hao, 2015), with its inner budgets scaled to the run's.

Each step makes one move in improving a member or a child. A restart then prepares the next one.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from qapbench.kernels import draws
from qapbench.kernels.costs import Solution, better, forgotten
from qapbench.kernels.native import (
    choose,
    first,
    indices,
    put,
    put_row,
    repeat,
    repeat_while,
    row,
    take,
    when,
)
from qapbench.kernels.prices import PRICES, table_price
from qapbench.kernels.problem import Problem
from qapbench.solvers import breakout
from qapbench.solvers.driver import Batching, Restart, Solver

MEMBERS = 10
TOURNAMENT = 4
PATIENCE = 10  # fruitless generations before every member is mutated
DEGREES = 6  # a mutation makes 0.5 n, 0.6 n, ..., n exchanges
# A child gets budget / BUDGET_PER_CHILD_STEP steps, at least 2 n and at most the original's; a member gets
# half. A step is one descent move or one whole jump.
CHILD_STEPS = 10_000
BUDGET_PER_CHILD_STEP = 200
RULES = breakout.Rules(
    least_jump=2,
    stagnation_limit=250,
    stagnation_scale=249,
    strong_jump_percent=20,
    tenure_percent=90,
    recency_share=0.0,
    idle_descents_count=True,
    jump_records_count=False,
)
_CHILD = MEMBERS  # the row after the members


class Brood(NamedTuple):
    rows: Solution  # (MEMBERS + 1,) the members, then the latest child
    turn: Array  # the row being improved
    retrying: Array  # whether it is being mutated again, having come out equal to an earlier member
    idle: Array  # generations since the record last fell
    degree: Array  # of the next mutation
    generation: Array


class State(NamedTuple):
    search: breakout.Search
    steps_left: Array
    child_steps: Array
    brood: Brood
    record: Solution  # of all finished improvements
    best: Solution
    work: Array


def init(problem: Problem, key: Array, budget: Array) -> State:
    """The first members pass through the mutation phase, which leaves uniform permutations uniform."""
    permutations = draws.permutations(key, MEMBERS + 1, problem.n, problem.size)
    rows = forgotten(Solution(permutations, jnp.zeros((MEMBERS + 1, 1), jnp.int64)))
    zero = jnp.uint32(0)
    brood = Brood(rows, zero, jnp.bool_(False), zero, zero + DEGREES - 1, zero)
    child_steps = jnp.clip(budget // BUDGET_PER_CHILD_STEP, 2 * problem.n, CHILD_STEPS)
    search = breakout.start(problem, permutations[0], RULES)
    work = jnp.int64(table_price(problem.n))
    return State(search, child_steps // 2, child_steps, brood, search.best, search.best, work)


def step(problem: Problem, key: Array, state: State) -> State:
    search = breakout.advance(problem, draws.fold(key, 0), state.search, RULES)
    return state._replace(
        search=search,
        steps_left=state.steps_left - (search.plan.remaining == 0),
        best=better(state.best, search.best),
        work=state.work + 1,
    )


def _next_improvement(problem: Problem, step_key: Array, state: State) -> State:
    key = draws.fold(step_key, 1)
    brood = settle(state.brood, state.search.best, state.search.best.costs[0] < state.record.costs[0])
    breeding = brood.turn == _CHILD
    permutation = lax.cond(
        breeding,
        lambda: _offspring(problem, key, brood.rows),
        lambda: _mutated(problem, key, brood.rows.permutation[brood.turn], brood.degree),
    )
    steps = jnp.where(breeding, state.child_steps, state.child_steps // 2)
    search, work = breakout.start(problem, permutation, RULES), state.work + table_price(problem.n)
    return State(search, steps, state.child_steps, brood, state.best, state.best, work)


def settle(brood: Brood, improved: Solution, is_record: Array) -> Brood:
    """Store a finished improvement and decide whose turn is next."""
    rows, was_child = put_row(brood.rows, brood.turn, improved), brood.turn == _CHILD
    twin = first((rows.permutation == improved.permutation).all(axis=1)) < brood.turn
    retrying = ~was_child & twin & ~brood.retrying & (brood.generation > 0)
    idle = jnp.where(is_record, 0, brood.idle + 1)
    after_child = (jnp.where(idle == PATIENCE, 0, brood.turn), idle, jnp.where(is_record, 0, brood.degree))
    next_member = brood.turn + ~retrying
    after_member = (next_member, jnp.uint32(0), (brood.degree + (next_member == _CHILD)) % DEGREES)
    turn, idle, degree = choose(was_child, after_child, after_member)
    rows = when(turn == _CHILD, _admit_child, rows)
    return Brood(rows, turn, retrying, idle, degree, brood.generation + was_child)


def _admit_child(rows: Solution) -> Solution:
    """The child replaces the worst member if it is cheaper and equals no member."""
    child, costs = row(rows, _CHILD), rows.costs[:MEMBERS, 0]
    worst = first(costs == costs.max())
    novel = (rows.permutation[:MEMBERS] != child.permutation).any(axis=1).all()
    return put_row(rows, worst, choose(novel & (child.costs[0] < costs.max()), child, row(rows, worst)))


def _offspring(problem: Problem, key: Array, rows: Solution) -> Array:
    """The crossover of two different tournament winners."""
    tournaments_key, crossover_key = draws.split(key, 2)

    def winner(attempt: Array | int) -> Array:
        entrants = draws.below(draws.fold(draws.fold(tournaments_key, attempt), indices(TOURNAMENT)), MEMBERS)
        costs = take(rows.costs[:, 0], entrants)
        return entrants[first(costs == costs.min())]

    one = winner(0)
    _, other = repeat_while(lambda c: c[1] == one, lambda c: (c[0] + 1, winner(c[0])), (jnp.uint32(1), one))
    return crossover(problem, crossover_key, rows.permutation[one], rows.permutation[other])


def crossover(problem: Problem, key: Array, one: Array, other: Array) -> Array:
    """Left to right, take `one`'s location with probability 1/2, else `other`'s; fill the holes at random."""
    coins_key, filling_key = draws.split(key, 2)
    hole = jnp.uint32(problem.size)

    def inherit(i: Array, child: Array) -> Array:
        from_one = draws.coin(draws.fold(coins_key, i), 0.5) & (child != one[i]).all()
        return put(
            child, i, jnp.where(from_one, one[i], jnp.where((child != other[i]).all(), other[i], hole))
        )

    def fill(turn: Array, child: Array) -> Array:
        return when(
            (child != locations[turn]).all(), lambda c: put(c, first(c == hole), locations[turn]), child
        )

    locations = draws.permutation(filling_key, problem.n, problem.size)
    empty = jnp.where(indices(problem.size) < problem.n, hole, indices(problem.size))
    return repeat(
        problem.n, fill, repeat(problem.n, inherit, empty, max_count=problem.size), max_count=problem.size
    )


def _mutated(problem: Problem, key: Array, permutation: Array, degree: Array) -> Array:
    """A chain of exchanges, each starting at the facility where the last one ended."""

    def hop(i: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        permutation, current = carry
        following = draws.other_than(draws.fold(key, i), problem.n, current)
        return draws.exchange(permutation, current, following), following

    start = permutation, draws.below(key, problem.n)
    return repeat(problem.n * (5 + degree) // 10, hop, start, max_count=problem.size)[0]


SOLVER = Solver(
    name="bma",
    description="Breakout memetic algorithm",
    track="qap",
    revision=1,
    parameters={
        "members": MEMBERS,
        "tournament": TOURNAMENT,
        "patience": PATIENCE,
        "degrees": DEGREES,
        "child_steps": CHILD_STEPS,
        "budget_per_child_step": BUDGET_PER_CHILD_STEP,
        **RULES._asdict(),
        **PRICES,
    },
    init=init,
    step=step,
    restart=Restart(
        is_due=lambda state: state.steps_left == 0,
        apply=_next_improvement,
        list_rebuilt=lambda state: (state.search.table.deltas, state.search.last_swapped),
    ),
    result=lambda state: state.best,
    native=True,
    batching=Batching(
        cpu_ns=(700, 0.22), gpu_ns=(10, 0.005), latency_ns=150_000, steps_per_call=32, restart_steps=25
    ),
)
