"""Which entries of a ranking the data cannot tell apart."""

import numpy as np

LEVEL = 0.05
FLIPS = 4096


def sign_patterns(units: int) -> np.ndarray:
    """(patterns, units) of 1 and -1: all that there are, or else the identity and a seeded sample."""
    if 2**units <= FLIPS:
        bits = np.arange(2**units)[:, None] >> np.arange(units) & 1
    else:
        packed = np.frombuffer(np.random.RandomState(0).bytes(FLIPS * units // 8), np.uint8)
        bits = np.unpackbits(packed).reshape(FLIPS, units).astype(int)
        bits[0] = 0
    return 1 - 2.0 * bits


def p_values(differences: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """(entries,) two-sided paired permutation tests that the sums of (entries, units) differences are 0."""
    sums = np.abs(differences @ signs.T)
    return (sums >= sums[:, :1] * (1 - 1e-9)).mean(axis=1)


def adjust_holm(raw_p_values: np.ndarray) -> np.ndarray:
    """Adjust p-values by Holm's step-down method, which bounds the family-wise error rate."""
    order = np.argsort(raw_p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(raw_p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def compute_leader_p_values(losses: np.ndarray) -> np.ndarray:
    """Test each later row of (entries, units) `losses` against row 0: (entries - 1,) Holm-adjusted values."""
    return adjust_holm(p_values(losses[1:] - losses[0], sign_patterns(losses.shape[1])))


def tie_groups(losses: np.ndarray) -> list[int]:
    """Number the groups of (entries, units) losses that are sorted best first, from 1.

    A group is consecutive. It ends before the first entry whose unadjusted p-value against the group's leader
    is below `LEVEL`, and that entry leads the next group.
    """
    signs = sign_patterns(losses.shape[1])
    groups: list[int] = []
    while (leader := len(groups)) < len(losses):
        is_worse = p_values(losses[leader + 1 :] - losses[leader], signs) < LEVEL
        group_size = 1 + int(np.append(is_worse, True).argmax())
        groups += [max(groups, default=0) + 1] * group_size
    return groups
