"""The quick method for the elastic net: an active set on the working set's Gram matrix."""

import numpy as np

from lars_path.linalg.factors import SMALLEST_PIVOT, cholesky
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.quadratic import active_set_kernels as kernels
from lars_path.solvers.quadratic.projected import ProjectedData
from lars_path.solvers.quadratic.working_set import WorkingSet

_FAR = 3.0  # A factor serves the lambdas within this ratio of its own.
_AHEAD = 0.4  # Paths run downward, so the next factor is made for this share of lambda.
_SLIGHT = 1e-2  # As a share of the Gram matrix's diagonal.
_FAINT = 1e-4  # Likewise. With less of a ridge term, a solution of wide data is polished,
_POLISH = 1e-6  # which cuts its error to this share.


class ActiveSet(WorkingSet):
    """Solves to rounding level, and keeps its Cholesky factor from one lambda to the next."""

    def __init__(self, data: ProjectedData, penalty: GroupPenalty):
        super().__init__(data, penalty)
        self.capacity = data.gram_capacity
        self._gram = self._factor = np.empty((0, 0))
        self._table = np.zeros((7, self.capacity))
        self._work = np.empty((kernels.WORK_ROWS, self.capacity))
        self._active = np.empty(self.capacity + kernels.BATCH, dtype=np.intp)
        self._size = kernels.FAILED
        self._factored_at = 0.0
        self._steps = 0
        self._polish_below = 0.0 if data.compressed else _FAINT * penalty.parity(data.norms)
        self._is_fresh = False  # Whether the table's correlations are those of its coefficients.

    def _extend(self, groups: Indices) -> None:
        old, new = len(self.columns) - len(groups), len(self.columns)
        if self.data.compressed:
            self._gram = self.data.gram
        else:
            self._gram = self._square(self._gram, old, new)
            self._gram[old:new, :new] = self._products(old)
            self._gram[:old, old:new] = self._gram[old:new, :old].T
        self._factor = self._square(self._factor, max(self._size, 0), new)
        self._table[kernels.TARGETS, old:new] = self.data.targets[groups]
        self._table[kernels.NORMS, old:new] = self.data.norms[groups]
        self._table[kernels.WEIGHTS, old:new] = self.whole.weights[groups]
        self._table[kernels.RIDGE, old:new] = self.whole.ridge[groups]

    def _products(self, first: int) -> Floats:
        """The rows of the Gram matrix from `first` on."""
        is_sparse = self.data.is_sparse
        added = self.data.columns(self.columns[first:]) if is_sparse else self.dense[first:]
        return self._correlate(added)

    def _correlate(self, vectors: Floats) -> Floats:
        """``vectors @ Z`` on the working set. Sparse columns are not held dense."""
        if self.data.is_sparse:
            return self.data.correlate(vectors, self.columns)
        return product(vectors, self.dense.T)

    def residuals(self, coefs: Floats) -> Floats:
        """``y - Z b``, for each row b of `coefs`."""
        if self.data.is_sparse:
            return self.data.residuals(self.columns, coefs)
        return super().residuals(coefs)

    def _square(self, matrix: Floats, used: int, needed: int) -> Floats:
        """The matrix, or a larger one with the same leading block."""
        if needed <= len(matrix):
            return matrix
        larger = np.empty((min(2 * needed, self.capacity),) * 2)
        larger[:used, :used] = matrix[:used, :used]
        return larger

    def solve(self, lam: float, start: Floats) -> Floats | None:
        """The solution on the working set, or None if its Gram matrix is too near singular."""
        coefs = self._table[kernels.COEFS, : len(start)]
        if self._size == kernels.FAILED or not np.array_equal(coefs, start):
            coefs[:] = start
            self._table[kernels.SIGNS, : len(start)] = np.sign(start)
            self._size = int(np.count_nonzero(start))
            self._active[: self._size] = np.flatnonzero(start)
            self._refactor(lam)
            self._is_fresh = False
        elif self._is_far(lam):
            self._refactor(lam * _AHEAD if lam < self._factored_at else lam)
        elif self._steps > 40 + self._size // 4:  # They have cost more than a few new factors.
            self._refactor(lam)
        if self._size != kernels.FAILED:
            self._size, steps = kernels.settle(
                self._gram, self._table, len(start), self._factor, self._active, self._size,
                lam, self._factored_at, SMALLEST_PIVOT, self.whole.positive, self._is_fresh,
                self._work,
            )  # fmt: skip
            self._steps, self._is_fresh = self._steps + steps, True
        if self._size == kernels.FAILED:
            return None
        if lam < self._polish_below:
            self._polish(lam, coefs)
        return coefs.copy()

    def _polish(self, lam: float, coefs: Floats) -> None:
        """Take one more step, with correlations from the rows and not from the Gram matrix.

        Where only a slight ridge term holds a direction, it magnifies the rounding in ``q - G b``.
        The rounding in a residual cannot reach such a direction, since Z' maps nothing onto it.
        """
        active, size = self._active[: self._size], self._size
        (correlations,) = self._correlate(self.residuals(coefs[None]))
        gradient = correlations - lam * self.penalty.gradient(coefs)
        drift = (lam - self._factored_at) * self.penalty.ridge
        tolerance = EPS**2 * self.data.response_norm * self.norms
        self._work[:3, :size] = gradient[active], drift[active], tolerance[active]
        kernels.conjugate_gradients(self._factor, size, self._work, _POLISH)
        polished = coefs[active] + self._work[3, :size]
        if (polished * coefs[active] > 0).all():
            coefs[active] = polished

    def _is_far(self, lam: float) -> bool:
        """Whether the factor's ridge term is too unlike that of `lam`."""
        far = not self._factored_at / _FAR <= lam <= _FAR * self._factored_at
        if far and self.data.well_conditioned:  # A ridge term that stays slight changes little.
            ridge = max(lam, self._factored_at) * self.penalty.ridge
            far = bool((ridge > _SLIGHT * self.norms**2).any())
        return far

    def _refactor(self, lam: float) -> None:
        self._factored_at, self._steps = lam, 0
        if self._size == 0:
            return
        active = self._active[: self._size]
        matrix = np.empty((self._size, self._size))
        kernels.gather(self._gram, active, matrix)
        matrix.flat[:: self._size + 1] += lam * self._table[kernels.RIDGE, active]
        if (lower := cholesky(matrix, SMALLEST_PIVOT)) is None:
            self._size = kernels.FAILED
        else:
            self._factor[: self._size, : self._size] = lower.T
