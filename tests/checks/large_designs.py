"""Degenerate designs of any shape."""

import numpy as np


def _with_response(rng, X, counts=False):
    support = rng.choice(X.shape[1], 20, replace=False)
    if counts:
        return X, X[:, support] @ rng.integers(1, 4, size=20) + rng.integers(0, 3, size=len(X))
    signal = X[:, support] @ rng.normal(size=20)
    return X, signal + 0.5 * signal.std() * rng.normal(size=len(X))


def one_hot(rng, n, p):
    """Balanced factors of ten levels, all coded, and an integer response."""
    factors = [np.eye(10)[rng.permutation(np.arange(n) % 10)] for _ in range(p // 10)]
    return _with_response(rng, np.column_stack(factors), counts=True)


def rare_levels(rng, n, p):
    """Factors with about as many levels as rows, so that many indicators are equal or empty."""
    levels = min(n, p) // 2
    factors = [np.eye(levels)[rng.integers(levels, size=n)] for _ in range(p // levels)]
    return _with_response(rng, np.column_stack(factors), counts=True)


def duplicated(rng, n, p):
    """Every column appears about five times, with either sign."""
    X = rng.normal(size=(n, p // 5))[:, rng.integers(p // 5, size=p)]
    return _with_response(rng, X * rng.choice([-1.0, 1.0], size=p))


def genotypes(rng, n, p):
    """Sums of two haplotypes, whose sites copy their neighbour wholly, mostly or not at all."""
    H = rng.random((p, 2, n)) < rng.uniform(0.02, 0.5, size=(p, 1, 1))
    for j in range(1, p):
        H[j] = np.where(rng.random((2, n)) < rng.choice([0, 0.9, 0.995, 1]), H[j - 1], H[j])
    return _with_response(rng, H.sum(axis=1).T.astype(float, order="C"))


def low_rank(rng, n, p):
    """The columns span half as many dimensions as they could."""
    rank = min(n, p) // 2
    return _with_response(rng, rng.normal(size=(n, rank)) @ rng.normal(size=(rank, p)))


LARGE_FAMILIES = {f.__name__: f for f in (one_hot, rare_levels, duplicated, genotypes, low_rank)}
