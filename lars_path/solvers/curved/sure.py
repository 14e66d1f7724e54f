"""`DualNewton` on a working set, and its use to choose among equally good solutions."""

import numpy as np

from lars_path.runtime.blas import add_gram, product
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.curved.factors import cholesky
from lars_path.solvers.curved.newton import DualNewton
from lars_path.solvers.curved.penalty import Penalty
from lars_path.solvers.curved.reduced import Reduced
from lars_path.solvers.curved.working_set import WorkingSet

TIGHT = 1e-9  # A zero group this near its limit may be tied with a non-zero one.
_REMNANT = 1e-6  # Of the largest effect of a column on the fit.


class SureMethod(WorkingSet):
    """Solves at one lambda at a time, whatever the data."""

    _newton: DualNewton | None = None

    @classmethod
    def on(cls, data: Reduced, penalty: Penalty, groups: Indices) -> "SureMethod":
        """Make one with exactly these groups in its working set."""
        method = cls(data, penalty)
        method.include(groups)
        return method

    def _extend(self, groups: Indices) -> None:
        self._newton = None

    def solve(self, lam: float, start: Floats) -> Floats:
        """The solution on the working set."""
        if self._newton is None:
            norms = self.data.norms[self.columns]
            self._newton = DualNewton(self.dense, norms, self.data.y, self.penalty)
        coefs, *self._residual_parts = self._newton.solve(lam, start)
        if not (violation := self._violation(lam, coefs)) < 1e-11:
            raise ArithmeticError(
                f"The solver stalled at a relative violation of {violation:.1e}. The columns of X "
                "are too near dependent, or too unlike in scale, for so small a penalty. "
                "Standardise them, or ask for a larger lambda."
            )
        return self._without_remnants(lam, coefs)

    def _without_remnants(self, lam: float, coefs: Floats) -> Floats:
        """Drop the tiny groups, if the solution without them is optimal.

        A zero group that lies right on its limit is approached only slowly, and a remnant of it
        would pass for an entry to the model.
        """
        effects = coefs * self.data.norms[self.columns]
        tiny = remnants(self.penalty, effects, _REMNANT * np.abs(effects).max())
        if not tiny.any():
            return coefs
        kept = (self.penalty.norms(coefs) > 0) & ~tiny
        trial = SureMethod.on(self.data, self.whole, self.groups[kept])
        index = self.penalty.columns(np.flatnonzero(kept))
        pruned = np.zeros_like(coefs)
        pruned[index] = trial.solve(lam, coefs[index])
        pulls = self.whole.pulls(trial.subgradients(np.array([lam]), pruned[None, index])[0])
        if (pulls[self.groups] > self.penalty.weights * (1 + 1e-12))[~kept].any():
            return coefs
        self._residual_parts = trial._residual_parts
        return pruned

    def _violation(self, lam: float, coefs: Floats) -> float:
        """The worst violation, relative to the terms that cancel in ``Z'(y - Z b)``."""
        norms = self.data.norms[self.columns]
        correlations = product(self.dense, self.residuals(coefs))
        terms = norms.max() * (self.data.response_norm + np.abs(coefs) @ norms)
        return float(self.penalty.violations(lam, coefs, correlations).max() / terms)

    def subgradients(self, lambdas: Floats, coefs: Floats) -> Floats:
        """``Z'r / lambda`` or its limit at 0, from parts that hold no magnified rounding error."""
        fixed, moving = self.data.correlate(np.array(self._residual_parts))
        fixed[np.abs(fixed) <= 32 * EPS * self.data.response_norm * self.data.norms] = 0.0
        fixed[self.columns] *= self.whole.positive and lambdas[0] == 0
        floor = 1e-60 * np.abs(fixed).max() / self.whole.weights.max()
        return (moving + fixed / (max(lambdas[0], floor) or 1.0))[None]


def remnants(penalty: Penalty, effects: Floats, noise: float) -> Mask:
    """The non-zero groups whose effect on the fit is below `noise`."""
    sizes = penalty.norms(effects)
    return (sizes > 0) & (sizes < noise)


def share_ties(method: WorkingSet, coefs: Floats, subgradient: Floats, dual: float) -> Floats:
    """The solution of least Euclidean norm, given any solution on the working set.

    All solutions have the same fit and the same direction u_g for each group, so they differ
    only in the lengths t_g >= 0 with ``sum t_g Z_g u_g`` equal to that fit. As a rule those
    vectors are independent, and there is nothing to choose. The `subgradient` has the rounding
    error of a product with a vector of norm `dual`.
    """
    penalty = method.penalty
    lengths = penalty.norms(coefs)
    slack = TIGHT * np.where(penalty.weights > 0, penalty.weights, method.whole.weights.max())
    is_tight = (lengths > 0) | (penalty.pulls(subgradient) >= penalty.weights - slack)
    tight = np.flatnonzero(is_tight & (penalty.ridge == 0))
    if len(tight) < 2:
        return coefs
    index, part = penalty.columns(tight), penalty.subset(tight)
    directions = np.ones(len(index)) if part.positive else part.directions(subgradient[index])
    fits = part.combine(directions, method.dense, index)
    norms = part.norms(method.data.norms[method.columns[index]] * directions)
    if _independent(fits / norms[:, None]):
        return coefs
    # Directions hold that error, which must not pass for independence. A single column's is exact.
    wide = part.sizes > 1
    scales = part.norms(method.data.norms[method.columns[index]])
    norms[wide] *= 64 + dual * scales[wide] / part.weights[wide]
    ones = np.ones(len(tight))
    least_norm = Penalty(ones.astype(np.intp), 0 * ones, ones, positive=True)
    old = lengths[tight]
    newton = DualNewton(fits, norms, product(old, fits), least_norm)
    if newton.has_full_rank:
        return coefs
    new = newton.solve_attainable(0.0, old)[0]
    if np.linalg.norm(product(new - old, fits)) > 64 * EPS * (old @ norms):
        return coefs  # The groups are only nearly tied, and that move would change the fit.
    kept = np.minimum(new, old) / np.where(old > 0, old, 1.0)
    shared = coefs.copy()
    shared[index] *= part.spread(kept)
    shared[index] += part.spread(np.maximum(new - old, 0)) * directions
    return shared


def _independent(vectors: Floats) -> bool:
    """Whether rows of at most unit length are clearly independent."""
    if len(vectors) > vectors.shape[1]:
        return False
    gram = np.zeros((len(vectors),) * 2)
    add_gram(gram, vectors.T)
    factor = cholesky(gram)
    return factor is not None and factor.diagonal().min() > 1e-4
