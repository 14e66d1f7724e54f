"""What weights mean to the criteria."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import lars_path as lp

RNG = np.random.default_rng(1)
X = RNG.normal(size=(60, 6))
Y = X @ [1, -0.6, 0.3, 0.2, 0, 0] + RNG.normal(size=60)
COUNTS = RNG.integers(0, 5, 60)
SIGNAL = np.repeat([0.0, 3.0, 1.0], 20) + RNG.normal(size=60)
FITS = {
    "lasso": lp.lasso,
    "stagewise": partial(lp.lars, method="stagewise"),
    "relaxed": lambda *data, **options: lp.lasso(*data, **options).relaxed(),
    "ridge": lp.ridge,
    "fixed l2": partial(lp.elastic_net, l2=0.1),
    "fixed ratio": partial(lp.elastic_net, l1_ratio=0.5, convention="glmnet"),
    "group": partial(lp.group_lasso, groups=[0, 0, 1, 1, 2, 2]),
    "generalized": partial(lp.generalized_lasso, D=np.diff(np.eye(6), axis=0)),
    "fused": lambda X, y, **options: lp.fused_lasso(y, X=X, **options),
    "pcr": lp.pcr,
    "best subset": lp.best_subset,
    "stepwise": partial(lp.stepwise, direction="both", criterion="bic"),
}
CRITERIA = ["cp", "aic", "bic", "adj_r2", "gcv"]


def assert_same_choices(path, other, criteria=CRITERIA):
    for criterion in criteria:
        assert_allclose(path.best(criterion).coef, other.best(criterion).coef, atol=1e-6)
    assert_allclose(path.summary()["Cp"], other.summary()["Cp"], atol=1e-6)


@pytest.mark.parametrize("name", FITS)
def test_the_scale_of_the_weights_changes_no_choice(name):
    path, shares = (FITS[name](X, Y, weights=w) for w in (100.0 * COUNTS, COUNTS / COUNTS.sum()))
    assert_same_choices(path, shares)
    assert shares.best().active
    assert f"n = {np.count_nonzero(COUNTS)}," in repr(shares)
    assert path.df.dtype == float


@pytest.mark.parametrize("name", FITS)
def test_frequency_weights_are_repeated_rows(name):
    path = FITS[name](X, Y, weights=COUNTS, frequency_weights=True)
    assert_same_choices(path, FITS[name](X.repeat(COUNTS, axis=0), Y.repeat(COUNTS)))


@pytest.mark.parametrize("by_frequency", [False, True])
def test_every_form_of_the_data_counts_alike(by_frequency):
    import dask.array as da

    fit = partial(lp.lasso, frequency_weights=by_frequency)
    path = fit(X, Y, weights=COUNTS)
    assert_same_choices(fit(lp.Moments(X, Y, weights=COUNTS)), path)
    assert_same_choices(fit(sparse.csr_array(X), Y, weights=COUNTS), path)
    assert_same_choices(fit(da.from_array(X, (25, 6)), Y, weights=COUNTS), path)
    cv = lp.cross_validate(lp.lasso, X, Y, weights=COUNTS, frequency_weights=by_frequency)
    assert_same_choices(cv.path, path)


@pytest.mark.parametrize("fit", [lp.fused_lasso, lp.trend_filter])
def test_signals(fit):
    weights = COUNTS + 1.0
    assert_same_choices(
        fit(SIGNAL, weights=weights), fit(SIGNAL, weights=weights / 1e4), CRITERIA[:3]
    )
    counted = lp.cross_validate(fit, SIGNAL, folds=3, weights=weights, frequency_weights=True)
    assert f"n = {weights.sum():g}," in repr(counted.path)


def test_the_folds_of_a_guided_search_ignore_the_scale_of_the_weights():
    search = partial(lp.cross_validate, lp.stepwise, X, Y, folds=4, criterion="aic")
    assert_allclose(search(weights=COUNTS / 1e3).mean, search(weights=COUNTS * 1e3).mean)


def test_sigma2_is_the_variance_that_ols_estimates():
    weights = COUNTS / 7
    path, full = lp.best_subset(X, Y, weights=weights), lp.ols(X, Y, weights=weights)
    expected = path.rss / full.sigma**2 - np.count_nonzero(weights) + 2 * (path.df + 1)
    assert_allclose(path.summary()["Cp"], expected)
    assert_allclose(path.summary(sigma2=full.sigma**2)["Cp"], expected)
