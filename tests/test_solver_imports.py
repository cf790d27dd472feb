"""A user's solver that imports modules of its project."""

import pickle
import shutil
import subprocess
import sys

import oracles
import pytest
import yaml

import qapbench
from qapbench import UserError
from qapbench.measure import plan
from qapbench.params import read_params
from qapbench.solvers.registry import Choice

INSTANCE = oracles.random_instance(1, 5, 1)
SOLVER = """
from typing import NamedTuple
import jax, jax.numpy as jnp
from qapbench.toolkit import Solution, Solver

class State(NamedTuple):
    permutation: jax.Array
    work: jax.Array

def init(problem, key, budget):
    {}
    return State(jnp.uint32([*ORDER, 5, 6, 7]), jnp.int64(0))

SOLVER = Solver(name="constant", description="", track="qap", init=init, step=lambda *args: args[2],
                result=lambda state: Solution(state.permutation, jnp.zeros(1)))
"""
# The module that defines ORDER, the solver's first line, and the import inside its `init`.
LAYOUTS = [
    ("solvers/order.py", "from order import ORDER", "pass"),
    ("solvers/order.py", "", "from solvers.order import ORDER"),
    ("library/order.py", "import library.order; ORDER = library.order.ORDER", "pass"),
    ("library/order.py", "from library.facade import ORDER", "pass"),
    ("src/order.py", "import sys; sys.path.insert(0, 'src')", "from order import ORDER"),
]


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = tmp_path / "project"
    for directory in ("solvers", "library", "src", "instances"):
        (root / directory).mkdir(parents=True)
    (root / "library/facade.py").write_text("from .order import ORDER")
    qapbench.write_instance(INSTANCE, root / "instances/one.dat")
    track = {"solvers": ["solvers/mine.py"], "runs": 1, "budget": 10, "feature_groups": {}}
    track["per_facility"] = True
    params = {"instances": {"qap": {"own": ["instances/one.dat"]}}, "tracks": {"qap": track}, "scenarios": {}}
    (root / "params.yaml").write_text(yaml.safe_dump(params))
    monkeypatch.chdir(root)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    return root


def write_solver(root, module, first_line, local_import, order=(1, 0, 2, 3, 4)):
    (root / module).write_text(f"ORDER = {order}\n")
    (root / "solvers/mine.py").write_text(first_line + SOLVER.format(local_import))


def get_run_key(root):
    return plan.wanted(root, read_params(root), "qap")[0].key


@pytest.mark.parametrize("layout", LAYOUTS)
def test_editing_imported_module_changes_result_and_key(root, layout):
    keys = []
    for order in ([1, 0, 2, 3, 4], [4, 3, 2, 1, 0]):
        write_solver(root, *layout, order)
        keys.append(get_run_key(root))
        assert qapbench.solve(INSTANCE, "solvers/mine.py", budget=1)[0].permutations.tolist() == [order]
    assert keys[0] != keys[1] == get_run_key(root)


def test_key_ignores_other_modules_and_project_location(root):
    write_solver(root, *LAYOUTS[3])
    key = get_run_key(root)
    (root / "library/unused.py").write_text("")
    assert get_run_key(shutil.copytree(root, root.parent / "copy")) == key


def test_solver_without_project_imports_keeps_release_1_key(root):
    write_solver(root, "solvers/order.py", "ORDER = range(5)", "pass")
    assert get_run_key(root) == "8810372afdf7008132349fcf445d7526"


def test_pickled_solver_runs_without_project_files(root, tmp_path, monkeypatch):
    write_solver(root, "library/order.py", "", "from library.facade import ORDER")
    task = pickle.dumps((Choice.of("solvers/mine.py", root), INSTANCE))
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(root)
    worker = (
        "import pickle, sys; from qapbench.solvers.jobs import Job, run_job;"
        "choice, instance = pickle.load(sys.stdin.buffer);"
        "print(run_job(choice, Job(instance, 0, [1])).permutations.tolist())"
    )
    assert subprocess.check_output([sys.executable, "-c", worker], input=task) == b"[[1, 0, 2, 3, 4]]\n"


def test_dvc_stage_rejects_module_outside_its_dependencies(root, monkeypatch):
    def check_with_dependencies(*dependencies):
        (root / "dvc.yaml").write_text(yaml.safe_dump({"stages": {"measure": {"deps": list(dependencies)}}}))
        plan.check(root, read_params(root))

    monkeypatch.setenv("DVC_STAGE", "measure")
    write_solver(root, *LAYOUTS[2])
    check_with_dependencies("solvers", "library")
    with pytest.raises(
        UserError, match=r"library/order\.py; .* add library to the deps of the stage measure"
    ):
        check_with_dependencies("solvers")
