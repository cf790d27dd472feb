"""Files that no submission may contain, since a tool would load or run them outside the sandbox."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from qapbench.errors import UserError

# Lowercase patterns for each component of a path. The first match counts.
_RESERVED_PATTERNS = {
    "DVC": "dvc.yaml dvc.lock *.dvc .dvcignore",
    "git": ".git* commondir packed-refs",
    "pytest": "conftest.py test_*.py *_test.py test*.txt pytest.ini pytest.toml tox.ini setup.cfg",
    "Python": "sitecustomize* usercustomize* __pycache__ *.pyc pyvenv.cfg pyproject.toml setup.py",
    "git, DVC and other tools": ".* *.partial",
}


def check_file_name(relative_path: PurePath, owner: object) -> None:
    """Raise a `UserError` about `owner` if a component of `relative_path` is a reserved name."""
    for part in relative_path.parts:
        for tool, patterns in _RESERVED_PATTERNS.items():
            if any(fnmatchcase(part.lower(), pattern) for pattern in patterns.split()):
                raise UserError(
                    f"{owner}: a submission cannot contain {part!r}, a name reserved for {tool}; "
                    "rename or remove it"
                )
    # With objects/ and refs/ beside it, HEAD makes a bare repository, whose config git would read.
    if relative_path.name.upper() == "HEAD":
        raise UserError(f"{owner}: a submission cannot contain {relative_path.name!r}, reserved for git")


def find_reserved_files(directory: Path) -> Iterator[str]:
    """Yield an error message for each reserved name, link or submodule under the submissions `directory`."""
    for path in sorted(directory.rglob("*")):
        if path.is_symlink():
            yield f"{path} is a symbolic link; a submission holds plain files only"
        elif path.is_dir():
            if not any(path.iterdir()):  # which is how git checks out a submodule
                yield f"{path} is an empty directory or a git submodule; a submission holds plain files only"
        elif path.name != ".DS_Store":
            try:
                check_file_name(path.relative_to(directory), path)
            except UserError as error:
                yield str(error)
