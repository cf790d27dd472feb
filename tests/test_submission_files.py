"""Which files `submit` and `score` copy, replace, delete and reject."""

import csv
import io
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import synthetic
import yaml
from boards import FAR, board_files, confined, custom, entries, run, submit
from conftest import ROOT
from typer.testing import CliRunner

from qapbench.cli import app
from qapbench.errors import UserError
from qapbench.project import init

pytestmark = pytest.mark.usefixtures("checkout")
SUBMISSIONS = Path("leaderboard/submissions")
OTHER_SOURCE = custom(predict="[self.solvers[1]] * len(features)")


def write_files(contents):
    for name, text in contents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode())


def list_stored_files():
    return {path.relative_to(SUBMISSIONS).as_posix() for path in SUBMISSIONS.rglob("*") if path.is_file()}


def run_git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def test_submit_copies_only_imported_modules_and_listed_files():
    names = (
        "results/private.csv notes.txt tools/__init__.py tools/used.py tools/unused.py tools/key.txt a.bin"
    )
    write_files(dict.fromkeys(names.split(), ""))
    source = "import tools.used\nKEY = 'results'\nPATTERN = '*.txt'" + custom("files = ['a.bin']")
    submit(source, "--scenario", FAR)
    expected = {"mine/mine.py", "mine/tools/__init__.py", "mine/tools/used.py", "mine/a.bin", "mine.yaml"}
    assert list_stored_files() == expected


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("'a.bin'", "line 1: `files` must be a list of string literals"),
        ("[name for name in 'ab']", "must be a list of string literals"),
        ("['absent.bin']", "'absent.bin' matches no file in"),
        ("['../checkout/a.bin']", "must be a relative path below"),
        ("['.']", "must be a relative path below"),
        ("['.private/a.bin']", "no file that can be copied"),
        ("['dataset/manifest.json']", "no file that can be copied"),
    ],
)
def test_submit_rejects_invalid_files_list(value, message):
    write_files({"a.bin": "", ".private/a.bin": ""})
    with pytest.raises(UserError, match=message):
        submit(f"files = {value}" + custom())


def test_stored_entry_keeps_unlisted_files_and_long_description():
    source = f'"""{"x" * 201}"""\nopen("weights.txt")' + custom("tracks = ['mqap']")
    write_files({SUBMISSIONS / "old/old.py": source, SUBMISSIONS / "old/weights.txt": "1"})
    (row,) = (row for row in run("score") if row["selector"] == "old")
    assert row["description"] == "x" * 199 + "…"
    run("submit", str(SUBMISSIONS / "old/old.py"))
    assert list_stored_files() == {"old/old.py", "old/weights.txt"}


def test_submit_rejects_long_description():
    with pytest.raises(UserError, match="has 201 characters, and the limit is 200"):
        submit(f'"""{"x" * 201}"""' + custom())


def test_submit_requires_replace_for_different_source_file(checkout):
    submit(custom(), "--scenario", FAR)
    submit(custom() + "# edited", "--scenario", FAR)
    Path("other").mkdir()
    before = board_files()
    assert not any(str(checkout).encode() in content for content in before.values())
    with pytest.raises(UserError, match=r"different entry named mine.*--replace"):
        submit(OTHER_SOURCE, "--scenario", FAR, name="other/mine.py")
    with pytest.raises(UserError, match="taken by the entry mine"):
        submit(OTHER_SOURCE, "--scenario", FAR, "--replace", name="other/Mine.py")
    assert board_files() == before
    submit(OTHER_SOURCE, "--scenario", FAR, "--replace", name="other/mine.py")
    assert (SUBMISSIONS / "mine.py").read_text() == OTHER_SOURCE
    with pytest.raises(UserError, match="--replace"):
        submit(custom(), "--scenario", FAR)


def test_submit_requires_replace_for_unreadable_entry():
    write_files({SUBMISSIONS / "mine.py": "def ("})
    with pytest.raises(UserError, match="--replace"):
        submit(custom(), "--scenario", FAR)


def test_score_requires_replace_for_different_predictions_file():
    names = [row["instance"] for row in run("leaderboard", "template", "--scenario", "qap")]
    for solver in ("bls", "bma"):
        write_files({f"{solver}/guess.csv": "instance,solver\n" + "".join(f"{n},{solver}\n" for n in names)})
    run("score", "bls/guess.csv", "--scenario", "qap")
    with pytest.raises(UserError, match="--replace"):
        run("score", "bma/guess.csv", "--scenario", "qap")
    run("score", "bma/guess.csv", "--scenario", "qap", "--replace")
    assert ",bma," in (SUBMISSIONS / "guess.csv").read_text()


@pytest.mark.parametrize(
    ("name", "command"),
    [
        *((name, "score") for name in ("README.md", "index.html", "metrics.json", "scores.csv")),
        ("results/baselines.json", "score"),
        ("tasks/qap.npz", "score"),
        ("README.md", "submit"),
        ("results/mine.json", "submit"),
        ("submissions/mine.yaml", "submit"),
        ("submissions/mine/notes.txt", "submit"),
    ],
)
def test_commands_do_not_overwrite_foreign_file(name, command):
    write_files({f"leaderboard/{name}": '{"my": "notes"}'})
    before = board_files()
    with pytest.raises(UserError, match="was not written by qapbench"):
        run("score") if command == "score" else submit(custom(), "--scenario", FAR)
    assert board_files() == before


def test_score_deletes_only_its_own_obsolete_files():
    submit(custom(), "--scenario", FAR)
    run("score")
    write_files({"leaderboard/results/notes.json": "{}"})
    shutil.copy("leaderboard/results/mine.json", "leaderboard/results/mine-backup.json")
    np.savez("leaderboard/tasks/embeddings.npz", values=[1])
    (SUBMISSIONS / "mine.py").unlink()
    params = yaml.safe_load(Path("params.yaml").read_text())
    del params["scenarios"][FAR]
    Path("params.yaml").write_text(yaml.safe_dump(params))
    before = set(board_files())
    run("score")
    assert {path.name for path in before - set(board_files())} == {"mine.json", f"{FAR}.npz"}


def test_score_replaces_committed_outputs():
    shutil.copytree(ROOT / "leaderboard", "leaderboard", ignore=shutil.ignore_patterns("submissions"))
    run("score")
    assert "24 instances" in Path("leaderboard/README.md").read_text()
    assert not Path("leaderboard/results/regret.json").exists()


def test_score_files_match_ranking_and_are_reproducible():
    submit(custom(), "--scenario", FAR)
    rows = run("score")
    paths = [Path("leaderboard/metrics.json"), Path("leaderboard/scores.csv")]
    texts = [path.read_text() for path in paths]
    metrics, table = json.loads(texts[0]), list(csv.DictReader(io.StringIO(texts[1])))
    for row, csv_row in zip(rows, table, strict=True):
        values = metrics[row["scenario"]][row["selector"]]
        assert (csv_row["scenario"], csv_row["selector"]) == (row["scenario"], row["selector"])
        assert values["hvrd"] == float(csv_row["hvrd"]) == row["hvrd"]
        assert (values.get("gap_closed"), values.get("p_value")) == (row["gap_closed"], row["p_value"])
    shutil.rmtree("leaderboard/results")
    run("score")
    assert [path.read_text() for path in paths] == texts


@pytest.mark.parametrize(
    ("name", "listed"),
    [("dvc.py", []), ("conftest.py", []), ("mine.py", ["data/DVC.yaml"]), ("mine.py", ["model.dvc"])],
)
def test_submit_rejects_reserved_file_name(name, listed):
    write_files(dict.fromkeys(listed, ""))
    with pytest.raises(UserError, match="a name reserved for"):
        submit(f"files = {listed}" + custom(), name=name)
    assert not board_files()


@confined
@pytest.mark.parametrize(
    "name",
    [
        "dvc.yaml",
        ".gitattributes",
        "data/a.dvc",
        "data/.dvcignore",
        "data/.hidden/dvc.yaml",
        "data/conftest.py",
        "data/test_a.py",
        "data/sitecustomize.py",
        "data/__pycache__/a.cpython-311.pyc",
        "data/HEAD",
    ],
)
def test_verify_rejects_reserved_file_name(name):
    write_files({SUBMISSIONS / name: ""})
    with pytest.raises(UserError, match=f"{name}: a submission cannot contain"):
        run("leaderboard", "verify")


@pytest.mark.parametrize(
    ("changed_files", "is_accepted"),
    [
        (["leaderboard/submissions/a.py"], True),
        (["qapbench/a.py", "leaderboard/results/a.json", "leaderboard/submissions/a.py"], True),
        (["docs/a.md", "leaderboard/README.md"], True),
        (["leaderboard/submissions/a.py", "leaderboard/results/a.json"], False),
        (["leaderboard/submissions/a.py", "conftest.py"], False),
        (["leaderboard/dvc.yaml"], False),
    ],
)
def test_workflow_restricts_entries_but_not_code_changes(changed_files, is_accepted):
    workflow = yaml.safe_load((ROOT / ".github/workflows/leaderboard.yml").read_text())
    (script,) = (step["run"] for step in workflow["jobs"]["verify"]["steps"] if "if" in step)
    run_git("init")
    run_git("commit", "--allow-empty", "--message", "base")
    write_files(dict.fromkeys(changed_files, "content"))
    run_git("add", *changed_files)
    run_git("commit", "--message", "change")
    assert (subprocess.run(["bash", "-e", "-c", script]).returncode == 0) == is_accepted


def test_clone_with_autocrlf_has_same_board(tmp_path, monkeypatch):
    init(tmp_path / "project", [])
    monkeypatch.chdir(tmp_path / "project")
    synthetic.checkout(Path(), scenarios=[FAR])
    write_files({"unix.txt": "1\n2\n", "windows.txt": "1\r\n2\r\n"})
    submit("files = ['unix.txt', 'windows.txt']" + custom())
    expected = run("leaderboard"), board_files()
    run_git("add", "--force", "--all")
    run_git("commit", "--message", "entry")
    run_git("clone", "--config", "core.autocrlf=true", ".", "../clone")
    monkeypatch.chdir("../clone")
    assert (run("leaderboard"), board_files()) == expected
    assert entries() == {(FAR, "mine")}


def test_unusual_instance_names_survive_template_and_score(monkeypatch):
    names = ["a,b", 'a"b', '"q"', "a;b;c;d;e;f", "Säge 1", "007", "1e3", "NA", "#1", "a'b", "<b>", "a  b"]
    make_entry = synthetic._entry

    def make_renamed_entry(track, index):
        entry = make_entry(track, index)
        entry.name = names[index] if index < len(names) else entry.name
        return entry

    monkeypatch.setattr(synthetic, "_entry", make_renamed_entry)
    synthetic.checkout(Path(), scenarios=["qap"])
    template = CliRunner().invoke(app, ["leaderboard", "template"]).stdout
    write_files({"guess.csv": template.replace(",,static", ",bls,static")})
    run("score", "guess.csv")
    assert ("qap", "guess") in {(row["scenario"], row["selector"]) for row in run("score")}
    stored_rows = csv.DictReader(io.StringIO((SUBMISSIONS / "guess.csv").read_text("utf-8")))
    assert set(names) <= {row["instance"] for row in stored_rows}
