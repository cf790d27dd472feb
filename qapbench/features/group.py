"""What a feature group is."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from qapbench.errors import UserError, nearest, whole_number

Values = dict[str, float | None]

_MAX_SAMPLE_SIZE = 10**6


class Sample(NamedTuple):
    """A group's features, with None where one is undefined, and their cost in the track's budget unit."""

    values: Values
    cost: int


@dataclass(frozen=True)
class Group:
    """Features that are computed and paid for together."""

    name: str
    description: str
    revision: int  # raise it whenever a value would come out differently: stored values are keyed by it
    compute: Callable[..., Sample]  # (instance, seed, **sizes)
    sizes: dict[str, int] = field(default_factory=dict)
    prefix: str = ""  # keeps names apart where two groups measure the same things
    prices: dict[str, int] = field(default_factory=dict)
    max_sizes: dict[str, int] = field(default_factory=dict)  # where the limit is not _MAX_SAMPLE_SIZE
    previous_sizes: dict[str, int] = field(default_factory=dict)  # release 1.0's defaults, where they differ

    @property
    def parameters(self) -> dict[str, Any]:
        """Everything besides the revision that the values and the cost depend on."""
        return {**self.sizes, **self.prices}

    def resized(self, sizes: dict[str, int]) -> Self:
        """This group with some sample sizes replaced."""
        for unknown in sorted(set(sizes) - set(self.sizes)):
            hint = nearest(unknown, self.sizes)
            raise UserError(f"{self.name} has no size {unknown!r}; {hint}it has the sizes {list(self.sizes)}")
        checked = {
            name: whole_number(name, size, 1, self.max_sizes.get(name, _MAX_SAMPLE_SIZE))
            for name, size in sizes.items()
        }
        return replace(self, sizes={**self.sizes, **checked})
