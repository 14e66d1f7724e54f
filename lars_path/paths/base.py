"""The interface that every path shares."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import numpy as np

from lars_path.inputs.options import read_choice, read_number
from lars_path.inputs.prediction import multiply, predict_rows
from lars_path.paths.criteria import CRITERIA, LABELS, Criterion, best_of, score
from lars_path.paths.events import Event, support_events
from lars_path.paths.frozen import Frozen, read_only
from lars_path.paths.least_squares import require_total_squares
from lars_path.paths.model import Fit, Model
from lars_path.paths.queries import Mode, read_query
from lars_path.paths.table import Table
from lars_path.problems.records import Problem, Setup
from lars_path.runtime.blas import product
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats, Indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

XVar = Literal["fraction", "norm", "lambda", "log_lambda", "step", "df"]
# A sum of squares this far below y's may be the rounding of an ill-conditioned exact fit.
_EXACT_FIT = 1e-18


class Profile(NamedTuple):
    """Points along a path, ready to draw."""

    x: Floats
    coefs: Floats  # Standardised, for the used columns.
    sizes: Floats
    knots: Floats | None


class Path(Frozen, ABC):
    """A regularisation path: immutable, picklable, and exact wherever it is queried.

    Every query takes `s`, a number or a sequence, and a `mode` that says what `s` is:

    - ``"fraction"``: the penalty's norm as a share of its value at the end of the path;
    - ``"lambda"``: the penalty;
    - ``"norm"``: the penalty's norm, as in the constraint form;
    - ``"step"``: the number of knots passed, from 0, which may be fractional;
    - ``"df"``: the first model with that many degrees of freedom.
    """

    # A subclass works in standardised coefficients, of only the columns `_used` that are ever
    # non-zero, and in the user's units of lambda. Its *listed points* are its knots or its grid.
    _norm_name, _size_label = "L1", "Active variables"
    _partial_modes = "'lambda', 'norm' or 'step'"  # Those that need no end of the path.

    def __init__(self, title: str, setup: Setup, used: Indices, stop_reason: str | None = None):
        self._title, self._setup, self._used, self._stop_reason = title, setup, used, stop_reason

    @property
    @abstractmethod
    def lambdas(self) -> Floats:
        """The penalty at each knot, or at each point of a curved path's default grid."""

    @property
    @abstractmethod
    def df(self) -> Floats:
        """The degrees of freedom at each of `lambdas`, without the intercept."""

    @property
    @abstractmethod
    def rss(self) -> Floats:
        """The weighted residual sum of squares at each of `lambdas`."""

    @abstractmethod
    def _check(self, X: Any, y: Any) -> float:
        """The worst relative violation of the optimality conditions on this data."""

    @abstractmethod
    def _solve(self, s: Floats, mode: str) -> Floats:
        """The standardised coefficients, of shape (len(s), len(_used))."""

    @abstractmethod
    def _describe(self, s: float, mode: str) -> Fit:
        """Lambda, the degrees of freedom and the residual sum of squares at `s`."""

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the variables. Those of an array are x0, x1, and so on."""
        return self._setup.spec.schema.names

    @property
    def stop_reason(self) -> str | None:
        """The option that ended the path early, such as "max_steps", or None."""
        return self._stop_reason

    @property
    def complete(self) -> bool:
        """Whether the path runs to its end."""
        return self.stop_reason is None

    @cached_property
    def coefs(self) -> Floats:
        """The coefficients at each of `lambdas`, in the units of X, with shape (knots, p)."""
        return read_only(self._in_user_units(self._listed()))

    @cached_property
    def r2(self) -> Floats:
        """The share of the variation of y that is explained at each of `lambdas`."""
        total = self._setup.total_squares
        return read_only(1 - self.rss / total if total else np.zeros(len(self.rss)))

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """What enters and leaves at each knot where the active set changes."""
        return support_events(self._supports(), self.lambdas, self._used_names())

    def coef(self, s: Any, mode: Mode = "fraction") -> Floats:
        """Return the coefficients at `s`, in the units of X.

        Parameters
        ----------
        s : float or sequence of float
        mode : {"fraction", "lambda", "norm", "step", "df"}

        Returns
        -------
        ndarray of shape (p,) for a scalar `s`, and (len(s), p) for a sequence
        """
        values, is_scalar = read_query(s, mode)
        coefs = self._coefs_at(values, mode)
        return coefs[0] if is_scalar else coefs

    def intercept(self, s: Any, mode: Mode = "fraction") -> Any:
        """Return the intercept at `s`.

        Parameters
        ----------
        s : float or sequence of float
        mode : {"fraction", "lambda", "norm", "step", "df"}

        Returns
        -------
        float, or ndarray of shape (len(s),)
        """
        values, is_scalar = read_query(s, mode)
        intercepts = self._intercepts(self._solve(values, mode))
        return float(intercepts[0]) if is_scalar else intercepts

    def predict(self, X: Any, s: Any, mode: Mode = "fraction") -> Floats:
        """Predict the response at `s`.

        Parameters
        ----------
        X : array or frame
            New rows, or a single row. A frame's columns are matched by name.
        s : float or sequence of float
        mode : {"fraction", "lambda", "norm", "step", "df"}

        Returns
        -------
        ndarray of shape (n,) for a scalar `s`, and (n, len(s)) for a sequence
        """
        values, is_scalar = read_query(s, mode)
        standardised, setup = self._solve(values, mode), self._setup
        coefs, intercepts = (
            standardised * setup.multiplier[self._used],
            self._intercepts(standardised),
        )
        if is_scalar:
            coefs, intercepts = coefs[0], intercepts[0]
        return predict_rows(X, setup.spec.schema, self._used, coefs.T, intercepts)

    def at(self, s: float, mode: Mode = "fraction") -> Model:
        """Return the model at `s`, which prints as a named table.

        Parameters
        ----------
        s : float
        mode : {"fraction", "lambda", "norm", "step", "df"}

        Returns
        -------
        Model
        """
        values, is_scalar = read_query(s, mode)
        if not is_scalar:
            raise TypeError("at() gives one model, so s must be one number. Use coef() for many.")
        return self._model(self._solve(values, mode), self._describe(values[0], mode))

    def best(self, criterion: Criterion = "cp", *, sigma2: float | None = None) -> Model:
        """Return the model that a criterion picks.

        Parameters
        ----------
        criterion : {"cp", "aic", "bic", "adj_r2", "gcv"}
        sigma2 : float, optional
            The noise variance, for "cp", "aic" and "bic". By default it is estimated from the
            end of the path, which needs more observations than variables.

        Returns
        -------
        Model
        """
        return self.at(best_of(criterion, self._scores(criterion, sigma2)), "step")

    def summary(self, *, sigma2: float | None = None) -> Table:
        """Tabulate each step, with the Df, RSS and Cp of R's summary.

        Parameters
        ----------
        sigma2 : float, optional
            The noise variance for Cp, which is NaN if there is none and none can be estimated.

        Returns
        -------
        Table
            Its Df counts the intercept.
        """
        count = len(self.rss)
        noise = self._noise_variance() if sigma2 is None else _read_variance(sigma2)
        columns: dict[str, Any] = {
            "step": np.arange(count),
            "lambda": self.lambdas,
            "Df": self._parameters() + int(self._setup.spec.intercept),
            "RSS": self.rss,
            "Cp": score("cp", self.rss, self._parameters(), self._setup, noise or np.nan),
        }
        if np.isnan(self.lambdas).all():
            del columns["lambda"]
        if changes := self._changes():
            columns["then"] = [changes.get(k, "") for k in range(count)]
        return Table(columns, self._heading())

    def check(self, X: Any = None, y: Any = None) -> float:
        """Recompute the optimality conditions from the data, at each of `lambdas`.

        A piecewise-linear path is also checked between its knots.

        Parameters
        ----------
        X, y
            The data that the path was fitted to. For a signal, ``check(y)`` will do, and for a
            trend filter also ``check(x, y)``.

        Returns
        -------
        float
            The worst violation, relative to the largest lambda, or to the largest correlation
            with y for ridge and for least-squares fits. Rounding gives about 1e-14.
        """
        return self._check(X, y)

    def plot(self, xvar: XVar | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the standardised coefficients along the path.

        Parameters
        ----------
        xvar : {"fraction", "norm", "lambda", "log_lambda", "step", "df"}, optional
            The horizontal axis. For the lasso the default is the L1 ratio, "fraction", or
            "norm" if the path was stopped early.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
        """
        from lars_path.plots.profiles import plot_profiles

        xvar_name = self._read_xvar(xvar)
        x, coefs, sizes, knots = self._profile(xvar_name)
        ylabel = "Standardised coefficient" if self._setup.spec.standardize else "Coefficient"
        return plot_profiles(
            x, coefs, self._used_names(), ylabel=ylabel, sizes=sizes, knots=knots,
            title=self._title, ax=ax, **self._axis_style(xvar_name),
        )  # fmt: skip

    def plot_criterion(
        self,
        criterion: Criterion = "cp",
        xvar: XVar | None = None,
        *,
        sigma2: float | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw a criterion along the path, with its choice marked.

        Parameters
        ----------
        criterion, sigma2
            As for `best`.
        xvar, ax
            As for `plot`.

        Returns
        -------
        matplotlib Axes
        """
        from lars_path.plots.criterion import plot_criterion

        scores, xvar_name = self._scores(criterion, sigma2), self._read_xvar(xvar)
        x = self._listed_axis(xvar_name)
        return plot_criterion(
            x, scores, ylabel=LABELS[criterion], best=x[best_of(criterion, scores)],
            sizes=self._sizes(), ax=ax, **self._axis_style(xvar_name),
        )  # fmt: skip

    def __repr__(self) -> str:
        ending = "complete" if self.complete else f"stopped by {self.stop_reason}"
        return f"<{self._heading()}: {self._extent()}, {ending}>"

    # What a subclass may refine

    def _listed(self) -> Floats:
        """The standardised coefficients at the listed points."""
        return self._solve(np.arange(len(self.lambdas), dtype=float), "step")

    def _coefs_at(self, s: Floats, mode: str) -> Floats:
        """The coefficients of all the columns, in the units of X."""
        return self._in_user_units(self._solve(s, mode))

    def _supports(self) -> np.ndarray:
        """Row 0: the used columns active at the start. Row k: those active after point k - 1."""
        return self._listed() != 0

    def _sizes(self) -> Floats:
        """The size of the model at each listed point, for the top axis."""
        return np.count_nonzero(self._listed(), axis=1)

    def _norms(self, coefs: Floats) -> Floats:
        """The penalty's norm of each row of standardised coefficients."""
        return np.einsum("kj,j->k", np.abs(coefs), self._setup.spec.penalty[self._used])

    def _parameters(self) -> Floats:
        """The degrees of freedom that the criteria charge at each listed point."""
        return self.df

    def _noise_variance(self) -> float | None:
        """The residual variance at the end of the path, or None if that leaves no estimate."""
        return self._variance_left(self._parameters()[-1], self.rss[-1]) if self.complete else None

    def _changes(self) -> dict[int, str]:
        """What happens after each listed point, as text."""
        return {event.step: event.changes for event in self.events}

    def _default_xvar(self) -> str:
        return "fraction" if self.complete else "norm"

    def _profile(self, xvar: str) -> Profile:
        """The points to draw. By default they are the listed ones, joined without marks."""
        x = self._listed_axis(xvar)
        shown = np.isfinite(x) & ((x > 0) | (xvar != "log_lambda"))
        return Profile(x[shown], self._listed()[shown], self._sizes()[shown], None)

    def _extent(self) -> str:
        first, last = self.lambdas[[0, -1]]
        return f"lambda from {first:.4g} to {last:.4g}"

    # Shared steps

    def _heading(self) -> str:
        n, p = self._setup.total_weight, len(self._setup.multiplier)
        convention = self._setup.spec.convention.name
        units = "" if convention == "lars" else f" in {convention}'s units"
        return f"{self._title} path{units}, n = {n:,.10g}, p = {p:,}"

    def _used_names(self) -> list[str]:
        return [self._setup.spec.schema.name(j) for j in self._used]

    def _in_user_units(self, standardised: Floats) -> Floats:
        count, p = len(standardised), len(self._setup.multiplier)
        scaled = standardised * self._setup.multiplier[self._used]
        if len(self._used) == p:
            return scaled
        require_memory(
            8.0 * count * p, f"{count:,} x {p:,} coefficients", "Ask for fewer values at a time."
        )
        coefs = np.zeros((count, p))
        coefs[:, self._used] = scaled
        return coefs

    def _intercepts(self, standardised: Floats) -> Floats:
        setup, used = self._setup, self._used
        centres = setup.centre[used] * setup.multiplier[used]
        return setup.response_mean - product(standardised, centres)

    def _predict(self, matrix: Any, standardised: Floats) -> Floats:
        coefs = standardised * self._setup.multiplier[self._used]
        return multiply(matrix, self._used, coefs.T) + self._intercepts(standardised)

    def _model(self, standardised: Floats, fit: Fit) -> Model:
        """The model whose coefficients are the one row of `standardised`."""
        coef, intercept = self._in_user_units(standardised)[0], self._intercepts(standardised)[0]
        return Model(self._title, self._setup.spec.schema, coef, intercept, fit)

    def _restate(self, standardised: Floats, problem: Problem) -> tuple[Floats, float]:
        """For `check`: these coefficients on another problem's scale, and the intercept's fault.

        The fault is the largest correlation of a residual with the constant of unit norm.
        """
        then, now, used = self._setup, problem.setup, self._used
        coefs = standardised * then.multiplier[used]
        means = now.response_mean - then.response_mean - coefs @ (now.centre - then.centre)[used]
        restated = coefs / np.where(now.multiplier > 0, now.multiplier, np.inf)[used]
        return restated, float(np.abs(means).max() * np.sqrt(now.total_weight))

    def _scores(self, criterion: str, sigma2: float | None) -> Floats:
        noise = self._variance_for(criterion, sigma2)
        return score(criterion, self.rss, self._parameters(), self._setup, noise)

    def _variance_for(self, criterion: str, sigma2: float | None) -> float | None:
        """The variance to score with. Refuses where a criterion would favour interpolation."""
        read_choice(criterion, "criterion", CRITERIA)
        require_total_squares(self._setup, repr(criterion))
        if sigma2 is not None:
            if criterion in ("adj_r2", "gcv"):
                raise ValueError(f"{criterion!r} does not use sigma2=. Use 'cp', 'aic' or 'bic'.")
            return _read_variance(sigma2)
        noise = self._noise_variance() if self._setup.total_squares else 1.0
        if noise is None:
            cause = "fits the data exactly" if self.complete else f"was cut by {self.stop_reason}"
            raise ValueError(
                f"The end of this path {cause}, so it gives no estimate of the noise for "
                f"{criterion!r}. Pass sigma2= with 'cp', 'aic' or 'bic', or use cross_validate."
            )
        return noise if criterion == "cp" else None

    def _variance_left(self, df: float, rss: float) -> float | None:
        spare = self._setup.total_weight - self._setup.spec.intercept - df
        is_exact = spare < 0.5 or rss <= _EXACT_FIT * self._setup.total_squares
        return None if is_exact else float(rss / spare)

    def _require_complete(self, purpose: str) -> None:
        if not self.complete:
            raise ValueError(
                f"{purpose} needs the end of the path, but {self.stop_reason} stopped it early. "
                f"Fit again without {self.stop_reason}=, or use {self._partial_modes}."
            )

    def _read_xvar(self, xvar: str | None) -> str:
        return self._default_xvar() if xvar is None else read_choice(xvar, "xvar", get_args(XVar))

    def _listed_axis(self, xvar: str) -> Floats:
        if xvar in ("lambda", "log_lambda"):
            return self.lambdas
        if xvar in ("df", "step"):
            return self.df if xvar == "df" else np.arange(len(self.df), dtype=float)
        norms = self._norms(self._listed())
        if xvar == "fraction":
            self._require_complete("xvar='fraction'")
            return norms / (norms[-1] or 1.0)
        return norms

    def _axis_style(self, xvar: str) -> dict[str, Any]:
        name = self._norm_name
        labels = {"fraction": f"{name} ratio", "norm": f"{name} norm", "df": "Degrees of freedom"}
        is_lambda = xvar.endswith("lambda")
        xlabel = "Lambda" if is_lambda else labels.get(xvar, "Step")
        scale = {"log_x": xvar == "log_lambda", "reverse_x": is_lambda}
        return {"xlabel": xlabel, "size_label": self._size_label, **scale}


def _read_variance(sigma2: Any) -> float:
    if read_number(sigma2, "sigma2") == 0:
        raise ValueError("sigma2=0 is out of range. The noise variance must be above 0.")
    return float(sigma2)
