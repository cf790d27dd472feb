"""A figure with its 95% interval."""

from typing import Any, NamedTuple

import numpy as np

from qapbench.scoring.scores import resamples


class Estimate(NamedTuple):
    """NaN where undefined."""

    value: float
    low: float
    high: float
    units: int  # how many instances or groups it rests on


def ratio(above: Any, below: Any = 1, *, units: Any = None) -> Estimate:
    """The sum of `above` over that of `below`, so by default a mean, with a percentile bootstrap interval.

    Rows that share a value of `units`, such as one instance in several splits, are resampled together.
    """
    unit = np.arange(len(above)) if units is None else np.unique(units, return_inverse=True)[1]
    weights = resamples(unit.max() + 1)
    top, bottom = (weights @ np.bincount(unit, np.broadcast_to(part, len(unit))) for part in (above, below))
    if not bottom[0]:
        return Estimate(np.nan, np.nan, np.nan, weights.shape[1])
    values = top[bottom > 0] / bottom[bottom > 0]
    low, high = np.quantile(values[1:], [0.025, 0.975])
    if (
        np.asarray(above).dtype == bool and np.ptp(np.asarray(above, int)) == 0
    ):  # never or always: Clopper and Pearson's bound
        whole, reach = len(unit) / bottom[0], 1 - 0.025 ** (1 / weights.shape[1])
        low, high = (0, whole * reach) if not low else (whole * (1 - reach), whole)
    return Estimate(values[0], low, high, weights.shape[1])
