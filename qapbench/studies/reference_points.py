"""Which mQAP solver would win if hypervolumes were taken against another reference point."""

import moocore
import numpy as np
import pandas as pd

from qapbench.dataset import labels
from qapbench.dataset.read import TrackData
from qapbench.params import Studies
from qapbench.studies.estimates import ratio
from qapbench.studies.report import Report
from qapbench.studies.sample import Sample

OURS = "Ours"
# How far beyond the nadir of an instance's fronts the point lies, in multiples of their range.
MARGINS = {
    "The nadir": 0,
    "The nadir + 0.1 x range": 0.1,
    "The nadir + range": 1,
    "The nadir + 10 x range": 10,
}


def compare(report: Report, sample: Sample, _: Studies) -> None:
    """Add each reference point's winners to `report`, beside the labels."""
    by_point = {"Ours, on all seeds: the labels": sample.best} | winners(sample.data)
    rows = {}
    for point, best in by_point.items():
        same = ratio((best == by_point[OURS]).all(axis=1))
        rows[point] = dict(zip(sample.solvers, best.mean(axis=0), strict=True)) | {"same winner": same.value}
        if point != OURS:
            report.finding("reference-agreement", point, None, same)
    caption = (
        "The share of instances on which each solver has the best mean hypervolume, and on which the winner "
        "is that of the second row. From that row on, only the seeds whose final fronts are stored count. "
        "The nadir is each objective's worst value on those fronts, and the range its distance from the best."
    )
    report.table("reference-points", caption, pd.DataFrame(rows).T.rename_axis("reference point"))


def winners(data: TrackData) -> dict[str, np.ndarray]:
    """Per reference point, (instances, solvers) the best by mean hypervolume of the runs with a front."""
    assert data.front is not None
    stored = pd.notna(data.front).all(axis=(0, 1))
    volumes = {OURS: data.hypervolume[:, :, stored, -1]} | {
        name: np.array([_hypervolumes(fronts, margin) for fronts in data.front[..., stored]])
        for name, margin in MARGINS.items()
    }
    return {name: labels.best(-labels.exact_mean(own)) for name, own in volumes.items()}


def _hypervolumes(fronts: np.ndarray, margin: float) -> np.ndarray:
    """(solvers, runs) from the same shape of one instance's (k, m) fronts."""
    costs = np.vstack(list(fronts.flat))
    point = costs.max(axis=0) + margin * np.ptp(costs, axis=0)
    return np.reshape([moocore.hypervolume(front, ref=point) for front in fronts.flat], fronts.shape)
