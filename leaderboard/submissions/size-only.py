"""A random forest on n and m alone."""

from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

feature_groups = ["static"]
selector = make_pipeline(
    ColumnTransformer([("size", "passthrough", make_column_selector("^[nm]$"))]),
    RandomForestClassifier(random_state=0),
)
