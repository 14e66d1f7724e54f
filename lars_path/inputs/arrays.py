"""Arrays in: their shape, their conversion to float64, and the search for values that are not."""

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats

TILE = 2**19  # Values worked on at a time: few enough to stay in the last cache.
# Squares and quotients of values within these bounds neither overflow nor underflow.
SMALLEST, LARGEST = 1e-100, 1e100

FLOAT64 = np.dtype(np.float64)
REAL_KINDS = "biuf"
READ_IN_BLOCKS = (FLOAT64, np.dtype(np.float32), np.dtype(np.int8))

_brief = reprlib.Repr(maxstring=80, maxother=80, maxlist=10)


def show(value: Any) -> str:
    """Quote a user's value, or a list of them, briefly enough for an error message."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    return _brief.repr(value)


def counted(count: int, noun: str) -> str:
    """Spell a count, as in "1 row" and "2,000 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def is_collection(value: Any) -> bool:
    """Tell what holds several values from a single one, which may be text."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def is_sparse(data: Any) -> bool:
    """Tell a SciPy sparse matrix or array."""
    return not isinstance(data, np.ndarray) and hasattr(type(data), "tocsc")


def is_dask(data: Any) -> bool:
    """Tell a Dask array, frame or series, without importing Dask."""
    return hasattr(data, "__dask_graph__") and hasattr(type(data), "npartitions")


def is_dask_array(data: Any) -> bool:
    """Tell a Dask array from a frame or series."""
    return is_dask(data) and hasattr(type(data), "rechunk")


def is_mapped(data: Any) -> bool:
    """Tell an array on disk that is read in blocks, as it is, and never converted whole.

    A copy of a memory map has its type but no file, and joblib maps ordinary arrays to share them.
    """
    if not (isinstance(data, np.memmap) and data.dtype in READ_IN_BLOCKS):
        return False
    is_copy = data.offset is None
    return not (is_copy or "joblib_memmapping_folder" in str(data.filename))


def is_single(dtype: Any) -> bool:
    """Tell float32, be it NumPy's or one of pandas' own."""
    return dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4


def single_precision(matrix: Any) -> Sequence[int]:
    """Return the columns of float32 of a dense, sparse or Dask array."""
    return range(matrix.shape[1]) if is_single(matrix.dtype) else ()


def as_array(data: Any, name: str) -> np.ndarray:
    """Return `data` as an array of whatever dtype keeps its values as they are."""
    if isinstance(data, np.ndarray):
        if type(data) is not np.ndarray:
            _refuse_masked(data, name)
        return data if is_mapped(data) else np.asarray(data)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(
            f"{name} is ragged: its rows are not all flat and of one length. "
            "Give every row one value for each column."
        ) from error
    if array.ndim == 0:
        raise TypeError(f"{name} must be an array, a list or a data frame, not {show(data)}.")
    if isinstance(data, list | tuple) and any(map(_is_masked_array, data)):
        _refuse_masked(np.ma.array(data), name)  # np.asarray drops the masks of rows.
    if array.dtype.kind in "US":
        return np.asarray(data, dtype=object)  # One word must not turn every number into text.
    return array


def _is_masked_array(data: Any) -> bool:
    return hasattr(data, "recordmask")


def _refuse_masked(data: Any, name: str) -> None:
    if not _is_masked_array(data):
        return
    mask: np.ndarray = np.ma.getmaskarray(data)
    if mask.dtype.names:
        mask = np.column_stack([mask[field] for field in mask.dtype.names])
    if mask.any():
        row, *column = np.unravel_index(mask.argmax(), mask.shape or (1,))
        where = f"column {column[0]}, row {row}" if column else f"row {row}"
        raise ValueError(f"{name} has a masked value in {where}. Drop such rows or fill them in.")


def require_table_shape(shape: tuple[int, ...], name: str) -> None:
    """Refuse anything but a table with at least one row and one column."""
    if len(shape) != 2:
        raise ValueError(
            f"{name} must be 2-D, but has shape {shape}. "
            "Give it one row for each observation and one column for each variable."
        )
    if 0 in shape:
        raise ValueError(
            f"{name} is empty: its shape is {shape}. Pass at least one row and column."
        )


def require_room_for(n_rows: int, n_columns: int, name: str) -> None:
    """Refuse a conversion to float64 that would not fit in memory."""
    require_memory(
        8.0 * n_rows * n_columns,
        f"Converting {name} ({n_rows:,} x {n_columns:,}) to float64",
        "Pass it as a numpy.memmap or a sparse matrix, or add its rows to lp.Moments in batches.",
    )


def is_ready(data: Any, ndim: int) -> bool:
    """Tell, as quickly as can be, a non-empty contiguous float64 array of `ndim` dimensions."""
    if type(data) is not np.ndarray or data.dtype is not FLOAT64 or data.ndim != ndim:
        return False
    flags = data.flags
    return flags.forc and flags.aligned and data.size > 0


def to_float64(array: np.ndarray, name: str) -> Floats:
    """Return a real 2-D array as contiguous native float64, copying it only if it is not."""
    if array.dtype == FLOAT64 and array.flags.forc and array.flags.aligned:
        return array
    require_room_for(array.shape[0], array.shape[1], name)
    with np.errstate(over="ignore"):  # A long double that overflows is reported later, as inf.
        return array.astype(FLOAT64, order="K")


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


@np.errstate(invalid="ignore", over="ignore")
def find_non_finite(matrix: Any) -> tuple[int, int, float] | None:
    """Return the row, column and value of the first NaN or infinity by rows, if there is one."""
    if matrix.dtype.kind != "f":
        return None
    matrix = matrix.tocsr() if is_sparse(matrix) else matrix
    # Such a value spoils the sum of its row, which takes no copy. So may an overflow.
    for row in np.flatnonzero(~np.isfinite(matrix.sum(axis=1))).tolist():
        values = matrix[[row]].toarray()[0] if is_sparse(matrix) else matrix[row]
        if len(columns := np.flatnonzero(~np.isfinite(values))):
            return row, int(columns[0]), float(values[columns[0]])
    return None


def locate(row: int, column: str | None) -> str:
    """Say where a value is."""
    where = f"row {row} (counting from 0)"
    return where if column is None else f"column {show(column)}, {where}"


def refuse_value(value: float, name: str, row: int, column: str | None = None) -> NoReturn:
    """Raise the error for a missing or an infinite value."""
    if np.isnan(value):
        what, remedy = "a missing value (NaN or null)", "Drop such rows or fill them in."
    else:
        what, remedy = f"an infinite value ({value})", "Drop such rows or give them finite values."
    raise ValueError(f"{name} has {what} in {locate(row, column)}. {remedy}")


def slices(count: int, size: int) -> Iterator[slice]:
    """Cut range(count) into pieces of at most `size`."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def out_of_range(what: str) -> str:
    """The message for data in units too extreme to square."""
    return (
        f"{what} varies on a scale outside {SMALLEST:g} to {LARGEST:g}, where its squares "
        "would overflow or vanish. Express it in other units."
    )


def require_in_range(sizes: Floats, name: str) -> None:
    """Refuse positive numbers whose squares would overflow or vanish."""
    if ((sizes < SMALLEST) | (sizes > LARGEST)).any():
        raise ValueError(out_of_range(name))
