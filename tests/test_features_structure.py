from itertools import permutations

import numpy as np
import oracles
import pytest

import qapbench
from qapbench import Instance
from qapbench.generators import grid, uniform
from qapbench.scoring.matrices import relabelled


def structure(instance):
    values = qapbench.extract_features(instance, groups=["structure"])
    return {name.removeprefix("structure_"): value for name, value in values.items()}


@pytest.mark.parametrize("m", [1, 3])
def test_units_and_numbering_do_not_matter(m):
    instance = oracles.random_instance(1, 9, m)
    rescaled = Instance(distances=instance.distances * 0.37, flows=instance.flows * 1000)
    assert None not in structure(instance).values()
    assert structure(relabelled(rescaled)) == pytest.approx(structure(instance))


def test_the_matrices_of_a_qap_can_trade_places():
    instance = grid(n=12, seed=1)
    assert structure(Instance(distances=instance.flows[0], flows=instance.distances)) == pytest.approx(
        structure(instance)
    )


def test_the_moments_are_those_of_all_permutations():
    instance = oracles.random_instance(2, 6)
    costs = np.array([oracles.cost(instance, np.array(p))[0] for p in permutations(range(6))])
    values, unit = structure(instance), 6 * costs.std()
    assert values["spread"] == pytest.approx(costs.std() / costs.mean())
    assert costs.mean() + unit * values["above"] == pytest.approx(instance.reference_point[0])
    mirrored = Instance(distances=instance.distances, flows=-instance.flows)
    assert costs.mean() - unit * values["below"] == pytest.approx(-mirrored.reference_point[0])


def test_hubs_rank_and_triangles_are_those_of_a_least_squares_fit():
    instance = oracles.random_instance(4, 7, 2)
    rows, columns = np.nonzero(1 - np.eye(7))
    terms, cells = np.hstack([np.eye(7)[rows], np.eye(7)[columns]]), instance.distances[rows, columns]
    left = np.zeros((7, 7))
    left[rows, columns] = cells - terms @ np.linalg.lstsq(terms, cells)[0]
    values, squares = structure(instance), np.linalg.svd(left)[1] ** 2
    assert values["distance_hubs"] == pytest.approx(1 - left[rows, columns].var() / cells.var())
    assert values["distance_rank"] == pytest.approx(squares.sum() ** 2 / (squares**2).sum() / 7)
    assert values["distance_triangles"] == pytest.approx(
        np.trace(left @ left.T @ left.T) / squares.sum() ** 1.5
    )
    additive = structure(Instance(distances=np.add.outer(range(7), range(7)), flows=instance.flows))
    assert (additive["distance_hubs"], additive["distance_rank"]) == (pytest.approx(1), None)


def test_geometry_shows_in_the_shape():
    geometric, random = structure(grid(n=49, seed=1)), structure(uniform(n=49, seed=1))
    assert geometric["distance_rank"] < 0.1 < 0.4 < random["distance_rank"]
    assert geometric["distance_triangles"] < -0.4 < -0.1 < random["distance_triangles"]
    assert geometric["distance_hubs"] > 3 * random["distance_hubs"]


@pytest.mark.parametrize(("sign", "agreement"), [(1, 1), (-1, 0)])
def test_two_flows_that_agree_or_oppose_are_one_objective(sign, agreement):
    one = oracles.random_instance(3, 8)
    values = structure(Instance(distances=one.distances, flows=[one.flows[0], sign * one.flows[0]]))
    names = "least_correlation", "most_correlation", "objectives", "agreement", "least_eigenvalue"
    assert [values[name] for name in names] == pytest.approx([sign, sign, 1, agreement, 0], abs=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("n", "m"), [(2, 1), (2, 2), (5, 1), (5, 2)])
def test_what_a_constant_matrix_leaves_undefined_is_null(n, m):
    values = structure(Instance(distances=np.arange(n * n).reshape(n, n), flows=np.zeros((m, n, n))))
    assert values["spread"] is None
    assert all(value is None or np.isfinite(value) for value in values.values())
