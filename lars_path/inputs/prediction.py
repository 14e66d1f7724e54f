"""Apply a linear model to new rows of any kind."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lars_path.inputs.arrays import TILE, is_dask, is_dask_array, is_mapped, is_sparse, slices
from lars_path.inputs.chunks import (
    blame_chunk,
    chunks_of,
    compute,
    cut_like,
    in_memory,
    with_whole_rows,
)
from lars_path.inputs.schema import Schema
from lars_path.inputs.tables import require_same_index
from lars_path.inputs.vectors import read_vector
from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats, Indices


def predict_rows(
    X: Any, schema: Schema, columns: Indices, coefs: Floats, intercepts: Floats | float, *,
    offset: Any = None, transform: Callable[[Floats], Any] | None = None,
) -> Any:  # fmt: skip
    """Return ``transform(offset + intercepts + X[:, columns] @ coefs)``, with X coded by `schema`.

    `coefs` has shape (len(columns), ...), `intercepts` shape (...), and the linear predictor shape
    (rows, ...). `transform` sees a chunk of rows at a time. Return the result to the user as it is.
    """
    if is_dask_array(X) and X.ndim == 1:
        X = X.compute()
    if not is_dask(X):
        return _predict(X, in_memory(offset), schema, columns, coefs, intercepts, transform)
    from dask import delayed

    if is_dask_array(X) and X.ndim == 2 and X.numblocks[1] > 1 and not schema.categories:
        X, schema, columns = _narrowed(X, schema, columns)
    X = with_whole_rows(X)
    model = delayed((schema, columns, coefs, intercepts, transform), traverse=False)
    chunks = enumerate(zip(chunks_of(X), cut_like(X, offset, "offset"), strict=True))
    tasks = [delayed(_predict_chunk)(k, *chunk, model) for k, chunk in chunks]
    return np.concatenate([part for part in compute(tasks, False) if part is not None])


def _predict(
    X: Any, offset: Any, schema: Schema, columns: Indices, coefs: Floats,
    intercepts: Floats | float, transform: Callable[[Floats], Any] | None,
) -> Any:  # fmt: skip
    flat = coefs.reshape(len(coefs), np.prod(coefs.shape[1:])) if coefs.ndim > 2 else coefs
    eta = multiply(schema.encode(X), columns, flat)
    eta = eta.reshape(len(eta), *coefs.shape[1:]) + intercepts
    if offset is not None:
        require_same_index(X, offset=offset)
        eta += read_vector(offset, "offset", len(eta)).reshape(-1, *[1] * (eta.ndim - 1))
    return eta if transform is None else transform(eta)


def _predict_chunk(number: int, X: Any, offset: Any, model: tuple[Any, ...]) -> Any:
    with blame_chunk(number):
        return _predict(X, offset, *model) if X.shape[0] else None


def _narrowed(X: Any, schema: Schema, columns: Indices) -> tuple[Any, Schema, Indices]:
    """Drop the unused columns, so that workers need not send each other all of a wide array."""
    schema.require_width(X.shape)
    kept = np.unique(columns) if len(columns) else np.zeros(1, np.intp)
    narrow = Schema(len(kept), tuple(map(schema.name, kept)))
    return X[:, kept], narrow, np.searchsorted(kept, columns)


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
