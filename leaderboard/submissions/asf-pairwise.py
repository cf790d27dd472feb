"""asf's pairwise classifier: a forest per pair of solvers, weighted by their difference, and a vote."""

from asf.selectors import PairwiseClassifier

from qapbench.selectors.asf import AsfSelector


class Selector(AsfSelector):
    def __init__(self):
        super().__init__(PairwiseClassifier(random_state=0))
