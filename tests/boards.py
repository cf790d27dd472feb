"""What the tests of the leaderboard's commands share."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from qapbench.cli import app
from qapbench.scoring import confinement

FAR = "mqap-extrapolate"
confined = pytest.mark.skipif(
    confinement.level() == confinement.UNCONFINED, reason="needs Landlock and seccomp"
)


def custom(body="", fit="pass", predict="[self.solvers[0]] * len(features)"):
    return f"""
class Selector:
    {body}
    def fit(self, features, performance):
        self.solvers = list(performance)
        {fit}
    def predict(self, features):
        return {predict}
"""


def run(*arguments):
    return json.loads(CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False).stdout)


def submit(source, *options, name="mine.py"):
    Path(name).write_bytes(source.encode())
    return run("submit", name, *options)


def board_files():
    return {path: path.read_bytes() for path in Path("leaderboard").rglob("*") if path.is_file()}


def entries():
    return {(row["scenario"], row["selector"]) for row in run("leaderboard") if row["kind"] == "submission"}
