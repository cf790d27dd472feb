"""`qapbench publish --repo`, against a stand-in for the Hub on loopback."""

import base64
import hashlib
import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
import synthetic
from huggingface_hub import constants
from typer.testing import CliRunner

from qapbench.cli import app
from qapbench.errors import UserError

REPO, TOKEN = "someone/qap", "hf_dummy"


class Handler(BaseHTTPRequestHandler):
    """One dataset repository. As on the Hub, Parquet files travel apart from the commit."""

    def handle_any(self):
        hub, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.requests.append(self.path)
        if self.path.startswith("/blobs/"):
            hub.blobs[self.path.removeprefix("/blobs/")] = body
            status, answer = hub.blob_status, {}
        elif self.headers["Authorization"] != f"Bearer {TOKEN}":
            status, answer = 401, {"error": "Invalid token"}
        elif self.path.startswith(f"/datasets/{REPO}/resolve/{head(hub)}/"):
            return self.send_file(hub.files[self.path.rpartition("/")[2]])
        else:
            status, answer = self.answer(hub, [json.loads(line) for line in body.splitlines()])
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def send_file(self, content):
        self.send_response(200)
        self.send_header("X-Repo-Commit", head(self.server))
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", len(content))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET = do_POST = do_PUT = handle_any

    def answer(self, hub, lines):
        action = self.path.removeprefix(f"/api/datasets/{REPO}")
        if action == "/api/repos/create":
            assert lines == [{"organization": "someone", "name": "qap", "type": "dataset"}]
            return 409 if hub.commits else 200, {"url": f"{hub.url}/datasets/{REPO}"}
        if action == "/api/validate-yaml":
            return 200, {}
        if action == "":
            return 200, {
                "id": REPO,
                "sha": head(hub),
                "siblings": [{"rfilename": name} for name in hub.files],
            }
        if action == "/preupload/main":
            modes = {file["path"]: file["path"].endswith(".parquet") for file in lines[0]["files"]}
            return 200, {
                "files": [
                    {"path": path, "uploadMode": "lfs" if large else "regular", "shouldIgnore": False}
                    for path, large in modes.items()
                ]
            }
        if action == f"/datasets/{REPO}.git/info/lfs/objects/batch":
            return 200, {
                "objects": [
                    blob | {"actions": {"upload": {"href": f"{hub.url}/blobs/{blob['oid']}"}}}
                    for blob in lines[0]["objects"]
                ]
            }
        assert action == "/commit/main"
        assert lines[0]["value"]["parentCommit"] == head(hub)
        for kind, value in (line.values() for line in lines[1:]):
            if kind == "deletedFile":
                del hub.files[value["path"]]
            else:
                is_large = kind == "lfsFile"
                hub.files[value["path"]] = (
                    hub.blobs[value["oid"]] if is_large else base64.b64decode(value["content"])
                )
        hub.commits += 1
        return 200, {"commitUrl": f"{hub.url}/datasets/{REPO}/commit/{head(hub)}", "commitOid": head(hub)}

    def log_message(self, *_):
        pass


def head(hub):
    return f"{hub.commits:040}"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The stand-in, which is then the only address that this process can look up."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.files, server.blobs, server.requests = {".gitattributes": b""}, {}, []
    server.commits, server.blob_status, server.instances = 0, 200, 12
    threading.Thread(target=server.serve_forever, args=[0.01]).start()

    def only_the_stand_in(host, port, *rest, look_up=socket.getaddrinfo):
        assert (host, port) == server.server_address
        return look_up(host, port, *rest)

    monkeypatch.setattr(socket, "getaddrinfo", only_the_stand_in)
    for name in list(os.environ):
        if name.upper().startswith(("HF_", "HUGGING")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    settings = {  # the library reads these from the environment once, on import
        "ENDPOINT": server.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_TOKEN_PATH": str(tmp_path / "token"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_XET": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }
    for name, value in settings.items():
        monkeypatch.setattr(constants, name, value)
    huggingface_hub.close_session()
    synthetic.checkout(tmp_path, instances=2, runs=2)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "qapbench.measure.collect", lambda root, params, track: synthetic.measured(track, server.instances, 2)
    )
    yield server
    huggingface_hub.close_session()
    server.shutdown()
    server.server_close()


def publish(*options):
    return json.loads(CliRunner().invoke(app, ["publish", *options, "--json"], catch_exceptions=False).stdout)


def local(root):
    folder = root / "dataset"
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


def test_each_upload_is_one_commit_that_removes_stale_tables_and_nothing_else(hub, tmp_path):
    rows = publish("--repo", REPO)
    first = local(tmp_path)
    assert hub.files == first | {".gitattributes": b""}
    assert {row["commit"] for row in rows} == {f"{hub.url}/datasets/{REPO}/commit/{1:040}"}
    theirs = {".gitattributes": b"", "CITATION.cff": b"kept", "qap/mine.parquet": b"kept"}
    hub.files |= theirs
    hub.instances = 1  # too few for both splits
    publish("--repo", REPO)
    assert set(first) > set(local(tmp_path))
    assert (hub.files, hub.commits) == (local(tmp_path) | theirs, 2)


def test_without_a_repository_nothing_is_sent(hub):
    assert publish()[0]["rows"] == 12
    assert not hub.requests


@pytest.mark.parametrize("repo", ["qap", "a/b/c", "some one/qap", ""])
def test_a_bad_name_is_refused_before_any_work(hub, tmp_path, repo):
    before = local(tmp_path)
    with pytest.raises(UserError, match="--repo takes USER/NAME"):
        publish("--repo", repo)
    assert (local(tmp_path), hub.requests) == (before, [])


def test_a_missing_or_wrong_token_is_named(hub, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(UserError, match="hf auth login"):
        publish("--repo", REPO)
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    with pytest.raises(UserError, match="Invalid token") as raised:
        publish("--repo", REPO)
    assert "hf_wrong" not in str(raised.value)


def test_another_dataset_is_left_alone(hub):
    hub.files |= {"README.md": b"mine", "manifest.json": b"{}", "data/train.parquet": b"mine"}
    with pytest.raises(UserError, match="holds another dataset"):
        publish("--repo", REPO)
    assert not hub.commits


def test_upload_replaces_only_generated_or_empty_card(hub):
    hub.files["README.md"] = b"---\nlicense: mit\n---\nMy notes\n"
    with pytest.raises(UserError, match=r"README\.md in someone/qap was not written by qapbench"):
        publish("--repo", REPO)
    assert not hub.commits
    hub.files["README.md"] = b"---\nlicense: mit\n---\n"
    publish("--repo", REPO)
    assert hub.commits == 1


def test_a_failed_transfer_commits_nothing(hub):
    hub.blob_status = 403
    with pytest.raises(UserError, match=r"upload to someone/qap .* failed: .*parquet"):
        publish("--repo", REPO)
    assert not hub.commits
