"""Our selectors, labels and metrics on the data that Dantas published, against the thesis's tables.

Where the thesis has a misprint, the figure here is that of the author's own results log.
"""

import joblib
import numpy as np
import pandas as pd
import pytest

from qapbench.dataset.manifest import TrackInfo
from qapbench.dataset.read import TrackData
from qapbench.params import Studies
from qapbench.scoring.inputs import fold_splits
from qapbench.selectors import Cascade, SingleLabelForest
from qapbench.studies import multi_label, single_label
from qapbench.studies.report import Report
from qapbench.studies.sample import held_out

SOLVERS = {"BLS": "bls", "MMASBI": "mmas", "RO-TS": "rots"}


@pytest.fixture(scope="module")
def read(shared):
    with joblib.parallel_config(backend="sequential"):
        yield lambda name: pd.read_csv(shared / "reference/qap" / name, index_col=0)


@pytest.mark.parametrize(
    ("selector", "part", "expected"),
    [
        pytest.param(SingleLabelForest, "full", [0.8741, 0.8254, 0.9180, 0.6667, 0.8034], id="5.3"),
        pytest.param(Cascade, "reduced", [0.8765, 0.8750, 0.8919, 0.8333, 0.8667], id="5.8"),
    ],
)
def test_chapter_5(read, selector, part, expected):
    labels = read("labels_ch5.csv").dropna(subset=f"fold_{part}")
    first, second = (labels[[name]].to_numpy() == list(SOLVERS) for name in ("label", "cascade_stage2_label"))
    ranks = pd.DataFrame(np.where(first, 0, np.where(second, 1, 2)), columns=list(SOLVERS.values()))
    features = read("features.csv").loc[labels.index].reset_index(drop=True)
    _, chosen = held_out(selector, features, ranks, fold_splits(labels[f"fold_{part}"].to_numpy()))
    assert [round(value, 4) for value in single_label.scores(chosen, first, list(ranks)).values()] == expected


@pytest.fixture(scope="module")
def chapter_6(read):
    """The whole chapter, from the author's 12,150 runs and in the order of his rows."""
    features, runs = read("features.csv"), read("runs_ch6.csv.gz")
    grid = pd.MultiIndex.from_product([features.index, SOLVERS, range(1, 31)])
    cost = runs.set_index(["algorithm", "run"], append=True)["cost"].loc[grid].to_numpy(float)
    cost = cost.reshape(135, 3, 30, 1)
    catalogue = read("catalog.csv").loc[features.index]
    info = TrackInfo(
        instances=135,
        runs=30,
        checkpoints=[1],
        solvers={name: {} for name in SOLVERS.values()},
        feature_groups={},
        features={"static": list(features)[:7], "ils_bi": list(features)[7:12]},
    )
    hypervolume = catalogue["cost_upper_bound"].to_numpy()[:, None, None, None] - cost
    instances = pd.DataFrame({"best_known": catalogue["thesis_reference"]})
    report = Report("")
    multi_label.run(report, TrackData(info, instances, features, features[[]], hypervolume, cost), Studies())
    return {name: pd.DataFrame(rows) for name, rows in report.tables.items()}


def test_tables_6_2_6_3_6_5_and_6_6(chapter_6):
    columns = ["instance", "subset", "recommendation", "F bls", "F mmas", "F rots", "mean F"]
    assert chapter_6["6-accuracy"][columns].round(3).to_numpy().tolist() == [
        [0.881, 0.793, 0.837, 0.920, 0.960, 0.904, 0.928],
        [0.893, 0.815, 0.852, 0.916, 0.980, 0.910, 0.935],
        [0.802, 0.676, 0.703, 0.835, 0.909, 0.538, 0.761],  # his predictions give 0.7608, printed as 0.760
        [0.818, 0.703, 0.730, 0.827, 0.947, 0.560, 0.778],
    ]


def test_tables_6_1_and_6_4(chapter_6):
    assert chapter_6["6-label-sets"].round(3).to_numpy().tolist() == [
        ["bls", 30, 0.903, 0.933],
        ["bls + mmas", 13, 0.538, 0.533],
        ["bls + mmas + rots", 61, 0.891, 0.928],
        ["bls + rots", 5, 0.500, 0.800],
        ["mmas", 18, 0.722, 0.686],
        ["mmas + rots", 6, 0, 0],
        ["rots", 2, 0, 0],
    ]


def test_tables_6_7_and_6_8(chapter_6):
    table = chapter_6["6-quality"].set_index("choice")
    chosen = [*SOLVERS.values(), "powerset, worst case", "multi-label, worst case"]
    assert table["reached once"][chosen].tolist() == [122, 116, 107, 124, 124]
    # The thesis's 79, 91 and 76 count the instances whose mean cost rounds down to the best known.
    assert table["reached always"][:3].tolist() == [77, 89, 72]
