"""A random forest on the static features."""

# Copy this file, change it, and run: qapbench submit my_selector.py [--dry-run]
# The file's name and the first line of its docstring go on the leaderboard.

from sklearn.ensemble import RandomForestClassifier

# Any scikit-learn classifier will do. It learns to name the best solver.
selector = RandomForestClassifier(min_samples_leaf=2)

# Optional. Without it you see every group that a scenario offers, and pay for them from the solver's budget.
feature_groups = ["static"]

# Modules and weights from this folder, and the raw matrices: see qapbench's docs/selectors.md.
# For full control, define this class in place of `selector`:
#
# class Selector:
#     def fit(self, features, performance):  # DataFrames; a column of hvrd per solver, lower is better
#         self.solver = performance.mean().idxmin()
#
#     def predict(self, features):  # per row, a solver's name or a non-empty collection of names
#         return [self.solver] * len(features)
