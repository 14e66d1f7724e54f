"""Three ways to the singular directions of a ridge problem.

The eigenvalues of Z'Z or ZZ' are several times cheaper than a singular value decomposition,
but their error grows with the square of the condition number. Those routes measure it, and
return None unless the answer is good to about 1e-11. `from_factor` always answers.

`penalty` holds one finite factor for each column, and 0 leaves it unpenalised.
"""

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from lars_path.designs.base import Design
from lars_path.designs.squared_error import SquaredError
from lars_path.linalg.factors import eigen, jacobi_svd, thin_svd
from lars_path.runtime.blas import add_gram, product
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.least_squares import Factor, Regression, squared_lengths
from lars_path.solvers.ridge import Spectrum

ERROR = 1e-11
CONDITION = 1e4  # Of the matrix decomposed. Times a few units of rounding, it is below ERROR.
GRADED = 100.0  # A ratio of column lengths past which an ordinary SVD may lose the short ones.
_CLEAR = 1e3  # Columns this many roundings from every dependence need no test for aliasing.


def from_gram(loss: SquaredError, penalty: Floats, noise: Floats) -> Spectrum | None:
    """For tall data, from Z'Z. `noise` is as in `Factor`."""
    varying, total = np.flatnonzero(loss.design.squared_norms), loss.total_squares
    if not (varying.size and penalty[varying].all()):
        return None
    scales = penalty[varying] ** -0.5
    # The eigenvalues spread at least as far as the diagonal.
    diagonal = loss.design.squared_norms[varying] * scales**2
    if diagonal.min() * CONDITION <= diagonal.max():
        return None
    gram = loss.design.gram()[np.ix_(varying, varying)]
    squares, vectors = eigen(gram * scales * scales[:, None])
    rank = np.count_nonzero(squares * CONDITION > squares[0])
    directions = np.zeros((len(varying), len(penalty)))
    directions[:, varying] = vectors.T * scales
    if rank < len(varying) and not _are_null(loss.design, directions[rank:], noise):
        return None
    squares, directions = squares[:rank], directions[:rank]
    values = np.sqrt(squares)
    projections = product(directions, loss.correlations) / values
    # The RSS is a difference, which a near-perfect fit cancels.
    least_rss = total - np.sum(projections**2)
    if EPS * (total + squares[0] * np.sum(projections**2 / squares)) > ERROR * least_rss:
        return None
    return Spectrum(values, projections, least_rss, directions, np.zeros(len(penalty)))


def _are_null(design: Design, directions: Floats, noise: Floats) -> bool:
    """Whether the rows show a few directions to be only rounding, as indicators and copies make."""
    if not (design.has_observations and 4 * len(directions) < design.n_columns):
        return False
    parts = design.column_slices(len(directions))
    squares = sum(np.square(design.fitted(directions[part])).sum() for part in parts)
    return bool(squares <= squared_lengths((directions * noise).T).min())


def from_kernel(Z: Floats, y: Floats, penalty: Floats, rank: int) -> Spectrum | None:
    """For wide data, from ZZ'. `rank` is the number of rows, less one if they were centred.

    The result keeps Z.
    """
    if rank <= 0 or not penalty.all():
        return None
    uniform = np.all(penalty == 1)
    kernel = np.zeros((len(y), len(y)))
    add_gram(kernel, Z.T if uniform else (Z / np.sqrt(penalty)).T)
    squares, vectors = eigen(kernel)
    if squares[rank - 1] * CONDITION <= squares[0]:
        return None
    values, left = np.sqrt(squares[:rank]), np.ascontiguousarray(vectors[:, :rank])
    directions = Z if uniform else Z / penalty
    return Spectrum(values, product(y, left), 0.0, directions, np.zeros(len(penalty)), left=left)


def from_factor(factor: Factor, penalty: Floats) -> Spectrum:
    """For any data, from a factor of them."""
    free = penalty == 0
    scales = np.where(free, 1.0, penalty) ** -0.5
    fit = Regression(factor._replace(noise=factor.noise * scales))
    fit.work[:, :-1] *= scales
    fit.add_all(np.flatnonzero(free))
    unpenalised, others = fit.active, fit.inactive
    on_free = fit.solve(fit.work[: fit.size, fit.size :])
    lengths = np.sqrt(squared_lengths(fit.remainders))
    rounding = fit.rounding(on_free[:, :-1], fit.noise[others])
    used = (lengths > rounding) & ~free[others]
    columns = others[used]

    rest = fit.work[fit.size :, fit.size :][:, np.append(used, True)]
    block = Factor(rest, rounding[used], factor.room - fit.size)
    values, right, projections, least_rss = _singular_directions(block)
    directions = np.zeros((len(values), len(penalty)))
    directions[:, columns] = right * scales[columns]
    # Moving along a direction changes the unpenalised coefficients by minus its regression on them.
    directions[:, unpenalised] = -product(right, on_free[:, :-1][:, used].T)
    null_coef = np.zeros(len(penalty))
    null_coef[unpenalised] = on_free[:, -1]
    least_rss = least_rss if len(values) < block.room else 0.0
    return Spectrum(values, projections, least_rss, directions, null_coef, tuple(unpenalised))


def _singular_directions(block: Factor) -> tuple[Floats, Floats, Floats, float]:
    """d, V', U'y and the least RSS, for the singular values that are more than rounding."""
    A, y, rank = block.matrix[:, :-1], block.matrix[:, -1], block.room
    if A.size == 0 or rank <= 0:
        return np.empty(0), np.empty((0, A.shape[1])), np.empty(0), float(np.sum(y**2))
    lengths = np.sqrt(squared_lengths(A))
    if lengths.max() > CONDITION * lengths.min() and len(lengths) <= min(rank, len(A)):
        return _graded_directions(block)  # The singular values spread at least as far.
    # LAPACK is faster on a tall matrix.
    if A.shape[0] >= A.shape[1]:
        left, values, right = thin_svd(A)
    else:
        right, values, left = (m.T for m in thin_svd(A.T))
    left, values, right = left[:, :rank], values[:rank], right[:rank]
    if lengths.max() > GRADED * lengths.min() and values[0] > CONDITION * values[-1]:
        return _graded_directions(block)
    resolved = values > np.sqrt(np.einsum("kj,kj,j->k", right, right, block.noise**2))
    left = left[:, resolved]
    projections = product(y, left)
    least_rss = float(np.sum((y - product(left, projections)) ** 2))
    return values[resolved], right[resolved], projections, least_rss


def _graded_directions(block: Factor) -> tuple[Floats, Floats, Floats, float]:
    """The same for columns of very different lengths, each to its own precision.

    Pivoted QR settles the rank, and the Jacobi SVD of Drmac and Veselic (2008) finds even the
    least singular values of what is left to full relative accuracy.
    """
    rows, y, order = _pivoted_triangle(block)
    rank = len(rows)
    # Set the null space aside first: the SVD's own pivoting would spoil the zeros of aliases.
    row_space, triangle = qr(rows.T, mode="economic", check_finite=False)
    right, values, left = jacobi_svd(triangle)
    # A short direction has tiny parts along the long ones, which those multiply up. LAPACK gives
    # them only to within rounding of 1, but triangle' V = U diag(d) gives all their digits.
    right = np.tril(right) + np.triu(solve_triangular(triangle, left * values, trans=1), 1)
    right = product(row_space, right)[np.argsort(order)].T
    least_rss = float(np.sum(y[rank:] ** 2))
    return values, right, product(y[:rank], left), least_rss


def _pivoted_triangle(block: Factor) -> tuple[Floats, Floats, Indices]:
    """Pivoted QR: R without the rows that are only rounding, Q'y, and the order of the columns."""
    A, y, p = block.matrix[:, :-1], block.matrix[:, -1:], len(block.noise)
    if p <= min(block.room, len(A)):  # LAPACK's is quicker, if no column is near to being aliased.
        (reflectors, factors), rows, order = qr(A, mode="raw", pivoting=True, check_finite=False)
        inverse, failed = lapack.dtrtri(rows / block.noise[order])
        if not failed and lapack.dlange("F", inverse) * _CLEAR < 1:
            return rows, lapack.dormqr("L", "T", reflectors, factors, y, 1)[0][:, 0], order
    fit = Regression(block)
    fit.add_longest_first()
    return fit.work[: fit.size, :-1], fit.work[:, -1], fit.order
