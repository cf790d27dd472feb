"""The two kinds of record: what identifies one, and how it is computed."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import jax

from qapbench.corpus import Entry
from qapbench.features import sample_group
from qapbench.features.group import Group
from qapbench.instance import Instance
from qapbench.solvers.jobs import Job, Run, run_job
from qapbench.solvers.registry import Choice

FRONT_SEEDS = 2  # mQAP runs with a lower seed keep their final objective vectors
Row = dict[str, Any]


@dataclass(frozen=True)
class _Record:
    entry: Entry
    seed: int
    scaling_revision: int = field(default=1, kw_only=True)  # of the instance, by `scale_to_integers`

    def _add_scaling(self, parameters: Row) -> Row:
        """Revision 1 is omitted, so that its records keep their keys."""
        return parameters if self.scaling_revision == 1 else {**parameters, "scaling": self.scaling_revision}

    def identity(self) -> Row:
        """Everything that the result depends on, and nothing else."""
        raise NotImplementedError

    @staticmethod
    def results(task: Sequence[Any], instances: Sequence[Instance]) -> list[Row]:
        """The measured columns of records that share their solver or group, each with its instance."""
        raise NotImplementedError

    @cached_property
    def key(self) -> str:
        """The name under which the result is stored."""
        return hashlib.sha256(json.dumps(self.identity(), sort_keys=True).encode()).hexdigest()[:32]

    def row(self, result: Row, backend: str = "cpu") -> Row:
        """The row to store."""
        identity = self.identity()
        parameters = json.dumps(identity["parameters"], sort_keys=True)
        provenance = {"backend": backend, "jax_version": jax.__version__}
        return {"key": self.key, **identity, "parameters": parameters, **result, **provenance}


@dataclass(frozen=True)
class RunRecord(_Record):
    """One run of a solver. It ends at its last checkpoint."""

    kind: ClassVar[str] = "runs"
    choice: Choice
    checkpoints: tuple[int, ...]
    scheduled_budget: int | None = None  # above the last checkpoint, for the beginning of a longer run

    @property
    def budget(self) -> int:
        """The budget that the solver is initialized with."""
        return self.scheduled_budget or self.checkpoints[-1]

    @property
    def name(self) -> str:
        """The solver's name."""
        return self.choice.solver.name

    def identity(self) -> Row:
        solver = self.choice.solver
        return {
            "hash": self.entry.hash,
            "solver": solver.name,
            "revision": solver.revision,
            "parameters": self._add_scaling(solver.parameters),
            "seed": self.seed,
            "budget": self.budget,
            "checkpoints": self.checkpoints,
        }

    def create_job(self, instance: Instance) -> Job:
        """The run to make, on the entry's `instance`."""
        return Job(instance, self.seed, self.checkpoints, self.budget)

    @staticmethod
    def results(task: Sequence["RunRecord"], instances: Sequence[Instance]) -> list[Row]:
        runs = (run_job(task[0].choice, job) for job in map(RunRecord.create_job, task, instances))
        return list(map(RunRecord.compute_columns, instances, runs))

    @staticmethod
    def compute_columns(instance: Instance, run: Run) -> Row:
        """The measured columns of a finished run."""
        fronts, single = run.history.values(), instance.m == 1
        return {
            "hypervolume": [instance.hypervolume(front) for front in fronts],
            "cost": [float(front[0, 0]) for front in fronts] if single else None,
            "permutation": run.permutations[0].tolist() if single else None,
            "front": run.costs.astype(float).tolist() if not single and run.seed < FRONT_SEEDS else None,
        }


@dataclass(frozen=True)
class FeatureRecord(_Record):
    """One group of features."""

    kind: ClassVar[str] = "features"
    group: Group

    @property
    def name(self) -> str:
        """The group's name."""
        return self.group.name

    def identity(self) -> Row:
        return {
            "hash": self.entry.hash,
            "group": self.group.name,
            "revision": self.group.revision,
            "parameters": self._add_scaling(self.group.parameters),
            "seed": self.seed,
        }

    @staticmethod
    def results(task: Sequence["FeatureRecord"], instances: Sequence[Instance]) -> list[Row]:
        return list(map(FeatureRecord._columns, task, instances))

    def _columns(self, instance: Instance) -> Row:
        values, cost = sample_group(instance, self.group, self.seed)
        numbers = [None if value is None else float(value) for value in values.values()]
        return {"names": list(values), "values": numbers, "cost": float(cost)}


Record = RunRecord | FeatureRecord
