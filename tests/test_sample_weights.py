import numpy as np
import pandas as pd
import pytest
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from qapbench.selectors import ClassifierSelector

FEATURES = pd.DataFrame({"n": np.arange(30.0)})
# bls is best on ten rows, mmas on ten, and rots ties with bls on ten: 40 rows with a total weight of 30.
PERFORMANCE = pd.DataFrame(
    np.repeat([[0, 2, 1], [1, 0, 2], [0, 1, 0]], 10, axis=0), columns=["bls", "mmas", "rots"]
)
WEIGHTED_PRIOR = [15 / 30, 10 / 30, 5 / 30]


class IntegerClassifier(ClassifierMixin, BaseEstimator):
    """Like XGBoost, accepts only the labels 0 to k - 1. Predicts the heaviest one."""

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        if self.classes_.tolist() != list(range(len(self.classes_))):
            raise ValueError(f"invalid classes {self.classes_}")
        self.totals_ = np.bincount(y, sample_weight)
        return self

    def predict(self, X):
        return np.full(len(X), self.totals_.argmax())


def fit_selector(classifier, performance=PERFORMANCE):
    selector = ClassifierSelector(classifier)
    selector.fit(FEATURES, performance)
    return selector


def scale(classifier):
    return make_pipeline(StandardScaler(), classifier)


def vote(*classifiers):
    return VotingClassifier([(f"member{index}", member) for index, member in enumerate(classifiers)])


@pytest.mark.parametrize("is_routing_enabled", [False, True])
@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (scale, lambda model: model[-1]),
        (lambda inner: vote(scale(inner)), lambda model: model.estimators_[0][-1]),
        (lambda inner: vote(vote(scale(inner))), lambda model: model.estimators_[0].estimators_[0][-1]),
        (
            lambda inner: vote(inner, KNeighborsClassifier(), scale(AdaBoostClassifier(n_estimators=2))),
            lambda model: model.estimators_[0],
        ),
        (
            lambda inner: vote(inner, RidgeClassifierCV(), BaggingClassifier(KNeighborsClassifier(), 2)),
            lambda model: model.estimators_[0],
        ),
        (
            lambda inner: StackingClassifier([("a", scale(inner))], cv=2),
            lambda model: model.estimators_[0][-1],
        ),
        (
            lambda inner: StackingClassifier([("a", KNeighborsClassifier())], scale(inner), cv=2),
            lambda model: model.final_estimator_[-1],
        ),
        (
            lambda inner: scale(CalibratedClassifierCV(scale(inner), cv=2, ensemble=False)),
            lambda model: model[-1].calibrated_classifiers_[0].estimator[-1],
        ),
        (
            lambda inner: GridSearchCV(
                Pipeline([("select", SelectKBest(k=1)), ("model", KNeighborsClassifier())]),
                {"model": [inner]},
                cv=2,
            ),
            lambda model: model.best_estimator_[-1],
        ),
    ],
)
def test_tie_weights_reach_nested_classifier(wrap, unwrap, is_routing_enabled):
    with config_context(enable_metadata_routing=is_routing_enabled):
        selector = fit_selector(wrap(DummyClassifier()))
        assert get_config()["enable_metadata_routing"] == is_routing_enabled
        assert set(selector.predict(FEATURES)) <= set(PERFORMANCE)
    assert unwrap(selector.classifier).class_prior_ == pytest.approx(WEIGHTED_PRIOR)


def test_tie_weights_reach_one_vs_rest_classifier():
    model = fit_selector(OneVsRestClassifier(DummyClassifier())).classifier
    assert [binary.class_prior_[1] for binary in model.estimators_] == pytest.approx(WEIGHTED_PRIOR)


def test_tie_weights_reach_classifier_without_routing_support():
    expected = fit_selector(AdaBoostClassifier(n_estimators=1)).classifier
    nested = fit_selector(vote(scale(AdaBoostClassifier(n_estimators=1)))).classifier.estimators_[0][-1]
    assert nested.estimator_errors_ == pytest.approx(expected.estimator_errors_)
    assert expected.estimators_[0].tree_.value[0, 0] == pytest.approx(WEIGHTED_PRIOR)


@pytest.mark.parametrize("scoring", [None, "accuracy", make_scorer(accuracy_score)])
@pytest.mark.parametrize("wrap", [scale, vote, lambda inner: scale(vote(inner))])
def test_tie_weights_reach_search_scorer(wrap, scoring):
    """With three-way ties on the last ten rows, the unweighted accuracy would be 20 of 50."""
    performance = PERFORMANCE.copy()
    performance[20:] = 0
    rows = np.arange(50)
    search = GridSearchCV(wrap(DummyClassifier()), {}, scoring=scoring, cv=[(rows, rows)])
    assert fit_selector(search, performance).classifier.best_score_ == pytest.approx((10 + 10 / 3) / 30)


def test_explicit_requests_are_kept():
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        fit_selector(make_pipeline(scaler, inner := DummyClassifier().set_fit_request(sample_weight=False)))
    assert scaler.mean_ == pytest.approx([14.5])
    assert inner.class_prior_ == pytest.approx([20 / 40, 10 / 40, 10 / 40])


def test_integer_classifier_predicts_solver_names():
    performance = PERFORMANCE.set_axis(["rots", "mmas", "bma"], axis=1).assign(bls=9)  # bls is never best
    selector = fit_selector(scale(IntegerClassifier()), performance)
    assert list(selector.predict(FEATURES[:2])) == ["rots", "rots"]
    assert selector.classifier[-1].totals_.tolist() == [5, 10, 15]


def test_class_weight_can_refer_to_solver_names():
    selector = fit_selector(LogisticRegression(class_weight={"bls": 1, "mmas": 1e6, "rots": 1}))
    assert list(selector.predict(FEATURES[25:26])) == ["mmas"]
