"""The picture of a trade-off front. Importing this loads matplotlib, and needs no display."""

from itertools import combinations
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from qapbench.files import atomic

_MOST_SCATTERED, _MOST_NUMBERED = 3, 30


def front_figure(costs: np.ndarray, names: list[str]) -> Figure:
    """(k, m) `costs` as a scatter plot per pair of objectives or, for many, a line per solution."""
    names = [name.replace("$", r"\$") for name in names]
    if len(names) > _MOST_SCATTERED:
        figure = Figure(figsize=(2 + 1.2 * len(names), 4.5), layout="constrained")
        axes = figure.add_subplot(ylabel="from the lowest cost on the front (0) to the highest (1)")
        spans = np.ptp(costs, axis=0)
        axes.plot(names, ((costs - costs.min(axis=0)) / np.where(spans, spans, 1)).T, color="C0", alpha=0.3)
    else:
        pairs = list(combinations(range(len(names)), 2))
        figure = Figure(figsize=(1 + 4.5 * len(pairs), 4.5), layout="constrained")
        for place, (x, y) in enumerate(pairs, 1):
            axes = figure.add_subplot(1, len(pairs), place, xlabel=names[x], ylabel=names[y])
            axes.scatter(costs[:, x], costs[:, y], s=16)
            axes.ticklabel_format(useOffset=False)
            for number, point in enumerate(costs[:, [x, y]] if len(costs) <= _MOST_NUMBERED else [], 1):
                axes.annotate(str(number), point, xytext=(3, 3), textcoords="offset points", fontsize=8)
    figure.suptitle(f"Trade-off front: {len(costs)} found, lower is better")
    return figure


def plot_front(path: Path, costs: np.ndarray, names: list[str]) -> None:
    """Write `front_figure` in the format of the suffix."""
    with atomic(path) as scratch:
        front_figure(costs, names).savefig(scratch, format=path.suffix[1:].lower(), dpi=130)
