"""Centring and scaling, worked out from sums that any kind of X can supply."""

from abc import abstractmethod
from math import sqrt
from typing import Any, NamedTuple, NoReturn

import numpy as np

from lars_path.designs.base import Design
from lars_path.inputs.arrays import (
    LARGEST,
    SMALLEST,
    find_non_finite,
    out_of_range,
    refuse_value,
    show,
)
from lars_path.inputs.chunks import in_memory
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


class ScaledDesign(Design):
    """The Z of a stored X. Each kind of storage is a subclass, which also sums its columns."""

    def __init__(
        self, matrix: Any, root_weights: Floats, scaling: Scaling, progress: bool | None = False
    ):
        self.matrix, self.root_weights, self._scaling = matrix, root_weights, scaling
        self.n_rows, self.n_columns = matrix.shape
        self.n_summed, self.squared_norms = self.n_rows, scaling.squared_norms

    @staticmethod
    @abstractmethod
    def sum_columns(matrix: Any, rows: Rows, progress: bool | None = False) -> ColumnSums:
        """Take the sums that the scaling is worked out from."""


def weigh_rows(y: Floats, weights: Floats | None, intercept: bool) -> Rows:
    """Centre and weight the response."""
    roots = ones(len(y)) if weights is None else np.sqrt(weights)
    total_weight = float(len(y) if weights is None else weights.sum())
    response = y.copy()
    mean, squares, spread = _centre(response, roots, total_weight, intercept)
    if spread and not SMALLEST <= sqrt(squares) <= LARGEST:
        raise ValueError(out_of_range("y"))
    return Rows(roots, total_weight, response, mean, squares)


def scale_columns(
    sums: ColumnSums,
    rows: Rows,
    intercept: bool,
    standardize: bool = False,
    by_deviation: bool = False,
    is_single: Mask | None = None,
) -> tuple[Scaling, Floats, Floats, int]:
    """Return the scaling, Z'y, each sum(w (x - mean)^2), and the first bad column or -1.

    With `by_deviation` a column is scaled by its norm about its mean even if it is not centred.
    A column that varies by no more than the rounding of its type is constant.
    """
    out = np.empty((6, len(sums.origin)))
    response_total = 0.0 if intercept else float(np.einsum("i,i", rows.root_weights, rows.response))
    flags = (intercept, standardize, by_deviation)
    is_single = _NO_COLUMNS if is_single is None else is_single
    bad = _scale(*sums, is_single, rows.total_weight, response_total, *flags, out)
    return Scaling(out[0], out[1], out[2], out[3]), out[4], out[5], bad


def refuse_column(matrix: Any, column: int, label: Any, name: str = "X") -> NoReturn:
    """Say why a column has no usable sums. The matrix is None if only those are known."""
    if matrix is not None and (found := find_non_finite(in_memory(matrix[:, column : column + 1]))):
        refuse_value(found[2], name, found[0], label)
    raise ValueError(out_of_range(f"Column {show(label)} of {name}"))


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
    """Fill `out` with the fields of Scaling, Z'y and the centred sums of squares."""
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
        out[5, j] = centred
    return -1
