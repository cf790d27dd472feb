"""The stated limits. Input past one is refused."""

MAX_SIZE = 2048
MAX_OBJECTIVES = 16
MAX_HYPERVOLUME_OBJECTIVES = 6  # hypervolumes and convex hulls take time exponential in m
# Up to here a cost is exact in float64 too, and so in JSON and in a hypervolume.
MAX_INTEGER_COST = 2**53
MAX_DECIMAL_COST = 1e100
MAX_BUDGET = 2 * 10**9  # tabu clocks have 32 bits
# The command `solve` holds all its runs in memory, each with a few tables of n^2 entries.
MAX_LIVE_RUNS = 10_000
MAX_LIVE_ENTRIES = 2**27
MAX_FRONT_SIZE = 10_000  # per run of `solve`; a larger archive is thinned, not refused
