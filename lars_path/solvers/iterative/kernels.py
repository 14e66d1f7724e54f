"""Coordinate descent to find the signs of a solution, and conjugate gradients to find its values.

For unit columns Z, and a start x0 at which the correlations are c, they minimise

    0.5 |Z (x - x0)|^2 - c'(x - x0) + sum(limit |x|) + 0.5 sum(ridge x^2).

Only the `change` in the fit, Z (x - x0), is computed here. So its rounding errors are in
proportion to the distance moved, and vanish as the start improves.

Column j is ``values[starts[j] : starts[j + 1]]``. If `places` gives the rows of those values, they
are an uncentred sparse V, and Z'Z = V'V - means means'. A vector in the space of the rows
therefore ends with one more entry, which counts negatively in products.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lars_path.runtime.compile import kernel, summing_step
from lars_path.runtime.types import Floats, Indices

Vector = NDArray[Any]  # Of the same precision as `values`.
Columns = tuple[Vector, NDArray[Any], Floats]  # values, starts, means
Places = NDArray[Any] | None  # Numba compiles only the branch that is needed.

# The rows of the table, which has a column for each variable.
COEFS, CORRELATIONS, LIMITS, RIDGE, SCALING = range(5)
_BAND = 16  # Rows whose float32 values fill a cache line.


@summing_step
def _correlate(columns: Columns, places: Places, j: int, vector: Vector) -> float:
    values, starts, means = columns
    first, end, total = np.uintp(starts[j]), np.uintp(starts[j + 1]), vector.dtype.type(0)
    for i in range(end - first):
        total += values[first + i] * vector[i if places is None else places[first + i]]
    return float(total - means[j] * vector[-1])


@summing_step
def _add_column(columns: Columns, places: Places, j: int, factor: float, vector: Vector) -> None:
    values, starts, means = columns
    first, end, rounded = np.uintp(starts[j]), np.uintp(starts[j + 1]), vector.dtype.type(factor)
    for i in range(end - first):
        vector[i if places is None else places[first + i]] += rounded * values[first + i]
    vector[-1] += factor * means[j]


@summing_step
def _squared_norm(vector: Vector) -> float:
    total = 0.0
    for i in range(len(vector) - 1):
        total += vector[i] * vector[i]
    return float(total - vector[-1] * vector[-1])


@kernel
def sweep(
    columns: Columns, places: Places, table: Floats, positive: bool, change: Vector,
    listed: Indices, inflation: float,
) -> tuple[float, int]:  # fmt: skip
    """Minimise over each `listed` variable in turn, with the limits multiplied by `inflation`.

    Returns the worst violation that was met, and how many signs changed.
    """
    worst, turned = 0.0, 0
    for j in listed:
        old, curvature = table[COEFS, j], 1 + table[RIDGE, j]
        pull = table[CORRELATIONS, j] - _correlate(columns, places, j, change) + old
        excess = (pull if positive else abs(pull)) - inflation * table[LIMITS, j]
        new = np.copysign(excess, pull) / curvature if excess > 0 else 0.0
        if new != old:
            _add_column(columns, places, j, new - old, change)
            table[COEFS, j] = new
            worst, turned = max(worst, abs(new - old) * curvature), turned + (new * old <= 0)
    return worst, turned


@summing_step
def _update_slopes(
    columns: Columns, places: Places, active: Indices, length: float, moved: Vector,
    slopes: Floats, scaling: Floats, fit: Vector,
) -> None:  # fmt: skip
    """Take ``length Z'moved`` from the slopes, and add ``Z (scaling slopes)`` to `fit`.

    Each column is fetched once for both. Dense ones go in fours, which share their vectors.
    """
    (values, starts, _), rounded = columns, fit.dtype.type
    grouped = len(active) - len(active) % 4 if places is None else 0
    for k in range(0, grouped, 4):
        a, b = values[starts[active[k]] :], values[starts[active[k + 1]] :]
        c, d = values[starts[active[k + 2]] :], values[starts[active[k + 3]] :]
        at_a = at_b = at_c = at_d = rounded(0)
        for i in range(len(fit) - 1):
            at_a, at_b = at_a + a[i] * moved[i], at_b + b[i] * moved[i]
            at_c, at_d = at_c + c[i] * moved[i], at_d + d[i] * moved[i]
        for m, correlation in enumerate((at_a, at_b, at_c, at_d)):
            slopes[k + m] -= length * correlation
        at_a, at_b = rounded(scaling[k] * slopes[k]), rounded(scaling[k + 1] * slopes[k + 1])
        at_c = rounded(scaling[k + 2] * slopes[k + 2])
        at_d = rounded(scaling[k + 3] * slopes[k + 3])
        for i in range(len(fit) - 1):
            fit[i] += at_a * a[i] + at_b * b[i] + at_c * c[i] + at_d * d[i]
    for k in range(grouped, len(active)):
        slopes[k] -= length * _correlate(columns, places, active[k], moved)
        _add_column(columns, places, active[k], scaling[k] * slopes[k], fit)


@kernel
def conjugate_gradients(
    columns: Columns, places: Places, table: Floats, positive: bool, change: Vector,
    active: Indices, aim: float, max_passes: int,
) -> int:  # fmt: skip
    """Solve for the `active` variables with their signs held, and return the passes over Z.

    It stops at a violation of `aim`, or once signs turn so far that cutting those variables back
    to zero costs more than a step gains. The fit of each search direction follows from the same
    recurrence as the direction does, so a step reads each column only once.
    """
    work = np.zeros((6, len(active)))
    coefs, signs, ridge, scaling = work[0], work[1], work[2], work[3]
    slopes, search = work[4], work[5]
    fits = np.zeros((2, len(change)), change.dtype)
    slope_fit, search_fit = fits[0], fits[1]
    for k, j in enumerate(active):
        coefs[k], ridge[k], scaling[k] = table[COEFS, j], table[RIDGE, j], table[SCALING, j]
        signs[k] = np.sign(coefs[k]) if positive or table[LIMITS, j] else 0.0
        slopes[k] = table[CORRELATIONS, j] - table[LIMITS, j] * signs[k] - ridge[k] * coefs[k]

    # The first pass takes off the change so far, as each later one takes off its own step.
    length, moved, previous, loss = 1.0, change, np.inf, 0.0
    for passes in range(1, max_passes + 1):
        for k in range(len(active)):
            slopes[k] -= length * ridge[k] * search[k]
        _update_slopes(columns, places, active, length, moved, slopes, scaling, slope_fit)
        current = worst = 0.0
        for k in range(len(active)):
            current, worst = current + scaling[k] * slopes[k] ** 2, max(worst, abs(slopes[k]))
        if not worst > aim:
            break
        momentum, curvature = current / previous, 0.0
        for k in range(len(active)):
            search[k] = scaling[k] * slopes[k] + momentum * search[k]
            curvature += ridge[k] * search[k] ** 2
        for i in range(len(change)):
            search_fit[i], slope_fit[i] = slope_fit[i] + momentum * search_fit[i], 0
        length = current / (curvature + _squared_norm(search_fit))
        moved, previous, old_loss, loss = search_fit, current, loss, 0.0
        for k in range(len(active)):
            loss += (1 + ridge[k]) * min(signs[k] * (coefs[k] + length * search[k]), 0.0) ** 2
        is_last = loss - old_loss > length * current
        if is_last and (old_loss or passes == 1):
            break
        if is_last:  # Go as far as the first zero.
            for k in range(len(active)):
                if signs[k] * search[k] < 0:
                    length = min(length, -coefs[k] / search[k])
        for k in range(len(active)):
            coefs[k] += length * search[k]
        for i in range(len(change)):
            change[i] += length * search_fit[i]
        if is_last:
            break

    for k, j in enumerate(active):
        table[COEFS, j] = coefs[k]
        if signs[k] * coefs[k] < 0:
            _add_column(columns, places, j, -coefs[k], change)
            table[COEFS, j] = 0.0
    return passes


@kernel
def copy_columns(matrix: Floats, factors: Floats, out: Vector) -> None:
    """Set ``out[j] = factors[j] * matrix[:, j]``, in bands that stay in cache."""
    whole = np.uintp(len(matrix) - len(matrix) % _BAND)
    for top in range(np.uintp(0), whole, np.uintp(_BAND)):
        for j in range(np.uintp(len(out))):
            factor = factors[j]
            for i in range(np.uintp(_BAND)):  # A constant count lets the compiler unroll it.
                out[j, top + i] = factor * matrix[top + i, j]
    for i in range(whole, len(matrix)):
        for j in range(len(out)):
            out[j, i] = factors[j] * matrix[i, j]
