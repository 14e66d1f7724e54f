"""Inference on the mean of a normal variable x, of unit variance, that is known to lie in a set.

The set is an array of (start, stop) rows, measured from the observed x, and the mean is x - shift.
Then, relative to the density at x, a piece has the mass

    integral of exp(-u (u / 2 + shift)) du, from start to stop.

Its logarithm involves no difference of large squares, so it is accurate however far the mean is.
"""

from math import erf, erfc, exp, log, log1p, pi, sqrt

import numpy as np

from lars_path.runtime.compile import lean_kernel, step
from lars_path.runtime.types import Floats


def p_value(pieces: Floats, x: float) -> float:
    """The two-sided p-value of a mean of 0."""
    below, above = log_tails(pieces, x)
    odds = exp(-abs(above - below))
    return 2 * odds / (1 + odds)


def confidence_shifts(pieces: Floats, level: float) -> tuple[float, float]:
    """The shifts of the lower and upper ends of the equal-tailed interval. Both are finite."""
    log_odds = log((1 + level) / (1 - level))
    return _shift_at(pieces, -log_odds), _shift_at(pieces, log_odds)


@lean_kernel
def log_tails(pieces: Floats, shift: float) -> tuple[float, float]:
    """The log masses of the set below x and above it."""
    below = above = -np.inf
    for i in range(len(pieces)):
        start, stop = pieces[i, 0], pieces[i, 1]
        if start < 0:
            below = np.logaddexp(below, _log_mass(start, np.minimum(stop, 0.0), shift))
        if stop > 0:
            above = np.logaddexp(above, _log_mass(np.maximum(start, 0.0), stop, shift))
    return below, above


@lean_kernel
def _shift_at(pieces: Floats, log_odds: float) -> float:
    """Where the log odds of lying above x, which fall as the shift grows, have this value."""
    low, high = -230.0, 230.0  # Bisecting asinh(shift) finds any shift up to 1e100 to rounding.
    for _ in range(62):
        middle = (low + high) / 2
        below, above = log_tails(pieces, np.sinh(middle))
        low, high = (middle, high) if above - below > log_odds else (low, middle)
    return np.sinh((low + high) / 2)


@step
def _log_mass(start: float, stop: float, shift: float) -> float:
    if stop + shift <= 0:  # Reflect the lower tail into the upper.
        start, stop, shift = -stop, -start, -shift
    width, middle = stop - start, (start + stop) / 2
    if width * (1 + abs(middle + shift)) < 1e-3:  # The ends would cancel: expand about the middle.
        curvature = ((middle + shift) ** 2 - 1) * width**2 / 24
        return log(width) - middle * (middle / 2 + shift) + log1p(curvature)
    if start + shift < 0:
        share = erf((stop + shift) / sqrt(2)) - erf((start + shift) / sqrt(2))
        return shift**2 / 2 + log(sqrt(pi / 2) * share)
    beyond = exp(-width * (middle + shift)) * _mills_ratio(stop + shift)
    return log(_mills_ratio(start + shift) - beyond) - start * (start / 2 + shift)


@step
def _mills_ratio(z: float) -> float:
    """The normal tail beyond z >= 0, over the density at z."""
    if z < 8:
        return sqrt(pi / 2) * exp(z * z / 2) * erfc(z / sqrt(2))
    fraction = z
    for k in range(16, 0, -1):  # Laplace's continued fraction.
        fraction = z + k / fraction
    return 1 / fraction
