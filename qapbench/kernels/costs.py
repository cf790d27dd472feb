"""The cost of many permutations, and its change under one swap."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from qapbench.kernels.forms import with_array_form
from qapbench.kernels.native import choose, indices, repeat, take, total, unfused
from qapbench.kernels.problem import Problem


class Solution(NamedTuple):
    """A permutation with its costs, or a stack of them."""

    permutation: Array  # (..., size) uint32, the location of each facility
    costs: Array  # (..., m) int64


def _multiply_digits(problem: Problem, permutations: Array) -> Array:
    """Gather each permutation's distances over the folded triangle, and multiply by the flows in int8 digits.

    Under `vmap` this is one matrix product per instance, so that all its runs share each read of the flows.
    """
    operands, size, layers = problem.operands, problem.size, problem.distances.shape[1]

    def list_cells(locations: Array) -> Array:
        return locations[:, None, : size // 2, None] * (layers * size) + locations[:, None, None, :]

    is_upper = indices(size // 2)[:, None] < indices(size)
    cells = jnp.where(is_upper, list_cells(permutations), list_cells(permutations[:, ::-1]))
    cells += indices(layers)[:, None, None] * size  # (batch, layers, size / 2, size)
    costs = operands.base_costs
    for distance_power, distances in enumerate(operands.distance_digits):
        gathered = lax.optimization_barrier(take(distances, cells)).reshape(len(permutations), -1)
        products = jnp.einsum("bc,dmc->dbm", gathered, operands.flow_digits, preferred_element_type=jnp.int32)
        for flow_power, product in enumerate(products):
            costs += jnp.int64(product) << 8 * (distance_power + flow_power)
    return costs


@with_array_form(_multiply_digits)
def batch_costs(problem: Problem, permutations: Array) -> Array:
    """(batch, m) costs of (batch, size) permutations, in O(n^2 m) each.

    The loops run over pairs of facilities and the batch is the vector, so only one triangle is visited.
    """
    locations, layers = unfused(jnp.transpose)(permutations), problem.distances.shape[1]

    def add_facility(i: Array, costs: Array) -> Array:
        def add_pair(j: Array, terms: Array) -> Array:
            cells = unfused(lambda: locations[i] * (layers * problem.size) + locations[j])()
            for layer, flows in enumerate(unfused(lambda: problem.flows[i, :, :, j].T)()):
                distances = unfused(take)(problem.distances.ravel(), cells + layer * problem.size)
                terms += flows[:, None] * distances
            return terms

        # One facility's terms fit the problem's own type.
        return costs + repeat(i, add_pair, jnp.zeros(costs.shape, problem.flows.dtype))

    zero = jnp.zeros((problem.m, len(permutations)), problem.cost_dtype)
    return repeat(jnp.minimum(problem.n + 1, problem.size), add_facility, zero).T


def evaluated(problem: Problem, permutation: Array) -> Solution:
    """One permutation with its costs."""
    return Solution(permutation, batch_costs(problem, permutation[None])[0])


@unfused
def distance_change(problem: Problem, permutation: Array, r: Array, s: Array) -> tuple[Array, Array]:
    """(layers, size) how much farther each location is from s than from r; and the same by facility."""
    by_location = problem.distances[permutation[s]] - problem.distances[permutation[r]]
    return by_location, unfused(lambda change: take(change, permutation, 1))(by_location)


def pair_term(flows: Array, distances: Array) -> Array:
    """What a sum over all facilities misses about the swapped pair itself.

    Both arguments hold that pair's entries, with the layers on axis 0. The result equals
    (F[r, s] + F[s, r]) * (D[a, b] + D[b, a]) in the instance's own matrices.
    """
    return 2 // len(flows) * total(flows, 0) * total(distances, 0)


def swap_delta(problem: Problem, permutation: Array, r: Array, s: Array) -> Array:
    """(m,) the change in cost from exchanging the locations of facilities r and s, in O(n m)."""
    flows_of_r = problem.flows[r]
    flow_change = flows_of_r - problem.flows[s]
    others = total(flow_change * distance_change(problem, permutation, r, s)[1], (1, 2))
    pair_distances = problem.distances[permutation[r], :, permutation[s]]
    return others + pair_term(flows_of_r[:, :, s].T, pair_distances)


def better(one: Solution, other: Solution) -> Solution:
    """The cheaper of two solutions of a QAP, and the first on a tie."""
    return choose(other.costs[0] < one.costs[0], other, one)


def forgotten(solution: Solution) -> Solution:
    """A placeholder of the same shape, which every real solution beats."""
    return solution._replace(costs=jnp.full_like(solution.costs, 2**62))
