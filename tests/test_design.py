import hashlib
import json
from collections import Counter
from pathlib import Path

import pytest
import yaml

from qapbench.errors import UserError
from qapbench.generators import _knowles_corne, make, read_design
from qapbench.generators._park_miller import PERIOD, Stream, seed_after

FAMILIES = Path(__file__).parents[1] / "generators"
KNOWLES_CORNE = FAMILIES / "knowles-corne.yaml"
# Measurements are keyed by instance, so a change in any of these throws them away.
PINNED = {
    "drezner": "f8f9f6b6fcf76bef",
    "grid": "a277cd61c0af124f",
    "knowles-corne": "36dbc9f93cbb0239",
    "real-like": "662e21e01d2a5729",
    "uniform": "5fb534192abdf4a1",
}


@pytest.mark.parametrize("path", sorted(FAMILIES.glob("*.yaml")), ids=lambda path: path.stem)
def test_each_slice_and_the_whole_are_balanced_latin_hypercubes(path):
    family, rows = yaml.safe_load(path.read_text()), read_design(path)
    slices = [[row for row in rows if row.slice == index] for index in range(family["slices"])]
    assert [row for part in slices for row in part] == rows
    assert {len(part) for part in slices} == {family["slice_size"]}
    for part in [rows, *slices]:
        for name, declared in family["ranges"].items():
            [(kind, ends)] = declared.items()
            values = [row.parameters[name] for row in part]
            if kind == "reals":
                strata = [int((value - ends[0]) / (ends[1] - ends[0]) * len(part)) for value in values]
                assert sorted(strata) == list(range(len(part)))
            else:
                levels = ends if kind == "choices" else range(ends[0], ends[1] + 1)
                counts = [values.count(level) for level in levels]
                assert sum(counts) == len(part)
                assert max(counts) - min(counts) <= 1
    assert len({row.parameters["seed"] for row in rows}) == len(rows)


@pytest.mark.parametrize("path", sorted(FAMILIES.glob("*.yaml")), ids=lambda path: path.stem)
def test_designs_and_their_instances_are_pinned(path):
    rows = read_design(path)
    content = [
        [row.parameters for row in rows],
        [make(row.generator, row.parameters).hash for row in rows[:4]],
    ]
    assert hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16] == PINNED[path.stem]


def test_taking_more_rows_changes_no_earlier_one():
    assert read_design(KNOWLES_CORNE, 40) == read_design(KNOWLES_CORNE, 250)[:40]
    assert read_design(KNOWLES_CORNE, 0) == []
    with pytest.raises(UserError, match="has 1000 rows"):
        read_design(KNOWLES_CORNE, 1001)


def test_parameters_are_shuffled_independently():
    pairs = Counter((row.parameters["m"], row.parameters["kind"]) for row in read_design(KNOWLES_CORNE))
    assert len(pairs) == 8
    assert min(pairs.values()) > 100


def test_knowles_corne_instances_share_no_draws(monkeypatch):
    rows = [row.parameters for row in read_design(KNOWLES_CORNE)]
    allotted = [_knowles_corne._stretch_of(**row) for row in rows]
    assert sum(allotted) < PERIOD
    assert [seed_after(row["seed"], draws) for row, draws in zip(rows, allotted, strict=True)][:-1] == [
        row["seed"] for row in rows[1:]
    ]

    class Counting(Stream):
        used = 0

        def _refill(self):
            Counting.used += self._at
            Counting.last = self
            super()._refill()

    monkeypatch.setattr(_knowles_corne, "Stream", Counting)
    by_strength = sorted(range(1000), key=lambda row: abs(rows[row]["correlation"]))
    for row in [*by_strength[::100], by_strength[-1]]:
        Counting.used = 0
        make("knowles-corne", rows[row])
        assert 0 < Counting.used + Counting.last._at < allotted[row]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ranges": {"n": {"integers": [9, 5]}}}, "lower end first"),
        ({"ranges": {"n": {"integers": [5, 9], "choices": [5]}}}, "exactly one"),
        ({"ranges": {"n": {"integers": [5, 9000]}}}, "n: .*2048"),
        ({"ranges": {"n": {"integers": [1000, 2000]}}}, "more draws"),
        ({"fixed": {"n": 5}}, "both fixed and in ranges"),
        ({"fixed": {"seed": 5}}, "seed of its own"),
        ({"slices": 10**6}, "at most"),
    ],
)
def test_a_bad_family_is_named_with_the_cause(tmp_path, change, message):
    (tmp_path / "bad.yaml").write_text(yaml.safe_dump(yaml.safe_load(KNOWLES_CORNE.read_text()) | change))
    with pytest.raises(UserError, match=rf"bad\.yaml: .*{message}"):
        read_design(tmp_path / "bad.yaml")
