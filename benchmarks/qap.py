"""Time Ro-TS, BLS, MMAS and BMA per move through `qapbench.solve`, beside a peer.

    python benchmarks/qap.py PEER

The peer is called as `PEER SOLVER INSTANCE_FILE MOVES`, and prints its CPU seconds per move. On both sides a
move is a scan that was really made: the moves that our budget charges for tables and ants are not counted.
"""

import sys
from dataclasses import replace
from functools import cache, partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from timing import least_seconds, public, run_peer, show

import qapbench
from qapbench.solvers import SOLVERS
from qapbench.solvers.driver import Batch
from qapbench.solvers.jobs import problem_for

NAMES = [name for name, solver in SOLVERS.items() if solver.track == "qap"]
PUBLIC = ["had12", "tai12b", "kra30b", "ste36c", "lipa50a", "tai60b", "sko81", "tai150b", "tai343e02"]
ASYMMETRIC = (12, 33, 70, 200)  # both matrices, with diagonals


class Counted(NamedTuple):
    inner: Any
    steps: Any
    work: Any


@cache
def counting(name):
    """The solver, giving its number of steps in place of its cost."""
    solver = SOLVERS[name]

    def counted(inner, steps):
        return Counted(inner, steps, inner.work)

    return replace(
        solver,
        init=lambda *arguments: counted(solver.init(*arguments), jnp.zeros(1, int)),
        step=lambda problem, key, state: counted(
            solver.take_step(problem, key, state.inner), state.steps + 1
        ),
        restart=None,
        result=lambda state: solver.result(state.inner)._replace(costs=state.steps),
    )


def moves_made(instance, name, budget):
    batch = Batch(counting(name), [problem_for(instance, "qap")], [0], [budget])
    batch.advance(budget)
    return batch.solutions()[0][1].item()


def asymmetric(n):
    distances, flows = np.random.default_rng(n).integers(100, size=(2, n, n))
    return qapbench.Instance(distances=distances, flows=flows, name=f"asymmetric {n}")


def row(instance, peer):
    n = instance.n
    cells, budget = {"instance": instance.name, "n": n}, min(1000 * n, 2 * 10**9 // n**2)
    for name in NAMES:
        seconds = least_seconds(partial(qapbench.solve, instance, name, budget=budget))
        ours = seconds / moves_made(instance, name, budget)
        theirs = run_peer(peer, name, instance, max(20 * n, min(budget, 10**8 // n**2)))
        cells |= {f"{name} µs": 1e6 * ours, f"{name} ratio": theirs / ours}
    print(cells, file=sys.stderr)
    return cells


if __name__ == "__main__":
    instances = sorted([*map(public, PUBLIC), *map(asymmetric, ASYMMETRIC)], key=lambda instance: instance.n)
    table = [row(instance, sys.argv[1]) for instance in instances]
    show(table)
    for title, wanted in (("n = 12", range(12, 13)), ("n >= 30", range(30, 1000))):
        ratios = [row[f"{name} ratio"] for row in table for name in NAMES if row["n"] in wanted]
        print(f"{title}: geometric mean {geometric_mean(ratios):.1f}, least {min(ratios):.1f}")
