"""What other work costs in moves, the unit of a QAP budget: one scan and one update of the delta table.

The ratios are measured by benchmarks/prices.py. They are part of the key of every record that they touch.
"""

import jax.numpy as jnp
from jax import Array

PRICES = {
    "evaluation": 1,
    "table_base": 1,
    "facilities_per_move": 10,
    "ant_limit": 5,
    "facilities_per_delta": 2,
}


def table_price(n: Array | int) -> Array | int:
    """Building a delta table from nothing, with the shuffle or crossover that made its permutation."""
    return PRICES["table_base"] + n // PRICES["facilities_per_move"]


def ant_price(n: Array | int) -> Array:
    """Building one ant's permutation and its table, with the ant's share of the trail update."""
    return table_price(n) + jnp.minimum(n // PRICES["facilities_per_move"], PRICES["ant_limit"])


def deltas_per_move(n: Array | int) -> Array | int:
    """How many single swap deltas, each of O(n), one move pays for."""
    return n // PRICES["facilities_per_delta"]
