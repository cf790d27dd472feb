"""Static discovery of the project modules that a user's Python file imports."""

import ast
import sys
from collections.abc import Iterator, Sequence
from importlib.util import resolve_name
from pathlib import Path

from qapbench.files import python_source

_RESERVED_PACKAGES = {"qapbench", *sys.stdlib_module_names}  # never resolved to a project file


def find_imported_modules(script: Path, search_directories: Sequence[Path] = ()) -> dict[str, Path]:
    """Find the project files that `script` imports, directly or transitively, without running any of them.

    Every import statement counts, also inside a function, and so does `import_module` or `__import__` of a
    string literal. Of a package, only the imported submodules and the `__init__.py` files above them count.

    Args:
        script: a Python file.
        search_directories: where to resolve top-level names, in order, after the directory of `script`.

    Returns:
        Each file by its POSIX path relative to the directory in which it was resolved, such as
        `{"helpers/__init__.py": ..., "helpers/moves.py": ...}`, sorted. `script` itself is omitted.

    Raises:
        UserError: if one of the files is not valid Python.
    """
    directories = [script.parent, *search_directories]
    modules: dict[str, Path] = {}
    pending = [(script, "")]
    while pending:
        file, package = pending.pop()
        for name in _list_imported_names(python_source(file), package):
            for relative_path, module_file in _resolve_module(name, directories):
                if relative_path.as_posix() not in modules and not module_file.samefile(script):
                    modules[relative_path.as_posix()] = module_file
                    pending.append((module_file, ".".join(relative_path.parent.parts)))
    return dict(sorted(modules.items()))


def _list_imported_names(source: bytes, package: str) -> Iterator[str]:
    """Yield the absolute dotted names that a module of `package` may import.

    `from a import b` yields `a.b`, since `b` may be a submodule.
    """
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=module, names=aliases, level=level):
                if level <= (package.count(".") + 1 if package else 0):
                    parent = resolve_name("." * level + (module or ""), package)
                    yield from (f"{parent}.{alias.name}" for alias in aliases)
            case ast.Call(
                func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
                args=[ast.Constant(value=str(name)), *_],
            ):
                yield name


def _resolve_module(name: str, directories: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """Yield the relative path and the file of each module that importing `name` runs, outermost first.

    As in Python, a regular package precedes a module, and both precede a namespace package.
    """
    parts = name.split(".")
    if parts[0] in _RESERVED_PACKAGES:
        return
    prefix = Path()
    for part in parts:
        if not part.isidentifier():
            return
        prefix /= part
        candidates = [
            (relative_path, directory)
            for directory in directories
            for relative_path in (prefix / "__init__.py", prefix.with_suffix(".py"))
            if (directory / relative_path).is_file()
        ]
        if candidates:
            relative_path, directory = candidates[0]
            yield relative_path, directory / relative_path
            if relative_path.parent != prefix:  # a module has no submodules
                return
            directories = [directory]
