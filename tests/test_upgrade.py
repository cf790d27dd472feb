"""A project that release 1.0 built still opens, keeps its records, and measures only what 1.0 got wrong."""

import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

from qapbench.dataset.manifest import read_manifest
from qapbench.dataset.publish import publish
from qapbench.dataset.read import read_track
from qapbench.measure import Pool, collect, measure, plan
from qapbench.measure.reuse import resolve_records
from qapbench.measure.store import Store
from qapbench.params import read_params
from qapbench.scoring.task import Task
from qapbench.shipped import task_path

SOLVERS = ["rots", "bma", "sampling", "importing"]


@pytest.fixture
def root(tmp_path):
    project = shutil.copytree(ROOT / "tests/data/release_1_0", tmp_path / "project")
    for catalogue in (ROOT / "instances").glob("*.csv"):
        shutil.copy(catalogue, project / "instances")
    return project


def test_dataset_and_task_of_release_1_0_open(root):
    data = read_track(root, read_manifest(root), "qap")
    stored, rebuilt = (
        Task.load(task_path(root, "qap")),
        Task.of("qap", read_params(root).scenarios["qap"], data),
    )
    assert stored.info == rebuilt.info and stored.solvers == SOLVERS
    for name, array in stored.arrays().items():
        np.testing.assert_array_equal(getattr(rebuilt, name), array)


def test_upgrade_measures_only_smaller_budgets_project_imports_and_rescaled_instances(root):
    records = plan.everything(root, read_params(root))
    missing = resolve_records(Store(root), records).missing
    assert [record.entry.name for record in missing if record.kind == "features"] == ["rounded"]
    runs = [record for record in missing if record.kind == "runs"]
    names = {record.entry.name for record in records}
    expected = {(name, solver, 10) for name in names for solver in SOLVERS[1:]}
    expected |= {(name, "importing", 20) for name in names} | {("rounded", solver, 20) for solver in SOLVERS}
    assert {(run.entry.name, run.name, run.budget / run.entry.n) for run in runs} == expected


def test_upgrade_keeps_shards_and_dataset_rows(root):
    def read_rows():
        return pd.read_parquet(root / "dataset/qap").set_index("name").drop("rounded").sort_index()

    params, old_rows = read_params(root), read_rows()
    shards = {path: path.read_bytes() for path in (root / "measurements").rglob("*.parquet")}
    measure(root, params, Pool(1))
    manifest = publish(root, {"qap": collect(root, params, "qap")})
    assert manifest.track("qap").budget_dependent_solvers == SOLVERS[1:]
    assert len(shards) == 2 and all(path.read_bytes() == content for path, content in shards.items())
    pd.testing.assert_frame_equal(read_rows(), old_rows, check_exact=True)


def test_omitted_ils_moves_keeps_records_with_release_1_0_default(root):
    def set_sizes(sizes):
        params = read_params(root)
        params.tracks["qap"].feature_groups["ils_bi"] = {"ils_runs": 2, "bi_optima": 5, **sizes}
        return params

    def get_ils_moves(sizes):
        return plan.feature_groups(root, set_sizes(sizes), "qap")[-1].sizes["ils_moves"]

    assert get_ils_moves({}) == 500_000
    records = [r for r in plan.everything(root, set_sizes({"ils_moves": 10**9})) if r.name == "ils_bi"]
    Store(root).add("features", [record.row({"names": [], "values": [], "cost": 0}) for record in records])
    missing = resolve_records(Store(root), plan.everything(root, set_sizes({}))).missing
    assert "ils_bi" not in {record.name for record in missing}
    assert get_ils_moves({}) == 10**9 and get_ils_moves({"ils_moves": 500_000}) == 500_000
