"""Read what comes with a value for each row, such as y and the weights."""

from typing import Any

import numpy as np

from lars_path.inputs.arrays import FLOAT64, is_ready, is_sparse, locate, refuse_value, show
from lars_path.inputs.coding import real_numbers
from lars_path.inputs.tables import as_table
from lars_path.runtime.types import Floats


def read_vector(values: Any, name: str, n_rows: int | None) -> Floats:
    """Read one finite number for each of `n_rows` rows (None: any number) as contiguous float64.

    `values` is a sequence, a Series, a column or a frame of one column.
    """
    if not is_ready(values, 1):
        values = read_numbers(values, name)
    if n_rows is not None:
        require_length(len(values), n_rows, name)
    finite = np.isfinite(values)
    if np.count_nonzero(finite) < len(values):
        row = int(finite.argmin())
        refuse_value(values[row], name, row)
    return values


def require_length(count: int, n_rows: int | None, name: str) -> None:
    """Refuse an argument that does not have one value for each row."""
    if n_rows is not None and count != n_rows:
        raise ValueError(
            f"{name} has {count} values, but X has {n_rows} rows. Give one for each row."
        )


def read_numbers(values: Any, name: str) -> Floats:
    """Read one column of real numbers, which need not be finite."""
    if values is None or is_sparse(values) or np.isscalar(values):
        raise TypeError(f"{name} must be a dense sequence of numbers, not {show(values)}.")
    table = as_table(values, name)
    if table.shape[1] != 1:
        many = " For many responses at once, use lp.sparse_code(X, Y, s)." if name == "y" else ""
        raise ValueError(
            f"{name} must be 1-D or one column, but has shape {table.shape}. Pick a column.{many}"
        )
    if not table.irregular:
        return np.require(table.numbers()[:, 0], FLOAT64, ["C", "A", "E"])
    if table.declared_levels(0) is not None:
        raise TypeError(
            f"{name} is categorical, with values such as {show(table.items(0)[0])}. "
            "Convert it to the numbers that it stands for."
        )
    return real_numbers(table.items(0), name)


def read_weights(weights: Any, n_rows: int) -> Floats | None:
    """Read observation weights: none negative, and not all zero."""
    if weights is None:
        return None
    values = read_vector(weights, "weights", n_rows)
    if values.min() < 0:
        row = int(np.argmax(values < 0))
        raise ValueError(
            f"weights has the negative value {values[row]:g} in {locate(row, None)}. "
            "Use a positive weight, or zero to drop the row."
        )
    if not values.any():
        raise ValueError("Every weight is zero. Give at least one row of weights a positive value.")
    return values
