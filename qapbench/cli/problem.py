"""Commands on a user's own instance file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qapbench.cli import recommend, solve
from qapbench.cli.output import AsJson, print_json, print_table

if TYPE_CHECKING:
    from qapbench.instance import Instance

app = typer.Typer()
app.add_typer(solve.app)
app.add_typer(recommend.app)

InstanceFile = Annotated[Path, typer.Argument(metavar="INSTANCE", help="A QAPLIB or Knowles-Corne file.")]
_READINGS = {
    "agrees": "the stated cost matches the list as each facility's location",
    "inverse": "the stated cost matches the list as each location's facility, so it was read that way",
    "differs": "the stated cost matches no reading; shown is that of the list as each facility's location",
    "unstated": "no cost is stated; shown is that of the list as each facility's location",
}


@app.command()
def features(
    path: InstanceFile,
    groups: Annotated[
        list[str] | None,
        typer.Option(
            "--group",
            help="Can be repeated. static (the default), structure; "
            "QAP: autocorrelation, mh50, mh1000, mh5000, ils_bi; mQAP: low_cost, low_cost_aws, expensive.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="The seed of the sampled groups.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Compute an instance's features, with each group's cost in moves (QAP) or evaluations (mQAP)."""
    instance = _load(path)
    from qapbench.features import find_group, sample_group

    chosen = [find_group(name, instance.track) for name in groups or ["static"]]
    samples = {group.name: sample_group(instance, group, seed) for group in chosen}
    if as_json:
        values = {name: value for sample in samples.values() for name, value in sample.values.items()}
        print_json({"features": values, "costs": {name: sample.cost for name, sample in samples.items()}})
    else:
        print_table(
            [
                {"group": group, "group cost": sample.cost, "feature": name, "value": value}
                for group, sample in samples.items()
                for name, value in sample.values.items()
            ]
        )


@app.command()
def evaluate(
    path: InstanceFile,
    solutions: Annotated[Path, typer.Argument(help="A .sln or .PO file, or bare permutations.")],
    as_json: AsJson = False,
) -> None:
    """Compute the true costs of solutions, and say whether the file's own costs agree."""
    instance = _load(path)
    from qapbench.formats import read_solutions
    from qapbench.kernels.audit import audit

    written = read_solutions(solutions, instance)
    verdicts = audit(instance, written)
    if as_json:
        print_json([verdict._asdict() | {"numbered_from": written.numbered_from} for verdict in verdicts])
        return
    print_table(
        [{"cost": _spaced(v.costs), "stated": _spaced(v.stated or []), "status": v.status} for v in verdicts],
        floatfmt=".15g",
    )
    print(f"\nThe file counts from {written.numbered_from}.")
    for status in dict.fromkeys(verdict.status for verdict in verdicts):
        print(f"{status}: {_READINGS[status]}")


def _load(path: Path) -> "Instance":
    """The instance, read before JAX is loaded so that a bad file is refused at once."""
    from qapbench.formats import read_instance

    instance = read_instance(path)
    from qapbench.compilation_cache import enable_compilation_cache

    enable_compilation_cache()
    return instance


def _spaced(numbers: list) -> str:
    return " ".join(map(str, numbers))
