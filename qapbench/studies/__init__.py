"""The analyses of the two studies, redone on the published dataset with the leaderboard's selectors."""
