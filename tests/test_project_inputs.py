"""Numbers in YAML files, and the user's own instances: their names and their equivalent copies."""

import csv
import io
import json
import shutil
from pathlib import Path

import arff
import numpy as np
import pytest
from conftest import ROOT
from test_params import generate  # noqa: F401

from qapbench import Instance, UserError, corpus, write_instance
from qapbench.features import GROUPS
from qapbench.formats import read_rows
from qapbench.generators import knowles_corne
from qapbench.params import Params, read_params

RANDOM = np.random.default_rng(0)
FLOWS, RISKS, DISTANCES = RANDOM.integers(0, 50, (3, 8, 8))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("budget: 500", "budget: 5.000", "tracks.mqap.budget: 5.000 is ambiguous; write 5 or 5000"),
        ("budget: 500", "budget: '500.000'", "tracks.mqap.budget: 500.000 is ambiguous"),
        ("runs: 2", "runs: true", "params.yaml: tracks.qap.runs: expected a number, not true"),
        ("{grid: 1}", "{grid: false}", "instances.qap.generated.grid: expected a number"),
        ("groups: {}", "groups: {low_cost: {steps: 2.000}}", "low_cost.steps: 2.000 is ambiguous"),
        ("seed: 1", "seed: true", "mine.yaml: seed: expected a number"),
        ("seed: 1", "seed: 1\nfixed: {max_flow: 1.000}", "mine.yaml: max_flow: 1.000 is ambiguous"),
        ("seed: 1", "seed: 1\nfixed: {max_flow: true}", "mine.yaml: max_flow: expected a number"),
        ("[-1, 1]", "[-1, true]", "mine.yaml: ranges.correlation.reals.1: expected a number"),
    ],
)
def test_generate_rejects_ambiguous_numbers(generate, old, new, message):  # noqa: F811
    with pytest.raises(UserError, match=message):
        generate(old, new)


@pytest.mark.parametrize("text", ["5000", "5_000", "5e3", "5.0e+3", "5.000e3", "5000.0", "'5000'"])
def test_read_params_accepts_unambiguous_integers(generate, text):  # noqa: F811
    generate("budget: 500", f"budget: {text}")
    assert read_params(Path()).tracks["mqap"].budget == 5000


def test_family_accepts_three_decimals_for_real_parameter(generate):  # noqa: F811
    generate("[-1, 1]", "[-1.000, 1.000]")
    rows = corpus.read_family(Path("generators/mine.yaml"))
    generate()
    assert rows == corpus.read_family(Path("generators/mine.yaml"))


def test_ils_bi_defaults_equal_published_sizes():
    group = GROUPS["qap"]["ils_bi"]
    published = group.resized(read_params(ROOT).tracks["qap"].feature_groups["ils_bi"])
    assert group.sizes == published.sizes and group.sizes["ils_moves"] == 500_000


@pytest.fixture
def list_entries(tmp_path):
    """Write instances by name to instances/mine/, and list them with the rest of a selection."""
    for directory in ("instances", "generators"):
        shutil.copytree(ROOT / directory, tmp_path / directory)

    def list_entries(instances, track="qap", **selection):
        for name, instance in instances.items():
            write_instance(instance, tmp_path / f"instances/mine/{name}.dat")
        params = Params(
            instances={track: selection | ({"own": ["instances/mine"]} if instances else {})},
            tracks={track: {"solvers": [], "runs": 1, "budget": 1, "feature_groups": {}}},
            scenarios={},
        )
        return corpus.entries(tmp_path, params, track)

    return list_entries


def permute_matrix(matrix, seed):
    order = np.random.default_rng(seed).permutation(len(matrix))
    return matrix[np.ix_(order, order)]


def make_equivalent_copy(instance):
    flows, distances = permute_matrix(instance.flows[0], 1), permute_matrix(instance.distances, 2)
    return Instance(flows=3 * distances, distances=flows)


@pytest.mark.parametrize(
    ("flows", "distances"),
    [
        (DISTANCES, FLOWS),
        (permute_matrix(FLOWS, 1), permute_matrix(DISTANCES, 2)),
        (2 * FLOWS, DISTANCES),
        (0.1 * FLOWS, 0.3048 * DISTANCES),
        (FLOWS.T, DISTANCES.T),
    ],
    ids=["swapped", "relabelled", "doubled", "decimal-units", "transposed"],
)
def test_entries_rejects_equivalent_own_instances(list_entries, flows, distances):
    instances = {
        "a": Instance(flows=FLOWS, distances=DISTANCES),
        "b": Instance(flows=flows, distances=distances),
    }
    with pytest.raises(UserError, match=r"a\.dat and .*b\.dat are the same instance"):
        list_entries(instances)


def test_entries_rejects_reordered_objectives(list_entries):
    instances = {
        "a": Instance(flows=[FLOWS, RISKS], distances=DISTANCES),
        "b": Instance(flows=[7 * RISKS, FLOWS], distances=DISTANCES),
    }
    with pytest.raises(UserError, match="are the same instance"):
        list_entries(instances, "mqap")


def test_entries_accepts_similar_instances(list_entries):
    one_cycle = np.roll(np.eye(8), 1, axis=1)
    two_cycles = np.kron(np.eye(2), np.roll(np.eye(4), 1, axis=1))
    flows = [FLOWS, FLOWS.T, FLOWS**2, FLOWS + np.eye(8), one_cycle + one_cycle.T, two_cycles + two_cycles.T]
    instances = {f"i{index}": Instance(flows=flow, distances=DISTANCES) for index, flow in enumerate(flows)}
    assert len(list_entries(instances)) == 6


def test_entries_rejects_equivalent_copy_of_generated_instance(list_entries):
    (entry,) = list_entries({}, generated={"grid": 1})
    with pytest.raises(UserError, match=r"grid-0000 and .*copy\.dat are the same instance"):
        list_entries({"copy": make_equivalent_copy(entry.load())}, generated={"grid": 1})


def test_equivalent_copy_of_public_instance_joins_its_group_or_is_rejected(list_entries, public):
    instances = {"copy": make_equivalent_copy(public("chr12a"))}
    assert [entry.group for entry in list_entries(instances)] == ["chr"]
    with pytest.raises(UserError, match=r"chr12a and .*copy\.dat are the same instance"):
        list_entries(instances, public=["chr12*"])


def test_public_invariant_hashes_match_published_files(shared, monkeypatch):
    from qapbench.corpus._equivalence import compute_invariant_hash, read_public_invariant_hashes

    monkeypatch.setenv("QAPBENCH_MIRROR", str(shared / "mirror"))
    expected = {entry.hash: compute_invariant_hash(entry.load()) for entry in corpus.catalogue(ROOT)}
    assert read_public_invariant_hashes() == expected, json.dumps(expected, indent=0)
    assert len(set(expected.values())) == len(expected)


@pytest.mark.parametrize("name", ["{a}", "a}", "?", "-x", "=1+1", "@a", "+a", "a ", " a", "a\nb", "a\u00a0"])
def test_entries_rejects_name_that_exports_would_change(list_entries, name):
    with pytest.raises(UserError, match="cannot be exported; rename"):
        list_entries({name: knowles_corne(n=4, m=1)})


@pytest.mark.parametrize(
    "name", ["a-x", "a?", "hall 2", "(a)", "%a", "it's", '"a"', "a,b;c", "a\\n", "007", "#1"]
)
def test_accepted_name_survives_arff_and_predictions_file(list_entries, name):
    (entry,) = list_entries({name: knowles_corne(n=4, m=1)})
    table = {"relation": "r", "attributes": [("id", "STRING"), ("x", "NUMERIC")], "data": [[entry.name, 1]]}
    assert arff.loads(arff.dumps(table))["data"] == [[name, 1]]
    text = io.StringIO()
    csv.writer(text).writerows([["instance", "solver"], [entry.name, "rots"]])
    assert [row["instance"] for _, row in read_rows(text.getvalue(), ["instance"])] == [name]
