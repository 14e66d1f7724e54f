"""The generalized lasso, the fused lasso and the trend filter give the right paths."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import lars_path as lp
from lars_path.solvers.structured import forest

from checks.precise_structured import precise_coef
from checks.precise_trend import precise_trend
from checks.structured import assert_consistent, assert_matches_cvxpy, differences, incidence
from checks.structured_problems import FAMILIES

EPS = np.finfo(float).eps
close = np.testing.assert_allclose
small_integers = st.lists(st.integers(-3, 3), min_size=5, max_size=12).map(np.array)


def chain_and_identity(p):
    return np.vstack([np.diff(np.eye(p), axis=0), np.eye(p)])


def badly_scaled(penalty, seed, apart, scale):
    rng = np.random.default_rng(seed)
    X = (apart * rng.normal(size=(20, 8)) + rng.normal(size=(20, 1))) * rng.choice([1, scale], 8)
    y = rng.normal(size=20)
    penalties = {
        "graph": lambda: incidence(rng.integers(0, 8, (15, 2)), 8),
        "sparse chain": lambda: chain_and_identity(8),
        "normal": lambda: rng.normal(size=(15, 8)),
        "integer": lambda: rng.integers(-1, 2, (12, 8)).astype(float),
    }
    return X, y, penalties[penalty]()


def assert_precise(path, X, y, D, weights, tolerance):
    """The fit is that of a 120-digit solver, in the middle of segments all along the path."""
    for step in np.linspace(0, len(path.lambdas) - 2, 5).round() + 0.5:
        model = path.at(step, "step")
        error = X @ (model.coef - precise_coef(X, y, D, model.lambda_, weights))
        assert weights @ error**2 < tolerance**2 * (weights @ y**2)


@pytest.mark.parametrize("family", FAMILIES)
def test_against_cvxpy(family):
    for seed in range(40):
        path, (X, y, D, weights, l2) = family(np.random.default_rng(seed))
        assert_consistent(path, X, y, D, weights)
        if seed < 15:
            assert_matches_cvxpy(path, X, y, D, weights, l2)


def test_fused_regression_with_more_rows_than_columns_in_d():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(47, 15))
    y, D = X[:, 3:8].sum(axis=1) + rng.normal(size=47), chain_and_identity(15)
    path = lp.fused_lasso(y, X=X, sparsity=1)
    assert_consistent(path, X, y, D)
    assert_matches_cvxpy(path, X, y, D, shares=np.geomspace(1e-3, 1, 8))
    close(lp.generalized_lasso(X, y, sparse.csr_matrix(D)).coefs, path.coefs)


def test_a_response_that_no_column_explains_has_exact_zeros():
    X, D = np.zeros((1, 4)), np.random.default_rng(0).normal(size=(2, 4))
    path = lp.generalized_lasso(X, [1.0], D, l2=0.1)
    assert not path.coefs.any()
    assert path.check(X, [1.0]) == 0


def test_a_path_long_enough_to_refactorise():
    rng = np.random.default_rng(1)
    X, y, D = rng.normal(size=(80, 40)), rng.normal(size=80), rng.normal(size=(90, 40))
    path = lp.generalized_lasso(X, y, D)
    assert len(path.lambdas) > 64
    assert_consistent(path, X, y, D)


@pytest.mark.parametrize("convention", ["lars", "glmnet", "sklearn"])
def test_the_identity_gives_the_lasso(diabetes, convention):
    options = {"intercept": True, "standardize": True, "convention": convention}
    lasso = lp.lasso(*diabetes, **options)
    path = lp.generalized_lasso(*diabetes, np.eye(10), **options)
    close(path.lambdas, lasso.lambdas)
    close(path.coefs, lasso.coefs, atol=1e-9)
    close(path.intercept(0.4), lasso.intercept(0.4))
    close(path.best("cp").coef, lasso.best("cp").coef)
    assert [event[2:] for event in path.events] == [event[2:] for event in lasso.events]
    assert path.check(*diabetes) < 1e-12


def test_the_identity_with_l2_gives_the_elastic_net_on_wide_data():
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(6, 10)), rng.normal(size=6)
    path = lp.generalized_lasso(X, y, np.eye(10), l2=0.3, intercept=True, standardize=True)
    close(path.coefs, lp.elastic_net(X, y, l2=0.3).coefs, atol=1e-10)


class TestProperties:
    @given(small_integers, st.integers(0, 3))
    def test_banded_and_dense_algebra_agree(self, y, order):
        D = np.diff(np.eye(len(y)), order + 1, axis=0)
        fast, dense = lp.trend_filter(y, order), lp.generalized_lasso(np.eye(len(y)), y, D)
        close(fast.lambdas, dense.lambdas)
        close(fast.coefs, dense.coefs, atol=1e-9)
        assert fast.df.tolist() == dense.df.tolist()

    @given(small_integers)
    def test_doubling_every_edge_of_a_chain_halves_lambda(self, y):
        edges = [(i, i + 1) for i in range(len(y) - 1)]
        chain, doubled = lp.fused_lasso(y), lp.fused_lasso(y, edges=edges + edges[::-1])
        close(2 * doubled.lambdas, chain.lambdas)
        close(doubled.coefs, chain.coefs, atol=1e-12)

    @given(small_integers, st.floats(0.01, 3), st.floats(0.01, 3))
    def test_sparsity_soft_thresholds_the_fit(self, y, sparsity, lam):
        plain = lp.fused_lasso(y).coef(lam, "lambda")
        shrunk = np.sign(plain) * np.maximum(np.abs(plain) - sparsity * lam, 0)
        close(lp.fused_lasso(y, sparsity=sparsity).coef(lam, "lambda"), shrunk, atol=1e-10)

    @given(small_integers, st.integers(0, 3), st.integers(-90, 90), st.integers(-20, 20))
    def test_units_do_not_matter(self, y, order, y_power, x_power):
        path, x = lp.trend_filter(y, order), np.arange(len(y)) * 10.0**x_power
        scaled = lp.trend_filter(y * 10.0**y_power, order, x=x)
        close(scaled.lambdas, path.lambdas * 10.0 ** (y_power + order * x_power))
        close(scaled.coefs / 10.0**y_power, path.coefs, atol=1e-9)

    @given(small_integers, st.integers(0, 3), st.integers(0, 100))
    def test_repeated_positions_in_any_order_act_as_weights(self, y, order, seed):
        rng = np.random.default_rng(seed)
        counts = rng.integers(1, 4, len(y))
        x = rng.permutation(np.repeat(np.arange(len(y)), counts))
        path, weighted = (
            lp.trend_filter(y[x], order, x=x),
            lp.trend_filter(y, order, weights=counts),
        )
        close(path.coefs, weighted.coefs[:, x], atol=1e-9)
        close(path.rss, weighted.rss, atol=1e-9)
        assert path.check(x, y[x]) < 1e-12


class TestAccuracy:
    @pytest.mark.parametrize("order", [1, 2, 3])
    @pytest.mark.parametrize("even", [True, False])
    def test_trend_at_5000_points(self, order, even):
        rng, n = np.random.default_rng(order), 5000
        x = np.arange(float(n)) if even else np.sort(rng.uniform(0, n, n))
        y = np.sin(x / 400) + 0.3 * rng.normal(size=n)
        path = lp.trend_filter(y, order, x=x, max_steps=1200)
        model = path.at(1199.5, "step")
        signs = path.record.knots.signs_at(1199.5)
        fit, largest_dual, keeps_signs = precise_trend(
            x, y, np.ones(n), order, signs, model.lambda_
        )
        assert keeps_signs
        assert largest_dual <= 1
        close(model.coef, fit, rtol=0, atol=1e-11)

    @pytest.mark.parametrize("order", [1, 2, 3])
    def test_a_long_polynomial_has_one_knot(self, order):
        x = np.sort(np.random.default_rng(0).uniform(size=5000))
        for y in (np.full(5000, 3.0), 0.3 * x + 1, (x - 0.5) ** order):
            path = lp.trend_filter(y, order, x=x, max_steps=3)
            assert path.lambdas.tolist() == [0]
            close(path.coef(1), y, atol=1e-14)

    @pytest.mark.parametrize(
        ("penalty", "seed"),
        [("graph", 2), ("graph", 3), ("sparse chain", 1), ("normal", 21), ("integer", 8)],
    )
    @pytest.mark.parametrize(("apart", "scale"), [(1e-3, 1e8), (1e-5, 1e8), (1e-3, 1e11)])
    def test_collinear_columns_of_very_different_sizes(self, penalty, seed, apart, scale):
        """Knots come within an ulp of each other, and rows of D cancel large coefficients."""
        X, y, D = badly_scaled(penalty, seed, apart, scale)
        path = lp.generalized_lasso(X, y, D)
        assert (np.diff(path.lambdas) < 0).all()
        assert_precise(path, X, y, D, np.ones(20), 1e-9)
        assert path.check(X, y) < 1e-13

    @pytest.mark.parametrize("seed", range(12))
    def test_columns_1e11_apart_are_followed_with_or_without_standardising(self, seed):
        X, y, D = badly_scaled("graph", seed, 1e-3, 1e11)
        assert_precise(lp.generalized_lasso(X, y, D), X, y, D, np.ones(20), 1e-6)
        assert lp.generalized_lasso(X, y, D, standardize=True).check(X, y) < 1e-10

    def test_a_path_that_took_a_real_gap_for_rounding_is_refused(self, monkeypatch):
        monkeypatch.setattr("lars_path.solvers.structured.dense.DenseAlgebra.shortest_step", 1e-6)
        with pytest.raises(FloatingPointError, match="cannot be followed"):
            lp.generalized_lasso(*badly_scaled("graph", 2, 1e-3, 1e8))

    @pytest.mark.parametrize("seed", range(6))
    def test_columns_of_very_different_sizes(self, seed):
        rng = np.random.default_rng(seed)
        X = (0.03 * rng.normal(size=(30, 10)) + rng.normal(size=(30, 1))) * rng.choice([1, 1e8], 10)
        y, edges = rng.normal(size=30), rng.integers(0, 10, (20, 2))
        for D in (rng.normal(size=(20, 10)), incidence(edges, 10)):
            # A long column's correlation is rounded by 1e8 times more than a short one's.
            assert_precise(lp.generalized_lasso(X, y, D), X, y, D, np.ones(30), 1e8 * EPS)

    @pytest.mark.parametrize("seed", range(4))
    def test_weights_of_very_different_sizes(self, seed):
        rng = np.random.default_rng(seed)
        y, w, X = 1e3 + rng.normal(size=9), 10 ** rng.uniform(-4, 4, 9), np.eye(9)
        x, D = np.cumsum(rng.uniform(0.1, 3, 9)), rng.integers(-1, 2, (14, 9)).astype(float)
        assert_precise(lp.generalized_lasso(None, y, D, weights=w), X, y, D, w, 1e-11)
        for order in range(4):
            path = lp.trend_filter(y, order, x=x, weights=w)
            assert_precise(path, X, y, differences(x, order), w, 1e-11)

    @pytest.mark.parametrize("X", [None, np.eye(6)])
    def test_lambdas_whose_squares_would_underflow(self, X):
        y, D = np.array([3.0, 1, 4, 1, 5, 9]), chain_and_identity(6)
        path, tiny = lp.generalized_lasso(X, y, D), lp.generalized_lasso(X, 1e-95 * y, 1e95 * D)
        close(tiny.lambdas, 1e-190 * path.lambdas)
        close(tiny.coefs * 1e95, path.coefs, atol=1e-12)

    @pytest.mark.parametrize("sparsity", [0, 1])
    def test_ties_in_an_integer_image_survive_thousands_of_pivots(self, sparsity):
        y = np.random.default_rng(1).integers(0, 4, (30, 30))
        path = lp.fused_lasso(y, sparsity=sparsity)
        assert (path.lambdas[1:] < path.lambdas[:-1] * (1 - 1e-8)).all()
        assert path.check(y) < 1e-11

    @pytest.mark.parametrize("sparsity", [0, 0.3])
    def test_an_image_is_solved_afresh_only_where_its_groups_change(self, sparsity, monkeypatch):
        y, regroup, calls = (
            np.random.default_rng(2).normal(size=(16, 16)),
            forest.regroup,
            [],
        )
        monkeypatch.setattr(forest, "regroup", lambda *args: calls.append(0) or regroup(*args))
        path = lp.fused_lasso(y, sparsity=sparsity)
        assert len(calls) == len(path.lambdas)
        assert_matches_cvxpy(path, None, y.ravel(), path.D.toarray(), shares=[0.3, 0.8])

    def test_a_long_chain_stays_small(self):
        n = 200_000
        y = np.random.default_rng(0).normal(size=n) + 3 * (np.arange(n) >= 70_000)
        path = lp.fused_lasso(y)
        assert len(path.lambdas) == n
        assert len(pickle.dumps(path)) < 150 * n
        fit = path.coef(500, "lambda")
        dual, jumps = np.cumsum(fit - y)[:-1], np.diff(fit)
        assert np.abs(dual).max() < 500 + 1e-6
        close(dual[jumps != 0], 500 * np.sign(jumps[jumps != 0]))
        assert path.check(y) < 1e-12
        with pytest.raises(MemoryError, match="fewer values"):
            _ = path.coefs

    @pytest.mark.parametrize("order", range(4))
    def test_check_sees_a_small_error_but_not_rounding(self, order):
        rng = np.random.default_rng(0)
        y = 1e9 + rng.normal(size=30)
        path = lp.trend_filter(y, order)
        assert path.check(y) < 1e-12
        assert path.check(y + 1e-2 * rng.normal(size=30)) > 1e-5
