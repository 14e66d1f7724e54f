"""The elastic net on wide data, walked in the space of the rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lars_path as lp
from lars_path.solvers.homotopy import factored, tableau, walker

from checks.engine import TINY_DELAY, TINY_POOL, fit_in_blocks
from checks.kkt import assert_right

KINDS = {
    "gaussian": lambda rng, n, p: rng.normal(size=(n, p)),
    "low rank": lambda rng, n, p: rng.normal(size=(n, 2)) @ rng.normal(size=(2, p)),
    "tied": lambda rng, n, p: rng.integers(-1, 2, (n, p)),
    "unscaled": lambda rng, n, p: rng.normal(size=(n, p)) * 10 ** rng.uniform(-2, 2, p),
}


def check_case(seed, kind, l2):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(3, 8), rng.integers(50, 90)
    X, y = KINDS[kind](rng, n, p), rng.integers(-3, 4, n)
    options = {name: rng.random() < 0.5 for name in ("intercept", "standardize", "positive")}
    options["penalty_factor"] = np.r_[rng.choice([0, 1], 2), rng.choice([0.5, 1, 30], p - 2)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(walker, "_QUICK_TABLEAU", 0)
        path = fit_in_blocks(X, y, TINY_POOL._replace(stretch=20), l2=l2, **options)
    assert_right(path, X, y, l2=l2, **options)
    if l2 >= 0.1 and kind != "unscaled":  # Else the conditions do not pin the coefficients down.
        expected = fit_in_blocks(X, y, TINY_DELAY, l2=l2, **options)
        found = path.coef(expected.lambdas, "lambda")
        np.testing.assert_allclose(found, expected.coefs, rtol=0, atol=1e-8 * abs(found).max())


@given(st.integers(0, 2**32), st.sampled_from(list(KINDS)), st.sampled_from([10, 0.1, 1e-4, 1e-8]))
def test_the_path_is_optimal_and_is_the_tableaus(seed, kind, l2):
    check_case(seed, kind, l2)


def test_qr_takes_over_if_refinement_fails(monkeypatch):
    monkeypatch.setattr(factored, "_MAX_REFINEMENTS", 0)
    check_case(0, "gaussian", 10)


@pytest.mark.parametrize("l2", [1.0, 1e-6])
def test_no_square_matrix_grows_with_the_columns(monkeypatch, l2):
    orders, exchange, qr = [], tableau.exchange, walker.ColumnQR
    monkeypatch.setattr(walker, "_QUICK_TABLEAU", 100)
    monkeypatch.setattr(tableau, "exchange", lambda *a: orders.append(len(a[-1])) or exchange(*a))
    monkeypatch.setattr(walker, "ColumnQR", lambda *a: orders.append(len(a[-1])) or qr(*a))
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(10, 1200)), rng.normal(size=10)
    path = lp.elastic_net(X, y, l2=l2)
    assert path.check(X, y) < 1e-11
    assert np.count_nonzero(path.coefs[-1]) > 1150
    assert max(orders) < 600
