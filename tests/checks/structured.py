"""Oracles for structured paths that use only the public interface, NumPy and cvxpy."""

import cvxpy as cp
import numpy as np


def objective(X, y, D, coef, lam, weights=1.0, l2=0.0):
    loss = np.sum(weights * (y - X @ coef) ** 2) + l2 * coef @ coef
    return loss / 2 + lam * np.abs(D @ coef).sum()


def solve_with_cvxpy(X, y, D, lam, weights=1.0, l2=0.0):
    b = cp.Variable(X.shape[1])
    loss = cp.sum_squares(cp.multiply(np.sqrt(weights), y - X @ b)) + l2 * cp.sum_squares(b)
    problem = cp.Problem(cp.Minimize(loss / 2 + (lam * cp.norm1(D @ b) if len(D) else 0)))
    problem.solve(solver=cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    return b.value


def assert_matches_cvxpy(path, X, y, D, weights=1.0, l2=0.0, shares=(0.13, 0.55, 1.5)):
    """No answer of cvxpy's is better, and it is close, at these shares of the largest lambda."""
    X = np.eye(len(y)) if X is None else X
    for lam in np.multiply(shares, path.lambdas[0] or 1.0):
        ours, theirs = path.coef(lam, "lambda"), solve_with_cvxpy(X, y, D, lam, weights, l2)
        value, rival = (objective(X, y, D, b, lam, weights, l2) for b in (ours, theirs))
        assert value <= rival + 1e-10 * (1 + rival)
        assert np.abs(np.sqrt(weights) * (X @ (ours - theirs))).max() < 1e-3


def nullity(D, coef):
    zero = D[np.abs(D @ coef) < 1e-10]
    return D.shape[1] - (np.linalg.matrix_rank(zero) if len(zero) else 0)


def assert_consistent(path, X, y, D, weights=1.0):
    """On data of unit scale: the path is optimal, bends at each knot, and describes itself."""
    assert path.check(X, y) < 1e-11
    X = np.eye(len(y)) if X is None else X
    lambdas, coefs = path.lambdas, path.coefs
    assert lambdas[-1] == 0
    assert (lambdas[1:] < lambdas[:-1] * (1 - 1e-9)).all()
    slopes = np.vstack([0 * coefs[0], np.diff(coefs, axis=0) / np.diff(lambdas)[:, None]])
    assert (np.abs(np.diff(slopes, axis=0)).max(axis=1) > 1e-9).all()
    np.testing.assert_allclose(path.rss, (weights * (y - coefs @ X.T) ** 2).sum(axis=1), atol=1e-9)
    assert path.df.tolist() == [nullity(D, coef) for coef in coefs]

    step = 0.45 * (len(lambdas) - 1)
    model = path.at(step, "step")
    assert model.df == nullity(D, model.coef)
    assert model.active_rows.tolist() == np.flatnonzero(np.abs(D @ model.coef) > 1e-10).tolist()
    assert abs(model.rss - np.sum(weights * (y - X @ model.coef) ** 2)) < 1e-9
    np.testing.assert_allclose(
        path.coef(np.abs(D @ model.coef).sum(), "norm"), model.coef, atol=1e-8
    )


def incidence(edges, n):
    """The D of a graph."""
    edges = np.reshape(edges, (-1, 2)).astype(int)
    return np.eye(n)[edges[:, 1]] - np.eye(n)[edges[:, 0]]


def differences(x, order):
    """The D of a trend filter, as Tibshirani (2014) defines it for uneven positions."""
    D = np.diff(np.eye(len(x)), axis=0)
    for j in range(1, order + 1):
        D = np.diff(D * (j / (x[j:] - x[:-j]))[:, None], axis=0)
    return D
