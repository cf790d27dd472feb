"""The models of Liefooghe et al. (PPSN 2020), set up like R's randomForest, which the paper used."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from qapbench.selectors.classifier import ClassifierSelector

TREES = 500


def regression_forest(trees: int, seed: int) -> RandomForestRegressor:
    """R's defaults for regression: a third of the features per split, and no split of five rows or fewer."""
    return RandomForestRegressor(trees, max_features=1 / 3, min_samples_split=6, random_state=seed)


def auto_emoa_features(names: pd.Index) -> list[str]:
    """Those of `names` that AUTO-EMOA uses: n, m, the random-walk features and the adaptive walk's length."""
    return [name for name in names if name in ("n", "m", "length_aws") or name.endswith("_rws")]


class LandscapeForest(ClassifierSelector):
    """A forest that names the solver with the best mean (section 5.1)."""

    def __init__(self, trees: int = TREES, seed: int = 0) -> None:
        super().__init__(RandomForestClassifier(trees, random_state=seed))


class RegressionForests:
    """A forest per solver predicts its hvrd (section 4.4), and the lowest prediction wins."""

    def __init__(self, trees: int = TREES) -> None:
        self.trees = trees

    def fit(self, features: pd.DataFrame, performance: pd.DataFrame) -> None:
        # Trees stop splitting at a variance of 2e-16, which the small hvrd of a QAP can fall below.
        scale = performance.to_numpy().max() or 1
        self.forests = {
            solver: regression_forest(self.trees, 0).fit(features, hvrd / scale)
            for solver, hvrd in performance.items()
        }

    def predict(self, features: pd.DataFrame) -> list[str]:
        expected = [forest.predict(features) for forest in self.forests.values()]
        return np.array(list(self.forests))[np.argmin(expected, axis=0)].tolist()
