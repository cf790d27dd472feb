"""An example adapter: a selector of the Algorithm Selection Framework (the `asf` package) on the board."""

from typing import Any

import pandas as pd


class AsfSelector:
    """asf answers with a schedule per instance, whose first solver is the choice."""

    def __init__(self, selector: Any) -> None:
        self.selector = selector

    def fit(self, features: pd.DataFrame, performance: pd.DataFrame) -> None:
        self.selector.fit(features, performance)

    def predict(self, features: pd.DataFrame) -> list[str]:
        schedules = self.selector.predict(features)
        return [schedules[row][0][0] for row in features.index]
