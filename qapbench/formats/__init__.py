"""QAPLIB and Knowles-Corne files, and spreadsheets. Nothing here computes a cost."""

from qapbench.formats._instances import read_header, read_instance, write_instance
from qapbench.formats._layout import Site, read_site
from qapbench.formats._matrix import split_source
from qapbench.formats._results import check_result_path, write_result
from qapbench.formats._rows import read_rows
from qapbench.formats._solutions import Solutions, read_permutation, read_solutions, write_solutions
from qapbench.formats._text import text_of

__all__ = [
    "Site",
    "Solutions",
    "check_result_path",
    "read_header",
    "read_instance",
    "read_permutation",
    "read_rows",
    "read_site",
    "read_solutions",
    "split_source",
    "text_of",
    "write_instance",
    "write_result",
    "write_solutions",
]
