"""The fast linear algebra: the Gram matrix, swept on the active set (Goodnight 1979).

With A the active variables, I the others and H the inverse of G_AA, the symmetric tableau is

    M_AA = -H,    M_AI = H G_AI,    M_II = G_II - G_IA H G_AI.

An event changes M by a rank-one term made from one of its columns. Applying each at once would
stream all of M through memory for every knot. So the terms wait: the kernel corrects only the
column that it needs, and `flush` applies a whole block of them by one matrix product.

The diagonal lives in the kernel's state, and only the upper triangle is kept up to date.
"""

from typing import Any

import numpy as np
from scipy.linalg import blas

from lars_path.linalg.factors import cholesky, invert_factored
from lars_path.runtime.blas import add_gram, mirror, product
from lars_path.runtime.compile import lean_kernel
from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.homotopy.pivots import MAX_INFLATION
from lars_path.solvers.homotopy.state import PIVOTED


def sweep(gram: Floats, ridge: Floats, active: Mask) -> Floats | None:
    """Make the tableau from the data, or return None if G_AA is too ill-conditioned for one."""
    matrix = gram.copy()
    matrix.flat[:: len(gram) + 1] += ridge
    A = np.flatnonzero(active)
    if not A.size:
        return matrix
    if (factor := cholesky(matrix[np.ix_(A, A)])) is None:
        return None
    inverse = invert_factored(factor)
    if not (inverse.diagonal() * matrix.diagonal()[A]).max() < MAX_INFLATION / 4:
        return None
    half = blas.dtrsm(1.0, factor, matrix[A].T, side=1, lower=True, trans_a=1)  # G_:A L^-T
    add_gram(matrix, half.T, -1.0)
    regressions = blas.dtrsm(1.0, factor, half, side=1, lower=True)  # G_:A H
    regressions[A] = -inverse
    matrix[:, A], matrix[A] = regressions, regressions.T
    return matrix


def flush(matrix: Floats, pending: Floats, state: Floats, cursor: Any) -> None:
    """Apply the pending terms to `matrix`."""
    _clear(matrix, np.flatnonzero(state[PIVOTED]))
    add_gram(matrix, pending[: cursor["n_entered"]], -1.0)
    add_gram(matrix, pending[len(pending) - cursor["n_left"] :], 1.0)
    state[PIVOTED] = 0.0
    cursor["n_entered"] = cursor["n_left"] = cursor["is_symmetric"] = 0


@lean_kernel
def _clear(matrix: Floats, pivoted: Indices) -> None:
    """Zero these variables' rows and columns of the upper triangle, in the order of memory."""
    for i in range(len(matrix)):
        for j in pivoted:
            if j > i:
                matrix[i, j] = 0.0
    for i in pivoted:
        for j in range(i, len(matrix)):
            matrix[i, j] = 0.0


def regress(matrix: Floats, active: Mask, correlations: Floats) -> Floats:
    """For a vector u with g = Z'u, the row that it would have in the tableau.

    This holds u's coefficients on the active variables and its residual's correlations with the
    others: -M_:A g_A, plus g itself where inactive.
    """
    on_active = np.where(active, correlations, 0.0)
    return blas.dsymv(-1.0, matrix.T, on_active, 1.0, correlations - on_active, lower=True)


def exchange(matrix: Floats, active: Mask, kept: Indices, columns: Floats) -> Floats:
    """Return the tableau of the `kept` variables, which include the active, and some new ones.

    The rows of `columns` are the kept variables' and then the new ones'. The new ones' diagonal
    lacks any ridge.
    """
    n_kept, size = len(kept), len(columns)
    old, A = matrix.take(kept, axis=0).take(kept, axis=1), np.flatnonzero(active[kept])
    mirror(old)
    # Each new column is regressed on the active ones, as in `regress`.
    border = product(columns[n_kept:], columns[:n_kept].T)
    with_active, border[:, A] = border[:, A], 0.0
    border -= product(with_active, old[A])
    inner = product(with_active, -border[:, A].T)
    add_gram(inner, columns[n_kept:].T)

    result = np.zeros((size, size))
    result[:n_kept, :n_kept], result[:n_kept, n_kept:] = old, border.T
    result[n_kept:, n_kept:] = inner
    return result
