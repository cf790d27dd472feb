"""Runs that keep every non-dominated solution that they evaluate.

A population of fixed size discards good solutions. The compiled loop therefore appends its candidates to a
log, and pauses when the log is full, for the host to move them to an archive. The search itself is unchanged.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from qapbench.kernels.config import use_kernel_options
from qapbench.kernels.costs import Solution
from qapbench.kernels.native import put_row, repeat, row, unfused, when
from qapbench.kernels.problem import Problem
from qapbench.limits import MAX_FRONT_SIZE
from qapbench.solvers.driver import Batch, Solver
from qapbench.solvers.fronts import non_dominated

_LOG_POPULATIONS = 5  # the log's capacity, in populations
_PAUSED_WORK = 2**62  # above every budget, so the driver's loop ends
_MAX_WORK_PER_CALL = 2**17  # keeps Ctrl-C responsive

Solutions = tuple[np.ndarray, np.ndarray]  # (k, size) permutations and (k, m) costs


class _LoggingState(NamedTuple):
    search: Any  # the solver's own state
    log: Solution  # (capacity, ...)
    log_length: Array
    work: Array  # `search.work`, or _PAUSED_WORK if the next step could overflow the log


@unfused
def _find_improvements(costs: Array, previous_costs: Array) -> Array:
    """Return which rows of (k, m) `costs` no row of `previous_costs` dominates or equals."""
    columns, previous_columns = unfused(lambda *stacks: [stack.T for stack in stacks])(costs, previous_costs)
    # The sign of the largest difference, not a comparison: integer minima and maxima vectorise.
    differences = (old[None, :] - new[:, None] for new, old in zip(columns, previous_columns, strict=True))
    return reduce(jnp.maximum, differences).min(axis=1) > 0


@cache
def _add_log(solver: Solver) -> Solver:
    """Wrap `solver` so that its state logs each solution that improves on the previous population."""

    def init(problem: Problem, key: Array, budget: Array) -> _LoggingState:
        search = solver.init(problem, key, budget)
        population = solver.result(search)
        log = jax.tree.map(lambda array: jnp.concatenate([array] * _LOG_POPULATIONS), population)
        return _LoggingState(search, log, jnp.uint32(len(population.costs)), search.work)

    def step(problem: Problem, key: Array, state: _LoggingState) -> _LoggingState:
        if solver.step_with_offspring:
            search, candidates = solver.step_with_offspring(problem, key, state.search)
        else:
            search = solver.take_step(problem, key, state.search)
            candidates = solver.result(search)
        is_improvement = _find_improvements(candidates.costs, solver.result(state.search).costs)

        def log_candidate(index: Array, carry: tuple[Solution, Array]) -> tuple[Solution, Array]:
            def append(carry: tuple[Solution, Array]) -> tuple[Solution, Array]:
                log, length = carry
                return put_row(log, length, row(candidates, index)), length + 1

            return when(is_improvement[index], append, carry)

        log, length = repeat(len(is_improvement), log_candidate, (state.log, state.log_length))
        is_full = length + len(is_improvement) > len(log.costs)
        return _LoggingState(search, log, length, jnp.where(is_full, _PAUSED_WORK, search.work))

    return replace(solver, init=init, step=step, restart=None)


def _merge_solutions(chunks: Sequence[Solutions]) -> Solutions:
    """Return the non-dominated solutions of `chunks`, thinned evenly if they exceed MAX_FRONT_SIZE."""
    permutations, costs = non_dominated(*map(np.vstack, zip(*chunks, strict=True)))
    if len(costs) <= MAX_FRONT_SIZE:
        return permutations, costs
    evenly_spaced = np.linspace(0, len(costs) - 1, MAX_FRONT_SIZE - costs.shape[1]).astype(int)
    kept = np.union1d(evenly_spaced, costs.argmin(axis=0))
    return permutations[kept], costs[kept]


def _read_log(state: _LoggingState) -> Solutions:
    length = int(state.log_length)
    return np.array(state.log.permutation)[:length], np.array(state.log.costs)[:length]


class ArchivingBatch(Batch):
    """A `Batch` whose solutions are each run's archive, which depends only on the work reached."""

    def __init__(
        self, solver: Solver, problems: Sequence[Problem], seeds: Sequence[int], budgets: Sequence[int]
    ) -> None:
        super().__init__(_add_log(solver), problems, seeds, budgets)
        self._chunks: list[list[Solutions]] = [[] for _ in seeds]  # per run: the archive, then unmerged logs

    def advance(self, limits: int | np.ndarray) -> None:
        """Take every step that fits in `limits`, which is one budget or one per run."""
        self.reached = np.maximum(self.reached, limits)
        with use_kernel_options():
            for index, limit in enumerate(self.reached):
                state = self._states[index]
                while (work := int(state.work)) + self._solver.step_work <= limit:
                    call_limit = np.minimum(limit, work + _MAX_WORK_PER_CALL)
                    state = self._advance(*self._calls[index], state, call_limit)
                    if int(state.work) >= _PAUSED_WORK:
                        self._archive_log(index, state)
                        state = state._replace(log_length=np.uint32(0), work=state.search.work)
                self._states[index] = state

    def _archive_log(self, index: int, state: _LoggingState) -> None:
        chunks = self._chunks[index]
        chunks.append(_read_log(state))
        archive_size, *log_sizes = (len(costs) for _, costs in chunks)
        if sum(log_sizes) >= archive_size:  # merging no sooner keeps its cost per solution low
            chunks[:] = [_merge_solutions(chunks)]

    def solutions(self) -> list[Solutions]:
        """Return each run's archive, as it stands at `reached`."""
        return [
            _merge_solutions([*chunks, _read_log(state)])
            for chunks, state in zip(self._chunks, self._states, strict=True)
        ]
