"""The user's own instance files."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from qapbench.corpus._entry import Entry
from qapbench.corpus._equivalence import compute_invariant_hash, read_public_invariant_hashes
from qapbench.dvc_dependencies import check_dvc_dependencies
from qapbench.errors import UserError
from qapbench.formats import read_instance
from qapbench.instance import track_of
from qapbench.limits import MAX_HYPERVOLUME_OBJECTIVES

_NOT_INSTANCES = (".sln", ".po", ".md")


def own_entries(root: Path, patterns: Iterable[str], public: Sequence[Entry]) -> list[Entry]:
    """An entry per file, in the order of their paths: named by its stem, in the family of its folder.

    That is its group too, unless it is equivalent to a `public` instance, whose group it then joins.
    """
    files = sorted({file for pattern in patterns for file in _files(root, pattern)})
    check_dvc_dependencies(root, files, "instances")
    # By invariant hash, or by content hash for an instance of the user's own catalogue.
    groups = {read_public_invariant_hashes().get(entry.hash, entry.hash): entry.group for entry in public}
    listed = []
    for file in files:
        instance = read_instance(root / file)
        if instance.m > MAX_HYPERVOLUME_OBJECTIVES:
            raise UserError(
                f"{file} has {instance.m} objectives; at most {MAX_HYPERVOLUME_OBJECTIVES} are measured"
            )
        family = "own" if file.parent in (Path(), Path("instances")) else file.parent.name
        invariant_hash = compute_invariant_hash(instance)
        listed.append(
            Entry(
                name=file.stem,
                hash=instance.hash,
                track=track_of(instance.m),
                set="own",
                family=family,
                group=groups.get(invariant_hash) or groups.get(instance.hash, family),
                n=instance.n,
                m=instance.m,
                file=root.resolve() / file,
                invariant_hash=invariant_hash,
            )
        )
    return listed


def _files(root: Path, pattern: str) -> list[Path]:
    """What `pattern` matches, from `root`. A folder stands for all that it holds."""
    relative = Path(os.path.normpath(pattern))
    if relative.anchor or relative.parts[:1] in ((), ("..",)):
        raise UserError(f"{pattern!r} must lie in a folder of the project, such as instances/mine/")
    try:
        matches = [root / relative] if (root / relative).exists() else list(root.glob(str(relative)))
    except ValueError as error:
        raise UserError(f"{pattern!r}: {error}") from error
    inside = (path for match in matches for path in (match, *match.rglob("*")) if path.is_file())
    files = [
        file
        for file in (path.relative_to(root) for path in inside)
        if file.suffix.lower() not in _NOT_INSTANCES and not any(part.startswith(".") for part in file.parts)
    ]
    if not files:
        raise UserError(f"{pattern!r} matches no instance file in {root.resolve()}")
    return files
