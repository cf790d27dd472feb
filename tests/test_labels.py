from collections import Counter

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

from qapbench.corpus import catalogue
from qapbench.dataset import folds, labels


def test_hvrd_of_one_objective_is_the_cost_above_the_best_over_the_reference_above_the_best():
    reference, cost = 1000.0, np.array([[[200.0, 220.0], [240.0, 280.0]]])
    hvrd = labels.mean_hvrd(reference - cost, np.array([reference - 200]))
    assert hvrd.tolist() == [[10 / 800, 60 / 800]]


def test_all_solvers_tie_on_a_degenerate_instance():
    hypervolume = np.zeros((1, 3, 20))
    assert labels.mean_hvrd(hypervolume, np.zeros(1)).tolist() == [[0, 0, 0]]
    assert labels.statistical_rank(hypervolume).tolist() == [[0, 0, 0]]


@given(st.lists(st.floats(0, 1e50), min_size=2, max_size=30), st.randoms())
def test_the_same_runs_in_another_order_tie(values, random):
    hypervolume = np.array([[values, random.sample(values, len(values))]])
    assert labels.best(labels.mean_hvrd(hypervolume, np.array([1e50]))).all()


def test_different_runs_with_equal_totals_tie_and_one_unit_breaks_the_tie():
    top = 4_837_585_174.0
    hypervolume = top - np.array([[[1, 2, 4], [0, 0, 7], [0, 1, 7]]])
    assert labels.best(labels.mean_hvrd(hypervolume, np.array([top]))).tolist() == [[True, True, False]]


def test_rank_agrees_with_a_test_per_instance_and_pair():
    rng = np.random.default_rng(0)
    hypervolume = rng.normal(size=(40, 3, 8)) + rng.uniform(0, 3, size=(40, 3, 1))
    hypervolume[::2] = hypervolume[::2].round()  # ties, which must not change the test on the other rows
    expected = [
        [sum(mannwhitneyu(a, b, alternative="greater").pvalue < 0.05 / 3 / 2 for a in row) for b in row]
        for row in hypervolume
    ]
    assert labels.statistical_rank(hypervolume).tolist() == expected
    assert set(np.ravel(expected)) == {0, 1, 2}


@pytest.mark.parametrize(("runs", "rank"), [(4, [0, 0, 0]), (5, [2, 1, 0])])
def test_bonferroni_needs_five_runs_to_separate_three_solvers(runs, rank):
    # The least two-sided p is 2 / C(2 runs, runs): 0.029 and 0.008, against 0.05 / 3.
    assert labels.statistical_rank(np.arange(3.0 * runs).reshape(1, 3, runs)).tolist() == [rank]


def test_every_ten_rows_of_a_design_fill_the_folds_without_following_the_row_number():
    dealt = np.array([folds.random_fold("", "knowles-corne", row) for row in range(1000)]).reshape(100, 10)
    assert (np.sort(dealt) == np.arange(10)).all()
    assert len(set(dealt[:, 0])) == 10


def test_published_folds_do_not_move():
    assert [folds.random_fold("", "knowles-corne", row) for row in range(10)] == [
        2,
        0,
        5,
        4,
        9,
        7,
        6,
        3,
        8,
        1,
    ]
    assert folds.random_fold("0" * 64, "nug", None) == 1


def test_public_instances_spread_over_the_folds_and_their_groups_are_in_the_table():
    public = [entry for entry in catalogue(ROOT) if entry.track == "qap"]
    sizes = Counter(folds.random_fold(entry.hash, entry.family, None) for entry in public)
    assert len(sizes) == 10
    assert max(sizes.values()) < 2 * len(public) / 10
    assert {entry.group for entry in public} <= set(folds.GROUP_FOLDS)
    assert set(folds.GROUP_FOLDS.values()) == set(range(10))
