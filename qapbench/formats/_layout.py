"""Named facilities to place at named locations, from separate flow and distance tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from qapbench.errors import UserError, located
from qapbench.formats._figures import is_word
from qapbench.formats._matrix import Matrix, read_matrices
from qapbench.instance import Instance, check_size
from qapbench.matrix_labels import match_names


class Site(NamedTuple):
    """An instance with its names. Each spare location has a nameless last facility with no flows."""

    instance: Instance
    facilities: list[str]
    locations: list[str]
    objectives: list[str]  # the name of each cost
    notes: tuple[str, ...] = ()  # how the tables were read, where a user may want to know

    @classmethod
    def numbered(cls, instance: Instance) -> Self:
        """`instance` with the names 1 to n."""
        return cls(instance, _numbers(instance.n), _numbers(instance.n), _cost_names([""] * instance.m))

    def layout(self, permutation: np.ndarray) -> dict[str, str]:
        """The location of each facility."""
        return {name: self.locations[permutation[i]] for i, name in enumerate(self.facilities)}


def read_site(*, flows: str | Path | Sequence[str | Path], distances: str | Path) -> Site:
    """Read CSV, xlsx or .npy matrices, with or without names, or from-to lists.

    "plant.xlsx:Flows" picks a sheet.

    Args:
        flows: a table between facilities, or one per objective. An empty cell is 0.
        distances: a table between at least as many locations. One triangle is enough.
    """
    sources = [flows] if isinstance(flows, str | Path) else flows
    check_size(2, len(sources))
    tables = [matrix for source in sources for matrix in read_matrices(source)]
    floor, *further = read_matrices(distances, is_distance=True)
    if further:
        raise UserError(f"{distances}: it must hold one matrix of distances, not {1 + len(further)}")
    first, n = tables[0], len(floor.values)
    count = len(first.values)
    check_size(n, len(tables))
    if count > n:
        raise UserError(f"{first.source} has {count} facilities, but {distances} has only {n} locations")
    with located(distances):
        lengths, locations = _completed(floor), floor.names or _numbers(n)
    if first.names and set(first.names) == set(locations):
        order, locations = match_names(first.names, locations, "", ""), first.names
        lengths = lengths[np.ix_(order, order)]
    aligned = [np.nan_to_num(_aligned(table, first)) for table in tables]
    halves = [table.source for table in tables if _is_triangle(np.isnan(table.values))]
    if halves and not np.array_equal(lengths, lengths.T):
        raise UserError(
            f"{halves[0]} fills one triangle, but the distances differ by direction; "
            "fill the other triangle too, with zeros if nothing flows that way"
        )
    notes = [f"{source} fills one triangle, so each flow is counted once" for source in halves]
    notes += [f"{table.source}: {table.note}" for table in tables if table.note]
    notes += [
        f"{table.source}: the numbers {table.names[0]}, {table.names[1]}, ... on the edge are read as names"
        for table in (*tables, floor)
        if table.names and not any(map(is_word, table.names))
    ]
    return Site(
        Instance(distances=lengths, flows=aligned, name=first.label),
        first.names or _numbers(count),
        locations,
        _cost_names([table.label for table in tables]),
        tuple(notes),
    )


def _numbers(count: int) -> list[str]:
    return [str(number + 1) for number in range(count)]


def _cost_names(labels: list[str]) -> list[str]:
    if len(labels) == 1:
        return ["cost"]
    distinct = len(set(labels)) == len(labels) and "".join(labels).isprintable()
    return [f"cost {label}" for label in (labels if distinct else _numbers(len(labels)))]


def _is_triangle(absent: np.ndarray) -> bool:
    """Whether everything on one side of the diagonal is absent, but not everything on the other."""
    above = np.triu_indices(len(absent), 1)
    return absent[above].all() != absent.T[above].all()


def _aligned(table: Matrix, first: Matrix) -> np.ndarray:
    """`table` in the order of the facilities of `first`."""
    if table.names and first.names:
        order = match_names(first.names, table.names, first.source, table.source)
        return table.values[np.ix_(order, order)]
    if table.names or first.names:
        raise UserError(
            f"only one of {first.source} and {table.source} names its facilities; name them in both"
        )
    if len(table.values) != len(first.values):
        raise UserError(
            f"{first.source} has {len(first.values)} facilities, but {table.source} has {len(table.values)}"
        )
    return table.values


def _completed(distances: Matrix) -> np.ndarray:
    """The distances with 0 on an empty diagonal, and mirrored if each pair of locations is given once."""
    values = distances.values.copy()
    np.fill_diagonal(values, np.nan_to_num(values.diagonal()))
    empty = np.isnan(values)
    if (empty != empty.T).sum() == values.size - len(values):
        return np.where(empty, values.T, values)
    for row, column in [*np.argwhere(empty & empty.T)[:1], *np.argwhere(empty)[:1]]:
        raise UserError(
            f"{distances.place(row, column)} is empty; give every distance, or exactly one triangle"
        )
    if len(values) > 2 and _is_triangle(values == 0):
        raise UserError("one triangle holds only zeros; fill it in, or leave it empty to mirror the other")
    return values
