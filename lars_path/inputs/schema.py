"""What a fit remembers of its columns: their names, and how categorical ones were coded."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from lars_path.inputs.arrays import (
    REAL_KINDS,
    find_non_finite,
    refuse_value,
    require_table_shape,
    show,
)
from lars_path.inputs.coding import Levels, level_name, sort_levels
from lars_path.runtime.types import Indices, Mask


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
    """

    n_inputs: int
    labels: tuple[Hashable, ...] | None = None
    categories: tuple[tuple[int, Levels], ...] = ()
    unseen: tuple[tuple[int, Levels], ...] = ()
    single_precision: Sequence[int] = field(default=(), compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, tuple(getattr(self, each.name) for each in fields(self))  # No caches.

    @property
    def n_columns(self) -> int:
        """The number of coded columns."""
        if not self.categories:
            return self.n_inputs
        return len(self.sources)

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
        if self.labels is None and not self.categories:
            return f"x{column}"
        return self.names[column]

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
        if not self.single_precision:
            return None
        is_single = np.full(self.n_inputs, len(self.single_precision) == self.n_inputs)
        if not is_single[0]:
            is_single[list(self.single_precision)] = True
        return is_single[self.sources]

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


def unseen_levels(
    declared: Mapping[int, Sequence[Hashable]], categories: tuple[tuple[int, Levels], ...]
) -> tuple[tuple[int, Levels], ...]:
    """Return the `declared` levels that are not among the `categories`, as a Schema holds them."""
    unseen = {j: sort_levels(set(declared.get(j, ())) - set(seen)) for j, seen in categories}
    return tuple((j, levels) for j, levels in unseen.items() if levels)


def refuse_non_finite(matrix: Any, schema: Schema, name: str = "X") -> None:
    """Raise a ValueError that locates the first NaN or infinity of a matrix, if it has one."""
    if found := find_non_finite(matrix):
        row, column, value = found
        refuse_value(value, name, row, schema.name(column))


def require_real_sparse(matrix: Any, has_categories: bool, name: str) -> None:
    """Refuse a sparse matrix that is not simply a table of real numbers."""
    require_table_shape(matrix.shape, name)
    if matrix.dtype.kind not in REAL_KINDS:
        raise ValueError(f"{name} has complex values ({matrix.dtype}). Pass its real part.")
    if has_categories:
        raise ValueError(
            f"{name} is sparse, so it cannot have categorical columns. "
            "Pass a dense array or a frame, or code the indicators yourself."
        )


def _is_integer(key: Any) -> bool:
    return isinstance(key, int | np.integer) and not isinstance(key, bool)


def _suggestion(wanted: str, offered: Sequence[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(wanted, offered[:5000], n=1)  # An error must stay quick.
    return f" Did you mean {show(close[0])}?" if close else ""
