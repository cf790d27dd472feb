"""Each primitive's array form gives exactly the values of its loop form."""

from fractions import Fraction
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qapbench import Instance
from qapbench.kernels import draws, native, pairs, selection, variation
from qapbench.kernels.costs import batch_costs
from qapbench.kernels.floating_point import compute_exponential, multiply_add
from qapbench.kernels.forms import use_array_forms, with_array_form
from qapbench.kernels.operands import stack_problems
from qapbench.kernels.problem import as_problem
from qapbench.kernels.table import descend_step, fresh_table, moved
from qapbench.solvers import mmas, population

SIZE = 16
seeds = st.integers(0, 2**32)
facility_counts = st.integers(2, SIZE - 1)


@cache
def compile_forms(function):
    """The array form runs under `vmap`, as in a batch."""
    return native.program(function), jax.jit(jax.vmap(function))


def assert_forms_agree(function, *arguments):
    """The array form gets two copies of the arguments, and the second one's result is compared."""
    loop_form, array_form = compile_forms(function)
    expected = jax.device_get(loop_form(*arguments))
    batch = [
        stack_problems([argument] * 2)
        if hasattr(argument, "operands")
        else jax.tree.map(lambda array: np.stack([array] * 2), argument)
        for argument in arguments
    ]
    with jax.enable_x64(True), use_array_forms():
        actual = jax.tree.map(lambda array: array[1], jax.device_get(array_form(*batch)))
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), actual, expected)
    return expected


def create_problem(seed, n, m=1, **options):
    return as_problem(oracles.random_instance(seed, n, m, **options), multiple=SIZE)


def test_forms_are_dispatched_and_compared():
    primitive = with_array_form(lambda x: x + 1)(lambda x: x)
    with pytest.raises(AssertionError):
        assert_forms_agree(primitive, np.int64(0))


def shuffle_and_invert(key, n):
    permutation = draws.permutation(key, n, 48)
    return permutation, native.inverse(permutation)


@given(seeds, st.integers(2, 48))
def test_shuffle_and_inverse(seed, n):
    permutation, inverse = assert_forms_agree(shuffle_and_invert, np.uint64(seed), np.uint32(n))
    assert np.array_equal(np.argsort(permutation), inverse)


def index_and_loop(array, index, count):
    def add_index(i, total):
        return total * 3 + i

    return (
        [native.take(array, jnp.stack([index, count]), axis) for axis in range(3)],
        native.put(array, index, array[0]),
        native.put(array, (index, count), array[0, 0]),
        native.put(array[0], index, array[1, 0]),
        native.when(index < count, jnp.negative, array),
        native.repeat(count, add_index, index, max_count=11, unroll=2),
        native.repeat_while(lambda value: value < 3 * count, lambda value: value + 1, index),
        native.map_rows(jnp.max, array),
    )


@given(seeds, st.integers(0, 10), st.integers(0, 10))
def test_indexing_and_loops(seed, index, count):
    array = np.random.default_rng(seed).integers(100, size=(11, 12, 13))
    assert_forms_agree(index_and_loop, array, np.uint32(index), np.uint32(count))


def create_generation(problem, key):
    parents = population.random_population(problem, key)
    one, other = draws.two_below(draws.fold(key, native.indices(100)), 100)
    children = population.offspring(problem, key, parents, one, other, native.indices(100))
    choices = variation.Variation(one[0], other[0], *jnp.uint32([0, 1, 0, 1]))
    return parents, children, variation.create_child(problem, parents, choices)


@given(seeds, facility_counts)
def test_crossover_and_mutation_with_costs(seed, n):
    assert_forms_agree(create_generation, create_problem(seed, n, 2, high=10), np.uint64(seed))


def test_crossover_follows_the_longest_chain():
    """The donor is the parent rotated by one, so the displaced facility passes the whole segment."""
    problem, identity = create_problem(0, SIZE, diagonal=False), np.arange(SIZE, dtype=np.uint32)
    permutations = np.stack([identity, np.roll(identity, 1)])
    costs = np.asarray(native.program(batch_costs)(problem, permutations))
    members = variation.Member(permutations, np.argsort(permutations).astype(np.uint32), costs)
    choices = variation.Variation(*np.uint32([0, 1, 0, SIZE - 1, 0, 0]))
    assert_forms_agree(variation.create_child, problem, members, choices)


def search_table(problem, key):
    table = fresh_table(problem, draws.permutation(key, problem.n, problem.size))
    table = moved(problem, table, pairs.Move(*draws.two_below(key, problem.n)))
    table = native.repeat(2 * SIZE, lambda _, table: descend_step(problem, table)[0], table)
    table = moved(problem, table, pairs.Move(*draws.two_below(key, problem.n)))
    return (
        table.solution,
        read_all_pairs(table.deltas, problem.n),
        batch_costs(problem, table.permutation[None]),
    )


def read_all_pairs(matrix, n):
    def read_pair(cell):
        move = pairs.Move(cell // SIZE, cell % SIZE)
        return jnp.where(jnp.maximum(*move) < n, pairs.get_pair(matrix, move), 0)

    return native.map_rows(read_pair, native.indices(SIZE**2))


@pytest.mark.parametrize(
    "options", [{"symmetric": "fd", "high": 10}, {"low": -20, "high": 20, "scale": 100_003}]
)
@given(seed=seeds, n=st.integers(8, SIZE - 1))
def test_delta_table(options, seed, n):
    assert_forms_agree(search_table, create_problem(seed, n, **options), np.uint64(seed))


def test_costs_and_deltas_are_exact_at_the_largest_magnitude():
    distances, flows = np.random.default_rng(0).integers(-6_000_000, 6_000_000, (2, SIZE - 1, SIZE - 1))
    problem = as_problem(Instance(distances=distances, flows=2 * flows + 1), multiple=SIZE)
    assert_forms_agree(search_table, problem, np.uint64(0))


def edit_pair_matrix(problem, square, line, move):
    matrix = pairs.put_pair(pairs.to_pair_matrix(square), move, line[0])
    matrix = pairs.put_cross(matrix + jnp.add(*pairs.broadcast_to_pairs(line)), move.r, line)
    allowed = jnp.not_equal(*pairs.list_pairs(SIZE)) & (matrix > line[1])
    return read_all_pairs(matrix, SIZE), pairs.smallest(problem, matrix, allowed)


@given(seeds, facility_counts, st.integers(0, SIZE - 1), st.integers(0, SIZE - 1))
def test_pair_matrices(seed, n, r, s):
    square = np.random.default_rng(seed).integers(-2, 3, (SIZE, SIZE), dtype=np.int32)  # with many ties
    move = pairs.Move(np.uint32(r), np.uint32(s))
    assert_forms_agree(edit_pair_matrix, create_problem(0, n), square + square.T, square[0] * 3, move)


def select_members(order, weights, threshold):
    sets = selection.pack_flags(order[:, None] + order < 6)
    return (
        (sets & selection.pack_flags(weights > 2)).max(axis=1) > 0,
        selection.list_true_indices(order < 20, 20),
        selection.search_prefix_sums(weights, threshold),
        selection.replace_rows(
            order[:, None] + order, -weights, order[:20], order, weights[:20], weights[:20] > 1
        ),
    )


@given(seeds)
def test_selection(seed):
    rng = np.random.default_rng(seed)
    order, weights = rng.permutation(50).astype(np.uint32), rng.integers(4, size=50, dtype=np.int32)
    assert_forms_agree(select_members, order, weights, np.int32(rng.integers(weights.sum())))


@given(seeds)
def test_multiply_add_rounds_once(seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, 1000)) * 2.0 ** rng.integers(-30, 30, (3, 1000))
    c[::2] = -(a * b)[::2] * (1 + rng.integers(-3, 3, 500) * 2.0**-52)  # cancellation
    actual = assert_forms_agree(multiply_add, a, b, c)
    assert actual.tolist() == [
        float(Fraction(x) * Fraction(y) + Fraction(z)) for x, y, z in zip(a, b, c, strict=True)
    ]


@given(seeds)
def test_exponential(seed):
    values = np.random.default_rng(seed).uniform(-20, 20, 10_000)
    values[:4] = 0, -0.0, 700, -700
    assert assert_forms_agree(compute_exponential, values) == pytest.approx(np.exp(values), rel=1e-15)


def train_colony(problem, key):
    def take_step(i, state):
        return mmas.SOLVER.take_step(problem, draws.fold(key, i), state)

    return native.repeat(600, take_step, mmas.init(problem, key, jnp.int64(0))).colony


@given(seeds, st.integers(8, SIZE - 1))
def test_pheromone_trails_agree_to_the_bit(seed, n):
    assert_forms_agree(train_colony, create_problem(seed, n, symmetric="fd", high=10), np.uint64(seed))
