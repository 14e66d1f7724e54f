import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import Ridge, RidgeCV

import lars_path as lp

from checks.classical import (
    R_WEIGHTS,
    R_X,
    R_Y,
    R,
    assert_close,
    augmented,
    problems,
    refitted_error,
    weighted_and_centred,
    with_intercept,
)
from checks.hard_designs import FAMILIES, gaussian, standardise

WIDE = gaussian(np.random.default_rng(0), 20, 50)


def test_prostate_figures(prostate):
    X, y, train, _ = prostate
    expected = [
        [0.181560862, 0.564341279, 0.622019787, -0.021248185, 0.096712523, 0.761673403,
         -0.106050939, 0.049227933, 0.004457512],
        [-0.023822581, 0.470383515, 0.595477805, -0.015328827, 0.082534382, 0.663639476,
         -0.022092251, 0.066864682, 0.003190709],
    ]  # fmt: skip
    path = lp.ridge(X, y, convention="mass")
    np.testing.assert_allclose(with_intercept(path, [0, 10], "lambda"), expected, 0, 5e-10)
    assert path.intercept(np.inf, "lambda") == pytest.approx(2.478387, abs=5e-7)
    assert not path.coef(np.inf, "lambda").any()

    path = lp.ridge(X[train], y[train], convention="glmnet")
    lambdas = np.exp(np.linspace(-4, 5, 100))[[13, 41]]
    expected = [
        [0.1739, 0.5152, 0.6061, -0.0160, 0.1402, 0.6958, -0.1396, 0.0066, 0.0076],
        [-0.1807, 0.2837, 0.4697, -0.0020, 0.0991, 0.4921, 0.0383, 0.0706, 0.0040],
    ]
    np.testing.assert_allclose(with_intercept(path, lambdas, "lambda"), expected, 0, 5e-5)
    errors = y[~train] - path.predict(X[~train], lambdas[1], "lambda")
    assert np.mean(errors**2) == pytest.approx(0.509190, abs=5e-7)


def test_collinear_figure(collinear):
    path = lp.ridge(*collinear, convention="mass")
    expected = [[0.9529628, 2.0535563, 3.4643002, 3.2671640]]
    np.testing.assert_allclose(with_intercept(path, [10], "lambda"), expected, 0, 5e-8)


def test_matches_mass():
    stored, path = R["mass"], lp.ridge(R_X, R_Y, convention="mass")
    assert_close(with_intercept(path, stored["lambdas"], "lambda"), stored["coef"])
    assert_close(path.gcv(stored["lambdas"]), stored["gcv"])
    assert path.best("gcv").lambda_ == pytest.approx(stored["gcv_lambda"], abs=5e-4)
    path = lp.ridge(R_X, R_Y, convention="mass", intercept=False)
    assert_close(path.coef(stored["lambdas"], "lambda"), stored["no_intercept"])


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("plain", {}),
        ("weights", {"weights": R_WEIGHTS}),
        ("penalty_factor", {"penalty_factor": [0, 1, 2, 0.5, np.inf, 1, 1, 3]}),
        ("raw", {"standardize": False}),
        ("no_intercept", {"intercept": False}),
    ],
)
def test_matches_glmnet(case, options):
    path = lp.ridge(R_X, R_Y, convention="glmnet", **options)
    assert_close(with_intercept(path, R["glmnet"]["lambdas"], "lambda"), R["glmnet"][case], 1e-9)


@pytest.mark.parametrize("data", [(R_X, R_Y), WIDE], ids=["tall", "wide"])
def test_matches_scikit_learn(data):
    path, alphas = lp.ridge(*data, convention="sklearn"), [0.1, 3.0, 100.0]
    assert_close(path.predict(data[0], 3, "lambda"), Ridge(3).fit(*data).predict(data[0]))
    errors = RidgeCV(alphas, store_cv_results=True).fit(*data).cv_results_
    assert_close(path.loo(alphas), errors.mean(axis=0))


@given(problems(30), st.booleans(), st.booleans(), st.sampled_from([1e-3, 0.3, 50.0]))
def test_any_options_against_augmented_rows_and_refits(problem, standardize, graded, lam):
    X, y, options = problem
    factors = options["penalty_factor"]
    factors *= np.geomspace(0.1, 10, len(factors)) if graded else 1
    path, kept = lp.ridge(X, y, standardize=standardize, **options), np.isfinite(factors)
    weights = np.ones(len(y)) if options["weights"] is None else options["weights"]
    Z, centred = weighted_and_centred(X[:, kept], y, weights, options["intercept"])
    penalties = lam * factors[kept] * (np.sum(Z**2, axis=0) if standardize else 1)

    model = path.at(lam, "lambda")
    assert_close(model.coef[kept], augmented(Z, centred, penalties), 1e-9)
    assert not model.coef[~kept].any()
    assert model.rss == pytest.approx(weights @ (y - model.predict(X)) ** 2, 1e-8, 0)
    hat = Z @ np.linalg.solve(Z.T @ Z + np.diag(penalties), Z.T)
    assert model.df == pytest.approx(np.trace(hat), 1e-7)
    refitted = refitted_error(X[:, kept], y, penalties, weights, options["intercept"])
    assert path.loo(lam) == pytest.approx(refitted, 1e-8, 0)
    assert path.check(X, y) < 1e-10


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("family", FAMILIES)
def test_hard_designs(family, standardize):
    X, y = FAMILIES[family](np.random.default_rng(1))
    path = lp.ridge(X, y, standardize=standardize)
    Z, centred = standardise(X, y, scale=standardize)
    scales = np.linalg.norm(standardise(X, y, scale=False)[0], axis=0) if standardize else 1
    lengths = np.linalg.norm(Z, axis=0)
    for lam in (1e-4, 1.0):
        penalties = np.full(X.shape[1], lam)
        expected = augmented(Z, centred, penalties)
        assert_close(path.coef(lam, "lambda") * scales * lengths, expected * lengths, 1e-9)
    refitted = refitted_error(Z, centred, penalties, np.ones(len(y)))
    assert path.loo(1.0) == pytest.approx(refitted, 1e-9, 0)

    unit = standardise(X, y)[0]
    assert path.df[-1] == np.linalg.matrix_rank(unit, 1e-13)
    if family in ("near_duplicates", "polynomial"):  # Coefficients of 1e9 limit any residual.
        assert path.check(X, y) < 1e-15 * np.linalg.cond(unit)
    elif family == "column_scales":
        shortest = np.linalg.lstsq(unit, centred)[0]
        assert_close(path.coef(0, "lambda") * scales * lengths, shortest)
    else:
        assert_close(path.coef(0, "lambda") * scales, np.linalg.pinv(Z, 1e-12) @ centred)
        assert path.check(X, y) < 1e-11


@pytest.mark.parametrize("shape", [(60, 12), (12, 60)])
@pytest.mark.parametrize("condition", [3, 50, 95, 300, 1e4])
def test_accuracy_on_both_sides_of_the_fast_route(shape, condition):
    rng = np.random.default_rng(2)
    left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    values, y = np.geomspace(1, 1 / condition, 12), rng.normal(size=shape[0])
    path = lp.ridge(left * values @ right, y, intercept=False, standardize=False)
    assert_close(path.coef(0, "lambda"), (y @ left / values) @ right, 1e-11)


def test_rss_of_a_near_perfect_fit():
    y = R_X @ np.arange(8) + 1e-6 * R_Y
    assert lp.ridge(R_X, y).rss[-1] == pytest.approx(
        1e-12 * R["leaps"]["forward"]["rss"][-1], 1e-6, 0
    )


def test_rounding_in_a_long_column_does_not_hide_a_short_one():
    a, b, y = np.random.default_rng(3).normal(size=(3, 30))
    coef = lp.ridge(np.c_[1e9 * a, 3e9 * a, 1e-9 * b], y, standardize=False).coef(0, "lambda")
    on_a, on_b = lp.ols(np.c_[a, b], y).coef
    np.testing.assert_allclose(coef, [on_a * 1e-10, on_a * 3e-10, on_b * 1e9], 1e-10)


@pytest.mark.parametrize("data", [(R_X, R_Y), WIDE], ids=["tall", "wide"])
def test_queries_invert_each_other(data):
    factors = np.append(0, np.linspace(0.5, 2, data[0].shape[1] - 1))
    path, lambdas = lp.ridge(*data, penalty_factor=factors), [np.inf, 30, 0.2, 1e-3, 0]
    coefs = path.coef(lambdas, "lambda")
    norms = np.sqrt((coefs * data[0].std(axis=0)) ** 2 @ factors * len(data[1]))
    assert_close(path.coef(norms, "norm"), coefs)
    assert_close(path.coef(norms / norms[-1], "fraction"), coefs)
    assert_close(path.coef([path.at(lam, "lambda").df for lam in lambdas], "df"), coefs)
    assert_close(path.coef(np.arange(100), "step"), path.coef(path.lambdas, "lambda"))
    assert_close(path.coef(np.inf, "norm"), coefs[-1])
    assert np.all(np.diff(path.lambdas) < 0) and path.events == ()
    for df in (0.5, 100):
        with pytest.raises(ValueError, match="out of range"):
            path.coef(df, "df")


@pytest.mark.parametrize("criterion", ["loo", "gcv", "cp", "aic", "bic", "adj_r2"])
def test_best_is_the_true_optimum(criterion):
    path, n = lp.ridge(R_X, R_Y), len(R_Y)
    best = path.best(criterion).lambda_
    lambdas = np.concatenate(
        [[best], best * np.array([0.9999, 1.0001]), np.geomspace(1e-6, 1e3, 60)]
    )
    models = [path.at(lam, "lambda") for lam in lambdas]
    rss, k = np.array([(model.rss, model.df + 1) for model in models]).T
    losses = {
        "loo": path.loo(lambdas),
        "gcv": rss / (n - k) ** 2,
        "cp": rss / lp.ols(R_X, R_Y).sigma ** 2 + 2 * k,
        "aic": n * np.log(rss) + 2 * k,
        "bic": n * np.log(rss) + np.log(n) * k,
        "adj_r2": rss / (n - k),
    }
    assert losses[criterion].argmin() == 0


@pytest.mark.filterwarnings("ignore:.*interpolates")
@pytest.mark.parametrize("family", FAMILIES)
def test_no_lambda_beats_the_leave_one_out_optimum(family):
    path = lp.ridge(*FAMILIES[family](np.random.default_rng(4)))
    least = path.loo(path.best("loo").lambda_)
    assert least <= path.loo(np.geomspace(1e-28, 1e12, 1500)).min() * (1 + 1e-12)


def test_leave_one_out_of_interpolated_rows_at_zero():
    X, y = WIDE
    lone = np.c_[X[:, :3], np.arange(20) == 4]
    for matrix in (X, lone):
        errors = []
        for i in range(20):
            fit = lp.ridge(np.delete(matrix, i, 0), np.delete(y, i), standardize=False)
            errors.append(y[i] - fit.predict(matrix[[i]], 0, "lambda")[0])
        assert_close(lp.ridge(matrix, y, standardize=False).loo(0), np.mean(np.square(errors)))
    with pytest.raises(ValueError, match="Without row 4"):
        lp.ridge(lone, y, penalty_factor=[1, 1, 1, 0]).loo(1)


def test_interpolation_is_never_chosen_silently():
    X = WIDE[0] * np.geomspace(1, 1e-3, 50)
    path = lp.ridge(X, X[:, 0], standardize=False)
    for criterion in ("cp", "aic", "bic", "adj_r2"):
        with pytest.raises(ValueError, match="sigma2"):
            path.best(criterion)
    with pytest.raises(ValueError, match="interpolates"):
        path.best("gcv")
    with pytest.warns(UserWarning, match="interpolates"):
        assert path.best("loo").lambda_ == 0
    assert 0 < path.best("cp", sigma2=0.1).df < 19


def test_degenerate_data_give_the_null_model():
    for X, y in [(np.ones((5, 2)), np.arange(5.0)), (R_X, np.full(40, 2.0)), ([[1.0, 4.0]], [2.0])]:
        path = lp.ridge(X, y)
        assert not path.coef([0, 0.5, 1]).any() and path.intercept(1) == 2
    assert lp.ridge(np.ones((5, 2)), np.arange(5.0)).best("loo").lambda_ == np.inf


@pytest.mark.parametrize("data", [(R_X, R_Y), WIDE], ids=["tall", "wide"])
def test_a_path_owns_its_data_and_pickles(data):
    X, y = data[0].copy(), data[1].copy()
    path = lp.ridge(X, y, intercept=False, standardize=False)
    expected = lp.ridge(*data, intercept=False, standardize=False)
    X[:], y[:] = X[::-1] * 2, 1
    path = pickle.loads(pickle.dumps(path))
    assert_close(path.coefs, expected.coefs, 0)
    assert_close(path.loo(), expected.loo(), 0)
    assert path.check(*data) < 1e-12 < 1e-3 < path.check(X, y)


def test_moments_and_paths_without_rows():
    path, expected = lp.ridge(lp.Moments(R_X, R_Y)), lp.ridge(R_X, R_Y)
    assert_close(path.coefs, expected.coefs)
    assert_close(path.gcv(), expected.gcv())
    for rowless in (path, lp.ridge(R_X, R_Y, keep_rows=False)):
        with pytest.raises(ValueError, match="keep_rows=True"):
            rowless.best("loo")
    Z, y = weighted_and_centred(R_X, R_Y)
    path = lp.ridge(lp.Moments.from_gram(Z.T @ Z, y @ Z, 40))
    assert_close(path.coefs, expected.coefs)
    assert np.isnan(path.rss).all()
    with pytest.raises(ValueError, match="yty="):
        path.best("gcv")


def test_bad_options():
    with pytest.raises(ValueError, match="elastic_net"):
        lp.ridge(R_X, R_Y, positive=True)
    with pytest.raises(ValueError, match="'loo'"):
        lp.ridge(R_X, R_Y).best("press")
    with pytest.raises(ValueError, match="does not use sigma2"):
        lp.ridge(R_X, R_Y).best("gcv", sigma2=1)


def test_plots():
    path = lp.ridge(R_X, R_Y)
    assert path.plot().get_xscale() == "log"
    assert_close(path.plot("df").lines[0].get_xdata(), path.df)
    marker = path.plot_criterion("loo").lines[-1]
    assert marker.get_xdata()[0] == pytest.approx(path.best("loo").lambda_)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("gap", "rank"), [(0, 27), (1e-9, 28), (1e-4, 28)])
def test_indicators_lose_a_direction_each_but_a_near_copy_does_not(form, gap, rank):
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(10)[rng.integers(10, size=200)] for _ in range(3)])
    X = np.column_stack([X, X[:, 0] + gap * rng.normal(size=200)])
    y, ones = X[:, :12] @ rng.normal(size=12) + rng.normal(size=200), np.ones(200)
    path = lp.ridge(form(X), y, standardize=False)
    assert path.df[-1] == rank
    for lam in (1e-2, 10):
        penalties = np.full(31, lam)
        expected = augmented(*weighted_and_centred(X, y, ones, True), penalties)
        assert_close(path.coef(lam, "lambda"), expected, 1e-11)
        assert path.loo(lam) == pytest.approx(refitted_error(X, y, penalties, ones), rel=1e-11)
