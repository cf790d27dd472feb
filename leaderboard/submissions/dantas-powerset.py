"""Dantas's chapter 6 forest over sets of best solvers, on the offered features."""

from qapbench.selectors import Restricted
from qapbench.selectors.dantas import PowersetForest, thesis_features


class Selector(Restricted):
    tracks = ("qap",)

    def __init__(self):
        super().__init__(PowersetForest(), thesis_features)
