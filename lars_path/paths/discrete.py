"""Paths that are a finite list of models, with no penalty and nothing in between."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lars_path.inputs.arrays import counted
from lars_path.paths.base import Path
from lars_path.paths.check import check_listed
from lars_path.paths.criteria import Criterion
from lars_path.paths.events import Event
from lars_path.paths.frozen import read_only
from lars_path.paths.lambdas import Lambda
from lars_path.paths.model import Fit
from lars_path.paths.queries import Query, how_to_go_further, mode_of, refuse_outside
from lars_path.paths.record import Estimates, Record, Wording
from lars_path.problems.records import Setup
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.least_squares import Solution
from lars_path.solvers.ridge import Spectrum

_NO_LAMBDA = "This path has no lambda. Use 'step', or 'df' for the size of the model."


@dataclass(frozen=True, eq=False)
class DiscreteRecord(Record):
    """Least squares on a list of subsets, or of principal components. No query blends two fits."""

    coefs: Floats  # A row for each step.
    counts: Indices  # The size of each model.
    rss: Floats
    full: tuple[int, float]  # The rank and the RSS of the fit on all the columns.
    members: Mask | None = None  # Of subsets: the used columns in each.
    singular_values: Floats | None = None  # Of components.
    guide: tuple[Criterion, float | None] = ("cp", None)  # The criterion and sigma2 of a search.

    @classmethod
    def of_subsets(
        cls, title: str, setup: Setup, solutions: Sequence[Solution], full: tuple[int, float],
        stop_reason: str | None = None, guide: tuple[Criterion, float | None] = ("cp", None),
    ) -> DiscreteRecord:  # fmt: skip
        """The path through these fits."""
        used = np.unique(np.concatenate([solution.columns for solution in solutions]))
        coefs = np.zeros((len(solutions), len(used)))
        members = np.zeros(coefs.shape, dtype=bool)
        for step, (columns, coefficients, _) in enumerate(solutions):
            places = np.searchsorted(used, columns)
            coefs[step, places], members[step, places] = coefficients, True
        counts, rss = members.sum(axis=1), np.array([solution.rss for solution in solutions])
        return cls(title, setup, used, stop_reason, coefs, counts, rss, full, members, None, guide)

    @classmethod
    def of_components(cls, setup: Setup, spectrum: Spectrum) -> DiscreteRecord:
        """The path through the first 0, 1, 2, ... principal components."""
        values, used = spectrum.values, np.arange(len(setup.multiplier))
        taken = np.tri(len(values) + 1, len(values), -1)
        return cls(
            "Principal components regression", setup, used, None,
            coefs=spectrum.combine(taken * (spectrum.projections / values)),
            counts=len(spectrum.unpenalised) + np.arange(len(values) + 1),
            rss=spectrum.least_rss + (1 - taken) @ spectrum.projections**2,
            full=(len(spectrum.unpenalised) + len(values), spectrum.least_rss),
            singular_values=values,
        )  # fmt: skip

    @property
    def lambdas(self) -> Floats:
        """NaN at each step, since there is no penalty."""
        return np.full(len(self.counts), np.nan)

    @property
    def df(self) -> Floats:
        """The size of the model at each step."""
        return self.counts.astype(float)

    @property
    def deviance(self) -> Floats:
        """The weighted residual sum of squares at each step."""
        return self.rss_if_known(self.rss)

    @property
    def fold_modes(self) -> tuple[str, ...]:
        """Folds are aligned by size."""
        return ("df", "step", "fraction")

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """The variables that enter and leave, or the components PC1, PC2, and so on."""
        if self.members is not None:
            return super().events
        steps = range(len(self.counts) - 1)
        return tuple(Event(k, Lambda(np.nan), (f"PC{k + 1}",), ()) for k in steps)

    def read(self, s: Any, mode: str | None) -> Query:
        """Refuse a lambda of any value."""
        if (mode or mode_of(s)) == "lambda":
            raise ValueError(f"mode='lambda' does not apply. {_NO_LAMBDA}")
        return super().read(s, mode)

    def solve(self, s: Floats, mode: str) -> Estimates:
        """Look the models up."""
        return self.centred(self.coefs[self._locate(s, mode)])

    def describe(self, s: float, mode: str) -> Fit:
        """Look one model up."""
        (step,) = self._locate(np.array([s]), mode)
        return Fit(np.nan, self.counts[step], self.deviance[step])

    def check(self, X: Any, y: Any) -> float:
        """Test the normal equations that each model must satisfy."""
        return check_listed(self, X, y, self._violations)

    def supports(self) -> Mask:
        """The members of each subset, even one whose coefficient is 0."""
        return super().supports() if self.members is None else self.members

    @property
    def default_criterion(self) -> str:
        """The one that guided a search, which picks its last model."""
        return self.guide[0]

    @property
    def default_variance(self) -> float | None:
        """The one that the search was given."""
        return self.guide[1]

    def noise_variance(self) -> float | None:
        """The residual variance of the fit on all the columns, wherever the path ends."""
        return self.residual_variance(*self.full)

    @property
    def wording(self) -> Wording:
        """The norm is the size, and there is no lambda to advise."""
        step = "Components" if self.members is None else "Step"
        advice = "For a model of that size, pass mode='df'."
        return Wording("L0", step=step, partial_modes="'df' or 'step'", advice=advice)

    @property
    def default_xvar(self) -> str:
        """The size of a subset, if that only grows."""
        return "df" if self.members is not None and np.all(np.diff(self.counts) > 0) else "step"

    def sizes(self) -> Floats:
        """The number of variables at each step."""
        return self.supports().sum(axis=1, dtype=float)

    def axis(self, xvar: str) -> Floats:
        """The norm is the size, and a fraction is a share of all the steps."""
        if xvar.endswith("lambda"):
            raise ValueError(f"xvar={xvar!r} does not apply. {_NO_LAMBDA}")
        if xvar == "fraction":
            self.require_complete("xvar='fraction'")
            return np.linspace(0, 1, len(self.counts))
        return super().axis("df" if xvar == "norm" else xvar)

    def extent(self) -> str:
        """The number of models, and their sizes."""
        counts = self.counts
        return f"{counted(len(counts), 'model')}, size from {counts[0]} to {counts[-1]}"

    def _locate(self, s: Floats, mode: str) -> Indices:
        counts, further = self.counts, how_to_go_further(self.stop_reason)
        if mode == "fraction":
            return (s * (len(counts) - 1) * (1 + 4 * EPS)).astype(np.intp)
        if mode == "step":
            refuse_outside(s, len(counts) - 1, mode, further)
            return s.astype(np.intp)
        if not self.complete:
            refuse_outside(s, int(counts.max()), mode, further)
        matches = counts == s[:, None] if mode == "df" else counts <= s[:, None]
        if not (found := matches.any(axis=1)).all():
            raise ValueError(
                f"s={s[~found][0]:g} is out of range: the sizes on this path are the whole "
                f"numbers from {counts.min()} to {counts.max()}."
            )
        if mode == "df":
            return matches.argmax(axis=1)
        return np.where(matches, self.rss, np.inf).argmin(axis=1)

    def _violations(self, points: slice, coefs: Floats, correlations: Floats) -> Floats:
        """A subset leaves no correlation with its members.

        A component moves along an eigenvector: it takes d^2 v times the move from Z'(y - Z b).
        With nothing left at the end, that makes every model the fit on its components.
        """
        if self.singular_values is None:
            return correlations[:, self.used][self.supports()[points]]
        moves = np.diff(self.coefs[points], axis=0) * self.setup.spec.penalty
        squares = self.singular_values[points][: len(moves), None] ** 2
        at_end = correlations[-1] * (points.stop >= len(self.coefs))
        return np.vstack([np.diff(correlations, axis=0) + squares * moves, at_end])


class SubsetPath(Path[DiscreteRecord]):
    """Least squares on a sequence of subsets of the variables. See `Path` for queries.

    A fractional "step" gives the last model reached, and "fraction" is a share of all the steps.
    "df" is the size of the model, and "norm" gives the best fit of at most that size.
    `lambdas` is NaN.
    """

    @cached_property
    def subsets(self) -> tuple[tuple[str, ...], ...]:
        """The names of the variables at each step."""
        names, members = self._record.used_names(), self._record.supports()
        return tuple(tuple(names[j] for j in np.flatnonzero(row)) for row in members)


class ComponentPath(Path[DiscreteRecord]):
    """Least squares on the first 0, 1, 2, ... principal components, queried as a `SubsetPath`."""

    @cached_property
    def variance_shares(self) -> Floats:
        """The share of the variance of the predictors that each component holds."""
        squares = np.asarray(self._record.singular_values) ** 2
        return read_only(squares / squares.sum())
