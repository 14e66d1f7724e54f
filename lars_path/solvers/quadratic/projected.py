"""The data of a curved path, which must last as long as the path does."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from lars_path.designs.squared_error import SquaredError
from lars_path.linalg.factors import cholesky, unit_svd
from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.quadratic.descent import suits_descent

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
    loss : SquaredError
        On all the columns that are used, before any projection.
    is_as_given : bool
        Whether none of those is free or moved.
    order, free : ndarray of int
        Positions among the columns that were given, taken in their original order.
    """

    def __init__(self, loss: SquaredError, order: Indices, free: Indices, *, defer: bool = False):
        design, used = loss.design, np.sort(np.concatenate([order, free]))
        self.order, self.free = used.searchsorted(order), used.searchsorted(free)
        self.n_columns = len(order)
        self.norms = np.sqrt(design.squared_norms[order])
        self.response_norm = float(np.sqrt(loss.total_squares))
        is_tall = design.prefers_gram() and len(used) <= design.n_rows
        in_memory = suits_descent(design)
        is_light = design.is_sparse or design.n_rows * len(used) <= _MOST_COPIED
        self.deferred = defer and is_tall and in_memory and is_light
        self.compressed = is_tall and not self.deferred
        self.well_conditioned = False
        if self.compressed and len(used):
            design.gram()
            self.loss = loss.restrict(used)
            self.well_conditioned, cancels = _judge_gram(self.loss)
            if cancels:
                self.loss = loss.restrict(used, accurate=True)
        elif in_memory and len(used) == design.n_columns:
            self.loss = loss.on(design.detached())
        elif in_memory:
            self.loss = loss.on(design.subset(used), used)
        else:
            self.loss = loss.restrict(used, accurate=design.has_cheap_gram)
        self.n_rows, self.is_sparse = self.loss.design.n_rows, self.loss.design.is_sparse
        self.is_as_given = np.array_equal(order, used)
        self.targets = self.loss.correlations[self.order]
        if len(free):
            self.targets = self.correlate(self.y[None])[0]

    def compress(self) -> ProjectedData:
        """The same problem, with any deferred compression done."""
        return ProjectedData(self.loss, self.order, self.free) if self.deferred else self

    @property
    def gram_capacity(self) -> int:
        """The most columns whose Gram matrix does not far outgrow the data."""
        as_large = int(np.sqrt(self.n_columns * self.n_rows))
        return min(self.n_columns, max(as_large, 2 * self.n_rows))

    @cached_property
    def y(self) -> Floats:
        """The response."""
        return self._project(self.loss.response)

    @cached_property
    def gram(self) -> Floats:
        """The whole Gram matrix, for compressed data only."""
        if len(self.free):
            return self.correlate(self.columns(np.arange(self.n_columns)))
        gram = self.loss.design.gram()
        return gram if self.is_as_given else gram[np.ix_(self.order, self.order)]

    def columns(self, index: Indices) -> Floats:
        """These columns, one to a row."""
        return self._project(np.ascontiguousarray(self.loss.design.columns(self.order[index]).T))

    def correlate(self, vectors: Floats, index: Indices | None = None) -> Floats:
        """``vectors @ Z[:, index]``, for rows that are orthogonal to the free columns."""
        if index is not None:
            return self.loss.design.correlate(vectors, self.order[index])
        result = self.loss.design.correlate(vectors)
        return result if self.is_as_given else result.take(self.order, axis=1)

    def residuals(self, index: Indices, coefs: Floats) -> Floats:
        """``y - Z[:, index] b`` for each row b of `coefs`."""
        return self._project(self.loss.residuals(coefs, self.order[index]))

    def correlations(self, index: Indices, coefs: Floats) -> Floats:
        """Every column's inner product with those residuals."""
        used = coefs.any(axis=0)
        if self.compressed:
            return self.targets - product(coefs[:, used], self.gram[index[used]])
        return self.correlate(self.residuals(index[used], coefs[:, used]))

    def free_coefs(self, index: Indices, coefs: Floats) -> Floats:
        """The least-squares coefficients of the free columns, for each row of `coefs`."""
        basis, inverse = self._free_factors
        residuals = self.loss.residuals(coefs, self.order[index])
        return product(product(residuals, basis), inverse)

    @property
    def free_rank(self) -> int:
        """The dimension that the free columns span."""
        return self._free_factors[0].shape[1] if len(self.free) else 0

    @cached_property
    def _free_factors(self) -> tuple[Floats, Floats]:
        """An orthonormal basis of the free columns, and the map from it to their coefficients."""
        norms = np.sqrt(self.loss.design.squared_norms[self.free])
        basis, values, rows = unit_svd(self.loss.design.columns(self.free) / norms)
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
