"""Oracles and data for the tests of ridge, least squares and subset selection."""

import json
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

R = json.loads((Path(__file__).parents[1] / "reference/classical.json").read_text())
R_X, R_Y, R_WEIGHTS = (np.array(R[name]) for name in ("X", "y", "w"))


def assert_close(actual, expected, tolerance=1e-10):
    """Equal to within `tolerance` of the largest expected value."""
    expected = np.asarray(expected, dtype=float)
    assert np.shape(actual) == expected.shape
    np.testing.assert_allclose(actual, expected, 0, tolerance * np.abs(expected).max(initial=0))


def with_intercept(path, s, mode):
    return np.column_stack([path.intercept(s, mode), path.coef(s, mode)])


def weighted_and_centred(X, y, weights=None, intercept=True):
    weights = np.ones(len(y)) if weights is None else weights
    both = np.column_stack([X, y])
    both = (both - intercept * np.average(both, 0, weights)) * np.sqrt(weights)[:, None]
    return both[:, :-1], both[:, -1]


@st.composite
def problems(draw, most_columns=12):
    """Correlated data, tall or wide, in any units, with the options that every model shares."""
    n, p = draw(st.integers(6, 25)), draw(st.integers(1, most_columns))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    X = rng.normal(size=(n, p)) + draw(st.sampled_from([0, 1, 5])) * rng.normal(size=(n, 1))
    y = (X @ rng.normal(size=p) + rng.normal(size=n)) * draw(st.sampled_from([1, 1e-9, 1e9]))
    options = {"intercept": draw(st.booleans()), "weights": None}
    if draw(st.booleans()):
        options["weights"] = rng.uniform(0.2, 3, n) * (np.arange(n) != 1)
    factors = np.ones(p)
    if draw(st.booleans()):
        factors[rng.integers(p)] = np.inf
        factors[rng.integers(p, size=2)] = 0
    return (X + 3) * 10 ** rng.uniform(-1, 1, p), y, options | {"penalty_factor": factors}


def augmented(Z, y, penalties):
    """Ridge as least squares on extra rows, with columns scaled so that each is accurate."""
    rows = np.vstack([Z, np.diag(np.sqrt(penalties))])
    lengths = np.linalg.norm(rows, axis=0)
    return np.linalg.lstsq(rows / lengths, np.append(y, 0 * penalties))[0] / lengths


def refitted_error(X, y, penalties, weights, intercept=True):
    errors = []
    for i in range(len(y)):
        rest = weights * (np.arange(len(y)) != i)
        coef = augmented(*weighted_and_centred(X, y, rest, intercept), penalties)
        residuals = y - X @ coef
        errors.append(residuals[i] - intercept * np.average(residuals, weights=rest))
    return np.average(np.square(errors), weights=weights)
