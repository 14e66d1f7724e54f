"""The labels of a signal's points: a NumPy array of numbers or times, or a pandas Index."""

from datetime import timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from lars_path.inputs.positions import are_periods, to_numpy_labels
from lars_path.storage.fields import Document, Fields, damaged, require
from lars_path.storage.labels import MALFORMED, read_labels, write_labels, zone_name


def write_index(index: Any) -> Document | None:
    """Describe labels. Times and periods are counts of their unit since 1970."""
    if index is None:
        return None
    names, zone = getattr(index, "names", None), getattr(index, "tz", None)
    array = to_numpy_labels(index)
    if are_periods(index):
        own = {"type": "periods", "frequency": index.freqstr, "values": array.tolist()}
    elif index.dtype.kind in "mM":
        own = {"type": "times", "dtype": array.dtype.name, "zone": _write_zone(zone)}
        own["values"] = array.astype(np.int64).tolist()
    elif index.dtype.kind in "iuf":
        own = {"type": "numbers", "dtype": array.dtype.name, "values": write_labels(array.tolist())}
    else:
        own = {"type": "labels", "values": write_labels(index)}
    return {"pandas_names": write_labels(names), **own}


def read_index(fields: Fields, key: str, length: int) -> Any:
    """Undo `write_index`."""
    if (own := fields.value(key)) is None:
        return None
    kind = fields.text(f"{key}.type", ["numbers", "times", "periods", "labels"])
    values, names = (read_labels(fields, f"{key}.{k}", False) for k in ("values", "pandas_names"))
    require(len(values or ()) == length, f"{key}.values", f"should hold {length} labels")
    try:
        if kind in ("periods", "labels"):
            return _to_pandas(values, names, own["frequency"] if kind == "periods" else None)
        dtype = np.dtype(str(own["dtype"]))
        if dtype.kind not in ("mM" if kind == "times" else "iuf"):
            raise TypeError(dtype)
        array = np.array(values, np.int64 if kind == "times" else dtype).view(dtype)
        if names is None:
            return array
        return _in_zone(_to_pandas(array, names), own.get("zone"))
    except MALFORMED as error:
        raise damaged(key, f"is not an index ({error!r})") from None


def _to_pandas(values: Any, names: Any, frequency: str | None = None) -> Any:
    import pandas as pd

    if frequency is not None:
        return pd.PeriodIndex.from_ordinals(values, freq=frequency, name=names[0])
    if isinstance(values, np.ndarray):
        return pd.Index(values, name=names[0])
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(values, names=names)
    dtype = None if all(isinstance(value, str) for value in values) else object
    return pd.Index(list(values), dtype, name=names[0], tupleize_cols=False)


def _write_zone(zone: tzinfo | None) -> str | float | None:
    """Its name, or else its fixed offset in seconds."""
    if zone is None or zone_name(zone):
        return zone_name(zone)
    if (offset := zone.utcoffset(None)) is None:
        raise TypeError(
            f"The time zone {zone!r} has no name to save. Convert the dates to a named zone, as "
            "in tz_convert('Europe/Paris'), and fit again."
        )
    return offset.total_seconds()


def _in_zone(index: Any, zone: Any) -> Any:
    if zone is None:
        return index
    own = ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))
    return index.tz_localize("UTC").tz_convert(own)
