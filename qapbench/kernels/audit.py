"""Checking a solution file's costs against the kernel's."""

from typing import Literal, NamedTuple

import numpy as np

from qapbench.formats import Solutions
from qapbench.instance import Instance
from qapbench.kernels.api import cost


class Verdict(NamedTuple):
    """One solution's true costs. If the stated costs are its inverse's, it is replaced by that."""

    permutation: list[int]
    costs: list[float]
    stated: list[float] | None
    status: Literal["unstated", "agrees", "inverse", "differs"]


def audit(instance: Instance, solutions: Solutions) -> list[Verdict]:
    """A verdict per solution. Integer costs must agree exactly, and decimal ones to nine digits."""
    written, stated = solutions.permutations, solutions.stated_costs
    costs = cost(instance, written)
    if stated is None:
        return [
            Verdict(p, c, None, "unstated") for p, c in zip(written.tolist(), costs.tolist(), strict=True)
        ]
    inverses = np.argsort(written)
    inverse_costs = cost(instance, inverses)
    tolerance = 0 if instance.is_integer else 1e-9
    agrees, inverse_agrees = (np.isclose(c, stated, tolerance, 0).all(axis=1) for c in (costs, inverse_costs))
    return [
        Verdict(inverses[i].tolist(), inverse_costs[i].tolist(), stated[i].tolist(), "inverse")
        if inverse_agrees[i] and not agrees[i]
        else Verdict(
            written[i].tolist(), costs[i].tolist(), stated[i].tolist(), "agrees" if agrees[i] else "differs"
        )
        for i in range(len(written))
    ]
