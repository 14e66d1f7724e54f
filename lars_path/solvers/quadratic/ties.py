"""Of many equally good solutions, choose the one of least Euclidean norm.

All solutions have the same fit and the same direction u_g for each group, so they differ only in
the lengths t_g >= 0 of the *tight* groups, which are on their limit, with ``sum t_g Z_g u_g``
equal to that fit. As a rule those vectors are independent, and there is nothing to choose.
"""

from collections.abc import Callable

import numpy as np

from lars_path.linalg.factors import cholesky
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import gram_of, product
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.quadratic.dual_method import QUICK_NOISE, DualMethod, remnants
from lars_path.solvers.quadratic.dual_newton import DualNewton
from lars_path.solvers.quadratic.hessians import Hessian
from lars_path.solvers.quadratic.working_set import WorkingSet

TIGHT = 1e-9  # A zero group this near its limit may be tied with a non-zero one.
# From the tight groups and their directions, the vectors Z_g u_g and the scale of their errors.
Fits = Callable[[Indices, Floats], tuple[Floats, Floats]]


def tight_groups(
    penalty: GroupPenalty, coefs: Floats, subgradients: Floats, slack: float = TIGHT
) -> Mask:
    """The groups without a ridge term that are non-zero or on their limit."""
    margins = slack * np.where(penalty.weights > 0, penalty.weights, penalty.weights.max())
    on_limit = penalty.dual_norms(subgradients) >= penalty.weights - margins
    return ((penalty.norms(coefs) > 0) | on_limit | ~penalty.has_kink) & (penalty.ridge == 0)


def may_be_dependent(
    penalty: GroupPenalty, hessian: Hessian, tight: Mask, subgradients: Floats, pivot: float
) -> Mask:
    """For each row of `tight`, whether those groups' vectors fail to be clearly independent."""

    def is_dependent(marked: Mask, subgradient: Floats) -> bool:
        groups = np.flatnonzero(marked)
        directions = directions_of(penalty, groups, subgradient)
        gram = hessian.along(penalty.subset(groups), directions, penalty.columns(groups))
        return bool(len(groups)) and cholesky(gram, pivot) is None

    return np.array(list(map(is_dependent, tight, subgradients, strict=True)))


def directions_of(penalty: GroupPenalty, groups: Indices, subgradient: Floats) -> Floats:
    """The u_g of tight groups, one after another."""
    part = penalty.subset(groups)
    directions = part.directions(subgradient[penalty.columns(groups)])
    return np.where(part.spread(part.weights > 0), directions, 1.0)


def share(
    penalty: GroupPenalty, tight: Indices, coefs: Floats, subgradient: Floats, fits_of: Fits
) -> Floats | None:
    """The solution of least Euclidean norm, given any, or None if groups are only nearly tied."""
    if len(tight) < 2 or not penalty.norms(coefs)[tight].any():
        return coefs
    directions = directions_of(penalty, tight, subgradient)
    fits, errors = fits_of(tight, directions)
    ones, old = np.ones(len(tight)), penalty.norms(coefs)[tight]
    least_norm = GroupPenalty(ones.astype(np.intp), 0 * ones, ones, positive=True)
    if _independent(fits / errors[:, None]):
        return coefs
    newton = DualNewton(fits, errors, product(old, fits), least_norm)
    if newton.has_full_rank:
        return None
    new = newton.solve_attainable(0.0, old)[0]
    if np.linalg.norm(product(new - old, fits)) > 64 * EPS * (old @ errors):
        return None  # That move would change the fit.
    index, part, shared = penalty.columns(tight), penalty.subset(tight), coefs.copy()
    shared[index] *= part.spread(np.minimum(new, old) / np.where(old > 0, old, 1.0))
    shared[index] += part.spread(np.maximum(new - old, 0)) * directions
    return shared


def _independent(vectors: Floats) -> bool:
    """Whether rows are clearly independent."""
    return len(vectors) <= vectors.shape[1] and cholesky(gram_of(vectors.T), 1e-8) is not None


def break_ties(method: WorkingSet, lam: float, lambda_max: float, coefs: Floats) -> Floats | None:
    """For squared error: share out, and solve again, as a long move magnifies a direction's error.

    The dual method takes over if the quick one fails, or leaves a remnant of a tied group. The
    result is None if groups are so nearly tied that a quick method cannot tell which of them is in.
    """
    data, is_quick = method.data, not isinstance(method, DualMethod)
    dual = data.response_norm / lam if lam else 0.0
    for _ in range(4):
        is_dual = isinstance(method, DualMethod)
        if (shared := _share_on(method, lam, coefs, 0.0 if is_dual else dual)) is None:
            return None if is_quick else coefs
        is_shared = np.abs(shared - coefs).max() <= 1e-11 * np.abs(coefs).max()
        if is_dual:
            return coefs if is_shared else shared
        noise = QUICK_NOISE * dual * lambda_max
        is_clean = not remnants(method.penalty, coefs * method.norms, noise).any()
        if is_shared and is_clean:
            break
        if not is_clean or (again := method.solve(lam, shared)) is None:
            method = DualMethod.on(data, method.whole, method.groups)
            again = method.solve(lam, shared)
        coefs = again
    return coefs


def _share_on(method: WorkingSet, lam: float, coefs: Floats, dual: float) -> Floats | None:
    """The subgradient has the rounding error of a product with a vector of norm `dual`."""
    penalty, subgradient = method.penalty, method.own_subgradient(lam, coefs)

    def fits_of(tight: Indices, directions: Floats) -> tuple[Floats, Floats]:
        index, part = penalty.columns(tight), penalty.subset(tight)
        errors, wide = part.norms(method.norms[index] * directions), part.sizes > 1
        # Directions hold that error, which must not pass for independence. One column's is exact.
        errors[wide] *= 64 + dual * part.norms(method.norms[index])[wide] / part.weights[wide]
        return part.combine(directions, method.dense, index), errors

    tight = np.flatnonzero(tight_groups(penalty, coefs, subgradient))
    return share(penalty, tight, coefs, subgradient, fits_of)
