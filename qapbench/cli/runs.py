"""`qapbench import-runs`."""

from pathlib import Path
from typing import Annotated

import typer

from qapbench.cli.output import AsJson, print_json, print_table

app = typer.Typer()


@app.command()
def import_runs(
    path: Annotated[
        Path, typer.Argument(metavar="CSV", help="With the columns instance, seed, budget and permutation.")
    ],
    name: Annotated[str | None, typer.Option(help="The solver's name. The default is the file's.")] = None,
    as_json: AsJson = False,
) -> None:
    """Evaluate the permutations of a solver run elsewhere, and compare it with the portfolio."""
    from qapbench import comparison
    from qapbench.compilation_cache import enable_compilation_cache

    enable_compilation_cache()
    name = name or "-".join(path.stem.split())
    rows = comparison.import_runs(Path(), path, name)
    if as_json:
        print_json(rows)
        return
    print_table(
        [
            {key.replace("_", " "): row[key] for key in ("instance", "runs", "self_reported_budget")}
            | {"portfolio at": row["portfolio_budget"], **{f"hvrd {s}": v for s, v in row["hvrd"].items()}}
            | {"beats": " ".join(row["beats"]), "beaten by": " ".join(row["beaten_by"])}
            for row in rows
        ],
        floatfmt=".3g",
    )
    best = sum(row["hvrd"][name] == min(row["hvrd"].values()) for row in rows)
    print(
        f"\n{name} is best or tied for best on {best} of {len(rows)} instances. Its budget is self-reported."
    )
