"""A solver drawn at random."""

import numpy as np


class Selector:
    feature_groups = ()

    def fit(self, features, performance):
        self.solvers = list(performance.columns)

    def predict(self, features):
        return np.random.choice(self.solvers, len(features))  # scoring seeds this generator for each fold
