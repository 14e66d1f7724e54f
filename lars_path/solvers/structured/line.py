"""Differences along a line, as a penalty: the chain for order 0, and discrete splines above."""

from abc import abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse

from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured import splines
from lars_path.solvers.structured.faces import TOLERANCE, Escape, Faces, Iterate, States
from lars_path.solvers.structured.graph import group_levels


def spacings_of(x: Floats, order: int) -> splines.Spacings:
    """The spacings that turn differences into derivatives, from the highest to the first."""
    return tuple((x[j:] - x[:-j]) / j for j in range(order, 0, -1))


def difference_matrix(x: Floats, order: int) -> sparse.csr_array:
    """D, the changes in the derivative of this order. Unit spacing gives plain differences."""
    matrix = sparse.eye_array(len(x), format="csr")
    for spacing in reversed(spacings_of(x, order)):
        matrix = sparse.diags_array(1 / spacing) @ (matrix[1:] - matrix[:-1])
    return sparse.csr_array(matrix[1:] - matrix[:-1])


class LineFaces(Faces):
    """Rising positions. The rows of D are independent, so u is unique."""

    def __init__(self, x: Floats, order: int):
        self.x, self.order, self.spacings = x, order, spacings_of(x, order)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The differences."""
        return difference_matrix(self.x, self.order)

    def require_determined(self, weights: Floats) -> None:
        """The points with weight must determine a polynomial."""
        if (count := np.count_nonzero(weights)) <= self.order:
            raise ValueError(
                f"order={self.order} needs at least {self.order + 1} distinct positions with "
                f"weight, but there are {count}. Use a lower order."
            )

    def dimension(self, signs: States) -> int:
        """A polynomial, and one more for each break."""
        return self.order + 1 + int(np.count_nonzero(signs))

    def dual(self, signs: States, residual: Floats, lam: float) -> Floats:
        """Plain running sums, which owe nothing to the signs or to any solver."""
        dual = -np.cumsum(residual)[:-1]
        for spacing in reversed(self.spacings):
            dual = -np.cumsum(spacing * dual)[:-1]
        return dual

    def escape(self, signs: States, residual: Floats, lam: float) -> Escape:
        """Open one row in each run that is past its bound: the worst, or the last that ties."""
        dual = self._local_dual(signs, residual, lam)
        slacks, jumps = lam - np.abs(dual), np.zeros(len(dual))
        if not len(rows := np.flatnonzero(slacks < -TOLERANCE * lam)):
            return Escape(slacks, jumps)
        sides = np.sign(dual[rows])
        is_first = (np.diff(rows, prepend=-2) > 1) | (np.diff(sides, prepend=0) != 0)
        runs = np.cumsum(is_first) - 1
        is_worst = slacks[rows] == np.minimum.reduceat(slacks[rows], np.flatnonzero(is_first))[runs]
        last = np.flatnonzero(is_worst)[np.diff(runs[is_worst], append=-1) != 0]
        jumps[rows[last]] = sides[last]
        return Escape(slacks, jumps)

    @abstractmethod
    def _local_dual(self, signs: States, residual: Floats, lam: float) -> Floats:
        """Running sums that start afresh at each break, so that rounding stays in its piece."""


class ChainFaces(LineFaces):
    """Order 0, whose pieces are runs with one level."""

    def basis(self, signs: States) -> sparse.csr_array:
        """The indicators of the runs."""
        return sparse.eye_array(self.dimension(signs), format="csr")[_runs(signs)]

    def fit(self, signs: States, y: Floats, weights: Floats, lam: float, noise: float) -> Iterate:
        """Give each run its level."""
        subgradient = -np.diff(lam * signs, prepend=0.0, append=0.0)
        coef = group_levels(_runs(signs), y, weights, subgradient)
        steps = np.diff(coef)
        return Iterate(coef, steps * (np.abs(steps) > noise))

    def _local_dual(self, signs: States, residual: Floats, lam: float) -> Floats:
        sums, breaks = self.dual(signs, residual, lam), np.flatnonzero(signs)
        drift = np.append(0.0, sums[breaks] - lam * signs[breaks])[np.cumsum(signs != 0)]
        return np.where(signs == 0, sums - drift, lam * signs)


def _runs(signs: States) -> Indices:
    return np.cumulative_sum(signs != 0, include_initial=True)


class SplineFaces(LineFaces):
    """Order 1 or more, in O(n)."""

    def basis(self, signs: States) -> sparse.csr_array:
        """The B-splines."""
        n, width = len(self.x), self.order + 1
        space = self._fit(signs, np.zeros(n), np.ones(n))[1]
        columns = space.piece[:, None] + np.arange(width)
        entries = space.basis[-1].ravel(), columns.ravel(), width * np.arange(n + 1)
        return sparse.csr_array(entries, shape=(n, self.dimension(signs)))

    def fit(self, signs: States, y: Floats, weights: Floats, lam: float, noise: float) -> Iterate:
        """Fit a spline."""
        coef, space = self._fit(signs, y, weights, lam, noise)
        found, noises = space.work[[splines.JUMP, splines.BOUND], : space.piece[-1]]
        jumps = np.zeros(len(signs))
        jumps[signs != 0] = found * (np.abs(found) > noises)
        return Iterate(coef, jumps)

    def derivatives(self, signs: States, values: Floats) -> Floats:
        """The discrete derivatives of a spline: a row for each order from 1, padded with zeros.

        They come from its B-splines. Differences of the values would be rounding alone where
        positions nearly coincide.
        """
        n = len(values)
        space = self._fit(signs, values - values[0], np.ones(n))[1]
        coef = space.work[splines.COEF, : self.dimension(signs)]
        derivatives = np.zeros((self.order, n))
        for j in range(1, self.order + 1):
            degree = self.order - j
            coef = np.diff(coef) / space.areas[degree, : len(coef) - 1]
            local = coef[space.piece[: n - j, None] + np.arange(degree + 1)]
            derivatives[j - 1, : n - j] = np.vecdot(local, space.basis[degree, :-j, : degree + 1])
        return derivatives

    def _local_dual(self, signs: States, residual: Floats, lam: float) -> Floats:
        dual, space = residual.copy(), splines.new_space(len(self.x), self.order)
        splines.dual(self.spacings, signs, lam, space, dual)
        return dual[: len(signs)]

    def _fit(
        self, signs: States, y: Floats, weights: Floats, lam: float = 0.0, noise: float = 0.0
    ) -> tuple[Floats, splines.Space]:
        coef, space = np.empty(len(y)), splines.new_space(len(y), self.order)
        splines.fit(self.spacings, signs, y, weights, lam, noise, space, coef)
        return coef, space


def extend(x: Floats, values: Floats, derivatives: Floats, new: Floats) -> Floats:
    """Evaluate a discrete spline at new positions.

    Each takes the polynomial through the next x and the `order` before that (Tibshirani 2020), in
    Newton's form. With order 0 a value holds until the next x.
    """
    if not (order := len(derivatives)):
        return values[np.maximum(np.searchsorted(x, new, side="right") - 1, 0)]
    following = np.minimum(np.searchsorted(x, new), len(x) - 1)
    last, total = np.maximum(following, order), np.zeros(len(new))
    for j in range(order, 0, -1):
        total = (derivatives[j - 1, last - j] + total) * (new - x[last - j + 1]) / j
    return np.where(x[following] == new, values[following], values[last] + total)
