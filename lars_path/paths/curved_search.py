"""From a query on a curved path to its lambda, and where an early stop ends such a path."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from lars_path.inputs.options import Limits
from lars_path.paths.queries import ROUNDING, how_to_go_further, refuse_below, refuse_outside
from lars_path.runtime.types import EPS, Floats
from lars_path.solvers.curved.events import EventScan, Knot
from lars_path.solvers.curved.tracker import Tracker

# Shares of the largest lambda that bracket a norm. They are fixed, so that the root that is
# found does not depend on what was asked before.
_BRACKETS = np.concatenate([0.75 ** np.arange(1, 25), 0.1 ** np.arange(4, 21)])
_JUST_BEFORE = 1 + 1e-10  # Times an event's lambda: safely on the side that has not yet changed.


class LambdaSearch:
    """Searches the lambdas from the largest down to `floor`, which is 0 on a complete path."""

    def __init__(self, tracker: Tracker, unit: float, limits: Limits):
        self._tracker, self._weights = tracker, tracker.penalty.weights / unit
        self.floor = (limits.stop_ratio or 0.0) * tracker.lambda_max
        self.stop_reason = "stop_ratio" if self.floor else None
        self._scan = EventScan(tracker, self.floor)
        self._n_knots: int | None = None
        if limits.max_steps is not None or limits.max_features is not None:
            self._stop_early(limits)

    @property
    def knots(self) -> Iterator[Knot]:
        """The events, located only as they are reached."""
        return islice(self._scan, self._n_knots)

    def norms(self, coefs: Floats) -> Floats:
        """The penalty's norm, without its ridge term, along the last axis."""
        return self._tracker.penalty.norms(coefs) @ self._weights

    def norm(self, lam: float) -> float:
        """The norm of the solution at `lam`."""
        (point,) = self._tracker.solve(np.array([lam]))
        return float(self.norms(point.dense(self._tracker.data.n_columns)))

    def along(self, grid: Floats, steps: Floats) -> Floats:
        """The lambda at each, perhaps fractional, position of a geometric grid."""
        refuse_outside(steps, len(grid) - 1, "step", how_to_go_further(self.stop_reason))
        whole = steps.astype(np.intp)
        ratio = grid[1] / grid[0] if len(grid) > 1 else 1.0
        return np.maximum(grid[whole] * ratio ** (steps - whole), grid[-1])

    def find(self, s: Floats, mode: str) -> Floats:
        """The lambda of each query by "lambda", "df", "norm" or "fraction"."""
        if mode == "lambda":
            refuse_below(s, self.floor, self.stop_reason)
            return s
        if mode == "df":
            return np.array([self._find_count(count) for count in s])
        if mode == "norm":
            return np.array([self._find_norm(norm) for norm in s])
        return np.array([self._find_norm(f * self.norm(0.0)) if f < 1 else 0.0 for f in s])

    def _find_norm(self, wanted: float) -> float:
        """The largest lambda with this norm. A norm that is never reached gives the end."""
        from scipy.optimize import brentq

        high = self._tracker.lambda_max
        if wanted == 0:
            return high
        brackets = high * _BRACKETS
        for low in [*brackets[brackets > self.floor], self.floor]:
            if self.norm(low) >= wanted:
                close = {"xtol": EPS * (high - low), "rtol": 4 * EPS, "maxiter": 300}
                return float(brentq(lambda lam: self.norm(lam) - wanted, low, high, **close))
            high = low
        if self.stop_reason:
            largest = self.norm(self.floor) * (1 + ROUNDING)
            refuse_outside(np.array([wanted]), largest, "norm", how_to_go_further(self.stop_reason))
        return self.floor

    def _find_count(self, wanted: float) -> float:
        """The end of the first stretch with this many variables, or its middle if one leaves."""
        high, seen = self._tracker.lambda_max, set()
        nobody = np.empty(0, dtype=np.intp)
        for count, knot in self._counted(chain(self.knots, [Knot(self.floor, nobody, nobody)])):
            if count == wanted:
                if len(knot.left):
                    return (high + knot.lam) / 2
                return min(high, knot.lam * _JUST_BEFORE) if len(knot.entered) else knot.lam
            high = knot.lam
            seen.add(count)
        nearest = " or ".join(map(str, sorted(seen, key=lambda count: abs(count - wanted))[:2]))
        raise ValueError(
            f"s={wanted:g} is out of range: no model on this path has that many variables. "
            f"The nearest have {nearest}. {how_to_go_further(self.stop_reason)}".rstrip()
        )

    def _counted(self, knots: Iterator[Knot]) -> Iterator[tuple[int, Knot]]:
        """Each knot, with the number of variables in the model just before it."""
        count = len(self._tracker.data.free) + len(self._tracker.null.columns)
        for knot in knots:
            yield count, knot
            count += self._growth(knot)

    def _growth(self, knot: Knot) -> int:
        sizes = self._tracker.penalty.sizes
        return int(sizes[knot.entered].sum() - sizes[knot.left].sum())

    def _stop_early(self, limits: Limits) -> None:
        for steps, (count, knot) in enumerate(self._counted(self.knots)):
            most = np.inf if limits.max_features is None else limits.max_features
            if steps == limits.max_steps or count + self._growth(knot) > most:
                self.stop_reason = "max_steps" if steps == limits.max_steps else "max_features"
                self.floor = min(knot.lam * _JUST_BEFORE, self._tracker.lambda_max)
                self._n_knots = steps
                return
