"""A sparse X, centred implicitly: with r = sqrt(w), a column of Z is (r x - r mean) * multiplier.

Products with Z are products with X, less a term of rank one. That subtraction is harmless unless
a column's mean exceeds its deviation, which takes non-zeros on half of the weight. Such a *full*
column is centred explicitly instead, a block at a time.
"""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lars_path.designs.base import Design
from lars_path.designs.dense import DenseDesign
from lars_path.designs.large import LargeDesign
from lars_path.designs.standardise import ColumnSums, Rows, Scaling
from lars_path.inputs.arrays import TILE, slices
from lars_path.runtime.blas import mirror, product
from lars_path.runtime.compile import kernel
from lars_path.runtime.types import EPS, Floats, Indices

_RUN = 256  # Terms summed before a subtotal is taken, which keeps long sums accurate.
_MANY = 12  # From this many vectors on, it pays to multiply them side by side.
_DENSE_GAIN = 30  # How many times faster BLAS multiplies than a sparse product does.

Compressed = tuple[NDArray[Any], NDArray[Any], Floats]  # starts, places, values


def by_columns(matrix: Any) -> Any:
    """Copy any sparse matrix to float64 CSC, sorted and without duplicates or stored zeros."""
    from scipy.sparse import csc_array

    columns = csc_array(matrix.tocsc(copy=True))
    columns.sum_duplicates()
    columns.eliminate_zeros()
    return columns.astype(np.float64, copy=False)


class SparseDesign(LargeDesign):
    """The design of a matrix from `by_columns`."""

    kind, to_dense = "a sparse matrix", "X.toarray()"
    in_memory = is_sparse = True

    def __init__(
        self, matrix: Any, root_weights: Floats, scaling: Scaling, progress: bool | None = False
    ):
        super().__init__(matrix, root_weights, scaling, progress)
        self._shifts = (scaling.origin + scaling.offset) * scaling.multiplier
        self._total_weight = float(np.square(root_weights).sum())
        self._is_full = self._total_weight * self._shifts**2 > self.squared_norms

    @staticmethod
    @np.errstate(invalid="ignore", over="ignore")  # Bad values are reported once all is summed.
    def sum_columns(matrix: Any, rows: Rows, progress: bool | None = False) -> ColumnSums:
        """Take the sums about zero, or if that cancels about the mean."""
        _, total, squares, _, spread = sums = np.zeros((5, matrix.shape[1]))
        _sum_about_zero(compressed(matrix), rows.root_weights, rows.response, sums)
        full = np.flatnonzero((total * (total / rows.total_weight) >= squares / 2) & (spread > 0))
        for part in slices(len(full), 1 + TILE // matrix.shape[0]):
            block = matrix[:, full[part]].toarray(order="F")
            sums[:, full[part]] = DenseDesign.sum_columns(block, rows)
        return ColumnSums(*sums)

    @property
    def has_cheap_gram(self) -> bool:
        """Whether the Gram matrix is smaller than a pool of some hundred dense columns."""
        return super().has_cheap_gram or self.n_columns**2 <= 512 * self.n_rows

    def tile(self, rows: slice, index: Indices) -> Floats:
        """Return Z[rows, index]."""
        matrix, roots = self.matrix, self.root_weights[rows]
        out = np.empty((len(index), len(roots)))
        stored = matrix.indptr, matrix.indices, matrix.data
        _fill_tile(*stored, index, *self._scaling[:3], rows.start, roots, out)
        return out.T

    def correlate(self, vectors: Floats, index: Indices | None = None) -> Floats:
        """Return vectors @ Z[:, index]."""
        index = np.arange(self.n_columns) if index is None else index
        weighted = vectors * self.root_weights
        result = np.empty((len(vectors), len(index)))
        _correlate(
            compressed(self.matrix), index, self._scaling.multiplier, self._shifts,
            np.ascontiguousarray(weighted.T), weighted.sum(axis=1), result,
        )  # fmt: skip
        full = np.flatnonzero(self._is_full[index])
        for part in self.column_slices(len(full)):
            block = self.tile(slice(0, self.n_rows), index[full[part]])
            result[:, full[part]] = product(vectors, block)
        return result

    def screen(self, vectors: Floats) -> tuple[np.ndarray, float]:
        """Multiply in full precision. The two terms of a column add up to at most 3 |z|."""
        return self.correlate(vectors), 3 * (self.n_rows + 4) * EPS

    def fitted(self, coefs: Floats, index: Indices | None = None) -> Floats:
        """Return Z[:, index] b for each row b of `coefs`."""
        index = np.arange(self.n_columns) if index is None else index
        is_full = self._is_full[index]
        thin_coefs = np.ascontiguousarray(np.where(is_full, 0.0, coefs))
        fitted = np.zeros((len(coefs), self.n_rows))
        _add_columns(compressed(self.matrix), index, self._scaling.multiplier, thin_coefs, fitted)
        fitted -= product(thin_coefs, self._shifts[index])[:, None]
        fitted *= self.root_weights
        full, full_coefs = index[is_full], coefs[:, is_full]
        for part in self.column_slices(len(full)):
            fitted += product(full_coefs[:, part], self.tile(slice(0, self.n_rows), full[part]).T)
        return fitted

    def gram_product(self, vectors: Floats) -> Floats:
        """Return vectors @ Z'Z."""
        if self._gram is not None:
            return super().gram_product(vectors)
        return self.correlate(self.fitted(vectors))

    def subset(self, index: Indices) -> SparseDesign:
        """Return these columns, still sparse."""
        return SparseDesign(self.matrix[:, index], self.root_weights, self._scaling.of(index))

    def detached(self) -> Design:
        """The matrix is a copy already. The Gram matrix, which may dwarf it, is left behind."""
        return SparseDesign(self.matrix, self.root_weights, self._scaling, self._progress)

    def restrict(self, index: Indices) -> Design:
        """Return a design of these columns, which as a rule are still sparse."""
        if self._gram is not None or not len(index):
            return super().restrict(index)
        part = self.subset(index)
        part._n_chosen = self._n_chosen  # noqa: SLF001 (one of this class)
        return part

    def uncentred(
        self, index: Indices | None = None, factors: Floats | float = 1.0
    ) -> tuple[Any, Floats]:
        """Return a CSC V and a vector m, such that V'V - m m' is the Gram matrix of Z * factors."""
        chosen = slice(None) if index is None else index
        matrix = self.matrix if index is None else self.matrix[:, index]
        roots, multiplier = self.root_weights, self._scaling.multiplier[chosen] * factors
        means = self._shifts[chosen] * factors * np.sqrt(self._total_weight)
        return rescaled(matrix, roots, multiplier), means

    def gram_block(self, index: Indices, curvature: Floats | None = None) -> Floats:
        """Compute the Gram matrix of some columns, by sparse products if those are quicker."""
        matrix, _ = self.uncentred(index)
        n_products = np.square(np.bincount(matrix.indices), dtype=float).sum()
        full = np.flatnonzero(self._is_full[index])
        if _DENSE_GAIN * n_products > self.n_rows * len(index) ** 2 or 8 * len(full) > len(index):
            return super().gram_block(index, curvature)
        # With Z = V - r s', Z'CZ = V'CV - h s' - s h', where h = V'Cr - s r'Cr / 2.
        shifts, roots = self._shifts[index], self.root_weights
        curved = roots if curvature is None else curvature * roots
        half = matrix.T @ curved - shifts * (curved * roots).sum() / 2
        gram = product(-np.column_stack([half, shifts]), np.vstack([shifts, half]))
        if curvature is not None:
            matrix = rescaled(matrix, np.sqrt(curvature, dtype=float), np.ones(len(index)))
        stored = compressed(matrix), compressed(matrix.tocsr())
        for part in self._reporting(slices(len(index), 64), len(index), " columns"):
            _add_gram(*stored, part.start, gram[part])
        for part in self.column_slices(len(full)):
            block = self.tile(slice(0, self.n_rows), index[full[part]]).T
            products = self.correlate(block if curvature is None else block * curvature, index)
            gram[full[part]], gram[:, full[part]] = products, products.T
        mirror(gram)
        return gram


def compressed(matrix: Any) -> Compressed:
    """The arrays of a CSC or CSR matrix. Unsigned indices need no test for wrapping round."""
    starts, places = (part.view(f"u{part.itemsize}") for part in (matrix.indptr, matrix.indices))
    return starts, places, matrix.data


def rescaled(matrix: Any, row_factors: Floats, column_factors: Floats) -> Any:
    """Return a CSC matrix with its rows and columns multiplied. The two share their indices."""
    result = copy(matrix)
    result.data = np.empty_like(matrix.data)
    _rescale(compressed(matrix), row_factors, column_factors, result.data)
    return result


@kernel
def _rescale(columns: Compressed, row_factors: Floats, column_factors: Floats, out: Floats) -> None:
    starts, places, values = columns
    for j, factor in enumerate(column_factors):
        for entry in range(starts[j], starts[j + 1]):
            out[entry] = values[entry] * row_factors[places[entry]] * factor


@kernel
def _sum_about_zero(columns: Compressed, roots: Floats, y: Floats, sums: Floats) -> None:
    """Add up the fields of ColumnSums, all but the origin, in the rows of `sums`."""
    starts, places, values = columns
    for j in range(len(starts) - 1):
        end: Any = np.intp(starts[j + 1])
        for begin in range(np.intp(starts[j]), end, _RUN):
            total = squares = cross = spread = 0.0
            for entry in range(begin, min(begin + _RUN, end)):
                i = places[entry]
                d = values[entry] * roots[i]
                total, squares = total + d * roots[i], squares + d * d
                cross, spread = cross + d * y[i], spread + abs(d)
            for field, subtotal in enumerate((total, squares, cross, spread)):
                sums[field + 1, j] += subtotal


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
    columns: Compressed, index: Indices, multiplier: Floats, shifts: Floats, weighted: Floats,
    totals: Floats, out: Floats,
) -> None:  # fmt: skip
    """Fill `out` with v'z, where each column of `weighted` is an r v and `totals` has its sum."""
    starts, places, values = columns
    sums = np.empty(len(totals))
    for k, j in enumerate(index):
        if len(sums) < _MANY:
            for v in range(len(sums)):
                total = 0.0
                for entry in range(starts[j], starts[j + 1]):
                    total += values[entry] * weighted[places[entry], v]
                sums[v] = total
        else:
            for v in range(len(sums)):
                sums[v] = 0.0
            for entry in range(starts[j], starts[j + 1]):
                place, value = places[entry], values[entry]
                for v in range(len(sums)):
                    sums[v] += value * weighted[place, v]
        for v in range(len(sums)):
            out[v, k] = sums[v] * multiplier[j] - totals[v] * shifts[j]


@kernel
def _add_columns(
    columns: Compressed, index: Indices, multiplier: Floats, coefs: Floats, out: Floats
) -> None:
    """Add ``(coefs * multiplier[index]) @ X[:, index].T`` to `out`."""
    starts, places, values = columns
    for v in range(len(coefs)):
        for k, j in enumerate(index):
            factor = coefs[v, k] * multiplier[j]
            if factor != 0:
                for entry in range(starts[j], starts[j + 1]):
                    out[v, places[entry]] += factor * values[entry]


@kernel
def _add_gram(columns: Compressed, rows: Compressed, first: int, out: Floats) -> None:
    """Add the rows of X'X from `first` on to `out`."""
    (starts, places, values), (row_starts, row_places, row_values) = columns, rows
    subtotals = np.zeros(out.shape[1])
    for j in range(first, first + len(out)):
        end: Any = np.intp(starts[j + 1])
        for begin in range(np.intp(starts[j]), end, _RUN):
            for entry in range(begin, min(begin + _RUN, end)):
                i, value = np.intp(places[entry]), values[entry]
                for other in range(row_starts[i], row_starts[i + 1]):
                    subtotals[row_places[other]] += value * row_values[other]
            for k in range(len(subtotals)):
                out[j - first, k] += subtotals[k]
                subtotals[k] = 0.0
