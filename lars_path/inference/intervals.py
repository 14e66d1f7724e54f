"""The table of estimates, intervals and p-values that both kinds of inference return."""

from __future__ import annotations

from textwrap import fill
from typing import TYPE_CHECKING, NamedTuple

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
    """How a table was made, and what it means."""

    title: str
    covers: str
    assumes: str
    level: float
    lam: float  # In the user's convention.
    noise: Noise


class Intervals(Tabulated):
    """Estimates with intervals and p-values, in the order and units of X."""

    def __init__(
        self, method: Method, problem: Problem, columns: Indices, statistics: dict[str, Floats]
    ):
        """`statistics` are the table's columns, for standardised variables."""
        design, _, setup = problem
        self._method, self._columns = method, columns
        self._names = tuple(map(setup.spec.schema.name, columns.tolist()))
        multiplier = setup.multiplier[columns]
        self._statistics = {
            name: values if name.startswith("p") else values * multiplier
            for name, values in statistics.items()
        }
        self._deviations = np.sqrt(design.squared_norms[columns] / setup.total_weight) / multiplier

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the variables in the table."""
        return self._names

    @property
    def columns(self) -> Indices:
        """Their positions among the coefficients of a fit to X."""
        return read_only(self._columns)

    @property
    def estimates(self) -> Floats:
        """The estimate of each coefficient."""
        return read_only(self._statistics["estimate"])

    @property
    def lower(self) -> Floats:
        """The lower end of each interval."""
        return read_only(self._statistics["lower"])

    @property
    def upper(self) -> Floats:
        """The upper end of each interval."""
        return read_only(self._statistics["upper"])

    @property
    def p_values(self) -> Floats:
        """The two-sided p-value of each coefficient being 0, each taken alone."""
        return read_only(self._statistics["p"])

    @property
    def level(self) -> float:
        """The confidence level of each interval."""
        return self._method.level

    @property
    def lambda_(self) -> float:
        """The penalty of the lasso that selected the variables, or that was debiased."""
        return Lambda(self._method.lam)

    @property
    def sigma2(self) -> float:
        """The variance of the noise."""
        return self._method.noise.variance

    @property
    def sigma2_source(self) -> str:
        """Where `sigma2` came from: "given", "least squares" or "scaled lasso"."""
        return self._method.noise.source

    def summary(self) -> Table:
        """Tabulate the variables, under a line on what the intervals cover and assume.

        Returns
        -------
        Table
            With the columns "variable", "estimate", "lower", "upper" and "p". The debiased lasso
            adds "p_holm", which allows for testing every variable.
        """
        title, covers, assumes, level, lam, noise = self._method
        heading = (
            f"{title} at lambda = {lam:.6g}, with sigma2 = {noise.variance:.6g} ({noise.source}).\n"
            + fill(f"Each {100 * level:g}% interval covers {covers}, assuming {assumes}.", 100)
        )
        return Table({"variable": list(self._names)} | self._read_only_statistics(), heading)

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
        from lars_path.plots.inference import plot_intervals

        count, title = read_count(top, "top", at_least=1), self._method.title
        shown = np.sort(np.argsort(self.p_values, kind="stable")[:count])
        if len(shown) < len(self._names):
            title += f": the {count} smallest p-values of {len(self._names):,}"
        is_scaled = read_flag(standardize, "standardize")
        values = np.array([self.estimates, self.lower, self.upper])
        values *= self._deviations if is_scaled else 1.0
        what = "Effect of one standard deviation" if is_scaled else "Coefficient"
        return plot_intervals(
            [self._names[j] for j in shown], *values[:, shown], title=title, ax=ax,
            xlabel=f"{what}, with its {100 * self.level:g}% interval",
        )  # fmt: skip

    def _read_only_statistics(self) -> dict[str, Floats]:
        return {name: read_only(values) for name, values in self._statistics.items()}
