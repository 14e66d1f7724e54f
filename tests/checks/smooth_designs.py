"""Designs of smooth columns, which are singular to working precision, with random options."""

import numpy as np


def radial_basis(rng, n, p):
    t, width = rng.random(n), rng.choice([0.1, 0.01, 0.001])
    X = np.exp(-((t[:, None] - np.linspace(0, 1, p)) ** 2) / width)
    return X, np.sin(7 * t) + rng.choice([0, 0.1]) * rng.normal(size=n)


def hilbert(rng, n, p):
    return _with_response(rng, 1 / (np.arange(n)[:, None] + np.arange(p) + 1.0))


def powers(rng, n, p):
    return _with_response(rng, np.vander(rng.uniform(0, 1, n), p))


def hinges(rng, n, p):
    t = np.arange(n) / n
    X = np.maximum(t[:, None] - np.arange(p) / p, 0)
    return X, np.round(3 * np.sin(6 * t) + rng.normal(size=n))


def rounded_low_rank(rng, n, p):
    rank = min(n, p) // 3
    X = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, p))
    return _with_response(rng, X.round(rng.integers(2, 12)))


def _with_response(rng, X):
    signal = X[:, rng.choice(X.shape[1], 5)] @ rng.normal(size=5)
    return X, signal + signal.std() * rng.normal(size=len(X))


SMOOTH_FAMILIES = {f.__name__: f for f in (radial_basis, hilbert, powers, hinges, rounded_low_rank)}


def smooth_case(family, seed):
    rng, (n, p) = np.random.default_rng(seed), [(30, 60), (80, 40), (40, 300), (100, 100)][seed % 4]
    X, y = SMOOTH_FAMILIES[family](rng, n, p)
    method = ["lasso", "lasso", "lasso", "lar", "stagewise", "stepwise"][rng.integers(6)]
    options = {"standardize": rng.random() >= 0.3, "intercept": rng.random() >= 0.3}
    if rng.random() < 0.2:
        options["weights"] = 10 ** rng.uniform(-4, 4, n)
    if rng.random() < 0.2:
        options["penalty_factor"] = 10 ** rng.uniform(-3, 3, p) * (rng.random(p) > 0.03)
    options["positive"] = rng.random() < 0.2 and method == "lasso"
    return X, y, method, options
