"""Liefooghe et al.'s regression of hvrd as a selector: a forest of 100 trees per solver."""

from qapbench.selectors import RegressionForests


class Selector(RegressionForests):
    feature_groups = ("static", "low_cost")

    def __init__(self):
        super().__init__(trees=100)
