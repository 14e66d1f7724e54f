"""A Dask array that stays on the workers: in stripes of whole columns, or bands of whole rows.

Sums and products run there, each on the design of one block. Only chosen columns come back.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from lars_path.designs.base import Design
from lars_path.designs.large import LargeDesign
from lars_path.designs.standardise import ColumnSums, Rows, Scaling, merge_sums, sum_block
from lars_path.designs.storage import Stored
from lars_path.inputs.arrays import (
    find_non_finite,
    is_sparse,
    refuse_value,
    slices,
)
from lars_path.inputs.chunks import blame_chunk, compute, merge_tasks
from lars_path.inputs.features import read_features
from lars_path.inputs.schema import Schema, refuse_non_finite
from lars_path.runtime.types import Floats, Indices

_FETCHED = 2**25  # Values brought back at a time.


def store_on_workers(array: Any, schema: Schema, progress: bool | None) -> Stripes | Bands:
    """Keep to the chunks of an array that has whole rows in them, and else cut it into stripes."""
    has_whole_rows = array.numblocks[1] == 1 < array.numblocks[0]
    return (Bands if has_whole_rows else Stripes)(array, schema, progress)


class Stripes:
    """What `Stored` is for data on one machine."""

    def __init__(self, array: Any, schema: Schema, progress: bool | None):
        if array.numblocks[0] > 1:
            is_large = array.nbytes / array.numblocks[1] > 2**28
            array = array.rechunk({0: -1, 1: "auto"} if is_large else {0: -1})
        edges = pairwise(np.cumsum([0, *array.chunks[1]]))
        stripes = zip(array.to_delayed().flat, edges, strict=True)
        self.parts = [(stripe, slice(*ends)) for stripe, ends in stripes if ends[0] < ends[1]]
        self._schema, self._progress = schema, progress

    def sum_columns(self, rows: Rows) -> ColumnSums:
        """Take the sums that standardising needs."""
        from dask import delayed

        shared, schema = delayed(rows, traverse=False), delayed(self._schema, traverse=False)
        tasks = [
            delayed(_sum_stripe)(number, stripe, columns.start, shared, schema)
            for number, (stripe, columns) in enumerate(self.parts)
        ]
        return ColumnSums(*np.hstack(compute(tasks, self._progress)))

    def design(self, root_weights: Floats, scaling: Scaling) -> Design:
        """Return the standardised X."""
        return StripeDesign(self, root_weights, scaling)


class StripeDesign(LargeDesign):
    """The design of `Stripes`."""

    kind, to_dense = "a Dask array", "X.compute()"

    def __init__(self, stripes: Stripes, root_weights: Floats, scaling: Scaling):
        super().__init__(root_weights, scaling, progress=False)
        self._stripes = stripes

    def tile(self, rows: slice, index: Indices) -> Floats:
        """Return Z[rows, index]."""
        return self._on_workers(_tile, rows, index, rows.stop - rows.start)

    def correlate(self, vectors: Floats, index: Indices | None = None) -> Floats:
        """Return vectors @ Z[:, index]."""
        index = np.arange(self.n_columns) if index is None else index
        return self._on_workers(_correlate, vectors, index, len(vectors))

    def _on_workers(
        self, action: Callable[..., Floats], argument: Any, index: Indices, height: int
    ) -> Floats:
        """Apply `action` to each stripe that has columns of `index`, and join the results."""
        from dask import delayed

        roots, argument = (
            delayed(value, traverse=False) for value in (self.root_weights, argument)
        )
        tasks, places = [], []
        for stripe, columns in self._stripes.parts:
            place = np.flatnonzero((index >= columns.start) & (index < columns.stop))
            if place.size:
                chosen = index[place] - columns.start, self._scaling.of(index[place])
                design = stripe, delayed(chosen, traverse=False), roots
                tasks.append(delayed(_apply)(action, argument, *design))
                places.append(place)
        result = np.empty((height, len(index)))
        for place, values in zip(places, compute(tasks, progress=False), strict=True):
            result[:, place] = values
        return result

    def row_slices(self, width: int) -> Iterator[slice]:
        """Cut the rows into runs that are long, since each is a pass on the workers."""
        return slices(self.n_rows, 1 + _FETCHED // max(width, 1))


class Bands:
    """The same, for an array whose chunks are whole rows."""

    def __init__(self, array: Any, schema: Schema, progress: bool | None):
        edges = pairwise(np.cumsum([0, *array.chunks[0]]).tolist())
        bands = zip(array.to_delayed().flat, edges, strict=True)
        self.parts = [(band, slice(*ends)) for band, ends in bands if ends[0] < ends[1]]
        self._schema, self._progress = schema, progress

    def sum_columns(self, rows: Rows) -> ColumnSums:
        """Take the sums that standardising needs."""
        from dask import delayed

        schema = delayed(self._schema, traverse=False)
        tasks = [
            delayed(_sum_band)(number, band, rows.root_weights[own], rows.response[own], schema)
            for number, (band, own) in enumerate(self.parts)
        ]
        return ColumnSums(
            *compute([merge_tasks(_merge_bands, tasks)], self._progress, tasks)[0][:5]
        )

    def design(self, root_weights: Floats, scaling: Scaling) -> Design:
        """Return the standardised X."""
        return BandDesign(self, root_weights, scaling)


class BandDesign(LargeDesign):
    """The design of `Bands`. Each product is one pass over them."""

    kind, to_dense = "a Dask array", "X.compute()"

    def __init__(self, bands: Bands, root_weights: Floats, scaling: Scaling):
        super().__init__(root_weights, scaling, progress=False)
        self._parts = bands.parts

    def tile(self, rows: slice, index: Indices) -> Floats:
        """Return Z[rows, index]."""

        def overlap(own: slice) -> slice | None:
            start, stop = max(rows.start, own.start), min(rows.stop, own.stop)
            return slice(start - own.start, stop - own.start) if start < stop else None

        if not len(index):
            return np.empty((rows.stop - rows.start, 0))
        parts = [(band, own) for band, own in self._parts if overlap(own)]
        return np.vstack(compute(self._tasks(_tile, overlap, index, parts), False))

    def fitted(self, coefs: Floats, index: Indices | None = None) -> Floats:
        """Return Z[:, index] b for each row b of `coefs`."""
        if not coefs.size:
            return np.zeros((len(coefs), self.n_rows))
        return np.hstack(compute(self._tasks(_fitted, lambda _: coefs, index), False))

    def correlate(self, vectors: Floats, index: Indices | None = None) -> Floats:
        """Return vectors @ Z[:, index]."""
        if index is not None and not len(index):
            return np.empty((len(vectors), 0))
        tasks = self._tasks(_correlate, lambda own: vectors[:, own], index)
        return compute([merge_tasks(sum, tasks)], False)[0]

    def gram_block(self, index: Indices, curvature: Floats | None = None) -> Floats:
        """Compute the Gram matrix of some columns."""
        if not len(index):
            return np.empty((0, 0))
        tasks = self._tasks(_gram, lambda own: None if curvature is None else curvature[own], index)
        return compute([merge_tasks(sum, tasks)], False)[0]

    def row_slices(self, width: int) -> Iterator[slice]:
        """Cut the rows into runs that are long, since each is a trip to the workers."""
        return slices(self.n_rows, 1 + _FETCHED // max(width, 1))

    def _tasks(
        self, action: Callable[..., Floats], argument: Callable[[slice], Any],
        index: Indices | None, parts: list[tuple[Any, slice]] | None = None,
    ) -> list[Any]:  # fmt: skip
        """Apply `action` to the design of each band, and to the `argument` for its rows."""
        from dask import delayed

        index = np.arange(self.n_columns) if index is None else index
        chosen = delayed((index, self._scaling.of(index)), traverse=False)
        shares = np.square(self.root_weights) / np.square(self.root_weights).sum()
        return [
            delayed(_apply)(
                action, argument(own), band, chosen, self.root_weights[own], shares[own].sum()
            )
            for band, own in parts or self._parts
        ]


def _sum_band(number: int, band: Any, roots: Floats, response: Floats, schema: Schema) -> Any:
    with blame_chunk(number):
        refuse_non_finite(band, schema)
    return sum_block(_store(band).sum_columns, roots, response) if roots.any() else None


def _merge_bands(parts: list[Any]) -> Any:
    parts = [sums.copy() for sums in parts if sums is not None]  # A task must not change its input.
    return reduce(merge_sums, parts) if parts else None


def _sum_stripe(number: int, stripe: Any, first: int, rows: Rows, schema: Schema) -> Floats:
    sums = np.array(_store(stripe).sum_columns(rows))
    if not np.isfinite(sums).all() and (found := find_non_finite(stripe)):
        row, column, value = found
        with blame_chunk(number):
            refuse_value(value, "X", row, schema.name(first + column))
    return sums


def _apply(
    action: Callable[..., Floats],
    argument: Any,
    stripe: Any,
    chosen: Any,
    root_weights: Floats,
    share: float = 1.0,
) -> Floats:
    """Act on the design of the chosen columns of a block, which has this share of the weight."""
    index, scaling = chosen
    scaling = scaling._replace(squared_norms=share * scaling.squared_norms)
    if not np.array_equal(index, np.arange(stripe.shape[1])):
        stripe = (stripe.tocsc() if is_sparse(stripe) else stripe)[:, index]
    return action(_store(stripe).design(root_weights, scaling), argument)


def _tile(design: Design, rows: slice) -> Floats:
    return design.tile(rows, np.arange(design.n_columns))


def _fitted(design: Design, coefs: Floats) -> Floats:
    return design.fitted(coefs)


def _gram(design: Design, curvature: Floats | None) -> Floats:
    return design.gram(curvature)


def _correlate(design: Design, vectors: Floats) -> Floats:
    return design.correlate(vectors)


def _store(stripe: Any) -> Stored:
    if type(stripe) is np.ndarray and stripe.dtype in (np.int8, np.float32):
        return Stored(stripe if stripe.flags.forc else stripe.copy(order="K"))
    return Stored(read_features(stripe)[0])
