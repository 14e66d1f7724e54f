"""A wide Dask array, in stripes of whole columns that stay on the workers.

Sums and products run there, each on the design of one stripe. Only chosen columns come back.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from lars_path.designs.base import Design
from lars_path.designs.large import LargeDesign
from lars_path.designs.standardise import ColumnSums, Rows, Scaling
from lars_path.designs.storage import Stored
from lars_path.inputs.arrays import (
    REAL_KINDS,
    find_non_finite,
    is_dask_array,
    is_sparse,
    refuse_value,
    slices,
)
from lars_path.inputs.chunks import blame_chunk, compute
from lars_path.inputs.features import read_features
from lars_path.inputs.schema import Schema
from lars_path.runtime.types import Floats, Indices

_MOST_FOR_MOMENTS = 4096  # Columns. Each chunk's moments then take at most 134 MB.
_FETCHED = 2**25  # Values brought back at a time.


def as_wide_array(X: Any, categorical: Any) -> tuple[Any, Schema] | None:
    """Return X as an array of known shape, and its schema, unless moments suit it better."""
    if X.ndim != 2 or categorical is not None:
        return None
    if is_dask_array(X):
        n, p = X.shape
        if X.dtype.kind not in REAL_KINDS or not n or not (p > n or p > _MOST_FOR_MOMENTS):
            return None
        return X.copy().compute_chunk_sizes() if np.isnan(n) else X, Schema(p)
    if len(X.columns) <= _MOST_FOR_MOMENTS or any(t.kind not in REAL_KINDS for t in X.dtypes):
        return None
    return X.astype(float).to_dask_array(lengths=True), Schema(len(X.columns), tuple(X.columns))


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
        return DaskDesign(self, root_weights, scaling)


class DaskDesign(LargeDesign):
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


def _sum_stripe(number: int, stripe: Any, first: int, rows: Rows, schema: Schema) -> Floats:
    sums = np.array(_store(stripe).sum_columns(rows))
    if not np.isfinite(sums).all() and (found := find_non_finite(stripe)):
        row, column, value = found
        with blame_chunk(number):
            refuse_value(value, "X", row, schema.name(first + column))
    return sums


def _apply(
    action: Callable[..., Floats], argument: Any, stripe: Any, chosen: Any, root_weights: Floats
) -> Floats:
    index, scaling = chosen
    if not np.array_equal(index, np.arange(stripe.shape[1])):
        stripe = (stripe.tocsc() if is_sparse(stripe) else stripe)[:, index]
    return action(_store(stripe).design(root_weights, scaling), argument)


def _tile(design: Design, rows: slice) -> Floats:
    return design.tile(rows, np.arange(design.n_columns))


def _correlate(design: Design, vectors: Floats) -> Floats:
    return design.correlate(vectors)


def _store(stripe: Any) -> Stored:
    if type(stripe) is np.ndarray and stripe.dtype in (np.int8, np.float32):
        return Stored(stripe if stripe.flags.forc else stripe.copy(order="K"))
    return Stored(read_features(stripe)[0])
