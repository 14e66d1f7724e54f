"""X as the solvers see it, behind one small interface.

Z is X centred and scaled, with each row multiplied by the square root of its weight. A constant or
excluded column is a column of zeros. Solvers must not write to any array that a design gives them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from lars_path.inputs.arrays import TILE, slices
from lars_path.linalg.factors import cosines_of, pivoted_cholesky
from lars_path.runtime.blas import add_gram, gram_of, mirror, product
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import EPS, Floats, Indices

_SMALL = 256  # Up to this many columns the Gram matrix costs next to nothing.
_HARMLESS = 2**22  # A dense copy of this many values is no larger than a few working blocks.


class Design(ABC):
    """Z. A subclass says how to get a tile of it, and may speed up any product.

    Attributes
    ----------
    n_rows, n_columns : int
    n_summed : int
        The number of terms in each inner product, which sets its rounding error.
    root_weights : ndarray of shape (n_rows,)
        sqrt(w), which each row of Z carries. It is there if the design has observations.
    squared_norms : ndarray of shape (n_columns,)
        The diagonal of Z'Z.
    """

    n_rows: int
    n_columns: int
    n_summed: int
    root_weights: Floats
    squared_norms: Floats
    has_observations = True  # Or else its rows only stand in for them, with the same Z'Z.
    has_rows = True  # Or else it is a Gram matrix, and makes rows up when asked for them.
    has_accurate_rows = True  # Or else they come from Z'Z, and have half the digits.
    in_memory = True  # Or else every product is a pass over a file or a cluster.
    is_sparse = False
    is_materialised = False  # Whether Z is held as an array, so that `columns()` costs nothing.
    _gram: Floats | None = None

    @abstractmethod
    def tile(self, rows: slice, index: Indices) -> Floats:
        """Return Z[rows, index], in C or Fortran order."""

    def columns(self, index: Indices | None = None) -> Floats:
        """Return Z[:, index], or all of Z, as a dense array."""
        index = np.arange(self.n_columns) if index is None else index
        require_memory(
            8.0 * self.n_rows * len(index),
            f"A dense copy of {self.n_rows:,} x {len(index):,} values of X",
            "Use fewer rows or columns, or stop the path early.",
        )
        return self.tile(slice(0, self.n_rows), index)

    @property
    def is_by_rows(self) -> bool:
        """Whether it is best read in tiles of whole rows."""
        return False

    @property
    def is_small(self) -> bool:
        """Whether a dense copy of it all is harmless."""
        return self.is_harmless_to_copy(self.n_columns)

    def is_harmless_to_copy(self, count: int) -> bool:
        """Whether a dense copy of so many columns is."""
        return self.n_rows * count <= _HARMLESS

    def allow_copy(self, count: int) -> None:
        """Raise an error if so many columns must not be made dense. Only a large X objects."""
        return None

    def correlate(self, vectors: Floats, index: Indices | None = None) -> Floats:
        """Return vectors @ Z[:, index], for vectors of shape (k, n_rows)."""
        index = np.arange(self.n_columns) if index is None else index
        result = np.empty((len(vectors), len(index)))
        for part in self.column_slices(len(index)):
            result[:, part] = product(vectors, self.columns(index[part]))
        return result

    def screen(self, vectors: Floats) -> tuple[np.ndarray, float]:
        """Return vectors @ Z roughly, and e such that entry (i, j) is within e |v_i| |z_j|."""
        return self.correlate(vectors), self.n_rows * EPS

    def fitted(self, coefs: Floats, index: Indices | None = None) -> Floats:
        """Return Z[:, index] b for each row b of `coefs`, with shape (k, n_rows)."""
        index = np.arange(self.n_columns) if index is None else index
        result = np.empty((len(coefs), self.n_rows))
        for rows in self.row_slices(len(index)):
            result[:, rows] = product(coefs, self.tile(rows, index).T)
        return result

    def uncentred(
        self, index: Indices | None = None, factors: Floats | float = 1.0
    ) -> tuple[Any, Floats]:
        """Return a CSC V and a vector m, such that V'V - m m' is the Gram matrix of Z * factors."""
        from scipy.sparse import csc_array

        columns = self.columns(index) * factors
        return csc_array(columns), np.zeros(columns.shape[1])

    @property
    def has_gram(self) -> bool:
        """Whether Z'Z is there already."""
        return self._gram is not None

    @property
    def has_cheap_gram(self) -> bool:
        """Whether Z'Z costs so little that any work should use it."""
        return self._gram is not None or self.n_columns <= _SMALL

    def prefers_gram(self, n_used: float = np.inf) -> bool:
        """Whether a path that uses `n_used` columns is cheaper from Z'Z than from the columns."""
        return self.has_cheap_gram or self.n_columns <= min(self.n_rows, 8 * n_used)

    def gram(self, curvature: Floats | None = None) -> Floats:
        """Return Z'Z, computed once, or a new Z' diag(curvature) Z.

        The curvature is 0 or more. If it is float32, the products and the result may be too.
        """
        if curvature is None and self._gram is not None:
            return self._gram
        p = self.n_columns
        require_memory(
            3 * 8.0 * p * p,
            f"Working on all {p:,} columns at once",
            "Use fewer columns, or stop the path early with max_features= or max_steps=.",
        )
        gram = self.gram_block(np.arange(p), curvature)
        if curvature is None:
            self._gram = gram
        return gram

    def adopt_gram(self, gram: Floats) -> None:
        """Take a Z'Z that has been computed elsewhere."""
        self._gram = gram

    def gram_block(self, index: Indices, curvature: Floats | None = None) -> Floats:
        """Compute the Gram matrix of some columns from the rows."""
        if curvature is None and self.n_rows * len(index) <= TILE:
            return gram_of(self.tile(slice(0, self.n_rows), index))
        gram = np.zeros((len(index), len(index)), float if curvature is None else curvature.dtype)
        room = np.empty(0, gram.dtype)
        for rows in self.row_slices(len(index)):
            tile = self.tile(rows, index)
            if curvature is not None:
                room = room if len(room) >= tile.size else np.empty(tile.size, gram.dtype)
                order: Any = "C" if tile.strides[0] > tile.strides[1] else "F"
                scaled = room[: tile.size].reshape(tile.shape, order=order)
                roots = np.sqrt(curvature[rows, None])
                tile = np.multiply(tile, roots, out=scaled, dtype=gram.dtype)
            add_gram(gram, tile)
        mirror(gram)
        return gram

    def gram_product(self, vectors: Floats) -> Floats:
        """Return vectors @ Z'Z for a few vectors, without making Z'Z if it is not there already."""
        if self._gram is not None:
            return product(vectors, self._gram)
        columns = self.columns()
        return np.array([product(product(columns, vector), columns) for vector in vectors])

    def subset(self, index: Indices) -> Design:
        """Return these columns, in the form that is cheapest for many products with them."""
        return PlainDesign(self.columns(index), self.root_weights, self.squared_norms[index])

    def detached(self) -> Design:
        """Return the design safe from later changes to an X in memory, by at most one copy."""
        return self

    def restrict(self, index: Indices) -> Design:
        """Return a small design of these (sorted) columns that does not refer to the user's X.

        It may hold only their Gram matrix.
        """
        if self._gram is not None:
            is_whole = len(index) == self.n_columns
            gram = self._gram if is_whole else self._gram[np.ix_(index, index)]
            return GramDesign(gram, self.n_summed)
        if self.n_rows > 2 * len(index):
            return GramDesign(self.gram_block(index), self.n_summed)
        self.allow_copy(len(index))
        return PlainDesign(self.columns(index))

    def row_slices(self, width: int) -> Iterator[slice]:
        """Cut the rows into runs of which `width` columns are worked on together."""
        # BLAS likes many rows at a time, but Ctrl-C should not wait long for their products.
        width = max(width, 1)
        liked, bearable = max(1024, width), max(256, 2**34 // width**2)
        return slices(self.n_rows, max(TILE // width, min(liked, bearable)))

    def column_slices(self, count: int) -> Iterator[slice]:
        """Cut `count` columns into runs that are small enough to make dense together."""
        return slices(count, max(16, TILE // self.n_rows))


class PlainDesign(Design):
    """A Z that is held as it is. Its rows are observations if it is given their weights."""

    is_materialised = True

    def __init__(
        self,
        matrix: Floats,
        root_weights: Floats | None = None,
        squared_norms: Floats | None = None,
    ):
        self.matrix, self.has_observations = matrix, root_weights is not None
        self.n_rows, self.n_columns = matrix.shape
        self.n_summed = self.n_rows
        self.root_weights = np.ones(self.n_rows) if root_weights is None else root_weights
        if squared_norms is None:
            squared_norms = np.einsum("ij,ij->j", matrix, matrix)
        self.squared_norms = squared_norms

    def tile(self, rows: slice, index: Indices) -> Floats:
        """Return Z[rows, index], without a copy if those are all the columns."""
        return self.matrix[rows] if self._is_whole(index) else self.matrix[rows, index]

    def columns(self, index: Indices | None = None) -> Floats:
        """Return Z[:, index], or Z itself."""
        if index is None:
            return self.matrix
        return (
            self.matrix.take(index, 1)
            if self.matrix.flags.c_contiguous
            else self.matrix.T.take(index, 0).T
        )

    def correlate(self, vectors: Floats, index: Indices | None = None) -> Floats:
        """Return vectors @ Z[:, index]."""
        return product(vectors, self.columns(index))

    def fitted(self, coefs: Floats, index: Indices | None = None) -> Floats:
        """Return Z[:, index] b for each row b of `coefs`."""
        if index is None or self._is_whole(index):
            return product(coefs, self.matrix.T)
        return super().fitted(coefs, index)

    def gram_block(self, index: Indices, curvature: Floats | None = None) -> Floats:
        """All the columns need no tiles."""
        if curvature is None and self._is_whole(index):
            return gram_of(self.matrix)
        return super().gram_block(index, curvature)

    def _is_whole(self, index: Indices) -> bool:
        return len(index) == self.n_columns and np.array_equal(index, np.arange(len(index)))


class GramDesign(Design):
    """A design known only by its inner products. Rows are made up when a solver needs some."""

    has_observations = has_rows = has_accurate_rows = False

    def __init__(self, gram: Floats, n_summed: int):
        self._gram, self.n_summed = gram, n_summed
        self.squared_norms = gram.diagonal().copy()
        self.n_columns = len(gram)
        self.n_rows = self.n_columns + 1  # The last is room for what a response has beyond Z.

    def tile(self, rows: slice, index: Indices) -> Floats:
        """Return made-up rows of Z."""
        return self.factor[0][rows, index]

    def make_up_rows(self, correlations: Floats, total_squares: float) -> tuple[Floats, Floats]:
        """Return all the rows of Z, and those of a y with this Z'y and y'y."""
        (matrix, pivots), response = self.factor, np.zeros(self.n_rows)
        if rank := len(pivots):
            response[:rank] = lapack.dtrtrs(matrix[:rank, pivots], correlations[pivots], trans=1)[0]
        response[rank] = np.sqrt(max(total_squares - float(response @ response), 0.0))
        return matrix, response

    @cached_property
    def factor(self) -> tuple[Floats, Indices]:
        """Rows with this Gram matrix, and the columns in which they are a regular triangle.

        Pivots at rounding level are taken as exact dependence.
        """
        cosines, units = cosines_of(self.gram())
        rounding = (self.n_columns + np.sqrt(self.n_summed) + 16) * EPS
        triangle, order, rank = pivoted_cholesky(cosines, rounding)
        matrix = np.zeros((self.n_rows, self.n_columns))
        matrix[:rank, order] = np.triu(triangle[:rank]) * units[order]
        return matrix, order[:rank]
