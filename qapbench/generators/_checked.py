"""Validation of a generator's arguments against its annotations."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated, ParamSpec, TypeVar

import pydantic
from pydantic import Field

from qapbench.errors import UserError
from qapbench.files import describe
from qapbench.limits import MAX_SIZE

Size = Annotated[int, Field(ge=2, le=MAX_SIZE)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Share = Annotated[float, Field(ge=0, le=1)]
Extent = Annotated[int, Field(ge=0, le=10**9)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Exponent = Annotated[float, Field(ge=-100, le=15)]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def checked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Convert each argument to its annotated type, from text too, or raise a UserError that names it."""
    validated = pydantic.validate_call(function)

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return validated(*args, **kwargs)
        except pydantic.ValidationError as error:
            known = ", ".join(function.__annotations__).removesuffix(", return")
            unknown = any(fault["type"] == "unexpected_keyword_argument" for fault in error.errors())
            raise UserError(
                describe(error) + (f" (the parameters are {known})" if unknown else "")
            ) from error

    return call
