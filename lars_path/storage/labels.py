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
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np

from lars_path.inputs.arrays import show
from lars_path.storage.fields import Fields, damaged, require

_PLAIN = (str, int, float, bool, type(None))
_HAVE_PYTHON_TWINS = (np.str_, np.bytes_, np.bool_, np.integer, np.float64, np.complexfloating)
# What the constructors of labels raise when they are given nonsense.
MALFORMED = (
    ArithmeticError,
    AttributeError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def _encode(label: Any) -> Any:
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
    return {"type": name, "value": _CODECS[name][1](label)}


def write_labels(labels: Iterable[Any] | None) -> list[Any] | None:
    """Return any labels as JSON values."""
    return None if labels is None else list(map(_encode, labels))


def read_labels(fields: Fields, key: str, distinct: bool = True) -> tuple[Hashable, ...] | None:
    """Undo `write_labels`."""
    return None if (values := fields.value(key)) is None else decode_labels(key, values, distinct)


def decode_labels(key: str, values: Any, distinct: bool = True) -> tuple[Hashable, ...]:
    """Read the list of labels that was found at a key."""
    require(type(values) is list, key, "should be a list")
    try:
        found = tuple(map(_decode, values))
    except MALFORMED as error:
        raise damaged(key, f"holds something that is not a label ({show(error)})") from None
    require(not distinct or len(set(found)) == len(found), key, "repeats a label")
    return found


def zone_name(zone: Any) -> str | None:
    """Return the IANA name of a time zone of zoneinfo or pytz, if it has one."""
    return getattr(zone, "key", getattr(zone, "zone", None))


def _decode(value: Any) -> Hashable:
    return value if type(value) in _PLAIN else _CODECS[value["type"]][2](value["value"])


def _pd() -> Any:
    return import_module("pandas")


def _moment(moment: datetime) -> list[Any]:
    """The time with its offset, and the name of its zone if it has one."""
    return [moment.isoformat(), zone_name(moment.tzinfo)]


def _in_zone(parse: Callable[[str], Any], text: str, zone: str | None) -> Any:
    return parse(text) if zone is None else parse(text).astimezone(ZoneInfo(zone))


def _ticks(value: Any) -> list[Any]:
    """A date or a duration, as a count and NumPy's unit."""
    value = getattr(value, "asm8", value)  # That of pandas, as NumPy's.
    unit, multiple = np.datetime_data(value.dtype)
    return [int(value.astype(np.int64)) * multiple, unit]


# By the name in a file: the Python type, as text so that pandas need not be imported to tell it,
# and how a label of that type is written and read.
_CODECS: dict[str, tuple[str, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": ("builtins.float", repr, float),
    "float32": ("numpy.float32", float, lambda v: np.float32(float(v))),
    "float16": ("numpy.float16", float, lambda v: np.float16(float(v))),
    "complex": ("builtins.complex", lambda z: [z.real, z.imag], lambda v: complex(*v)),
    "decimal": ("decimal.Decimal", str, Decimal),
    "fraction": ("fractions.Fraction", Fraction.as_integer_ratio, lambda v: Fraction(v[0], v[1])),
    "bytes": ("builtins.bytes", bytes.hex, bytes.fromhex),
    "uuid": ("uuid.UUID", str, UUID),
    "tuple": ("builtins.tuple", write_labels, lambda v: tuple(map(_decode, v))),
    "set": ("builtins.frozenset", write_labels, lambda v: frozenset(map(_decode, v))),
    "date": ("datetime.date", date.isoformat, date.fromisoformat),
    "time": ("datetime.time", time.isoformat, time.fromisoformat),
    "datetime": ("datetime.datetime", _moment, lambda v: _in_zone(datetime.fromisoformat, *v)),
    "timedelta": (
        "datetime.timedelta",
        lambda d: [d.days, d.seconds, d.microseconds],
        lambda v: timedelta(*v),
    ),
    "numpy.datetime64": ("numpy.datetime64", _ticks, lambda v: np.datetime64(*v)),
    "numpy.timedelta64": ("numpy.timedelta64", _ticks, lambda v: np.timedelta64(*v)),
    "pandas.timestamp": ("pandas.Timestamp", _moment, lambda v: _in_zone(_pd().Timestamp, *v)),
    "pandas.timedelta": ("pandas.Timedelta", _ticks, lambda v: _pd().Timedelta(np.timedelta64(*v))),
    "pandas.period": (
        "pandas.Period",
        lambda p: [p.ordinal, p.freqstr],
        lambda v: _pd().Period(ordinal=v[0], freq=v[1]),
    ),
    "pandas.interval": (
        "pandas.Interval",
        lambda i: write_labels([i.left, i.right, i.closed]),
        lambda v: _pd().Interval(*map(_decode, v)),
    ),
}
_NAMES = {python_type: name for name, (python_type, _, _) in _CODECS.items()}
