"""The continuation loop on other losses: large sparse working sets, ties and criteria."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris

import lars_path as lp
from lars_path.solvers.continuation import local_likelihood, newton
from lars_path.solvers.quadratic.swept_model import SweptModel

from checks.kkt import Objective
from checks.problems import Squares


def words(family, n=150, p=500):
    """Rare binary columns, with repeats and a cycle of four that tie."""
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((n, p)) < 0.01)
    X[:, :4] = 0.0
    for j, rows in enumerate([(0, 1), (2, 3), (0, 2), (1, 3)]):
        X[np.concatenate([np.arange(6 * k, 6 * k + 6) for k in rows]), j] = 1.0
    eta = 3.0 * (np.arange(n) < 24) + X[:, 4:40].sum(axis=1) - 1
    if family == "cox":
        return X, np.c_[rng.exponential(np.exp(-eta)), rng.random(n) < 0.9]
    if family == "multinomial":
        return X, rng.gumbel(np.outer(eta, [1, 0, -1])).argmax(axis=1)
    return X, 1.0 * (rng.logistic(eta) > 0)


@pytest.fixture
def sweeps(monkeypatch):
    """Make small problems count as large, and count the calls of coordinate descent."""
    calls, minimise = [], SweptModel.minimise
    monkeypatch.setattr(SweptModel, "minimise", lambda *a: calls.append(1) or minimise(*a))
    monkeypatch.setattr(newton, "_FEW", 20)
    monkeypatch.setattr(local_likelihood, "_FEW", 20)
    monkeypatch.setattr(local_likelihood, "_PASSES", 1)
    return calls


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("binomial", {}),
        ("binomial", {"positive": True, "weights": 1 + np.arange(150) % 3}),
        ("binomial", {"intercept": False, "penalty_factor": np.arange(500) != 1}),
        ("multinomial", {}),
        ("cox", {}),
    ],
)
def test_sparse_descent_gives_the_dense_answer_and_df_on_tied_columns(family, options, sweeps):
    X, y = words(family)
    dense, thin = (lp.lasso(X, y, family=family, **options) for X in (X, sparse.csr_array(X)))
    lambdas = dense.lambdas[0] * np.array([0.3, 0.27, 0.15])
    assert Objective(X, y, family, **options).violation(thin, lambdas) < 1e-9
    assert sweeps
    assert_allclose(thin.coef(lambdas, "lambda"), dense.coef(lambdas, "lambda"), atol=1e-6)
    model = thin.at(lambdas[-1], "lambda")
    assert model.df == dense.at(lambdas[-1], "lambda").df < np.count_nonzero(model.coef)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "cox"])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_the_df_of_a_wide_ridge_is_that_of_its_principal_components(family, storage, sweeps):
    X, y = words(family, n=40, p=900)
    U, values, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    wide, narrow = (
        lp.ridge(X, y, family=family, standardize=False).at(2.0, "lambda")
        for X in (storage(X), (U * values)[:, :-1])
    )
    assert wide.df == pytest.approx(narrow.df, rel=1e-7)
    assert wide.deviance == pytest.approx(narrow.deviance, rel=1e-7)


@pytest.mark.parametrize("l1_ratio", [0, 0.02])
def test_a_wide_multinomial_with_a_ridge_term_does_not_copy_x_for_each_pair_of_classes(l1_ratio):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3000))
    y = rng.gumbel(2 * X[:, :5]).argmax(axis=1)
    options = {"family": "multinomial", "l1_ratio": l1_ratio}
    assert lp.elastic_net(X[:, :200], y, **options).at(1.0, "lambda").df  # Loads the kernels.
    tracemalloc.start()
    path = lp.elastic_net(X, y, **options)
    df = path.at(lam := path.lambdas[60], "lambda").df
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < df < 4 * 59
    assert peak < 25 * X.nbytes  # What the rows of all the variables would take.
    assert Objective(X, y, **options).violation(path, np.array([lam])) < 1e-9


def test_nothing_enters_where_the_null_model_leaves_only_rounding():
    X, y = [[0, 0], [-1, 0], [0, -1]], [3, 1, 3]
    path = lp.lasso(X, y, family="poisson", penalty_factor=[0, 1])
    assert path.lambdas.tolist() == [0]
    assert_allclose(path.coefs, [[np.log(3), 0]], rtol=1e-12, atol=0)
    assert path.check(X, y) < 1e-12
    X, y = np.eye(5)[:, :1], np.ones((5, 2))
    assert lp.ridge(X, y, family="cox", weights=np.full(5, 0.7)).check(X, y) < 1e-12


def test_a_users_loss_may_have_a_tiny_unit():
    X = np.random.default_rng(0).normal(size=(20, 4))
    y = 1e-17 * (X[:, 0] + X[:, 1] ** 2)
    path, exact = (lp.lasso(X, y, family=f, intercept=False) for f in (Squares(), "gaussian"))
    assert_allclose(path.coef(0.5), exact.coef(0.5), rtol=1e-6, atol=0)


def test_a_newton_step_that_runs_away_is_not_taken_for_a_solution():
    X = np.array([[3, 3, 2, 1, 1, -3], [-2, 2, -2, 2, 0, -2], [2, -2, -3, -2, -3, 3],
                  [3, -1, 0, 2, 1, 3], [-1, 0, -1, 1, -2, -1],
                  [-1, -3, -2, -2, -2, -1]])  # fmt: skip
    y = np.array([-1.0, 0, 3, -1, 1, -1])

    class LogCosh(lp.Loss):
        def value(self, y, eta):
            return np.logaddexp(eta - y, y - eta)

        def gradient(self, y, eta):
            return np.tanh(eta - y)

        def hessian(self, y, eta):
            return 1 - np.tanh(eta - y) ** 2

    path = lp.lasso(X, y, family=LogCosh())
    lambdas = path.lambdas[0] * np.array([0.9, 0.4, 0.05, 1e-3])
    assert Objective(X, y, "log_cosh").violation(path, lambdas) < 1e-9


def test_a_criterion_never_picks_variables_that_separate_the_classes_by_chance():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 300))
    y = rng.logistic(2 * X[:, :3].sum(axis=1)) > 0
    for criterion in "aic", "bic":
        coef = lp.lasso(X, y, family="binomial").best(criterion).coef
        assert coef[:3].any()
        assert lp.lasso(X[:, coef != 0], y, family="binomial").complete


def test_separable_data_is_judged_by_bic():
    X, y = load_breast_cancer(return_X_y=True)
    path = lp.lasso(X, y, family="binomial")
    assert lp.lasso(X[:, path.best("aic").coef != 0], y, family="binomial").complete
    assert not path.complete
    assert path.best().df == path.best("bic").df == 10


def test_a_variable_that_truly_separates_is_chosen_but_cannot_be_refitted():
    X, y = load_iris(return_X_y=True)
    path = lp.lasso(X, y == 0, family="binomial")
    assert (path.best().predict(X, kind="class") == (y == 0)).all()
    with pytest.raises(ValueError, match="still falls where the refits end"):
        path.relaxed().best()


def test_a_criterion_stops_once_an_empty_cell_has_nothing_more_to_gain():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=100), np.arange(100) < 20]
    path = lp.lasso(X, rng.poisson(np.exp(1 + X[:, 0])) * (1 - X[:, 1]), family="poisson")
    assert -15 < path.best().coef[1] < -5


def test_a_criterion_is_refused_where_the_dispersion_would_vanish():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="no estimate of the dispersion"):
        lp.lasso(rng.normal(size=(12, 30)), rng.gamma(3, size=12), family="gamma").best()


def test_the_lasso_takes_the_first_of_two_levels_and_the_net_takes_both():
    rng = np.random.default_rng(0)
    x, is_student = rng.normal(size=200), rng.random(200) < 0.4
    X, y = np.c_[is_student, ~is_student, x, x], rng.logistic(2 * is_student + x) > 0
    assert np.flatnonzero(lp.lasso(X, y, family="binomial").coef(0.5)).tolist() == [0, 2]
    assert lp.elastic_net(X, y, family="binomial", l1_ratio=0.5).coef(0.5).all()


def test_rates_weighted_by_their_exposure_are_scored_as_their_counts():
    rng = np.random.default_rng(0)
    X, exposure = rng.normal(size=(150, 6)), rng.uniform(20, 200, 150)
    counts = rng.poisson(exposure * np.exp(-1 + 0.3 * X[:, 0] + 0.1 * X[:, 1]))
    options = {"family": "poisson", "standardize": False}
    rates = lp.lasso(X, counts / exposure, weights=exposure, **options)
    expected = lp.lasso(X, counts, offset=np.log(exposure), **options)
    assert_allclose(rates.summary()["AIC"], expected.summary()["AIC"], rtol=1e-8)
    assert_allclose(rates.best("bic").coef, expected.best("bic").coef, atol=1e-7)


def test_indicators_with_an_empty_level_can_be_followed_to_rounding_level():
    rng = np.random.default_rng(3)
    levels, x = rng.integers(0, 5, 200), rng.normal(size=200)
    X, y = np.c_[np.eye(5)[levels], x], rng.poisson(np.exp(1 + 0.5 * x)) * (levels > 0)
    path = lp.lasso(X, y, family="poisson")
    assert path.best().predict(X)[levels == 0].max() < 1e-3
    assert Objective(X, y, "poisson").violation(path, path.lambdas[:1] * 1e-15) < 1e-9
