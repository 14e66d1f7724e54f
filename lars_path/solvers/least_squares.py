"""Least squares on a changing set of columns, by orthogonal transformations alone.

Rotating the rows of the data changes no fit, and never squares the condition number.

A column j is aliased when what is left of it, after regression on the active columns with
coefficients c, is no longer than the rounding in that difference:
hypot(noise[j], |c * noise[active]|).
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, qr, qr_delete, solve_triangular

from lars_path.runtime.types import Floats, Indices

_CANCELLED = 1e-3  # A downdated variance that falls by this much is computed afresh.


class Factor(NamedTuple):
    """A regression problem, and how finely its data are known."""

    matrix: Floats  # Any F with F'F = [Z y]'[Z y], the data themselves included.
    noise: Floats  # The length of the rounding error that each column of Z may carry.
    room: int  # The rank at which Z fits every response: the rows, less one for an intercept.


class Solution(NamedTuple):
    """The least-squares fit on some columns."""

    columns: Indices
    coefficients: Floats
    rss: float


def squared_lengths(columns: Floats) -> Floats:
    """The sum of squares of each column."""
    return np.einsum("ij,ij->j", columns, columns)


class Regression:
    """The regression of the factor's last column on its active columns, at first none.

    `work` is the factor with its rows rotated and its columns put in `order`, such that the
    `size` active columns come first and form an upper triangle T. The rows below T hold what
    the active columns leave unexplained of all the others.
    """

    def __init__(self, factor: Factor):
        self.work = np.array(factor.matrix, order="F")
        self.noise, self.room = factor.noise, factor.room
        self.order = np.arange(len(self.noise))
        self.size = 0
        self.variances = np.empty(0)  # The diagonal of the inverse of T'T.
        self._peaks = np.empty(0)

    @property
    def active(self) -> Indices:
        """The columns in the model."""
        return self.order[: self.size].copy()

    @property
    def inactive(self) -> Indices:
        """The columns outside it."""
        return self.order[self.size :].copy()

    @property
    def remainders(self) -> Floats:
        """A view of the unexplained parts of the inactive columns."""
        return self.work[self.size :, self.size : -1]

    @property
    def residual(self) -> Floats:
        """A view of the unexplained part of the response."""
        return self.work[self.size :, -1]

    @property
    def rss(self) -> float:
        """The residual sum of squares."""
        return float(np.square(self.residual).sum()) if self.size < self.room else 0.0

    def coefficients(self) -> Floats:
        """The coefficients of the active columns."""
        return self.solve(self.work[: self.size, -1])

    def solution(self) -> Solution:
        """The present fit."""
        return Solution(self.active, self.coefficients(), self.rss)

    def solve(self, right: Floats, transposed: bool = False) -> Floats:
        """Solve T x = right, or T'x = right."""
        if right.size == 0:
            return np.zeros(right.shape)
        return lapack.dtrtrs(self.work[:, : self.size], right, trans=transposed)[0]

    def rounding(self, coefficients: Floats, own_noise: Floats | float) -> Floats:
        """The rounding in what is left of columns that have these coefficients."""
        return np.hypot(
            own_noise, np.linalg.norm(coefficients.T * self.noise[self.active], axis=-1)
        )

    def add(self, column: int) -> bool:
        """Make a column active, unless it is aliased. Return whether it was added."""
        if self.size >= self.room:
            return False
        k, place = self.size, self._place(column)
        on_active = self.solve(self.work[:k, place])
        length = np.linalg.norm(self.work[k:, place])
        if length <= self.rounding(on_active, self.noise[column]):
            return False
        self.work[:, [k, place]] = self.work[:, [place, k]]
        self.order[[k, place]] = self.order[[place, k]]
        self._reflect()
        self.variances = np.append(self.variances + (on_active / length) ** 2, length**-2)
        self._peaks = np.maximum(np.append(self._peaks, 0), self.variances)
        self.size += 1
        return True

    def add_all(self, columns: Iterable[int]) -> None:
        """Add the columns in turn, so that of a dependent set the last is left out."""
        for column in columns:
            self.add(column)

    def add_longest_first(self) -> None:
        """Add columns until all the rest are aliased, and clear the rounding left of those.

        This is QR with column pivoting. The active rows of `work` then hold every column, and
        the rounding in a long column cannot pass for the substance of a short one.
        """
        while self.remainders.size and self.size < self.room:
            remainders, inactive = self.remainders, self.inactive
            lengths = np.sqrt(squared_lengths(remainders))
            lengths[lengths <= self.noise[inactive]] = 0
            remainders[:, lengths == 0] = 0
            for place in np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]:
                if self.add(inactive[place]):
                    break
                remainders[:, place] = 0
            else:
                return

    def gains(self) -> Floats:
        """The fall in the RSS from adding each inactive column; -inf where nothing is left."""
        squares = squared_lengths(self.remainders)
        products = np.einsum("i,ij->j", self.residual, self.remainders)
        usable = squares > self.noise[self.inactive] ** 2
        return np.divide(products**2, squares, out=np.full(len(squares), -np.inf), where=usable)

    def losses(self) -> Floats:
        """The rise in the RSS from dropping each active column."""
        return self.coefficients() ** 2 / self.variances

    def drop(self, column: int) -> None:
        """Make an active column inactive."""
        k, place = self.size, self._place(column)
        covariances = self.solve(self.solve(np.eye(1, k, place)[0], transposed=True))
        self.variances = np.delete(self.variances - covariances**2 / covariances[place], place)
        self._peaks = np.delete(self._peaks, place)
        # Copy the column to just behind the active ones; deleting the original restores T.
        rows = np.insert(self.work[place:k, place:], k - place, self.work[place:k, place], axis=1)
        self.work[:place, place:k] = np.roll(self.work[:place, place:k], -1, axis=1)
        self.work[place:k, place:] = qr_delete(np.eye(k - place), rows, 0, which="col")[1]
        self.order[place:k] = np.roll(self.order[place:k], -1)
        self.size -= 1
        if np.any(self.variances < _CANCELLED * self._peaks):
            self.variances = self._peaks = squared_lengths(self.solve(np.eye(self.size)).T)

    def _place(self, column: int) -> int:
        return int(np.argmax(self.order == column))

    def _reflect(self) -> None:
        """Clear the first inactive column below the diagonal, by one Householder reflection."""
        k, work = self.size, self.work
        if not work[k + 1 :, k].any():
            return
        diagonal, tail, tau = lapack.dlarfg(len(work) - k, work[k, k], work[k + 1 :, k])
        normal = np.concatenate([np.zeros(k), [1.0], tail])
        rest = work[:, k + 1 :]
        lapack.dlarf(normal, tau, rest, np.empty(rest.shape[1]), overwrite_c=True)
        work[k, k], work[k + 1 :, k] = diagonal, 0.0


def solve_subset(factor: Factor, columns: Indices) -> Solution:
    """Fit columns of which none is aliased, by one QR factorisation."""
    size = len(columns)
    triangle = qr(factor.matrix[:, np.append(columns, -1)], mode="r", check_finite=False)[0]
    coefficients = solve_triangular(triangle[:size, :size], triangle[:size, size])
    rss = np.square(triangle[size:, size]).sum() if size < factor.room else 0.0
    return Solution(columns, coefficients, float(rss))


def inflation_factors(factor: Factor) -> Floats:
    """1 / (1 - R2) of each column on all the others; inf where they determine it."""
    fit, noise = Regression(factor), factor.noise
    fit.add_all(range(len(noise)))
    aliases = fit.solve(fit.work[: fit.size, fit.size : -1])
    # Without active column i, an aliased column would keep a part of this length.
    needed = np.abs(aliases) / np.sqrt(fit.variances)[:, None]
    involved = np.any(needed > fit.rounding(aliases, noise[fit.inactive]), axis=1)
    factors = np.full(len(noise), np.inf)
    finite = fit.active[~involved]
    factors[finite] = squared_lengths(factor.matrix[:, finite]) * fit.variances[~involved]
    return factors
