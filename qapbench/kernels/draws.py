"""Counter-based random numbers (SplitMix64; Steele, Lea and Flood, 2014).

A key is one uint64, and also 64 random bits. Draws depend on neither array shapes nor JAX's settings and
version, and one costs a few instructions inside a native loop, where `jax.random` costs hundreds.
"""

import math
from functools import reduce

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from qapbench.kernels.forms import with_array_form
from qapbench.kernels.native import Index, indices, inverse, map_rows, put, repeat, unfused

MAX_SEED = 2**62
_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


def fold(key: Array, counter: Index) -> Array:
    """Output number `counter`, from 0, of the SplitMix64 stream that starts at `key`."""
    bits = key + (jnp.uint64(counter) + 1) * _GOLDEN_GAMMA
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)


def key_of(path: Array) -> Array:
    """The key named by a short uint64 vector: a seed, then any counters."""
    return reduce(fold, path, jnp.uint64(0))


def split(key: Array, count: int) -> list[Array]:
    """`count` independent keys."""
    return [fold(key, counter) for counter in range(count)]


def below(key: Array, bound: Index) -> Array:
    """A uniform uint32 in [0, bound); 0 if the bound is 0."""
    return jnp.uint32(((key >> 32) * jnp.uint64(bound)) >> 32)


def uniform(key: Array) -> Array:
    """A uniform float64 in [0, 1)."""
    return jnp.float64(jnp.int64(key >> 11)) * 2.0**-53


def coin(key: Array, probability: Array | float) -> Array:
    """True with the given probability."""
    return uniform(key) < probability


def other_than(key: Array, bound: Index, excluded: Array) -> Array:
    """A uniform index below `bound` that is not `excluded`."""
    drawn = below(key, bound - 1)
    return drawn + (drawn >= excluded)


def two_below(key: Array, bound: Index) -> tuple[Array, Array]:
    """Two different uniform indices below `bound`, one from each half of the key's bits."""
    one = below(key, bound)
    return one, other_than(key << 32, bound, one)


def without_replacement(key: Array, items: Array, drawn: Array, count: Array) -> tuple[Array, Array]:
    """One of items[drawn:count], and `items` with the others in items[drawn + 1:count]."""
    position = drawn + below(key, count - drawn)
    item, spare = unfused(lambda items: (items[position], items[drawn]))(items)
    return item, put(items, position, spare)


def exchange(vector: Array, r: Array, s: Array) -> Array:
    """`vector` with entries r and s exchanged."""
    position = indices(len(vector))
    return jnp.where(position == r, vector[s], jnp.where(position == s, vector[r], vector))


def _shuffle_elementwise(key: Array, n: Index, size: int) -> Array:
    """Each element follows the later Fisher-Yates swaps on its own, so that many fuse into one kernel."""
    elements = indices(size)
    targets = jnp.where(elements < n, below(fold(key, elements), elements + 1), elements)
    targets = lax.optimization_barrier(targets)

    def follow_swap(i: Array, positions: Array) -> Array:
        return jnp.where((elements < i) & (positions == targets[i]), i, positions)

    return inverse(repeat(size, follow_swap, targets, unroll=math.gcd(size, 40)))


@with_array_form(_shuffle_elementwise)
def permutation(key: Array, n: Index, size: int) -> Array:
    """(size,) a uniform permutation of the first n indices, with the padding left in place (Fisher-Yates)."""

    def insert(i: Array, shuffled: Array) -> Array:
        j = below(fold(key, i), i + 1)
        return put(put(shuffled, i, shuffled[j]), j, i)

    return repeat(n, insert, indices(size))


def permutations(key: Array, count: int, n: Index, size: int) -> Array:
    """(count, size) independent ones."""
    return map_rows(lambda i: permutation(fold(key, i), n, size), indices(count))
