import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import synthetic
from conftest import ROOT

from qapbench.dataset.manifest import read_manifest
from qapbench.dataset.publish import content_hash, publish
from qapbench.dataset.read import read_track
from qapbench.dataset.tables import build_tables
from qapbench.errors import UserError


def rows(track, config, **size):
    return build_tables(track, synthetic.measured(track, **size)).configs[config].to_pylist()


def files(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize("track", ["mqap", "qap"])
def test_labels(track):
    degenerate, tied, *others = rows(track, track)
    assert degenerate["best"] == tied["best"] == tied["not_outperformed"] == synthetic.SOLVERS[track]
    assert set(degenerate["hvrd"].values()) == {0}
    for row in others:
        assert row["best"] == row["not_outperformed"] == [synthetic.winner(track, row["n"])]


def test_features_stay_raw_and_null():
    table = rows("mqap", "mqap")
    assert max(row["features"]["hv_avg_rws"] for row in table) > 1e45
    assert [row["features"]["hv_r1_rws"] is None for row in table] == [i % 5 == 0 for i in range(24)]


def test_gaps_are_given_where_a_best_cost_is_known():
    measured = synthetic.measured("qap", 8)
    measured.entries[7].best_known = 0
    configs = build_tables("qap", measured).configs
    table, runs = configs["qap"].to_pylist(), configs["qap-runs"].to_pandas()
    own = runs[(runs["name"] == "qap0003") & (runs["solver"] == "bls")]
    costs = np.array([cost[-1] for cost in own["cost"]])
    assert own["gap_percent"].tolist() == pytest.approx((costs / 100_000 - 1) * 100)
    assert table[3]["gap_percent"]["bls"] == pytest.approx(own["gap_percent"].mean())
    assert table[3]["hvrd"]["bls"] == pytest.approx(own["hvrd"].mean())
    assert [row["gap_percent"]["bls"] is not None for row in table] == [index == 3 for index in range(8)]


def test_the_best_hypervolume_may_come_from_an_earlier_checkpoint():
    measured = synthetic.measured("mqap", 3)
    measured.runs["hypervolume"].iloc[-1][2] = 1e60
    assert build_tables("mqap", measured).configs["mqap"]["best_hypervolume"][2].as_py() == 1e60


def test_only_generated_matrices_are_published():
    generated = [entry for entry in synthetic.measured("mqap").entries if not entry.is_public]
    published = rows("mqap", "mqap-instances")
    assert [row["name"] for row in published] == [entry.name for entry in generated]
    assert [row["flows"] for row in published] == [entry.load().flows.tolist() for entry in generated]


@pytest.mark.parametrize("track", ["mqap", "qap"])
def test_a_row_does_not_change_when_the_dataset_grows(track):
    assert rows(track, track, instances=7) == rows(track, track, instances=30)[:7]


def test_output_is_the_same_whatever_came_before_and_whatever_the_order(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    publish(first, {"qap": synthetic.measured("qap", 2)})
    publish(second, {track: synthetic.measured(track, 12) for track in ("mqap", "qap")})
    shuffled = synthetic.measured("qap", 2)
    shuffled.runs, shuffled.features = shuffled.runs[::-1], shuffled.features[::-1]
    publish(second, {"qap": shuffled})
    assert files(first) == files(second)
    metadata = pq.read_schema(first / "dataset/qap/train.parquet").metadata
    assert metadata[b"qapbench_format_version"] == b"1"


def test_a_failed_publication_leaves_the_dataset_as_it_was(tmp_path):
    publish(tmp_path, {"qap": synthetic.measured("qap", 2)})
    before, clashing = files(tmp_path), synthetic.measured("qap", 3)
    clashing.splits = {"large": synthetic.measured("qap", 1)}
    with pytest.raises(UserError, match="qap0000 in two of the splits"):
        publish(tmp_path, {"mqap": synthetic.measured("mqap", 3), "qap": clashing})
    assert files(tmp_path) == before


def test_the_content_hash_sees_values_and_nesting_but_not_chunks():
    variants = [[[1, 2], [3]], [[1], [2, 3]], [[1, 2], [4]], [[1, 2, 3], []], [[1, 2, 3], None]]
    assert len({content_hash(pa.table({"a": values})) for values in variants}) == len(variants)
    chunked = pa.table({"a": pa.chunked_array([[[1, 2]], [[3]]])})
    assert content_hash(chunked) == content_hash(pa.table({"a": variants[0]}))


def test_reading_back_aligns_runs_with_instances(tmp_path):
    measured = synthetic.measured("qap")
    data = read_track(tmp_path, publish(tmp_path, {"qap": measured}), "qap")
    place = {key: index for index, key in enumerate(data.instances["hash"])}
    for run in measured.runs.itertuples():
        where = place[run.hash], data.solvers.index(run.solver), run.seed
        assert (data.hypervolume[where] == run.hypervolume).all()
        assert (data.cost[where] == run.cost).all()
    assert (data.features["n"] == data.instances["n"]).all()


def test_the_card_states_its_size_and_any_shortfall(tmp_path):
    manifest = synthetic.checkout(tmp_path, instances=4)
    card = (tmp_path / "dataset/README.md").read_text()
    assert "4 instances, 6 runs per solver, 1,000 evaluations per run. That is below" in card
    assert "Dantas (135 instances, 30 runs)" in card
    assert r"Made \| up" in card
    manifest.tracks["qap"] = manifest.tracks["qap"].model_copy(update={"instances": 135, "runs": 30})
    assert "below" not in manifest.extent("qap")


def test_only_the_official_dataset_takes_the_releases_name_and_licence(tmp_path):
    for official in (True, False):
        manifest = synthetic.checkout(tmp_path, instances=4, official=official)
        card = (tmp_path / "dataset/README.md").read_text()
        claims = manifest.release is not None, "license:" in card, "qapbench\ncontributors" in card
        assert claims == (official,) * 3


def documented(card, heading):
    """The names in the first column of the table under a heading."""
    section = next(part for part in card.split("\n### ") if heading in part.partition("\n")[0])
    return set(re.findall(r"`(.+?)`", " ".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE))))


def test_the_card_documents_every_column_and_feature(tmp_path):
    manifest = synthetic.checkout(tmp_path, instances=4)
    card = (tmp_path / "dataset/README.md").read_text()
    for kind in ("", "-runs", "-instances"):
        paths = [tmp_path / f"dataset/{track}{kind}/train.parquet" for track in manifest.tracks]
        columns = {name for path in paths for name in pq.read_schema(path).names}
        assert columns == documented(card, f"`mqap{kind}` and `qap{kind}`")
    defined = documented(card, "Features")
    for info in [*manifest.tracks.values(), *read_manifest(ROOT).tracks.values()]:
        for group, names in info.features.items():
            for name in (name.removeprefix(f"{group}_") for name in names):
                first, _, rest = name.partition("_")
                assert name in defined or {first, f"*_{rest}"} <= defined or {f"{first}_*", rest} <= defined


def test_the_card_explains_budgets_per_facility_and_keeps_separate_splits_out_of_its_example(tmp_path):
    measured, large = synthetic.measured("qap", 12), synthetic.measured("qap", 2, runs=3)
    for entry in large.entries:
        entry.name += "-large"
    measured.per_facility, measured.splits = True, {"large": large}
    publish(tmp_path, {"qap": measured})
    card = (tmp_path / "dataset/README.md").read_text()
    assert "an instance of size n gets 1,000 n moves" in card
    assert "`large`: 2 instances, 3 runs per solver, 1,000 n moves per run" in card
    assert '"qap", split="train+test")' in card


def test_a_missing_damaged_or_newer_dataset_is_named(tmp_path):
    with pytest.raises(UserError, match="no dataset"):
        read_manifest(tmp_path)
    manifest = synthetic.checkout(tmp_path, instances=4)
    (tmp_path / "dataset/qap-runs/train.parquet").write_text("not Parquet")
    with pytest.raises(UserError, match=r"cannot read .*qap-runs"):
        read_track(tmp_path, manifest, "qap")
    path = tmp_path / "dataset/manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 3}))
    with pytest.raises(UserError, match="has format 3"):
        read_manifest(tmp_path)


LOAD = """
import json, pathlib, datasets, synthetic

def count(*config):
    return len(datasets.load_dataset("dataset", *config, split="all"))

manifest = synthetic.checkout(pathlib.Path(), instances=12, runs=2)
seen = {"first": {name: count(name) for name in manifest.configs}}
default = datasets.load_dataset("dataset")
seen["default"] = {split: sorted(set(rows["fold"])) for split, rows in default.items()}
seen["columns"] = default["train"].flatten().column_names
synthetic.checkout(pathlib.Path(), instances=12, runs=3)
seen["second"] = {name: count(name) for name in ("mqap", "mqap-runs", "qap", "qap-runs")}
print(json.dumps(seen))
"""


def test_load_dataset_serves_every_config_and_then_the_rebuilt_data(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HOME": str(tmp_path / "hf")}
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")} | offline
    shutil.copy(ROOT / "tests/synthetic.py", tmp_path)
    done = subprocess.run([sys.executable, "-c", LOAD], cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    seen = json.loads(done.stdout)
    instances = {"mqap": 12, "qap": 12}
    assert seen["first"] == instances | {
        "mqap-runs": 72,
        "qap-runs": 96,
        "mqap-instances": 9,
        "qap-instances": 9,
    }
    assert seen["second"] == instances | {"mqap-runs": 108, "qap-runs": 144}
    assert set(seen["default"]["test"]) == {0, 1}
    assert min(seen["default"]["train"]) >= 2
    assert {"hvrd.moead", "features.length_aws"} <= set(seen["columns"])
