"""The result of stability selection."""

from __future__ import annotations

from dataclasses import dataclass
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from lars_path.inputs.options import read_count, read_number
from lars_path.paths.table import Table, Tabulated
from lars_path.runtime.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROUNDING = 1e-12  # A frequency this near the threshold is on it.


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Tabulated):
    """How often each variable, or each group, was selected on halves of the rows.

    If a half selects q of p on average, then at most ``q^2 / (p (2 t - 1))`` irrelevant ones are
    expected to reach a frequency t above 1/2 (Meinshausen and Buhlmann 2010, theorem 1).

    Attributes
    ----------
    names : tuple of str
        The variables, or a group lasso's groups.
    frequencies : ndarray
        The share of the halves that selected each of `names`.
    max_features : int
        The most coefficients that any half could make non-zero.
    """

    names: tuple[str, ...]
    frequencies: Floats
    max_features: int
    _kind: str  # "variable" or "group"
    _pairs: int
    _least_false: float  # q^2 / p

    def threshold(self, expected_false: float = 1) -> float:
        """Return the frequency that keeps the expected number of false selections this low.

        Parameters
        ----------
        expected_false : float, default 1

        Returns
        -------
        float
            It is above 1 if the halves selected too many for any frequency to do so.
        """
        if not read_number(expected_false, "expected_false"):
            raise ValueError("expected_false=0 is out of range. It must be above 0.")
        return (1 + self._least_false / expected_false) / 2

    def selected(self, expected_false: float = 1) -> tuple[str, ...]:
        """Return the names whose frequency reaches `threshold`, in the order of X.

        Parameters
        ----------
        expected_false : float, default 1
            The bound on the expected number of irrelevant variables among them.

        Returns
        -------
        tuple of str
        """
        threshold = self.threshold(expected_false) - _ROUNDING
        if threshold > 1:
            raise ValueError(
                f"With max_features={self.max_features}, even a frequency of 1 allows "
                f"{self._least_false:.3g} false selections, above expected_false={expected_false}. "
                "Raise expected_false, or run again with a smaller max_features."
            )
        return tuple(self.names[j] for j in np.flatnonzero(self.frequencies >= threshold))

    def summary(self) -> Table:
        """Tabulate the frequencies, the highest first.

        Returns
        -------
        Table
            With the names, "frequency" and "expected_false", which is inf where there is no bound.
        """
        order = self._ranking()
        margins = 2 * self.frequencies[order] - 1
        bounds = np.full(len(order), np.inf)
        np.divide(self._least_false, margins, out=bounds, where=margins > 0)
        meaning = (
            f"expected_false bounds the mean number of irrelevant {self._kind}s this frequent, "
            "assuming independent rows and that all irrelevant ones are equally likely to be "
            "chosen, and no likelier than at random."
        )
        heading = (
            f"Stability selection on {self._pairs} pairs of halves, with max_features = "
            f"{self.max_features}.\n{fill(meaning, 100)}"
        )
        names = [self.names[j] for j in order]
        columns = {"frequency": self.frequencies[order], "expected_false": bounds}
        return Table({self._kind: names} | columns, heading)

    def plot(self, expected_false: float = 1, *, top: int = 30, ax: Axes | None = None) -> Axes:
        """Draw the highest frequencies, and the threshold.

        Parameters
        ----------
        expected_false : float, default 1
            As for `selected`.
        top : int, default 30
            The most variables to draw.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
        """
        from lars_path.plots.rows import named_rows, plot_frequencies

        threshold = self.threshold(expected_false) - _ROUNDING
        shown = self._ranking()[: read_count(top, "top", at_least=1)]
        xlabel = "Share of half-samples that select it"
        ax = named_rows(ax, [self.names[j] for j in shown], xlabel, "Stability selection")
        label = f"At most {expected_false:g} false on average"
        return plot_frequencies(ax, self.frequencies[shown], threshold, label)

    def _ranking(self) -> list[int]:
        return np.argsort(-self.frequencies, kind="stable").tolist()
