import csv
import hashlib
import json
import pickle
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from typer.testing import CliRunner

from qapbench import corpus
from qapbench.cli.instances import app
from qapbench.corpus import _build
from qapbench.errors import UserError
from qapbench.formats import read_instance, write_instance
from qapbench.generators import knowles_corne
from qapbench.params import Params

ROOT = Path(__file__).parents[1]
FAMILY = """
generator: knowles-corne
group: mine
seed: 1
slices: 2
slice_size: 3
ranges: {n: {integers: [4, 9]}, correlation: {reals: [-1, 1]}}
"""
TINY = knowles_corne(n=5, m=1)


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """A checkout with one small family, the Knowles-Corne catalogue, and a public instance in a mirror."""
    published = tmp_path / "mirror/owner/repo/abc/data/tiny5.dat"
    write_instance(TINY, published)
    for folder in ("instances", "generators"):
        (tmp_path / folder).mkdir()
    (tmp_path / "generators/small.yaml").write_text(FAMILY)
    shutil.copy(ROOT / "instances/knowles-corne.csv", tmp_path / "instances")
    (tmp_path / "instances/toys.csv").write_text(
        "name,set,family,group,n,m,best_known,optimal,hash,repository,commit,path,sha256\n"
        f"tiny5,toys,tiny,tiny,5,1,42,false,{TINY.hash},owner/repo,abc,data/tiny5.dat,"
        f"{hashlib.sha256(published.read_bytes()).hexdigest()}\n"
    )
    monkeypatch.setenv("QAPBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("QAPBENCH_MIRROR", str(tmp_path / "mirror"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def params(track, **selection):
    measured = {
        "solvers": ["rots" if track == "qap" else "moead"],
        "runs": 1,
        "budget": 100,
        "feature_groups": {},
    }
    return Params(instances={track: selection}, tracks={track: measured}, scenarios={})


def entries(track, **selection):
    return corpus.entries(Path(), params(track, **selection), track)


def run(line):
    return json.loads(CliRunner().invoke(app, [*line.split(), "--json"], catch_exceptions=False).stdout)


def test_entries_are_ordered_light_and_load_with_no_download(root):
    listed = entries("mqap", generated={"small": 4}, public=["KC20-2fl-1rl", "kc10-2fl-1*", "KC10-2fl-1rl"])
    names = [f"small-000{row}" for row in range(4)] + ["KC10-2fl-1rl", "KC10-2fl-1uni", "KC20-2fl-1rl"]
    assert [entry.name for entry in listed] == names
    assert [(entry.slice, entry.is_public) for entry in listed[2:5]] == [(0, False), (1, False), (None, True)]
    corpus.fetch(listed)
    for entry in listed:
        instance = pickle.loads(pickle.dumps(entry)).load()
        assert (instance.name, instance.n, instance.m) == (entry.name, entry.n, entry.m)
        assert instance == knowles_corne(**entry.parameters)
    assert len(set(listed)) == 7
    assert not (root / "cache").exists()


def test_only_missing_rows_are_generated(monkeypatch):
    first = entries("mqap", generated={"small": 2})
    made, store = [], _build._store
    monkeypatch.setattr(_build, "_store", lambda row, folder: made.append(row.row) or store(row, folder))
    assert entries("mqap", generated={"small": 4})[:2] == first
    assert made == [2, 3]
    monkeypatch.setattr(_build, "_code_hash", lambda: "the generators were edited")
    entries("mqap", generated={"small": 2})
    assert made == [2, 3, 0, 1]


def test_an_edited_family_is_never_served_stale_and_the_stage_prunes(root):
    old = entries("mqap", generated={"small": 3})
    (root / "generators/small.yaml").write_text(FAMILY + "fixed: {max_flow: 5}")
    new = entries("mqap", generated={"small": 3})
    assert all(entry.load().flows.max() <= 5 for entry in new)
    assert corpus.generate(root, params("mqap", generated={"small": 3})) == new
    assert {path.stem for path in (root / "build/generated").iterdir()} == {"index", *(e.hash for e in new)}
    assert old[0].load().flows.max() > 5


def test_load_refuses_other_matrices_than_those_hashed():
    first, second = entries("mqap", generated={"small": 2})
    shutil.copy(second.stored, first.stored)
    for entry in (first, replace(entries("qap", public=["tiny5"])[0], hash=first.hash)):
        with pytest.raises(UserError, match="has the hash"):
            entry.load()


@pytest.mark.parametrize(
    ("track", "selection", "message"),
    [
        ("qap", {"public": ["tiny6"]}, "'tiny6' matches nothing .* did you mean tiny5"),
        ("qap", {"public": ["KC10*"]}, "matches nothing in the qap instances"),
        ("qap", {"generated": {"small": 1}}, "does not belong in the qap track"),
        ("mqap", {"generated": {"big": 1}}, "no family file .* small"),
        ("mqap", {"generated": {"small": 1, "copy": 1}}, "copy-0000 and small-0000 are the same instance"),
    ],
)
def test_a_bad_selection_is_named(root, track, selection, message):
    (root / "generators/copy.yaml").write_text(FAMILY)
    with pytest.raises(UserError, match=message):
        entries(track, **selection)


def test_a_download_is_checked_cached_and_repaired(root):
    [entry] = entries("qap", public=["toys"])
    assert (entry.best_known, entry.optimal, entry.parameters) == (42, False, {})
    corpus.fetch([entry])
    entry.source.download().write_text("damaged")
    assert entry.load() == TINY
    published = next((root / "mirror").rglob("*.dat"))
    published.write_text("2\n0 1 1 0\n0 1 1 0")
    assert entry.load() == TINY
    shutil.rmtree(root / "cache")
    with pytest.raises(UserError, match="SHA256"):
        entry.load()
    assert not list((root / "cache/instances").iterdir())


def test_the_mirror_may_be_a_url(root, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root / "mirror"))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("QAPBENCH_MIRROR", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    [entry] = entries("qap", public=["tiny5"])
    with server:
        assert entry.load() == TINY
        with pytest.raises(UserError, match=r"cannot fetch gone\.dat .*404"):
            entry.source._replace(path="gone.dat").download()
        server.shutdown()


def test_pull_copies_files_but_replaces_none_of_the_users(root):
    for _ in range(2):
        [row] = run("pull toys --to out")
        assert (row["name"], row["best_known"], read_instance(row["path"])) == ("tiny5", 42, TINY)
    (root / "out/tiny5.dat").write_text("my edits")
    with pytest.raises(UserError, match="differs from the published file"):
        run("pull tiny5 --to out")
    assert (root / "out/tiny5.dat").read_text() == "my edits"


def test_generate_writes_an_instance_a_family_or_the_stage(root):
    options = "--n 6 --m 3 --correlation -0.4 --kind rl --seed 0 --set overlap=0.5"
    run(f"generate knowles-corne {options} --to a.dat")
    assert read_instance("a.dat") == knowles_corne(n=6, m=3, correlation=-0.4, kind="rl", seed=0, overlap=0.5)
    written = run("generate generators/small.yaml --rows 2 --to out")
    hashes = [entry.hash for entry in entries("mqap", generated={"small": 2})]
    assert [read_instance(row["path"]).hash for row in written] == hashes
    (root / "params.yaml").write_text(params("mqap", generated={"small": 5}).model_dump_json())
    assert run("generate") == [{"track": "mqap", "family": "small", "instances": 5}]
    assert len(list((root / "build/generated").glob("*.npy"))) == 5


def test_generate_starts_from_a_header(root):
    write_instance(knowles_corne(n=6, correlation=0.5, seed=3, max_flow=9), "a.dat")
    header = "facilities: 6 objectives: 2 max_distances: 100 max flows: 9 correlation: 0.500000 seed 3\n"
    (root / "a.dat").write_text(header + (root / "a.dat").read_text().partition("\n")[2])
    run("generate knowles-corne --like a.dat --seed 4 --to b.dat")
    assert read_instance("b.dat") == knowles_corne(n=6, correlation=0.5, seed=4, max_flow=9)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--n 5", "name a generator"),
        ("knowles-corne --n 5", "--to"),
        ("knowles-corne --n 5 --to instances", "is a folder"),
        ("knowles-corne --to a.dat", "n: Field required"),
        ("knowles-corne --n 5 --set overlap --to a.dat", "NAME=VALUE"),
        ("knowles-corne --n 5 --rows 2 --to a.dat", "needs a family"),
        ("knowles --n 5 --to a.dat", "choose from knowles-corne"),
        ("generators/small.yaml --seed 0 --to out", "edit a copy"),
    ],
)
def test_generate_names_a_mistake(line, message):
    with pytest.raises(UserError, match=message):
        run(f"generate {line}")


def test_the_instance_layer_does_not_load_jax():
    code = "import sys, qapbench.corpus, qapbench.cli.instances; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_catalogues_list_each_instance_once():
    listed = corpus.catalogue(ROOT)
    assert (
        len({entry.name for entry in listed}) == len({entry.hash for entry in listed}) == len(listed) == 201
    )
    assert len({(entry.family, entry.group) for entry in listed}) == len({entry.family for entry in listed})
    assert all(entry.best_known is not None and entry.best_known_source for entry in listed if entry.m == 1)


def test_the_catalogues_agree_with_the_published_files(shared, monkeypatch):
    monkeypatch.setenv("QAPBENCH_MIRROR", str(shared / "mirror"))
    with (shared / "reference/qap/catalog.csv").open() as file:
        best = {
            row["name"]: (int(row["best_known"]), row["optimal"] == "true") for row in csv.DictReader(file)
        }
    listed, groups = corpus.catalogue(ROOT), {}
    for entry in listed:
        instance = read_instance(entry.source.download())
        assert (instance.hash, instance.n, instance.m) == (entry.hash, entry.n, entry.m)
        assert (entry.best_known, entry.optimal) == best.get(entry.name, (None, None))
        for matrix in (instance.distances, *instance.flows):
            assert groups.setdefault(matrix.tobytes(), entry.group) == entry.group
    assert len([entry.front.download() for entry in listed if entry.front]) == 8


def test_public_instances_can_be_left_out():
    chosen = Params.model_validate(params("qap", public=["tai*e0*"], without=["tai[13]*"]).model_dump())
    assert {entry.n for entry in corpus.entries(ROOT, chosen, "qap")} == {27, 45, 75}


@pytest.fixture
def own(root):
    """Two folders of a user's instances, with a solution and a hidden file beside them."""
    for seed, name in enumerate(["halls/north \u00e9", "halls/south", "boards/b1"], 1):
        write_instance(knowles_corne(n=4, m=1, seed=seed), root / f"instances/{name}.dat")
    (root / "instances/halls/south.sln").write_text("1 2 3 4")
    (root / "instances/halls/.DS_Store").write_text("?")
    return root / "instances"


def test_own_files_are_named_and_grouped_by_their_paths_and_never_published(own):
    write_instance(TINY, own / "copy.dat")
    listed = entries("qap", own=["instances/halls", "./instances/**/*.dat"])
    assert [(e.name, e.set, e.family, e.group) for e in listed] == [
        ("b1", "own", "boards", "boards"),
        ("copy", "own", "own", "tiny"),
        ("north \u00e9", "own", "halls", "halls"),
        ("south", "own", "halls", "halls"),
    ]
    assert all(entry.is_public for entry in listed)  # which keeps their matrices out of the dataset
    assert pickle.loads(pickle.dumps(listed[1])).load() == TINY
    write_instance(TINY, own / "boards/b1.dat")
    with pytest.raises(UserError, match="has the hash"):
        listed[0].load()


@pytest.mark.parametrize(
    ("path", "instance", "pattern", "message"),
    [
        ("instances/a.dat", TINY, "instances/hals/*.dat", "matches no instance file"),
        ("instances/a.dat", TINY, "../*.dat", "must lie in a folder of the project"),
        ("instances/a.dat", TINY, "instances/*.dat", "tiny5 and .*a.dat are the same instance"),
        ("instances/south.dat", knowles_corne(n=3, m=1), "instances/**/*.dat", "have the same name"),
        ("instances/a.dat", knowles_corne(n=3), "instances/*.dat", "a.dat has m = 2"),
        ("mine/a.dat", TINY, "mine", "add mine to the deps of the stage measure"),
    ],
)
def test_a_bad_choice_of_own_files_is_named(own, path, instance, pattern, message):
    Path("dvc.yaml").write_text("stages: {measure: {deps: [instances]}, score: {deps: [dataset]}}")
    write_instance(instance, path)
    with pytest.raises(UserError, match=rf"instances\.qap\.own: .*{message}"):
        entries("qap", public=["tiny5"], own=[pattern])


def test_own_files_may_lie_in_any_folder_that_dvc_watches():
    Path("dvc.yaml").write_text("stages: {measure: {deps: [instances, mine]}}")
    write_instance(TINY, "mine/a.dat")
    assert [entry.family for entry in entries("qap", own=["mine/*.dat"])] == ["mine"]
