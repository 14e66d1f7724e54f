"""Compare a design with its standardised matrix, written out."""

import numpy as np
from numpy.testing import assert_allclose


def standardised(X, weights):
    Z = np.sqrt(weights)[:, None] * (X - np.average(X, axis=0, weights=weights))
    return Z / np.linalg.norm(Z, axis=0)


def assert_products(design, Z):
    rng, (n, p) = np.random.default_rng(0), Z.shape
    coefs, vectors, curvature = rng.normal(size=(2, p)), rng.normal(size=(2, n)), rng.random(n)
    index, hessian = rng.permutation(p)[:3], Z.T @ (curvature[:, None] * Z)
    assert_allclose(design.fitted(coefs), coefs @ Z.T, atol=1e-8)
    assert_allclose(design.fitted(coefs[:, :3], index), coefs[:, :3] @ Z[:, index].T, atol=1e-8)
    assert_allclose(design.correlate(vectors), vectors @ Z, atol=1e-8)
    assert_allclose(design.correlate(vectors, index), vectors @ Z[:, index], atol=1e-8)
    assert_allclose(design.tile(slice(5, 19), index), Z[5:19, index], atol=1e-8)
    assert_allclose(design.gram(curvature), hessian, atol=1e-8)
    assert_allclose(design.gram(curvature.astype(np.float32)), hessian, atol=1e-5)
    assert_allclose(design.gram(), Z.T @ Z, atol=1e-8)
