"""How far a traced path is from its defining conditions, recomputed from the data.

With c = Z'(y - Z b) - l2 v b, every method keeps |c_j| <= lambda v_j (or c_j <= lambda v_j, if
coefficients must be positive). On each segment, at both ends and so all along it:

    lasso      c_j = lambda v_j sign(b_j)          where b_j is not zero
    lar        |c_j| = lambda v_j                  where b_j is not zero
    stagewise  c_j = lambda v_j sign(b_j' - b_j)   where b_j moves
    stepwise   c_j = 0                             where b_j is not zero, at the knots only
"""

import numpy as np

from lars_path.designs.squared_error import SquaredError
from lars_path.inputs.arrays import slices
from lars_path.runtime.types import Floats
from lars_path.solvers.homotopy.trace import Knots, Rules


def worst_violation(loss: SquaredError, penalty: Floats, rules: Rules, knots: Knots) -> float:
    """The largest violation of any condition, in units of correlation."""
    count, used, worst = len(knots.lambdas), knots.used, 0.0
    for part in slices(count, max(2, 2**23 // max(loss.design.n_rows, loss.design.n_columns))):
        rows = slice(max(part.start - 1, 0), part.stop)  # A segment needs both its ends.
        coefs, lambdas = knots.coefs[rows], knots.lambdas[rows]
        correlations = loss.design.correlate(loss.residuals(coefs, used))
        correlations[:, used] -= rules.l2 * penalty[used] * coefs
        bounds = np.outer(lambdas, penalty)
        beyond = (correlations if rules.positive else np.abs(correlations)) - bounds
        off_bound = _off_bound(rules, coefs, correlations[:, used], bounds[:, used])
        worst = np.max([worst, beyond.max(), off_bound, -coefs.min(initial=0) * rules.positive])
    return float(worst)


def _off_bound(rules: Rules, coefs: Floats, correlations: Floats, bounds: Floats) -> float:
    """The worst violation of the equality that the active variables must keep."""
    if rules.method == "stepwise":
        return np.abs(correlations[coefs != 0]).max(initial=0.0)
    ends = (slice(None, -1), slice(1, None))
    if rules.method == "lasso":
        signs = [np.sign(coefs[end]) for end in ends]
    elif rules.method == "lar":
        signs = [np.sign(correlations[:-1]) * (coefs[end] != 0) for end in ends]
    else:
        signs = [np.sign(np.diff(coefs, axis=0))]
    return max(
        np.abs((correlations[end] - sign * bounds[end])[sign != 0]).max(initial=0.0)
        for sign in signs
        for end in ends
    )
