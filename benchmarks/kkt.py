"""Judge any side's path for a smooth loss, in plain NumPy and in glmnet's convention."""

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax


def deviations(X):
    """Each column's standard deviation, or inf if it is constant."""
    if sparse.issparse(X):
        variances = np.ravel(X.power(2).mean(axis=0)) - np.ravel(X.mean(axis=0)) ** 2
    else:
        variances = X.var(axis=0)
    return np.sqrt(np.where(variances > 0, variances, np.inf))


def residuals(family, y, eta):
    """Minus the gradient of the loss in eta, which has a column for each class."""
    if family == "multinomial":
        return np.eye(eta.shape[1])[y.astype(int)] - softmax(eta, axis=1)
    if family == "cox":  # With no tied times.
        order = np.argsort(y[:, 0])
        risks, events = np.exp(eta[order, 0]), y[order, 1]
        hazard = np.cumsum(events / np.cumsum(risks[::-1])[::-1])
        return (events - risks * hazard)[np.argsort(order), None]
    return y[:, None] - {"binomial": expit, "poisson": np.exp}[family](eta)


def judge(X, y, family, ratio, group, lambdas, intercepts, coefs):
    """Say whether the path is at the agreed lambdas, and its worst KKT violation over the first.

    The penalty is sqrt(group) times the norm of each `group` adjacent standardised coefficients.
    """
    (n, p), count = X.shape, len(lambdas)
    scales, means = deviations(X), np.ravel(X.mean(axis=0))

    def gradient_of(r):
        return ((X.T @ r).T - np.outer(r.sum(axis=0), means)) / scales / n

    def norms(vectors):
        return np.linalg.norm(vectors.reshape(-1, group), axis=1)

    coefs, worst = coefs.reshape(count, -1, p), 0.0
    for lam, intercept, coef in zip(lambdas, intercepts.reshape(count, -1), coefs, strict=True):
        r = residuals(family, y, X @ coef.T + intercept)
        gradient, bound = gradient_of(r).ravel(), lam * np.sqrt(group)
        b = (coef * np.where(scales < np.inf, scales, 0.0)).ravel()
        sizes = norms(b)
        directions = b / np.where(sizes > 0, sizes, 1.0).repeat(group)
        off = norms(gradient - bound * directions) - np.where(sizes > 0, 0.0, bound)
        worst = max(worst, off.max() / np.sqrt(group), np.abs(r.mean(axis=0)).max())

    # Centring removes the intercept from the gradient of the null model.
    null = residuals(family, y, np.zeros((n, coefs.shape[1])))
    top = norms(gradient_of(null)).max() / np.sqrt(group)
    agrees = count == 100 and np.allclose(lambdas, np.geomspace(top, ratio * top, 100), 1e-5, 0)
    other = f"**{count} other lambdas, to {lambdas[-1] / top:.2g}**, "
    return f"{'' if agrees else other}KKT {worst / top:.0e}"
