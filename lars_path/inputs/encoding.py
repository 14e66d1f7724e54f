"""Code new rows as the rows of a fit were coded, matching their columns to its `Schema`."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from lars_path.inputs.arrays import is_mapped, is_ready, is_sparse, require_real_sparse, show
from lars_path.inputs.coding import code_table
from lars_path.inputs.schema import Schema
from lars_path.inputs.tables import InputTable, as_table, is_pandas, require_distinct
from lars_path.runtime.types import Indices


def encode_columns(
    schema: Schema, X: Any, columns: Indices, ignore_unknown: bool = False
) -> tuple[Any, Indices]:
    """Code as much of X as these coded columns need, and say where they are in the result.

    Other inputs are not read. The result is not searched for NaN or infinity. A sparse matrix or
    a memory map is returned as it is.
    """
    if is_sparse(X):
        X = X.reshape(1, -1) if X.ndim == 1 else X
        require_real_sparse(X, bool(schema.categories), "X")
    elif schema.categories or not (is_ready(X, 2) or (is_mapped(X) and X.ndim == 2 and len(X))):
        is_needed = np.zeros(schema.n_inputs, bool)
        is_needed[schema.sources[columns]] = True
        table, inputs = _as_rows(schema, X), np.flatnonzero(is_needed).tolist()
        found = find_inputs(schema, table.labels, table.shape, inputs, isinstance(X, Mapping))
        matrix = code_table(
            table, schema, "X", dict(zip(inputs, found, strict=True)), ignore_unknown
        )
        return matrix, (np.cumsum(is_needed[schema.sources]) - 1)[columns]
    require_width(schema, X.shape)
    return X, columns


def _as_rows(schema: Schema, X: Any) -> InputTable:
    """View X as a table, deciding whether a 1-D X is a row or a column."""
    if schema.n_inputs == 1 and isinstance(X, int | float | str | np.generic):
        X = [X]
    table = as_table(X, "X")
    if not table.is_flat:
        return table
    labels = tuple(X.index.tolist()) if is_pandas(X) else None
    if schema.n_inputs == 1:
        label = schema.labels[0] if schema.labels else None
        if not (labels and isinstance(label, str) and label in labels):
            return table
    is_real = not (table.irregular or schema.categories)  # A float may not hold a large level.
    values = table.numbers() if is_real else np.fromiter(table.items(0), object)
    row = as_table(values.reshape(1, -1), "X")
    if schema.has_integer_labels or labels != tuple(range(row.shape[1])):
        row.labels = labels
    return row


def find_inputs(
    schema: Schema, labels: tuple[Hashable, ...] | None, shape: tuple[int, ...], inputs: list[int],
    by_name: bool = False,
) -> list[int]:  # fmt: skip
    """Find some of the input columns in a table that has these labels and this shape."""
    if labels is not None and labels != schema.labels:
        offered, wanted = list(map(str, labels)), [schema.input_names[j] for j in inputs]
        place = {label: j for j, label in enumerate(offered)}
        if schema.labels is not None or by_name or place.keys() >= set(schema.input_names):
            if missing := [label for label in wanted if label not in place]:
                raise _lacking(missing, sorted(place.keys() - set(schema.input_names)))
            if len(place) < len(offered):
                require_distinct(list(filter(set(wanted).__contains__, offered)), "X")
            return [place[label] for label in wanted]
    require_width(schema, shape)
    return inputs


def require_width(schema: Schema, shape: tuple[int, ...]) -> None:
    """Refuse an X that has another number of input columns than the fit had."""
    if shape[1] != schema.n_inputs:
        raise ValueError(
            f"X has {shape[1]} columns, but the fit had {schema.n_inputs}. Pass the same "
            "columns, uncoded and in the same order; a 1-D array is read as one row."
        )


def _lacking(missing: list[str], spare: list[str]) -> ValueError:
    what = f"column {show(missing[0])}" if len(missing) == 1 else f"columns {show(missing)}"
    return ValueError(
        f"X lacks the {what}, which the fit used. Columns are matched by name: add or rename "
        f"them, or pass an array to match by position.{f' Unused: {show(spare)}.' if spare else ''}"
    )
