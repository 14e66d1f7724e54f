"""What a fit remembers of its columns: their names, and how categorical ones were coded."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from lars_path.inputs.arrays import find_non_finite, refuse_value, show
from lars_path.runtime.types import Indices, Mask

type Levels = tuple[Hashable, ...]


@dataclass(frozen=True)
class Schema:
    """The input columns of a fit, and the coded columns that they became.

    A numeric input is one coded column. A categorical input is one indicator for each level.

    Attributes
    ----------
    n_inputs : int
        The number of input columns.
    labels : tuple or None
        Their labels; None for an array, whose columns are called x0, x1, ...
    categories : tuple of (int, tuple)
        The position and levels of each categorical input, by position.
    unseen : tuple of (int, tuple)
        Likewise, the levels that a dtype declared and no row had. They have no indicator.
    single_precision : sequence of int
        The inputs that came as float32, and so carry its rounding errors.
    orders : tuple of (int, tuple)
        Each categorical input's levels, seen or not, in the order that further rows will keep.
    """

    n_inputs: int
    labels: tuple[Hashable, ...] | None = None
    categories: tuple[tuple[int, Levels], ...] = ()
    unseen: tuple[tuple[int, Levels], ...] = ()
    single_precision: Sequence[int] = field(default=(), compare=False)
    orders: tuple[tuple[int, Levels], ...] = field(default=(), compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, tuple(getattr(self, each.name) for each in fields(self))  # No caches.

    def with_levels(self, orders: Mapping[int, Levels], seen: Mapping[int, set[Any]]) -> Schema:
        """Make some inputs categorical, given the order of their levels and those that occur."""
        ordered = tuple(sorted(orders.items()))
        categories = tuple((j, tuple(filter(seen[j].__contains__, own))) for j, own in ordered)
        others = ((j, sort_levels(set(own) - seen[j])) for j, own in ordered)
        unseen = tuple((j, levels) for j, levels in others if levels)
        return replace(self, categories=categories, unseen=unseen, orders=ordered)

    @property
    def n_columns(self) -> int:
        """The number of coded columns."""
        return len(self.sources) if self.categories else self.n_inputs

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        """The name of each input column."""
        if self.labels is None:
            return tuple(f"x{j}" for j in range(self.n_inputs))
        return tuple(map(str, self.labels))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each coded column, such as "age" or "colour[red]"."""
        if not self.categories:
            return self.input_names
        groups = [[name] for name in self.input_names]
        for j, levels in self.categories:
            groups[j] = [f"{self.input_names[j]}[{level_name(level)}]" for level in levels]
        return tuple(name for group in groups for name in group)

    def name(self, column: int) -> str:
        """Name one coded column, without naming all the columns of a wide array."""
        return self.names[column] if self.labels or self.categories else f"x{column}"

    @cached_property
    def sources(self) -> Indices:
        """For each coded column, the position of the input column that it came from."""
        widths = np.ones(self.n_inputs, dtype=np.intp)
        for j, levels in self.categories:
            widths[j] = len(levels)
        sources = np.repeat(np.arange(self.n_inputs), widths)
        sources.flags.writeable = False
        return sources

    @property
    def is_single(self) -> Mask | None:
        """Which coded columns came as float32, if any did."""
        if len(self.single_precision) == self.n_inputs:
            return np.ones(self.n_columns, bool)
        return np.isin(self.sources, self.single_precision) if self.single_precision else None

    @property
    def reference_columns(self) -> Indices:
        """The coded column of each categorical's first level, which least squares drops."""
        return np.searchsorted(self.sources, [j for j, _ in self.categories])

    @property
    def input_keys(self) -> Sequence[Hashable]:
        """What the user picks each input column by: its label, or else its position."""
        return self.labels or range(self.n_inputs)

    def input_labels(self, columns: Indices) -> list[Hashable]:
        """List the keys of the inputs behind some coded columns."""
        return [self.input_keys[j] for j in np.unique(self.sources[columns]).tolist()]

    def spread(self, count: int, given: str, remedy: str) -> Indices:
        """Say which of `count` values each coded column takes. They may be one for each input."""
        if count not in (self.n_inputs, self.n_columns):
            coded = f" ({self.n_columns} once coded)" if self.categories else ""
            raise ValueError(f"{given}, but X has {self.n_inputs} columns{coded}. {remedy}")
        return self.sources if count == self.n_inputs else np.arange(count)

    def positions(self, key: Hashable, argument: str) -> Indices:
        """Return the coded columns of an input's name or position, or of a coded name.

        Where a frame's labels are integers, an integer is a label, as it is in pandas.
        `argument` is what an error calls the source of the key.
        """
        if self.categories and isinstance(key, str) and key in self._coded_by_name:
            return np.array([self._coded_by_name[key]], dtype=np.intp)
        j = self.input_position(key, argument)
        return np.arange(*np.searchsorted(self.sources, [j, j + 1]))

    def input_position(self, key: Any, argument: str) -> int:
        """Return the position of the input column with this name or position."""
        if _is_integer(key) and not self.has_integer_labels:
            if not -self.n_inputs <= key < self.n_inputs:
                raise ValueError(
                    f"{argument} refers to column {key}, but X has {self.n_inputs} columns. "
                    f"Use a name, or a position from 0 to {self.n_inputs - 1}."
                )
            return int(key) % self.n_inputs
        if str(key) not in self._input_by_name:
            raise ValueError(
                f"{argument} refers to {show(key)}, which is not a column of X."
                f"{_suggestion(str(key), self.input_names + self.names)} "
                f"The columns are {show(list(self.labels or self.input_names))}."
            )
        return self._input_by_name[str(key)]

    @cached_property
    def has_integer_labels(self) -> bool:
        """Whether integers are labels of the input columns, and so cannot be positions."""
        return any(map(_is_integer, self.labels or ()))

    @cached_property
    def _input_by_name(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.input_names)}

    @cached_property
    def _coded_by_name(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}


def level_name(level: Hashable) -> str:
    """Spell a level alike whether its column held integers or floats."""
    if isinstance(level, float | np.floating) and level.is_integer():
        return str(int(level))
    return str(level)


def sort_levels(levels: Collection[Any]) -> Levels:
    """Put levels that have no order of their own in a fixed one."""
    try:
        return tuple(sorted(levels))
    except TypeError:  # Text mixed with numbers.
        return tuple(sorted(levels, key=repr))


def refuse_non_finite(matrix: Any, schema: Schema, name: str = "X") -> None:
    """Raise a ValueError that locates the first NaN or infinity of a matrix, if it has one."""
    if found := find_non_finite(matrix):
        row, column, value = found
        refuse_value(value, name, row, schema.name(column))


def _is_integer(key: Any) -> bool:
    return isinstance(key, int | np.integer) and not isinstance(key, bool)


def _suggestion(wanted: str, offered: Sequence[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(wanted, offered[:5000], n=1)  # An error must stay quick.
    return f" Did you mean {show(close[0])}?" if close else ""
