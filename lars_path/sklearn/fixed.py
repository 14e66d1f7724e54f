"""Least-squares estimators at a given `alpha`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from lars_path.inputs.options import read_flag, read_number
from lars_path.models.one_lambda import elastic_net_at, lasso_at, ridge_at
from lars_path.sklearn.base import LinearRegressor, with_rows_at_hand


@dataclass(eq=False, repr=False)
class Lasso(LinearRegressor):
    """The lasso, solved exactly: it minimises ``|y - b0 - X b|^2 / (2 n) + alpha * |b|_1``.

    Parameters
    ----------
    alpha : float, default 1.0
    fit_intercept : bool, default True
    categorical : sequence of names or positions, or "text", optional
        Columns to code as indicators, besides those of a categorical dtype.
    unknown : {"error", "ignore"}, default "error"
        Whether a level that the fit never saw is refused in a prediction, or contributes 0.
    keep_rows : bool, optional
        Whether to keep the training rows where `path_` needs them. By default they are kept in
        memory, and left out of a pickle.
    positive : bool, default False
        Keep every coefficient at 0 or above.
    full_path : bool, default False
        Follow the path past `alpha` to its end, which takes longer.

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
    intercept_ : float
    coef_names_ : ndarray of str
        What each coefficient belongs to, such as "age" or "colour[red]".
    path_ : Path
        The path down to `alpha`, or with `full_path` to 0. Its lambda is alpha.
    """

    alpha: float = 1.0
    _: KW_ONLY
    positive: bool = False
    full_path: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, p) and y of shape (n,), and return the estimator."""
        alpha = read_number(self.alpha, "alpha")
        end = 0.0 if read_flag(self.full_path, "full_path") else alpha
        X, y, options = self._read(X, y, sample_weight)
        return self._take(lasso_at(X, y, alpha, end, positive=self.positive, **options))


@dataclass(eq=False, repr=False)
class ElasticNet(LinearRegressor):
    """The elastic net, solved exactly.

    It minimises ``|y - b0 - X b|^2 / (2 n) + alpha * (r * |b|_1 + (1 - r) * |b|^2 / 2)``.

    Parameters
    ----------
    alpha : float, default 1.0
    l1_ratio : float, default 0.5
        The share r, from 0 to 1.
    fit_intercept, categorical, unknown, keep_rows
        As for `Lasso`.
    positive : bool, default False
        Keep every coefficient at 0 or above.

    Attributes
    ----------
    coef_, intercept_, coef_names_
        As for `Lasso`.
    path_ : Path
        The path of every alpha.
    """

    alpha: float = 1.0
    _: KW_ONLY
    l1_ratio: float = 0.5
    positive: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, p) and y of shape (n,), and return the estimator."""
        alpha = read_number(self.alpha, "alpha")
        ratio = read_number(self.l1_ratio, "l1_ratio", at_most=1.0)
        data = self._read(X, y, sample_weight)
        X, y, options = data if alpha and ratio else with_rows_at_hand(data)
        return self._take(elastic_net_at(X, y, alpha, ratio, positive=self.positive, **options))


@dataclass(eq=False, repr=False)
class Ridge(LinearRegressor):
    """Ridge regression: it minimises ``|y - b0 - X b|^2 + alpha * |b|^2``.

    Parameters
    ----------
    alpha : float, default 1.0
    fit_intercept, categorical, unknown, keep_rows
        As for `Lasso`.

    Attributes
    ----------
    coef_, intercept_, coef_names_
        As for `Lasso`.
    path_ : Path
        The path of every alpha.
    """

    alpha: float = 1.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, p) and y of shape (n,), and return the estimator."""
        alpha = read_number(self.alpha, "alpha")
        X, y, options = self._read(X, y, sample_weight)
        return self._take(ridge_at(X, y, alpha, **options))
