"""Replace a command's output files without deleting or overwriting a file that it did not create."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from qapbench.errors import UserError
from qapbench.files import atomic


def contains_marker(path: Path, marker: str) -> bool:
    """Whether `path` is a file that contains `marker`, by which a generated page is recognized."""
    return path.is_file() and marker.encode() in path.read_bytes()


def reject_foreign_files(paths: Iterable[Path]) -> None:
    """Raise a `UserError` if one of `paths`, which qapbench did not create, exists."""
    for path in paths:
        if path.exists():
            raise UserError(f"{path} was not written by qapbench and would be overwritten; move or rename it")


def replace_output_files(
    directory: Path, contents: Mapping[str, bytes], owned_names: Collection[str]
) -> None:
    """Write `contents` to `directory`, and delete the files of `owned_names` that it lacks.

    Every file is written in full before any is replaced, so a failed write leaves the old output.

    Args:
        contents: the new files by relative path. The last is the index of the others. It is absent while they
            are replaced, so that an interrupted replacement is never read as complete.
        owned_names: the relative paths of the files that an earlier call created.

    Raises:
        UserError: if a file outside `owned_names` would be overwritten with different content.
    """
    paths = {name: directory / name for name in contents}
    reject_foreign_files(
        path
        for name, path in paths.items()
        if name not in owned_names and not (path.is_file() and path.read_bytes() == contents[name])
    )
    # `owned_names` are read from an index file, which may name a path outside `directory`.
    stale_paths = [
        directory / name
        for name in owned_names
        if name not in contents and not Path(name).is_absolute() and ".." not in Path(name).parts
    ]
    with ExitStack() as replacements:  # exits in reverse order
        for name in reversed(list(contents)):
            replacements.enter_context(atomic(paths[name])).write_bytes(contents[name])
        for path in [*stale_paths, paths[list(contents)[-1]]]:
            path.unlink(missing_ok=True)
    for subdirectory in {path.parent for path in stale_paths} - {directory}:
        if subdirectory.is_dir() and not any(subdirectory.iterdir()):
            subdirectory.rmdir()
