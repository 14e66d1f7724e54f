"""Paths that are a finite list of models, with no penalty and nothing in between."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from lars_path.data.problem import Setup, prepare_again
from lars_path.paths.base import Path
from lars_path.paths.criteria import Criterion, score
from lars_path.paths.events import Event
from lars_path.paths.frozen import read_only
from lars_path.paths.model import Fit, Model
from lars_path.paths.queries import refuse_outside
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.least_squares import Solution
from lars_path.solvers.ridge import Spectrum

_NO_LAMBDA = "This path has no lambda. Use 'step', or 'df' for the size of the model."


class DiscretePath(Path):
    """A list of models. See `Path` for queries, which here never blend two models.

    A fractional "step" gives the last model reached, and "fraction" is a share of all the steps.
    "df" is the size of the model, and "norm" gives the best fit of at most that size.
    `lambdas` is NaN.
    """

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
        return read_only(self._rss + (np.nan if np.isnan(self._setup.total_squares) else 0.0))

    def _check(self, X: Any, y: Any) -> float:
        """Recompute from the data the normal equations that each model must satisfy."""
        problem = prepare_again(X, y, self._setup.spec)
        design = problem.design
        coefs, fault = self._restate(self._models, problem)
        correlations = design.correlate(design.residuals(coefs, self._used), self._used)
        worst = np.abs(self._violations(correlations)).max(initial=fault)
        return float(worst / (np.abs(design.correlations).max() or 1))

    @abstractmethod
    def _violations(self, correlations: Floats) -> Floats:
        """The parts of Z'(y - Z b), given for each step, that should be zero."""

    def _solve(self, s: Floats, mode: str) -> Floats:
        return self._models[self._locate(s, mode)]

    def _describe(self, s: float, mode: str) -> Fit:
        (step,) = self._locate(np.array([s]), mode)
        return Fit(np.nan, self._df[step], self.rss[step])

    def _locate(self, s: Floats, mode: str) -> Indices:
        last, reason = len(self._df) - 1, self.stop_reason
        further = f"It was stopped by {reason}: fit again with a larger one." if reason else ""
        if mode == "lambda":
            raise ValueError(f"mode='lambda' does not apply. {_NO_LAMBDA}")
        if mode == "fraction":
            if reason:
                raise ValueError(f"mode='fraction' needs the whole path; use 'df'. {further}")
            return (s * last * (1 + 4 * EPS)).astype(np.intp)
        if mode == "step":
            refuse_outside(s, last, mode, further)
            return s.astype(np.intp)
        if reason:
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
        (rank, rss), setup = self._full, self._setup
        spare = setup.total_weight - setup.spec.intercept - rank
        has_noise = rss > (512 * EPS) ** 2 * setup.total_squares
        return rss / spare if spare >= 0.5 and has_noise else None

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
        return f"{len(self._df):,} models, from size {self._df[0]} to {self._df[-1]}"


class SubsetPath(DiscretePath):
    """Least squares on a sequence of subsets of the variables. See `DiscretePath`."""

    def __init__(
        self,
        title: str,
        setup: Setup,
        solutions: Sequence[Solution],
        full: tuple[int, float],
        stop_reason: str | None = None,
        chosen_by: tuple[Criterion, float | None] = ("cp", None),
    ):
        used = np.unique(np.concatenate([solution.columns for solution in solutions]))
        super().__init__(title, setup, used, stop_reason)
        self._full, self._chosen_by = full, chosen_by
        self._models = np.zeros((len(solutions), len(used)))
        self._members = np.zeros(self._models.shape, dtype=bool)
        for step, (columns, coefficients, _) in enumerate(solutions):
            places = np.searchsorted(used, columns)
            self._models[step, places], self._members[step, places] = coefficients, True
        self._df = self._members.sum(axis=1)
        self._rss = np.array([solution.rss for solution in solutions])

    @cached_property
    def subsets(self) -> tuple[tuple[str, ...], ...]:
        """The names of the variables at each step."""
        names = self._used_names()
        return tuple(tuple(names[j] for j in np.flatnonzero(row)) for row in self._members)

    def best(self, criterion: Criterion | None = None, *, sigma2: float | None = None) -> Model:
        """Return the model that a criterion picks.

        Parameters
        ----------
        criterion : {"cp", "aic", "bic", "adj_r2", "gcv"}, optional
            By default the one that guided a stepwise search, which picks its last model, and
            otherwise "cp".
        sigma2 : float, optional
            The noise variance, for "cp", "aic" and "bic". By default it is estimated from the
            fit on all the variables, which needs more observations than variables.

        Returns
        -------
        Model
        """
        if criterion is None:
            criterion, sigma2 = self._chosen_by[0], self._chosen_by[1] if sigma2 is None else sigma2
        return super().best(criterion, sigma2=sigma2)

    def _loss(self, criterion: str, sigma2: float | None) -> Callable[[float, int], float]:
        """The criterion as a function of any model's RSS and size. Lower is better."""
        noise, sign = self._variance_for(criterion, sigma2), -1 if criterion == "adj_r2" else 1

        def loss(rss: float, size: int) -> float:
            value = sign * score(criterion, np.array(rss), np.array(size), self._setup, noise)
            return np.inf if np.isnan(value) else float(value)

        return loss

    def _supports(self) -> np.ndarray:
        return self._members

    def _violations(self, correlations: Floats) -> Floats:
        return correlations[self._members]


class ComponentPath(DiscretePath):
    """Least squares on the first 0, 1, 2, ... principal components. See `DiscretePath`."""

    def __init__(self, setup: Setup, spectrum: Spectrum):
        super().__init__("Principal components regression", setup, np.arange(len(setup.multiplier)))
        self._values = spectrum.values
        count = len(spectrum.values)
        taken = np.tri(count + 1, count, -1)
        self._models = spectrum.combine(taken * (spectrum.projections / spectrum.values))
        self._df = len(spectrum.unpenalised) + np.arange(count + 1)
        self._rss = spectrum.least_rss + (1 - taken) @ spectrum.projections**2
        self._full = self._df[-1], spectrum.least_rss

    @cached_property
    def variance_shares(self) -> Floats:
        """The share of the variance of the predictors that each component holds."""
        return read_only(self._values**2 / np.sum(self._values**2))

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """The component that enters at each step: PC1, PC2, and so on."""
        return tuple(Event(k, np.nan, (f"PC{k + 1}",), ()) for k in range(len(self._values)))

    def _violations(self, correlations: Floats) -> Floats:
        """Each step moves along an eigenvector: it takes d^2 v times the move from Z'(y - Z b).

        With nothing left at the end, that makes every model the fit on its components.
        """
        moves = np.diff(self._models, axis=0) * self._setup.spec.penalty
        faults = np.diff(correlations, axis=0) + self._values[:, None] ** 2 * moves
        return np.vstack([faults, correlations[-1]])

    def _sizes(self) -> Floats:
        return np.count_nonzero(self._models, axis=1)

    def _axis_style(self, xvar: str) -> dict[str, Any]:
        return super()._axis_style(xvar) | ({"xlabel": "Components"} if xvar == "step" else {})

    def _default_xvar(self) -> str:
        return "step"
