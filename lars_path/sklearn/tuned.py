"""Estimators that choose `alpha`: by cross-validation, or by an information criterion."""

from collections.abc import Callable
from typing import Any, Self

from sklearn.model_selection import check_cv

from lars_path.inputs.options import read_choice, read_jobs, read_number
from lars_path.models.elastic_net import elastic_net
from lars_path.models.lasso import lasso
from lars_path.models.ridge import ridge
from lars_path.paths.base import Path
from lars_path.paths.criteria import score
from lars_path.runtime.types import Floats
from lars_path.selection.cross_validation import Plan, read_places, run
from lars_path.selection.result import RULES, CrossValidation, Rule, Search
from lars_path.selection.ridge import leave_one_out_of_ridge
from lars_path.selection.sample import read_sample
from lars_path.selection.splits import Request
from lars_path.sklearn.base import LinearRegressor


class _CrossValidated(LinearRegressor):
    """An estimator that takes its model from a `CrossValidation`."""

    alphas: Any
    cv: Any
    rule: Rule
    n_jobs: int | None

    def _cross_validate(
        self, fit: Callable[..., Path], data: Any, groups: Any, aligned: bool = True, **more: Any
    ) -> CrossValidation:
        X, y, options = data
        plan = Plan("lambda", self._read_alphas(), read_jobs(self.n_jobs, False), aligned)
        sample = read_sample(X, y, Request(check_cv(self.cv), None, groups), options)
        return run(fit, sample, plan, options | more)

    def _read_alphas(self) -> Floats | None:
        read_choice(self.rule, "rule", RULES)
        return read_places(self.alphas, "lambda", "alphas")

    def _choose(self, result: CrossValidation) -> Self:
        self.cv_result_, self.path_, self.alphas_ = result, result.path, result.lambdas.copy()
        self.alpha_ = result.lambda_min if self.rule == "min" else result.lambda_1se
        return self._take(self.path_, self.alpha_)


class LassoCV(_CrossValidated):
    """The lasso at the exact `alpha` that cross-validation picks.

    Parameters
    ----------
    alphas : sequence of float, optional
        Choose among these. By default, among all values.
    cv : int, splitter or list of splits, optional
        As in scikit-learn. By default, 5 consecutive folds.
    rule : {"min", "1se"}, default "min"
        The least error, or the largest alpha within one standard error of it.
    fit_intercept : bool, default True
    positive : bool, default False
        Keep every coefficient at 0 or above.
    n_jobs : int, optional
        How many folds to fit at once.

    Attributes
    ----------
    alpha_, intercept_ : float
    coef_ : ndarray of shape (p,)
    alphas_ : ndarray
        The values that `cv_result_` lists.
    cv_result_ : CrossValidation
    path_ : Path
        The path on all the rows. Its lambda is alpha.
    """

    def __init__(
        self,
        *,
        alphas: Any = None,
        cv: Any = None,
        rule: Rule = "min",
        fit_intercept: bool = True,
        positive: bool = False,
        n_jobs: int | None = None,
    ):
        self.alphas = alphas
        self.cv = cv
        self.rule = rule
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to X and y, and return the estimator. `groups` goes to the splitter."""
        data = self._read(X, y, sample_weight)
        return self._choose(self._cross_validate(lasso, data, groups, positive=self.positive))


class ElasticNetCV(_CrossValidated):
    """The elastic net at the `alpha` and `l1_ratio` that cross-validation picks.

    Parameters
    ----------
    l1_ratio : float or sequence of float, default 0.5
        The value, or the values to choose among.
    alphas, cv, rule, fit_intercept, positive, n_jobs
        As for `LassoCV`.

    Attributes
    ----------
    l1_ratio_ : float
    alpha_, intercept_, coef_, alphas_, cv_result_, path_
        As for `LassoCV`.
    """

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        alphas: Any = None,
        cv: Any = None,
        rule: Rule = "min",
        fit_intercept: bool = True,
        positive: bool = False,
        n_jobs: int | None = None,
    ):
        self.l1_ratio = l1_ratio
        self.alphas = alphas
        self.cv = cv
        self.rule = rule
        self.fit_intercept = fit_intercept
        self.positive = positive
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to X and y, and return the estimator. `groups` goes to the splitter."""
        data = self._read(X, y, sample_weight)
        result = self._cross_validate(
            elastic_net, data, groups, l1_ratio=self.l1_ratio, positive=self.positive
        )
        self.l1_ratio_ = result.l1_ratio if isinstance(result, Search) else float(self.l1_ratio)
        return self._choose(result)


class RidgeCV(_CrossValidated):
    """Ridge regression at the `alpha` that cross-validation picks.

    As in scikit-learn, every fold is fitted with that same alpha, whatever its size.

    Parameters
    ----------
    alphas : sequence of float, optional
        Choose among these. By default, among all values, to within 0.2%.
    cv : int, splitter or list of splits, optional
        By default leave-one-out, which takes no refitting.
    rule, fit_intercept, n_jobs
        As for `LassoCV`.

    Attributes
    ----------
    alpha_, intercept_, coef_, alphas_, cv_result_, path_
        As for `LassoCV`.
    """

    def __init__(
        self,
        alphas: Any = None,
        *,
        cv: Any = None,
        rule: Rule = "min",
        fit_intercept: bool = True,
        n_jobs: int | None = None,
    ):
        self.alphas = alphas
        self.cv = cv
        self.rule = rule
        self.fit_intercept = fit_intercept
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to X and y, and return the estimator. `groups` goes to the splitter."""
        X, y, options = data = self._read(X, y, sample_weight)
        if self.cv is not None:
            return self._choose(self._cross_validate(ridge, data, groups, aligned=False))
        if groups is not None:
            raise ValueError("groups= needs a splitter that uses it. Pass one as cv=.")
        alphas = self._read_alphas()
        path = ridge(X, y, keep_rows=True, progress=False, **options)
        return self._choose(leave_one_out_of_ridge(path, alphas))


class LassoIC(LinearRegressor):
    """The lasso at the knot that AIC or BIC picks, as scikit-learn's LassoLarsIC picks it.

    Parameters
    ----------
    criterion : {"aic", "bic"}, default "aic"
    noise_variance : float, optional
        By default that of least squares, which needs more rows than columns.
    fit_intercept : bool, default True
    positive : bool, default False
        Keep every coefficient at 0 or above.

    Attributes
    ----------
    alpha_, intercept_, noise_variance_ : float
    coef_ : ndarray of shape (p,)
    alphas_ : ndarray
        The knots.
    path_ : Path
        Its lambda is alpha.
    """

    def __init__(
        self,
        criterion: str = "aic",
        *,
        noise_variance: float | None = None,
        fit_intercept: bool = True,
        positive: bool = False,
    ):
        self.criterion = criterion
        self.noise_variance = noise_variance
        self.fit_intercept = fit_intercept
        self.positive = positive

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to X of shape (n, p) and y of shape (n,), and return the estimator."""
        read_choice(self.criterion, "criterion", ("aic", "bic"))
        X, y, options = self._read(X, y, None)
        n, p = X.matrix.shape
        spare = n - p - options["intercept"]
        if self.noise_variance is None and spare < 1:
            raise ValueError(
                f"The noise cannot be estimated from {n} sample{'s' * (n > 1)} and {p} features. "
                "Pass noise_variance=, or use LassoCV."
            )
        path = self.path_ = lasso(X, y, positive=self.positive, progress=False, **options)
        if self.noise_variance is None:
            self.noise_variance_ = float(path.rss[-1] / spare)
        else:
            self.noise_variance_ = read_number(self.noise_variance, "noise_variance")
        # Without noise, only the fit counts.
        noise = self.noise_variance_
        scores = score(self.criterion, path.record, noise, path.rss, path.df) if noise else path.rss
        self.alphas_ = path.lambdas.copy()
        self.alpha_ = path.lambdas[scores.argmin()]
        return self._take(path, self.alpha_)
