"""An ordinary least-squares fit, with its classical inference."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from lars_path.inputs.options import read_choice, read_number
from lars_path.inputs.prediction import predict_rows
from lars_path.inputs.tables import require_same_index
from lars_path.inputs.vectors import read_vector
from lars_path.losses.base import Family, Gaussian
from lars_path.losses.responses import refuse_rows
from lars_path.paths.frozen import read_only
from lars_path.paths.model import Model, ModelRecord
from lars_path.paths.result import INTERCEPT
from lars_path.paths.table import Table
from lars_path.problems.records import Setup
from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.least_squares import Regression


class Sampling(NamedTuple):
    """What the tests and intervals of a least-squares fit need."""

    n: float
    variances: Floats  # Of the intercept and the coefficients, if that of the noise were 1.
    aliased: Indices
    columns: Indices  # Those in the fit.
    means: Floats  # Of those columns, or zeros if there is no intercept.
    triangle: Floats  # R, with R'R = (X - means)' W (X - means) on those columns.
    total_weight: float
    has_precisions: bool  # Whether rows had weights that do not count observations.


class LeastSquares(Model):
    """A `Model` that prints as the table of R's ``summary(lm(...))``.

    A variable that is not in the fit has the coefficient 0, and NaN for its statistics.
    """

    @property
    def aliased(self) -> tuple[str, ...]:
        """The variables left out because the intercept and earlier variables determine them."""
        return tuple(map(self._record.schema.name, self._sampling.aliased.tolist()))

    @property
    def df_residual(self) -> float:
        """The residual degrees of freedom."""
        return self._sampling.n - self.df - self._record.has_intercept

    @property
    def sigma(self) -> float:
        """The residual standard error; NaN if no degrees of freedom are left for it."""
        return float(np.sqrt(self.rss / self.df_residual)) if self.df_residual > 0 else np.nan

    @property
    def r2(self) -> float:
        """The share of the variation of y that is explained: about 0, if there is no intercept."""
        return self.deviance_explained if self._record.null_deviance else np.nan

    @property
    def adj_r2(self) -> float:
        """R2, adjusted for the number of variables."""
        df_total = self.df_residual + self.df
        return 1 - _divide(self.sigma**2 * df_total, self._record.null_deviance)

    @property
    def f_statistic(self) -> float:
        """The F statistic for all the coefficients being 0, on `df` and `df_residual`."""
        explained = max(self._record.null_deviance - self.rss, 0.0)
        return _divide(explained, self.df * self.sigma**2) if self.df else np.nan

    @property
    def f_p_value(self) -> float:
        """The p-value of `f_statistic`."""
        from scipy.special import fdtrc

        return float(fdtrc(self.df, self.df_residual, self.f_statistic))

    @property
    def standard_errors(self) -> Floats:
        """The standard error of each of `coef`. That of the intercept is in `summary`."""
        return read_only(self._statistics()["std_error"][1:])

    @property
    def t_values(self) -> Floats:
        """Each of `coef` over its standard error."""
        return read_only(self._statistics()["t"][1:])

    @property
    def p_values(self) -> Floats:
        """The two-sided p-value of each of `t_values`."""
        return read_only(self._statistics()["p"][1:])

    def summary(self) -> Table:
        """Tabulate the intercept and the variables in the fit.

        Returns
        -------
        Table
            With the columns "variable", "estimate", "std_error", "t", "p" and "per_sd": the
            estimate times the variable's standard deviation.
        """
        effects = np.append(np.nan, self._record.effects)
        columns = self._statistics() | {"per_sd": effects}
        return self._tabulate(columns, self._caption(), self._notes())

    def confidence_intervals(self, level: float = 0.95) -> Table:
        """Tabulate a t interval for the intercept and each variable in the fit.

        Parameters
        ----------
        level : float, default 0.95

        Returns
        -------
        Table
            With the columns "variable", "lower" and "upper".
        """
        statistics = self._statistics()
        margins = statistics["std_error"] * self._quantile(level)
        ends = {
            "lower": statistics["estimate"] - margins,
            "upper": statistics["estimate"] + margins,
        }
        return self._tabulate(ends, f"{100 * level:g}% confidence intervals")

    def predict_interval(
        self, X: Any, level: float = 0.95, *,
        kind: Literal["prediction", "confidence"] = "prediction", weights: Any = None,
    ) -> tuple[Floats, Floats]:  # fmt: skip
        """Return t intervals for new rows, as R's predict.lm does.

        Parameters
        ----------
        X : array or frame
            As for `predict`.
        level : float, default 0.95
        kind : {"prediction", "confidence"}, default "prediction"
            An interval for a new response, or the narrower one for its mean.
        weights : float, or array of shape (n,), optional
            The precisions of the new rows. A prediction interval needs them if the fit had some.

        Returns
        -------
        lower, upper : ndarray of shape (n,)
        """
        read_choice(kind, "kind", ("prediction", "confidence"))
        quantile, sampling, record = self._quantile(level), self._sampling, self._record
        # The mean at x has the variance sigma^2 (1 / sum(w) + |R^-T (x - means)|^2).
        inverse = solve_triangular(sampling.triangle, np.eye(len(sampling.columns)))
        coefs = np.column_stack([record.coef[sampling.columns], inverse])
        shifts = np.append(record.intercept, -sampling.means @ inverse)
        rows = predict_rows(X, record.schema, sampling.columns, coefs, shifts, transform=_moments)
        fitted, variances = np.asarray(rows).T
        variances = variances + record.has_intercept / sampling.total_weight
        if kind == "prediction":
            require_same_index(X, weights=weights)
            variances += 1 / self._read_precisions(weights, len(fitted))
        margins = quantile * self.sigma * np.sqrt(variances)
        return fitted - margins, fitted + margins

    def _read_precisions(self, weights: Any, n_rows: int) -> Floats:
        if weights is None and self._sampling.has_precisions:
            raise ValueError(
                "The fit had weights, so the noise of a new row depends on its weight. Pass "
                "weights= on the same scale, or use kind='confidence' for the mean."
            )
        weights = 1.0 if weights is None else weights
        weights = [weights] * n_rows if np.isscalar(weights) else weights
        values, fault = read_vector(weights, "weights", n_rows), "a value that is not positive"
        refuse_rows(values <= 0, values, fault, "Drop that row.", "weights")
        return values

    def _quantile(self, level: float) -> float:
        from scipy.special import stdtrit

        return stdtrit(self.df_residual, (1 + read_number(level, "level", at_most=1.0)) / 2)

    @property
    def _sampling(self) -> Sampling:
        return self._record.details

    def _caption(self) -> str:
        return f"{self._record.title}, n = {self._sampling.n:,.10g}, p = {len(self.coef):,}"

    def _statistics(self) -> dict[str, Floats]:
        from scipy.special import stdtr

        estimates = np.append(self.intercept, self.coef)
        errors = self.sigma * np.sqrt(self._sampling.variances)
        with np.errstate(divide="ignore", invalid="ignore"):
            t = estimates / errors
        p = 2 * stdtr(self.df_residual, -np.abs(t))
        return {"estimate": estimates, "std_error": errors, "t": t, "p": p}

    def _tabulate(self, columns: dict[str, Floats], title: str, notes: Sequence[str] = ()) -> Table:
        rows = np.flatnonzero(~np.isnan(self._sampling.variances))
        names = [self._record.schema.name(row - 1) if row else INTERCEPT for row in rows.tolist()]
        return Table({"variable": names} | {k: v[rows] for k, v in columns.items()}, title, notes)

    def _table(self) -> Table:
        statistics = self._statistics()
        for name, style in (("t", ".3f"), ("p", ".3g")):
            statistics[name] = np.array([float(format(v, style)) for v in statistics[name]])
        return self._tabulate(statistics, self._caption(), self._notes())

    def _notes(self) -> list[str]:
        notes = [
            f"Residual standard error {self.sigma:.4g} on {self.df_residual:g} degrees of freedom",
            f"R2 {self.r2:.4f}, adjusted R2 {self.adj_r2:.4f}",
            f"F {self.f_statistic:.4g} on {self.df:g} and {self.df_residual:g} degrees of freedom, "
            f"p {self.f_p_value:.3g}",
        ]
        if aliased := self.aliased:
            more = f" and {len(aliased) - 20:,} more" if len(aliased) > 20 else ""
            notes.append(f"Aliased, and so left out: {', '.join(aliased[:20])}{more}")
        return notes


def least_squares_model(setup: Setup, fit: Regression, offered: Mask) -> LeastSquares:
    """The model of a regression, to which the columns `offered` were added in turn."""
    active, scales, spec = fit.active, setup.multiplier[fit.active], setup.spec
    coef, variances = np.zeros(len(offered)), np.full(1 + len(offered), np.nan)
    coef[active], variances[1 + active] = fit.coefficients() * scales, fit.variances * scales**2
    if spec.intercept:
        at_origin = fit.solve(setup.centre[active] * scales, transposed=True)
        variances[0] = 1 / setup.total_weight + at_origin @ at_origin
    is_weighted = spec.weights is not None or setup.total_weight != setup.n
    sampling = Sampling(
        setup.n, variances, np.flatnonzero(offered & np.isnan(variances[1:])), active,
        setup.centre[active], np.triu(fit.work[: fit.size, : fit.size]) / scales,
        setup.total_weight, is_weighted and not spec.frequency_weights,
    )  # fmt: skip
    record = ModelRecord(
        "Least squares", spec.schema, Family(Gaussian()), spec.intercept, coef,
        setup.response_mean - float(coef @ setup.centre), 0.0, float(fit.size), fit.rss,
        setup.total_squares, sampling, setup.deviations,
    )  # fmt: skip
    return LeastSquares(record)


def _moments(rows: Floats) -> Floats:
    """Keep each row's first value, and the sum of the squares of the rest."""
    return np.column_stack([rows[:, 0], np.square(rows[:, 1:]).sum(axis=1)])


def _divide(numerator: float, denominator: float) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.divide(numerator, denominator))
