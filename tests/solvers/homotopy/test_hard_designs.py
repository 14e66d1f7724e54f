"""Ties, dependence and bad conditioning, small and large."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls

import lars_path as lp
from lars_path.solvers.homotopy import Blocks

from checks import kkt
from checks.engine import METHODS, TINY_POOL, fit_in_blocks
from checks.hard_designs import FAMILIES, mairal_yu, standardise
from checks.kkt import assert_right, standardised
from checks.large_designs import LARGE_FAMILIES
from checks.smooth_designs import SMOOTH_FAMILIES, smooth_case
from fuzz_integers import check_case, random_case

LINES = (Path(__file__).parents[2] / "checks/peer_failures.jsonl").read_text().splitlines()
PEER_FAILURES = {case["name"]: case for case in map(json.loads, LINES)}


def tolerance_for(family):
    return 1e-8 if family in ("near_duplicates", "polynomial") else 1e-11


@pytest.mark.parametrize("family", FAMILIES)
def test_no_wrong_path_on_hard_designs(family):
    for seed in range(40):
        X, y = FAMILIES[family](np.random.default_rng(seed))
        path, (Z, centred) = lp.lasso(X, y), standardise(X, y)
        coefs = path.coefs * standardised(X, y)[2]
        assert kkt.excess_violation(Z, centred, path.lambdas, coefs) <= tolerance_for(family)
        assert path.lambdas[0] == pytest.approx(kkt.lambda_max(Z, centred), rel=1e-12)
        assert path.lambdas[-1] == 0
        assert (np.diff(path.lambdas) < 0).all()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("method", METHODS)
def test_every_method_on_hard_designs_in_small_pools(family, method):
    X, y = FAMILIES[family](np.random.default_rng(40))
    for path in (lp.lars(X, y, method), fit_in_blocks(X, y, TINY_POOL, method)):
        assert_right(path, X, y, method, tolerance_for(family))


@pytest.mark.parametrize("family", LARGE_FAMILIES)
@pytest.mark.parametrize("shape", [(150, 1500), (1500, 300)])
def test_degenerate_designs_of_many_blocks(family, shape):
    X, y = LARGE_FAMILIES[family](np.random.default_rng(0), *shape)
    path = lp.lasso(X, y)
    Z, centred, scale = (np.asarray(part, float) for part in standardised(X, y))
    correlations = (centred - (path.coefs * scale) @ Z.T) @ Z
    bounds = path.lambdas[:, None]
    faults = np.where(path.coefs != 0, correlations - bounds * np.sign(path.coefs), 0)
    assert path.lambdas[-1] == 0
    assert max(abs(faults).max(), (abs(correlations) - bounds).max()) < 1e-11 * path.lambdas[0]


@pytest.mark.parametrize("family", SMOOTH_FAMILIES)
def test_designs_that_are_singular_to_working_precision(family):
    """Some of these seeds make a least-index rule take exponentially long, or cycle."""
    for seed in (2, 3, 6, 7, 10, 14, 16, 26, 31, 82):
        X, y, method, options = smooth_case(family, seed)
        assert_right(lp.lars(X, y, method, **options), X, y, method, **options)


@pytest.mark.parametrize("seed", [0, 1, 4, 6, 7])
def test_hundreds_of_tied_variables_break_the_same_way_in_a_pool(seed):
    X, y = LARGE_FAMILIES["one_hot"](np.random.default_rng(seed), 50, 1000)
    options = {"y": y[::-1], "intercept": False, "standardize": False}
    whole = fit_in_blocks(X, blocks=Blocks(pooled=False), **options)
    assert_allclose(lp.lasso(X, **options).coef(whole.lambdas, "lambda"), whole.coefs, atol=1e-8)


@pytest.mark.parametrize("p", range(1, 8))
def test_the_worst_case_path_has_every_segment(p):
    X, y = mairal_yu(p)
    path = lp.lasso(X, y, intercept=False, standardize=False)
    assert len(path.lambdas) == (3**p + 1) // 2
    assert kkt.excess_violation(X, y, path.lambdas, path.coefs) <= 1e-11


def test_a_path_past_the_cap_is_an_error(monkeypatch):
    monkeypatch.setattr("lars_path.solvers.homotopy.trace.step_cap", lambda design: 100)
    options = {"intercept": False, "standardize": False}
    with pytest.raises(RuntimeError, match=r"more than 100 steps.*max_steps="):
        lp.lasso(*mairal_yu(5), **options)
    assert lp.lasso(*mairal_yu(5), max_steps=200, **options).complete


@st.composite
def integer_cases(draw):
    n, p = draw(st.integers(1, 7)), draw(st.integers(1, 8))
    X, y = (draw(arrays(int, shape, elements=st.integers(-2, 2))) for shape in ((n, p), n))
    method = draw(st.sampled_from(METHODS))
    options = {"intercept": draw(st.booleans()), "standardize": draw(st.booleans())}
    if draw(st.booleans()):
        options["weights"] = draw(arrays(int, n, elements=st.integers(0, 3)).filter(np.any))
    if draw(st.booleans()):
        options["penalty_factor"] = draw(
            arrays(float, p, elements=st.sampled_from([1, 0, 2, np.inf]))
        )
    options["positive"] = method == "lasso" and draw(st.booleans())
    return X, y, method, options


@settings(max_examples=300)
@given(integer_cases() | st.integers(0, 10**9).map(random_case))
def test_small_integer_problems(case):
    check_case(*case)


def test_the_first_of_equal_columns_takes_the_coefficient():
    X, y = FAMILIES["gaussian_tall"](np.random.default_rng(0))
    path = lp.lasso(np.column_stack([X, -3 * X + 1]), y)
    assert not path.coefs[:, 25:].any()
    assert_allclose(path.coefs[:, :25], lp.lasso(X, y).coefs, atol=1e-12)


def test_a_tie_is_one_knot_with_all_its_events():
    path = lp.lasso(np.eye(3), [4, 4, 1], intercept=False)
    assert [event.entered for event in path.events] == [("x0", "x1"), ("x2",)]


# The inputs on which other solvers fail


def peer_failure(name, **extra):
    case = PEER_FAILURES[name]
    options = {"intercept": case["intercept"], "standardize": case["standardize"]}
    X, y = np.array(case["X"]), np.array(case["y"])
    return X, y, options, lp.lars(X, y, **options, **extra)


@pytest.mark.parametrize("name", PEER_FAILURES)
def test_peer_failures_are_optimal(name):
    X, y, options, path = peer_failure(name)
    assert_right(path, X, y, **options)


@pytest.mark.parametrize(
    ("name", "lam", "right"),
    [("ties_orthogonal", 0.5, [3.5, 3.5, 0.5]), ("ties_factorial", 1.6, [1.9, 1.9, -1.9, 0.9])],
)
def test_peer_failure_coefficients(name, lam, right):
    assert_allclose(peer_failure(name)[3].coef(lam, "lambda"), right, rtol=1e-13)


@pytest.mark.parametrize(
    ("name", "lam", "is_relative", "right"),
    [
        ("full_onehot", 0.01, True, "11.957"),
        ("duplicate_columns", 0.01, True, "22.9893"),
        ("binary_wide", 0.01, True, "0.593336"),
        ("binary_wide", 0.1, True, "4.0107"),
        ("smallest_1", 0.9, False, "0.99"),
        ("smallest_2", 0.55, False, "0.449375"),
        ("smallest_3", 0.35, False, "0.48988094"),
        ("smallest_4", 0.55, False, "0.848125"),
        ("smallest_5", 0.25, False, "0.329996859"),
    ],
)
def test_peer_failure_objectives(name, lam, is_relative, right):
    X, y, options, path = peer_failure(name)
    Z, response, scale = standardised(X, y, **options)
    lam *= path.lambdas[0] if is_relative else 1
    b = path.coef(lam, "lambda") * scale
    objective = 0.5 * ((response - Z @ b) ** 2).sum() + lam * abs(b).sum()
    assert f"{objective:.{len(right.split('.')[1])}f}" == right


def test_lar_passes_through_a_sign_crossing():
    X, y, _, path = peer_failure("lar_sign_crossing", method="lar")
    assert_allclose(path.coef(1)[:4], [3.20958, -2.44427, 0.8069, 0.39323], atol=5e-6)
    assert_allclose(path.coef(1), np.linalg.lstsq(X, y)[0], atol=1e-11)


def test_positive_ends_at_non_negative_least_squares():
    X, y, _, path = peer_failure("positive_end", positive=True)
    assert_allclose(path.coef(1), nnls(X, y)[0], atol=1e-12)


def test_a_tiny_response_only_scales_the_path():
    X, y, options, path = peer_failure("tiny_y")
    assert len(path.lambdas) == 11
    assert_allclose(path.coefs * 1e8, lp.lasso(X, 1e8 * y, **options).coefs, atol=1e-11)


def test_integers_give_the_path_of_their_floats():
    X, y, options, path = peer_failure("integer_dtype")
    assert X.dtype == np.int64
    assert_array_equal(path.coefs, lp.lasso(X.astype(float), y.astype(float), **options).coefs)


def test_a_constant_response_gives_the_null_model():
    X, y, options, path = peer_failure("constant_y")
    chosen = lp.cross_validate(lp.lasso, X, y, folds=3, **options).best("min")
    for model in (path.at(0.5), path.at(1, "lambda"), path.best(), chosen):
        assert not model.coef.any()
        assert model.intercept == 1
