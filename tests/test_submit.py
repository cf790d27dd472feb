import hashlib
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import pytest
import synthetic
from boards import FAR, board_files, custom, entries, run, submit
from conftest import ROOT

from qapbench.dataset.manifest import read_manifest
from qapbench.errors import UserError
from qapbench.scoring import entry, page
from qapbench.scoring.isolation import Limits, Sandbox
from qapbench.scoring.submissions import BUILT_IN, Store

pytestmark = pytest.mark.usefixtures("checkout")
TREE = "from sklearn.tree import DecisionTreeClassifier\nselector = DecisionTreeClassifier({})\n"


def untimed(rows):
    return [row | {"cpu_seconds": None, "selector_hash": None} for row in rows]


def test_the_command_prints_only_json_loads_no_jax_and_repeats_itself(checkout):
    noisy = "import os; print('loading'); os.write(1, b'raw\\n')\n" + custom(
        fit="print('fitting'); import sys; assert 'jax' not in sys.modules",
        predict="[self.solvers[hash(str(row)) % 3] for row in range(len(features))]",
    )
    expected = submit(noisy, "--dry-run")
    (checkout / "random.py").write_text("raise SystemExit('shadowed')")
    script = "import sys; from qapbench.cli import app; app(standalone_mode=False)"
    script += "; assert 'jax' not in sys.modules"
    command = [sys.executable, "-P", "-c", script, "submit", "mine.py", "--dry-run", "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert untimed(json.loads(done.stdout)) == untimed(expected)
    assert [row["scenario"] for row in expected] == [FAR, "qap"]
    assert "mine.py printed: fitting" in done.stderr
    assert not (checkout / "leaderboard").exists()


def test_a_classifier_learns_and_an_unseeded_one_scores_the_same_twice():
    (scores,) = submit(TREE.format("") + "feature_groups = ['static']", "--scenario", "qap", "--dry-run")
    assert scores["recommendation_accuracy"] > 0.8
    assert (scores["feature_groups"], scores["mean_feature_cost"]) == (["static"], 0)
    unseeded = TREE.format("splitter='random', max_features=1")
    saved_on_windows = "\ufeff" + unseeded.replace("\n", "\r\n")
    assert untimed(submit(unseeded, "--dry-run")) == untimed(submit(saved_on_windows, "--dry-run"))


def test_no_state_passes_from_fold_to_fold():
    stateful = "import numpy\n" + custom(fit="assert not hasattr(numpy, 'seen'); numpy.seen = True")
    assert [row["folds"] for row in submit(stateful, "--dry-run")] == [1, 3]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "must define `selector"),
        ("def (", "SyntaxError.*line 1"),
        ("\nimport absent_module", "line 2: ModuleNotFoundError"),
        ("from sklearn.svm import SVC as selector", r"write `selector = SVC\(\)`"),
        ("from sklearn.svm import SVR\nselector = SVR()", "classifier, which SVR is not"),
        (TREE.format("") + custom(), "both"),
        ("class Selector: pass", "no method fit or predict"),
        (custom("feature_groups = 'static'"), "must be a list of names"),
        (custom("feature_groups = ['statc']"), r"offers the feature groups .*'static'.* not \['statc'\]"),
        (custom(fit="features['family']"), f"on scenario {FAR}: mine.py, line 6: KeyError: 'family'"),
        (custom(fit="raise SystemExit"), "SystemExit"),
        (custom(fit="import os; os._exit(0)"), "mine.py: its process exited with status 0"),
        (custom(fit="import ctypes; ctypes.string_at(0)"), "mine.py, line 6: its process crashed"),
        (custom(fit="raise KeyboardInterrupt"), "mine.py: its process exited with status 1"),
        (custom(predict="['moead']"), "mine.py, line 7: predict returned 1 answers"),
        (custom(predict="(1 / 0 for _ in range(9))"), "mine.py, line 8: ZeroDivisionError"),
        (TREE.format("") + "matrices = True", "cannot take matrices"),
        (
            "import qapbench.scoring.contract as c; c.as_mask = lambda *_: c.np.ones(3)" + custom(),
            "breaks the contract",
        ),
        (custom(predict="[[]] * len(features)"), "empty collection"),
        (custom(predict="['moead'] * len(features)"), "on scenario qap: .*'moead', but the solvers are rots"),
    ],
)
def test_a_broken_selector_is_told_why_and_is_not_entered(checkout, source, message):
    with pytest.raises(UserError, match=message):
        submit(source)
    assert not (checkout / "leaderboard").exists()


def test_a_selector_is_scored_where_it_fits():
    walker = custom(
        "feature_groups = ['low_cost']", fit="assert 'length_aws' in features and 'n' not in features"
    )
    assert [row["scenario"] for row in submit(walker)] == [FAR]
    assert [row["scenario"] for row in submit(custom("tracks = ['qap']"), "--dry-run")] == ["qap"]
    with pytest.raises(UserError, match=r"not \['low_cost'\]"):
        submit(walker, "--scenario", "qap", "--scenario", FAR)
    with pytest.raises(UserError, match="unknown scenario 'map'"):
        submit(walker, "--scenario", "map")


def test_a_submission_stays_in_the_scenarios_that_it_was_entered_in():
    submit(custom(), "--scenario", "qap")
    assert entries() == {("qap", "mine")}
    submit(custom(), "--scenario", FAR)
    assert entries() == {("qap", "mine"), (FAR, "mine")}
    submit(custom(predict="['moead'] * len(features)"), "--scenario", FAR)
    assert [row["scenario"] for row in run("score") if row["selector"] == "mine"] == [FAR]


@pytest.mark.parametrize("name", ["size-only.py", "Size-Only.py", "always-bls.py", "oracle.py"])
def test_a_built_in_name_cannot_be_taken(checkout, name):
    shutil.copytree(ROOT / "leaderboard/submissions", checkout / "leaderboard/submissions")
    before = {path: path.read_bytes() for path in checkout.glob("leaderboard/*/*.py")}
    with pytest.raises(UserError, match="built-in"):
        submit(custom(), name=name)
    assert {path: path.read_bytes() for path in checkout.glob("leaderboard/*/*.py")} == before


def test_results_are_cached_until_an_input_changes(checkout, monkeypatch):
    submit(custom())
    calls, call = [], Sandbox.call
    monkeypatch.setattr(Sandbox, "call", lambda *arguments: calls.append(1) or call(*arguments))

    def is_recomputed():
        calls.clear()
        run("submit", "mine.py", "--dry-run")
        return bool(calls)

    assert not is_recomputed()
    with monkeypatch.context() as patch:
        patch.setattr("qapbench.scoring.submissions.code_hash", lambda *_: "other code")
        assert is_recomputed()
    for path, old, new in (("mine.py", "[0]", "[1]"), ("params.yaml", "features: true", "features: false")):
        text = (checkout / path).read_text()
        (checkout / path).write_text(text.replace(old, new))
        assert is_recomputed()
        (checkout / path).write_text(text)
    assert not is_recomputed()
    synthetic.checkout(checkout, scenarios=[FAR, "qap"], runs=7)
    assert is_recomputed()
    assert entries() == set()


def test_a_result_in_a_newer_format_is_refused_and_kept(checkout):
    submit(custom(), "--scenario", FAR)
    path = checkout / "leaderboard/results/mine.json"
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 2'))
    before = board_files()
    for command in (["leaderboard"], ["submit", "mine.py"], ["score"]):
        with pytest.raises(UserError, match=r"mine\.json has format 2, and this qapbench reads 1"):
            run(*command)
    assert board_files() == before


def test_a_page_that_fails_to_draw_leaves_both_as_they_were(checkout, monkeypatch):
    submit(custom(), "--scenario", FAR)
    pages, render = [checkout / "leaderboard" / name for name in ("README.md", "index.html")], page.render
    before = [path.read_bytes() for path in pages]
    monkeypatch.setattr(
        page, "render", lambda name, **values: 1 / 0 if "html" in name else render(name, **values)
    )
    with pytest.raises(ZeroDivisionError):
        submit(custom(), "--scenario", FAR, name="other.py")
    assert [path.read_bytes() for path in pages] == before


def test_the_board_ranks_every_built_in_and_keeps_descriptions_as_text(checkout):
    shutil.copytree(ROOT / "leaderboard/submissions", checkout / "leaderboard/submissions")
    shutil.copy(ROOT / "my_selector.py", checkout / "leaderboard/submissions")
    submit('"""<script>a|b</script> [x](y)"""' + custom("feature_groups = []"), name="odd (1).py")
    submit(custom(), "--scenario", FAR, name="withdrawn.py")
    (checkout / "leaderboard/submissions/withdrawn.py").unlink()
    rows = run("score")
    fixed = {f"always-{solver}" for solvers in synthetic.SOLVERS.values() for solver in solvers}
    assert {row["selector"] for row in rows} >= {
        *set(BUILT_IN) - {"dantas-cascade"},  # neither scenario offers its features
        *fixed,
        "oracle",
        "ceiling",
        "my_selector",
        "odd-1",
    }
    qap = {row["selector"]: row for row in rows if row["scenario"] == "qap"}
    assert [row["hvrd"] for row in qap.values()] == sorted(row["hvrd"] for row in qap.values())
    assert qap["odd-1"]["rank"] == qap["always-rots"]["rank"] > qap["size-only"]["rank"] == 1
    assert qap["oracle"]["rank"] is qap["ceiling"]["tie_group"] is None
    assert not (checkout / "leaderboard/results/withdrawn.json").exists()
    assert "&lt;script&gt;a|b" in (checkout / "leaderboard/index.html").read_text()
    text = (checkout / "leaderboard/README.md").read_text()
    assert r"\<script\>a\|b\</script\> \[x\](y)" in text
    assert "24 instances, 6 runs per solver, 1,000 moves per run. That is below" in text


def test_a_selector_is_stopped_at_its_limits():
    submit(custom(), "--scenario", FAR)
    before = board_files()
    with pytest.raises(UserError, match=r"mine.py, line 6: it was still running after 1 s"):
        submit(custom(fit="import time; time.sleep(60)"), "--time-limit", "1")
    if sys.platform == "linux":
        with pytest.raises(UserError, match=r"mine.py, line 6: MemoryError.*2,000 MB"):
            submit(custom(fit="bytes(3 * 2**30)"), "--memory-limit", "2000")
    assert board_files() == before


def test_one_that_turns_off_its_timer_is_stopped_too(monkeypatch):
    submit(custom(), "--scenario", FAR, "--dry-run")  # so that the libraries are loaded
    monkeypatch.setattr("qapbench.scoring.isolation._GRACE_SECONDS", 0)
    source = "import faulthandler, time; faulthandler.cancel_dump_traceback_later(); time.sleep(60)"
    with pytest.raises(UserError, match="still running after 1 s"):
        submit(source, "--time-limit", "1")


def test_a_result_says_what_it_came_from(checkout):
    source = "import tabulate\n" + custom(fit="sum(range(10**7))")
    (row,) = submit(source, "--scenario", FAR)
    assert row["selector_hash"] == hashlib.sha256(source.encode()).hexdigest()
    assert row["dataset_hash"] == read_manifest(checkout).fingerprint("mqap")
    assert {name: row["versions"][name] for name in ("numpy", "tabulate")} == {
        name: version(name) for name in ("numpy", "tabulate")
    }
    assert row["cpu_seconds"] > 0


def test_concurrent_submissions_lose_nothing(checkout):
    def enter(scenario):
        store = Store(checkout)
        entry.submit(
            store,
            entry.read_selector(store, checkout / "mine.py", [scenario]),
            Limits(60, 8192),
            dry_run=False,
        )

    submit(custom(), "--dry-run")
    with ThreadPoolExecutor() as pool:
        list(pool.map(enter, [FAR, "qap"]))
    assert entries() == {(FAR, "mine"), ("qap", "mine")}


def test_broken_stored_submissions_keep_no_other_off_the_board(checkout):
    folder = checkout / "leaderboard/submissions"
    folder.mkdir(parents=True)
    for name, source in {"bad": custom(fit="1 / 0"), "garbled": "def (", "good": custom()}.items():
        (folder / f"{name}.py").write_text(source)
    with pytest.raises(UserError, match=r"(?s)bad.py, line 6: ZeroDivisionError.*garbled.py: SyntaxError"):
        run("score")
    assert entries() == {(FAR, "good"), ("qap", "good")}
    assert "good" in (checkout / "leaderboard/README.md").read_text()


def test_modules_and_weights_come_along_and_are_hashed(checkout):
    files = {
        "helper.py": "from parts import read\nPLACE = read('weights/place.txt') + read(f'extra-{1}.txt')",
        "parts/__init__.py": "def read(name): return int(open(name).read())",
        "weights/place.txt": "1",
        "extra-1.txt": "0",
        "mine.bin": "",
    }
    for name, text in (files | {"notes.txt": "", ".env": ""}).items():
        (checkout / name).parent.mkdir(exist_ok=True)
        (checkout / name).write_text(text)
    source = "import helper, pathlib\npathlib.Path(__file__).with_suffix('.bin').read_bytes()\n"
    source += "files = ['weights', 'extra-*.txt', 'mine.bin']\n['.env', 'notes.txt', 'dataset']"
    source += custom(predict="[self.solvers[helper.PLACE]] * len(features)")
    (first,) = submit(source, "--scenario", FAR)
    stored = checkout / "leaderboard/submissions/mine"
    assert {path.relative_to(stored).as_posix() for path in stored.rglob("*.*")} == {*files, "mine.py"}
    (stored / "weights/place.txt").write_text("2")
    assert entries() == set()
    rows = {row["selector"]: row for row in run("score") if row["scenario"] == FAR}
    assert rows["mine"]["selector_hash"] != first["selector_hash"]
    assert (first["f_scores"], rows["mine"]["f_scores"]) == (
        rows["always-ibea"]["f_scores"],
        rows["always-moead"]["f_scores"],
    )
    submit(custom(), "--scenario", FAR, "--replace")
    assert sorted(path.name for path in stored.parent.iterdir()) == ["mine.py", "mine.yaml"]


def test_too_large_a_file_is_refused(checkout):
    with (checkout / "weights.npy").open("wb") as file:
        file.truncate(51 * 2**20)
    with pytest.raises(UserError, match="limit of 50 MB"):
        submit("files = ['weights.npy']" + custom())
