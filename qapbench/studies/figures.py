"""The kinds of figure that the studies draw. They use no pyplot, and so no display."""

import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.tree import DecisionTreeClassifier, plot_tree


def _panels(titles: Iterable[str], across: int, size: tuple[float, float]) -> tuple[Figure, Iterator[Axes]]:
    """A grid with a panel of `size` inches per title."""
    titles = list(titles)
    across = min(across, len(titles))
    down = math.ceil(len(titles) / across)
    figure = Figure(figsize=(size[0] * across, size[1] * down), layout="constrained")
    return figure, (
        figure.add_subplot(down, across, 1 + place, title=title) for place, title in enumerate(titles)
    )


def heatmap(table: pd.DataFrame, label: str, *, signed: bool = True) -> Figure:
    """Values from -1 (or 0) to 1. Grey cells are undefined; small tables also show their numbers."""
    is_small = table.size < 100
    width, height = (0.9, 0.3 if len(table) > 9 else 0.7) if is_small else (0.27, 0.27)
    figure = Figure(figsize=(2.8 + width * table.shape[1], 1.4 + height * len(table)), layout="constrained")
    axes = figure.add_subplot(facecolor="0.7", xlabel=table.columns.name, ylabel=table.index.name)
    colours, low = ("RdBu_r", -1) if signed else ("Blues", 0)
    figure.colorbar(axes.imshow(table, cmap=colours, vmin=low, vmax=1, aspect="auto"), label=label)
    axes.set_xticks(range(table.shape[1]), table.columns, rotation=0 if is_small else 90)
    axes.set_yticks(range(len(table)), table.index)
    for (row, column), value in np.ndenumerate(table.to_numpy()):
        if is_small and not np.isnan(value):
            colour = "white" if abs(value) > 0.6 else "black"
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour)
    return figure


def bars(table: pd.DataFrame, label: str, top: int = 14) -> Figure:
    """A panel per column, with its `top` largest values."""
    figure, panels = _panels(table, 3, (4.2, 1.2 + 0.24 * min(top, len(table))))
    for axes, (_, values) in zip(panels, table.items(), strict=True):
        largest = values.dropna().nlargest(top)[::-1]
        axes.barh(largest.index, largest)
        axes.set_xlabel(label)
    return figure


def trends(x: pd.DataFrame, y: pd.DataFrame, label: str, *, log: bool = False) -> Figure:
    """A panel per column of `x`, with each column of `y` as points and as medians in up to eight bins."""
    figure, panels = _panels(x, 3, (4, 3) if x.shape[1] > 1 else (7, 4))
    for axes, (_, values) in zip(panels, x.items(), strict=True):
        bins = np.ceil(8 * values.rank(pct=True))
        for name, series in y.items():
            axes.plot(values.groupby(bins).median(), series.groupby(bins).median(), label=name)
            axes.scatter(values, series, s=8, alpha=0.4)
        axes.set(ylabel=label, yscale="log" if log else "linear")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
    return figure


def scatters(points: Mapping[str, pd.DataFrame], classes: list[str]) -> Figure:
    """A panel per table of (x, y, class) columns."""
    figure, panels = _panels(points, 2, (5, 4))
    for axes, table in zip(panels, points.values(), strict=True):
        x, y, label = table.columns
        for name, marker in zip(classes, "os^", strict=True):
            axes.scatter(x, y, data=table[table[label] == name], label=name, marker=marker, alpha=0.7)
        axes.set(xlabel=x, ylabel=y)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
    return figure


def boxplots(features: pd.DataFrame, members: np.ndarray, classes: list[str]) -> Figure:
    """A panel per feature, with a box per column of the (instances, classes) mask `members`."""
    figure, panels = _panels(features, 7 if features.shape[1] > 7 else 4, (2.4, 2.3))
    for axes, (_, values) in zip(panels, features.items(), strict=True):
        axes.boxplot([values[rows].dropna() for rows in members.T], tick_labels=classes, widths=0.6)
    return figure


def tree(model: DecisionTreeClassifier) -> Figure:
    """A fitted decision tree."""
    figure = Figure(figsize=(12, 6), layout="constrained")
    FigureCanvasAgg(figure)  # plot_tree measures its text on one
    names = {"feature_names": list(model.feature_names_in_), "class_names": list(model.classes_)}
    plot_tree(model, ax=figure.add_subplot(), filled=True, impurity=False, fontsize=9, **names)
    return figure
