"""Commands that hand the dataset to other tools."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from qapbench.cli.output import AsJson, report

app = typer.Typer()


class Format(StrEnum):
    ASLIB = "aslib"
    CSV = "csv"


@app.command()
def export(
    scenario: Annotated[str, typer.Argument(help="A scenario of params.yaml, such as mqap.")],
    folder: Annotated[Path, typer.Option("--to", metavar="DIR", help="A new or empty folder.")],
    form: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.CSV,
    as_json: AsJson = False,
) -> None:
    """Write a scenario with its folds, features and costs as ASlib or as plain CSV."""
    from qapbench.exports import export

    paths = export(Path(), scenario, form, folder)
    report([{"file": str(path), "bytes": path.stat().st_size} for path in paths], as_json)


@app.command(rich_help_panel="Pipeline stages")
def publish(
    repo: Annotated[
        str | None, typer.Option(metavar="USER/NAME", help="Then upload it to the Hugging Face Hub.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rebuild dataset/ from the measurements."""
    from qapbench.dataset.publish import publish
    from qapbench.measure import Measured, collect
    from qapbench.params import read_params

    root = Path()
    if repo is not None:
        from qapbench.dataset import hub

        hub.check(repo)
    params = read_params(root)
    measured: dict[str, Measured] = {track: collect(root, params, track) for track in params.tracks}
    manifest = publish(root, measured, official=params.official)
    rows = [
        {"config": name, "rows": sum(config.rows.values()), "content_hash": config.content_hash}
        for name, config in manifest.configs.items()
    ]
    if repo is not None:
        commit = hub.upload(root / "dataset", manifest, repo)
        print(f"uploaded: {commit}", file=sys.stderr)
        rows = [row | {"commit": commit} for row in rows] if as_json else rows
    report(rows, as_json)
