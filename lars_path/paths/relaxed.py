"""The relaxed lasso: least squares on each active set of a path (Meinshausen 2007)."""

from functools import cached_property
from typing import Any

import numpy as np

from lars_path.designs.squared_error import SquaredError
from lars_path.paths.base import Path, Profile
from lars_path.paths.frozen import read_only
from lars_path.paths.least_squares import rss_if_known
from lars_path.paths.linear import LinearPath
from lars_path.paths.model import Fit
from lars_path.problems.prepare import prepare_again
from lars_path.runtime.types import Floats
from lars_path.solvers.refit import Refits, refit


class RelaxedPath(Path):
    """At each place on a path, the least-squares refit of the variables that are non-zero there.

    Queries name places on the original path, so the answer is constant inside a segment.
    """

    def __init__(self, path: LinearPath, core: SquaredError):
        super().__init__(
            f"Relaxed {path._title.lower()}", path._setup, path._used, path.stop_reason
        )
        self._path, self._core = path, core

    @property
    def lambdas(self) -> Floats:
        """The penalty at each knot of the original path."""
        return self._path.lambdas

    @property
    def df(self) -> Floats:
        """The number of variables in the refit at each knot."""
        return read_only(np.count_nonzero(self._at_knots.coefs, axis=1))

    @property
    def rss(self) -> Floats:
        """The weighted residual sum of squares of the refit at each knot."""
        return read_only(self._at_knots.rss)

    def _check(self, X: Any, y: Any) -> float:
        """Recompute each refit's normal equations from the data."""
        problem = prepare_again(X, y, self._setup.spec)
        loss, (coefs, fault) = problem.loss, self._restate(self._listed(), problem)
        correlations = loss.design.correlate(loss.residuals(coefs, self._used), self._used)
        on_bound = self._setup.spec.positive & (coefs == 0)
        violations = np.where(on_bound, correlations, np.abs(correlations))
        worst = violations[self._path._listed() != 0].max(initial=fault)
        return float(worst / (np.abs(loss.correlations).max() or 1.0))

    @cached_property
    def _at_knots(self) -> Refits:
        return self._refit(self._path._listed())

    def _refit(self, shrunk: Floats) -> Refits:
        coefs, rss = refit(self._core, shrunk != 0, self._setup.spec.positive)
        return Refits(coefs, rss_if_known(rss, self._setup))

    def _listed(self) -> Floats:
        return self._at_knots.coefs

    def _solve(self, s: Floats, mode: str) -> Floats:
        return self._refit(self._path._solve(s, mode)).coefs

    def _describe(self, s: float, mode: str) -> Fit:
        coefs, rss = self._refit(self._path._solve(np.array([s]), mode))
        return Fit(self._path._describe(s, mode).lam, int(np.count_nonzero(coefs)), rss[0])

    def _supports(self) -> np.ndarray:
        return self._path._supports()

    def _extent(self) -> str:
        return self._path._extent()

    def _listed_axis(self, xvar: str) -> Floats:
        return self._path._listed_axis(xvar)

    def _profile(self, xvar: str) -> Profile:
        """Hold each refit level along its segment."""
        x, shrunk, _, knots = self._path._profile(xvar)
        coefs = self._refit(np.abs(shrunk[:-1]) + np.abs(shrunk[1:])).coefs.repeat(2, axis=0)
        coefs = np.vstack([self._listed()[:1], coefs])
        return Profile(x.repeat(2)[:-1], coefs, np.count_nonzero(coefs, axis=1), knots)
