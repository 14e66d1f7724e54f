"""The continuation loop: solutions at any lambda, each started from the nearest one known."""

from bisect import bisect_left, insort
from collections.abc import Callable
from threading import RLock
from typing import Any

import numpy as np

from lars_path.runtime.types import Floats
from lars_path.solvers.continuation.problem import CurvedProblem, Point

_NEAR = 0.75  # Lambdas within this ratio have much the same solution.
_LONGEST_RUN = 64
_REMEMBERED = 1000


class Tracker:
    """Solves a `CurvedProblem` on demand, and remembers the solutions. Threads may share it."""

    def __init__(self, problem: CurvedProblem):
        self.problem, self.lambda_max = problem, problem.null.lam
        self._points = {self.lambda_max: problem.null}
        self._solved = [self.lambda_max]
        self.lock = RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Tracker, (self.problem,)

    def solve(self, lambdas: Floats, report: Callable[[int], None] | None = None) -> list[Point]:
        """The solution at each lambda. `report` hears how many distinct values are done."""
        asked = np.minimum(lambdas, self.lambda_max).tolist()
        with self.lock:
            try:
                self._solve_all(sorted(set(asked) - self._points.keys(), reverse=True), report)
            except BaseException:
                self.problem.reset()  # An interrupt may have left its workspace half updated.
                raise
            points = [self._points[lam] for lam in asked]
            if len(self._solved) > _REMEMBERED:
                self._solved = self._solved[:: -(2 * len(self._solved) // _REMEMBERED)][::-1]
                self._points = {lam: self._points[lam] for lam in self._solved}
        return points

    def solve_one(self, lam: float) -> Point:
        """The solution at one lambda."""
        return self.solve(np.array([lam]))[0]

    def _solve_all(self, wanted: list[float], report: Callable[[int], None] | None) -> None:
        if wanted:
            self.problem.expect(wanted[-1])
        done = 0
        while done < len(wanted):
            start = self._nearest(wanted[done])
            run = self._run(start.lam, wanted[done : done + _LONGEST_RUN])
            for point in self.problem.solve_run(start, np.array(run)):
                self._points[point.lam] = point
                insort(self._solved, point.lam)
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
        """The next lambdas up to a long jump, or else one stride of that jump."""
        run: list[float] = []
        for lam in wanted:
            last = run[-1] if run else start
            stride = self.problem.stride(last, lam)
            if lam in self._points or (stride and lam < last * stride * _NEAR):
                return run or [last * stride]
            run.append(lam)
        return run
