"""Structured paths of any smooth loss but squared error. They bend between their events."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from lars_path.paths.curved import CurvedRecord
from lars_path.paths.record import Estimates
from lars_path.paths.structured.base import PiecewiseRecord
from lars_path.paths.structured.noise import estimate_noise
from lars_path.paths.structured.signal import AnySignalRecord
from lars_path.problems.prepare import prepare_again
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured.faces import States
from lars_path.solvers.structured.smooth import StructuredProblem
from lars_path.solvers.structured.smooth_loss import RegressionLoss, SignalLoss


@dataclass(frozen=True, eq=False)
class CurvedStructuredRecord(PiecewiseRecord, CurvedRecord):
    """A curved path whose penalty is ``lambda * norm1(D b)``. Its terms are the rows of D."""

    @property
    def problem(self) -> StructuredProblem:
        """The loss and the penalty."""
        return cast(StructuredProblem, self.search.problem)

    def term_names(self, terms: Indices) -> tuple[str, ...]:
        """What events call some rows of D."""
        return self.row_names(terms.tolist())

    def signs_at(self, s: float, mode: str) -> States:
        """The signs of D b at one place."""
        return self.problem.signs(*self.points(np.array([s]), mode))


@dataclass(frozen=True, eq=False)
class CurvedRegressionRecord(CurvedStructuredRecord):
    """A curved structured path that has an X."""

    def check(self, X: Any, y: Any) -> float:
        """Test the KKT conditions on the grid."""
        design, likelihood, now = prepare_again(X, y, self.setup.spec)
        then, (coefs, intercepts) = self.setup, self.listed()
        loss = RegressionLoss(likelihood, design, now.spec.intercept, np.max(self.problem.loss.l2))
        coefs = coefs * then.multiplier
        intercepts = intercepts + coefs @ (now.centre - then.centre)
        coefs /= np.where(now.multiplier > 0, now.multiplier, 1.0)
        variables = np.column_stack([coefs, intercepts])[:, : len(loss.start)]
        return self.problem.violation(loss, self.points(self.lambdas, "lambda"), variables)


@dataclass(frozen=True, eq=False)
class CurvedSignalRecord(AnySignalRecord, CurvedStructuredRecord):
    """A curved structured path that fits a signal or an image."""

    # AIC takes the fit that is y itself where a point says little, as a 0 or a 1 does.
    default_criterion = "bic"

    @cached_property
    def null_deviance(self) -> float:
        """The deviance of the best constant if the penalty leaves that free, and else of 0."""
        return self.problem.loss.likelihood.null_deviance(self.structure.frees_mean)

    def grid_ends(self) -> tuple[float, float]:
        """On a line, the lambda of a piece grows as its length to the power order + 1."""
        top, order = self.search.top, getattr(self.structure, "order", 0)
        return top, top * min(1e-4, min(len(self.used), 100.0) ** -(order + 1))

    def solve(self, s: Floats, mode: str) -> Estimates:
        """The value of each observation's node."""
        levels, intercepts = super().solve(s, mode)
        return Estimates(self.signal.per_observation(levels), intercepts)

    def check(self, X: Any, y: Any) -> float:
        """Test the KKT conditions on the grid."""
        strata = self.problem.loss.likelihood.strata
        loss = SignalLoss(self.read_again(X, y, strata)[1], self.signal.nodes)
        points = self.points(self.lambdas, "lambda")
        return self.problem.violation(loss, points, self.problem.coefficients(points)[0])

    def minus_two_log_likelihood(self, deviance: Floats) -> Floats:
        """A dispersion is estimated once. Each fit's own would favour the fit that is y itself."""
        if not self.family.loss.n_dispersions:
            return super().minus_two_log_likelihood(deviance)
        return deviance / self._dispersion

    @cached_property
    def _dispersion(self) -> float:
        """The variance of the noise, on the scale on which it does not depend on the mean."""
        signal, power, estimate = self.signal, getattr(self.family.loss, "power", None), None
        if power is not None:
            offset, exponent = 0.0 if signal.offset is None else signal.offset, 1 - power / 2
            rates = np.where(signal.weights > 0, signal.y, 1.0) / np.exp(offset)
            steady = rates**exponent / exponent if exponent else np.log(rates)
            weights = signal.weights * np.exp(2 * exponent * offset)
            estimate = estimate_noise(signal._replace(y=steady, weights=weights), self.structure)
        if estimate is None:
            raise ValueError(
                f"The end of this path fits the data exactly, and they give no other estimate of "
                f"the dispersion of the {self.family.name} family. Use cross_validate."
            )
        return estimate
