"""The benchmark's instances: public catalogues, generated families and the user's own files."""

from qapbench.corpus._catalogue import catalogue, select
from qapbench.corpus._download import Source
from qapbench.corpus._entry import Entry
from qapbench.corpus._families import check_parameters, read_family, write_generated_instance
from qapbench.corpus._progress import progress
from qapbench.corpus._selection import entries, fetch, generate

__all__ = [
    "Entry",
    "Source",
    "catalogue",
    "check_parameters",
    "entries",
    "fetch",
    "generate",
    "progress",
    "read_family",
    "select",
    "write_generated_instance",
]
