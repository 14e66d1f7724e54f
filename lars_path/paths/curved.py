"""Paths that bend between their events, and so are solved wherever they are queried."""

from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from lars_path.inputs.arrays import slices
from lars_path.inputs.options import Limits
from lars_path.paths.base import Path
from lars_path.paths.curved_search import Search
from lars_path.paths.events import Event
from lars_path.paths.frozen import read_only
from lars_path.paths.model import Fit
from lars_path.problems.prepare import prepare_again
from lars_path.problems.records import Problem
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.curved.events import Knot
from lars_path.solvers.curved.freedom import degrees_of_freedom
from lars_path.solvers.curved.penalty import Grouping
from lars_path.solvers.curved.tracker import Point, Tracker

_GRID = 100


class CurvedPath(Path):
    """A path that is solved at each lambda it is asked about. See `Path` for queries.

    Fitting only prepares the data. `lambdas` is a default grid, along which "step" counts, and
    `events` holds the exact lambdas at which the model changes. `df` is the trace of the fit's
    derivative with respect to y, but ``mode="df"`` counts non-zero coefficients.
    """

    def __init__(
        self,
        title: str,
        problem: Problem,
        grouping: Grouping,
        unit: float,
        limits: Limits,
        progress: bool | None,
    ):
        """`grouping` is the penalty at a lambda of 1, where a weight is normally `unit`."""
        self._grouping, self._unit, self._progress = grouping, unit, progress
        self._tracker, self._groups = Tracker.of(problem.loss, grouping)
        self._search = Search(self._tracker, unit, limits)
        used = np.flatnonzero(problem.design.squared_norms)
        super().__init__(title, problem.setup, used, self._search.stop_reason)
        self._places = self._tracker.data.order

    @cached_property
    def lambdas(self) -> Floats:
        """A default grid of 100 values, evenly spaced in log lambda down from the largest."""
        top, setup = self._tracker.lambda_max, self._setup
        if self._search.floor == top:
            return read_only(np.array([top]))
        share = 1e-2 if setup.n_observations < len(setup.multiplier) else 1e-4
        bottom, ridge = share * top, self._tracker.penalty.ridge
        if ridge.any() and setup.spec.convention.name == "lars":
            # Here the ridge term does not scale with y, so it must be small in its own right.
            relative = ridge / self._tracker.data.norms**2
            bottom = min(bottom, 10 * share / np.median(relative[relative > 0]))
        return read_only(np.geomspace(top, self._search.floor or bottom, _GRID))

    @cached_property
    def df(self) -> Floats:
        """The effective degrees of freedom at each of `lambdas`, without the intercept."""
        return read_only(np.array([self._df(point) for point in self._points(self.lambdas)]))

    @cached_property
    def rss(self) -> Floats:
        """The weighted residual sum of squares at each of `lambdas`."""
        return read_only(np.array([self._rss(point) for point in self._points(self.lambdas)]))

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """Each lambda where the model changes. Its `step` is the last grid point not below it."""
        return self._events(iter(self._search.knots))

    def _check(self, X: Any, y: Any) -> float:
        """Recompute the optimality conditions from the data, at each of `lambdas`."""
        problem = prepare_again(X, y, self._setup.spec)
        loss, (restated, worst) = problem.loss, self._restate(self._listed(), problem)
        order, _, penalty = self._grouping.arrange(np.ones(loss.design.n_columns, dtype=bool))
        for part in slices(
            len(restated), 1 + 2**22 // max(loss.design.n_rows, loss.design.n_columns)
        ):
            coefs = np.zeros((len(restated[part]), loss.design.n_columns))
            coefs[:, self._used] = restated[part]
            active = np.flatnonzero(coefs.any(axis=0))
            correlations = loss.design.correlate(loss.residuals(coefs[:, active], active))
            lambdas = self.lambdas[part, None]
            violations = penalty.violations(lambdas, coefs[:, order], correlations[:, order])
            worst = max(worst, violations.max())
        # Where nothing ever enters, the scale is the most that a correlation could be.
        most = np.sqrt(loss.design.squared_norms.max() * loss.total_squares)
        return float(worst / (self.lambdas[0] * self._unit or most or 1.0))

    def _locate(self, s: Floats, mode: str) -> Floats:
        """The lambda that each query means."""
        if mode == "fraction":
            self._require_complete("mode='fraction'")
        return self._search.along(self.lambdas, s) if mode == "step" else self._search.find(s, mode)

    def _points(self, lambdas: Floats) -> list[Point]:
        with Progress(self._progress, self._title, len(lambdas), " lambdas") as bar:
            return self._tracker.solve(lambdas, bar.update)

    def _solve(self, s: Floats, mode: str) -> Floats:
        data, coefs = self._tracker.data, np.zeros((len(s), len(self._used)))
        for row, point in zip(coefs, self._points(self._locate(s, mode)), strict=True):
            row[self._places[point.columns]] = point.values
        if len(data.free) and len(s):
            active = np.flatnonzero(coefs[:, self._places].any(axis=0))
            free = data.free_coefs(active, coefs[:, self._places[active]])
            coefs[:, data.free] = free
        return coefs

    def _describe(self, s: float, mode: str) -> Fit:
        lambdas = self._locate(np.array([s]), mode)
        (point,) = self._tracker.solve(lambdas)
        return Fit(lambdas[0], self._df(point), self._rss(point))

    def _df(self, point: Point) -> float:
        data, penalty = self._tracker.data, self._tracker.penalty
        coefs = point.dense(data.n_columns)
        groups = np.flatnonzero(penalty.norms(coefs))
        index = penalty.columns(groups)
        active = data.columns(index), data.norms[index], penalty.subset(groups), coefs[index]
        return data.free_rank + degrees_of_freedom(*active, point.lam)

    def _rss(self, point: Point) -> float:
        if np.isnan(self._setup.total_squares):
            return np.nan
        residual = self._tracker.data.residuals(point.columns, point.values[None])
        return float(np.square(residual).sum())

    def _noise_variance(self) -> float | None:
        """The variance comes from lambda = 0, which is beyond the default grid."""
        if not self.complete:
            return None
        _, df, rss = self._describe(0.0, "lambda")
        return self._variance_left(df, rss)

    def _norms(self, coefs: Floats) -> Floats:
        return self._search.norms(coefs[:, self._places])

    def _listed_axis(self, xvar: str) -> Floats:
        if xvar != "fraction":
            return super()._listed_axis(xvar)
        self._require_complete("xvar='fraction'")
        return self._norms(self._listed()) / (self._search.norm(0.0) or 1.0)

    def _default_xvar(self) -> str:
        return "log_lambda" if self._tracker.lambda_max else "step"

    def _changes(self) -> dict[int, str]:
        """What happens between each grid point and the next."""
        changes: dict[int, str] = {}
        within = takewhile(lambda knot: knot.lam >= self.lambdas[-1], self._search.knots)
        for event in self._events(within):
            changes[event.step] = f"{changes.get(event.step, '')} {event.changes}".lstrip()
        return changes

    def _events(self, knots: Iterator[Knot]) -> tuple[Event, ...]:
        events: list[Event] = []
        with Progress(self._progress, "Locating events", unit=" events") as bar:
            for lam, entered, left in knots:
                step = int(np.count_nonzero(self.lambdas >= lam)) - 1
                events.append(Event(step, float(lam), self._named(entered), self._named(left)))
                bar.update(len(events), f"lambda {lam:.4g}")
        return tuple(events)

    def _named(self, groups: Indices) -> tuple[str, ...]:
        """The names of some of the tracker's groups."""
        return tuple(self._setup.spec.schema.name(j) for j in self._groups[groups])
