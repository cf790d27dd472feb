"""The table of all swap deltas of a QAP, updated in constant time per entry."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from qapbench.kernels.costs import Solution, distance_change, pair_term
from qapbench.kernels.draws import exchange
from qapbench.kernels.forms import with_array_form
from qapbench.kernels.native import indices, inverse, materialize, put, repeat, take, total, unfused, when
from qapbench.kernels.pairs import Move, broadcast_to_pairs, get_pair, put_cross, smallest, to_pair_matrix
from qapbench.kernels.problem import Problem

_TERMS = 8  # divides every padded size


class Table(NamedTuple):
    """A permutation and its whole neighbourhood, for a problem's first objective."""

    permutation: Array  # (size,)
    cost: Array  # () int64
    deltas: Array  # a pair matrix; pairs with a facility from n on hold nothing of use
    # [facility, location]: the facility's terms if it stood there and all others stayed. A delta is four of
    # these plus the pair's own term, so a swap's two stale rows cost O(n) each, and not O(n^2).
    placements: Array  # only in the loop form
    placed: Array  # (size,) placements[i, permutation[i]]

    @property
    def solution(self) -> Solution:
        """The permutation with its (1,) costs."""
        return Solution(self.permutation, self.cost[None])


def _build_table_by_product(problem: Problem, permutation: Array) -> Table:
    """The placements by one float64 matrix product. They are not kept: see `_compute_rows_by_products`."""
    distances = take(take(problem.distances, permutation), permutation, 2)  # [facility, layer, facility]
    product = problem.operands.flows @ jnp.float64(distances).reshape(problem.size, -1).T
    placements = product.astype(problem.flows.dtype)  # [facility, the facility whose location it takes]
    placed = placements.diagonal()
    pair = pair_term(*(jnp.moveaxis(side, 1, 0) for side in (problem.flows[:, 0], distances)))
    deltas = to_pair_matrix(placements + placements.T - placed[:, None] - placed + pair)
    return Table(permutation, jnp.sum(placed) // 2, deltas, jnp.zeros((), placed.dtype), placed)


@with_array_form(_build_table_by_product)
def fresh_table(problem: Problem, permutation: Array) -> Table:
    """Build the table from nothing, in O(n^3)."""
    placements = _placements(problem, permutation)
    placed = take(placements.ravel(), indices(problem.size) * problem.size + permutation)

    def fill(r: Array, deltas: Array) -> Array:
        return put(deltas, r, _delta_row(problem, permutation, placements, placed, r))

    deltas = repeat(problem.n, fill, jnp.zeros_like(placements))
    return Table(permutation, jnp.sum(placed) // 2, deltas, placements, placed)  # each pair has two ends


def moved(problem: Problem, table: Table, move: Move) -> Table:
    """The table after `move`: a rank-one update per layer, then two rows anew. O(n^2)."""
    cost, permutation, flow_change, by_location, by_facility = _changes(problem, table, move)
    cost, deltas = materialize((cost, table.deltas))  # the old deltas are read before they are overwritten
    for flow, distance in zip(flow_change, by_facility, strict=True):
        deltas -= jnp.subtract(*broadcast_to_pairs(flow)) * jnp.subtract(*broadcast_to_pairs(distance))
    table = Table(
        permutation, cost, deltas, table.placements, table.placed + total(flow_change * by_facility, 0)
    )
    table, rows = _compute_moved_rows(problem, table, move, flow_change, by_location)
    for facility, delta_row in zip(move, rows, strict=True):
        deltas = put_cross(deltas, facility, delta_row)
    return table._replace(deltas=deltas)


def _compute_rows_by_products(
    problem: Problem, table: Table, move: Move, flow_change: Array, by_location: Array
) -> tuple[Table, list[Array]]:
    """Two rows and two columns of the placements as products with the matrices, which all runs share.

    That moves far less memory than updating each run's own placements.
    """
    permutation, placed, facilities = table.permutation, table.placed, jnp.stack(move)
    flows = take(take(problem.flows[:, 0], facilities), inverse(permutation), 2)
    distances = take(take(problem.distances, take(permutation, facilities)), permutation, 2)
    rows, columns = (
        (jnp.float64(vectors).reshape(2, -1) @ matrix.T).astype(placed.dtype)
        for vectors, matrix in ((flows, problem.operands.distances), (distances, problem.operands.flows))
    )
    for facility, column in zip(move, columns, strict=True):
        placed = put(placed, facility, column[facility])
    lines = zip(move, rows, columns, strict=True)
    return table._replace(placed=placed), [
        _combine_lines(problem, permutation, placed, *line) for line in lines
    ]


@with_array_form(_compute_rows_by_products)
def _compute_moved_rows(
    problem: Problem, table: Table, move: Move, flow_change: Array, by_location: Array
) -> tuple[Table, list[Array]]:
    """`table` with its placements and `placed` up to date, and the delta rows of the two moved facilities."""
    permutation, placements, placed = table.permutation, table.placements, table.placed
    for flow, distance in zip(flow_change, by_location, strict=True):
        placements += flow[:, None] * distance
    for facility in move:
        placed = put(placed, facility, placements[facility, permutation[facility]])
    rows = [_delta_row(problem, permutation, placements, placed, facility) for facility in move]
    return table._replace(placements=placements, placed=placed), rows


def _placements(problem: Problem, permutation: Array) -> Array:
    """A matrix product, as sums of a few outer products at a time, which vectorise where `dot` does not."""
    flows, distances = unfused(
        lambda problem: [
            side.reshape(-1, _TERMS, problem.size)
            for side in (problem.flows[:, 0], take(problem.distances, permutation))
        ]
    )(problem)

    def add(block: Array, placements: Array) -> Array:
        for flow, distance in zip(flows[block], distances[block], strict=True):
            placements += flow[:, None] * distance
        return placements

    return repeat(len(flows), add, jnp.zeros((problem.size, problem.size), flows.dtype))


@unfused
def _changes(problem: Problem, table: Table, move: Move) -> tuple[Array, ...]:
    """The new cost and permutation, and the (layers, size) factors of the rank-one updates."""
    r, s = move
    cost, permutation = table.cost + get_pair(table.deltas, move), exchange(table.permutation, r, s)
    flow_change = problem.flows[r, 0] - problem.flows[s, 0]
    return cost, permutation, flow_change, *distance_change(problem, table.permutation, r, s)


@unfused
def _delta_row(problem: Problem, permutation: Array, placements: Array, placed: Array, r: Array) -> Array:
    """(size,) the deltas of all swaps of facility r."""
    return _combine_lines(problem, permutation, placed, r, placements[r], placements[:, permutation[r]])


def _combine_lines(
    problem: Problem, permutation: Array, placed: Array, r: Array, row: Array, column: Array
) -> Array:
    """`_delta_row` from the placements' `row` of facility r and their `column` of its location."""
    pair = pair_term(problem.flows[r, 0], take(problem.distances[permutation[r]], permutation, 1))
    return take(row, permutation) + column - placed[r] - placed + pair


@unfused
def best_move(problem: Problem, table: Table) -> tuple[Move, Array]:
    """The swap with the smallest delta, and whether it lowers the cost."""
    move = smallest(problem, table.deltas)
    return move, get_pair(table.deltas, move) < 0


def _descend_unconditionally(problem: Problem, table: Table) -> tuple[Table, Array]:
    """At a local optimum the best move is (0, 0), which changes nothing, so no table need be selected."""
    following = moved(problem, table, best_move(problem, table)[0])
    return following, following.cost < table.cost


@with_array_form(_descend_unconditionally)
def descend_step(problem: Problem, table: Table) -> tuple[Table, Array]:
    """The table after the best swap, if that lowers the cost; and whether it did."""
    move, improves = best_move(problem, table)
    return when(improves, lambda table: moved(problem, table, move), table), improves


def descend(problem: Problem, table: Table) -> tuple[Table, Array]:
    """The local optimum that best improvement reaches, and the number of swaps on the way."""

    def step(carry: tuple[Table, Array, Array]) -> tuple[Table, Array, Array]:
        table, improved = descend_step(problem, carry[0])
        return table, carry[1] + improved, improved

    return lax.while_loop(lambda carry: carry[2], step, (table, jnp.int64(0), jnp.bool_(True)))[:2]


def delta_to(table: Table, cost: Array) -> Array:
    """The delta that would lead to `cost`, clipped to the table's narrower type."""
    limits = jnp.iinfo(table.deltas.dtype)
    return jnp.clip(cost - table.cost, limits.min, limits.max).astype(table.deltas.dtype)
