"""The way in: X, and what goes with each of its rows, read and paired."""

from typing import Any

import numpy as np

from lars_path.inputs.arrays import is_dask
from lars_path.inputs.chunks import in_memory
from lars_path.inputs.dask_rows import read_dask_rows
from lars_path.inputs.encoding import encode_columns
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
        y: Any = vectors["y"]  # A tuple of columns, such as times and events, pairs one by one.
        is_columns = isinstance(y, tuple) and any(map(is_dask, y))
        columns = {f"y[{k}]": column for k, column in enumerate(y)} if is_columns else {}
        coded, vectors = read_dask_rows(X, categorical, vectors | columns, schema, progress)
        if columns:
            vectors["y"] = tuple(map(vectors.pop, columns))
        return coded, vectors
    if isinstance(X, Coded):
        coded = X
    elif schema is None:
        coded = Coded(*read_features(X, categorical))
    else:
        coded = Coded(encode_columns(schema, X, np.arange(schema.n_columns))[0], schema)
    if not _PLAIN.issuperset(map(type, vectors.values())):
        require_pairable(X, vectors)
        vectors = {name: in_memory(values) for name, values in vectors.items()}
        require_same_index(X, **vectors)
    return coded, vectors
