"""From hypervolumes to hvrd and labels. Every label depends on its own instance alone."""

import math
from itertools import combinations

import numpy as np
from scipy.stats import mannwhitneyu

SIGNIFICANCE = 0.05
HALVINGS = 50


def exact_mean(values: np.ndarray) -> np.ndarray:
    """The mean over the last axis, from a correctly rounded sum, so that it does not depend on the order."""
    sums = [math.fsum(row) for row in values.reshape(-1, values.shape[-1]).tolist()]
    return np.reshape(sums, values.shape[:-1]) / values.shape[-1]


def mean_hvrd(hypervolume: np.ndarray, top: np.ndarray) -> np.ndarray:
    """The mean over runs of (hv* - hv) / hv*, or 0 where hv* is 0.

    The division comes last, so that solvers whose hypervolumes have equal sums tie exactly.

    Args:
        hypervolume: (instances, solvers, runs).
        top: (instances,) hv*.

    Returns:
        (instances, solvers).
    """
    shortfall = exact_mean(top[:, None, None] - hypervolume)
    return np.divide(shortfall, top[:, None], out=np.zeros_like(shortfall), where=top[:, None] > 0)


def best(performance: np.ndarray) -> np.ndarray:
    """(instances, solvers) whether each solver has the lowest value of its row."""
    return performance == performance.min(axis=1, keepdims=True)


def is_contested(performance: np.ndarray) -> np.ndarray:
    """(instances,) False where all solvers tie."""
    return np.ptp(performance, axis=1) > 0


def honest_ceiling(hypervolume: np.ndarray, top: np.ndarray) -> np.ndarray:
    """(instances,) the hvrd of an oracle that chooses on half of the runs and is scored on the others.

    Each of some fixed random halvings is used both ways, so every run is scored equally often, and an oracle
    that always names one solver gets that solver's mean. Solvers that tie on a half share the choice.

    Args:
        hypervolume: (instances, solvers, runs).
        top: (instances,) hv*.
    """
    runs = hypervolume.shape[2]
    shortfall, total = top[:, None, None] - hypervolume, np.zeros(len(top))
    for halving in halvings(runs):
        halves = [shortfall[..., half].sum(axis=2) for half in halving]
        for seen, unseen in (halves, halves[::-1]):
            total += np.average(unseen, axis=1, weights=best(seen))
    return np.divide(total, HALVINGS * runs * top, out=np.zeros_like(total), where=top > 0)


def halvings(runs: int) -> list[list[np.ndarray]]:
    """Fixed random ways to divide the seeds in two."""
    random = np.random.RandomState(0)
    return [np.array_split(random.permutation(runs), 2) for _ in range(HALVINGS)]


def beats(first: np.ndarray, second: np.ndarray, level: float) -> np.ndarray:
    """(instances,) whether `first` is significantly higher than `second`, both (instances, runs).

    The test is a two-sided Mann-Whitney: exact without ties, else the normal approximation with tie and
    continuity corrections. SciPy would choose one method for the whole batch, so the choice is made here.
    """
    steps = np.diff(np.sort(np.hstack([first, second]), axis=1), axis=1)
    distinct, constant = steps.all(axis=1), ~steps.any(axis=1)
    wins = np.zeros(len(first), dtype=bool)
    for method, rows in (("exact", distinct), ("asymptotic", ~distinct & ~constant)):
        if rows.any():
            test = mannwhitneyu(first[rows], second[rows], axis=1, method=method)
            wins[rows] = (test.pvalue < level) & (test.statistic > first.shape[1] * second.shape[1] / 2)
    return wins


def statistical_rank(hypervolume: np.ndarray) -> np.ndarray:
    """(instances, solvers) how many other solvers beat each one, with Bonferroni correction over all pairs.

    Args:
        hypervolume: (instances, solvers, runs).
    """
    pairs = list(combinations(range(hypervolume.shape[1]), 2))
    rank = np.zeros(hypervolume.shape[:2], dtype=int)
    for pair in pairs:
        for winner, loser in (pair, pair[::-1]):
            rank[:, loser] += beats(hypervolume[:, winner], hypervolume[:, loser], SIGNIFICANCE / len(pairs))
    return rank
