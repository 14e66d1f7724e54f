"""One penalised quadratic, minimised for many gradients and lambdas at once.

The model of a loss about coefficients b, where minus its gradient is c, is

    -c'd + 0.5 d'H d + lambda P(b + d).

Most groups are *stable*: they stay non-zero, so that P is smooth on them. One Cholesky factor
eliminates them all. What is left is a small problem in the *moving* groups, whose matrix is the
Schur complement, and coordinate descent solves that. H only steers: whatever it is, the step is
zero exactly where the KKT conditions hold.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from lars_path.linalg.factors import cholesky
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import gram_of, product
from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.quadratic.sweeper import Sweeper

_SWEEPS = 200
# Sweeps end once they move by this share of what the first one moved. A stale Hessian is not worth
# more than the first, but events take the tangent of the path from two minimisers.
_ROUGHLY, _CLOSELY = 0.03, 0.01


class Hessian(NamedTuple):
    """H, or with `by_rows` a matrix A with H = A A', which serves ridge terms on wide data."""

    matrix: Floats
    by_rows: bool = False

    def block(self, rows: Indices, columns: Indices) -> Floats:
        """A copy of part of H."""
        if self.by_rows:
            return product(self.matrix[rows], self.matrix[columns].T)
        return self.matrix.take(rows, axis=0).take(columns, axis=1).astype(float, copy=False)

    def diagonal(self) -> Floats:
        """The diagonal of H."""
        matrix = self.matrix
        return np.einsum("ij,ij->i", matrix, matrix) if self.by_rows else matrix.diagonal()


class FactoredModel:
    """The model with the Hessian ``H + diag(extra)``, and P's curvature at `lam` and `coefs`."""

    def __init__(
        self, hessian: Hessian, extra: Floats, penalty: GroupPenalty, lam: float, coefs: Floats
    ):
        self._hessian, self._extra, self._penalty = hessian, extra, penalty
        self._lam, self._coefs = lam, coefs
        self.scales = np.sqrt(hessian.diagonal() + extra + lam * penalty.spread(penalty.ridge))

    def eliminate(self, is_stable: Mask) -> bool:
        """Factor the stable groups, unless rounding has left their matrix indefinite."""
        penalty = self._penalty
        diagonal = self._extra + self._lam * penalty.spread(penalty.ridge)
        if self._hessian.by_rows:  # Woodbury's identity divides by the diagonal.
            is_stable = is_stable & (diagonal > 1e-9 * self.scales**2)
        self.is_stable = is_stable
        stable, self._moving = np.flatnonzero(is_stable), np.flatnonzero(~is_stable)
        self._smooth, self._kinked = penalty.subset(stable), penalty.subset(self._moving)
        self._s, self._m = penalty.columns(stable), penalty.columns(self._moving)
        factor = self._factor_rows if self._hessian.by_rows else self._factor_gram
        if not factor(diagonal[self._s]):
            return False
        self._schur.flat[:: len(self._m) + 1] += self._extra[self._m]
        diagonal = np.maximum(self._schur.diagonal(), 0.5 * self._extra[self._m])
        self._sweeper = Sweeper(self._schur, diagonal, self._kinked, is_gram=True)
        return True

    def _factor_gram(self, diagonal: Floats) -> bool:
        """With H_ss = L L' and W = L^-1 H_sm, the Schur complement is H_mm - W'W."""
        matrix = self._hessian.block(self._s, self._s)
        matrix.flat[:: len(matrix) + 1] += diagonal
        if not self._smooth.singletons:
            i, j, values = self._smooth.hessian(self._coefs[self._s])
            matrix[i, j] += self._lam * values
        if (lower := cholesky(matrix) if len(matrix) else matrix) is None:
            return False
        self._lower = lower
        self._coupling = _solve_lower(lower, self._hessian.block(self._m, self._s))
        self._schur = self._hessian.block(self._m, self._m) - gram_of(self._coupling.T)
        return True

    def _factor_rows(self, diagonal: Floats) -> bool:
        """With I + A_s' D^-1 A_s = L L' and W = L^-1 A_m', the Schur complement is W'W."""
        self._roots = np.sqrt(diagonal)
        self._rows = self._hessian.matrix[self._s] / self._roots[:, None]
        if (lower := cholesky(gram_of(self._rows) + np.eye(self._rows.shape[1]))) is None:
            return False
        self._lower = lower
        self._coupling = _solve_lower(lower, self._hessian.matrix[self._m])
        self._schur = gram_of(self._coupling.T)
        return True

    def minimise(
        self, lambdas: Floats, coefs: Floats, correlations: Floats, held: Mask | None = None
    ) -> tuple[Floats, Floats]:
        """The minimiser for each row, and the model's correlations there on the moving groups.

        `held` marks, for each row, the moving groups that must stay at zero.
        """
        stable, by_rows = coefs[:, self._s], self._hessian.by_rows
        right = correlations[:, self._s] - lambdas[:, None] * self._smooth.gradient(stable)
        half = product(right / self._roots, self._rows) if by_rows else right
        half = _solve_lower(self._lower, half)
        new, left = np.empty_like(coefs), np.zeros_like(coefs)
        if len(self._m):
            old = coefs.take(self._m, axis=1)
            rest = correlations.take(self._m, axis=1) - product(half, self._coupling.T)
            reduction = _ROUGHLY if held is None and len(coefs) > 1 else _CLOSELY
            held = np.zeros((len(coefs), len(self.is_stable)), bool) if held is None else held
            visits, moved, lost = ~held.take(self._moving, axis=1), old.copy(), np.zeros_like(old)
            self._sweeper.sweep(
                lambdas, visits, moved, rest, _SWEEPS, reduction=reduction, residuals=lost
            )
            new[:, self._m], left[:, self._m] = moved, rest + lost
            half += product(moved - old if by_rows else old - moved, self._coupling)
        change = _solve_lower(self._lower, half, transposed=True)
        if by_rows:
            change = (right / self._roots - product(change, self._rows.T)) / self._roots
        new[:, self._s] = stable + change
        return new, left


def damped_model(
    hessian: Hessian, l2: Floats | float, damping: Floats, penalty: GroupPenalty, lam: float,
    coefs: Floats, is_stable: Mask,
) -> FactoredModel:  # fmt: skip
    """The model with `damping` on its diagonal, or as much more as its factor needs."""
    for growth in 100.0 ** np.arange(10):
        model = FactoredModel(hessian, l2 + growth * damping, penalty, lam, coefs)
        if model.eliminate(is_stable):
            return model
    raise ArithmeticError("The Hessian of the loss is not finite, or the loss is not convex.")


def _solve_lower(lower: Floats, rights: Floats, transposed: bool = False) -> Floats:
    """Solve L x = b, or L' x = b, for each row b of `rights`."""
    if not rights.size:
        return rights
    return blas.dtrsm(1.0, lower, rights.T, lower=True, trans_a=transposed).T
