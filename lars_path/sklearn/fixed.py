"""Estimators at a given `alpha`."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from lars_path.data.arrays import is_sparse
from lars_path.data.dense import DenseDesign
from lars_path.data.design import PlainDesign
from lars_path.data.moments import Moments
from lars_path.data.options import Limits, read_flag, read_number
from lars_path.data.problem import Problem, Setup, prepare
from lars_path.data.sparse import SparseDesign
from lars_path.models.elastic_net import at_fixed_ratio, elastic_net
from lars_path.models.ridge import ridge, ridge_path
from lars_path.paths.base import Path
from lars_path.paths.lars import LarsPath
from lars_path.runtime.types import Floats
from lars_path.sklearn.base import LinearRegressor
from lars_path.solvers.homotopy import Rules, trace_path
from lars_path.solvers.iterative import solve_iteratively
from lars_path.solvers.ridge_decomposition import solve_by_cholesky

_FEW_COLUMNS = 100  # The whole Gram matrix of so few costs less than iterating does.
_MOST_KEPT = 2**25  # Values of a dense X that are worth copying to put off the path: 256 MiB.


class _WithPathOnDemand(LinearRegressor):
    """An estimator whose path may cost more than its fit, and so waits until it is used."""

    _path: Path | Callable[[], Path]  # A function holds its own copy of the data.

    @property
    def path_(self) -> Path:
        """The path that the model lies on. Its lambda is alpha."""
        check_is_fitted(self, "coef_")
        return self._made_path()

    def _made_path(self) -> Path:
        if not isinstance(self._path, Path):
            self._path = self._path()
        return self._path

    def _solve_net(
        self, problem: Problem, alpha: float, ratio: float, trace: Callable[[Problem], Path]
    ) -> Self:
        """Become the elastic net at `alpha`: by iterating if possible, and else from the path."""
        coef, (spec, units) = None, (problem.setup.spec, problem.setup.units)
        if alpha and problem.design.n_columns > _FEW_COLUMNS and (kept := _own_copy(problem)):
            l1, l2 = alpha * ratio * units.l1, alpha * (1 - ratio) * units.l2
            coef = solve_iteratively(kept.design, l1, l2, spec.positive)
        self._path = trace(problem) if coef is None else partial(trace, kept)
        return self._take_or_trace(coef, problem.setup, alpha)

    def _take_or_trace(self, coef: Floats | None, setup: Setup, alpha: float) -> Self:
        """Take these standardised coefficients, or if there are none the path's at `alpha`."""
        if coef is None:
            return self._take(self._made_path(), alpha)
        self.coef_ = coef * setup.multiplier
        self.intercept_ = float(setup.response_mean - setup.centre @ self.coef_)
        return self


def _own_copy(problem: Problem) -> Problem | None:
    """The problem, safe from later changes to the caller's X, unless that is too large to copy."""
    design = problem.design
    if isinstance(design, DenseDesign) and design.n_rows * design.n_columns <= _MOST_KEPT:
        sums = design.squared_norms, design.correlations
        return problem._replace(design=PlainDesign(design.columns(), design.response, sums=sums))
    return problem if isinstance(design, SparseDesign) else None


class Lasso(_WithPathOnDemand):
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
        end = 0.0 if read_flag(self.full_path, "full_path") else alpha
        return self._solve_net(problem, alpha, 1.0, partial(_trace_down_to, l1=end, l2=0.0))

    def __getstate__(self) -> Any:
        """Pickle the path, which as a rule is far smaller than the data that it waits on."""
        if hasattr(self, "coef_") and hasattr(self, "_path"):
            self._made_path()
        return super().__getstate__()


def _trace_down_to(problem: Problem, l1: float, l2: float) -> LarsPath:
    """The path at a fixed l2 that ends at l1. Both are in scikit-learn's units."""
    design, (spec, units) = problem.design, (problem.setup.spec, problem.setup.units)
    pulls = design.correlations if spec.positive else np.abs(design.correlations)
    end, largest = l1 * units.l1, pulls.max()
    limits = Limits(stop_ratio=min(end / largest, 1.0) if largest > 0 else 0.0)
    rules = Rules("lasso", spec.positive, l2 * units.l2, limits)
    return LarsPath("Lasso", problem, rules, trace_path(design, spec.penalty, rules))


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
        if not (ratio and X.schema.n_columns <= min(len(y), _FEW_COLUMNS)):
            trace = partial(at_fixed_ratio, ratio=ratio, limits=Limits(), progress=False)
            return self._solve_net(prepare(X, y, **options), alpha, ratio, trace)
        # At this size the quickest way to one model is along the straight path at its own l2.
        moments = Moments(X, y, weights=options.pop("weights"))
        self._path = partial(elastic_net, moments, l1_ratio=ratio, progress=False, **options)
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
        if is_sparse(X.matrix):
            design, setup = problem = prepare(X, y, for_ridge=True, **options)
            self._path = partial(ridge_path, problem, None, False)
            if (coef := solve_iteratively(design, 0.0, alpha, False)) is not None:
                return self._take_or_trace(coef, setup, alpha)
        kept: tuple[Any, Any]
        if len(y) > X.schema.n_columns:
            kept = Moments(X, y, weights=options.pop("weights")), None
        else:
            kept, options = deepcopy(((X, y), options))
        self._path = partial(ridge, *kept, progress=False, **options)
        design, setup = prepare(*kept, for_ridge=True, **options)
        return self._take_or_trace(solve_by_cholesky(design, alpha), setup, alpha)
