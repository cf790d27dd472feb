import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qapbench import selectors

FEATURES = pd.DataFrame({"n": np.arange(30.0), "fd": np.arange(30.0)})
# bls is best on the first ten rows, mmas on the next ten, and rots ties with bls on the last ten.
PERFORMANCE = pd.DataFrame(
    np.repeat([[0, 2, 1], [1, 0, 2], [0, 1, 0]], 10, axis=0), columns=["bls", "mmas", "rots"]
)
SINGLE = [
    selectors.SingleLabelForest,
    selectors.Cascade,
    selectors.LandscapeForest,
    selectors.RegressionForests,
    selectors.RegretSelector,
]
SETS = [selectors.PowersetForest, selectors.MultiLabelForest]


def answers(selector, performance=PERFORMANCE):
    selector.fit(FEATURES, performance)
    return [set(np.atleast_1d(answer)) for answer in selector.predict(FEATURES.iloc[[4, 14, 25]])]


@pytest.mark.parametrize(
    ("classifier", "inner"),
    [
        (DummyClassifier(), lambda fitted: fitted),
        (make_pipeline(StandardScaler(), DummyClassifier()), lambda fitted: fitted[-1]),
        (VotingClassifier([("a", DummyClassifier())]), lambda fitted: fitted.estimators_[0]),
        (GridSearchCV(DummyClassifier(), {}, cv=2), lambda fitted: fitted.best_estimator_),
    ],
)
def test_a_tied_instance_shares_its_weight(classifier, inner):
    answers(selectors.ClassifierSelector(classifier))
    assert inner(classifier).class_prior_ == pytest.approx([15 / 30, 10 / 30, 5 / 30])


@pytest.mark.parametrize(
    "classifier", [KNeighborsClassifier(), VotingClassifier([("a", KNeighborsClassifier())])]
)
def test_a_classifier_need_not_take_weights(classifier):
    assert answers(selectors.ClassifierSelector(classifier))[:2] == [{"bls"}, {"mmas"}]


def test_a_classifier_need_not_accept_a_single_class():
    assert (
        answers(selectors.ClassifierSelector(LogisticRegression()), PERFORMANCE * 0 + [1, 1, 0])
        == [{"rots"}] * 3
    )


@pytest.mark.parametrize("kind", SINGLE + SETS)
def test_each_selector_learns_a_clear_pattern_at_any_scale(kind):
    first, second, tied = answers(kind(trees=10), PERFORMANCE * 1e-9)
    assert (first, second) == ({"bls"}, {"mmas"})
    assert tied == {"bls", "rots"} if kind in SETS else tied < {"bls", "rots"}


@pytest.mark.parametrize("kind", SINGLE + SETS)
@pytest.mark.parametrize("values", [{"bls": 1, "rots": 0}, {"rots": 0}, {"mmas": 0}, {"mmas": 0, "bls": 1}])
def test_each_selector_copes_with_a_small_portfolio_in_which_one_solver_always_wins(kind, values):
    assert (
        answers(kind(trees=3), pd.DataFrame(values, index=range(30))) == [{min(values, key=values.get)}] * 3
    )


def test_the_multi_label_forest_falls_back_on_the_likeliest_solver():
    selector, blind = selectors.MultiLabelForest(), FEATURES * 0
    winners = np.repeat([0, 1, 2], [8, 13, 9])  # none has a majority
    selector.fit(blind, pd.DataFrame(1 - np.eye(3)[winners], columns=PERFORMANCE.columns))
    assert selector.predict(blind[:1]) == [["mmas"]]


def test_the_regret_selector_gives_up_small_wins_to_avoid_rare_large_losses():
    performance = pd.DataFrame([[0, 1]] * 24 + [[100, 0]] * 6, columns=["bls", "mmas"])
    choices = []
    for selector in (selectors.SingleLabelForest(10), selectors.RegretSelector(10)):
        selector.fit(FEATURES * 0, performance)
        choices += list(selector.predict(FEATURES[:1] * 0))
    assert choices == ["bls", "mmas"]
    losses = selector.expected_losses(FEATURES[:1] * 0)
    assert losses.iloc[0].tolist() == pytest.approx([(600 - 24) / 30, 0])
