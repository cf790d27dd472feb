"""Pair matrices: symmetric matrices with an entry for each pair of facilities.

In the loop form a pair matrix is (size, size). In the array form, whose speed is bound by memory traffic, it
is folded to (size / 2 + 1, size): cell [offset, i] holds the pair of i and (i + offset) % size. Elementwise
operations apply to both layouts, and all other access goes through this module.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from qapbench.kernels.forms import with_array_form
from qapbench.kernels.native import first, indices, put, take, unfused
from qapbench.kernels.problem import Problem


class Move(NamedTuple):
    """The exchange of facilities r and s. With r == s it changes nothing."""

    r: Array
    s: Array


def _broadcast_folded(vector: Array) -> tuple[Array, Array]:
    """Rows of size + 1 cut from the repeated vector each start one entry later, which avoids a gather."""
    size, row_count = len(vector), len(vector) // 2 + 1
    skewed = jnp.tile(vector, row_count + 1)[: row_count * (size + 1)].reshape(row_count, size + 1)
    return skewed[:, :size], vector


@with_array_form(_broadcast_folded)
def broadcast_to_pairs(vector: Array) -> tuple[Array, Array]:
    """The entries of a (size,) vector for the two facilities of each cell, broadcastable to a pair matrix."""
    return vector[:, None], vector


def _list_folded_pairs(size: int) -> tuple[Array, Array]:
    one = indices(size)
    other = indices(size // 2 + 1)[:, None] + one
    return jnp.minimum(other, other - size), one  # unsigned, so the difference wraps unless it is the result


@with_array_form(_list_folded_pairs)
def list_pairs(size: int) -> tuple[Array, Array]:
    """The two facilities of each cell: `broadcast_to_pairs(indices(size))`."""
    return indices(size)[:, None], indices(size)


def _fold_square(square: Array) -> Array:
    one, other = _list_folded_pairs(len(square))
    return take(square.ravel(), one * len(square) + other)


@with_array_form(_fold_square)
def to_pair_matrix(square: Array) -> Array:
    """The pair matrix of a symmetric (size, size) matrix."""
    return square


def _locate_folded(size: int, one: Array, other: Array) -> Array:
    """The flat index of the pair in column `one`, which is out of range if that column does not hold it."""
    return (other + size - one) % size * size + one


def _get_folded_pair(matrix: Array, move: Move) -> Array:
    size = matrix.shape[1]
    return take(matrix.ravel(), jnp.minimum(_locate_folded(size, *move), _locate_folded(size, *move[::-1])))


@with_array_form(_get_folded_pair)
def get_pair(matrix: Array, move: Move) -> Array:
    """The entry of one pair."""
    return matrix[move]


def _put_folded_pairs(matrix: Array, one: Array, others: Array, values: Array) -> Array:
    size = matrix.shape[1]
    cells = jnp.concatenate([_locate_folded(size, one, others), _locate_folded(size, others, one)])
    return matrix.ravel().at[cells].set(jnp.tile(values, 2), mode="drop").reshape(matrix.shape)


@with_array_form(lambda matrix, move, value: _put_folded_pairs(matrix, move.r, move.s[None], value[None]))
def put_pair(matrix: Array, move: Move, value: Array) -> Array:
    """`matrix` with the entry of one pair replaced."""
    return put(put(matrix, (move.r, move.s), value), (move.s, move.r), value)


def _put_folded_cross(matrix: Array, facility: Array, line: Array) -> Array:
    """Each row holds two pairs of `facility`: one in its own column, and one in its partner's."""
    row_count, size = matrix.shape
    offsets = indices(row_count)[:, None]
    is_own_column = indices(2) == 0
    partners = (facility + jnp.where(is_own_column, offsets, size - offsets)) % size
    cells = offsets * size + jnp.where(is_own_column, facility, partners)
    updated = matrix.ravel().at[cells.ravel()].set(take(line, partners.ravel()), mode="promise_in_bounds")
    return updated.reshape(matrix.shape)


@with_array_form(_put_folded_cross)
def put_cross(matrix: Array, facility: Array, line: Array) -> Array:
    """`matrix` with the entries of all pairs of `facility` replaced by the (size,) `line`."""
    return lax.dynamic_update_slice(put(matrix, facility, line), line[:, None], (jnp.uint32(0), facility))


def _find_smallest_folded(problem: Problem, scores: Array, allowed: Array | bool = True) -> Move:
    """One reduction over (score, cell) pairs, in lexicographic order."""
    never = jnp.asarray(jnp.iinfo(scores.dtype).max - 1, scores.dtype)
    one, other = _list_folded_pairs(problem.size)
    low, high = jnp.minimum(one, other), jnp.maximum(one, other)
    masked = jnp.where(allowed & (high < problem.n), scores, never)

    def select_smaller(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
        is_smaller = (a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1]))
        return lax.select(is_smaller, a[0], b[0]), lax.select(is_smaller, a[1], b[1])

    _, cell = lax.reduce((masked, low << 16 | high), (never, jnp.uint32(0)), select_smaller, (0, 1))
    return Move(cell >> 16, cell & 0xFFFF)


@with_array_form(_find_smallest_folded)
def smallest(problem: Problem, scores: Array, allowed: Array | bool = True) -> Move:
    """The allowed cell with the smallest score, the first in row order on a tie; (0, 0) if none is allowed.

    Both arguments are pair matrices, and the diagonal counts. Row minima vectorise, which one
    `argmin` would not; so does a floor in place of a mask for the padding, and a sentinel short of the
    largest integer, which LLVM would turn into a branch.
    """
    never = jnp.iinfo(scores.dtype).max - 1
    floor = unfused(lambda n: jnp.where(indices(problem.size) < n, -never, never).astype(scores.dtype))(
        problem.n
    )
    masked = jnp.maximum(jnp.where(allowed, scores, never), floor)
    row_minima = jnp.maximum(masked.min(axis=1), floor)
    lowest = row_minima.min()
    r = first(row_minima == lowest)
    return Move(r, first(masked[r] == lowest))
