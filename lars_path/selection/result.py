"""What cross-validation returns."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from lars_path.inputs.options import read_choice
from lars_path.paths.base import Path
from lars_path.paths.drawing import axis_style
from lars_path.paths.frozen import Frozen, read_only
from lars_path.paths.lambdas import Lambda, as_lambdas
from lars_path.paths.model import Model
from lars_path.paths.table import Table
from lars_path.runtime.types import Floats
from lars_path.selection.curve import first_least
from lars_path.selection.scores import Assessment, Scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Rule = Literal["min", "1se"]
RULES = ("min", "1se")
_EXACT = 1e-7  # A plot ends once the error stays below this share of the simplest model's.
_COLUMNS = {"lambda": "lambda", "fraction": "fraction", "step": "step", "df": "size"}


class CrossValidation(Frozen):
    """The held-out error along a path, and the models that it picks.

    Places are listed from the simplest model to the most complex. For a piecewise-linear path
    they are the knots of every fold and both choices, and the choices are exact.
    """

    def __init__(self, path: Path, assessment: Assessment, mode: Any, n_folds: int):
        self._path, self._assessment, self._mode, self._n_folds = path, assessment, mode, n_folds

    @property
    def path(self) -> Path:
        """The fit on all the rows."""
        return self._path

    @property
    def assessment(self) -> Assessment:
        """The scores behind the other members. It serves the package, and may change."""
        return self._assessment

    @property
    def n_folds(self) -> int:
        """The number of folds."""
        return self._n_folds

    @property
    def mode(self) -> str:
        """What `s` is: "lambda", "fraction", "step", or "df" for the size of a subset."""
        return self._mode

    @property
    def s(self) -> Floats:
        """The places that were scored, as ``path.coef(s, mode)`` takes them."""
        s = read_only(self._assessment.scores.s)
        return as_lambdas(s) if self.mode == "lambda" else s

    @property
    def lambdas(self) -> Floats:
        """The penalty of `path` at each of `s`. It is NaN on a path that has none."""
        return as_lambdas(read_only(self._lambdas_at(self.s)))

    @property
    def mean(self) -> Floats:
        """The weighted mean squared error of the held-out rows at each of `s`."""
        return read_only(self._assessment.scores.mean)

    @property
    def se(self) -> Floats:
        """The standard error of each of `mean`."""
        return read_only(self._assessment.scores.se)

    @property
    def s_min(self) -> float:
        """The place of least error."""
        return self._place("min")

    @property
    def s_1se(self) -> float:
        """The simplest place whose error is within one standard error of the least."""
        return self._place("1se")

    @property
    def lambda_min(self) -> float:
        """The penalty of least error."""
        return Lambda(self._lambdas_at(np.array([self.s_min]))[0])

    @property
    def lambda_1se(self) -> float:
        """The largest penalty whose error is within one standard error of the least."""
        return Lambda(self._lambdas_at(np.array([self.s_1se]))[0])

    def best(self, rule: Rule = "min") -> Model:
        """Return the chosen model, fitted to all the rows.

        Parameters
        ----------
        rule : {"min", "1se"}
            The least error, or the simplest model within one standard error of it.

        Returns
        -------
        Model
        """
        return self.path.at(self.s[self._position(rule)], self._mode)

    def summary(self) -> Table:
        """Tabulate both choices: where each is, its error, and its degrees of freedom.

        Returns
        -------
        Table
        """
        positions = np.array(self._assessment.choices)
        chosen = self._assessment.scores.take(positions)
        columns: dict[str, Any] = {"rule": RULES, _COLUMNS[self.mode]: self.s[positions]}
        columns |= {"error": chosen.mean, "se": chosen.se}
        if self.mode != "df":
            columns["df"] = [self.best("min").df, self.best("1se").df]
        return Table(columns, self._heading())

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the error with its standard-error band, both choices, and the model's size on top.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
        """
        from lars_path.plots.cross_validation import plot_errors

        drawn, best = _drawn(self), self._position("min")
        marked = drawn.s[:: 1 + len(drawn.s) // 100]
        sizes = np.array([self.path.record.describe(s, self.mode).df for s in marked], dtype=float)
        return plot_errors(
            *drawn, choices=(self.s_min, self.s_1se), title=self._title(), ax=ax,
            limit=self.mean[best] + self.se[best],
            sizes=None if self.mode == "df" else (marked, sizes), **self._x_axis(),
        )  # fmt: skip

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _position(self, rule: str) -> int:
        return self._assessment.choices[RULES.index(read_choice(rule, "rule", RULES))]

    def _place(self, rule: str) -> float:
        place = self.s[self._position(rule)]
        return place if self.mode == "lambda" else float(place)

    def _lambdas_at(self, s: Floats) -> Floats:
        if self.mode == "lambda":
            return s
        return np.array(
            [self.path.record.describe(place, self.mode).lam for place in s], dtype=float
        )

    def _x_axis(self) -> dict[str, Any]:
        """The path's own label, scale and direction for `mode`."""
        style = axis_style(self.path.record, "log_lambda" if self.mode == "lambda" else self.mode)
        xlabel = "Size of the model" if self.mode == "df" else style["xlabel"]
        return {"xlabel": xlabel, "log_x": style["log_x"], "reverse_x": style["reverse_x"]}

    def _title(self) -> str:
        return f"{self.path.record.title}: {self.n_folds:,}-fold cross-validation"

    def _heading(self) -> str:
        return f"{self.n_folds:,}-fold cross-validation: {self.path.record.heading}"


class Search(CrossValidation):
    """Cross-validation over lambda and a second parameter of the elastic net, on the same folds.

    All that `CrossValidation` has describes the value of that parameter with the least error.
    """

    def __init__(self, parameter: str, results: dict[float, CrossValidation]):
        self._parameter, self._results = parameter, results
        errors = np.array(
            [result.mean[result.assessment.choices[0]] for result in results.values()]
        )
        self._value = list(results)[first_least(errors)]
        best = results[self._value]
        super().__init__(best.path, best.assessment, best.mode, best.n_folds)

    @property
    def l1_ratio(self) -> float | None:
        """The best of the ratios, or None if the search was over `l2`."""
        return self._value if self._parameter == "l1_ratio" else None

    @property
    def l2(self) -> float | None:
        """The best of the L2 penalties, or None if the search was over `l1_ratio`."""
        return self._value if self._parameter == "l2" else None

    @property
    def results(self) -> Mapping[float, CrossValidation]:
        """The cross-validation at each value that was searched."""
        return MappingProxyType(self._results)

    def summary(self) -> Table:
        """Tabulate the least error at each value that was searched.

        Returns
        -------
        Table
        """
        tables = [result.summary() for result in self._results.values()]
        columns: dict[str, Any] = {self._parameter: list(self._results)}
        columns |= {name: [table[name][0] for table in tables] for name in list(tables[0])[1:]}
        columns["best"] = ["*" if value == self._value else "" for value in self._results]
        return Table(columns, self._heading())

    def plot_surface(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the error over both parameters, with the best pair marked.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
        """
        from lars_path.plots.cross_validation import plot_surface

        values = sorted(self._results)
        results = [self._results[value] for value in values]
        return plot_surface(
            values, [_drawn(result)[:2] for result in results],
            minima=[result.s_min for result in results], best=values.index(self._value),
            ylabel=self._parameter, title=self._title(), ax=ax, **self._x_axis(),
        )  # fmt: skip

    def _title(self) -> str:
        return f"{self.n_folds:,}-fold cross-validation: best {self._parameter} = {self._value:g}"

    def _heading(self) -> str:
        return f"{super()._heading()}, best of {len(self._results)}"


def _drawn(result: CrossValidation) -> Scores:
    """The scores to draw. An exact fit would stretch a log axis down to rounding level."""
    drawn = result.assessment.drawn
    if result.mode != "lambda":
        return drawn
    last = np.flatnonzero(drawn.mean >= _EXACT * drawn.mean[0])[-1]
    return drawn.take(slice(last + 2))
