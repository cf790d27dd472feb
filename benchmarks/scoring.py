"""How long the real commands take on a made-up dataset of full size: python benchmarks/scoring.py"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import command

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import synthetic

FOREST = "from sklearn.ensemble import RandomForestClassifier\nselector = RandomForestClassifier()\n"
ENTRIES = 20


def timed(root, *arguments):
    return command(*arguments, cwd=root).wall


def main():
    with tempfile.TemporaryDirectory() as folder:
        root, checkpoints = Path(folder), np.array([*range(25, 1000, 25), 990, 999, 1000])
        # Noise that often hides the winner makes the trees grow deep.
        synthetic.checkout(root, instances=1000, runs=20, checkpoints=checkpoints, noise=0.9)
        print(f"1,000 instances, 20 runs, {len(checkpoints)} checkpoints; load {os.getloadavg()[0]:.1f}")
        (root / "forest.py").write_text(FOREST)
        seconds = [timed(root, "submit", "forest.py", "--scenario", "mqap", "--dry-run") for _ in range(3)]
        print(f"submit --scenario mqap --dry-run: {min(seconds):.1f} s, best of 3")
        first = timed(root, "submit", "forest.py", "--scenario", "mqap")
        print(f"submit --scenario mqap, on an empty board: {first:.1f} s")
        timed(root, "submit", "forest.py")
        board = root / "leaderboard"
        for copy in range(1, ENTRIES):
            shutil.copy(board / "submissions/forest.py", board / f"submissions/forest-{copy}.py")
            shutil.copy(board / "results/forest.json", board / f"results/forest-{copy}.json")
        seconds = [timed(root, "leaderboard") for _ in range(3)]
        print(f"leaderboard, {ENTRIES} entries on 5 scenarios: {min(seconds):.2f} s, best of 3")


if __name__ == "__main__":
    main()
