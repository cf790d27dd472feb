"""Runs per stored budget, and the reuse of stored runs when the checkpoints change."""

import shutil

import pandas as pd
import pytest
import yaml
from conftest import ROOT

import qapbench
from qapbench.measure import Pool, collect, measure, plan, verify
from qapbench.measure.store import Store
from qapbench.params import Params, read_params

FAMILY = (
    "{generator: uniform, group: g, seed: 1, slices: 1, slice_size: 2, ranges: {n: {integers: [15, 16]}}}"
)


def make_params(solvers, budget, scenario_budgets=(), track="qap"):
    common = {"track": track, "validation": "random-folds", "feature_groups": [], "charge_features": True}
    settings = {"solvers": solvers, "runs": 2, "budget": budget, "feature_groups": {"static": {}}}
    selection = {"generated": {"small": 1}} if track == "qap" else {"public": ["KC10-2fl-1uni"]}
    return Params(
        instances={track: selection},
        tracks={track: settings | {"per_facility": track == "qap"}},
        scenarios={f"at{budget}": common | {"budget": budget} for budget in scenario_budgets},
    )


def make_project(directory):
    shutil.copytree(ROOT / "instances", directory / "instances")
    shutil.copytree(ROOT / "generators", directory / "generators")
    (directory / "generators/small.yaml").write_text(yaml.safe_dump(yaml.safe_load(FAMILY)))
    return directory


def measure_new_runs(root, params):
    """The store's rows of the runs that `measure` adds."""
    store = Store(root)
    old_keys = store.keys()
    measure(root, params, Pool(1))
    new_keys = store.keys() - old_keys
    runs = pd.concat(pd.read_parquet(shard) for shard in (root / "measurements/runs").iterdir())
    return runs[runs["key"].isin(new_keys)]


@pytest.fixture
def root(tmp_path):
    return make_project(tmp_path / "project")


def test_plan_lists_one_run_per_stored_budget_for_budget_dependent_solvers():
    records = [record for record in plan.wanted(ROOT, read_params(ROOT), "qap") if record.kind == "runs"]
    entry = records[0].entry
    budgets = {}
    for record in records:
        if record.entry is entry and record.seed == 0:
            budgets.setdefault(record.name, []).append(record.checkpoints[-1] / entry.n)
    assert budgets == {
        "rots": [1000],
        "bls": [1000],
        "mmas": [1000],
        "bma": [1000, 10, 20, 50, 100, 200, 500],
    }


def test_collect_returns_true_runs_at_smaller_budgets(root):
    params = make_params(["rots", "bma"], 1000, [30])
    measure(root, params, Pool(1))
    measured = collect(root, params, "qap")
    instance = measured.entries[0].load()
    assert measured.stored_budgets == (10, 15, 20, 30, 50, 100, 200, 500, 1000)
    assert len(measured.runs) == 4 and len(measured.budget_runs) == 16
    for run in measured.budget_runs.itertuples():
        (expected,) = qapbench.solve(instance, "bma", budget=run.budget, seed=run.seed)
        assert (run.checkpoints.tolist(), run.cost.tolist()) == ([run.budget], [expected.costs.item()])


@pytest.mark.parametrize(
    ("track", "solvers", "budget", "new_budget"),
    [("qap", ["rots", "bma"], 1000, 30), ("mqap", ["moead"], 5000, 700)],
)
def test_new_scenario_measures_only_new_checkpoints(root, tmp_path, track, solvers, budget, new_budget):
    before, after = (
        make_params(solvers, budget, budgets, track) for budgets in ([budget], [budget, new_budget])
    )
    measure(root, before, Pool(1))
    new_runs = measure_new_runs(root, after)
    scale = collect(root, after, track).entries[0].n if track == "qap" else 1
    assert max(map(max, new_runs["checkpoints"])) == new_budget * scale
    assert measure_new_runs(root, after).empty and measure_new_runs(root, before).empty

    fresh_root = make_project(tmp_path / "fresh")
    measure(fresh_root, after, Pool(1))
    assembled, expected = (collect(directory, after, track) for directory in (root, fresh_root))
    pd.testing.assert_frame_equal(assembled.runs, expected.runs)
    pd.testing.assert_frame_equal(assembled.budget_runs, expected.budget_runs)
    checked = verify(root, after, Pool(1), count=99, seed=0, public=True)
    assert len(checked) == len(Store(root).keys()) and not any(row["differs"] for row in checked)


def test_removed_scenario_measures_nothing(root):
    measure(root, make_params(["rots", "bma"], 100, [100, 30]), Pool(1))
    params = make_params(["rots", "bma"], 100, [100])
    assert measure_new_runs(root, params).empty
    assert {len(run) for run in collect(root, params, "qap").runs["cost"]} == {len(plan.grid(params, "qap"))}


def test_smaller_track_budget_stores_its_own_final_permutation(root):
    measure(root, make_params(["rots"], 100), Pool(1))
    params = make_params(["rots"], 1)
    measure(root, params, Pool(1))
    measured = collect(root, params, "qap")
    for run in measured.runs.itertuples():
        assert qapbench.cost(measured.entries[0].load(), run.permutation)[0] == run.cost[-1]
