"""Running a user's solver and its project's modules from memory, so that a worker needs no files."""

import builtins
import hashlib
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any, NamedTuple

from qapbench.files import python_source
from qapbench.project_imports import find_imported_modules

_SCRIPT_NAME = "__solver__"


class ProjectModule(NamedTuple):
    """A module that a user's solver imports."""

    import_path: str  # such as "helpers/moves.py" for `helpers.moves`, wherever the project lies
    path: str
    source: bytes


def read_project_modules(script: Path, root: Path) -> tuple[ProjectModule, ...]:
    """Read the modules that `script` imports from its own directory or from `root`.

    If `root` holds a params.yaml, so that it is a project, its directories on `sys.path` count too.
    """
    directories = [root]
    if (root / "params.yaml").is_file():
        directories += [
            directory
            for directory in (Path(entry).resolve() for entry in sys.path)
            if directory.is_relative_to(root.resolve()) and "site-packages" not in directory.parts
        ]
    files = find_imported_modules(script, directories)
    return tuple(ProjectModule(name, str(file), python_source(file)) for name, file in files.items())


def run_script(path: str, source: bytes, modules: Sequence[ProjectModule]) -> ModuleType:
    """Run `source` as a module whose import statements, also those executed later, resolve to `modules`."""
    importer = _ProjectImporter([ProjectModule(f"{_SCRIPT_NAME}.py", path, source), *modules])
    sys.meta_path.insert(0, importer)
    return import_module(f"{importer.package}.{_SCRIPT_NAME}")


class _ProjectImporter(MetaPathFinder, Loader):
    """Serves modules inside a package that is named after their content.

    So an edited module is never taken from `sys.modules`, and two projects' modules may share a name.
    """

    def __init__(self, modules: Sequence[ProjectModule]) -> None:
        self.package = f"user_solver_{hashlib.sha256(repr(modules).encode()).hexdigest()[:16]}"
        self._modules: dict[str, ProjectModule] = {}
        self._package_names: set[str] = set()
        for module in modules:
            path = PurePosixPath(self.package, module.import_path).with_suffix("")
            self._modules[".".join(path.parts).removesuffix(".__init__")] = module
            self._package_names |= {".".join(parent.parts) for parent in path.parents}

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Return the spec of one of the modules, or of a namespace package above one."""
        is_package = fullname in self._package_names
        if is_package or fullname in self._modules:
            return ModuleSpec(fullname, self, is_package=is_package)
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Run the module's source with `_import` as its import statement."""
        if project_module := self._modules.get(module.__name__):
            module.__file__ = project_module.path
            if module.__name__ in self._package_names:  # for compiled and dynamically named submodules
                module.__path__ = [str(Path(project_module.path).parent)]
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            exec(compile(project_module.source, project_module.path, "exec"), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top_level_name = f"{self.package}.{name.partition('.')[0]}"
        if level or not self.find_spec(top_level_name):
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self.package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[top_level_name]
