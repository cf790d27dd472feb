"""`solve`, `features` and `evaluate`, run as a user runs them."""

import json
import subprocess
import sys

import numpy as np
import oracles
import pytest

import qapbench
from qapbench.formats import write_solutions


@pytest.fixture
def run(tmp_path):
    qapbench.write_instance(oracles.random_instance(0, 6, scale=10**5), tmp_path / "qap.dat")
    qapbench.write_instance(
        qapbench.knowles_corne(n=12, m=2, correlation=-0.5, seed=1), tmp_path / "mqap.dat"
    )

    def run(command):
        arguments = [sys.executable, "-m", "qapbench", *command.split()]
        return subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(("name", "solver", "out"), [("qap", "bls", "out.sln"), ("mqap", "moead", "out.PO")])
def test_what_solve_writes_evaluates_to_what_it_printed(run, tmp_path, name, solver, out):
    printed = json.loads(run(f"solve {name}.dat --budget 1e3 --runs 2 --seed 5 --out {out} --json").stdout)
    runs = qapbench.solve(
        qapbench.read_instance(tmp_path / f"{name}.dat"), solver, budget=1000, runs=2, seed=5
    )
    assert [row["seed"] for row in printed["each_run"]] == [5, 6]
    pooled = np.unique(np.vstack([r.costs for r in runs]), axis=0)
    best = pooled[oracles.non_dominated(pooled)].tolist()
    verdicts = json.loads(run(f"evaluate {name}.dat {out} --json").stdout)
    assert (
        [verdict["costs"] for verdict in verdicts] == [one["costs"] for one in printed["solutions"]] == best
    )
    assert {(verdict["status"], verdict["numbered_from"]) for verdict in verdicts} == {("agrees", 1)}


@pytest.mark.parametrize("status", ["inverse", "differs"])
def test_evaluate_prints_the_true_cost_in_full(run, tmp_path, status):
    permutation = np.array([1, 2, 3, 0, 5, 4])
    (cost,) = oracles.cost(qapbench.read_instance(tmp_path / "qap.dat"), permutation)
    written = (np.argsort(permutation), cost) if status == "inverse" else (permutation, cost + 1)
    write_solutions(tmp_path / "my.sln", *written)
    row, _, counting, reading = run("evaluate qap.dat my.sln").stdout.splitlines()[2:]
    assert row.split() == [str(cost), str(written[1]), status]
    assert "from 1" in counting
    assert ("each location's facility" if status == "inverse" else "matches no reading") in reading


def test_features_reports_values_and_costs(run, tmp_path):
    printed = json.loads(run("features qap.dat --group static --group mh50 --seed 2 --json").stdout)
    instance = qapbench.read_instance(tmp_path / "qap.dat")
    assert printed["features"] == qapbench.extract_features(instance, groups=["static", "mh50"], seed=2)
    assert printed["costs"]["static"] == 0 and printed["costs"]["mh50"] > 200


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("solve missing.dat", "missing.dat"),
        ("solve mqap.dat --solver rots", "single objective"),
        ("features mqap.dat --group mh50", "no feature group 'mh50'"),
        ("measure", "no params.yaml"),
    ],
)
def test_a_mistake_gets_one_line(run, command, message):
    result = run(command)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr


def test_a_size_past_the_limit_is_refused_before_jax_is_loaded(tmp_path):
    (tmp_path / "huge.dat").write_text("1000000000\n1 2 3\n")
    code = """
import sys
from qapbench.cli import app
for command in ("solve", "features", "evaluate huge.dat"):
    try:
        app([*command.split(), "huge.dat"])
    except ValueError as error:
        print("not 1000000000" in str(error), "jax" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "True False\n" * 3
