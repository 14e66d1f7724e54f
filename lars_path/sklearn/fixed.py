"""Estimators at a given `alpha`."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack
from sklearn.utils.validation import check_is_fitted

from lars_path.data.design import TILE, Design, slices
from lars_path.data.moments import Moments
from lars_path.data.options import Limits, read_number
from lars_path.data.problem import Problem, prepare
from lars_path.models.elastic_net import elastic_net
from lars_path.models.ridge import ridge
from lars_path.paths.base import Path
from lars_path.paths.lars import LarsPath
from lars_path.runtime.blas import add_gram
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats
from lars_path.sklearn.base import LinearRegressor
from lars_path.sklearn.shortlist import trace_on_shortlist
from lars_path.solvers.homotopy import Rules, trace_path

_FEW_COLUMNS = 200  # The whole Gram matrix of so few costs less than choosing among them.
_MAX_CONDITION = 1e6


class Lasso(LinearRegressor):
    """The lasso, solved exactly: it minimises ``|y - b0 - X b|^2 / (2 n) + alpha * |b|_1``.

    Parameters
    ----------
    alpha : float, default 1.0
    fit_intercept : bool, default True
    positive : bool, default False
        Keep every coefficient at 0 or above.
    full_path : bool, default False
        Follow the path past `alpha` to its end, which takes longer.

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
    intercept_ : float
    path_ : Path
        The path down to `alpha`, or with `full_path` to 0. Its lambda is alpha.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        full_path: bool = False,
    ):
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.full_path = full_path

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, p) and y of shape (n,), and return the estimator."""
        alpha = read_number(self.alpha, "alpha")
        X, y, options = self._read(X, y, sample_weight)
        problem = prepare(X, y, positive=self.positive, **options)
        self.path_ = _trace_down_to(problem, 0.0 if self.full_path else alpha, 0.0, X.matrix)
        return self._take(self.path_, alpha)


def _trace_down_to(problem: Problem, l1: float, l2: float, X: Any = None) -> LarsPath:
    """The path at a fixed l2 that ends at l1. Both are in scikit-learn's units."""
    design, (spec, units) = problem.design, (problem.setup.spec, problem.setup.units)
    pulls = design.correlations if spec.positive else np.abs(design.correlations)
    end, largest = l1 * units.l1, pulls.max()
    limits = Limits(stop_ratio=min(end / largest, 1.0) if largest > 0 else 0.0)
    rules, knots = Rules("lasso", spec.positive, l2 * units.l2, limits), None
    if end and len(pulls) > _FEW_COLUMNS and type(X) is np.ndarray:
        knots = trace_on_shortlist(problem, X, rules, end)
    return LarsPath("Lasso", problem, rules, knots or trace_path(design, spec.penalty, rules))


class _WithPathOnDemand(LinearRegressor):
    """An estimator whose whole path may cost more than its fit, and so waits until it is used."""

    _path: Path | Callable[[], Path]

    @property
    def path_(self) -> Path:
        """The whole path. Its lambda is alpha."""
        check_is_fitted(self, "coef_")
        return self._whole_path()

    def _whole_path(self) -> Path:
        if not isinstance(self._path, Path):
            self._path = self._path()
        return self._path


class ElasticNet(_WithPathOnDemand):
    """The elastic net, solved exactly.

    It minimises ``|y - b0 - X b|^2 / (2 n) + alpha * (r * |b|_1 + (1 - r) * |b|^2 / 2)``.

    Parameters
    ----------
    alpha : float, default 1.0
    l1_ratio : float, default 0.5
        The share r, from 0 to 1.
    fit_intercept : bool, default True
    positive : bool, default False
        Keep every coefficient at 0 or above.

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
    intercept_ : float
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        positive: bool = False,
    ):
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.positive = positive

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, p) and y of shape (n,), and return the estimator."""
        alpha = read_number(self.alpha, "alpha")
        ratio = read_number(self.l1_ratio, "l1_ratio", at_most=1.0)
        X, y, options = self._read(X, y, sample_weight)
        options["positive"] = self.positive
        fit = partial(elastic_net, l1_ratio=ratio, progress=False)
        if not (ratio and X.schema.n_columns <= min(len(y), _FEW_COLUMNS)):
            self._path = fit(X, y, **options)
            return self._take(self._path, alpha)
        # At this size the quickest way to one model is along the straight path at its own l2.
        moments = Moments(X, y, weights=options.pop("weights"))
        self._path = partial(fit, moments, **options)
        l1, l2 = alpha * ratio, alpha * (1 - ratio)
        return self._take(_trace_down_to(prepare(moments, None, **options), l1, l2), l1)


class Ridge(_WithPathOnDemand):
    """Ridge regression: it minimises ``|y - b0 - X b|^2 + alpha * |b|^2``.

    Parameters
    ----------
    alpha : float, default 1.0
    fit_intercept : bool, default True

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
    intercept_ : float
    """

    def __init__(self, alpha: float = 1.0, *, fit_intercept: bool = True):
        self.alpha = alpha
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, p) and y of shape (n,), and return the estimator."""
        alpha = read_number(self.alpha, "alpha")
        X, y, options = self._read(X, y, sample_weight)
        kept: tuple[Any, Any]
        if len(y) > X.schema.n_columns:
            kept = Moments(X, y, weights=options.pop("weights")), None
        else:
            kept, options = deepcopy(((X, y), options))
        self._path = partial(ridge, *kept, progress=False, **options)
        design, setup = prepare(*kept, for_ridge=True, **options)
        coef = _solve_ridge(design, alpha)
        if coef is None:
            return self._take(self._whole_path(), alpha)
        self.coef_ = coef * setup.multiplier
        self.intercept_ = float(setup.response_mean - setup.centre @ self.coef_)
        return self


def _solve_ridge(design: Design, l2: float) -> Floats | None:
    """One fit by Cholesky, on the smaller of Z'Z and ZZ', or None if that would lose digits."""
    n, columns = design.n_rows, np.arange(design.n_columns)
    if design.has_observations:
        require_memory(24.0 * n * n, f"Ridge regression on {n:,} wide rows", "Use fewer rows.")
        matrix = np.zeros((n, n))
        for part in slices(len(columns), max(256, TILE // n)):
            add_gram(matrix, design.columns(columns[part]).T)
    else:
        matrix = design.gram().copy()
    matrix.flat[:: len(matrix) + 1] += l2
    norms = np.sqrt(matrix.diagonal())
    factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
    if failed or lapack.dpocon(factor / norms[:, None], 1.0, uplo="L")[0] * _MAX_CONDITION < 1:
        return None
    if design.has_observations:
        return design.correlate(lapack.dpotrs(factor, design.response, lower=True)[0][None])[0]
    return lapack.dpotrs(factor, design.correlations, lower=True)[0]
