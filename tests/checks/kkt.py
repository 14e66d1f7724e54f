"""The KKT conditions of every model, from the raw data. No code is shared with the package.

The objective is ``sum(w * loss(y, offset + b0 + Z b)) + lambda * P(b) + l2 / 2 * sum(v * b^2)``,
with ``P(b) = ratio * sum(v * sqrt(size) * norm2(b_group)) + (1 - ratio) / 2 * sum(v * b^2)``, or
``norm1(D b)``. A column's *pull* is minus the gradient of the smooth part. At an optimum, the
pulls are a subgradient of the rest.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import brentq, lsq_linear
from scipy.special import expit, logit, softmax

EPS = np.finfo(float).eps
POWERS = {"poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}


# Losses


def residual(family, y, eta, w, ties="efron", strata=None):
    """Minus the gradient of the loss in eta. A multinomial y counts classes from 0."""
    if family == "gaussian":
        return w * (y - eta)
    if family == "log_cosh":
        return w * np.tanh(y - eta)
    if family == "binomial":
        return w * (y - expit(eta))
    if family in POWERS:
        eta = np.where(w > 0, eta, 0.0)
        shrunk = np.exp((1 - POWERS[family]) * np.where(y > 0, eta, 0.0))
        return w * (y * shrunk - np.exp((2 - POWERS[family]) * eta))
    if family == "multinomial":
        return w[:, None] * (np.eye(eta.shape[1])[y.astype(int)] - softmax(eta, axis=1))
    r, strata = np.zeros(len(y)), np.zeros(len(y)) if strata is None else strata
    for rows in ((strata == label) & (w > 0) for label in np.unique(strata)):
        r[rows] = _martingale_residual(y[rows], eta[rows], w[rows], ties)
    return r


def _martingale_residual(y, eta, w, ties):
    start, stop, event = y[:, 0] if y.shape[1] == 3 else -np.inf, y[:, -2], y[:, -1] > 0
    r = w * event
    if y.shape[1] == 2 and len(np.unique(stop)) == len(stop) > 1000:  # The loop takes n^2 steps.
        order = np.argsort(stop)
        risk = (w * np.exp(eta))[order]
        return r - (risk * np.cumsum(r[order] / np.cumsum(risk[::-1])[::-1]))[np.argsort(order)]
    for t in np.unique(stop[event]):
        at_risk, dying = (start < t) & (stop >= t), event & (stop == t)
        risk = w * np.exp(np.where(at_risk, eta - eta[at_risk].max(), -np.inf))
        for k in range(dying.sum()):
            left = risk * (1 - dying * (k / dying.sum() if ties == "efron" else 0))
            r = r - w[dying].mean() * left / left.sum()
    return r


# Penalties


def group_breaches(pulls, b, limits, labels, positive=False):
    """How far each group's pulls are from a subgradient of ``limit * norm2(b_group)``.

    `pulls` and `b` have the shape (points, classes, p), and `limits` broadcasts to it. `labels`
    has the shape (classes, p). An inactive group that is inside its limit has a negative breach.
    """
    order = np.argsort(labels, axis=None, kind="stable")
    starts = np.unique(labels.ravel()[order], return_index=True)[1]

    def norms(values):
        squares = np.reshape(values**2, (len(b), -1))[:, order]
        return np.sqrt(np.add.reduceat(squares, starts, axis=1))[:, labels]

    sizes = norms(b)
    active = norms(pulls - limits * b / np.where(sizes > 0, sizes, 1))
    breaches = np.where(sizes > 0, active, (pulls if positive else norms(pulls)) - limits)
    return np.where(positive & (b < 0), np.inf, breaches)


def structured_breach(pulls, b, lam, D):
    """The distance from the pulls to the nearest subgradient of ``lam * norm1(D b)``."""
    jumps = D @ b
    is_free = np.abs(jumps) <= 1e-10 * (1 + np.abs(b).max())
    rest = pulls - lam * np.sign(jumps[~is_free]) @ D[~is_free]
    if lam and is_free.any():
        rest = lam * lsq_linear(D[is_free].T, rest / lam, (-1, 1), "bvls", tol=1e-15).fun
    return np.abs(rest).max()


# Models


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


@dataclass(frozen=True)
class Objective:
    """A model of any family, in the library's own convention. X may be large or sparse."""

    X: Any
    y: Any
    family: str = "gaussian"
    weights: Any = None
    offset: Any = 0.0
    strata: Any = None
    ties: str = "efron"
    intercept: bool = True
    standardize: bool = True
    penalty_factor: Any = 1.0
    positive: bool = False
    l1_ratio: float = 1.0
    l2: float = 0.0
    groups: Any = None
    D: Any = None

    @cached_property
    def w(self):
        return np.ones(len(self.y)) if self.weights is None else np.asarray(self.weights, float)

    @cached_property
    def centre(self):
        is_centred = self.intercept or self.family == "cox"
        return is_centred * (self.w @ self.X) / self.w.sum()

    @cached_property
    def norms(self):
        """The weighted norms of the centred columns, which are 0 for constant ones."""
        if sparse.issparse(self.X):
            squares = self.w @ self.X.power(2) - self.w.sum() * self.centre**2
        else:
            squares = np.einsum("i,ij,ij->j", self.w, *[self.X - self.centre] * 2)
        return np.sqrt(np.where(squares > 1e-28 * self.w.sum() * self.centre**2, squares, 0.0))

    @cached_property
    def scale(self):
        return np.where(self.standardize & (self.norms > 0), self.norms, 1.0)

    def residuals(self, eta):
        """The residuals at eta, to which the offset is added, with a row for each class."""
        eta = eta + self.offset
        return np.atleast_2d(residual(self.family, self.y, eta, self.w, self.ties, self.strata).T)

    def pulls(self, r):
        return ((self.X.T @ r.T).T - np.outer(r.sum(axis=1), self.centre)) / self.scale

    @cached_property
    def null_residuals(self):
        """At the intercept that is best when there is no offset."""
        if self.family == "multinomial":
            level = np.log(np.bincount(self.y.astype(int), self.w))
        elif self.family == "cox":
            level = 0.0
        elif self.family == "log_cosh":
            level = brentq(lambda b: self.w @ np.tanh(self.y - b), min(self.y) - 1, max(self.y) + 1)
        else:
            link = {"binomial": logit} | dict.fromkeys(POWERS, np.log)
            level = link.get(self.family, float)(np.average(self.y, weights=self.w))
        return self.residuals(self.intercept * level + np.zeros((len(self.y), *np.shape(level))))

    @cached_property
    def largest_pull(self):
        """The lasso's largest lambda, unless y is so nearly orthogonal to X that it is no scale."""
        r, largest = self.null_residuals, (self.norms / self.scale).max() or 1.0
        return max(np.abs(self.pulls(r)).max(), 1e-3 * largest * np.linalg.norm(r), 1e-6)

    def breach(self, lam, intercept, coef):
        """The largest breach by one model in the units of X. It is infinite for a NaN."""
        r = self.residuals(self.X @ coef.T + intercept)
        b, v = np.atleast_2d(coef * self.scale), self.penalty_factor * np.ones(len(self.scale))
        is_excluded = np.isinf(v)
        v = np.where(is_excluded, 0.0, v)
        pulls = self.pulls(r) - (lam * (1 - self.l1_ratio) + self.l2) * v * b
        pulls[:, is_excluded] = np.where(b[:, is_excluded] != 0, np.nan, 0.0)
        if self.D is not None:
            worst = structured_breach(pulls[0], b[0], lam, self.D)
        else:
            labels, sizes = _partition(self.groups, b.shape, ~is_excluded)
            limits = lam * self.l1_ratio * v * np.sqrt(sizes)
            worst = group_breaches(pulls[None], b[None], limits, labels, self.positive).max()
        level = np.abs(r.sum(axis=1)).max() / np.sqrt(self.w.sum()) if self.intercept else 0.0
        return float(np.nan_to_num(np.max([worst, level]), nan=np.inf, posinf=np.inf))

    def violation(self, path, lambdas):
        """The largest breach by a path at some lambdas, relative to the largest pull."""
        models = lambdas, path.intercept(lambdas, "lambda"), path.coef(lambdas, "lambda")
        return max(map(self.breach, *models, strict=True)) / self.largest_pull


def _partition(groups, shape, counted):
    """Each coefficient's group, which takes in all classes, and the columns that the group has."""
    if groups is None:
        return np.arange(np.prod(shape)).reshape(shape), 1
    labels = np.unique(groups, return_inverse=True)[1]
    return np.broadcast_to(labels, shape), np.bincount(labels, counted)[labels]


# Squared error is also checked down to rounding, and so in extended precision.


def _squared_error(Z, y, B):
    """The pulls at each row of B, and the size of the terms that cancel in them."""
    norms = np.sqrt((Z**2).sum(axis=0))
    return (y - B @ Z.T) @ Z, norms.max() * (np.sqrt(y @ y) + abs(B) @ norms)


def _breaches(pulls, B, limits, groups=None, positive=False):
    labels, sizes = _partition(groups, (1, B.shape[1]), np.ones(B.shape[1]))
    limits = (limits * np.sqrt(sizes))[:, None]
    return group_breaches(pulls[:, None], B[:, None], limits, labels, positive)[:, 0]


def _with_midpoints(knots):
    points = np.repeat(np.asarray(knots, np.longdouble), 2, axis=0)[:-1]
    points[1::2] = (points[:-1:2] + points[2::2]) / 2
    return points


def backward_error(X, y, lambdas, coefs, groups, ratio=1.0, *, standardize=True, positive=False):
    """The worst breach by a net or a group lasso, relative to the terms that cancel in it."""
    Z, y, scale = standardised(X, y, standardize=standardize)
    B, lam = coefs * scale, np.asarray(lambdas)[:, None]
    pulls, size = _squared_error(Z, y, B)
    breaches = _breaches(pulls - lam * (1 - ratio) * B, B, lam * ratio, groups, positive)
    return float((breaches.max(axis=1) / size).max(initial=0.0))


def violation(path, X, y, method="lasso", penalty_factor=None, positive=False, l2=0.0, **options):
    """The worst breach by a least-angle path at knots and midpoints, beyond rounding."""
    Z, y, scale = standardised(X, y, **options)
    v = np.ones(Z.shape[1]) if penalty_factor is None else np.asarray(penalty_factor, dtype=float)
    excluded = np.isinf(v)
    assert not path.coefs[:, excluded].any()
    Z, v, B = Z[:, ~excluded], v[~excluded], (path.coefs * scale)[:, ~excluded]
    if not v.size:
        return 0.0
    lam, moves = np.asarray(path.lambdas, np.longdouble), np.diff(B, axis=0)
    if method != "stepwise":
        B, lam = _with_midpoints(B), _with_midpoints(lam)
    pulls, size = _squared_error(Z, y, B)
    pulls, limits = pulls - l2 * v * B, np.outer(lam, v)

    # The methods differ in the sign that a pull at its limit must have.
    signs = {"lasso": B, "lar": pulls * (B != 0)}.get(method, np.zeros_like(B))
    if method == "stagewise":
        signs[1::2] = moves
    breaches = _breaches(pulls, np.sign(signs), limits, positive=positive)
    if method == "lar":
        breaches = np.maximum(breaches, (limits - abs(pulls)) * (B != 0))
    if method == "stepwise":
        breaches = np.maximum(breaches, abs(pulls) * (B != 0))
    excess = breaches.max(axis=1) - (sum(Z.shape) + 8) * EPS * size
    return float(excess.max(initial=0.0) / (max(abs(y @ Z).max(), 1e-3 * size[0]) or 1.0))


def assert_right(path, X, y, method="lasso", tolerance=1e-11, **options):
    """A least-angle path is complete, ordered and optimal."""
    assert path.complete
    assert path.lambdas[-1] == 0
    assert method == "stepwise" or (np.diff(path.lambdas) < 0).all()
    assert violation(path, X, y, method, **options) <= tolerance


def lambda_max(Z, y):
    """The smallest lambda at which b = 0 is the lasso's solution."""
    return float(implied_lambdas(Z, y, np.zeros((1, np.shape(Z)[1])))[0])


def implied_lambdas(Z, y, coefs):
    """For each row b, the only lambda at which b != 0 can be the lasso's solution."""
    Z, y, B = (np.asarray(a, np.longdouble) for a in (Z, y, coefs))
    return abs(_squared_error(Z, y, B)[0]).max(axis=1).astype(float)


def excess_violation(Z, y, lambdas, coefs):
    """The worst breach by anyone's lasso path on Z as given, beyond rounding, over lambda_max.

    A coefficient may be read as zero at the price of the most that zeroing it can move the pulls,
    so that the sign of a rounding residue is no error. Every solution has
    ``lambda * norm1(b) <= y'y / 2``, which caps the rounding: a path cannot excuse itself by
    blowing up.
    """
    Z, y = np.asarray(Z, np.longdouble), np.asarray(y, np.longdouble)
    lam, B = _with_midpoints(lambdas)[:, None], _with_midpoints(coefs)
    norms = np.sqrt((Z**2).sum(axis=0))
    with np.errstate(all="ignore"):
        pulls, size = _squared_error(Z, y, B)
        price = abs(B) * np.where(norms > 0, norms, norms.max()) * norms.max()
        as_zero = _breaches(pulls, np.zeros_like(B), lam).clip(0) + price
        worst = np.minimum(_breaches(pulls, B, lam), as_zero).max(axis=1)
        cap = norms.max() * (np.sqrt(y @ y) + norms.max() * (y @ y) / (2 * lam[:, 0]))
        excess = worst - sum(Z.shape) * EPS * np.fmin(size, cap)
    is_number = np.isfinite(worst + lam[:, 0]).all()
    return float(excess.max(initial=0.0) / (lambda_max(Z, y) or 1.0)) if is_number else np.inf
