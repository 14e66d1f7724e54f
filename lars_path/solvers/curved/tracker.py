"""Solutions at any lambda, each started from the nearest one already known."""

from bisect import bisect_left, insort
from collections.abc import Callable
from threading import RLock
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from lars_path.designs.squared_error import SquaredError
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.curved.active_set import ActiveSet
from lars_path.solvers.curved.descent import BlockDescent
from lars_path.solvers.curved.newton import DualNewton
from lars_path.solvers.curved.penalty import Grouping, Penalty
from lars_path.solvers.curved.reduced import Reduced
from lars_path.solvers.curved.row_space import RowSpace
from lars_path.solvers.curved.screening import Screen
from lars_path.solvers.curved.sure import QUICK_NOISE, SureMethod, remnants
from lars_path.solvers.curved.ties import TIGHT, break_ties
from lars_path.solvers.curved.working_set import WorkingSet
from lars_path.solvers.factors import SMALLEST_PIVOT

_NEAR = 0.75  # Lambdas within this ratio have much the same solution.
_STRIDE = 0.2  # A longer jump in lambda is broken into strides, down to
_LAST_STRIDE = 1e-3  # this share of the largest lambda.
_QUICK_FLOOR = 1e-6  # Below this share, rounding hides which solution the penalty prefers.
_BLOCK = 8  # Solutions that are proved by one matrix product.
_LIKELY = 0.9  # A group whose pull is this share of its coming limit may enter by then.
_FEW_COLUMNS = 128  # So few are not worth screening.
_REMEMBERED = 1000


class Point(NamedTuple):
    """A solution: its non-zero coefficients, in no order."""

    lam: float
    columns: Indices
    values: Floats

    def dense(self, n_columns: int) -> Floats:
        """All the coefficients."""
        coefs = np.zeros(n_columns)
        coefs[self.columns] = self.values
        return coefs


class Tracker:
    """Solves ``min 0.5 |y - Z b|^2 + lambda P(b)`` on demand. Threads may share it.

    Where several solutions are optimal it gives the one of least Euclidean norm, and at
    lambda = 0 the limit of the path, so an answer does not depend on where its search began.
    """

    def __init__(self, data: Reduced, penalty: Penalty):
        self.data, self.penalty = data, penalty
        self.null = self._null_model()
        self.lambda_max = self.null.lam
        self._points = {self.lambda_max: self.null}
        self._solved = [self.lambda_max]
        self._scores = (np.nan, np.empty(0))  # The last proof, which guides the next screening.
        self._stride = _STRIDE
        self.lock = RLock()
        self._work_on(data)

    def _work_on(self, data: Reduced) -> None:
        self._methods: dict[type[WorkingSet], WorkingSet] = {}
        self._may_tie = not data.well_conditioned and not self.penalty.ridge.all()
        self._quick_above = -1.0 if data.well_conditioned else self._quick_floor(data)
        self.data, self._screen = data, Screen(data, self.penalty)

    def _quick_floor(self, data: Reduced) -> float:
        """The least lambda for a quick method, on data that may be dependent."""
        floor, parity = _QUICK_FLOOR * self.lambda_max, self.penalty.parity(data.norms)
        # Rows can polish a solution for as long as the ridge term keeps every pivot large enough.
        return min(floor, SMALLEST_PIVOT * parity) if parity and not data.compressed else floor

    @classmethod
    def of(cls, loss: SquaredError, grouping: Grouping) -> tuple["Tracker", Indices]:
        """A tracker for a design, and which group of `grouping` each of its own groups is."""
        usable = loss.design.squared_norms > 0
        is_free = (grouping.weights[grouping.labels] == 0) & (not grouping.positive)
        order, groups, penalty = grouping.arrange(usable & ~is_free)
        data = Reduced(loss, order, np.flatnonzero(usable & is_free), defer=True)
        return cls(data, penalty), groups

    def __reduce__(self) -> tuple[Any, ...]:
        return Tracker, (self.data.compress(), self.penalty)  # Without the workspace.

    def solve(self, lambdas: Floats, report: Callable[[int], None] | None = None) -> list[Point]:
        """The solution at each lambda. `report` hears how many distinct values are done."""
        asked = np.minimum(lambdas, self.lambda_max).tolist()
        with self.lock:
            try:
                self._solve_all(sorted(set(asked) - self._points.keys(), reverse=True), report)
            except BaseException:
                self._methods.clear()  # An interrupt may have left one half updated.
                raise
            points = [self._points[lam] for lam in asked]
            if len(self._solved) > _REMEMBERED:
                self._solved = self._solved[:: -(2 * len(self._solved) // _REMEMBERED)][::-1]
                self._points = {lam: self._points[lam] for lam in self._solved}
        return points

    def correlations(self, point: Point) -> Floats:
        """Z'r at a solution."""
        return self.data.correlations(point.columns, point.values[None])[0]

    def _null_model(self) -> Point:
        """The fit that the penalty allows at any lambda, and the lambda where that ends."""
        data, penalty = self.data, self.penalty
        columns = np.flatnonzero(penalty.weights == 0)
        values, correlations = np.empty(0), data.targets
        if len(columns):  # They are here, and not projected out, because they must be positive.
            part, norms = penalty.subset(columns), data.norms[columns]
            part = Penalty(part.sizes, part.weights, np.ones(len(columns)), positive=True)
            values = DualNewton(data.columns(columns), norms, data.y, part).solve(0, 0 * norms)[0]
            correlations = data.correlations(columns, values[None])[0]
        pulls = penalty.pulls(correlations)
        is_real = pulls > 16 * EPS * data.response_norm * penalty.norms(data.norms)
        largest = float(np.max(pulls * penalty.per_weight, where=is_real, initial=0.0))
        return Point(largest, columns[values != 0], values[values != 0])

    def _solve_all(self, wanted: list[float], report: Callable[[int], None] | None) -> None:
        if wanted and self.data.deferred:
            # The whole Gram matrix pays once most groups would enter if they were alone.
            scores = self.penalty.norms(self.data.targets) * self.penalty.per_weight
            if np.median(scores) >= wanted[-1]:
                self._work_on(self.data.compress())
        done = 0
        while done < len(wanted):
            start = self._nearest(wanted[done])
            run = self._run(start.lam, wanted[done:])
            self._follow(start, run)
            while done < len(wanted) and wanted[done] in self._points:
                done += 1
            if report:
                report(done)

    def _nearest(self, lam: float) -> Point:
        place = bisect_left(self._solved, lam)
        above, below = self._solved[place], self._solved[place - 1] if place else 0.0
        # From far below, where coefficients may be huge, the way up is harder than any way down.
        is_near = below > lam * _NEAR and lam / below < above / lam
        return self._points[below if is_near else above]

    def _run(self, start: float, wanted: list[float]) -> list[float]:
        """The next few lambdas to solve, with strides added so that no jump is long."""
        if wanted[0] <= self._quick_above and start * self._stride <= self._quick_above:
            return wanted[:1]
        run: list[float] = []
        for lam in wanted[:_BLOCK]:
            last = run[-1] if run else start
            if lam < last * self._stride * _NEAR and last > _LAST_STRIDE * self.lambda_max:
                return run or [last * self._stride]
            if run and (lam <= self._quick_above or lam < start * _NEAR**3):
                break
            run.append(lam)
        return run

    def _follow(self, start: Point, run: list[float]) -> None:
        """Solve along `run`, adding to the working set until no group outside it objects."""
        if run[0] in self._points:
            return
        if run[0] == 0 and self.data.well_conditioned and not self.penalty.positive:
            return self._keep(0.0, np.arange(self.data.n_columns), self._least_squares())
        coefs = start.dense(self.data.n_columns)
        wanted = self._candidates(start, coefs, run[-1])
        while run:
            method = self._method(run[0], wanted, int(np.count_nonzero(coefs)))
            solutions = self._solve_run(method, run, coefs[method.columns])
            if not len(solutions):
                return self._retreat(start.lam, run[0])
            proved, objectors = self._prove(method, np.array(run[: len(solutions)]), solutions)
            for lam, solution in zip(run[:proved], solutions, strict=False):
                self._keep(lam, method.columns, solution)
            coefs[method.columns] = solutions[min(proved, len(solutions) - 1)]
            run = run[proved:]
            if run:
                wanted = np.union1d(np.flatnonzero(self._must_hold(coefs)), objectors)

    def _least_squares(self) -> Floats:
        """The end of a well-conditioned path. Rounding must not pass for a group in the model."""
        factor = linalg.cho_factor(self.data.gram, check_finite=False)
        coefs = linalg.cho_solve(factor, self.data.targets, check_finite=False)
        noise = QUICK_NOISE * self.data.response_norm
        if not remnants(self.penalty, coefs * self.data.norms, noise).any():
            return coefs
        everyone = np.arange(len(self.penalty.sizes))
        return SureMethod.on(self.data, self.penalty, everyone).solve(0.0, coefs)

    def _candidates(self, start: Point, coefs: Floats, lam: float) -> Indices:
        """The groups in the model at `start`, and those that seem likely to enter by `lam`."""
        if self.data.compressed or self.data.n_columns <= _FEW_COLUMNS:
            return np.arange(len(self.penalty.sizes))
        scored_at, scores = self._scores
        if scored_at != start.lam:
            scores = self.penalty.scores(self.correlations(start))
        is_in = self._must_hold(coefs)
        likely = _best(np.where(is_in, 0.0, scores), _LIKELY * lam, is_in.sum())
        return np.concatenate([np.flatnonzero(is_in), likely])

    def _must_hold(self, coefs: Floats) -> Mask:
        """The non-zero groups, and the unpenalised ones, which no proof would call back."""
        return (self.penalty.norms(coefs) > 0) | (self.penalty.weights == 0)

    def _method(self, lam: float, groups: Indices, n_active: int) -> WorkingSet:
        """The quickest method that suits `lam`, with `groups` in its working set."""
        kinds = self._quick_methods(n_active) if lam > self._quick_above else []
        kinds.append(SureMethod)
        for kind in kinds:
            if kind in self._methods and self._methods[kind].include(groups):
                break
            self._methods[kind] = kind(self.data, self.penalty)
            if self._methods[kind].include(groups):
                break
        return self._methods[kind]

    def _quick_methods(self, n_active: int) -> list[type[WorkingSet]]:
        """In order of preference. An `ActiveSet` may have no room for the working set."""
        if not self.penalty.singletons:
            return [BlockDescent]
        if not self.penalty.ridge.all():
            return [ActiveSet] if self.penalty.positive else [ActiveSet, BlockDescent]
        return [RowSpace] if n_active > 1.5 * self.data.n_rows else [ActiveSet, RowSpace]

    def _retreat(self, start: float, lam: float) -> None:
        """A quick method has failed between these lambdas, so try more cautiously."""
        if lam < start * _NEAR**2 and self._stride < _NEAR:
            self._stride = _NEAR
        else:
            self._quick_above = lam

    def _solve_run(self, method: WorkingSet, run: list[float], coefs: Floats) -> Floats:
        solutions = []
        for lam in run[:1] if isinstance(method, SureMethod) else run:
            if (solution := method.solve(lam, coefs)) is None:
                break
            solutions.append(coefs := solution)
        return np.array(solutions)

    def _prove(self, method: WorkingSet, run: Floats, solutions: Floats) -> tuple[int, Indices]:
        """How many leading solutions are optimal for all groups, and which groups object."""
        nobody = np.empty(0, dtype=np.intp)
        if method.holds.all() and not self._may_tie:
            return len(run), nobody
        if self._may_tie or self.data.compressed or isinstance(method, SureMethod):
            subgradients = method.subgradients(run, solutions)
            scores = self.penalty.scores(subgradients)
        else:
            scores = self._screen.scores(method.residuals(solutions) / run[:, None], method.holds)
        outside = np.where(method.holds, 0.0, scores)
        objections = np.flatnonzero(outside.max(axis=1) > 1 - TIGHT)
        proved = int(objections[0]) if len(objections) else len(run)
        for k in range(proved if self._may_tie else 0):
            solutions[k] = break_ties(
                method, run[k], self.lambda_max, solutions[k], subgradients[k]
            )
        if proved < len(run):
            return proved, _best(outside.max(axis=0), 0.95, len(method.groups))
        self._scores = (run[-1], run[-1] * scores[-1])
        return proved, nobody

    def _keep(self, lam: float, columns: Indices, coefs: Floats) -> None:
        """Remember a solution, without coefficients that are nothing but rounding error."""
        norms = self.data.norms[columns]
        ridge = self.penalty.ridge[columns] if self.penalty.singletons else 0.0
        effects = np.abs(coefs) * (norms + lam * ridge / norms)
        kept = effects > 16 * EPS * self.data.response_norm
        if not self.penalty.singletons:
            groups = self.penalty.starts.searchsorted(columns, side="right")
            kept = np.isin(groups, groups[kept])
        self._points[lam] = Point(lam, columns[kept], coefs[kept])
        insort(self._solved, lam)


def _best(scores: Floats, threshold: float, count: int) -> Indices:
    """The groups that score above `threshold`, but no more than would double a working set."""
    above = np.flatnonzero(scores > threshold)
    return above[np.argsort(-scores[above], kind="stable")[: max(count, 64)]]
