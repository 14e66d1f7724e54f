"""`DualNewton` on a working set: the method for whatever the quick ones cannot settle."""

import numpy as np

from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.quadratic.dual_newton import DualNewton
from lars_path.solvers.quadratic.working_set import WorkingSet

QUICK_NOISE = 1e-12  # A quick method's error in the fit, as a share of y, at the largest lambda.
_REMNANT = 1e-6  # Of the largest effect of a column on the fit.


class DualMethod(WorkingSet):
    """Solves at one lambda at a time, whatever the data."""

    _newton: DualNewton | None = None

    def _extend(self, groups: Indices) -> None:
        self._newton = None

    def solve(self, lam: float, start: Floats) -> Floats:
        """The solution on the working set."""
        if self._newton is None:
            self._newton = DualNewton(self.dense, self.norms, self.data.y, self.penalty)
        coefs = start
        for _ in range(4):  # A start nearer to the solution loses fewer digits on the way.
            coefs, *self.residual_parts = self._newton.solve(lam, coefs)
            if (violation := self._violation(lam, coefs)) < 1e-11:
                return self._without_remnants(lam, coefs)
        raise ArithmeticError(
            f"The solver stalled at a relative violation of {violation:.1e}. The columns of X "
            "are too near dependent, or too unlike in scale, for so small a penalty. "
            "Standardise them, or ask for a larger lambda."
        )

    def _without_remnants(self, lam: float, coefs: Floats) -> Floats:
        """Drop the tiny groups, if the solution without them is optimal.

        A zero group that lies right on its limit is approached only slowly, and a remnant of it
        would pass for an entry to the model.
        """
        effects = coefs * self.norms
        tiny = remnants(self.penalty, effects, _REMNANT * np.abs(effects).max())
        if not tiny.any():
            return coefs
        kept = (self.penalty.norms(coefs) > 0) & ~tiny
        trial = DualMethod.on(self.data, self.whole, self.groups[kept])
        index = self.penalty.columns(np.flatnonzero(kept))
        pruned = np.zeros_like(coefs)
        pruned[index] = trial.solve(lam, coefs[index])
        dual_norms = self.whole.dual_norms(
            trial.subgradients(np.array([lam]), pruned[None, index])[0]
        )
        if (dual_norms[self.groups] > self.penalty.weights * (1 + 1e-12))[~kept].any():
            return coefs
        self.residual_parts = trial.residual_parts
        return pruned

    def _violation(self, lam: float, coefs: Floats) -> float:
        """The worst violation, relative to the terms that cancel in ``Z'(y - Z b)``."""
        correlations = product(self.dense, self.residuals(coefs))
        terms = self.norms.max() * (self.data.response_norm + np.abs(coefs) @ self.norms)
        return float(self.penalty.violations(lam, coefs, correlations).max() / terms)

    def subgradients(self, lambdas: Floats, coefs: Floats) -> Floats:
        """``Z'r / lambda`` or its limit at 0, from parts that hold no magnified rounding error."""
        fixed, moving = self.data.correlate(np.array(self.residual_parts))
        fixed[np.abs(fixed) <= 32 * EPS * self.data.response_norm * self.data.norms] = 0.0
        fixed[self.columns] *= self.whole.positive and lambdas[0] == 0
        floor = 1e-60 * np.abs(fixed).max() / self.whole.weights.max()
        return (moving + fixed / (max(lambdas[0], floor) or 1.0))[None]

    def own_subgradient(self, lam: float, coefs: Floats) -> Floats:
        """The same for `columns` alone."""
        return self.subgradients(np.array([lam]), coefs[None])[0, self.columns]


def remnants(penalty: GroupPenalty, effects: Floats, noise: float | Floats) -> Mask:
    """The non-zero groups whose effect on the fit is below `noise`."""
    sizes = penalty.norms(effects)
    return (sizes > 0) & (sizes < noise)
