"""The thesis's headline figures on its own instances, and with whole families held out."""

from functools import partial

import numpy as np
import pandas as pd

from qapbench.dataset.read import TrackData
from qapbench.params import Studies
from qapbench.scoring.inputs import Split, fold_splits
from qapbench.scoring.metrics import is_subset
from qapbench.selectors import MultiLabelForest
from qapbench.studies import samplings, single_label
from qapbench.studies.estimates import ratio
from qapbench.studies.multi_label import THESIS, reaches_best
from qapbench.studies.report import Report, Unavailable
from qapbench.studies.sample import Sample, held_out, leave_one_out_splits

# Of the thesis's 135 instances, on how many a solver reached the best known cost at least once (Table 6.7).
REACHED = {"bls": 122, "mmas": 116, "rots": 107}


def run(report: Report, data: TrackData, effort: Studies) -> None:
    """Add the analyses to `report`."""
    analyses = {
        "Chapter 6 on QAPLIB alone": _chapter_6,
        "Chapter 7 on QAPLIB and Drezner alone": _chapter_7,
        "Best known costs": _best_known,
    }
    report.sections(analyses, lambda: data, effort)


def _chapter_6(report: Report, data: TrackData, effort: Studies) -> None:
    sample = Sample.of(data, single_label.PORTFOLIO, data.instances["set"] == "qaplib")
    masks = {"all": np.full(len(sample), True), "not all tied": sample.contested}
    parts = {part: (THESIS[part, "multi-label"], mask) for part, mask in masks.items()}
    _validate(report, "6", sample, ("static", "ils_bi"), parts, effort)
    report.finding("6", "All three solvers tie", 61 / 135, ratio(~sample.contested))


def _chapter_7(report: Report, data: TrackData, effort: Studies) -> None:
    theirs = data.instances["set"].isin(["qaplib", "drezner"])
    sample = Sample.of(data, samplings.PORTFOLIO, theirs).without_ties()
    groups = "static", samplings.SHORT
    parts = {"not all tied": (samplings.WITH_STATIC[groups][1], np.full(len(sample), True))}
    _validate(report, "7", sample, groups, parts, effort)


def _validate(
    report: Report,
    chapter: str,
    sample: Sample,
    groups: tuple[str, ...],
    parts: dict[str, tuple[float, np.ndarray]],
    effort: Studies,
) -> None:
    """The multi-label forest's recommendation accuracy on each part, which has the thesis's and a mask."""
    instances, features = sample.data.instances, sample.features(*groups)
    if not (by_group := fold_splits(instances["group_fold"].to_numpy())):
        raise Unavailable("it needs instances of at least two groups")

    def correct(splits: list[Split]) -> np.ndarray:
        make = partial(MultiLabelForest, effort.trees)
        return is_subset(held_out(make, features, sample.performance, splits)[1], sample.best)

    fixed, rows = sample.best.sum(axis=0).argmax(), {}
    approaches = {
        "Leave-one-out": (correct(leave_one_out_splits(len(sample), len(sample))), instances["hash"]),
        "Whole groups held out": (correct(by_group), instances["group"]),
        f"Always {sample.solvers[fixed]}": (sample.best[:, fixed], instances["hash"]),
    }
    for approach, (hits, units) in approaches.items():
        for part, (thesis, kept) in parts.items():
            if kept.any():
                ours = rows[approach, part] = ratio(hits[kept], units=units[kept])
                report.finding(
                    chapter, f"{approach}, {part}", thesis if approach == "Leave-one-out" else None, ours
                )
    table = pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=["approach", "instances"]))
    caption = (
        f"Recommendation accuracy of the multi-label forest on {len(sample)} instances, with 95% intervals."
    )
    report.table(f"{chapter}-own-instances", caption, table)


def _best_known(report: Report, data: TrackData, _: Studies) -> None:
    data = Sample.of(data, data.solvers, data.instances["best_known"].notna()).data
    reached = pd.DataFrame(reaches_best(data).any(axis=2), columns=data.solvers)
    by_set = reached.groupby(data.instances["set"])
    caption = "On how many instances at least one run reached the best known or the planted cost."
    report.table("best-known", caption, by_set.sum().assign(instances=by_set.size()))
    for origin, own in by_set:
        for solver in own if origin != "generated" else ():
            thesis = REACHED.get(solver) if origin == "qaplib" else None
            report.finding("best-known", f"{solver} on {origin}", thesis, ratio(own[solver], 1 / len(own)))
