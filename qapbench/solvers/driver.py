"""The one loop that runs every solver: seeds, batches and budgets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from qapbench.kernels import draws, native
from qapbench.kernels.config import use_kernel_options
from qapbench.kernels.costs import Solution
from qapbench.kernels.problem import Problem
from qapbench.params import TrackName

# The most work in one call, times the problem's size: keeps Ctrl-C responsive.
_SLICE = 2**23


class Restart(NamedTuple):
    """Costly work that follows a few steps, such as building a table, and does not change the `result`.

    A batch on a GPU pauses the runs that are due, and restarts many of them at once.
    """

    is_due: Callable[[Any], Array]  # state -> bool
    apply: Callable[[Problem, Array, Any], Any]  # (problem, the key of the step before it, state) -> state
    # The large arrays of a state that `apply` replaces without reading. A pause need not preserve them.
    list_rebuilt: Callable[[Any], tuple[Array, ...]]


class Batching(NamedTuple):
    """How a solver runs in a batch on a GPU. No value here changes a run.

    Times are per unit of work, and a pair (a, b) stands for a + b * size^2. Those of the GPU are estimates
    from kernel counts and memory traffic, which benchmarks/gpu.py can replace.
    """

    cpu_ns: tuple[float, float]  # of one run on one core
    gpu_ns: tuple[float, float]  # what each run adds to a batch
    latency_ns: float  # of the smallest batch
    steps_per_call: int = 32  # between two reports to the host
    restart_steps: int = 0  # the time of a restart, in steps


@dataclass(frozen=True, eq=False, kw_only=True)
class Solver:
    """An algorithm, written for one run. Its state is a NamedTuple whose `work` counts the budget spent.

    A step is taken only if `step_work` more fits in the budget, and costs at least that. It may charge more
    for preparing what follows, such as a fresh table, as long as its result does not yet gain from it.
    """

    name: str
    description: str
    track: TrackName
    init: Callable[[Problem, Array, Array], Any]  # (problem, key, budget) -> state
    step: Callable[[Problem, Array, Any], Any]  # (problem, key, state) -> state
    result: Callable[[Any], Solution]  # one solution, or a stack of them
    # `step` that also returns the stack of solutions it evaluated, for the archive of `solve`.
    step_with_offspring: Callable[[Problem, Array, Any], tuple[Any, Solution]] | None = None
    restart: Restart | None = None
    batching: Batching | None = None  # None keeps it on the CPU
    revision: int = 1  # raise it whenever a run would come out differently: stored runs are keyed by it
    parameters: dict[str, Any] = field(default_factory=dict)
    step_work: int = 1
    least_budget: int = 1
    budget_dependent: bool = True  # False only if a checkpoint equals a run with that budget
    native: bool = False  # whether it keeps to the operations that `kernels.native` allows

    def take_step(self, problem: Problem, key: Array, state: Any) -> Any:
        """`step`, then the restart if it is due."""
        state = self.step(problem, key, state)
        if self.restart is None:
            return state
        return native.when(self.restart.is_due(state), partial(self.restart.apply, problem, key), state)


class Batch:
    """Runs under way, one per problem, seed and budget, each a CPU loop of its own."""

    def __init__(
        self, solver: Solver, problems: Sequence[Problem], seeds: Sequence[int], budgets: Sequence[int]
    ) -> None:
        self._solver, self._shape = solver, (problems[0].size, problems[0].m)
        self.reached = np.zeros(len(seeds), np.int64)
        start, self._advance = _programs(solver)
        with use_kernel_options():
            self._calls = list(zip(problems, np.array(seeds, np.uint64), strict=True))
            arguments = zip(self._calls, np.array(budgets, np.int64), strict=True)
            self._states = [start(*call, budget) for call, budget in arguments]

    def advance(self, limits: int | np.ndarray) -> None:
        """Take every step that fits in `limits`, which is one budget or one per run."""
        while (self.reached < limits).any():
            reached = np.clip(limits, self.reached, self.reached + _SLICE // self._shape[0])
            arguments = zip(self._calls, self._states, reached, strict=True)
            with use_kernel_options():
                states = [self._advance(*call, state, limit) for call, state, limit in arguments]
            self._states, self.reached = jax.block_until_ready(states), reached

    def solutions(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each run's (k, size) permutations and (k, m) costs, as they stand at `reached`."""
        with use_kernel_options():
            results = jax.device_get([self._solver.result(state) for state in self._states])
        permutations, costs = (
            np.reshape(part, (len(self.reached), -1, width))
            for part, width in zip(zip(*results, strict=True), self._shape, strict=True)
        )
        return list(zip(permutations, costs, strict=True))


@cache
def _programs(solver: Solver) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def start(problem: Problem, seed: Array, budget: Array) -> Any:
        return solver.init(problem, draws.fold(seed, 0), budget)

    def advance(problem: Problem, seed: Array, state: Any, limit: Array) -> Any:
        steps_key = draws.fold(seed, 1)

        def step(state: Any) -> Any:
            following = solver.take_step(problem, draws.fold(steps_key, state.work), state)
            return following._replace(work=jnp.maximum(following.work, state.work + solver.step_work))

        return lax.while_loop(lambda state: state.work + solver.step_work <= limit, step, state)

    compiled: Callable[..., Any] = native.native if solver.native else jax.jit
    return compiled(start), compiled(advance)
