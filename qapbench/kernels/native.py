"""Running JAX code as one native loop on a CPU.

XLA's CPU runtime launches a kernel per operation, which costs more than most operations of a local search.
A call marked `xla_cpu_small_call` is compiled whole instead, loops and branches included. Code inside it
must avoid scatter, sort and floating-point matrix products; `put` and `ranks` stand in for the first two.
The array forms of these primitives serve a GPU: see `forms`.
"""

import math
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.scheduling_groups import xla_metadata_call

from qapbench.kernels.config import use_kernel_options
from qapbench.kernels.forms import with_array_form

Carry = TypeVar("Carry")
Index = Array | int

_MAX_SELECTED_ENTRIES = 1024  # up to here the array form of `put` selects, which fuses with its neighbours
_ITERATIONS_PER_TEST = 4  # a GPU reports each test of a loop's condition to the host, which stalls it

_CPU_OPTIONS = {
    # The first pass cuts long reductions into windows that LLVM fails to vectorise. The second hands large
    # operations to a thread pool, and the fusions to a library: a native function can reach neither.
    "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
    "xla_cpu_experimental_ynn_fusion_type": "",
}


def native(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit` into one native CPU function."""
    whole = xla_metadata_call(function, xla_cpu_small_call="true", inlineable="false")
    return jax.jit(whole, compiler_options=_CPU_OPTIONS)


def program(function: Callable[..., Any]) -> Callable[..., Any]:
    """`native`, with the kernels' options for this call only."""
    compiled = native(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        with use_kernel_options():
            return compiled(*arguments)

    return call


def unfused(function: Callable[..., Any]) -> Callable[..., Any]:
    """On a CPU, compute the result once and store it. XLA would recompute it inside each consumer's loop."""
    return with_array_form(function)(wraps(function)(xla_metadata_call(function, inlineable="false")))


@with_array_form(lax.optimization_barrier)
def materialize(arrays: Carry) -> Carry:
    """`arrays`. On a GPU, all are computed and stored before any is read, so that no kernel spans both."""
    return arrays


@with_array_form(lambda condition, update, carry: choose(condition, update(carry), carry))
def when(condition: Array, update: Callable[[Carry], Carry], carry: Carry) -> Carry:
    """`update(carry) if condition else carry`, as a loop of at most one turn, which works in place."""
    return lax.while_loop(lambda c: c[0], lambda c: (jnp.bool_(False), update(c[1])), (condition, carry))[1]


def _repeat_fixed_count(
    count: Index,
    update: Callable[[Array, Carry], Carry],
    carry: Carry,
    *,
    max_count: int | None = None,
    unroll: int = 1,
) -> Carry:
    """One constant trip count for all runs, so that the host launches the iterations without waiting."""

    def iterate(i: Array, carry: Carry) -> Carry:
        index = jnp.uint32(i)
        return when(index < count, partial(update, index), carry) if max_count else update(index, carry)

    return lax.fori_loop(0, max_count or count, iterate, carry, unroll=unroll)


@with_array_form(_repeat_fixed_count)
def repeat(
    count: Index,
    update: Callable[[Array, Carry], Carry],
    carry: Carry,
    *,
    max_count: int | None = None,
    unroll: int = 1,
) -> Carry:
    """`lax.fori_loop` from 0 with an unsigned counter, so that indexing needs no test for negatives.

    Only the array form reads the options: a constant bound on a traced `count`, and iterations to fuse.
    """
    return lax.while_loop(lambda c: c[0] < count, lambda c: (c[0] + 1, update(*c)), (jnp.uint32(0), carry))[1]


def _repeat_while_unrolled(
    condition: Callable[[Carry], Array], update: Callable[[Carry], Carry], carry: Carry
) -> Carry:
    def iterate(carry: Carry) -> Carry:
        for _ in range(_ITERATIONS_PER_TEST):
            carry = when(condition(carry), update, carry)
        return carry

    return lax.while_loop(condition, iterate, iterate(carry))


@with_array_form(_repeat_while_unrolled)
def repeat_while(
    condition: Callable[[Carry], Array], update: Callable[[Carry], Carry], carry: Carry
) -> Carry:
    """`lax.while_loop`, for a loop that usually ends within a few iterations."""
    return lax.while_loop(condition, update, carry)


@with_array_form(lambda function, stack: jax.vmap(function)(stack))
def map_rows(function: Callable[[Array], Array], stack: Array) -> Array:
    """`function` on each row of `stack`."""
    return lax.map(function, stack)


def _put_batched(array: Array, index: Index | tuple[Index, ...], value: Any) -> Array:
    value = jnp.asarray(value, array.dtype)
    if isinstance(index, tuple) or array.size > _MAX_SELECTED_ENTRIES:
        return array.at[index].set(value, mode="promise_in_bounds", unique_indices=True)
    return jnp.where(lax.broadcasted_iota(jnp.uint32, array.shape, 0) == index, value, array)


@with_array_form(_put_batched)
def put(array: Array, index: Index | tuple[Index, ...], value: Any) -> Array:
    """`array.at[index].set(value)` for leading scalar indices, without a scatter."""
    index = index if isinstance(index, tuple) else (index,)
    block = jnp.asarray(value, array.dtype).reshape((1,) * len(index) + array.shape[len(index) :])
    starts = (*index, *(0,) * (array.ndim - len(index)))
    return lax.dynamic_update_slice(array, block, [jnp.uint32(start) for start in starts])


@jax.custom_batching.custom_vmap
def _gather_flat(vector: Array, positions: Array) -> Array:
    """`vector[positions]`, which stays a gather with one index under `vmap`.

    JAX's own rule adds an index per batch axis, and a chain of those takes exponential time to compile.
    """
    return vector.at[positions].get(mode="promise_in_bounds")


@_gather_flat.def_vmap
def _gather_flat_batched(
    batch_size: int, is_batched: list[bool], vectors: Array, positions: Array
) -> tuple[Array, bool]:
    if is_batched[0]:
        starts = indices(batch_size) * vectors.shape[1]
        positions += starts.reshape(-1, *[1] * (positions.ndim - is_batched[1]))
    return _gather_flat(vectors.ravel(), positions), True


def _take_elementwise(array: Array, indices: Array, axis: int = 0) -> Array:
    axis %= array.ndim
    outer, inner = (math.prod(shape) for shape in (array.shape[:axis], array.shape[axis + 1 :]))
    shape = outer, jnp.size(indices), inner
    rows = lax.broadcasted_iota(jnp.uint32, shape, 0) * array.shape[axis] + jnp.uint32(indices).reshape(-1, 1)
    positions = rows * inner + lax.broadcasted_iota(jnp.uint32, shape, 2)
    result_shape = array.shape[:axis] + jnp.shape(indices) + array.shape[axis + 1 :]
    return _gather_flat(array.ravel(), positions.reshape(result_shape))


@with_array_form(_take_elementwise)
def take(array: Array, indices: Array, axis: int = 0) -> Array:
    """`array` at `indices` along `axis`, for indices known to be in range."""
    return array.at[(slice(None),) * (axis % array.ndim) + (indices,)].get(mode="promise_in_bounds")


def indices(count: int) -> Array:
    """0 to count - 1, in the type used for every index."""
    return jnp.arange(count, dtype=jnp.uint32)


def first(mask: Array) -> Array:
    """The index of the first true entry, or the length if there is none. Unlike `argmax`, it vectorises."""
    return jnp.min(jnp.where(mask, indices(len(mask)), len(mask)))


def choose(condition: Array, if_true: Carry, if_false: Carry) -> Carry:
    """`jnp.where` on a scalar condition, over two trees of small arrays."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), if_true, if_false)


def row(stack: Carry, index: Index) -> Carry:
    """One row of each array in a tree."""
    return jax.tree.map(lambda array: array[index], stack)


def put_row(stack: Carry, index: Index, values: Carry) -> Carry:
    """`put` on each array in a tree."""
    return jax.tree.map(lambda array, value: put(array, index, value), stack, values)


def total(array: Array, axis: int | tuple[int, ...] | None = None) -> Array:
    """A sum that keeps a narrow integer type, where `jnp.sum` would widen it."""
    return jnp.sum(array, axis=axis, dtype=array.dtype)


@unfused
def ranks(keys: Array) -> Array:
    """For each key, how many are smaller: its place in sorted order if all differ. O(len^2), vectorised."""
    return jnp.sum(keys[None, :] < keys[:, None], axis=1, dtype=keys.dtype).astype(jnp.uint32)


def _invert_by_scatter(permutation: Array) -> Array:
    target = jnp.zeros_like(permutation).at[permutation]
    return target.set(indices(len(permutation)), mode="promise_in_bounds", unique_indices=True)


@with_array_form(_invert_by_scatter)
def inverse(permutation: Array) -> Array:
    """The inverse of a permutation."""
    return repeat(len(permutation), lambda i, out: put(out, permutation[i], i), jnp.zeros_like(permutation))
