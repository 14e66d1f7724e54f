"""Of many equally good solutions, choose the one of least Euclidean norm."""

import numpy as np

from lars_path.runtime.blas import gram_of, product
from lars_path.runtime.types import EPS, Floats
from lars_path.solvers.curved.newton import DualNewton
from lars_path.solvers.curved.penalty import Penalty
from lars_path.solvers.curved.sure import QUICK_NOISE, SureMethod, remnants
from lars_path.solvers.curved.working_set import WorkingSet
from lars_path.solvers.factors import cholesky

TIGHT = 1e-9  # A zero group this near its limit may be tied with a non-zero one.


def break_ties(
    method: WorkingSet, lam: float, lambda_max: float, coefs: Floats, subgradient: Floats
) -> Floats:
    """Share out tied groups, and solve again: a long move magnifies a direction's error.

    The sure method takes over if the quick one fails, or leaves a remnant of a tied group.
    """
    data = method.data
    dual = data.response_norm / lam if lam else 0.0
    for _ in range(4):
        is_sure = isinstance(method, SureMethod)
        shared = _share(method, coefs, subgradient[method.columns], 0.0 if is_sure else dual)
        is_shared = np.abs(shared - coefs).max() <= 1e-11 * np.abs(coefs).max()
        if is_sure:
            return coefs if is_shared else shared
        noise = QUICK_NOISE * dual * lambda_max
        is_clean = not remnants(method.penalty, coefs * method.norms, noise).any()
        if is_shared and is_clean:
            break
        if not is_clean or (again := method.solve(lam, shared)) is None:
            method = SureMethod.on(data, method.whole, method.groups)
            again = method.solve(lam, shared)
        coefs = again
        subgradient = method.subgradients(np.array([lam]), coefs[None])[0]
    return coefs


def _share(method: WorkingSet, coefs: Floats, subgradient: Floats, dual: float) -> Floats:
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
    norms = part.norms(method.norms[index] * directions)
    if _independent(fits / norms[:, None]):
        return coefs
    # Directions hold that error, which must not pass for independence. A single column's is exact.
    wide = part.sizes > 1
    scales = part.norms(method.norms[index])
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
    factor = cholesky(gram_of(vectors.T))
    return factor is not None and factor.diagonal().min() > 1e-4
