"""The relaxed lasso: least squares on each active set of a path (Meinshausen 2007)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import qr

from lars_path.designs.squared_error import SquaredError, squared_error_of
from lars_path.paths.check import check_listed, refit_violations
from lars_path.paths.model import Fit
from lars_path.paths.record import Estimates, Profile, Record
from lars_path.runtime.types import Floats, Mask
from lars_path.solvers.refit import Refits, refit


@dataclass(frozen=True, eq=False)
class RelaxedRecord(Record):
    """At each place on a path, the least-squares refit of the variables that are non-zero there.

    Queries name places on the original path, so the answer is constant inside a segment.
    """

    original: Record
    core: SquaredError  # On the used columns.

    @classmethod
    def of(cls, original: Record, core: SquaredError) -> RelaxedRecord:
        """The refits along a path."""
        title = f"Relaxed {original.title.lower()}"
        return cls(title, original.setup, original.used, original.stop_reason, original, core)

    @property
    def lambdas(self) -> Floats:
        """The penalty at each knot of the original path."""
        return self.original.lambdas

    @property
    def df(self) -> Floats:
        """The number of variables in the refit at each knot."""
        return (self._at_knots.coefs != 0).sum(axis=1, dtype=float)

    @property
    def deviance(self) -> Floats:
        """The weighted residual sum of squares of the refit at each knot."""
        return self._at_knots.rss

    def solve(self, s: Floats, mode: str) -> Estimates:
        """Refit the original's active sets."""
        return self.centred(self._refit(self.original.solve(s, mode).coefs).coefs)

    def listed(self) -> Estimates:
        """The refit at each knot."""
        return self.centred(self._at_knots.coefs)

    def describe(self, s: float, mode: str) -> Fit:
        """The original's lambda, with the size and the RSS of the refit."""
        coefs, rss = self._refit(self.original.solve(np.array([s]), mode).coefs)
        return Fit(self.original.describe(s, mode).lam, int(np.count_nonzero(coefs)), rss[0])

    def check(self, X: Any, y: Any) -> float:
        """Test each refit's normal equations."""
        offered, positive = self.original.listed().coefs != 0, self.setup.spec.positive

        def violations(points: slice, coefs: Floats, correlations: Floats) -> Floats:
            return refit_violations(coefs, correlations, positive)[:, self.used][offered[points]]

        return check_listed(self, X, y, violations)

    def supports(self) -> Mask:
        """Those of the original path."""
        return self.original.supports()

    @property
    def default_xvar(self) -> str:
        """That of the original path."""
        return self.original.default_xvar

    def extent(self) -> str:
        """That of the original path."""
        return self.original.extent()

    def axis(self, xvar: str) -> Floats:
        """That of the original path."""
        return self.original.axis(xvar)

    def profile(self, xvar: str) -> Profile:
        """Hold each refit level along its segment."""
        x, shrunk, _, knots = self.original.profile(xvar)
        coefs = self._refit(np.abs(shrunk[:-1]) + np.abs(shrunk[1:])).coefs.repeat(2, axis=0)
        coefs = np.vstack([self._at_knots.coefs[:1], coefs])
        return Profile(x.repeat(2)[:-1], coefs, np.count_nonzero(coefs, axis=1), knots)

    @cached_property
    def _at_knots(self) -> Refits:
        return self._refit(self.original.listed().coefs)

    def _refit(self, shrunk: Floats) -> Refits:
        coefs, rss = refit(self.core, shrunk != 0, self.setup.spec.positive)
        return Refits(coefs, self.rss_if_known(rss))


def without_observations(loss: SquaredError) -> SquaredError:
    """The same squared error in rows that its inner products alone determine.

    They are R of the pivoted QR factorisation of [Z y], whose columns are put back in order.
    Refits use them, and so come out the same before and after a relaxed path is saved.
    """
    if not loss.design.has_rows:
        return loss
    rows = np.column_stack([loss.design.columns(), loss.response])
    triangle, order = qr(rows, mode="r", pivoting=True, check_finite=False)
    factor = np.asfortranarray(triangle[: min(rows.shape), np.argsort(order)])
    return squared_error_of(factor[:, :-1], factor[:, -1])
