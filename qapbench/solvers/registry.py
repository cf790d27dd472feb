"""Finding a solver: a built-in one by name, or a user's by its file."""

import hashlib
import os
import re
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from qapbench.dvc_dependencies import check_dvc_dependencies
from qapbench.errors import UserError, blamed_on, nearest
from qapbench.files import python_source
from qapbench.kernels.prices import PRICES
from qapbench.solvers import bls, bma, ibea, mmas, moead, nsga2, rots
from qapbench.solvers.driver import Solver
from qapbench.solvers.project_modules import ProjectModule, read_project_modules, run_script

SOLVERS = {module.SOLVER.name: module.SOLVER for module in (nsga2, ibea, moead, rots, bls, mmas, bma)}


@dataclass(frozen=True)
class Choice:
    """A built-in solver's name, or a user's file with its content. Unlike a `Solver`, it suits any worker."""

    given: str
    source: bytes | None = None
    modules: tuple[ProjectModule, ...] = ()  # those that `source` imports from its project

    @classmethod
    def of(cls, given: str | Path, root: Path = Path()) -> Self:
        """From a name, or the path of a .py file."""
        given = str(given)
        if given.endswith(".py"):
            return cls(given, *_read_solver_files(given, root))
        if given not in SOLVERS:
            hint = nearest(given, SOLVERS)
            raise UserError(
                f"unknown solver {given!r}; {hint}choose from {', '.join(SOLVERS)}, or a .py file"
            )
        return cls(given)

    @property
    def solver(self) -> Solver:
        """The algorithm. The hashes of a user's files are among its parameters, and so in every run's key."""
        return SOLVERS[self.given] if self.source is None else _load(self.given, self.source, self.modules)

    def for_objectives(self, m: int) -> Solver:
        """The algorithm, if it can handle m objectives."""
        if self.solver.track == "qap" and m > 1:
            fitting = ", ".join(solver.name for solver in SOLVERS.values() if solver.track == "mqap")
            raise UserError(f"{self.given} needs a single objective, not {m}; choose from {fitting}")
        return self.solver

    def running(self) -> AbstractContextManager:
        """A block in which a failure of a user's solver is reported with its line."""
        return nullcontext() if self.source is None else blamed_on(self.given)


def _read_solver_files(path: str, root: Path) -> tuple[bytes, tuple[ProjectModule, ...]]:
    source = python_source(root / path)
    # The file may extend `sys.path` to reach its modules, which shows only once it has run.
    modules, previous_sys_path = read_project_modules(root / path, root), list(sys.path)
    _load(path, source, modules)
    if sys.path != previous_sys_path:
        modules = read_project_modules(root / path, root)
    if "DVC_STAGE" in os.environ:  # DVC sets it for a stage's command
        check_dvc_dependencies(root, [Path(os.path.relpath(one.path, root)) for one in modules], "solvers")
    return source, modules


@cache
def _load(path: str, source: bytes, modules: tuple[ProjectModule, ...]) -> Solver:
    with blamed_on(path):
        solver = getattr(run_script(path, source, modules), "SOLVER", None)
        if not isinstance(solver, Solver):
            raise UserError("it must define `SOLVER = qapbench.toolkit.Solver(...)`")
        if solver.name in SOLVERS or not re.fullmatch(r"[a-z][a-z0-9_]*", solver.name):
            raise UserError(
                f"the name {solver.name!r} is taken, or is not of lower-case letters, digits and underscores"
            )
        if solver.track not in ("qap", "mqap") or solver.step_work < 1:
            raise UserError('the track must be "qap" or "mqap", and step_work at least 1')
        keyed = {"sha256": hashlib.sha256(source).hexdigest(), **(PRICES if solver.track == "qap" else {})}
        imports = {module.import_path: hashlib.sha256(module.source).hexdigest() for module in modules}
        return replace(
            solver, parameters={**solver.parameters, **keyed, **({"imports": imports} if imports else {})}
        )
