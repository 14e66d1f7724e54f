"""The way in: X, and what goes with each of its rows, read and paired."""

from typing import Any

import numpy as np

from lars_path.inputs.arrays import is_dask
from lars_path.inputs.chunks import in_memory
from lars_path.inputs.dask_rows import read_dask_rows
from lars_path.inputs.encoding import encode
from lars_path.inputs.features import Coded, read_features
from lars_path.inputs.pairing import require_pairable
from lars_path.inputs.schema import Schema
from lars_path.inputs.tables import require_same_index

_PLAIN = {np.ndarray, type(None)}  # These need neither fetching nor pairing by label.


def read_rows(
    X: Any, categorical: Any, vectors: dict[str, Any], schema: Schema | None = None,
    progress: bool | None = False,
) -> tuple[Coded, dict[str, Any]]:  # fmt: skip
    """Code X, by the `schema` of an earlier fit if one is given, and fetch any vectors from Dask.

    `vectors` maps the names of arguments, such as y and weights, to what the user gave. They come
    back in memory and in the order of the rows of X, with their values still unchecked.
    """
    if is_dask(X):
        if isinstance(y := vectors.get("y"), tuple) and any(map(is_dask, y)):
            return _read_with_columns(X, categorical, vectors, y, schema, progress)
        return read_dask_rows(X, categorical, vectors, schema, progress)
    if isinstance(X, Coded):
        coded = X
    elif schema is None:
        coded = Coded(*read_features(X, categorical))
    else:
        coded = Coded(encode(schema, X), schema)
    if not _PLAIN.issuperset(map(type, vectors.values())):
        require_pairable(X, vectors)
        vectors = {name: in_memory(values) for name, values in vectors.items()}
        require_same_index(X, **vectors)
    return coded, vectors


def _read_with_columns(
    X: Any, categorical: Any, vectors: dict[str, Any], y: tuple[Any, ...], schema: Schema | None,
    progress: bool | None,
) -> tuple[Coded, dict[str, Any]]:  # fmt: skip
    """Read a y that is a tuple of columns, such as times and events."""
    columns = {f"y[{k}]": column for k, column in enumerate(y)}
    coded, fetched = read_dask_rows(X, categorical, vectors | columns, schema, progress)
    fetched["y"] = tuple(fetched.pop(name) for name in columns)
    return coded, fetched
