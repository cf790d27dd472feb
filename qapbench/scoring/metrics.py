"""The metrics. `chosen` and `labels` are (instances, solvers) masks; an undefined result is None."""

from collections.abc import Sequence

import numpy as np


def mean(values: np.ndarray) -> float | None:
    """None if there are no values."""
    return float(values.mean()) if len(values) else None


def is_subset(chosen: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(instances,) whether something was chosen, and nothing outside `labels`."""
    return chosen.any(axis=1) & ~(chosen & ~labels).any(axis=1)


def agreement(chosen: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Per instance, the Jaccard index, an exact match and a subset (Dantas 2019, section 6.1)."""
    return {
        "instance_accuracy": (chosen & labels).sum(axis=1) / (chosen | labels).sum(axis=1),
        "subset_accuracy": (chosen == labels).all(axis=1),
        "recommendation_accuracy": is_subset(chosen, labels),
    }


def accuracies(chosen: np.ndarray, labels: np.ndarray) -> dict[str, float | None]:
    """The means of `agreement`."""
    return {name: mean(values) for name, values in agreement(chosen, labels).items()}


def f_parts(chosen: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each cell adds to 2 TP, and to 2 TP + FP + FN."""
    return 2 * (chosen & labels), chosen.astype(int) + labels


def f_scores(chosen: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> dict[str, float | None]:
    """2 TP / (2 TP + FP + FN) per column, pooled over the rows; None if it is never chosen or true."""
    hits, totals = (part.sum(axis=0) for part in f_parts(chosen, labels))
    return {
        name: float(hit / total) if total else None
        for name, hit, total in zip(names, hits, totals, strict=True)
    }


def mean_f_score(scores: dict[str, float | None]) -> float | None:
    """The plain mean of the F-scores that are defined."""
    return mean(np.array([score for score in scores.values() if score is not None]))


def set_mean(chosen: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(instances,) the mean of the chosen solvers' values."""
    return (values * chosen).sum(axis=1) / chosen.sum(axis=1)
