"""What a selector is given: finite numbers that fit float32, and nothing that identifies an instance."""

from typing import NamedTuple

import numpy as np
import pandas as pd

# The mean hypervolume features are products of m costs, which reach 1e50.
_VOLUMES = r"(?:^|_)(?:hv|hvd|nhv)_avg_"

Split = tuple[np.ndarray, np.ndarray]  # the row numbers to train on and to test on


class Fold(NamedTuple):
    """All that one selector sees."""

    features: pd.DataFrame
    performance: pd.DataFrame
    test_features: pd.DataFrame


def prepared(features: pd.DataFrame, train: np.ndarray | slice = slice(None)) -> pd.DataFrame:
    """Take log10(1 + x) of the volumes, and put the `train` rows' median (else 0) for what is undefined."""
    features = features.copy()
    for name in features.filter(regex=_VOLUMES):
        features[name] = np.log10(1 + features[name])
    return features.fillna(features.iloc[train].median().fillna(0))


def make_fold(features: pd.DataFrame, performance: pd.DataFrame, split: Split) -> Fold:
    """Cut out one fold, with rows renumbered from 0. Nothing in training depends on a test row."""
    train, test = split
    features = prepared(features, train)
    parts = features.iloc[train], performance.iloc[train], features.iloc[test]
    return Fold(*(part.reset_index(drop=True) for part in parts))


def fold_splits(folds: np.ndarray) -> list[Split]:
    """Hold out each value of `folds` in turn, provided that it leaves something to train on."""
    splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]
    return splits if len(splits) > 1 else []
