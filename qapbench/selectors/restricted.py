"""A selector that is shown only some of the features."""

from collections.abc import Callable
from typing import Any

import pandas as pd


class Restricted:
    """`keep` picks from the features' names. It keeps a paper's selector to that paper's features."""

    def __init__(self, selector: Any, keep: Callable[[pd.Index], list[str]]) -> None:
        self.selector, self.keep = selector, keep

    def fit(self, features: pd.DataFrame, performance: pd.DataFrame) -> None:
        self.selector.fit(features[self.keep(features.columns)], performance)

    def predict(self, features: pd.DataFrame) -> Any:
        return self.selector.predict(features[self.keep(features.columns)])
