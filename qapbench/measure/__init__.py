"""Everything that is expensive to compute: plan what is missing, run it, store it."""

from qapbench.measure.pool import Pool
from qapbench.measure.stage import Measured, collect, measure, unmeasured_entries, verify

__all__ = ["Measured", "Pool", "collect", "measure", "unmeasured_entries", "verify"]
