"""The release: its name, and the parts of the repository that travel in the package."""

from pathlib import Path

RELEASE = "2.0.dev1"  # the package, the dataset's card and every result carry it
_PACKAGE = Path(__file__).resolve().parent
# Laid out like the repository, which an editable install reads in its place. pyproject.toml lists the files.
SHIPPED = _PACKAGE / "published" if (_PACKAGE / "published").is_dir() else _PACKAGE.parent


def task_path(root: Path, scenario: str) -> Path:
    """Where a scenario's summary is kept, for use without dataset/."""
    return root / "leaderboard" / "tasks" / f"{scenario}.npz"
