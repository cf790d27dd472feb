"""`publish` and `study` neither delete nor overwrite a file that they did not create."""

import json
import shutil

import pytest
import synthetic
from test_dataset import files

from qapbench import UserError
from qapbench.dataset.publish import publish
from qapbench.studies.stage import run_studies


def write_files(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("mine")


def publish_tracks(root, *tracks, instances=12):
    publish(root, {track: synthetic.measured(track, instances, 2) for track in tracks})


@pytest.mark.parametrize("damaged_name", [None, "manifest.json", "qap/train.parquet"])
def test_publish_keeps_foreign_files_and_deletes_stale_tables(tmp_path, damaged_name):
    root, fresh_root = tmp_path / "project", tmp_path / "fresh"
    publish_tracks(root, "mqap", "qap")
    shutil.copy(root / "dataset/mqap/train.parquet", root / "dataset/mqap/backup.parquet")
    write_files(root / "dataset", ["notes.txt", ".git/config", "qap/mine.parquet", "mine/train.parquet"])
    foreign = {
        name: content for name, content in files(root).items() if content == b"mine" or "backup" in name
    }
    if damaged_name:
        (root / "dataset" / damaged_name).write_text("{")
    publish_tracks(root, "qap")
    publish_tracks(fresh_root, "qap")
    assert len(foreign) == 5 and files(root) == files(fresh_root) | foreign
    assert not (root / "dataset/mqap-runs").exists()


@pytest.mark.parametrize("name", ["README.md", "manifest.json", "qap/train.parquet"])
def test_publish_rejects_foreign_file_at_output_path(tmp_path, name):
    write_files(tmp_path / "dataset", [name])
    with pytest.raises(UserError, match=f"{name} was not written by qapbench"):
        publish_tracks(tmp_path, "qap")
    assert files(tmp_path / "dataset") == {name: b"mine"}


def test_publish_ignores_manifest_paths_outside_dataset(tmp_path):
    publish_tracks(tmp_path, "qap")
    write_files(tmp_path, ["mine/train.parquet"])
    path = tmp_path / "dataset/manifest.json"
    manifest = json.loads(path.read_text())
    manifest["configs"]["../mine"] = manifest["configs"]["qap"]
    path.write_text(json.dumps(manifest))
    publish_tracks(tmp_path, "qap")
    assert (tmp_path / "mine/train.parquet").read_text() == "mine"


def test_study_keeps_foreign_files_and_deletes_stale_ones(tmp_path):
    synthetic.checkout(tmp_path, instances=2)  # too few for any analysis
    run_studies(tmp_path, "dantas")
    directory = tmp_path / "studies/dantas"
    write_files(directory, ["mine.csv", "mine.png", "stale.csv"])
    results = json.loads((directory / "results.json").read_text())
    results |= {"key": "old", "files": [*results["files"], "stale.csv"]}
    (directory / "results.json").write_text(json.dumps(results))
    run_studies(tmp_path, "dantas")
    assert set(files(directory)) == {"README.md", "results.json", "mine.csv", "mine.png"}
    (directory / "results.json").unlink()
    run_studies(tmp_path, "dantas")
    assert set(files(directory)) == {"README.md", "results.json", "mine.csv", "mine.png"}


@pytest.mark.parametrize(
    "name", ["studies/dantas/README.md", "studies/dantas/results.json", "docs/reproduction.md"]
)
def test_study_rejects_foreign_file_at_output_path(tmp_path, name):
    synthetic.checkout(tmp_path, instances=2, official=True)
    write_files(tmp_path, [name])
    with pytest.raises(UserError, match=f"{name} was not written by qapbench"):
        run_studies(tmp_path, "dantas")
    assert (tmp_path / name).read_text() == "mine"
