"""What is known about an instance without loading it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from qapbench.corpus._download import Source
from qapbench.errors import UserError
from qapbench.formats import read_instance
from qapbench.generators import make
from qapbench.instance import Instance
from qapbench.params import TrackName


@dataclass(frozen=True)
class Entry:
    """One instance of the benchmark. It holds no matrices, so it is cheap to send to a worker."""

    name: str
    hash: str  # Instance.hash
    track: TrackName
    set: str  # the catalogue's name, "generated" or "own"
    family: str
    group: str  # families that share a matrix or a construction, and are held out together
    n: int
    m: int
    parameters: dict[str, Any] = field(default_factory=dict, hash=False)  # the generator's arguments
    row: int | None = None
    slice: int | None = None
    best_known: int | None = None
    optimal: bool | None = None  # whether best_known is proven
    best_known_source: str | None = None
    generator: str | None = None
    source: Source | None = None  # the published file
    front: Source | None = None  # the published Pareto front
    stored: Path | None = field(default=None, compare=False)  # the generate stage's copy of the matrices
    file: Path | None = field(default=None, compare=False)  # a user's own
    invariant_hash: str | None = field(default=None, compare=False)  # of a user's own; see _equivalence.py

    @property
    def is_public(self) -> bool:
        """Whether it is only named and never redistributed: one that others published, or a user's own."""
        return self.set != "generated"

    def load(self) -> Instance:
        """The instance, checked against its hash. Only one that no generator makes may need a download."""
        if self.stored and self.stored.is_file():
            matrices = np.load(self.stored)
            origin, instance = str(self.stored), Instance(distances=matrices[0], flows=matrices[1:])
        elif self.generator:
            origin, instance = f"the {self.generator} generator", make(self.generator, self.parameters)
        elif self.file:
            origin, instance = str(self.file), read_instance(self.file)
        elif self.source:
            origin, instance = self.source.path, read_instance(self.source.download())
        else:
            raise UserError(f"{self.name} has neither a source nor a generator")
        if instance.hash != self.hash:
            raise UserError(f"{self.name} from {origin} has the hash {instance.hash}, not {self.hash}")
        instance.name = self.name
        return instance
