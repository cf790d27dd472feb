"""Breakout search (Benlic and Hao, 2013) as a state machine that makes one move per step.

`bls` runs it alone, and `bma` as its improvement procedure, under different `Rules`.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from qapbench.kernels import draws
from qapbench.kernels.costs import Solution, better
from qapbench.kernels.floating_point import compute_exponential
from qapbench.kernels.native import choose, indices, repeat_while, unfused, when
from qapbench.kernels.pairs import Move, broadcast_to_pairs, get_pair, list_pairs, put_pair, smallest
from qapbench.kernels.problem import Problem
from qapbench.kernels.table import Table, best_move, delta_to, fresh_table, moved

_NEVER = 2**31 - 2


class Rules(NamedTuple):
    """Percentages are of n."""

    least_jump: int
    stagnation_limit: int
    stagnation_scale: int  # a jump is directed with probability exp(-stagnation / scale), or the floor
    strong_jump_percent: int
    tenure_percent: int
    recency_share: float  # of the steps of a jump that is not directed
    idle_descents_count: bool  # whether a descent that makes no move can add to the stagnation
    jump_records_count: bool  # whether a record set during a jump ends the stagnation
    jump_percent: int = 15
    strong_jump_spread_percent: int = 20
    tenure_spread_percent: int = 20
    directed_floor: float = 0.75
    redraws: int = 100  # a random step gives up after these, as it must where every swap is neutral


class Plan(NamedTuple):
    """Where the search stands between descending and jumping."""

    stagnation: Array
    jump: Array  # the length of the latest jump
    remaining: Array  # its steps still to take; 0 while descending
    directed: Array
    optimum: Array  # the cost of the latest local optimum
    descended: Array  # whether the current descent has made a move


class Search(NamedTuple):
    table: Table
    best: Solution
    last_swapped: Array  # a pair matrix: the clock when each pair was last exchanged
    clock: Array
    plan: Plan


def start(problem: Problem, permutation: Array, rules: Rules) -> Search:
    """A search with no memory, about to descend from `permutation`."""
    table, zero, no = fresh_table(problem, permutation), jnp.int32(0), jnp.bool_(False)
    last_swapped = jnp.where(jnp.equal(*list_pairs(problem.size)), jnp.int32(_NEVER), zero)
    plan = Plan(zero, _percent_up(problem, rules.jump_percent), zero, no, table.cost, no)
    return Search(table, table.solution, last_swapped, zero, plan)


def advance(problem: Problem, key: Array, search: Search, rules: Rules) -> Search:
    """Make one move: of the descent while it improves, else of a jump."""
    move, plan = unfused(lambda search: _choose(problem, key, search, rules))(search)
    table, (r, s) = moved(problem, search.table, move), move
    now = jnp.where(r == s, _NEVER, search.clock)
    last_swapped = put_pair(search.last_swapped, move, now)
    jumping = plan.remaining > 0
    record = (table.cost < search.best.costs[0]) & (rules.jump_records_count | ~jumping)
    plan = plan._replace(
        stagnation=jnp.where(record, 0, plan.stagnation),
        remaining=plan.remaining - jumping,
        descended=~jumping,
    )
    return Search(table, better(search.best, table.solution), last_swapped, search.clock + 1, plan)


def _choose(problem: Problem, key: Array, search: Search, rules: Rules) -> tuple[Move, Plan]:
    plan_key, tenure_key, recency_key, pair_key = draws.split(key, 4)
    plan, nowhere = search.plan, Move(jnp.uint32(0), jnp.uint32(0))
    descending = plan.remaining == 0
    move, improves = when(descending, lambda _: best_move(problem, search.table), (nowhere, jnp.bool_(False)))
    plan = when(descending & ~improves, lambda _: _plan_jump(problem, plan_key, search, rules), plan)
    # A descent that ends here has made this cost the optimum. Not reading `plan` lets a GPU fuse the scans.
    back_to_optimum = jnp.where(descending, 0, delta_to(search.table, search.plan.optimum))
    jumps = [
        lambda: move,
        lambda: _directed_move(problem, tenure_key, search, back_to_optimum, rules),
        lambda: _random_move(problem, pair_key, search.table.deltas, back_to_optimum, rules),
    ]
    undirected = jnp.int32(2)
    if rules.recency_share:
        jumps.append(lambda: smallest(problem, search.last_swapped))
        undirected += draws.coin(recency_key, rules.recency_share)
    return lax.switch(jnp.where(improves, 0, jnp.where(plan.directed, 1, undirected)), jumps), plan


def _plan_jump(problem: Problem, key: Array, search: Search, rules: Rules) -> Plan:
    """At a local optimum, set the length and the kind of the next jump."""
    length_key, kind_key = draws.split(key, 2)
    plan, cost = search.plan, search.table.cost
    strong_percent = rules.strong_jump_percent + draws.below(length_key, rules.strong_jump_spread_percent)
    base_jump = jnp.maximum(rules.least_jump, _percent_up(problem, rules.jump_percent))
    returned = cost == plan.optimum
    escaped = ~returned & (plan.descended | rules.idle_descents_count)
    stagnation, jump = choose(
        plan.stagnation > rules.stagnation_limit,
        (jnp.int32(0), _percent_up(problem, strong_percent)),
        (plan.stagnation + escaped, jnp.where(escaped, base_jump, plan.jump + returned)),
    )
    chance = jnp.maximum(
        rules.directed_floor, compute_exponential(-jnp.float64(stagnation) / rules.stagnation_scale)
    )
    return Plan(stagnation, jump, jump, draws.coin(kind_key, chance), cost, plan.descended)


def _directed_move(problem: Problem, key: Array, search: Search, excluded_delta: Array, rules: Rules) -> Move:
    """The best swap that is past its tenure or beats the best cost.

    Each pair's random share of the tenure is the sum of its two facilities' draws, modulo the spread:
    uniform and pairwise independent, for n draws in place of n^2.
    """
    spread = rules.tenure_spread_percent * problem.n // 100
    shares = unfused(lambda key: draws.below(draws.fold(key, indices(problem.size)), spread))(key)
    share_sums = jnp.add(*broadcast_to_pairs(shares))
    pair_share = jnp.minimum(share_sums, share_sums - spread)
    latest_free = search.clock - jnp.int32(rules.tenure_percent * problem.n // 100)
    deltas = search.table.deltas
    free = search.last_swapped < latest_free - jnp.int32(pair_share)
    beats_best = deltas < delta_to(search.table, search.best.costs[0])
    return smallest(problem, deltas, (free | beats_best) & (deltas != excluded_delta))


def _random_move(problem: Problem, key: Array, deltas: Array, excluded_delta: Array, rules: Rules) -> Move:
    """Draw two facilities, then redraw the larger while they coincide or lead back to the optimum's cost."""

    def unusable(carry: tuple[Array, Move]) -> Array:
        attempt, move = carry
        return (attempt < rules.redraws) & ((move.r == move.s) | (get_pair(deltas, move) == excluded_delta))

    def redraw(carry: tuple[Array, Move]) -> tuple[Array, Move]:
        attempt, move = carry
        drawn = draws.below(draws.fold(key, attempt), problem.n)
        return attempt + 1, Move(jnp.minimum(move.r, drawn), jnp.maximum(move.r, drawn))

    one = draws.below(key, problem.n)
    return repeat_while(unusable, redraw, (jnp.uint32(0), Move(one, one)))[1]


def _percent_up(problem: Problem, percent: Array | int) -> Array:
    return jnp.int32((percent * problem.n + 99) // 100)
