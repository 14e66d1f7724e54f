"""The labels of columns, levels, classes and strata, which keep their types in JSON.

Text, whole numbers, finite floats, booleans and None are themselves. Any other label is an object,
``{"type": name, "value": ...}``.
"""

from collections.abc import Callable, Hashable, Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from importlib import import_module
from math import isfinite
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np

from lars_path.inputs.arrays import show
from lars_path.storage.fields import Fields

_PLAIN = (str, int, float, bool, type(None))
_HAVE_PYTHON_TWINS = (np.str_, np.bytes_, np.bool_, np.integer, np.float64, np.complexfloating)
# What the constructors of labels raise when they are given nonsense.
MALFORMED = (
    ArithmeticError,
    AttributeError,
    LookupError,
    OSError,
    RecursionError,
    TypeError,
    ValueError,
)


class _Codec(NamedTuple):
    """How one type of label is written and read."""

    python_type: str  # As "package.name", so that pandas need not be imported to tell it.
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def write_label(label: Any) -> Any:
    """Return a label as JSON values."""
    if isinstance(label, _HAVE_PYTHON_TWINS) and not isinstance(label, np.timedelta64):
        label = label.item()
    kind = type(label)
    if kind in _PLAIN and (kind is not float or isfinite(label)):
        return label
    if (name := _NAMES.get(f"{kind.__module__.partition('.')[0]}.{kind.__name__}")) is None:
        raise TypeError(
            f"The label {show(label)} is of type {kind.__name__}, which no file can hold without "
            "code. Convert such labels to text or numbers, and fit again."
        )
    return {"type": name, "value": _CODECS[name].write(label)}


def write_labels(labels: Iterable[Any]) -> list[Any]:
    """Return labels as JSON values."""
    return list(map(write_label, labels))


def read_labels(fields: Fields, key: str, distinct: bool = True) -> tuple[Hashable, ...]:
    """Read a list of labels."""
    values = fields.items(key)
    try:
        labels = tuple(map(_decode, values))
    except MALFORMED as error:
        fields.refuse(key, f"holds something that is not a label ({show(error)})")
    if distinct and len(set(labels)) < len(labels):
        fields.refuse(key, "repeats a label")
    return labels


def zone_name(zone: Any) -> str | None:
    """Return the IANA name of a time zone of zoneinfo or pytz, if it has one."""
    return getattr(zone, "key", getattr(zone, "zone", None))


def _decode(value: Any) -> Hashable:
    return value if type(value) in _PLAIN else _CODECS[value["type"]].read(value["value"])


def _pandas() -> Any:
    return import_module("pandas")


def _write_moment(moment: datetime) -> list[Any]:
    """The time with its offset, and the name of its zone if it has one."""
    return [moment.isoformat(), zone_name(moment.tzinfo)]


def _in_zone(moment: Any, zone: str | None) -> Any:
    return moment if zone is None else moment.astimezone(ZoneInfo(zone))


def _write_ticks(value: Any) -> list[Any]:
    """A NumPy date or duration, as a count and its unit."""
    unit, multiple = np.datetime_data(value.dtype)
    return [int(value.astype(np.int64)) * multiple, unit]


_CODECS = {
    "float": _Codec("builtins.float", repr, float),
    "float32": _Codec("numpy.float32", float, lambda value: np.float32(float(value))),
    "float16": _Codec("numpy.float16", float, lambda value: np.float16(float(value))),
    "complex": _Codec(
        "builtins.complex", lambda z: [z.real, z.imag], lambda parts: complex(*parts)
    ),
    "decimal": _Codec("decimal.Decimal", str, Decimal),
    "fraction": _Codec(
        "fractions.Fraction", Fraction.as_integer_ratio, lambda parts: Fraction(parts[0], parts[1])
    ),
    "bytes": _Codec("builtins.bytes", bytes.hex, bytes.fromhex),
    "uuid": _Codec("uuid.UUID", str, UUID),
    "tuple": _Codec("builtins.tuple", write_labels, lambda items: tuple(map(_decode, items))),
    "set": _Codec("builtins.frozenset", write_labels, lambda items: frozenset(map(_decode, items))),
    "date": _Codec("datetime.date", date.isoformat, date.fromisoformat),
    "time": _Codec("datetime.time", time.isoformat, time.fromisoformat),
    "datetime": _Codec(
        "datetime.datetime", _write_moment, lambda v: _in_zone(datetime.fromisoformat(v[0]), v[1])
    ),
    "timedelta": _Codec(
        "datetime.timedelta", lambda d: [d.days, d.seconds, d.microseconds], lambda v: timedelta(*v)
    ),
    "numpy.datetime64": _Codec("numpy.datetime64", _write_ticks, lambda v: np.datetime64(*v)),
    "numpy.timedelta64": _Codec("numpy.timedelta64", _write_ticks, lambda v: np.timedelta64(*v)),
    "pandas.timestamp": _Codec(
        "pandas.Timestamp", _write_moment, lambda v: _in_zone(_pandas().Timestamp(v[0]), v[1])
    ),
    "pandas.timedelta": _Codec(
        "pandas.Timedelta",
        lambda duration: _write_ticks(duration.to_timedelta64()),
        lambda v: _pandas().Timedelta(np.timedelta64(*v)),
    ),
    "pandas.period": _Codec(
        "pandas.Period",
        lambda period: [period.ordinal, period.freqstr],
        lambda v: _pandas().Period(ordinal=v[0], freq=v[1]),
    ),
    "pandas.interval": _Codec(
        "pandas.Interval",
        lambda interval: write_labels([interval.left, interval.right, interval.closed]),
        lambda v: _pandas().Interval(*map(_decode, v)),
    ),
}
_NAMES = {codec.python_type: name for name, codec in _CODECS.items()}
