"""Dantas's thesis (2019), chapters 5 to 7, on the qap track."""

from qapbench.dataset.read import TrackData
from qapbench.params import Studies
from qapbench.studies import multi_label, samplings, single_label, stability, thesis_figures
from qapbench.studies.report import Report

TITLE = "Algorithm selection for the QAP by meta-learning"


def run(report: Report, data: TrackData, effort: Studies) -> None:
    """Add every analysis to `report`."""
    report.text(
        "This redoes chapters 5 to 7 of Dantas's 2019 thesis, whose figure and table numbers the captions "
        f"give. Forests have {effort.trees} trees (the thesis: 100) of depth 10, with seed 0. Every solver "
        "gets the same number of moves, where the thesis gave iterations or seconds. Models see the training "
        "median in place of an undefined feature. As in the thesis, validation lets related instances fall "
        "on both sides of a split, which flatters a selector: the leaderboard's `qap` scenario does not."
    )
    for chapter in (single_label, multi_label, samplings, thesis_figures, stability):
        chapter.run(report, data, effort)
