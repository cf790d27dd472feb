"""Dantas's chapter 6 forest with an output per solver, on the offered features."""

from qapbench.selectors import Restricted
from qapbench.selectors.dantas import MultiLabelForest, thesis_features


class Selector(Restricted):
    tracks = ("qap",)

    def __init__(self):
        super().__init__(MultiLabelForest(), thesis_features)
