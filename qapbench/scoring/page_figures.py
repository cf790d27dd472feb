"""The geometry of the page's figures, in the pixels of an SVG that figures.html.j2 draws."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qapbench.dataset.labels import best
from qapbench.scoring.inputs import prepared

WIDTH, HEIGHT = 360, 320
LEFT, TOP, BOTTOM = 52, 10, 280
_RIGHT, _RIGHT_BEFORE_LABELS = 346, 224
_MARGIN = 8  # between the frame and the outermost values
_LABEL_HEIGHT, _LABEL_LENGTH = 13, 20
_MAX_TICKS = 6


class Axis(NamedTuple):
    """`place` turns values into pixels. A tick is a pixel and its text."""

    title: str
    place: Callable[[Any], Any]
    ticks: list[tuple[float, str]]


class Mark(NamedTuple):
    """A point. Its style is a solver's number, or a class of page.css.j2."""

    x: float
    y: float
    style: int | str
    title: str


@dataclass
class Figure:
    """What to draw between two axes."""

    x: Axis
    y: Axis
    right: int = _RIGHT
    marks: list[Mark] = field(default_factory=list)
    lines: list[tuple[int | str, list[list[float]]]] = field(default_factory=list)  # style and points
    labels: list[tuple[float, str]] = field(default_factory=list)  # right of the frame, at these heights
    legend: list[tuple[int | str, str]] = field(default_factory=list)


def score_against_cost(rows: Sequence[dict[str, Any]], unit: str) -> Figure:
    """A mark per entry of one scenario, best first. The oracles are levels, since they buy no features."""
    costs, scores = (np.array([row[key] for row in rows]) for key in ("mean_feature_cost", "hvrd"))
    x = _axis(f"mean feature cost, {unit}", costs, LEFT, _RIGHT_BEFORE_LABELS)
    y = _axis("hvrd", scores, BOTTOM, TOP)
    figure, across, heights = Figure(x, y, _RIGHT_BEFORE_LABELS), x.place(costs), y.place(scores)
    for row, place, height in zip(rows, across, heights, strict=True):
        if row["kind"] in ("oracle", "ceiling"):
            figure.lines.append(("level", [[LEFT, height], [figure.right, height]]))
        else:
            title = f"{row['selector']}: hvrd {row['hvrd']:.3g}, feature cost {row['mean_feature_cost']:,.0f}"
            figure.marks.append(Mark(place, height, "fixed" if row["kind"] == "fixed" else "entry", title))
    labelled = np.argsort(scores, kind="stable")[: (BOTTOM - TOP) // _LABEL_HEIGHT][::-1]
    for index, height in zip(labelled, _spread(heights[labelled]), strict=True):
        name, start = rows[index]["selector"], [across[index], heights[index]]
        figure.labels.append(
            (height, name if len(name) <= _LABEL_LENGTH else f"{name[: _LABEL_LENGTH - 1]}…")
        )
        figure.lines.append(("leader", [start, [figure.right, start[1]], [figure.right + 12, height]]))
    figure.legend = [("entry", "selector"), ("fixed", "fixed solver")]
    return figure


def _spread(heights: np.ndarray) -> list[float]:
    """Move ascending heights just far enough apart for a line of text each, within the frame."""
    offsets = _LABEL_HEIGHT * np.arange(len(heights))
    pushed_down = np.maximum.accumulate(heights - offsets)
    return (np.minimum(pushed_down, BOTTOM - offsets[-1]) + offsets).round(1).tolist()


def instance_map(names: Sequence[str], features: pd.DataFrame, performance: pd.DataFrame) -> Figure:
    """The first two principal components of the features' ranks, with each instance's best solver."""
    ranks = prepared(features).rank()
    ranks = ranks.loc[:, ranks.std() > 0]
    standard = ((ranks - ranks.mean()) / ranks.std()).to_numpy()
    variances, directions = np.linalg.eigh(standard.T @ standard)
    axes, pixels = [], []
    for number, span in ((1, (LEFT, _RIGHT)), (2, (BOTTOM, TOP))):
        values, title = np.zeros(len(names)), "no further variation"
        if number <= len(variances) and variances[-number] > 1e-9 * variances.sum():
            # Rounding and a rule for the sign keep the page the same whatever the linear algebra library.
            direction = directions[:, -number].round(9)
            heaviest = np.argsort(-np.abs(direction), kind="stable")[:2]
            direction *= np.sign(direction[heaviest[0]])
            leading = " ".join(f"{'+' if direction[i] > 0 else '-'}{ranks.columns[i]}" for i in heaviest)
            values, title = (
                standard @ direction,
                f"PC{number}, {variances[-number] / variances.sum():.0%}: {leading}",
            )
        axes.append(Axis(title, _linear(values.min(), values.max(), *span), []))
        pixels.append(axes[-1].place(values).tolist())
    figure, solvers = Figure(axes[0], axes[1]), list(performance)
    for name, x, y, is_best in zip(names, *pixels, best(performance.to_numpy()).tolist(), strict=True):
        winners = list(compress(solvers, is_best))
        style = solvers.index(winners[0]) if len(winners) == 1 else "tie"
        figure.marks.append(Mark(x, y, style, f"{name}: {', '.join(winners)}"))
    figure.marks.sort(key=lambda mark: mark.style != "tie")  # ties say least, so they lie beneath
    counts = Counter(mark.style for mark in figure.marks)
    figure.legend = [(number, f"{name} ({counts[number]:,})") for number, name in enumerate(solvers)]
    figure.legend.append(("tie", f"tie ({counts['tie']:,})"))
    return figure


def anytime(curves: pd.DataFrame, unit: str) -> Figure:
    """`curves` has a row per checkpoint, indexed by its budget, and a column of mean hvrd per solver."""
    x = _axis(unit, curves.index.to_numpy(), LEFT, _RIGHT)
    y = _axis("mean hvrd", curves.to_numpy(), BOTTOM, TOP)
    figure = Figure(x, y, legend=list(enumerate(curves)))
    for number, solver in enumerate(curves):
        points = np.column_stack([x.place(curves.index.to_numpy()), y.place(curves[solver].to_numpy())])
        figure.lines.append((number, points.tolist()))
        for (budget, hvrd), point, gap in zip(
            curves[solver].items(), points, np.diff(points[:, 0], append=np.inf), strict=True
        ):
            if gap > 2 * _MARGIN:  # checkpoints crowd below the budget
                figure.marks.append(
                    Mark(point[0], point[1], number, f"{solver}: {hvrd:.3g} after {budget:,}")
                )
    return figure


def _linear(low: float, high: float, start: int, end: int) -> Callable[[Any], Any]:
    margin = math.copysign(_MARGIN, end - start)
    domain = [low, high] if high > low else [low - 1, low + 1]
    return lambda values: np.interp(values, domain, [start + margin, end - margin]).round(1)


def _axis(title: str, values: np.ndarray, start: int, end: int) -> Axis:
    """For values of at least 0: logarithmic if the positive ones span a factor of 12, with 0 set apart."""
    low, high, positive = values.min(), values.max(), values[values > 0]
    if len(positive) and high >= 12 * positive.min():
        least, most = math.log10(positive.min()), math.log10(high)
        zero = least - (most - least) / 5 * (low == 0)
        linear = _linear(zero, most, start, end)

        def place(values: Any) -> Any:
            return linear(np.log10(np.maximum(values, 10**zero)))

        powers = range(math.ceil(least), math.floor(most) + 1)
        ticks = [10.0**power for power in powers[::-1][:: math.ceil(len(powers) / (_MAX_TICKS - 1))]]
        if most - least < 2:
            digits = (1, 2, 5) if most - least < 1.6 else (1, 3)
            ticks = [digit * 10.0**power for power in (powers[0] - 1, *powers) for digit in digits]
        ticks = [0] * int(low == 0) + [tick for tick in ticks if positive.min() <= tick <= high]
        return Axis(f"{title} (log)", place, [(place(tick), _short(tick)) for tick in ticks])
    ticks = [low]
    if high > low:
        power = 10.0 ** math.floor(math.log10((high - low) / _MAX_TICKS))
        step = next(
            digit * power for digit in (1, 2, 5, 10, 20) if (high - low) / (digit * power) < _MAX_TICKS - 1
        )
        ticks = [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
    linear = _linear(low, high, start, end)
    return Axis(title, linear, [(linear(tick), _short(tick)) for tick in ticks])


def _short(value: float) -> str:
    """Such as 0.05, 2e-5, 30k or 1M."""
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}".replace("e-0", "e-")
