"""The train and test splits hold out what the track's main scenario holds out."""

import subprocess

import pandas as pd
import pytest
import synthetic
from conftest import ROOT
from test_dataset_budgets import make_measurements
from test_measure_budgets import make_params, make_project

from qapbench.dataset.manifest import list_manifest_files
from qapbench.dataset.publish import publish
from qapbench.measure import Pool, collect, measure
from qapbench.params import Scenario


def publish_splits(root, measured, validation):
    """The train and test tables of each config."""
    measured.main_scenario = Scenario(**synthetic.scenario("qap", validation, []))
    manifest = publish(root, {"qap": measured})
    return {
        config: [pd.read_parquet(root / f"dataset/{config}/{split}.parquet") for split in ("train", "test")]
        for config in manifest.configs
    }


@pytest.mark.parametrize("groups", [["bur", "grid", "lipa"], ["grid", "uniform"], ["bur", "lipa"]])
def test_group_folds_scenario_holds_out_whole_groups(tmp_path, groups):
    measured = make_measurements()
    for index, entry in enumerate(measured.entries):
        entry.group = groups[index % len(groups)]
    splits = publish_splits(tmp_path, measured, "group-folds")
    train, test = splits["qap"]
    assert not set(train["group"]) & set(test["group"]) and len(splits) == 4
    for config_train, config_test in splits.values():
        assert set(config_train["hash"]) <= set(train["hash"]) and set(config_test["hash"]) <= set(
            test["hash"]
        )
    random_splits = publish_splits(tmp_path, measured, "random-folds")["qap"]
    grouped, random = (
        pd.concat(parts).set_index("hash").sort_index() for parts in (splits["qap"], random_splits)
    )
    assert grouped.equals(random) and set(random_splits[1]["fold"]) == {0, 1}


def test_extrapolate_scenario_holds_out_large_instances(tmp_path):
    train, test = publish_splits(tmp_path, synthetic.measured("qap"), "extrapolate")["qap"]
    assert (train["n"].max(), test["n"].min()) == (70, 90)
    assert "`test` has the instances whose `n` is above 70" in (tmp_path / "dataset/README.md").read_text()


def test_main_scenario_has_track_name_or_is_first(tmp_path):
    root, params = make_project(tmp_path), make_params(["rots"], 5, [2, 5])
    measure(root, params, Pool(1))
    assert collect(root, params, "qap").main_scenario.budget == 2
    params.scenarios["qap"] = params.scenarios["at5"]
    assert collect(root, params, "qap").main_scenario.budget == 5


def test_every_published_table_is_tracked_by_git():
    """`load_dataset` fails in a fresh clone for a config that the card lists and git lacks."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    published = list_manifest_files((ROOT / "dataset/manifest.json").read_bytes())
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT / "dataset", text=True).splitlines()
    assert "mqap-instances/train.parquet" in published and published <= set(tracked)
