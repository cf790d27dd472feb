"""A submission's files: the selector, and the modules that it imports and the files that it lists."""

import ast
import glob
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath

from qapbench.dataset.manifest import digest
from qapbench.errors import UserError, located
from qapbench.files import python_source
from qapbench.project_imports import find_imported_modules

MAX_BYTES, MAX_FILES = 50 * 2**20, 1000  # git keeps them for good
_LONGEST_DESCRIPTION = 200


@dataclass(frozen=True)
class Submission:
    """A selector, or a CSV file of predictions."""

    name: str
    path: str
    source: bytes
    files: dict[str, bytes] = field(default_factory=dict)  # the others, by their paths in its folder
    scenarios: list[str] | None = None  # None enters it in all that it fits

    @property
    def is_predictions(self) -> bool:
        """Whether there is no code to run."""
        return not self.path.endswith(".py")

    @property
    def main(self) -> str:
        """The name under which `source` is stored and run."""
        return self.name + (".csv" if self.is_predictions else ".py")

    @cached_property
    def hash(self) -> str:
        """SHA-256 of the source if it is alone, or else of the hashes of all the files."""
        own = hashlib.sha256(self.source).hexdigest()
        others = {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        return digest(own, others) if others else own

    @property
    def description(self) -> str:
        """The first line of the file's docstring. A stored one that exceeds the limit ends in an ellipsis."""
        if self.is_predictions:
            return "Predictions made elsewhere."
        text = _read_description(self.source)
        return text if len(text) <= _LONGEST_DESCRIPTION else text[: _LONGEST_DESCRIPTION - 1] + "…"


def _read_description(source: bytes) -> str:
    return printable((ast.get_docstring(ast.parse(source)) or "").partition("\n")[0])


def printable(text: str) -> str:
    """`text` with a space for each character that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in text)


def slug(text: str) -> str:
    """A file's stem as a name on the board."""
    return re.sub(r"[^\w-]+", "-", text).strip("-") or "selector"


def gather(path: Path, hidden: Sequence[Path]) -> Submission:
    """A user's selector, with the modules that it imports and its `files`, except any under `hidden`."""
    source, main = python_source(path), path.resolve()
    name, folder = slug(path.stem), main.parent
    if (length := len(_read_description(source))) > _LONGEST_DESCRIPTION:
        raise UserError(
            f"{path}: the description (the docstring's first line) has {length:,} characters, and the limit "
            f"is {_LONGEST_DESCRIPTION}; move the rest to a second line"
        )
    with located(path):
        listed_files = [
            file for pattern in _read_file_patterns(source) for file in _match_files(folder, pattern, hidden)
        ]
    modules = [file for module in find_imported_modules(main).values() for file in _under(module, hidden)]
    found = {folder / f"{name}.py": b"", main: b""}
    for file in (*modules, *listed_files):
        if file not in found and file.resolve().is_relative_to(folder):
            found[file] = _content(file, found, path)
    return Submission(name, str(path), source, _relative(found, folder, {main, folder / f"{name}.py"}))


def stored(path: Path) -> Submission:
    """NAME.py, NAME.csv, or the folder NAME with NAME.py and all else in it."""
    for part in (path, *path.rglob("*")):
        if part.is_symlink():  # which could point at the labels
            raise UserError(f"{part} is a symbolic link; a submission holds plain files only")
    found: dict[Path, bytes] = {}
    for file in _under(path, ()):
        found[file] = _content(file, found, path)
    if path.suffix == ".csv" and path in found:
        return Submission(slug(path.stem), str(path), found[path].replace(b"\r\n", b"\n"))
    main = path / f"{path.name}.py" if path.is_dir() else path
    return Submission(slug(main.stem), str(main), python_source(main), _relative(found, path, {main}))


def _read_file_patterns(source: bytes) -> list[str]:
    """Read `files = [...]` from `class Selector`, or else from the top level, without running `source`."""
    statements = ast.parse(source).body
    classes = [node for node in statements if isinstance(node, ast.ClassDef) and node.name == "Selector"]
    patterns = []
    for statement in (*statements, *(statement for node in classes for statement in node.body)):
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id="files")], value=value)
                | ast.AnnAssign(target=ast.Name(id="files"), value=ast.expr() as value)
            ):
                items = value.elts if isinstance(value, ast.List | ast.Tuple | ast.Set) else [None]
                values = [item.value if isinstance(item, ast.Constant) else None for item in items]
                patterns = [pattern for pattern in values if isinstance(pattern, str)]
                if len(patterns) < len(values):
                    raise UserError(
                        f"line {statement.lineno}: `files` must be a list of string literals, such as "
                        f'["model.npz", "weights/*.npy"], not {ast.unparse(value)}'
                    )
    return patterns


def _match_files(directory: Path, pattern: str, hidden: Sequence[Path]) -> list[Path]:
    """List the files in `directory` that a path or glob `pattern` selects, with those of matched directories.

    Raises:
        UserError: if `pattern` leaves `directory`, or selects no file that may be copied.
    """
    relative_path = PurePath(pattern)
    if relative_path.anchor or not relative_path.parts or ".." in relative_path.parts:
        raise UserError(f"files: {pattern!r} must be a relative path below the selector's directory")
    is_literal = (directory / pattern).exists()  # as "fold[1].npy" may be
    names = [pattern] if is_literal else glob.glob(pattern, root_dir=directory, recursive=True)  # noqa: PTH207
    if not names:
        raise UserError(f"files: {pattern!r} matches no file in {directory}")
    files = [
        file
        for name in sorted(names)
        if all(_is_plain(Path(part)) for part in PurePath(name).parts)
        for file in _under(directory / name, hidden)
        if file.resolve().is_relative_to(directory)
    ]
    if not files:
        raise UserError(
            f"files: {pattern!r} matches no file that can be copied. Names that start with a dot, links that "
            "leave the selector's directory, and the project's data and code directories are excluded"
        )
    return files


def _is_plain(path: Path) -> bool:
    return not path.name.startswith(".") and path.name != "__pycache__"


def _under(path: Path, hidden: Sequence[Path]) -> Iterator[Path]:
    if not _is_plain(path) or any(path.resolve().is_relative_to(place) for place in hidden):
        return
    if path.is_file():
        yield path
    elif path.is_dir() and not path.is_symlink():
        for child in sorted(path.iterdir()):
            yield from _under(child, hidden)


def _content(file: Path, others: dict[Path, bytes], owner: Path) -> bytes:
    if len(others) >= MAX_FILES or file.stat().st_size + sum(map(len, others.values())) > MAX_BYTES:
        raise UserError(
            f"with {file}, {owner} passes the limit of {MAX_BYTES >> 20} MB in {MAX_FILES:,} files"
        )
    return python_source(file) if file.suffix == ".py" else file.read_bytes()


def _relative(found: dict[Path, bytes], folder: Path, without: set[Path]) -> dict[str, bytes]:
    return {file.relative_to(folder).as_posix(): found[file] for file in sorted(found.keys() - without)}
