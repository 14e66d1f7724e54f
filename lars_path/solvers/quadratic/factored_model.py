"""One penalised quadratic, minimised for many gradients and lambdas at once.

The model of a loss about coefficients b, where minus its gradient is c, is

    -c'd + 0.5 d'H d + lambda P(b + d).

Most groups are *stable*: they stay non-zero, so that P is smooth on them. One Cholesky factor
eliminates them all. What is left is a small problem in the *moving* groups, whose matrix is the
Schur complement, and coordinate descent solves that. H only steers: whatever it is, the step is
zero exactly where the KKT conditions hold.
"""

import numpy as np
from scipy.linalg import blas

from lars_path.inputs.arrays import slices
from lars_path.linalg.factors import cholesky
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import gram_of, product
from lars_path.runtime.types import Floats, Mask
from lars_path.solvers.quadratic.hessians import Gram, Hessian, Root
from lars_path.solvers.quadratic.sweeper import Sweeper

_SWEEPS = 200
# Sweeps end once they move by this share of what the first one moved. A stale Hessian is not worth
# more than the first, but events take the tangent of the path from two minimisers.
_ROUGHLY, _CLOSELY = 0.03, 0.01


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
        penalty, hessian = self._penalty, self._hessian
        diagonal = self._extra + self._lam * penalty.spread(penalty.ridge)
        if isinstance(hessian, Root):  # Woodbury's identity divides by the diagonal.
            is_stable = is_stable & (diagonal > 1e-9 * self.scales**2)
        self.is_stable = is_stable
        stable, self._moving = np.flatnonzero(is_stable), np.flatnonzero(~is_stable)
        self._smooth, self._kinked = penalty.subset(stable), penalty.subset(self._moving)
        self._s, self._m = penalty.columns(stable), penalty.columns(self._moving)
        if isinstance(hessian, Root):
            return self._factor_root(hessian, diagonal)
        return self._factor_gram(hessian, diagonal)

    def _factor_gram(self, gram: Gram, diagonal: Floats) -> bool:
        """With H_ss = L L' and W = L^-1 H_sm, the Schur complement is H_mm - W'W."""
        matrix, extra = gram.block(self._s, self._s), self._extra[self._m]
        matrix.flat[:: len(matrix) + 1] += diagonal[self._s]
        if not self._smooth.singletons:
            i, j, values = self._smooth.hessian(self._coefs[self._s])
            matrix[i, j] += self._lam * values
        if (lower := cholesky(matrix) if len(matrix) else matrix) is None:
            return False
        self._lower, self._coupling = lower, _solve_lower(lower, gram.block(self._m, self._s))
        schur = gram.block(self._m, self._m) - gram_of(self._coupling.T)
        schur.flat[:: len(schur) + 1] += extra
        diagonal = np.maximum(schur.diagonal(), 0.5 * extra)
        self._sweeper = Sweeper(schur, diagonal, self._kinked, is_gram=True)
        return True

    def _factor_root(self, root: Root, diagonal: Floats) -> bool:
        """With I + A_s' D^-1 A_s = L L' and W = L^-1 A_m', the Schur complement is W'W."""
        self._inverse = self.is_stable / np.where(self.is_stable, diagonal, 1.0)
        kernel = root.kernel(self._inverse)
        if (lower := cholesky(kernel + np.eye(len(kernel)))) is None:
            return False
        self._lower, self._coupling = lower, np.empty((len(self._m), len(lower)))
        for part in slices(len(self._m), 512):  # So that W is the only large array.
            self._coupling[part] = _solve_lower(lower, root.rows(self._m[part]))
        squares = np.einsum("ij,ij->i", self._coupling, self._coupling)
        self._sweeper = Sweeper(self._coupling, squares, self._kinked, l2=self._extra[self._m])
        return True

    def minimise(
        self, lambdas: Floats, coefs: Floats, correlations: Floats, held: Mask | None = None
    ) -> tuple[Floats, Floats]:
        """The minimiser for each row, and the model's correlations there on the moving groups.

        `held` marks, for each row, the moving groups that must stay at zero.
        """
        root = self._hessian if isinstance(self._hessian, Root) else None
        slopes = correlations - lambdas[:, None] * self._penalty.gradient(coefs)
        half = root.fitted(slopes * self._inverse) if root else slopes.take(self._s, axis=1)
        half, new, left = _solve_lower(self._lower, half), coefs.copy(), np.zeros_like(coefs)
        if len(self._m):
            rest = correlations.take(self._m, axis=1) - product(half, self._coupling.T)
            residuals = self._sweep(lambdas, new, rest, held)
            if root:  # For the moving groups' step d, they are -W d.
                half -= residuals
                left[:, self._m] = rest + product(residuals, self._coupling.T)
            else:  # They are minus the Schur complement times d.
                half -= product(
                    new.take(self._m, axis=1) - coefs.take(self._m, axis=1), self._coupling
                )
                left[:, self._m] = rest + residuals
        step = _solve_lower(self._lower, half, transposed=True)
        if root:
            return new + (slopes - root.correlate(step)) * self._inverse, left
        new[:, self._s] = coefs.take(self._s, axis=1) + step
        return new, left

    def _sweep(self, lambdas: Floats, coefs: Floats, rest: Floats, held: Mask | None) -> Floats:
        """Move the moving groups of `coefs`, and return the residuals of those sweeps."""
        reduction = _ROUGHLY if held is None and len(coefs) > 1 else _CLOSELY
        held = np.zeros((len(coefs), len(self.is_stable)), bool) if held is None else held
        moved, residuals = coefs[:, self._m], np.zeros((len(coefs), self._sweeper.height))
        state = lambdas, ~held[:, self._moving], moved, rest
        self._sweeper.sweep(*state, _SWEEPS, reduction=reduction, residuals=residuals)
        coefs[:, self._m] = moved
        return residuals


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
