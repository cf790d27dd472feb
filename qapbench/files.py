"""Reading validated YAML and users' Python files, writing files atomically, and the user's cache folder."""

import ast
import os
import platform
import re
import sys
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import filelock
import platformdirs
import pydantic

from qapbench.errors import UserError, located, nearest
from qapbench.yaml_numbers import check_numbers, parse_yaml

_HOST_ID = f"{zlib.crc32(platform.node().encode()):08x}"
# .NAME.PID-THREAD-HOST.partial. Release 1.0 wrote .NAME.PID.partial.
_TEMPORARY_NAME = re.compile(r"\..+\.(?P<pid>\d{1,9})(-\d+-(?P<host>[0-9a-f]{8}))?\.partial")
_ABANDONED_SECONDS = 24 * 3600


class Strict(pydantic.BaseModel):
    """A YAML section in which an unknown key is a mistake."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                hint = nearest(str(key), cls.model_fields)
                raise ValueError(f"unknown key {key!r}; {hint}the keys are {', '.join(cls.model_fields)}")
        return given


Model = TypeVar("Model", bound=pydantic.BaseModel)


def read_yaml(path: Path, model: type[Model]) -> Model:
    """Read `path` as `model`, naming the file and the key in any error.

    The reader is the one that DVC uses for params.yaml: YAML 1.2, in which a repeated key is an error.
    """
    from ruamel.yaml.constructor import DuplicateKeyError

    source = path.read_bytes()
    try:
        content = parse_yaml(source)
    except DuplicateKeyError as error:
        repeated = str(error.problem).partition(" with value")[0]
        raise UserError(f"{path}, line {error.problem_mark.line + 1}: {repeated}") from error
    except Exception as error:  # a bad date, tag or version is no YAMLError
        raise UserError(f"{path} is not valid YAML: {error}") from error
    try:
        validated = model.model_validate(content)
    except pydantic.ValidationError as error:
        raise UserError(f"{path}: {describe(error)}") from error
    with located(path):
        check_numbers(content, validated)
    return validated


def describe(error: pydantic.ValidationError) -> str:
    """Each failed key with its reason, on one line."""
    faults = []
    for fault in error.errors():
        key = ".".join(str(part) for part in fault["loc"] if part != "[key]")
        reason = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "literal_error":
            hint = nearest(str(fault["input"]), re.findall("'(.*?)'", fault["ctx"]["expected"]))
            reason = f"{reason}, not {fault['input']!r}; {hint}".rstrip("; ")
        faults.append(f"{key}: {reason}" if key else reason)
    return "; ".join(faults)


def python_source(path: Path) -> bytes:
    """A file that parses as Python, with git's line endings, so that its hash is stable."""
    if path.suffix != ".py" or not path.is_file():
        raise UserError(f"{path} is not a Python file" if path.exists() else f"{path} does not exist")
    source = path.read_bytes().replace(b"\r\n", b"\n")
    if b"\0" in source:
        raise UserError(f"{path} holds null bytes; save it as UTF-8")
    try:
        ast.parse(source, path.name)
    except SyntaxError as error:
        raise UserError(f"{path}: SyntaxError: {error}") from error
    return source


def module_of(name: str, path: str, source: bytes) -> ModuleType:
    """Run `source` as the module `name`. Tracebacks show `path`, which need not exist."""
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = path
    exec(compile(source, path, "exec"), vars(module))
    return module


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block succeeds. Git and DVC ignore `*.partial`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_files(path.parent.absolute())
    scratch = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_native_id()}-{_HOST_ID}.partial")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:  # a failed write names no file
        raise OSError(error.errno, error.strerror or str(error), error.filename or str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


@cache
def _remove_abandoned_files(directory: Path) -> None:
    """Delete the temporary files that killed processes left in `directory`, once per process.

    Whether a process of another host still runs is unknown, so its files are kept for a day.
    """
    for path in directory.glob(".*.partial"):
        if match := _TEMPORARY_NAME.fullmatch(path.name):
            import psutil

            has_exited = match["host"] in (None, _HOST_ID) and not psutil.pid_exists(int(match["pid"]))
            with suppress(OSError):  # another process deleted it first, or it is another user's
                if has_exited or time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Refuse to go on while another process is in such a block for `path`. A killed one holds no lock."""
    try:
        lock = filelock.FileLock(path.parent / "build" / f"{path.name}.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"another qapbench process is writing {path}; wait for it, or stop it") from None
    with lock:
        yield


def cache_dir() -> Path:
    """Where downloads and compiled programs are kept: $QAPBENCH_CACHE, or the user's cache folder."""
    return Path(os.environ.get("QAPBENCH_CACHE") or platformdirs.user_cache_dir("qapbench"))
