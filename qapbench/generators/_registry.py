"""The generators by name, as family files and the command line call them."""

from collections.abc import Callable, Mapping
from typing import Any

from qapbench.errors import UserError
from qapbench.generators._knowles_corne import knowles_corne
from qapbench.generators._qap import drezner, grid, real_like, uniform
from qapbench.instance import Instance

GENERATORS: dict[str, Callable[..., Instance]] = {
    "knowles-corne": knowles_corne,
    "uniform": uniform,
    "real-like": real_like,
    "grid": grid,
    "drezner": drezner,
}


def make(generator: str, parameters: Mapping[str, Any]) -> Instance:
    """Call the generator of that name."""
    if generator not in GENERATORS:
        raise UserError(f"no generator is called {generator!r}; choose from {', '.join(GENERATORS)}")
    return GENERATORS[generator](**parameters)


def known_optimum(generator: str, instance: Instance) -> int | None:
    """The optimal cost of an instance from that generator, if its construction proves one."""
    return int(instance.flows.sum()) if generator == "drezner" else None
