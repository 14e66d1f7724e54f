"""Whether an optimum exists, against one linear programme with every constraint written out."""

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from lars_path.losses.base import Loss
from lars_path.losses.reading import read_family
from lars_path.losses.separation import find_separation

from checks.families import newton
from checks.smooth_losses import KINDS, hard_problem


def recedes(family, Z, y, positive=False):
    """Whether some b has ``A b >= 0`` and ``A b != 0``, with a row of A for every ordered pair."""
    lowest = np.r_[None, [0 if positive else None] * Z.shape[1]]
    Z = np.column_stack([np.ones(len(Z)), Z])
    if family == "multinomial":
        classes = np.eye(int(y.max()) + 1)
        pairs = zip(classes[y.astype(int)], Z, strict=True)
        A = np.array([np.kron(own - other, z) for own, z in pairs for other in classes])
        lowest = np.tile(lowest, len(classes))
    elif family == "cox":
        start, stop, event = y.T if y.shape[1] == 3 else (np.full(len(y), -1), *y.T)
        at_risk = (start < stop[:, None]) & (stop[:, None] <= stop) & (event[:, None] > 0)
        A = (Z[:, None] - Z)[at_risk]
    else:
        A = np.vstack([Z[y > 0], -Z[y < (1 if family == "binomial" else np.inf)]])
    bounds, limits = [(low, None) for low in lowest], np.r_[np.zeros(len(A)), 1]
    best = scipy.optimize.linprog(-A.sum(0), np.vstack([-A, A.sum(0)]), limits, bounds=bounds)
    return best.fun < -0.5


def verdicts(family, Z, y, positive=False):
    """With dense and sparse columns, and with the hint of a fit that has or has not converged."""
    _, likelihood = read_family(family, y, None, None, None, len(y))
    full = np.column_stack([np.ones(len(y)), Z])
    fits = [newton(likelihood, full, steps) for steps in ([] if positive else [2, 45])]
    etas = [(coef.reshape(-1, full.shape[1]) @ full.T).ravel() for coef in fits]
    tries = [(Z, None), (sparse.csc_array(Z), None), *((Z, eta) for eta in etas)]
    options = {"intercept": True, "positive": positive}
    return {find_separation(likelihood, M, eta=eta, **options) is not None for M, eta in tries}


@pytest.mark.parametrize("kind", KINDS)
def test_hard_problems(kind):
    family, Z, y, _ = hard_problem(kind, 1)
    assert verdicts(family, Z, y) == {recedes(family, Z, y)}


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial", "cox"])
@settings(max_examples=25)
@given(data=st.data(), n=st.integers(3, 12), p=st.integers(1, 4), positive=st.booleans())
def test_small_integer_problems(family, data, n, p, positive):
    table = data.draw(arrays(int, (n, p + 3), elements=st.integers(0, 2), fill=st.nothing()))
    Z, y = table[:, :p] - 1.0, np.r_[0, 1, 2, table[3:, p]]
    if family == "cox":
        y = np.column_stack([table[:, -1], table[:, -1] + table[:, -2] + 1, y > 0])
    y = y % 2 if family == "binomial" else y
    assert verdicts(family, Z, y, positive) == {recedes(family, Z, y, positive)}


def test_rows_without_weight_cannot_spoil_a_separation():
    Z, y = np.arange(5.0)[:, None], [0, 0, 1, 1, 0]
    _, likelihood = read_family("binomial", y, None, None, None, 5)
    assert find_separation(likelihood, Z, intercept=True) is None
    fold = likelihood.reweighted([1, 1, 1, 1, 0])
    assert find_separation(fold, Z, intercept=True) == "the classes are separable"
    assert find_separation(fold, Z) is None


def test_a_converged_fit_needs_no_linear_programme(monkeypatch):
    family, Z, y, _ = hard_problem("duplicated", 0)
    _, likelihood = read_family(family, y, None, None, None, len(y))
    monkeypatch.delattr(scipy.optimize, "linprog")
    assert find_separation(likelihood, Z, eta=Z @ newton(likelihood, Z)) is None


class Exponential(Loss):
    def value(self, y, eta):
        return np.exp(-y * eta)

    def gradient(self, y, eta):
        return -y * np.exp(-y * eta)

    def hessian(self, y, eta):
        return np.exp(-y * eta)


class SquaredHinge(Loss):
    def value(self, y, eta):
        return np.maximum(1 - y * eta, 0) ** 2

    def gradient(self, y, eta):
        return -2 * y * np.maximum(1 - y * eta, 0)

    def hessian(self, y, eta):
        return 2.0 * (y * eta < 1)


@pytest.mark.parametrize(
    ("loss", "y", "has_optimum"),
    [
        (Exponential(), [-1, -1, 1, 1], False),
        (Exponential(), [-1, 1, -1, 1], True),
        (SquaredHinge(), [-1, -1, 1, 1], True),
    ],
)
def test_a_users_loss_need_not_say_where_it_falls(loss, y, has_optimum):
    _, likelihood = read_family(loss, y, None, None, None, 4)
    Z = np.array([[-2.0], [-1.0], [1.0], [2.0]])
    for eta in None, Z[:, 0]:
        assert (find_separation(likelihood, Z, eta=eta) is None) == has_optimum
