"""A dense X, standardised a tile at a time so that it is never copied whole."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lars_path.designs.base import Design
from lars_path.designs.quantised import QuantisedColumns
from lars_path.designs.standardise import ColumnSums, Rows, ScaledDesign, Scaling
from lars_path.runtime.compile import lean_kernel, step, summing_step
from lars_path.runtime.types import Floats, Indices

_RUN = 512  # Rows summed before a subtotal is taken, which keeps long sums accurate.


class DenseDesign(ScaledDesign):
    """The design of the user's own X, in either order."""

    @staticmethod
    def sum_columns(matrix: Any, rows: Rows, progress: bool | None = False) -> ColumnSums:
        """Sum in one pass as a rule, about an origin near each mean so that offsets cancel."""
        values, sums = _read_only(matrix), np.zeros((9, matrix.shape[1]))
        # Numba drops the branches for a None, and so compiles only the loops that this X needs.
        by_rows, by_columns = (values, None) if values.flags.c_contiguous else (None, values.T)
        _sum_about_mean(
            by_rows, by_columns, rows.root_weights, rows.response, rows.total_weight, sums
        )
        return ColumnSums(sums[0], sums[1], sums[2], sums[3], sums[4])

    @property
    def is_by_rows(self) -> bool:
        """Whether X is stored by rows."""
        return self.matrix.flags.c_contiguous

    def tile(self, rows: slice, index: Indices) -> Floats:
        """Return Z[rows, index]."""
        return dense_tile(self.matrix, self.root_weights, self._scaling, rows, index)

    def detached(self) -> Design:
        """Return a standardised copy."""
        return self.subset(np.arange(self.n_columns))

    def screen(self, vectors: Floats) -> tuple[np.ndarray, float]:
        """Multiply by a copy of Z in 16-bit integers, which is made at the first call."""
        return self._quantised.correlate(vectors)

    @cached_property
    def _quantised(self) -> QuantisedColumns:
        return QuantisedColumns(_read_only(self.matrix), self.root_weights, self._scaling)


def dense_tile(
    matrix: NDArray[Any], roots: Floats, scaling: Scaling, rows: slice, index: Indices
) -> Floats:
    """Standardise matrix[rows, index], in the order of its storage."""
    values, shape = _read_only(matrix), (rows.stop - rows.start, len(index))
    origin, offset, multiplier, _ = scaling
    if values.flags.c_contiguous:
        out = np.empty(shape)
        _fill_rows(values, rows.start, index, origin, offset, multiplier, roots, out)
    else:
        out = np.empty(shape, order="F")
        _fill_columns(values.T, rows.start, index, origin, offset, multiplier, roots, out.T)
    return out


def _read_only(matrix: NDArray[Any]) -> NDArray[Any]:
    """Numba would compile its kernels once for an X that is writable and once for another."""
    values = matrix.view(np.ndarray)
    values.setflags(write=False)
    return values


@lean_kernel
def _sum_about_mean(
    by_rows: NDArray[Any] | None, by_columns: NDArray[Any] | None, roots: Floats, y: Floats,
    weight: float, sums: Floats,
) -> None:  # fmt: skip
    """Fill `sums` with the fields of ColumnSums. Its last four rows are room to work in."""
    n, p = len(y), sums.shape[1]
    first = 0
    while roots[first] == 0:
        first += 1
    for j in range(p):
        if by_rows is not None:
            sums[0, j] = by_rows[first, j]
        if by_columns is not None:
            sums[0, j] = by_columns[j, first]

    # A few rows put the origin near the mean. If they mislead, the whole pass corrects them.
    start, stop, seen = first, np.minimum(first + 16, n), 0.0
    for i in range(start, stop):
        seen += roots[i] * roots[i]
    for round_ in range(3):
        if by_rows is not None:
            _sum_along_rows(by_rows, roots, y, start, stop, sums)
        if by_columns is not None:
            _sum_down_columns(by_columns, roots, y, start, stop, sums)
        cancels = False
        for j in range(p):
            cancels |= sums[1, j] * (sums[1, j] / weight) > 0.75 * sums[2, j]
        if round_ == 2 or (round_ == 1 and not cancels):
            return
        for j in range(p):
            sums[0, j] += sums[1, j] / seen
        start, stop, seen = 0, n, weight


@summing_step
def _sum_down_columns(
    columns: NDArray[Any], roots: Floats, y: Floats, start: int, stop: int, sums: Floats
) -> None:
    """With d = sqrt(w) (x - origin), sum d sqrt(w), d^2, d y and |d| over these rows."""
    for j in range(len(columns)):
        origin, totals = sums[0, j], (0.0, 0.0, 0.0, 0.0)
        for begin in range(start, stop, _RUN):
            total = squares = cross = spread = 0.0
            for i in range(np.uintp(begin), np.uintp(np.minimum(begin + _RUN, stop))):
                d = _deviation(columns[j, i], origin, 0.0) * roots[i]
                total, squares = total + d * roots[i], squares + d * d
                cross, spread = cross + d * y[i], spread + abs(d)
            totals = totals[0] + total, totals[1] + squares, totals[2] + cross, totals[3] + spread
        sums[1, j], sums[2, j], sums[3, j], sums[4, j] = totals


@summing_step
def _sum_along_rows(
    rows: NDArray[Any], roots: Floats, y: Floats, start: int, stop: int, sums: Floats
) -> None:
    """Take the same sums of an X that is stored by rows, with subtotals in the last of `sums`."""
    p, origin, run = sums.shape[1], sums[0], sums[5:]
    for j in range(p):
        sums[1, j] = sums[2, j] = sums[3, j] = sums[4, j] = 0.0
    for begin in range(start, stop, _RUN):
        end = np.minimum(begin + _RUN, stop)
        for i in range(begin, end, 2):  # In pairs, which halves the traffic to `run`.
            k = np.minimum(i + 1, end - 1)
            root_i, root_k, y_i, y_k = roots[i], roots[k] * (k - i), y[i], y[k]
            for j in range(p):
                d = _deviation(rows[i, j], origin[j], 0.0) * root_i
                e = _deviation(rows[k, j], origin[j], 0.0) * root_k
                run[0, j] += d * root_i + e * root_k
                run[1, j] += d * d + e * e
                run[2, j] += d * y_i + e * y_k
                run[3, j] += abs(d) + abs(e)
        for k in range(4):
            for j in range(p):
                sums[k + 1, j] += run[k, j]
                run[k, j] = 0.0


@lean_kernel
def _fill_columns(
    columns: NDArray[Any], start: int, index: Indices, origin: Floats, offset: Floats,
    multiplier: Floats, roots: Floats, out: NDArray[Any],
) -> None:  # fmt: skip
    """Write the standardised columns, from row `start` on, into the rows of `out`."""
    first = np.uintp(start)  # Unsigned indices need no test for wrapping round.
    for k in range(len(index)):
        j = index[k]
        near, rest, factor = origin[j], offset[j], multiplier[j]
        for i in range(np.uintp(out.shape[1])):
            out[k, i] = _deviation(columns[j, first + i], near, rest) * factor * roots[first + i]


@lean_kernel
def _fill_rows(
    rows: NDArray[Any], start: int, index: Indices, origin: Floats, offset: Floats,
    multiplier: Floats, roots: Floats, out: NDArray[Any],
) -> None:  # fmt: skip
    """Write the standardised rows from `start` on."""
    if not len(index):
        return
    first, left, is_run = np.uintp(start), np.uintp(index[0]), True
    for k in range(len(index)):
        is_run &= index[k] == index[0] + k  # Adjacent columns load as vectors.
    for i in range(np.uintp(len(out))):
        row, root = first + i, roots[first + i]
        for m in range(np.uintp(len(index))):
            at = left + m if is_run else np.uintp(index[m])
            out[i, m] = _deviation(rows[row, at], origin[at], offset[at]) * multiplier[at] * root


@step
def _deviation(value: float, origin: float, offset: float) -> float:
    """Subtract in this order, which the compiler may not change here: the first is exact."""
    return (value - origin) - offset
