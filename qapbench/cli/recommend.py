"""`qapbench recommend`."""

from typing import TYPE_CHECKING, Annotated

import typer

from qapbench.cli.given import Distances, Flows, InstancePath, read_problem
from qapbench.cli.output import AsJson, print_json

if TYPE_CHECKING:
    from qapbench.instance import Instance
    from qapbench.recommender import Recommendation

app = typer.Typer()


@app.command()
def recommend(
    path: InstancePath = None,
    flows: Flows = None,
    distances: Distances = None,
    budget: Annotated[
        float | None,
        typer.Option(help="Moves of a QAP solver, or evaluations. The default is the benchmark's."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Name the solver to run on your problem at your budget, from the published measurements."""
    site, _, _ = read_problem(path, flows, distances)
    from qapbench.recommender import recommend

    advice = recommend(site.instance, budget=budget)
    if as_json:
        print_json(advice._asdict())
    else:
        print(explained(advice, site.instance))


def explained(advice: "Recommendation", instance: "Instance") -> str:
    """The solver, the gain to expect, and whether the instance is like those that were measured."""
    from qapbench.dataset.manifest import UNITS

    if advice.solver == advice.fixed_solver:
        gain = "0; it is also the best single solver"
    else:
        amount = f"{advice.expected_gain:.2g} in hvrd" if advice.expected_gain > 0 else "none"
        gain = f"{amount} over {advice.fixed_solver}, the best single solver"
    runs = f"{advice.budget:,} {UNITS[instance.track]}"
    outside = "".join(f"\n  {reason}" for reason in advice.outside_training_range)
    where = f"outside, so this is an extrapolation{outside}" if outside else "inside"
    return f"solver: {advice.solver}\nfor runs of: {runs}\nexpected gain: {gain}\ntraining range: {where}"
