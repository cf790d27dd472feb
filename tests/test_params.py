"""Mistakes in params.yaml and generators/*.yaml stop the first stage, before it generates anything."""

import shutil
from pathlib import Path

import pytest
import test_corpus
from boards import run

from qapbench import UserError

ROOT = Path(__file__).parents[1]
PARAMS = """
instances:
  qap:
    generated: {grid: 1}
    public: [nug12]
  mqap:
    generated: {mine: 1}
tracks:
  qap: {solvers: [rots], runs: 2, budget: 1e3, feature_groups: {static: {}}, splits: {big: {public: [nug30]}}}
  mqap: {solvers: [ibea], runs: 3, budget: 500, feature_groups: {}}
scenarios:
  mine: {track: qap, budget: 100, validation: random-folds, feature_groups: [static], charge_features: true}
"""
FAMILY = test_corpus.FAMILY.replace("]}}", "]}, kind: {choices: [uni, uni, rl]}}")


@pytest.fixture
def generate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("instances", "generators"):
        shutil.copytree(ROOT / folder, tmp_path / folder)

    def generate(old="", new=""):
        assert old in PARAMS + FAMILY
        (tmp_path / "params.yaml").write_text(PARAMS.replace(old, new, 1))
        (tmp_path / "generators/mine.yaml").write_text(FAMILY.replace(old, new, 1))
        return run("generate")

    return generate


def test_the_unchanged_files_are_valid(generate):
    assert [(row["family"], row["instances"]) for row in generate()] == [("grid", 1), ("mine", 1)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("scenarios:", "senarios:", "params.yaml: unknown key 'senarios'; did you mean 'scenarios'"),
        ("runs: 2", "run: 2", "tracks.qap: unknown key 'run'; did you mean 'runs'"),
        ("  mqap:", "  mqpa:", "instances.mqpa: .* did you mean 'mqap'"),
        ("random-folds", "random_fold", "scenarios.mine.validation: .* did you mean 'random-folds'"),
        ("runs: 2", "runs: 2, runs: 5", 'params.yaml, line 9: .*duplicate key "runs"'),
        ("runs: 2", "runs: 0", "tracks.qap.runs: .*greater than 0"),
        ("[static]", "[statik]", "scenarios.mine.feature_groups: .* did you mean 'static'"),
        ("budget: 100,", "budget: 1001,", "scenarios.mine.budget is larger"),
        ("  mine: {track", "  ../mine: {track", "scenarios.../mine: String should match"),
        ("[nug12]", "[nug12", "not valid YAML"),
        ("runs: 2", "runs: !!int ''", "not valid YAML"),
        ("[nug12]", "[nugg12]", "instances.qap.public: .* did you mean nug12"),
        ("[nug30]", "[nugg30]", "tracks.qap.splits.big.public: .* did you mean nug30"),
        ("[nug30]", "[nug12]", "nug12 is in two of the splits"),
        ("{grid: 1}", "{gird: 1}", "instances.qap.generated: .* did you mean 'grid'"),
        ("{mine: 1}", "{mine: 7}", "instances.mqap.generated: .* has 6 rows"),
        ("{mine: 1}", "{mine: 0}", "instances.mqap selects no instance"),
        ("{mine: 1}", "{grid: 1}", "does not belong in the mqap track"),
        ("[ibea]", "[ibea, ibea]", "tracks.mqap.solvers must name different solvers"),
        ("[rots]", "[rotz]", "tracks.qap.solvers: .* did you mean 'rots'"),
        ("groups: {}", "groups: {structur: {}}", "tracks.mqap.feature_groups: .* did you mean 'structure'"),
        ("groups: {}", "groups: {low_cost: {step: 5}}", "feature_groups: low_cost .* did you mean 'steps'"),
        ("[ibea]", "[solvers/gone.py]", "tracks.mqap.solvers: .*gone.py does not exist"),
        ("slice_size", "slicesize", "mine.yaml: unknown key 'slicesize'; did you mean 'slice_size'"),
        ("integers", "integer", "ranges.n: unknown key 'integer'; did you mean 'integers'"),
        ("knowles-corne", "knowles_corne", "mine.yaml: .* did you mean 'knowles-corne'"),
        ("correlation", "corelation", "mine.yaml: unknown key 'corelation'; did you mean 'correlation'"),
        ("uni, rl]", "uni, rll]", "mine.yaml: kind: .* did you mean 'rl'"),
        ("[-1, 1]", "[-1, 2]", "mine.yaml: correlation.*less than or equal to 1"),
        ("seed: 1", "seed: 1\nseed: 2", 'mine.yaml, line 5: .*duplicate key "seed"'),
    ],
)
def test_a_mistake_is_named_before_any_work(generate, tmp_path, old, new, message):
    with pytest.raises(UserError, match=message):
        generate(old, new)
    assert not (tmp_path / "build").exists()
