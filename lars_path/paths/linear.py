"""Paths that run straight from knot to knot: where each query falls, and interpolation."""

from typing import Protocol

import numpy as np
from scipy import sparse

from lars_path.paths.model import Fit
from lars_path.paths.queries import ROUNDING, how_to_go_further, refuse_below, refuse_outside
from lars_path.runtime.types import Floats, Indices

# A place on a path: the knot before it, and the share of the way from there to the next.
Places = tuple[Indices, Floats]


class Polyline(Protocol):
    """A record whose coefficients are linear between its knots, which it stores as it likes."""

    @property
    def stop_reason(self) -> str | None:
        """The option that ended it early, or None."""

    @property
    def lambdas(self) -> Floats:
        """The penalty at each knot."""

    @property
    def counts(self) -> Indices:
        """The size of the model at each knot, which ``mode="df"`` asks for."""

    @property
    def norm_profile(self) -> tuple[Floats, Floats]:
        """Fractional steps between which the norm is linear, and the norm at each."""

    def at_knots(self, steps: Indices) -> Floats:
        """The standardised coefficients at these knots, as a new array."""

    def count_below(self, step: int) -> int:
        """The size of the model inside the segment from this knot."""

    def curvature(self, step: int) -> float:
        """|Z (b' - b)|^2 for the segment from this knot, which makes its RSS a known parabola."""


def locate(line: Polyline, s: Floats, mode: str) -> Places:
    """The place of each query."""
    if mode == "lambda":
        refuse_below(s, line.lambdas[-1], line.stop_reason)
        return _first_crossing(-line.lambdas, -s)
    if mode == "step":
        refuse_outside(s, len(line.lambdas) - 1, mode, how_to_go_further(line.stop_reason))
        steps = s.astype(np.intp)
        return steps, s - steps
    return _locate_count(line, s) if mode == "df" else _locate_norm(line, s, mode)


def interpolate(line: Polyline, steps: Indices, shares: Floats) -> Floats:
    """The standardised coefficients at these places."""
    coefs = line.at_knots(steps)
    if shares.any():
        change = line.at_knots(steps + (shares > 0))
        change -= coefs
        change *= shares[:, None]
        coefs += change
    return coefs


def interpolate_many(knots: Floats, steps: Indices, shares: Floats) -> Floats:
    """The same by one sparse product, which writes the result once and not six times."""
    terms = np.vstack([knots, np.diff(knots, axis=0, append=knots[-1:])])
    weights = np.column_stack([np.ones(len(steps)), shares]).ravel()
    rows = np.column_stack([steps, steps + len(knots)]).ravel()
    starts = np.arange(0, len(rows) + 1, 2)
    return sparse.csr_array((weights, rows, starts), shape=(len(steps), len(terms))) @ terms


def describe(line: Polyline, rss_at_knots: Floats, s: float, mode: str) -> Fit:
    """Lambda, the size of the model and the RSS at one place."""
    (step,), (share,) = locate(line, np.array([s]), mode)
    lam, count, rss = line.lambdas[step], line.counts[step], rss_at_knots[step]
    if share:
        lam += share * (line.lambdas[step + 1] - lam)
        rss += share * (rss_at_knots[step + 1] - rss - (1 - share) * line.curvature(step))
        count = line.count_below(step)
    return Fit(s if mode == "lambda" else lam, count, max(rss, 0.0))


def steps_in_log_lambda(line: Polyline, count: int) -> Floats:
    """Fractional steps to draw on a log axis, where straight lines bend and 0 is out of reach."""
    positive = line.lambdas[line.lambdas > 0]
    if not positive.size:
        raise ValueError("Every lambda of this path is 0. Use another xvar.")
    lowest = positive.min() / (1 if line.stop_reason else 4)
    return np.add(*locate(line, np.geomspace(positive[0], lowest, count), "lambda"))


def _locate_norm(line: Polyline, s: Floats, mode: str) -> Places:
    """The first place with this norm. That of the end, or any above, gives the end."""
    positions, norms = line.norm_profile
    if line.stop_reason:
        refuse_outside(s, norms.max() * (1 + ROUNDING), mode, how_to_go_further(line.stop_reason))
    wanted = s * norms[-1] if mode == "fraction" else s
    before, shares = _first_crossing(norms, wanted)
    steps = positions[before].astype(np.intp)
    widths = positions[before + (shares > 0)] - positions[before]
    shares = positions[before] - steps + shares * widths
    at_end = (wanted == norms[-1]) & (s > 0)
    steps[at_end], shares[at_end] = len(line.lambdas) - 1, 0.0
    return steps, shares


def _locate_count(line: Polyline, s: Floats) -> Places:
    """The first knot of this size, or failing that the middle of the first such segment."""
    values, first_steps = np.unique(line.counts, return_index=True)
    at = np.searchsorted(values, s).clip(max=len(values) - 1)
    steps, shares = first_steps[at], np.zeros(len(s))
    for i in np.flatnonzero(values[at] != s):
        below = np.flatnonzero(np.maximum(line.counts[:-1], line.counts[1:]) < s[i])
        found = next((k for k in below.tolist() if line.count_below(k) == s[i]), None)
        if found is None:
            nearest = " or ".join(f"{v:g}" for v in values[np.argsort(abs(values - s[i]))[:2]])
            remedy = how_to_go_further(line.stop_reason)
            raise ValueError(
                f"s={s[i]:g} is out of range: no model on this path has that many degrees of "
                f"freedom. The nearest have {nearest}. {remedy}".rstrip()
            )
        steps[i], shares[i] = found, 0.5
    return steps, shares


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
