"""MAX-MIN ant system with best improvement (Stützle and Hoos, 2000), with the settings of Dantas (2019).

Each step makes one move of an ant's descent. When it finds no such move, a restart builds the next ant.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from qapbench.kernels import draws
from qapbench.kernels.costs import Solution, better, evaluated, forgotten
from qapbench.kernels.floating_point import compute_exponential, multiply_add
from qapbench.kernels.native import choose, indices, put, repeat, total, unfused, when
from qapbench.kernels.prices import PRICES, ant_price
from qapbench.kernels.problem import Problem
from qapbench.kernels.selection import search_prefix_sums
from qapbench.kernels.table import Table, descend_step, fresh_table
from qapbench.solvers.driver import Batching, Restart, Solver

ANTS = 5
EVAPORATION = 0.2
BEST_CHANCE = 0.005  # that a converged colony rebuilds its best solution; sets the lower trail limit
RESET_BEST_AGES = (6, 9, 12, 14, 16, 18)  # iterations since a reset at which the best since then deposits
GLOBAL_BEST_AGE = 20  # from here on the global best deposits
BRANCHING_CUTOFF = 0.05
CONVERGED_BRANCHING = 1.1
PATIENCE = 5


class Colony(NamedTuple):
    trails: Array  # [location, facility]
    lowest_trail: Array
    global_best: Solution
    reset_best: Solution
    age: Array  # iterations since the latest reset
    stalled: Array  # iterations since `reset_best` improved
    cost_floor: Array  # subtracted from costs, so that they can be inverted


class State(NamedTuple):
    table: Table
    best: Solution
    colony: Colony
    iteration_best: Solution
    ants_done: Array
    is_local_optimum: Array
    work: Array


def init(problem: Problem, key: Array, budget: Array) -> State:
    first_key, ant_key = draws.split(key, 2)
    solution = evaluated(problem, draws.permutation(first_key, problem.n, problem.size))
    signed = (problem.flows.min() < 0) | (problem.distances.min() < 0)
    cost_floor = jnp.where(signed, -jnp.abs(problem.flows).sum() * jnp.abs(problem.distances).max(), 0)
    highest = _deposit(solution, cost_floor) / EVAPORATION
    trails, zero = jnp.full((problem.size, problem.size), highest), jnp.int32(0)
    colony = Colony(trails, highest / (2 * problem.n), solution, forgotten(solution), zero, zero, cost_floor)
    table = fresh_table(problem, construct(problem, ant_key, trails))
    work = jnp.int64(PRICES["evaluation"] + ant_price(problem.n))
    return State(table, solution, colony, forgotten(solution), zero, jnp.bool_(False), work)


def step(problem: Problem, key: Array, state: State) -> State:
    table, improved = descend_step(problem, state.table)
    best = better(state.best, table.solution)
    return state._replace(table=table, best=best, is_local_optimum=~improved, work=state.work + 1)


def _next_ant(problem: Problem, key: Array, state: State) -> State:
    iteration_best, ants_done = (
        better(state.iteration_best, state.table.solution),
        (state.ants_done + 1) % ANTS,
    )
    colony = when(ants_done == 0, lambda colony: learn(problem, colony, iteration_best), state.colony)
    iteration_best = choose(ants_done == 0, forgotten(iteration_best), iteration_best)
    table = fresh_table(problem, construct(problem, key, colony.trails))
    work = state.work + ant_price(problem.n)
    return State(table, state.best, colony, iteration_best, ants_done, jnp.bool_(False), work)


@unfused
def construct(problem: Problem, key: Array, trails: Array) -> Array:
    """Give each location, in random order, a free facility drawn in proportion to its trail.

    The roulette wheel has integer slots, so that it does not depend on a summation order.
    """
    order_key, wheel_key = draws.split(key, 2)
    order = draws.permutation(order_key, problem.n, problem.size)
    scale = (2**30 // problem.n) / trails.max()

    def assign(turn: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        permutation, free = carry
        slots = unfused(lambda trail, free: (jnp.int32(trail * scale) + 1) * free)(trails[order[turn]], free)
        ball = jnp.int32(draws.below(draws.fold(wheel_key, turn), total(slots)))
        facility = search_prefix_sums(slots, ball)
        return put(permutation, facility, order[turn]), put(free, facility, 0)

    start = indices(problem.size), jnp.int32(indices(problem.size) < problem.n)
    return repeat(problem.n, assign, start, max_count=problem.size)[0]


def learn(problem: Problem, colony: Colony, iteration_best: Solution) -> Colony:
    """End an iteration: evaporate, deposit, and reset the trails once they have converged."""
    global_best, reset_best = (
        better(colony.global_best, iteration_best),
        better(colony.reset_best, iteration_best),
    )
    highest = _deposit(global_best, colony.cost_floor) / EVAPORATION
    root = compute_exponential(jnp.log(BEST_CHANCE) / jnp.float64(problem.n))
    lowest_share = jnp.minimum((1 - root) / (root * ((problem.n + 1) // 2)), 1)  # above 1 for n < 5
    record = iteration_best.costs[0] < colony.global_best.costs[0]
    lowest = jnp.where(record, highest * lowest_share, colony.lowest_trail)

    recent = choose((colony.age == jnp.array(RESET_BEST_AGES)).any(), reset_best, iteration_best)
    teacher = choose(colony.age >= GLOBAL_BEST_AGE, global_best, recent)
    placed = (indices(problem.size)[:, None] == teacher.permutation) & (indices(problem.size) < problem.n)
    deposits = jnp.where(placed, _deposit(teacher, colony.cost_floor), 0)
    trails = jnp.maximum(multiply_add(1 - EVAPORATION, colony.trails, deposits), lowest)

    stalled = jnp.where(iteration_best.costs[0] < colony.reset_best.costs[0], 0, colony.stalled + 1)
    colony = Colony(trails, lowest, global_best, reset_best, colony.age + 1, stalled, colony.cost_floor)

    def reset(colony: Colony) -> Colony:
        trails = jnp.full_like(colony.trails, highest)
        return colony._replace(trails=trails, reset_best=forgotten(reset_best), age=jnp.int32(0))

    return when(
        when(stalled >= PATIENCE, lambda _: _converged(problem, trails), jnp.bool_(False)), reset, colony
    )


def _converged(problem: Problem, trails: Array) -> Array:
    """Whether few trails per location stand out (the lambda-branching factor).

    The padding gets no deposits, so it lies at or below every real trail and never stands out.
    """
    real = indices(problem.size) < problem.n
    least, most = jnp.where(real, trails, jnp.inf).min(axis=1), trails.max(axis=1)
    standing_out = trails > multiply_add(BRANCHING_CUTOFF, most - least, least)[:, None]
    return standing_out.sum() < CONVERGED_BRANCHING * jnp.float64(problem.n)


def _deposit(solution: Solution, cost_floor: Array) -> Array:
    return 1 / jnp.float64(jnp.maximum(solution.costs[0] - cost_floor, 1))


SOLVER = Solver(
    name="mmas",
    description="MAX-MIN ant system with best improvement",
    track="qap",
    revision=1,
    parameters={
        "ants": ANTS,
        "evaporation": EVAPORATION,
        "best_chance": BEST_CHANCE,
        "reset_best_ages": RESET_BEST_AGES,
        "global_best_age": GLOBAL_BEST_AGE,
        "branching_cutoff": BRANCHING_CUTOFF,
        "converged_branching": CONVERGED_BRANCHING,
        "patience": PATIENCE,
        **PRICES,
    },
    init=init,
    step=step,
    restart=Restart(
        is_due=lambda state: state.is_local_optimum,
        apply=_next_ant,
        list_rebuilt=lambda state: (state.table.deltas,),
    ),
    result=lambda state: state.best,
    budget_dependent=False,
    native=True,
    batching=Batching(
        cpu_ns=(700, 0.22), gpu_ns=(10, 0.005), latency_ns=150_000, steps_per_call=4, restart_steps=25
    ),
)
