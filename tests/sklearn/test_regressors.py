"""The estimators against scikit-learn's own checks and classes."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lars_path as lp
from lars_path import sklearn as ours

CONVERGED = {"tol": 1e-13, "max_iter": 10**6}
ALPHAS = np.logspace(1, -3, 17)


def make_data(n=60, p=8):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) * rng.uniform(0.5, 2, p) + 1
    return X, 2 * X[:, 0] - X[:, 3] + rng.standard_normal(n), rng.uniform(0.2, 2, n)


def assert_same_model(estimator, other):
    assert_allclose(estimator.coef_, other.coef_, atol=1e-8)
    assert estimator.intercept_ == pytest.approx(other.intercept_, abs=1e-7)


@pytest.mark.parametrize("shape", [(60, 8), (30, 270), (400, 270)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Lasso", {"alpha": 0.1}),
        ("Lasso", {"alpha": 0.7, "positive": True}),
        ("Lasso", {"alpha": 100}),
        ("ElasticNet", {"alpha": 0.1, "l1_ratio": 0.3}),
        ("ElasticNet", {"alpha": 0.2, "positive": True}),
        ("Ridge", {"alpha": 5}),
    ],
)
def test_same_alpha_same_model(name, options, intercept, shape):
    X, y, w = make_data(*shape)
    options = options | {"fit_intercept": intercept}
    other = getattr(theirs, name)(**options, **CONVERGED).fit(X, y, w)
    for matrix in (X, sparse.csr_array(X)):
        estimator = getattr(ours, name)(**options).fit(matrix, y, w)
        assert_same_model(estimator, other)
    estimator = getattr(ours, name)(**options, keep_rows=True).fit(X, y, w)
    X[:], y[:], w[:] = 0, 0, 1
    path = pickle.loads(pickle.dumps(estimator)).path_
    assert_allclose(path.coef(options["alpha"], "lambda"), other.coef_, atol=1e-8)


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet", "Ridge"])
def test_alpha_zero_on_nearly_dependent_columns_is_least_squares(name):
    X, y, _ = make_data()
    X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]
    assert_allclose(getattr(ours, name)(0).fit(X, y).coef_, expected, rtol=1e-6)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("offset", [0, 1e3, 1e9])
@pytest.mark.parametrize("shape", [(500, 600), (900, 500), (150, 1500)])
def test_a_short_lasso_on_many_columns_has_the_knots_of_the_whole_path(shape, offset, positive):
    X, y, w = make_data(*shape)
    X[:, 1] = X[:, 0]
    X[:, 7] = 0.9 * X[:, 0] + 0.4 * X[:, 7]
    y += 8 * (X[:, 9] - X[:, 7])
    # Column 8 is uncorrelated with y, and matters only once others are in.
    X[:, 8] -= np.cov(X[:, 8], y, aweights=w)[0, 1] / np.cov(y, aweights=w) * y
    y += 0.5 * X[:, 8]
    X[:, 20:] += offset
    whole = lp.lasso(X, y, weights=w, positive=positive, convention="sklearn", max_steps=12)
    for alpha in (2 * whole.lambdas[0], whole.lambdas[3], whole.lambdas[-2:].mean()):
        estimator = ours.Lasso(alpha, positive=positive).fit(X, y, w)
        path = estimator.path_
        assert_allclose(estimator.coef_, path.coef(alpha, "lambda"), atol=1e-9)
        assert_allclose(path.coefs, whole.coef(path.lambdas, "lambda"), atol=1e-9)
        assert path.check(X, y) < (1e-6 if offset else 1e-12)


def test_a_column_that_enters_and_leaves_above_alpha_is_on_the_path():
    X, y = 1e-3 * np.eye(250), np.zeros(250)
    X[:4, :4] = [[-3, 0, 2, -3], [-1, -2, 1, 0], [-2, 0, 2, -3], [-3, 0, -2, 2]]
    y[:4] = 1, 2, -1, -1  # Column 0 is far from its bound both at the start and at alpha.
    path = ours.Lasso(0.12 / 250, fit_intercept=False).fit(X, y).path_
    assert path.coefs[:, 0].any() and not path.coefs[-1, 0]
    assert path.check(X, y) < 1e-12


def test_ridge_on_a_sparse_matrix_too_large_to_make_dense():
    X = sparse.random_array(
        (100, 50_000), density=0.002, format="csr", rng=np.random.default_rng(0)
    )
    y = np.sin(np.arange(100))
    assert_same_model(ours.Ridge(3).fit(X, y), theirs.Ridge(3, tol=1e-13).fit(X, y))


@pytest.mark.parametrize("shape", [(4000, 1000), (200, 20000)])
def test_a_fit_makes_one_copy_of_a_large_matrix(shape):
    X, y, _ = make_data(*shape)
    alpha = 0.2 * np.abs((y - y.mean()) @ X).max() / len(y)
    ours.Lasso(alpha).fit(X, y)  # Compiles.
    tracemalloc.start()
    estimator = ours.Lasso(alpha).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert X.nbytes < peak < 1.2 * X.nbytes
    assert_allclose(estimator.coef_, estimator.path_.coef(alpha, "lambda"), atol=1e-9)


def test_full_path():
    X, y, _ = make_data()
    assert ours.Lasso(0.1).fit(X, y).path_.lambdas[-1] == pytest.approx(0.1)
    assert ours.Lasso(0.1, full_path=True).fit(X, y).path_.complete


@pytest.mark.parametrize(
    ("name", "options", "more"),
    [
        ("LassoCV", {}, CONVERGED),
        ("ElasticNetCV", {"l1_ratio": [0.2, 0.9]}, CONVERGED),
        ("RidgeCV", {}, {}),
        ("RidgeCV", {"cv": 4}, {"scoring": "neg_mean_squared_error"}),
    ],
)
def test_same_choice_on_the_same_grid(name, options, more):
    X, y, _ = make_data()
    estimator = getattr(ours, name)(alphas=ALPHAS, **options).fit(X, y)
    other = getattr(theirs, name)(alphas=ALPHAS, **options, **more).fit(X, y)
    assert estimator.alpha_ == other.alpha_
    assert getattr(estimator, "l1_ratio_", None) == getattr(other, "l1_ratio_", None)
    assert_same_model(estimator, other)
    least = -other.best_score_ if name == "RidgeCV" else other.mse_path_.mean(axis=-1).min()
    assert estimator.cv_result_.mean.min() == pytest.approx(least)

    free = getattr(ours, name)(**options, rule="1se").fit(X, y)
    assert free.cv_result_.mean.min() < least
    assert free.alpha_ == free.cv_result_.lambda_1se > free.cv_result_.lambda_min


def test_weighted_ridge_leave_one_out():
    X, y, w = make_data(20, 4)
    w[3] = 0
    result = ours.RidgeCV([2.0]).fit(X, y, w).cv_result_
    rows = np.flatnonzero(w)
    errors = [
        (y[i] - theirs.Ridge(2.0).fit(X, y, w * (np.arange(20) != i)).predict(X)[i]) ** 2
        for i in rows
    ]
    mean = np.average(errors, weights=w[rows])
    assert result.mean[0] == pytest.approx(mean)
    assert result.se[0] ** 2 == pytest.approx(
        np.average((errors - mean) ** 2, weights=w[rows]) / 18
    )


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"noise_variance": 900.0}])
@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_lasso_ic(diabetes, criterion, options):
    estimator = ours.LassoIC(criterion, **options).fit(*diabetes)
    other = theirs.LassoLarsIC(criterion, **options).fit(*diabetes)
    assert estimator.noise_variance_ == pytest.approx(other.noise_variance_)
    assert estimator.alpha_ == pytest.approx(other.alpha_, abs=1e-9)
    assert_same_model(estimator, other)


def test_in_meta_estimators(diabetes):
    X, y = diabetes
    searches = [
        GridSearchCV(make_pipeline(StandardScaler(), lasso), {"lasso__alpha": [0.1, 1, 10]}).fit(
            X, y
        )
        for lasso in (ours.Lasso(), theirs.Lasso(**CONVERGED))
    ]
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in searches))
    for name, alpha in ("Lasso", 30), ("ElasticNet", 60):
        mine = SelectFromModel(getattr(ours, name)(alpha), threshold=1e-9).fit(X, y)
        other = SelectFromModel(getattr(theirs, name)(alpha, **CONVERGED), threshold=1e-9).fit(X, y)
        assert list(mine.get_feature_names_out()) == list(other.get_feature_names_out())
        assert 0 < mine.get_support().sum() < 10
        assert mine.estimator_.path_.names == tuple(X.columns)


@pytest.mark.parametrize("seed", range(4))
def test_the_search_goes_on_past_a_column_in_dollars(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(120, 6)) * [5e4, 1, 1, 1, 1, 1]
    y = X @ [4e-5, 1, -1, 1, 0, 0] + rng.normal(size=120)
    alphas = np.geomspace(1e5, 1e-4, 60)
    least = theirs.ElasticNetCV(alphas=alphas, tol=1e-10).fit(X, y).mse_path_.mean(axis=1).min()
    assert ours.ElasticNetCV().fit(X, y).cv_result_.mean.min() <= least * (1 + 1e-4)


@pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV", "RidgeCV", "LassoIC"])
def test_alpha_is_read_as_a_lambda(name):
    X, y, _ = make_data()
    fitted = getattr(ours, name)().fit(X, y)
    assert_allclose(fitted.path_.predict(X, fitted.alpha_), fitted.predict(X))
    assert_allclose(fitted.path_.coef(fitted.alphas_), fitted.path_.coef(fitted.alphas_, "lambda"))


@pytest.mark.parametrize("rule", ["min", "1se"])
@pytest.mark.parametrize(("name", "cv"), [("RidgeCV", None), ("RidgeCV", 4), ("LassoCV", 4)])
def test_the_scale_of_the_weights_changes_no_model(name, cv, rule):
    X, y, w = make_data()
    fits = [getattr(ours, name)(cv=cv, rule=rule).fit(X, y, k * w) for k in (1, 1 / w.sum())]
    assert_allclose(fits[0].coef_, fits[1].coef_, rtol=5e-3)


@pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV", "RidgeCV"])
def test_one_validation_split(name):
    X, y, _ = make_data()
    options = {"alphas": ALPHAS, "cv": PredefinedSplit([-1] * 40 + [0] * 20)}
    more = {"scoring": "neg_mean_squared_error"} if name == "RidgeCV" else CONVERGED
    other = getattr(theirs, name)(**options, **more).fit(X, y)
    assert_same_model(getattr(ours, name)(**options).fit(X, y), other)


def test_groups_reach_the_splitter():
    X, y, _ = make_data()
    groups = np.arange(60) % 7
    splits = list(GroupKFold(3).split(X, y, groups))
    grouped = ours.LassoCV(cv=GroupKFold(3)).fit(X, y, groups=groups)
    assert grouped.alpha_ == ours.LassoCV(cv=splits).fit(X, y).alpha_


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (ours.Lasso(-1), "alpha=-1"),
        (ours.ElasticNet(l1_ratio=2), "l1_ratio=2"),
        (ours.LassoCV(rule="best"), "rule='best'"),
        (ours.LassoCV(alphas=100), "alphas=100 is not a list"),
        (ours.LassoIC(), "noise_variance="),
    ],
)
def test_refusals(estimator, words):
    with pytest.raises((TypeError, ValueError), match=words):
        estimator.fit(*make_data(10, 12)[:2])
