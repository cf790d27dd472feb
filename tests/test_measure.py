"""The store and its stage, on a tiny project."""

import dataclasses
import shutil
from itertools import islice

import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml
from conftest import ROOT

import qapbench
from qapbench import UserError, corpus
from qapbench.dataset.publish import publish
from qapbench.dataset.read import read_track
from qapbench.features import GROUPS, sample_group
from qapbench.measure import Pool, collect, measure, unmeasured_entries, verify
from qapbench.measure.checkpoints import checkpoint_grid
from qapbench.measure.store import Store
from qapbench.params import Params, read_params
from qapbench.solvers import SOLVERS, accelerator

PARAMS = """
instances:
  mqap: {public: [KC10-2fl-1*]}
  qap: {generated: {uniform: 1}}
tracks:
  mqap: {solvers: [nsga2, moead], runs: 3, budget: 1000, feature_groups: {static: {}, low_cost: {steps: 5}}}
  qap: {solvers: [rots], runs: 2, budget: 300, feature_groups: {static: {}}}
scenarios:
  qap: {track: qap, budget: 300, validation: group-folds, feature_groups: [static], charge_features: true}
"""

# A change of values needs a new revision, or stored features would be served for code that did not make them.
PINNED_FEATURES = {
    ("mqap", "structure"): (2, 0, 115.085272803),
    ("mqap", "static"): (2, 0, 49.094728658),
    ("mqap", "low_cost"): (1, 3891, 2352.2230625),
    ("mqap", "low_cost_aws"): (1, 710, 1140.0441911),
    ("mqap", "expensive"): (1, 43342, 6306.73970133),
    ("qap", "structure"): (2, 0, 52.5463967748),
    ("qap", "static"): (2, 0, 34.627808684),
    ("qap", "autocorrelation"): (2, 0, 6.97864046719),
    ("qap", "ils_bi"): (1, 33476, 21.6905831338),
    ("qap", "mh5000"): (1, 894, 13.0179767834),
    ("qap", "mh1000"): (1, 894, 13.0179767834),
    ("qap", "mh50"): (1, 740, 13.209690447),
}


def params(old="", new=""):
    assert old in PARAMS
    return Params.model_validate(yaml.safe_load(PARAMS.replace(old, new)))


def computed(root, params):
    return [row["computed"] for row in measure(root, params, Pool(1))]


def shards(root):
    return {path: path.read_bytes() for path in (root / "measurements").rglob("*") if path.is_file()}


@pytest.fixture
def root(tmp_path):
    for folder in ("instances", "generators"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


def test_the_grid():
    below = [500, 600, 700, 800, 850, 900, 930, 950, 960, 970, 980, 990, 995, 998, 999]
    assert checkpoint_grid(6000, [1000], first=100) == (100, 200, *below, 1000, 2000, 5000, 6000)
    assert checkpoint_grid(40, [40], first=100) == (40,)


def test_only_what_is_missing_is_computed(root):
    assert computed(root, params()) == [12, 4, 2, 1]
    before = shards(root)
    assert computed(root, params()) == [0, 0, 0, 0] and shards(root) == before
    assert computed(root, params("runs: 3", "runs: 4")) == [4, 0, 0, 0]
    assert computed(root, params("[rots]", "[rots, bls]")) == [0, 0, 2, 0]
    assert computed(root, params("steps: 5", "steps: 6")) == [0, 2, 0, 0]
    assert computed(root, params("budget: 300, valid", "budget: 200, valid")) == [
        0,
        0,
        2,
        0,
    ]  # new checkpoints
    assert before.items() <= shards(root).items()
    assert len(collect(root, params(), "mqap").runs) == 12


def test_a_new_revision_makes_stored_runs_stale(root, monkeypatch):
    computed(root, params())
    monkeypatch.setitem(SOLVERS, "rots", dataclasses.replace(SOLVERS["rots"], revision=99))
    assert [entry.track for entry in unmeasured_entries(root, params())] == ["qap"]
    with pytest.raises(
        UserError, match=r"2 qap records are not measured, such as rots on .*qapbench measure"
    ):
        collect(root, params(), "qap")


def test_records_hold_what_the_library_computes(root):
    measure(root, params(), Pool(2))
    mqap, qap = (collect(root, params(), track) for track in ("mqap", "qap"))
    instance, rows = mqap.entries[0].load(), mqap.runs.iloc[3:6]
    runs = qapbench.solve(instance, "moead", budget=1000, runs=3, as_measured=True)
    assert [hv[-1] for hv in rows.hypervolume] == [instance.hypervolume(run.costs) for run in runs]
    assert np.array_equal(np.vstack(rows.front.iloc[1]), runs[1].costs) and rows.front.iloc[2] is None
    assert mqap.features["values"][0] == qapbench.extract_features(instance)
    instance, run = qap.entries[0].load(), qap.runs.iloc[1]
    assert run.cost[-1] == qapbench.cost(instance, run.permutation)[0] < run.cost[0]
    assert np.array_equal(run.hypervolume, instance.reference_point[0] - run.cost)


def test_an_interrupted_measurement_keeps_its_finished_tasks(root, monkeypatch):
    whole = Pool.computed

    def interrupted(pool, records):
        yield from islice(whole(pool, records), 4)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Pool, "computed", interrupted)
        computed(root, params())
    kept = len(Store(root).keys())
    assert kept >= 4 and sum(computed(root, params())) == 19 - kept


def test_a_budget_per_facility_and_a_separate_split(root):
    changed = params("runs: 3, ", "runs: 1, splits: {large: {public: [KC10-2fl-2*], budget: 200}}, ")
    changed = changed.model_copy(update={"scenarios": {}})
    changed.tracks["qap"] = changed.tracks["qap"].model_copy(update={"budget": 30, "per_facility": True})
    assert computed(root, changed) == [8, 8, 2, 1]
    manifest = publish(root, {track: collect(root, changed, track) for track in changed.tracks})
    assert manifest.configs["mqap-runs"].rows["large"] == 4
    assert len(read_track(root, manifest, "mqap").instances) == 2
    assert pq.read_table(root / "dataset/mqap-runs/large.parquet")["budget"].to_pylist() == [200] * 4
    qap, (entry,) = read_track(root, manifest, "qap"), corpus.entries(root, changed, "qap")
    assert qap.info.checkpoints == [1, 2, 5, 10, 20, 30] and "30 n moves" in manifest.extent("qap")
    (run,) = qapbench.solve(entry.load(), "rots", budget=5 * entry.n)
    assert qap.cost[0, 0, 0, 2] == run.costs.item()


def test_batches_across_instances_give_the_same_records(root, monkeypatch):
    """The path of an accelerator, on the CPU: other instances, sizes and budgets in one `vmap`."""
    (root / "generators/small.yaml").write_text(
        "{generator: uniform, group: g, seed: 1, slices: 1, slice_size: 5, ranges: {n: {integers: [10, 14]}}}"
    )
    text = PARAMS.replace("{uniform: 1}", "{small: 5}").replace(
        "budget: 300, feat", "budget: 300, per_facility: true, feat"
    )
    mixed = Params.model_validate(yaml.safe_load(text.replace("[nsga2, moead]", "[moead]")))
    spanned, plan_batches = [], accelerator.plan_batches

    def record_batches(solver, groups, limits):
        batches = plan_batches(solver, groups, limits)
        spanned.extend((sum(len(groups[i]) for i in batch), len(batch)) for batch in batches)
        return batches

    monkeypatch.setattr(accelerator, "plan_batches", record_batches)
    measure(root, mixed, Pool(1, batch=8))
    assert sorted(spanned) == [(2, 1), (6, 2), (8, 4)]
    checked = verify(root, mixed, Pool(1), count=99, seed=0, public=False)
    assert [row["differs"] for row in checked] == [[]] * 25


def test_verify_finds_a_changed_record(root):
    computed(root, params())

    def differences():
        return [row["differs"] for row in verify(root, params(), Pool(1), count=99, seed=0, public=False)]

    assert differences() == [[]] * 19
    (shard,) = (root / "measurements" / "runs").iterdir()
    rows = pq.read_table(shard).to_pylist()
    rows[0]["hypervolume"][0] *= 1.000001
    Store(root).add("runs", rows)
    assert sorted(differences()) == [[]] * 18 + [["hypervolume"]]


@pytest.mark.parametrize("damage", ["truncated", "newer"])
def test_an_unreadable_shard_is_named(root, damage):
    computed(root, params())
    (shard,) = (root / "measurements" / "runs").iterdir()
    if damage == "truncated":
        shard.write_bytes(shard.read_bytes()[:-20])
    else:
        pq.write_table(pq.read_table(shard).replace_schema_metadata({"qapbench_format": "2"}), shard)
    with pytest.raises(UserError, match=shard.name):
        computed(root, params())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[rots]", "[nsga2]", "belongs to the mqap track"),
        ("[rots]", "[rots, rots]", "different"),
        ("steps: 5", "step: 5", "has the sizes"),
    ],
)
def test_mistakes_in_the_parameters_are_named(root, old, new, message):
    with pytest.raises(UserError, match=message):
        computed(root, params(old, new))


@pytest.mark.parametrize(
    ("track", "name"), [(track, name) for track, groups in GROUPS.items() for name in groups]
)
def test_feature_values_are_pinned_to_the_revision(track, name):
    instance = qapbench.knowles_corne(n=15, m={"qap": 1, "mqap": 3}[track], kind="rl", seed=7)
    group = GROUPS[track][name]
    values, cost = sample_group(
        instance,
        group.resized({key: min(size, 60) for key, size in group.sizes.items() if key != "ils_moves"}),
        0,
    )
    fingerprint = sum(i * np.arcsinh(value or 0) for i, value in enumerate(values.values(), 1))
    assert (group.revision, cost, fingerprint) == pytest.approx(PINNED_FEATURES[track, name], rel=1e-9)


def test_the_committed_measurements_are_complete_and_current(root):
    """They are keyed by revisions and parameters, so this fails when a change forgets to measure again."""
    shutil.copytree(ROOT / "measurements", root / "measurements")
    committed = read_params(ROOT)
    assert unmeasured_entries(root, committed) == []
    checked = verify(root, committed, Pool(1), count=2, seed=0, public=False)
    assert [row["differs"] for row in checked] == [[]] * 4
