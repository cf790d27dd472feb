"""Random and adaptive walks over an mQAP's swap landscape, with samples of each solution's neighbours."""

from itertools import count
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from qapbench.kernels import draws
from qapbench.kernels.costs import Solution, evaluated, swap_delta
from qapbench.kernels.native import indices, program, put, put_row, when
from qapbench.kernels.problem import Problem

MAX_NEIGHBOURS = 512
_LEG = 32  # steps per call
_UNLIMITED = 2**32 - 1
# Each walk has its own streams, so that asking for one thing never changes another.
_START, _STEP, _SAMPLE = range(3)


class Walk(NamedTuple):
    """The solutions of a walk, the start included."""

    permutations: np.ndarray  # (length, size)
    costs: np.ndarray  # (length, m)
    neighbours: np.ndarray  # (length, s, m) the costs of different random neighbours of each
    evaluations: int


class _Scan(NamedTuple):
    evaluations: Array
    costs: Array  # (MAX_NEIGHBOURS + 1, m) of the first neighbours; all later ones pass through the last row
    last: Solution  # the neighbour at which the scan ended
    dominates: Array  # whether that one dominates the solution


class _Leg(NamedTuple):
    length: Array
    solutions: Solution  # (_LEG, ...)
    neighbours: Array  # (_LEG, MAX_NEIGHBOURS + 1, m)
    evaluations: Array
    following: Solution
    ended: Array


def random_walk(problem: Problem, seed: int, steps: int, neighbours: int) -> Walk:
    """A walk of `steps` uniform swaps. Each goes to a sampled neighbour, so it takes no evaluation."""
    return _walk(problem, np.array([seed, 0], np.uint64), steps + 1, neighbours, adaptive=False)


def adaptive_walk(problem: Problem, seed: int, number: int, neighbours: int) -> Walk:
    """A walk to a Pareto local optimum, each step to the first dominating neighbour in a fresh random order.

    `number` counts a seed's walks from 1. The path does not depend on `neighbours`, which may be 0.
    """
    return _walk(problem, np.array([seed, number], np.uint64), _UNLIMITED, neighbours, adaptive=True)


def _walk(problem: Problem, stream: np.ndarray, length: int, neighbours: int, *, adaptive: bool) -> Walk:
    sampled = min(neighbours, int(problem.n) * (int(problem.n) - 1) // 2)
    unset: tuple = np.zeros(problem.size, np.uint32), np.zeros(problem.m, np.int64)
    solution = Solution(*unset)
    parts, evaluations = [], 1
    for step in count(0, _LEG):
        limits = np.array([step, length, sampled], np.uint32)
        leg = jax.device_get(_leg(problem, solution, stream, limits, np.bool_(adaptive)))
        parts.append([array[: leg.length] for array in (*leg.solutions, leg.neighbours[:, :sampled])])
        solution, evaluations = leg.following, evaluations + int(leg.evaluations)
        if leg.ended:
            break
    permutations, costs, samples = map(np.concatenate, zip(*parts, strict=True))
    return Walk(permutations, costs, samples, evaluations)


@program
def _leg(problem: Problem, solution: Solution, stream: Array, limits: Array, adaptive: Array) -> _Leg:
    """Up to _LEG steps from `solution`, or from a random one at step 0."""
    (first_step, length, sampled), walk_key = limits, draws.key_of(stream)

    def key(use: int, step: Array) -> Array:
        return draws.fold(draws.fold(walk_key, use), step)

    def advance(leg: _Leg) -> _Leg:
        step, here = first_step + leg.length, leg.following
        sample = _scan(problem, here, key(_SAMPLE, step), sampled, stop_at_dominating=False)

        def search(_: tuple) -> tuple:
            scan = _scan(problem, here, key(_STEP, step), jnp.uint32(_UNLIMITED), stop_at_dominating=True)
            return scan.evaluations, scan.last, ~scan.dominates

        searched, following, ended = when(adaptive, search, (jnp.uint32(0), sample.last, step + 1 == length))
        solutions, neighbours = put_row((leg.solutions, leg.neighbours), leg.length, (here, sample.costs))
        evaluations = leg.evaluations + sample.evaluations + searched
        return _Leg(leg.length + 1, solutions, neighbours, evaluations, following, ended)

    def start(_: Solution) -> Solution:
        return evaluated(problem, draws.permutation(key(_START, first_step), problem.n, problem.size))

    solution = when(first_step == 0, start, solution)
    solutions = jax.tree.map(lambda array: jnp.zeros((_LEG, len(array)), array.dtype), solution)
    neighbours = jnp.zeros((_LEG, MAX_NEIGHBOURS + 1, problem.m), jnp.int64)
    leg = _Leg(jnp.uint32(0), solutions, neighbours, jnp.int64(0), solution, jnp.bool_(False))
    return lax.while_loop(lambda leg: (leg.length < _LEG) & ~leg.ended, advance, leg)


def _scan(
    problem: Problem, solution: Solution, key: Array, limit: Array, *, stop_at_dominating: bool
) -> _Scan:
    """Evaluate up to `limit` different neighbours in random order."""
    n, swaps = problem.n, problem.n * (problem.n - 1) // 2

    def pair(number: Array) -> tuple[Array, Array]:
        """Swaps numbered by their first facility and the distance to the second, around a circle."""
        return number % n, (number + number // n + 1) % n

    def going(carry: tuple) -> Array:
        done, _, _, _, dominates = carry
        return (done < jnp.minimum(limit, swaps)) & ~(stop_at_dominating & dominates)

    def evaluate(carry: tuple) -> tuple:
        done, unseen, costs, _, _ = carry
        number, unseen = draws.without_replacement(draws.fold(key, done), unseen, done, swaps)
        delta = swap_delta(problem, solution.permutation, *pair(number))
        costs = put(costs, jnp.minimum(done, MAX_NEIGHBOURS), solution.costs + delta)
        return done + 1, unseen, costs, number, (delta.max() <= 0) & (delta.min() < 0)

    zero, costs = jnp.uint32(0), jnp.zeros((MAX_NEIGHBOURS + 1, problem.m), jnp.int64)
    start = zero, indices(problem.size * (problem.size - 1) // 2), costs, zero, jnp.bool_(False)
    done, _, costs, number, dominates = lax.while_loop(going, evaluate, start)
    permutation = draws.exchange(solution.permutation, *pair(number))
    return _Scan(done, costs, Solution(permutation, costs[jnp.minimum(done - 1, MAX_NEIGHBOURS)]), dominates)
