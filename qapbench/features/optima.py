"""The sampled QAP features of Dantas (2019): the ILS/BI sample and the Metropolis-Hastings sample."""

from itertools import islice

import numpy as np
from scipy.spatial.distance import cdist, pdist

from qapbench.features.descents import descents, iterated_local_search, random_solutions
from qapbench.features.group import Group, Sample
from qapbench.features.statistics import correlation
from qapbench.instance import Instance
from qapbench.kernels.costs import Solution
from qapbench.kernels.prices import PRICES
from qapbench.kernels.problem import Problem, as_problem, in_whole_numbers

_ILS, _BI, _METROPOLIS = range(3)
# Small instances have few permutations and fewer optima, so a sample may never fill.
DESCENTS_PER_OPTIMUM = 2
CANDIDATES_PER_POINT = 20


def ils_bi(
    instance: Instance, seed: int, *, ils_runs: int, ils_iterations: int, ils_moves: int, bi_optima: int
) -> Sample:
    """Distances of ILS results and of plain local optima to the best ILS results, the pseudo-optima.

    No further ILS run starts once `ils_moves` are spent.
    """
    problem, n = as_problem(in_whole_numbers(instance)[0]), instance.n
    results: list[Solution] = []
    work = 0
    while len(results) < ils_runs and work < ils_moves:
        stream = np.array([seed, _ILS, len(results)], np.uint64)
        best, spent = iterated_local_search(problem, stream, np.uint32(ils_iterations))
        results.append(best)
        work += int(spent)
    permutations, costs = (np.stack(part) for part in zip(*results, strict=True))
    ils = _distinct(permutations[:, :n], costs[:, 0])
    pseudo_optima = ils[0][ils[1] == ils[1].min()]
    *bi, bi_work = _local_optima(problem, seed, bi_optima)

    values: dict[str, float | None] = {"n_opt": len(pseudo_optima)}
    for name, (permutations, costs) in {"ils": ils, "bi": bi}.items():
        distances = _nearest_distances(permutations[:, :n], pseudo_optima)
        values[f"{name}_dst"], values[f"{name}_fdc"] = float(distances.mean()), correlation(costs, distances)
    return Sample(values, work + bi_work)


def metropolis(instance: Instance, seed: int, *, points: int) -> Sample:
    """Features of a Metropolis-Hastings sample and of the local optima below it."""
    problem, n = as_problem(in_whole_numbers(instance)[0]), instance.n
    base, base_costs, candidates = metropolis_sample(problem, seed, points)
    found = descents(problem, base)
    optima, costs = _distinct(
        np.asarray(found.optimum.permutation)[:, :n], np.asarray(found.optimum.costs)[:, 0]
    )
    level = np.unique(base_costs, return_inverse=True)[1]
    escapes_by_level = np.bincount(level, found.escapes) / np.bincount(level)
    distances = _nearest_distances(optima, optima[costs == costs.min()])
    values = {
        "aep": float(escapes_by_level.mean() / (n * (n - 1) / 2)),
        "base_dm": dispersion(base[:, :n], base_costs),
        "opt_dm": dispersion(optima, costs),
        "opt_fit_coef": float(costs.std() / costs.mean()) if costs.mean() else None,
        "avg_descent": float(found.swaps.mean() / n),
        "fdc": correlation(costs, distances),
        "avg_dst": float(distances.mean() / n),
    }
    return Sample(values, candidates * PRICES["evaluation"] + int(found.work.sum()))


def metropolis_sample(problem: Problem, seed: int, points: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Up to `points` distinct (size,) permutations, their costs, and how many candidates it took.

    A uniform candidate is kept with probability min(1, previous cost / its cost), unless it is a repeat.
    """
    kept: dict[bytes, tuple[np.ndarray, int]] = {}
    previous, drawn = np.inf, 0
    for permutation, cost, chance in islice(
        random_solutions(problem, seed, _METROPOLIS), CANDIDATES_PER_POINT * points
    ):
        drawn += 1
        if (cost <= previous or chance * cost < previous > 0) and permutation.tobytes() not in kept:
            kept[permutation.tobytes()], previous = (permutation, cost), cost
            if len(kept) == points:
                break
    permutations, costs = zip(*kept.values(), strict=True)
    return np.array(permutations), np.array(costs), drawn


def dispersion(permutations: np.ndarray, costs: np.ndarray) -> float | None:
    """The mean pairwise Hamming distance of the cheapest 5% minus that of the first 5%, at least two."""
    if len(costs) < 2:
        return None
    count, n = max(2, len(costs) // 20), permutations.shape[1]
    cheapest = permutations[np.argsort(costs, kind="stable")[:count]]
    spreads = [np.rint(n * pdist(points, "hamming")).mean() for points in (cheapest, permutations[:count])]
    return float(spreads[0] - spreads[1])


def _local_optima(problem: Problem, seed: int, wanted: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Up to `wanted` distinct results of descents from uniform starts, their costs, and the work."""
    starts = islice(random_solutions(problem, seed, _BI), DESCENTS_PER_OPTIMUM * wanted)
    permutations, costs, work = np.empty((0, problem.size), np.uint32), np.empty(0, np.int64), 0
    while batch := [start for start, _, _ in islice(starts, wanted - len(costs))]:
        found = descents(problem, np.array(batch))
        permutations, costs = _distinct(
            np.vstack([permutations, found.optimum.permutation]), np.append(costs, found.optimum.costs)
        )
        work += int(found.work.sum())
    return permutations, costs, work


def _distinct(permutations: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first occurrences, in sampling order."""
    rows = np.ascontiguousarray(permutations).view(f"V{permutations[0].nbytes}")
    firsts = np.sort(np.unique(rows, return_index=True)[1])
    return permutations[firsts], costs[firsts]


def _nearest_distances(permutations: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(k,) each permutation's Hamming distance to the nearest target, a few hundred rows at a time."""
    blocks = np.array_split(permutations, -(-len(permutations) // 256))
    return np.rint(
        targets.shape[1] * np.concatenate([cdist(block, targets, "hamming").min(axis=1) for block in blocks])
    )


GROUPS = [
    Group(
        "ils_bi",
        "Pseudo-optima of iterated local search, and how far other local optima lie from them",
        1,
        ils_bi,
        {"ils_runs": 1000, "ils_iterations": 500, "ils_moves": 500_000, "bi_optima": 5000},
        prices=PRICES,
        max_sizes={"ils_moves": 10**9},
        previous_sizes={"ils_moves": 10**9},
    ),
    *(
        Group(
            f"mh{points}",
            f"A Metropolis-Hastings sample of {points} solutions, each descended",
            1,
            metropolis,
            {"points": points},
            prefix=f"mh{points}_",
            prices=PRICES,
        )
        for points in (5000, 1000, 50)
    ),
]
