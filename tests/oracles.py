"""Slow, plain definitions that the fast code is tested against."""

from itertools import combinations, pairwise

import numpy as np
from scipy.optimize import linprog

from qapbench import Instance


def random_instance(seed, n, m=1, *, symmetric="", diagonal=True, low=0, high=50, scale=1):
    """`symmetric` holds "f" for the flows and "d" for the distances."""
    matrices = np.random.default_rng(seed).integers(low, high, (m + 1, n, n))
    if not diagonal:
        matrices *= 1 - np.eye(n, dtype=int)
    distances, flows = matrices[0], matrices[1:]
    return Instance(
        distances=(distances + distances.T if "d" in symmetric else distances) * scale,
        flows=(flows + flows.mT if "f" in symmetric else flows) * scale,
    )


def cost(instance, permutation):
    return (instance.flows * instance.distances[np.ix_(permutation, permutation)]).sum(axis=(1, 2))


def swapped(permutation, r, s):
    result = np.array(permutation)
    result[[r, s]] = result[[s, r]]
    return result


def deltas(instance, permutation):
    facilities, before = range(instance.n), cost(instance, permutation)
    return np.array(
        [[cost(instance, swapped(permutation, r, s)) - before for s in facilities] for r in facilities]
    )


def descend(instance, permutation):
    """The local optimum of best improvement, and the number of swaps."""
    for swaps in range(10**6):
        table = deltas(instance, permutation)[..., 0]
        if table.min() >= 0:
            return permutation, swaps
        permutation = swapped(permutation, *np.unravel_index(table.argmin(), table.shape))
    raise AssertionError("the descent did not end")


def splitmix(key, counter):
    bits = (key + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


def tabu_search(instance, permutation, iterations, tenures):
    """The permutation after `iterations`, and how often a long-forgotten placement forced the move."""
    n, forced = instance.n, 0
    until = -np.arange(n * n).reshape(n, n)
    best = current = cost(instance, permutation)[0]
    for t in range(1, iterations + 1):
        table, aspired, allowed = deltas(instance, permutation)[..., 0], [], []
        for i, j in combinations(range(n), 2):
            earliest = min(until[i, permutation[j]], until[j, permutation[i]])
            if earliest < t - 5 * n * n or current + table[i, j] < best:
                aspired.append((table[i, j], i, j))
            if earliest < t:
                allowed.append((table[i, j], i, j))
        if aspired or allowed:
            delta, i, j = min(aspired or allowed)
            forced += bool(aspired) and current + delta >= best
            until[i, permutation[i]], until[j, permutation[j]] = t + np.array(tenures(t))
            permutation, current = swapped(permutation, i, j), current + delta
            best = min(best, current)
    return permutation, best, forced


def pmx(parent, donor, low, high):
    segment = list(donor[low : high + 1])

    def mapped(value):
        return mapped(parent[low + segment.index(value)]) if value in segment else value

    return [donor[i] if low <= i <= high else mapped(parent[i]) for i in range(len(parent))]


def dominates(x, y):
    return (x <= y).all() and (x < y).any()


def non_dominated(points):
    return np.array([not any(dominates(other, point) for other in points) for point in points])


def nsga2_survival(costs, count):
    """{survivor: crowding distance}."""
    left, kept = list(range(len(costs))), {}
    while len(kept) < count:
        front = [i for i, free in zip(left, non_dominated(costs[left]), strict=True) if free]
        crowding = dict.fromkeys(front, 0.0)
        for values in costs.T:
            order = sorted(front, key=values.__getitem__)
            for before, i, after in zip(order, order[1:], order[2:], strict=False):
                crowding[i] += (values[after] - values[before]) / max(np.ptp(values[front]), 1)
            crowding[order[0]] = crowding[order[-1]] = np.inf
        kept |= {
            i: crowding[i] for i in sorted(front, key=lambda i: -round(crowding[i], 10))[: count - len(kept)]
        }
        left = [i for i in left if i not in front]
    return kept


def ibea_survival(costs, count, kappa=0.05):
    """{survivor: penalty}."""
    scaled = (costs - costs.min(axis=0)) / np.ptp(costs, axis=0)
    indicator = (scaled[:, None] - scaled).max(axis=2)
    terms = np.exp(-indicator / (np.abs(indicator).max() * kappa)) * (1 - np.eye(len(costs)))
    left = list(range(len(costs)))
    while len(left) > count:
        del left[terms[np.ix_(left, left)].sum(axis=0).argmax()]
    return dict(zip(left, terms[np.ix_(left, left)].sum(axis=0), strict=True))


def is_supported(point, points):
    """Whether some weights on the simplex make `point` a minimiser."""
    m = len(point)
    return linprog(np.zeros(m), point - points, np.zeros(len(points)), np.ones((1, m)), [1]).status == 0


def hypervolume(points, reference):
    """By slicing along the last objective."""
    if points.shape[1] == 1:
        return float(reference[0] - points.min())
    levels = [*np.unique(points[:, -1]), reference[-1]]
    return sum(
        float(top - bottom) * hypervolume(points[points[:, -1] <= bottom, :-1], reference[:-1])
        for bottom, top in pairwise(levels)
    )
