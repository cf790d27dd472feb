"""`qapbench generate` and `qapbench pull`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from qapbench.cli.output import AsJson, report
from qapbench.errors import UserError

app = typer.Typer()


@app.command()
def generate(
    what: Annotated[
        str | None,
        typer.Argument(
            help="A generator (knowles-corne, uniform, real-like, grid, drezner) or a family's YAML."
        ),
    ] = None,
    to: Annotated[Path | None, typer.Option(help="The file to write or, for a family, the folder.")] = None,
    n: Annotated[int | None, typer.Option("--n", help="The number of facilities.")] = None,
    seed: Annotated[int | None, typer.Option(help="The generator's seed.")] = None,
    m: Annotated[int | None, typer.Option("--m", help="knowles-corne: the number of objectives.")] = None,
    correlation: Annotated[
        list[float] | None, typer.Option(help="knowles-corne: from -1 to 1; once, or once per further flow.")
    ] = None,
    kind: Annotated[str | None, typer.Option(help="knowles-corne: uni (uniform) or rl (real-like).")] = None,
    like: Annotated[
        Path | None, typer.Option(help="knowles-corne: start from the parameters in this file's header.")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Any other parameter.")
    ] = None,
    rows: Annotated[int | None, typer.Option(help="A family: write only its first rows.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite existing files that differ.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write one generated instance, or the rows of a family.

    With no arguments, run the pipeline's stage: generate what params.yaml selects into build/generated.
    """
    options = {"n": n, "seed": seed, "m": m, "correlation": correlation or None, "kind": kind}
    parameters: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    for setting in settings or []:
        name, equals, value = setting.partition("=")
        if not equals:
            raise UserError(f"--set takes NAME=VALUE, not {setting!r}")
        parameters[name.strip().replace("-", "_")] = value.strip()
    if what is None:
        if parameters or to or like or rows is not None:
            raise UserError("name a generator or a family, as in: qapbench generate grid --n 30 --to my.dat")
        report(_stage(), as_json)
    elif to is None:
        raise UserError("say where to write with --to")
    elif what.lower().endswith((".yaml", ".yml")):
        if parameters or like:
            raise UserError(f"the parameters of a family come from {what}; edit a copy of it")
        report(_family(Path(what), rows, to, replace), as_json)
    elif rows is not None:
        raise UserError("--rows needs a family file, such as generators/knowles-corne.yaml")
    else:
        from qapbench.corpus import check_parameters

        if like and to.exists() and to.samefile(like):
            raise UserError(f"{to} is the file given as --like; name another file to write")
        parameters = (_parameters_of(like) if like else {}) | parameters
        check_parameters(what, parameters)
        report([_write(what, parameters, to, replace)], as_json)


def _stage() -> list[dict[str, Any]]:
    from collections import Counter

    from qapbench import corpus
    from qapbench.measure import plan
    from qapbench.params import read_params

    params = read_params(Path())
    plan.check(Path(), params)  # so that the first stage finds every mistake
    counts = Counter((entry.track, entry.family) for entry in corpus.generate(Path(), params))
    return [
        {"track": track, "family": family, "instances": count} for (track, family), count in counts.items()
    ]


def _family(path: Path, count: int | None, folder: Path, replace: bool) -> list[dict[str, Any]]:
    from qapbench.corpus import progress, read_family

    rows = progress(read_family(path, count), "Generating")
    return [_write(row.generator, row.parameters, folder / f"{row.name}.dat", replace) for row in rows]


def _parameters_of(path: Path) -> dict[str, Any]:
    from qapbench.formats import read_header, read_instance
    from qapbench.generators import header_parameters

    return header_parameters(read_header(path), read_instance(path))


def _write(generator: str, parameters: dict[str, Any], path: Path, replace: bool) -> dict[str, Any]:
    from qapbench.corpus import write_generated_instance
    from qapbench.generators import known_optimum, make

    if path.is_dir():
        raise UserError(f"{path} is a folder; name the file to write")
    instance = make(generator, parameters)
    write_generated_instance(instance, path, replace=replace)
    optimum = known_optimum(generator, instance)
    return {"path": str(path), **parameters, "n": instance.n, "m": instance.m, "optimum": optimum}


@app.command()
def pull(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SET_OR_NAME...]",
            help="qaplib, drezner, taillard-e, knowles-corne, or names such as nug12 and 'tai*b'.",
        ),
    ] = None,
    to: Annotated[Path | None, typer.Option(help="Copy the files from the cache to this folder.")] = None,
    as_json: AsJson = False,
) -> None:
    """Download public instances, and the fronts that come with them, checking each file's SHA-256.

    With no names, run the pipeline's stage: fetch the selected instances that still lack a measurement.
    """
    from qapbench import corpus
    from qapbench.shipped import SHIPPED

    if names:
        root = Path() if any(Path("instances").glob("*.csv")) else SHIPPED
        entries = corpus.select(corpus.catalogue(root), names)
    else:
        from qapbench.measure import unmeasured_entries
        from qapbench.params import read_params

        unmeasured = unmeasured_entries(Path(), read_params(Path()))
        entries = [entry for entry in unmeasured if entry.source and not entry.generator]
    pulled = [
        {
            "name": entry.name,
            "n": entry.n,
            "m": entry.m,
            "best_known": entry.best_known,
            "optimal": entry.optimal,
            "path": entry.source and str(entry.source.download(to)),
            "front": entry.front and str(entry.front.download(to)),
        }
        | ({"hash": entry.hash, "best_known_source": entry.best_known_source} if as_json else {})
        for entry in corpus.progress(entries, "Pulling")
    ]
    report(pulled, as_json)
