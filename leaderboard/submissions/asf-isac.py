"""asf's ISAC: g-means clusters of the standardised features, each with its best solver."""

from asf.selectors import ISAC, SelectorPipeline
from sklearn.preprocessing import StandardScaler

from qapbench.selectors.asf import AsfSelector


class Selector(AsfSelector):
    def __init__(self):
        super().__init__(SelectorPipeline(ISAC(random_state=0), preprocessor=StandardScaler()))
