"""What a user's own solver is written against. docs/own-solvers.md gives the contract."""

from qapbench.kernels import draws
from qapbench.kernels.costs import Solution, batch_costs, better, evaluated, swap_delta
from qapbench.kernels.native import repeat
from qapbench.kernels.pairs import Move
from qapbench.kernels.prices import PRICES, deltas_per_move, table_price
from qapbench.kernels.problem import Problem
from qapbench.kernels.table import Table, best_move, descend, fresh_table, moved
from qapbench.solvers.driver import Solver

__all__ = [
    "PRICES",
    "Move",
    "Problem",
    "Solution",
    "Solver",
    "Table",
    "batch_costs",
    "best_move",
    "better",
    "deltas_per_move",
    "descend",
    "draws",
    "evaluated",
    "fresh_table",
    "moved",
    "repeat",
    "swap_delta",
    "table_price",
]
