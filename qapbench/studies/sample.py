"""The part of the dataset that one analysis uses, and its validation."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.model_selection import KFold, ShuffleSplit, StratifiedKFold

from qapbench.dataset import labels
from qapbench.dataset.read import TrackData
from qapbench.scoring.contract import as_mask
from qapbench.scoring.inputs import Fold, Split, make_fold, prepared
from qapbench.studies.report import Unavailable

FEWEST_INSTANCES = 5


@dataclass(frozen=True)
class Sample:
    """Some instances and solvers. Selectors learn from `performance`, whose row minima are the labels."""

    data: TrackData
    performance: pd.DataFrame

    @classmethod
    def of(cls, data: TrackData, portfolio: Sequence[str], keep: Any = True) -> "Sample":
        """The instances that a mask keeps, at the full budget, as if only `portfolio` had been run."""
        if absent := [solver for solver in portfolio if solver not in data.solvers]:
            raise Unavailable(f"the dataset has no runs of {', '.join(absent)}")
        data = data.take(np.arange(len(data.instances)), portfolio)
        return cls(data, data.performance(data.info.checkpoints[-1])).where(keep)

    def where(self, keep: Any) -> "Sample":
        """The instances that a mask keeps."""
        rows = np.flatnonzero(np.broadcast_to(keep, len(self)))
        if len(rows) < FEWEST_INSTANCES:
            raise Unavailable(f"it needs at least {FEWEST_INSTANCES} instances, and {len(rows)} qualify")
        performance = self.performance.iloc[rows].reset_index(drop=True)
        return replace(self, data=self.data.take(rows, self.solvers), performance=performance)

    def without_ties(self) -> "Sample":
        """The instances on which not all solvers tie."""
        return self.where(self.contested)

    def __len__(self) -> int:
        return len(self.performance)

    @property
    def solvers(self) -> list[str]:
        """The portfolio."""
        return self.data.solvers

    @property
    def best(self) -> np.ndarray:
        """(instances, solvers) the labels."""
        return labels.best(self.performance.to_numpy())

    @property
    def contested(self) -> np.ndarray:
        """(instances,) False where all solvers tie."""
        return labels.is_contested(self.performance.to_numpy())

    def features(self, *groups: str) -> pd.DataFrame:
        """The raw features of some groups."""
        if absent := [group for group in groups if group not in self.data.info.features]:
            raise Unavailable(f"the dataset lacks the feature group {', '.join(absent)}")
        return self.data.features[self.data.columns(list(groups))]

    def label_sets(self, mask: np.ndarray) -> pd.Series:
        """Each row of an (instances, solvers) mask as one name, such as "bls + mmas"."""
        return pd.Series([" + ".join(np.array(self.solvers)[row]) for row in mask], name="best")

    def distribution(self) -> pd.DataFrame:
        """How many instances have each set of best solvers."""
        return self.label_sets(self.best).value_counts().sort_index().to_frame("instances")


def stratified_splits(classes: np.ndarray) -> list[Split]:
    """Ten shuffled, stratified folds with seed 0, or as many as the largest class has members."""
    folds = min(10, int(np.bincount(classes).max()))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(StratifiedKFold(folds, shuffle=True, random_state=0).split(classes, classes))


def leave_one_out_splits(size: int, max_folds: int) -> list[Split]:
    """Hold out each instance in turn, or each of `max_folds` random folds if there are more instances."""
    return list(KFold(min(size, max_folds), shuffle=True, random_state=0).split(np.arange(size)))


def random_splits(size: int, repetitions: int) -> list[Split]:
    """Repeated 80/20 subsampling."""
    return list(ShuffleSplit(repetitions, test_size=0.2, random_state=0).split(np.arange(size)))


def held_out(
    make: Callable[[], Any], features: pd.DataFrame, performance: pd.DataFrame, splits: Sequence[Split]
) -> tuple[np.ndarray, np.ndarray]:
    """Train `make()` on each split. Return the test rows, pooled and sorted, and its choices as a mask."""
    masks = Parallel(n_jobs=-1)(
        delayed(_choose)(make, make_fold(features, performance, split)) for split in splits
    )
    rows = np.concatenate([test for _, test in splits])
    order = np.argsort(rows, kind="stable")
    return rows[order], np.vstack(masks)[order]


def _choose(make: Callable[[], Any], fold: Fold) -> np.ndarray:
    selector = make()
    selector.fit(fold.features, fold.performance)
    return as_mask(selector.predict(fold.test_features), list(fold.performance), len(fold.test_features))


def importances(selector: Any, features: pd.DataFrame, performance: pd.DataFrame) -> pd.Series:
    """The mean decrease in impurity of a `ClassifierSelector` trained on all rows; 0 with one class."""
    selector.fit(prepared(features), performance)
    return pd.Series(
        0.0 if selector.only_class else selector.classifier.feature_importances_, features.columns
    )
