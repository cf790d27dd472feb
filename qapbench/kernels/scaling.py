"""Scaling an instance to integers, on which a search accumulates no rounding error."""

import math
from typing import NamedTuple

import numpy as np

from qapbench.errors import UserError
from qapbench.instance import Instance
from qapbench.limits import MAX_INTEGER_COST

# Rounding errors are relative to a matrix's `reference_entry`.
_NEGLIGIBLE_ERROR, _MAX_POWER_OF_TEN_ERROR, _MAX_ERROR = 1e-6, 1e-3, 0.05
_RESOLUTION = 1e-12  # the finest relative difference that is told apart from floating-point residue
_INTEGER_TOLERANCE = 1e-14  # relative
_MAX_DENOMINATOR = 10**5
# A penalty, such as the distance 1e12 for "no route", is an entry above a gap of at least this ratio.
_MIN_PENALTY_GAP = 1e3
_GAP_LIMITS = (math.inf, *(10.0**exponent for exponent in range(12, 5, -1)))


class ScaledInstance(NamedTuple):
    """An integer instance that ranks permutations as the original does, up to `rounding_error`."""

    instance: Instance
    cost_units: np.ndarray  # (m,) the original cost per unit of each scaled cost
    rounding_error: float = (
        0.0  # a bound on a cost's relative error per matrix; infinite if an entry became 0
    )
    revision: int = 1  # of the method used: stored records are keyed by it


class _MatrixProfile(NamedTuple):
    """What the choice of a unit needs to know about one matrix."""

    magnitudes: np.ndarray  # the distinct absolute entries, ascending, without zero and residue
    counts: np.ndarray  # of each magnitude
    regular_count: int  # the magnitudes from this index on are penalties
    reference_entry: float  # by `_compute_reference_entry`, without penalties and the diagonal

    def narrow_gaps(self, gap_limit: float) -> np.ndarray:
        """Return `magnitudes`, with each penalty at most `gap_limit` times the next smaller magnitude."""
        excess = np.maximum(self.magnitudes[1:] / self.magnitudes[:-1] / gap_limit, 1)
        excess[: self.regular_count - 1] = 1
        return self.magnitudes / np.cumprod(np.append(1, excess))


def scale_to_integers(instance: Instance) -> ScaledInstance:
    """Scale a decimal instance for the benchmark's solvers and features. An integer one is unchanged.

    Powers of ten (revision 1) keep the objectives in one unit, which MOEA/D is sensitive to. Where they lose
    precision that a unit per matrix retains, that is used instead (revision 2).

    Raises:
        UserError: if the entries span more orders of magnitude than 53 bits can hold.
    """
    if instance.is_integer:
        return ScaledInstance(instance, np.ones(instance.m))
    profiles = _profile_matrices(instance)
    by_powers = _scale_by_powers_of_ten(instance, profiles)
    if by_powers.rounding_error <= _NEGLIGIBLE_ERROR:
        return by_powers
    by_matrix = _scale_each_matrix(instance, profiles)
    if by_powers.rounding_error <= min(10 * by_matrix.rounding_error, _MAX_POWER_OF_TEN_ERROR):
        return by_powers
    return _balance_objectives(by_matrix)


def normalize_units(instance: Instance) -> Instance:
    """Return an integer instance that is the same in whatever unit each matrix of `instance` is given.

    The objectives' spreads are within a factor of 2 of each other, as far as the limit on costs allows.
    """
    if not instance.is_integer:
        return _balance_objectives(_scale_each_matrix(instance, _profile_matrices(instance))).instance
    distances, *flows = (
        matrix // max(np.gcd.reduce(matrix, axis=None), 1) for matrix in _list_matrices(instance)
    )
    reduced = Instance(distances=distances, flows=flows, name=instance.name)
    return _balance_objectives(ScaledInstance(reduced, np.ones(instance.m))).instance


def _list_matrices(instance: Instance) -> list[np.ndarray]:
    return [instance.distances, *instance.flows]


def _profile_matrices(instance: Instance) -> list[_MatrixProfile]:
    histograms, regular_entries = [], []
    for matrix in map(np.abs, _list_matrices(instance)):
        is_nonzero = matrix > _RESOLUTION * min(matrix.max(), 1)
        magnitudes, counts = np.unique(matrix[is_nonzero] if is_nonzero.any() else [1.0], return_counts=True)
        # Gaps below the median magnitude separate negligible entries from regular ones, not penalties.
        gap_ends = np.flatnonzero(magnitudes[1:] >= _MIN_PENALTY_GAP * magnitudes[:-1]) + 1
        regular_count = int(gap_ends[2 * gap_ends >= len(magnitudes)].min(initial=len(magnitudes)))
        histograms.append((magnitudes, counts, regular_count))
        is_regular = is_nonzero & (matrix <= magnitudes[regular_count - 1]) & ~np.eye(instance.n, dtype=bool)
        regular_entries.append(np.sort(matrix[is_regular]) if is_regular.any() else magnitudes[:1])
    distances, *flows = regular_entries
    reference_entries = [
        min(_compute_reference_entry(distances, entries) for entries in flows),
        *(_compute_reference_entry(entries, distances) for entries in flows),
    ]
    return [
        _MatrixProfile(*histogram, reference_entry)
        for histogram, reference_entry in zip(histograms, reference_entries, strict=True)
    ]


def _compute_reference_entry(entries: np.ndarray, partners: np.ndarray) -> float:
    """Compute r such that an error of e in each of `entries` changes a cost by at most the fraction e / r.

    A good permutation multiplies large entries by the other matrix's zeros and small entries, so r can be far
    below the mean entry. It is the least possible cost over the greatest possible sum of partners.

    Args:
        entries: the nonzero entries of one matrix, ascending.
        partners: those of the matrix that it is multiplied by, ascending.
    """
    term_count = min(len(entries), len(partners))
    weights = partners[:term_count][::-1] / partners[-term_count:].sum()
    return float(max(entries[:term_count] @ weights, entries[0]))


def _is_integral(values: np.ndarray) -> np.ndarray:
    return np.abs(values - np.round(values)) <= _INTEGER_TOLERANCE * np.abs(np.round(values))


def _find_decimal_exponent(values: np.ndarray) -> int:
    """Find the smallest power of ten that makes `values` integers, or gives the largest one 13 digits."""
    magnitude = int(np.log10(max(np.abs(values).max(), 1e-290)))
    for exponent in range(min(0, -magnitude), 12 - magnitude):
        if _is_integral(values * 10.0**exponent).all():
            return exponent
    return 12 - magnitude


def _scale_by_powers_of_ten(instance: Instance, profiles: list[_MatrixProfile]) -> ScaledInstance:
    """Use one power for all flows and one for the distances, dropping digits from the larger side."""
    sides = [instance.flows, instance.distances]
    exponents = [_find_decimal_exponent(side) for side in sides]
    while True:
        flows, distances = (np.round(side * 10.0**e) for side, e in zip(sides, exponents, strict=True))
        largest = [np.abs(flows).max(), np.abs(distances).max()]
        if max(np.abs(flows).sum(axis=(1, 2)).max(), 1) * max(largest[1], 1) <= MAX_INTEGER_COST:
            break
        exponents[int(np.argmax(largest))] -= 1
    errors = []
    for profile, exponent in zip(profiles, [exponents[1], *[exponents[0]] * instance.m], strict=True):
        scaled = profile.magnitudes * 10.0**exponent
        error = np.abs(scaled - np.round(scaled)).max() / (profile.reference_entry * 10.0**exponent)
        errors.append(error if np.round(scaled[0]) else math.inf)
    rounded = Instance(distances=distances, flows=flows, name=instance.name)
    return ScaledInstance(rounded, np.full(instance.m, 10.0 ** -sum(exponents)), max(errors))


def _find_common_divisor(profile: _MatrixProfile) -> float:
    """Find the largest number of which all entries are multiples; failing that, a negligible one."""
    values = profile.magnitudes[profile.magnitudes * _NEGLIGIBLE_ERROR <= profile.reference_entry]
    scale = 10.0 ** _find_decimal_exponent(values)
    if _is_integral(values * scale).all():
        return float(np.gcd.reduce(np.round(values * scale).astype(np.int64)) / scale)
    # The entries may still be multiples of a long decimal, as shares of a total are.
    denominators = np.arange(1, _MAX_DENOMINATOR + 1)
    ratios = values / values[0]
    while denominators.size:
        fractional = ratios[~_is_integral(ratios * denominators[0])]
        if not fractional.size:
            return float(values[0] / denominators[0])
        denominators = denominators[_is_integral(fractional[0] * denominators)]
    return profile.reference_entry * _RESOLUTION


def _choose_units(
    profiles: list[_MatrixProfile], divisors: np.ndarray, gap_limit: float
) -> tuple[np.ndarray, float]:
    """Divide the range of integer costs between distances and flows so that the largest error is least.

    Returns:
        The (1 + m,) units of the distances and of each flow matrix, and that error. A matrix whose unit is
        its entry of `divisors` has no error.
    """
    reference_entries = np.array([profile.reference_entry for profile in profiles])
    max_distance = profiles[0].narrow_gaps(gap_limit)[-1]
    flow_totals = np.array([profile.narrow_gaps(gap_limit) @ profile.counts for profile in profiles[1:]])
    distance_units = divisors[0] * 2.0 ** np.arange(64)[:, None]  # (candidates, 1)
    # Rounding up at most doubles a total, given that the error stays below _MAX_ERROR.
    max_flow_totals = MAX_INTEGER_COST / 2 / np.ceil(max_distance / distance_units)
    units = np.hstack([distance_units, np.maximum(divisors[1:], flow_totals / max_flow_totals)])
    errors = np.where(units > divisors, units / 2 / reference_entries, 0).max(axis=1)
    return units[errors.argmin()], float(errors.min())


def _scale_each_matrix(instance: Instance, profiles: list[_MatrixProfile]) -> ScaledInstance:
    """Give each matrix its own unit, and lower penalties as far as the other entries' precision requires.

    A lowered penalty is still a million times the next smaller entry or more, so it is avoided all the same.
    """
    divisors = np.array([_find_common_divisor(profile) for profile in profiles])
    for gap_limit in _GAP_LIMITS:
        units, error = _choose_units(profiles, divisors, gap_limit)
        if error <= _NEGLIGIBLE_ERROR:
            break
    is_lowered = [profile.narrow_gaps(gap_limit)[-1] < profile.magnitudes[-1] for profile in profiles]
    # Lowering both a distance and a flow would change which of the two penalties weighs more.
    if error > _MAX_ERROR or (is_lowered[0] and any(is_lowered[1:])):
        ranges = ", ".join(f"{p.magnitudes[0]:.3g} to {p.magnitudes[-1]:.3g}" for p in profiles)
        raise UserError(
            f"the nonzero distances and flows ({ranges}) span too many orders of magnitude to be searched "
            "in 53-bit integers; lower the largest entries"
        )
    matrices = []
    for matrix, profile, unit in zip(_list_matrices(instance), profiles, units, strict=True):
        # No entry becomes 0, since it may be multiplied by a penalty. Index 0 is for zero and residue.
        integers = np.append(0, np.maximum(np.round(profile.narrow_gaps(gap_limit) / unit), 1))
        indices = np.searchsorted(profile.magnitudes, np.abs(matrix), side="right")
        matrices.append(np.sign(matrix) * integers[indices])
    rounded = Instance(distances=matrices[0], flows=matrices[1:], name=instance.name)
    return ScaledInstance(rounded, units[0] * units[1:], error, revision=2)


def _balance_objectives(scaled: ScaledInstance) -> ScaledInstance:
    """Multiply each flow matrix by the integer that brings its standard deviation up to the largest one."""
    distances, flows = scaled.instance.distances, scaled.instance.flows
    spreads = flows[:, ~np.eye(len(distances), dtype=bool)].std(axis=1)
    ratios = np.divide(spreads.max(), spreads, out=np.ones_like(spreads), where=spreads > 0)
    cost_bounds = np.maximum(np.abs(flows).sum(axis=(1, 2)), 1) * max(np.abs(distances).max(), 1)
    factors = np.clip(ratios, 1, np.maximum(MAX_INTEGER_COST // cost_bounds, 1)).astype(np.int64)
    balanced = Instance(distances=distances, flows=flows * factors[:, None, None], name=scaled.instance.name)
    return scaled._replace(instance=balanced, cost_units=scaled.cost_units / factors)
