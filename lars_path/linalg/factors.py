"""LAPACK's factorisations, guarded against two faults at large orders.

OpenBLAS builds its threaded Cholesky routines on the syrk that crashes (see runtime/blas.py), so
they get large matrices in parts. And SciPy's LAPACK counts in 32 bits, which the workspace of a
decomposition can overflow, so those are refused beforehand. Triangular solves, QR factorisations
and condition estimates have neither fault.
"""

from contextlib import nullcontext

import numpy as np
from scipy.linalg import LinAlgError, blas, eigh, lapack, svd

from lars_path.runtime.blas import MAX_SYRK_ORDER, add_gram, gram_of, mirror
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import EPS, Floats, Indices

SMALLEST_PIVOT = 1e-7  # As a share of its diagonal entry. Below it a Gram matrix is too blunt.
_MAX_COUNT = 2**31 - 1


def cholesky(upper: Floats, smallest_pivot: float = 0.0) -> Floats | None:
    """Overwrite a symmetric matrix, of which the upper triangle is read, with L of L L'.

    Returns None if a pivot is not above that share of its diagonal entry. The other triangle of
    the result is left as it was.
    """
    floor = smallest_pivot * upper.diagonal()
    if len(upper) > MAX_SYRK_ORDER:
        lower, failed = upper.T, not _factor_by_halves(upper)
    else:
        lower, failed = lapack.dpotrf(upper.T, lower=True, clean=False, overwrite_a=True)
    return None if failed or (lower.diagonal() ** 2 <= floor).any() else lower


def _factor_by_halves(upper: Floats) -> bool:
    """With [A B; B' C] = R'R, the rows of R are [R_A, R_A^-T B] and then C's Schur complement's."""
    head, tail = slice(len(upper) // 2), slice(len(upper) // 2, None)
    if (lower := cholesky(upper[head, head].copy())) is None:
        return False
    upper[head, head] = lower.T
    upper[head, tail] = blas.dtrsm(1.0, lower, upper[head, tail], lower=True)
    complement = upper[tail, tail].copy()
    add_gram(complement, upper[head, tail], -1.0)
    if (lower := cholesky(complement)) is None:
        return False
    upper[tail, tail] = lower.T
    return True


def solve_factored(lower: Floats, right: Floats) -> Floats:
    """Solve ``L L' x = right``."""
    return lapack.dpotrs(lower, right, lower=True)[0]


def invert_factored(lower: Floats) -> Floats:
    """Return the inverse of ``L L'``."""
    if len(lower) > MAX_SYRK_ORDER:
        return gram_of(np.tril(lapack.dtrtri(lower, lower=True)[0]))
    inverse = lapack.dpotri(lower, lower=True)[0].T
    mirror(inverse)
    return inverse


def cosines_of(gram: Floats) -> tuple[Floats, Floats]:
    """Scale a Gram matrix to a unit diagonal. Return it and the norms, with 1 for a zero column."""
    norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    cosines = gram / norms
    cosines /= norms[:, None]
    return cosines, norms


def pivoted_cholesky(matrix: Floats, tolerance: float) -> tuple[Floats, Indices, int]:
    """Return R, an order of the columns and the rank, stopping at a pivot below `tolerance`.

    Only the upper triangle of the first `rank` rows is R. Pivoting chooses among all the columns,
    which rules out halves, so a large matrix is factored on one thread.
    """
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas") if len(matrix) > MAX_SYRK_ORDER else nullcontext():
        triangle, order, rank, _ = lapack.dpstrf(matrix, tol=tolerance)
    return triangle, order - 1, rank


def eigen(symmetric: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues, largest first, and their vectors, from the upper triangle, which is lost."""
    n = len(symmetric)
    _require_workspace(symmetric, 2 * n * n + 6 * n + 1)
    values, vectors = eigh(symmetric.T, driver="evd", overwrite_a=True, check_finite=False)
    return values[::-1], vectors[:, ::-1]


def thin_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """Return U, d and V' of ``matrix = U diag(d) V'``."""
    n = min(matrix.shape)
    _require_workspace(matrix, 4 * n * n + 7 * n)
    return svd(matrix, full_matrices=False, check_finite=False)


def unit_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """The SVD of vectors that had unit norm, without the values that rounding explains."""
    left, values, right = thin_svd(matrix)
    rank = np.count_nonzero(values > max(*matrix.shape, 16) * EPS * values.max(initial=1.0))
    return left[:, :rank], values[:rank], right[:rank]


def jacobi_svd(square: Floats) -> tuple[Floats, Floats, Floats]:
    """Return U, d and V, with even the least of d accurate (Drmac and Veselic 2008)."""
    n = len(square)
    _require_workspace(square, 2 * n * n + 6 * n)
    values, left, right, scale, _, failed = lapack.dgejsv(square, joba=2, jobr=0, jobp=0)
    if failed:
        raise LinAlgError("The SVD did not converge. Standardise the columns of X.")
    return left, values * (scale[0] / scale[1]), right


def _require_workspace(matrix: Floats, count: int) -> None:
    """Refuse a decomposition that needs `count` numbers of workspace, unless it can have them."""
    what = "Decomposing a matrix of {:,} x {:,}".format(*matrix.shape)
    remedy = "Use fewer rows or columns."
    if max(count, matrix.size) > _MAX_COUNT:
        raise ValueError(f"{what} needs more numbers than LAPACK can count in 32 bits. {remedy}")
    require_memory(8.0 * (count + matrix.size), what, remedy)
