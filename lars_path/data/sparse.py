"""A sparse X, centred implicitly: with r = sqrt(w), a column of Z is (r x - r mean) * multiplier.

Products with Z are products with X, less a term of rank one. That subtraction is harmless unless
a column's mean exceeds its deviation, which takes non-zeros on half of the weight. Such a *full*
column is centred explicitly instead, a block at a time.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lars_path.data.dense import sum_columns
from lars_path.data.design import TILE, Design, slices
from lars_path.data.large import LargeDesign, scaling_of
from lars_path.data.standardise import ColumnSums, Rows, Scaling
from lars_path.runtime.blas import mirror, product
from lars_path.runtime.compile import kernel
from lars_path.runtime.types import EPS, Floats, Indices

_BAND = 4096  # Rows summed before a subtotal is taken, which keeps long sums accurate.
_DENSE_GAIN = 100  # How many times faster BLAS multiplies than a sparse product does.


def by_columns(matrix: Any) -> Any:
    """Copy any sparse matrix to float64 CSC, sorted and without duplicates or stored zeros."""
    from scipy.sparse import csc_array

    columns = csc_array(matrix.tocsc(copy=True))
    columns.sum_duplicates()
    columns.eliminate_zeros()
    return columns.astype(np.float64, copy=False)


@np.errstate(invalid="ignore", over="ignore")  # Bad values are reported once all is summed.
def sum_sparse_columns(matrix: Any, rows: Rows) -> ColumnSums:
    """Take the sums that standardising needs: about zero, or if that cancels about the mean."""
    sums, filled = np.zeros((5, matrix.shape[1])), np.flatnonzero(np.diff(matrix.indptr))
    roots = rows.root_weights[matrix.indices]
    values, starts = matrix.data * roots, matrix.indptr[filled]
    sums[1, filled] = np.add.reduceat(values * roots, starts)
    sums[2, filled] = np.add.reduceat(values * values, starts)
    sums[3, filled] = np.add.reduceat(values * rows.response[matrix.indices], starts)
    sums[4, filled] = np.add.reduceat(np.abs(values), starts)
    full = np.flatnonzero((sums[1] * (sums[1] / rows.total_weight) >= sums[2] / 2) & (sums[4] > 0))
    for part in slices(len(full), 1 + TILE // matrix.shape[0]):
        sums[:, full[part]] = sum_columns(matrix[:, full[part]].toarray(order="F"), rows)
    return ColumnSums(*sums)


class SparseDesign(LargeDesign):
    """The design of a matrix from `by_columns`."""

    kind, to_dense = "a sparse matrix", "X.toarray()"

    def __init__(self, matrix: Any, rows: Rows, scaling: Scaling, progress: bool | None):
        super().__init__(rows, scaling, progress)
        self._matrix = matrix
        self._shifts = (scaling.origin + scaling.offset) * scaling.multiplier
        self._is_full = rows.total_weight * self._shifts**2 > self.squared_norms

    @property
    def has_cheap_gram(self) -> bool:
        """Whether the Gram matrix is smaller than a pool of some hundred dense columns."""
        return super().has_cheap_gram or self.n_columns**2 <= 512 * self.n_rows

    def tile(self, rows: slice, index: Indices) -> Floats:
        """Return Z[rows, index]."""
        matrix, roots = self._matrix, self._rows.root_weights[rows]
        out = np.empty((len(index), len(roots)))
        stored = matrix.indptr, matrix.indices, matrix.data
        _fill_tile(*stored, index, *self._scaling[:3], rows.start, roots, out)
        return out.T

    def correlate(self, vectors: Floats, index: Indices | None = None) -> Floats:
        """Return vectors @ Z[:, index]."""
        index = np.arange(self.n_columns) if index is None else index
        weighted = vectors * self._rows.root_weights
        matrix, result = self._matrix, np.empty((len(vectors), len(index)))
        _correlate(
            matrix.indptr, matrix.indices, matrix.data, index, self._scaling.multiplier,
            self._shifts, np.ascontiguousarray(weighted.T), weighted.sum(axis=1), result,
        )  # fmt: skip
        full = np.flatnonzero(self._is_full[index])
        for part in self._column_slices(len(full)):
            block = self.tile(slice(0, self.n_rows), index[full[part]])
            result[:, full[part]] = product(vectors, block)
        return result

    def screen(self, vectors: Floats) -> tuple[np.ndarray, float]:
        """Multiply in full precision. The two terms of a column add up to at most 3 |z|."""
        return self.correlate(vectors), 3 * (self.n_rows + 4) * EPS

    def residuals(self, coefs: Floats, index: Indices) -> Floats:
        """Return y - Z[:, index] b for each row b of `coefs`."""
        return self.response - self._fitted(coefs, index)

    def gram_product(self, vectors: Floats) -> Floats:
        """Return vectors @ Z'Z."""
        if self._gram is not None:
            return super().gram_product(vectors)
        return self.correlate(self._fitted(vectors, np.arange(self.n_columns)))

    def restrict(self, index: Indices, *, accurate: bool = False) -> Design:
        """Return a design of these columns, which as a rule are still sparse."""
        if accurate or self._gram is not None or not len(index):
            return super().restrict(index, accurate=accurate)
        scaling = scaling_of(self._scaling, index)
        part = SparseDesign(self._matrix[:, index], self._rows, scaling, False)
        part._n_chosen = self._n_chosen
        return part

    def _fitted(self, coefs: Floats, index: Indices) -> Floats:
        is_full = self._is_full[index]
        thin, thin_coefs = index[~is_full], coefs[:, ~is_full]
        fitted = (self._matrix[:, thin] @ (thin_coefs * self._scaling.multiplier[thin]).T).T
        fitted -= product(thin_coefs, self._shifts[thin])[:, None]
        fitted = np.multiply(fitted, self._rows.root_weights, order="C")
        full, full_coefs = index[is_full], coefs[:, is_full]
        for part in self._column_slices(len(full)):
            fitted += product(full_coefs[:, part], self.tile(slice(0, self.n_rows), full[part]).T)
        return fitted

    def _gram_of(self, index: Indices) -> Floats:
        matrix = self._matrix[:, index].tocsr()
        n_products = np.square(np.diff(matrix.indptr), dtype=float).sum()
        full = np.flatnonzero(self._is_full[index])
        if _DENSE_GAIN * n_products > self.n_rows * len(index) ** 2 or 8 * len(full) > len(index):
            return super()._gram_of(index)
        matrix.data *= self._rows.root_weights.repeat(np.diff(matrix.indptr))
        matrix.data *= self._scaling.multiplier[index][matrix.indices]
        gram = np.zeros((len(index), len(index)))
        for rows in self._reporting(slices(self.n_rows, _BAND)):
            band = matrix[rows]
            entries = (band.T @ band).tocoo()
            gram[entries.row, entries.col] += entries.data
        means = self._shifts[index] * np.sqrt(self._rows.total_weight)
        gram -= np.outer(means, means)
        for part in self._column_slices(len(full)):
            products = self.correlate(self.tile(slice(0, self.n_rows), index[full[part]]).T, index)
            gram[full[part]], gram[:, full[part]] = products, products.T
        mirror(gram)
        return gram


@kernel
def _fill_tile(
    starts: NDArray[Any], places: NDArray[Any], values: Floats, index: Indices,
    origin: Floats, offset: Floats, multiplier: Floats, top: int, roots: Floats, out: Floats,
) -> None:  # fmt: skip
    """Write the standardised columns, from row `top` on, into the rows of `out`."""
    for k, j in enumerate(index):
        at_zero = (-origin[j] - offset[j]) * multiplier[j]
        for i in range(len(roots)):
            out[k, i] = at_zero * roots[i]
        first = starts[j] + np.searchsorted(places[starts[j] : starts[j + 1]], top)
        for entry in range(first, starts[j + 1]):
            i = places[entry] - top
            if i >= len(roots):
                break
            out[k, i] = ((values[entry] - origin[j]) - offset[j]) * multiplier[j] * roots[i]


@kernel
def _correlate(
    starts: NDArray[Any], places: NDArray[Any], values: Floats, index: Indices,
    multiplier: Floats, shifts: Floats, weighted: Floats, totals: Floats, out: Floats,
) -> None:  # fmt: skip
    """Fill `out` with v'z, where each column of `weighted` is an r v and `totals` has its sum."""
    sums = np.empty(len(totals))
    for k, j in enumerate(index):
        for v in range(len(sums)):
            sums[v] = 0.0
        for entry in range(starts[j], starts[j + 1]):
            row, value = weighted[places[entry]], values[entry]
            for v in range(len(sums)):
                sums[v] += value * row[v]
        for v in range(len(sums)):
            out[v, k] = sums[v] * multiplier[j] - totals[v] * shifts[j]
