"""The exact rank-sum test, and its users."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
import synthetic
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu, rankdata

from qapbench import comparison
from qapbench.dataset.publish import publish
from qapbench.dataset.read import read_track
from qapbench.dataset.significance import compute_rank_sum_p_value
from qapbench.studies import multi_label

SAMPLES = st.lists(st.integers(0, 4), min_size=1, max_size=6).map(np.array)


@given(SAMPLES, SAMPLES)
def test_p_value_equals_enumeration(first, second):
    ranks = rankdata([*first, *second])
    sums = np.array([sum(subset) for subset in combinations(ranks, len(first))])
    expected = min(1, 2 * min((sums <= sums[0]).mean(), (sums >= sums[0]).mean()))
    assert compute_rank_sum_p_value(first, second) == pytest.approx(expected)


def test_p_value_equals_scipy_without_ties():
    first, second = np.random.default_rng(0).normal(size=(2, 30)) + np.array([[0.7], [0]])
    expected = mannwhitneyu(first, second, method="exact").pvalue
    assert compute_rank_sum_p_value(first, second) == pytest.approx(expected)


def test_p_value_of_large_tied_samples_matches_hypergeometric_probability():
    first, second = np.r_[0, np.ones(29)], np.ones(400)
    assert compute_rank_sum_p_value(first, second) == pytest.approx(2 * 30 / 430, abs=0.015)


@pytest.mark.parametrize(("own", "is_beaten"), [([1, 0], False), ([0], False), ([0, 0], True)])
def test_import_runs_claims_significance_only_from_exact_test(tmp_path, own, is_beaten):
    """All 30 runs of each solver tie on instance 1. One run below them has the one-sided p-value 2/32."""
    data = read_track(tmp_path, publish(tmp_path, {"qap": synthetic.measured("qap", 2, runs=30)}), "qap")
    entry = SimpleNamespace(hash=data.instances.set_index("name").loc["qap0001", "hash"])
    row = comparison._compared(data, entry, "mine", 1000, np.array(own) * 100_000.0)
    assert (row["beats"], row["beaten_by"]) == ([], data.solvers * is_beaten)


def test_dantas_study_needs_four_runs_for_significance():
    # The smallest two-sided p-values are 2/20 and 2/70.
    outcomes = [multi_label._compare(np.arange(count), np.arange(count) + 9) for count in (3, 4)]
    assert outcomes == ["equivalent", "better"]
