"""From instances, seeds and checkpoints to finished runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qapbench.instance import Instance
from qapbench.kernels import cost
from qapbench.kernels.problem import Problem, as_problem, in_whole_numbers
from qapbench.kernels.scaling import normalize_units
from qapbench.solvers.archive import ArchivingBatch
from qapbench.solvers.driver import Batch
from qapbench.solvers.fronts import non_dominated
from qapbench.solvers.registry import Choice

# A move costs O(size^2) and an evaluation O(size), which can afford more padding and so fewer programs.
PADDING = {"qap": 8, "mqap": 16}


class Job(NamedTuple):
    """One run to make."""

    instance: Instance
    seed: int
    checkpoints: Sequence[int]  # ascending; the run ends at the last
    budget: int | None = None  # what the solver is initialized with; by default the last checkpoint


@dataclass(frozen=True, eq=False)
class Run:
    """One run's distinct non-dominated cost vectors, in ascending order, with a permutation for each."""

    seed: int
    permutations: np.ndarray  # (k, n); k = 1 for a QAP
    costs: np.ndarray  # (k, m)
    history: dict[int, np.ndarray] = field(repr=False)  # checkpoint -> `costs` as they stood then


def run_job(choice: Choice, job: Job, *, as_measured: bool = True) -> Run:
    """Make one run on the CPU. For `as_measured`, see `start_batch`."""
    history = {}
    with choice.running():
        budget = job.budget or job.checkpoints[-1]
        batch = start_batch(choice, job.instance, [job.seed], budget, as_measured=as_measured)
        for limit in job.checkpoints:
            batch.advance(limit)
            solutions = batch.solutions()[0]
            permutations, history[limit] = front(choice, job.instance, *solutions, as_measured=as_measured)
    return Run(job.seed, permutations, history[limit], history)


def start_batch(
    choice: Choice, instance: Instance, seeds: Sequence[int], budget: int, *, as_measured: bool
) -> Batch:
    """Initialize one run per seed.

    With several objectives and without `as_measured`, the search is on normalized objectives, and a built-in
    solver keeps an archive. The benchmark's protocol has raw objectives, and reports the last population.
    """
    solver, is_normalized = choice.solver, instance.m > 1 and not as_measured
    problem = (_get_normalized_problem if is_normalized else problem_for)(instance, solver.track)
    batch_type = ArchivingBatch if is_normalized and choice.source is None else Batch
    return batch_type(solver, [problem] * len(seeds), seeds, [budget] * len(seeds))


@lru_cache(maxsize=2)
def _get_normalized_problem(instance: Instance, track: str) -> Problem:
    return as_problem(normalize_units(instance), multiple=PADDING[track])


@lru_cache(maxsize=2)
def problem_for(instance: Instance, track: str) -> Problem:
    """`instance` as the solvers of a track read it."""
    return as_problem(in_whole_numbers(instance)[0], multiple=PADDING[track])


def front(
    choice: Choice, instance: Instance, padded: np.ndarray, tracked: np.ndarray, *, as_measured: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The non-dominated part of what `Batch.solutions` gave for one run.

    Costs are computed again if the search tracked scaled or normalized ones, and for a user's solver.
    """
    is_unscaled = instance.is_integer and (as_measured or instance.m == 1)
    permutations, trusted = padded[:, : instance.n], is_unscaled and choice.source is None
    return non_dominated(permutations, tracked if trusted else cost(instance, permutations))
