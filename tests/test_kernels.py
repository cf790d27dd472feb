import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import qapbench
from qapbench import Instance, UserError
from qapbench.formats import read_solutions
from qapbench.kernels import draws
from qapbench.kernels.audit import audit
from qapbench.kernels.costs import swap_delta
from qapbench.kernels.native import indices, program, repeat
from qapbench.kernels.pairs import Move
from qapbench.kernels.problem import as_problem, in_whole_numbers
from qapbench.kernels.table import fresh_table, moved


@st.composite
def cases(draw, m, scales=(1, 100_003)):
    """An instance of any symmetry, with or without diagonals and negative entries, and a permutation."""
    n = draw(st.integers(2, 7))
    instance = oracles.random_instance(
        draw(st.integers(0, 1000)),
        n,
        m,
        symmetric=draw(st.sampled_from(["", "f", "d", "fd"])),
        diagonal=draw(st.booleans()),
        low=draw(st.sampled_from([0, -50])),
        scale=draw(st.sampled_from(scales)),
    )
    return instance, np.array(draw(st.permutations(range(n))))


def padded(problem, permutation):
    return np.array([*permutation, *range(len(permutation), problem.size)], np.uint32)


one_delta = program(swap_delta)


@program
def table_after(problem, permutation, moves):
    table = fresh_table(problem, permutation)
    return repeat(len(moves), lambda i, table: moved(problem, table, Move(*moves[i])), table)


@given(cases(m=3))
def test_costs_and_deltas_equal_their_definitions(case):
    instance, permutation = case
    expected, problem = oracles.deltas(instance, permutation), as_problem(instance)
    assert qapbench.cost(instance, permutation).tolist() == oracles.cost(instance, permutation).tolist()
    assert np.array_equal(qapbench.swap_deltas(instance, permutation), expected)
    for r, s in np.ndindex(instance.n, instance.n):
        assert np.array_equal(
            one_delta(problem, padded(problem, permutation), *np.uint32([r, s])), expected[r, s]
        )


@given(cases(m=1), st.integers(0, 1000))
def test_the_updated_table_equals_a_recomputed_one(case, seed):
    instance, permutation = case
    problem, n = as_problem(instance), instance.n
    moves = np.random.default_rng(seed).integers(0, n, (12, 2), np.uint32)
    table = table_after(problem, padded(problem, permutation), moves)
    for r, s in moves:
        permutation = oracles.swapped(permutation, r, s)
    assert np.asarray(table.permutation)[:n].tolist() == permutation.tolist()
    assert int(table.cost) == oracles.cost(instance, permutation)[0]
    assert np.array_equal(np.asarray(table.deltas)[:n, :n], oracles.deltas(instance, permutation)[..., 0])


@given(cases(m=2, scales=(0.1, 1 / 3, 1e-9)))
def test_decimals(case):
    instance, permutation = case
    largest = np.abs(instance.flows).max() * np.abs(instance.distances).max()
    close = {"rel": 0, "abs": 1e-12 * largest}
    assert qapbench.cost(instance, permutation) == pytest.approx(oracles.cost(instance, permutation), **close)
    assert qapbench.swap_deltas(instance, permutation) == pytest.approx(
        oracles.deltas(instance, permutation), **close
    )
    whole, unit = in_whole_numbers(instance)
    scaled = oracles.cost(whole, permutation) * unit
    assert scaled == pytest.approx(oracles.cost(instance, permutation), rel=0, abs=1e-5 * largest)


def test_short_decimals_are_searched_exactly():
    whole, unit = in_whole_numbers(Instance(distances=[[0, 0.1], [2.57, 0]], flows=[[0, 3], [7, 0]]))
    assert (whole.distances.tolist(), whole.flows.tolist(), unit) == (
        [[0, 10], [257, 0]],
        [[[0, 3], [7, 0]]],
        0.01,
    )


@pytest.mark.parametrize(("scale", "dtype"), [(70, np.int32), (3000, np.int64)])
def test_totals_above_32_bits_are_exact(scale, dtype):
    instance = oracles.random_instance(0, 40, symmetric="fd", diagonal=False, high=25, scale=scale)
    permutations = np.random.default_rng(0).permuted(np.tile(np.arange(40), (2, 150, 1)), axis=-1)
    costs = qapbench.cost(instance, permutations)
    assert as_problem(instance).flows.dtype == dtype
    assert costs.min() > 2**32
    assert costs.tolist() == [[oracles.cost(instance, p).tolist() for p in block] for block in permutations]
    assert np.array_equal(
        qapbench.swap_deltas(instance, permutations[0, 0]), oracles.deltas(instance, permutations[0, 0])
    )


@pytest.mark.parametrize(
    ("permutation", "message"),
    [
        ([1, 2, 3], "0-based"),
        ([0, 0, 1], "once"),
        ([0, 1], "has 3 entries"),
        ([0, 1, 2.5], "once"),
        (list("abc"), "once"),
        ([0, 1, np.nan], "once"),
        ([[0, 1, 2], [0, 1]], "has 3 entries"),
    ],
)
def test_what_is_no_permutation_is_refused(permutation, message):
    with pytest.raises(UserError, match=message):
        qapbench.cost(oracles.random_instance(0, 3), permutation)


def test_every_published_solution_evaluates_to_its_true_cost(shared, public):
    statuses = {}
    for path in (shared / "solutions").glob("*.sln"):
        instance = public(path.stem)
        (verdict,) = audit(instance, read_solutions(path, instance))
        assert verdict.costs == oracles.cost(instance, verdict.permutation).tolist()
        statuses.setdefault(verdict.status, {})[path.stem] = verdict.costs[0]
    assert len(statuses.pop("agrees")) == 131
    assert set(statuses.pop("inverse")) == {
        "esc128",
        "kra30a",
        "kra30b",
        "ste36c",
        "tai60a",
        "tai80a",
        "tho30",
        "tho150",
    }
    assert statuses == {"differs": {"kra32": 88700}}


def test_every_published_front_evaluates_to_its_costs(shared):
    statuses = []
    for path in (shared / "mirror").rglob("*.PO"):
        instance = qapbench.read_instance(path.with_suffix(".dat"))
        statuses += [verdict.status for verdict in audit(instance, read_solutions(path, instance))]
    assert statuses == ["agrees"] * 374


def test_draws_follow_splitmix64():
    stream = program(lambda key: draws.fold(key, indices(3)))(np.uint64(1234567))
    assert stream.tolist() == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_permutations_and_pairs_are_uniform():
    @program
    def sample(key):
        keys = draws.fold(key, indices(12_000))
        return jax.lax.map(lambda key: draws.permutation(key, 4, 8), keys), jnp.stack(
            draws.two_below(keys, 5), 1
        )

    for drawn, kinds in zip(sample(np.uint64(0)), (24, 20), strict=True):
        counts = np.unique(np.asarray(drawn), axis=0, return_counts=True)[1]
        assert len(counts) == kinds
        assert chisquare(counts).pvalue > 0.001


def test_the_library_changes_no_global_jax_setting():
    program = (
        "import jax; before = dict(jax.config.values); import qapbench as q;"
        "q.cost(q.Instance(distances=[[0, 1], [1, 0]], flows=[[0, 1], [1, 0]]), [0, 1]);"
        "assert before.items() <= jax.config.values.items(); assert jax.numpy.zeros(1).dtype == 'float32'"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
