"""The ridge path: a smooth curve, known in closed form from lambda = 0 to infinity."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from lars_path.inputs.options import read_choice
from lars_path.paths.base import Path, XVar
from lars_path.paths.criteria import CRITERIA, LABELS, Criterion, score
from lars_path.paths.events import Event
from lars_path.paths.frozen import read_only
from lars_path.paths.least_squares import require_total_squares
from lars_path.paths.model import Fit, Model
from lars_path.paths.queries import Mode, read_query, refuse_outside
from lars_path.problems.prepare import prepare_again
from lars_path.problems.records import Setup
from lars_path.runtime.types import EPS, Floats
from lars_path.solvers.ridge import Spectrum, minimise
from lars_path.solvers.ridge_leave_one_out import LeaveOneOut, Observations, leave_one_out

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RidgeCriterion = Criterion | Literal["loo"]
_GRID = 100
_MARGIN = 1e3  # This far beyond the extreme d^2, every direction is within 0.1% of its limit.


class RidgePath(Path):
    """Ridge regression at every lambda. See `Path` for queries.

    Here "norm" is the L2 norm of the standardised coefficients, "df" is the trace of the hat
    matrix without the intercept, and "step" counts along `lambdas`.
    """

    _norm_name, _size_label = "L2", "Effective degrees of freedom"

    def __init__(self, setup: Setup, spectrum: Spectrum, rows: Observations | None):
        super().__init__("Ridge", setup, np.arange(len(setup.multiplier)))
        if np.isnan(setup.total_squares):
            spectrum = replace(spectrum, least_rss=np.nan)
        self._spectrum, self._rows, self._unit = spectrum, rows, setup.units.ridge
        least, largest = spectrum.span()
        self._grid = np.append(np.geomspace(largest * _MARGIN, least / _MARGIN, _GRID - 1), 0.0)

    @cached_property
    def lambdas(self) -> Floats:
        """A default grid of 100 values, from next to no fit down to 0."""
        return read_only(self._grid / self._unit)

    @cached_property
    def df(self) -> Floats:
        """The effective degrees of freedom at each of `lambdas`, without the intercept."""
        return read_only(self._spectrum.df(self._grid))

    @cached_property
    def rss(self) -> Floats:
        """The weighted residual sum of squares at each of `lambdas`."""
        return read_only(self._spectrum.rss(self._grid))

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """Empty, since no variable enters or leaves."""
        return ()

    def gcv(self, s: Any = None, mode: Mode = "lambda") -> Any:
        """Return the generalised cross-validation error, n RSS / (n - df - 1)^2.

        With ``convention="mass"`` it is that of lm.ridge, RSS / (n - df)^2.

        Parameters
        ----------
        s : float or sequence of float, optional
            By default, each of `lambdas`.
        mode : {"lambda", "df", "fraction", "norm", "step"}

        Returns
        -------
        float, or ndarray of shape (len(s),)
        """
        return self._evaluate(self._gcv, s, mode)

    def loo(self, s: Any = None, mode: Mode = "lambda") -> Any:
        """Return the exact leave-one-out mean squared error.

        Each row is left out with all its weight, and the coefficients and intercept are fitted
        again. The scales of the columns and the penalty stay those of all the rows.

        Parameters
        ----------
        s : float or sequence of float, optional
            By default, each of `lambdas`.
        mode : {"lambda", "df", "fraction", "norm", "step"}

        Returns
        -------
        float, or ndarray of shape (len(s),)
        """
        return self._evaluate(self._loo, s, mode)

    def best(self, criterion: RidgeCriterion = "gcv", *, sigma2: float | None = None) -> Model:
        """Return the model at the criterion's true optimum, over all lambdas and not a grid.

        Parameters
        ----------
        criterion : {"gcv", "loo", "cp", "aic", "bic", "adj_r2"}
            The first two need no estimate of the noise, and so serve wide data too.
        sigma2 : float, optional
            The noise variance, for "cp", "aic" and "bic".

        Returns
        -------
        Model
        """
        return self.at(self._optimum(criterion, sigma2) / self._unit, "lambda")

    def plot_criterion(
        self,
        criterion: RidgeCriterion = "gcv",
        xvar: XVar | None = None,
        *,
        sigma2: float | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw a criterion of `best`, with its optimum marked. See `Path.plot_criterion`."""
        from lars_path.plots.criterion import plot_criterion

        best, xvar_name = self._optimum(criterion, sigma2), self._read_xvar(xvar)
        l2 = np.union1d(self._grid, best)[::-1]
        return plot_criterion(
            self._axis(l2, xvar_name), self._scorer(criterion, sigma2)(l2),
            ylabel=LABELS.get(criterion, "Leave-one-out mean squared error"),
            best=self._axis(np.array([best]), xvar_name)[0], sizes=self._spectrum.df(l2), ax=ax,
            **self._axis_style(xvar_name),
        )  # fmt: skip

    def _check(self, X: Any, y: Any) -> float:
        """Recompute Z'(y - Z b) = lambda v b from the data, at each of `lambdas`."""
        problem = prepare_again(X, y, self._setup.spec)
        loss = problem.loss
        coefs, fault = self._restate(self._listed(), problem)
        gradients = loss.design.correlate(loss.residuals(coefs, self._used))
        gradients -= np.outer(self._grid, self._setup.spec.penalty) * coefs
        return float(max(np.abs(gradients).max(), fault) / (np.abs(loss.correlations).max() or 1))

    # Queries. `l2` is lambda in the package's own units.

    def _solve(self, s: Floats, mode: str) -> Floats:
        return self._spectrum.coefs(self._locate(s, mode))

    def _describe(self, s: float, mode: str) -> Fit:
        l2 = self._locate(np.array([s]), mode)
        lam = s if mode == "lambda" else l2[0] / self._unit
        return Fit(lam, self._spectrum.df(l2)[0], self._spectrum.rss(l2)[0])

    def _locate(self, s: Floats, mode: str) -> Floats:
        spectrum = self._spectrum
        if mode == "lambda":
            with np.errstate(over="ignore"):
                return s * self._unit
        if mode == "step":
            refuse_outside(s, _GRID - 1, mode)
            return np.interp(s, np.arange(_GRID), self._grid)
        if mode == "df":
            refuse_outside(s, self.df[-1], mode, "That is the rank of X.")
            if (s < len(spectrum.unpenalised)).any():
                raise ValueError(
                    f"s={s.min():g} is out of range: the unpenalised columns alone have "
                    f"{len(spectrum.unpenalised)} degrees of freedom. Ask for that or more."
                )
            return spectrum.lambdas_at_df(s)
        return spectrum.lambdas_at_fraction(s if mode == "fraction" else s / self._final_norm())

    def _final_norm(self) -> float:
        return float(self._spectrum.norm(np.zeros(1))[0]) or 1.0

    def _evaluate(self, measure: Callable[[Floats], Floats], s: Any, mode: str) -> Any:
        if s is None:
            return measure(self._grid)
        values, is_scalar = read_query(s, mode)
        errors = measure(self._locate(values, mode))
        return float(errors[0]) if is_scalar else errors

    # Criteria

    def _gcv(self, l2: Floats) -> Floats:
        spectrum, spec, n = self._spectrum, self._setup.spec, self._setup.total_weight
        require_total_squares(self._setup, "GCV")
        is_mass = spec.convention.name == "mass"
        # At an interpolating fit this is 0 / 0, so go only as near as rounding can tell, and
        # count the spare degrees of freedom upward from there.
        l2 = np.maximum(l2, EPS**2 * spectrum.span()[0])
        least_spare = n - self.df[-1] - (spec.intercept and not is_mass)
        spare = least_spare + spectrum.shrinkage(l2).sum(axis=1)
        return (1 if is_mass else n) * spectrum.rss(l2) / np.where(spare > 0, spare, np.nan) ** 2

    def _loo(self, l2: Floats) -> Floats:
        return self._left_out.sum_of_squares(l2) / self._setup.total_weight

    @cached_property
    def _left_out(self) -> LeaveOneOut:
        if self._rows is None:
            raise ValueError(
                "Leave-one-out needs the rows of X, which this path did not keep. "
                "Fit to the rows themselves with keep_rows=True, or use 'gcv'."
            )
        left_out = leave_one_out(self._spectrum, self._rows)
        if (alone := left_out.undetermined()).size:
            raise ValueError(
                f"Without row {self._rows.numbers[alone[0]]} (counting from 0), the intercept or "
                "an unpenalised coefficient is not determined, so that row has no leave-one-out "
                "error. Add rows, penalise the column, or use 'gcv'."
            )
        return left_out

    def _scorer(self, criterion: str, sigma2: float | None) -> Callable[[Floats], Floats]:
        read_choice(criterion, "criterion", ("loo", *CRITERIA))
        if criterion in ("gcv", "loo"):
            if sigma2 is not None:
                raise ValueError(f"{criterion!r} does not use sigma2=. Use 'cp', 'aic' or 'bic'.")
            return self._gcv if criterion == "gcv" else self._loo
        noise, spectrum = self._variance_for(criterion, sigma2), self._spectrum
        return lambda l2: score(criterion, spectrum.rss(l2), spectrum.df(l2), self._setup, noise)

    def _optimum(self, criterion: str, sigma2: float | None) -> float:
        scorer, sign = self._scorer(criterion, sigma2), -1 if criterion == "adj_r2" else 1
        best = minimise(lambda l2: sign * scorer(l2), self._spectrum)
        if best == 0 and self._spectrum.least_rss == 0 and sigma2 is None:
            finding = (
                f"{criterion!r} is least at lambda = 0, where the model interpolates the data."
            )
            if criterion != "loo":
                raise ValueError(f"{finding} Use 'loo', or 'cp' with sigma2=, or cross_validate.")
            warnings.warn(f"{finding} It is the interpolant of least norm.", stacklevel=3)
        return best

    # Drawing

    def _default_xvar(self) -> str:
        return "log_lambda"

    def _sizes(self) -> Floats:
        return self.df

    def _listed_axis(self, xvar: str) -> Floats:
        return self._axis(self._grid, xvar)

    def _axis(self, l2: Floats, xvar: str) -> Floats:
        if xvar == "step":
            return np.interp(l2, self._grid[::-1], np.arange(_GRID)[::-1])
        if xvar in ("norm", "fraction"):
            return self._spectrum.norm(l2) / (self._final_norm() if xvar == "fraction" else 1)
        return self._spectrum.df(l2) if xvar == "df" else l2 / self._unit

    def _extent(self) -> str:
        return f"every lambda, rank {self.df[-1]:.0f}"
