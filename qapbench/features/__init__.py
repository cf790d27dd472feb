"""Instance features, in named groups that each have a cost."""

from qapbench.features.api import GROUPS, extract_features, find_group, sample_group

__all__ = ["GROUPS", "extract_features", "find_group", "sample_group"]
