import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import lars_path as lp

from checks.classical import (
    R_WEIGHTS,
    R_X,
    R_Y,
    R,
    assert_close,
    problems,
    weighted_and_centred,
    with_intercept,
)
from checks.hard_designs import FAMILIES, standardise

ALIASED = np.c_[R_X[:, :2], R_X[:, 0] - R_X[:, 1], R_X[:, 2]]


def exact_fit(X, y):
    """Estimates and standard errors, intercept first, by elimination in rational arithmetic."""
    A = np.vectorize(Fraction)(np.column_stack([np.ones(len(y)), X, y]))
    products, k = A.T @ A, X.shape[1] + 1
    table = np.hstack([products, np.eye(k + 1, k, dtype=int).astype(object)])
    for j in range(k):
        row = table[j] / table[j, j]
        table -= np.outer(table[:, j], row)
        table[j] = row
    variances = table[:k, k + 1 :].diagonal() * table[k, k] / (len(y) - k)
    return table[:k, k].astype(float), np.sqrt(variances.astype(float))


def test_prostate_figures(prostate):
    X, y, train, _ = prostate
    assert lp.ols(X, y).intercept == pytest.approx(0.181560862, abs=5e-10)
    errors = y[~train] - lp.ols(X[train], y[train]).predict(X[~train])
    assert np.mean(errors**2) == pytest.approx(0.521274, abs=5e-7)
    scaled = (X[train] - X[train].mean(axis=0)) / X[train].std(axis=0, ddof=1)
    table = lp.ols(scaled, y[train]).summary()
    estimates = [2.45, 0.72, 0.29, -0.14, 0.21, 0.31, -0.29, -0.02, 0.28]
    assert table["estimate"].round(2).tolist() == estimates
    assert table["t"].round(2).tolist() == [28.18, 5.37, 2.75, -1.4, 2.06, 2.47, -1.87, -0.15, 1.74]


def test_collinear_figures(collinear):
    fit = lp.ols(*collinear)
    table = fit.summary()
    assert table["estimate"].round(7).tolist() == [-1.5341669, 2.2746212, 5.2711907, 1.8343096]
    assert table["std_error"].round(4).tolist() == [1.7695, 0.3116, 3.1574, 3.1201]
    assert "R2 0.8679, adjusted R2 0.8638\nF 210.3 on 3 and 96" in str(fit)
    assert lp.vif(collinear[0]).round(6).tolist() == [1.014903, 118.852908, 119.013351]


@pytest.mark.parametrize(
    ("case", "X", "options"),
    [
        ("plain", R_X, {}),
        ("weights", R_X, {"weights": R_WEIGHTS}),
        ("zero_weights", R_X, {"weights": R_WEIGHTS * (np.arange(40) >= 5)}),
        ("no_intercept", R_X, {"intercept": False}),
        ("aliased", ALIASED, {}),
        ("factor", np.c_[R_X[:, 0], np.arange(40) % 3], {"categorical": [1]}),
        ("cells", np.c_[R_X[:, 0], np.arange(40) % 3], {"categorical": [1], "intercept": False}),
    ],
)
def test_matches_lm(case, X, options):
    fit, stored = lp.ols(X, R_Y, **options), R["lm"][case]
    np.testing.assert_allclose(
        fit.summary().to_pandas().drop(columns="per_sd"), stored["table"], 1e-9
    )
    np.testing.assert_allclose(fit.confidence_intervals(0.9).to_pandas(), stored["interval"], 1e-9)
    np.testing.assert_allclose(
        [fit.sigma, fit.r2, fit.adj_r2, fit.f_statistic, fit.df, fit.df_residual, fit.f_p_value],
        [stored["sigma"], stored["r2"], stored["adj_r2"], *stored["f"], stored["f_p"]],
        1e-9,
    )
    assert fit.aliased == (("x2",) if stored["aliased"] else ())


def test_longley_keeps_ten_digits():
    data = np.array(R["longley"])
    X, y = data[:, :-1], data[:, -1]
    estimates, errors = exact_fit(X, y)
    assert estimates[0] == pytest.approx(-3482258.63459582, 1e-13)  # As NIST certifies it.
    table = lp.ols(X, y).summary()
    np.testing.assert_allclose(table["estimate"], estimates, 1e-11)
    np.testing.assert_allclose(table["std_error"], errors, 1e-11)
    for method in (lp.ridge, lp.pcr, lp.best_subset, lp.stepwise):
        np.testing.assert_allclose(
            with_intercept(method(X, y), [1], "fraction")[0], estimates, 1e-10
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_hard_designs(family):
    X, y = FAMILIES[family](np.random.default_rng(1))
    Z, centred = standardise(X, y)
    fit, rank = lp.ols(X, y), np.linalg.matrix_rank(Z, 1e-13)
    assert fit.df == rank == X.shape[1] - len(fit.aliased)
    kept = np.isin(fit.names, fit.aliased, invert=True)
    coef = np.linalg.lstsq(Z[:, kept], centred, 1e-15)[0]
    lengths = np.linalg.norm(standardise(X, y, scale=False)[0], axis=0)
    tolerance = 1e-13 * np.linalg.cond(Z[:, kept])
    assert_close((fit.coef * lengths)[kept], coef, tolerance)
    path = lp.pcr(X, y)
    assert path.df[-1] == rank and path.check(X, y) < 10 * tolerance
    assert_close(path.coefs[-1], lp.ridge(X, y).coefs[-1])
    assert np.isinf(lp.vif(X)[~kept]).all()


def test_aliases_that_rounding_disguises():
    rng = np.random.default_rng(0)
    start, duration = 1.7e9 + 1e7 * rng.random(40), 100 * rng.random(40)
    celsius = R_X[:, 2]
    X = np.c_[start, start + duration, duration, celsius, celsius + 273.15, R_X[:, 0]]
    assert lp.ols(X, R_Y).aliased == ("x2", "x4")
    assert np.isinf(lp.vif(X)).tolist() == [True] * 5 + [False]
    for method in (lp.ridge, lp.pcr, lp.best_subset, lp.stepwise):
        assert method(X, R_Y).df[-1] == 4


def test_frequency_weights_are_repeated_rows():
    counts = np.arange(40) % 3
    weighted = lp.ols(R_X, R_Y, weights=counts, frequency_weights=True)
    repeated = lp.ols(R_X.repeat(counts, axis=0), R_Y.repeat(counts))
    for name in ("coef", "standard_errors", "t_values", "p_values", "adj_r2"):
        assert_close(getattr(weighted, name), getattr(repeated, name))


def test_printing_names_aliases_and_escapes_them():
    frame = pd.DataFrame(ALIASED, columns=["a", "<i>", "<b>", "d"])
    fit = pickle.loads(pickle.dumps(lp.ols(frame, R_Y, penalty_factor={"d": np.inf})))
    assert str(fit).endswith("Aliased, and so left out: <b>")
    assert "<b>" not in fit._repr_html_() and "<i>" not in fit._repr_html_()
    assert fit.coef[2:].tolist() == [0, 0] and np.isnan(fit.standard_errors[2:]).all()


@pytest.mark.parametrize(
    ("X", "y"), [(R_X[:4], R_Y[:4]), (R_X[:1], R_Y[:1]), (R_X, 0 * R_Y), (0 * R_X, R_Y)]
)
def test_degenerate_fits_print_and_claim_no_significance(X, y):
    fit = lp.ols(X, y)
    assert np.isnan(fit.p_values).all() and "p nan" in str(fit)


@given(problems(3))
def test_vif_is_its_definition(problem):
    X, y, options = problem
    del options["penalty_factor"]
    Z, _ = weighted_and_centred(X, y, **options)
    expected = []
    for j, column in enumerate(Z.T):
        others = np.delete(Z, j, axis=1)
        residual = column - others @ np.linalg.lstsq(others, column)[0]
        expected.append(column @ column / (residual @ residual))
    assert_close(lp.vif(X, **options), expected)


def test_pcr_matches_pls():
    steps = np.arange(1, 9)
    path = lp.pcr(R_X, R_Y)
    assert_close(with_intercept(path, steps, "step"), R["pls"]["scaled"])
    assert_close(100 * path.variance_shares, R["pls"]["shares"])
    assert_close(with_intercept(lp.pcr(R_X, R_Y, standardize=False), steps, "df"), R["pls"]["raw"])
    assert path.events[0].entered == ("PC1",) and path.plot().get_xlabel() == "Components"
    assert path.check(R_X, R_Y) < 1e-12 < 1e-3 < path.check(R_X, R_Y[::-1])


@given(problems(30))
def test_pcr_is_least_squares_on_scores(problem):
    X, y, options = problem
    path, factors = lp.pcr(X, y, **options), options["penalty_factor"]
    Z, y = weighted_and_centred(X, y, options["weights"], options["intercept"])
    free, others = Z[:, factors == 0], (Z / np.linalg.norm(Z, axis=0))[:, factors == 1]
    scores = np.linalg.svd(others - free @ np.linalg.lstsq(free, others)[0])[0]
    for k, coef in enumerate(path.coefs):
        basis = np.linalg.qr(np.c_[free, scores[:, :k]])[0]
        residual = y - basis @ (y @ basis)
        assert_close(Z @ coef + residual, y, 1e-9)
        assert path.rss[k] == pytest.approx(residual @ residual, abs=1e-10 * y @ y)


def test_moments_stand_for_the_rows():
    moments = lp.Moments(ALIASED, R_Y, weights=R_WEIGHTS)
    fit, expected = lp.ols(moments), lp.ols(ALIASED, R_Y, weights=R_WEIGHTS)
    np.testing.assert_allclose(fit.summary().to_pandas(), expected.summary().to_pandas(), 1e-8)
    np.testing.assert_allclose(lp.vif(moments), lp.vif(ALIASED, weights=R_WEIGHTS))
    assert_close(lp.pcr(moments).coefs, lp.pcr(ALIASED, R_Y, weights=R_WEIGHTS).coefs)
    with pytest.raises(ValueError, match="yty="):
        lp.ols(lp.Moments.from_gram(np.eye(2), [1, 2], 10))


def test_correlation_plot():
    frame = pd.DataFrame(np.c_[R_X[:, :2], np.ones(40)], columns=["$a_$", "b", "constant"])
    ax = lp.plot_correlations(frame, pd.Series(R_Y, name="price"))
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == [*frame.columns, "price"]
    drawn = ax.images[0].get_array()
    assert_close(drawn.data[np.ix_([0, 1, 3], [0, 1, 3])], np.corrcoef(R_X[:, :2].T, R_Y))
    assert drawn.mask[2].all()
