"""Split rows into complementary halves that each keep every class of y."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from lars_path.inputs.arrays import show
from lars_path.inputs.tables import as_table, is_pandas
from lars_path.runtime.types import Indices


def read_classes(y: Any, rows: Indices, is_multinomial: bool) -> Indices:
    """Number the values of y that these rows repeat, with one more class for all the others.

    Of a y with several columns, such as times and events, that with the fewest values is read,
    unless it is constant, as times of entry may be.
    """
    table = as_table(dict(enumerate(y)) if _is_columns(y) else y, "y")
    columns = (take(table.items(j), rows) for j in range(table.shape[1]))
    items = min(columns, key=lambda column: len(set(column)) - 1 or np.inf)
    code_of = {value: code for code, value in enumerate(dict.fromkeys(items))}
    codes = np.array([code_of[item] for item in items])
    is_alone = np.bincount(codes)[codes] == 1
    if is_alone.any() and (is_multinomial or len(code_of) == 2):
        raise ValueError(
            f"Only one row of y has the value {show(items[is_alone.argmax()])}, so both halves "
            "cannot have it. Drop that row, or merge its class with another."
        )
    return np.where(is_alone, len(code_of), codes)


def draw_halves(rows: Indices, classes: Indices, pairs: int, seed: Any) -> Iterator[Indices]:
    """Yield disjoint pairs of halves, dealing out each class in turn."""
    rng, counts = np.random.default_rng(seed), np.bincount(classes)
    for _ in range(pairs):
        # The largest class is last, and so gives up the odd row.
        order = np.lexsort((rng.random(len(rows)), classes, counts[classes]))
        dealt = rows[order[: len(rows) // 2 * 2]]
        yield from (np.sort(dealt[0::2]), np.sort(dealt[1::2]))


def take(values: Any, rows: Indices) -> Any:
    """Some rows of an argument that is given row by row, in the form in which it was given."""
    if isinstance(values, Mapping):
        return {name: take(column, rows) for name, column in values.items()}
    if _is_columns(values):
        return tuple(take(column, rows) for column in values)
    if isinstance(values, list | tuple | range):
        return [values[row] for row in rows.tolist()]
    if is_pandas(values):
        return values.iloc[rows]
    is_arrow = hasattr(values, "take") and not isinstance(values, np.ndarray)
    return values.take(rows) if is_arrow else values[rows]


def _is_columns(y: Any) -> bool:
    """Tell a tuple of columns, such as (time, event)."""
    return isinstance(y, tuple) and not isinstance(y[0], tuple) and np.ndim(y[0]) == 1
