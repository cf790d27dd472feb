import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest

from qapbench import corpus
from qapbench.errors import UserError
from qapbench.generators import (
    GENERATORS,
    drezner,
    grid,
    known_optimum,
    make,
    read_design,
    real_like,
    uniform,
)
from qapbench.params import Params

ROOT = Path(__file__).parents[1]
MODELS = {"uniform": "tai50a", "real-like": "tai50b", "grid": "tho40", "drezner": "dre42"}


def off_diagonal(matrix):
    return matrix[~np.eye(len(matrix), dtype=bool)]


@pytest.mark.parametrize("generator", GENERATORS)
def test_the_seed_decides_the_instance(generator):
    first, again, other = (make(generator, {"n": 12, "seed": seed}) for seed in (1, 1, 2))
    assert first == again != other
    for instance in (first, make(generator, {"n": 2})):
        matrices = np.array([instance.distances, *instance.flows])
        assert instance.is_integer
        assert matrices.min() == 0 == np.einsum("kii", matrices).max()
        assert (instance.distances == instance.distances.T).all()
    assert (first.flows[0] == first.flows[0].T).all() == (generator != "real-like")


@pytest.mark.parametrize("n", [2, 5, 6, 7, 8])
def test_enumeration_finds_the_planted_optimum(n):
    every = np.array(list(itertools.permutations(range(n))))
    for seed, aspect in enumerate([1, 2, 10]):
        instance = drezner(n=n, seed=seed, aspect=aspect, max_distance=2 + 4 * seed)
        costs = (instance.flows[0] * instance.distances[every[:, :, None], every[:, None]]).sum((1, 2))
        assert costs.min() == known_optimum("drezner", instance) > 0


def test_the_planted_optimum_is_hidden_and_needs_distances_above_one():
    instance = drezner(n=30)
    assert (instance.flows * instance.distances).sum() > 3 * known_optimum("drezner", instance)
    with pytest.raises(UserError, match="max_distance"):
        drezner(n=5, max_distance=1)


def test_uniform_covers_both_ends():
    instance = uniform(n=30, max_distance=3, max_flow=5)
    assert set(off_diagonal(instance.distances)) == set(range(4))
    assert set(off_diagonal(instance.flows[0])) == set(range(6))


def test_grid_has_the_asked_shape_sparsity_and_skew():
    assert grid(n=7, aspect=2).distances[0].tolist() == [0, 1, 2, 3, 1, 2, 3]
    even, skewed = (off_diagonal(grid(n=41, sparsity=0.75, skew=skew).flows[0]) for skew in (1, 4))
    assert (even == 0).mean() == (skewed == 0).mean() == 0.75
    assert set(even) == set(range(11))
    assert skewed.mean() < 0.6 * even.mean()


def test_real_like_has_clusters_and_log_uniform_flows():
    instance = real_like(n=100, min_exponent=-6, max_exponent=4, spread=10**5, cluster_radius=10)
    assert (off_diagonal(instance.flows[0]) == 0).mean() == pytest.approx(0.6, abs=0.02)
    assert (off_diagonal(instance.flows[0]) >= 1000).mean() == pytest.approx(0.1, abs=0.01)
    distances = off_diagonal(instance.distances)
    assert (distances < 25).mean() == pytest.approx(0.06, abs=0.02)
    assert np.median(distances) > 10**4


def test_families_join_their_models_group_and_only_drezner_claims_an_optimum(tmp_path):
    shutil.copytree(ROOT / "generators", tmp_path / "generators")
    track = {"solvers": [], "runs": 1, "budget": 1, "feature_groups": {}}
    selection = {"generated": dict.fromkeys(MODELS, 3)}
    params = Params(instances={"qap": selection}, tracks={"qap": track}, scenarios={})
    groups = {entry.name: entry.group for entry in corpus.catalogue(ROOT)}
    listed = corpus.entries(tmp_path, params, "qap")
    assert len(listed) == 12
    for entry in listed:
        assert entry.group == groups[MODELS[entry.family]]
        planted = (entry.load().flows.sum(), True) if entry.family == "drezner" else (None, None)
        assert (entry.best_known, entry.optimal) == planted


def statistics(distances, flows):
    """The share of zero flows, and each matrix's coefficient of variation."""
    distances, flows = off_diagonal(distances), off_diagonal(flows)
    return [(flows == 0).mean(), flows.std() / flows.mean(), distances.std() / distances.mean()]


@pytest.mark.parametrize("family", MODELS)
def test_the_public_model_lies_within_the_family(family, shared, tmp_path, monkeypatch):
    monkeypatch.setenv("QAPBENCH_MIRROR", str(shared / "mirror"))
    monkeypatch.setenv("QAPBENCH_CACHE", str(tmp_path))
    model = corpus.select(corpus.catalogue(ROOT), [MODELS[family]])[0].load()
    matrices = [model.distances, model.flows[0]]
    # The files of tai-b and tho hold the physical distances first.
    public = statistics(*(matrices[::-1] if family in ("real-like", "grid") else matrices))
    instances = [
        make(row.generator, row.parameters) for row in read_design(ROOT / f"generators/{family}.yaml")
    ]
    ours = np.array([statistics(instance.distances, instance.flows[0]) for instance in instances])
    assert (ours.min(axis=0) <= public).all()
    assert (public <= ours.max(axis=0)).all()
