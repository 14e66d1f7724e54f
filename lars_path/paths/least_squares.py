"""An ordinary least-squares fit, with its classical inference."""

from html import escape

import numpy as np

from lars_path.designs.given_gram import missing_yty
from lars_path.inputs.options import read_number
from lars_path.paths.frozen import read_only
from lars_path.paths.model import Fit, Model
from lars_path.paths.table import Table
from lars_path.problems.records import Setup
from lars_path.runtime.types import Floats, Mask
from lars_path.solvers.least_squares import Regression


class LeastSquares(Model):
    """A `Model` that prints as the table of R's ``summary(lm(...))``.

    A variable that is not in the fit has the coefficient 0, and NaN for its statistics.
    """

    def __init__(self, setup: Setup, fit: Regression, offered: Mask, n_observations: float):
        active, scales = fit.active, setup.multiplier[fit.active]
        coef = np.zeros(len(offered))
        coef[active] = fit.coefficients() * scales
        intercept = setup.response_mean - float(coef @ setup.centre)
        where = Fit(0.0, fit.size, fit.rss)
        super().__init__("Least squares", setup.spec.schema, coef, intercept, where)
        self._has_intercept, self._total = setup.spec.intercept, setup.total_squares
        self._n = n_observations

        # The variances of the intercept and the coefficients, if that of the noise were 1.
        self._variances = np.full(1 + len(coef), np.nan)
        self._variances[1 + active] = fit.variances * scales**2
        if self._has_intercept:
            at_origin = fit.solve(setup.centre[active] * scales, transposed=True)
            self._variances[0] = 1 / setup.total_weight + at_origin @ at_origin
        self._is_aliased = offered & np.isnan(self._variances[1:])

    @property
    def aliased(self) -> tuple[str, ...]:
        """The variables left out because the intercept and earlier variables determine them."""
        return tuple(self._schema.name(j) for j in np.flatnonzero(self._is_aliased).tolist())

    @property
    def df_residual(self) -> float:
        """The residual degrees of freedom."""
        return self._n - self.df - self._has_intercept

    @property
    def sigma(self) -> float:
        """The residual standard error; NaN if no degrees of freedom are left for it."""
        return float(np.sqrt(self.rss / self.df_residual)) if self.df_residual > 0 else np.nan

    @property
    def r2(self) -> float:
        """The share of the variation of y that is explained: about 0, if there is no intercept."""
        return 1 - self.rss / self._total if self._total else np.nan

    @property
    def adj_r2(self) -> float:
        """R2, adjusted for the number of variables."""
        return 1 - _divide(self.sigma**2 * (self._n - self._has_intercept), self._total)

    @property
    def f_statistic(self) -> float:
        """The F statistic for all the coefficients being 0, on `df` and `df_residual`."""
        explained = max(self._total - self.rss, 0.0)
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
            With the columns "variable", "estimate", "std_error", "t" and "p".
        """
        return self._tabulate(self._statistics(), self._heading())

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
        from scipy.special import stdtrit

        level, statistics = read_number(level, "level", at_most=1.0), self._statistics()
        margins = statistics["std_error"] * stdtrit(self.df_residual, (1 + level) / 2)
        ends = {
            "lower": statistics["estimate"] - margins,
            "upper": statistics["estimate"] + margins,
        }
        return self._tabulate(ends, f"{100 * level:g}% confidence intervals")

    def __repr__(self) -> str:
        return "\n".join([repr(self._rounded_summary()), "", *self._notes()])

    def _repr_html_(self) -> str:
        notes = "<br>".join(map(escape, self._notes()))
        table = self._rounded_summary()._repr_html_()
        return f'{table}<p class="tex2jax_ignore mathjax_ignore">{notes}</p>'

    def _heading(self) -> str:
        return f"{self._title}, n = {self._n:,.10g}, p = {len(self._coef):,}"

    def _statistics(self) -> dict[str, Floats]:
        from scipy.special import stdtr

        estimates = np.append(self._intercept, self._coef)
        errors = self.sigma * np.sqrt(self._variances)
        with np.errstate(divide="ignore", invalid="ignore"):
            t = estimates / errors
        p = 2 * stdtr(self.df_residual, -np.abs(t))
        return {"estimate": estimates, "std_error": errors, "t": t, "p": p}

    def _tabulate(self, columns: dict[str, Floats], title: str) -> Table:
        rows = np.flatnonzero(~np.isnan(self._variances))
        names = [self._schema.name(row - 1) if row else "(intercept)" for row in rows.tolist()]
        return Table({"variable": names} | {k: v[rows] for k, v in columns.items()}, title)

    def _rounded_summary(self) -> Table:
        statistics = self._statistics()
        for name, style in (("t", ".3f"), ("p", ".3g")):
            statistics[name] = np.array([float(format(v, style)) for v in statistics[name]])
        return self._tabulate(statistics, self._heading())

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


def require_total_squares(setup: Setup, purpose: str) -> None:
    """Refuse moments that were given without y'y."""
    if np.isnan(setup.total_squares):
        raise missing_yty(purpose)


def rss_if_known(rss: Floats, setup: Setup) -> Floats:
    """Make sums of squares NaN if y'y was not given: a solver has only a stand-in for it."""
    return np.full(len(rss), np.nan) if np.isnan(setup.total_squares) else rss


def _divide(numerator: float, denominator: float) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.divide(numerator, denominator))
