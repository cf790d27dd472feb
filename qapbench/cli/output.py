"""How commands print: a table or JSON on stdout."""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer
from tabulate import tabulate

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")]
Workers = Annotated[int | None, typer.Option(help="How many cores to use. The default is all.")]


def print_json(value: Any) -> None:
    """Print strict JSON: an undefined number must already be None."""
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(rows: Sequence[Mapping[str, Any]], *, floatfmt: str = ".6g") -> None:
    """Print one line per row, under the rows' keys."""
    print(tabulate(rows, headers="keys", floatfmt=floatfmt, missingval="null"))


def report(rows: Sequence[Mapping[str, Any]], as_json: bool, *, floatfmt: str = ".6g") -> None:
    """Print `rows` in the form that the user asked for."""
    if as_json:
        print_json(rows)
    else:
        print_table(rows, floatfmt=floatfmt)
