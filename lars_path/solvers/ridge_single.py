"""Ridge regression at one lambda, which needs no singular directions.

b = (Z'Z + lambda I)^-1 Z'y = Z' (ZZ' + lambda I)^-1 y.
"""

import numpy as np
from scipy.linalg import lapack

from lars_path.designs.base import Design
from lars_path.designs.squared_error import SquaredError
from lars_path.linalg.factors import cholesky, solve_factored
from lars_path.runtime.blas import add_gram, gram_of
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats
from lars_path.solvers.quadratic.descent import single_columns, solve_by_descent, suits_descent
from lars_path.solvers.ridge_sparse import Columns

_MAX_CONDITION = 1e6


def solve_ridge(loss: SquaredError, l2: float, is_centred: bool) -> Floats | None:
    """The coefficients, or None if these quick ways to them would lose digits."""
    design = loss.design
    is_wide = design.has_observations and design.n_columns >= design.n_rows
    if l2 and design.is_sparse and suits_descent(design):
        penalty = single_columns(design.n_columns, 0.0, 1.0)
        coefs = None if is_wide else solve_by_descent(loss, penalty, l2)
        if coefs is not None or (coefs := _iterate_on_rows(loss, l2)) is not None:
            return coefs
    matrix = _row_products(design) if is_wide else design.gram().copy()
    if is_wide and is_centred:  # y has no part along the intercept, whose eigenvalue is lifted.
        unit = design.root_weights / np.linalg.norm(design.root_weights)
        matrix += matrix.diagonal().mean() * np.outer(unit, unit)
    matrix.flat[:: len(matrix) + 1] += l2
    norms = np.sqrt(matrix.diagonal())
    if (factor := cholesky(matrix)) is None:
        return None
    if lapack.dpocon(factor / norms[:, None], 1.0, uplo="L")[0] * _MAX_CONDITION < 1:
        return None
    if is_wide:
        return loss.design.correlate(solve_factored(factor, loss.response)[None])[0]
    return solve_factored(factor, loss.correlations)


def _iterate_on_rows(loss: SquaredError, l2: float) -> Floats | None:
    """Conjugate gradients on ZZ' + l2 I. They stay in the rows' span, and mind no common factor."""
    from scipy.sparse.linalg import LinearOperator, cg

    design, y, n = loss.design, loss.response, loss.design.n_rows
    matrix, means = design.uncentred()
    rows, unit = matrix.tocsr(), design.root_weights / np.linalg.norm(design.root_weights)
    columns, most = rows.T, 100 + min(n, design.n_columns) // 2

    def times(dual: Floats) -> Floats:  # Z is V - u m', for the intercept's unit column u.
        coefs = columns @ dual - means * (unit @ dual)
        return rows @ coefs - unit * (means @ coefs) + l2 * dual

    dual, _ = cg(LinearOperator((n, n), times, dtype=float), y, rtol=1e-14, maxiter=most)
    coefs = design.correlate(dual[None])
    error = np.linalg.norm(loss.residuals(coefs)[0] - l2 * dual)
    return coefs[0] if error <= 1e-13 * np.linalg.norm(y) else None


def _row_products(design: Design) -> Floats:
    """The upper triangle of ZZ'."""
    n, p = design.n_rows, design.n_columns
    require_memory(32.0 * n * n, f"Ridge regression on {n:,} wide rows", "Use fewer rows.")
    if design.is_sparse:
        return Columns(design, np.arange(n), np.arange(p), np.ones(p)).row_products()
    if design.is_materialised:
        return gram_of(design.columns().T)
    products, index = np.zeros((n, n)), np.arange(p)
    for part in design.column_slices(p):
        add_gram(products, design.columns(index[part]).T)
    return products
