"""A short lasso path, traced on a shortlist of the columns.

It is the path of all the columns if no other has |z'r| >= lambda at any knot, since both sides
are linear in between. That takes one product with X, where the Gram matrix would take p.
"""

import numpy as np

from lars_path.data.design import PlainDesign
from lars_path.data.problem import Problem
from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats
from lars_path.solvers.homotopy import Blocks, Knots, Rules, trace_path

_FIRST = 32  # Columns on the first list. Each later one has up to three times as many.
_LIKELY = 0.85  # A column this near its bound is listed along with those that are past it.
_SLACK = 1e-9  # Far more than the relative rounding error of a well-conditioned z'r.


def trace_on_shortlist(problem: Problem, X: Floats, rules: Rules, end: float) -> Knots | None:
    """The knots down to the lambda `end`, or None if too many columns may be needed."""
    design = problem.design
    n, p = X.shape
    scores = (design.correlations if rules.positive else np.abs(design.correlations)) / end
    if min(n, p) < 500 and 2 * np.count_nonzero(scores > 1) > p:
        return None  # At this size a failed attempt would be a good part of the whole cost.
    listed = np.empty(0, np.intp)
    while True:
        likely = np.flatnonzero(scores >= min(_LIKELY, scores.max()))
        likeliest = likely[np.argsort(-scores[likely])[: max(_FIRST, 2 * len(listed))]]
        listed = np.union1d(listed, likeliest)
        if len(listed) > min(n, p / 3):
            return None
        few = PlainDesign(design.columns(listed), design.response)
        knots = trace_path(few, np.ones(len(listed)), rules, False, Blocks(pooled=False))
        if knots.ill_conditioned or not knots.lambdas[-1]:
            return None
        for tested in (slice(-1, None), slice(None)):  # The last knot finds most faults.
            residuals = few.residuals(knots.coefs[tested], knots.used)
            scores = (_pulls(problem, X, residuals) / knots.lambdas[tested, None]).max(axis=0)
            scores[listed] = 0.0
            if scores.max() >= 1:
                break
        else:
            return knots._replace(used=listed[knots.used])


def _pulls(problem: Problem, X: Floats, residuals: Floats) -> Floats:
    """Upper bounds on |z'r|. Residuals are centred, so X need not be, but its means cost digits."""
    design, setup = problem
    if setup.spec.weights is not None:
        residuals = residuals * np.sqrt(setup.spec.weights)
    means = np.sqrt(setup.total_weight) * np.abs(setup.centre) * setup.multiplier
    slack = _SLACK * np.sqrt(design.total_squares) * (np.sqrt(design.squared_norms) + means)
    # BLAS multiplies one vector faster than a matrix of one row.
    pulls = product(residuals[0] if len(residuals) == 1 else residuals, X)
    return np.abs(np.atleast_2d(pulls)) * setup.multiplier + slack
