"""qapbench's own selector, which learns what each wrong choice would cost. `recommend` runs on it."""

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import KFold
from sklearn.preprocessing import QuantileTransformer

FEATURE_GROUPS = ("static", "structure")  # on both tracks, and free
TREES = 100
POWERS = (0, 0.5, 1)
INNER_FOLDS = 3
RIDGE = 0.3


class RegretSelector:
    """Predicts each solver's regret, its hvrd above the instance's best, and chooses the least.

    Regrets span orders of magnitude. So the target is an instance's regrets as shares of the largest, its
    stake, and the instance weighs a power of that stake. At power 1 the least predicted share has the least
    expected regret. At 0 all instances count alike, which is steadier. Cross-validation on the training rows
    picks the power.
    """

    feature_groups = FEATURE_GROUPS

    def __init__(self, trees: int = TREES) -> None:
        self.trees = trees

    def fit(self, features: pd.DataFrame, performance: pd.DataFrame) -> None:
        regret = performance.sub(performance.min(axis=1), axis=0).to_numpy(float)
        contested = regret.any(axis=1)
        self.solvers, self.inputs = performance.columns, features.to_numpy(float)[contested]
        self.regret = regret[contested]
        self.power = min(POWERS, key=self._validated) if contested.sum() >= INNER_FOLDS else 1
        self.shares = self._trained(self.power)

    def predict(self, features: pd.DataFrame) -> list[str]:
        return self.solvers[self.shares.predict(features.to_numpy(float)).argmin(axis=1)].tolist()

    def expected_losses(self, features: pd.DataFrame) -> pd.DataFrame:
        """Each solver's expected hvrd above the chosen one's: its share at power 1, of a predicted stake.

        A loss can be below 0 where another power made the choice.
        """
        unseen, stakes = features.to_numpy(float), self.regret.max(axis=1)
        shares = (self.shares if self.power == 1 else self._trained(1)).predict(unseen)
        chosen = shares[np.arange(len(unseen)), self.solvers.get_indexer(self.predict(features))]
        stake = _forest(self.trees).fit(self.inputs, stakes).predict(unseen) if len(stakes) else np.zeros(1)
        return pd.DataFrame((shares - chosen[:, None]) * stake[:, None], columns=self.solvers)

    def _validated(self, power: float) -> float:
        """The total regret of the choices on held-out training rows."""
        total = 0.0
        for train, test in KFold(INNER_FOLDS, shuffle=True, random_state=0).split(self.inputs):
            shares = self._trained(power, train).predict(self.inputs[test])
            total += self.regret[test, shares.argmin(axis=1)].sum()
        return total

    def _trained(self, power: float, rows: np.ndarray | slice = slice(None)) -> "_Shares":
        return _Shares(self.inputs[rows], self.regret[rows], power, self.trees)


class _Shares:
    """The mean of two models, trained on (rows, features) inputs and (rows, solvers) regrets.

    Trees find sharp borders. Kernel ridge regression on the features' quantiles is smooth, and far from all
    training rows it falls back on the solver that is best overall.
    """

    def __init__(self, inputs: np.ndarray, regret: np.ndarray, power: float, trees: int) -> None:
        self.rows, self.solvers = regret.shape
        if not self.rows:
            return
        stakes = regret.max(axis=1)
        shares, weights = regret / stakes[:, None], stakes**power / np.mean(stakes**power)
        self.overall = np.average(shares, axis=0, weights=weights)
        self.quantiles = QuantileTransformer(n_quantiles=len(inputs), subsample=None).fit(inputs)
        # Two uniform numbers are 1/6 apart in the mean square, so a typical pair of rows has a kernel of 1/e.
        self.smooth = KernelRidge(alpha=RIDGE, kernel="rbf", gamma=6 / inputs.shape[1])
        self.smooth.fit(self.quantiles.transform(inputs), shares - self.overall, weights)
        self.sharp = _forest(trees).fit(inputs, shares, weights)

    def predict(self, unseen: np.ndarray) -> np.ndarray:
        """(unseen, solvers) each solver's share of the stake."""
        if not self.rows:
            return np.zeros((len(unseen), self.solvers))
        smooth = self.smooth.predict(self.quantiles.transform(unseen))
        return (self.sharp.predict(unseen) + self.overall + smooth) / 2


def _forest(trees: int) -> ExtraTreesRegressor:
    return ExtraTreesRegressor(trees, max_features=1 / 3, random_state=0)
