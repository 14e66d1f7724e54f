"""Paths that run straight from knot to knot: where each query falls, and interpolation."""

from abc import abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse

from lars_path.inputs.arrays import counted, slices
from lars_path.paths.base import Path, Profile
from lars_path.paths.model import Fit
from lars_path.paths.queries import ROUNDING, how_to_go_further, refuse_below, refuse_outside
from lars_path.runtime.types import Floats, Indices

# A place on a path: the knot before it, and the share of the way from there to the next.
Places = tuple[Indices, Floats]

_MANY = 256  # Queries.


class LinearPath(Path):
    """A piecewise-linear path. A subclass gives its knots, and may store them as it likes."""

    @abstractmethod
    def _knots(self, steps: Indices) -> Floats:
        """The standardised coefficients at these knots, as a new array."""

    @abstractmethod
    def _curvature(self, step: int) -> float:
        """|Z (b' - b)|^2 for the segment from this knot, which makes its RSS a known parabola."""

    def _listed(self) -> Floats:
        return self._knots(np.arange(len(self.lambdas)))

    def _solve(self, s: Floats, mode: str) -> Floats:
        return self._interpolate(*self._locate(s, mode))

    def _interpolate(self, steps: Indices, shares: Floats) -> Floats:
        coefs = self._knots(steps)
        if shares.any():
            change = self._knots(steps + (shares > 0))
            change -= coefs
            change *= shares[:, None]
            coefs += change
        return coefs

    def _coefs_at(self, s: Floats, mode: str) -> Floats:
        """Many queries take one sparse product, which writes the result once and not six times."""
        if len(s) < max(_MANY, len(self.lambdas)) or len(self._used) < len(self._setup.multiplier):
            return super()._coefs_at(s, mode)
        (steps, shares), knots = self._locate(s, mode), self._in_user_units(self._listed())
        terms = np.vstack([knots, np.diff(knots, axis=0, append=knots[-1:])])
        weights = np.column_stack([np.ones(len(s)), shares]).ravel()
        rows = np.column_stack([steps, steps + len(knots)]).ravel()
        starts = np.arange(0, len(rows) + 1, 2)
        return sparse.csr_array((weights, rows, starts), shape=(len(s), len(terms))) @ terms

    def _describe(self, s: float, mode: str) -> Fit:
        (step,), (share,) = self._locate(np.array([s]), mode)
        lam, df, rss = self.lambdas[step], self.df[step], self.rss[step]
        if share:
            lam += share * (self.lambdas[step + 1] - lam)
            rss += share * (self.rss[step + 1] - rss - (1 - share) * self._curvature(step))
            df = self._segment_df(step)
        return Fit(s if mode == "lambda" else lam, df, max(rss, 0.0))

    def _segment_df(self, step: int) -> float:
        """The degrees of freedom inside the segment from this knot."""
        return int(self._knots(np.array([step, step + 1])).any(axis=0).sum())

    def _supports(self) -> np.ndarray:
        supports = self._listed() != 0
        supports[1:] |= supports[:-1].copy()
        return supports

    def _extent(self) -> str:
        return f"{counted(len(self.lambdas), 'knot')}, {super()._extent()}"

    # From a query to its place

    def _locate(self, s: Floats, mode: str) -> Places:
        if mode == "lambda":
            refuse_below(s, self.lambdas[-1], self.stop_reason)
            return _first_crossing(-self.lambdas, -s)
        if mode == "step":
            refuse_outside(s, len(self.lambdas) - 1, mode, how_to_go_further(self.stop_reason))
            steps = s.astype(np.intp)
            return steps, s - steps
        if mode == "df":
            return self._locate_df(s)
        return self._locate_norm(s, mode)

    def _locate_norm(self, s: Floats, mode: str) -> Places:
        """The first place with this norm. That of the end, or any above, gives the end."""
        positions, norms = self._norm_profile
        if mode == "fraction":
            self._require_complete("mode='fraction'")
        elif not self.complete:
            refuse_outside(
                s, norms.max() * (1 + ROUNDING), mode, how_to_go_further(self.stop_reason)
            )
        wanted = s * norms[-1] if mode == "fraction" else s
        before, shares = _first_crossing(norms, wanted)
        steps = positions[before].astype(np.intp)
        widths = positions[before + (shares > 0)] - positions[before]
        shares = positions[before] - steps + shares * widths
        at_end = (wanted == norms[-1]) & (s > 0)
        steps[at_end], shares[at_end] = len(self.lambdas) - 1, 0.0
        return steps, shares

    def _locate_df(self, s: Floats) -> Places:
        """The first knot with these degrees of freedom, or failing that the first segment."""
        values, first_steps = np.unique(self.df, return_index=True)
        at = np.searchsorted(values, s).clip(max=len(values) - 1)
        steps, shares = first_steps[at], np.zeros(len(s))
        for i in np.flatnonzero(values[at] != s):
            below = np.flatnonzero(np.maximum(self.df[:-1], self.df[1:]) < s[i])
            found = next((k for k in below.tolist() if self._segment_df(k) == s[i]), None)
            if found is None:
                nearest = " or ".join(f"{v:g}" for v in values[np.argsort(abs(values - s[i]))[:2]])
                remedy = how_to_go_further(self.stop_reason)
                raise ValueError(
                    f"s={s[i]:g} is out of range: no model on this path has that many degrees of "
                    f"freedom. The nearest have {nearest}. {remedy}".rstrip()
                )
            steps[i], shares[i] = found, 0.5
        return steps, shares

    @cached_property
    def _norm_profile(self) -> tuple[Floats, Floats]:
        """Fractional steps between which the norm is linear, and the norm at each."""
        positions = np.union1d(np.arange(len(self.lambdas)), self._kinks())
        norms = np.empty(len(positions))
        for part in slices(len(positions), 1 + 2**20 // max(len(self._used), 1)):
            norms[part] = self._norms(self._solve(positions[part], "step"))
        return positions, norms

    def _kinks(self) -> Floats:
        """The fractional steps at which the norm bends between knots."""
        return np.empty(0)

    # Drawing

    def _profile(self, xvar: str) -> Profile:
        knots = self._listed_axis(xvar)
        if xvar == "log_lambda":
            # Straight lines are curves on this axis, and lambda = 0 is infinitely far away.
            knots = knots[knots > 0]
            if not knots.size:
                raise ValueError("Every lambda of this path is 0. Use another xvar.")
            grid = np.geomspace(knots[0], knots.min() / (4 if self.complete else 1), 200)
            steps, shares = self._locate(grid, "lambda")
            positions = np.union1d(np.arange(len(knots)), steps + shares)
            x = np.interp(positions, np.arange(len(self.lambdas)), self.lambdas)
        elif xvar in ("fraction", "norm"):
            positions, norms = self._norm_profile
            x = norms / (norms[-1] or 1.0) if xvar == "fraction" else norms
        else:
            positions, x = np.arange(len(knots), dtype=float), knots
        coefs = self._solve(positions, "step")
        return Profile(x, coefs, np.count_nonzero(coefs, axis=1), knots)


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
