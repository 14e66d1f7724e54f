"""From a query on a curved path to its solution, and where an early stop ends such a path."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from lars_path.inputs.options import Limits
from lars_path.paths.queries import ROUNDING, how_to_go_further, refuse_below, refuse_outside
from lars_path.runtime.types import EPS, Floats
from lars_path.solvers.continuation.events import EventScan, Knot
from lars_path.solvers.continuation.problem import CurvedProblem, Point
from lars_path.solvers.continuation.tracker import Tracker

# Shares of the largest lambda that bracket a norm. They are fixed, so that the root that is
# found does not depend on what was asked before.
_BRACKETS = np.concatenate([0.75 ** np.arange(1, 25), 0.1 ** np.arange(4, 21)])


class LambdaSearch:
    """Searches the lambdas from the largest down to `floor`, which is 0 unless a limit says."""

    def __init__(self, problem: CurvedProblem, limits: Limits, report: Callable[[int], None]):
        self.problem, self._tracker, self.top = problem, Tracker(problem), problem.null.lam
        self.floor = self._scanned_to = limits.stop_ratio * self.top if limits.stop_ratio else 0.0
        self.stopped_by = "stop_ratio" if self.floor else None
        self._n_knots: int | None = None
        self._end: Point | None = None  # The solution at the event that stopped the path.
        if limits.max_steps is not None or limits.max_features is not None:
            self._stop_early(limits, report)

    @cached_property
    def _scan(self) -> EventScan:
        return EventScan(self.problem, self._scanned_to)

    @property
    def knots(self) -> Iterator[Knot]:
        """The events, located only as they are reached."""
        return islice(self._scan, self._n_knots)

    def solve(self, lambdas: Floats, report: Callable[[int], None] | None = None) -> list[Point]:
        """The solution at each lambda."""
        refuse_below(lambdas, self.floor, self.stopped_by)
        if self._end is None:
            return self._tracker.solve(lambdas, report)
        above = iter(self._tracker.solve(lambdas[lambdas > self.floor], report))
        return [next(above) if lam > self.floor else self._end for lam in lambdas]

    def solve_one(self, lam: float) -> Point:
        """The solution at one lambda."""
        return self.solve(np.array([lam]))[0]

    def along(self, grid: Floats, steps: Floats) -> Floats:
        """The lambda at each, perhaps fractional, position of a geometric grid."""
        refuse_outside(steps, len(grid) - 1, "step", how_to_go_further(self.stopped_by))
        whole = steps.astype(np.intp)
        ratio = grid[1] / grid[0] if len(grid) > 1 else 1.0
        return np.maximum(grid[whole] * ratio ** (steps - whole), grid[-1])

    def with_norm(self, wanted: float, mode: str, high: float) -> Point:
        """The first solution with this norm or share of it. One never reached gives the end."""
        if mode != "fraction":
            return self.reaching(self.problem.norm, wanted, mode, high)
        end = self.solve_one(0.0)
        return end if wanted >= 1 else self.with_norm(wanted * self.problem.norm(end), "norm", high)

    def reaching(
        self, measure: Callable[[Point], float], wanted: float, mode: str, high: float
    ) -> Point:
        """The first solution at which `measure` has risen to `wanted`, sought from `high` down."""
        from scipy.optimize import brentq

        def excess(lam: float) -> float:
            return measure(self.solve_one(lam)) - wanted

        if excess(self.top) >= 0:
            return self.solve_one(self.top)
        while excess(high) > 0:  # Only ridge regression has no largest lambda.
            high *= 10
        brackets = high * _BRACKETS
        for low in [*brackets[brackets > self.floor], self.floor]:
            if not low and self.problem.recession():
                break
            if excess(low) >= 0:
                close = {"xtol": EPS * (high - low), "rtol": 4 * EPS, "maxiter": 300}
                return self.solve_one(float(brentq(excess, low, high, **close)))
            high = low
        if high:
            largest = measure(self.solve_one(high)) * (1 + ROUNDING)
            refuse_outside(np.array([wanted]), largest, mode, how_to_go_further(self.stopped_by))
        return self.solve_one(high)

    def with_size(self, wanted: float) -> Point:
        """The end of the first stretch with models of this size, or its middle if one leaves."""
        high, size, seen = self.top, self._scan.first_size, set()
        for knot in self.knots:
            if size == wanted:
                is_end = not len(knot.left) or knot.point.lam == high
                return knot.point if is_end else self.solve_one((high + knot.point.lam) / 2)
            seen.add(size)
            high, size = knot.point.lam, knot.size
        if size == wanted:
            return self._end_of_last_stretch(high, size)
        nearest = sorted({*seen, size}, key=lambda count: abs(count - wanted))[:2]
        raise ValueError(
            f"s={wanted:g} is out of range: no model on this path has that many variables. The "
            f"nearest have {' or '.join(map(str, nearest))}. {how_to_go_further(self.stopped_by)}"
        )

    def _end_of_last_stretch(self, high: float, size: int) -> Point:
        """A coefficient may reach zero at the very end, or the path may have no end."""
        if self.floor or not self.problem.recession():
            end = self.solve_one(self.floor)
            if self.problem.size(self.problem.margins([end])[0].signs) == size:
                return end
        return self.solve_one((high + self.floor) / 2)

    def _stop_early(self, limits: Limits, report: Callable[[int], None]) -> None:
        most = np.inf if limits.max_features is None else limits.max_features
        for steps, knot in enumerate(self.knots):
            report(steps)
            if steps == limits.max_steps or knot.size > most:
                self.stopped_by = "max_steps" if steps == limits.max_steps else "max_features"
                self._end, self.floor, self._n_knots = knot.point, knot.point.lam, steps
                return
