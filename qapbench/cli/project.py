"""`qapbench init` and `qapbench cite`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from qapbench.cli.output import AsJson, print_json

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    as_json: AsJson = False,
) -> None:
    """Write a small DVC project of your own, which builds in minutes with no network."""
    from qapbench import project
    from qapbench.scoring.submissions import BUILT_IN

    files = project.init(folder, [name for name in BUILT_IN if not name.startswith("asf-")])  # an extra
    if as_json:
        print_json([str(path) for path in files])
    else:
        print(f"Wrote {len(files)} files. Now run: cd {shlex.quote(str(folder.absolute()))} && dvc repro")


@app.command()
def cite(as_json: AsJson = False) -> None:
    """Print BibTeX for this release and for the two studies that it follows."""
    from qapbench.project.citation import bibtex, citations

    if as_json:
        print_json(citations())
    else:
        print(*map(bibtex, citations()), sep="\n\n")
