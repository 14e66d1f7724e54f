"""Every kind of design gives the products of the same standardised matrix."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import lars_path as lp
from lars_path.designs import base, large
from lars_path.problems.prepare import prepare

from checks.designs import assert_products, standardised


@pytest.fixture(params=["C", "F", "sparse", "mapped", "bands", "sparse bands", "stripes", "grid"])
def store(request, tmp_path):
    def mapped(X):
        np.save(tmp_path / "X.npy", X)
        return np.load(tmp_path / "X.npy", mmap_mode="r")

    def sparse_bands(X):
        return da.from_array(X, (7, -1)).map_blocks(sparse.csr_matrix, meta=X[:0, :0])

    with dask.config.set(scheduler="synchronous"):
        yield {
            "C": np.ascontiguousarray,
            "F": np.asfortranarray,
            "sparse": sparse.csr_array,
            "mapped": mapped,
            "bands": lambda X: da.from_array(X, (7, -1)),
            "sparse bands": sparse_bands,
            "stripes": lambda X: da.from_array(X, (-1, 25)),
            "grid": lambda X: da.from_array(X, (len(X) // 3, 25)),
        }[request.param]


@pytest.mark.parametrize("shape", [(40, 60), (300, 30)])
def test_products(store, shape, monkeypatch):
    monkeypatch.setattr(large, "_MOST_COPIED", 0)
    monkeypatch.setattr(base, "_HARMLESS", 0)  # So that a subset is a view.
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) * (rng.random(shape) < 0.08)
    X[:, 0], X[-1] = 1e6 + rng.normal(size=len(X)), X[-1] + 1
    weights = rng.uniform(0.5, 2, len(X)) * (np.arange(len(X)) > 8)
    design = prepare(store(X), np.arange(len(X)) % 2, weights=weights, family="binomial").design
    Z, index = standardised(X, weights), rng.permutation(shape[1])[:12]
    assert_allclose(design.root_weights**2, weights)
    assert_products(design, Z)
    assert_products(design.subset(index), Z[:, index])
    assert design.subset(index).is_sparse == design.is_sparse


def test_a_detached_design_outlasts_changes_to_x():
    X = np.random.default_rng(0).normal(size=(50, 40))
    design, Z = prepare(X, X[:, 0]).design.detached(), standardised(X, np.ones(50))
    X[:] = 0
    assert_products(design, Z)


def with_rounded_constants(dtype, n=60):
    rng = np.random.default_rng(0)
    X, k = rng.normal(size=(n, 3)).astype(dtype), rng.integers(1, 30, n).astype(dtype)
    shares = rng.random((n, 20)).astype(dtype)
    total = (shares / shares.sum(axis=1, keepdims=True)).sum(axis=1)
    rounded = np.c_[X, dtype(0.1) * k / k, total]
    assert rounded.dtype == dtype and np.ptp(rounded[:, 3:], axis=0).all()
    return rounded, X @ [3, -2, 1] + 2 + rng.normal(size=n), rng.uniform(0, 2, n)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
class TestAColumnThatIsConstantButForRounding:
    @pytest.mark.parametrize(
        "options", [{}, {"standardize": False}, {"intercept": False, "convention": "glmnet"}]
    )
    def test_gets_no_coefficient(self, store, dtype, options):
        X, y, weights = with_rounded_constants(dtype)
        expected = lp.lasso(X[:, :3], y, weights=weights, **options).coef(1.0)
        found = lp.lasso(store(X), y, weights=weights, **options).coef(1.0)
        assert_allclose(found, [*expected, 0, 0], rtol=1e-9)

    def test_stands_in_for_a_missing_intercept(self, dtype):
        X, y, _ = with_rounded_constants(dtype)
        found = lp.lasso(X[:, :4], y, intercept=False).predict(X[:, :4], 1.0)
        assert_allclose(found, lp.lasso(X[:, :3], y).predict(X[:, :3], 1.0), atol=1e-5)

    def test_in_moments_and_frames(self, dtype):
        import pandas as pd

        X, y, _ = with_rounded_constants(dtype)
        moments = lp.Moments(X[:20], y[:20]).update(X[20:], y[20:])
        for path in (lp.lasso(moments), lp.ridge(pd.DataFrame(X).astype({0: float}), y)):
            assert path.coef(1.0)[:3].all() and not path.coef(1.0)[3:].any()

    @pytest.mark.parametrize("folds", [5, "loo"])
    def test_in_folds(self, dtype, folds):
        X, y, _ = with_rounded_constants(dtype)
        found, expected = (
            lp.cross_validate(lp.lasso, A, y, folds, lambdas=[1.0, 0.0]) for A in (X, X[:, :3])
        )
        assert_allclose(found.mean, expected.mean, rtol=1e-9)


@pytest.mark.parametrize(("dtype", "offset"), [(float, 1e9), (float, 1e13), (np.float32, 1e6)])
def test_real_variation_on_a_large_offset_stays(store, dtype, offset):
    x = (offset + np.random.default_rng(0).normal(size=(60, 1))).astype(dtype)
    assert_allclose(lp.lasso(store(x), 2 * (x[:, 0].astype(float) - offset)).coef(1.0), 2, 1e-3)
