"""Small structured problems of unit scale, most of them full of ties.

Each family takes a generator, and returns a path and the problem that it should solve.
"""

from itertools import combinations

import numpy as np
from scipy import sparse

import lars_path as lp

from checks.structured import differences, incidence


def response(rng, n):
    periodic = np.resize(rng.integers(0, 4, rng.integers(1, 5)), n)
    kinds = rng.normal(size=n), rng.integers(0, 2, n), rng.integers(-3, 4, n), periodic
    return kinds[rng.integers(4)].astype(float)


def weights(rng, n):
    return (np.ones(n), rng.integers(1, 4, n), rng.uniform(0.2, 3, n))[rng.integers(3)]


def random_edges(rng, n):
    """A complete graph, or one with loops, duplicates and often several components."""
    if rng.random() < 0.3:
        return np.reshape(list(combinations(range(n), 2)), (-1, 2))
    return rng.integers(0, n, (rng.integers(0, 3 * n), 2))


def random_penalty(rng, p):
    m, identity = rng.integers(0, 3 * p), np.eye(p)
    kinds = (
        rng.normal(size=(m, p)),
        rng.integers(-1, 2, (m, p)),
        rng.integers(-1, 2, (m, 2)) @ rng.integers(-1, 2, (2, p)),
        np.vstack([np.diff(identity, axis=0), identity]),
        np.vstack([np.diff(identity, axis=0), np.diff(identity, 2, axis=0)]),
        incidence(random_edges(rng, p), p),
    )
    return kinds[rng.integers(6)].astype(float)


def _fused(rng, shape, D, w, **options):
    y, sparsity = response(rng, len(w)), rng.choice([0, 0, 0.5, 1])
    path = lp.fused_lasso(y.reshape(shape), weights=w, sparsity=sparsity, **options)
    return path, (None, y, np.vstack([D, sparsity * np.eye(len(y))]), w, 0.0)


def chain(rng):
    n = rng.integers(1, 20)
    w = weights(rng, n) * np.append(rng.random(n - 1) < rng.choice([0.7, 1]), 1)
    return _fused(rng, n, np.diff(np.eye(n), axis=0), w)


def graph(rng):
    n = rng.integers(1, 12)
    edges = random_edges(rng, n)
    return _fused(rng, n, incidence(edges, n), weights(rng, n), edges=edges)


def adjacency(rng):
    n = rng.integers(2, 10)
    upper = np.triu(rng.integers(0, 4, (n, n)), 1)
    D = incidence(np.argwhere(upper), n) * upper[upper > 0, None]
    matrix = (upper, upper.T, upper + upper.T)[rng.integers(3)]
    return _fused(rng, n, D, weights(rng, n), edges=sparse.csr_array(matrix))


def image(rng):
    down, across = (np.eye(size) for size in rng.integers(2, 6, 2))
    D = np.vstack([np.kron(down, np.diff(across, axis=0)), np.kron(np.diff(down, axis=0), across)])
    n = D.shape[1]
    w = weights(rng, n) * np.append(rng.random(n - 1) < rng.choice([0.7, 1]), 1)
    return _fused(rng, (len(down), len(across)), D, w)


def trend(rng):
    order = rng.integers(4)
    n = rng.integers(order + 1, 18)
    x, y, w = np.cumsum(weights(rng, n), dtype=float), response(rng, n), weights(rng, n)
    w[order + 1 :] *= rng.random(n - order - 1) < rng.choice([0.7, 1])
    return lp.trend_filter(y, order, x=x, weights=w), (None, y, differences(x, order), w, 0.0)


def signal(rng):
    n = rng.integers(1, 10)
    y, D, w = response(rng, n), random_penalty(rng, n), weights(rng, n)
    return lp.generalized_lasso(None, y, D, weights=w), (None, y, D, w, 0.0)


def regression(rng):
    p, l2 = rng.integers(1, 8), rng.choice([0, 0, 0.1, 1])
    n = rng.integers(1, 2 * p + 1)
    X = (rng.normal(size=(n, p)), rng.integers(-1, 2, (n, p)), np.zeros((n, p)))[rng.integers(3)]
    X = X if l2 else np.vstack([X, np.eye(p)])
    y, D, w = response(rng, len(X)), random_penalty(rng, p), weights(rng, len(X))
    return lp.generalized_lasso(X, y, D, weights=w, l2=l2), (X, y, D, w, l2)


FAMILIES = [chain, graph, adjacency, image, trend, signal, regression]
