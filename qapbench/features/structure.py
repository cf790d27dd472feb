"""qapbench's own features: the shape of each matrix, and moments of the cost. None evaluates a solution.

Each is the same whatever the matrices' units, and however the facilities and the locations are numbered.
"""

import numpy as np

from qapbench.features.autocorrelation import landscape_variances
from qapbench.features.group import Group, Sample, Values
from qapbench.features.static import flow_correlations
from qapbench.features.statistics import mean, unless_rounding
from qapbench.instance import Instance


def structure(instance: Instance, seed: int) -> Sample:
    """Values that are per flow matrix are averaged over the objectives."""
    flows = _averaged([_shape(matrix) for matrix in instance.flows])
    distances = _shape(instance.distances)
    # A QAP's matrices can trade places, and files disagree on which comes first.
    if instance.m == 1 and _roughness(distances) > _roughness(flows):
        flows, distances = distances, flows
    values = {
        **{f"flow_{name}": value for name, value in flows.items()},
        **{f"distance_{name}": value for name, value in distances.items()},
        **_averaged([_moments(matrix, instance.distances) for matrix in instance.flows]),
    }
    return Sample(values | (_conflict(instance) if instance.m > 1 else {}), cost=0)


def _shape(matrix: np.ndarray) -> Values:
    n, off_diagonal = len(matrix), ~np.eye(len(matrix), dtype=bool)
    cells = matrix[off_diagonal].astype(float)
    counts = np.unique(cells, return_counts=True)[1]
    values: Values = {"mode": float(counts.max() / len(cells)), "levels": len(counts) / len(cells)}
    values |= dict.fromkeys(("variation", "skewness", "hubs", "rank", "triangles"))
    if len(counts) == 1:
        return values
    scaled = matrix / np.abs(cells).mean()
    variation = scaled[off_diagonal].std()
    standard = (scaled - scaled[off_diagonal].mean()) / variation * off_diagonal
    inner = _without_hubs(standard) * off_diagonal
    left, gram = (inner**2).sum(), inner @ inner.T
    values |= {
        "variation": float(variation),
        "skewness": float((standard**3).sum() / len(cells)),
        "hubs": float(1 - left / len(cells)),
    }
    if unless_rounding(left, len(cells)):
        values["rank"] = float(left**2 / (gram**2).sum() / n)
        values["triangles"] = float((gram * inner).sum() / left**1.5)
    return values


def _without_hubs(centred: np.ndarray) -> np.ndarray:
    """What a least-squares fit of a term per row and per column leaves of the entries off the diagonal."""
    n, rows, columns = len(centred), centred.sum(axis=1), centred.sum(axis=0)
    if n == 2:
        return np.zeros((2, 2))
    return centred - (((n - 1) * rows + columns)[:, None] + (n - 1) * columns + rows) / (n * (n - 2))


def _roughness(shape: Values) -> list[float]:
    """Variation decides, and the other values break a tie."""
    return [round(shape[name] or 0, 9) for name in ("variation", *shape)]


def _moments(flows: np.ndarray, distances: np.ndarray) -> Values:
    """Where the rearrangement bounds lie from the mean cost of all permutations, in standard deviations."""
    variances = landscape_variances(flows, distances)
    if not variances.any():
        return dict.fromkeys(("spread", "linear", "below", "above"))
    n, deviation, diagonal = len(flows), np.sqrt(variances.sum()), np.eye(len(flows), dtype=bool)
    average = below = above = 0.0
    for cells in (diagonal, ~diagonal):
        first, second = (np.sort(matrix[cells]).astype(float) for matrix in (flows, distances))
        average += first.sum() * second.mean()
        first, second = first - first.mean(), second - second.mean()
        below, above = below - (first * second[::-1]).sum(), above + (first * second).sum()
    return {
        "spread": float(deviation / abs(average)) if average else None,
        "linear": float(variances[0] / variances.sum()),
        "below": float(below / deviation / n),
        "above": float(above / deviation / n),
    }


def _conflict(instance: Instance) -> Values:
    """What the matrix of correlations between the flows says about the objectives."""
    m, pairs = instance.m, np.array(flow_correlations(instance), dtype=float)
    matrix = np.eye(m)
    matrix[np.triu_indices(m, 1)] = pairs
    names = ("least_correlation", "most_correlation", "objectives", "agreement", "least_eigenvalue")
    if np.isnan(pairs).any():
        return dict.fromkeys(names)
    eigenvalues = np.linalg.eigvalsh(matrix, "U")
    effective, agreement = m**2 / (eigenvalues**2).sum(), (m + 2 * pairs.sum()) / m**2
    values = pairs.min(), pairs.max(), effective, agreement, eigenvalues[0]
    return dict(zip(names, map(float, values), strict=True))


def _averaged(samples: list[Values]) -> Values:
    return {name: mean(sample[name] for sample in samples) for name in samples[0]}


GROUP = Group("structure", "Each matrix's shape, and moments of the cost", 2, structure, prefix="structure_")
