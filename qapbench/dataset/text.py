"""Writing the generated pages: the card, the leaderboard and the studies."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
from tabulate import tabulate

from qapbench.files import atomic


def markdown(text: Any) -> str:
    """`text` on one line, with everything that Markdown would act on escaped."""
    one_line = " ".join(str(text).split())
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", one_line)


def markdown_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """A Markdown table whose cells stay text."""
    cells = [{markdown(key): markdown(value) for key, value in row.items()} for row in rows]
    return tabulate(cells, headers="keys", tablefmt="github", disable_numparse=True)


def settings(parameters: Mapping[str, Any]) -> str:
    """Parameters as "a = 1, b = 2"."""
    return ", ".join(f"{key} = {value}" for key, value in sorted(parameters.items()))


def render(template: str, **values: Any) -> str:
    """Fill a template, named by its path inside the package. HTML templates escape their values."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("qapbench", ""),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(markdown=markdown, markdown_table=markdown_table, settings=settings)
    return environment.get_template(template).render(values)


def write_text(path: Path, text: str) -> None:
    """Replace `path` atomically."""
    with atomic(path) as scratch:
        scratch.write_bytes(text.encode())
