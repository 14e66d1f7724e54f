"""Truncation sets, against the polyhedra of Lee et al. for every pattern of signs."""

from itertools import product

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import lars_path as lp
from lars_path.inference.truncated_normal import confidence_shifts, p_value
from lars_path.inference.truncation import SelectionEvent
from lars_path.problems.prepare import prepare

RAW = {"intercept": False, "standardize": False}


def piece_with_signs(X, y, bounds, columns, j, signs, positive):
    """The t for which y + t eta / |eta| meets the KKT conditions with these signs, or None."""
    inverse = np.linalg.pinv(X[:, columns])
    others = np.delete(np.arange(X.shape[1]), columns)

    def slacks(response):
        coef = inverse @ response - inverse @ inverse.T @ (bounds[columns] * signs)
        correlations = X[:, others].T @ (response - X[:, columns] @ coef)
        room = bounds[others] - (correlations if positive else np.abs(correlations))
        return (signs * coef)[signs != 0], room

    (at_zero, room), (at_one, _) = slacks(y), slacks(y + inverse[j] / np.linalg.norm(inverse[j]))
    rates = np.where(np.abs(at_one - at_zero) > 1e-11, at_one - at_zero, 0.0)
    start = max(-at_zero[rates > 0] / rates[rates > 0], default=-np.inf)
    stop = min(-at_zero[rates < 0] / rates[rates < 0], default=np.inf)
    holds = (room > -1e-9).all() and (at_zero[rates == 0] > 1e-9).all() and stop - start > 1e-9
    return (start, stop) if holds else None


def brute_force(X, y, bounds, columns, j, positive=False):
    choices = [[1] if positive else [-1, 1] if bound else [0] for bound in bounds[columns]]
    pieces = (
        piece_with_signs(X, y, bounds, columns, j, np.array(signs), positive)
        for signs in product(*choices)
    )
    return np.array(sorted(filter(None, pieces)))


def joined(pieces):
    """Without the slivers and seams that rounding leaves."""
    ends = pieces[np.diff(pieces)[:, 0] > 1e-9].ravel()
    seams = 1 + 2 * np.flatnonzero(ends[2::2] - ends[1:-1:2] < 1e-9)
    return np.delete(ends, np.r_[seams, seams + 1]).reshape(-1, 2)


def compare(X, y, lam, penalty, positive=False):
    options = RAW | {"penalty_factor": penalty, "positive": positive}
    coef = lp.lasso(X, y, **options).coef(lam, "lambda")
    fit = lp.selective_inference(X, y, lam, sigma2=1, **options)
    event = SelectionEvent(prepare(X, y, **options), coef, lam, 1.0)
    for j, error in enumerate(event.standard_errors):
        expected = brute_force(X, y, lam * penalty, event.columns, j, positive)
        np.testing.assert_allclose(joined(event.given_model(j)), joined(expected), 1e-7, 1e-9)
        signs = np.sign(coef[event.columns]) * ((penalty[event.columns] > 0) | positive)
        own = piece_with_signs(X, y, lam * penalty, event.columns, j, signs, positive)
        np.testing.assert_allclose(event.given_signs(j)[0], own, 1e-7, 1e-9)
        # The public call explores only as far as matters.
        ends = fit.estimates[j] - error * np.array(confidence_shifts(expected, 0.95))
        np.testing.assert_allclose([fit.lower[j], fit.upper[j]], ends, 1e-7, 1e-9)
        assert fit.p_values[j] == pytest.approx(p_value(expected, fit.estimates[j] / error), 1e-7)


@given(st.integers(0, 10**6), st.sampled_from([(30, 6), (12, 20), (5, 9)]), st.integers(0, 3))
def test_random_designs(seed, shape, variant):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal(shape) + rng.uniform(0, 2) * rng.standard_normal((shape[0], 1))
    y = X[:, :3] @ rng.standard_normal(3) + rng.standard_normal(shape[0])
    penalty = rng.uniform(0.5, 2, shape[1]) if variant else np.ones(shape[1])
    penalty[1] *= variant < 2
    lam, positive = rng.uniform(0.02, 0.3) * np.abs(y @ X).max(), variant == 3
    path = lp.lasso(X, y, penalty_factor=penalty, positive=positive, **RAW)
    assume(0 < len(path.at(lam, "lambda").active) <= 6)
    compare(X, y, lam, penalty, positive)


@pytest.mark.parametrize("correlation", [0.0, 0.5, -0.2])
@pytest.mark.parametrize("coef", [[3, 3, 3, 3], [3, -3, 3, -3], [4, 4, 2, 2]])
def test_symmetric_designs_whose_events_are_all_tied(correlation, coef):
    X = np.linalg.cholesky((1 - correlation) * np.eye(4) + correlation).T
    compare(X, X @ coef, 0.5, np.ones(4))


def test_the_lasso_itself_selects_the_same_just_within_each_piece_and_not_just_outside():
    rng = np.random.default_rng(3)
    X = rng.standard_normal((40, 60)) + rng.standard_normal((40, 1))
    y = X[:, :5].sum(axis=1) + rng.standard_normal(40)
    coef = lp.lasso(X, y, **RAW).coef(6.0, "lambda")
    event = SelectionEvent(prepare(X, y, **RAW), coef, 6.0, 1.0)
    assert len(event.columns) > 10
    for j, eta in enumerate(np.linalg.pinv(X[:, event.columns])):
        for start, stop in joined(event.given_model(j)).clip(-1e4, 1e4):
            for t in (start - 1e-5, start + 1e-5, stop - 1e-5, stop + 1e-5):
                moved = lp.lasso(X, y + t * eta / np.linalg.norm(eta), **RAW).coef(6.0, "lambda")
                is_same = ((moved != 0) == (coef != 0)).all()
                assert is_same == (start < t < stop) or abs(t) > 1e4
