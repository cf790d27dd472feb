"""A Python caller's matrices as NumPy arrays, from nested lists, DataFrames or SciPy sparse matrices."""

import sys
from typing import Any, NamedTuple

import numpy as np

from qapbench.errors import UserError, located
from qapbench.limits import MAX_SIZE
from qapbench.matrix_labels import find_totals, match_names


class _LabelledArray(NamedTuple):
    values: np.ndarray
    names: list[str] | None = None  # of a DataFrame's rows, and so of its columns


def convert_matrices(matrices: Any, parameter: str) -> np.ndarray:
    """One matrix, or a sequence of them, as a numeric array. DataFrames take the first one's row order.

    Raises:
        UserError: The values are not numbers, or labels do not match. The message names `parameter`.
    """
    if not (isinstance(matrices, list | tuple) and any(_is_frame(m) or _is_sparse(m) for m in matrices)):
        return _convert_matrix(matrices, parameter).values
    converted = [_convert_matrix(matrix, f"{parameter}[{i}]") for i, matrix in enumerate(matrices)]
    first = next((i for i, matrix in enumerate(converted) if matrix.names), 0)
    expected_names, aligned = converted[first].names, []
    for i, (values, names) in enumerate(converted):
        # pandas' default labels are names only where the other frame has the same ones.
        if (
            names
            and expected_names
            and (set(names) == set(expected_names) or not any(map(_is_default, (names, expected_names))))
        ):
            order = match_names(expected_names, names, f"{parameter}[{first}]", f"{parameter}[{i}]")
            values = values[np.ix_(order, order)]
        aligned.append(values)
    return _convert_matrix(aligned, parameter).values


def _is_frame(matrix: Any) -> bool:
    """A caller who has a DataFrame has imported pandas, which is too slow to import here."""
    return "pandas" in sys.modules and isinstance(matrix, sys.modules["pandas"].DataFrame)


def _is_sparse(matrix: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(matrix)


def _is_default(names: list[str]) -> bool:
    return names == list(map(str, range(len(names))))


def _convert_matrix(matrix: Any, parameter: str) -> _LabelledArray:
    if _is_frame(matrix):
        with located(parameter):
            return _convert_frame(matrix)
    if _is_sparse(matrix):
        if max(matrix.shape) > MAX_SIZE:
            raise UserError(
                f"n must be between 2 and {MAX_SIZE}, but {parameter} has the shape {matrix.shape}"
            )
        matrix = matrix.toarray()
    try:
        array = np.asarray(matrix)
    except ValueError as error:
        raise UserError(f"{parameter} must be a rectangular array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise UserError(f"{parameter} must hold real numbers that fit in 64 bits, not {array.dtype}")
    if np.ma.is_masked(matrix):
        raise UserError(f"{parameter} have masked entries; fill them in")
    return _LabelledArray(array)


def _convert_frame(frame: Any) -> _LabelledArray:
    for column, dtype in frame.infer_objects().dtypes.items():
        if dtype.kind not in "biuf":
            raise UserError(
                f"the column {column!r} holds {dtype}, not numbers; if it names the rows, make it the index"
            )
    values = frame.to_numpy(np.float64, na_value=np.nan)
    # read_csv gives numeric labels as integers in the index and as strings in the columns.
    rows, columns = ([str(label) for label in axis] for axis in (frame.index, frame.columns))
    for kind, labels in (("index", rows), ("columns", columns)):
        if len(set(labels)) < len(labels):
            raise UserError(f"the label {max(labels, key=labels.count)!r} is repeated in the {kind}")
    if set(rows) != set(columns) and (_is_default(rows) or _is_default(columns)):
        names = columns if _is_default(rows) else rows
    else:
        names, values = rows, values[:, match_names(rows, columns, "the index", "the columns")]
    if len(rows) == len(columns) > 1 and (index := find_totals(values, names)) is not None:
        raise UserError(f"the row and column {names[index]!r} hold totals; drop them, or else pass an array")
    return _LabelledArray(values, names)
