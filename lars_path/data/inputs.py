"""Read what users pass as X, y, weights and penalty factors, or say what is wrong with it.

Nothing is copied that need not be, so results may share memory with the caller's data: they
must be neither written to nor kept.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NoReturn

import numpy as np

from lars_path.data.arrays import (
    FLOAT64,
    is_mapped,
    is_ready,
    is_sparse,
    locate,
    refuse_value,
    show,
)
from lars_path.data.coding import code_table, find_levels, is_real, real_numbers
from lars_path.data.frames import (
    ArrayTable,
    Table,
    as_table,
    is_labelled,
    is_pandas,
    require_distinct,
)
from lars_path.data.schema import Schema, refuse_non_finite, require_real_sparse
from lars_path.runtime.types import Floats

# Making a Schema is a noticeable part of a small fit. Wide ones are not kept: they cache names.
_NARROW = 256
_shared_schema = cache(Schema)


def read_features(X: Any, categorical: Any = None, *, name: str = "X") -> tuple[Any, Schema]:
    """Read a design matrix.

    Parameters
    ----------
    X : array, nested list, frame, mapping of columns or sparse matrix
        A 1-D X is a single feature.
    categorical : name, position, sequence of them or boolean mask, optional
        Columns to code as indicators, besides those of a categorical dtype.
    name : str
        What errors call the argument.

    Returns
    -------
    matrix
        2-D, contiguous float64. A sparse matrix, or a memory map of float64, float32 or int8,
        comes back as it is. Arrays of numbers are not searched for NaN or infinity: the caller's
        first pass over them notices those for free, and then calls `refuse_non_finite`.
    schema : Schema
        The columns' names and coding.
    """
    if categorical is None and is_ready(X, 2):
        width = X.shape[1]
        return X, _shared_schema(width) if width <= _NARROW else Schema(width)
    if is_sparse(X):
        require_real_sparse(X, bool(_as_keys(categorical)), name)
        return X, Schema(X.shape[1])

    table, _ = as_table(X, name)
    schema = _describe(table, categorical, name)
    if isinstance(table, ArrayTable) and is_mapped(table.array) and not schema.categories:
        return table.array, schema
    remedy = "If the values are categories, pass categorical=[{column!r}]."
    matrix = code_table(table, range(schema.n_inputs), dict(schema.categories), name, remedy)
    if schema.categories:
        inputs = [schema.input_names[j] for j, _ in schema.categories]
        require_distinct([*schema.names, *inputs], name)
    if not isinstance(table, ArrayTable):
        refuse_non_finite(matrix, schema, name)
    return matrix, schema


def _describe(table: Table, categorical: Any, name: str) -> Schema:
    """Name the columns, and find the levels of the categorical ones."""
    uncoded = Schema(table.shape[1], table.labels)
    if table.labels is not None:
        require_distinct(uncoded.input_names, name)
    chosen = {j for j in table.irregular() if table.declared_levels(j) is not None}
    keys = _as_keys(categorical)
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        if len(keys) != uncoded.n_inputs:
            raise ValueError(
                f"categorical has {len(keys)} booleans, but {name} has {uncoded.n_inputs} columns. "
                "Give one for each column, or list the columns' names or positions."
            )
        chosen.update(j for j, flag in enumerate(keys) if flag)
    else:
        chosen.update(uncoded.input_position(key, "categorical") for key in keys)
    if not chosen:
        return uncoded
    categories = tuple((j, find_levels(table, j, name)) for j in sorted(chosen))
    return Schema(uncoded.n_inputs, uncoded.labels, categories)


def _as_keys(keys: Any) -> list[Any]:
    if keys is None:
        return []
    return list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]


def read_vector(values: Any, name: str, n_rows: int | None) -> Floats:
    """Read one finite number for each of `n_rows` rows (None: any number) as contiguous float64.

    `values` is a sequence, a Series, a column or a frame of one column.
    """
    if not is_ready(values, 1):
        values = _read_numbers(values, name)
    if n_rows is not None and len(values) != n_rows:
        raise ValueError(
            f"{name} has {len(values)} values, but X has {n_rows} rows. Give one for each row."
        )
    finite = np.isfinite(values)
    if np.count_nonzero(finite) < len(values):
        row = int(finite.argmin())
        refuse_value(values[row], name, row)
    return values


def _read_numbers(values: Any, name: str) -> Floats:
    """Read one column of real numbers, which need not be finite."""
    if values is None or is_sparse(values) or np.isscalar(values):
        raise TypeError(f"{name} must be a dense sequence of numbers, not {show(values)}.")
    table, _ = as_table(values, name)
    if table.shape[1] != 1:
        many = " For many responses at once, use lp.sparse_code(X, Y, s)." if name == "y" else ""
        raise ValueError(
            f"{name} must be 1-D or one column, but has shape {table.shape}. Pick a column.{many}"
        )
    if not table.irregular():
        return np.require(table.numbers([0])[:, 0], FLOAT64, ["C", "A", "E"])
    if table.declared_levels(0) is not None:
        raise TypeError(
            f"{name} is categorical, with values such as {show(table.items(0)[0])}. "
            "Convert it to the numbers that it stands for."
        )
    return real_numbers(table.items(0), name, None)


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


def read_penalty_factor(value: Any, schema: Schema) -> Floats | None:
    """Read one penalty factor, from 0 to inf, for each coded column.

    `value` is a sequence with a factor for each input column or each coded column, or a mapping
    or Series by name or position, in which columns that are left out have the factor 1.
    """
    if value is None:
        return None
    if isinstance(value, Mapping) or _is_labelled_series(value, schema):
        factors = _factors_by_key(list(value.items()), schema)
    else:
        factors = _factors_by_position(_read_numbers(value, "penalty_factor"), schema)
    if not (factors >= 0).all():
        column = int(np.argmin(factors >= 0))
        _refuse_factor(factors[column], schema.name(column))
    return factors


def _is_labelled_series(value: Any, schema: Schema) -> bool:
    """Tell a Series whose index names columns. One that counts from 0 may name integer labels."""
    if not is_pandas(value) or value.ndim != 1:
        return False
    return is_labelled(value) or (schema.has_integer_labels and len(value) == schema.n_inputs)


def _factors_by_position(factors: Floats, schema: Schema) -> Floats:
    if len(factors) == schema.n_inputs:
        return factors[schema.sources]
    if len(factors) == schema.n_columns:
        return factors.copy()
    coded = f" ({schema.n_columns} once coded)" if schema.categories else ""
    raise ValueError(
        f"penalty_factor has {len(factors)} values, but X has {schema.n_inputs} columns{coded}. "
        f"Give one for each column, or a mapping such as {{{schema.name(0)!r}: 0}}."
    )


def _factors_by_key(pairs: list[tuple[Any, Any]], schema: Schema) -> Floats:
    chosen: dict[tuple[int, ...], Any] = {}
    for key, factor in pairs:
        if not is_real(type(factor)):
            _refuse_factor(factor, key)
        columns = tuple(schema.positions(key, "penalty_factor").tolist())
        if columns in chosen and chosen[columns] != factor:
            raise ValueError(f"penalty_factor gives column {show(key)} two factors. Keep one.")
        chosen[columns] = factor
    factors = np.ones(schema.n_columns)
    for columns in sorted(chosen, key=len, reverse=True):  # A level overrides its whole column.
        factors[list(columns)] = chosen[columns]
    return factors


def _refuse_factor(factor: Any, column: Any) -> NoReturn:
    raise ValueError(
        f"penalty_factor is {show(factor)} for column {show(column)}. Use a positive number, "
        "0 to leave the column unpenalised, or inf to exclude it."
    )
