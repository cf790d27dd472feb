"""Simulated annealing, as an example of a solver of your own. See qapbench's docs/own-solvers.md."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from qapbench.toolkit import (
    PRICES,
    Solution,
    Solver,
    better,
    deltas_per_move,
    draws,
    evaluated,
    repeat,
    swap_delta,
)

# The temperature falls geometrically between these shares of the mean size of a swap's delta.
HOT, COLD = 0.3, 0.01


class State(NamedTuple):
    current: Solution
    best: Solution
    scale: jax.Array
    budget: jax.Array
    work: jax.Array  # the moves spent so far: the driver stops when the next step would not fit


def random_swap(problem, key, permutation):
    r, s = draws.two_below(key, problem.n)
    return r, s, swap_delta(problem, permutation, r, s)[0]


def init(problem, key, budget):
    start_key, sample_key = draws.split(key, 2)
    start = evaluated(problem, draws.permutation(start_key, problem.n, problem.size))

    def add(i, total):
        return total + jnp.abs(random_swap(problem, draws.fold(sample_key, i), start.permutation)[2])

    count = 4 * deltas_per_move(problem.n)
    scale = repeat(count, add, jnp.int64(0)) / count
    return State(start, start, scale, budget, jnp.int64(PRICES["evaluation"] + 4))


def step(problem, key, state):
    """Try as many swaps as one move pays for."""
    temperature = state.scale * HOT * (COLD / HOT) ** (state.work / state.budget)

    def attempt(i, carry):
        current, best = carry
        swap_key, coin_key = draws.split(draws.fold(key, i), 2)
        r, s, delta = random_swap(problem, swap_key, current.permutation)
        accepted = delta <= -temperature * jnp.log1p(-draws.uniform(coin_key))
        swapped = draws.exchange(current.permutation, r, jnp.where(accepted, s, r))
        current = Solution(swapped, current.costs + accepted * delta)
        return current, better(best, current)

    current, best = repeat(deltas_per_move(problem.n), attempt, (state.current, state.best))
    return state._replace(current=current, best=best, work=state.work + 1)


SOLVER = Solver(
    name="annealing",
    description="Simulated annealing",
    track="qap",
    init=init,
    step=step,
    result=lambda state: state.best,
)
