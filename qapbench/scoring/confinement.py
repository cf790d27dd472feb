"""What a selector's process may touch: Landlock guards files and signals, and seccomp the rest."""

import ctypes
import errno
import json
import os
import socket
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import unquote, urlparse

from qapbench.files import cache_dir

UNCONFINED = "process"
PACKAGE = Path(__file__).resolve().parents[1]
_LEAST_ABI = 3  # Linux 6.2; before it, Landlock let any file be truncated
_SYSTEM = """
    /usr /lib /lib64 /bin /nix/store /etc/ld.so.cache /etc/localtime /etc/os-release /etc/passwd /etc/fonts
    /etc/mime.types /dev/random /dev/urandom /dev/zero /proc/self /proc/cpuinfo /proc/meminfo /proc/stat
    /sys/devices/system /sys/fs/cgroup
"""
# Every kind of socket, leaving the process group that is killed, and kernel objects that outlive a fold.
_REFUSED = """
    socket connect bind io_uring_setup setsid setpgid bpf perf_event_open add_key request_key keyctl mq_open
    shmget shmat shmctl msgget msgsnd msgrcv msgctl semget semop semtimedop semctl
"""
# Landlock does not guard a file's metadata. These do nothing and succeed, so that copying a file still works.
_IGNORED = """
    chmod fchmod fchmodat chown fchown lchown fchownat utime utimes futimesat utimensat
    setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr
"""
_IGNORED_NUMBERS = (452, 463, 466, 469)  # fchmodat2, setxattrat, removexattrat, file_setattr: too new to name


@cache
def level() -> str:
    """The isolation that this machine offers."""
    try:
        import landlockpy
        import pyseccomp

        abi, has_seccomp = landlockpy.abi_version(), pyseccomp.get_api() > 1
    except (ImportError, OSError, RuntimeError):  # not Linux, Landlock is blocked, or there is no libseccomp
        return UNCONFINED
    return f"landlock-{abi}+seccomp" if abi >= _LEAST_ABI and has_seccomp else UNCONFINED


def labelled_places(root: Path) -> list[Path]:
    """Where the labels, or what gives them away, may be kept. No selector gets a file from there."""
    ours = "dataset measurements leaderboard studies build instances generators solvers qapbench .git .dvc"
    caches = [os.environ.get(name) for name in ("HF_HOME", "HF_DATASETS_CACHE", "HF_HUB_CACHE")]
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    places = [*(root / name for name in ours.split()), PACKAGE, cache_dir(), user_cache / "huggingface"]
    return [Path(place).expanduser().resolve() for place in [*places, *caches] if place]


@cache
def installed() -> list[Path]:
    """The folders of Python and of its packages, editable ones included."""
    places = [sys.prefix, sys.base_prefix, *sys.path]
    for package in distributions():
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        if origin.get("dir_info", {}).get("editable"):
            places.append(unquote(urlparse(origin["url"]).path))
    return [Path(place).resolve() for place in places]


def readable(allowed: Iterable[Path], hidden: set[Path]) -> Iterator[tuple[Path, bool]]:
    """Cover `allowed` without what is `hidden` inside it: each path, and whether files may be read there.

    Landlock can only grant, so a folder that holds a hidden place can be listed, and is granted in pieces.
    """
    for path in allowed:
        if path in hidden or path.is_symlink() or not os.access(path, os.R_OK):
            continue
        is_whole = not any(place.is_relative_to(path) for place in hidden)
        yield path, is_whole
        if not is_whole:
            yield from readable(path.iterdir(), hidden)


def confine(scratch: Path, hidden: list[Path]) -> None:
    """Confine this process, which must have one thread, and all that it starts. It cannot be undone."""
    import pyseccomp
    from landlockpy import AccessFS, Ruleset, Scope

    checkouts = [
        place for place in installed() if (place / "qapbench").is_dir() and (place / "dvc.yaml").exists()
    ]
    packages = [PACKAGE, *(place / "qapbench" for place in installed())]
    packages += Path(sys.base_prefix).resolve().glob("lib/python*/*-packages/qapbench")
    tables = [(package / "published").resolve() for package in packages if (package / "published").exists()]
    closed = {*hidden, *checkouts, *tables, Path(tempfile.gettempdir()).resolve()} - {PACKAGE}
    allowed = [PACKAGE, *installed(), *(Path(place).resolve() for place in _SYSTEM.split())]
    with Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as rules:
        for path, is_whole in readable(dict.fromkeys(allowed), closed):
            access = AccessFS.READ_FILE | AccessFS.EXECUTE if is_whole else AccessFS.NONE
            rules.allow_path(path, access | AccessFS.READ_DIR if path.is_dir() else access)
        rules.allow_path(os.devnull, AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE)
        rules.allow_path(scratch, rules.handled_fs & ~(AccessFS.MAKE_BLOCK | AccessFS.MAKE_CHAR))
        rules.restrict()

    calls, refuse = pyseccomp.SyscallFilter(pyseccomp.ALLOW), pyseccomp.ERRNO(errno.EPERM)
    for name in _REFUSED.split():
        calls.add_rule(refuse, name)
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):  # such a pair could send to any address
        calls.add_rule(refuse, "socketpair", pyseccomp.Arg(1, pyseccomp.MASKED_EQ, 0xF, kind))
    calls.add_rule(refuse, "prlimit64", pyseccomp.Arg(0, pyseccomp.NE, 0))  # another process's limits
    for call in (*_IGNORED.split(), *_IGNORED_NUMBERS):
        calls.add_rule(pyseccomp.ERRNO(0), call)
    calls.load()
    _drop_capabilities()


def _drop_capabilities() -> None:
    """Root could otherwise lift its own limits. See capset(2): the header is version 3, this process."""
    header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None, use_errno=True).capset(header, nothing):
        raise OSError(ctypes.get_errno(), "cannot drop capabilities")
