"""A scenario in the formats that other tools read. The dataset's upload is in `qapbench.dataset.hub`."""

import hashlib
import re
from pathlib import Path

from qapbench.dataset.output import replace_output_files
from qapbench.dataset.text import render
from qapbench.errors import UserError
from qapbench.exports import aslib, plain
from qapbench.exports.tables import read_tables

_FORMATS = {"aslib": aslib.files, "csv": plain.files}
_README = "readme.txt"
_CHECKSUM_HEADING = "\nSHA-256 CHECKSUMS\n"


def export(root: Path, scenario: str, form: str, folder: Path) -> list[Path]:
    """Write a scenario of `root`'s dataset into `folder`, which is new, empty or an earlier such export."""
    title = f"qapbench export {scenario} --format {form}\n"
    tables = read_tables(root, scenario)
    _check_free(folder, title)
    contents = {name: text.encode() for name, text in _FORMATS[form](tables).items()}
    checksums = "".join(f"{_compute_checksum(content)}  {name}\n" for name, content in contents.items())
    readme = title + render("exports/readme.txt.j2", tables=tables, form=form) + _CHECKSUM_HEADING + checksums
    contents[_README] = readme.encode()
    replace_output_files(folder, contents, _list_unmodified_files(folder, list(contents)))
    return [folder / name for name in contents]


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _list_unmodified_files(directory: Path, exported_names: list[str]) -> list[str]:
    """List the files of an earlier export in `directory` that still have the checksums in its readme."""
    if not (directory / _README).is_file():
        return []
    _, heading, checksums = (directory / _README).read_text("utf-8", "replace").partition(_CHECKSUM_HEADING)
    if not heading:  # release 1.0 wrote no checksums
        return exported_names
    return [_README] + [
        name
        for checksum, name in re.findall(r"^(\w{64})  ([\w.]+)$", checksums, re.MULTILINE)
        if (directory / name).is_file() and _compute_checksum((directory / name).read_bytes()) == checksum
    ]


def _check_free(folder: Path, title: str) -> None:
    readme = folder / _README
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; --to takes a folder")
    if any(folder.glob("[!.]*")) and not (
        readme.is_file() and readme.read_bytes().startswith(title.encode())
    ):
        raise UserError(f"{folder} holds files that are not from this export; name a new or empty folder")
