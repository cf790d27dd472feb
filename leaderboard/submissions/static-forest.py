"""The forest of my_selector.py, on the static features, which cost nothing."""

from sklearn.ensemble import RandomForestClassifier

feature_groups = ["static"]
selector = RandomForestClassifier(min_samples_leaf=2)
