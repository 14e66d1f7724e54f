"""The elastic net at a fixed l2: the lasso's path on augmented data, with its own df."""

from functools import cached_property
from typing import Any

import numpy as np

from lars_path.paths.frozen import read_only
from lars_path.paths.lars import LarsPath
from lars_path.paths.least_squares import rss_if_known
from lars_path.paths.linear import LinearPath, Places
from lars_path.paths.model import Fit
from lars_path.paths.relaxed import RelaxedPath
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.curved.freedom import degrees_of_freedom
from lars_path.solvers.curved.penalty import Penalty
from lars_path.solvers.refit import refit


class ElasticNetPath(LinearPath):
    """Every knot of an elastic net path at a fixed l2. See `Path` for queries.

    `df` is the trace of the hat matrix, but ``mode="df"`` counts non-zero coefficients.
    """

    def __init__(self, naive: LarsPath, scale: float):
        """The coefficients are those of `naive`, multiplied by `scale`."""
        super().__init__(naive._title, naive._setup, naive._used, naive.stop_reason)
        self._naive, self._scale = naive, scale

    @property
    def lambdas(self) -> Floats:
        """The L1 penalty at each knot, strictly decreasing."""
        return self._naive.lambdas

    @cached_property
    def df(self) -> Floats:
        """The trace of the hat matrix at each knot, without the intercept."""
        return read_only(np.array([self._df(coefs) for coefs in self._listed()]))

    @cached_property
    def rss(self) -> Floats:
        """The weighted residual sum of squares at each knot."""
        return self._naive.rss if self._scale == 1 else read_only(self._rss(self._listed()))

    def relaxed(self) -> RelaxedPath:
        """Refit each active set by least squares, as `LarsPath.relaxed` does.

        Returns
        -------
        RelaxedPath
        """
        return self._naive.relaxed()

    def _check(self, X: Any, y: Any) -> float:
        """Recompute the optimality conditions of the coefficients before any rescaling."""
        return self._naive.check(X, y)

    def _knots(self, steps: Indices) -> Floats:
        return self._scale * self._naive._knots(steps)

    def _curvature(self, step: int) -> float:
        return self._scale**2 * self._naive._curvature(step)

    def _locate_df(self, s: Floats) -> Places:
        return self._naive._locate_df(s)

    def _describe(self, s: float, mode: str) -> Fit:
        """One model takes one trace, and not that of every knot."""
        steps, shares = self._locate(np.array([s]), mode)
        lam, _, rss = self._naive._describe(steps[0] + shares[0], "step")
        coefs = self._interpolate(steps, shares)
        rss = rss if self._scale == 1 else self._rss(coefs)[0]
        return Fit(s if mode == "lambda" else lam, self._df(coefs[0]), rss)

    def _df(self, coefs: Floats) -> float:
        active = np.flatnonzero(coefs)
        ridge = self._setup.spec.penalty[self._used[active]]
        penalty = Penalty(np.ones(len(active), dtype=np.intp), ridge, ridge)
        core, l2 = self._naive._core.design, self._naive._rules.l2
        columns, norms = core.columns(active).T, np.sqrt(core.squared_norms[active])
        return self._scale * degrees_of_freedom(columns, norms, penalty, coefs[active], l2)

    def _rss(self, coefs: Floats) -> Floats:
        residuals = self._naive._core.residuals(coefs, np.arange(len(self._used)))
        return rss_if_known(np.square(residuals).sum(axis=1), self._setup)

    def _noise_variance(self) -> float | None:
        """The path ends at ridge regression, so least squares is done apart."""
        if not self.complete:
            return None
        coefs, rss = refit(self._naive._core, np.ones((1, len(self._used)), bool), positive=False)
        return self._variance_left(int(np.count_nonzero(coefs)), rss[0])
