"""The simulated data of the benchmarks."""

import numpy as np


def autoregressive(n, p, seed=0):
    """AR(1) columns with correlation 0.5, 20 true coefficients, signal-to-noise ratio 3."""
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(p, n))
    for j in range(1, p):
        columns[j] = 0.5 * columns[j - 1] + np.sqrt(0.75) * columns[j]
    return with_response(np.ascontiguousarray(columns.T), rng)


def with_response(X, rng):
    support = rng.choice(X.shape[1], min(20, X.shape[1]), replace=False)
    signal = X[:, support] @ rng.normal(size=len(support))
    return {"X": X, "y": signal + rng.normal(size=len(X)) * signal.std() / np.sqrt(3)}


def signals(n, atoms, count, seed=0):
    """Gaussian signals, and a dictionary of unit Gaussian atoms."""
    rng = np.random.default_rng(seed)
    X, Y = rng.normal(size=(n, atoms)), rng.normal(size=(n, count))
    return {"X": X / np.linalg.norm(X, axis=0), "y": Y / np.linalg.norm(Y, axis=0)}


def steps(n, seed=0):
    """Ten levels in unit noise."""
    rng = np.random.default_rng(seed)
    return {"y": rng.normal(0, 2, size=10).repeat(n // 10) + rng.normal(size=n)}


def trend(n, seed=0):
    rng = np.random.default_rng(seed)
    return {"y": np.sin(np.linspace(0, 4 * np.pi, n)) + 0.3 * rng.normal(size=n)}


def image(side, seed=0):
    """Two overlapping squares in noise."""
    y = np.random.default_rng(seed).normal(0, 0.5, size=(side, side))
    y[side // 6 : side // 2, side // 6 : side // 2] += 2
    y[side // 3 : -side // 6, side // 3 : -side // 6] += 1
    return {"y": y}
