"""The table of estimates, intervals and p-values that both kinds of inference return."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lars_path.inference.noise import Noise
from lars_path.inputs.options import read_count, read_flag
from lars_path.paths.frozen import read_only
from lars_path.paths.lambdas import Lambda
from lars_path.paths.table import Table, Tabulated
from lars_path.problems.records import Problem
from lars_path.runtime.types import Floats, Indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Method(NamedTuple):
    """How a table was made, and what its intervals cover and assume."""

    title: str
    meaning: str
    level: float
    lam: float  # In the user's convention.
    noise: Noise
    p_holm: Floats | None = None
    aliased: Sequence[str] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Intervals(Tabulated):
    """Estimates with intervals and p-values, in the order and units of X.

    Attributes
    ----------
    names : tuple of str
        The variables in the table.
    columns : ndarray
        Their positions among the coefficients of a fit to X.
    estimates, lower, upper : ndarray
        The estimate of each coefficient, and the ends of its interval.
    p_values : ndarray
        The two-sided p-value of each coefficient being 0, each taken alone.
    level : float
        The confidence level of each interval.
    lambda_ : float
        The penalty of the lasso that selected the variables, or that was debiased.
    sigma2 : float
        The variance of the noise.
    sigma2_source : {"given", "least squares", "scaled lasso"}
    """

    names: tuple[str, ...]
    columns: Indices
    estimates: Floats
    lower: Floats
    upper: Floats
    p_values: Floats
    level: float
    lambda_: float
    sigma2: float
    sigma2_source: str
    _deviations: Floats  # Of each variable.
    _method: Method

    def summary(self) -> Table:
        """Tabulate the variables, under a line on what the intervals cover and assume.

        Returns
        -------
        Table
            With the columns "variable", "estimate", "lower", "upper" and "p". The debiased lasso
            adds "p_holm", which allows for testing every variable.
        """
        title, meaning, level, lam, noise, p_holm, aliased = self._method
        heading = (
            f"{title} at lambda = {lam:.6g}, with sigma2 = {noise.variance:.6g} ({noise.source}).\n"
            + fill(f"Each {100 * level:g}% interval covers {meaning}.", 100)
        )
        columns: dict[str, Any] = {"variable": list(self.names), "estimate": self.estimates}
        columns |= {"lower": self.lower, "upper": self.upper, "p": self.p_values}
        if p_holm is not None:
            columns["p_holm"] = read_only(p_holm)
        notes = [fill(f"Aliased, and so left out: {', '.join(aliased)}", 100)] if aliased else []
        return Table(columns, heading, notes)

    def plot(self, *, top: int = 30, standardize: bool = True, ax: Axes | None = None) -> Axes:
        """Draw each estimate with its interval.

        Parameters
        ----------
        top : int, default 30
            The most variables to draw. Those with the smallest p-values are kept.
        standardize : bool, default True
            Whether to draw the effect of one standard deviation of each variable, or of one unit.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
        """
        from lars_path.plots.rows import named_rows, plot_intervals

        count, title = read_count(top, "top", at_least=1), self._method.title
        shown = np.sort(np.argsort(self.p_values, kind="stable")[:count])
        if len(shown) < len(self.names):
            title += f": the {count} smallest p-values of {len(self.names):,}"
        is_scaled = read_flag(standardize, "standardize")
        values = np.array([self.estimates, self.lower, self.upper])
        values *= self._deviations if is_scaled else 1.0
        what = "Effect of one standard deviation" if is_scaled else "Coefficient"
        xlabel = f"{what}, with its {100 * self.level:g}% interval"
        ax = named_rows(ax, [self.names[j] for j in shown], xlabel, title)
        return plot_intervals(ax, *values[:, shown])


def make_intervals(method: Method, problem: Problem, columns: Indices, rows: Floats) -> Intervals:
    """`rows` are the estimates, both ends and the p-values, of standardised variables."""
    (design, _, setup), noise = problem, method.noise
    names = tuple(map(setup.spec.schema.name, columns.tolist()))
    multiplier = setup.multiplier[columns]
    estimates, lower, upper, p_values = read_only(np.vstack([rows[:3] * multiplier, rows[3]]))
    deviations = np.sqrt(design.squared_norms[columns] / setup.total_weight) / multiplier
    return Intervals(
        names, read_only(columns), estimates, lower, upper, p_values, method.level,
        Lambda(method.lam), noise.variance, noise.source, deviations, method,
    )  # fmt: skip
