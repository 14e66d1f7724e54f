"""What cross-validation returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from lars_path.inputs.options import read_choice, read_level
from lars_path.paths.base import Path
from lars_path.paths.drawing import XVar, path_axes
from lars_path.paths.frozen import read_only
from lars_path.paths.lambdas import Lambda, as_lambdas
from lars_path.paths.model import Model
from lars_path.paths.prediction import Kind, Unknown
from lars_path.paths.table import Table, Tabulated
from lars_path.runtime.types import Floats
from lars_path.selection.assessment import Assessment, Scores
from lars_path.selection.curve import first_least
from lars_path.selection.out_of_fold import OutOfFold
from lars_path.selection.scores import Score

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Rule = Literal["min", "1se"]
RULES = ("min", "1se")
_STILL = 1e-3  # A plot ends once the score stays this close to its last value, for its range.
_ROUNDING, _CLOSE_FIT = 1e-16, 1e-3  # Shares of the null deviance.
_COLUMNS = {"lambda": "lambda", "fraction": "fraction", "step": "step", "df": "size"}


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Tabulated):
    """The held-out error along a path, and the models that it picks.

    Places are listed from the simplest model to the most complex. For a piecewise-linear path
    they are the knots of every fold and both choices, and the choices are exact.

    Attributes
    ----------
    path : Path
        The fit on all the rows.
    mode : str
        What `s` is: "lambda", "fraction", "step", or "df" for the size of a subset.
    n_folds : int
    """

    path: Path
    mode: Any
    n_folds: int
    assessment: Assessment
    _score: Score
    _fits: OutOfFold | Callable[[], OutOfFold] | None
    _summary: Table | None  # Kept only by a copy that has no path to ask.

    @classmethod
    def of(
        cls, path: Path, assessment: Assessment, mode: Any, n_folds: int, score: Score, fits: Any
    ) -> Self:
        """Gather what the folds gave. It serves the package, and may change."""
        places = assessment.scores.s[list(assessment.choices)]
        path = type(path)(path.record, chosen=tuple(_lambdas_at(path, places, mode)))
        return cls(path, mode, n_folds, assessment, score._replace(measure=None), fits, None)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the folds' predictions, and not the X that it would take to make them."""
        return vars(self) | {"_fits": self._fits and self._out_of_fold()}

    @property
    def score(self) -> str:
        """What `mean` is, in words."""
        return self._score.label

    @property
    def s(self) -> Floats:
        """The places that were scored, as ``path.coef(s, mode)`` takes them."""
        s = read_only(self.assessment.scores.s)
        return as_lambdas(s) if self.mode == "lambda" else s

    @property
    def lambdas(self) -> Floats:
        """The penalty of `path` at each of `s`. It is NaN on a path that has none."""
        return as_lambdas(read_only(_lambdas_at(self.path, self.s, self.mode)))

    @property
    def mean(self) -> Floats:
        """The weighted mean score of the held-out rows at each of `s`."""
        return read_only(self._score.sign * self.assessment.scores.mean)

    @property
    def se(self) -> Floats:
        """The standard error of each of `mean`."""
        return read_only(self.assessment.scores.se)

    @property
    def s_min(self) -> float:
        """The place with the best score."""
        return self._place("min")

    @property
    def s_1se(self) -> float:
        """The simplest place whose score is within one standard error of the best."""
        return self._place("1se")

    @property
    def lambda_min(self) -> float:
        """The penalty with the best score."""
        return self.s_min if self.mode == "lambda" else Lambda(self.path.chosen[0])

    @property
    def lambda_1se(self) -> float:
        """The largest penalty whose score is within one standard error of the best."""
        return self.s_1se if self.mode == "lambda" else Lambda(self.path.chosen[1])

    @property
    def interpolates(self) -> bool:
        """Whether the best score lies where the fit reproduces its data, or separates classes."""
        record, errors = self.path.record, self.assessment.scores.mean
        if errors[-1] - errors.min() > _STILL * abs(errors.min()) + _ROUNDING * abs(errors[0]):
            return False
        _, df, deviance = record.describe(float(self.s_min), self.mode)
        if not 0 <= deviance < _CLOSE_FIT * record.null_deviance:
            return False
        is_exact = deviance <= _ROUNDING * record.null_deviance
        return bool(is_exact or df + 1 >= 0.9 * record.setup.n_observations or record.diverges)

    def best(self, rule: Rule = "min") -> Model:
        """Return the chosen model, fitted to all the rows.

        Parameters
        ----------
        rule : {"min", "1se"}
            The best score, or the simplest model within one standard error of it.

        Returns
        -------
        Model
        """
        return self.path.at(self._place(rule), self.mode)

    def predictions(self, rule: Rule = "min", *, kind: Kind = "response") -> Any:
        """Return each row's prediction from the fold that held it out.

        Parameters
        ----------
        rule : {"min", "1se"}
            As for `best`.
        kind : {"response", "link", "class"}, default "response"
            As for `Model.predict`. The row's own offset is included.

        Returns
        -------
        ndarray of shape (n,), or (n, classes) for a multinomial
            A row that no fold held out has NaN, or None for its class. One that several held out
            is predicted from the mean of their linear predictors.
        """
        return self._out_of_fold().predictions(_read_rule(rule), kind)

    def predict_interval(
        self, X: Any, level: float = 0.95, rule: Rule = "min", *, offset: Any = None,
        unknown: Unknown = "error",
    ) -> tuple[Floats, Floats]:  # fmt: skip
        """Return CV+ prediction intervals, which for ``folds="loo"`` are the jackknife+.

        They assume only that new rows are drawn as the old were. They then cover y about as often
        as `level` says, on average over rows (Barber, Candes, Ramdas and Tibshirani 2021).

        Parameters
        ----------
        X : array or frame
            New rows, or a single row.
        level : float, default 0.95
            With fewer than level / (1 - level) held-out rows, the intervals are infinite.
        rule : {"min", "1se"}
            As for `best`.
        offset, unknown
            As for `Model.predict`.

        Returns
        -------
        lower, upper : ndarray of shape (m,)
        """
        level, choice, fits = read_level(level), _read_rule(rule), self._out_of_fold()
        are_counts = self.path.record.setup.spec.frequency_weights
        return fits.intervals(choice, X, level, offset, unknown, are_counts)

    def without_rows(self, path: Any) -> Self:
        """Return a copy that has this `path`, and nothing for any row. It serves estimators."""
        return replace(self, path=path, _fits=None, _summary=self.summary())

    def summary(self) -> Table:
        """Tabulate both choices: where each is, its score, and its degrees of freedom.

        Returns
        -------
        Table
        """
        if self._summary:
            return self._summary
        positions = np.array(self.assessment.choices)
        columns: dict[str, Any] = {"rule": RULES, _COLUMNS[self.mode]: self.s[positions]}
        columns |= {self._score.name: self.mean[positions], "se": self.se[positions]}
        if self.mode != "df":
            columns["df"] = [self.best("min").df, self.best("1se").df]
        return Table(columns, self._heading())

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the score with its standard-error band, both choices, and the model's size on top.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
        """
        from lars_path.plots.scores import plot_errors

        drawn, best, sign = _drawn(self), self.assessment.choices[0], self._score.sign
        marked = drawn.s[:: 1 + len(drawn.s) // 100]
        sizes = np.array([self.path.record.describe(s, self.mode).df for s in marked], dtype=float)
        title = self._title() + ("\nThe best model interpolates the data" * self.interpolates)
        return plot_errors(
            self._axes(ax, f"Held-out {self.score}", title), drawn.s, sign * drawn.mean, drawn.se,
            choices=(self.s_min, self.s_1se), limit=self.mean[best] + sign * self.se[best],
            is_error=sign > 0, sizes=None if self.mode == "df" else (marked, sizes),
        )  # fmt: skip

    def plot_path(
        self, xvar: XVar | None = None, *, zoom: bool = True, ax: Axes | None = None
    ) -> Axes:
        """Draw the coefficients of `path`, with both choices marked.

        Parameters
        ----------
        xvar, zoom, ax
            As for `Path.plot`.

        Returns
        -------
        matplotlib Axes
        """
        marks = {"Best score": self.best("min"), "One standard error": self.best("1se")}
        return self.path.plot(xvar, mark=marks, zoom=zoom, ax=ax)

    def _out_of_fold(self) -> OutOfFold:
        if self._fits is None:
            raise ValueError(
                "This result keeps nothing about single rows, because it came from Moments or "
                "from an estimator. Call lp.cross_validate on the rows themselves."
            )
        vars(self)["_fits"] = fits = self._fits() if callable(self._fits) else self._fits
        return fits

    def _place(self, rule: str) -> float:
        place = self.s[self.assessment.choices[_read_rule(rule)]]
        return place if self.mode == "lambda" else float(place)

    def _axes(self, ax: Axes | None, ylabel: str, title: str) -> Axes:
        """The path's own Axes for `mode`."""
        xvar = "log_lambda" if self.mode == "lambda" else self.mode
        ax = path_axes(self.path.record, xvar, ylabel, title, ax)
        if self.mode == "df":
            ax.set_xlabel("Size of the model")
        return ax

    def _title(self) -> str:
        return f"{self.path.record.title}: {self._method()}"

    def _heading(self) -> str:
        heading = f"{self._method().capitalize()}: {self._subject()}"
        if self.interpolates:
            heading += ". The best model interpolates the training data."
        return heading

    def _method(self) -> str:
        return f"{self.n_folds:,}-fold cross-validation" if self.n_folds > 1 else "validation set"

    def _subject(self) -> str:
        return self.path.record.heading


@dataclass(frozen=True, eq=False, repr=False)
class Search(CrossValidation):
    """Cross-validation over lambda and a second parameter of the elastic net, on the same folds.

    All that `CrossValidation` has describes the value of that parameter with the best score.
    """

    _parameter: str
    _value: float
    _results: dict[float, CrossValidation]

    @classmethod
    def among(cls, parameter: str, results: dict[float, CrossValidation]) -> Self:
        """Pick the best of these results. It serves the package, and may change."""
        errors = [result.assessment.scores.mean.min() for result in results.values()]
        value = list(results)[first_least(np.array(errors))]
        return cls(**vars(results[value]), _parameter=parameter, _value=value, _results=results)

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
        """Tabulate the best score at each value that was searched.

        Returns
        -------
        Table
        """
        if self._summary:
            return self._summary
        tables = [result.summary() for result in self._results.values()]
        columns: dict[str, Any] = {self._parameter: list(self._results)}
        columns |= {name: [table[name][0] for table in tables] for name in list(tables[0])[1:]}
        columns["best"] = ["*" if value == self._value else "" for value in self._results]
        return Table(columns, self._heading())

    def without_rows(self, path: Any) -> Self:
        """Return a copy in which none of `results` has anything for any row either."""
        results = {value: one.without_rows(path) for value, one in self._results.items()}
        return replace(super().without_rows(path), _results=results)

    def plot_surface(self, *, ax: Axes | None = None) -> Axes:
        """Draw the score over both parameters, with the best pair marked.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
        """
        from lars_path.plots.scores import plot_surface

        values = sorted(self._results)
        results = [self._results[value] for value in values]
        ax = self._axes(ax, self._parameter, self._title())
        ax.title.set_text(f"{ax.get_title()}, {ax.get_xlabel().lower()} = {self.s_min:.4g}")
        curves, minima = [_drawn(one)[:2] for one in results], [one.s_min for one in results]
        best = values.index(self._value)
        return plot_surface(ax, values, curves, minima, best, self.score, self._score.sign)

    def _title(self) -> str:
        return f"{self._method().capitalize()}: best {self._parameter} = {self._value:g}"

    def _subject(self) -> str:
        return f"{super()._subject()}, best of {len(self._results)}"


def _lambdas_at(path: Path, s: Floats, mode: str) -> Floats:
    return (
        s if mode == "lambda" else np.array([path.record.describe(v, mode).lam for v in s], float)
    )


def _read_rule(rule: str) -> int:
    return RULES.index(read_choice(rule, "rule", RULES))


def _drawn(result: CrossValidation) -> Scores:
    """The scores to draw. A log axis has no end, so it leaves out a tail that no longer moves."""
    drawn = result.assessment.drawn
    drawn = drawn.take(np.isfinite(drawn.mean))
    if result.mode != "lambda" or not (fall := drawn.mean[0] - drawn.mean.min()):
        return drawn
    is_shown = np.abs(drawn.mean - drawn.mean[-1]) > _STILL * fall
    if drawn.mean[-1] - drawn.mean.min() > _STILL * fall or not result.interpolates:
        is_shown |= drawn.s >= (result.s_min / 3 or np.inf)
    return drawn.take(slice(np.flatnonzero(is_shown)[-1] + 2))
