"""The defining conditions of all four least-angle paths under every option, from the raw data."""

import numpy as np


def standardised(X, y, intercept=True, standardize=True, weights=None):
    """Z, the response, and the column scales, in extended precision."""
    data = np.column_stack([X, y]).astype(np.longdouble)
    w = np.ones(len(data)) if weights is None else np.asarray(weights, dtype=np.longdouble)
    if intercept:
        data -= data[np.argmax(w)].copy()
        data -= w @ data / w.sum()
    data *= np.sqrt(w)[:, None]
    norms = np.sqrt((data[:, :-1] ** 2).sum(axis=0))
    scale = np.where(norms > 0, norms, 1) if standardize else np.ones(len(norms))
    return data[:, :-1] / scale, data[:, -1], scale


def violation(path, X, y, method="lasso", penalty_factor=None, positive=False, l2=0.0, **options):
    """The worst violation at knots and midpoints, beyond what rounding explains."""
    Z, response, scale = standardised(X, y, **options)
    v = np.ones(Z.shape[1]) if penalty_factor is None else np.asarray(penalty_factor, dtype=float)
    excluded = np.isinf(v)
    assert not path.coefs[:, excluded].any()
    Z, v, B = Z[:, ~excluded], v[~excluded], (path.coefs * scale)[:, ~excluded]
    if not v.size:
        return 0.0
    lam, moves = path.lambdas.astype(np.longdouble), np.diff(B, axis=0)
    if method != "stepwise":
        B, lam = _with_midpoints(B), _with_midpoints(lam)
    c = (response - B @ Z.T) @ Z - l2 * v * B
    bound = np.outer(lam, v)

    faults = np.maximum((c if positive else abs(c)) - bound, -B if positive else 0)
    if method == "lasso":
        faults = np.maximum(faults, abs(c - bound * np.sign(B)) * (B != 0))
    elif method == "lar":
        faults = np.maximum(faults, abs(abs(c) - bound) * (B != 0))
    elif method == "stepwise":
        faults = np.maximum(faults, abs(c) * (B != 0))
    else:
        pull = abs(c[1::2] - bound[1::2] * np.sign(moves)) * (moves != 0)
        faults[1::2] = np.maximum(faults[1::2], pull)

    norms = np.sqrt((Z**2).sum(axis=0))
    size = np.sqrt(response @ response) + abs(B) @ norms
    rounding = (sum(Z.shape) + 8) * np.finfo(float).eps * norms.max() * size
    top = max(abs(response @ Z).max(), 1e-3 * norms.max() * size[0]) or 1.0
    return float(np.maximum(faults.max(axis=1) - rounding, 0).max() / top)


def assert_right(path, X, y, method="lasso", tolerance=1e-11, **options):
    """The path is complete, ordered and optimal."""
    assert path.complete
    assert path.lambdas[-1] == 0
    assert method == "stepwise" or (np.diff(path.lambdas) < 0).all()
    assert violation(path, X, y, method, **options) <= tolerance


def _with_midpoints(knots):
    points = np.repeat(knots, 2, axis=0)[:-1]
    points[1::2] = (knots[:-1] + knots[1:]) / 2
    return points
