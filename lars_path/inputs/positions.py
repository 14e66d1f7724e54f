"""Where the points of a signal lie: at numbers or dates, or under the labels of a pandas index.

Solvers see *positions*, which are numbers. Results speak in *labels*, one for each position: a
NumPy array of integers or times, or a pandas Index.
"""

import datetime
from typing import Any, NamedTuple

import numpy as np

from lars_path.inputs.arrays import LARGEST, out_of_range, show
from lars_path.inputs.vectors import read_vector
from lars_path.runtime.types import Floats, Indices

_TIMES = datetime.date, datetime.timedelta, np.datetime64, np.timedelta64


class Coordinates(NamedTuple):
    """The sorted, distinct positions of a signal."""

    positions: np.ndarray
    labels: Any = None  # None if the positions speak for themselves.
    nodes: Indices | None = None  # Each observation's place among them, if that is not its own.


def read_coordinates(x: Any, index: Any, n: int, order: int) -> Coordinates:
    """Read ``x=``. Without it the points are counted from 0, and an `index` only labels them."""
    if x is None:
        if index is None or np.array_equal(index, np.arange(n)):
            return Coordinates(np.arange(n))
        if (times := _as_times(index)) is not None:
            return Coordinates(np.arange(n), times)
        return Coordinates(np.arange(n), index.to_numpy(copy=True) if _is_numeric(index) else index)
    values = _read_labels(x, "x")
    if len(values) != n:
        raise ValueError(f"x has {len(values)} values, but y has {n}. Give one position for each.")
    ticks, firsts, nodes = np.unique(_ticks(values), return_index=True, return_inverse=True)
    is_plain = ticks.dtype.kind == "f"
    positions = ticks if is_plain else _apart(_minus(ticks, ticks[0]) / _ticks_per_unit(values))
    if order and len(positions) > 1:
        extremes = np.array([np.diff(positions).min(), np.ptp(positions)])
        if (order * np.abs(np.log(extremes))).max() > np.log(LARGEST):
            raise ValueError(out_of_range(f"x to the power {order}"))
    is_sorted = np.array_equal(nodes, np.arange(n))
    labels = None if is_plain else values[firsts]
    return Coordinates(positions, labels, None if is_sorted else nodes)


def positions_of(new: Any, positions: np.ndarray, labels: Any) -> Floats:
    """The positions of new points, which are given as the labels are.

    Between labels they are interpolated, and beyond them they go on at the mean rate.
    """
    name = "X (the new positions)"
    new = new if np.ndim(new) else [new]
    if labels is None:
        return read_vector(new, name, None)
    is_counted = positions.dtype.kind == "i"
    if is_counted and _is_numeric(np.asarray(new)) and not _is_numeric(labels):
        return read_vector(new, name, None)
    if not are_rising(labels):
        return _look_up(new, labels)
    known, asked = _common_ticks(labels, new, name)
    if len(known) == 1:
        return positions[0] + _minus(asked, known[0])
    after = np.searchsorted(known, asked, side="right")
    rates = np.diff(positions) / _minus(known[1:], known[:-1])
    mean_rate = (positions[-1] - positions[0]) / _minus(known[-1:], known[0])
    before = np.maximum(after - 1, 0)
    rates = np.concatenate([mean_rate, rates, mean_rate])[after]
    return positions[before] + rates * _minus(asked, known[before])


def are_rising(labels: Any) -> bool:
    """Whether labels are numbers or times, each after the one before."""
    if not (labels.dtype.kind in "iufmM" or are_periods(labels)):
        return False
    ticks = _ticks(labels)
    return bool(np.all(ticks[1:] > ticks[:-1]) and np.all(labels == labels))


def _read_labels(values: Any, name: str) -> Any:
    """Read finite floats, integers, or times of any kind."""
    if (times := _as_times(values)) is not None:
        if (is_missing := np.asarray(times != times)).any():
            raise ValueError(
                f"{name} has a missing time in row {is_missing.argmax()}. Fill it in, or drop it."
            )
        return times
    floats, array = read_vector(values, name, None), np.asarray(values)
    return array.flatten() if array.dtype.kind in "iu" else floats


def _as_times(values: Any) -> Any:
    """Times as an Index if they are pandas' or have a zone, or as an array. None for the rest."""
    if np.ndim(values) != 1 or not len(values):
        return None
    first: Any = next((value for value in values if value is not None), None)
    if hasattr(first, "as_py"):  # Arrow wraps its scalars.
        first = first.as_py()
    has_zone = getattr(first, "tzinfo", None) is not None
    if not (isinstance(first, _TIMES) or type(first).__name__ == "Period"):
        return None
    if not (has_zone or _is_from_pandas(values) or _is_from_pandas(first)):
        kind = "m8" if isinstance(first, datetime.timedelta | np.timedelta64) else "M8"
        return np.asarray(values).astype(kind)
    import pandas as pd

    if isinstance(first, pd.Period):
        return pd.PeriodIndex(values)
    if isinstance(first, datetime.timedelta):
        return pd.TimedeltaIndex(values)
    instants = values if _is_from_pandas(values) else np.asarray(values)
    in_utc = pd.DatetimeIndex(pd.to_datetime(instants, utc=True))
    return in_utc.tz_convert(first.tzinfo if has_zone else None)


def _is_from_pandas(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] == "pandas"


def _is_numeric(values: Any) -> bool:
    return values.dtype.kind in "iuf"


def are_periods(values: Any) -> bool:
    """Tell a pandas index of periods."""
    return str(values.dtype).startswith("period")


def to_numpy_labels(values: Any) -> np.ndarray:
    """Periods as their ordinals, and times with a zone in UTC."""
    if are_periods(values):
        return values.asi8
    return np.asarray(values.tz_convert(None) if getattr(values, "tz", None) else values)


def _ticks(values: Any) -> np.ndarray:
    """Times as whole numbers of their least step. Numbers stay as they are."""
    array = to_numpy_labels(values)
    return array if _is_numeric(array) else array.view(np.int64)


def _ticks_per_unit(values: Any) -> float:
    """Times are measured in days. Periods, and NumPy's months and years, are counted."""
    array = to_numpy_labels(values)
    if _is_numeric(array) or np.datetime_data(array.dtype)[0] in ("Y", "M"):
        return 1.0
    return float(np.timedelta64(1, "D") / np.ones((), array.dtype.str.replace("M8", "m8")))


def _minus(first: Any, second: Any) -> Floats:
    """Subtract integers before they are rounded to floats, and in two parts lest they overflow."""
    if "f" in (first.dtype.kind, second.dtype.kind):
        return np.subtract(first, second, dtype=float)
    high, low = np.divmod(first.astype(first.dtype.kind + "8"), 2**32)
    other_high, other_low = np.divmod(second.astype(second.dtype.kind + "8"), 2**32)
    return _minus(high * 1.0, other_high) * 2**32 + _minus(low * 1.0, other_low)


def _apart(positions: Floats) -> Floats:
    """Move a position that rounding has made equal to the one before on to the next float."""
    count = np.arange(len(positions))
    return (np.maximum.accumulate(positions.view(np.int64) - count) + count).view(float)


def _common_ticks(labels: Any, new: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Count the labels and new values, which may be dates written as text, in one unit."""
    if labels.dtype.kind == "M" and np.asarray(new).dtype.kind == "U":
        new = np.asarray(new).astype("M8")
    if are_periods(labels):
        new = type(labels)(new, freq=labels.freq)
    asked, zone = _read_labels(new, name), getattr(labels, "tz", None)
    if zone and asked.dtype.kind == "M" and not getattr(asked, "tz", None):
        asked = type(labels)(asked).tz_localize(zone)
    kinds = {(_is_numeric(v) or v.dtype.kind, not getattr(v, "tz", None)) for v in (labels, asked)}
    if len(kinds) > 1:
        raise TypeError(
            f"{name} has values such as {asked[0]}, but the signal has values such as "
            f"{labels[0]}. Give the new positions in the same form."
        )
    known, asked = to_numpy_labels(labels), to_numpy_labels(asked)
    if _is_numeric(known):
        return known, asked
    common = np.promote_types(known.dtype, asked.dtype)
    return _ticks(known.astype(common)), _ticks(asked.astype(common))


def _look_up(new: Any, labels: Any) -> Floats:
    """Find labels of a pandas index that has no order to interpolate in."""
    import pandas as pd

    index = pd.Index(labels)
    if not index.is_unique or (places := index.get_indexer(new)).min() < 0:
        raise ValueError(
            f"The index of y does not rise, so only its own labels can be predicted at, if they "
            f"are distinct, and not {show(new)}. Sort y by its index, or pass y.to_numpy()."
        )
    return places.astype(float)
