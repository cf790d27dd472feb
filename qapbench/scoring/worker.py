"""The process that imports the libraries once, and forks a warden and a selector's process for each call.

It is only ever handed open files, and reads none of them, so it holds no labels. See `isolation`.
"""

import faulthandler
import json
import os
import pickle
import resource
import select
import shutil
import signal
import socket
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import sklearn.ensemble  # noqa: F401  (what most selectors import)

from qapbench.errors import UserError
from qapbench.scoring import confinement, contract
from qapbench.scoring.isolation import Job

_LARGEST_FILE = 2**30
_HINTS = {
    MemoryError: "a selector has {megabytes:,} MB; see --memory-limit",
    PermissionError: "a selector can read installed packages and its own files, write in its working "
    "folder, and use no network",
    FileNotFoundError: "a file in the selector's directory is copied only if `files = [...]` lists it",
}


def serve() -> None:
    """Answer the calls that arrive on standard input, a socket, until it closes."""
    confinement.level(), confinement.installed()  # once, and not in every fork
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    calls = socket.socket(fileno=0)
    while files := socket.recv_fds(calls, 1, 4)[1]:
        _fork(_watch, *files)
        for file in files:
            os.close(file)


def _fork(work: Callable[..., None], *arguments: Any) -> int:
    if pid := os.fork():
        return pid
    try:
        work(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _watch(control: int, *files: int) -> None:
    """The warden. It ends the selector's processes when the caller hangs up, and reports how they ended."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    scratch = Path(tempfile.mkdtemp(prefix="qapbench-")).resolve()
    pid = _fork(_run, scratch, control, *files)

    def kill_on_hang_up() -> None:
        select.select([control], [], [])
        for send in (os.killpg, os.kill):
            with suppress(OSError):
                send(pid, signal.SIGKILL)

    threading.Thread(target=kill_on_hang_up, daemon=True).start()
    _, status, usage = os.wait4(pid, 0)
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    shutil.rmtree(scratch, ignore_errors=True)
    ending = [os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, str(scratch)]
    with suppress(BrokenPipeError):
        os.write(control, json.dumps(ending).encode())


def _run(scratch: Path, control: int, job_file: int, answer_file: int, output: int) -> None:
    """The selector's process. Its code runs only once the limits and the confinement are in force."""
    os.close(control)
    os.setsid()
    for stream in (1, 2):
        os.dup2(output, stream)
    with os.fdopen(job_file, "rb") as file:
        job: Job = pickle.load(file)
    for name, content in job.files.items():
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_bytes(content)
    os.chdir(scratch)
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_FSIZE, _LARGEST_FILE)
    if sys.platform == "linux":  # elsewhere this limit does not cover mapped memory
        _limit(resource.RLIMIT_DATA, job.limits.megabytes * 2**20)
    if job.is_confined:
        confinement.confine(scratch, job.hidden)
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)
    sys.path.insert(0, str(scratch))
    faulthandler.enable(answer_file)
    faulthandler.dump_traceback_later(job.limits.seconds, exit=True, file=answer_file)
    before, path = set(sys.modules), str(scratch / job.main)
    try:
        value = getattr(contract, job.function)(path, job.files[job.main], *job.arguments)
        answer = {
            "value": value,
            "imported": sorted({name.partition(".")[0] for name in {*sys.modules} - before}),
        }
    except UserError as error:
        hint = _HINTS.get(type(error.__context__), "").format(megabytes=job.limits.megabytes)  # type: ignore[arg-type]
        answer = {"error": f"{error} ({hint})" if hint else str(error)}
    with os.fdopen(answer_file, "w", closefd=False) as text:
        json.dump(answer, text)


def _limit(what: int, most: int) -> None:
    hard = resource.getrlimit(what)[1]
    most = most if hard == resource.RLIM_INFINITY else min(most, hard)
    resource.setrlimit(what, (most, most))
