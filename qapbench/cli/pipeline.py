"""`qapbench measure` and `qapbench verify`."""

from pathlib import Path
from typing import Annotated

import typer

from qapbench.cli.output import AsJson, Workers, report
from qapbench.errors import UserError

app = typer.Typer()

ParamsFile = Annotated[Path, typer.Option(help="The file that says what to measure.")]
Scheduler = Annotated[
    str | None,
    typer.Option(envvar="QAPBENCH_SCHEDULER", help="A Dask scheduler's address, to compute there."),
]
BatchRuns = Annotated[
    int | None,
    typer.Option(
        min=1,
        envvar="QAPBENCH_BATCH",
        help="Make runs in batches of at most so many, on the GPU if there is one.",
    ),
]


@app.command(rich_help_panel="Pipeline stages")
def measure(
    params: ParamsFile = Path("params.yaml"),
    workers: Workers = None,
    scheduler: Scheduler = None,
    batch: BatchRuns = None,
    as_json: AsJson = False,
) -> None:
    """Compute the runs and features that params.yaml asks for and measurements/ lacks. Safe to interrupt."""
    from qapbench.measure import Pool, measure
    from qapbench.params import read_params

    report(measure(Path(), read_params(Path(), params), Pool(workers, scheduler, batch)), as_json)


@app.command()
def verify(
    count: Annotated[int, typer.Option(min=1, help="How many records to recompute per track.")] = 10,
    seed: Annotated[int, typer.Option(help="Chooses the sample.")] = 0,
    public: Annotated[
        bool, typer.Option("--public", help="Also sample instances that need a download.")
    ] = False,
    params: ParamsFile = Path("params.yaml"),
    workers: Workers = None,
    scheduler: Scheduler = None,
    batch: BatchRuns = None,
    as_json: AsJson = False,
) -> None:
    """Recompute a random sample of measurements/ and compare. Fails if a record differs."""
    from qapbench.measure import Pool, verify
    from qapbench.params import read_params

    pool = Pool(workers, scheduler, batch)
    rows = verify(Path(), read_params(Path(), params), pool, count=count, seed=seed, public=public)
    report(
        rows if as_json else [row | {"differs": ", ".join(row["differs"]) or "no"} for row in rows], as_json
    )
    if differing := sum(bool(row["differs"]) for row in rows):
        raise UserError(f"{differing} of {len(rows)} records differ from what the code computes")
