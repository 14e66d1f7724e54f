"""A Dask array that stays on the workers. Its blocks form *bands* of rows and *stripes* of columns.

Sums and products run there, each on the design of one block. Only chosen columns come back.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from lars_path.designs.large import LargeDesign, merge_sums, sum_block
from lars_path.designs.mapped import MappedDesign
from lars_path.designs.sparse import SparseDesign, by_columns
from lars_path.designs.standardise import ColumnSums, Rows
from lars_path.inputs.arrays import READ_IN_BLOCKS, as_array, is_sparse, slices
from lars_path.inputs.chunks import compute, merge_tasks, shared
from lars_path.runtime.types import Floats, Indices

_FETCHED = 2**25  # Values brought back at a time.

# From a block's design, the argument for its band, and the places of its columns among those asked.
type _Action = Callable[[LargeDesign, Any, Indices], Floats]


class DaskDesign(LargeDesign):
    """The design of a Dask array. Each product is one pass over the blocks that it needs."""

    kind, to_dense = "a Dask array", "X.compute()"

    @staticmethod
    def sum_columns(matrix: Any, rows: Rows, progress: bool | None = False) -> ColumnSums:
        """Sum each block, and merge down each stripe."""
        from dask import delayed

        bands, _, blocks = _cut(matrix)
        own = [shared(rows.root_weights[band], rows.response[band]) for band in bands]
        tasks = [list(map(delayed(_sum_block), stripe, own, strict=True)) for stripe in blocks]
        merged = [merge_tasks(merge_sums, stripe) for stripe in tasks]
        steps = [task for stripe in tasks for task in stripe]
        return ColumnSums(*np.hstack(compute(merged, progress, steps))[:5])

    def tile(self, rows: slice, index: Indices) -> Floats:
        """Return Z[rows, index]."""
        overlaps = {
            k: slice(max(rows.start - band.start, 0), min(rows.stop, band.stop) - band.start)
            for k, band in enumerate(self._grid[0])
            if band.start < rows.stop and rows.start < band.stop
        }
        found = self._tasks(lambda Z, own, at: Z.tile(own, np.arange(len(at))), overlaps, index)
        return _side_by_side(*found, np.vstack, rows.stop - rows.start)

    def correlate(self, vectors: Floats, index: Indices | None = None) -> Floats:
        """Return vectors @ Z[:, index]."""
        parts = {k: vectors[:, band] for k, band in enumerate(self._grid[0])}
        found = self._tasks(lambda Z, own, _: Z.correlate(own), parts, index)
        return _side_by_side(*found, sum, len(vectors))

    def fitted(self, coefs: Floats, index: Indices | None = None) -> Floats:
        """Return Z[:, index] b for each row b of `coefs`."""
        if not coefs.size:
            return np.zeros((len(coefs), self.n_rows))
        same = dict.fromkeys(range(len(self._grid[0])), coefs)
        _, tasks = self._tasks(lambda Z, b, at: Z.fitted(b[:, at]), same, index)
        bands = [merge_tasks(sum, list(band)) for band in zip(*tasks, strict=True)]
        return np.hstack(compute(bands, progress=False))

    def gram_block(self, index: Indices, curvature: Floats | None = None) -> Floats:
        """Compute the Gram matrix of some columns: on the workers, if they have whole rows."""
        bands, stripes, _ = self._grid
        if len(stripes) > 1 or not len(index):
            return super().gram_block(index, curvature)
        parts = {k: None if curvature is None else curvature[b] for k, b in enumerate(bands)}
        _, (tasks,) = self._tasks(lambda Z, own, _: Z.gram(own), parts, index)
        return compute([merge_tasks(sum, tasks)], progress=False)[0]

    def row_slices(self, width: int) -> Iterator[slice]:
        """Cut the rows into runs that are long, since each is a trip to the workers."""
        return slices(self.n_rows, 1 + _FETCHED // max(width, 1))

    @cached_property
    def _grid(self) -> tuple[list[slice], list[slice], Any]:
        return _cut(self.matrix)

    def _tasks(
        self, action: _Action, arguments: dict[int, Any], index: Indices | None
    ) -> tuple[list[Indices], list[list[Any]]]:
        """For each stripe with columns of `index`: their places, and a task for each argument."""
        from dask import delayed

        (bands, stripes, blocks), columns = self._grid, self._in_matrix(index)
        roots, total = self.root_weights, np.square(self.root_weights).sum()
        by_band = {k: shared(action, own, roots[bands[k]], total) for k, own in arguments.items()}
        places, tasks = [], []
        for stripe, own in zip(stripes, blocks, strict=True):
            if len(at := np.flatnonzero((columns >= stripe.start) & (columns < stripe.stop))):
                chosen = shared(at, columns[at] - stripe.start, self._scaling.of(columns[at]))
                places.append(at)
                tasks.append([delayed(_apply)(own[k], band, chosen) for k, band in by_band.items()])
        return places, tasks


def _cut(array: Any) -> tuple[list[slice], list[slice], Any]:
    """The bands and stripes that are not empty, and a row of delayed blocks for each stripe."""
    bands, stripes = (
        [slice(*ends) for ends in pairwise(np.unique(np.cumsum([0, *sizes])).tolist())]
        for sizes in array.chunks
    )
    return bands, stripes, array.to_delayed()[np.ix_(*map(np.flatnonzero, array.chunks))].T


def _side_by_side(
    places: list[Indices], tasks: list[list[Any]], merge: Callable[..., Any], height: int
) -> Floats:
    """Merge each stripe's results on the workers, and put them in their places."""
    result = np.empty((height, sum(map(len, places))))
    stripes = compute([merge_tasks(merge, stripe) for stripe in tasks], progress=False)
    for at, values in zip(places, stripes, strict=True):
        result[:, at] = values
    return result


def _sum_block(block: Any, rows: tuple[Floats, Floats]) -> Floats:
    return sum_block(*_store(block), *rows)


def _apply(block: Any, band: Any, chosen: Any) -> Floats:
    """Act on the design of the chosen columns of a block."""
    (action, argument, roots, total_weight), (at, index, scaling) = band, chosen
    share = np.square(roots).sum() / total_weight
    scaling = scaling._replace(squared_norms=share * scaling.squared_norms)
    if not np.array_equal(index, np.arange(block.shape[1])):
        block = (block.tocsc() if is_sparse(block) else block)[:, index]
    kind, block = _store(block)
    return action(kind(block, roots, scaling), argument, at)


def _store(block: Any) -> tuple[type[LargeDesign], Any]:
    """A dense block is read as a memory map is, so that one of small integers stays small."""
    if is_sparse(block):
        return SparseDesign, by_columns(block)
    block = as_array(block, "X")
    block = np.asarray(block, block.dtype if block.dtype in READ_IN_BLOCKS else float)
    return MappedDesign, block if block.flags.forc else block.copy(order="K")
