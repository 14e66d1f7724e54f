"""Every built-in loss against finite differences, a plain implementation, and R."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import minimize_scalar

from lars_path.losses.cox import Cox
from lars_path.losses.exponential import exp
from lars_path.losses.glm import Tweedie
from lars_path.losses.reading import read_family

from checks.families import DATA, REFERENCE, arguments, label, newton
from checks.kkt import residual
from checks.smooth_losses import KINDS, hard_problem

N = 60
SURVIVAL = np.column_stack([DATA["start"], DATA["stop"], DATA["event"]])
RESPONSES = {
    "gaussian": ("gaussian", DATA["gamma"]),
    "binomial": ("binomial", DATA["binomial"]),
    "poisson": ("poisson", DATA["poisson"]),
    "tweedie": (Tweedie(1.4), DATA["poisson"] * DATA["gamma"]),
    "gamma": ("gamma", DATA["gamma"]),
    "multinomial": ("multinomial", DATA["multinomial"]),
    "efron": ("cox", SURVIVAL),
    "breslow": (Cox("breslow"), SURVIVAL),
}
every_family = pytest.mark.parametrize("name", RESPONSES)


def bind(name, weights=DATA["fractional_weights"], rows=slice(None)):
    family, y = RESPONSES[name]
    offset = DATA["offsets" if name == "multinomial" else "offset"][rows]
    strata = DATA["strata"][rows] if y is SURVIVAL else None
    return read_family(family, y[rows], weights, offset, strata, None)[1]


def misfits(likelihood, eta):
    deviance = likelihood.deviance(eta)
    return likelihood.value(eta), deviance, likelihood.minus_two_log_likelihood(deviance)


def points(likelihood, count=3, seed=0):
    return np.random.default_rng(seed).normal(size=(count, likelihood.n_outputs * len(likelihood)))


@every_family
def test_derivatives_match_finite_differences(name):
    likelihood = bind(name)
    eta = points(likelihood)[0]
    steps = 1e-5 * np.eye(len(eta))
    slopes = (likelihood.value(eta + steps) - likelihood.value(eta - steps)) / 2e-5
    bends = (likelihood.gradient(eta + steps) - likelihood.gradient(eta - steps)) / 2e-5
    curvature = likelihood.hessian(eta)
    np.testing.assert_allclose(likelihood.gradient(eta[None])[0], slopes, atol=1e-7)
    np.testing.assert_allclose(curvature.apply(np.eye(len(eta))), bends, atol=1e-7)
    assert (curvature.diagonal >= np.diag(bends) - 1e-7).all()
    assert curvature.is_diagonal == np.allclose(bends, np.diag(curvature.diagonal))
    if name == "multinomial":
        blocks = [[np.diag(curvature.block(a, b)) for b in range(3)] for a in range(3)]
        np.testing.assert_allclose(np.block(blocks), bends, atol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spread", [1, 100])
def test_gradients_match_the_plain_ones(kind, spread):
    family, _, y, _ = hard_problem(kind, 0)
    weights = DATA["fractional_weights"][: len(y)]
    _, likelihood = read_family(family, y, weights, None, None, len(y))
    etas = spread * points(likelihood)
    for eta, gradient in zip(etas, likelihood.gradient(etas), strict=True):
        plain = residual(family, y, eta.reshape(-1, len(y)).T.squeeze(), weights)
        np.testing.assert_allclose(gradient, -plain.T.ravel(), rtol=1e-12, atol=1e-12)


@every_family
def test_a_row_of_weight_zero_counts_for_nothing_even_if_it_overflows(name):
    kept = np.arange(N) % 4 > 0
    whole = bind(name).reweighted(DATA["fractional_weights"] * kept)
    entries = np.tile(kept, whole.n_outputs)
    eta = np.where(entries, points(whole), 1e4 * points(whole, seed=1))
    for part in bind(name, DATA["fractional_weights"][kept], kept), bind(name)[kept]:
        np.testing.assert_allclose(misfits(whole, eta), misfits(part, eta[:, entries]), rtol=1e-12)
        np.testing.assert_allclose(whole.start(), part.start(), atol=1e-12)
        gradient = whole.gradient(eta)
        np.testing.assert_allclose(gradient[:, entries], part.gradient(eta[:, entries]), atol=1e-12)
    assert not gradient[:, ~entries].any()
    assert not whole.hessian(eta[0]).apply(eta)[:, ~entries].any()


@pytest.mark.parametrize("name", [name for name in RESPONSES if name != "efron"])
def test_weights_are_repeated_rows(name):
    rows = np.repeat(np.arange(N), DATA["weights"])
    weighted, repeated = bind(name, DATA["weights"]), bind(name, None, rows)
    eta = points(weighted)
    again = eta.reshape(3, -1, N)[..., rows].reshape(3, -1)
    np.testing.assert_allclose(misfits(weighted, eta)[1:], misfits(repeated, again)[1:])
    assert weighted.n_observations == repeated.n_observations


@every_family
def test_far_out_the_value_is_never_nan(name):
    likelihood = bind(name)
    values = likelihood.value(points(likelihood) * [[1e3], [1e30], [1e305]])
    assert (values > 1e3).all()


@pytest.mark.parametrize("name", ["gaussian", "binomial", "poisson", "tweedie", "gamma"])
def test_the_start_is_the_best_intercept(name):
    likelihood = bind(name)
    assert abs(likelihood.gradient(np.full((1, N), likelihood.start())).sum()) < 1e-12


def test_the_tails_keep_their_digits():
    _, binomial = read_family("binomial", [1, 0], None, None, None, 2)
    eta, tiny = np.array([[40.0, -40.0]]), np.exp(-40)
    np.testing.assert_allclose(binomial.gradient(eta), [[-tiny, tiny]], rtol=1e-14)
    np.testing.assert_allclose(binomial.value(eta), 2 * tiny, rtol=1e-14)
    _, multinomial = read_family("multinomial", [1, 0], None, None, None, 2)
    eta = np.array([[0, 40.0, 40.0, 0]])
    np.testing.assert_allclose(multinomial.gradient(eta), [[tiny, -tiny, -tiny, tiny]], rtol=1e-14)
    np.testing.assert_allclose(multinomial.hessian(eta[0]).diagonal, tiny, rtol=1e-14)
    np.testing.assert_allclose(multinomial.value(eta), 2 * tiny, rtol=1e-14)


@given(arrays(float, 37, elements=st.floats(-708, 709)))
def test_the_exponential_matches_numpy(x):
    np.testing.assert_array_max_ulp(exp(x), np.exp(x), 2)


def test_the_exponential_beyond_its_range():
    x = np.array([-np.inf, -1e300, -800, 800, 1e300, np.inf, np.nan])
    np.testing.assert_array_equal(exp(x), [0, 0, 0, np.inf, np.inf, np.inf, np.nan])


def test_the_tweedie_deviance_matches_scikit_learn():
    from sklearn.metrics import mean_tweedie_deviance

    likelihood, weights = bind("tweedie"), DATA["fractional_weights"]
    eta = points(likelihood, 1)
    mean = np.exp(eta[0] + DATA["offset"])
    expected = mean_tweedie_deviance(likelihood.y, mean, sample_weight=weights, power=1.4)
    assert likelihood.deviance(eta)[0] == pytest.approx(expected * weights.sum(), rel=1e-12)


def test_the_tweedie_likelihood_is_near_the_profile_of_the_exact_one():
    from scipy.stats import gamma, poisson

    rng, counts = np.random.default_rng(0), np.arange(1, 80)[:, None]
    y = rng.gamma(rng.poisson(10, 200), 0.2) + 1e-9  # Power 1.5, mean 2.

    def exact(dispersion):
        rate = 2 * np.sqrt(2) / dispersion
        return -2 * np.log(poisson.pmf(counts.T, rate) @ gamma.pdf(y, counts, 0, 2 / rate)).sum()

    _, likelihood = read_family(Tweedie(1.5), y, None, None, None, 200)
    (found,) = misfits(likelihood, np.full((1, 200), np.log(2)))[2]
    assert found == pytest.approx(minimize_scalar(exact, bounds=(0.1, 1)).fun, rel=0.03)


@pytest.mark.parametrize("case", REFERENCE["glm"], ids=label)
def test_fits_match_glm(case):
    family, likelihood = read_family(**arguments(case), n_rows=N)
    Z = np.column_stack([np.ones(N), DATA["X"]])
    coef = newton(likelihood, Z)
    eta, null = (Z @ coef)[None], np.full((1, N), likelihood.start())
    np.testing.assert_allclose(coef, [case["intercept"], *case["coef"]], atol=1e-7)
    assert likelihood.deviance(eta)[0] == pytest.approx(case["deviance"], rel=1e-10)
    assert likelihood.deviance(null)[0] == pytest.approx(case["null_deviance"], rel=1e-10)
    aic = misfits(likelihood, eta)[2][0] + 2 * (6 + family.loss.n_dispersions)
    assert aic == pytest.approx(case["aic"], rel=1e-10)
    np.testing.assert_allclose(likelihood.row_deviances(eta)[0], case["row_deviances"], atol=1e-6)


@pytest.mark.parametrize("case", REFERENCE["coxph"], ids=label)
def test_fits_and_curves_match_coxph(case):
    _, likelihood = read_family(**arguments(case), n_rows=N)
    X = DATA["X"]
    coef = newton(likelihood, X, 10)
    eta = X @ coef
    np.testing.assert_allclose(coef, case["coef"], atol=1e-9)
    assert misfits(likelihood, eta[None])[2][0] + 10 == pytest.approx(case["aic"])
    np.testing.assert_allclose(likelihood.hessian(eta).apply(X.T) @ X, case["information"], 1e-7)
    rows = likelihood.row_deviances(eta[None])[0]
    np.testing.assert_allclose(rows, case["row_deviances"], rtol=1e-7, atol=1e-15)
    strata = None if likelihood.strata is None else likelihood.strata[:3]
    risks = (eta + DATA["offset"] * case["options"])[:3]
    curves = np.exp(-likelihood.baseline(eta).hazard(risks, np.array(case["times"]), strata))
    np.testing.assert_allclose(curves, case["survival"], atol=1e-9)


@pytest.mark.parametrize("case", REFERENCE["glmnet"], ids=label)
def test_glmnets_answers_meet_our_kkt_conditions(case):
    _, likelihood = read_family(**arguments(case), n_rows=N)
    X, shares = DATA["X"], likelihood.weights / likelihood.weights.sum()
    scales, alpha = np.sqrt(shares @ (X - shares @ X) ** 2), case["alpha"]
    factors = DATA["factors"] / DATA["factors"].mean() if case["options"] else 1.0
    for lam, coef, intercept in zip(case["lambdas"], case["coef"], case["intercept"], strict=True):
        eta = (np.atleast_2d(coef) @ X.T + np.reshape(intercept, (-1, 1))).reshape(1, -1)
        b = np.atleast_2d(coef) * scales
        slopes = likelihood.gradient(eta).reshape(-1, N) / likelihood.weights.sum()
        gradient = slopes @ X / scales + lam * factors * (1 - alpha) * b
        sizes = np.linalg.norm(b, axis=0) if case["variant"] == "grouped" else np.abs(b)
        gradient += lam * factors * alpha * b / np.where(sizes > 0, sizes, 1)
        assert (np.abs(gradient) <= lam * factors * alpha * (sizes == 0) + 1e-6).all()


def plain_cox(y, weights, strata, eta, is_efron):
    """The value and the gradient, one risk set at a time."""
    start, stop, event = y.T
    event = (event > 0) & (weights > 0)
    value, gradient = -np.sum((weights * eta)[event]), -weights * event
    for stratum, time in set(zip(strata[event], stop[event], strict=True)):
        at_risk = (strata == stratum) & (start < time) & (time <= stop) & (weights > 0)
        dying, top = at_risk & event & (stop == time), eta[at_risk].max()
        for k in range(dying.sum()):
            risks = weights * np.exp(np.where(at_risk, eta - top, -np.inf))
            risks *= 1 - is_efron * dying * k / dying.sum()
            value += weights[dying].mean() * (top + np.log(risks.sum()))
            gradient = gradient + weights[dying].mean() * risks / risks.sum()
    return value, gradient


ROWS = st.tuples(
    *(st.integers(*ends) for ends in [(0, 12), (1, 9), (0, 1), (0, 3), (0, 1)]), st.floats(-1, 1)
)


@given(st.lists(ROWS, min_size=1, max_size=30), st.sampled_from([1, 190, 2000]), st.booleans())
def test_cox_loses_no_digits_when_a_great_risk_leaves(rows, spread, is_efron):
    start, length, event, weights, strata, eta = np.array([(0, 5, 1, 1, 0, 0.5), *rows]).T
    y, eta = np.column_stack([start, start + length, event]), spread * eta
    loss = Cox("efron" if is_efron else "breslow")
    _, likelihood = read_family(loss, y, weights, None, strata, len(y))
    value, gradient = plain_cox(y, weights, strata, eta, is_efron)
    assert likelihood.value(eta[None])[0] == pytest.approx(value, abs=1e-12 * spread)
    np.testing.assert_allclose(likelihood.gradient(eta[None])[0], gradient, atol=1e-11)
    np.testing.assert_allclose(likelihood.hessian(eta).apply(np.ones((1, len(y)))), 0, atol=1e-11)
    assert likelihood.deviance(eta[None])[0] > -1e-11 * spread


def test_cox_is_also_a_plain_loss():
    eta = DATA["offset"]
    value, gradient = plain_cox(SURVIVAL, np.ones(N), np.zeros(N), eta, True)
    assert Cox().value(SURVIVAL, eta) == pytest.approx(value)
    np.testing.assert_allclose(Cox().gradient(SURVIVAL, eta), gradient, atol=1e-12)
    moved = plain_cox(SURVIVAL, np.ones(N), np.zeros(N), eta * (1 + 1e-7), True)[1]
    np.testing.assert_allclose(
        Cox().hessian(SURVIVAL, eta) @ eta, 1e7 * (moved - gradient), 0, 1e-5
    )


@pytest.mark.parametrize("name", ["binomial", "poisson", "multinomial", "efron"])
def test_a_fold_may_have_nothing_left_to_fit(name):
    whole = bind(name)
    fold = whole.reweighted((whole.y[:, 2] if name == "efron" else whole.y) == 0)
    assert fold.is_degenerate
    assert not whole.is_degenerate
    eta = fold.start().repeat(N)[None]
    assert np.abs(fold.gradient(eta)).max() < 1e-12
    assert 0 <= fold.deviance(eta)[0] < 1e-12


def test_a_class_without_weight_drops_out():
    y, X = DATA["multinomial"], DATA["X"]
    fold = read_family("multinomial", y, None, None, None, N)[1].reweighted(y < 2)
    _, pair = read_family("multinomial", y[y < 2], None, None, None, None)
    np.testing.assert_allclose(newton(fold, X), np.r_[newton(pair, X[y < 2]), [0] * 5], atol=1e-10)
    assert fold.family.mean(fold.start())[2] < 1e-15
