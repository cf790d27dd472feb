"""Breakout local search (Benlic and Hao, 2013), with the settings of Dantas (2019)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from qapbench.kernels import draws
from qapbench.kernels.prices import PRICES, table_price
from qapbench.kernels.problem import Problem
from qapbench.solvers import breakout
from qapbench.solvers.driver import Batching, Solver

RULES = breakout.Rules(
    least_jump=5,
    stagnation_limit=2500,
    stagnation_scale=2500,
    strong_jump_percent=40,
    tenure_percent=70,
    recency_share=0.3,
    idle_descents_count=False,
    jump_records_count=True,
)


class State(NamedTuple):
    search: breakout.Search
    work: Array


def init(problem: Problem, key: Array, budget: Array) -> State:
    search = breakout.start(problem, draws.permutation(key, problem.n, problem.size), RULES)
    return State(search, jnp.int64(table_price(problem.n)))


def step(problem: Problem, key: Array, state: State) -> State:
    return State(breakout.advance(problem, key, state.search, RULES), state.work + 1)


SOLVER = Solver(
    name="bls",
    description="Breakout local search",
    track="qap",
    revision=1,
    parameters={**RULES._asdict(), **PRICES},
    init=init,
    step=step,
    result=lambda state: state.search.best,
    budget_dependent=False,
    native=True,
    batching=Batching(cpu_ns=(700, 0.22), gpu_ns=(10, 0.005), latency_ns=120_000),
)
