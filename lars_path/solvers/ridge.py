"""Ridge regression at every lambda from one thin singular value decomposition.

Project out the unpenalised columns, and divide the others by the square roots of their penalty
factors. If what remains is U diag(d) V', and c = U'y, then

    b = V (d c / (d^2 + lambda)),    df = sum(d^2 / (d^2 + lambda)),
    RSS = RSS(0) + sum((c lambda / (d^2 + lambda))^2).

Only the non-zero d are kept, so lambda = 0 gives the least-squares fit of least norm.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats, Mask

_BISECTIONS = 64  # Enough to narrow any range of float64 exponents to rounding.


@dataclass(frozen=True)
class Spectrum:
    """A ridge problem in its singular directions. Every method takes a vector of lambdas."""

    values: Floats  # d, decreasing.
    projections: Floats  # c
    least_rss: float
    directions: Floats  # V', as coefficients of Z. If `left` is given, U diag(d) V' instead.
    null_coef: Floats  # The coefficients at infinite lambda.
    unpenalised: tuple[int, ...] = ()  # Those columns, less any that are aliased.
    left: Floats | None = None  # U, for wide data, where it is far cheaper than V.
    # If the above describe a stand-in for Z, the map from its coefficients to those of Z.
    expand: Callable[[Floats], Floats] | None = None

    def combine(self, weights: Floats) -> Floats:
        """The coefficients that have each row of `weights` along V."""
        if self.left is not None:
            weights = product(weights / self.values, self.left.T)
        coefs = product(weights, self.directions)
        coefs += self.null_coef
        return self.expand(coefs) if self.expand else coefs

    def coefs(self, lambdas: Floats) -> Floats:
        """One row of coefficients for each lambda."""
        return self.combine(self._weights(lambdas))

    def df(self, lambdas: Floats) -> Floats:
        """The trace of the hat matrix, without the intercept."""
        squares = self.values**2
        return len(self.unpenalised) + np.sum(squares / (squares + lambdas[:, None]), axis=1)

    def rss(self, lambdas: Floats) -> Floats:
        """The residual sum of squares."""
        return self.least_rss + np.sum((self.shrinkage(lambdas) * self.projections) ** 2, axis=1)

    def norm(self, lambdas: Floats) -> Floats:
        """The norm that is penalised, sqrt(sum(v b^2))."""
        return np.linalg.norm(self._weights(lambdas), axis=1)

    def shrinkage(self, lambdas: Floats) -> Floats:
        """The share of each direction that is given up, lambda / (d^2 + lambda)."""
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / (1 + self.values**2 / lambdas[:, None])

    def lambdas_at_df(self, df: Floats) -> Floats:
        """The lambdas that have these degrees of freedom."""
        free = len(self.unpenalised)
        shares = (df - free) / max(len(self.values), 1)
        return self._invert(lambda lambdas: self.df(lambdas) > df, shares)

    def lambdas_at_fraction(self, fractions: Floats) -> Floats:
        """The lambdas at which the norm is these shares of its value at zero."""
        norms = fractions * self.norm(np.zeros(1))
        return self._invert(lambda lambdas: self.norm(lambdas) > norms, fractions)

    def span(self) -> tuple[float, float]:
        """The least and the largest d^2, between which the path does most of its moving."""
        return (self.values[-1] ** 2, self.values[0] ** 2) if len(self.values) else (1.0, 1.0)

    def _weights(self, lambdas: Floats) -> Floats:
        return self.values * self.projections / (self.values**2 + lambdas[:, None])

    def _invert(self, is_too_small: Callable[[Floats], Mask], shares: Floats) -> Floats:
        """Bisect for the lambdas that keep these shares of the df or the norm.

        Each direction keeps d^2 / (d^2 + lambda), so the extreme directions bracket the answer.
        """
        inside = (shares > 0) & (shares < 1)
        odds = np.divide(1 - shares, shares, out=np.ones(len(shares)), where=inside)
        low, high = (square * odds for square in self.span())
        for _ in range(_BISECTIONS):
            middle = np.sqrt(low) * np.sqrt(high)
            too_small = is_too_small(middle)
            low, high = np.where(too_small, middle, low), np.where(too_small, high, middle)
        return np.where(inside, high, np.where(shares >= 1, 0.0, np.inf))


def minimise(score: Callable[[Floats], Floats], spectrum: Spectrum) -> float:
    """The lambda in [0, inf] of least score; of equals, the largest. NaN is no score.

    A score is a smooth function of terms d^2 / (d^2 + lambda), each of which takes two decades
    to move. So a grid that is finer than that sees every dip, and Brent's method descends each
    one that could be the lowest.
    """
    from scipy.optimize import minimize_scalar

    low, high = np.log10(spectrum.span())
    core = np.linspace(high + 2, low - 2, int(5 * (high - low + 4)))
    tail = np.arange(1.0, 15)  # Further out, no term differs from its limit.
    exponents = np.concatenate([core[0] + tail[::-1], core, core[-1] - tail])
    lambdas = np.concatenate([[np.inf], 10**exponents, [0.0]])
    scores = score(lambdas)
    scores[np.isnan(scores)] = np.inf
    least = scores.min()
    rounding = 64 * EPS * abs(least) if np.isfinite(least) else 0.0
    if scores[0] <= least + rounding:
        best = np.inf
    else:
        best = 0.0 if scores[-1] <= least + rounding else lambdas[np.argmin(scores)]
    for i in range(2, len(lambdas) - 2):
        before, here, after = scores[i - 1 : i + 2]
        if not np.isfinite([before, here, after]).all() or here > min(before, after):
            continue
        if here - (max(before, after) - here) < least - rounding:
            found = minimize_scalar(
                lambda shift, centre=lambdas[i]: score(np.array([centre * 10**shift]))[0],
                bounds=exponents[[i, i - 2]] - exponents[i - 1],
                options={"xatol": 1e-8},
            )
            if found.fun < least - rounding:
                best, least = lambdas[i] * 10**found.x, found.fun
    return float(best)
