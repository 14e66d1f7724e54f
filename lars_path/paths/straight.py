"""Paths that run straight from knot to knot: where each query falls, and interpolation."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lars_path.inputs.arrays import counted
from lars_path.paths.model import Fit
from lars_path.paths.queries import ROUNDING, how_to_go_further, refuse_below, refuse_outside
from lars_path.paths.record import Estimates, Record
from lars_path.runtime.types import Floats, Indices

# Places on a path: the knot before each, and the share of the way from there to the next.
type Places = tuple[Indices, Floats]


@dataclass(frozen=True, eq=False)
class StraightRecord(Record):
    """A least-squares path that is linear between its knots, which it stores as it likes."""

    is_straight = True

    # What every kind must give

    @property
    @abstractmethod
    def counts(self) -> Indices:
        """The size of the model at each knot, which ``mode="df"`` asks for."""

    @property
    @abstractmethod
    def norm_profile(self) -> tuple[Floats, Floats]:
        """Fractional steps between which the norm is linear, and the norm at each."""

    @abstractmethod
    def at_knots(self, steps: Indices) -> Floats:
        """The standardised coefficients at these knots, as a new array."""

    @abstractmethod
    def count_below(self, step: int) -> int:
        """The size of the model inside the segment from this knot."""

    @abstractmethod
    def curvature(self, step: int) -> float:
        """|Z (b' - b)|^2 for the segment from this knot, which makes its RSS a known parabola."""

    # What follows from that

    def solve(self, s: Floats, mode: str) -> Estimates:
        """Interpolate between knots."""
        steps, shares = self.locate(s, mode)
        coefs = self.at_knots(steps)
        if shares.any():
            change = self.at_knots(steps + (shares > 0))
            change -= coefs
            change *= shares[:, None]
            coefs += change
        return self.centred(coefs)

    def describe(self, s: float, mode: str) -> Fit:
        """Lambda, the size of the model and the RSS at one place."""
        (step,), (share,) = self.locate(np.array([s]), mode)
        lam, count, rss = self.lambdas[step], self.counts[step], self.deviance[step]
        if share:
            lam += share * (self.lambdas[step + 1] - lam)
            rss += share * (self.deviance[step + 1] - rss - (1 - share) * self.curvature(step))
            count = self.count_below(step)
        return Fit(s if mode == "lambda" else lam, count, max(rss, 0.0))

    @property
    def default_xvar(self) -> str:
        """The ratio of norms, which needs the end of the path."""
        return "fraction" if self.complete else "norm"

    def norms(self) -> Floats:
        """The penalty's norm at each knot."""
        return np.interp(np.arange(len(self.lambdas)), *self.norm_profile)

    def extent(self) -> str:
        """The number of knots, and their range."""
        return f"{counted(len(self.lambdas), 'knot')}, {super().extent()}"

    def locate(self, s: Floats, mode: str) -> Places:
        """The place of each query."""
        if mode == "lambda":
            refuse_below(s, self.lambdas[-1], self.stopped_by)
            return _first_crossing(-self.lambdas, -s)
        if mode == "step":
            refuse_outside(s, len(self.lambdas) - 1, mode, how_to_go_further(self.stopped_by))
            steps = s.astype(np.intp)
            return steps, s - steps
        return self._locate_count(s) if mode == "df" else self._locate_norm(s, mode)

    def move(self, step: int) -> Floats:
        """The change b' - b along the segment from this knot, as one row."""
        return np.diff(self.at_knots(np.array([step, step + 1])), axis=0)

    def steps_in_log_lambda(self, count: int) -> Floats:
        """Fractional steps to draw on a log axis, where straight lines bend and 0 has no place."""
        positive = self.lambdas[self.lambdas > 0]
        if not positive.size:
            raise ValueError("Every lambda of this path is 0. Use another xvar.")
        lowest = positive.min() / (1 if self.stopped_by else 4)
        return np.add(*self.locate(np.geomspace(positive[0], lowest, count), "lambda"))

    def _locate_norm(self, s: Floats, mode: str) -> Places:
        """The first place with this norm. That of the end, or any above, gives the end."""
        positions, norms = self.norm_profile
        if self.stopped_by:
            largest = norms.max() * (1 + ROUNDING)
            refuse_outside(s, largest, mode, how_to_go_further(self.stopped_by))
        wanted = s * norms[-1] if mode == "fraction" else s
        before, shares = _first_crossing(norms, wanted)
        steps = positions[before].astype(np.intp)
        widths = positions[before + (shares > 0)] - positions[before]
        shares = positions[before] - steps + shares * widths
        at_end = (wanted == norms[-1]) & (s > 0)
        steps[at_end], shares[at_end] = len(self.lambdas) - 1, 0.0
        return steps, shares

    def _locate_count(self, s: Floats) -> Places:
        """The first knot of this size, or failing that the middle of the first such segment."""
        sizes, first_steps = np.unique(self.counts, return_index=True)
        at = np.searchsorted(sizes, s).clip(max=len(sizes) - 1)
        steps, shares = first_steps[at], np.zeros(len(s))
        for i in np.flatnonzero(sizes[at] != s):
            below = np.flatnonzero(np.maximum(self.counts[:-1], self.counts[1:]) < s[i])
            found = next((k for k in below.tolist() if self.count_below(k) == s[i]), None)
            if found is None:
                nearest = " or ".join(f"{v:g}" for v in sizes[np.argsort(abs(sizes - s[i]))[:2]])
                remedy = how_to_go_further(self.stopped_by)
                raise ValueError(
                    f"s={s[i]:g} is out of range: no model on this path has that many degrees of "
                    f"freedom. The nearest have {nearest}. {remedy}".rstrip()
                )
            steps[i], shares[i] = found, 0.5
        return steps, shares


def interpolate_many(knots: Floats, steps: Indices, shares: Floats) -> Floats:
    """Interpolate by one sparse product, which writes the result once and not six times."""
    terms = np.vstack([knots, np.diff(knots, axis=0, append=knots[-1:])])
    weights = np.column_stack([np.ones(len(steps)), shares]).ravel()
    rows = np.column_stack([steps, steps + len(knots)]).ravel()
    starts = np.arange(0, len(rows) + 1, 2)
    return sparse.csr_array((weights, rows, starts), shape=(len(steps), len(terms))) @ terms


def _first_crossing(values: Floats, wanted: Floats) -> Places:
    """Where the broken line through `values` first reaches each wanted value, or else its end."""
    last = len(values) - 1
    after = np.searchsorted(np.maximum.accumulate(values), wanted)
    inside = (after > 0) & (after <= last)
    after = np.minimum(after, last)
    inside &= values[after] != wanted
    before = after - inside
    shares = np.zeros(len(wanted))
    np.divide(wanted - values[before], values[after] - values[before], out=shares, where=inside)
    return before, shares
