"""Any D as a penalty, by dense linear algebra."""

import numpy as np
from scipy import linalg, sparse

from lars_path.linalg.factors import cholesky, solve_factored
from lars_path.runtime.blas import product
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.structured.faces import TOLERANCE, Escape, Faces, Iterate, States

MARGIN = 32 * EPS  # Rounding in one entry of a factor, generously.


class DenseFaces(Faces):
    """Any D, in units where b is multiplied by `scales` and each row has length 1."""

    is_local = False

    def __init__(self, matrix: sparse.csr_array, scales: Floats):
        require_room(matrix)
        self._matrix, self._scales, rows = matrix, scales, matrix.toarray() / scales
        self.lengths = lengths_of(rows)
        self.rows, self._rounding = rows / self.lengths[:, None], MARGIN * np.sqrt(len(scales))
        self._last = np.ones(len(rows), bool), np.eye(len(scales))

    @property
    def matrix(self) -> sparse.csr_array:
        """D in the user's units."""
        return self._matrix

    def require_determined(self, weights: Floats) -> None:
        """Their columns of D must be independent."""
        unseen = np.flatnonzero(weights == 0)
        if rank_of(self.matrix[:, unseen].toarray()) < len(unseen):
            raise ValueError(
                f"weights is 0 at {len(unseen)} points, and D does not determine all their values "
                "from the rest. Give more of them a weight."
            )

    def dimension(self, signs: States) -> int:
        """The size of the basis."""
        return self._null_space(signs).shape[1]

    def basis(self, signs: States) -> Floats:
        """The null space of the rows that are zero."""
        return self._null_space(signs) / self._scales[:, None]

    def fit(self, signs: States, y: Floats, weights: Floats, lam: float, noise: float) -> Iterate:
        """Solve the normal equations in the basis."""
        basis = self.basis(signs)
        side = product(weights * y - self.matrix.T @ (lam * signs), basis)
        coef = product(basis, solve_definite(product(basis.T * weights, basis), side))
        jumps, size = self.matrix @ coef, np.linalg.norm(coef * self._scales)
        rounding = self.lengths * (noise * self._scales.min() + self._rounding * size)
        return Iterate(coef, jumps * ((signs != 0) & (np.abs(jumps) > rounding)))

    def escape(self, signs: States, residual: Floats, lam: float) -> Escape:
        """Bring D'u nearest to the residual. What is left is the steepest direction of descent."""
        is_zero, limits = signs == 0, lam * self.lengths
        rows, null = self.rows[is_zero], self._null_space(signs)
        target = residual / self._scales - product(limits * signs, self.rows)
        target -= product(null, product(target, null))
        shares = np.where(is_zero, self._shares, signs)
        size = np.linalg.norm(target) + np.linalg.norm(limits * shares)
        dual = (limits * shares)[is_zero]
        direction, rates = _bounded_fit(rows, target, limits[is_zero], dual, self._rounding * size)
        shares[is_zero] = dual / limits[is_zero] if lam else 0.0
        self._shares, jumps = shares, np.zeros(len(signs))
        jumps[is_zero] = rates * self.lengths[is_zero]
        beyond = np.sum(direction**2) / (np.abs(jumps).sum() or np.inf)
        jumps *= beyond > TOLERANCE * lam
        return Escape(np.where(jumps != 0, -beyond, lam * (1 - np.abs(shares))), jumps)

    def _null_space(self, signs: States) -> Floats:
        is_open, null = self._last
        if not np.array_equal(signs != 0, is_open):
            q, r, _ = linalg.qr(self.rows[signs == 0].T, pivoting=True, check_finite=False)
            null = q[:, np.count_nonzero(np.abs(np.diag(r)) > self._rounding) :]
            self._last = signs != 0, null
        return null


def require_room(penalty: sparse.csr_array) -> None:
    """Refuse a problem whose dense factors would not fit in memory."""
    m, p = penalty.shape
    require_memory(
        8.0 * p * (10 * p + 3 * m),
        f"Dense algebra for a D of shape {m:,} x {p:,}",
        "lp.fused_lasso and lp.trend_filter without an X need memory only in proportion to y.",
    )


def rank_of(matrix: Floats) -> int:
    """The number of columns that are independent beyond rounding, whatever their units."""
    return len(independent(matrix.T / lengths_of(matrix.T)[:, None]))


def lengths_of(rows: Floats) -> Floats:
    """The rows' lengths, with the largest for a row of zeros."""
    lengths = np.hypot.reduce(rows, axis=1)
    return np.where(lengths > 0, lengths, lengths.max(initial=0) or 1.0)


def independent(rows: Floats) -> Indices:
    """A well-conditioned basis among rows of unit length."""
    if not len(rows):
        return np.zeros(0, dtype=np.intp)
    triangle, order = linalg.qr(rows.T, mode="r", pivoting=True, check_finite=False)
    rank = np.count_nonzero(np.abs(np.diag(triangle)) > MARGIN * np.sqrt(rows.shape[1]))
    return np.sort(order[:rank]).astype(np.intp)


def solve_definite(matrix: Floats, side: Floats) -> Floats:
    """Solve with a positive definite matrix, which is lost, or raise LinAlgError."""
    if not len(side):
        return side
    if (factor := cholesky(matrix)) is None:
        raise linalg.LinAlgError("The Hessian is not positive definite on a face.")
    return solve_factored(factor, side)


def _bounded_fit(
    rows: Floats, target: Floats, limits: Floats, dual: Floats, noise: float
) -> tuple[Floats, Floats]:
    """Minimise ``|target - dual @ rows|`` in place, within +-limits (Stark and Parker 1995).

    Returns what is left of the target, and its products with the rows that are held at a limit.
    """
    is_free = np.abs(dual) < limits
    for _ in range(100 + 20 * len(rows)):
        left, step = target - product(dual, rows), np.zeros(len(rows))
        if is_free.any():
            options = {"cond": 1e-13, "lapack_driver": "gelsy", "check_finite": False}
            step[is_free] = linalg.lstsq(rows[is_free].T, left, **options)[0]
        if (is_past := np.abs(dual + step) > limits).any():
            shares = (np.sign(step) * limits - dual)[is_past] / step[is_past]
            first = np.flatnonzero(is_past)[shares.argmin()]
            dual[:] = np.clip(dual + shares.min() * step, -limits, limits)
            dual[first], is_free[first] = np.sign(step[first]) * limits[first], False
            continue
        dual += step
        left = target - product(dual, rows)
        rates = product(rows, left)
        rates[is_free | (np.abs(rates) <= noise)] = 0.0
        if not (rates * dual < 0).any():
            return left, rates
        is_free[np.argmin(rates * np.sign(dual))] = True
    raise FloatingPointError(
        "The rows of D are too nearly dependent for double precision. Drop rows that nearly "
        "repeat others, or bring the columns of X to similar sizes (standardize=True)."
    )
