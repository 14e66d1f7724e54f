"""Ridge regression at one lambda, which needs no singular directions.

b = (Z'Z + lambda I)^-1 Z'y = Z' (ZZ' + lambda I)^-1 y.
"""

import numpy as np
from scipy.linalg import lapack

from lars_path.designs.base import Design
from lars_path.designs.squared_error import SquaredError
from lars_path.linalg.factors import cholesky, solve_factored
from lars_path.runtime.blas import gram_of
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats
from lars_path.solvers.iterative import solve_iteratively
from lars_path.solvers.ridge_sparse import Columns

_MAX_CONDITION = 1e6


def solve_ridge(loss: SquaredError, l2: float) -> Floats | None:
    """The coefficients, or None if these quick ways to them would lose digits."""
    if l2 and loss.design.is_sparse:
        coefs = solve_iteratively(loss, 0.0, l2, positive=False)
        if coefs is not None:
            return coefs
    is_wide = loss.design.has_observations and loss.design.n_columns >= loss.design.n_rows
    matrix = _row_products(loss.design) if is_wide else loss.design.gram().copy()
    matrix.flat[:: len(matrix) + 1] += l2
    norms = np.sqrt(matrix.diagonal())
    if (factor := cholesky(matrix)) is None:
        return None
    if lapack.dpocon(factor / norms[:, None], 1.0, uplo="L")[0] * _MAX_CONDITION < 1:
        return None
    if is_wide:
        return loss.design.correlate(solve_factored(factor, loss.response)[None])[0]
    return solve_factored(factor, loss.correlations)


def _row_products(design: Design) -> Floats:
    """The upper triangle of ZZ'."""
    n, p = design.n_rows, design.n_columns
    require_memory(32.0 * n * n, f"Ridge regression on {n:,} wide rows", "Use fewer rows.")
    if design.is_sparse:
        return Columns(design, np.arange(n), np.arange(p), np.ones(p)).row_products()
    return gram_of(design.columns().T)
