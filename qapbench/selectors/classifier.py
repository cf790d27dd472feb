"""Any scikit-learn classifier as a selector."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from qapbench.dataset.labels import best
from qapbench.selectors.sample_weights import fit_with_weights


class ClassifierSelector:
    """Train a classifier on the best solver's name. A tied instance counts once per best solver.

    Those copies share one instance's weight, if the classifier takes `sample_weight`. Where only one solver
    is ever best there is nothing to learn, and many classifiers refuse to try, so that solver is the answer.
    """

    def __init__(self, classifier: Any) -> None:
        self.classifier = classifier

    def fit(self, features: pd.DataFrame, performance: pd.DataFrame) -> None:
        is_best = best(performance.to_numpy())
        rows, columns = np.nonzero(is_best)
        names = np.array(performance.columns, dtype=str)[columns]
        self.only_class = str(names[0]) if len(set(names)) == 1 else None
        self.class_names: np.ndarray | None = None  # by integer label, if the classifier rejects names
        if self.only_class is not None:
            return
        weights = 1 / is_best.sum(axis=1)[rows] if len(rows) > len(features) else None
        features = features.iloc[rows].reset_index(drop=True)
        try:
            self._fit_classifier(features, names, weights)
        except (TypeError, ValueError) as name_error:
            # XGBoost accepts only the labels 0 to k - 1. Names come first, since a parameter such as
            # `class_weight` may refer to them.
            self.class_names, indices = np.unique(names, return_inverse=True)
            try:
                self._fit_classifier(features, indices, weights)
            except (TypeError, ValueError) as index_error:
                if str(index_error) == str(name_error):
                    raise
                raise ValueError(
                    f"with solver names as labels: {name_error}\nwith integer labels: {index_error}"
                ) from index_error

    def predict(self, features: pd.DataFrame) -> Sequence[str]:
        if self.only_class:
            return [self.only_class] * len(features)
        labels = self.classifier.predict(features)
        return labels if self.class_names is None else self.class_names[np.ravel(labels).astype(int)].tolist()

    def _fit_classifier(self, features: pd.DataFrame, labels: np.ndarray, weights: np.ndarray | None) -> None:
        if weights is None:
            self.classifier.fit(features, labels)
        else:
            fit_with_weights(self.classifier, features, labels, weights)
