"""A study's page, tables and figures, collected in memory so that nothing is written until all is done."""

import io
import json
import sys
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from qapbench.dataset.text import markdown_table
from qapbench.params import Studies
from qapbench.studies.estimates import Estimate
from qapbench.studies.figures import bars


class Unavailable(Exception):
    """The dataset lacks something that an analysis needs."""


class Report:
    """Markdown paragraphs, and the files that they link to."""

    def __init__(self, title: str) -> None:
        self.paragraphs = [f"# {title}"]
        self.files: dict[str, bytes] = {}
        self.tables: dict[str, list[dict[str, Any]]] = {}
        self.not_run: dict[str, str] = {}
        self.findings: dict[str, list[dict[str, Any]]] = {}

    def sections(
        self, analyses: Mapping[str, Callable[..., None]], select: Callable[[], Any], effort: Studies
    ) -> None:
        """Run each `analysis(report, select(), effort)` under its heading, or say why it is unavailable."""
        for heading, analysis in analyses.items():
            print(f"  {heading}", file=sys.stderr)
            self.text(f"## {heading}")
            try:
                analysis(self, select(), effort)
            except Unavailable as reason:
                self.not_run[heading] = str(reason)
                self.text(f"**Not run:** {reason}.")

    def text(self, markdown: str) -> None:
        """Add a paragraph."""
        self.paragraphs.append(markdown)

    def table(self, name: str, caption: str, table: pd.DataFrame, *, show: bool = True) -> None:
        """Add `name`.csv with the index as its first columns, and show it unless it is too large for that."""
        text = table.reset_index().to_csv(index=False, float_format="%.6g", lineterminator="\n")
        self.files[f"{name}.csv"] = text.encode()
        rows = table.reset_index().to_dict("records")
        self.tables[name] = [{str(key): _plain(value) for key, value in row.items()} for row in rows]
        self.text(f"{caption} ([CSV]({name}.csv))")
        if show:
            cells = [{key: _shown(value) for key, value in row.items()} for row in self.tables[name]]
            self.text(markdown_table(cells))

    def figure(self, name: str, caption: str, figure: Figure) -> None:
        """Add `name`.png."""
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=90, metadata={"Software": None})
        self.files[f"{name}.png"] = image.getvalue()
        self.text(f"{caption}\n\n![{name.replace('-', ' ')}]({name}.png)")

    def importances(self, name: str, caption: str, table: pd.DataFrame) -> None:
        """Add a figure and a table of features' importances, with a column per forest."""
        self.figure(name, caption, bars(table, "mean decrease in impurity"))
        self.table(name, "The values.", table.rename_axis("feature"), show=False)

    def finding(self, topic: str, name: str, paper: float | None, ours: Estimate) -> None:
        """Add a figure to one of the tables of docs/reproduction.md."""
        row = {"name": name, "paper": paper, **ours._asdict()}
        self.findings.setdefault(topic, []).append({key: _plain(value) for key, value in row.items()})

    def finish(self, key: str) -> dict[str, bytes]:
        """Every file by name. results.json, which vouches for the others, comes last."""
        files = self.files | {"README.md": ("\n\n".join(self.paragraphs) + "\n").encode()}
        results: dict[str, Any] = {"key": key, "files": sorted(files), "not_run": self.not_run}
        results |= {"tables": self.tables, "findings": self.findings}
        return files | {"results.json": (json.dumps(results, allow_nan=False) + "\n").encode()}


def _plain(value: Any) -> Any:
    if pd.isna(value):
        return None
    return float(f"{value:.6g}") if isinstance(value, float) else value


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "n/a" if value is None else str(value)
