"""Apply a linear model to new rows of any kind."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from lars_path.inputs.arrays import (
    TILE,
    find_non_finite,
    is_dask,
    is_dask_array,
    is_mapped,
    is_sparse,
    refuse_value,
    slices,
)
from lars_path.inputs.chunks import compute, in_memory, map_chunks
from lars_path.inputs.encoding import encode_columns, find_inputs, require_width
from lars_path.inputs.options import read_choice
from lars_path.inputs.pairing import is_cut_like_frame, paired_chunks, require_pairable
from lars_path.inputs.schema import Schema
from lars_path.inputs.tables import require_same_index
from lars_path.inputs.vectors import read_vector
from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats, Indices


class _RowPredictor(NamedTuple):
    """All that predicting needs besides the rows. No coefficient of its columns is always zero."""

    schema: Schema
    columns: Indices
    coefs: Floats
    intercepts: Floats | float
    transform: Callable[[Floats], Any] | None
    ignore_unknown: bool

    def __call__(self, X: Any, offset: Any = None) -> Any:
        matrix, places = encode_columns(self.schema, X, self.columns, self.ignore_unknown)
        shape = self.coefs.shape[1:]
        flat = self.coefs.reshape(len(places), prod(shape)) if len(shape) > 1 else self.coefs
        eta = multiply(matrix, places, flat)
        if not np.isfinite(eta).all():
            self._refuse_bad_value(matrix, places, eta)
        eta = eta.reshape(len(eta), *shape) + self.intercepts
        if offset is not None:
            require_same_index(X, offset=offset)
            eta += read_vector(offset, "offset", len(eta)).reshape(-1, *[1] * len(shape))
        return eta if self.transform is None else self.transform(eta)

    def _refuse_bad_value(self, matrix: Any, places: Indices, eta: Floats) -> None:
        row = int(np.isfinite(eta).reshape(len(eta), -1).all(axis=1).argmin())
        values = (matrix.tocsr() if is_sparse(matrix) else matrix)[row : row + 1][:, places]
        if found := find_non_finite(values):
            refuse_value(found[2], "X", row, self.schema.name(self.columns[found[1]]))

    def of_chunk(self, X: Any, offset: Any = None) -> Any:
        """Predict a chunk of Dask data, which may have no rows."""
        if X.shape[0]:
            return self(X, offset)
        eta = np.zeros((1, *self.coefs.shape[1:]))
        return (eta if self.transform is None else self.transform(eta))[:0]

    def of_partition(self, X: Any, offset: Any = None) -> Any:
        """Predict a partition of a Dask frame, as a series or a frame with its index."""
        import pandas as pd

        values = self.of_chunk(X, offset)
        return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, X.index)


def predict_rows(
    X: Any, schema: Schema, columns: Indices, coefs: Floats, intercepts: Floats | float, *,
    offset: Any = None, transform: Callable[[Floats], Any] | None = None, unknown: str = "error",
) -> Any:  # fmt: skip
    """Return ``transform(offset + intercepts + X[:, columns] @ coefs)``, with X coded by `schema`.

    `coefs` has shape (len(columns), ...), `intercepts` shape (...), and the linear predictor shape
    (rows, ...). `offset` has a value for each row. `transform` sees a chunk of rows at a time. An
    input whose coefficients are all zero is not read. For a Dask frame the result is lazy, unless
    it has over two dimensions.
    """
    ignores = read_choice(unknown, "unknown", ("error", "ignore")) == "ignore"
    if not coefs.all():
        is_used = coefs.any(axis=tuple(range(1, coefs.ndim)))
        columns, coefs = columns[is_used], coefs[is_used]
    predictor = _RowPredictor(schema, columns, coefs, intercepts, transform, ignores)
    if offset is not None:
        require_pairable(X, {"offset": offset})
    if not is_dask(X) or (is_dask_array(X) and X.ndim == 1):
        return predictor(in_memory(X), in_memory(offset))
    if not is_dask_array(X):
        X = _used_columns(X, predictor)
        if predictor.of_chunk(np.empty(0)).ndim <= 2:
            return _predict_lazily(predictor, X, offset)
    elif X.ndim == 2 and X.numblocks[1] > 1 and not schema.categories:
        X, predictor = _narrowed(X, predictor)
    tasks = map_chunks(predictor.of_chunk, paired_chunks(X, {"offset": offset}))
    return np.concatenate(compute(tasks, False))


def multiply(matrix: Any, columns: Indices, coefs: Floats) -> Floats:
    """Return matrix[:, columns] @ coefs, without making a sparse or mapped matrix dense."""
    if is_sparse(matrix):
        return np.asarray(matrix.tocsr()[:, columns] @ coefs)
    if not is_mapped(matrix):
        return product(matrix[:, columns] if len(columns) < matrix.shape[1] else matrix, coefs)
    result = np.empty((len(matrix), *coefs.shape[1:]))
    for rows in slices(len(matrix), 1 + TILE // max(len(columns), 1)):
        result[rows] = matrix[rows, columns] @ coefs
    return result


def _predict_lazily(predictor: _RowPredictor, X: Any, offset: Any) -> Any:
    """Return a Dask series or frame that has the partitions and the index of X."""
    import dask.dataframe as dd

    predict = predictor.of_partition
    meta = predict(dd.utils.make_meta(X))
    if offset is None or is_cut_like_frame(X, offset):
        return X.map_partitions(predict, offset, meta=meta, align_dataframes=False)
    tasks = map_chunks(predict, paired_chunks(X, {"offset": offset}))
    return dd.from_delayed(tasks, meta, X.divisions, verify_meta=False)


def _used_columns(X: Any, predictor: _RowPredictor) -> Any:
    """Refuse a Dask frame that lacks a column now, and spare Dask reading those of no use.

    Told which columns are needed, Dask also lets predictions share a shuffle with the others.
    """
    schema = predictor.schema
    if X.ndim == 1:
        X = X.to_frame(X.name if X.name is not None else (schema.labels or [0])[0])
    inputs = np.unique(schema.sources[predictor.columns]).tolist()
    find = partial(find_inputs, schema, tuple(X.columns), (0, len(X.columns)))
    found = find(inputs)
    if schema.labels is None:  # Then they may be matched by position, which takes them all.
        found = find([*range(schema.n_inputs)])
    return X[[X.columns[j] for j in found or [0]]]


def _narrowed(X: Any, predictor: _RowPredictor) -> tuple[Any, _RowPredictor]:
    """Drop the unused columns, so that workers need not send each other all of a wide array."""
    schema, columns = predictor.schema, predictor.columns
    require_width(schema, X.shape)
    used = np.unique(columns) if len(columns) else np.zeros(1, np.intp)
    narrow = Schema(len(used), tuple(map(schema.name, used)))
    return X[:, used], predictor._replace(schema=narrow, columns=np.searchsorted(used, columns))
