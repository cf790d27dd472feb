"""Dantas, chapter 5: MMAS or not, then which other, on the thesis's feature subsets."""

from qapbench.selectors import Cascade


class Selector(Cascade):
    feature_groups = ("static", "ils_bi")
