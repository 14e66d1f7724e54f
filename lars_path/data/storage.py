"""The ways that the rows of X can be stored on one machine, and the design that reads each."""

from typing import Any, NamedTuple

import numpy as np

from lars_path.data.arrays import FLOAT64, is_mapped, is_sparse
from lars_path.data.dense import DenseDesign, sum_columns
from lars_path.data.design import TILE, Design, slices
from lars_path.data.mapped import MappedDesign, sum_mapped_columns
from lars_path.data.schema import Schema
from lars_path.data.sparse import SparseDesign, by_columns, sum_sparse_columns
from lars_path.data.standardise import ColumnSums, Rows, Scaling
from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats, Indices

# Rows this narrow are too short to vectorise, and an X this small is quickly copied by columns.
_NARROW, _SMALL = 32, 2**15


class Coded(NamedTuple):
    """Rows of an X that has been read already. It passes for X, as a fold's training rows do."""

    matrix: Any
    schema: Schema
    moments: Any = None  # A function that gives these rows' Moments, if they are taken in any case.


class Stored:
    """A matrix, made ready for its design: a dense array, a sparse one or a memory map."""

    def __init__(self, matrix: Any, progress: bool | None = False):
        self._is_sparse, self._progress = is_sparse(matrix), progress
        self._in_blocks = is_mapped(matrix) or matrix.dtype != FLOAT64
        if self._is_sparse:
            matrix = by_columns(matrix)
        elif matrix.shape[1] < _NARROW and matrix.size <= _SMALL and not self._in_blocks:
            matrix = np.asfortranarray(matrix)
        self._matrix = matrix

    def sum_columns(self, rows: Rows) -> ColumnSums:
        """Take the sums that standardising needs."""
        if self._is_sparse:
            return sum_sparse_columns(self._matrix, rows)
        if self._in_blocks:
            return sum_mapped_columns(self._matrix, rows, self._progress)
        return sum_columns(self._matrix, rows)

    def design(self, rows: Rows, scaling: Scaling) -> Design:
        """Return the standardised problem."""
        if self._is_sparse:
            return SparseDesign(self._matrix, rows, scaling, self._progress)
        if self._in_blocks:
            return MappedDesign(self._matrix, rows, scaling, self._progress)
        return DenseDesign(self._matrix, rows, scaling)


def is_dask(data: Any) -> bool:
    """Tell a Dask array, frame or series, without importing Dask."""
    return hasattr(data, "__dask_graph__") and hasattr(type(data), "npartitions")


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
