"""The standardised problem as the solvers see it, behind one small interface.

Z is X centred and scaled, y is centred, and each row of both is multiplied by the square root of
its weight. A constant or excluded column is a column of zeros. Solvers must not write to any
array that a design gives them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from lars_path.runtime.blas import add_gram, gram_of, mirror, product
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import EPS, Floats, Indices

TILE = 2**19  # Values standardised at a time: few enough to stay in the last cache.
_SMALL = 256  # Up to this many columns the Gram matrix costs next to nothing.


class Design(ABC):
    """Z and y. A subclass says how to get a tile of Z, and may speed up any product.

    Attributes
    ----------
    n_rows, n_columns : int
    response : ndarray of shape (n_rows,)
        y.
    squared_norms, correlations : ndarray of shape (n_columns,)
        The diagonal of Z'Z, and Z'y.
    total_squares : float
        y'y.
    has_observations : bool
        False if the rows only stand in for the observations, with the same inner products.
    """

    n_rows: int
    n_columns: int
    squared_norms: Floats
    correlations: Floats
    total_squares: float
    has_observations = True
    _gram: Floats | None = None
    _compact: "PlainDesign | None" = None

    @property
    @abstractmethod
    def response(self) -> Floats:
        """The response, y."""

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
    def n_summed(self) -> int:
        """The number of terms in each inner product, which sets its rounding error."""
        return self.n_rows

    @property
    def prefers_gram(self) -> bool:
        """Whether a long path is cheaper from the whole Gram matrix than from columns."""
        return self.has_cheap_gram or self.n_columns <= self.n_rows

    @property
    def has_cheap_gram(self) -> bool:
        """Whether even a short path should use the whole Gram matrix."""
        return self._gram is not None or self.n_columns <= _SMALL

    def gram(self) -> Floats:
        """Return Z'Z, computed once."""
        if self._gram is None:
            p = self.n_columns
            require_memory(
                3 * 8.0 * p * p,
                f"Working on all {p:,} columns at once",
                "Use fewer columns, or stop the path early with max_features= or max_steps=.",
            )
            self._gram = self._gram_of(np.arange(p))
        return self._gram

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

    def fitted(self, coefs: Floats, index: Indices) -> Floats:
        """Return Z[:, index] b for each row b of `coefs`, with shape (k, n_rows)."""
        result = np.empty((len(coefs), self.n_rows))
        for rows in self._row_slices(len(index)):
            result[:, rows] = product(coefs, self.tile(rows, index).T)
        return result

    def residuals(self, coefs: Floats, index: Indices) -> Floats:
        """Return y less each row of `fitted`."""
        fitted = self.fitted(coefs, index)
        return np.subtract(self.response, fitted, out=fitted)

    def gram_product(self, vectors: Floats) -> Floats:
        """Return vectors @ Z'Z for a few vectors, without making Z'Z if it is not there already."""
        if self._gram is not None:
            return product(vectors, self._gram)
        columns = self.columns()
        return np.array([product(product(columns, vector), columns) for vector in vectors])

    def compact(self) -> "PlainDesign":
        """Return a design with the same inner products and at most p + 1 rows, computed once.

        Its rows are R of the QR factorisation of [Z y], so nothing is lost to squaring.
        """
        if self._compact is None:
            self._compact = self._compact_of(np.arange(self.n_columns))
        return self._compact

    def restrict(self, index: Indices, *, accurate: bool = False) -> "Design":
        """Return a small design of these (sorted) columns that does not refer to the user's X.

        Unless `accurate`, it may hold only their Gram matrix.
        """
        if accurate:
            return (self._compact or self)._compact_of(index)
        if self._gram is not None and len(index) == self.n_columns:
            return GramDesign(self._gram, self.correlations, self.total_squares, self.n_summed)
        if self._gram is None and self.n_rows <= 2 * len(index):
            return PlainDesign(self.columns(index), self.response)
        gram = self._gram_of(index) if self._gram is None else self._gram[np.ix_(index, index)]
        return GramDesign(gram, self.correlations[index], self.total_squares, self.n_summed)

    def _gram_of(self, index: Indices) -> Floats:
        if self.n_rows * len(index) <= TILE:
            return gram_of(self.tile(slice(0, self.n_rows), index))
        gram = np.zeros((len(index), len(index)))
        for rows in self._row_slices(len(index)):
            add_gram(gram, self.tile(rows, index))
        mirror(gram)
        return gram

    def _compact_of(self, index: Indices) -> "PlainDesign":
        width = len(index) + 1
        if self.n_rows <= width:
            return PlainDesign(self.columns(index), self.response, self.has_observations)
        factor = np.zeros((width, width), order="F")
        for rows in self._row_slices(width):
            more = np.column_stack([self.tile(rows, index), self.response[rows]])
            factor = lapack.dtpqrt(0, min(width, 32), factor, more, overwrite_a=True)[0]
        return PlainDesign(factor[:, :-1], factor[:, -1], has_observations=False)

    def _row_slices(self, width: int) -> Iterator[slice]:
        # BLAS likes many rows at a time, but Ctrl-C should not wait long for their products.
        width = max(width, 1)
        liked, bearable = max(1024, width), max(256, 2**34 // width**2)
        return slices(self.n_rows, max(TILE // width, min(liked, bearable)))

    def column_slices(self, count: int) -> Iterator[slice]:
        """Cut `count` columns into runs that are small enough to make dense together."""
        return slices(count, max(16, TILE // self.n_rows))


class PlainDesign(Design):
    """A Z that is held as it is."""

    def __init__(
        self,
        matrix: Floats,
        response: Floats,
        has_observations: bool = True,
        sums: tuple[Floats, Floats] | None = None,
    ):
        self.matrix, self._response = matrix, response
        self.n_rows, self.n_columns = matrix.shape
        self.has_observations = has_observations
        self.squared_norms, self.correlations = sums or (
            np.einsum("ij,ij->j", matrix, matrix),
            product(response, matrix),
        )
        self.total_squares = float(np.einsum("i,i", response, response))

    @property
    def response(self) -> Floats:
        """The response, y."""
        return self._response

    def tile(self, rows: slice, index: Indices) -> Floats:
        """Return Z[rows, index]."""
        return self.matrix[rows, index]

    def columns(self, index: Indices | None = None) -> Floats:
        """Return Z[:, index], or Z itself."""
        return self.matrix if index is None else self.matrix[:, index]

    def correlate(self, vectors: Floats, index: Indices | None = None) -> Floats:
        """Return vectors @ Z[:, index]."""
        return product(vectors, self.columns(index))

    def _gram_of(self, index: Indices) -> Floats:
        """All the columns need no tiles."""
        return super()._gram_of(index) if len(index) < self.n_columns else gram_of(self.matrix)


class GramDesign(Design):
    """A design known only by its inner products. Rows are made up when a solver needs some."""

    has_observations = False

    def __init__(self, gram: Floats, correlations: Floats, total_squares: float, n_summed: int):
        self._gram, self.correlations, self.total_squares = gram, correlations, total_squares
        self.squared_norms = gram.diagonal().copy()
        self.n_columns = len(gram)
        self.n_rows = self.n_columns + 1
        self._n_summed = n_summed

    @property
    def n_summed(self) -> int:
        """The number of rows that were summed."""
        return self._n_summed

    @property
    def response(self) -> Floats:
        """The made-up rows of y."""
        return self.compact().response

    def tile(self, rows: slice, index: Indices) -> Floats:
        """Return made-up rows of Z."""
        return self.compact().tile(rows, index)

    def compact(self) -> PlainDesign:
        """Factor the Gram matrix, taking pivots at rounding level as exact dependence."""
        if self._compact is None:
            norms = np.sqrt(self.squared_norms)
            units = np.where(norms > 0, norms, 1.0)
            rounding = (self.n_columns + np.sqrt(self.n_summed) + 16) * EPS
            cosines = self.gram() / units / units[:, None]
            triangle, order, rank, _ = lapack.dpstrf(cosines, tol=rounding)
            order, triangle = order - 1, np.triu(triangle[:rank])

            matrix, response = np.zeros((self.n_rows, self.n_columns)), np.zeros(self.n_rows)
            matrix[:rank, order] = triangle * units[order]
            if rank:
                explained = (self.correlations / units)[order[:rank]]
                response[:rank] = lapack.dtrtrs(triangle[:, :rank], explained, trans=1)[0]
            response[rank] = np.sqrt(max(self.total_squares - float(response @ response), 0.0))
            self._compact = PlainDesign(matrix, response, has_observations=False)
        return self._compact


def slices(count: int, size: int) -> Iterator[slice]:
    """Cut range(count) into pieces of at most `size`."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))
