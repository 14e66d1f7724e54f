"""The ways that the rows of X can be stored on one machine, and the design that reads each."""

from typing import Any

import numpy as np

from lars_path.designs.base import Design
from lars_path.designs.dense import DenseDesign, sum_columns
from lars_path.designs.mapped import MappedDesign, sum_mapped_columns
from lars_path.designs.sparse import SparseDesign, by_columns, sum_sparse_columns
from lars_path.designs.standardise import ColumnSums, Rows, Scaling
from lars_path.inputs.arrays import FLOAT64, is_mapped, is_sparse
from lars_path.runtime.types import Floats

# Rows this narrow are too short to vectorise, and an X this small is quickly copied by columns.
_NARROW, _SMALL = 32, 2**15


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

    def design(self, root_weights: Floats, scaling: Scaling) -> Design:
        """Return the standardised X."""
        if self._is_sparse:
            return SparseDesign(self._matrix, root_weights, scaling, self._progress)
        if self._in_blocks:
            return MappedDesign(self._matrix, root_weights, scaling, self._progress)
        return DenseDesign(self._matrix, root_weights, scaling)
