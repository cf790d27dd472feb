"""The selector contract, as code that says what a file breaks. All of it runs in the selector's process."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from qapbench.errors import UserError, blamed_on
from qapbench.files import module_of
from qapbench.scoring.inputs import Fold
from qapbench.selectors import ClassifierSelector


def declarations(path: str, source: bytes) -> dict[str, Any]:
    """What the selector asks for. `feature_groups` and `tracks` are None if it leaves them open."""
    with _running(path, seed=0):
        module, selector = _load(path, source)
        declared = {
            key: getattr(selector, key, getattr(module, key, None)) for key in ("feature_groups", "tracks")
        }
        for key, names in declared.items():
            is_names = isinstance(names, list | tuple | Set) and all(isinstance(name, str) for name in names)
            if names is not None and not is_names:
                raise UserError(f"{key} must be a list of names, not {names!r}")
            declared[key] = None if names is None else sorted(map(str, names))
        matrices = getattr(selector, "matrices", getattr(module, "matrices", False)) is True
        if matrices and not hasattr(module, "Selector"):
            raise UserError("a plain classifier cannot take matrices; define `class Selector`")
        return declared | {"matrices": matrices}


def choose(path: str, source: bytes, fold: Fold, instances: list[list] | None, seed: int) -> list[list[bool]]:
    """Train a new selector on `fold`, and return its choices as a (test rows, solvers) mask.

    `instances` holds the training and the test instances, if it asked for them.
    """
    solvers, rows = list(fold.performance.columns), len(fold.test_features)
    training, test = ([part] for part in instances) if instances else ([], [])
    with _running(path, seed):
        _, selector = _load(path, source)
        selector.fit(fold.features, fold.performance, *training)
        answers = selector.predict(fold.test_features, *test)
        answers = list(answers) if isinstance(answers, Iterator) else answers
    code = getattr(selector.predict, "__code__", None)
    with blamed_on(f"{path}, line {code.co_firstlineno}" if code and code.co_filename == path else path):
        return as_mask(answers, solvers, rows).tolist()


def as_mask(predictions: Any, solvers: Sequence[str], rows: int) -> np.ndarray:
    """Check what `predict` returned, and turn it into a (rows, solvers) mask."""
    if not isinstance(predictions, Iterable) or isinstance(predictions, str | Mapping | Set | pd.DataFrame):
        raise UserError(
            f"predict must return a list with an answer per row, not {type(predictions).__name__}"
        )
    answers = list(predictions)
    if len(answers) != rows:
        raise UserError(f"predict returned {len(answers)} answers for {rows} rows")
    mask = np.zeros((rows, len(solvers)), dtype=bool)
    for row, answer in enumerate(answers):
        is_collection = isinstance(answer, Iterable) and not isinstance(answer, str | Mapping)
        names = list(answer) if is_collection else [answer]
        if not names:
            raise UserError("predict returned an empty collection; every row needs at least one solver")
        for name in names:
            if not isinstance(name, str) or name not in solvers:
                shown = name.item() if isinstance(name, np.generic) else name
                raise UserError(f"predict returned {shown!r}, but the solvers are {', '.join(solvers)}")
            mask[row, solvers.index(name)] = True
    return mask


def _load(path: str, source: bytes) -> tuple[ModuleType, Any]:
    module = module_of("submission", path, source)
    plain = getattr(module, "selector", None)
    custom: Callable[[], Any] | None = getattr(module, "Selector", None)
    if custom is not None:
        if plain is not None and type(plain) is not custom:
            raise UserError("it defines both `selector` and `Selector`; keep one")
        selector = custom() if plain is None else plain
        if missing := [name for name in ("fit", "predict") if not callable(getattr(selector, name, None))]:
            raise UserError(f"Selector has no method {' or '.join(missing)}")
        return module, selector
    if plain is None:
        raise UserError("it must define `selector = <a scikit-learn classifier>` or `class Selector`")
    if isinstance(plain, type):
        raise UserError(f"`selector` is a class; write `selector = {plain.__name__}()`")
    if not hasattr(plain, "__sklearn_tags__") or not is_classifier(plain):
        raise UserError(
            f"`selector` must be a scikit-learn classifier, which {type(plain).__name__} is not; "
            "for anything else define `class Selector`"
        )
    return module, ClassifierSelector(plain)


@contextmanager
def _running(path: str, seed: int) -> Iterator[None]:
    """Seed the global generators, and report a failure with its line in the file."""
    random.seed(seed)
    np.random.seed(seed)  # which scikit-learn draws from when random_state is None
    with blamed_on(path), joblib.parallel_config(backend="sequential"):  # other processes have other seeds
        yield
