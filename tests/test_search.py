"""How a search uses its time limit, on a simulated clock; and `solve` under a caller's JAX options."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import oracles
import pytest

import qapbench
from qapbench.solvers import search as search_module
from qapbench.solvers.driver import Batch
from qapbench.solvers.registry import Choice

INSTANCE = oracles.random_instance(1, 7)


class SimulatedClock:
    """Time passes only in `Batch.advance` and `Batch.solutions`, at the given prices."""

    def __init__(self, monkeypatch, *, per_round, per_move, per_collection=0.0):
        self.seconds, self.round_seconds = 0.0, []
        solutions = Batch.solutions

        def advance(batch, limit):
            self.round_seconds.append(per_round + per_move * (limit - batch.reached[0]))
            self.seconds += self.round_seconds[-1]
            batch.reached[:] = limit

        def collect_solutions(batch):
            self.seconds += per_collection
            return solutions(batch)

        monkeypatch.setattr(Batch, "advance", advance)
        monkeypatch.setattr(Batch, "solutions", collect_solutions)
        monkeypatch.setattr(search_module, "time", SimpleNamespace(monotonic=lambda: self.seconds))

    def search(self, time_limit, **options):
        return search_module.search(
            INSTANCE,
            Choice.of("bls"),
            budget=None,
            workers=1,
            seconds_left=lambda: time_limit - self.seconds,
            **options,
        )


@pytest.mark.parametrize("per_round", [1e-4, 0.1, 0.3])
def test_search_spends_most_of_time_limit_on_moves(monkeypatch, per_round):
    clock = SimulatedClock(monkeypatch, per_round=per_round, per_move=0.002)
    assert clock.search(20).budget * 0.002 > 12
    assert clock.seconds <= 20 and max(clock.round_seconds) < 2.1


def test_search_with_slow_steps_ends_within_time_limit(monkeypatch):
    clock = SimulatedClock(monkeypatch, per_round=0, per_move=1.0)
    assert clock.search(20).budget >= 18
    assert clock.seconds <= 20 and max(clock.round_seconds) <= 3


@pytest.mark.parametrize("time_limit", [1.5, 3, 20])
def test_search_collects_results_within_time_limit(monkeypatch, time_limit):
    clock = SimulatedClock(monkeypatch, per_round=0.01, per_move=0.001, per_collection=0.3)
    assert clock.search(time_limit).budget > 100
    assert clock.seconds <= time_limit


def test_search_reserves_time_for_growing_output(monkeypatch):
    clock = SimulatedClock(monkeypatch, per_round=1e-3, per_move=1e-4)
    clock.search(10, estimate_output_seconds=lambda solution_count: clock.seconds)
    assert 5 < clock.seconds + clock.seconds <= 10


def test_solve_command_ignores_strict_promotion_options(tmp_path):
    instance = oracles.random_instance(2, 6, 2, scale=0.25)
    np.save(tmp_path / "flows.npy", instance.flows)
    np.save(tmp_path / "distances.npy", instance.distances)
    command = [
        sys.executable,
        "-m",
        "qapbench",
        "solve",
        "--flows",
        "flows.npy",
        "--distances",
        "distances.npy",
    ]
    environment = os.environ | {"JAX_NUMPY_RANK_PROMOTION": "raise", "JAX_NUMPY_DTYPE_PROMOTION": "strict"}
    output = subprocess.check_output([*command, "--budget", "2000", "--json"], cwd=tmp_path, env=environment)
    (expected,) = qapbench.solve(instance, "moead", budget=2000)
    assert [solution["costs"] for solution in json.loads(output)["solutions"]] == expected.costs.tolist()


@pytest.mark.parametrize("option", [("numpy_rank_promotion", "raise"), ("numpy_dtype_promotion", "strict")])
def test_solve_ignores_and_restores_strict_promotion_options(option):
    name, value = option
    (expected,) = qapbench.solve(INSTANCE, "rots", budget=200)
    with getattr(jax, name)(value):
        (run,) = qapbench.solve(INSTANCE, "rots", budget=200)
        assert getattr(jax.config, f"jax_{name}") == value
    assert run.permutations.tolist() == expected.permutations.tolist()
