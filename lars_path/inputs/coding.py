"""Turn a table into numbers: real columns as they are, categorical ones as indicators."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from functools import partial
from numbers import Complex, Real
from typing import Any, NoReturn

import numpy as np

from lars_path.inputs.arrays import locate, refuse_value, require_room_for, show, slices, to_float64
from lars_path.inputs.tables import InputTable
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats, Indices

Levels = tuple[Hashable, ...]
Remedy = Callable[[Any], str]  # From the name of a column that is not numbers to further advice.

_BLOCK_SIZE = 2**22  # Entries copied at a time, so that coding never holds two copies of X.
_SEARCHED = 100_000  # Rows searched for a telling example; an error must stay quick.


def column_name(table: InputTable, column: int) -> str:
    """Name one column of a table."""
    return f"x{column}" if table.labels is None else str(table.labels[column])


def level_name(level: Hashable) -> str:
    """Spell a level alike whether its column held integers or floats."""
    if isinstance(level, float | np.floating) and level.is_integer():
        return str(int(level))
    return str(level)


def find_levels(table: InputTable, column: int, name: str) -> Levels:
    """List the levels that occur in a column: in the order its dtype declares, or else sorted."""
    present = _distinct(table.items(column), name, column_name(table, column))
    if declared := table.declared_levels(column):
        return tuple(level for level in declared if level in present)
    return sort_levels(present)


def sort_levels(levels: Collection[Any]) -> Levels:
    """Put levels that have no order of their own in a fixed one."""
    try:
        return tuple(sorted(levels))
    except TypeError:  # Text mixed with numbers.
        return tuple(sorted(levels, key=repr))


def code_table(
    table: InputTable, columns: Sequence[int], levels: Mapping[int, Levels], name: str,
    remedy: Remedy | None = None, is_ignored: Callable[[int, Hashable], bool] | None = None,
) -> Floats:  # fmt: skip
    """Build the float64 matrix of a table's `columns`; its nulls become NaN.

    `levels[i]` makes `columns[i]` categorical. Any other level is refused, unless
    `is_ignored(i, level)`: then its rows have no indicator.
    """
    if not columns:
        return np.empty((table.shape[0], 0))
    irregular = set(table.irregular())
    if not levels and (not irregular or irregular.isdisjoint(columns)):
        if not (table.is_whole(columns) and table.is_one_array()):
            require_room_for(table.shape[0], len(columns), name)
        return to_float64(table.numbers(columns), name)

    widths = [len(levels[i]) if i in levels else 1 for i in range(len(columns))]
    starts = np.cumsum([0, *widths])
    _require_room_for_coding(table, columns, widths, name)
    matrix = np.zeros((table.shape[0], starts[-1]), order="F")
    regular = []
    for i, column in enumerate(columns):
        if i in levels:
            ignored = partial(is_ignored, i) if is_ignored else None
            label = column_name(table, column)
            codes = _codes(table.items(column), levels[i], ignored, name, label)
            rows = np.flatnonzero(codes >= 0)
            matrix[rows, starts[i] + codes[rows]] = 1.0
        elif column in irregular:
            label = column_name(table, column)
            matrix[:, starts[i]] = real_numbers(table.items(column), name, label, remedy)
        else:
            regular.append(i)
    for part in slices(len(regular), max(1, _BLOCK_SIZE // len(matrix))):
        matrix[:, starts[regular[part]]] = table.numbers([columns[i] for i in regular[part]])
    return matrix


def _require_room_for_coding(
    table: InputTable, columns: Sequence[int], widths: list[int], name: str
) -> None:
    n_rows, widest = table.shape[0], max(widths)
    if widest == 1:
        return require_room_for(n_rows, len(widths), name)
    label = show(column_name(table, columns[widths.index(widest)]))
    require_memory(
        8.0 * n_rows * sum(widths),
        f"Coding {name}, whose column {label} has {widest:,} levels in {n_rows:,} rows,",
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


def _distinct(items: list[Any], name: str, column: str) -> set[Any]:
    """Return the values of a categorical column, none of which may be missing or infinite."""
    try:
        present = set(items)
    except TypeError as error:
        raise TypeError(
            f"{name} has values in column {show(column)} that cannot be categories ({error}). "
            "Convert them to text or numbers."
        ) from None
    if any(map(is_missing, present)):
        refuse_value(np.nan, name, list(map(is_missing, items)).index(True), column)
    for infinity in present & {np.inf, -np.inf}:
        refuse_value(infinity, name, items.index(infinity), column)
    return present


def _codes(
    items: list[Any], levels: Levels, is_ignored: Callable[[Hashable], bool] | None, name: str,
    column: str,
) -> Indices:  # fmt: skip
    """Number each item by its level, and by -1 if it is to be ignored."""
    code_of = {level: code for code, level in enumerate(levels)}
    others = _distinct(items, name, column) - code_of.keys()
    if unknown := {level for level in others if not (is_ignored and is_ignored(level))}:
        row = next(row for row, item in enumerate(items) if item in unknown)
        raise ValueError(
            f"{name} has the level {show(items[row])} in {locate(row, column)}, which was not "
            f"seen in the fit. Use one of {show(list(levels))}, refit with rows that have it, or "
            "pass unknown='ignore' to predict, so that it contributes 0."
        )
    code_of |= dict.fromkeys(others, -1)
    return np.fromiter(map(code_of.__getitem__, items), np.intp, len(items))


def is_text(table: InputTable, column: int) -> bool:
    """Tell a column that holds any text."""
    return any(issubclass(kind, str | bytes) for kind in set(map(type, table.items(column))))


def is_real(kind: type) -> bool:
    """Tell a type whose values are real numbers."""
    return issubclass(kind, Real | Decimal | np.bool_) and kind is not np.timedelta64


def real_numbers(
    items: list[Any], name: str, column: str | None, remedy: Remedy | None = None
) -> Floats:
    """Convert objects that are all real numbers. Text is never parsed."""
    if not all(map(is_real, set(map(type, items)))):
        _refuse_objects(items, name, column, remedy)
    try:
        return np.array(items, dtype=float)
    except OverflowError:
        row = max(range(len(items)), key=lambda row: abs(items[row]))
        raise ValueError(
            f"{name} has a number too large for float64 in {locate(row, column)}. Rescale it."
        ) from None


def _refuse_objects(
    items: list[Any], name: str, column: str | None, remedy: Remedy | None
) -> NoReturn:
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
    advice = f"{advice} {remedy(column)}" if remedy else advice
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
