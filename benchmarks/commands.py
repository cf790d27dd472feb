"""Whole commands on the clock, and two workers beside one. Run it on an idle machine, in a built checkout.

python benchmarks/commands.py
"""

import shutil
import tempfile
from pathlib import Path

from timing import command, project, show

SCALING = {"generated": {"knowles-corne": 4}}


def commands(folder):
    """Each with how often to run it. The first run fills the compilation cache, and the fastest counts."""
    command("pull", "nug30", "--to", folder)
    command("generate", "real-like", "--n", 729, "--seed", 1, "--to", folder / "n729.dat")
    return [
        ("--help", 5),
        ("leaderboard", 5),
        ("submit my_selector.py --scenario qap-classic --dry-run", 2),
        (f"solve {folder}/nug30.dat", 4),
        (f"recommend {folder}/nug30.dat", 2),
        (f"solve {folder}/n729.dat --budget 1e4", 2),
        (f"generate generators/knowles-corne.yaml --to {folder}/design", 1),
    ]


def timed(folder):
    for line, repeats in commands(folder):
        best = min(command(*line.split()) for _ in range(repeats))
        yield {"command": line.replace(f"{folder}/", ""), "seconds": best.wall, "MB": round(best.megabytes)}


def scaling():
    with project("mqap", SCALING, runs=8, feature_groups={}) as root:
        for workers in (2, 1, 2):  # the first fills the compilation cache
            used = command("measure", "--workers", workers, cwd=root)
            shutil.rmtree(root / "measurements")
            yield {"workers": workers, "seconds": used.wall, "MB of the largest": round(used.megabytes)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        show(list(timed(Path(name))))
    _, one, two = scaling()
    show([one, two | {"speed-up": one["seconds"] / two["seconds"]}])
