"""Paths that are a finite list of models, with no penalty and nothing in between."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from lars_path.inputs.arrays import counted
from lars_path.paths.base import Path
from lars_path.paths.frozen import read_only
from lars_path.paths.least_squares import rss_if_known
from lars_path.paths.model import Fit
from lars_path.paths.queries import how_to_go_further, refuse_outside
from lars_path.problems.prepare import prepare_again
from lars_path.runtime.types import EPS, Floats, Indices

_NO_LAMBDA = "This path has no lambda. Use 'step', or 'df' for the size of the model."


class DiscretePath(Path):
    """A list of models. See `Path` for queries, which here never blend two models.

    A fractional "step" gives the last model reached, and "fraction" is a share of all the steps.
    "df" is the size of the model, and "norm" gives the best fit of at most that size.
    `lambdas` is NaN.
    """

    _partial_modes = "'df' or 'step'"

    _norm_name = "L0"
    _models: Floats  # Standardised coefficients of the used columns, a row for each step.
    _df: Indices
    _rss: Floats
    _full: tuple[int, float]  # The rank and the RSS of the fit on all the columns.

    @cached_property
    def lambdas(self) -> Floats:
        """NaN at each step, since there is no penalty."""
        return read_only(np.full(len(self._df), np.nan))

    @cached_property
    def df(self) -> Floats:
        """The size of the model at each step, without the intercept."""
        return read_only(self._df.astype(float))

    @cached_property
    def rss(self) -> Floats:
        """The weighted residual sum of squares at each step."""
        return read_only(rss_if_known(self._rss, self._setup))

    def _check(self, X: Any, y: Any) -> float:
        """Recompute from the data the normal equations that each model must satisfy."""
        problem = prepare_again(X, y, self._setup.spec)
        loss = problem.loss
        coefs, fault = self._restate(self._models, problem)
        correlations = loss.design.correlate(loss.residuals(coefs, self._used), self._used)
        worst = np.abs(self._violations(correlations)).max(initial=fault)
        return float(worst / (np.abs(loss.correlations).max() or 1))

    @abstractmethod
    def _violations(self, correlations: Floats) -> Floats:
        """The parts of Z'(y - Z b), given for each step, that should be zero."""

    def _solve(self, s: Floats, mode: str) -> Floats:
        return self._models[self._locate(s, mode)]

    def _describe(self, s: float, mode: str) -> Fit:
        (step,) = self._locate(np.array([s]), mode)
        return Fit(np.nan, self._df[step], self.rss[step])

    def _locate(self, s: Floats, mode: str) -> Indices:
        last, further = len(self._df) - 1, how_to_go_further(self.stop_reason)
        if mode == "lambda":
            raise ValueError(f"mode='lambda' does not apply. {_NO_LAMBDA}")
        if mode == "fraction":
            self._require_complete("mode='fraction'")
            return (s * last * (1 + 4 * EPS)).astype(np.intp)
        if mode == "step":
            refuse_outside(s, last, mode, further)
            return s.astype(np.intp)
        if not self.complete:
            refuse_outside(s, self._df.max(), mode, further)
        matches = self._df == s[:, None] if mode == "df" else self._df <= s[:, None]
        if not (found := matches.any(axis=1)).all():
            raise ValueError(
                f"s={s[~found][0]:g} is out of range: the sizes on this path are the whole "
                f"numbers from {self._df.min()} to {self._df.max()}."
            )
        if mode == "df":
            return matches.argmax(axis=1)
        return np.where(matches, self._rss, np.inf).argmin(axis=1)

    def _noise_variance(self) -> float | None:
        """The residual variance of the fit on all the columns, wherever the path ends."""
        return self._variance_left(*self._full)

    def _sizes(self) -> Floats:
        return self.df

    def _default_xvar(self) -> str:
        return "df" if np.all(np.diff(self._df) > 0) else "step"

    def _listed_axis(self, xvar: str) -> Floats:
        if xvar.endswith("lambda"):
            raise ValueError(f"xvar={xvar!r} does not apply. {_NO_LAMBDA}")
        if xvar == "fraction":
            self._require_complete("xvar='fraction'")
            return np.linspace(0, 1, len(self._df))
        return super()._listed_axis("df" if xvar == "norm" else xvar)

    def _extent(self) -> str:
        return f"{counted(len(self._df), 'model')}, size from {self._df[0]} to {self._df[-1]}"
