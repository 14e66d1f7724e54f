"""Least squares on each of a sequence of sets of columns."""

from typing import NamedTuple

import numpy as np

from lars_path.designs.squared_error import SquaredError
from lars_path.linalg.orthogonal import OrthogonalBasis
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.homotopy import Rules, trace_path

_DEPENDENT = 1e-12  # A column this near the span of the others adds nothing but rounding.


class Refits(NamedTuple):
    """A row of coefficients and a residual sum of squares for each set."""

    coefs: Floats
    rss: Floats


def refit(loss: SquaredError, supports: Mask, positive: bool) -> Refits:
    """Fit each row of `supports`, updating one factorisation from each set to the next.

    A column that depends on those already in the fit gets the coefficient 0.
    """
    compact = loss.compact()
    basis = OrthogonalBasis(compact.design.columns(), np.empty(0, np.intp))
    coefs, rss = np.zeros(supports.shape), np.empty(len(supports))
    previous = None
    for k in np.argsort(supports.sum(axis=1), kind="stable"):
        if previous is not None and (supports[k] == supports[previous]).all():
            coefs[k], rss[k] = coefs[previous], rss[previous]
            continue
        _become(basis, supports[k])
        coefs[k, basis.members], residual = basis.fit(compact.response)
        if positive and ((coefs[k] < 0).any() or len(basis.members) < supports[k].sum()):
            columns = np.flatnonzero(supports[k])
            coefs[k, columns] = non_negative_least_squares(compact.restrict(columns, accurate=True))
            residual = compact.residuals(coefs[k : k + 1], np.arange(compact.design.n_columns))[0]
        rss[k], previous = np.square(residual).sum(), k
    if not loss.design.has_rows:
        rss[rss <= gram_rounding(loss, coefs, np.arange(loss.design.n_columns))] = 0.0
    return Refits(coefs, rss)


def gram_rounding(loss: SquaredError, coefs: Floats, index: Indices) -> Floats:
    """The error in y'y - 2 b'Z'y + b'Z'Z b, for each row b of coefficients of these columns."""
    sizes = np.abs(coefs) @ np.sqrt(loss.design.squared_norms[index]) + np.sqrt(loss.total_squares)
    return 16 * EPS * sizes**2


def _become(basis: OrthogonalBasis, support: Mask) -> None:
    """Drop and add columns until the basis spans those of `support`."""
    missing = support.copy()
    missing[basis.members] = False
    for j in [j for j in reversed(basis.members) if not support[j]]:
        basis.remove(j)
    for j in np.flatnonzero(missing).tolist():
        basis.add(j, _DEPENDENT)


def non_negative_least_squares(loss: SquaredError) -> Floats:
    """The end of the positive lasso. SciPy's nnls can miss the optimum if columns are dependent."""
    knots = trace_path(loss, np.ones(loss.design.n_columns), Rules(positive=True))
    coef = np.zeros(loss.design.n_columns)
    coef[knots.used] = knots.coefs[-1]
    return coef
