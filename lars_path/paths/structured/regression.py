"""A structured path with predictors: the generalized lasso, and fused regression."""

from functools import cached_property
from typing import Any

import numpy as np

from lars_path.designs.squared_error import SquaredError
from lars_path.paths.frozen import read_only
from lars_path.paths.least_squares import rss_if_known
from lars_path.paths.structured.base import StructuredPath
from lars_path.paths.structured.penalties import Penalty
from lars_path.problems.prepare import prepare_again
from lars_path.problems.records import Setup
from lars_path.runtime.types import Floats
from lars_path.solvers.structured.knots import Knots, Solutions


class StructuredRegressionPath(StructuredPath):
    """Every knot of a structured path that has an X. See `Path` for queries."""

    def __init__(
        self,
        title: str,
        setup: Setup,
        penalty: Penalty,
        knots: Knots,
        solutions: Solutions,
        core: SquaredError,
        l2: float,
    ):
        super().__init__(title, setup, penalty, knots, solutions)
        self._core, self._l2 = core, l2

    @cached_property
    def rss(self) -> Floats:
        """The weighted residual sum of squares at each knot."""
        rss = np.square(self._core.residuals(self._listed(), self._used)).sum(axis=1)
        return read_only(rss_if_known(rss, self._setup))

    def _check(self, X: Any, y: Any) -> float:
        """Recompute the optimality conditions at every knot and on every segment."""
        problem = prepare_again(X, y, self._setup.spec)
        loss = problem.loss.compact()

        def gradient_at(coef: Floats) -> Floats:
            residuals = loss.residuals(self._restate(coef[None], problem)[0], self._used)
            return loss.design.correlate(residuals)[0] - self._l2 * coef

        coefs, lengths = self._listed(), np.sqrt(loss.design.squared_norms + self._l2)
        size = np.sqrt(loss.total_squares) + (np.abs(coefs) @ lengths).max()
        violation = self._worst_violation(gradient_at, range(len(coefs)), size * lengths)
        return max(violation, float(self._restate(coefs, problem)[1] / (size or 1.0)))

    def _coef_of(self, solution: Floats) -> Floats:
        return solution

    def _curvature(self, step: int) -> float:
        change = np.diff(self._knots(np.array([step, step + 1])), axis=0)
        return float(np.vdot(self._core.design.gram_product(change), change))
