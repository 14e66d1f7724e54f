"""The quick method for an elastic net with more variables in the model than there are rows.

With D = lambda diag(ridge) on the active set A, Woodbury's identity

    (Z_A'Z_A + D)^-1 = D^-1 - D^-1 Z_A' (I + Z_A D^-1 Z_A')^-1 Z_A D^-1

needs only an n x n factor. The ridge term then dominates, so each Newton step may admit and drop
any number of variables at once.
"""

import numpy as np

from lars_path.linalg.factors import cholesky, solve_factored
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import add_gram, product
from lars_path.runtime.types import EPS, Floats, Mask
from lars_path.solvers.quadratic.projected import ProjectedData
from lars_path.solvers.quadratic.working_set import WorkingSet

_MAX_ROUNDS = 40


class RowSpace(WorkingSet):
    """Keeps ``Z_A diag(ridge)^-1 Z_A'`` up to date. Its drift is harmless: steps are repeated."""

    def __init__(self, data: ProjectedData, penalty: GroupPenalty):
        super().__init__(data, penalty)
        self._kernel = np.zeros((data.n_rows, data.n_rows))
        self._counted = np.zeros(data.n_columns, dtype=bool)

    def solve(self, lam: float, start: Floats) -> Floats | None:
        """The solution on the working set, or None if the active set does not settle."""
        columns, penalty, norms = self.dense, self.penalty, self.norms
        limits, ridge = lam * penalty.weights, lam * penalty.ridge
        coefs, signs, factor = start.copy(), np.sign(start), None
        for round_ in range(_MAX_ROUNDS):
            correlations = product(columns, self.residuals(coefs))
            noise = 4 * EPS * norms * (np.linalg.norm(self.data.y) + np.abs(coefs) @ norms)
            noise *= max(1, round_ - 8)  # Terms of one sign pile up more error than is usual.
            # The first round admits nobody: the old solution overstates who wants to enter.
            entering = (
                (signs == 0) & (penalty.dual_norms(correlations) > limits + noise) & (round_ > 0)
            )
            signs[entering] = np.sign(correlations[entering])
            active = signs != 0
            gradient = active * (correlations - limits * signs - ridge * coefs)
            if round_ and (np.abs(gradient) <= noise).all():
                return coefs
            if self._recount(active) or factor is None:
                factor = cholesky(self._kernel / lam + np.eye(len(self._kernel)))
            if factor is None:
                break
            fit = solve_factored(factor, product(gradient / ridge, columns))
            coefs += active * (gradient - product(columns, fit)) / ridge
            crossed = coefs * signs <= 0
            coefs[crossed] = signs[crossed] = 0.0
        return None

    def _recount(self, active: Mask) -> bool:
        """Make the kernel that of these columns, and say whether it changed."""
        counted = self._counted[: len(active)]
        changed = not np.array_equal(active, counted)
        for moved, sign in (active & ~counted, 1.0), (counted & ~active, -1.0):
            scaled = self.dense[moved] / np.sqrt(self.penalty.ridge[moved, None])
            add_gram(self._kernel, scaled, sign)
        counted[:] = active
        return changed
