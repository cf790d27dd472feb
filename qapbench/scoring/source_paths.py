"""Which source file each entry was submitted from. It is recorded in build/, since paths are private."""

import json
from pathlib import Path

from qapbench.dataset.text import write_text
from qapbench.scoring.bundle import Submission
from qapbench.scoring.stored import read_cached

_RECORD_PATH = Path("build", "qapbench-submitted.json")


def record_source_path(root: Path, submission: Submission) -> None:
    """Record that the entry with the name and hash of `submission` came from `submission.path`."""
    records = read_cached(root / _RECORD_PATH)
    records[submission.name] = [str(Path(submission.path).resolve()), submission.hash]
    write_text(root / _RECORD_PATH, json.dumps(records, indent=2) + "\n")


def is_same_source(root: Path, submission: Submission, stored: Submission) -> bool:
    """Whether the `stored` entry was submitted from the path of `submission`, and is unchanged since."""
    record = read_cached(root / _RECORD_PATH).get(stored.name)
    return record == [str(Path(submission.path).resolve()), stored.hash]
