"""Paths that bend between their events, and so are solved wherever they are queried."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from lars_path.inputs.options import Limits
from lars_path.paths.check import check_listed
from lars_path.paths.curved_search import LambdaSearch
from lars_path.paths.events import Event
from lars_path.paths.lambdas import Lambda
from lars_path.paths.model import Fit
from lars_path.paths.record import Estimates, Record, Wording
from lars_path.problems.records import Problem
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.curved.events import Knot
from lars_path.solvers.quadratic.degrees_of_freedom import degrees_of_freedom
from lars_path.penalties.groups import Grouping
from lars_path.solvers.curved.tracker import Point, Tracker

_GRID = 100


@dataclass(frozen=True, eq=False)
class CurvedRecord(Record):
    """A path that is solved at each lambda it is asked about.

    Fitting only prepares the data. `lambdas` is a default grid, along which "step" counts, and
    `events` holds the exact lambdas at which the model changes. `df` is the trace of the fit's
    derivative with respect to y, but ``mode="df"`` counts non-zero coefficients.
    """

    grouping: Grouping  # The penalty at a lambda of 1,
    unit: float  # where this is the usual weight.
    tracker: Tracker
    groups: Indices  # The number of each of the tracker's groups.
    search: LambdaSearch
    progress: bool | None
    group_names: tuple[str, ...] | None  # None if every column is a group.

    @classmethod
    def of(
        cls, title: str, problem: Problem, grouping: Grouping, unit: float, limits: Limits,
        progress: bool | None, group_names: tuple[str, ...] | None = None,
    ) -> "CurvedRecord":  # fmt: skip
        """Prepare a problem, and find where any limit ends its path."""
        tracker, groups = Tracker.of(problem.loss, grouping)
        search, used = (
            LambdaSearch(tracker, unit, limits),
            np.flatnonzero(problem.design.squared_norms),
        )
        return cls(
            title, problem.setup, used, search.stop_reason, grouping, unit, tracker, groups, search,
            progress, group_names,
        )  # fmt: skip

    @cached_property
    def lambdas(self) -> Floats:
        """A default grid of 100 values, evenly spaced in log lambda down from the largest."""
        top, setup = self.tracker.lambda_max, self.setup
        if self.search.floor == top:
            return np.array([top])
        share = 1e-2 if setup.n_observations < len(setup.multiplier) else 1e-4
        bottom, ridge = share * top, self.tracker.penalty.ridge
        if ridge.any() and setup.spec.convention.name == "lars":
            # Here the ridge term does not scale with y, so it must be small in its own right.
            relative = ridge / self.tracker.data.norms**2
            bottom = min(bottom, 10 * share / np.median(relative[relative > 0]))
        return np.geomspace(top, self.search.floor or bottom, _GRID)

    @cached_property
    def df(self) -> Floats:
        """The effective degrees of freedom on the grid."""
        return np.array([self._df(point) for point in self._points(self.lambdas)], dtype=float)

    @cached_property
    def deviance(self) -> Floats:
        """The weighted residual sum of squares on the grid."""
        return np.array([self._rss(point) for point in self._points(self.lambdas)])

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """Each lambda where the model changes. Its `step` is the last grid point not below it."""
        return self._events(iter(self.search.knots))

    def solve(self, s: Floats, mode: str) -> Estimates:
        """Solve at the lambda of each query."""
        data, coefs = self.tracker.data, np.zeros((len(s), len(self.used)))
        for row, point in zip(coefs, self._points(self._locate(s, mode)), strict=True):
            row[data.order[point.columns]] = point.values
        if len(data.free) and len(s):
            active = np.flatnonzero(coefs[:, data.order].any(axis=0))
            coefs[:, data.free] = data.free_coefs(active, coefs[:, data.order[active]])
        return self.centred(coefs)

    def describe(self, s: float, mode: str) -> Fit:
        """Lambda, the degrees of freedom and the RSS at one place."""
        lambdas = self._locate(np.array([s]), mode)
        (point,) = self.tracker.solve(lambdas)
        return Fit(lambdas[0], self._df(point), self._rss(point))

    def check(self, X: Any, y: Any) -> float:
        """Test the KKT conditions on the grid."""
        order, _, penalty = self.grouping.arrange(np.ones(len(self.setup.multiplier), dtype=bool))

        def violations(points: slice, coefs: Floats, correlations: Floats) -> Floats:
            lambdas = self.lambdas[points, None]
            return penalty.violations(lambdas, coefs[:, order], correlations[:, order]).clip(0)

        return check_listed(self, X, y, violations, self.lambdas[0] * self.unit)

    def noise_variance(self) -> float | None:
        """The variance comes from lambda = 0, which is beyond the default grid."""
        if not self.complete:
            return None
        _, df, rss = self.describe(0.0, "lambda")
        return self.residual_variance(df, rss)

    def changes(self) -> dict[int, str]:
        """What happens between each grid point and the next."""
        changes: dict[int, str] = {}
        within = takewhile(lambda knot: knot.lam >= self.lambdas[-1], self.search.knots)
        for event in self._events(within):
            changes[event.step] = f"{changes.get(event.step, '')} {event.changes}".lstrip()
        return changes

    @property
    def wording(self) -> Wording:
        """The group lasso has a norm of its own."""
        return Wording("L1" if self.group_names is None else "Group")

    @property
    def default_xvar(self) -> str:
        """Log lambda, unless nothing ever enters."""
        return "log_lambda" if self.tracker.lambda_max else "step"

    def norms(self) -> Floats:
        """The penalty's norm on the grid, without its ridge term."""
        return self.search.norms(self.listed().coefs[:, self.tracker.data.order])

    def final_norm(self) -> float:
        """The norm at lambda = 0."""
        return self.search.norm(0.0)

    def _locate(self, s: Floats, mode: str) -> Floats:
        return self.search.along(self.lambdas, s) if mode == "step" else self.search.find(s, mode)

    def _points(self, lambdas: Floats) -> list[Point]:
        with Progress(self.progress, self.title, len(lambdas), " lambdas") as bar:
            return self.tracker.solve(lambdas, bar.update)

    def _df(self, point: Point) -> float:
        data, penalty = self.tracker.data, self.tracker.penalty
        coefs = point.dense(data.n_columns)
        groups = np.flatnonzero(penalty.norms(coefs))
        index = penalty.columns(groups)
        active = data.columns(index), data.norms[index], penalty.subset(groups), coefs[index]
        return data.free_rank + degrees_of_freedom(*active, point.lam)

    def _rss(self, point: Point) -> float:
        if np.isnan(self.setup.total_squares):
            return np.nan
        residual = self.tracker.data.residuals(point.columns, point.values[None])
        return float(np.square(residual).sum())

    def _events(self, knots: Iterator[Knot]) -> tuple[Event, ...]:
        events: list[Event] = []
        with Progress(self.progress, "Locating events", unit=" events") as bar:
            for lam, entered, left in knots:
                step = int(np.count_nonzero(self.lambdas >= lam)) - 1
                events.append(Event(step, Lambda(lam), self._named(entered), self._named(left)))
                bar.update(len(events), f"lambda {lam:.4g}")
        return tuple(events)

    def _named(self, groups: Indices) -> tuple[str, ...]:
        """The names of some of the tracker's groups."""
        if self.group_names is None:
            return tuple(map(self.setup.spec.schema.name, self.groups[groups]))
        return tuple(self.group_names[g] for g in self.groups[groups])
