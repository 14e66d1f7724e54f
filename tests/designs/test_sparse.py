import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import lars_path as lp

from checks.hard_designs import FAMILIES
from checks.large_designs import one_hot
from checks.same_path import assert_same_path, assert_solves, draw_options, problem, seeds, tracing


def thin(seed, n, p, density):
    """Sparse columns, among them a copy, an empty one, a constant and two that are nearly full."""
    rng = np.random.default_rng(seed)
    X = rng.normal(1, size=(n, p)) * (rng.random((n, p)) < density)
    X[:, 1], X[:, 2], X[:, 3] = X[:, 0], 0.0, 0.1
    X[:, 4], X[1:, 5] = rng.normal(20, size=n), rng.normal(5, size=n - 1)
    return X, X[:, :12] @ rng.normal(size=12) + rng.normal(size=n)


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=3)
@given(seed=seeds)
def test_hard_designs(family, seed):
    X, y = problem(family, seed)
    assert_solves(lp.lasso(sparse.csr_array(X), y), lp.lasso(X, y), X, y, family)


@pytest.mark.parametrize("seed", [11, 33, 77, 83, 155])
def test_hundreds_of_tied_variables_are_resolved_as_in_memory(seed):
    """The solution is not unique here, so a tie that rounding splits changes the coefficients."""
    X, y = one_hot(np.random.default_rng(seed), 50, 1000)
    fit = partial(lp.lasso, y=y[::-1], intercept=False, standardize=False)
    assert_same_path(fit(sparse.csc_array(X)), fit(X), X)


@pytest.mark.parametrize("shape", [(40, 600, 0.25), (5000, 60, 0.03)], ids=["wide", "tall"])
@settings(max_examples=12)
@given(seed=seeds)
def test_every_option(shape, seed):
    X, y = thin(seed, *shape)
    S, options = sparse.csc_array(X), draw_options(seed, *X.shape) | {"stop_ratio": 0.01}
    path = lp.lasso(S, y, **options)
    assert_same_path(path, lp.lasso(X, y, **options), X)
    assert path.check(S, y) < 1e-10
    assert path.check(S, y + 100 * X.sum(axis=1)) > 1e-3


@pytest.mark.parametrize("shape", [(40, 600, 0.25), (5000, 60, 0.03)], ids=["wide", "tall"])
def test_a_large_mean_does_not_cancel(shape):
    X, y = thin(0, *shape)
    y += 5 * (X[:, 4] + X[:, 5])
    X[:, 4] += 1e12
    X[1:, 5] += 1e9  # Its one zero has next to no weight, so the mean dwarfs the deviation.
    options = {"weights": np.append(1e-20, np.ones(len(y) - 1)), "stop_ratio": 0.01}
    path = lp.lasso(sparse.csc_array(X), y, **options)
    assert path.coefs[-1, 4:6].all()
    assert_same_path(path, lp.lasso(X, y, **options), X[1:])
    assert path.check(sparse.csc_array(X), y) < 1e-10


@pytest.mark.parametrize("family", [sparse.coo_array, sparse.coo_matrix])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
def test_every_format_and_dtype(family, form, dtype):
    X, y = problem("binary_tall", 0)
    S, expected = family(X.astype(dtype)).asformat(form), lp.lasso(X, y)
    path = lp.lasso(S, y)
    assert_same_path(path, expected, X)
    assert_allclose(path.predict(S, [0.1, 1]), expected.predict(X, [0.1, 1]), atol=1e-10)
    assert_allclose(path.at(0.1).predict(S), expected.predict(X, 0.1), atol=1e-10)


def test_duplicates_stored_zeros_and_disorder_are_read_and_left_alone():
    rng = np.random.default_rng(0)
    stored = rng.integers(0, 3, 200).astype(float), rng.integers(0, 20, 200), np.arange(0, 201, 25)
    S, y = sparse.csc_array(tuple(map(np.copy, stored)), shape=(20, 8)), rng.normal(size=20)
    X = S.toarray()
    assert_same_path(lp.lasso(S, y), lp.lasso(X, y), X)
    for now, before in zip((S.data, S.indices, S.indptr), stored, strict=True):
        assert_array_equal(now, before)


def test_a_path_does_not_refer_to_its_matrix():
    X, y = thin(0, 40, 600, 0.25)
    S = sparse.csc_array(X)
    path, expected = lp.lasso(S, y, max_steps=20), lp.lasso(X, y, max_steps=20)
    S.data[:] = 0
    for found in (path, pickle.loads(pickle.dumps(path))):
        assert_allclose(found.at(9.5, "step").rss, expected.at(9.5, "step").rss)
        assert_allclose(found.relaxed().coefs, expected.relaxed().coefs, atol=1e-10)


def test_a_matrix_of_zeros_gives_the_mean():
    path = lp.lasso(sparse.csr_array((3, 400)), [1.0, 2.0, 6.0])
    assert not path.coefs.any()
    assert path.intercept(1.0) == 3


def test_a_bad_value_is_located():
    X, y = thin(0, 40, 600, 0.25)
    X[7, 300] = np.nan
    with pytest.raises(ValueError, match=r"missing value.*'x300', row 7"):
        lp.lasso(sparse.coo_array(X), y)


@pytest.fixture(scope="module")
def large():
    """It would take 800 MB if dense."""
    rng = np.random.default_rng(0)
    X = sparse.random_array((2000, 50_000), density=0.002, format="csr", rng=rng)
    return X, X[:, :40] @ rng.normal(size=40) + 0.01 * rng.normal(size=2000)


def test_nothing_is_made_dense(large):
    X, y = large
    with tracing() as peak:
        path = lp.lasso(X, y, max_steps=30)
        assert path.check(X, y) < 1e-12
        assert_allclose(np.square(y - path.predict(X, 30, "step")).sum(), path.rss[-1])
        assert peak() < 100e6


def test_wide_ridge_makes_no_dense_copy(large):
    X, y = large[0][:600], large[1][:600]
    with tracing() as peak:
        model = lp.ridge(X, y).at(0.5, "lambda")
        assert_allclose(np.square(y - model.predict(X)).sum(), model.rss)
        assert peak() < 8 * 600 * X.shape[1] / 4


@pytest.mark.parametrize("name", ["ols", "pcr", "stepwise"])
def test_a_method_that_needs_dense_data_says_so_first(large, name):
    with tracing() as peak:
        with pytest.raises(TypeError, match=r"needs dense data.*0\.80 GB.*toarray"):
            getattr(lp, name)(*large)
        assert peak() < 50e6
