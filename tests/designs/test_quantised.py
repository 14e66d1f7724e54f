import numpy as np
import pytest

from lars_path.designs import quantised
from lars_path.problems.prepare import prepare


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("n", "p", "k"), [(2, 1, 1), (3, 65, 6), (37, 130, 7), (600, 64, 13)])
def test_the_screen_keeps_within_its_error_bound(n, p, k, order):
    rng = np.random.default_rng(0)
    X = rng.standard_t(1.5, (n, p)) * 10.0 ** rng.integers(-80, 80, p)
    X[:, 1::7], X[:, 2::7], X[:, 3::7] = 1.0, np.eye(n, 1), 1e9 + rng.normal(size=(n, 1))
    options = {"weights": rng.uniform(0.1, 5, n), "standardize": False}
    design = prepare(np.asarray(X, order=order), rng.normal(size=n), **options).design
    Z, vectors = design.columns(), rng.normal(size=(k, n)) * 10.0 ** rng.integers(-40, 40, (k, 1))
    vectors[0], vectors[2:3] = -Z[:, min(2, p - 1)], 0.0  # The largest product, and the least.

    estimates, error = design.screen(vectors)
    bounds = error * np.outer(np.linalg.norm(vectors, axis=1), np.linalg.norm(Z, axis=0))
    assert (np.abs(estimates - vectors @ Z) <= bounds).all()
    assert error < 1e-3


def test_the_bound_holds_where_every_rounding_errs_the_same_way():
    # But for one entry that makes up the norm, each lies just short of halfway between integers.
    z = np.full(400, 1599.499)
    z[0] = np.sqrt(quantised._NORM**2 - z[1:] @ z[1:])
    design = prepare(z[:, None], np.ones(400), intercept=False, standardize=False).design
    for scale in (1e-200, 1.0, 1e200):
        estimate, error = design.screen(scale * z[None])
        assert 0.99 * error < abs(estimate.item() / scale / (z @ z) - 1) <= error
