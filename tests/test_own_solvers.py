"""A user's solver: in a file that joins the portfolio, or as permutations in a CSV file."""

import shutil
from itertools import permutations

import numpy as np
import oracles
import pandas as pd
import pytest
import synthetic
import yaml
from conftest import ROOT

import qapbench
from qapbench import UserError, corpus
from qapbench.comparison import import_runs
from qapbench.dataset.publish import publish
from qapbench.dataset.read import read_track
from qapbench.measure import Pool, collect, measure
from qapbench.params import Scenario, read_params
from qapbench.scoring.scores import Judge
from qapbench.scoring.task import Task

EXAMPLE = ROOT / "solvers/annealing.py"
# It uses a scatter and a sort, forgets to count its work, and claims a cost of 0.
CARELESS = """
from typing import NamedTuple
import jax, jax.numpy as jnp
from qapbench.toolkit import Solution, Solver

class State(NamedTuple):
    permutation: jax.Array
    work: jax.Array

def init(problem, key, budget):
    return State(jnp.arange(problem.size, dtype=jnp.uint32), jnp.int64(0))

def step(problem, key, state):
    return state._replace(permutation=jnp.sort(state.permutation).at[:2].set(jnp.uint32([1, 0])))

SOLVER = Solver(name="careless", description="", track="qap", init=init, step=step,
                result=lambda state: Solution(state.permutation, jnp.zeros(1)))
"""


def write_params(root, solvers):
    static = {"static": {}}
    params = {
        "instances": {"qap": {"generated": {"uniform": 2}}, "mqap": {"public": ["KC10-2fl-1uni"]}},
        "tracks": {
            "qap": {
                "solvers": solvers,
                "runs": 5,
                "budget": 20,
                "per_facility": True,
                "feature_groups": static,
            },
            "mqap": {"solvers": ["moead"], "runs": 1, "budget": 200, "feature_groups": static},
        },
        "scenarios": {},
    }
    (root / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))
    return read_params(root)


def build(root, solvers):
    params = write_params(root, solvers)
    computed = measure(root, params, Pool(1))[0]["computed"]
    return computed, publish(root, {track: collect(root, params, track) for track in params.tracks})


@pytest.fixture
def root(tmp_path):
    for folder in ("instances", "generators", "solvers"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


def test_the_example_finds_the_optimum_of_an_awkward_instance():
    instance = oracles.random_instance(1, 7, 1, low=-20)
    optimum = qapbench.cost(instance, list(permutations(range(7)))).min()
    assert [run.costs.item() for run in qapbench.solve(instance, EXAMPLE, budget=5000, runs=3)] == [
        optimum
    ] * 3


def test_a_file_joins_the_portfolio_and_is_keyed_by_its_content(root):
    portfolio, path = ["rots", "solvers/annealing.py"], root / "solvers/annealing.py"
    assert build(root, ["rots"])[0] == 10
    computed, manifest = build(root, portfolio)
    assert computed == 20 and list(read_track(root, manifest, "qap").performance(20)) == ["rots", "annealing"]
    scenario = Scenario(**synthetic.scenario("qap", "random-folds", [], budget=20))
    assert (
        "always-annealing" in Judge(Task.of("qap", scenario, read_track(root, manifest, "qap"))).baselines()
    )
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert build(root, portfolio)[0] == 0
    path.write_text(EXAMPLE.read_text().replace("0.3, 0.01", "0.2, 0.01"))
    computed, edited = build(root, portfolio)
    assert computed == 20 and edited.fingerprint("qap") != manifest.fingerprint("qap")


def test_neither_the_work_nor_the_cost_is_taken_on_trust(tmp_path):
    (tmp_path / "mine.py").write_text(CARELESS)
    instance = oracles.random_instance(1, 5, 1)
    (run,) = qapbench.solve(instance, tmp_path / "mine.py", budget=10)
    assert run.costs.tolist() == [oracles.cost(instance, [1, 0, 2, 3, 4]).tolist()]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[1, 0]", "[1, 1]", "mine.py: a permutation must hold each"),
        ("jnp.sort", "jnp.srot", "mine.py, line 14: AttributeError"),
        ("SOLVER =", "solver =", "must define `SOLVER"),
        ('"careless"', '"rots"', "is taken"),
        ("import jax,", "import jaks,", "line 3: ModuleNotFoundError"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, old, new, message):
    (tmp_path / "mine.py").write_text(CARELESS.replace(old, new))
    with pytest.raises(UserError, match=message):
        qapbench.solve(oracles.random_instance(1, 5, 1), tmp_path / "mine.py", budget=10)


def test_a_file_that_dvc_would_not_watch_is_refused(root):
    with pytest.raises(UserError, match=r"move mine.py into solvers/"):
        build(root, ["mine.py"])


def csv_text(rows, separator=","):
    lines = [("instance", "seed", "budget", "permutation", "cost"), *((*row, 0) for row in rows)]
    return "".join(separator.join(map(str, line)) + "\n" for line in lines)


def spaced(permutation):
    return " ".join(map(str, permutation))


def test_imported_runs_are_evaluated_and_compared(root):
    build(root, ["rots"])
    first, second, front = (e for t in ("qap", "mqap") for e in corpus.entries(root, read_params(root), t))
    copies = qapbench.solve(first.load(), "rots", budget=10 * first.n, runs=5)
    (moead,) = qapbench.solve(front.load(), "moead", budget=200, as_measured=True)
    shuffles = [np.random.default_rng(seed).permutation(second.n) for seed in range(5)]
    rows = [(first.name, run.seed, 12 * first.n, spaced(run.permutations[0] + 1)) for run in copies]
    rows += [(second.name, seed, "1e6", spaced(shuffle)) for seed, shuffle in enumerate(shuffles)]
    rows += [(front.name, 0, 200, spaced(permutation)) for permutation in moead.permutations]
    (root / "runs.csv").write_text(csv_text(rows))
    same, worse, equal_front = compared = import_runs(root, root / "runs.csv", "mine")
    assert same["portfolio_budget"] == 10 * first.n and same["hvrd"]["mine"] == same["hvrd"]["rots"] > 0
    assert (same["beaten_by"], worse["beaten_by"], worse["beats"]) == ([], ["rots"], [])
    assert equal_front["hvrd"]["mine"] == equal_front["hvrd"]["moead"] and equal_front["runs"] == 1
    stored = pd.read_csv(root / "imported/mine.csv")[5:10]
    assert stored["cost"].tolist() == qapbench.cost(second.load(), shuffles)[:, 0].tolist()
    assert set(stored["self_reported_budget"]) == {10**6}
    (root / "runs.csv").write_text("\ufeff" + csv_text(rows, ";") + ";;;;\n", newline="\r\n")
    assert import_runs(root, root / "runs.csv", "mine") == compared

    for row, message in [
        (("KC10-2fl-1un", 0, 1, ""), "line 3: .*did you mean 'KC10-2fl-1uni'"),
        ((first.name, 1, 12 * first.n, "1 2"), f"has 2 entries, not {first.n}"),
        ((first.name, 1, 12 * first.n, "1 " * first.n), "not a permutation"),
        ((first.name, 1, 5, ""), "two budgets"),
        ((second.name, 1, "12.000", ""), "no thousands separator, not '12.000'"),
        (rows[0], "comes twice"),
        ((first.name, 1, 5, "1,2"), "line 3 has more cells than the header"),
    ]:
        (root / "runs.csv").write_text(csv_text([rows[0], row]))
        with pytest.raises(UserError, match=message):
            import_runs(root, root / "runs.csv", "mine")
    (root / "runs.csv").write_text(csv_text([rows[-1]] * 101))
    with pytest.raises(UserError, match=r"line 102: .* over 100 solutions"):
        import_runs(root, root / "runs.csv", "mine")
