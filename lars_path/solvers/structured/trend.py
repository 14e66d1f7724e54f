"""The trend filter's linear algebra (Kim, Koh, Boyd and Gorinevsky 2009; Tibshirani 2014)."""

import numpy as np

from lars_path.runtime.types import EPS, Floats
from lars_path.solvers.structured import splines
from lars_path.solvers.structured.dual_path import Aims, Algebra
from lars_path.solvers.structured.events import FREE, TIE
from lars_path.solvers.structured.knots import SignalSolutions
from lars_path.solvers.structured.line import SplineFaces

_NEGLIGIBLE = 1e-9  # Noise in u below this share of lambda needs no second look.
_UNITS = (0.7, 1.1, 1.3)  # Not powers of 2, so each rounds in its own way.
_MARGIN = 32
_WEAKEST = 1e-4  # Weaker directions would give the polynomial large terms that cancel.


def trend_solutions(faces: SplineFaces, y: Floats, weights: Floats) -> SignalSolutions:
    """Set aside a polynomial near y. It is not penalised, and rounding is relative to the rest.

    If y is one, they agree to the last digits however long it is.
    """
    x, seen = faces.x, weights > 0
    powers = np.vander(2 * (x - x[0]) / (x[-1] - x[0]) - 1, faces.order + 1)
    inverse = np.linalg.pinv(powers[seen], _WEAKEST)
    coef = inverse @ y[seen]
    baseline = powers @ (coef + inverse @ (y - powers @ coef)[seen])
    rest = np.where(seen, y - baseline, 0.0)
    if np.abs(rest).max() <= 2 * _rounding_in(y, weights):
        rest[:] = 0.0
    return SignalSolutions(faces, rest, weights, baseline)


class TrendAlgebra(Algebra):
    """The `Algebra` of a trend filter of order 1 or more. Its rows are always independent."""

    def __init__(self, faces: SplineFaces, y: Floats, weights: Floats):
        self.faces, self.states = faces, np.zeros(len(y) - faces.order - 1, dtype=np.int8)
        self._rest, self._weights = trend_solutions(faces, y, weights).y, weights
        size, rounding = np.abs(self._rest).max(), _rounding_in(y, weights)
        self._resolution = float(8 * EPS * size + min(rounding, TIE * size))
        self._spacings, self._space = faces.spacings, splines.new_space(len(y), faces.order)
        self._rows = np.arange(len(self.states))
        self._errors = np.random.default_rng(0).standard_normal((len(_UNITS), len(y)))

    def aims(self) -> Aims:
        """The targets of all rows."""
        return self._aim(0.0)

    def pivot(self, row: int, state: int, lam: float) -> Aims:
        """Add or remove a break. Every target changes."""
        self.states[row] = state
        return self._aim(lam)

    def _aim(self, lam: float) -> Aims:
        targets, noises, worst = self._solve(self._spacings, self._rest)
        if worst > _NEGLIGIBLE * lam:
            noises = np.minimum(noises, self._measure_noise(targets))
        return Aims(self._rows, targets, noises)

    def _solve(self, spacings: splines.Spacings, y: Floats) -> tuple[Floats, Floats, float]:
        targets, noises = np.empty(len(y)), np.empty(len(self.states))
        data = spacings, self.states, y, self._weights, self._resolution
        worst = splines.aim(*data, self._space, targets, noises)
        return targets[: len(noises)], noises, worst

    def _measure_noise(self, targets: Floats) -> Floats:
        """See how far the targets move when the last digits of y and the units change.

        The kernel's bound on rounding is cheap, but far too high beside a wide gap in x, where
        it would hide real events.
        """
        moved = np.zeros(len(targets))
        powers = np.where(self.states == FREE, 1, -1) * len(self._spacings) + 1.0
        for unit, errors in zip(_UNITS, self._errors, strict=True):
            spacings = tuple(unit * spacing for spacing in self._spacings)
            other = self._solve(spacings, unit * (self._rest + self._resolution * errors))[0]
            moved = np.maximum(moved, np.abs(other / unit**powers - targets))
        return _MARGIN * (moved + EPS * np.abs(targets))


def _rounding_in(y: Floats, weights: Floats) -> float:
    return float(8 * EPS * np.abs(y[weights > 0]).max())
