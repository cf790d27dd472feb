"""An algorithm-selection benchmark for the quadratic assignment problem."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qapbench.errors import UserError
    from qapbench.features import extract_features
    from qapbench.formats import read_instance, write_instance
    from qapbench.generators import knowles_corne
    from qapbench.instance import Instance
    from qapbench.kernels import cost, swap_deltas
    from qapbench.recommender import recommend
    from qapbench.solvers import Run, solve

# Imported on first use, so that `qapbench --help` and `submit` do not pay for JAX.
_HOME = {
    "Instance": "instance",
    "Run": "solvers",
    "UserError": "errors",
    "cost": "kernels",
    "extract_features": "features",
    "knowles_corne": "generators",
    "read_instance": "formats",
    "recommend": "recommender",
    "solve": "solvers",
    "swap_deltas": "kernels",
    "write_instance": "formats",
}
__all__ = [
    "Instance",
    "Run",
    "UserError",
    "cost",
    "extract_features",
    "knowles_corne",
    "read_instance",
    "recommend",
    "solve",
    "swap_deltas",
    "write_instance",
]


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'qapbench' has no attribute {name!r}")
    return getattr(import_module(f"qapbench.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
