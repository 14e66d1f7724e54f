"""Ridge regression at one lambda, which needs no singular directions.

b = (Z'Z + lambda I)^-1 Z'y = Z' (ZZ' + lambda I)^-1 y.
"""

import numpy as np
from scipy.linalg import lapack

from lars_path.data.design import Design
from lars_path.data.sparse import SparseDesign
from lars_path.runtime.blas import gram_of
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats
from lars_path.solvers.factors import cholesky, solve_factored
from lars_path.solvers.iterative import solve_iteratively
from lars_path.solvers.ridge_sparse import Columns

_MAX_CONDITION = 1e6


def solve_ridge(design: Design, l2: float) -> Floats | None:
    """The coefficients, or None if these quick ways to them would lose digits."""
    if l2 and isinstance(design, SparseDesign):
        coefs = solve_iteratively(design, 0.0, l2, positive=False)
        if coefs is not None:
            return coefs
    is_wide = design.has_observations and design.n_columns >= design.n_rows
    matrix = _row_products(design) if is_wide else design.gram().copy()
    matrix.flat[:: len(matrix) + 1] += l2
    norms = np.sqrt(matrix.diagonal())
    if (factor := cholesky(matrix)) is None:
        return None
    if lapack.dpocon(factor / norms[:, None], 1.0, uplo="L")[0] * _MAX_CONDITION < 1:
        return None
    if is_wide:
        return design.correlate(solve_factored(factor, design.response)[None])[0]
    return solve_factored(factor, design.correlations)


def _row_products(design: Design) -> Floats:
    """The upper triangle of ZZ'."""
    n, p = design.n_rows, design.n_columns
    require_memory(32.0 * n * n, f"Ridge regression on {n:,} wide rows", "Use fewer rows.")
    if isinstance(design, SparseDesign):
        return Columns(design, np.arange(n), np.arange(p), np.ones(p)).row_products()
    return gram_of(design.columns().T)
