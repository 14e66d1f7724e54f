"""The data of a curved path, which must last as long as the path does."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from lars_path.designs.squared_error import SquaredError
from lars_path.linalg.factors import cholesky, unit_svd
from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats, Indices

_WELL_CONDITIONED = 1e-7  # The least reciprocal condition number of a Gram matrix to rely on.
_MOST_COPIED = 2**25  # Values of a tall X that are worth copying to put off its Gram matrix.
_CANCELS = 1e-4  # A smaller share of y'y is not to be found by subtraction.


class ProjectedData:
    """Z and y with the `free` (unpenalised) columns projected out, and the rest put in `order`.

    It does not refer to the user's X. Tall data is `compressed` to its Gram matrix, or to its QR
    factor if squaring would lose too much. That does not pay for small models, so with `defer`
    it may be left for `compress`. The methods' indices are positions in `order`.

    Attributes
    ----------
    order, free : ndarray of int
        Positions among the columns that were given, taken in their original order.
    """

    def __init__(self, loss: SquaredError, order: Indices, free: Indices, *, defer: bool = False):
        used = np.sort(np.concatenate([order, free]))
        self.order, self.free = used.searchsorted(order), used.searchsorted(free)
        self.n_columns = len(order)
        self.norms = np.sqrt(loss.design.squared_norms[order])
        self.response_norm = float(np.sqrt(loss.total_squares))
        is_tall = loss.design.prefers_gram() and len(used) <= loss.design.n_rows
        in_memory = (
            loss.design.in_memory and not loss.design.is_sparse and not loss.design.has_cheap_gram
        )
        self.deferred = (
            defer and is_tall and in_memory and loss.design.n_rows * len(used) <= _MOST_COPIED
        )
        self.compressed = is_tall and not self.deferred
        self.well_conditioned = False
        if self.compressed and len(used):
            loss.design.gram()
            self._loss = loss.restrict(used)
            self.well_conditioned, cancels = _judge_gram(self._loss)
            if cancels:
                self._loss = loss.restrict(used, accurate=True)
        elif in_memory:
            self._loss = loss.on(loss.design.subset(used), used)
        else:
            self._loss = loss.restrict(used, accurate=loss.design.has_cheap_gram)
        self.n_rows, self.is_sparse = self._loss.design.n_rows, self._loss.design.is_sparse
        self._in_order = np.array_equal(order, used)
        self.targets = self._loss.correlations[self.order]
        if len(free):
            self.targets = self.correlate(self.y[None])[0]

    def compress(self) -> "ProjectedData":
        """The same problem, with any deferred compression done."""
        return ProjectedData(self._loss, self.order, self.free) if self.deferred else self

    @property
    def gram_capacity(self) -> int:
        """The most columns whose Gram matrix does not far outgrow the data."""
        as_large = int(np.sqrt(self.n_columns * self.n_rows))
        return min(self.n_columns, max(as_large, 2 * self.n_rows))

    @cached_property
    def y(self) -> Floats:
        """The response."""
        return self._project(self._loss.response)

    @cached_property
    def gram(self) -> Floats:
        """The whole Gram matrix, for compressed data only."""
        if len(self.free):
            return self.correlate(self.columns(np.arange(self.n_columns)))
        gram = self._loss.design.gram()
        return gram if self._in_order else gram[np.ix_(self.order, self.order)]

    def columns(self, index: Indices) -> Floats:
        """These columns, one to a row."""
        return self._project(np.ascontiguousarray(self._loss.design.columns(self.order[index]).T))

    def correlate(self, vectors: Floats, index: Indices | None = None) -> Floats:
        """``vectors @ Z[:, index]``, for rows that are orthogonal to the free columns."""
        if index is not None:
            return self._loss.design.correlate(vectors, self.order[index])
        result = self._loss.design.correlate(vectors)
        return result if self._in_order else result.take(self.order, axis=1)

    def residuals(self, index: Indices, coefs: Floats) -> Floats:
        """``y - Z[:, index] b`` for each row b of `coefs`."""
        return self._project(self._loss.residuals(coefs, self.order[index]))

    def correlations(self, index: Indices, coefs: Floats) -> Floats:
        """Every column's inner product with those residuals."""
        used = coefs.any(axis=0)
        if self.compressed:
            return self.targets - product(coefs[:, used], self.gram[index[used]])
        return self.correlate(self.residuals(index[used], coefs[:, used]))

    def free_coefs(self, index: Indices, coefs: Floats) -> Floats:
        """The least-squares coefficients of the free columns, for each row of `coefs`."""
        basis, inverse = self._free_factors
        residuals = self._loss.residuals(coefs, self.order[index])
        return product(product(residuals, basis), inverse)

    @property
    def free_rank(self) -> int:
        """The dimension that the free columns span."""
        return self._free_factors[0].shape[1] if len(self.free) else 0

    @cached_property
    def _free_factors(self) -> tuple[Floats, Floats]:
        """An orthonormal basis of the free columns, and the map from it to their coefficients."""
        norms = np.sqrt(self._loss.design.squared_norms[self.free])
        basis, values, rows = unit_svd(self._loss.design.columns(self.free) / norms)
        return basis, rows / values[:, None] / norms

    def _project(self, vectors: Floats) -> Floats:
        if len(self.free):
            basis = self._free_factors[0]
            for _ in range(2):  # Once is not enough where most of a vector cancels.
                vectors = vectors - product(product(vectors, basis), basis.T)
        return vectors


def _judge_gram(loss: SquaredError) -> tuple[bool, bool]:
    """Whether the Gram matrix is well conditioned, and whether it would lose the least RSS."""
    scales = 1 / np.sqrt(loss.design.squared_norms)
    cosines = loss.design.gram() * scales
    cosines *= scales[:, None]
    size = lapack.dlange("1", cosines.T)
    factor = cholesky(cosines)
    if factor is None or lapack.dpocon(factor, size, uplo="L")[0] < _WELL_CONDITIONED:
        return False, True
    explained = lapack.dtrtrs(factor, loss.correlations * scales, lower=True)[0]
    return True, bool(explained @ explained > (1 - _CANCELS) * loss.total_squares)
