"""One view, by column position, of arrays, mappings of columns and data frames."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from lars_path.inputs.arrays import (
    FLOAT64,
    REAL_KINDS,
    as_array,
    is_collection,
    is_single,
    require_table_shape,
    show,
    single_precision,
)

_SMALL = 2**16  # Up to so many values, NumPy picks columns out sooner than pandas does.


class InputTable(ABC):
    """Rows and columns whose values have not been checked yet."""

    shape: tuple[int, ...]
    labels: tuple[Hashable, ...] | None = None  # The columns' own, if they have any.
    irregular: Sequence[int]  # The columns whose dtype does not promise real numbers.
    is_flat = False  # Whether the data was 1-D, and so became one column.

    @abstractmethod
    def numbers(self, columns: Sequence[int] | None = None) -> np.ndarray:
        """Return regular columns, or all, as one array of any real dtype, with NaN for a null."""

    @abstractmethod
    def items(self, column: int) -> list[Any]:
        """Return one column as Python objects."""

    @abstractmethod
    def single_precision(self) -> Sequence[int]:
        """Return the columns of float32."""

    def declared_levels(self, column: int) -> Sequence[Hashable] | None:
        """Return the levels that a categorical dtype lists, in order, or None for any other."""
        return None

    def is_one_array(self) -> bool:
        """Tell whether `numbers` gives all the columns without allocating them."""
        return False


class _ArrayTable(InputTable):
    def __init__(self, array: np.ndarray) -> None:
        self.array = array[:, None] if array.ndim == 1 else array
        self.shape, self.is_flat = self.array.shape, array.ndim == 1
        self.irregular = () if array.dtype.kind in REAL_KINDS else range(self.shape[-1])

    def numbers(self, columns: Sequence[int] | None = None) -> np.ndarray:
        return self.array if columns is None else self.array[:, columns]

    def items(self, column: int) -> list[Any]:
        values = self.array[:, column]
        # tolist() would turn nanosecond dates into integers.
        return list(values) if values.dtype.kind in "mM" else values.tolist()

    def single_precision(self) -> Sequence[int]:
        return single_precision(self.array)

    def is_one_array(self) -> bool:
        return True


class _ColumnTable(InputTable):
    """A mapping from labels to columns; a scalar is a column of one row."""

    def __init__(self, columns: Mapping[Any, Any], name: str) -> None:
        named = {f"{name}[{label!r}]": values for label, values in columns.items()}
        require_same_index(**named)
        self.columns = [_one_column(values, own) for own, values in named.items()]
        lengths = {table.shape[0] for table in self.columns}
        if len(lengths) > 1:
            raise ValueError(
                f"The columns of {name} have different lengths, {show(sorted(lengths))}. "
                "Give each one value for every row."
            )
        self.shape, self.labels = (max(lengths, default=0), len(columns)), tuple(columns)
        self.irregular = [j for j, table in enumerate(self.columns) if table.irregular]

    def numbers(self, columns: Sequence[int] | None = None) -> np.ndarray:
        return np.hstack([self.columns[j].numbers() for j in columns or range(self.shape[1])])

    def items(self, column: int) -> list[Any]:
        return self.columns[column].items(0)

    def single_precision(self) -> Sequence[int]:
        return [j for j, table in enumerate(self.columns) if table.single_precision()]

    def declared_levels(self, column: int) -> Sequence[Hashable] | None:
        return self.columns[column].declared_levels(0)


class _NarwhalsTable(InputTable):
    """A polars or Arrow frame or series, or any other that narwhals reads."""

    def __init__(self, data: Any) -> None:
        import narwhals.stable.v2 as nw

        self.is_flat = isinstance(data, nw.Series)
        self.frame = data.to_frame() if self.is_flat else data
        self.shape = self.frame.shape
        self.labels = None if self.is_flat and not data.name else tuple(self.frame.columns)
        regular = {nw.Float64, nw.Float32, nw.Boolean, nw.Int64, nw.Int32, nw.Int16, nw.Int8}
        regular |= {nw.UInt32, nw.UInt16, nw.UInt8}  # Wider ones share no NumPy type with Int64.
        self.irregular = self._find(regular, among=False)

    def _find(self, kinds: set[Any], among: bool) -> list[int]:
        """The columns whose dtype is among these, or else is not."""
        import narwhals.stable.v2 as nw

        frame, selector = self.frame, nw.selectors.by_dtype(kinds)
        if frame.implementation.is_polars():  # Listing its dtypes would cost more than a wide fit.
            names = set(frame.select(selector if among else ~selector).columns)
        else:
            names = {name for name, own in frame.schema.items() if (type(own) in kinds) == among}
        return [j for j, name in enumerate(frame.columns) if name in names] if names else []

    def numbers(self, columns: Sequence[int] | None = None) -> np.ndarray:
        array = (self.frame if columns is None else self.frame[:, columns]).to_numpy()
        return array.astype(float) if array.dtype == object else array  # Booleans with nulls.

    def items(self, column: int) -> list[Any]:
        return self.frame.get_column(self.frame.columns[column]).to_list()

    def single_precision(self) -> Sequence[int]:
        import narwhals.stable.v2 as nw

        return self._find({nw.Float32}, among=True)

    def declared_levels(self, column: int) -> Sequence[Hashable] | None:
        import narwhals.stable.v2 as nw

        series = self.frame.get_column(self.frame.columns[column])
        if series.dtype not in (nw.Categorical, nw.Enum):
            return None
        if series.dtype == nw.Categorical and series.implementation.is_polars():
            return ()  # It shares its list with other columns, in the order of first appearance.
        levels = series.cat.get_categories().drop_nulls().to_list()
        return levels if nw.is_ordered_categorical(series) else sorted(levels)


class _PandasTable(InputTable):
    """A pandas frame or series. Its own methods read wide frames far faster than narwhals."""

    def __init__(self, data: Any) -> None:
        self.is_flat = data.ndim == 1
        self.frame = frame = data.to_frame() if self.is_flat else data
        self.shape, self.dtypes = frame.shape, frame.dtypes.tolist()
        self.labels = None if self.is_flat and data.name is None else tuple(frame.columns.tolist())
        self._others = [] if set(self.dtypes) == {FLOAT64} else [*enumerate(self.dtypes)]
        self.irregular = [j for j, dtype in self._others if dtype.kind not in REAL_KINDS]

    def numbers(self, columns: Sequence[int] | None = None) -> np.ndarray:
        if columns and not self._others and self.shape[0] * self.shape[1] <= _SMALL:
            return self.frame.to_numpy()[:, columns]
        frame = self.frame if columns is None else self.frame.take(columns, axis=1)
        if all(isinstance(dtype, np.dtype) for _, dtype in self._others):
            return frame.to_numpy(dtype=float)
        return frame.to_numpy(dtype=float, na_value=np.nan)

    def items(self, column: int) -> list[Any]:
        return self.frame.iloc[:, column].tolist()

    def single_precision(self) -> Sequence[int]:
        return [j for j, dtype in self._others if is_single(dtype)]

    def declared_levels(self, column: int) -> Sequence[Hashable] | None:
        if (dtype := self.dtypes[column]).name.startswith("dictionary<"):
            return _view(self.frame.iloc[:, column].array.__arrow_array__(), "X").declared_levels(0)
        return dtype.categories.tolist() if dtype.name == "category" else None

    def is_one_array(self) -> bool:
        first_row = self.frame.iloc[:1]
        return not self._others and np.may_share_memory(first_row.to_numpy(), first_row.to_numpy())


def as_table(data: Any, name: str) -> InputTable:
    """View `data` as a table that is not empty."""
    table = _view(data, name)
    require_table_shape(table.shape, name)
    return table


def _view(data: Any, name: str) -> InputTable:
    if isinstance(data, list | tuple) and data and all(map(_is_record, data)):
        rows = [dict(row.items()) for row in data]
        labels = dict.fromkeys(label for row in rows for label in row)
        data = {label: [row.get(label) for row in rows] for label in labels}
    if isinstance(data, Mapping):
        return _ColumnTable(data, name)
    if is_pandas(data):
        return _PandasTable(data)
    if not isinstance(data, np.ndarray | Sequence | np.generic | int | float | None):
        import narwhals.stable.v2 as nw

        if hasattr(data, "column_names"):  # Arrow alone allows duplicates, and has record batches.
            require_distinct(data.column_names, name)
            data = nw.from_arrow(data, backend="pyarrow")
        frame = nw.from_native(data, allow_series=True, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError(
                f"{name} is a lazy frame. Call its collect() or compute() method first."
            )
        if isinstance(frame, nw.DataFrame | nw.Series):
            return _NarwhalsTable(frame)
    array = as_array(data, name)
    if array.dtype.names:
        return _ColumnTable({field: array[field] for field in array.dtype.names}, name)
    return _ArrayTable(array)


def _one_column(values: Any, name: str) -> InputTable:
    table = _view(values if is_collection(values) else [values], name)
    if table.shape[1:] != (1,):
        raise ValueError(f"{name} must be one column, but has shape {table.shape}.")
    return table


def _is_record(row: Any) -> bool:
    return isinstance(row, Mapping) or (is_pandas(row) and row.ndim == 1)


def is_pandas(data: Any) -> bool:
    """Tell a pandas frame or series, without importing pandas."""
    return hasattr(type(data), "iat")


def is_labelled(data: Any) -> bool:
    """Tell a pandas Series whose index means something from one that counts 0, 1, 2, ..."""
    return is_pandas(data) and data.index.tolist() != list(range(len(data)))


def require_distinct(names: Sequence[str], name: str) -> None:
    """Refuse column names that would not identify their columns."""
    if len(set(names)) < len(names):
        repeated, count = Counter(names).most_common(1)[0]
        raise ValueError(
            f"{name} has {count} columns named {show(repeated)}. "
            "Rename them, or the categorical levels they come from, so that each name is unique."
        )


def require_same_index(X: Any = None, **others: Any) -> None:
    """Refuse pandas arguments whose rows would pair differently by label and by position."""
    indexes = [(name, data.index) for name, data in ({"X": X} | others).items() if is_pandas(data)]
    for (first, own), (name, other) in product(indexes[:1], indexes[1:]):
        if len(own) == len(other) and not own.equals(other):
            pairs = enumerate(zip(map(show, own), map(show, other), strict=True))
            rows = (
                f": row {i} is {a} in one and {b} in the other" for i, (a, b) in pairs if a != b
            )
            raise ValueError(
                f"{first} and {name} have different pandas indexes{next(rows, '')}. Pair them by "
                f"label with {name}.loc[{first}.index], or by position with {name}.to_numpy()."
            )
