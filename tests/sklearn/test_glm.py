"""The logistic and Tweedie estimators against scikit-learn's, at tight tolerances."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression, TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_class_weight

from lars_path.sklearn import LogisticNet, LogisticNetCV, TweedieNet, TweedieNetCV

ALPHAS = [0.3, 0.1, 0.03, 0.01, 0.003]


def make_data(classes=0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 5)) * [1, 2, 0.5, 1, 1] + 0.3
    eta, w = X[:, 0] - 0.5 * X[:, 1], rng.uniform(0.5, 2, 120)
    if not classes:
        return X, rng.gamma(2, np.exp(eta / 2)), w
    codes = np.digitize(eta + rng.logistic(size=120), [0.8, -0.7][: classes - 1])
    return X, np.array(["yes", "no", "maybe"])[codes], w


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("ratio", "options"),
    [
        (0.0, {}),
        (0.5, {"class_weight": "balanced"}),
        (0.5, {"fit_intercept": False}),
        (1.0, {"class_weight": {"yes": 3}}),
    ],
)
def test_logistic_net_is_logistic_regression(ratio, options, classes):
    X, y, w = make_data(classes)
    labels, codes = np.unique(y, return_inverse=True)
    factors = compute_class_weight(
        options.get("class_weight"), classes=labels, y=y, sample_weight=w
    )
    other = LogisticRegression(
        alpha=0.03 * w @ factors[codes], l1_ratio=ratio, solver="saga", tol=1e-13,
        max_iter=10**5, random_state=0, **options,
    ).fit(X, y, w)  # fmt: skip
    for form in np.array, sparse.csr_array, pd.DataFrame:
        fitted = LogisticNet(0.03, l1_ratio=ratio, **options).fit(form(X), y, w)
        assert_allclose(fitted.coef_, other.coef_, atol=1e-7)
        for method in "predict_proba", "predict_log_proba", "decision_function":
            assert_allclose(getattr(fitted, method)(form(X)), getattr(other, method)(X), atol=1e-7)
        assert list(fitted.predict(form(X))) == list(other.predict(X))


def test_a_class_without_weight_is_absent():
    X, y, w = make_data(3)
    kept = y != "no"
    fitted, other = LogisticNet().fit(X, y, w * kept), LogisticNet().fit(X[kept], y[kept], w[kept])
    assert list(fitted.classes_) == ["maybe", "yes"]
    assert_allclose(fitted.predict_proba(X), other.predict_proba(X), atol=1e-8)


def test_separable_classes_need_a_penalty():
    with pytest.raises(ValueError, match="alpha=0 needs the unpenalised optimum"):
        LogisticNet(0).fit([[0], [1], [2], [3]], [0, 0, 1, 1])


@pytest.mark.parametrize("alpha", [0, 0.1])
@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_tweedie_net_is_the_tweedie_regressor(power, alpha):
    X, y, w = make_data()
    options = {"power": power, "alpha": alpha}
    other = TweedieRegressor(**options, solver="newton-cholesky", tol=1e-13).fit(X, y, w)
    for form in np.array, sparse.csr_array:
        fitted = TweedieNet(**options, l1_ratio=0).fit(form(X), y, w)
        assert_allclose(fitted.coef_, other.coef_, atol=1e-8)
        assert_allclose(fitted.predict(form(X)), other.predict(X), rtol=1e-7)
        assert fitted.score(X, y, w) == pytest.approx(other.score(X, y, w))


def test_tweedie_net_meets_the_conditions_of_its_stated_objective():
    X, y, _ = make_data()
    fitted = TweedieNet(0.3, l1_ratio=0.7, power=1.5).fit(X, y)
    mean, b = fitted.predict(X), fitted.coef_
    gradient = (y - mean) / np.sqrt(mean) @ X / len(y) - 0.3 * 0.3 * b
    assert_allclose(gradient[b != 0], 0.21 * np.sign(b[b != 0]), atol=1e-8)
    assert 0 < np.abs(gradient[b == 0]).max() < 0.21


@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_cv_makes_the_choice_of_a_grid_search(classes):
    X, y, _ = make_data(classes)
    grid = {"alpha": ALPHAS, "l1_ratio": [0.2, 1.0]}
    search = GridSearchCV(LogisticNet(), grid, scoring="neg_log_loss", cv=4).fit(X, y)
    fitted = LogisticNetCV(alphas=ALPHAS, l1_ratio=[0.2, 1.0], cv=4).fit(X, y)
    assert {"alpha": fitted.alpha_, "l1_ratio": fitted.l1_ratio_} == search.best_params_
    assert fitted.cv_result_.mean.min() == pytest.approx(-2 * search.best_score_)
    assert_allclose(fitted.predict_proba(X), search.predict_proba(X), atol=1e-8)
    free = make_pipeline(StandardScaler(with_std=False), LogisticNetCV(l1_ratio=1.0, cv=4))
    assert free.fit(X, y)[-1].cv_result_.mean.min() < fitted.cv_result_.results[1.0].mean.min()


def test_logistic_cv_by_auc():
    X, y, _ = make_data(2)
    search = GridSearchCV(LogisticNet(), {"alpha": ALPHAS}, scoring="roc_auc", cv=4).fit(X, y)
    fitted = LogisticNetCV(alphas=ALPHAS, scoring="auc", cv=4).fit(X, y)
    assert_allclose(fitted.cv_result_.mean, search.cv_results_["mean_test_score"])
    assert fitted.alpha_ == search.best_params_["alpha"]


def test_tweedie_cv_scores_the_held_out_deviance():
    X, y, _ = make_data()

    def deviance(alpha, train, test):
        model = TweedieNet(alpha, power=1.5).fit(X[train], y[train])
        return mean_tweedie_deviance(y[test], model.predict(X[test]), power=1.5)

    means = [np.mean([deviance(alpha, *split) for split in KFold(4).split(X)]) for alpha in ALPHAS]
    fitted = TweedieNetCV(power=1.5, alphas=ALPHAS, cv=4).fit(X, y)
    assert_allclose(fitted.cv_result_.mean, means, rtol=1e-7)
    assert fitted.alpha_ == ALPHAS[np.argmin(means)]


@pytest.mark.parametrize(
    ("kind", "theirs", "label"),
    [
        (LogisticNetCV, "roc_auc", "area under the ROC curve"),
        (LogisticNetCV, "accuracy", "misclassification rate"),
        (LogisticNetCV, "neg_log_loss", "deviance"),
        (TweedieNetCV, "neg_mean_poisson_deviance", "deviance"),
        (TweedieNetCV, "neg_mean_absolute_error", "mean absolute error"),
    ],
)
def test_scikit_learns_names_for_scores(kind, theirs, label):
    X, y = np.random.default_rng(0).standard_normal((40, 2)), np.arange(40) % 2
    assert kind(alphas=[0.1], scoring=theirs, cv=2).fit(X, y).cv_result_.score == label


def test_a_score_that_cannot_be_used_says_why():
    from sklearn.metrics import accuracy_score, make_scorer

    X, y = np.random.default_rng(0).standard_normal((40, 2)), np.arange(40) % 2
    with pytest.raises(ValueError, match="scoring='neg_mean_gamma_deviance' is unknown"):
        TweedieNetCV(scoring="neg_mean_gamma_deviance").fit(X, y)
    for scoring in accuracy_score, make_scorer(accuracy_score):
        with pytest.raises((TypeError, ValueError), match=r"called as score\(y, means\)"):
            LogisticNetCV(scoring=scoring).fit(X, y)
