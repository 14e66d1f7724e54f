"""One view, by column position, of arrays, mappings of columns and data frames."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lars_path.inputs.arrays import FLOAT64, REAL_KINDS, as_array, require_table_shape, show

_SMALL = 2**16  # Up to so many values, NumPy picks columns out sooner than pandas does.


class InputTable(ABC):
    """Rows and columns whose values have not been checked yet.

    Attributes
    ----------
    shape : (int, int)
    labels : tuple or None
        The columns' own labels, if they have any.
    """

    shape: tuple[int, ...]
    labels: tuple[Hashable, ...] | None

    @abstractmethod
    def irregular(self) -> Sequence[int]:
        """Return the columns whose dtype does not promise real numbers."""

    @abstractmethod
    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """Return regular columns as one array of any real dtype, with NaN for a null."""

    @abstractmethod
    def items(self, column: int) -> list[Any]:
        """Return one column as Python objects."""

    def declared_levels(self, column: int) -> Sequence[Hashable] | None:
        """Return a categorical dtype's levels (none if it has no order), or None for any other."""
        return None

    def dictionary(self, column: int) -> Sequence[Hashable]:
        """Return the levels that a column's dtype lists, whether or not they have an order."""
        return self.declared_levels(column) or ()

    def single_precision(self) -> Sequence[int]:
        """Return the columns of float32."""
        return ()

    def is_one_array(self) -> bool:
        """Tell whether `numbers` gives all the columns without allocating them."""
        return False

    def is_whole(self, columns: Sequence[int]) -> bool:
        """Tell whether `columns` are all the columns in order, so that nothing need be copied."""
        everything = range(self.shape[1])
        return columns == everything or list(columns) == list(everything)


class ArrayTable(InputTable):
    """A 2-D array."""

    def __init__(self, array: np.ndarray) -> None:
        self.array, self.shape, self.labels = array, array.shape, None

    def irregular(self) -> Sequence[int]:
        """Return every column or none, since they share a dtype."""
        return () if self.array.dtype.kind in REAL_KINDS else range(self.shape[1])

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """Return the columns, without a copy if they are the whole array."""
        return self.array if self.is_whole(columns) else self.array[:, columns]

    def items(self, column: int) -> list[Any]:
        """Return one column as Python objects."""
        values = self.array[:, column]
        # tolist() would turn nanosecond dates into integers.
        return list(values) if values.dtype.kind in "mM" else values.tolist()

    def single_precision(self) -> Sequence[int]:
        """Return every column or none."""
        return single_precision(self.array)

    def is_one_array(self) -> bool:
        """Tell that the columns are already side by side."""
        return True


class _ColumnTable(InputTable):
    """A mapping from labels to columns; a scalar is a column of one row."""

    def __init__(self, columns: Mapping[Any, Any], name: str) -> None:
        self.labels = tuple(columns)
        require_same_index(**{f"{name}[{label!r}]": columns[label] for label in columns})
        self.columns = [_one_column(columns[label], f"{name}[{label!r}]") for label in columns]
        lengths = {table.shape[0] for table in self.columns}
        if len(lengths) > 1:
            raise ValueError(
                f"The columns of {name} have different lengths, {show(sorted(lengths))}. "
                "Give each one value for every row."
            )
        self.shape = (max(lengths, default=0), len(self.columns))

    def irregular(self) -> Sequence[int]:
        return [j for j, table in enumerate(self.columns) if table.irregular()]

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        return np.hstack([self.columns[j].numbers([0]) for j in columns])

    def items(self, column: int) -> list[Any]:
        return self.columns[column].items(0)

    def declared_levels(self, column: int) -> Sequence[Hashable] | None:
        return self.columns[column].declared_levels(0)

    def dictionary(self, column: int) -> Sequence[Hashable]:
        return self.columns[column].dictionary(0)

    def single_precision(self) -> Sequence[int]:
        return tuple(j for j, table in enumerate(self.columns) if table.single_precision())


class _NarwhalsTable(InputTable):
    """A polars or Arrow frame, or any other that narwhals reads."""

    def __init__(self, frame: Any) -> None:
        self.frame, self.shape, self.labels = frame, frame.shape, tuple(frame.columns)
        dtypes = _irregular_dtypes(frame)
        self._irregular = {j: dtypes[name] for j, name in enumerate(self.labels) if name in dtypes}

    def irregular(self) -> Sequence[int]:
        return list(self._irregular)

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        array = (self.frame if self.is_whole(columns) else self.frame[:, columns]).to_numpy()
        return array.astype(float) if array.dtype == object else array  # Booleans with nulls.

    def items(self, column: int) -> list[Any]:
        return self.frame.get_column(self.frame.columns[column]).to_list()

    def declared_levels(self, column: int) -> Sequence[Hashable] | None:
        import narwhals.stable.v2 as nw

        if self._irregular.get(column) not in (nw.Categorical, nw.Enum):
            return None
        series = self.frame.get_column(self.frame.columns[column])
        if series.dtype == nw.Categorical and series.implementation.is_polars():
            return ()  # Its order, if it reports one, is only that of first appearance.
        return series.cat.get_categories().to_list() if nw.is_ordered_categorical(series) else ()

    def dictionary(self, column: int) -> Sequence[Hashable]:
        levels = self.declared_levels(column)
        if levels == () and self.frame.implementation.is_pyarrow():
            return self.frame.get_column(self.frame.columns[column]).cat.get_categories().to_list()
        return levels or ()

    def single_precision(self) -> Sequence[int]:
        import narwhals.stable.v2 as nw

        names = set(self.frame.select(nw.selectors.by_dtype(nw.Float32)).columns)
        if not names:
            return ()
        return tuple(j for j, name in enumerate(self.frame.columns) if name in names)


def _irregular_dtypes(frame: Any) -> dict[str, Any]:
    """The columns of a narwhals frame whose dtype does not promise real numbers, by name."""
    import narwhals.stable.v2 as nw

    regular = {nw.Float64, nw.Float32, nw.Boolean, nw.Int64, nw.Int32, nw.Int16, nw.Int8}
    regular |= {nw.UInt32, nw.UInt16, nw.UInt8}  # Wider ones share no NumPy type with Int64.
    if frame.implementation.is_polars():
        # Listing every dtype of a wide frame in Python would cost more than fitting it.
        frame = frame.select(~nw.selectors.by_dtype(regular))
    return {name: dtype for name, dtype in frame.schema.items() if type(dtype) not in regular}


class _PandasTable(InputTable):
    """A pandas frame. Its own block methods read wide frames far faster than column by column."""

    def __init__(self, frame: Any) -> None:
        self.frame, self.shape, self.labels = frame, frame.shape, tuple(frame.columns.tolist())
        self.dtypes = frame.dtypes.tolist()
        self._is_float64 = set(self.dtypes) == {FLOAT64}

    def irregular(self) -> Sequence[int]:
        dtypes = () if self._is_float64 else self.dtypes
        return [j for j, dtype in enumerate(dtypes) if dtype.kind not in REAL_KINDS]

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        is_whole = self.is_whole(columns)
        if not is_whole and self._is_float64 and self.shape[0] * self.shape[1] <= _SMALL:
            return self.frame.to_numpy()[:, columns]
        frame = self.frame if is_whole else self.frame.take(columns, axis=1)
        if self._is_float64 or all(isinstance(dtype, np.dtype) for dtype in self.dtypes):
            return frame.to_numpy(dtype=float)
        return frame.to_numpy(dtype=float, na_value=np.nan)

    def items(self, column: int) -> list[Any]:
        return self.frame.iloc[:, column].tolist()

    def declared_levels(self, column: int) -> Sequence[Hashable] | None:
        dtype = self.dtypes[column]
        if dtype.name == "category":
            return dtype.categories.tolist()
        if not dtype.name.startswith("dictionary<"):
            return None
        chunks = self.frame.iloc[:, column].array.__arrow_array__()
        return chunks.combine_chunks().dictionary.to_pylist() if chunks.type.ordered else ()

    def single_precision(self) -> Sequence[int]:
        dtypes = () if self._is_float64 else self.dtypes
        return tuple(j for j, dtype in enumerate(dtypes) if _is_single(dtype))

    def is_one_array(self) -> bool:
        if not self._is_float64:
            return False
        first_row = self.frame.iloc[:1]
        return np.may_share_memory(first_row.to_numpy(), first_row.to_numpy())


def single_precision(matrix: Any) -> Sequence[int]:
    """Return the columns of float32 of a dense, sparse or Dask array."""
    return range(matrix.shape[1]) if _is_single(matrix.dtype) else ()


def _is_single(dtype: Any) -> bool:
    return dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4


def as_table(data: Any, name: str) -> tuple[InputTable, bool]:
    """View `data` as a non-empty table, and say whether it was 1-D, and so became one column."""
    table, is_flat = _view(data, name)
    require_table_shape(table.shape, name)
    return table, is_flat


def _view(data: Any, name: str) -> tuple[InputTable, bool]:
    if isinstance(data, Mapping):
        return _ColumnTable(data, name), False
    if isinstance(data, list | tuple) and data and all(map(_is_record, data)):
        rows = [dict(row.items()) for row in data]
        labels = dict.fromkeys(label for row in rows for label in row)
        return _view({label: [row.get(label) for row in rows] for label in labels}, name)
    if is_pandas(data):
        table = _PandasTable(data.to_frame() if data.ndim == 1 else data)
        if data.ndim == 1 and data.name is None:
            table.labels = None
        return table, data.ndim == 1
    if not isinstance(data, np.ndarray | Sequence | np.generic | int | float | None):
        viewed = _view_through_narwhals(data, name)
        if viewed is not None:
            return viewed
    array = as_array(data, name)
    if array.dtype.names:
        return _ColumnTable({field: array[field] for field in array.dtype.names}, name), False
    return ArrayTable(array[:, None] if array.ndim == 1 else array), array.ndim == 1


def _view_through_narwhals(data: Any, name: str) -> tuple[InputTable, bool] | None:
    import narwhals.stable.v2 as nw

    if hasattr(data, "column_names"):  # Arrow alone allows duplicates, and has record batches.
        require_distinct(data.column_names, name)
        data = nw.from_arrow(data, backend="pyarrow")
    frame = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{name} is a lazy frame. Call its collect() or compute() method first.")
    if isinstance(frame, nw.Series):
        table = _NarwhalsTable(frame.to_frame())
        table.labels = table.labels if frame.name else None
        return table, True
    return (_NarwhalsTable(frame), False) if isinstance(frame, nw.DataFrame) else None


def _one_column(values: Any, name: str) -> InputTable:
    is_scalar = isinstance(values, str | bytes) or not isinstance(values, Iterable)
    table, _ = _view([values] if is_scalar else values, name)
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
    first_name, first = "X", X
    for name, other in others.items():
        if other is None or type(other) is np.ndarray or not is_pandas(other):
            continue
        if not is_pandas(first):
            first_name, first = name, other
        elif len(first) == len(other) and not first.index.equals(other.index):
            _refuse_index(first_name, first.index, name, other.index)


def _refuse_index(first_name: str, first: Any, name: str, other: Any) -> None:
    pairs = enumerate(zip(map(show, first), map(show, other), strict=True))
    places = (f": row {i} is {a} in one and {b} in the other" for i, (a, b) in pairs if a != b)
    raise ValueError(
        f"{first_name} and {name} have different pandas indexes{next(places, '')}. Pair them by "
        f"label with {name}.loc[{first_name}.index], or by position with {name}.to_numpy()."
    )
