"""The exact rank-sum test, which holds its level for tied values and for few runs."""

import numpy as np
from scipy.stats import PermutationMethod, mannwhitneyu, rankdata

MAX_EXACT_PAIRS = 10_000  # of one run from each sample: the exact distribution costs their square
RESAMPLE_COUNT = 9999


def compute_rank_sum_p_value(first: np.ndarray, second: np.ndarray) -> float:
    """The two-sided Mann-Whitney p-value of two (runs,) samples: twice the smaller tail probability.

    SciPy's exact method ignores ties, and its normal approximation understates p for small tied samples. This
    uses the permutation distribution: all of it up to `MAX_EXACT_PAIRS`, and seeded resamples beyond.
    """
    smaller, larger = sorted([first, second], key=len)
    if len(smaller) * len(larger) > MAX_EXACT_PAIRS:
        method = PermutationMethod(RESAMPLE_COUNT, batch=100, rng=np.random.default_rng(0))
        return float(mannwhitneyu(smaller, larger, method=method).pvalue)
    doubled_ranks = (2 * rankdata(np.concatenate([smaller, larger]))).astype(int)  # midranks end in .0 or .5
    counts = _count_subsets_by_sum(doubled_ranks, len(smaller))
    observed = doubled_ranks[: len(smaller)].sum()
    return float(min(1, 2 * min(counts[: observed + 1].sum(), counts[observed:].sum()) / counts.sum()))


def _count_subsets_by_sum(values: np.ndarray, subset_size: int) -> np.ndarray:
    """Element s is the number of subsets of `subset_size` positive integer `values` whose sum is s."""
    values = np.sort(values)
    counts = np.zeros((subset_size + 1, values[-subset_size:].sum() + 1))  # (size, sum)
    counts[0, 0] = 1
    for value in values:
        width = min(value * (subset_size - 1) + 1, counts.shape[1] - value)  # larger sums have no subset yet
        counts[1:, value : value + width] += counts[:-1, :width].copy()
    return counts[-1]


def compare_samples(first: np.ndarray, second: np.ndarray, level: float) -> int:
    """1 if `first` is significantly higher than `second` at `level`, -1 if it is lower, and otherwise 0."""
    direction = int(np.sign(np.sign(first[:, None] - second).sum()))
    return direction if direction and compute_rank_sum_p_value(first, second) < level else 0
