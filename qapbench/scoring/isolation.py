"""Run each call to a selector in a process of its own, which is sent that call's data and answers in JSON."""

import json
import os
import pickle
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import pydantic

from qapbench.errors import UserError
from qapbench.scoring import confinement
from qapbench.scoring.bundle import Submission, printable

# Sets iterate in one order, and sums are taken by one thread.
_ENVIRONMENT = {"PYTHONHASHSEED": "0"} | {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
# Other variables may hold the user's secrets.
_INHERITED = re.compile(
    r"PATH|HOME|TMPDIR|LANG|LC_\w+|(DY)?LD_LIBRARY_PATH|PYTHON(PATH|HOME|USERBASE|NOUSERSITE)"
)
_SERVE = "import sys; sys.path.append(sys.argv[1]); from qapbench.scoring.worker import serve; serve()"
_GRACE_SECONDS = 15  # for starting up; a process that is still running then has turned off its own timer
_LARGEST_ANSWER, _SHOWN_OUTPUT = 2**24, 2000


class Limits(NamedTuple):
    """What one fold may take: seconds on the clock, and memory per process."""

    seconds: int
    megabytes: int


class Job(NamedTuple):
    """All that a selector's process is sent."""

    function: str  # of `contract`
    arguments: tuple
    main: str
    files: dict[str, bytes]
    limits: Limits
    is_confined: bool
    hidden: list[Path]


class Answer(pydantic.BaseModel):
    """What comes back. A selector can write anything here, so the caller checks `value`."""

    value: Any = None
    error: str | None = None
    imported: list[str] = []
    cpu_seconds: float = 0


@cache
def start() -> tuple[socket.socket, subprocess.Popen]:
    """Start, without waiting, the process that forks all the others. It ends when this one does."""
    if not hasattr(os, "fork"):
        raise UserError("selectors run on Linux and macOS; on Windows, use WSL")
    ours, theirs = socket.socketpair()
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    with theirs:
        return ours, subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", _SERVE, str(confinement.PACKAGE.parent)],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            env=inherited | _ENVIRONMENT,
            start_new_session=True,
        )


@dataclass(frozen=True)
class Sandbox:
    """The terms on which selectors run."""

    hidden: list[Path]
    limits: Limits
    quiet: bool = False  # whether to drop what they print

    def call(self, submission: Submission, function: str, *arguments: Any) -> Answer:
        """Call a function of `contract` by name. A failure is a UserError about the user's own file."""
        is_confined = confinement.level() != confinement.UNCONFINED
        files = submission.files | {submission.main: submission.source}
        job = Job(function, arguments, submission.main, files, self.limits, is_confined, self.hidden)
        with ExitStack() as stack:
            sent, answered, printed = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))
            pickle.dump(job, sent)
            sent.seek(0)
            status, cpu_seconds, scratch, is_late = self._wait([sent, answered, printed])
            answered.seek(0)
            text = answered.read(_LARGEST_ANSWER).decode(errors="replace")
            if not self.quiet:
                _relay(submission, printed)
        main = f"{scratch}/{submission.main}"
        try:
            answer = Answer.model_validate_json(text)
        except pydantic.ValidationError:  # then it holds at most faulthandler's dump, innermost call first
            line = re.search(rf'File "{re.escape(main)}", line (\d+)', text)
            how = self._ending(status, is_late or text.startswith("Timeout"))
            answer = Answer(error=f"{main}{f', line {line[1]}' if line else ''}: {how}")
        if answer.error is not None:
            error = answer.error.replace(main, submission.path).replace(f"{scratch}/", "")
            raise UserError("\n  ".join(map(printable, error[:_SHOWN_OUTPUT].splitlines())))
        return answer.model_copy(update={"cpu_seconds": cpu_seconds})

    def _wait(self, files: list[IO[bytes]]) -> tuple[int, float, str, bool]:
        """The exit status, the CPU seconds, the scratch folder, and whether it had to be stopped."""
        control, theirs = socket.socketpair()
        with control:
            with theirs:
                socket.send_fds(start()[0], [b"."], [theirs.fileno(), *(file.fileno() for file in files)])
            is_late = not select.select([control], [], [], self.limits.seconds + _GRACE_SECONDS)[0]
            if is_late:
                control.shutdown(socket.SHUT_WR)
            if not (report := control.recv(2**16)):
                raise UserError("the process that runs selectors has ended; its message, if any, is above")
        status, cpu_seconds, scratch = json.loads(report)
        return status, cpu_seconds, scratch, is_late

    def _ending(self, status: int, is_late: bool) -> str:
        if is_late:
            return f"it was still running after {self.limits.seconds:,} s; see --time-limit"
        if status < 0:
            return f"its process crashed or ran out of memory ({signal.strsignal(-status)})"
        return f"its process exited with status {status} and no answer"


def _relay(submission: Submission, printed: IO[bytes]) -> None:
    """Show the end of what a selector printed, marked as its own and with no control characters."""
    printed.seek(max(0, printed.seek(0, os.SEEK_END) - _SHOWN_OUTPUT))
    lines = printed.read(_SHOWN_OUTPUT).decode(errors="replace").splitlines()
    sys.stderr.write("".join(f"{submission.main} printed: {printable(line)}\n" for line in lines))
