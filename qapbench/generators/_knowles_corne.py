"""The mQAP generator of Knowles and Corne, draw for draw."""

import math
import re
from array import array
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import numpy as np
from pydantic import BeforeValidator, Field

from qapbench.errors import UserError
from qapbench.generators._checked import Count, Exponent, Extent, Seed, Share, Size, checked
from qapbench.generators._park_miller import PERIOD, Stream, seed_after
from qapbench.generators._parts import clustered_distances, log_uniform, symmetric
from qapbench.instance import Instance
from qapbench.limits import MAX_OBJECTIVES

Rule = Literal["gaussian", "linear", "linear-reflected-at-zero"]
Objectives = Annotated[int, Field(ge=1, le=MAX_OBJECTIVES)]
if TYPE_CHECKING:
    Correlations = float | Sequence[float]
else:  # validated as a list alone, so that a bad value gets one message
    Correlations = Annotated[
        list[Annotated[float, Field(ge=-1, le=1)]], BeforeValidator(lambda value: np.ravel(value).tolist())
    ]


@checked
def knowles_corne(
    *,
    n: Size,
    m: Objectives = 2,
    correlation: Correlations = 0.0,
    kind: Literal["uni", "rl"] = "uni",
    seed: Seed = 23453464,
    max_distance: Count = 100,
    max_flow: Count = 100,
    overlap: Share = 1.0,
    min_exponent: Exponent = -5,
    max_exponent: Exponent = 5,
    spread: Extent = 0,
    cluster_size: Count = 1,
    cluster_radius: Extent = 100,
    rule: Rule = "gaussian",
) -> Instance:
    """A symmetric mQAP instance, equal to the one that the original program makes from these parameters.

    Args:
        correlation: ties each further flow to the first; one value, or m - 1. It is not Pearson's r.
        kind: "uni" has uniform entries; "rl" (real-like) has points in the plane and log-uniform flows.
        max_distance, max_flow: the largest entries of "uni".
        overlap: for "rl", the chance that a further flow follows the first. Otherwise one of the two is 0.
        min_exponent, max_exponent: for "rl", a flow is floor(10^x) with x between them (A and B in a header).
        spread, cluster_size, cluster_radius: for "rl", the clusters of points (M, K and m in a header).
        rule: how a correlated value is drawn. The linear rules made the real-like KC20 and KC30 instances.

    >>> knowles_corne(n=10, m=2, correlation=0.8, seed=289073914)
    Instance(name='kc-n10-m2-uni', n=10, m=2)
    """
    correlations = _per_flow(correlation, m)
    if rule == "gaussian" and _stretch(n, correlations) > PERIOD:
        raise UserError("a correlation this close to 1 or -1 needs more draws than the generator has")
    stream, cells = Stream(seed), n * (n - 1)
    if kind == "uni":
        distances = _mirrored(1 + np.floor(max_distance * stream.take(cells)), n)
        flows = 1 + np.floor(max_flow * _flow_values(stream, cells, correlations, rule))
    else:
        distances = clustered_distances(stream.draw, n, spread, cluster_size, cluster_radius)
        # The value that becomes a flow of 1; equal exponents are refused below.
        unit = min_exponent / (min_exponent - max_exponent or 1)
        values = _flow_values(stream, cells, correlations, rule, overlap, unit)
        flows = log_uniform(values, min_exponent, max_exponent)
    return Instance(distances=distances, flows=_mirrored(flows, n), name=f"kc-n{n}-m{m}-{kind}")


def _per_flow(correlation: Sequence[float] | float, m: int) -> list[float]:
    given = np.atleast_1d(correlation).tolist()
    if len(given) not in (1, m - 1):
        raise UserError(f"m = {m} takes one correlation or {m - 1}, not {len(given)}")
    return given * (m - 1) if len(given) == 1 else given


def _sigma(correlation: float) -> float:
    return 1 - math.sqrt(abs(correlation))


def _flow_values(
    stream: Stream,
    cells: int,
    correlations: list[float],
    rule: Rule,
    overlap: float | None = None,
    unit: float = 0.0,
) -> np.ndarray:
    """(m, cells) the uniform value behind each flow; -inf stands for a flow that is set to 0.

    How many draws a cell takes depends on their values, so the cells cannot be computed side by side.
    """
    draw, near, values = stream.draw, stream.near, array("d")
    further = [
        (abs(c), _sigma(c), c < 0 or (c == 0 and rule == "linear-reflected-at-zero")) for c in correlations
    ]
    for _ in range(cells):
        first = draw()
        values.append(first)
        for strength, sigma, reflected in further:
            if overlap is not None and draw() > overlap:
                values.append(-math.inf if first >= unit else unit + (1 - unit) * draw())
                continue
            noise = draw()  # the Gaussian rule discards it
            if rule != "gaussian":
                partner = strength * first + (1 - strength) * noise
            elif strength == 0:
                partner = draw()
            else:
                partner = near(first, sigma) if sigma else first
            values.append(1 - partner if reflected else partner)
    return np.frombuffer(values).reshape(cells, -1).T


def _mirrored(values: np.ndarray, n: int) -> np.ndarray:
    """(..., n, n) from (..., n(n - 1)) off-diagonal cells in row order; a pair keeps its later value."""
    matrices = np.zeros((*values.shape[:-1], n, n))
    matrices[..., ~np.eye(n, dtype=bool)] = values
    return symmetric(matrices)


def _stretch(n: int, correlations: list[float]) -> int:
    """About twice the draws that an instance takes. Changing this changes the seeds of every design."""
    per_cell = 2 + sum(6 + math.ceil(1.6 / sigma) if (sigma := _sigma(c)) else 3 for c in correlations)
    return max(n, 10) ** 2 * per_cell


@checked
def _stretch_of(*, n: Size, m: Objectives = 2, correlation: Correlations = 0.0, **_: Any) -> int:
    return _stretch(n, _per_flow(correlation, m))


def disjoint_seeds(first: int, rows: Sequence[Mapping[str, Any]]) -> list[int]:
    """A seed per row of parameters, such that each instance has a stretch of the stream to itself.

    The stream is one short cycle, so among 1,000 random seeds many instances would repeat each other's draws.
    """
    starts = np.cumsum([0, *(_stretch_of(**row) for row in rows)]).tolist()
    if starts.pop() > PERIOD:
        raise UserError("these instances need more draws than the generator has; use fewer or smaller ones")
    return [seed_after(first, start) for start in starts]


_UNIFORM_KEYS = {"max_distances": "max_distance", "flows": "max_flow"}
_REAL_LIKE_KEYS = {
    "overlap": "overlap",
    "A": "min_exponent",
    "B": "max_exponent",
    "M": "spread",
    "K": "cluster_size",
    "m": "cluster_radius",
}


def header_parameters(header: str, published: Instance) -> dict[str, Any]:
    """The arguments of `knowles_corne` that regenerate `published`, from the first line of its file.

    No header states the rule, so each is tried.
    """
    pairs = re.findall(r"([A-Za-z_]+)(?: ?\d+ *=|[ :=])\s*=?\s*(-?[\d.]+)", header)
    stated = {key: float(value) if "." in value else int(value) for key, value in pairs}
    kind = "rl" if "overlap" in stated else "uni"
    names = {"facilities": "n", "objectives": "m", "seed": "seed"}
    names |= _REAL_LIKE_KEYS if kind == "rl" else _UNIFORM_KEYS
    if missing := [key for key in names if key not in stated]:
        raise UserError(f"not the header of a Knowles-Corne generator: it lacks {', '.join(missing)}")
    correlations = [float(value) for key, value in pairs if key == "correlation"]
    correlation = correlations[0] if len(set(correlations)) == 1 else correlations
    parameters: dict[str, Any] = {name: stated[key] for key, name in names.items()}
    parameters |= {"kind": kind, "correlation": correlation or 0.0}
    for rule in get_args(Rule):
        if knowles_corne(**parameters, rule=rule) == published:
            return parameters | {"rule": rule}
    raise UserError(f"the parameters in the header of {published.name} do not give its matrices")
