"""Far tails and thin pieces, against 120-digit arithmetic."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import stats

from lars_path.inference.truncated_normal import confidence_shifts, log_tails, p_value

INF = np.inf
SETS = [
    [(-INF, INF)],
    [(-0.3, INF)],
    [(-1e-9, INF)],
    [(-INF, 1e-13)],
    [(-2e-4, 3e-4)],
    [(-1e-12, 1e-11)],
    [(-INF, -9.0), (-1e-6, 0.7), (4.0, 4.0001), (55.0, INF)],
    [(-300.0, -299.0), (-0.01, 0.02), (1e4, INF)],
]


def integral_from_zero(z):
    """Of exp(-t^2 / 2), by its series."""
    term = total = z
    for k in range(1, 900):
        term *= z * z / (2 * k + 1)
        total += term
    return total * (-z * z / 2).exp()


def upper_tail(z):
    """The integral of exp(-t^2 / 2) beyond z >= 0."""
    if z.is_infinite():
        return Decimal(0)
    if z < 14:
        return integral_from_zero(Decimal(14)) + upper_tail(Decimal(14)) - integral_from_zero(z)
    term = total = 1 / z
    for k in range(1, 90):  # The asymptotic series, which is good to 40 digits from 14 on.
        term *= -(2 * k - 1) / (z * z)
        total += term
    return total * (-z * z / 2).exp()


def mass(start, stop):
    if start >= stop:
        return Decimal(0)
    if start < 0:
        return mass(max(-stop, Decimal(0)), -start) + mass(Decimal(0), stop)
    return upper_tail(start) - upper_tail(stop)


def share_above(pieces, shift):
    # Past shifts of 1e9 even Decimal's exponents run out.
    with localcontext(prec=120, Emin=-(10**18) + 1, Emax=10**18 - 1):
        x, ends = Decimal(shift), [[Decimal(end) + Decimal(shift) for end in p] for p in pieces]
        return sum(mass(max(a, x), b) for a, b in ends) / sum(mass(a, b) for a, b in ends)


@pytest.mark.parametrize("pieces", SETS)
@pytest.mark.parametrize("x", [0.0, 0.4, -3.0, 7.9, -8.1, 30.0, -1e3, 1e6])
def test_p_values_have_ten_digits(pieces, x):
    mirrored = [(-stop, -start) for start, stop in pieces]
    expected = float(2 * min(share_above(pieces, x), share_above(mirrored, -x)))
    assert p_value(np.array(pieces), x) == pytest.approx(expected, rel=1e-10, abs=1e-300)


@pytest.mark.parametrize("pieces", [SETS[k] for k in (0, 1, 4, 6, 7)])
@pytest.mark.parametrize("level", [0.5, 0.95, 0.999999])
def test_each_end_leaves_its_tail(pieces, level):
    shares = [float(share_above(pieces, s)) for s in confidence_shifts(np.array(pieces), level)]
    assert shares == pytest.approx([(1 - level) / 2, (1 + level) / 2], rel=1e-9)


@pytest.mark.parametrize("gap", [1e-9, 1e-16, 1e-40])
def test_beside_an_edge_the_ends_are_those_of_an_exponential_law(gap):
    shifts = confidence_shifts(np.array([[-gap, INF]]), 0.9)
    assert shifts == pytest.approx(-np.log([0.05, 0.95]) / gap, rel=1e-9)


def test_without_truncation_the_law_is_normal():
    whole = np.array([[-INF, INF]])
    assert confidence_shifts(whole, 0.95) == pytest.approx(stats.norm.isf([0.025, 0.975]))
    below, above = log_tails(whole, 200.0)
    assert above - below == pytest.approx(stats.norm.logsf(200.0), rel=1e-14)
