"""Cost, swap delta and delta table: the only place where they are written."""

from qapbench.kernels.api import cost, swap_deltas

__all__ = ["cost", "swap_deltas"]
