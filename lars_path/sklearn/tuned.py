"""Estimators that choose `alpha`: by cross-validation, or by an information criterion."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from lars_path.inputs.options import read_choice, read_jobs, read_number
from lars_path.inputs.pairing import require_fixed_order
from lars_path.models.elastic_net import elastic_net
from lars_path.models.lasso import lasso
from lars_path.models.one_lambda import on_path
from lars_path.models.ridge import ridge
from lars_path.selection.cross_validation import read_places
from lars_path.selection.folds import Fitter
from lars_path.selection.leave_one_out import assess_ridge
from lars_path.selection.plan import Plan, run
from lars_path.selection.result import RULES, CrossValidation, Rule, Search
from lars_path.selection.sample import read_folds
from lars_path.selection.scores import SQUARED_ERROR
from lars_path.selection.splits import Request
from lars_path.sklearn.base import Arguments, LinearModel, LinearRegressor, with_rows_at_hand


@dataclass(eq=False, repr=False, kw_only=True)
class CrossValidated(LinearModel):
    """An estimator that takes its model from a `CrossValidation`."""

    alphas: Any = None
    cv: Any = None
    rule: Rule = "min"
    n_jobs: int | None = None

    def get_metadata_routing(self) -> Any:
        """Return what `fit` asks a pipeline for, which includes `groups` if the splitter does."""
        request = get_routing_for_object(super().get_metadata_routing())
        if request.fit.requests["groups"] is None:
            wanted = get_routing_for_object(self.cv).split.requests.get("groups")
            request.fit.add_request(param="groups", alias=wanted or False)
        return request

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to X and y, and return the estimator. `groups` goes to the splitter."""
        read_choice(self.rule, "rule", RULES)
        require_fixed_order(groups=groups)
        alphas = read_places(self.alphas, "lambda", "alphas")
        plan = Plan("lambda", alphas, read_jobs(self.n_jobs, False))
        self.cv_result_ = result = self._validate(self._read(X, y, sample_weight), groups, plan)
        self.alphas_ = result.lambdas.copy()
        self.alpha_ = result.lambda_min if self.rule == "min" else result.lambda_1se
        return self._take(on_path(result.path, self.alpha_))

    def _validate(self, data: Arguments, groups: Any, plan: Plan) -> CrossValidation:
        raise NotImplementedError

    def _run(
        self, fit: Fitter, data: Arguments, groups: Any, plan: Plan, **more: Any
    ) -> CrossValidation:
        X, y, options = data
        request = Request(check_cv(self.cv, y, classifier=is_classifier(self)), None, groups)
        result = run(fit, read_folds(X, y, request, options), plan, options | more)
        if (ratio := more.get("l1_ratio")) is not None:
            self.l1_ratio_ = result.l1_ratio if isinstance(result, Search) else float(ratio)
        return result

    def _without_rows(self) -> dict[str, Any]:
        state = super()._without_rows()
        return state | {"cv_result_": self.cv_result_.without_rows(state["_path"])}


@dataclass(eq=False, repr=False)
class LassoCV(CrossValidated, LinearRegressor):
    """The lasso at the exact `alpha` that cross-validation picks.

    Parameters
    ----------
    alphas : sequence of float, optional
        Choose among these. By default, among all values.
    cv : int, splitter or list of splits, optional
        As in scikit-learn. By default, 5 consecutive folds.
    rule : {"min", "1se"}, default "min"
        The least error, or the largest alpha within one standard error of it.
    fit_intercept, categorical, unknown, keep_rows
        As for `Lasso`.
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

    _: KW_ONLY
    positive: bool = False

    def _validate(self, data: Arguments, groups: Any, plan: Plan) -> CrossValidation:
        return self._run(lasso, data, groups, plan, positive=self.positive)


@dataclass(eq=False, repr=False)
class ElasticNetCV(CrossValidated, LinearRegressor):
    """The elastic net at the `alpha` and `l1_ratio` that cross-validation picks.

    Parameters
    ----------
    l1_ratio : float or sequence of float, default 0.5
        The value, or the values to choose among.
    alphas, cv, rule, positive, n_jobs, fit_intercept, categorical, unknown, keep_rows
        As for `LassoCV`.

    Attributes
    ----------
    l1_ratio_ : float
    alpha_, intercept_, coef_, alphas_, cv_result_, path_
        As for `LassoCV`.
    """

    _: KW_ONLY
    l1_ratio: Any = 0.5
    positive: bool = False

    def _validate(self, data: Arguments, groups: Any, plan: Plan) -> CrossValidation:
        options = {"l1_ratio": self.l1_ratio, "positive": self.positive}
        return self._run(elastic_net, with_rows_at_hand(data), groups, plan, **options)


@dataclass(eq=False, repr=False)
class RidgeCV(CrossValidated, LinearRegressor):
    """Ridge regression at the `alpha` that cross-validation picks.

    As in scikit-learn, every fold is fitted with that same alpha, whatever its size.

    Parameters
    ----------
    alphas : sequence of float, optional
        Choose among these. By default, among all values, to within 0.2%.
    cv : int, splitter or list of splits, optional
        By default leave-one-out, which takes no refitting.
    rule, n_jobs, fit_intercept, categorical, unknown, keep_rows
        As for `LassoCV`.

    Attributes
    ----------
    alpha_, intercept_, coef_, alphas_, cv_result_, path_
        As for `LassoCV`.
    """

    alphas: Any = None

    def _validate(self, data: Arguments, groups: Any, plan: Plan) -> CrossValidation:
        X, y, options = data = with_rows_at_hand(data, even_if_tall=self.cv is None)
        if self.cv is not None:
            return self._run(ridge, data, groups, plan._replace(aligned=False))
        if groups is not None:
            raise ValueError("groups= needs a splitter that uses it. Pass one as cv=.")
        path = ridge(X, y, keep_rows=True, progress=False, **options)
        assessment, n = assess_ridge(path.record, plan.s), path.record.setup.n_observations
        return CrossValidation.of(path, assessment, "lambda", n, SQUARED_ERROR, None)


@dataclass(eq=False, repr=False)
class LassoIC(LinearRegressor):
    """The lasso at the knot that AIC or BIC picks, as scikit-learn's LassoLarsIC picks it.

    Parameters
    ----------
    criterion : {"aic", "bic"}, default "aic"
    noise_variance : float, optional
        By default that of least squares, which needs more rows than columns.
    fit_intercept, categorical, unknown, keep_rows
        As for `Lasso`.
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

    criterion: str = "aic"
    _: KW_ONLY
    noise_variance: float | None = None
    positive: bool = False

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
        path = lasso(X, y, positive=self.positive, progress=False, **options)
        if self.noise_variance is None:
            self.noise_variance_ = float(path.rss[-1] / spare)
        else:
            self.noise_variance_ = read_number(self.noise_variance, "noise_variance")
        # Without noise, only the fit counts.
        noise = self.noise_variance_
        scores = path.record.scorer(self.criterion, noise)(path.rss, path.df) if noise else path.rss
        self.alphas_ = path.lambdas.copy()
        self.alpha_ = path.lambdas[scores.argmin()]
        return self._take(on_path(path, self.alpha_))
