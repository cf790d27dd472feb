"""The front that `solve` keeps beside a solver's population."""

import jax
import jax.numpy as jnp
import numpy as np
import oracles
import pytest

import qapbench
from qapbench.kernels import draws
from qapbench.kernels.config import use_kernel_options
from qapbench.kernels.problem import as_problem
from qapbench.solvers import SOLVERS
from qapbench.solvers.registry import Choice
from qapbench.solvers.search import search

INSTANCE = qapbench.knowles_corne(n=12, m=3, correlation=-0.4, seed=3)  # its objectives are balanced


@pytest.mark.parametrize("solver", ["moead", "nsga2"])
def test_front_covers_every_earlier_population(solver):
    options = {"budget": 20_000, "checkpoints": range(200, 20_000, 200)}
    (run,) = qapbench.solve(INSTANCE, solver, **options)
    (measured,) = qapbench.solve(INSTANCE, solver, **options, as_measured=True)
    earlier_costs = np.unique(np.vstack([*run.history.values(), *measured.history.values()]), axis=0)
    assert (run.costs[:, None] <= earlier_costs).all(axis=2).any(axis=0).all()
    assert len(run.costs) > 100 and oracles.non_dominated(run.costs).all()
    assert np.array_equal(run.costs, qapbench.cost(INSTANCE, run.permutations))


def test_oversized_front_is_thinned_independently_of_rounds(monkeypatch):
    (complete,) = qapbench.solve(INSTANCE, "moead", budget=20_000)
    monkeypatch.setattr("qapbench.solvers.archive.MAX_FRONT_SIZE", 50)
    (thinned,) = qapbench.solve(INSTANCE, "moead", budget=20_000)
    (in_rounds,) = search(INSTANCE, Choice.of("moead"), budget=20_000).runs
    assert 40 < len(thinned.costs) <= 50
    assert np.array_equal(thinned.costs.min(axis=0), complete.costs.min(axis=0))
    assert np.array_equal(thinned.permutations, in_rounds.permutations)


@pytest.mark.parametrize("name", ["moead", "nsga2", "ibea"])
def test_front_covers_every_evaluated_child(name):
    solver, problem = SOLVERS[name], as_problem(INSTANCE, multiple=16)
    with use_kernel_options():
        step, seed = jax.jit(solver.step_with_offspring), jnp.uint64(0)
        state = jax.jit(solver.init)(problem, draws.fold(seed, 0), jnp.int64(3000))
        evaluated = [solver.result(state).costs]
        while state.work < 3000:
            state, children = step(problem, draws.fold(draws.fold(seed, 1), state.work), state)
            evaluated.append(children.costs)
    costs = np.unique(np.vstack(evaluated), axis=0)
    (run,) = qapbench.solve(INSTANCE, name, budget=3000)
    assert run.costs.tolist() == costs[oracles.non_dominated(costs)].tolist()
