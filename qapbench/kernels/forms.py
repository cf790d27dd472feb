"""The two forms of a primitive.

A solver is written once, for one run. The primitives that it calls have a loop form, which compiles to one
native CPU loop, and may have an array form, which suits many runs at once under `vmap` on a GPU. Both forms
give exactly the same values.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any, TypeVar, cast

import jax

Function = TypeVar("Function", bound=Callable[..., Any])

_ARRAY_FORMS = jax.make_user_context(False)  # part of the key of JAX's tracing caches


def use_array_forms() -> AbstractContextManager:
    """A block in which primitives are traced in their array forms."""
    return _ARRAY_FORMS(True)


def with_array_form(array_form: Callable[..., Any]) -> Callable[[Function], Function]:
    """Decorate a primitive's loop form, so that `array_form` replaces it inside `use_array_forms`."""

    def decorate(loop_form: Function) -> Function:
        @wraps(loop_form)
        def dispatch(*arguments: Any, **options: Any) -> Any:
            return (array_form if _ARRAY_FORMS.value else loop_form)(*arguments, **options)

        return cast(Function, dispatch)

    return decorate
