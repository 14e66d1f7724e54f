"""One fitted linear model, taken from a path."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from lars_path.inputs.arrays import is_dask
from lars_path.inputs.options import read_choice, read_count
from lars_path.inputs.schema import Schema
from lars_path.inputs.tables import require_same_index
from lars_path.inputs.vectors import read_vector
from lars_path.losses.base import Family
from lars_path.losses.cox import Baseline
from lars_path.paths import residuals
from lars_path.paths.lambdas import Lambda
from lars_path.paths.prediction import Kind, Predictor, Unknown, nonzero_columns, predict
from lars_path.paths.result import INTERCEPT, Result, explained_share, fixed
from lars_path.paths.table import Table, Tabulated
from lars_path.runtime.types import Floats, Indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ALWAYS_LISTED = 20  # A model with more variables than this prints only the non-zero ones.


class Fit(NamedTuple):
    """Where a model stands on its path. `lam` is NaN on a path that has no penalty."""

    lam: float
    df: float
    deviance: float


class ModelRecord(NamedTuple):
    """The whole state of a model, in the units of X."""

    title: str
    schema: Schema
    family: Family
    has_intercept: bool
    coef: Floats  # (p,), or (classes, p).
    intercept: Any  # A float, or (classes,).
    lam: float
    df: float
    deviance: float
    null_deviance: float
    details: Any = None  # A named tuple of what a subclass of Model adds.
    deviations: Floats | None = None  # The standard deviation of each column. None for a signal.
    baseline: Baseline | None = None  # Of a Cox model, where X and the offset are 0.

    @property
    def columns(self) -> Indices:
        """The columns whose coefficients are not zero."""
        return np.flatnonzero(nonzero_columns(self.coef[None]))

    @property
    def effects(self) -> Floats:
        """The coefficients per standard deviation of their columns."""
        return self.coef * (np.nan if self.deviations is None else self.deviations)

    def predictor(self) -> Predictor:
        """The linear predictor, on those columns."""
        used = self.columns
        return Predictor(self.schema, used, self.coef[..., used], np.asarray(self.intercept))


class Model(Result[ModelRecord, float], Tabulated):
    """A linear model in the units of X, as `Path.at` and `Path.best` return it."""

    @property
    def coef(self) -> Floats:
        """The coefficients, one for each of `names`. A multinomial has a row for each class."""
        return fixed(self._record.coef)

    @property
    def intercept(self) -> Any:
        """The intercept, or 0 if there is none. A multinomial has one for each class."""
        return fixed(self._record.intercept)

    @property
    def active(self) -> tuple[str, ...]:
        """The names of the variables whose coefficients are not zero."""
        return tuple(map(self._record.schema.name, self._record.columns.tolist()))

    @property
    def inputs(self) -> list[Hashable]:
        """The columns of X that the model uses, so that ``X[model.inputs]`` is all it needs.

        A categorical column is listed once. Those of an array are positions.
        """
        return self._record.schema.input_labels(self._record.columns)

    @property
    def lambda_(self) -> float:
        """The penalty, in the convention of the fit."""
        return Lambda(self._record.lam)

    def predict(
        self, X: Any, *, kind: Kind = "response", offset: Any = None, unknown: Unknown = "error"
    ) -> Any:
        """Predict the response.

        Parameters
        ----------
        X : array or frame
            New rows, or a single row. A frame's columns are matched by name.
        kind : {"response", "link", "class"}, default "response"
            The mean, such as a probability or an expected count; the linear predictor; or the
            likeliest of `classes`.
        offset : array of shape (n,), optional
            Added to the linear predictor, and needed if the fit had one. For a multinomial it has
            a column for each class.
        unknown : {"error", "ignore"}, default "error"
            With "ignore", a level that the fit never saw contributes 0.

        Returns
        -------
        ndarray of shape (n,)
            A multinomial model's probabilities and links have shape (n, classes).
        """
        return predict(X, self._record.predictor(), self._record.family, kind, offset, unknown)

    def survival(
        self, X: Any, times: Any, *, strata: Any = None, offset: Any = None,
        unknown: Unknown = "error",
    ) -> Floats:  # fmt: skip
        """Return a Cox model's survival curves, as R's survfit estimates them.

        Parameters
        ----------
        X, offset, unknown
            As for `predict`.
        times : float or sequence of float
            A curve is 1 before the first event of its stratum, and level after the last.
        strata : label, or array of shape (n,), optional
            The stratum of each row, which is needed if the fit had strata.

        Returns
        -------
        ndarray of shape (n,) for one time, and (n, len(times)) for a sequence
            The probability of outliving each time.
        """
        family, baseline = self._record.family, self._record.baseline
        if baseline is None:
            raise ValueError(
                f"Survival curves need a baseline hazard, and this {family.name} model has none. "
                "Fit with family='cox'."
            )
        eta = self._link(X, offset, unknown, strata=strata)
        is_scalar = np.isscalar(times)
        moments = read_vector([times] if is_scalar else times, "times", None)
        hazards = baseline.hazard(eta, moments, residuals.read_strata(family, strata, len(eta)))
        return np.exp(-hazards[:, 0] if is_scalar else -hazards)

    def residuals(
        self, X: Any, y: Any, *, kind: Literal["response", "deviance"] = "response",
        offset: Any = None, strata: Any = None, unknown: Unknown = "error",
    ) -> Floats:  # fmt: skip
        """Return the residuals of any rows, without weights.

        Parameters
        ----------
        X, offset, unknown
            As for `predict`.
        y, strata
            As for the fit.
        kind : {"response", "deviance"}, default "response"
            The response less its predicted mean, where a class counts as 0 or 1 and a Cox model
            gives martingale residuals; or, with that sign, the root of each row's deviance.

        Returns
        -------
        ndarray of shape (n,)
            A multinomial model's response residuals have shape (n, classes).
        """
        read_choice(kind, "kind", ("response", "deviance"))
        eta, record = self._link(X, offset, unknown, y=y, strata=strata), self._record
        likelihood = residuals.likelihood_of(record.family, y, len(eta), None, strata)
        if record.baseline is not None:
            return residuals.cox_residuals(likelihood, record.baseline, eta, kind)
        return residuals.residuals(likelihood, eta, kind)

    def score(
        self, X: Any, y: Any, *, weights: Any = None, offset: Any = None, strata: Any = None,
        unknown: Unknown = "error",
    ) -> float:  # fmt: skip
        """Return the share of the deviance of any rows that is explained: for the Gaussian, R2.

        It compares the model with the best intercept for these rows, and may be negative.

        Parameters
        ----------
        X, offset, unknown
            As for `predict`.
        y, weights, strata
            As for the fit.

        Returns
        -------
        float
        """
        eta = self._link(X, offset, unknown, y=y, weights=weights, strata=strata)
        likelihood = residuals.likelihood_of(self._record.family, y, len(eta), weights, strata)
        return float(explained_share(*residuals.deviances(likelihood, eta, offset)))

    def summary(self) -> Table:
        """Tabulate the intercept and the active variables, the largest effect first.

        Returns
        -------
        Table
            With the columns "variable", "coef" and "per_sd": the coefficient times the variable's
            standard deviation in the training rows. A family that has them adds "odds_ratio",
            "rate_ratio", "mean_ratio" or "hazard_ratio", which is ``exp(coef)``: that of a level is
            against the levels outside the model or, if there is none, against the first. A
            multinomial adds "class".
        """
        record, family = self._record, self._record.family
        coefs, effects = np.atleast_2d(record.coef, record.effects)
        found = np.argwhere(coefs)
        outputs, columns = found[np.argsort(-np.abs(effects[*found.T]), kind="stable")].T
        intercepts = np.ravel(record.intercept)[: record.has_intercept * family.n_outputs]
        coefs, blank = coefs[outputs, columns], intercepts * np.nan
        names = [INTERCEPT] * len(intercepts) + list(map(record.schema.name, columns.tolist()))
        table: dict[str, Any] = {"variable": names}
        if family.n_outputs > 1:
            table["class"] = [family.classes[k] for k in [*range(len(intercepts)), *outputs]]
        table |= {
            "coef": np.r_[intercepts, coefs],
            "per_sd": np.r_[blank, effects[outputs, columns]],
        }
        fit = "R2" if family.is_gaussian else "Deviance explained"
        degrees = f"{self.df:.4g} degree{'s' * (self.df != 1)} of freedom"
        notes = [f"{fit} {self.deviance_explained:.4f}, on {degrees}"]
        if family.n_outputs == 1 and self.classes:
            notes.append(f"The event is {self.classes[1]}, against {self.classes[0]}")
        if ratio := family.loss.effect:
            references = _reference_coefs(record)[columns]
            with np.errstate(over="ignore"):
                ratios = np.exp(coefs - references)
            table[ratio.replace(" ", "_")] = np.r_[blank, ratios]
            if references.any():
                notes.append("Where all of a column's levels are in, ratios are against the first")
        return Table(table, self._caption(), notes, missing="")

    def plot(self, *, max_features: int = 30, ax: Axes | None = None) -> Axes:
        """Draw the effects per standard deviation as bars, the largest first.

        Parameters
        ----------
        max_features : int, default 30
            The most bars to draw.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
        """
        from lars_path.plots.rows import named_rows, plot_effects

        record, most = self._record, read_count(max_features, "max_features", at_least=1)
        table, first = Model.summary(self), record.has_intercept * record.family.n_outputs
        names, effects = table["variable"], table["per_sd"][first:]
        if "class" in table:
            names = [f"{name}: {label}" for name, label in zip(names, table["class"], strict=True)]
        title = record.title + remark_on(record.family)
        title += f": the largest {most} of {len(effects):,} effects" * (len(effects) > most)
        ratio = record.family.loss.effect
        xlabel = f"{f'Log {ratio}' if ratio else 'Effect'} per standard deviation"
        return plot_effects(named_rows(ax, names[first:][:most], xlabel, title), effects[:most])

    def to_pandas(self) -> Any:
        """Return a pandas Series of the coefficients by name, after any "(intercept)".

        A multinomial model gives a DataFrame, with a column for each class.
        """
        import pandas as pd

        names, values = self._listing(np.arange(len(self.names)), self._record.has_intercept)
        if values.ndim == 1:
            return pd.Series(values, index=names, name="coef")
        return pd.DataFrame(values.T, index=names, columns=self.classes)

    def _link(self, X: Any, offset: Any, unknown: Unknown, **paired: Any) -> Floats:
        """The linear predictors of rows that must pair with other arguments."""
        if any(map(is_dask, [X, offset, *paired.values()])):
            raise TypeError(
                "Residuals, scores and survival curves need their rows in memory. Compute the "
                "Dask data as one frame first, or apply the method with map_partitions."
            )
        require_same_index(X, **paired)
        return self.predict(X, kind="link", offset=offset, unknown=unknown)

    def _listing(self, columns: Indices, with_intercept: bool) -> tuple[list[str], Floats]:
        """The names and coefficients of some columns."""
        record = self._record
        names, values = list(map(record.schema.name, columns.tolist())), record.coef[..., columns]
        if with_intercept:
            return [INTERCEPT, *names], np.insert(values, 0, record.intercept, axis=-1)
        return names, values

    def _table(self) -> Table:
        record = self._record
        p, used = record.schema.n_columns, record.columns
        listed = np.arange(p) if p <= _ALWAYS_LISTED else used
        names, values = self._listing(listed, record.family.has_intercept)
        headings = ["coef"] if values.ndim == 1 else [f"coef[{c}]" for c in self.classes or ()]
        columns = {"variable": names, **dict(zip(headings, np.atleast_2d(values), strict=True))}
        return Table(columns, self._caption())

    def _caption(self) -> str:
        record = self._record
        where = "" if np.isnan(self.lambda_) else f" at lambda = {self.lambda_:.6g}"
        size = f"{len(record.columns):,} of {record.schema.n_columns:,} variables non-zero"
        return f"{record.title}{remark_on(record.family)}{where}: {size}"


def _reference_coefs(record: ModelRecord) -> Floats:
    """What each coefficient is compared with: 0, or the first level's if no level's is 0."""
    references, schema = np.zeros(record.schema.n_columns), record.schema
    for first, (_, levels) in zip(schema.reference_columns, schema.categories, strict=True):
        if record.coef[first : first + len(levels)].all():
            references[first : first + len(levels)] = record.coef[first]
    return references


def remark_on(family: Family) -> str:
    """What a title adds to name its family: nothing for the Gaussian."""
    return "" if family.is_gaussian else f" ({family.name})"
