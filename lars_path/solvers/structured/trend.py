"""The trend filter's linear algebra (Kim, Koh, Boyd and Gorinevsky 2009; Tibshirani 2014)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.structured.dual_path import Aims, Algebra
from lars_path.solvers.structured.events import FREE, TIE, States
from lars_path.solvers.structured.splines import COEF, Spacings, aim_spline, fit_spline, new_space

_NEGLIGIBLE = 1e-9  # Noise in u below this share of lambda needs no second look.
_UNITS = (0.7, 1.1, 1.3)  # Not powers of 2, so each rounds in its own way.
_MARGIN = 32
_WEAKEST = 1e-4  # Weaker directions would give the polynomial large terms that cancel.


def spacings_of(x: Floats, order: int) -> Spacings:
    """The spacings that turn differences into derivatives, from the highest to the first."""
    return tuple((x[j:] - x[:-j]) / j for j in range(order, 0, -1))


def difference_matrix(x: Floats, order: int) -> sparse.csr_array:
    """D, the changes in the derivative of this order. Unit spacing gives plain differences."""
    matrix = sparse.eye_array(len(x), format="csr")
    for spacing in reversed(spacings_of(x, order)):
        matrix = sparse.diags_array(1 / spacing) @ (matrix[1:] - matrix[:-1])
    return sparse.csr_array(matrix[1:] - matrix[:-1])


def running_dual(spacings: Spacings, residual: Floats) -> Floats:
    """The only u with ``D'u = residual``, by running sums that owe nothing to any solver."""
    dual = -np.cumsum(residual)[:-1]
    for spacing in reversed(spacings):
        dual = -np.cumsum(spacing * dual)[:-1]
    return dual


def derivatives_of(x: Floats, values: Floats, order: int, signs: States) -> Floats:
    """The discrete derivatives of a spline, with a row for each order from 1, padded with zeros.

    They come from its B-splines. Differences of the values would be rounding alone where
    positions nearly coincide.
    """
    n, derivatives = len(x), np.zeros((order, len(x)))
    if not order:
        return derivatives
    space, spacings = new_space(n, order), spacings_of(x.astype(float), order)
    rest, signs = values - values[0], np.array(signs, np.int8)
    breaks = fit_spline(spacings, rest, np.ones(n), signs, 0.0, space, np.empty(n))
    coef = space.work[COEF, : breaks + order + 1]
    for j in range(1, order + 1):
        degree = order - j
        coef = np.diff(coef) / space.areas[degree, : len(coef) - 1]
        local = coef[space.piece[: n - j, None] + np.arange(degree + 1)]
        derivatives[j - 1, : n - j] = np.sum(local * space.basis[degree, : n - j, : degree + 1], 1)
    return derivatives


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


@dataclass(frozen=True)
class TrendSolutions:
    """Solves at any lambda in O(n). The fit is `baseline`, a polynomial, plus that of `rest`."""

    spacings: Spacings
    baseline: Floats
    rest: Floats
    weights: Floats

    @classmethod
    def of(cls, x: Floats, y: Floats, weights: Floats, order: int) -> TrendSolutions:
        """The polynomial is never penalised. Without it, rounding is relative to what is left."""
        baseline = _polynomial_near(x, y, weights > 0, order)
        rest = np.where(weights > 0, y - baseline, 0.0)
        if np.abs(rest).max() <= 2 * _rounding_in(y, weights):  # y is a polynomial.
            rest[:] = 0.0
        return cls(spacings_of(x, order), baseline, rest, weights)

    def coef(self, signs: States, lam: float) -> Floats:
        """The fit at `lam`, where D b has `signs`."""
        fit, space = np.empty(len(self.rest)), new_space(len(self.rest), len(self.spacings))
        fit_spline(self.spacings, self.rest, self.weights, signs, lam, space, fit)
        return self.baseline + fit

    def dual(self, signs: States, residual: Floats, lam: float) -> Floats:
        """The only u there can be."""
        return running_dual(self.spacings, residual)


class TrendAlgebra(Algebra):
    """The `Algebra` of a trend filter of order 1 or more. Its rows are always independent."""

    def __init__(self, x: Floats, y: Floats, weights: Floats, order: int):
        self.size, n_rows = len(y), len(y) - order - 1
        self.states = np.zeros(n_rows, dtype=np.int8)
        self._problem = TrendSolutions.of(x, y, weights, order)
        size, rounding = np.abs(self._problem.rest).max(), _rounding_in(y, weights)
        self._resolution = float(8 * EPS * size + min(rounding, TIE * size))
        self._space = new_space(len(y), order)
        self._targets, self._noises, self._spare = np.zeros((3, len(y)))
        self._aims = Aims(np.arange(n_rows), self._targets[:n_rows], self._noises[:n_rows])
        self._errors = np.random.default_rng(0).standard_normal((len(_UNITS), len(y)))

    def aims(self) -> Aims:
        """The targets of all rows."""
        return self._aim(0.0)

    def pivot(self, row: int, state: int, lam: float) -> Aims:
        """Add or remove a break. Every target changes."""
        self.states[row] = state
        return self._aim(lam)

    def solutions(self) -> TrendSolutions:
        """What answers queries: the problem itself, since the signs determine the fit."""
        return self._problem

    def nullity(self, zero: Indices) -> int:
        """The nullity of some rows of D."""
        return self.size - len(zero)

    def _aim(self, lam: float) -> Aims:
        problem = self._problem
        worst = self._solve(problem.spacings, problem.rest, self._targets, self._noises)
        if worst > _NEGLIGIBLE * lam:
            np.minimum(self._aims.noises, self._measure_noise(), out=self._aims.noises)
        return self._aims

    def _solve(self, spacings: Spacings, y: Floats, targets: Floats, noises: Floats) -> float:
        weights, resolution = self._problem.weights, self._resolution
        return aim_spline(
            spacings, y, weights, self.states, resolution, self._space, targets, noises
        )

    def _measure_noise(self) -> Floats:
        """See how far the targets move when the last digits of y and the units change.

        The kernel's bound on rounding is cheap, but far too high beside a wide gap in x, where
        it would hide real events.
        """
        problem, targets = self._problem, self._aims.targets
        moved, other = np.zeros(len(targets)), np.empty(self.size)
        powers = np.where(self.states == FREE, 1, -1) * len(problem.spacings) + 1.0
        for unit, errors in zip(_UNITS, self._errors, strict=True):
            spacings = tuple(unit * spacing for spacing in problem.spacings)
            y = unit * (problem.rest + self._resolution * errors)
            self._solve(spacings, y, other, self._spare)
            moved = np.maximum(moved, np.abs(other[: len(targets)] / unit**powers - targets))
        return _MARGIN * (moved + EPS * np.abs(targets))


def _rounding_in(y: Floats, weights: Floats) -> float:
    return float(8 * EPS * np.abs(y[weights > 0]).max())


def _polynomial_near(x: Floats, y: Floats, seen: Mask, order: int) -> Floats:
    """A polynomial close to y. If y is one, they agree to the last digits however long it is."""
    powers = np.vander(2 * (x - x[0]) / (x[-1] - x[0]) - 1, order + 1)
    inverse = np.linalg.pinv(powers[seen], _WEAKEST)
    coef = inverse @ y[seen]
    coef += inverse @ (y - powers @ coef)[seen]
    return powers @ coef
