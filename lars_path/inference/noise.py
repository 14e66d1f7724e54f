"""The variance of the noise: as given, by least squares, or by the scaled lasso."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from lars_path.designs.squared_error import SquaredError
from lars_path.inputs.options import Limits, read_variance
from lars_path.problems.records import Problem
from lars_path.runtime.types import Floats
from lars_path.solvers.homotopy import Rules, trace_path
from lars_path.solvers.refit import gram_rounding

_ENOUGH = 30  # Residual degrees of freedom that suffice however many columns there are.
_EXACT_FIT = 1e-24  # A share of y'y that is only rounding.


class Noise(NamedTuple):
    """A variance and where it came from."""

    variance: float
    source: str  # "given", "least squares" or "scaled lasso"
    df: float = np.inf  # The residual degrees of freedom of an estimate.


def find_noise(problem: Problem, sigma2: Any) -> Noise:
    """Check `sigma2`, or estimate it in a way that ignores the scales of the columns."""
    if sigma2 is not None:
        return Noise(read_variance(sigma2), "given")
    design, loss, setup = problem
    if np.isnan(setup.total_squares):
        raise ValueError("The noise level needs y'y. Pass sigma2=, or yty= to Moments.from_gram.")
    norms, is_free = np.sqrt(design.squared_norms), setup.spec.penalty == 0
    p, penalty = int(np.count_nonzero(norms)), np.where(norms > 0, norms * ~is_free, 1.0)
    n = setup.n - setup.spec.intercept
    if n - p >= min(p, _ENOUGH):
        source, (rss, size) = "least squares", _least_squares(loss, penalty)
    else:
        ratio = _penalty_level(p) ** 2 / max(n - np.count_nonzero(penalty == 0), 1)
        source, (rss, size) = "scaled lasso", scaled_lasso(loss, penalty, ratio)
    if n - size < 1 or rss <= _EXACT_FIT * setup.total_squares:
        raise ValueError(
            "X fits y exactly, which leaves nothing to estimate the noise from. Pass sigma2=."
        )
    return Noise(rss / (n - size), source, n - size)


def scaled_lasso(loss: SquaredError, penalty: Floats, ratio: float) -> tuple[float, int]:
    """The RSS and the size of the scaled lasso, where lambda^2 = ratio RSS (Sun and Zhang 2012).

    Between two knots the RSS is linear in lambda^2, so the crossing is found without iteration.
    """
    max_steps = 32
    while True:
        knots = trace_path(loss, penalty, Rules(limits=Limits(max_steps=max_steps)))
        rss = np.square(loss.residuals(knots.coefs, knots.used)).sum(axis=1)
        excess = knots.lambdas**2 - ratio * rss
        if excess[-1] <= 0:  # As it is at the end of the path, if not before.
            k = int(np.argmax(excess <= 0))
            ends = [k, max(k - 1, 0)]
            size = int(np.count_nonzero(knots.coefs[ends].any(axis=0)))
            return float(np.interp(0.0, excess[ends], rss[ends])), size
        max_steps *= 2


def _penalty_level(p: int) -> float:
    """Lambda over sigma, by Sun and Zhang (2013). Their earlier sqrt(2 log p) inflates sigma."""
    return np.sqrt(2) * brentq(lambda z: p * ndtr(-z) - z**4 - 2 * z**2, 0.0, 10.0)


def _least_squares(loss: SquaredError, penalty: Floats) -> tuple[float, int]:
    """The RSS and the rank at the end of the path, where no active column depends on the others."""
    knots = trace_path(loss, penalty, Rules())
    coefs = knots.coefs[-1:]
    rss = float(np.square(loss.residuals(coefs, knots.used)).sum())
    is_rounding = not loss.design.has_rows and rss <= gram_rounding(loss, coefs, knots.used)[0]
    return 0.0 if is_rounding else rss, int(np.count_nonzero(coefs))
