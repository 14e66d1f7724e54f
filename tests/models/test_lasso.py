"""Properties of the four least-angle paths, and of their options."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls

import lars_path as lp

from checks.engine import METHODS, TINY_DELAY, TINY_POOL, fit_in_blocks, problems
from checks.kkt import assert_right, standardised, violation

methods = st.sampled_from(METHODS)


def assert_same_path(path, lambdas, coefs):
    assert_allclose(path.lambdas, lambdas, rtol=1e-8, atol=1e-11 * lambdas[0])
    assert_allclose(path.coefs, coefs, rtol=1e-7, atol=1e-9 * abs(coefs).max())


@given(problems(), methods, st.booleans(), st.booleans())
def test_optimal_at_knots_and_between(problem, method, intercept, standardize):
    X, y, _ = problem
    options = {"intercept": intercept, "standardize": standardize}
    path = lp.lars(X, y, method, **options)
    assert_right(path, X, y, method, **options)
    assert path.check(X, y) < 1e-11


@given(problems())
def test_lambda_and_rss_fall_while_the_norm_rises(problem):
    X, y, _ = problem
    path = lp.lasso(X, y)
    assert (np.diff(path.lambdas) < 0).all()
    assert (np.diff(abs(path.coefs) @ standardised(X, y)[2]) > 0).all()
    assert (np.diff(path.rss) < 0).all()
    residuals = y[:, None] - path.predict(X, path.lambdas, "lambda")
    assert_allclose(path.rss, (residuals**2).sum(axis=0), rtol=1e-7, atol=1e-18 * y @ y)


@given(problems(), methods)
def test_the_end_is_least_squares(problem, method):
    X, y, _ = problem
    with_ones = np.column_stack([np.ones(len(y)), X])
    fitted = with_ones @ np.linalg.lstsq(with_ones, y)[0]
    assert_allclose(lp.lars(X, y, method).predict(X, 1), fitted, atol=1e-9 * abs(y).max())


@given(problems(), methods, st.integers(-12, 12))
def test_units_of_columns_and_response(problem, method, power):
    X, y, rng = problem
    scales = 10.0 ** rng.integers(-12, 13, X.shape[1]) * rng.choice([-1, 1], X.shape[1])
    shifts, factor = 100 * rng.normal(size=X.shape[1]), -(10.0**power)
    path, moved = lp.lars(X, y, method), lp.lars((X + shifts) * scales, (y + 7) * factor, method)
    assert_same_path(path, moved.lambdas / abs(factor), moved.coefs * scales / factor)
    expected = (path.predict(X, 0.3) + 7) * factor
    assert_allclose(moved.predict((X + shifts) * scales, 0.3), expected, atol=1e-7 * abs(factor))


@given(problems(), methods)
def test_order_of_rows_and_columns(problem, method):
    X, y, rng = problem
    rows, columns = map(rng.permutation, X.shape)
    path = lp.lars(X, y, method)
    shuffled = lp.lars(X[rows][:, columns], y[rows], method)
    assert_same_path(shuffled, path.lambdas, path.coefs[:, columns])


@given(problems(tall=True), st.floats(0, 1.2))
def test_orthonormal_columns_give_soft_thresholding(problem, share):
    X, y, _ = problem
    Q = np.linalg.qr(X - X.mean(axis=0))[0]
    lam = share * abs(y @ Q).max()
    thresholded = np.sign(y @ Q) * np.maximum(abs(y @ Q) - lam, 0)
    assert_allclose(lp.lasso(Q, y).coef(lam, "lambda"), thresholded, atol=1e-11 * abs(y).max())


@given(problems(), methods, st.sampled_from([TINY_DELAY, TINY_POOL]))
def test_block_sizes_do_not_change_the_path(problem, method, blocks):
    X, y, _ = problem
    path = lp.lars(X, y, method)
    assert_same_path(fit_in_blocks(X, y, blocks, method), path.lambdas, path.coefs)


def test_check_notices_other_data(diabetes):
    X, y = diabetes
    for method in METHODS:
        path = lp.lars(X, y, method)
        assert path.check(X, y + 1) > 1e-3
        assert path.check(X, y + X["bmi"] - X["bmi"].mean()) > 1e-3
        assert path.check(X.assign(age=X["age"].to_numpy()[::-1]), y) > 1e-3


# Options


@given(problems(), methods, st.data())
def test_options_in_any_combination(problem, method, data):
    X, y, rng = problem
    options = {
        "intercept": data.draw(st.booleans()),
        "standardize": data.draw(st.booleans()),
        "positive": method == "lasso" and data.draw(st.booleans()),
        "weights": rng.exponential(size=len(y)) * (np.arange(len(y)) % 7 < 6),
        "penalty_factor": rng.choice([0, 0.3, 1, 1, 1, 4, np.inf], X.shape[1]),
    }
    assert_right(lp.lars(X, y, method, **options), X, y, method, **options)


@given(problems(), methods)
def test_integer_weights_are_repeated_rows(problem, method):
    X, y, rng = problem
    counts = rng.integers(0, 4, len(y)) + (np.arange(len(y)) < 4)
    repeated = lp.lars(X.repeat(counts, axis=0), y.repeat(counts), method)
    path = lp.lars(X, y, method, weights=counts, frequency_weights=True)
    assert_same_path(path, repeated.lambdas, repeated.coefs)
    assert_allclose(path.summary()["Cp"], repeated.summary()["Cp"], rtol=1e-6)


@pytest.mark.parametrize(
    "fit",
    [
        *(partial(lp.lars, method=method) for method in METHODS),
        partial(lp.elastic_net, l2=0.1),
        lambda X, y: lp.lasso(X, y).relaxed(),
        lambda X, y: lp.lasso(lp.Moments(X, y)),
        lambda X, y: lp.lasso(
            lp.Moments.from_gram(X.T @ X, y @ X, len(y), yty=y @ y), intercept=False
        ),
        lambda X, y: lp.elastic_net(X, y, l2=0.1).relaxed(),
    ],
)
def test_rounding_in_an_exact_fit_of_repeated_rows_is_not_taken_for_noise(fit):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(30, 30)) + 10 * rng.normal(size=(30, 1)), rng.normal(size=30)
        path = fit(X.repeat(2, axis=0), y.repeat(2))
        assert np.isnan(path.summary()["Cp"]).all()
        with pytest.raises(ValueError, match="fits the data exactly"):
            path.best("bic")


def test_a_refit_keeps_the_digits_of_a_tiny_residual():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 10))
    y = X.sum(axis=1) + 1e-7 * rng.normal(size=200)
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(200)]), y)[1][0]
    assert_allclose(lp.lasso(X, y).relaxed().rss[-1], expected, rtol=1e-6)


def test_penalty_factors_keep_and_exclude_by_name(diabetes):
    X, y = diabetes
    path = lp.lasso(X, y, penalty_factor={"age": 0, "bmi": np.inf})
    start = path.at(np.inf, "lambda")
    assert start.active == ("age",)
    assert_allclose([start.coef[0], start.intercept], np.polyfit(X["age"], y, 1))
    without = lp.lasso(X.drop(columns="bmi"), y, penalty_factor={"age": 0})
    assert_same_path(path, without.lambdas, np.insert(without.coefs, 2, 0, axis=1))


@given(problems(tall=True))
def test_positive_ends_at_non_negative_least_squares(problem):
    X, y, _ = problem
    right = nnls(X - X.mean(axis=0), y - y.mean())[0]
    assert_allclose(lp.lasso(X, y, positive=True).coef(1), right, atol=1e-9)


@given(problems(), st.floats(0, 1))
def test_relaxed_is_least_squares_on_the_active_set(problem, fraction):
    X, y, rng = problem
    weights = rng.uniform(0.5, 2, len(y))
    path = lp.lasso(X, y, weights=weights)
    active, model = path.coef(fraction) != 0, path.relaxed().at(fraction)
    roots = np.sqrt(weights)
    columns = np.column_stack([roots, X[:, active] * roots[:, None]])
    right = np.linalg.lstsq(columns, y * roots)[0]
    assert not model.coef[~active].any()
    assert_allclose([model.intercept, *model.coef[active]], right, atol=1e-7 * abs(right).max())
    assert path.relaxed().check(X, y) < 1e-9


# Early stops


@given(problems(), methods, st.integers(0, 6))
def test_max_steps_gives_the_start_of_the_path(problem, method, steps):
    X, y, _ = problem
    whole, path = lp.lars(X, y, method), lp.lars(X, y, method, max_steps=steps)
    assert_same_path(path, whole.lambdas[: steps + 1], whole.coefs[: steps + 1])
    assert path.stop_reason == ("max_steps" if len(whole.lambdas) > steps + 1 else None)


@given(problems(), st.integers(0, 6))
def test_max_features_ends_before_one_more_enters(problem, count):
    X, y, _ = problem
    whole, path = lp.lasso(X, y), lp.lasso(X, y, max_features=count)
    sizes = np.count_nonzero(abs(whole.coefs[1:]) + abs(whole.coefs[:-1]), axis=1)
    last = np.argmax(np.append(sizes, count + 1) > count)
    assert_same_path(path, whole.lambdas[: last + 1], whole.coefs[: last + 1])
    assert path.complete == (sizes.max() <= count)


@given(problems(), st.floats(0.01, 1))
def test_stop_ratio_ends_exactly_there(problem, ratio):
    X, y, _ = problem
    whole, path = lp.lasso(X, y), lp.lasso(X, y, stop_ratio=ratio)
    assert path.stop_reason == "stop_ratio"
    assert path.lambdas[-1] == pytest.approx(ratio * whole.lambdas[0], rel=1e-13)
    assert_allclose(path.coefs, whole.coef(path.lambdas, "lambda"), atol=1e-10)


@pytest.mark.parametrize("limit", [{"max_steps": 20}, {"max_features": 20}, {"stop_ratio": 0.05}])
def test_short_paths_on_many_columns(limit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 1500))
    y = X[:, :5].sum(axis=1) + rng.normal(size=40)
    path = lp.lasso(X, y, **limit)
    assert path.stop_reason in limit
    assert violation(path, X, y) < 1e-12


def test_constant_columns_stay_at_zero(diabetes):
    X, y = diabetes
    path = lp.lasso(X.assign(one=0.1), y)
    assert_array_equal(path.coefs[:, -1], 0)
    assert_allclose(path.coefs[:, :-1], lp.lasso(X, y).coefs, atol=1e-10)


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"method": "lass"}, ValueError, "method='lass' is unknown.*stagewise"),
        ({"method": "lar", "positive": True}, ValueError, "needs method='lasso'"),
        ({"stop_ratio": 2}, ValueError, "stop_ratio=2 .* from 0 to 1"),
        ({"max_steps": 2.5}, TypeError, "max_steps=2.5 is not a whole number"),
        ({"max_features": -1}, ValueError, "max_features=-1 .* 0 or more"),
        ({"intercept": "False"}, TypeError, "intercept='False' is not a switch"),
        ({"convention": "mass"}, ValueError, "only to lp.ridge"),
    ],
)
def test_bad_options(diabetes, options, error, text):
    with pytest.raises(error, match=text):
        lp.lars(*diabetes, **options)


@pytest.mark.parametrize("seed", range(20))
def test_no_knots_are_left_when_unpenalised_columns_fit_exactly(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(24, 150)) + 5 * rng.normal(size=(24, 1)), rng.normal(size=24)
    factors = np.arange(150) >= 27
    for l2 in (0, 1):
        path = lp.elastic_net(X, y, l2=l2, penalty_factor=factors.astype(float))
        assert_array_equal(path.lambdas, [0])
        assert_allclose(path.predict(X, 0, "lambda"), y, atol=1e-9)
