"""Small statistics that are None where they are undefined."""

from collections.abc import Iterable
from statistics import fmean

import numpy as np

_ROUNDING = 1e-12


def mean(values: Iterable[float | None]) -> float | None:
    """The mean, if every value is defined."""
    listed = list(values)
    defined = [value for value in listed if value is not None]
    return fmean(defined) if defined and len(defined) == len(listed) else None


def correlation(x: np.ndarray, y: np.ndarray) -> float | None:
    """Pearson's r, unless a side is constant."""
    if _constant(x) or _constant(y):
        return None
    x, y = x - x.mean(), y - y.mean()
    return float(np.clip((x * y).sum() / np.sqrt((x * x).sum()) / np.sqrt((y * y).sum()), -1, 1))


def lag_one_autocorrelation(series: np.ndarray) -> float | None:
    """Products of consecutive deviations from the mean over their squares, unless the series is constant."""
    if _constant(series):
        return None
    deviations = series - series.mean()
    deviations /= np.abs(deviations).max()  # squares of hypervolumes could overflow
    return float((deviations[:-1] * deviations[1:]).sum() / (deviations * deviations).sum())


def unless_rounding(value: float, scale: float) -> float:
    """`value`, or 0 if it is so small beside `scale` that it is what rounding leaves of zero."""
    return value if value > _ROUNDING * scale else 0.0


def _constant(values: np.ndarray) -> bool:
    return bool((values == values[0]).all())
