"""Upload dataset/ to the Hugging Face Hub. $HF_ENDPOINT and $HF_TOKEN mean what they do to its own tools."""

import re
import tempfile
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import httpx, validate_repo_id

from qapbench.dataset.manifest import Manifest, digest, list_manifest_files, table_path
from qapbench.dataset.publish import CARD_MARKER
from qapbench.errors import UserError

_EMPTY_CARD = re.compile(rb"(---\n.*?\n---)?\s*", re.DOTALL)  # as the Hub creates it: metadata and no text


def check(repo: str) -> None:
    """Refuse what is sure to fail, without a request."""
    try:
        validate_repo_id(repo)
    except HFValidationError as error:
        raise UserError(f"--repo takes USER/NAME. {error}") from None
    if "/" not in repo:
        raise UserError(f"--repo takes USER/NAME, not {repo!r}")
    if not get_token():
        raise UserError("uploading needs a token that may write: run `hf auth login`, or set HF_TOKEN")


def upload(folder: Path, manifest: Manifest, repo: str) -> str:
    """Make one commit that adds what the manifest lists and removes our other tables. Return its address.

    `upload_folder` would not do, since it may spread the files over several commits.
    """
    tables = [
        table_path(Path(), name, split).as_posix()
        for name, config in manifest.configs.items()
        for split in config.rows
    ]
    files, api = ["README.md", "manifest.json", *tables], HfApi()
    try:
        api.create_repo(repo, repo_type="dataset", exist_ok=True)
        head = api.dataset_info(repo)
        present = {file.rfilename for file in head.siblings or []}
        with tempfile.TemporaryDirectory() as download_directory:
            manifest_content, card_content = (
                Path(
                    api.hf_hub_download(
                        repo, name, repo_type="dataset", revision=head.sha, cache_dir=download_directory
                    )
                ).read_bytes()
                if name in present
                else b""
                for name in ("manifest.json", "README.md")
            )
        owned = list_manifest_files(manifest_content) & present
        if not owned:
            _check_unused(repo, present)
        if CARD_MARKER.encode() in card_content or _EMPTY_CARD.fullmatch(card_content):
            owned.add("README.md")
        if foreign := sorted((present - owned).intersection(files)):
            raise UserError(
                f"{foreign[0]} in {repo} was not written by qapbench and would be overwritten; "
                "move or rename it"
            )
        stale = sorted(owned - set(files))
        commit = api.create_commit(
            repo,
            [
                *(CommitOperationAdd(name, folder / name) for name in files),
                *map(CommitOperationDelete, stale),
            ],
            commit_message=f"Publish qapbench dataset {digest(manifest.model_dump())[:12]}",
            repo_type="dataset",
            parent_commit=head.sha,
        )
    except UserError:
        raise
    except (httpx.HTTPError, RuntimeError, ValueError) as error:  # a file's transfer raises the last two
        raise UserError(
            f"dataset/ is rebuilt, but the upload to {repo} at {api.endpoint} failed: {error}"
        ) from None
    return commit.commit_url


def _check_unused(repo: str, present: set[str]) -> None:
    """A slip in the name must not replace another dataset's card. A new repository has at most these two."""
    if foreign := sorted(present - {".gitattributes", "README.md"}):
        raise UserError(
            f"{repo} holds another dataset ({foreign[0]}); name a new repository, or empty this one"
        )
