"""Read what users pass as X, or say what is wrong with it.

Nothing is copied that need not be, so results may share memory with the caller's data: they
must be neither written to nor kept.
"""

from collections.abc import Callable, Iterable
from functools import cache
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from lars_path.inputs.arrays import (
    is_collection,
    is_mapped,
    is_ready,
    is_sparse,
    require_real_sparse,
    single_precision,
)
from lars_path.inputs.coding import code_table, distinct, is_real
from lars_path.inputs.schema import Schema, sort_levels
from lars_path.inputs.tables import InputTable, as_table, require_distinct

# Making a Schema is a noticeable part of a small fit. Wide ones are not kept: they cache names.
_NARROW = 256
_shared_schema = cache(Schema)


class Coded(NamedTuple):
    """Rows of an X that has been read already. It passes for X, as a fold's training rows do."""

    matrix: Any
    schema: Schema
    moments: Any = None  # A function that gives these rows' Moments, if they are taken in any case.


def read_features(X: Any, categorical: Any = None, *, name: str = "X") -> tuple[Any, Schema]:
    """Read a design matrix.

    Parameters
    ----------
    X : array, nested list, frame, mapping of columns or sparse matrix
        A 1-D X is a single feature.
    categorical : name, position, sequence of them, boolean mask or "text", optional
        Columns to code as indicators, besides those of a categorical dtype. "text" is every column
        that holds text, unless a column has that name.
    name : str
        What errors call the argument.

    Returns
    -------
    matrix
        2-D, contiguous float64. A sparse matrix, or a memory map of float64, float32 or int8,
        comes back as it is. It is not searched for NaN or infinity, which the caller's first
        pass over it notices for free.
    schema : Schema
        The columns' names and coding.
    """
    if categorical is None and is_ready(X, 2):
        width = X.shape[1]
        return X, _shared_schema(width) if width <= _NARROW else Schema(width)
    if is_sparse(X):
        require_real_sparse(X, _as_keys(categorical) not in ([], ["text"]), name)
        return X, Schema(X.shape[1], single_precision=single_precision(X))

    table = as_table(X, name)
    schema = _describe(table, categorical, name)
    if is_mapped(X) and not schema.categories:
        return table.numbers(), schema
    try:
        return code_table(table, schema, name), schema
    except TypeError as error:
        raise TypeError(f"{error} {_advise_on_categories(table, schema)}") from None


def _describe(table: InputTable, categorical: Any, name: str) -> Schema:
    """Name the columns, and find the levels of the categorical ones."""
    schema = Schema(table.shape[1], table.labels, single_precision=table.single_precision())
    if table.labels is not None:
        require_distinct(schema.input_names, name)
    chosen = {j for j in table.irregular if table.declared_levels(j) is not None}
    chosen.update(_listed(table, schema, categorical, name))
    if not chosen:
        return schema
    seen = {j: distinct(table.items(j), name, schema.input_names[j]) for j in sorted(chosen)}
    orders = {j: tuple(table.declared_levels(j) or sort_levels(seen[j])) for j in seen}
    schema = schema.with_levels(orders, seen)
    require_distinct([*schema.names, *(schema.input_names[j] for j in seen)], name)
    return schema


def _listed(table: InputTable, uncoded: Schema, categorical: Any, name: str) -> Iterable[int]:
    """The positions of the columns that `categorical=` picks."""
    if isinstance(categorical, str) and categorical == "text" and "text" not in uncoded.input_names:
        return _holding(table, _is_text)
    keys = _as_keys(categorical)
    if not (keys and all(isinstance(key, bool | np.bool_) for key in keys)):
        return [uncoded.input_position(key, "categorical") for key in keys]
    if len(keys) != uncoded.n_inputs:
        raise ValueError(
            f"categorical has {len(keys)} booleans, but {name} has {uncoded.n_inputs} columns. "
            "Give one for each column, or list the columns' names or positions."
        )
    return [j for j, flag in enumerate(keys) if flag]


def _holding(table: InputTable, is_wanted: Callable[[type], bool]) -> set[int]:
    """The columns that hold any value of a wanted type."""
    return {j for j in table.irregular if any(map(is_wanted, set(map(type, table.items(j)))))}


def _is_text(kind: type) -> bool:
    return issubclass(kind, str | bytes)


def _advise_on_categories(table: InputTable, schema: Schema) -> str:
    """List every column that `categorical=` would need, so that one more call will do."""
    text = _holding(table, _is_text)
    needed = _holding(table, lambda kind: not (is_real(kind) or kind is NoneType))
    needed |= {j for j, _ in schema.categories}
    needed = {j for j in needed if table.declared_levels(j) is None}
    labels = table.labels or schema.input_names
    keys = [labels[j] if isinstance(labels[j], int) else str(labels[j]) for j in sorted(needed)]
    shortcut = ', or categorical="text"' if needed <= text and "text" not in labels else ""
    return f"If the values are categories, pass categorical={keys!r}{shortcut}."


def _as_keys(keys: Any) -> list[Any]:
    if keys is None:
        return []
    return list(keys) if is_collection(keys) else [keys]
