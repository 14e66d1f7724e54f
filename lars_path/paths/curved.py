"""Paths that bend between their events, and so are solved wherever they are queried."""

from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from lars_path.inputs.options import Limits
from lars_path.losses.likelihood import Likelihood
from lars_path.paths.curved_search import LambdaSearch
from lars_path.paths.events import Event
from lars_path.paths.lambdas import Lambda
from lars_path.paths.model import Fit, ModelRecord
from lars_path.paths.record import Estimates, Record
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.continuation.events import Knot
from lars_path.solvers.continuation.problem import CurvedProblem, Point

GRID = 100
_NEXT_DECADE = np.logspace(-0.05, -1, 20)  # Where a criterion is scored below the grid.
_CONVERGED = 1e-3  # A criterion cannot gain more than this, and no choice turns on so little.


def start_search(problem: CurvedProblem, limits: Limits, progress: bool | None) -> LambdaSearch:
    """Find where any limit ends the path of a problem."""
    with Progress(progress and any(limits[1:]), "Locating events", unit=" events") as bar:
        return LambdaSearch(problem, limits, bar.update)


@dataclass(frozen=True, eq=False)
class CurvedRecord(Record):
    """A path that is solved at each lambda it is asked about, for any loss and penalty.

    Fitting only prepares the data. `lambdas` is a default grid, along which "step" counts, and
    `events` holds the exact lambdas at which the model changes. `df` is the trace of the fit's
    derivative with respect to y, but ``mode="df"`` counts the variables in the model.
    """

    search: LambdaSearch
    likelihood: Likelihood | None  # None for squared error.
    progress: bool | None

    @abstractmethod
    def term_names(self, terms: Indices) -> tuple[str, ...]:
        """What events call some terms of the penalty."""

    @property
    def problem(self) -> CurvedProblem:
        """The loss and the penalty."""
        return self.search.problem

    @property
    def stop_reason(self) -> str | None:
        """The limit that ended the path, or why it has no end. That is found out when asked."""
        return self.stopped_by or self.problem.recession()

    def grid_ends(self) -> tuple[float, float]:
        """The largest and the least lambda of the grid, unless a limit ends the path."""
        is_wide = self.setup.n_observations < len(self.setup.multiplier)
        return self.search.top, self.search.top * (1e-2 if is_wide else 1e-4)

    @cached_property
    def lambdas(self) -> Floats:
        """A default grid of 100 values, evenly spaced in log lambda down from the largest."""
        if self.search.floor == self.search.top:
            return np.array([self.search.top])
        top, bottom = self.grid_ends()
        return np.geomspace(top, self.search.floor or bottom, GRID)

    @cached_property
    def df(self) -> Floats:
        """The effective degrees of freedom on the grid."""
        return np.array([self.df_of(point) for point in self.points(self.lambdas, "lambda")], float)

    @cached_property
    def deviance(self) -> Floats:
        """The deviance on the grid."""
        return self.deviance_at(self.lambdas)

    @cached_property
    def null_deviance(self) -> float:
        """The deviance of the intercept alone."""
        if self.likelihood is None:
            return self.setup.total_squares
        return self.likelihood.null_deviance(self.setup.spec.intercept)

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """Each lambda where the model changes. Its `step` is the last grid point not below it."""
        return self._events(self.search.knots)

    def points(self, s: Floats, mode: str) -> list[Point]:
        """The solver's solution for each query."""
        if mode == "df":
            return [self.search.with_size(size) for size in s]
        if mode in ("norm", "fraction"):
            return [self.search.with_norm(value, mode, self.lambdas[0]) for value in s]
        lambdas = self.search.along(self.lambdas, s) if mode == "step" else s
        with Progress(self.progress, self.title, len(lambdas), " lambdas") as bar:
            return self.search.solve(lambdas, bar.update)

    def df_of(self, point: Point) -> float:
        """The degrees of freedom of a solution."""
        return self.problem.df(point)

    def deviance_at(self, lambdas: Floats) -> Floats:
        """The deviance at any lambdas, which costs less than their degrees of freedom."""
        return self._deviances(self.points(lambdas, "lambda"))

    @cached_property
    def least_deviance(self) -> float:
        """A deviance that no model undercuts: that of the end, if it has one that can be found."""
        with suppress(ArithmeticError):
            if self.complete:
                return float(self.deviance_at(np.zeros(1))[0])
        return 0.0

    def solve(self, s: Floats, mode: str) -> Estimates:
        """Solve at the lambda of each query."""
        coefs, intercepts = self.problem.coefficients(self.points(s, mode))
        return self.centred(coefs) if self.likelihood is None else Estimates(coefs, intercepts)

    def describe(self, s: float, mode: str) -> Fit:
        """Lambda, the degrees of freedom and the deviance at one place."""
        (point,) = points = self.points(np.array([s]), mode)
        lam = s if mode == "lambda" else point.lam
        return Fit(lam, self.df_of(point), self._deviances(points)[0])

    def model_record(self, s: float, mode: str) -> ModelRecord:
        """A Cox model also has its baseline hazard, for X at zero."""
        record = super().model_record(s, mode)
        if (baseline_at := getattr(self.likelihood, "baseline", None)) is None:
            return record
        (point,) = self.points(np.array([s]), mode)
        baseline, shift = baseline_at(self.problem.eta(point)), record.coef @ self.setup.centre
        logs = baseline.log_cumulative_hazard - shift
        return record._replace(baseline=baseline._replace(log_cumulative_hazard=logs))

    def changes(self) -> dict[int, str]:
        """What happens between each grid point and the next."""
        changes: dict[int, str] = {}
        within = takewhile(lambda knot: knot.point.lam >= self.lambdas[-1], self.search.knots)
        for event in self._events(within):
            changes[event.step] = f"{changes.get(event.step, '')} {event.changes}".lstrip()
        return changes

    # Criteria

    @property
    def default_criterion(self) -> str:
        """Where the data can be separated, AIC buys any variables that will do it."""
        is_separable = self.likelihood is not None and self.diverges
        return "bic" if is_separable else super().default_criterion

    def noise_variance(self) -> float | None:
        """The variance comes from lambda = 0, which is beyond the default grid."""
        if not self.complete:
            return None
        _, df, rss = self.describe(0.0, "lambda")
        return self.residual_variance(df, rss)

    @cached_property
    def _counted(self) -> tuple[Likelihood, float]:
        """The likelihood with weights that count observations, and the factor that makes them."""
        likelihood: Any = self.likelihood
        has_units = likelihood.weights_are_trials or likelihood.weights_are_exposures
        is_counted = self.setup.spec.frequency_weights or has_units
        factor = 1.0 if is_counted else self.setup.n_observations / self.setup.total_weight
        return likelihood.reweighted(likelihood.weights * factor), factor

    @property
    def sample_size(self) -> float:
        """The n of the criteria. That of a Cox model is its number of events."""
        if self.likelihood is None:
            return self.setup.n
        weights = self.likelihood.weights
        weights = weights if self.setup.spec.frequency_weights else np.sign(weights)
        return self.likelihood.reweighted(weights).n_observations

    def minus_two_log_likelihood(self, deviance: Floats) -> Floats:
        """-2 log L at these deviances, as R's glm and coxph have it."""
        if self.likelihood is None:
            return super().minus_two_log_likelihood(deviance)
        likelihood, factor = self._counted
        return likelihood.minus_two_log_likelihood(deviance * factor)

    def minimise(self, loss: Callable[[Floats, Floats], Floats]) -> tuple[float, str]:
        """Score the grid, and go on below it for as long as a better model can lie there.

        A plateau proves nothing, since columns in other units act at other lambdas. But no model
        has less deviance than the end of the path. Where it has no end, the deviance falls for
        ever, and the choice is the first model that is as good as the best but for a trifle.
        """
        lambdas = self._scorable(self.lambdas)
        df, deviance = self._df_and_deviance(lambdas)
        scores, slack = loss(deviance, df), self._slack(loss, deviance[-1:], df[-1:])
        if not self.stopped_by and lambdas[0] and len(lambdas) == GRID:
            with suppress(FloatingPointError):  # The search ends where float64 does.
                for _ in range(12 if self.diverges else 24):
                    if loss(np.array([self.least_deviance]), df[-1:])[0] >= scores.min() - slack:
                        break
                    more = self._scorable(lambdas[-1] * _NEXT_DECADE)
                    df, deviance = self._df_and_deviance(more)
                    lambdas, scores = np.r_[lambdas, more], np.r_[scores, loss(deviance, df)]
                    if len(more) < len(_NEXT_DECADE):
                        break
        return float(lambdas[np.argmax(scores <= scores.min() + slack * self.diverges)]), "lambda"

    def _scorable(self, lambdas: Floats) -> Floats:
        """The lambdas before the first model that could fit the data perfectly by chance.

        Some k of p columns can split n rows in about (n p)^k ways (Cover 1965). Where the log of
        that exceeds half the information in y, which is null deviance / 2, the true variables may
        leave little enough for chance to fit, and a perfect fit is no evidence.
        """
        if self.likelihood is None or not self.search.top:
            return lambdas
        information = (
            0.0 if self.family.loss.n_dispersions else self.null_deviance * self._counted[1]
        )
        price = 4 * np.log(self.setup.n_observations * len(self.used))

        def could_interpolate(lam: float) -> bool:
            point = self.search.solve_one(lam)
            return price * self.df_of(point) > information and self.problem.could_interpolate(point)

        if not could_interpolate(lambdas[-1]):
            return lambdas
        if self.family.loss.n_dispersions:
            raise ValueError(
                "This path comes to fit the data exactly, so it gives no estimate of the "
                "dispersion for a criterion. Use cross_validate."
            )
        count = bisect_left(lambdas, True, key=could_interpolate)
        return lambdas[: max(count, lambdas[0] == self.lambdas[0])]

    def _df_and_deviance(self, lambdas: Floats) -> tuple[Floats, Floats]:
        if lambdas is self.lambdas:
            return self.df, self.deviance
        points = self.points(lambdas, "lambda")
        return np.array([self.df_of(point) for point in points]), self._deviances(points)

    def _slack(
        self, loss: Callable[[Floats, Floats], Floats], deviance: Floats, df: Floats
    ) -> float:
        """A negligible gain in a criterion, as a share of what it charges for one parameter."""
        charges = loss(deviance, df + np.array([0.0, 1.0]))
        return _CONVERGED * float(charges[1] - charges[0]) if np.isfinite(charges).all() else 0.0

    # Drawing

    def norms(self) -> Floats:
        """The penalty's norm on the grid, without its ridge term."""
        return np.array([self.problem.norm(p) for p in self.points(self.lambdas, "lambda")])

    def final_norm(self) -> float:
        """The norm at lambda = 0."""
        return self.problem.norm(self.search.solve_one(0.0))

    def _deviances(self, points: list[Point]) -> Floats:
        deviances = np.array([self.problem.deviance(point) for point in points])
        return self.rss_if_known(deviances) if self.likelihood is None else deviances

    def _events(self, knots: Iterator[Knot]) -> tuple[Event, ...]:
        events: list[Event] = []
        with Progress(self.progress, "Locating events", unit=" events") as bar:
            for point, entered, left, _ in knots:
                step, names = int(np.count_nonzero(self.lambdas >= point.lam)) - 1, self.term_names
                events.append(Event(step, Lambda(point.lam), names(entered), names(left)))
                bar.update(len(events), f"lambda {point.lam:.4g}")
        return tuple(events)
