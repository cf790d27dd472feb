"""Partially mapped crossover (PMX) and swap mutation, with the child's costs."""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from qapbench.kernels.costs import Solution, batch_costs, swap_delta
from qapbench.kernels.forms import with_array_form
from qapbench.kernels.native import indices, inverse, put, put_row, repeat, row, take, unfused, when
from qapbench.kernels.problem import Problem


class Member(NamedTuple):
    """An individual, or a stack of them. As in jMetal, the operators act on `occupants`."""

    permutation: Array  # (..., size) the location of each facility
    occupants: Array  # (..., size) its inverse: the facility at each location
    costs: Array  # (..., m)

    @property
    def solution(self) -> Solution:
        """Without the inverse."""
        return Solution(self.permutation, self.costs)


class Variation(NamedTuple):
    """The random choices that determine one child, or a stack of them. All are uint32."""

    parent: Array  # a member's index
    donor: Array  # the member that supplies the segment
    segment_start: Array  # a location
    segment_length: Array  # 0 for no crossover
    swap_origin: Array  # the mutation's two locations, which are equal for no mutation
    swap_target: Array


def _create_child_by_mapping(problem: Problem, population: Member, variation: Variation) -> Member:
    """PMX as a power of one map on locations, then a full evaluation.

    A facility that the segment displaces goes to the parent's location of the facility that displaced it,
    and on until it leaves the segment. Two passes of ceil(sqrt(size)) lookups follow the longest such chain.
    """
    parent, donor = (
        jax.tree.map(partial(take, indices=index), population)
        for index in (variation.parent, variation.donor)
    )

    def is_in_segment(locations: Array) -> Array:
        return locations - variation.segment_start < variation.segment_length  # unsigned, so it wraps

    def follow_mapping(mapping: Array, locations: Array) -> Array:
        mapping = lax.optimization_barrier(mapping)
        for _ in range(math.isqrt(problem.size - 1) + 1):
            locations = take(mapping, locations)
        return locations

    every_location = indices(problem.size)
    displaced_to = take(population.permutation.ravel(), variation.parent * problem.size + donor.occupants)
    mapping = jnp.where(is_in_segment(every_location), displaced_to, every_location)
    mapped = follow_mapping(follow_mapping(mapping, every_location), parent.permutation)
    crossed = jnp.where(is_in_segment(donor.permutation), donor.permutation, mapped)
    origin, target = variation.swap_origin, variation.swap_target
    permutation = jnp.where(crossed == origin, target, jnp.where(crossed == target, origin, crossed))
    permutation = lax.optimization_barrier(permutation)
    return Member(permutation, inverse(permutation), batch_costs(problem, permutation[None])[0])


@with_array_form(_create_child_by_mapping)
def create_child(problem: Problem, population: Member, variation: Variation) -> Member:
    """The PMX child of two members of the stack `population`, after its mutation."""
    origin, target = variation.swap_origin, variation.swap_target
    return when(
        origin != target,
        lambda member: _move_facility(problem, member, member.occupants[origin], target),
        _cross_by_swaps(problem, population, *variation[:4]),
    )


@with_array_form(jax.vmap(_create_child_by_mapping, (None, None, 0)))
def create_children(problem: Problem, population: Member, variations: Variation) -> Member:
    """`create_child` for a stack of as many variations as `population` has members."""

    def add_child(i: Array, children: Member) -> Member:
        return put_row(children, i, create_child(problem, population, row(variations, i)))

    return repeat(len(variations.parent), add_child, jax.tree.map(jnp.zeros_like, population))


def _cross_by_swaps(
    problem: Problem, population: Member, parent: Array, donor: Array, low: Array, length: Array
) -> Member:
    """The PMX child that has the donor's occupants at the `length` locations from `low` on.

    Elsewhere it has the parent's, each mapped through the segment until it is free. The child is reached by
    swaps: from the parent by mending the segment, or from the donor by mending the rest, whichever is
    shorter. So its costs take one O(n m) delta per disagreement, where an evaluation takes O(n^2 m).
    """
    from_donor = 2 * length > problem.n

    def taken(facility: Array) -> Array:
        return from_donor & (population.permutation[donor, facility] - low < length)  # unsigned, so it wraps

    def mapped(facility: Array) -> Array:
        return population.occupants[parent, population.permutation[donor, facility]]

    def mend(step: Array, member: Member) -> Member:
        location = jnp.where(from_donor, jnp.where(step < low, step, step + length), low + step)
        facility = lax.while_loop(
            taken, mapped, population.occupants[jnp.where(from_donor, parent, donor), location]
        )
        return when(
            member.occupants[location] != facility,
            lambda m: _move_facility(problem, m, facility, location),
            member,
        )

    start = row(population, jnp.where(from_donor, donor, parent))
    return repeat(jnp.where(from_donor, problem.n - length, length), mend, start)


def _move_facility(problem: Problem, member: Member, facility: Array, location: Array) -> Member:
    """`member` after `facility` changes places with the occupant of `location`."""

    @unfused
    def read(member: Member) -> tuple[Array, ...]:
        occupant = member.occupants[location]
        costs = member.costs + swap_delta(problem, member.permutation, facility, occupant)
        return facility, occupant, member.permutation[facility], costs

    mover, occupant, vacated, costs = read(member)  # all reading first, so that the writes are in place
    permutation = put(put(member.permutation, mover, location), occupant, vacated)
    return Member(permutation, put(put(member.occupants, location, mover), vacated, occupant), costs)
