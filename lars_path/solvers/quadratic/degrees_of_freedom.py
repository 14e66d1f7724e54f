"""Degrees of freedom: the divergence of the fit, an unbiased estimate under Gaussian noise.

On the active columns, with H the Hessian of the penalty, it is

    df = trace(Z (Z'Z + lambda H)^+ Z')

(Zou and Hastie 2005 for the elastic net; Vaiter, Deledalle, Peyre, Fadili and Dossal 2017 for
groups). Each direction in which the penalty is straight counts in full. What is left, once those
are projected out, is a ridge regression.
"""

import numpy as np
from scipy.linalg import lapack, svdvals

from lars_path.linalg.factors import cholesky, unit_svd
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import add_gram, product
from lars_path.runtime.types import EPS, Floats


def degrees_of_freedom(
    columns: Floats, norms: Floats, penalty: GroupPenalty, coefs: Floats, lam: float
) -> float:
    """The trace above, for the active groups' `columns`, one to a row.

    Their `norms` are those before any projection, which may have left nothing but rounding.
    """
    if not len(columns) or lam == 0:
        return float(len(_span(columns, norms)))
    # Without a ridge term, the penalty is straight along the group's own direction.
    straight = penalty.ridge == 0
    directions = penalty.directions(coefs)
    fits = penalty.combine(directions, columns, np.arange(len(columns)))[straight]
    basis = _span(fits, penalty.norms(norms * directions)[straight])
    across = np.where(penalty.sizes > 1, penalty.weights / penalty.norms(coefs), 0.0)
    curvatures = penalty.spread(penalty.ridge + across)
    rest = columns[curvatures > 0] / np.sqrt(curvatures[curvatures > 0, None])
    size = float(np.linalg.norm(rest))
    return len(basis) + _ridge_trace(rest - product(product(rest, basis.T), basis), lam, size)


def _span(vectors: Floats, norms: Floats) -> Floats:
    """An orthonormal basis of the rows, whose rounding errors are in proportion to `norms`."""
    return unit_svd(vectors / norms[:, None])[2] if len(vectors) else vectors


def _ridge_trace(rows: Floats, lam: float, size: float) -> float:
    """The sum of ``s^2 / (s^2 + lam)`` over the singular values s."""
    if not len(rows):
        return 0.0
    if lam < 1e-6 * size**2:
        values = svdvals(rows, check_finite=False)
        squares = values[values > max(rows.shape) * EPS * size] ** 2
        return float(np.sum(squares / (squares + lam)))
    matrix = np.eye(min(rows.shape))
    add_gram(matrix, rows if len(rows) > rows.shape[1] else rows.T, 1 / lam)
    inverse = np.tril(lapack.dtrtri(cholesky(matrix), lower=True)[0])
    return max(len(matrix) - float(np.square(inverse).sum()), 0.0)
