"""A structured path with predictors: the generalized lasso, and fused regression."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lars_path.designs.squared_error import SquaredError
from lars_path.paths.check import restate
from lars_path.paths.structured.base import StructuredRecord
from lars_path.problems.prepare import prepare_again
from lars_path.runtime.types import Floats


@dataclass(frozen=True, eq=False)
class RegressionRecord(StructuredRecord):
    """A structured path that has an X."""

    core: SquaredError  # In at most p + 1 rows.
    l2: float

    @cached_property
    def deviance(self) -> Floats:
        """The weighted residual sum of squares at each knot."""
        residuals = self.core.residuals(self.listed().coefs, self.used)
        return self.rss_if_known(np.square(residuals).sum(axis=1))

    def check(self, X: Any, y: Any) -> float:
        """Test every knot and every segment."""
        problem = prepare_again(X, y, self.setup.spec)
        loss = problem.loss.compact()

        def gradient_at(coef: Floats) -> Floats:
            residuals = loss.residuals(restate(self, coef[None], problem)[0], self.used)
            return loss.design.correlate(residuals)[0] - self.l2 * coef

        coefs, lengths = self.listed().coefs, np.sqrt(loss.design.squared_norms + self.l2)
        size = np.sqrt(loss.total_squares) + (np.abs(coefs) @ lengths).max()
        violation = self._worst_violation(gradient_at, range(len(coefs)), size * lengths)
        return max(violation, float(restate(self, coefs, problem)[1] / (size or 1.0)))

    def curvature(self, step: int) -> float:
        """|Z (b' - b)|^2 for the segment from this knot."""
        change = self.move(step)
        return float(np.vdot(self.core.design.gram_product(change), change))
