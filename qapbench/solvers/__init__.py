"""The solvers, one module each, on one shared driver."""

from qapbench.solvers.api import best_of, solve
from qapbench.solvers.jobs import Run
from qapbench.solvers.registry import SOLVERS

__all__ = ["SOLVERS", "Run", "best_of", "solve"]
