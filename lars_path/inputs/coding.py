"""Turn a table into numbers: real columns as they are, categorical ones as indicators."""

from datetime import date, time, timedelta
from decimal import Decimal
from itertools import batched
from numbers import Complex, Real
from typing import Any, NoReturn

import numpy as np

from lars_path.inputs.arrays import locate, refuse_value, require_room_for, show, to_float64
from lars_path.inputs.schema import Schema
from lars_path.inputs.tables import InputTable
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats, Indices

_BLOCK_SIZE = 2**22  # Entries copied at a time, so that coding never holds two copies of X.
_SEARCHED = 100_000  # Rows searched for a telling example; an error must stay quick.


def code_table(
    table: InputTable, schema: Schema, name: str, found: dict[int, int] | None = None,
    ignore_unknown: bool = False,
) -> Floats:  # fmt: skip
    """Build the float64 matrix of a table that has this schema. Its nulls become NaN.

    With `found`, only those inputs are coded, each from the column of the table that it maps to.
    """
    n_rows, levels = table.shape[0], dict(schema.categories)
    columns = None if found is None else list(found.values())
    if columns == []:
        return np.empty((n_rows, 0))
    if not (levels or table.irregular):
        columns = None if columns == [*range(table.shape[1])] else columns
        if columns or not table.is_one_array():
            require_room_for(n_rows, len(columns or range(table.shape[1])), name)
        return to_float64(table.numbers(columns), name)

    found = found or {j: j for j in range(schema.n_inputs)}
    widths = [len(levels[j]) if j in levels else 1 for j in found]
    _require_room_for_coding(n_rows, widths, schema.input_names[[*found][np.argmax(widths)]], name)
    matrix, irregular, regular = np.zeros((n_rows, sum(widths)), order="F"), {*table.irregular}, {}
    for start, (j, column) in zip(np.cumsum(widths) - widths, found.items(), strict=True):
        if j in levels:
            codes = _codes(table.items(column), schema, j, ignore_unknown, name)
            rows = np.flatnonzero(codes >= 0)
            matrix[rows, start + codes[rows]] = 1.0
        elif column in irregular:
            matrix[:, start] = real_numbers(table.items(column), name, schema.input_names[j])
        else:
            regular[start] = column
    for part in batched(regular, max(1, _BLOCK_SIZE // n_rows), strict=False):
        matrix[:, part] = table.numbers([regular[start] for start in part])
    return matrix


def _require_room_for_coding(n_rows: int, widths: list[int], widest: str, name: str) -> None:
    if max(widths) == 1:
        return require_room_for(n_rows, len(widths), name)
    require_memory(
        8.0 * n_rows * sum(widths),
        f"Coding {name}, whose column {widest!r} has {max(widths):,} levels in {n_rows:,} rows,",
        "Drop that column if it is an identifier, or merge its rare levels.",
    )


def is_missing(value: Any) -> bool:
    """Tell None, NaN, NaT and pandas.NA from values."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA has no truth value.
        return True
    except ValueError:  # Nor has an array.
        return False


def distinct(items: list[Any], name: str, column: str | None = None) -> set[Any]:
    """Return the values of a categorical column, none of which may be missing or infinite."""
    try:
        present = set(items)
    except TypeError as error:
        where = "" if column is None else f" in column {show(column)}"
        raise TypeError(
            f"{name} has values{where} that cannot be categories ({error}). "
            "Convert them to text or numbers."
        ) from None
    if any(map(is_missing, present)):
        refuse_value(np.nan, name, list(map(is_missing, items)).index(True), column)
    for infinity in present & {np.inf, -np.inf}:
        refuse_value(infinity, name, items.index(infinity), column)
    return present


def _codes(items: list[Any], schema: Schema, j: int, ignore_unknown: bool, name: str) -> Indices:
    """Number each item by its level of input j, and by -1 if it is to have no indicator."""
    levels, column = dict(schema.categories)[j], schema.input_names[j]
    code_of = {level: code for code, level in enumerate(levels)}
    others = distinct(items, name, column) - code_of.keys()
    if not ignore_unknown and (unknown := others - set(dict(schema.unseen).get(j, ()))):
        row = next(row for row, item in enumerate(items) if item in unknown)
        raise ValueError(
            f"{name} has the level {show(items[row])} in {locate(row, column)}, which was not "
            f"seen in the fit. Use one of {show(list(levels))}, refit with rows that have it, or "
            "pass unknown='ignore' to predict, so that it contributes 0."
        )
    code_of |= dict.fromkeys(others, -1)
    return np.fromiter(map(code_of.__getitem__, items), np.intp, len(items))


def is_real(kind: type) -> bool:
    """Tell a type whose values are real numbers."""
    return issubclass(kind, Real | Decimal | np.bool_) and kind is not np.timedelta64


def real_numbers(items: list[Any], name: str, column: str | None = None) -> Floats:
    """Convert objects that are all real numbers. Text is never parsed."""
    if not all(map(is_real, set(map(type, items)))):
        _refuse_objects(items, name, column)
    try:
        return np.array(items, dtype=float)
    except OverflowError:
        row = max(range(len(items)), key=lambda row: abs(items[row]))
        raise ValueError(
            f"{name} has a number too large for float64 in {locate(row, column)}. Rescale it."
        ) from None


def _refuse_objects(items: list[Any], name: str, column: str | None) -> NoReturn:
    """Name the most telling value: "1,5" or "n/a" says more than the "3" above it."""
    row = next(row for row, item in enumerate(items) if not is_real(type(item)))
    row = max(range(row, min(row + _SEARCHED, len(items))), key=lambda row: _oddness(items[row]))
    value, where = items[row], locate(row, column)
    if is_missing(value):
        refuse_value(np.nan, name, row, column)
    if isinstance(value, complex | np.complexfloating):
        raise ValueError(
            f"{name} has complex values, such as {show(value)} in {where}. "
            "Pass the real part, the imaginary part or the modulus."
        )
    if isinstance(value, str | bytes):
        what, advice = "text", "If it stands for numbers, convert it to a numeric type."
    elif isinstance(value, date | time | timedelta | np.datetime64 | np.timedelta64):
        what, advice = "dates or times", "Convert them to numbers, such as days since a start."
    else:
        what, advice = f"values of type {type(value).__name__}", "Convert them to numbers."
    raise TypeError(f"{name} has {what}, such as {show(value)} in {where}. {advice}")


def _oddness(item: Any) -> int:
    """Rank an object: 0 a real number, 1 missing, 2 a number in disguise, 3 anything else."""
    if is_real(type(item)):
        return 0
    if is_missing(item):
        return 1
    if isinstance(item, str | bytes):
        try:
            float(item)
        except ValueError:
            return 3
        return 2
    return 2 if isinstance(item, Complex) and not item.imag else 3
