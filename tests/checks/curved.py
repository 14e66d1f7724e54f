"""Oracles for the elastic net and the group lasso, which share no code with the package."""

import json
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

from checks.hard_designs import standardise

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "curved.json").read_text())
# From the top of a path to its limit, as shares of the largest lambda.
SHARES = np.array([0.99, 0.6, 0.1, 1e-2, 1e-4, 1e-7, 0.0])


def stored(shape):
    data = REFERENCE["data"][shape]
    return np.array(data["X"]), np.array(data["y"])


def simulate(seed, n, p):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))) * rng.uniform(0.5, 3, p) + 1
    return X, 2 + X[:, :4] @ rng.normal(size=min(p, 4)) + rng.normal(size=n)


def column_norms(X):
    return np.linalg.norm(standardise(X, X[:, 0], scale=False)[0], axis=0)


def with_intercept(path, s, mode="lambda"):
    return np.column_stack([path.intercept(s, mode), path.coef(s, mode)])


def assert_close(actual, expected, tolerance):
    """Agreement relative to the largest expected value."""
    assert np.shape(actual) == np.shape(expected)
    assert np.abs(actual - np.asarray(expected)).max() <= tolerance * np.abs(expected).max()


def divergence(fit, X, y, lam):
    """The sum of d fitted_i / d y_i by central differences, without the intercept's 1."""
    total = 0.0
    for i, nudge in enumerate(1e-5 * np.eye(len(y))):
        up, down = (fit(X, y + sign * nudge).predict(X, lam, "lambda")[i] for sign in (1, -1))
        total += (up - down) / 2e-5
    return total - 1


def assert_same_events(found, expected):
    assert [event.changes for event in found] == [event.changes for event in expected]
    assert_allclose(*([e.lambda_ for e in events] for events in (found, expected)), rtol=1e-9)


def assert_events_explain(path, members, n_lambdas=150):
    """Replaying the events gives the model on a fine grid, and on either side of each event."""
    events = path.events
    knots = np.array([event.lambda_ for event in events])
    assert knots[0] == path.lambdas[0]
    assert (np.diff(knots) < 0).all()
    grid = np.geomspace(0.999, 1e-4, n_lambdas) * knots[0]
    lambdas = np.concatenate([grid, knots * (1 + 1e-7), knots * (1 - 1e-7)])
    for lam, coefs in zip(lambdas, path.coef(lambdas, "lambda"), strict=True):
        expected = set()
        for event in events[: np.count_nonzero(knots > lam)]:
            assert expected >= set(event.left)
            expected = expected - set(event.left) | set(event.entered)
        assert {members[j] for j in np.flatnonzero(coefs)} == expected
