"""Family files and generators' parameters, checked before anything is generated, and the files written."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

import pydantic

from qapbench.errors import UserError, located, nearest
from qapbench.files import Strict, describe, read_yaml
from qapbench.formats import read_instance, write_instance
from qapbench.generators import GENERATORS, Row, read_design
from qapbench.generators._design import Family
from qapbench.instance import Instance
from qapbench.yaml_numbers import check_numbers


def read_family(path: Path, count: int | None = None) -> list[Row]:
    """`read_design`, once every parameter is known to the generator and all its values are allowed."""
    if not path.is_file():
        known = sorted(file.stem for file in path.parent.glob("*.yaml"))
        listed = ", ".join(known) or "none"
        raise UserError(f"no family file {path}; {nearest(path.stem, known)}those beside it: {listed}")
    family = read_yaml(path, Family)
    edge = Fraction(1, 2 * family.slices * family.slice_size)
    extremes = {
        name: span.choices or [span.at(edge), span.at(1 - edge)] for name, span in family.ranges.items()
    }
    with located(path):
        for turn in range(max(map(len, extremes.values()), default=1)):
            varied = {name: values[turn % len(values)] for name, values in extremes.items()}
            check_parameters(family.generator, varied | family.fixed)
    return read_design(path, count)


def check_parameters(generator: str, parameters: Mapping[str, Any]) -> None:
    """Refuse an unknown generator, and a parameter that it lacks, needs or does not allow."""
    if generator not in GENERATORS:
        hint = nearest(generator, GENERATORS)
        raise UserError(f"no generator is called {generator!r}; {hint}choose from {', '.join(GENERATORS)}")
    try:
        check_numbers(parameters, _model(generator).model_validate(dict(parameters)))
    except pydantic.ValidationError as error:
        raise UserError(describe(error)) from error


@cache
def _model(generator: str) -> type[Strict]:
    fields: dict[str, Any] = {
        name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(GENERATORS[generator]).parameters.items()
    }
    return pydantic.create_model(generator, __base__=Strict, **fields)


def write_generated_instance(instance: Instance, path: Path, *, replace: bool = False) -> None:
    """Write `instance` to `path`, and leave a file that already holds it unchanged.

    Raises:
        UserError: `path` exists with other content, and `replace` is false.
    """
    if replace or not path.exists():
        write_instance(instance, path)
        return
    with suppress(UserError):  # not an instance file
        if read_instance(path) == instance:
            return
    raise UserError(f"{path} exists with other content; name another file, or pass --replace")
