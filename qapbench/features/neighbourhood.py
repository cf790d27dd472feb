"""The eight measures of the sampled neighbourhoods along a walk (Liefooghe et al., 2020)."""

import moocore
import numpy as np
from scipy.spatial import ConvexHull

from qapbench.features.walks import Walk

MEASURES = ("inf", "sup", "inc", "lnd", "lsupp", "hv", "hvd", "nhv")
_ON_HULL = 1e-12


def measures(walk: Walk, reference: np.ndarray, unit: float) -> np.ndarray:
    """(8, length) in the order of MEASURES. `unit` is what one unit of cost is worth in a hypervolume."""
    _, size, m = walk.neighbours.shape
    changes = np.ascontiguousarray(np.moveaxis(walk.neighbours - walk.costs[:, None], 2, 0))
    some_better, some_worse = changes.min(axis=0) < 0, changes.max(axis=0) > 0
    dominated, dominating = (some_worse & ~some_better).sum(axis=1), (some_better & ~some_worse).sum(axis=1)
    fronts = [sample[moocore.is_nondominated(sample, keep_weakly=True)] for sample in walk.neighbours]
    counts = [dominated, dominating, size - dominated - dominating, [len(front) for front in fronts]]
    margins = (reference - walk.costs).T[:, :, None].astype(float)
    volumes = (margins - changes).prod(axis=0)
    hypervolumes = [
        volumes.mean(axis=1),
        np.abs(volumes - margins.prod(axis=0)).mean(axis=1),
        [moocore.hypervolume(front, ref=reference) for front in fronts],
    ]
    supported_shares = [np.count_nonzero(supported(front)) / len(front) for front in fronts]
    return np.vstack([np.array(counts) / size, supported_shares, np.array(hypervolumes) * unit**m])


def supported(front: np.ndarray) -> np.ndarray:
    """Which of (k, m) non-dominated points minimise a weighted sum with non-negative weights, not all zero.

    They are the points on the boundary of hull(front) + the positive orthant. The projective map
    y -> y / (1 + sum(y)) keeps faces flat and brings that set's m points at infinity to the unit vectors,
    so that one ordinary convex hull decides, and is never degenerate.
    """
    count, m = front.shape
    if count <= 2:
        return np.ones(count, bool)
    scaled = (front - front.min(axis=0)) / np.maximum(np.ptp(front, axis=0), 1)
    points = scaled / (1 + scaled.sum(axis=1, keepdims=True))
    hull = ConvexHull(np.vstack([points, np.eye(m)]), qhull_options="Qt Q12")
    on_boundary = np.zeros(count + m, bool)
    on_boundary[hull.simplices] = True
    others = np.flatnonzero(~on_boundary)
    heights = points[others] @ hull.equations[:, :m].T + hull.equations[:, m]
    on_boundary[others] = heights.max(axis=1) > -_ON_HULL
    return on_boundary[:count]
