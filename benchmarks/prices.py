"""Measure what a fresh table, an ant, an evaluation and a delta cost in moves, beside the prices charged.

python benchmarks/prices.py
"""

import jax
import jax.numpy as jnp
from timing import least_seconds, random_qap, show

from qapbench.kernels import draws, prices
from qapbench.kernels.costs import batch_costs, swap_delta
from qapbench.kernels.native import indices, program, repeat
from qapbench.kernels.problem import as_problem
from qapbench.kernels.table import fresh_table
from qapbench.solvers import mmas, solve

SIZES = (12, 20, 30, 50, 80, 100, 150, 256)
REPEATS = 2000
MOVES = 20_000
BATCH = 64  # candidates are evaluated this many at a time


def shuffled(problem, key):
    return draws.permutation(key, problem.n, problem.size)


def table(problem, key, trails):
    return fresh_table(problem, shuffled(problem, key)).deltas[key % problem.n, 1]


def ant(problem, key, trails):
    return fresh_table(problem, mmas.construct(problem, key, trails)).deltas[key % problem.n, 1]


def evaluation(problem, key, trails):
    return batch_costs(problem, draws.permutations(key, BATCH, problem.n, problem.size)).sum()


def delta(problem, key, trails):
    return swap_delta(problem, indices(problem.size), *draws.two_below(key, problem.n))[0]


def seconds_each(work, problem):
    """Each repeat's key depends on the last one's result, so that the compiler can drop none."""

    @program
    def loop(problem, trails):
        def once(_, key):
            return draws.fold(key, work(problem, key, trails))

        return repeat(REPEATS, once, jnp.uint64(0))

    with jax.enable_x64(True):
        trails = jnp.ones((problem.size, problem.size))
    count = REPEATS * (BATCH if work is evaluation else 1)
    return least_seconds(lambda: loop(problem, trails).block_until_ready()) / count


def measure(n):
    instance = random_qap(n)
    move = least_seconds(lambda: solve(instance, "rots", budget=MOVES)) / MOVES
    charged = {
        table: prices.table_price(n),
        ant: prices.ant_price(n),
        evaluation: prices.PRICES["evaluation"],
        delta: 1 / prices.deltas_per_move(n),
    }
    row = {"n": n, "move, µs": 1e6 * move}
    for work, price in charged.items():
        row |= {
            work.__name__: seconds_each(work, as_problem(instance)) / move,
            f"{work.__name__} price": price,
        }
    return row


if __name__ == "__main__":
    show(map(measure, SIZES))
