"""The structured penalties with other families, through the public functions."""

import pickle
import tracemalloc
from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import lars_path as lp

from checks.kkt import Objective

close = np.testing.assert_allclose
rng = np.random.default_rng(0)
N = 16
EXPOSURE, WEIGHTS = rng.uniform(1, 3, N), rng.integers(1, 4, N)
COUNTS = 1 + rng.poisson(np.repeat([2, 9], N // 2) * EXPOSURE)
X = rng.normal(size=(60, 4)) * [1, 2, 1, 0.5] + 1
LABELS = 1.0 * (X[:, 1:3].sum(axis=1) - 2 + 2 * rng.logistic(size=60) > 0)
TIMES = np.column_stack([np.ceil(9 * rng.exponential(np.exp(-X[:, 0]))), rng.random(60) < 0.8])
STRATA, OFFSET = np.arange(60) % 2, rng.normal(size=60) / 3
DEPENDENT = np.vstack([np.diff(np.eye(4), k, axis=0) for k in (1, 2)])
RATE = {"family": "poisson", "offset": np.log(EXPOSURE), "weights": WEIGHTS}
LOGISTIC = {"family": "binomial", "intercept": True, "offset": OFFSET, "standardize": True}
CASES = {
    "rate": (partial(lp.fused_lasso, COUNTS), None, COUNTS, RATE),
    "trend": (partial(lp.trend_filter, COUNTS, 2), None, COUNTS, RATE),
    "image": (partial(lp.fused_lasso, COUNTS.reshape(4, 4), sparsity=0.2), None, COUNTS, RATE),
    "gamma": (partial(lp.trend_filter, COUNTS), None, COUNTS, {"family": "gamma"}),
    "logistic": (partial(lp.fused_lasso, LABELS, X=X, sparsity=1), X, LABELS, LOGISTIC),
    "cox": (partial(lp.fused_lasso, TIMES, X=X), X, TIMES, {"family": "cox", "strata": STRATA}),
    "dependent": (partial(lp.generalized_lasso, X, LABELS, DEPENDENT, l2=0.5), X, LABELS, LOGISTIC),
}


@pytest.fixture(params=CASES, scope="module")
def case(request):
    fit, features, y, options = CASES[request.param]
    path = fit(**options)
    given = {"intercept": False, "standardize": False, "l2": fit.keywords.get("l2", 0.0)} | options
    objective = Objective(np.eye(N) if features is None else X, y, D=path.D.toarray(), **given)
    return path, partial(fit, **options), features, y, objective


def test_the_kkt_conditions_hold_and_check_notices_other_data(case):
    path, _, features, y, objective = case
    assert objective.violation(path, np.append(path.lambdas[::20], 0.0)) < 1e-9
    assert path.check(features, y) < 1e-11
    moved = (None, y * (1 + 1e-5 * np.sin(np.arange(N)))) if features is None else (X**3, y)
    assert path.check(*moved) > 1e-7


def test_every_mode_reaches_the_same_model(case):
    path, _, features, _, objective = case
    model = path.at(12.5, "step")
    norm, whole = (np.abs(path.D @ (b * objective.scale)).sum() for b in (model.coef, path.coef(1)))
    for mode, s in {"lambda": model.lambda_, "norm": norm, "fraction": norm / whole}.items():
        close(path.coef(s, mode), model.coef, atol=1e-8)
    offset = {"offset": OFFSET} if objective.family == "binomial" else {}
    again, copy = pickle.loads(pickle.dumps((path, model)))
    close(again.predict(features, [12.5], "step", **offset)[:, 0], copy.predict(features, **offset))
    assert objective.family in repr(model)


def test_events_sizes_and_limits(case):
    path, fit, *_ = case
    for event in path.events[:4]:
        above, below = (path.at(event.lambda_ * (1 + k), "lambda") for k in (1e-9, -1e-9))
        change = len(below.active_rows) - len(above.active_rows)
        assert change == len(event.entered) - len(event.left) != 0
    size = path.df[15]
    assert path.at(size, "df").df == size
    short = fit(max_features=int(path.df[0]) + 1)
    assert (short.stop_reason, short.df.max()) == ("max_features", path.df[0] + 1)
    assert path.events[0].changes in path.summary()["then"][0]


def test_a_rate_matches_cvxpy_and_is_told_as_a_rate():
    path, b = lp.fused_lasso(COUNTS, **RATE), cp.Variable(N)
    model, eta = path.at(2, "df"), b + np.log(EXPOSURE)
    loss = WEIGHTS @ (cp.exp(eta) - cp.multiply(COUNTS, eta))
    cp.Problem(cp.Minimize(loss + model.lambda_ * cp.norm1(cp.diff(b)))).solve("CLARABEL")
    close(model.coef, b.value, atol=1e-3)
    assert model.change_points.tolist() == [8]
    close(model.fitted, np.exp(model.coef) * EXPOSURE)
    close(model.summary()["rate"], np.exp(model.coef[[0, 8]]))
    close(model.predict([3, 99], offset=[0, 0]), np.exp(model.coef[[0, 8]]))
    with pytest.raises(ValueError, match="had an offset"):
        model.predict([3])
    data, line = model.plot().lines
    close([data.get_ydata(), line.get_ydata()], [COUNTS, model.fitted])
    assert path.plot(mark=model).get_title().startswith("Fused lasso (poisson)")


def test_the_criteria_use_the_likelihood():
    path = lp.fused_lasso(COUNTS, family="poisson")
    misfit = -2 * stats.poisson.logpmf(COUNTS, np.exp(path.coefs)).sum(axis=1)
    close(path.summary()["AIC"], misfit + 2 * path.df)
    assert path.best().lambda_ == path.lambdas[np.argmin(misfit + np.log(N) * path.df)]
    assert path.deviance_explained[0] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("family", ["binomial", "gamma", lp.Tweedie(1.5)])
def test_the_default_choice_is_not_y_itself(family):
    draws, mean = np.random.default_rng(1), np.repeat([0.15, 0.85], 100)
    y = draws.random(200) < mean if family == "binomial" else draws.gamma(3, mean / 3)
    model = lp.fused_lasso(y, family=family).best()
    assert 2 <= model.df <= 10
    assert np.abs(model.fitted - mean).mean() < 0.1


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma"])
def test_the_scale_of_the_weights_changes_no_choice(family):
    y = 1 + np.random.default_rng(2).poisson(np.repeat([4, 12, 7], 15))
    weights, fit = 1 + np.arange(45) % 3, partial(lp.fused_lasso, y, family=family)
    models = [fit(weights=weights * scale).best() for scale in (1, 1e-3, 50)]
    close([model.coef for model in models], [models[0].coef] * 3, rtol=1e-7)


def test_frequency_weights_are_repeated_rows():
    x, fit = np.arange(N), partial(lp.trend_filter, family="poisson", stop_ratio=0.01)
    repeated = fit(COUNTS.repeat(WEIGHTS), x=x.repeat(WEIGHTS))
    weighted = fit(COUNTS, weights=WEIGHTS, frequency_weights=True)
    close(weighted.summary()["AIC"], repeated.summary()["AIC"])
    close(weighted.best().predict(x), repeated.best().predict(x))


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_the_identity_gives_the_lasso_in_any_convention_and_storage(family):
    y, options = LABELS if family == "binomial" else TIMES, {"family": family}
    options |= {"convention": "glmnet", "intercept": True, "standardize": True}
    lasso = lp.lasso(X, y, **options).at(0.02, "lambda")
    for features in (X, sparse.csr_array(X), pd.DataFrame(X)):
        model = lp.generalized_lasso(features, y, np.eye(4), **options).at(0.02, "lambda")
        close(model.predict(X), lasso.predict(X), rtol=1e-7)
    if family == "cox":
        close(model.survival(X[:3], [2, 5]), lasso.survival(X[:3], [2, 5]), rtol=1e-7)


class Deconvolution(lp.Loss):
    """Squared error after a matrix, so that y and b differ in length."""

    def value(self, y, eta):
        return 0.5 * np.sum((X @ eta - y) ** 2)

    def gradient(self, y, eta):
        return X.T @ (X @ eta - y)

    def hessian(self, y, eta):
        return X.T @ X


class Squared(lp.Loss):
    def value(self, y, eta):
        return 0.5 * (y - eta) ** 2

    def gradient(self, y, eta):
        return eta - y

    def hessian(self, y, eta):
        return np.ones(len(y))


def test_a_users_loss_gives_the_exact_path_that_it_restates():
    image = np.log(COUNTS * EXPOSURE).reshape(4, 4)
    for path, exact in [
        (
            lp.generalized_lasso(None, OFFSET, DEPENDENT, family=Deconvolution()),
            lp.generalized_lasso(X, OFFSET, DEPENDENT),
        ),
        (lp.fused_lasso(image, family=Squared()), lp.fused_lasso(image)),
    ]:
        close([event.lambda_ for event in path.events], exact.lambdas[:-1], rtol=1e-9)
        close(path.coef(exact.lambdas, "lambda"), exact.coefs, atol=1e-9)
    assert path.check(image) < 1e-12


def test_a_gaussian_offset_is_taken_from_y():
    model = lp.trend_filter(COUNTS, offset=EXPOSURE).at(0.3)
    close(model.fitted, lp.trend_filter(COUNTS - EXPOSURE).coef(0.3) + EXPOSURE)
    close(model.plot().lines[0].get_ydata(), COUNTS)
    assert lp.trend_filter(COUNTS, offset=EXPOSURE).check(COUNTS) < 1e-12
    expected = lp.fused_lasso(LABELS - OFFSET, X=X).coefs
    close(lp.fused_lasso(LABELS, X=X, offset=OFFSET).coefs, expected)


def test_what_has_no_answer_is_named():
    path = lp.fused_lasso([0, 0, 0, 4, 6, 5], family="poisson")
    assert not path.complete
    close(path.at(0.3, "lambda").fitted[:3], 0.1)
    with pytest.raises(ValueError, match=r"have none .*zeros"):
        path.coef(0, "lambda")
    with pytest.raises(ValueError, match="No lambda has a solution: the classes are separable"):
        lp.trend_filter([0, 0, 0, 1, 1], family="binomial")
    with pytest.raises(ValueError, match="do not take the multinomial"):
        lp.fused_lasso(np.arange(60) % 3, X=X, family="multinomial")
    with pytest.raises(ValueError, match="row 1"):
        lp.trend_filter([1, -1, 2], family="poisson")


@pytest.mark.parametrize("gaps", [0.0, 0.2])
def test_a_cubic_trend_passes_through_long_runs_of_zeros(gaps):
    draws = np.random.default_rng(0)
    y = draws.poisson(3000 * np.exp(-(((np.arange(200) - 100) / 15) ** 2)))
    path = lp.trend_filter(y, 3, family="poisson", weights=draws.random(200) >= gaps)
    assert path.check(y) < 1e-8


def test_proportions_are_checked_with_their_trials():
    y = [0.1, 0.2, 0.8, 0.7]
    assert lp.fused_lasso(y, family="binomial", weights=[10, 20, 10, 10]).check(y) < 1e-12


def test_a_long_trend_needs_memory_in_proportion():
    y = np.random.default_rng(0).poisson(np.exp(1 + np.sin(np.arange(10_000) / 500)))
    lp.trend_filter(y[:50], family="poisson").at(1.0, "lambda")  # Loading kernels takes memory.
    tracemalloc.start()
    model = lp.trend_filter(y, family="poisson").at(1e4, "lambda")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * y.nbytes
    assert model.fitted.sum() == pytest.approx(y.sum(), rel=1e-11)


def test_the_default_chain_stays_within_each_categorical_column():
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(
        size=pd.Categorical(np.arange(60) % 3), side=pd.Categorical(np.arange(60) // 30), c=X[:, 2]
    )
    path = lp.fused_lasso(OFFSET, X=frame, l2=0.1)
    names = {name for event in path.events for name in event.entered}
    assert names == {"a|b", "size[0]|size[1]", "size[1]|size[2]", "side[0]|side[1]"}
    assert len(path.at(0).segments) == 4
