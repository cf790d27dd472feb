"""Samples of a QAP's solutions and local optima, and what they cost in moves."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from qapbench.kernels import draws
from qapbench.kernels.costs import Solution, batch_costs, better, forgotten
from qapbench.kernels.native import choose, indices, program, put_row, repeat
from qapbench.kernels.prices import table_price
from qapbench.kernels.problem import Problem
from qapbench.kernels.table import descend, fresh_table

_BLOCK = 64
LEAST_STRENGTH = 3


class Descent(NamedTuple):
    """One best-improvement descent, or a stack of them."""

    optimum: Solution
    swaps: Array
    escapes: Array  # how many of the start's swaps do not raise its cost
    work: Array


def random_solutions(problem: Problem, seed: int, stream: int) -> Iterator[tuple[np.ndarray, int, float]]:
    """Endless uniform (size,) permutations, each with its cost and a uniform number in [0, 1)."""
    for block in count():
        (permutations, costs), uniforms = _random_block(problem, np.array([seed, stream, block], np.uint64))
        yield from zip(
            np.asarray(permutations), np.asarray(costs)[:, 0].tolist(), uniforms.tolist(), strict=True
        )


def descents(problem: Problem, starts: np.ndarray) -> Descent:
    """The descents from (k, size) permutations, as NumPy arrays."""
    padded = np.resize(starts, (-(-len(starts) // _BLOCK) * _BLOCK, problem.size))
    blocks = [
        _descend_block(problem, padded[first : first + _BLOCK], np.uint32(min(_BLOCK, len(starts) - first)))
        for first in range(0, len(starts), _BLOCK)
    ]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(starts)], *blocks)


@program
def iterated_local_search(problem: Problem, stream: Array, iterations: Array) -> tuple[Solution, Array]:
    """The best solution of one run of the ILS of Stützle (2006), and the run's work."""
    key, most_strength = draws.key_of(stream), 9 * problem.n // 10

    def iterate(i: Array, carry: tuple) -> tuple:
        best, strength, stalled, work = carry
        order_key, cycle_key = draws.split(draws.fold(key, i), 2)
        order = draws.permutation(order_key, problem.n, problem.size)
        restarting = (i == 0) | (stalled >= 5 * most_strength // 2)
        perturbed = cycled(cycle_key, best.permutation, order, jnp.minimum(strength, problem.n))
        descent = _descent(problem, jnp.where(restarting, order, perturbed))
        stronger = jnp.where(strength + 1 < most_strength, strength + 1, LEAST_STRENGTH)
        strength, stalled = choose(
            descent.optimum.costs[0] < best.costs[0],
            (jnp.uint32(LEAST_STRENGTH), jnp.uint32(0)),
            (stronger, jnp.where(restarting, 0, stalled) + 1),
        )
        return better(best, descent.optimum), strength, stalled, work + descent.work

    nothing = forgotten(Solution(indices(problem.size), jnp.zeros(1, jnp.int64)))
    start = nothing, jnp.uint32(LEAST_STRENGTH), jnp.uint32(0), jnp.int64(0)
    best, _, _, work = repeat(iterations, iterate, start)
    return best, work


def cycled(key: Array, permutation: Array, facilities: Array, strength: Array) -> Array:
    """Move exactly the first `strength` of `facilities`, by exchanging each with a random earlier one."""

    def add(i: Array, permutation: Array) -> Array:
        return draws.exchange(
            permutation, facilities[i + 1], facilities[draws.below(draws.fold(key, i), i + 1)]
        )

    return repeat(strength - 1, add, permutation)


def _descent(problem: Problem, permutation: Array) -> Descent:
    table, facility = fresh_table(problem, permutation), indices(problem.size)
    escapes = jnp.sum(
        (table.deltas <= 0) & (facility[:, None] < facility) & (facility < problem.n), dtype=jnp.int32
    )
    table, swaps = descend(problem, table)
    return Descent(table.solution, swaps, escapes, table_price(problem.n) + swaps + 1)


@program
def _descend_block(problem: Problem, starts: Array, used: Array) -> Descent:
    shapes = jax.eval_shape(_descent, problem, starts[0])
    stack = jax.tree.map(lambda one: jnp.zeros((len(starts), *one.shape), one.dtype), shapes)
    return repeat(used, lambda i, stack: put_row(stack, i, _descent(problem, starts[i])), stack)


@program
def _random_block(problem: Problem, stream: Array) -> tuple[Solution, Array]:
    permutations_key, uniforms_key = draws.split(draws.key_of(stream), 2)
    permutations = draws.permutations(permutations_key, _BLOCK, problem.n, problem.size)
    uniforms = draws.uniform(draws.fold(uniforms_key, indices(_BLOCK)))
    return Solution(permutations, batch_costs(problem, permutations)), uniforms
