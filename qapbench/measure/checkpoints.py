"""The budgets at which a run records its quality, and those that get runs of their own."""

from collections.abc import Iterable

# Below each scenario's budget, so that a selector can be scored on what its features leave.
PER_MILLE_LESS = (0, 1, 2, 5, 10, 20, 30, 40, 50, 70, 100, 150, 200, 300, 400, 500)
MIN_LOGARITHMIC_BUDGET = 10  # moves per facility


def checkpoint_grid(budget: int, scenario_budgets: Iterable[int], *, first: int) -> tuple[int, ...]:
    """1, 2 and 5 times each power of ten from `first` on, fine steps below each scenario, and `budget`."""
    logarithmic = {digit * 10**power for digit in (1, 2, 5) for power in range(len(str(budget)))}
    fine = {scenario * (1000 - less) // 1000 for scenario in scenario_budgets for less in PER_MILLE_LESS}
    return tuple(sorted({budget, *(point for point in logarithmic | fine if first <= point < budget)}))


def list_stored_budgets(budget: int, scenario_budgets: Iterable[int], *, first: int) -> tuple[int, ...]:
    """The budgets at which a budget-dependent solver is run. Each is also in `checkpoint_grid`.

    They are 1, 2 and 5 times each power of ten from `first` or 10 on, each scenario's budget and half of it,
    and `budget`.
    """
    logarithmic = checkpoint_grid(budget, [], first=max(first, MIN_LOGARITHMIC_BUDGET))
    scenario_points = {scenario // divisor for scenario in scenario_budgets for divisor in (1, 2)}
    return tuple(sorted({*logarithmic, *(point for point in scenario_points if first <= point < budget)}))
