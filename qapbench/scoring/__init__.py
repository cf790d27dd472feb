"""Scoring selectors: the contract, its isolation, the metrics and the leaderboard."""
