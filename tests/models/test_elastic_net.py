import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import nnls

import lars_path as lp
from lars_path.solvers.quadratic.active_set import ActiveSet

from checks.curved import (
    REFERENCE,
    SHARES,
    assert_close,
    assert_events_explain,
    column_norms,
    divergence,
    simulate,
    stored,
    with_intercept,
)
from checks.hard_designs import FAMILIES, standardise
from checks.kkt import backward_error

seeds = st.integers(0, 10**6)
half = partial(lp.elastic_net, l1_ratio=0.5)
SHAPES = [(30, 8), (10, 25)]


def label(case):
    return "-".join(f"{k}={v}" for k, v in case.items() if isinstance(v, str | int))


# Other packages


@pytest.mark.parametrize("case", REFERENCE["elasticnet"], ids=label)
def test_matches_elasticnet(case):
    options = {name: case[name] for name in ("l2", "rescale", "standardize")}
    path = lp.elastic_net(*stored(case["shape"]), **options)
    assert_close(2 * path.lambdas, case["knots"], 1e-9)
    assert_close(path.coef(np.array(case["penalties"]) / 2, "lambda"), case["at_penalties"], 1e-9)
    assert_close(path.coef([0.3, 0.8]), case["at_fractions"], 1e-9)


@pytest.mark.parametrize("case", REFERENCE["glmnet"], ids=label)
def test_matches_glmnet(case):
    data = REFERENCE["data"][case["shape"]]
    factors = np.array(data["factors"])
    path = lp.elastic_net(
        *stored(case["shape"]),
        l1_ratio=case["alpha"],
        weights=data["weights"] if case["weighted"] else None,
        penalty_factor=np.where(factors < 0, np.inf, factors) if case["factored"] else None,
        convention="glmnet",
        **{name: case[name] for name in ("intercept", "standardize", "positive")},
    )
    assert_close(with_intercept(path, [1.5, 0.2]), case["coefs"], 1e-9)
    if 0 < case["alpha"] < 1 and not case["positive"]:
        assert path.lambdas[1] == pytest.approx(case["second_lambda"], rel=1e-9)


@pytest.mark.filterwarnings("ignore:.*(converge|L1 regulari)")
@pytest.mark.parametrize("ratio", [0, 0.3, 1])
@pytest.mark.parametrize("variant", ["plain", "weighted", "no intercept", "positive", "scaled"])
def test_matches_scikit_learn(ratio, variant):
    from sklearn.linear_model import ElasticNet

    X, y = stored("tall")
    weights = REFERENCE["data"]["tall"]["weights"] if variant == "weighted" else None
    intercept, positive = variant != "no intercept", variant == "positive" and ratio > 0
    scale = X.std(axis=0) if variant == "scaled" else 1.0
    peer = ElasticNet(0.3, l1_ratio=ratio, fit_intercept=intercept, positive=positive, tol=0)
    peer.fit(X / scale, y, sample_weight=weights)
    path = lp.elastic_net(
        X, y, l1_ratio=ratio, convention="sklearn", weights=weights, intercept=intercept,
        positive=positive, standardize=variant == "scaled",
    )  # fmt: skip
    assert_close(with_intercept(path, [0.3])[0], [peer.intercept_, *peer.coef_ / scale], 1e-11)


@pytest.mark.parametrize("positive", [False, True])
def test_the_end_of_a_wide_path_has_the_least_penalty(positive):
    import cvxpy as cp

    X, y = FAMILIES["binary_wide"](np.random.default_rng(0))
    Z, centred = standardise(X, y)
    fit = Z @ nnls(Z, centred)[0] if positive else centred
    b = cp.Variable(40, nonneg=positive)
    cp.Problem(cp.Minimize(cp.norm1(b) + cp.sum_squares(b) / 2), [Z @ b == fit]).solve("CLARABEL")
    assert_close(half(X, y, positive=positive).coef(1.0) * column_norms(X), b.value, 1e-5)


# Properties


@given(seeds, st.integers(4, 20), st.integers(1, 20), st.floats(1e-3, 1e2))
def test_fixed_l2_is_the_lasso_on_augmented_data(seed, n, p, l2):
    Z, y = standardise(*simulate(seed, n, p))
    plain = {"intercept": False, "standardize": False}
    lasso = lp.lasso(np.vstack([Z, np.sqrt(l2) * np.eye(p)]), np.append(y, np.zeros(p)), **plain)
    net = lp.elastic_net(Z, y, l2=l2)
    assert_close(net.lambdas, lasso.lambdas, 1e-9)
    assert_close(net.coefs, lasso.coefs, 1e-9)
    assert np.count_nonzero(net.coef(1.0)) == p


@given(seeds, st.integers(4, 20), st.integers(3, 30), st.floats(0.01, 0.99), st.booleans())
def test_a_ratio_crosses_each_fixed_l2_path(seed, n, p, ratio, positive):
    X, y = simulate(seed, n, p)
    rng = np.random.default_rng(seed)
    factors = np.append(rng.choice([0, 1, np.inf], 2), rng.uniform(0.2, 3, p - 2))
    options = {"weights": rng.uniform(0.1, 2, n), "penalty_factor": factors, "positive": positive}
    path = lp.elastic_net(X, y, l1_ratio=ratio, **options)
    for lam in (path.lambdas[0] or 1.0) * np.array([2, 0.5, 1e-3]):
        model = path.at(lam, "lambda")
        other = lp.elastic_net(X, y, l2=lam * (1 - ratio), **options).at(lam * ratio, "lambda")
        assert_close([model.intercept, *model.coef], np.append(other.intercept, other.coef), 1e-10)
        assert (model.df, model.rss) == pytest.approx((other.df, other.rss), rel=1e-7, abs=1e-9)


@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"positive": True}], ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_hard_designs_in_either_order(family, options):
    X, y = FAMILIES[family](np.random.default_rng(1))
    down, up = half(X, y, **options), half(X, y, **options)
    lambdas = SHARES * down.lambdas[0]
    coefs = down.coef(lambdas, "lambda")
    assert backward_error(X, y, lambdas, coefs, np.arange(X.shape[1]), 0.5, **options) < 5e-14
    for lam, expected in zip(lambdas[::-1], coefs[::-1] * column_norms(X), strict=True):
        assert_close(up.coef(lam, "lambda") * column_norms(X), expected, 1e-7 if lam else 1e-5)


@pytest.mark.parametrize(("ratio", "positive"), [(0.99, False), (0.02, False), (0.02, True)])
def test_wide_data_is_screened_without_loss(ratio, positive):
    X, y = simulate(2, 25, 900)
    path = lp.elastic_net(X, y, l1_ratio=ratio, positive=positive)
    lambdas = np.append(path.lambdas[::9], 0.0)
    assert path.check(X, y) < 1e-13
    coefs = path.coef(lambdas, "lambda")
    assert backward_error(X, y, lambdas, coefs, np.arange(900), ratio, positive=positive) < 5e-14
    assert_close(path.coef(1e-13 * lambdas[0], "lambda"), coefs[-1], 1e-6)


@pytest.mark.parametrize("options", [{}, {"positive": True}, {"penalty_factor": {0: 0}}], ids=str)
def test_a_small_model_of_tall_data_needs_no_gram_matrix(options):
    X, y = np.split(np.random.default_rng(0).normal(size=(400, 301)), [300], axis=1)
    y = y[:, 0] + X[:, :5] @ [1, 2, -3, 4, 5]
    path, whole = half(X, y, **options), half(lp.Moments(X, y), **options)
    X[:] = 0.0
    for share, is_deferred in (0.3, True), (1e-3, False), (0.2, False):
        lam = share * whole.lambdas[0]
        assert_close(with_intercept(path, [lam]), with_intercept(whole, [lam]), 1e-11)
        assert path.record.problem.data.deferred == is_deferred


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("shape", [(260, 250), (200, 280)])
def test_long_jumps_move_many_variables_at_once(shape, positive):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) + rng.normal(size=(shape[0], 1))
    y = X @ rng.normal(0.3, size=shape[1]) + 10 * rng.normal(size=shape[0])
    path = lp.elastic_net(X, y, l1_ratio=0.99, positive=positive)
    lambdas = path.lambdas[0] * np.array([1e-2, 1e-4, 1.3e-3, 1e-5])
    coefs = np.array([path.coef(lam, "lambda") for lam in lambdas])
    assert (
        backward_error(X, y, lambdas, coefs, np.arange(shape[1]), 0.99, positive=positive) < 5e-14
    )
    assert list(path.record.problem._methods) == [ActiveSet]  # No other method came to its rescue.


@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
def test_the_quick_method_loses_no_digits_to_a_faint_ridge_term(form):
    X, y = simulate(3, 80, 150)
    quick, sure = (lp.elastic_net(same, y, l1_ratio=0.9) for same in (form(X), X))
    lam = 10 * quick.record.problem._quick_above()
    sure.record.problem._failed_at = 100 * lam
    assert lam < 1e-6 * quick.lambdas[0]
    assert_close(quick.coef(lam, "lambda"), sure.coef(lam, "lambda"), 1e-12)
    assert list(quick.record.problem._methods) == [ActiveSet]


def test_an_unpenalised_positive_column_is_never_screened_out():
    X, y = [[-1, -1, -2, -2, 2], [0, 0, 0, 0, -1]], [1, -3]
    options = {"intercept": False, "positive": True, "penalty_factor": [0, 2, 1, 0, 2]}
    path = lp.elastic_net(X, y, l1_ratio=0.01, **options)
    assert path.check(X, y) < 1e-13
    assert not path.coefs[:, 1:3].any()


def test_the_positive_limit_with_opposite_columns():
    X = [[0, 1, 0, 0], [1, 1, 0, 1], [1, 1, 0, 1], [0, 0, 1, 1], [0, 0, 1, 0]]
    options = {"positive": True, "penalty_factor": [1, 0, 1, 1]}
    path = lp.elastic_net(X, [-3, -2, 1, -3, -3], l1_ratio=0.999, **options)
    assert_close(path.coef(1.0), [2.5, 0, 0, 0], 1e-12)


def test_a_column_that_only_touches_its_limit_never_enters():
    X = [[-1, -1, -1, -1, 0, 1, -1], [-1, 1, 1, 1, 0, 1, 1], [1, -1, 1, 1, 1, 1, 1]]
    path = lp.elastic_net(X, [3, -2, 0], l1_ratio=0.999, intercept=False, weights=[1, 1, 2])
    assert [event.changes for event in path.events] == ["+x1 +x2 +x3 +x6", "+x5"]
    assert_close(path.coef(1.0), [0, -1, -0.5, -0.5, 0, 0.5, -0.5], 1e-12)


def test_the_extreme_ratios_are_the_lasso_and_ridge():
    X, y = simulate(3, 20, 6)
    assert np.array_equal(lp.elastic_net(X, y, l1_ratio=1).coefs, lp.lasso(X, y).coefs)
    assert np.array_equal(lp.elastic_net(X, y, l2=0).coefs, lp.lasso(X, y).coefs)
    ridge = lp.ridge(X, y).coef(0.7, "lambda")
    assert_close(lp.elastic_net(X, y, l1_ratio=0).coef(0.7, "lambda"), ridge, 1e-13)
    assert_close(lp.elastic_net(X, y, l1_ratio=0).loo(), lp.ridge(X, y).loo(), 1e-13)
    assert_close(lp.elastic_net(X, y, l1_ratio=1e-9).coef(0.7, "lambda"), ridge, 1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "options",
    [{"l1_ratio": 0.6}, {"l2": 0.3}, {"l2": 0.3, "rescale": True},
     {"l1_ratio": 0.6, "penalty_factor": {0: 0, 1: 3}}, {"l2": 0.3, "penalty_factor": {0: 0}}],
    ids=str,
)  # fmt: skip
def test_df_is_the_divergence_and_rss_the_residual(shape, options):
    X, y = simulate(4, *shape)
    fit = partial(lp.elastic_net, **options)
    path = fit(X, y)
    model = path.at(0.13 * path.lambdas[0], "lambda")
    assert model.df == pytest.approx(divergence(fit, X, y, model.lambda_), rel=1e-6)
    assert model.rss == pytest.approx(np.sum((y - model.predict(X)) ** 2), rel=1e-10)
    residuals = y[:, None] - path.predict(X, path.lambdas, "lambda")
    assert_close(path.rss, np.sum(residuals**2, axis=0), 1e-12)
    assert path.df[3] == pytest.approx(path.at(3, "step").df)


# Queries


@pytest.mark.parametrize("shape", SHAPES)
def test_norm_and_fraction_are_inverted(shape):
    X, y = simulate(5, *shape)
    path, fractions = half(X, y), np.array([0, 0.01, 0.4, 0.999, 1])
    norms = np.abs(path.coef(fractions)) @ column_norms(X)
    assert_close(norms, fractions * norms[-1], 1e-13)
    assert_close(path.coef(norms[2], "norm"), path.coef(0.4), 1e-12)
    assert_close(path.coef(path.at(0.4).lambda_, "lambda"), path.coef(0.4), 1e-12)
    assert np.array_equal(path.coef(np.inf, "norm"), path.coef(0, "lambda"))
    assert not path.coef(np.inf, "lambda").any()
    assert path.at(2.5, "step").lambda_ == pytest.approx(np.sqrt(np.prod(path.lambdas[2:4])))
    assert path.coef([], "lambda").shape == (0, shape[1])


@pytest.mark.parametrize("options", [{"l1_ratio": 0.5}, {"l2": 0.5}], ids=str)
def test_mode_df_counts_variables(options):
    path = lp.elastic_net(*simulate(6, 30, 8), **options)
    assert np.count_nonzero(path.coef(range(9), "df"), axis=1).tolist() == list(range(9))
    with pytest.raises(ValueError, match="nearest have 8"):
        path.coef(9, "df")


@pytest.mark.parametrize("family", ["gaussian_wide", "autoregressive", "hadamard_ties"])
def test_events(family):
    path = lp.elastic_net(*FAMILIES[family](np.random.default_rng(0)), l1_ratio=0.9)
    assert_events_explain(path, path.names)


def test_criteria_take_the_noise_from_least_squares():
    X, y = simulate(7, 30, 8)
    variance = np.linalg.lstsq(np.column_stack([np.ones(30), X]), y)[1][0] / 21
    for path in half(X, y), lp.elastic_net(X, y, l2=1.0):
        cp = path.rss / variance - 30 + 2 * (path.df + 1)
        assert path.best("cp").lambda_ == path.lambdas[cp.argmin()]
        assert_close(np.array(path.summary().to_pandas()["Cp"]), cp, 1e-10)
    for options in {"l1_ratio": 0.5}, {"l2": 1.0}:
        wide = lp.elastic_net(X[:6], y[:6], **options)
        with pytest.raises(ValueError, match="sigma2="):
            wide.best("bic")
        assert wide.best("bic", sigma2=1.0).rss > 0


def test_the_summary_lists_every_event():
    path = half(*simulate(8, 60, 40))
    listed = " ".join(path.summary().to_pandas()["then"]).split()
    assert len({event.step for event in path.events}) < len(path.events)
    assert listed == [e.changes for e in path.events if e.lambda_ >= path.lambdas[-1]]


@pytest.mark.parametrize("stop", [{"stop_ratio": 0.3}, {"max_steps": 3}, {"max_features": 3}])
def test_early_stops(stop):
    X, y = simulate(9, 30, 8)
    whole, path = half(X, y), half(X, y, **stop)
    end = 0.3 * whole.lambdas[0] if "stop_ratio" in stop else whole.events[3].lambda_
    assert (path.complete, path.stop_reason) == (False, *stop)
    assert path.lambdas[-1] == pytest.approx(end, rel=1e-9)
    assert_close(path.coefs, whole.coef(path.lambdas, "lambda"), 1e-12)
    assert len(path.events) == np.count_nonzero(path.coefs[-1])
    for s, mode in (0.99 * end, "lambda"), (0.5, "fraction"), (1e6, "norm"), (8, "df"):
        with pytest.raises(ValueError, match=path.stop_reason):
            path.coef(s, mode)
    assert half(X, y, max_steps=1000).complete


@pytest.mark.parametrize("shape", [*SHAPES, (20, 300)])
def test_a_path_owns_its_data_and_pickles(shape):
    X, y = simulate(10, *shape)
    expected, path = half(X, y).coef(0.3, "lambda"), half(X, y)
    assert path.check(X, y + X[:, 0]) > 1e-3
    path = half(X, y)
    X[:], y[:] = 0.0, 0.0
    assert_close(path.coef(0.3, "lambda"), expected, 1e-12)
    assert_close(pickle.loads(pickle.dumps(path)).coef(0.3, "lambda"), expected, 1e-12)


def test_threads_share_a_path_and_its_memory_is_bounded():
    X, y = simulate(11, 30, 8)
    path = half(X, y)
    lambdas = np.random.default_rng(0).uniform(0, path.lambdas[0], (4, 600))
    with ThreadPoolExecutor(4) as pool:
        answers = np.vstack(list(pool.map(lambda s: path.coef(s, "lambda"), lambdas)))
    assert_close(answers, half(X, y).coef(lambdas.ravel(), "lambda"), 1e-13)
    assert len(path.record.search._tracker._points) <= 1000


@pytest.mark.parametrize(
    ("X", "y", "options"),
    [
        (np.eye(3), np.ones(3), {}),
        (np.ones((3, 2)), np.arange(3.0), {}),
        ([[1.0, 2.0]], [3.0], {}),
        (np.eye(3)[:, :2], np.arange(3.0), {"penalty_factor": [0, 0]}),
        (np.eye(3)[:, :2], np.arange(3.0), {"penalty_factor": [np.inf, np.inf]}),
        ([[0], [-1], [1]], [2, -1, -1], {"intercept": False, "weights": [1, 2, 2]}),
        (np.arange(3.0)[:, None], -np.arange(3.0), {"positive": True}),
        (np.array([[0, 0], [1, 2], [3, 6.0]]), np.arange(3.0), {"penalty_factor": [0, 1]}),
    ],
)
def test_paths_on_which_nothing_enters(X, y, options):
    path = half(X, y, **options)
    assert (path.lambdas.tolist(), path.events) == ([0.0], ())
    assert np.array_equal(path.coef(0.5), path.coef(np.inf, "lambda"))
    assert path.check(X, y) < 1e-14
    assert len(path.summary().to_pandas()) == 1
    path.plot()


@pytest.mark.parametrize("xvar", [None, "fraction", "norm", "lambda", "step", "df"])
def test_plots_end_at_the_last_listed_model(xvar):
    X, y = simulate(12, 30, 5)
    for path in half(X, y), lp.elastic_net(X, y, l2=0.5, rescale=True):
        ends = {line.get_label(): line.get_ydata()[-1] for line in path.plot(xvar).lines}
        assert_close([ends[name] for name in path.names], path.coefs[-1] * column_norms(X), 1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one"),
        ({"l2": 1, "l1_ratio": 0.5}, "exactly one"),
        ({"l2": -1}, "l2=-1"),
        ({"l1_ratio": 1.5}, "from 0 to 1"),
        ({"l1_ratio": np.nan}, "l1_ratio=nan"),
        ({"l1_ratio": 0.5, "rescale": True}, "needs l2="),
        ({"l2": 1, "rescale": True, "convention": "glmnet"}, "convention='lars'"),
        ({"l1_ratio": 0, "positive": True}, "above 0"),
        ({"l1_ratio": 0, "max_steps": 2}, "max_steps="),
        ({"l1_ratio": 0.5, "convention": "mass"}, "only to lp.ridge"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        lp.elastic_net(*simulate(0, 10, 3), **options)
