"""`solve` on matrices whose entries or units differ by many orders of magnitude."""

from itertools import permutations

import numpy as np
import oracles
import pytest

import qapbench
from qapbench import Instance, UserError
from qapbench.kernels.scaling import scale_to_integers

N = 6
PERMUTATIONS = np.array(list(permutations(range(N))))
OFF_DIAGONAL = 1 - np.eye(N)
RANDOM = np.random.default_rng(5)
POINTS = RANDOM.uniform(0, 40, (N, 2))
EUCLIDEAN = np.linalg.norm(POINTS[:, None] - POINTS, axis=2)
TRIPS = RANDOM.integers(1, 10, (2, N, N)) * OFF_DIAGONAL
CHAIN = np.diag(RANDOM.uniform(0.1, 1, N - 1), 1)


def compute_all_costs(distances, flows):
    return (flows * distances[PERMUTATIONS[:, :, None], PERMUTATIONS[:, None]]).sum(axis=(1, 2))


def add_penalties(matrix, *penalties):
    matrix = matrix.copy()
    for index, penalty in enumerate(penalties):
        matrix[index, index + 2] = matrix[index + 2, index] = penalty
    return matrix


@pytest.mark.parametrize("penalties", [[999_999_999], [1e12], [1e30], [1e12, 3e12], [1e12 + 0.5, 1e12 + 7]])
@pytest.mark.parametrize("distances", [EUCLIDEAN, EUCLIDEAN.round(1)], ids=["long", "short"])
def test_solve_finds_optimum_beside_penalty_distances(distances, penalties):
    distances = add_penalties(distances, *penalties)
    (run,) = qapbench.solve(Instance(distances=distances, flows=CHAIN), "rots", budget=2000)
    assert run.costs.item() == pytest.approx(compute_all_costs(distances, CHAIN).min(), rel=1e-12)


@pytest.mark.parametrize("penalty_in_flows", [False, True])
def test_solve_minimizes_other_terms_when_penalty_is_unavoidable(penalty_in_flows):
    def create_matrices(penalty):
        matrices = add_penalties(EUCLIDEAN.round(1), penalty), TRIPS[0] / 7
        return matrices[::-1] if penalty_in_flows else matrices

    distances, flows = create_matrices(1e20)
    (run,) = qapbench.solve(Instance(distances=distances, flows=flows), "rots", budget=2000)
    costs = compute_all_costs(*create_matrices(1e6))  # the same order, within float64's precision
    assert costs[(run.permutations == PERMUTATIONS).all(axis=1)] == pytest.approx(costs.min(), rel=1e-12)


@pytest.mark.parametrize(("distance_orders", "flow_orders"), [(13, 1), (1, 13), (7, 7), (9, 9)])
def test_scale_to_integers_bounds_optimality_gap_or_rejects_wide_range(distance_orders, flow_orders):
    accepted_count = 0
    for seed in range(40):
        random = np.random.default_rng(seed)
        distances, flows = (
            10 ** (orders * random.uniform(-0.5, 0.5, (N, N))) * OFF_DIAGONAL
            for orders in (distance_orders, flow_orders)
        )
        flows *= random.random((N, N)) < 0.3  # sparse, so that the optimum avoids the large distances
        try:
            scaled = scale_to_integers(Instance(distances=distances, flows=flows))
        except UserError:
            continue
        accepted_count += 1
        costs = compute_all_costs(distances, flows)
        best_index = compute_all_costs(scaled.instance.distances, scaled.instance.flows[0]).argmin()
        assert costs[best_index] == pytest.approx(costs.min(), rel=2 * scaled.rounding_error)
    assert accepted_count >= (1 if distance_orders + flow_orders > 14 else 30)


@pytest.mark.parametrize("solver", ["moead", "ibea"])
@pytest.mark.parametrize("units", [(1000, 1), (1e-3, 1), (5e5, 1e-3), (2.20462, 1 / 3)])
def test_solve_returns_same_layouts_in_any_units(solver, units):
    expected, actual = (
        qapbench.solve(Instance(distances=EUCLIDEAN, flows=flows), solver, budget=3000)[0]
        for flows in (TRIPS, TRIPS * np.reshape(units, (2, 1, 1)))
    )
    assert len(expected.costs) > 5
    assert actual.permutations.tolist() == expected.permutations.tolist()
    assert actual.costs == pytest.approx(expected.costs * units, rel=1e-12)


def test_solve_returns_same_layouts_in_any_integer_units():
    expected, actual = (
        qapbench.solve(Instance(distances=EUCLIDEAN.round(), flows=flows), "moead", budget=3000)[0]
        for flows in (TRIPS, [TRIPS[0] * 1000, TRIPS[1]])
    )
    assert actual.costs.tolist() == (expected.costs * [1000, 1]).tolist()


def test_measured_run_keeps_objective_in_small_unit():
    flows = TRIPS * np.reshape([5e8, 1e-6], (2, 1, 1))
    instance = Instance(distances=EUCLIDEAN, flows=flows)
    (run,) = qapbench.solve(instance, "nsga2", budget=5000, as_measured=True)
    assert run.costs.min(axis=0) == pytest.approx([compute_all_costs(EUCLIDEAN, f).min() for f in flows])


@pytest.mark.parametrize("seed", [0, 1, 14])
def test_decimal_front_equals_exact_front(seed):
    tenths = np.triu(np.random.default_rng(seed).integers(0, 4, (2, 4, 4)), 1)
    line = np.abs(np.subtract.outer(range(4), range(4)))
    exact = np.unique(
        [oracles.cost(Instance(distances=line, flows=tenths), p) for p in permutations(range(4))], axis=0
    )
    runs = qapbench.solve(Instance(distances=line, flows=tenths / 10), "nsga2", budget=1000, runs=4)
    assert qapbench.solvers.best_of(runs)[1] * 10 == pytest.approx(exact[oracles.non_dominated(exact)])


def test_best_of_treats_rounding_error_as_tie():
    costs = np.array([[0.1 + 0.2, 1.0], [0.3, 2.0], [0.1 + 0.2 - 0.3, 3.0], [0.0, 4.0]])
    run = qapbench.solvers.Run(0, np.zeros((4, 2)), costs, {})
    assert qapbench.solvers.best_of([run])[1][:, 1].tolist() == [3.0, 1.0]


@pytest.mark.parametrize(
    ("distances", "flows", "expected_revision"),
    [
        (EUCLIDEAN.round(), TRIPS, 1),
        (EUCLIDEAN.round(2), TRIPS / 10, 1),
        (EUCLIDEAN, TRIPS / 7, 1),
        (EUCLIDEAN + 1e-17, CHAIN, 1),
        (add_penalties(EUCLIDEAN, 1e12), CHAIN, 2),
        (EUCLIDEAN, TRIPS * np.reshape([5e5, 1e-3], (2, 1, 1)), 2),
    ],
)
def test_scaling_revision_changes_only_where_precision_was_lost(distances, flows, expected_revision):
    assert scale_to_integers(Instance(distances=distances, flows=flows)).revision == expected_revision


@pytest.mark.parametrize(
    ("distance_penalties", "flow_penalties"), [([1e10, 1e20, 1e30, 1e40], []), ([1e18], [1e12])]
)
def test_solve_rejects_range_that_integers_cannot_hold(distance_penalties, flow_penalties):
    distances, flows = add_penalties(EUCLIDEAN, *distance_penalties), add_penalties(CHAIN, *flow_penalties)
    instance = Instance(distances=distances, flows=flows)
    with pytest.raises(UserError, match="too many orders of magnitude"):
        qapbench.solve(instance, "rots", budget=100)
