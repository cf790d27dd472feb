"""A search that ends at a budget, a deadline or an interrupt, and can be replayed from where it ended."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import joblib
import numpy as np

from qapbench.errors import UserError, whole_number
from qapbench.instance import Instance
from qapbench.kernels.draws import MAX_SEED
from qapbench.limits import MAX_BUDGET, MAX_LIVE_ENTRIES, MAX_LIVE_RUNS
from qapbench.solvers.api import best_of
from qapbench.solvers.jobs import Run, front, start_batch
from qapbench.solvers.registry import Choice

# A round lasts long enough to amortize its fixed cost, which grows with the number of runs, and no longer,
# since an interrupt waits for its end.
_MIN_ROUND_SECONDS, _MAX_ROUND_SECONDS = 0.25, 2.0
_ROUND_TO_OVERHEAD_RATIO = 20
_MAX_STRIDE_GROWTH = 8
_RESERVE_FACTOR = 2  # on the time of reporting, since fronts still grow after it is estimated


class Found(NamedTuple):
    """Runs that all stopped after the same work. `search` with this `budget` and `stop_at` repeats them."""

    runs: list[Run]
    budget: int
    stop_at: int | None  # only where the solver's schedule depends on a budget that it did not finish
    finished: bool  # whether time was left for all the work asked for


class _RoundSchedule:
    """Chooses the work per run of each round, so that the search and its report end by the deadline."""

    def __init__(
        self, step_work: int, seconds_left: Callable[[], float], estimate_report_seconds: Callable[[], float]
    ) -> None:
        self.stride = self._step_work = step_work
        self._seconds_left, self._estimate_report_seconds = seconds_left, estimate_report_seconds
        self._reserved_seconds = 0.0
        self._searched_seconds = self._next_estimate_at = 0.0
        self._last_seconds = self._overhead_seconds = 0.0  # of the latest round, and of the shortest

    def record_round(self, seconds: float) -> None:
        """Record the duration of a round of `stride`."""
        self._searched_seconds += seconds
        self._last_seconds = max(seconds, 1e-6)
        self._overhead_seconds = min(self._overhead_seconds or math.inf, self._last_seconds)

    def plan_round(self) -> bool:
        """Set `stride`, and return whether there is time for another round."""
        remaining = self._seconds_left()
        if self._reserved_seconds < remaining < math.inf and self._searched_seconds >= self._next_estimate_at:
            self._reserved_seconds = _RESERVE_FACTOR * self._estimate_report_seconds()
            before_estimate, remaining = remaining, self._seconds_left()
            # Estimate again when the time searched has doubled, unless that takes much of the search's time.
            amortized = _ROUND_TO_OVERHEAD_RATIO * (before_estimate - remaining)
            self._next_estimate_at = self._searched_seconds + max(self._searched_seconds, amortized)
        available = remaining - self._reserved_seconds
        if self._last_seconds:
            amortized = min(_ROUND_TO_OVERHEAD_RATIO * self._overhead_seconds, _MAX_ROUND_SECONDS)
            # Half of what is available leaves room for a round that is slower than the one before.
            target = min(max(_MIN_ROUND_SECONDS, amortized, 3 * self._overhead_seconds), available / 2)
            self.stride = max(self._step_work, math.ceil(self.stride * self._estimate_growth(target)))
        return available > self._overhead_seconds

    def _estimate_growth(self, target_seconds: float) -> float:
        """Estimate the factor on `stride` that makes a round last `target_seconds`."""
        # After a round of one step, the fixed cost cannot be told from the step's, so none is assumed.
        fixed_seconds = self._overhead_seconds if self.stride > self._step_work else 0
        work_seconds = max(self._last_seconds - fixed_seconds, self._last_seconds / _MAX_STRIDE_GROWTH)
        return min((target_seconds - fixed_seconds) / work_seconds, _MAX_STRIDE_GROWTH)


def search(
    instance: Instance,
    choice: Choice,
    *,
    budget: float | None,
    stop_at: float | None = None,
    runs: int | None = 1,
    seed: int = 0,
    workers: int | None = None,
    seconds_left: Callable[[], float] = lambda: math.inf,
    estimate_output_seconds: Callable[[int], float] = lambda solution_count: 0.0,
) -> Found:
    """Advance runs with consecutive seeds side by side, in short rounds, while `seconds_left()` is positive.

    Args:
        budget: None for the largest there is.
        stop_at: the work after which to stop runs that are scheduled for the whole budget.
        runs: None for one per worker.
        estimate_output_seconds: the time that the caller needs for a front of that size. It is deducted
            from `seconds_left()`, as is the time of collecting the results.

    The first round is always made, so there is a result even if compiling took all the time.
    """
    solver, given = choice.for_objectives(instance.m), choice.given
    if budget is None and choice.source is not None:
        raise UserError(f"{given} may spread its schedule over its budget, so give --budget as well")
    least, most_runs = solver.least_budget, min(MAX_LIVE_RUNS, MAX_LIVE_ENTRIES // instance.n**2)
    planned = whole_number(
        f"the budget of {given}", MAX_BUDGET if budget is None else budget, least, MAX_BUDGET
    )
    last = planned if stop_at is None else whole_number("--stop-at", stop_at, least, planned)
    threads = joblib.cpu_count() if workers is None else whole_number("workers", workers, 1, 1024)
    count = whole_number("runs", min(threads, most_runs) if runs is None else runs, 1, most_runs)
    seed = whole_number("seed", seed, 0, MAX_SEED - count + 1)
    seeds = list(range(seed, seed + count))
    seed_groups = [group.tolist() for group in np.array_split(np.array(seeds, object), min(threads, count))]

    with choice.running(), ThreadPoolExecutor(threads) as pool:
        start = partial(start_batch, choice, instance, budget=planned, as_measured=False)
        batches = list(pool.map(start, seed_groups))

        def advance(limit: int) -> None:
            list(pool.map(lambda batch: batch.advance(limit), batches))

        def collect_runs() -> list[Run]:
            solutions = (one for batch in batches for one in batch.solutions())
            fronts = (front(choice, instance, *one, as_measured=False) for one in solutions)
            work = int(batches[0].reached[0])
            return [Run(seed, *best, {work: best[1]}) for seed, best in zip(seeds, fronts, strict=True)]

        def estimate_report_seconds() -> float:
            start_time = time.monotonic()
            solution_count = len(best_of(collect_runs())[1])
            return time.monotonic() - start_time + estimate_output_seconds(solution_count)

        # The first round and the first result compile, which must not be left for after the deadline.
        reached = min(least + solver.step_work, last)
        advance(reached)
        front(choice, instance, *batches[0].solutions()[0], as_measured=False)
        schedule = _RoundSchedule(solver.step_work, seconds_left, estimate_report_seconds)
        while reached < last and schedule.plan_round():
            reached, start_time = min(reached + schedule.stride, last), time.monotonic()
            advance(reached)
            schedule.record_round(time.monotonic() - start_time)
        results = collect_runs()
    if reached < planned and solver.budget_dependent:
        return Found(results, planned, reached, reached == last)
    return Found(results, reached, None, reached == last)
