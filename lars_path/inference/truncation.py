"""The values of an estimate for which the lasso selects the same variables.

Let M be the selected columns, G their Gram matrix and H its inverse. Conditioning on all of y that
is independent of the least-squares coefficient j leaves a line (Lee, Sun, Sun and Taylor 2016):

    least_squares(t) = least_squares + t sigma H[j] / sqrt(H[j, j]),

where t counts standard errors from the observed estimate. The residual off M is the same all along
it. So the lasso selects M at t if the lasso on M alone keeps every variable, with signs for which
the other columns meet the KKT conditions. That small lasso is piecewise linear in t (Le Duy and
Takeuchi 2021). Solving it at one point gives the exact ends of that point's segment, and the gaps
between known segments are probed until none is left that could change the answer.
"""

from collections.abc import Iterator

import numpy as np

from lars_path.designs.base import PlainDesign
from lars_path.inference.engine import DEPENDENT, dependence_error, refit
from lars_path.inference.truncated_normal import confidence_shifts, log_tails
from lars_path.problems.records import Problem
from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats
from lars_path.solvers.homotopy import Rules
from lars_path.solvers.homotopy.many import Goal, solve_each

Span = tuple[float, float]

_TIE = 1e-12  # Relative differences below this are rounding.
_NEGLIGIBLE = -30.0  # The log of a share of a tail's mass that no result would show.


class SelectionEvent:
    """The lasso at `lam` selects the variables that are not zero in `coef`, its solution."""

    def __init__(self, problem: Problem, coef: Floats, lam: float, sigma: float):
        spec = problem.setup.spec
        self.columns = np.flatnonzero(coef)
        factor, self._inverse, self.estimates = refit(problem, self.columns)
        self.standard_errors = sigma * np.sqrt(self._inverse.diagonal())
        self._design = PlainDesign(factor)
        self._coef, self._sigma, self._positive = coef[self.columns], sigma, spec.positive
        self._goal = Goal(self._design, spec.penalty[self.columns], Rules(stop_lambda=lam))
        self._bounds = lam * self._goal.penalty
        self._has_sign = (self._bounds > 0) | spec.positive
        self._describe_inactive(problem, lam)

    def _describe_inactive(self, problem: Problem, lam: float) -> None:
        """Note how each other column's correlation depends on the signs, and its limit."""
        design, spec = problem.design, problem.setup.spec
        blocks = (self.columns[part] for part in design.column_slices(len(self.columns)))
        cross = np.vstack([design.correlate(design.columns(block).T) for block in blocks])
        self._regressions = product(self._inverse, cross)
        self._at_refit = problem.loss.correlations - product(self.estimates, cross)
        squares, bounds = design.squared_norms, lam * spec.penalty
        size = np.abs(self.estimates) @ np.sqrt(squares[self.columns])
        tolerance = _TIE * size * np.sqrt(squares)

        # A column that is tied and in the span of M could replace a selected one at no cost. That
        # is harmless if it is a copy or has no penalty, as the first in X is then always taken.
        in_span = np.einsum("ij,ij->j", cross, self._regressions) >= (1 - DEPENDENT**2) * squares
        cosines = np.square(cross / np.sqrt(squares[self.columns, None])).max(axis=0)
        is_copy = cosines >= (1 - DEPENDENT**2) * squares
        is_harmless = is_copy | ((spec.penalty == 0) & (not spec.positive))
        self._limits = bounds + np.where(in_span, -tolerance, tolerance)
        is_tied = in_span & self._violators(np.sign(self._coef))
        if (ambiguous := is_tied & ~is_harmless).any():
            raise dependence_error(problem, int(ambiguous.argmax()))
        self._limits[is_tied | (squares == 0)] = self._limits[self.columns] = np.inf

    def _violators(self, signs: Floats) -> np.ndarray:
        correlations = self._at_refit + product(self._bounds * signs, self._regressions)
        return (correlations if self._positive else np.abs(correlations)) > self._limits

    def given_signs(self, j: int) -> Floats:
        """The one piece of variable j's line on which the signs are those observed."""
        signs = np.sign(self._coef) * self._has_sign
        start, stop = _where_non_negative(signs * self._coef, signs * self._direction(j))
        return np.array([[start, stop]])

    def given_model(self, j: int, level: float | None = None) -> Floats:
        """Every piece of the line on which M is selected, or all that bear on this `level`."""
        pieces = self.given_signs(j)
        gaps = [] if self._positive else [(-np.inf, pieces[0, 0]), (pieces[0, 1], np.inf)]
        while gaps := self._worth_probing(gaps, pieces, j, level):
            found = list(self._probe(j, gaps))
            pieces = np.vstack([pieces, *(span for span, is_selected in found if is_selected)])
            gaps = [
                rest
                for (start, stop), (span, _) in zip(gaps, found, strict=True)
                for rest in ((start, span[0]), (span[1], stop))
            ]
        return pieces[np.argsort(pieces[:, 0])]

    def _worth_probing(
        self, gaps: list[Span], pieces: Floats, j: int, level: float | None
    ) -> list[Span]:
        """The gaps with mass beside the known pieces, for a mean of 0 or at an interval's end."""
        gaps = [(a, b) for a, b in gaps if a < b and b - a > _TIE * min(abs(a), abs(b))]
        if level is None or not gaps:
            return gaps
        shifts = (self.estimates[j] / self.standard_errors[j], *confidence_shifts(pieces, level))
        floors = np.array([log_tails(pieces, shift) for shift in shifts]) + _NEGLIGIBLE
        masses = np.array([[log_tails(np.array([gap]), s) for s in shifts] for gap in gaps])
        return [gap for gap, mass in zip(gaps, masses, strict=True) if (mass > floors).any()]

    def _probe(self, j: int, gaps: list[Span]) -> Iterator[tuple[Span, bool]]:
        """For each gap, a segment within it, and whether M is selected there."""
        points, direction = [_point_within(*gap) for gap in gaps], self._direction(j)
        fits = self.estimates + np.outer(points, direction)
        responses = self._design.fitted(fits, np.arange(len(direction)))
        coefs = solve_each(self._goal, responses)
        for gap, t, signs in zip(gaps, points, np.sign(coefs) * self._has_sign, strict=True):
            inactive = np.flatnonzero((signs == 0) & self._has_sign)
            start, stop = self._segment(direction, signs, inactive)
            # The segment holds its point even if rounding disagrees, so every gap shrinks.
            span = max(gap[0], min(start, t)), min(gap[1], max(stop, t))
            yield span, span[0] < span[1] and not (len(inactive) or self._violators(signs).any())

    def _segment(self, direction: Floats, signs: Floats, inactive: np.ndarray) -> Span:
        """Where the lasso on M has these signs: b = least_squares(t) - H c, with correlations c."""
        inverse, bounds = self._inverse, self._bounds
        coefs = np.column_stack([self.estimates - product(inverse, bounds * signs), direction])
        correlations = np.linalg.solve(inverse[np.ix_(inactive, inactive)], coefs[inactive])
        coefs -= product(inverse[:, inactive], correlations)
        # Each slack, and its rate of change, in units of sigma.
        norms = np.sqrt(self._design.squared_norms)[:, None]
        room = np.column_stack([bounds[inactive], np.zeros(len(inactive))])
        to_bounds = [(room + way * correlations) / norms[inactive] for way in (-1, 1)]
        slacks = np.vstack([signs[:, None] * coefs * norms, *to_bounds]) / self._sigma
        return _where_non_negative(slacks[:, 0], slacks[:, 1] * (np.abs(slacks[:, 1]) > _TIE))

    def _direction(self, j: int) -> Floats:
        """The change in the least-squares coefficients for each unit of t."""
        deviations = np.sqrt(self._inverse.diagonal())
        covariances = self._inverse[j] / deviations[j]
        return self._sigma * covariances * (np.abs(covariances) > 16 * EPS * deviations)


def _where_non_negative(values: Floats, rates: Floats) -> Span:
    """The span of t for which values + t rates >= 0, ignoring rates of 0."""
    rises, falls = rates > 0, rates < 0
    return (
        float((-values[rises] / rates[rises]).max(initial=-np.inf)),
        float((-values[falls] / rates[falls]).min(initial=np.inf)),
    )


def _point_within(start: float, stop: float) -> float:
    """The middle of a gap, or a point as far again beyond its near end if it is long."""
    if stop <= 0:
        return -_point_within(-stop, -start)
    return start + min((stop - start) / 2, 1 + start)
