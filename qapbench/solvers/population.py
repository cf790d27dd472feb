"""What the evolutionary algorithms share: the first population and the variation operators."""

import jax
import jax.numpy as jnp
from jax import Array

from qapbench.kernels import draws
from qapbench.kernels.costs import batch_costs
from qapbench.kernels.native import indices, inverse, map_rows, take, unfused
from qapbench.kernels.problem import Problem
from qapbench.kernels.variation import Member, Variation, create_children

SIZE = 100
CROSSOVER_RATE = 0.95
MUTATION_RATE = 0.2
PARAMETERS = {"population": SIZE, "crossover_rate": CROSSOVER_RATE, "mutation_rate": MUTATION_RATE}


def random_population(problem: Problem, key: Array) -> Member:
    """SIZE uniform permutations with their costs."""
    permutations = draws.permutations(key, SIZE, problem.n, problem.size)
    return Member(permutations, map_rows(inverse, permutations), batch_costs(problem, permutations))


@unfused
def draw_variations(
    problem: Problem, mating_keys: Array, mutation_keys: Array, parents: Array, donors: Array
) -> Variation:
    """The crossover's segment and the mutation's swap for each child. All arguments are (SIZE,).

    One mating key with the parent and the donor exchanged gives the mating's other child.
    """
    crossing_keys, segment_keys = draws.split(mating_keys, 2)
    mutating_keys, pair_keys = draws.split(mutation_keys, 2)
    one_end, other_end = draws.two_below(segment_keys, problem.n)
    start = jnp.minimum(one_end, other_end)
    length = (jnp.maximum(one_end, other_end) - start + 1) * draws.coin(crossing_keys, CROSSOVER_RATE)
    origin, target = draws.two_below(pair_keys, problem.n)
    target = jnp.where(draws.coin(mutating_keys, MUTATION_RATE), target, origin)
    return Variation(parents, donors, start, length, origin, target)


def offspring(
    problem: Problem, key: Array, population: Member, parents: Array, donors: Array, matings: Array
) -> Member:
    """SIZE children. The (SIZE,) arguments give each one's two members and the number of its mating."""
    mating_key, mutation_key = draws.split(key, 2)
    keys = draws.fold(mating_key, matings), draws.fold(mutation_key, indices(SIZE))
    return create_children(problem, population, draw_variations(problem, *keys, parents, donors))


@unfused
def joined(one: Member, other: Member) -> Member:
    """Two stacks as one."""
    return jax.tree.map(lambda *parts: jnp.concatenate(parts), one, other)


def members(pool: Member, chosen: Array) -> Member:
    """The rows `chosen` of a stack."""
    return jax.tree.map(lambda array: take(array, chosen), pool)
