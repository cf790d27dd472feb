"""Files of results, which are keyed by their inputs and can be computed again."""

import json
from pathlib import Path
from typing import Any

from qapbench.dataset.manifest import digest
from qapbench.dataset.text import write_text
from qapbench.errors import UserError

FORMAT_VERSION = 1
# Scenario -> its "key", and either "scores", "losses" and "run", or why it was "skipped".
Results = dict[str, dict[str, Any]]


class NewerFormat(UserError):
    """Results that a later qapbench wrote, which is no fault of their submission."""


def code_hash(*packages: str) -> str:
    """A hash of the modules of some of qapbench's subpackages, but for those that only draw the board."""
    home = Path(__file__).parents[1]
    paths = [path for name in packages for path in (home / name).glob("*.py") if not path.match("page*")]
    return digest({path.relative_to(home).as_posix(): path.read_text("utf-8") for path in paths})


def read_cached(path: Path) -> dict[str, Any]:
    """A JSON object. A damaged file is as good as none."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return {}


def read_results(path: Path) -> Results:
    """What `write_results` wrote. A newer format is refused, and so never overwritten."""
    stored = read_cached(path)
    if (version := stored.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise NewerFormat(
            f"{path} has format {version}, and this qapbench reads {FORMAT_VERSION}; upgrade it"
        )
    return stored.get("scenarios", {})


def write_results(path: Path, results: Results) -> None:
    """Replace `path` atomically."""
    content = {"format_version": FORMAT_VERSION, "scenarios": results}
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")
