import csv
import io
from pathlib import Path

import pytest
from boards import FAR, board_files, custom, run, submit
from typer.testing import CliRunner

from qapbench.cli import app
from qapbench.errors import UserError

pytestmark = pytest.mark.usefixtures("checkout")


def score(text, *options, name="guess.csv"):
    Path(name).write_bytes(text.encode())
    return run("score", name, *options)


def answered(solver="bls"):
    rows = run("leaderboard", "template", "--scenario", "qap")
    return "instance,solver\n" + "".join(f"{row['instance']},{solver}\n" for row in rows)


def test_a_filled_template_scores_as_the_selector_does_and_is_not_ranked():
    blank = CliRunner().invoke(app, ["leaderboard", "template"]).stdout
    assert {(row["scenario"], row["fold"]) for row in csv.DictReader(io.StringIO(blank))} == {
        (FAR, "1"),
        *(("qap", fold) for fold in "123"),
    }
    filled = blank.replace(",,static structure low", ",ibea moead,static structure low")
    filled = filled.replace(",,static", ",bls mmas,static")
    elsewhere, here = score(filled), submit(custom(predict="[self.solvers[1:3]] * len(features)"))
    for key in ("scenario", "hvrd", "hvrd_interval", "f_scores", "mean_feature_cost"):
        assert [row[key] for row in elsewhere] == [row[key] for row in here]
    listed = [row for row in run("score") if row["selector"] == "guess"]
    assert [(row["verified"], row["rank"], row["tie_group"]) for row in listed] == [(False, None, None)] * 2
    before = board_files()
    with pytest.raises(UserError, match="name mine is taken"):
        score(filled, name="mine.csv")
    assert board_files() == before


def test_the_layout_of_the_file_does_not_matter():
    clean = answered()
    header, *lines = answered("BLS").replace(",", "; ").splitlines()
    untidy = "\ufeffMy results\r\n\r\n" + "\r\n".join([header.title(), *lines[::-1], ";"])
    assert score(untidy, "--scenario", "qap", "--dry-run") == score(clean, "--scenario", "qap", "--dry-run")
    assert not board_files()


def test_only_the_declared_features_are_charged():
    free = answered("bls,").replace("solver", "solver,feature_groups")
    costs = [
        score(text, "--scenario", "qap", "--dry-run")[0]["mean_feature_cost"] for text in (free, answered())
    ]
    assert costs[0] == 0 < costs[1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("qap0003,bls\n", "", "1 of its test instances have no row, such as qap0003"),
        ("qap0003,bls", "qap0003,", r"line \d+: qap0003 has no solver"),
        ("qap0003,bls", "qap0003,ils", "no solver 'ils', only rots"),
        ("qap0003,bls", "qap0003,bls,rots", "more cells than the header"),
        ("qap0003", "qap0004", "qap0004 comes twice"),
        ("qap0003", "qap003", "no instance 'qap003'; did you mean"),
        ("solver", "answer", "needs the columns"),
        ("solver\n", "solver,feature_groups\nqap0003,bls,mh5000\n", "no feature group 'mh5000'"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(old, new, message):
    with pytest.raises(UserError, match=message):
        score(answered().replace(old, new), "--scenario", "qap")
    assert not board_files()
