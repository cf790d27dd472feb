"""The driver for many runs at once: the solvers' array forms under `vmap`, over instances and seeds.

All runs share one loop counter and none stops at its budget, since selecting each run's whole state in every
step would double the memory traffic. Each step instead records its result at the checkpoints that it fits in.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from qapbench.kernels import draws
from qapbench.kernels.config import use_kernel_options
from qapbench.kernels.forms import use_array_forms
from qapbench.kernels.native import choose
from qapbench.kernels.operands import stack_problems
from qapbench.kernels.problem import Problem
from qapbench.solvers.driver import Solver


class _RunState(NamedTuple):
    state: Any  # the solver's
    steps_key: Array
    latest_key: Array  # of the latest step, which a pending restart needs
    costs: Array  # (checkpoints, k, m) the result at each checkpoint
    permutations: Array  # (k, size) the result at the last checkpoint


class BatchResult(NamedTuple):
    """A result of k solutions for each run on one problem."""

    costs: np.ndarray  # (seeds, checkpoints, k, m)
    permutations: np.ndarray  # (seeds, k, size) at the last checkpoint


class DeviceBatch:
    """A batch of runs, compiled for JAX's default device: for each integer problem, its own seeds and budget.

    Args:
        problems: they share m and their number of layers.
        seeds: (instances, seeds).
        budgets: (instances,) what the solver plans for.
        checkpoints: (instances, checkpoints), ascending.
    """

    def __init__(
        self,
        solver: Solver,
        problems: Sequence[Problem],
        seeds: np.ndarray,
        budgets: np.ndarray,
        checkpoints: np.ndarray,
    ) -> None:
        assert solver.batching
        self._solver, self._batching = solver, solver.batching
        self.device = jax.devices()[0]
        self._inputs = stack_problems(problems), np.asarray(checkpoints, np.int64)
        self._start_arguments = np.asarray(seeds, np.uint64), np.asarray(budgets, np.int64)
        start, *updates = create_programs(solver)
        with use_kernel_options(self.device), use_array_forms():
            traced = start.trace(*self._inputs, *self._start_arguments)
            programs = [traced, *(update.trace(*self._inputs, traced.out_info) for update in updates)]
            self._programs = [program.lower().compile() for program in programs]

    def run(self) -> list[BatchResult]:
        """Make all runs, and return each problem's."""
        start, advance, *restarts = self._programs
        with use_kernel_options(self.device):
            inputs = jax.device_put(self._inputs, self.device)
            runs = start(*inputs, *jax.device_put(self._start_arguments, self.device))
            elapsed_steps = useful_steps = 0
            while True:
                runs, counts = advance(*inputs, runs)
                unfinished_count, active_count = np.asarray(counts).tolist()
                if not unfinished_count:
                    return list(map(BatchResult, *jax.device_get((runs.costs, runs.permutations))))
                if self._solver.restart:
                    elapsed_steps += self._batching.steps_per_call
                    useful_steps += self._batching.steps_per_call * active_count
                    # Restart once a further step would do less than the mean step, the restart included.
                    if active_count * (elapsed_steps + self._batching.restart_steps) <= useful_steps:
                        runs, elapsed_steps, useful_steps = restarts[0](*inputs, runs), 0, 0


@cache
def create_programs(solver: Solver) -> list[Any]:
    """The jitted `start`, `advance` and, if the solver has one, `restart` of a batch."""

    assert solver.batching
    steps_per_call = solver.batching.steps_per_call

    def vectorise(function: Callable[..., Any], *run_axes: int | None) -> Callable[..., Any]:
        return jax.vmap(jax.vmap(function, (None, None, *run_axes)))

    def get_result(state: Any) -> tuple[Array, Array]:
        permutations, costs = solver.result(state)
        return jnp.atleast_2d(permutations), jnp.atleast_2d(costs)

    def is_paused(state: Any) -> Array:
        return solver.restart.is_due(state) if solver.restart else jnp.bool_(False)

    def start(problem: Problem, checkpoints: Array, seed: Array, budget: Array) -> _RunState:
        state = solver.init(problem, draws.fold(seed, 0), budget)
        permutations, costs = get_result(state)
        return _RunState(
            state, draws.fold(seed, 1), seed, jnp.tile(costs, (len(checkpoints), 1, 1)), permutations
        )

    def step(problem: Problem, checkpoints: Array, run: _RunState) -> _RunState:
        key, least_work = draws.fold(run.steps_key, run.state.work), run.state.work + solver.step_work
        state = solver.step(problem, key, run.state)
        state = state._replace(work=jnp.maximum(state.work, least_work))
        if solver.restart:
            paused, rebuilt = is_paused(run.state), solver.restart.list_rebuilt(state)
            state, key = jax.tree.map(
                lambda old, new: new if any(new is array for array in rebuilt) else choose(paused, old, new),
                (run.state, run.latest_key),
                (state, key),
            )
        permutations, costs = get_result(state)
        fits = least_work <= checkpoints
        costs = jnp.where(fits[:, None, None], costs, run.costs)
        return _RunState(
            state, run.steps_key, key, costs, jnp.where(fits[-1], permutations, run.permutations)
        )

    def advance(problems: Problem, checkpoints: Array, runs: _RunState) -> tuple[_RunState, Array]:
        """The runs some steps later, and how many are unfinished, and how many of those are not paused."""
        step_all = vectorise(step, 0)
        runs = lax.fori_loop(0, steps_per_call, lambda _, r: step_all(problems, checkpoints, r), runs)
        unfinished = runs.state.work + solver.step_work <= checkpoints[:, -1:]
        return runs, jnp.stack([unfinished.sum(), (unfinished & ~is_paused(runs.state)).sum()])

    def restart(problem: Problem, checkpoints: Array, run: _RunState) -> _RunState:
        assert solver.restart
        restarted = solver.restart.apply(problem, run.latest_key, run.state)
        return run._replace(state=choose(is_paused(run.state), restarted, run.state))

    updates = [advance, vectorise(restart, 0)] if solver.restart else [advance]
    return [jax.jit(vectorise(start, 0, None)), *(jax.jit(update, donate_argnums=2) for update in updates)]
