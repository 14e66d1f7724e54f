"""An X on disk, read a block at a time in the order in which it is stored."""

from collections.abc import Iterator
from itertools import product as pairs
from typing import Any

import numpy as np

from lars_path.designs.dense import DenseDesign, dense_tile
from lars_path.designs.large import LargeDesign, merge_sums, sum_block
from lars_path.designs.standardise import ColumnSums, Rows
from lars_path.inputs.arrays import slices
from lars_path.runtime.blas import product
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import Floats, Indices

_BLOCK = 2**18  # Values multiplied at a time, which stay in cache once standardised.
_SUMMED = 2**22  # Values summed at a time.
_RUN = 4096  # Adjacent values read together: at least a page of the file.


class MappedDesign(LargeDesign):
    """The design of a memory map. Unlike `DenseDesign`, it keeps no copy to screen with."""

    kind, to_dense = "a memory map", "numpy.array(X)"

    @staticmethod
    def sum_columns(matrix: Any, rows: Rows, progress: bool | None = False) -> ColumnSums:
        """Take the sums in one sweep, merging those of each block."""
        sums, done = np.zeros((7, matrix.shape[1])), 0
        with Progress(progress, "Reading X", matrix.size, " values") as bar:
            for band, part in _blocks(matrix, matrix.shape[1], _SUMMED):
                bar.update(done)
                block = np.array(matrix[band, part], order="K")
                more = sum_block(DenseDesign, block, rows.root_weights[band], rows.response[band])
                sums[:, part], done = merge_sums([sums[:, part], more]), done + block.size
        return ColumnSums(*sums[:5])

    def tile(self, rows: slice, index: Indices) -> Floats:
        """Return Z[rows, index]."""
        columns = self._in_matrix(index)
        return dense_tile(self.matrix, self.root_weights, self._scaling, rows, columns)

    def correlate(self, vectors: Floats, index: Indices | None = None) -> Floats:
        """Return vectors @ Z[:, index], in one sweep through the file."""
        index = np.arange(self.n_columns) if index is None else index
        result = np.zeros((len(vectors), len(index)))
        for rows, part in _blocks(self.matrix, len(index), _BLOCK):
            result[:, part] += product(vectors[:, rows], self.tile(rows, index[part]))
        return result


def _blocks(matrix: Any, p: int, size: int) -> Iterator[tuple[slice, slice]]:
    """Cut all the rows and p columns into blocks of `size` values, in the order of storage."""
    n = len(matrix)
    if abs(matrix.strides[0]) >= abs(matrix.strides[1]):
        return pairs(slices(n, size // min(max(p, 1), _RUN)), slices(p, _RUN))
    return ((rows, part) for part in slices(p, size // min(n, _RUN)) for rows in slices(n, _RUN))
