"""`Record`: what a solver found, behind the one interface that the rest of the package uses."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lars_path.inputs.options import read_choice, read_variance
from lars_path.inputs.schema import Schema
from lars_path.losses.base import Family
from lars_path.paths.criteria import CRITERIA, Scorer, refuse_variance, require_total_squares
from lars_path.paths.events import Event, support_events
from lars_path.paths.model import Fit, Model, ModelRecord, remark_on
from lars_path.paths.prediction import Predictor, nonzero_columns
from lars_path.paths.queries import USE_LAMBDA, Query, read_query
from lars_path.problems.records import Setup
from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats, Indices, Mask

# A sum of squares this far below y's may be the rounding of an ill-conditioned exact fit.
_EXACT_FIT = 1e-18


class Estimates(NamedTuple):
    """The solutions at k places, as a solver has them: eta = offset + intercept + Z b."""

    coefs: Floats  # (k, used), or (k, classes, used).
    intercepts: Floats  # (k,), or (k, classes).


class Profile(NamedTuple):
    """Points along a path, ready to draw."""

    x: Floats
    coefs: Floats
    sizes: Floats
    knots: Floats | None


class Wording(NamedTuple):
    """How plots and errors speak of one kind of path."""

    norm: str = "L1"
    size: str = "Active variables"
    step: str = "Step"
    partial_modes: str = "'lambda', 'norm' or 'step'"  # Those that need no end of the path.
    advice: str = USE_LAMBDA  # For a fraction above 1.


@dataclass(frozen=True, eq=False)
class Record(ABC):
    """One kind of path: its fields are its whole state, and anything else is computed from them.

    It works in standardised coefficients, of only the columns `used` that are ever non-zero, and
    in the user's units of lambda. Its *listed points* are its knots, its grid or its models.
    """

    title: str
    setup: Setup
    used: Indices
    stopped_by: str | None  # The option that ended the path early.

    is_straight = False  # Whether the coefficients are linear in lambda between listed points.

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    # What every kind must give

    @property
    @abstractmethod
    def lambdas(self) -> Floats:
        """The penalty at each listed point."""

    @property
    @abstractmethod
    def df(self) -> Floats:
        """The degrees of freedom at each listed point, without the intercept."""

    @property
    @abstractmethod
    def deviance(self) -> Floats:
        """The deviance at each listed point: for the Gaussian, the weighted RSS."""

    @abstractmethod
    def solve(self, s: Floats, mode: str) -> Estimates:
        """The solutions at places that `read` has accepted."""

    @abstractmethod
    def describe(self, s: float, mode: str) -> Fit:
        """Lambda, the degrees of freedom and the deviance at one place."""

    @abstractmethod
    def check(self, X: Any, y: Any) -> float:
        """The worst relative violation of the KKT conditions on this data."""

    # What a kind may refine: its models

    @property
    def null_deviance(self) -> float:
        """The deviance without any variable. Other families than the Gaussian must give theirs."""
        return self.setup.total_squares

    @property
    def fold_modes(self) -> tuple[str, ...]:
        """The modes by which the paths of folds can be aligned, the most fitting first."""
        return ("lambda", "fraction", "step")

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """What enters and leaves at each listed point where the active set changes."""
        return support_events(self.supports(), self.lambdas, self.used_names())

    def listed(self) -> Estimates:
        """The solutions at the listed points."""
        return self.solve(np.arange(len(self.lambdas), dtype=float), "step")

    def supports(self) -> Mask:
        """Row 0: the used columns active at the start. Row k: those active after point k - 1."""
        return nonzero_columns(self.listed().coefs)

    def changes(self) -> dict[int, str]:
        """What happens after each listed point, as text."""
        return {event.step: event.changes for event in self.events}

    def dense_coefs(self, s: Floats, mode: str) -> Floats:
        """The coefficients of all the columns, in the units of X."""
        return self.predictor(self.solve(s, mode)).dense_coefs()

    def model(self, s: float, mode: str) -> Model:
        """The model at one place."""
        return Model(self.model_record(s, mode))

    def relaxed(self) -> Record:
        """The unpenalised refits of the active sets."""
        raise ValueError(
            f"A {self.title.lower()} path has no relaxed form. Use lp.lasso, lp.elastic_net "
            "or lp.group_lasso, or refit the active variables with lp.ols."
        )

    # What a kind may refine: its criteria

    @property
    def default_criterion(self) -> str:
        """The criterion of `best` when none is named."""
        return "cp" if self.family.is_gaussian else "aic"

    @property
    def default_variance(self) -> float | None:
        """The `sigma2` that goes with that criterion."""
        return None

    def parameters(self) -> Floats:
        """The degrees of freedom that the criteria charge at each listed point."""
        return self.df

    def noise_variance(self) -> float | None:
        """The variance of a row of weight 1, from the end of the path; None if it gives none."""
        if not self.complete:
            return None
        return self.residual_variance(self.parameters()[-1], self.deviance[-1])

    @property
    def sample_size(self) -> float:
        """The n of the criteria. That of a Cox model is its number of events."""
        return self.setup.n

    def minus_two_log_likelihood(self, deviance: Floats) -> Floats:
        """-2 log L at these deviances, up to a constant, with the variance profiled out."""
        return self.setup.n * np.log(deviance / self.setup.n)

    def scorer(self, criterion: str, sigma2: float | None) -> Scorer:
        """Check that a criterion applies to this path, and settle its noise variance."""
        family, n_fixed = self.family, self.n_intercepts
        read_choice(criterion, "criterion", CRITERIA)
        if family.is_gaussian:
            sigma2 = self._variance_for(criterion, sigma2)
        elif criterion in ("aic", "bic") and sigma2 is None:
            n_fixed += family.loss.n_dispersions
        else:
            what = repr(criterion) if sigma2 is None else "sigma2="
            raise ValueError(
                f"{what} rests on squared error, and this fit is {family.name}. "
                "Use 'aic' or 'bic', which take the likelihood, or cross_validate."
            )
        misfit = self.minus_two_log_likelihood if sigma2 is None else lambda rss: rss / sigma2
        return Scorer(criterion, self.sample_size, n_fixed, self.null_deviance, misfit)

    def _variance_for(self, criterion: str, sigma2: float | None) -> float | None:
        """The variance to score with. Refuses where a criterion would favour interpolation."""
        require_total_squares(self.setup, repr(criterion))
        if criterion in ("adj_r2", "gcv"):
            refuse_variance(criterion, sigma2)
        if sigma2 is not None:
            return read_variance(sigma2)
        if (noise := self.noise_variance() if self.null_deviance else 1.0) is None:
            cause = "fits the data exactly" if self.complete else f"was cut by {self.stop_reason}"
            raise ValueError(
                f"The end of this path {cause}, so it gives no estimate of the noise for "
                f"{criterion!r}. Pass sigma2= with 'cp', 'aic' or 'bic', or use cross_validate."
            )
        return noise if criterion == "cp" else None

    def scores(self, criterion: str, sigma2: float | None) -> Floats:
        """A criterion at each listed point."""
        return self.scorer(criterion, sigma2)(self.deviance, self.parameters())

    def choose(self, criterion: str, sigma2: float | None) -> tuple[float, str]:
        """The place, as (s, mode), that a criterion picks."""
        return self.minimise(self.scorer(criterion, sigma2).loss)

    def minimise(self, loss: Callable[[Floats, Floats], Floats]) -> tuple[float, str]:
        """The place, as (s, mode), of least `loss(deviance, df)`; the first if several tie."""
        return float(loss(self.deviance, self.parameters()).argmin()), "step"

    # What a kind may refine: its plots and its repr

    @property
    def wording(self) -> Wording:
        """The words for its norm, its size and its steps."""
        return Wording()

    @property
    def default_xvar(self) -> str:
        """The horizontal axis of a plot when none is named."""
        return "log_lambda" if self.lambdas[0] else "step"

    def norms(self) -> Floats:
        """The penalty's norm at each listed point."""
        coefs = np.abs(self.listed().coefs)
        return (coefs @ self.setup.spec.penalty[self.used]).reshape(len(coefs), -1).sum(axis=1)

    def final_norm(self) -> float:
        """The penalty's norm at the end of a complete path."""
        return float(self.norms()[-1])

    def sizes(self) -> Floats:
        """The size of the model at each listed point, for the top axis."""
        return nonzero_columns(self.listed().coefs).sum(axis=1, dtype=float)

    def axis(self, xvar: str) -> Floats:
        """Where each listed point lies on a horizontal axis."""
        if xvar in ("lambda", "log_lambda"):
            return self.lambdas
        if xvar in ("df", "step"):
            return self.df if xvar == "df" else np.arange(len(self.lambdas), dtype=float)
        if xvar == "norm":
            return self.norms()
        self.require_complete("xvar='fraction'")
        return self.norms() / (self.final_norm() or 1.0)

    def profile(self, xvar: str) -> Profile:
        """The points to draw. By default they are the listed ones, joined without marks."""
        x = self.axis(xvar)
        shown = np.isfinite(x) & ((x > 0) | (xvar != "log_lambda"))
        return Profile(x[shown], self.listed().coefs[shown], self.sizes()[shown], None)

    def used_names(self) -> list[str]:
        """The name of each column of the coefficients in `profile`."""
        return [self.schema.name(j) for j in self.used]

    def extent(self) -> str:
        """How far the path runs, in a few words."""
        return f"lambda from {self.lambdas[0]:.4g} to {self.lambdas[-1]:.4g}"

    # What all kinds share

    @property
    def stop_reason(self) -> str | None:
        """The option that ended the path early, or why it has no end, or None."""
        return self.stopped_by

    @property
    def complete(self) -> bool:
        """Whether the path runs to its end."""
        return self.stop_reason is None

    @property
    def diverges(self) -> bool:
        """Whether it has no end: the coefficients grow without bound as lambda falls to 0."""
        return not (self.stopped_by or self.complete)

    @property
    def schema(self) -> Schema:
        """The names and levels of the columns."""
        return self.setup.spec.schema

    @property
    def family(self) -> Family:
        """The loss, and what it remembers of y."""
        return self.setup.family

    @property
    def n_intercepts(self) -> int:
        """The number of free intercepts. Those of a multinomial sum to 0."""
        has_any = self.setup.spec.intercept and self.family.has_intercept
        return max(self.family.n_outputs - 1, 1) if has_any else 0

    @property
    def heading(self) -> str:
        """The kind of path and the size of its data."""
        setup, convention = self.setup, self.setup.spec.convention.name
        units = "" if convention == "lars" else f" in {convention}'s units"
        size = f"n = {setup.n:,.10g}, p = {len(setup.multiplier):,}"
        return f"{self.title} path{remark_on(self.family)}{units}, {size}"

    def read(self, s: Any, mode: str | None) -> Query:
        """Check a query, and refuse one that needs an end which this path lacks."""
        query = read_query(s, mode, self.wording.advice)
        if query.mode == "fraction":
            self.require_complete("mode='fraction'")
        elif query.mode == "lambda" and not query.s.all() and self.diverges:
            self.require_complete("Lambda 0")
        return query

    def require_complete(self, purpose: str) -> None:
        """Refuse something that needs the end of the path."""
        if self.diverges:
            raise ValueError(
                f"{purpose} needs the unpenalised optimum, and these data have none "
                f"({self.stop_reason}): the coefficients grow without bound as lambda falls. "
                "Use a positive lambda, with mode='lambda', or choose one with cross_validate."
            )
        if not self.complete:
            raise ValueError(
                f"{purpose} needs the end of the path, but {self.stop_reason} stopped it early. "
                f"Fit again without {self.stop_reason}=, or use {self.wording.partial_modes}."
            )

    def centred(self, coefs: Floats) -> Estimates:
        """Least-squares coefficients with their intercept, which on centred Z is the mean of y."""
        return Estimates(coefs, np.full(len(coefs), self.setup.response_mean))

    def predictor(self, estimates: Estimates) -> Predictor:
        """These solutions in the units of X."""
        (coefs, intercepts), setup, used = estimates, self.setup, self.used
        multiplier = setup.multiplier[used]
        shifts = product(coefs.reshape(intercepts.size, len(used)), setup.centre[used] * multiplier)
        if self.family.has_intercept:  # Cox's loss cannot tell that the columns were centred.
            intercepts = intercepts - shifts.reshape(intercepts.shape)
        if self.family.n_outputs > 1:  # Only their differences matter.
            intercepts = intercepts - intercepts.mean(axis=-1, keepdims=True)
        return Predictor(self.schema, used, coefs * multiplier, intercepts)

    def predictor_at(self, s: Floats, mode: str) -> Predictor:
        """The solutions at places that `read` has accepted, in the units of X."""
        return self.predictor(self.solve(s, mode))

    def model_record(self, s: float, mode: str) -> ModelRecord:
        """The data of the model at one place."""
        predictor = self.predictor_at(np.array([s]), mode).first()
        lam, df, deviance = map(float, self.describe(s, mode))
        return ModelRecord(
            self.title, self.schema, self.family, self.n_intercepts > 0, predictor.dense_coefs(),
            predictor.intercepts, lam, df, deviance, self.null_deviance,
            deviations=self.setup.deviations,
        )  # fmt: skip

    def rss_if_known(self, rss: Floats) -> Floats:
        """Make sums of squares NaN if y'y was not given: a solver has only a stand-in for it."""
        return np.full(len(rss), np.nan) if np.isnan(self.setup.total_squares) else rss

    def residual_variance(self, df: float, rss: float) -> float | None:
        """The variance that a least-squares fit leaves, or None if it is exact or y'y unknown."""
        spare = self.setup.n - self.setup.spec.intercept - df
        is_exact = spare < 0.5 or rss <= _EXACT_FIT * self.setup.total_squares
        return None if is_exact or np.isnan(rss) else float(rss / spare)
