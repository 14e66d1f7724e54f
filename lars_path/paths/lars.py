"""The paths that the homotopy engine traces: the lasso and its least-angle relatives."""

from functools import cached_property
from typing import Any

import numpy as np

from lars_path.designs.squared_error import SquaredError
from lars_path.paths.frozen import read_only
from lars_path.paths.linear import LinearPath
from lars_path.paths.relaxed import RelaxedPath
from lars_path.problems.prepare import prepare_again
from lars_path.problems.records import Problem
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.homotopy import Knots, Rules
from lars_path.solvers.homotopy.optimality import worst_violation
from lars_path.solvers.refit import gram_rounding

# Below this share of y'y, the RSS is taken from the residual and not by subtraction.
_CANCELS = 1e-4


class LarsPath(LinearPath):
    """Every knot of a lasso, least-angle, stagewise or stepwise path. See `Path` for queries."""

    def __init__(self, title: str, problem: Problem, rules: Rules, knots: Knots):
        _, loss, setup = problem
        super().__init__(title, setup, knots.used, knots.stopped_by)
        self._rules, self._traced = rules, knots
        # The used columns, for refits and exact sums of squares once the user's X is gone.
        self._core: SquaredError = loss.restrict(knots.used, accurate=knots.ill_conditioned)
        self._last_rss = setup.total_squares - sum(knots.gains.tolist())  # Quicker for a few.
        if self._last_rss < _CANCELS * setup.total_squares:
            self._measure_near_exact_fit(loss)

    def _measure_near_exact_fit(self, loss: SquaredError) -> None:
        """Take the last RSS from the residual, and keep rows if a Gram matrix would blur it."""
        knots, coefs = self._traced, self._traced.coefs[-1:]
        source = self._core if knots.ill_conditioned else loss
        columns = np.arange(len(knots.used)) if knots.ill_conditioned else knots.used
        rss = np.square(source.residuals(coefs, columns)).sum() + self._ridge_terms(coefs)[0]
        rounding = gram_rounding(source, coefs, columns)[0]
        if not loss.design.has_accurate_rows:  # No rows were ever seen.
            rss = rss if rss > rounding else 0.0
        elif rss < 1e4 * rounding and not self._core.design.has_rows:
            self._core = loss.restrict(knots.used, accurate=True)
        self._last_rss = rss

    @cached_property
    def lambdas(self) -> Floats:
        """The penalty at each knot: strictly decreasing to 0, except on a stepwise path."""
        return read_only(self._traced.lambdas / self._setup.units.l1)

    @cached_property
    def df(self) -> Floats:
        """The number of non-zero coefficients at each knot."""
        return read_only(np.count_nonzero(self._traced.coefs, axis=1))

    @cached_property
    def rss(self) -> Floats:
        """The weighted residual sum of squares at each knot."""
        gains, total = self._traced.gains, self._setup.total_squares
        from_start = total - np.cumsum(gains)
        from_end = self._last_rss + np.append(np.cumsum(gains[:0:-1])[::-1], 0.0)
        rss = np.where(from_start > _CANCELS * total, from_start, from_end)
        return read_only(np.maximum(rss - self._ridge_terms(self._traced.coefs), 0.0))

    def relaxed(self) -> RelaxedPath:
        """Refit each active set by least squares, which undoes the shrinkage.

        Returns
        -------
        RelaxedPath
            It takes the same queries, and answers with the refit of the variables that are
            non-zero there. After ``positive=True`` the refit is non-negative too.
        """
        return RelaxedPath(self, self._core)

    def _check(self, X: Any, y: Any) -> float:
        """Recompute the optimality conditions at every knot and on every segment."""
        problem = prepare_again(X, y, self._setup.spec)
        coefs, fault = self._restate(self._traced.coefs, problem)
        knots = self._traced._replace(coefs=coefs)
        violation = worst_violation(problem.loss, self._setup.spec.penalty, self._rules, knots)
        scale = self._traced.lambdas[0] or np.abs(problem.loss.correlations).max() or 1.0
        return float(max(violation, fault) / scale)

    def _knots(self, steps: Indices) -> Floats:
        return self._traced.coefs.take(steps, axis=0)

    def _ridge_terms(self, coefs: Floats) -> Floats:
        if not self._rules.l2:
            return np.zeros(len(coefs))
        return self._rules.l2 * (np.square(coefs) @ self._setup.spec.penalty[self._used])

    def _curvature(self, step: int) -> float:
        change = np.diff(self._traced.coefs[step : step + 2], axis=0)
        return float(np.vdot(self._core.design.gram_product(change), change))

    def _kinks(self) -> Floats:
        """Where a coefficient crosses zero, as a penalised one never does in the lasso."""
        if self._rules.method == "lasso":
            return np.empty(0)
        coefs = self._traced.coefs
        steps, columns = np.nonzero(np.sign(coefs[:-1]) * np.sign(coefs[1:]) < 0)
        before, after = coefs[steps, columns], coefs[steps + 1, columns]
        return steps + before / (before - after)

    def _supports(self) -> np.ndarray:
        """A stagewise variable is active while it moves, and keeps its value when it leaves."""
        if self._rules.method != "stagewise":
            return super()._supports()
        supports = np.diff(self._traced.coefs, axis=0, prepend=0.0) != 0
        is_free = self._setup.spec.penalty[self._used] == 0
        supports[:, is_free] = super()._supports()[:, is_free]
        return supports

    def _parameters(self) -> Floats:
        """As in R, a knot is charged for the active set of the step that reached it."""
        return np.count_nonzero(self._supports(), axis=1)

    def _noise_variance(self) -> float | None:
        if self._rules.method != "stagewise" or super()._noise_variance() is None:
            return super()._noise_variance()
        return self._variance_left(
            np.linalg.matrix_rank(self._core.compact().design.columns()), self.rss[-1]
        )
