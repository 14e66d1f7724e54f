"""Unpenalised fits keep every level that the user kept."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lars_path as lp

RNG = np.random.default_rng(3)
X = pd.DataFrame({name: pd.Categorical(RNG.choice(list("abc"), 60)) for name in "uv"})
CODED = pd.get_dummies(X).astype(float).set_axis([f"{c}[{k}]" for c in "uv" for k in "abc"], axis=1)
Y = CODED @ np.array([3, -1, 2, 1, -2, 0]) + RNG.normal(size=60)


@pytest.mark.parametrize(
    ("excluded", "intercept", "kept"),
    [
        (["u[c]"], True, ["u[a]", "u[b]", "v[b]", "v[c]"]),
        (["u[a]", "v[b]"], True, ["u[b]", "u[c]", "v[a]", "v[c]"]),
        (["u[b]", "u[c]"], True, ["u[a]", "v[b]", "v[c]"]),
        (["u[b]"], False, ["u[a]", "u[c]", "v[a]", "v[b]", "v[c]"]),
        (["u"], False, ["v[a]", "v[b]", "v[c]"]),
        (["v[c]"], False, ["u[a]", "u[b]", "u[c]", "v[a]", "v[b]"]),
    ],
)
def test_excluded_levels_are_the_baseline(excluded, intercept, kept):
    options = {"intercept": intercept, "penalty_factor": dict.fromkeys(excluded, np.inf)}
    columns = CODED[kept].assign(one=float(intercept))
    expected = columns @ np.linalg.lstsq(columns, Y)[0]
    for data in [(X, Y), (lp.Moments(X, Y),)]:
        searches = [search(*data, **options).at(1.0) for search in (lp.best_subset, lp.stepwise)]
        for model in [lp.ols(*data, **options), *searches]:
            assert list(model.active) == kept
            assert_allclose(model.predict(X), expected)
    factors = pd.Series(lp.vif(X, **options), CODED.columns).dropna()
    assert list(factors.index) == kept
    assert_allclose(factors, lp.vif(CODED[kept], intercept=intercept))


@pytest.mark.parametrize("intercept", [True, False])
def test_an_excluded_level_without_weight_cannot_be_the_baseline(intercept):
    rows = X["u"] != "a"
    fit = lp.ols(X, Y, weights=rows * 1.0, penalty_factor={"u[a]": np.inf}, intercept=intercept)
    expected = lp.ols(X[rows], Y[rows], intercept=intercept)
    assert (fit.active, fit.aliased) == (expected.active, ())
    assert_allclose(fit.predict(X[rows]), expected.predict(X[rows]))
