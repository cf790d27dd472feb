"""How far a track's labels depend on the seeds that happened to be run."""

import numpy as np
import pandas as pd

from qapbench.dataset import labels
from qapbench.dataset.read import TrackData
from qapbench.params import Studies
from qapbench.studies.estimates import ratio
from qapbench.studies.report import Report, Unavailable
from qapbench.studies.sample import Sample


def run(report: Report, data: TrackData, effort: Studies) -> None:
    """Add the analysis to `report`."""
    analyses = {"Stability of the labels": _stability}
    report.sections(analyses, lambda: Sample.of(data, data.solvers).without_ties(), effort)


def agreement(hypervolume: np.ndarray) -> pd.DataFrame:
    """Per instance of (instances, solvers, runs), the share of halvings in which the halves agree."""
    outcomes = []
    for halving in labels.halvings(hypervolume.shape[2]):
        halves = [hypervolume[..., half] for half in halving]
        one, other = (labels.best(-labels.exact_mean(half)) for half in halves)
        first, second = (labels.statistical_rank(half) == 0 for half in halves)
        outcomes.append(
            {
                "The same best solvers": (one == other).all(axis=1),
                "A best solver in common": (one & other).any(axis=1),
                "The same solvers not outperformed": (first == second).all(axis=1),
                "One half's best are not outperformed in the other": ~(one & ~second).any(axis=1),
            }
        )
    return pd.DataFrame({name: np.mean([own[name] for own in outcomes], axis=0) for name in outcomes[0]})


def _stability(report: Report, sample: Sample, _: Studies) -> None:
    if sample.data.info.runs < 2:
        raise Unavailable("it needs at least two runs")
    table = agreement(sample.data.hypervolume[..., -1])
    for name, shares in table.items():
        report.finding("stability", name, None, ratio(shares))
    caption = (
        f"How often two halves of the {sample.data.info.runs} seeds agree, over {labels.HALVINGS} halvings "
        "and the instances on which not all of the track's solvers tie."
    )
    report.table("label-stability", caption, table.groupby(sample.data.instances["group"]).mean())
