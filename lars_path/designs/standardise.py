"""Centring and scaling, worked out from sums that any kind of X can supply."""

from collections.abc import Callable
from math import sqrt
from typing import NamedTuple

import numpy as np

from lars_path.inputs.arrays import LARGEST, SMALLEST, out_of_range
from lars_path.runtime.compile import lean_kernel
from lars_path.runtime.types import EPS, Floats, Indices, Mask

# A column whose deviation is no larger a share of its mean varies only by rounding. Single
# precision has few digits to spare, and so gets less slack.
_ROUNDING, _SINGLE_ROUNDING = 16 * EPS, 2 * float(np.finfo(np.float32).eps)
_NO_COLUMNS = np.zeros(0, bool)


class Rows(NamedTuple):
    """The weights, and the response as the solvers see it: sqrt(w) (y - mean)."""

    root_weights: Floats
    total_weight: float
    response: Floats
    mean: float
    total_squares: float


class ColumnSums(NamedTuple):
    """Sums over each column of d = x - origin. The origin of a constant column is its value."""

    origin: Floats
    total: Floats  # sum(w d)
    squares: Floats  # sum(w d^2)
    cross: Floats  # sum(sqrt(w) d response)
    spread: Floats  # sum(sqrt(w) |d|), which tells a constant from an underflow


class Scaling(NamedTuple):
    """Z = sqrt(w) (X - origin - offset) * multiplier, and the diagonal of Z'Z.

    The mean is kept in two parts, since one float cannot hold it when it dwarfs the spread.
    """

    origin: Floats
    offset: Floats
    multiplier: Floats
    squared_norms: Floats

    def of(self, index: Indices) -> Scaling:
        """The scaling of some columns."""
        return Scaling(*(values[index] for values in self))


def weigh_rows(y: Floats, weights: Floats | None, intercept: bool) -> Rows:
    """Centre and weight the response."""
    roots = ones(len(y)) if weights is None else np.sqrt(weights)
    total_weight = float(len(y) if weights is None else weights.sum())
    response = y.copy()
    mean, squares, spread = _centre(response, roots, total_weight, intercept)
    if spread and not SMALLEST <= sqrt(squares) <= LARGEST:
        raise ValueError(out_of_range("y"))
    return Rows(roots, total_weight, response, mean, squares)


def sum_block(sum_columns: Callable[[Rows], ColumnSums], roots: Floats, response: Floats) -> Floats:
    """Sum some of the rows: the fields of ColumnSums, then sum(w) and sum(sqrt(w) response)."""
    weight = float(np.square(roots).sum())
    sums = sum_columns(Rows(roots, weight, response, 0.0, 0.0))
    totals = np.outer([weight, (roots * response).sum()], np.ones(len(sums.origin)))
    return np.vstack([*sums, totals])


@np.errstate(invalid="ignore", over="ignore")  # Bad values are reported once all is summed.
def merge_sums(sums: Floats, more: Floats) -> Floats:
    """Add one result of `sum_block` to another, in place. Both are moved to a common origin."""
    # The origin follows the weighted mean, so that moving to it cancels nothing.
    origin = sums[0] + (more[0] - sums[0]) * (more[5] / (sums[5] + more[5]))
    for old_origin, total, squares, cross, spread, weights, responses in (sums, more):
        shift = np.where(weights > 0, old_origin - origin, 0.0)
        squares += shift * (2 * total + weights * shift)
        total += weights * shift
        cross += responses * shift
        spread += np.abs(shift)
    sums[0] = origin
    sums[1:] += more[1:]
    return sums


def scale_columns(
    sums: ColumnSums,
    rows: Rows,
    intercept: bool,
    standardize: bool,
    by_deviation: bool,
    is_single: Mask | None = None,
) -> tuple[Scaling, Floats, int]:
    """Return the scaling, Z'y, and the first column that is out of range or not finite, or -1.

    With `by_deviation` a column is scaled by its norm about its mean even if it is not centred.
    A column that varies by no more than the rounding of its type is constant.
    """
    out = np.empty((5, len(sums.origin)))
    response_total = 0.0 if intercept else float(np.einsum("i,i", rows.root_weights, rows.response))
    flags = (intercept, standardize, by_deviation)
    is_single = _NO_COLUMNS if is_single is None else is_single
    bad = _scale(*sums, is_single, rows.total_weight, response_total, *flags, out)
    return Scaling(out[0], out[1], out[2], out[3]), out[4], bad


def ones(count: int) -> Floats:
    """The default weights or penalty factors, in half the time that `np.ones` takes."""
    values = np.empty(count)
    values.fill(1.0)
    return values


@lean_kernel
def _centre(
    y: Floats, roots: Floats, total_weight: float, intercept: bool
) -> tuple[float, float, float]:
    """Turn y into the response. Return its mean, sum of squares and sum of magnitudes."""
    mean = 0.0
    if intercept:
        # Subtracting a value first leaves a constant y exactly zero; two rounds refine the mean.
        shift = 0.0
        for i in range(len(y)):
            if roots[i] > 0:
                shift = y[i]
                break
        for _ in range(3):
            total = 0.0
            for i in range(len(y)):
                y[i] -= shift
                total += roots[i] * roots[i] * y[i]
            mean, shift = mean + shift, total / total_weight
    squares = spread = 0.0
    for i in range(len(y)):
        y[i] *= roots[i]
        squares, spread = squares + y[i] * y[i], spread + abs(y[i])
    return mean, squares, spread


@lean_kernel
def _scale(
    origin: Floats, total: Floats, squares: Floats, cross: Floats, spread: Floats,
    is_single: Mask, weight: float, response_total: float, intercept: bool, standardize: bool,
    by_deviation: bool, out: Floats,
) -> int:  # fmt: skip
    """Fill `out` with the fields of Scaling, and then Z'y."""
    for j in range(len(origin)):
        offset = total[j] / weight
        centred = np.maximum(squares[j] - total[j] * offset, 0.0)
        mean = origin[j] + offset
        plain = centred if intercept else centred + weight * mean * mean
        rounding = _SINGLE_ROUNDING if len(is_single) and is_single[j] else _ROUNDING
        is_constant = (
            spread[j] == 0 or 0 < np.sqrt(centred / weight) <= rounding * abs(mean) < np.inf
        )
        is_zero = is_constant and (intercept or origin[j] == 0)
        if not (is_zero or (SMALLEST <= np.sqrt(plain) <= LARGEST and spread[j] < np.inf)):
            return j
        measure = centred if by_deviation else plain
        if is_constant and (intercept or by_deviation):
            measure = 0.0
        multiplier = 0.0 if measure == 0 else (1 / np.sqrt(measure) if standardize else 1.0)
        out[0, j], out[1, j] = (origin[j], offset) if intercept else (0.0, 0.0)
        out[2, j] = multiplier
        out[3, j] = plain * multiplier * multiplier
        out[4, j] = (cross[j] + origin[j] * response_total) * multiplier
    return -1
