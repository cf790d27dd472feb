"""The keys of decimal instances' records."""

import numpy as np
import pytest
import yaml

from qapbench import Instance, write_instance
from qapbench.measure import Pool, collect, measure
from qapbench.measure.plan import wanted
from qapbench.params import read_params

LINE = np.abs(np.subtract.outer(range(5), range(5))) * 1.5
FLOWS = np.diag(np.sqrt([2, 3, 5, 7]), 1)
RELEASE_1_KEYS = {
    ("penalty", "runs"): "048e7bdc7b4901e522fe68a6a637e19f",
    ("penalty", "features"): "e1e0ae668ce7fb40b8abe642c58cc0e9",
    ("plain", "runs"): "1032c62f3ae371595a71ba60d018f0a4",
    ("plain", "features"): "2e89d50bec09bda25084e9aa9a71fa18",
}


def test_measure_changes_key_only_of_rescaled_instance(tmp_path):
    (tmp_path / "instances").mkdir()
    for name, distances in {"plain": LINE, "penalty": np.where(LINE == 6, 1e15, LINE)}.items():
        write_instance(Instance(distances=distances, flows=FLOWS), tmp_path / f"instances/{name}.dat")
    track = {
        "solvers": ["rots"],
        "runs": 1,
        "budget": 100,
        "per_facility": True,
        "feature_groups": {"static": {}},
    }
    settings = {"instances": {"qap": {"own": ["instances/*.dat"]}}, "tracks": {"qap": track}, "scenarios": {}}
    (tmp_path / "params.yaml").write_text(yaml.safe_dump(settings))
    params = read_params(tmp_path)
    measure(tmp_path, params, Pool(1))
    costs = [costs[-1] for costs in collect(tmp_path, params, "qap").runs.cost]
    assert costs == pytest.approx([1.5 * FLOWS.sum()] * 2)
    keys = {(record.entry.name, record.kind): record.key for record in wanted(tmp_path, params, "qap")}
    assert {name for name in keys if keys[name] != RELEASE_1_KEYS[name]} == {
        ("penalty", "runs"),
        ("penalty", "features"),
    }
