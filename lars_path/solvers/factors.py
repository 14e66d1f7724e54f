"""Matrix factorisations that notice when a matrix is singular but for rounding."""

import numpy as np
from scipy.linalg import lapack, svd

from lars_path.runtime.types import EPS, Floats

SMALLEST_PIVOT = 1e-7  # As a share of its diagonal entry. Below it a Gram matrix is too blunt.


def cholesky(upper: Floats, smallest_pivot: float = 0.0) -> Floats | None:
    """Overwrite a symmetric matrix, of which the upper triangle is read, with L of L L'.

    Returns None if a pivot is not above that share of its diagonal entry. The other triangle of
    the result is left as it was.
    """
    floor = smallest_pivot * upper.diagonal()
    lower, failed = lapack.dpotrf(upper.T, lower=True, clean=False, overwrite_a=True)
    return None if failed or (lower.diagonal() ** 2 <= floor).any() else lower


def solve_factored(lower: Floats, right: Floats) -> Floats:
    """Solve ``L L' x = right``."""
    return lapack.dpotrs(lower, right, lower=True)[0]


def unit_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """The SVD of vectors that had unit norm, without the values that rounding explains."""
    left, values, right = svd(matrix, full_matrices=False, check_finite=False)
    rank = np.count_nonzero(values > max(*matrix.shape, 16) * EPS * values.max(initial=1.0))
    return left[:, :rank], values[:rank], right[:rank]
