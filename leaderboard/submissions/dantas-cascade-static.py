"""Dantas, chapter 5: the cascade on those of the thesis's subsets that are static."""

from qapbench.selectors import Cascade


class Selector(Cascade):
    tracks = ("qap",)
    feature_groups = ("static",)
