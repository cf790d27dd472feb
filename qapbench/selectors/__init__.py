"""The two papers' selectors and our own, for leaderboard/submissions, the studies and `recommend`."""

from qapbench.selectors.classifier import ClassifierSelector
from qapbench.selectors.dantas import Cascade, MultiLabelForest, PowersetForest, SingleLabelForest
from qapbench.selectors.liefooghe import LandscapeForest, RegressionForests
from qapbench.selectors.regret import RegretSelector
from qapbench.selectors.restricted import Restricted

__all__ = [
    "Cascade",
    "ClassifierSelector",
    "LandscapeForest",
    "MultiLabelForest",
    "PowersetForest",
    "RegressionForests",
    "RegretSelector",
    "Restricted",
    "SingleLabelForest",
]
