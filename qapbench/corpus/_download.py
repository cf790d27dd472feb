"""Pinned files, downloaded once into the user's cache."""

import os
import shutil
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from qapbench.errors import UserError, describe_os_error
from qapbench.files import atomic, cache_dir

DEFAULT_BASE = "https://raw.githubusercontent.com"


class Source(NamedTuple):
    """One file at one commit of a public repository."""

    repository: str
    commit: str
    path: str
    sha256: str

    def download(self, folder: Path | None = None) -> Path:
        """The checked file: in the cache, or a copy in `folder`, which never replaces a different file."""
        cached = self._cached()
        if folder is None:
            return cached
        copy = folder / cached.name
        if copy.exists() and copy.read_bytes() != cached.read_bytes():
            raise UserError(f"{copy} exists and differs from the published file; move it away first")
        with atomic(copy) as scratch:
            shutil.copyfile(cached, scratch)
        return copy

    def _cached(self) -> Path:
        import pooch

        base = os.environ.get("QAPBENCH_MIRROR") or DEFAULT_BASE
        address = f"{base.rstrip('/')}/{self.repository}/{self.commit}/{self.path}"
        name = PurePosixPath(self.path).name
        pooch.get_logger().setLevel("WARNING")
        try:
            return Path(
                pooch.retrieve(
                    address,
                    known_hash=f"sha256:{self.sha256}",
                    fname=name,
                    path=cache_dir() / "instances",
                    downloader=None if "://" in base else _copy,
                )
            )
        except (OSError, ValueError) as error:
            cause = describe_os_error(error) if isinstance(error, OSError) else error
            raise UserError(
                f"cannot fetch {name} from {address}: {cause} "
                "(QAPBENCH_MIRROR may name another base URL or a folder)"
            ) from error


def _copy(source: str, target: str, _: object) -> None:
    shutil.copyfile(Path(source).expanduser(), target)
