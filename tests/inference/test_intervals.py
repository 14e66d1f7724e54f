"""`selective_inference`, `debiased_lasso` and their noise level, as users call them."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, stats
from sklearn.linear_model import LassoLars

import lars_path as lp
from lars_path.inference import debiased

ON_SIGNS = partial(lp.selective_inference, condition="signs")
each_method = pytest.mark.parametrize(
    "infer", [lp.selective_inference, ON_SIGNS, lp.debiased_lasso]
)
each_shape = pytest.mark.parametrize("shape", [(60, 8), (40, 50)])


def sample(shape, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal(shape) + 0.5 * rng.standard_normal((shape[0], 1))
    return X, 3 + X[:, :3] @ [1.5, -1.0, 0.6] + rng.standard_normal(shape[0])


def assert_same(fit, other, scale=1.0):
    assert len(fit.names) == len(other.names) > 0
    for name in ("estimates", "lower", "upper"):
        np.testing.assert_allclose(getattr(fit, name) / scale, getattr(other, name), 1e-6, 1e-9)
    np.testing.assert_allclose(fit.p_values, other.p_values, 1e-6)


def standardised(X):
    return (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(len(X))


def lasso_by_sklearn(Z, y, lam):
    return LassoLars(alpha=lam / len(y), fit_intercept=False).fit(Z, y).coef_


# Both methods


@each_method
@each_shape
@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_units_do_not_matter(infer, shape, unit):
    X, y = sample(shape)
    units = np.geomspace(1e-30, 1e30, shape[1])
    fit = infer((X + 100) * units, (y - 50) * unit)
    assert_same(fit, infer(X, y), unit / units[fit.columns])


@each_method
@each_shape
@pytest.mark.parametrize("intercept", [True, False])
def test_sparse_x_and_moments_give_the_same(infer, shape, intercept):
    X, y = sample(shape)
    X[np.abs(X) < 0.5] = 0.0
    expected = infer(X, y, intercept=intercept)
    assert_same(infer(sparse.csr_array(X), y, intercept=intercept), expected)
    assert_same(infer(lp.Moments(X, y), intercept=intercept), expected)


@each_method
@each_shape
def test_weights_are_precisions_or_counts(infer, shape):
    X, y = sample(shape)
    counts = np.random.default_rng(1).integers(0, 3, len(y))
    repeated = infer(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same(infer(X, y, weights=counts, frequency_weights=True), repeated)
    roots = np.sqrt(counts[counts > 0])
    whitened = infer(X[counts > 0] * roots[:, None], y[counts > 0] * roots, intercept=False)
    assert_same(infer(X, y, weights=counts * 1e-3, intercept=False), whitened)


@each_method
@each_shape
def test_excluded_and_constant_columns_are_as_if_absent(infer, shape):
    X, y = sample(shape)
    fit = infer(np.column_stack([y, np.ones(len(y)), X]), y, penalty_factor={0: np.inf})
    assert_same(fit, infer(X, y))
    assert fit.columns.min() == 2


@each_method
def test_bad_arguments_are_named(infer):
    X, y = sample((60, 8))
    for options in [{"level": 95}, {"level": 1}, {"sigma2": 0}, {"sigma2": -1}, {"convention": 1}]:
        with pytest.raises(ValueError, match=next(iter(options))):
            infer(X, y, **options)
    for exact in (X[:, 0] - X[:, 1], np.ones(60)):
        for data in [(X, exact), (lp.Moments(X, exact),)]:
            with pytest.raises(ValueError, match="Pass sigma2="):
                infer(*data)
    products = lp.Moments.from_gram(X.T @ X, X.T @ y, n=60)
    with pytest.raises(ValueError, match="yty="):
        infer(products, intercept=False)
    options = {"sigma2": 1, "intercept": False}
    assert_same(infer(products, **options), infer(X, y, **options))


@each_method
def test_the_result_prints_plots_and_pickles(infer):
    X, y = sample((60, 8))
    fit = infer(pd.DataFrame(X, columns=["$<b>_$", *"bcdefgh"]), y, level=0.9)
    assert "Each 90% interval covers" in repr(fit) and "assuming" in repr(fit)
    assert "(least squares)" in repr(fit) and "&lt;b&gt;" in fit._repr_html_()
    assert_same(pickle.loads(pickle.dumps(fit)), fit)
    with pytest.raises(ValueError, match="read-only"):
        fit.summary()["lower"][0] = 0
    for ax, scale in [(fit.plot(standardize=False), 1), (fit.plot(), X.std(axis=0)[fit.columns])]:
        ax.figure.canvas.draw()
        assert tuple(label.get_text() for label in ax.get_yticklabels()) == fit.names
        drawn = np.array(ax.collections[0].get_segments())[:, :, 0].T
        np.testing.assert_allclose(drawn, [fit.lower * scale, fit.upper * scale])
    assert len(fit.plot(top=1).get_yticks()) == 1


# The noise


def test_with_enough_rows_the_noise_is_that_of_least_squares():
    X, y = sample((60, 8))
    fit = lp.selective_inference(np.column_stack([X, X[:, 6] + X[:, 7]]), y, positive=True)
    assert fit.sigma2_source == "least squares"
    assert fit.sigma2 == pytest.approx(np.linalg.lstsq(np.c_[X, np.ones(60)], y)[1][0] / 51)
    assert lp.selective_inference(X, y, sigma2=2).sigma2_source == "given"


@pytest.mark.parametrize("shape", [(40, 50), (150, 400)])
def test_the_scaled_lasso_is_the_fixed_point_of_its_iteration(shape):
    (n, p), (X, y) = shape, sample(shape)
    Z, centred, sigma = standardised(X), y - y.mean(), 1.0
    level = np.sqrt(2) * optimize.brentq(lambda z: stats.norm.isf((z**4 + 2 * z**2) / p) - z, 1, 2)
    for _ in range(30):
        coef = lasso_by_sklearn(Z, centred, level * sigma)
        rss = np.square(centred - Z @ coef).sum()
        sigma = np.sqrt(rss / (n - 1))
    fit = lp.selective_inference(X, y)
    assert fit.sigma2_source == "scaled lasso"
    assert fit.sigma2 == pytest.approx(rss / (n - 1 - np.count_nonzero(coef)), rel=1e-7)


# Selective inference


@pytest.mark.parametrize("convention", ["lars", "glmnet", "sklearn"])
@pytest.mark.parametrize("options", [{}, {"positive": True}, {"penalty_factor": {7: 0, 0: 3}}])
def test_the_variables_are_the_lassos_and_the_estimates_their_refit(convention, options):
    X, y = sample((60, 8))
    fit = lp.selective_inference(X, y, convention=convention, **options)
    model = lp.lasso(X, y, convention=convention, **options).at(fit.lambda_, "lambda")
    assert fit.names == model.active
    np.testing.assert_allclose(fit.estimates, lp.ols(X[:, fit.columns], y).coef)
    assert_same(lp.selective_inference(X, y, fit.lambda_, convention=convention, **options), fit)


def test_a_path_reads_the_lambda_of_the_result_as_one():
    X, y = sample((60, 8))
    fit = lp.selective_inference(X, y / 1000)
    assert 0 < fit.lambda_ < 1 and 0 < len(fit.columns) < 8
    assert np.flatnonzero(lp.lasso(X, y / 1000).coef(fit.lambda_)).tolist() == fit.columns.tolist()


def test_the_default_lambda_depends_on_x_and_the_noise_alone():
    X, y = sample((60, 8))
    for response in (y, y[::-1] * 7):
        lam = lp.selective_inference(X, response, sigma2=4).lambda_
        assert lam == pytest.approx(2 * stats.norm.isf(0.25 / 8))


def test_orthogonal_columns_are_truncated_at_lambda():
    y, options = np.array([3.0, -2.2, 0.5]), {"sigma2": 1, "intercept": False}
    tails = stats.norm.sf([3.0, 2.2]) / stats.norm.sf(2)
    np.testing.assert_allclose(lp.selective_inference(np.eye(3), y, 2, **options).p_values, tails)
    on_signs = ON_SIGNS(np.eye(3), y, 2, **options)
    np.testing.assert_allclose(on_signs.p_values, 2 * np.minimum(tails, 1 - tails))
    for end, share in [(on_signs.lower[0], 0.025), (on_signs.upper[0], 0.975)]:
        assert stats.truncnorm.sf(3.0, 2 - end, np.inf, loc=end) == pytest.approx(share)


def test_without_a_penalty_the_intervals_are_the_usual_ones():
    X, y = sample((60, 8))
    fit, plain = lp.selective_inference(X, y, 0), lp.ols(X, y)
    np.testing.assert_allclose(
        fit.upper, plain.coef + stats.norm.isf(0.025) * plain.standard_errors
    )
    assert_same(lp.selective_inference(X, y, penalty_factor=np.zeros(8)), fit)


@each_shape
@pytest.mark.parametrize("condition", ["model", "signs"])
def test_intervals_are_finite_at_knots_and_at_any_noise_level(shape, condition):
    X, y = sample(shape)
    for knot in lp.lasso(X, y).lambdas[1:8:3]:
        for share, sigma2 in [(1, 1), (1 - 1e-12, 1), (1 + 1e-12, 1), (1, 1e-24), (0.9, 1e24)]:
            fit = lp.selective_inference(X, y, share * knot, sigma2=sigma2, condition=condition)
            assert np.isfinite([fit.lower, fit.upper]).all() and (fit.lower < fit.upper).all()
            assert ((fit.p_values >= 0) & (fit.p_values <= 1)).all()


def test_nothing_selected_is_an_empty_table():
    fit = lp.selective_inference(*sample((60, 8)), 1e6)
    assert fit.names == () and fit.lower.shape == (0,) and "variable" in repr(fit)
    fit.plot().figure.canvas.draw()


def test_copies_of_columns_change_nothing():
    X, y = sample((60, 8))
    fit = lp.selective_inference(np.column_stack([X, -3 * X]), y, 0.5)
    assert_same(fit, lp.selective_inference(X, y, 0.5))
    frame = pd.DataFrame({"x": X[:, 1], "high": pd.Categorical(X[:, 0] > 0)})
    by_hand = lp.selective_inference(np.column_stack([X[:, 1], X[:, 0] <= 0]), y, 0.5)
    assert_same(lp.selective_inference(frame, y, 0.5), by_hand)


def test_a_selection_that_is_not_unique_is_refused_with_a_remedy_that_works():
    levels = np.arange(80) % 4
    X, y = {"g": levels}, 2.0 * levels + np.sin(np.arange(80))
    with pytest.raises(ValueError, match=r"'g\[\d\]' of X is a linear combination"):
        lp.selective_inference(X, y, categorical=["g"])
    for factor in ({"g[1]": np.inf}, {"g": 0}):
        assert (
            len(lp.selective_inference(X, y, categorical=["g"], penalty_factor=factor).names) == 3
        )


# The debiased lasso


def test_with_enough_rows_it_is_least_squares_with_baseline_levels():
    X, y = sample((60, 8))
    X[:, 4] = np.arange(60) % 3
    fit, plain = lp.debiased_lasso(X, y, categorical=[4]), lp.ols(X, y, categorical=[4])
    table = plain.confidence_intervals()
    assert fit.names == tuple(table["variable"][1:])
    np.testing.assert_allclose([fit.lower, fit.upper], [table["lower"][1:], table["upper"][1:]])
    np.testing.assert_allclose(fit.p_values, plain.p_values[fit.columns])


@pytest.mark.parametrize("most_shared", [0, 4096])
def test_wide_data_follows_the_formulas(most_shared, monkeypatch):
    monkeypatch.setattr("lars_path.solvers.homotopy.many._MOST_SHARED", most_shared)
    X, y = sample((50, 300))
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1]
    fit = lp.debiased_lasso(X, y, sigma2=1)
    Z, centred = standardised(X), y - y.mean()
    first = lasso_by_sklearn(Z, centred, np.sqrt(2 * np.log(300)))
    first[first != 0] = np.linalg.lstsq(Z[:, first != 0], centred)[0]
    for j in (0, 1, 2, 150, 299):
        others, limit, length = np.delete(Z, j, axis=1), np.sqrt(np.log(300) / 2 / 49), 1.0
        while True:
            lam = 0.8 * limit * length
            coef = lasso_by_sklearn(others, Z[:, j], lam)
            score = Z[:, j] - others @ coef
            length = np.linalg.norm(score)
            if lam <= limit * length or np.count_nonzero(coef) >= 25:
                break
        estimate = first[j] + score @ (centred - Z @ first) / (score @ Z[:, j])
        upper = estimate + stats.norm.isf(0.025) * length / (score @ Z[:, j])
        unit = X[:, j].std() * np.sqrt(50)
        assert [fit.estimates[j] * unit, fit.upper[j] * unit] == pytest.approx([estimate, upper])
    assert_same(lp.debiased_lasso(X, y, sigma2=1, convention="sklearn", n_jobs=2), fit)


def test_holm_steps_down():
    adjusted = debiased.holm(np.array([0.04, 0.01, 0.7, 0.03, 0.6]))
    np.testing.assert_allclose(adjusted, [0.12, 0.05, 1.0, 0.12, 1.0])


@each_shape
def test_what_cannot_be_debiased_is_refused(shape):
    X, y = sample(shape)
    with pytest.raises(ValueError, match="positive=True"):
        lp.debiased_lasso(X, y, positive=True)
    X[:, 6] = 2 * X[:, 5]
    with pytest.raises(ValueError, match="'x6' of X is a linear combination"):
        lp.debiased_lasso(X, y)


@pytest.mark.parametrize("infer", [lp.selective_inference, lp.debiased_lasso])
def test_an_offset_is_taken_from_y(infer):
    rng = np.random.default_rng(0)
    X, offset = rng.standard_normal((50, 4)), rng.standard_normal(50)
    y = 2 * X[:, 0] + offset + rng.standard_normal(50)
    assert_same(infer(X, y, offset=offset), infer(X, y - offset))


def test_every_aliased_column_is_named_at_once():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((50, 6)), rng.standard_normal(50)
    X[:, 2], X[:, 4] = X[:, 0] - X[:, 1], X[:, 3]
    with pytest.raises(ValueError, match=r"penalty_factor=\{'x2': inf, 'x4': inf\}"):
        lp.debiased_lasso(X, y)
    fit = lp.debiased_lasso(X, y, penalty_factor={"x2": np.inf, "x4": np.inf})
    assert fit.estimates == pytest.approx(lp.ols(X, y).coef[fit.columns])


@pytest.mark.parametrize("n_numbers", [3, 100])
def test_aliased_levels_are_left_out_as_in_least_squares(n_numbers):
    X, y = sample((60, n_numbers))
    frame, town = pd.DataFrame(X).add_prefix("x"), np.arange(60) % 6
    frame = frame.assign(county=pd.Categorical(town // 3), town=pd.Categorical(town))
    plain = lp.ols(frame[["x0", "county", "town"]], y)
    assert plain.aliased == ("town[5]",)
    fit = lp.debiased_lasso(frame, y)
    assert "town[4]" in fit.names and repr(fit).endswith("Aliased, and so left out: town[5]")
    by_hand = pd.get_dummies(frame, drop_first=True).drop(columns="town_5").astype(float)
    free = dict.fromkeys(by_hand.columns[n_numbers:], 0)
    assert_same(fit, lp.debiased_lasso(by_hand, y, penalty_factor=free))
    if n_numbers == 3:
        np.testing.assert_allclose(fit.estimates, lp.ols(frame, y).coef[fit.columns])


@pytest.mark.parametrize("most_shared", [0, 4096])
@pytest.mark.parametrize("n_numbers", [25, 100])
@pytest.mark.parametrize("unusual", [0, 11])
def test_the_effect_of_a_level_that_has_no_row_passes_exactly_to_the_others(
    unusual, n_numbers, most_shared, monkeypatch
):
    monkeypatch.setattr("lars_path.solvers.homotopy.many._MOST_SHARED", most_shared)
    (X, y), town = sample((60, n_numbers)), np.arange(60) % 12
    frame = pd.DataFrame(X).add_prefix("x")
    if unusual:
        frame["county"] = pd.Categorical(town // 6)
    frame["town"] = pd.Categorical(town)
    effect = 3.0 * (town == unusual)
    plain, moved = lp.debiased_lasso(frame, y), lp.debiased_lasso(frame, y + effect)
    levels = lp.ols(frame.iloc[:, n_numbers:], effect).coef
    shift = np.r_[np.zeros(n_numbers), levels][plain.columns]
    assert np.count_nonzero(shift.round(9)) > 5
    np.testing.assert_allclose(
        [moved.lower - shift, moved.upper - shift], [plain.lower, plain.upper], atol=1e-9
    )


def test_a_column_of_many_levels_is_adjusted_for_or_refused_where_the_levels_outnumber_the_rows():
    (X, y), rng = sample((60, 40)), np.random.default_rng(0)
    frame = pd.DataFrame(X).add_prefix("x")
    for k in range(15):
        frame[f"kind{k}"] = pd.Categorical(rng.permutation(60) % 4)
    frame["town"] = pd.Categorical(town := np.arange(60) % 12)
    plain, moved = lp.debiased_lasso(frame, y), lp.debiased_lasso(frame, y + 3.0 * (town == 0))
    shift = -3.0 * np.char.startswith(plain.names, "town")
    np.testing.assert_allclose(moved.estimates - shift, plain.estimates, atol=1e-9)
    frame["town"] = pd.Categorical(np.arange(60) % 50)
    with pytest.raises(ValueError, match="49 levels for 60 rows"):
        lp.debiased_lasso(frame, y)
