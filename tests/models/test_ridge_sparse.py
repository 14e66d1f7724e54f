"""Ridge regression and its leave-one-out on a sparse X that may not be made dense."""

import pickle
import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model

import lars_path as lp
from lars_path import sklearn as ours
from lars_path.designs import base
from lars_path.solvers import ridge_sparse

from checks.classical import assert_close, refitted_error

SHAPES = {"tall": (120, 25), "wide": (34, 150), "nearly square": (40, 45)}
FLAWS = [
    "none", "constant columns", "duplicate columns", "duplicate rows", "empty rows", "offsets",
    "long column", "lone values", "close rows", "light rows",
]  # fmt: skip
LAMBDAS = [10.0, 0.1, 1e-3]


@pytest.fixture
def never_dense(monkeypatch):
    """Treat even a small X as too large to copy, and multiply most of its columns as sparse."""
    monkeypatch.setattr(ridge_sparse, "_THIN", 4)
    monkeypatch.setattr(base, "_HARMLESS", 0)


def scattered(n, p, density):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n, p), density=density, format="csr", rng=rng)
    return X, X[:, :20] @ rng.normal(size=20) + 0.1 * rng.normal(size=n)


def flawed(shape, flaw):
    rng, (n, p) = np.random.default_rng(0), SHAPES[shape]
    X = rng.normal(1, size=(n, p)) * (rng.random((n, p)) < np.geomspace(0.5, 0.02, p))
    y, weights = X[:, :3] @ [1, -2, 3] + rng.normal(size=n), (np.arange(n) + 1.0) % 7
    match flaw:
        case "constant columns":
            X[:, 3], X[:, 4] = 0.0, 2.5
        case "duplicate columns":
            X[:, 3], X[:, -2] = X[:, 0], X[:, -1]
        case "duplicate rows":
            X[1], X[8:11] = X[0], X[7]
        case "empty rows":
            X[:3] = 0.0
        case "offsets":
            X[:, 1:3] += [1e6, -1e3]
        case "long column":
            X[:, 4] *= 1e7
        case "lone values":
            X[:, 3:6] = np.eye(n, 3)
        case "close rows":
            X[1] = X[0] * (1 + 1e-2 * rng.normal(size=p))
        case "light rows":
            weights[:2] = 1e-4
    return X, y, weights


@pytest.mark.usefixtures("never_dense")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize("shape", SHAPES)
def test_leave_one_out_equals_refitting(shape, flaw, intercept):
    X, y, weights = flawed(shape, flaw)
    path = lp.ridge(sparse.csr_array(X), y, weights=weights, intercept=intercept, standardize=False)
    expected = refitted_error(X, y, np.full(X.shape[1], 0.1), weights, intercept)
    assert path.loo(0.1) == pytest.approx(expected, rel=1e-8)


@pytest.mark.usefixtures("never_dense")
@pytest.mark.parametrize(
    "options",
    [{}, {"weights": None, "convention": "sklearn"}, {"intercept": False, "standardize": False},
     {"penalty_factor": {0: 0, 1: 0, 2: np.inf, 7: 3, 20: 0.2}}],
    ids=["weights", "sklearn", "no intercept", "factors"],
)  # fmt: skip
@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize("shape", SHAPES)
def test_equals_the_dense_path(shape, flaw, options):
    X, y, weights = flawed(shape, flaw)
    options = {"weights": weights} | options
    found, dense = lp.ridge(sparse.csc_array(X), y, **options), lp.ridge(X, y, **options)
    for lam in [np.inf, *LAMBDAS, 0.0]:
        one, other = found.at(lam, "lambda"), dense.at(lam, "lambda")
        assert_close(one.coef, other.coef, 1e-9)
        assert_close(one.predict(X), other.predict(X), 1e-8)
        assert (one.df, one.rss) == pytest.approx((other.df, other.rss), rel=1e-9, abs=1e-12)
        assert found.loo(lam) == pytest.approx(dense.loo(lam), rel=1e-8)


@pytest.mark.usefixtures("never_dense")
@pytest.mark.parametrize("factors", [None, {0: 0}])
def test_folds_of_wide_data(factors):
    X, y, _ = flawed("wide", "duplicate rows")
    found, dense = (
        lp.cross_validate(lp.ridge, same, y, 4, penalty_factor=factors)
        for same in (sparse.csr_array(X), X)
    )
    assert found.lambda_1se == pytest.approx(dense.lambda_1se, rel=3e-3)
    assert found.mean.min() == pytest.approx(dense.mean.min(), rel=1e-7)


@pytest.mark.usefixtures("never_dense")
@pytest.mark.parametrize("shape", [(9, 3), (3, 9)])
def test_nothing_but_zeros(shape):
    y = np.arange(shape[0]) ** 2.0
    path = lp.ridge(sparse.csr_array(shape), y)
    assert not path.coef(1.0, "lambda").any()
    assert path.loo(1.0) == pytest.approx(lp.ridge(np.zeros(shape), y).loo(1.0))


@pytest.mark.parametrize("shape", [(22_000, 200), (150, 30_000)])
def test_the_estimator_matches_scikit_learn_and_stays_small(shape):
    X, y = scattered(*shape, 0.01)
    found = ours.RidgeCV(LAMBDAS, keep_rows=True).fit(X, y)
    expected = linear_model.RidgeCV(LAMBDAS, store_cv_results=True).fit(X, y)
    assert_allclose(found.cv_result_.mean, expected.cv_results_.mean(axis=0), rtol=1e-9)
    assert_close(found.coef_, expected.coef_, 1e-9)
    X.data[:] = 0.0
    stored = pickle.dumps(found)
    assert len(stored) < 8 * shape[0] * shape[1] / 4
    assert_allclose(pickle.loads(stored).path_.loo(LAMBDAS), found.cv_result_.mean)


def test_tall_leave_one_out_holds_one_array_of_the_size_of_x():
    X, y = scattered(30_000, 400, 0.005)
    lp.ridge(X[:500], y[:500]).loo(1.0)  # Compiles.
    path = lp.ridge(X, y, penalty_factor={0: 0})
    tracemalloc.start()
    path.loo(1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * 8 * 30_000 * 400


@pytest.mark.parametrize(
    ("shape", "words"), [((100_000, 200), r"0\.2 GB.*cv=10"), ((2000, 9000), "2,000 wide rows")]
)
def test_memory_is_checked_first(shape, words, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**8))
    with pytest.raises(MemoryError, match=words):
        ours.RidgeCV().fit(*scattered(*shape, 0.001))


def test_wide_rows_that_nearly_repeat_are_refused():
    X, y = scattered(150, 30_000, 0.01)
    X = sparse.vstack([X[1:], X[[1]] + 1e-8 * X[[0]]])
    with pytest.raises(TypeError, match=r"needs dense data.*0\.04 GB.*toarray"):
        lp.ridge(X, y, standardize=False)
