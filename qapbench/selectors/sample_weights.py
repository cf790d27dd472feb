"""Fit a scikit-learn classifier with sample weights, at whatever depth its models are nested.

Meta-estimators forward weights reliably only through metadata routing, so `fit_with_weights` enables it and
sets the requests that the user left unset.
"""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

# These may have a `sample_weight` parameter, but without routing it does not reach a nested pipeline.
_FORWARDING_TYPES = (CalibratedClassifierCV, StackingClassifier, VotingClassifier)


def fit_with_weights(classifier: Any, features: Any, labels: np.ndarray, weights: np.ndarray) -> None:
    """Fit `classifier` in place. Each nested classifier and scorer that accepts `weights` receives them.

    Transformers are fitted unweighted. A request that was set with `set_fit_request` is kept.
    """
    if not _is_router(classifier):
        _fit_without_routing(type(classifier), classifier, features, labels, weights)
        return
    with config_context(enable_metadata_routing=True):
        _request_weights(classifier)
        is_requested = get_routing_for_object(classifier).consumes("fit", ["sample_weight"])
        classifier.fit(features, labels, **({"sample_weight": weights} if is_requested else {}))


def _is_router(estimator: Any) -> bool:
    """Whether weights must be routed through `estimator` to the estimators inside it."""
    if isinstance(estimator, _FORWARDING_TYPES):
        return True
    has_own_routing = hasattr(estimator, "get_metadata_routing") and not _has_default_routing(estimator)
    return has_own_routing and not has_fit_parameter(estimator, "sample_weight")


def _has_default_routing(estimator: Any) -> bool:
    """Whether `estimator` is a plain consumer, whose requests `set_fit_request` sets."""
    return getattr(type(estimator), "get_metadata_routing", None) is BaseEstimator.get_metadata_routing


def _fit_without_routing(cls: Any, estimator: Any, features: Any, labels: Any, weights: Any) -> Any:
    """Call `cls.fit`, with `weights` if it has a parameter for them."""
    is_weighted = weights is not None and has_fit_parameter(cls, "sample_weight")
    with config_context(enable_metadata_routing=False):
        return cls.fit(estimator, features, labels, **({"sample_weight": weights} if is_weighted else {}))


def _request_weights(value: Any) -> None:
    """Set the `sample_weight` requests in `value`: an estimator, a list of steps or a parameter grid."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _request_weights(item)
    elif isinstance(value, type) or not (hasattr(value, "fit") and hasattr(value, "get_params")):
        return
    elif _is_router(value):
        _request_router_weights(value)
    else:
        _request_consumer_weights(value)


def _request_router_weights(router: Any) -> None:
    """Set the requests of `router` itself, of its scorers and of the estimators in its parameters."""
    parameters = router.get_params(deep=False)
    _request_weights(parameters)
    if has_fit_parameter(router, "sample_weight"):
        router.set_fit_request(sample_weight=True)
    if {"scoring", "estimator"} <= parameters.keys():
        router.scoring = _make_weighted_scoring(router.scoring or _get_default_scoring(router.estimator))


def _get_default_scoring(estimator: Any) -> Any:
    """Get a scoring that equals `estimator.score`, which under routing fails for some pipelines."""
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    is_library_score = getattr(getattr(estimator, "score", None), "__module__", "").startswith("sklearn.")
    if is_library_score and is_classifier(estimator) and not hasattr(estimator, "scoring"):
        return "accuracy"
    return _score_without_routing


def _score_without_routing(estimator: Any, features: Any, labels: Any) -> float:
    with config_context(enable_metadata_routing=False):
        return estimator.score(features, labels)


def _request_consumer_weights(estimator: Any) -> None:
    """Request weights for `estimator` if it is a classifier, and decline them otherwise."""
    is_weighted = hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)
    has_parameter = has_fit_parameter(estimator, "sample_weight")
    if has_parameter and _has_default_routing(estimator):
        _set_default_request(estimator, "fit", is_weighted)
    elif has_parameter or is_weighted:
        estimator.__class__ = _make_consumer_class(type(estimator), is_weighted)


def _set_default_request(consumer: Any, method: str, is_weighted: bool) -> None:
    """Set the request of `method` to `is_weighted`, if it accepts `sample_weight` and has no request yet."""
    if getattr(get_routing_for_object(consumer), method).requests.get("sample_weight", False) is None:
        getattr(consumer, f"set_{method}_request")(sample_weight=is_weighted)


def _make_weighted_scoring(scoring: Any) -> Any:
    """Convert a search's `scoring` parameter to scorers that request weights."""
    if isinstance(scoring, list | tuple | set):
        return {name: _make_weighted_scoring(name) for name in scoring}
    if isinstance(scoring, dict):
        return {name: _make_weighted_scoring(scorer) for name, scorer in scoring.items()}
    if isinstance(scoring, str):
        return get_scorer(scoring).set_score_request(sample_weight=True)
    if hasattr(scoring, "set_score_request"):
        _set_default_request(scoring, "score", True)
    return scoring


def _make_consumer_class(base: type, is_weighted: bool) -> type:
    """Subclass an estimator that routing would reject, such as AdaBoost or one without `sample_weight`.

    Unlike a wrapper, a subclass keeps the parameter names that a search's grid refers to.
    """

    def fit(self: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return _fit_without_routing(base, self, X, y, sample_weight)

    def get_metadata_routing(self: Any) -> MetadataRequest:
        request = MetadataRequest(owner=base.__name__)
        request.fit.add_request(param="sample_weight", alias=is_weighted)
        return request

    return type(base.__name__, (base,), {"fit": fit, "get_metadata_routing": get_metadata_routing})
