"""The elastic net for classes, counts and amounts."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import d2_tweedie_score
from sklearn.utils import assert_all_finite
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from lars_path.inputs.options import read_choice, read_number
from lars_path.inputs.vectors import read_weights
from lars_path.losses.glm import Tweedie
from lars_path.losses.reading import read_loss
from lars_path.models.elastic_net import elastic_net
from lars_path.models.one_lambda import on_path
from lars_path.runtime.types import Floats
from lars_path.selection.plan import Plan
from lars_path.selection.result import CrossValidation
from lars_path.selection.scores import NAMES
from lars_path.sklearn.base import Arguments, LinearModel
from lars_path.sklearn.tuned import CrossValidated


@dataclass(eq=False, repr=False, kw_only=True)
class _Logistic(ClassifierMixin, LinearModel):
    """A binomial model of two classes, or a multinomial model of more."""

    class_weight: Any = None

    def decision_function(self, X: Any) -> Floats:
        """Return the log odds of the second class, or for more classes a score for each."""
        scores = self._link(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each row."""
        likeliest = self._scores(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> Floats:
        """Return the probabilities, with a column for each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """Return their logarithms."""
        return log_softmax(self._scores(X), axis=1)

    def _scores(self, X: Any) -> Floats:
        scores = self._link(X)
        return np.hstack([np.zeros_like(scores), scores]) if len(self.classes_) == 2 else scores

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Arguments:
        X, y, options = super()._read(X, y, sample_weight)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        weights = read_weights(options["weights"], len(y))
        if self.class_weight is not None:
            with np.errstate(divide="ignore"):  # A class may have no weight to balance.
                factors = compute_class_weight(
                    self.class_weight, classes=classes, y=y, sample_weight=weights
                )
            weights = np.nan_to_num(factors)[codes] * (1.0 if weights is None else weights)
        # A row of weight 0 counts as absent, and so does a class that has only such rows.
        self.classes_ = classes[np.bincount(codes, weights) != 0]
        if len(self.classes_) < 2:
            raise ValueError(
                f"y has only one class with any weight: {self.classes_.tolist()}. "
                "A classifier needs rows of two classes or more."
            )
        y = np.where(np.isin(y, self.classes_), y, self.classes_[:1])
        family = "binomial" if len(self.classes_) == 2 else "multinomial"
        return X, y, options | {"weights": weights, "family": family}

    def _set_coefficients(self, coefs: Floats, intercepts: Floats) -> None:
        self.coef_, self.intercept_ = np.atleast_2d(coefs), np.atleast_1d(intercepts)


@dataclass(eq=False, repr=False, kw_only=True)
class _Tweedie(RegressorMixin, LinearModel):
    """A model of the logarithm of the mean."""

    power: float = 1

    def predict(self, X: Any) -> Floats:
        """Return the expected count or amount of each row."""
        return np.exp(self._link(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the deviance that is explained, as `TweedieRegressor` does."""
        return d2_tweedie_score(y, self.predict(X), sample_weight=sample_weight, power=self.power)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Arguments:
        family = Tweedie(self.power)
        X, y, options = super()._read(X, y, sample_weight)
        return X, y, options | {"family": family}


class _Net(LinearModel):
    """The model at a given `alpha` and `l1_ratio`."""

    alpha: float
    l1_ratio: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, p) and y of shape (n,), and return the estimator."""
        X, y, options = self._read(X, y, sample_weight)
        alpha = read_number(self.alpha, "alpha")
        ratio = read_number(self.l1_ratio, "l1_ratio", at_most=1.0)
        path = elastic_net(X, y, l1_ratio=ratio, progress=False, **options)
        if not alpha:
            path.record.require_complete("alpha=0")
        return self._take(on_path(path, alpha))


@dataclass(eq=False, repr=False, kw_only=True)
class _NetCV(CrossValidated):
    """The model at the `alpha` and `l1_ratio` with the best `scoring`."""

    l1_ratio: Any = 0.5
    scoring: Any = "deviance"

    def _validate(self, data: Arguments, groups: Any, plan: Plan) -> CrossValidation:
        score, family = self.scoring, read_loss(data[2]["family"]).name
        # scikit-learn's names for scores, with ours that pick the same model.
        twins = {"neg_mean_absolute_error": "mae", f"neg_mean_{family}_deviance": "deviance"}
        if isinstance(self, _Logistic):
            twins = {"accuracy": "error", "neg_log_loss": "deviance", "roc_auc": "auc"}
        if not callable(score):
            score = twins.get(read_choice(score, "scoring", [*NAMES, *twins]), score)
        plan = plan._replace(score=score)
        return self._run(elastic_net, data, groups, plan, l1_ratio=self.l1_ratio)


@dataclass(eq=False, repr=False)
class LogisticNet(_Logistic, _Net):
    """Logistic regression with the elastic net penalty, for two classes or more.

    It minimises the mean negative log-likelihood plus the penalty of `ElasticNet`, which is
    scikit-learn's `LogisticRegression` with ``C = 1 / (n alpha)``.

    Parameters
    ----------
    alpha : float, default 0.01
        On standardised columns, a lasso has no variable left from 0.5 on.
    l1_ratio : float, default 0.5
        From 0 (ridge) to 1 (the lasso).
    class_weight : mapping or "balanced", optional
        Multiplies the weight of each class's rows.
    fit_intercept, categorical, unknown, keep_rows
        As for `Lasso`.

    Attributes
    ----------
    classes_ : ndarray
    coef_ : ndarray of shape (1, p) for two classes, and else (classes, p)
    intercept_ : ndarray of shape (1,) or (classes,)
    coef_names_, path_
        As for `ElasticNet`.
    """

    alpha: float = 0.01
    _: KW_ONLY
    l1_ratio: float = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticNetCV(_NetCV, _Logistic):
    """`LogisticNet` at the `alpha` and `l1_ratio` that cross-validation picks.

    Parameters
    ----------
    l1_ratio : float or sequence of float, default 0.5
        The value, or the values to choose among.
    scoring : {"deviance", "error", "auc", "mae"} or function, default "deviance"
        The `score` of `cross_validate`. "neg_log_loss", "accuracy" and "roc_auc" will do for the
        first three. A function takes y and the probabilities, and so is not a scorer.
    class_weight : mapping or "balanced", optional
        It counts in the score too.
    alphas, cv, rule, n_jobs, fit_intercept, categorical, unknown, keep_rows
        As for `LassoCV`. A number of folds is stratified by class.

    Attributes
    ----------
    classes_, coef_, intercept_, coef_names_
        As for `LogisticNet`.
    alpha_, l1_ratio_, alphas_, cv_result_, path_
        As for `ElasticNetCV`.
    """


@dataclass(eq=False, repr=False)
class TweedieNet(_Tweedie, _Net):
    """Poisson, Tweedie or gamma regression with the log link and the elastic net penalty.

    It minimises half the mean deviance plus the penalty of `ElasticNet`. With ``l1_ratio=0`` that
    is scikit-learn's `TweedieRegressor`.

    Parameters
    ----------
    alpha : float, default 1.0
    l1_ratio : float, default 0.5
        From 0 (ridge) to 1 (the lasso).
    power : float, default 1
        From 1 (Poisson) to 2 (gamma).
    fit_intercept, categorical, unknown, keep_rows
        As for `Lasso`.

    Attributes
    ----------
    coef_, intercept_, coef_names_, path_
        As for `ElasticNet`.
    """

    alpha: float = 1.0
    _: KW_ONLY
    l1_ratio: float = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class TweedieNetCV(_NetCV, _Tweedie):
    """`TweedieNet` at the `alpha` and `l1_ratio` that cross-validation picks.

    Parameters
    ----------
    power : float, default 1
        From 1 (Poisson) to 2 (gamma).
    l1_ratio : float or sequence of float, default 0.5
        The value, or the values to choose among.
    scoring : {"deviance", "mae"} or function, default "deviance"
        The `score` of `cross_validate`, or scikit-learn's name for it, such as
        "neg_mean_poisson_deviance". A function takes y and the means, and so is not a scorer.
    alphas, cv, rule, n_jobs, fit_intercept, categorical, unknown, keep_rows
        As for `LassoCV`.

    Attributes
    ----------
    alpha_, l1_ratio_, intercept_, coef_, coef_names_, alphas_, cv_result_, path_
        As for `ElasticNetCV`.
    """
