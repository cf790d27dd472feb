"""Instance generators, and the designs that sample their parameters."""

from qapbench.generators._design import Row, read_design
from qapbench.generators._knowles_corne import header_parameters, knowles_corne
from qapbench.generators._qap import drezner, grid, real_like, uniform
from qapbench.generators._registry import GENERATORS, known_optimum, make

__all__ = [
    "GENERATORS",
    "Row",
    "drezner",
    "grid",
    "header_parameters",
    "knowles_corne",
    "known_optimum",
    "make",
    "read_design",
    "real_like",
    "uniform",
]
