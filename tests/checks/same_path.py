"""Compare a path from one kind of input with the path from the same data in memory."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
from hypothesis import strategies as st

from checks import kkt
from checks.hard_designs import FAMILIES, standardise

# Rounding alone moves these coefficients by more than 1e-9, even between two orders of one array.
ILL_CONDITIONED = {"near_duplicates", "polynomial"}

seeds = st.integers(0, 2**32 - 1)


def problem(family, seed):
    return FAMILIES[family](np.random.default_rng(seed))


def draw_options(seed, n, p):
    """Weights with zeros among them, and the other options at random."""
    rng = np.random.default_rng(seed)
    return {
        "weights": rng.exponential(size=n) * (rng.random(n) > 0.2),
        "intercept": bool(rng.integers(2)),
        "standardize": bool(rng.integers(2)),
        "positive": bool(rng.integers(2)),
        "penalty_factor": rng.choice([0, 0.5, 1, 2, np.inf], p, p=[0.02, 0.3, 0.3, 0.3, 0.08]),
        "convention": str(rng.choice(["lars", "glmnet", "sklearn"])),
    }


def assert_same_path(found, expected, X):
    """Coefficients, on the scale of their columns, agree to 1e-9 at the knots of both."""
    scales = np.ptp(np.asarray(X, float), axis=0)
    scales[scales == 0] = 1.0
    s = np.union1d(found.lambdas, expected.lambdas)
    s = s[s >= max(found.lambdas[-1], expected.lambdas[-1])]
    ours, theirs = (path.coef(s, "lambda") * scales for path in (found, expected))
    assert found.stop_reason == expected.stop_reason
    np.testing.assert_allclose(found.lambdas[[0, -1]], expected.lambdas[[0, -1]], rtol=1e-9)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9 * np.abs(theirs).max())
    ours, theirs = (path.intercept(s, "lambda") for path in (found, expected))
    size = (np.abs(expected.coefs) @ np.abs(X).max(axis=0)).max() + np.abs(theirs).max()
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9 * size)
    np.testing.assert_allclose(found.r2[-1], expected.r2[-1], atol=1e-9)


def assert_solves(found, expected, X, y, family):
    """The default lasso is optimal by an independent check, and equals the one in memory."""
    norms = np.linalg.norm(standardise(X, y, scale=False)[0], axis=0)
    assert found.lambdas[-1] == 0
    assert kkt.excess_violation(*standardise(X, y), found.lambdas, found.coefs * norms) < 1e-11
    if family not in ILL_CONDITIONED:
        assert_same_path(found, expected, X)


@contextmanager
def tracing():
    """Yield a function that gives the most bytes allocated at once so far."""
    tracemalloc.start()
    try:
        yield lambda: tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
