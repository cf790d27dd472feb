"""docs/reproduction.md: the studies' findings beside the papers' figures."""

from pathlib import Path
from typing import Any

from qapbench.dataset.manifest import Manifest
from qapbench.dataset.output import contains_marker, reject_foreign_files
from qapbench.dataset.text import markdown_table, render, write_text
from qapbench.params import Studies

_ABSENT = "This dataset is too small for it, or lacks a solver or a feature group."
_PAGE_PATH = "docs/reproduction.md"


def check_page_path(root: Path) -> None:
    """Raise a `UserError` if `write_page` would overwrite a file that it did not create."""
    if not contains_marker(root / _PAGE_PATH, "`qapbench study` writes this page"):
        reject_foreign_files([root / _PAGE_PATH])


def write_page(root: Path, manifest: Manifest, effort: Studies, studies: dict[str, dict[str, Any]]) -> None:
    """Write the page from the results.json of each study that is current."""

    def table(study: str, topic: str, style: str = ".3f") -> str:
        if not (rows := studies[study]["findings"].get(topic)):
            return _ABSENT
        compared = any(row["paper"] is not None for row in rows)
        return markdown_table([_cells(row, style, compared) for row in rows])

    def shares(study: str, name: str, *columns: str) -> str:
        if not (rows := studies[study]["tables"].get(name)):
            return _ABSENT
        label, *shown = columns
        return markdown_table(
            [{label: row[label]} | {key: f"{row[key]:.0%}" for key in shown} for row in rows]
        )

    values = {"manifest": manifest, "effort": effort, "studies": studies, "table": table, "shares": shares}
    page = render("studies/reproduction.md.j2", **values)
    write_text(root / _PAGE_PATH, page)


def _cells(row: dict[str, Any], style: str, compared: bool) -> dict[str, str]:
    name, paper, value, low, high, units = row.values()
    is_defined = value is not None
    cells = {
        "Figure": name,
        "Ours": f"{value:{style}}" if is_defined else "n/a",
        "95% interval": f"{low:{style}} to {high:{style}}" if is_defined else "",
        "Units": f"{units:,}",
    }
    if compared:
        cells["Published"] = "" if paper is None else f"{paper:{style}}"
        cells["In our interval"] = (
            "" if paper is None or not is_defined else "yes" if low <= paper <= high else "no"
        )
    return cells
