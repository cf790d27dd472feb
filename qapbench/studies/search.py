"""Greedy search for a feature subset. Inside a selector's `fit` it cannot see the test instances."""

import warnings

import numpy as np
import pandas as pd

from qapbench.scoring import metrics
from qapbench.selectors.dantas import Cascade, SingleLabelForest, forest


def greedy_subset(features: pd.DataFrame, performance: pd.DataFrame, trees: int) -> list[str]:
    """Add the best feature for as long as one helps. `performance` has no ties.

    The thesis's order of merit holds: accuracy, then mean F-score, then fewer features. Both are measured out
    of bag, which takes one forest per subset in place of one per fold.
    """
    classes, target = np.unique(performance.to_numpy().argmin(axis=1), return_inverse=True)
    one_hot = np.eye(len(classes), dtype=bool)

    def merit(subset: list[str]) -> tuple[float, float]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")
            model = forest(trees).set_params(oob_score=True).fit(features[subset].to_numpy(), target)
        chosen = one_hot[model.oob_decision_function_.argmax(axis=1)]
        scores = metrics.f_scores(chosen, one_hot[target], list(performance.columns[classes]))
        return model.oob_score_, metrics.mean_f_score(scores) or 0

    subset: list[str] = []
    record = (-1.0, -1.0)
    while merits := {name: merit([*subset, name]) for name in features if name not in subset}:
        winner = max(merits, key=merits.__getitem__)
        if merits[winner] <= record:
            break
        subset, record = [*subset, winner], merits[winner]
    return subset


class SearchedForest(SingleLabelForest):
    """The single-label forest, on the subset that a search of its training instances finds."""

    def __init__(self, trees: int, search_trees: int) -> None:
        super().__init__(trees)
        self.search_trees = search_trees

    def fit(self, features: pd.DataFrame, performance: pd.DataFrame) -> None:
        self.subset = greedy_subset(features, performance, self.search_trees)
        super().fit(features[self.subset], performance)

    def predict(self, features: pd.DataFrame) -> list[str]:
        return list(super().predict(features[self.subset]))


class SearchedCascade(Cascade):
    """The cascade, with such a search in each stage."""

    def __init__(self, trees: int, search_trees: int, names: list[str]) -> None:
        self.stages = [(SearchedForest(trees, search_trees), names) for _ in range(2)]
