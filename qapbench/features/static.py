"""Features read straight off the matrices."""

from itertools import combinations

import numpy as np

from qapbench.features.group import Group, Sample, Values
from qapbench.features.statistics import correlation, mean
from qapbench.instance import Instance


def qap_static(instance: Instance, seed: int) -> Sample:
    """The seven features of Dantas (2019), under his names.

    He calls the second matrix of a QAPLIB file "flow", and that is `instance.distances`.
    """
    return Sample({"n": instance.n, **_matrix_features([instance.distances], instance.flows[0])}, cost=0)


def mqap_static(instance: Instance, seed: int) -> Sample:
    """The same, averaged over the flow matrices; and their mean pairwise correlation off the diagonal."""
    values = {
        "n": instance.n,
        "m": instance.m,
        **_matrix_features(list(instance.flows), instance.distances),
        "flow_correlation": mean(flow_correlations(instance)),
    }
    return Sample(values, cost=0)


def flow_correlations(instance: Instance) -> list[float | None]:
    """Pearson's r off the diagonal, for each pair of flow matrices."""
    off_diagonal = instance.flows[:, ~np.eye(instance.n, dtype=bool)]
    return [correlation(*pair) for pair in combinations(off_diagonal, 2)]


def _matrix_features(f_matrices: list[np.ndarray], d_matrix: np.ndarray) -> Values:
    values: Values = {}
    for suffix, measure in (("d", _dominance), ("sp", _sparsity), ("as", _asymmetry)):
        values[f"f{suffix}"], values[f"d{suffix}"] = mean(map(measure, f_matrices)), measure(d_matrix)
    return values


def _dominance(matrix: np.ndarray) -> float | None:
    return float(100 * matrix.std(ddof=1) / matrix.mean()) if matrix.mean() else None


def _sparsity(matrix: np.ndarray) -> float:
    return float((matrix == 0).mean())


def _asymmetry(matrix: np.ndarray) -> float:
    return float((matrix != matrix.T).sum() / (matrix.size - len(matrix)))


QAP = Group("static", "Size, and each matrix's dominance, sparsity and asymmetry", 2, qap_static)
MQAP = Group("static", "Size, objectives, matrix statistics and the flows' correlation", 2, mqap_static)
