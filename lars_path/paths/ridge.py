"""The ridge path: a smooth curve, known in closed form from lambda = 0 to infinity."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from lars_path.inputs.arrays import TILE, slices
from lars_path.inputs.options import read_choice
from lars_path.paths import criteria
from lars_path.paths.base import Path
from lars_path.paths.check import check_listed
from lars_path.paths.events import Event
from lars_path.paths.model import Fit
from lars_path.paths.prediction import Predictor
from lars_path.paths.queries import Mode, refuse_outside
from lars_path.paths.record import Estimates, Record, Wording
from lars_path.problems.records import Setup
from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats
from lars_path.solvers.ridge import Spectrum, minimise
from lars_path.solvers.ridge_leave_one_out import LeaveOneOut, Observations, leave_one_out

_GRID = 100
_MARGIN = 1e3  # This far beyond the extreme d^2, every direction is within 0.1% of its limit.


@dataclass(frozen=True, eq=False)
class RidgeRecord(Record):
    """The singular directions of Z. Here `l2` is lambda in the package's own units."""

    spectrum: Spectrum
    rows: Observations | None  # Only leave-one-out needs them.

    default_criterion = "gcv"
    wording = Wording("L2", "Effective degrees of freedom")

    @classmethod
    def of(cls, setup: Setup, spectrum: Spectrum, rows: Observations | None) -> RidgeRecord:
        """The path of a decomposed problem."""
        if np.isnan(setup.total_squares):
            spectrum = replace(spectrum, least_rss=np.nan)
        return cls("Ridge", setup, np.arange(len(setup.multiplier)), None, spectrum, rows)

    @cached_property
    def grid(self) -> Floats:
        """100 values of l2, from next to no fit down to 0."""
        least, largest = self.spectrum.span()
        return np.append(np.geomspace(largest * _MARGIN, least / _MARGIN, _GRID - 1), 0.0)

    @property
    def lambdas(self) -> Floats:
        """The grid, in the user's units."""
        return self.grid / self.setup.units.ridge

    @cached_property
    def df(self) -> Floats:
        """The trace of the hat matrix on the grid."""
        return self.spectrum.df(self.grid)

    @cached_property
    def deviance(self) -> Floats:
        """The weighted residual sum of squares on the grid."""
        return self.spectrum.rss(self.grid)

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """None, since no variable enters or leaves."""
        return ()

    def solve(self, s: Floats, mode: str) -> Estimates:
        """Shrink each direction."""
        return self.centred(self.spectrum.coefs(self.locate(s, mode)))

    def describe(self, s: float, mode: str) -> Fit:
        """Lambda, the trace and the RSS at one place."""
        l2 = self.locate(np.array([s]), mode)
        lam = s if mode == "lambda" else l2[0] / self.setup.units.ridge
        return Fit(lam, self.spectrum.df(l2)[0], self.spectrum.rss(l2)[0])

    def check(self, X: Any, y: Any) -> float:
        """Test Z'(y - Z b) = lambda v b."""

        def violations(points: slice, coefs: Floats, correlations: Floats) -> Floats:
            return correlations - np.outer(self.grid[points], self.setup.spec.penalty) * coefs

        return check_listed(self, X, y, violations)

    def closed_form(self, link: Callable[[Predictor], Floats]) -> Callable[[Floats], Floats]:
        """The predictions for some rows at any lambdas, in far less room than the path takes."""
        spectrum = self.spectrum
        # A row of weights for the null model, and one for each direction. All of V may not fit.
        weights = np.vstack([0 * spectrum.values, np.diag(spectrum.projections / spectrum.values)])
        blocks = (weights[part] for part in slices(len(weights), 1 + 8 * TILE // len(self.used)))
        fits = [link(self.predictor(self.centred(spectrum.combine(block)))) for block in blocks]
        null, parts = np.hsplit(np.hstack(fits), [1])
        return partial(_shrunk, null, parts - null, spectrum.values**2 / self.setup.units.ridge)

    def locate(self, s: Floats, mode: str) -> Floats:
        """The l2 of each query."""
        spectrum = self.spectrum
        if mode == "lambda":
            with np.errstate(over="ignore"):
                return s * self.setup.units.ridge
        if mode == "step":
            refuse_outside(s, _GRID - 1, mode)
            return np.interp(s, np.arange(_GRID), self.grid)
        if mode == "df":
            refuse_outside(s, self.df[-1], mode, "That is the rank of X.")
            if (s < len(spectrum.unpenalised)).any():
                raise ValueError(
                    f"s={s.min():g} is out of range: the unpenalised columns alone have "
                    f"{len(spectrum.unpenalised)} degrees of freedom. Ask for that or more."
                )
            return spectrum.lambdas_at_df(s)
        return spectrum.lambdas_at_fraction(
            s if mode == "fraction" else s / (self.final_norm() or 1)
        )

    # Criteria

    def gcv(self, l2: Floats) -> Floats:
        """The generalised cross-validation error."""
        spectrum, spec, n = self.spectrum, self.setup.spec, self.setup.n
        criteria.require_total_squares(self.setup, "GCV")
        is_mass = spec.convention.name == "mass"
        # At an interpolating fit this is 0 / 0, so go only as near as rounding can tell, and
        # count the spare degrees of freedom upward from there.
        l2 = np.maximum(l2, EPS**2 * spectrum.span()[0])
        least_spare = n - self.df[-1] - (spec.intercept and not is_mass)
        spare = least_spare + spectrum.shrinkage(l2).sum(axis=1)
        return (1 if is_mass else n) * spectrum.rss(l2) / np.where(spare > 0, spare, np.nan) ** 2

    def loo(self, l2: Floats) -> Floats:
        """The leave-one-out mean squared error."""
        return self._left_out.sum_of_squares(l2) / self.setup.total_weight

    def leave_one_out(self) -> LeaveOneOut:
        """Prepare the errors of single rows. This is as large as a dense X."""
        if self.rows is None:
            raise ValueError(
                "Leave-one-out needs the rows of X, which this path did not keep. "
                "Fit to the rows themselves with keep_rows=True, or use 'gcv'."
            )
        left_out = leave_one_out(self.spectrum, self.rows)
        if (alone := left_out.undetermined()).size:
            raise ValueError(
                f"Without row {self.rows.numbers[alone[0]]} (counting from 0), the intercept or "
                "an unpenalised coefficient is not determined, so that row has no leave-one-out "
                "error. Add rows, penalise the column, or use 'gcv'."
            )
        return left_out

    _left_out = cached_property(leave_one_out)

    def _curve(self, criterion: str, sigma2: float | None) -> Callable[[Floats], Floats]:
        """A criterion as a function of l2."""
        if read_choice(criterion, "criterion", ("loo", *criteria.CRITERIA)) in ("gcv", "loo"):
            criteria.refuse_variance(criterion, sigma2)
            return self.gcv if criterion == "gcv" else self.loo
        scores = self.scorer(criterion, sigma2)
        return lambda l2: scores(self.spectrum.rss(l2), self.spectrum.df(l2))

    def scores(self, criterion: str, sigma2: float | None) -> Floats:
        """A criterion on the grid."""
        return self._curve(criterion, sigma2)(self.grid)

    def choose(self, criterion: str, sigma2: float | None) -> tuple[float, str]:
        """The criterion's true optimum, over all lambdas and not the grid."""
        scorer, sign = self._curve(criterion, sigma2), -1 if criterion == "adj_r2" else 1
        best = minimise(lambda l2: sign * scorer(l2), self.spectrum)
        if best == 0 and self.spectrum.least_rss == 0 and sigma2 is None:
            finding = f"{criterion!r} is least at lambda = 0"
            finding += ", where the model interpolates the data."
            if criterion != "loo":
                raise ValueError(f"{finding} Use 'loo', or 'cp' with sigma2=, or cross_validate.")
            warnings.warn(f"{finding} It is the interpolant of least norm.", stacklevel=3)
        return best / self.setup.units.ridge, "lambda"

    # Drawing

    def norms(self) -> Floats:
        """The Euclidean norm on the grid."""
        return self.spectrum.norm(self.grid)

    def final_norm(self) -> float:
        """The norm at lambda = 0."""
        return float(self.spectrum.norm(np.zeros(1))[0])

    def sizes(self) -> Floats:
        """The effective degrees of freedom."""
        return self.df

    def extent(self) -> str:
        """It has no ends."""
        return f"every lambda, rank {self.df[-1]:.0f}"


def _shrunk(null: Floats, parts: Floats, squares: Floats, lambdas: Floats) -> Floats:
    """The null model's predictions, plus the share d^2 / (d^2 + lambda) of each direction's."""
    return null + product(parts, squares[:, None] / (squares[:, None] + lambdas))


class RidgePath(Path[RidgeRecord]):
    """Ridge regression at every lambda. See `Path` for queries.

    Here "norm" is the L2 norm of the standardised coefficients, "df" is the trace of the hat
    matrix without the intercept, and "step" counts along `lambdas`.
    """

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
        return self._evaluate(self._record.gcv, s, mode)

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
        return self._evaluate(self._record.loo, s, mode)

    def _evaluate(self, measure: Callable[[Floats], Floats], s: Any, mode: str) -> Any:
        if s is None:
            return measure(self._record.grid)
        query = self._record.read(s, mode)
        errors = measure(self._record.locate(query.s, query.mode))
        return float(errors[0]) if query.is_scalar else errors
