"""Liefooghe et al., AUTO-EMOA: a forest on n, m and the low-cost walk features."""

from qapbench.selectors import Restricted
from qapbench.selectors.liefooghe import LandscapeForest, auto_emoa_features


class Selector(Restricted):
    feature_groups = ("static", "low_cost")

    def __init__(self):
        super().__init__(LandscapeForest(), auto_emoa_features)
