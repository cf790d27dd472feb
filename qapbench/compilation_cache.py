"""JAX's persistent compilation cache, with entries that are written atomically and verified when read."""

import sys
import zlib
from pathlib import Path

import jax
from jax._src import compilation_cache
from jax._src.compilation_cache_interface import CacheInterface

from qapbench.files import atomic, cache_dir

_CHECKSUM_BYTES = 4


def enable_compilation_cache() -> None:
    """Enable the cache unless the user has configured one. It is global: for commands and workers only."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        # One directory per Python version, since from 3.14 on JAX compresses the same entries differently.
        directory = cache_dir() / "compiled" / sys.implementation.cache_tag
        jax.config.update("jax_compilation_cache_dir", str(directory))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        # JAX has no public setting for the cache's class. Its own class writes in place and never replaces
        # an entry, so one that a killed process truncated would cause a warning and a compilation forever.
        compilation_cache.get_file_cache = lambda path: (_ChecksummedCache(Path(path)), path)


class _ChecksummedCache(CacheInterface):
    """One file per entry. A file whose checksum does not match is a cache miss, and is then replaced."""

    def __init__(self, directory: Path) -> None:
        self._path = directory

    def get(self, key: str) -> bytes | None:
        try:
            content = (self._path / key).read_bytes()
        except FileNotFoundError:
            return None
        checksum, value = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        return value if checksum == _compute_checksum(value) else None

    def put(self, key: str, value: bytes) -> None:
        with atomic(self._path / key) as temporary_path:
            temporary_path.write_bytes(_compute_checksum(value) + value)


def _compute_checksum(value: bytes) -> bytes:
    return zlib.adler32(value).to_bytes(_CHECKSUM_BYTES)
