"""Read `penalty_factor=`, by position or by name."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from lars_path.inputs.arrays import show
from lars_path.inputs.coding import is_real
from lars_path.inputs.schema import Schema
from lars_path.inputs.tables import is_labelled, is_pandas
from lars_path.inputs.vectors import read_numbers
from lars_path.runtime.types import Floats


def read_penalty_factor(value: Any, schema: Schema) -> Floats:
    """Read one penalty factor, from 0 to inf, for each coded column.

    `value` is a sequence with a factor for each input column or each coded column, or a mapping
    or Series by name or position, in which columns that are left out have the factor 1.
    """
    if isinstance(value, Mapping) or _is_labelled_series(value, schema):
        factors = _factors_by_key(list(value.items()), schema)
    else:
        given = read_numbers(value, "penalty_factor")
        remedy = f"Give one for each column, or a mapping such as {{{schema.name(0)!r}: 0}}."
        count = len(given)
        factors = given[schema.spread(count, f"penalty_factor has {count} values", remedy)]
    if not (factors >= 0).all():
        column = int(np.argmin(factors >= 0))
        _refuse_factor(factors[column], schema.name(column))
    return factors


def _is_labelled_series(value: Any, schema: Schema) -> bool:
    """Tell a Series whose index names columns. One that counts from 0 may name integer labels."""
    if not is_pandas(value) or value.ndim != 1:
        return False
    return is_labelled(value) or (schema.has_integer_labels and len(value) == schema.n_inputs)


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
