"""The solver of one model, against the optimality conditions in extended precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import lars_path as lp
from lars_path.problems.prepare import prepare
from lars_path.sklearn import ElasticNet, Lasso, Ridge
from lars_path.solvers.quadratic.descent import single_columns, solve_by_descent

from checks.curved import assert_close, simulate
from checks.hard_designs import FAMILIES, standardise
from checks.kkt import backward_error

FORMS = [np.array, np.asfortranarray, sparse.csr_array]


def solve(X, y, lam, ratio, positive=False):
    penalty = single_columns(X.shape[1], ratio, 1.0 - ratio, positive)
    return solve_by_descent(prepare(X, y, standardize=False).loss, penalty, lam)


def largest_lambda(X, y):
    Z, centred = standardise(X, y, scale=False)
    return np.abs(centred @ Z).max()


def assert_optimal(X, y, lam, ratio, coefs, positive=False):
    options = {"standardize": False, "positive": positive}
    assert backward_error(X, y, [lam], coefs[None], np.arange(len(coefs)), ratio, **options) < 5e-14


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(203, 41), (70, 150)])
@pytest.mark.parametrize(("ratio", "positive"), [(1, False), (1, True), (0.5, False), (0, False)])
def test_ordinary_data_is_solved_to_rounding_level(form, shape, ratio, positive):
    X, y = simulate(0, *shape)
    X[np.random.default_rng(1).random(shape) < 0.7] = 0
    X[:, 5] = 3
    for lam in largest_lambda(X, y) * np.array([1.5, 0.5, 0.1]):
        assert_optimal(X, y, lam, ratio, solve(form(X), y, lam, ratio, positive), positive)


def is_clearly_unique(X, y, lam, coefs):
    """Whether the columns at or near their limit are well conditioned and free of offsets."""
    Z, centred = standardise(X, y, scale=False)
    near = np.abs((centred - Z @ coefs) @ Z) > 0.7 * lam
    norms = np.linalg.norm(Z[:, near], axis=0)
    if not near.any():
        return True
    if near.sum() >= len(y) or (np.linalg.norm(X[:, near], axis=0) > 100 * norms).any():
        return False
    return np.linalg.cond(Z[:, near] / norms) < 10


@pytest.mark.parametrize("form", FORMS[::2])
@pytest.mark.parametrize("family", FAMILIES)
def test_an_answer_on_a_hard_design_is_that_of_the_path(family, form):
    X, y = FAMILIES[family](np.random.default_rng(0))
    path = lp.lasso(X, y, standardize=False)
    for lam in path.lambdas[0] * np.array([2, 0.6, 0.05, 1e-4, 1e-10]):
        coefs = solve(form(X), y, lam, 1)
        if lam > 0.01 * path.lambdas[0] and is_clearly_unique(X, y, lam, path.coef(lam, "lambda")):
            assert coefs is not None
        if coefs is not None:
            assert_optimal(X, y, lam, 1, coefs)
            assert_close(coefs, path.coef(lam, "lambda"), 1e-8)


@pytest.mark.parametrize("form", FORMS[::2])
def test_a_solution_that_is_not_unique_is_left_to_the_path(form):
    X, y = simulate(0, 100, 20)
    lam = 0.05 * largest_lambda(X, y)
    first, second = np.flatnonzero(coefs := solve(form(X), y, lam, 1))[:2]
    blend = (np.sign(coefs[first]) * X[:, first] + np.sign(coefs[second]) * X[:, second]) / 2
    for extra in (X[:, first], -X[:, first], blend):
        assert solve(form(np.column_stack([X, extra])), y, lam, 1) is None


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("ratio", [1, 0.5])
def test_a_common_factor_that_stalls_the_sweeps_is_left_to_a_direct_method(form, ratio):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(401, 283)) + 2 * rng.normal(size=(401, 1))
    y = X @ rng.normal(size=283)
    lam = 1e-3 * largest_lambda(X, y)
    assert_optimal(X, y, lam, ratio, ElasticNet(lam / 401, l1_ratio=ratio).fit(form(X), y).coef_)


@pytest.mark.parametrize("form", FORMS[::2])
@pytest.mark.parametrize("share", [0.3, 0.003])
@pytest.mark.parametrize("tie", ["none", "copy", "blend"])
def test_an_estimator_lies_on_its_path_where_columns_tie(tie, share, form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 330)) * (rng.random((600, 330)) < 0.2)
    y = X[:, :2] @ [5, 5] + X[:, 2:] @ rng.normal(size=328) / 3
    if tie != "none":
        X[:, -1] = X[:, 0] if tie == "copy" else (X[:, 0] + X[:, 1]) / 2
    lam = share * largest_lambda(X, y)
    assert (solve(form(X), y, lam, 1) is None) == (tie != "none")
    for estimator, ratio in (Lasso(lam / 600), 1), (ElasticNet(lam / 600), 0.5):
        coefs = estimator.fit(form(X), y).coef_
        assert_optimal(X, y, lam, ratio, coefs)
        assert_close(coefs, estimator.path_.coef(lam / 600, "lambda"), 1e-11)


@pytest.mark.parametrize("form", FORMS)
def test_a_lambda_on_its_own_has_the_solution_that_the_grid_finds(form):
    X, y = simulate(0, 80, 300)
    X[:, 7] = 1.0
    grid, alone = (lp.elastic_net(form(X), y, l1_ratio=0.5) for _ in range(2))
    assert_close(alone.coef(grid.lambdas[50], "lambda"), grid.coefs[50], 1e-11)
    assert_close(alone.coefs, grid.coefs, 1e-11)


@pytest.mark.parametrize("seed", range(8))
def test_a_faint_ridge_term_shares_out_tied_columns_as_the_path_does(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 2, (40, 4))[:, [0, 1, 2, 3, 0]]
    fitted = ElasticNet(0.1, l1_ratio=1 - 1e-12).fit(X, 2.0 * X[:, 0] + rng.integers(-2, 3, 40))
    assert_close(fitted.coef_, fitted.path_.coef(0.1, "lambda"), 1e-9)


def wide_sparse(trait):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 300)) * (rng.random((40, 300)) < 0.2)
    weights = np.ones(40)
    match trait:
        case "indicators":
            X = (X != 0) * 1.0
        case "repeated and empty rows":
            X[0], X[1] = X[2], 0.0
        case "a tiny row":
            X[0] *= 1e-9
        case "a constant column":
            X[:, 0] = 1.0
        case "a strong column":
            X[:, 0] = 10 * rng.normal(size=40)
        case "a large offset":
            X[:, 0] += 2.0**30
        case "weights":
            weights = rng.exponential(size=40) * (np.arange(40) % 7 > 0)
    return X, rng.normal(size=40) + 100, weights


def stacked_ridge(X, y, weights, intercept, l2):
    """Least squares on the rows of X and of sqrt(l2) I."""
    origin = X[0] * intercept
    means, mean = (np.average(a, 0, weights) * intercept for a in (X - origin, y))
    roots, p = np.sqrt(weights), X.shape[1]
    matrix = np.vstack([(X - origin - means) * roots[:, None], np.sqrt(l2) * np.eye(p)])
    coefs = np.linalg.lstsq(matrix, np.append((y - mean) * roots, np.zeros(p)))[0]
    return coefs, mean - (origin + means) @ coefs


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "trait",
    [
        "plain",
        "indicators",
        "repeated and empty rows",
        "a constant column",
        "a strong column",
        "weights",
    ],
)
def test_wide_sparse_ridge_regression_is_least_squares_on_stacked_rows(trait, intercept):
    X, y, weights = wide_sparse(trait)
    for l2 in (0.1, 30, 1e9):
        fitted = Ridge(l2, fit_intercept=intercept).fit(sparse.csr_array(X), y, weights)
        coefs, constant = fitted.coef_, fitted.intercept_
        expected = stacked_ridge(X, y, weights, intercept, l2)
        assert_allclose(coefs, expected[0], atol=1e-11 * np.abs(expected[0]).max(), rtol=0)
        assert constant == pytest.approx(expected[1], rel=1e-12)


@pytest.mark.parametrize("trait", ["weights", "a tiny row", "a large offset"])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_wide_sparse_ridge_is_right_and_keeps_its_own_data(form, trait):
    X, y, weights = wide_sparse(trait)
    coefs, constant = stacked_ridge(X, y, weights, True, 2.0)
    matrix = form(X)
    fitted = Ridge(2.0).fit(matrix, y, weights)
    assert np.array_equal(matrix.toarray(), X)
    matrix.data[:], y[:], weights[:] = 1.0, 0.0, 1.0
    for found in (fitted.coef_, fitted.path_.coef(2.0, "lambda")):
        assert_allclose(found, coefs, atol=1e-12, rtol=0)
    assert fitted.intercept_ == pytest.approx(constant, rel=1e-10)


@pytest.mark.parametrize(
    ("value", "words"), [(np.nan, "missing value"), (np.inf, "infinite"), (1e200, "other units")]
)
def test_wide_sparse_ridge_names_a_bad_value(value, words):
    X, y, _ = wide_sparse("plain")
    X[3, 4] = value
    with pytest.raises(ValueError, match=words):
        Ridge().fit(sparse.csr_array(X), y)
