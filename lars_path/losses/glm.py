"""The losses of generalized linear models for two classes, counts and amounts."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import expit, gammaln, logsumexp, xlogy

from lars_path.inputs.arrays import show
from lars_path.inputs.vectors import read_vector
from lars_path.losses.base import Loss
from lars_path.losses.exponential import exp, logistic_gradient
from lars_path.losses.responses import read_labels, refuse_rows
from lars_path.runtime.types import Floats, Mask

_LARGEST_EXPONENT = 700.0


class Binomial(Loss):
    """The logistic loss, for a y of 0, 1 or a proportion."""

    name = "binomial"
    effect = "odds ratio"
    broadcasts = True
    separation = "the classes are separable"

    def value(self, y: Floats, eta: Floats) -> Floats:
        """Return ``log(1 + exp(eta)) - y * eta``, as terms of which none cancel."""
        return np.log1p(exp(-np.abs(eta))) + ((eta > 0) - y) * eta

    def gradient(self, y: Floats, eta: Floats) -> Floats:
        """Return the probability minus y."""
        return logistic_gradient(y, eta)

    def hessian(self, y: Floats, eta: Floats) -> Floats:
        """Return ``p * (1 - p)``."""
        odds = exp(-np.abs(eta))
        return odds / (1 + odds) ** 2

    def mean(self, eta: Floats) -> Floats:
        """Return the probability of the event."""
        return expit(eta)

    def read(self, y: Any, weights: Floats | None) -> tuple[Floats, tuple[Hashable, ...]]:
        """Read two labels, or proportions if there are weights to be their trials."""
        codes, labels = read_labels(y, "y", weights)
        shares: list[Any] = list(labels)
        # NumPy counts a duration as a real number.
        are_numbers = all(isinstance(x, Real) and not isinstance(x, np.timedelta64) for x in shares)
        are_shares = are_numbers and 0 <= min(shares) <= max(shares) <= 1
        if are_shares and weights is not None and not set(shares) <= {0, 1}:
            return np.array(shares, dtype=float)[codes], (0, 1)
        require_two_classes(labels)
        if len(labels) > 2:
            remedy = (
                f"The binomial family takes two, but y has {len(labels):,}: {show(list(labels))}. "
                "Use family='multinomial', or for proportions give the trials as weights=."
            )
            rarest = np.argsort(-np.bincount(codes), kind="stable")[2]
            refuse_rows(codes == rarest, [labels[rarest]] * len(codes), "a third label", remedy)
        return codes.astype(float), labels

    def start(self, y: Floats, weights: Floats, offset: Floats | None) -> float | None:
        """Return the log odds of the event, unless an offset leaves no closed form."""
        log_odds = np.log(np.sum(weights * y) / np.sum(weights * (1 - y)))
        return log_odds if offset is None or np.isinf(log_odds) else None

    def saturated(self, y: Floats, n_rows: int) -> Floats:
        """Return the entropy of y."""
        return -xlogy(y, y) - xlogy(1 - y, 1 - y)

    def minus_two_log_likelihood(self, y: Floats, weights: Floats, deviance: Floats) -> Floats:
        """Count the orders in which the successes could have come, as R's glm does."""
        orders = gammaln(weights + 1) - gammaln(weights * y + 1) - gammaln(weights * (1 - y) + 1)
        return deviance + 2 * np.sum(weights * self.saturated(y, len(y)) - orders)

    def falls_for_ever(self, y: Floats, n_rows: int, sign: float) -> Mask:
        """Tell the rows that are all events, or have none."""
        return y == (sign > 0)


def require_two_classes(labels: tuple[Hashable, ...]) -> None:
    """Refuse a response with nothing to tell apart."""
    if len(labels) < 2:
        raise ValueError(
            f"y has only one class, {show(labels[0])}, in the rows that have weight. "
            "Include rows of another class."
        )


@dataclass(frozen=True)
class Tweedie(Loss):
    """The loss of counts or amounts whose variance is ``mean**power``, with the log link.

    Parameters
    ----------
    power : float
        From 1, the Poisson family, to 2, the gamma family. Between them y is an amount that may
        be exactly zero, such as the claims on an insurance policy.
    """

    power: float = 1.5

    broadcasts = True
    separation = "the columns separate some zeros of y from the other rows"

    def __post_init__(self) -> None:
        if not (isinstance(self.power, Real) and 1 <= self.power <= 2):
            raise ValueError(
                f"power is {show(self.power)}. Use a number from 1 (Poisson) to 2 (gamma)."
            )

    @property
    def name(self) -> str:
        """One of "poisson", "gamma" and "tweedie"."""
        return {1.0: "poisson", 2.0: "gamma"}.get(self.power, "tweedie")

    @property
    def effect(self) -> str:  # type: ignore[override]
        """What ``exp(coef)`` is called."""
        return "rate ratio" if self.power == 1 else "mean ratio"

    @property
    def n_dispersions(self) -> int:  # type: ignore[override]
        """One, except for the Poisson family."""
        return int(self.power > 1)

    def value(self, y: Floats, eta: Floats) -> Floats:
        """Return half the deviance, in ``log(mean / y)`` so that large counts do not cancel."""
        a, b = 2 - self.power, 1 - self.power
        unit = np.where(y > 0, y, 1.0)
        log_ratio = eta - np.log(unit)
        positive = unit**a * (_box_cox(log_ratio, a) - _box_cox(log_ratio, b))
        return np.where(y > 0, positive, exp(a * eta) / a) if a else positive

    def gradient(self, y: Floats, eta: Floats) -> Floats:
        """Return ``mean**(2 - power) - y * mean**(1 - power)``."""
        rising, falling = self._terms(y, eta)
        return np.subtract(rising, falling, out=rising if self.power < 2 else falling)

    def hessian(self, y: Floats, eta: Floats) -> Floats:
        """Return the observed information, which is positive for every power."""
        rising, falling = self._terms(y, eta)
        return (2 - self.power) * rising + (self.power - 1) * falling

    def _terms(self, y: Floats, eta: Floats) -> tuple[Any, Any]:
        if self.power == 1:
            return exp(eta), y
        falling = y * exp(np.minimum((1 - self.power) * eta, _LARGEST_EXPONENT))
        return exp((2 - self.power) * eta) if self.power < 2 else 1.0, falling

    def mean(self, eta: Floats) -> Floats:
        """Return the expected count or amount."""
        return np.exp(eta)

    def read(self, y: Any, weights: Floats | None) -> tuple[Floats, None]:
        """Read numbers that are not negative, and for the gamma family not zero."""
        y = read_vector(y, "y", None if weights is None else len(weights)).copy()
        remedy = f"The {self.name} family models counts or amounts. Correct or drop such rows."
        refuse_rows(y < 0, y, "a negative value", remedy)
        if self.power == 2:
            remedy = "The gamma family needs positive amounts. Use lp.Tweedie(1.5) to allow zeros."
            refuse_rows(y == 0, y, "an amount that is not positive", remedy)
        if not (y if weights is None else y[weights > 0]).any():
            raise ValueError(
                "y is zero in every row that has weight, so the log of its mean does not exist. "
                "Include rows with a positive value."
            )
        return y, None

    def check_offset(self, offset: Floats) -> None:
        """Refuse an offset whose exponential is out of range."""
        remedy = "The offset is added to the log of the mean: pass np.log(exposure)."
        what = "a value that overflows exp"
        refuse_rows(np.abs(offset) > _LARGEST_EXPONENT, offset, what, remedy, "offset")

    def start(self, y: Floats, weights: Floats, offset: Floats | None) -> float:
        """Return the intercept at which the gradient sums to zero."""
        if offset is None:
            return np.log(np.average(y, weights=weights))
        falling = logsumexp((1 - self.power) * offset + np.log(weights * y))
        return falling - logsumexp((2 - self.power) * offset + np.log(weights))

    def saturated(self, y: Floats, n_rows: int) -> Floats:
        """Return zeros, since the value is half the deviance."""
        return np.zeros(n_rows)

    def minus_two_log_likelihood(self, y: Floats, weights: Floats, deviance: Floats) -> Floats:
        """Estimate the dispersion by the mean deviance, as R's glm does for the gamma family.

        Between the two ends the density has no closed form. Its saddlepoint approximation
        (Nelder and Pregibon 1987) stands in, and the dispersion is profiled out of that.
        """
        if self.power == 1:
            return deviance + 2 * np.sum(weights * (y - xlogy(y, y) + gammaln(y + 1)))
        n, logs = weights[y > 0].sum(), np.sum(xlogy(weights * (y > 0), y))
        if self.power < 2:
            return n * (np.log(2 * np.pi * deviance / n) + 1) + self.power * logs
        shape = n / deviance
        exact = 2 * (gammaln(shape) + shape - shape * np.log(shape))
        stirling = np.log(2 * np.pi / shape) + 1 / (6 * shape)  # Where the exact terms cancel.
        return n * (np.where(shape < 1e4, exact, stirling) + 1) + 2 * logs

    def falls_for_ever(self, y: Floats, n_rows: int, sign: float) -> Mask:
        """Tell the zeros, which a mean of zero would fit best."""
        return (y == 0) & (sign < 0)


def _box_cox(log: Floats, power: float) -> Floats:
    """Return ``(x**power - 1) / power`` from the log of x, and its limit at power 0."""
    return np.expm1(power * log) / power if power else log
