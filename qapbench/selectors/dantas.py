"""The selectors of Dantas's thesis (2019), chapters 5 and 6: forests of 100 trees of depth 10, seed 0."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from qapbench.dataset.labels import best
from qapbench.selectors.classifier import ClassifierSelector

TREES = 100
# The subsets that the thesis's exhaustive search found for the cascade's two stages (section 5.3).
CASCADE_FEATURES = (("fd", "dd", "dsp", "n_opt", "ils_fdc", "bi_fdc"), ("n", "fsp", "fas", "n_opt"))


def thesis_features(names: pd.Index) -> list[str]:
    """Those of `names` that the thesis defines, at whatever sample size."""
    return [name for name in names if not name.startswith("structure_")]


def forest(trees: int) -> RandomForestClassifier:
    """The thesis's model."""
    return RandomForestClassifier(trees, max_depth=10, random_state=0)


class SingleLabelForest(ClassifierSelector):
    """One forest that names the best solver (section 5.2.1)."""

    def __init__(self, trees: int = TREES) -> None:
        super().__init__(forest(trees))


def cascade_stages(performance: pd.DataFrame) -> list[pd.DataFrame]:
    """The cascade's two problems: MMAS against the best of the rest, then the rest among themselves."""
    rest = performance.drop(columns="mmas", errors="ignore") if performance.shape[1] > 1 else performance
    # An even vote goes to the class whose name sorts first, and in the thesis it goes against MMAS.
    return [pd.DataFrame({"another": rest.min(axis=1), "mmas": performance.get("mmas", np.inf)}), rest]


class Cascade:
    """One forest decides for or against MMAS, and a second picks among the other solvers (section 5.2.3).

    Both train on every instance. Each uses those of its `subsets` of features that it is given.
    """

    def __init__(self, trees: int = TREES, subsets: Sequence[Sequence[str]] = CASCADE_FEATURES) -> None:
        self.stages = [(SingleLabelForest(trees), subset) for subset in subsets]

    def fit(self, features: pd.DataFrame, performance: pd.DataFrame) -> None:
        for (stage, subset), problem in zip(self.stages, cascade_stages(performance), strict=True):
            stage.fit(features.filter(subset), problem)

    def predict(self, features: pd.DataFrame) -> list[str]:
        first, second = (stage.predict(features.filter(subset)) for stage, subset in self.stages)
        return np.where(np.equal(first, "mmas"), first, second).tolist()


class PowersetForest:
    """One forest for which each set of best solvers is a class (section 6.2)."""

    def __init__(self, trees: int = TREES) -> None:
        self.forest = forest(trees)

    def fit(self, features: pd.DataFrame, performance: pd.DataFrame) -> None:
        sets = [tuple(np.flatnonzero(row)) for row in best(performance.to_numpy())]
        classes = sorted(set(sets))
        self.names = [list(performance.columns[list(members)]) for members in classes]
        self.forest.fit(features, [classes.index(members) for members in sets])

    def predict(self, features: pd.DataFrame) -> list[list[str]]:
        return [self.names[index] for index in self.forest.predict(features)]


class MultiLabelForest:
    """One forest with an output per solver (section 6.2). If it chooses none, the likeliest stands in."""

    def __init__(self, trees: int = TREES) -> None:
        self.forest = forest(trees)

    def fit(self, features: pd.DataFrame, performance: pd.DataFrame) -> None:
        self.solvers = performance.columns
        if len(self.solvers) > 1:
            self.forest.fit(features, best(performance.to_numpy()).astype(int))

    def predict(self, features: pd.DataFrame) -> list[list[str]]:
        if len(self.solvers) == 1:
            return [list(self.solvers)] * len(features)
        # An output that was constant in training has one class, so column 1 need not mean "best".
        outputs = zip(self.forest.predict_proba(features), self.forest.classes_, strict=True)
        chance = np.column_stack([probabilities @ classes for probabilities, classes in outputs])
        chosen = chance > 0.5
        chosen[np.arange(len(chosen)), chance.argmax(axis=1)] = True
        return [list(self.solvers[row]) for row in chosen]
