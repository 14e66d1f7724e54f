"""Estimators at a given `alpha`."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from lars_path.designs.moments import Moments
from lars_path.designs.sparse import by_columns
from lars_path.designs.standardise import weigh_rows
from lars_path.inputs.arrays import is_sparse
from lars_path.inputs.features import Coded
from lars_path.inputs.options import Limits, read_flag, read_number
from lars_path.inputs.vectors import read_vector, read_weights
from lars_path.models.elastic_net import at_fixed_ratio, elastic_net
from lars_path.models.ridge import ridge, ridge_path
from lars_path.paths.base import Path
from lars_path.paths.lars import LarsRecord
from lars_path.problems.prepare import prepare
from lars_path.problems.records import Problem, Setup
from lars_path.runtime.types import Floats
from lars_path.sklearn.base import LinearRegressor
from lars_path.sklearn.kept import is_worth_keeping, own_copy, shared_sparse
from lars_path.solvers.homotopy import Rules, trace_path
from lars_path.solvers.iterative import solve_dual, solve_iteratively
from lars_path.solvers.ridge_single import solve_ridge

_SMALL = 2**23  # Values of X.


class _AtOneAlpha(LinearRegressor):
    """An estimator whose path may cost more than its fit, and so waits until it is used."""

    _path: Path | Callable[[], Path]  # A function holds its own copy of the data.

    @property
    def path_(self) -> Path:
        """The path that the model lies on. Its lambda is alpha."""
        check_is_fitted(self, "coef_")
        return self._traced()

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Any:
        for name in ("_path", "coef_"):  # An earlier fit's copy of X need not outlast it.
            self.__dict__.pop(name, None)
        return super()._read(X, y, sample_weight)

    def _traced(self) -> Path:
        if not isinstance(self._path, Path):
            self._path = self._path()
        return self._path

    def _fit_net(
        self, problem: Problem, alpha: float, ratio: float, trace: Callable[[Problem], Path]
    ) -> Self:
        """Become the elastic net at `alpha`: by iterating if that suits, and else from the path."""
        design, _, setup = problem
        l1, l2 = alpha * ratio * setup.units.l1, alpha * (1 - ratio) * setup.units.l2
        if l1 and not _prefers_gram(design.n_rows, design.n_columns) and is_worth_keeping(design):
            with suppress(MemoryError):  # The path needs no copy.
                # Products are quicker on a copy, but a large one waits for the solver's to go.
                kept = own_copy(problem) if design.n_rows * design.n_columns <= _SMALL else None
                coef = solve_iteratively((kept or problem).loss, l1, l2, setup.spec.positive)
                if coef is not None:
                    self._path = partial(trace, kept or own_copy(problem))
                    return self._adopt(coef, setup)
        self._path = trace(problem)
        return self._take(self._path, alpha)

    def _adopt(self, standardised: Floats, setup: Setup) -> Self:
        self.coef_ = standardised * setup.multiplier
        self.intercept_ = float(setup.response_mean - setup.centre @ self.coef_)
        return self


def _prefers_gram(n: int, p: int) -> bool:
    """Whether the cross-products of all the columns cost less than iterating does."""
    return p <= (200 if n * p > _SMALL else min(n, 100))


class Lasso(_AtOneAlpha):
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
        return self._fit_net(problem, alpha, 1.0, partial(_trace_down_to, l1=end, l2=0.0))

    def __getstate__(self) -> Any:
        """Pickle the path, which as a rule is far smaller than the data that it waits on."""
        if hasattr(self, "_path"):
            self._traced()
        return super().__getstate__()


def _trace_down_to(problem: Problem, l1: float, l2: float) -> Path:
    """The path at a fixed l2 that ends at l1. Both are in scikit-learn's units."""
    loss, (spec, units) = problem.loss, (problem.setup.spec, problem.setup.units)
    pulls = loss.correlations if spec.positive else np.abs(loss.correlations)
    end, largest = l1 * units.l1, pulls.max()
    limits = Limits(stop_ratio=min(end / largest, 1.0) if largest > 0 else 0.0)
    rules = Rules("lasso", spec.positive, l2 * units.l2, limits)
    return Path(LarsRecord.of("Lasso", problem, rules, trace_path(loss, spec.penalty, rules)))


class ElasticNet(_AtOneAlpha):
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
        if not (ratio and _prefers_gram(*X.matrix.shape)):
            trace = partial(at_fixed_ratio, ratio=ratio, limits=Limits(), progress=False)
            return self._fit_net(prepare(X, y, **options), alpha, ratio, trace)
        # At this size the quickest way to one model is along the straight path at its own l2.
        moments = Moments(X, y, weights=options.pop("weights"))
        self._path = partial(elastic_net, moments, l1_ratio=ratio, progress=False, **options)
        l1, l2 = alpha * ratio, alpha * (1 - ratio)
        return self._take(_trace_down_to(prepare(moments, None, **options), l1, l2), l1)


class Ridge(_AtOneAlpha):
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
        n, p = X.matrix.shape
        if alpha and n < p and is_sparse(X.matrix) and self._fit_by_rows(X, y, options, alpha):
            return self
        if n > 4 * p and (_prefers_gram(n, p) or not is_sparse(X.matrix)):
            moments = Moments(X, y, weights=options.pop("weights"))
            problem = prepare(moments, None, for_ridge=True, **options)
        else:
            problem = own_copy(prepare(X, y, for_ridge=True, **options))
        keep_rows = problem.design.has_observations
        self._path = partial(ridge_path, problem, keep_rows, progress=False)
        if (coef := solve_ridge(problem.loss, alpha)) is None:
            return self._take(self._traced(), alpha)
        return self._adopt(coef, problem.setup)

    def _fit_by_rows(self, X: Coded, y: Any, options: dict[str, Any], alpha: float) -> bool:
        """Try the dual problem, which needs nothing of the columns that `prepare` would make."""
        transposed, n = shared_sparse(by_columns(X.matrix.T)), X.matrix.shape[0]
        y, weights = read_vector(y, "y", n), read_weights(options["weights"], n)
        intercept = options["intercept"]
        fit = solve_dual(transposed, weigh_rows(y, weights, intercept), intercept, alpha)
        if fit is not None:
            self.coef_, self.intercept_ = fit
            kept: dict[str, Any] = options | {"weights": copy(weights), "progress": False}
            self._path = partial(ridge, X._replace(matrix=transposed.T), y.copy(), **kept)
        return fit is not None
