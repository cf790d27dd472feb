"""Family files: ranges of a generator's parameters, sampled by a sliced Latin hypercube."""

import hashlib
import math
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field, FiniteFloat, PositiveInt, model_validator

from qapbench.errors import UserError, located
from qapbench.files import Strict, read_yaml
from qapbench.generators._checked import Seed
from qapbench.generators._knowles_corne import disjoint_seeds

MAX_ROWS = 100_000


class Range(Strict):
    """The values of one parameter. Both ends of `integers` are included."""

    integers: tuple[int, int] | None = None
    reals: tuple[FiniteFloat, FiniteFloat] | None = None
    choices: Annotated[list[Any], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if [self.integers, self.reals, self.choices].count(None) != 2:
            raise ValueError("give exactly one of integers, reals and choices")
        if (ends := self.integers or self.reals) and ends[0] > ends[1]:
            raise ValueError("give the lower end first")
        return self

    def at(self, share: Fraction) -> Any:
        """The value that far along the range, in exact arithmetic."""
        if self.choices:
            return self.choices[math.floor(share * len(self.choices))]
        low, high = (Fraction(str(end)) for end in self.integers or self.reals or ())
        return (
            math.floor(low + share * (high - low + 1)) if self.integers else float(low + share * (high - low))
        )


class Family(Strict):
    """One file in generators/."""

    generator: str
    group: str
    seed: Seed
    slices: PositiveInt
    slice_size: PositiveInt
    ranges: dict[str, Range]
    fixed: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.slices * self.slice_size > MAX_ROWS:
            raise ValueError(f"a design has at most {MAX_ROWS} rows")
        if both := sorted(self.ranges.keys() & self.fixed.keys()):
            raise ValueError(f"{', '.join(both)} cannot be both fixed and in ranges")
        if "seed" in self.ranges | self.fixed:
            raise ValueError("each row gets a seed of its own, from the top-level seed")
        return self


class Row(NamedTuple):
    """One instance of a design, not yet generated."""

    name: str
    generator: str
    parameters: dict[str, Any]
    family: str
    group: str
    row: int
    slice: int


def read_design(path: Path, count: int | None = None) -> list[Row]:
    """The first `count` rows, or all, of the family in `path`. No row depends on `count`."""
    if not path.is_file():
        known = ", ".join(sorted(file.stem for file in path.parent.glob("*.yaml"))) or "none"
        raise UserError(f"no family file {path}; those beside it: {known}")
    family = read_yaml(path, Family)
    size = family.slices * family.slice_size
    if count is not None and not 0 <= count <= size:
        raise UserError(f"{path} has {size} rows, so {count} cannot be taken")
    columns = {
        name: [values.at(Fraction(2 * cell + 1, 2 * size)) for cell in _cells(family, name)]
        for name, values in family.ranges.items()
    }
    rows = [{name: column[row] for name, column in columns.items()} | family.fixed for row in range(size)]
    first_seed = int(_random(family, "seed").randint(2**31 - MAX_ROWS, dtype=np.int64))
    with located(path):
        seeds = (
            disjoint_seeds(first_seed, rows)
            if family.generator == "knowles-corne"
            else range(first_seed, first_seed + size)
        )
    return [
        Row(
            name=f"{path.stem}-{row:04d}",
            generator=family.generator,
            parameters=parameters | {"seed": seeds[row]},
            family=path.stem,
            group=family.group,
            row=row,
            slice=row // family.slice_size,
        )
        for row, parameters in enumerate(rows[:count])
    ]


def _cells(family: Family, parameter: str) -> list[int]:
    """Per row, which of the range's slices * slice_size equal cells it takes.

    A slice takes every slices-th cell from an offset of its own, in random order. That makes each slice and
    the whole Latin hypercubes, and in each the counts of any two integers or choices differ by 1 at most.
    """
    random = _random(family, parameter)
    return [
        int(stratum * family.slices + offset)
        for offset in random.permutation(family.slices)
        for stratum in random.permutation(family.slice_size)
    ]


def _random(family: Family, use: str) -> np.random.RandomState:
    """NumPy keeps RandomState's streams the same in every version, which it does not promise of Generator."""
    digest = hashlib.sha256(f"{family.generator} {family.seed} {use}".encode()).digest()
    return np.random.RandomState(np.frombuffer(digest, "<u4"))
