"""Dantas's chapter 5 forest, which names the best solver, on the offered features."""

from qapbench.selectors import Restricted
from qapbench.selectors.dantas import SingleLabelForest, thesis_features


class Selector(Restricted):
    tracks = ("qap",)

    def __init__(self):
        super().__init__(SingleLabelForest(), thesis_features)
