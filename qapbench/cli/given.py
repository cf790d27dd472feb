"""How `solve` and `recommend` are given a problem: an instance file, or tables."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qapbench.errors import UserError

if TYPE_CHECKING:
    from qapbench.formats import Site

InstancePath = Annotated[
    Path | None, typer.Argument(metavar="[INSTANCE]", help="A QAPLIB or Knowles-Corne file.")
]
Flows = Annotated[
    list[str] | None,
    typer.Option(help="In place of INSTANCE: a .csv, .npy, .xlsx or FILE.xlsx:SHEET. One per objective."),
]
Distances = Annotated[
    str | None, typer.Option(help="With --flows: the table between at least as many locations.")
]


def read_problem(
    path: Path | None, flows: list[str] | None, distances: str | None
) -> tuple["Site", list[str], list[Path]]:
    """The problem, the arguments that name it, and its files. Says how any doubtful table was read."""
    from qapbench.formats import Site, read_instance, read_site, split_source

    if path and not flows and not distances:
        argument = f"./{path}" if str(path).startswith("-") else str(path)
        return Site.numbered(read_instance(path)), [argument], [path]
    if path or not flows or not distances:
        raise UserError("give either an instance file, or both --flows and --distances")
    arguments = [*(word for source in flows for word in ("--flows", source)), "--distances", distances]
    files = [split_source(source)[0] for source in [*flows, distances]]
    site = read_site(flows=flows, distances=distances)
    for note in site.notes:
        print(note, file=sys.stderr)
    return site, arguments, files
