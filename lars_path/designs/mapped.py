"""An X on disk, read a block at a time in the order in which it is stored."""

from collections.abc import Iterator
from functools import partial
from itertools import product as pairs
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lars_path.designs.dense import DenseDesign, sum_columns
from lars_path.designs.large import LargeDesign
from lars_path.designs.standardise import ColumnSums, Rows, Scaling, merge_sums, sum_block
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

    def __init__(
        self, matrix: NDArray[Any], root_weights: Floats, scaling: Scaling, progress: bool | None
    ):
        super().__init__(root_weights, scaling, progress)
        self._tiles = DenseDesign(matrix, root_weights, scaling)
        self._by_rows = _is_by_rows(matrix)

    def tile(self, rows: slice, index: Indices) -> Floats:
        """Return Z[rows, index]."""
        return self._tiles.tile(rows, index)

    def correlate(self, vectors: Floats, index: Indices | None = None) -> Floats:
        """Return vectors @ Z[:, index], in one sweep through the file."""
        index = np.arange(self.n_columns) if index is None else index
        result = np.zeros((len(vectors), len(index)))
        for rows, part in _blocks(self.n_rows, len(index), self._by_rows, _BLOCK):
            result[:, part] += product(vectors[:, rows], self.tile(rows, index[part]))
        return result


def sum_mapped_columns(matrix: NDArray[Any], rows: Rows, progress: bool | None) -> ColumnSums:
    """Take the sums that standardising needs in one sweep, merging those of each block."""
    n, p = matrix.shape
    sums, done = np.zeros((7, p)), 0
    with Progress(progress, "Reading X", matrix.size, " values") as bar:
        for band, part in _blocks(n, p, _is_by_rows(matrix), _SUMMED):
            bar.update(done)
            block, roots = np.array(matrix[band, part], order="K"), rows.root_weights[band]
            done += block.size
            if roots.any():
                merge_sums(
                    sums[:, part],
                    sum_block(partial(sum_columns, block), roots, rows.response[band]),
                )
            else:
                sums[2, part][~np.isfinite(block).all(axis=0)] = np.nan
    return ColumnSums(*sums[:5])


def _is_by_rows(matrix: NDArray[Any]) -> bool:
    return abs(matrix.strides[0]) >= abs(matrix.strides[1])


def _blocks(n: int, p: int, by_rows: bool, size: int) -> Iterator[tuple[slice, slice]]:
    """Cut n rows and p columns into blocks of `size` values, in the order of storage."""
    if by_rows:
        return pairs(slices(n, size // min(max(p, 1), _RUN)), slices(p, _RUN))
    return ((rows, part) for part, rows in _blocks(p, n, True, size))
