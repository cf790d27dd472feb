"""Random sampling: a user's solver that imports no module of its project."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from qapbench.toolkit import Solution, Solver, better, draws, evaluated


class State(NamedTuple):
    best: Solution
    work: jax.Array


def init(problem, key, budget):
    return State(evaluated(problem, draws.permutation(key, problem.n, problem.size)), jnp.int64(1))


def step(problem, key, state):
    return State(better(state.best, init(problem, key, 1).best), state.work + 1)


SOLVER = Solver(name="sampling", description="", track="qap", init=init, step=step, result=lambda s: s.best)
