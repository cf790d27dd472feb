import numpy as np
import pytest

from qapbench.scoring import board, ties


def rank_losses(losses):
    entries = [
        {"selector": f"entry-{index}", "kind": "fixed", "hvrd": row.mean(), "losses": " ".join(map(str, row))}
        for index, row in enumerate(np.array(losses, dtype=float))
    ]
    return board.ranked("scenario", entries)


def test_tie_groups_are_consecutive_when_last_entry_is_erratic():
    base = np.random.default_rng(0).uniform(0, 100, 60)
    rows = rank_losses([base, base + 0.5, base + np.resize([50, -48], 60)])
    assert [row["tie_group"] for row in rows] == [1, 2, 2]
    assert rows[0]["p_value"] is None
    assert rows[1]["p_value"] < 0.05 < rows[2]["p_value"]


def test_adjust_holm_matches_worked_example():
    adjusted = ties.adjust_holm(np.array([0.01, 0.04, 0.03, 0.005, 0.6, 0.7]))
    assert adjusted == pytest.approx([0.05, 0.12, 0.12, 0.03, 1, 1])


def test_p_value_is_adjusted_for_the_number_of_entries():
    """A loss on each of six units has the exact two-sided p-value 2/64."""
    losses = np.arange(3)[:, None] * np.ones(6)
    assert [(row["tie_group"], row["p_value"]) for row in rank_losses(losses[:2])] == [(1, None), (2, 2 / 64)]
    assert [(row["tie_group"], row["p_value"]) for row in rank_losses(losses)[1:]] == [
        (2, 4 / 64),
        (3, 4 / 64),
    ]


def test_single_entry_has_no_p_value():
    assert [(row["tie_group"], row["p_value"]) for row in rank_losses([[1, 2]])] == [(1, None)]
