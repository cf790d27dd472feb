"""Random sampling: a user's solver that imports a module of its project."""

from dataclasses import replace


def make_solver():
    from solvers import sampling

    return replace(sampling.SOLVER, name="importing")


SOLVER = make_solver()
