"""The exact cross-validation curve of a piecewise-linear path.

Between two knots a residual is r0 (1 - t) + r1 t, so a fold's error is the quadratic with the
Bernstein coefficients (r0.r0, r0.r1, r1.r1). Over the union of the folds' knots their mean is
piecewise quadratic too, and their variance piecewise quartic. Two sets of folds, with shares f
and g of the weight, pool as (Chan, Golub and LeVeque 1983)

    mean = f mean_1 + g mean_2,    variance = f variance_1 + g variance_2 + f g (mean_1 - mean_2)^2.

Pooling in pairs takes O(knots log folds). Cutting a piece takes only convex combinations of its
coefficients (de Casteljau), so nothing cancels, however short or steep the piece is.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from math import comb
from typing import NamedTuple

import numpy as np

from lars_path.runtime.compile import kernel, step
from lars_path.runtime.types import EPS, Floats
from lars_path.selection.splits import Reuse

# The columns of `pieces`: the lambda at the piece's low end, then two Bernstein polynomials.
LOW, MEAN, VARIANCE, WIDTH = 0, 1, 4, 9
_CEILING = 1e300  # The high end of the first piece, which is level: no path has begun there.


class Curve(NamedTuple):
    """The weighted mean and variance of some errors, as lambda falls."""

    pieces: Floats
    weight: float
    n_errors: int
    reuse: Reuse = Reuse()

    @classmethod
    def of(cls, lambdas: Floats, squares: Floats, crosses: Floats, weight: float) -> Curve:
        """One fold's curve, from r.r at each knot and the product of r at each with the next."""
        pieces = np.zeros((len(lambdas), WIDTH))
        pieces[:, LOW], pieces[:, MEAN + 2] = lambdas, squares
        pieces[0, MEAN : MEAN + 2] = squares[0]
        pieces[1:, MEAN], pieces[1:, MEAN + 1] = squares[:-1], crosses
        return cls(pieces, weight, 1)

    @property
    def knots(self) -> Floats:
        """The lambdas at which the pieces meet, down to the last that every fold reaches."""
        return self.pieces[:, LOW]

    def joined(self, other: Curve, is_repeat: bool = False) -> Curve:
        """The errors of both, as far as both reach. The gap between repeats adds no variance."""
        weight = self.weight + other.weight
        pieces = np.empty((len(self.pieces) + len(other.pieces), WIDTH))
        shares = self.weight / weight, other.weight / weight
        between = 0.0 if is_repeat else shares[0] * shares[1]
        size = _pool(self.pieces, other.pieces, *shares, between, np.empty((2, WIDTH)), pieces)
        return Curve(pieces[:size], weight, self.n_errors + other.n_errors, self.reuse)

    def spanning(self, high: float, low: float) -> Curve:
        """The same curve, with a knot at `high`, and ending no lower than `low`."""
        bounds = np.zeros((2, WIDTH))
        bounds[:, LOW] = high, low
        return self.joined(Curve(bounds, 0.0, 0))

    def at(self, lambdas: Floats) -> tuple[Floats, Floats]:
        """The mean, and its standard error."""
        knots = self.knots
        index = np.searchsorted(-knots, -lambdas).clip(max=len(knots) - 1)
        high, low = knots[np.maximum(index - 1, 0)], knots[index]
        left = np.divide(lambdas - low, high - low, out=np.zeros(len(index)), where=high > low)
        left = left.clip(0.0, 1.0)
        mean = _bernstein(self.pieces[index, MEAN:VARIANCE], 1 - left, left)
        variance = _bernstein(self.pieces[index, VARIANCE:], 1 - left, left)
        return mean, self.reuse.standard_error(variance, self.n_errors)

    def choices(self) -> tuple[float, float]:
        """The lambda of least error, and the largest within one standard error of that."""
        first, middle, last = self.pieces[:, MEAN:VARIANCE].T
        fall, rise = np.maximum(first - middle, 0.0), np.maximum(last - middle, 0.0)
        # Each parabola is lowest when the share `left` of its piece remains.
        left = np.divide(rise, fall + rise, out=np.ones(len(fall)), where=fall + rise > 0)
        lowest = _bernstein(self.pieces[:, MEAN:VARIANCE], 1 - left, left)
        best = first_least(lowest)
        lambda_min = self._lambda_in(best, left[best])

        limit = lowest[best] + np.nan_to_num(self.at(np.array([lambda_min]))[1][0])
        k = int(np.argmax(lowest <= limit))
        # Climb from that piece's lowest point: the error there is lowest + slope u + bend u^2.
        bend = max(first[k] - 2 * middle[k] + last[k], 0.0)
        slope = 2 * max(middle[k] - last[k], 0.0)
        room = limit - lowest[k]
        pace = slope + np.sqrt(slope**2 + 4 * bend * room)
        climb = 2 * room / pace if pace else 0.0
        return lambda_min, max(self._lambda_in(k, min(left[k] + climb, 1.0)), lambda_min)

    def _lambda_in(self, piece: int, left: float) -> float:
        high, low = self.knots[max(piece - 1, 0)], self.knots[piece]
        return float(high if left == 1 else low + left * (high - low))


def pool(curves: Iterable[Curve], are_repeats: bool = False) -> Curve:
    """Join curves as they arrive, always two of like size, as a binary counter carries."""
    waiting: list[Curve] = []
    for position, curve in enumerate(curves, start=1):
        for _ in range((position & -position).bit_length() - 1):
            curve = waiting.pop().joined(curve, are_repeats)
        waiting.append(curve)
    total = waiting.pop()
    while waiting:
        total = waiting.pop().joined(total, are_repeats)
    return total


def pool_repeats(curves: Iterator[Curve], n_folds: int, reuse: Reuse) -> Curve:
    """Pool the folds of each repeat, and then the repeats."""
    sizes = [n_folds // reuse.n_repeats] * (reuse.n_repeats - 1) + [None]
    return pool((pool(islice(curves, size)) for size in sizes), True)._replace(reuse=reuse)


def first_least(errors: Floats) -> int:
    """The position of the least error. Of those that differ only by rounding, the first."""
    return int(np.argmax(errors <= errors.min() + 64 * EPS * abs(errors.min())))


def _bernstein(coefs: Floats, gone: Floats, left: Floats) -> Floats:
    """Evaluate each row's polynomial, which only rounding could make negative."""
    degree = coefs.shape[1] - 1
    total, power = coefs[:, 0], np.ones(len(coefs))
    for j in range(1, degree + 1):
        power *= gone
        total = total * left + comb(degree, j) * power * coefs[:, j]
    return np.maximum(total, 0.0)


@kernel
def _pool(
    first: Floats, second: Floats, f: float, g: float, between: float, rest: Floats, out: Floats
) -> int:
    """Pool two curves into `out`, and return the number of pieces.

    `rest` holds what is left, below the lambda `high`, of each curve's present piece.
    """
    for c in range(WIDTH):
        rest[0, c], rest[1, c] = first[0, c], second[0, c]
    i = j = size = 0
    high = _CEILING
    while True:
        longer = 0 if rest[0, LOW] < rest[1, LOW] else 1
        low = rest[1 - longer, LOW]
        if low < high:
            _cut(rest, longer, high, low, out, size)
            _mix(out, size, g if longer else f, rest, 1 - longer, f if longer else g, between)
            size, high = size + 1, low
        if longer:
            i += 1
        else:
            j += 1
        if i == len(first) or j == len(second):
            return size
        for c in range(WIDTH):
            rest[1 - longer, c] = first[i, c] if longer else second[j, c]


@step
def _cut(rest: Floats, row: int, high: float, at: float, out: Floats, k: int) -> None:
    """Cut a piece: the part above `at` goes to out[k], and the part below it stays."""
    width = high - rest[row, LOW]
    gone, left = (high - at) / width, (at - rest[row, LOW]) / width
    out[k, LOW] = at
    for start, degree in ((MEAN, 2), (VARIANCE, 4)):
        for level in range(degree + 1):
            out[k, start + level] = rest[row, start]
            for c in range(start, start + degree - level):
                rest[row, c] = left * rest[row, c] + gone * rest[row, c + 1]


@step
def _mix(out: Floats, k: int, f: float, other: Floats, row: int, g: float, between: float) -> None:
    """Pool out[k], which has the share f of the weight, with other[row]."""
    a = out[k, MEAN] - other[row, MEAN]
    b = out[k, MEAN + 1] - other[row, MEAN + 1]
    c = out[k, MEAN + 2] - other[row, MEAN + 2]
    for column in range(MEAN, WIDTH):
        out[k, column] = f * out[k, column] + g * other[row, column]
    squared_gap = (a * a, a * b, (a * c + 2 * b * b) / 3, b * c, c * c)
    for power in range(5):
        out[k, VARIANCE + power] += between * squared_gap[power]
