"""Two kinds of linear algebra that work on the columns themselves, where a tableau cannot serve.

Each keeps a factorisation for the active set, and computes the whole target from it after a pivot.
"""

from typing import Protocol

import numpy as np
from scipy.linalg import blas, lapack, qr

from lars_path.linalg.orthogonal import OrthogonalBasis
from lars_path.runtime.blas import product
from lars_path.runtime.compile import lean_kernel, summing_kernel
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import EPS, Floats, Indices, Mask

_MAX_REFINEMENTS = 4
_ROUNDING = 2 * EPS  # That of y - Z b, relative to |y| + sum |b_j| |z_j|.


class Factored(Protocol):
    """What the walk asks of a factorisation. state.py has the notation."""

    def add(self, j: int) -> bool:
        """Make variable j active, unless the active ones span it."""

    def remove(self, j: int) -> None:
        """Make variable j inactive."""

    def target(self, coefs: Floats) -> Floats | None:
        """The state's TARGET from these coefficients, or None if it cannot be had accurately."""

    def diagonal(self, index: Indices) -> Floats:
        """The tableau's diagonal for some inactive variables."""


class ColumnQR:
    """QR of the active columns, with rows appended for any ridge. It bears any conditioning."""

    def __init__(self, columns: Floats, response: Floats, ridge: Floats, active: Mask):
        if ridge.any():
            require_memory(
                4 * 8.0 * len(ridge) ** 2, "An elastic net with so small an l2", "Use a larger l2."
            )
            columns = np.vstack([columns, np.diag(np.sqrt(ridge))])
            response = np.pad(response, (0, len(ridge)))
        self._columns, self._response = columns, response
        self._basis = OrthogonalBasis(columns, np.flatnonzero(active))
        self.add, self.remove = self._basis.add, self._basis.remove

    def target(self, coefs: Floats) -> Floats:
        """Fit what is left by the inactive coefficients, which stagewise holds away from zero."""
        is_held = coefs != 0
        is_held[self._basis.members] = False
        response = self._response - product(self._columns[:, is_held], coefs[is_held])
        fit, residual = self._basis.fit(response)
        target = product(residual, self._columns)
        target[self._basis.members] = fit
        return target

    def diagonal(self, index: Indices) -> Floats:
        """The squared distances from the span of the active columns."""
        return np.square(self._basis.split(self._columns[:, index])[1]).sum(axis=0)


class RowCholesky:
    """For an elastic net with many more active variables than rows: O(n p) a pivot, not O(p^2).

    With D the ridge of the active variables A, the target's residual r and coefficients are

        (I + Z_A D^-1 Z_A') r = y,    b_A = D^-1 Z_A' r,

    and a pivot changes that n x n matrix, R'R, by a term of rank one. Active variables F without
    a ridge are fitted first, by least squares of R^-T y on R^-T Z_F. Dividing by a small D
    magnifies errors, so the solution is refined until y = Z b + r holds to rounding.
    """

    def __init__(self, columns: Floats, response: Floats, ridge: Floats, active: Mask):
        self._columns = np.ascontiguousarray(columns.T)  # One in each row.
        self._response = response
        self._ridge, self._active_norms = ridge, np.linalg.norm(self._columns, axis=1) * active
        self._weights = active / np.where(ridge > 0, ridge, np.inf)  # D^-1, and 0 off A.
        self._free = np.flatnonzero(active & (ridge == 0))
        self._factorise()

    def add(self, j: int) -> bool:
        """Make variable j active."""
        if self._ridge[j]:
            self._weights[j] = 1 / self._ridge[j]
            _update(self._lower.T, self._columns[j] * np.sqrt(self._weights[j]), 1.0)
        elif len(self._free) < len(self._response):
            self._free = np.append(self._free, j)
        else:
            return False
        self._active_norms[j] = blas.dnrm2(self._columns[j])
        return True

    def remove(self, j: int) -> None:
        """Make variable j inactive."""
        _update(self._lower.T, self._columns[j] * np.sqrt(self._weights[j]), -1.0)
        self._weights[j] = self._active_norms[j] = 0.0
        self._free = self._free[self._free != j]

    def target(self, coefs: Floats) -> Floats | None:
        """Solve, on a new factor if updates have spoiled this one. No coefficient may be held."""
        if (target := self._refined_target()) is not None:
            return target
        self._factorise()
        return self._refined_target()

    def diagonal(self, index: Indices) -> Floats:
        """The ridge, and what the active variables leave of each column."""
        return self._ridge[index] + np.square(self._whiten(self._columns[index].T)[1]).sum(axis=0)

    def _factorise(self) -> None:
        n, active = len(self._response), np.flatnonzero(self._weights)
        rows = np.vstack([self._columns[active] * np.sqrt(self._weights[active, None]), np.eye(n)])
        self._lower = np.asfortranarray(qr(rows, mode="raw", check_finite=False)[1].T)  # R'

    def _whiten(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Regress R^-T v on R^-T Z_F: the coefficients, and the residual."""
        whitened = lapack.dtrtrs(self._lower, vectors, lower=True)[0]
        if not self._free.size:
            return whitened[:0], whitened
        free = lapack.dtrtrs(self._lower, self._columns[self._free].T, lower=True)[0]
        return OrthogonalBasis(free, np.arange(len(self._free))).fit(whitened)

    def _refined_target(self) -> Floats | None:
        target, misfit = np.zeros(len(self._ridge)), self._response.copy()  # y - Z b - r
        free, response_norm = self._free, blas.dnrm2(misfit)
        for _ in range(_MAX_REFINEMENTS):
            change, whitened = self._whiten(misfit)
            residual = lapack.dtrtrs(self._lower, whitened, lower=True, trans=1)[0]
            misfit -= residual + product(change, self._columns[free])
            free_coefs = target[free] + change
            _add_correction(self._columns, self._weights, residual, target, misfit)
            target[free] = free_coefs
            size = blas.dasum(target * self._active_norms)
            if blas.dnrm2(misfit) <= _ROUNDING * (response_norm + size):
                return target
        return None


@summing_kernel
def _add_correction(
    columns: Floats, weights: Floats, residual: Floats, target: Floats, misfit: Floats
) -> None:
    """Add the correlations and coefficients that `residual` implies, in one pass over Z."""
    for j in range(len(columns)):
        change = 0.0
        for i in range(len(residual)):
            change += columns[j, i] * residual[i]
        if weights[j]:
            change *= weights[j]
            for i in range(len(residual)):
                misfit[i] -= change * columns[j, i]
        target[j] += change


@lean_kernel
def _update(upper: Floats, term: Floats, sign: float) -> None:
    """Add sign * term term' to R'R, by plane or hyperbolic rotations. A failure leaves NaN."""
    for k in range(len(term)):
        root = np.sqrt(upper[k, k] ** 2 + sign * term[k] ** 2)
        cosine, sine = upper[k, k] / root, term[k] / root
        for i in range(np.uintp(k), np.uintp(len(term))):
            old = upper[k, i]
            upper[k, i] = cosine * old + sign * sine * term[i]
            term[i] = cosine * term[i] - sine * old
