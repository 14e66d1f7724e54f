"""Read responses that are not plain numbers: labels, survival times, or anything at all."""

from collections.abc import Hashable
from itertools import compress
from typing import Any

import numpy as np

from lars_path.inputs.arrays import is_sparse, locate, refuse_value, show
from lars_path.inputs.coding import code_table, distinct
from lars_path.inputs.schema import Schema, sort_levels
from lars_path.inputs.tables import InputTable, as_table
from lars_path.inputs.vectors import require_length
from lars_path.runtime.types import Floats, Indices, Mask

_EVENT_NAMES = {"event", "events", "status", "observed", "dead", "death", "died"}


def refuse_rows(bad: Mask, values: Any, what: str, remedy: str, name: str = "y") -> None:
    """Raise an error for the first bad row, if there is one."""
    if bad.any():
        row = int(bad.argmax())
        raise ValueError(
            f"{name} has {what}, {show(values[row])}, in {locate(row, None)}. {remedy}"
        )


def read_labels(
    values: Any, name: str, weights: Floats | None = None
) -> tuple[Indices, tuple[Hashable, ...]]:
    """Return each row's code, and the labels in their declared order, or else sorted.

    A label that only rows of weight 0 have is left out, and its rows get the code 0.
    """
    table = as_table(values, name)
    declared = getattr(values, "categories", None)  # A pandas Categorical outside any Series.
    if table.shape[1] != 1:
        raise ValueError(
            f"{name} must be one column of labels, but has shape {table.shape}. Give each row one "
            "label. For counts of successes, pass their proportions, and the trials as weights=."
        )
    require_length(table.shape[0], None if weights is None else len(weights), name)
    items = table.items(0)
    found = distinct(items, name)
    present = found if weights is None else set(compress(items, weights.tolist()))
    order = table.declared_levels(0) if declared is None else list(declared)
    labels = tuple(label for label in order or sort_levels(present) if label in present)
    code_of = dict.fromkeys(found, 0) | {label: code for code, label in enumerate(labels)}
    return np.fromiter(map(code_of.__getitem__, items), np.intp, len(items)), labels


def read_matrix(table: InputTable, name: str) -> Floats:
    """Return a table of finite numbers as a new array."""
    matrix = np.array(code_table(table, Schema(table.shape[1], table.labels), name))
    for row, column in np.argwhere(~np.isfinite(matrix))[:1]:
        refuse_value(matrix[row, column], name, int(row))
    return matrix


def read_anything(y: Any) -> Any:
    """Return a column or table as an array, of floats if it is numbers, and the rest as it is."""
    is_column = isinstance(y, list | tuple) and all(map(np.isscalar, y))
    if not (is_column or hasattr(y, "__array__")) or is_sparse(y) or np.ndim(y) not in (1, 2):
        return y
    table = as_table(y, "y")
    if table.irregular or np.asarray(y).dtype.names:
        return np.array(y)
    matrix = read_matrix(table, "y")
    return matrix[:, 0] if table.is_flat else matrix


def read_survival(y: Any) -> Floats:
    """Return the columns (start, stop, event). Without start times, start is minus infinity."""
    is_short = isinstance(y, tuple | list) and len(y) in (2, 3)
    if is_short and (np.size(y[0]) > 3 or (isinstance(y, tuple) and not isinstance(y[0], tuple))):
        y = dict(enumerate(y))
    table = as_table(y, "y")
    if table.shape[1] not in (2, 3):
        raise ValueError(
            f"For a Cox model y has the columns (time, event) or (start, stop, event), but its "
            f"shape is {table.shape}. Pass a table of them, or a tuple such as (time, event)."
        )
    columns = list(read_matrix(table, "y").T)
    if _has_event_first(table):
        columns = columns[1:] + columns[:1]
    start, stop, event = [np.full(table.shape[0], -np.inf), *columns][-3:]
    remedy = "The last column is 1 or True for an event, and 0 or False for a censored time."
    refuse_rows((event != 0) & (event != 1), event, "an event that is neither 0 nor 1", remedy)
    remedy = "The columns are (start, stop, event). Correct such rows or drop them."
    refuse_rows(stop <= start, stop, "a stop time that is not after its start", remedy)
    return np.column_stack([start, stop, event])


def _has_event_first(table: InputTable) -> bool:
    """Tell scikit-survival's order, (event, time), by the first column's name or type."""
    is_named = table.labels is not None and str(table.labels[0]).lower() in _EVENT_NAMES
    return is_named or isinstance(table.items(0)[0], bool | np.bool_)
