"""What holds for every solver."""

import hashlib
from itertools import permutations

import jax
import numpy as np
import oracles
import pytest

import qapbench
from qapbench import Instance, UserError
from qapbench.solvers import SOLVERS
from qapbench.solvers.accelerator import collect_runs, compile_batch
from qapbench.solvers.jobs import Job, run_job
from qapbench.solvers.registry import Choice

every_solver = pytest.mark.parametrize("name", SOLVERS)

# A change of behaviour needs a new revision, or stored runs would be served for code that did not make them.
PINNED = {
    "nsga2": (1, "1f9e65042df6"),
    "ibea": (1, "48ba1080e499"),
    "moead": (1, "75528da9c8e9"),
    "rots": (1, "8490249f5511"),
    "bls": (1, "2f647063d1f2"),
    "mmas": (1, "240b54bb72be"),
    "bma": (1, "27b835f1fff8"),
}


def objectives(name):
    return 3 if SOLVERS[name].track == "mqap" else 1


def instance_for(name, n=14, **options):
    return qapbench.knowles_corne(n=n, m=objectives(name), correlation=-0.3, kind="rl", seed=7, **options)


def same(one, other):
    return np.array_equal(one.permutations, other.permutations) and np.array_equal(one.costs, other.costs)


PINNED_CHECKPOINTS = [*range(100, 30_000, 300), 30_000]


def hash_trajectories(runs):
    trajectory = [
        [run.permutations.tolist(), *(costs.tolist() for costs in run.history.values())] for run in runs
    ]
    return hashlib.sha256(str(trajectory).encode()).hexdigest()[:12]


@every_solver
def test_the_trajectory_is_pinned_to_the_revision(name):
    runs = qapbench.solve(
        instance_for(name, n=47),
        name,
        budget=30_000,
        runs=2,
        checkpoints=PINNED_CHECKPOINTS,
        as_measured=True,
    )
    assert (SOLVERS[name].revision, hash_trajectories(runs)) == PINNED[name]


@every_solver
def test_array_forms_follow_the_pinned_trajectory(name):
    """The path of a GPU, on the CPU. The batch also has a smaller instance with a smaller budget."""
    other_checkpoints = [100 + checkpoint // 10 for checkpoint in PINNED_CHECKPOINTS]
    groups = [
        [Job(instance_for(name, n=47), seed, PINNED_CHECKPOINTS) for seed in (0, 1)],
        [Job(instance_for(name), seed, other_checkpoints) for seed in (7, 3)],
    ]
    pinned, other = map(collect_runs, groups, compile_batch(SOLVERS[name], groups).run())
    assert hash_trajectories(pinned) == PINNED[name][1]
    assert hash_trajectories(other) == hash_trajectories(run_job(Choice.of(name), job) for job in groups[1])


@every_solver
def test_a_run_depends_on_neither_batch_nor_workers_nor_checkpoints(name):
    instance = instance_for(name)
    twenty = qapbench.solve(instance, name, budget=300, runs=20, workers=2)
    five = qapbench.solve(instance, name, budget=300, runs=5, seed=3, workers=1, checkpoints=[100, 137, 299])
    (alone,) = qapbench.solve(instance, name, budget=300, seed=4)
    assert [run.seed for run in five] == [3, 4, 5, 6, 7]
    assert all(map(same, five, twenty[3:])) and same(alone, twenty[4])
    assert len({run.permutations.tobytes() for run in twenty}) > 1


@every_solver
@pytest.mark.parametrize("scale", [100_003, 0.37])
def test_results_are_true_on_awkward_instances(name, scale):
    """Asymmetric, with diagonals and negative entries, and with large or decimal values."""
    instance = oracles.random_instance(1, 7, objectives(name), low=-20, scale=scale)
    if not instance.is_integer:
        instance = Instance(
            distances=instance.distances * 1000.5, flows=instance.flows
        )  # the same 64-bit program
    (run,) = qapbench.solve(instance, name, budget=5000)
    assert run.costs == pytest.approx(
        np.array([oracles.cost(instance, p) for p in run.permutations]), rel=1e-12
    )
    assert oracles.non_dominated(run.costs).all() and len(np.unique(run.costs, axis=0)) == len(run.costs)
    if instance.m == 1:
        assert run.costs.tolist() == [[qapbench.cost(instance, list(permutations(range(7)))).min()]]


@every_solver
@pytest.mark.parametrize("kind", ["two facilities", "three facilities", "no flow", "identical objectives"])
def test_degenerate_instances_end_cleanly(name, kind):
    base = instance_for(name, n={"two facilities": 2, "three facilities": 3}.get(kind, 14))
    flows = {"no flow": 0 * base.flows, "identical objectives": base.flows[[0] * base.m]}.get(
        kind, base.flows
    )
    instance = Instance(distances=base.distances, flows=flows)
    (run,) = qapbench.solve(instance, name, budget=5000)
    assert np.array_equal(qapbench.cost(instance, run.permutations), run.costs)
    if instance.n <= 3:
        every_cost = qapbench.cost(instance, list(permutations(range(instance.n))))
        assert np.array_equal(run.costs.min(axis=0), every_cost.min(axis=0))
    else:
        assert len(run.costs) == 1


@pytest.mark.parametrize("name", [name for name in SOLVERS if name != "bma"])  # BMA scales to its budget
def test_a_checkpoint_equals_a_shorter_run(name):
    instance = instance_for(name)
    (long,) = qapbench.solve(instance, name, budget=2000, checkpoints=[130, 750])
    assert list(long.history) == [130, 750, 2000]
    for budget, costs in long.history.items():
        assert np.array_equal(qapbench.solve(instance, name, budget=budget)[0].costs, costs)


@every_solver
def test_other_seeds_budgets_and_instances_of_one_shape_compile_nothing(name, caplog):
    qapbench.solve(instance_for(name, n=14), name, budget=200)
    with jax.log_compiles(True):
        qapbench.solve(instance_for(name, n=11), name, budget=500, runs=3, seed=9, workers=1)
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(0)
        assert "Compiling" in caplog.text


@pytest.mark.parametrize("name", ["rots", "mmas", "moead"])
def test_a_large_instance_compiles_and_is_exact(name):
    """XLA hands large arrays to libraries and threads, which a native function cannot call."""
    instance = oracles.random_instance(0, 400, objectives(name), symmetric="fd", diagonal=False)
    (run,) = qapbench.solve(instance, name, budget=200)
    assert run.costs[0].tolist() == oracles.cost(instance, run.permutations[0]).tolist()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("tabu", {}, "unknown solver 'tabu'"),
        ("rots", {}, "single objective"),
        ("nsga2", {"budget": 99}, "budget of nsga2 must be a whole number from 100"),
        ("nsga2", {"budget": float("nan")}, "budget"),
        ("nsga2", {"runs": 0}, "runs"),
        ("nsga2", {"seed": -1}, "seed"),
        ("nsga2", {"budget": 200, "checkpoints": [300]}, "checkpoint"),
    ],
)
def test_bad_arguments_are_named(name, options, message):
    with pytest.raises(UserError, match=message):
        qapbench.solve(instance_for("nsga2"), name, **options)
