"""The one exception that stands for a user's mistake, and the making of its messages."""

import difflib
import errno
import os
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any


class UserError(ValueError):
    """Bad input. The command line prints the message, with no traceback, and exits non-zero."""


def whole_number(what: str, value: Any, least: int, most: int) -> int:
    """`value` as an int, if it is a whole number in range; 1e5 counts."""
    is_number = isinstance(value, Real)
    if not (is_number and least <= value <= most and value % 1 == 0):
        raise UserError(f"{what} must be a whole number from {least:,} to {most:,}, not {value!r}")
    return int(value)


def nearest(word: str, valid: Iterable[str]) -> str:
    """ "did you mean 'x'? " if a valid word is close, else nothing."""
    return "".join(f"did you mean {close!r}? " for close in difflib.get_close_matches(word, list(valid), 1))


def describe_os_error(error: OSError) -> str:
    """The file and the cause, without the error number that Python and libraries put in their messages."""
    if not error.errno or error.errno < 0:  # no system call failed, or a name lookup did
        return str(error)
    cause = "it does not exist" if error.errno == errno.ENOENT else os.strerror(error.errno)
    return f"{error.filename}: {cause}" if error.filename else os.strerror(error.errno)


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place`, such as a file or a key, before the message of any UserError."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from error


@contextmanager
def blamed_on(path: str) -> Iterator[None]:
    """Report any failure as a mistake in a user's Python file, with the last line of it that ran."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        place = f", line {frames[-1].lineno}" if frames else ""
        kind = "" if isinstance(error, UserError) else f"{type(error).__name__}: "
        raise UserError(f"{path}{place}: {kind}{error}") from None
