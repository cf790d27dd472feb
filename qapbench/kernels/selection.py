"""Primitives for choosing members of a population or entries of a vector."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from qapbench.kernels.forms import with_array_form
from qapbench.kernels.native import Carry, indices, put, put_row, repeat, row

_FLAGS_PER_WORD = 25  # divides the pool, and is below 32, so that a GPU packs each word in one thread


def _pack_into_bits(flags: Array) -> Array:
    words = jnp.uint32(flags).reshape(*flags.shape[:-1], -1, _FLAGS_PER_WORD) << indices(_FLAGS_PER_WORD)
    return lax.optimization_barrier(words.sum(axis=-1, dtype=jnp.uint32))


@with_array_form(_pack_into_bits)
def pack_flags(flags: Array) -> Array:
    """Sets, given as flags on the last axis, as integers whose `&` is all zero if two sets are disjoint."""
    return jnp.int16(flags)


def _scatter_true_indices(flags: Array, count: int) -> Array:
    slots = jnp.where(flags, jnp.cumsum(flags, dtype=jnp.uint32) - 1, count)
    return indices(count).at[slots].set(indices(len(flags)), mode="drop")


@with_array_form(_scatter_true_indices)
def list_true_indices(flags: Array, count: int) -> Array:
    """(count,) the ascending indices of the true flags, of which there are `count`."""

    def append(index: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        found, found_count = carry
        return put(found, found_count, index), found_count + flags[index]

    return repeat(len(flags), append, (indices(count + 1), jnp.uint32(0)))[0][:count]


def _count_prefix_sums(weights: Array, threshold: Array) -> Array:
    return jnp.sum(jnp.cumsum(weights, dtype=weights.dtype) <= threshold, dtype=jnp.uint32)


@with_array_form(_count_prefix_sums)
def search_prefix_sums(weights: Array, threshold: Array) -> Array:
    """The first index at which the running sum of non-negative `weights` exceeds `threshold`, as one must."""
    return lax.while_loop(
        lambda c: c[1] >= 0,
        lambda c: (c[0] + 1, c[1] - weights[c[0] + 1]),
        (jnp.uint32(0), threshold - weights[0]),
    )[0]


def _scatter_replacements(
    stack: Carry, scores: Array, rows: Array, candidate: Carry, candidate_scores: Array, is_replaced: Array
) -> tuple[Carry, Array]:
    targets = jnp.where(is_replaced, rows, len(scores))
    return jax.tree.map(
        lambda array, value: array.at[targets].set(value, mode="drop", unique_indices=True),
        (stack, scores),
        (candidate, candidate_scores),
    )


@with_array_form(_scatter_replacements)
def replace_rows(
    stack: Carry, scores: Array, rows: Array, candidate: Carry, candidate_scores: Array, is_replaced: Array
) -> tuple[Carry, Array]:
    """`stack` and its `scores` with `candidate` in those of the distinct `rows` where `is_replaced`.

    `rows`, `candidate_scores` and `is_replaced` have one length, of at most 32.
    """

    def replace_highest(carry: tuple[Array, tuple[Carry, Array]]) -> tuple[Array, tuple[Carry, Array]]:
        bits, scored_stack = carry
        i = 31 - lax.clz(bits)
        return bits ^ (1 << i), put_row(scored_stack, rows[i], (candidate, row(candidate_scores, i)))

    bits = jnp.sum(jnp.uint32(is_replaced) << indices(len(rows)), dtype=jnp.uint32)
    return lax.while_loop(lambda carry: carry[0] != 0, replace_highest, (bits, (stack, scores)))[1]
