"""Products with the columns that the kernels iterate on, and the table of their variables.

For unit columns Z, and a start x0 at which the correlations are c, the kernels minimise

    0.5 |Z (x - x0)|^2 - c'(x - x0) + sum(limit |x|) + 0.5 sum(ridge x^2).

Only the `change` in the fit, Z (x - x0), is computed. So its rounding errors are in proportion to
the distance moved, and vanish as the start improves.

Column j is ``values[starts[j] : starts[j + 1]]``. If `places` gives the rows of those values, they
are an uncentred sparse V, and Z'Z = V'V - a b' - b a', where `centring` has the columns a and b.
A fit V x is then followed by two more entries, a'x and b'x.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lars_path.runtime.compile import fused_step, inlined, kernel, summing_step
from lars_path.runtime.types import Floats, Indices

Vector = NDArray[Any]  # Of the same precision as `values`.
Columns = tuple[Vector, NDArray[Any], Floats]  # values, starts, centring
Places = NDArray[Any] | None  # Numba compiles only the branch that is needed.
Four = tuple[Any, Any, Any, Any]

# The rows of the table, which has a column for each variable.
COEFS, CORRELATIONS, LIMITS, RIDGE, SCALING = range(5)
# Sweeps add their steps, how far each pull was past its limit, and a record of the sweep before.
STEPS, EXCESS, LAST_STEPS, LAST_COEFS, N_ROWS = range(5, 10)
_LONG = 32  # Entries, from which a column gains by more than one running sum.
BAND = 16  # Rows whose float32 values fill a cache line.


@inlined
def correlate(columns: Columns, places: Places, j: int, fit: Vector) -> float:
    """Return z_j'fit."""
    values, starts, centring = columns
    first, end = np.uintp(starts[j]), np.uintp(starts[j + 1])
    total = fit.dtype.type(0)
    if places is not None and end - first > _LONG:
        total = _gather(values[first:end], places[first:end], fit)
    else:
        for i in range(end - first):
            total += values[first + i] * fit[i if places is None else places[first + i]]
    if places is None:
        return float(total)
    return float(total - centring[j, 0] * fit[-1] - centring[j, 1] * fit[-2])


@fused_step
def _gather(values: Vector, places: NDArray[Any], fit: Vector) -> Any:
    """Four running sums are quicker than one, and than the processor's own vector gathers."""
    a = b = c = d = 0.0
    for k in range(len(values) // 4):
        a += values[4 * k] * fit[places[4 * k]]
        b += values[4 * k + 1] * fit[places[4 * k + 1]]
        c += values[4 * k + 2] * fit[places[4 * k + 2]]
        d += values[4 * k + 3] * fit[places[4 * k + 3]]
    for i in range(np.uintp(len(values) - len(values) % 4), np.uintp(len(values))):
        a += values[i] * fit[places[i]]
    return (a + b) + (c + d)


@inlined
def add_column(columns: Columns, places: Places, j: int, factor: float, fit: Vector) -> None:
    """Add ``factor * z_j`` to `fit`."""
    values, starts, centring = columns
    first, end, rounded = np.uintp(starts[j]), np.uintp(starts[j + 1]), fit.dtype.type(factor)
    for i in range(end - first):
        fit[i if places is None else places[first + i]] += rounded * values[first + i]
    if places is not None:
        fit[-2] += factor * centring[j, 0]
        fit[-1] += factor * centring[j, 1]


@summing_step
def squared_norm(places: Places, fit: Vector) -> float:
    """Return fit'fit."""
    total = 0.0
    for i in range(len(fit) if places is None else len(fit) - 2):
        total += fit[i] * fit[i]
    return float(total if places is None else total - 2 * fit[-2] * fit[-1])


@inlined
def four_columns(columns: Columns, listed: Indices, k: int) -> Four:
    """Dense columns go in fours, which share each load and store of the fit."""
    values, starts, _ = columns
    a, b = values[starts[listed[k]] :], values[starts[listed[k + 1]] :]
    return a, b, values[starts[listed[k + 2]] :], values[starts[listed[k + 3]] :]


@inlined
def correlate_four(four: Four, fit: Vector) -> tuple[Four, Any]:
    """Return the columns' products with `fit`, and with each other, which cost no more loads."""
    a, b, c, d = four
    at_a = at_b = at_c = at_d = ab = ac = ad = bc = bd = cd = fit.dtype.type(0)
    for i in range(len(fit)):
        at_a, at_b = at_a + a[i] * fit[i], at_b + b[i] * fit[i]
        at_c, at_d = at_c + c[i] * fit[i], at_d + d[i] * fit[i]
        ab, ac, ad = ab + a[i] * b[i], ac + a[i] * c[i], ad + a[i] * d[i]
        bc, bd, cd = bc + b[i] * c[i], bd + b[i] * d[i], cd + c[i] * d[i]
    return (at_a, at_b, at_c, at_d), (ab, ac, ad, bc, bd, cd)


@inlined
def add_four(four: Four, factors: Four, fit: Vector) -> None:
    """Add the columns, times their `factors`, to `fit`."""
    (a, b, c, d), rounded = four, fit.dtype.type
    of_a, of_b = rounded(factors[0]), rounded(factors[1])
    of_c, of_d = rounded(factors[2]), rounded(factors[3])
    for i in range(len(fit)):
        fit[i] += of_a * a[i] + of_b * b[i] + of_c * c[i] + of_d * d[i]


@kernel
def copy_columns(matrix: Floats, factors: Floats, out: Vector) -> None:
    """Set ``out[j] = factors[j] * matrix[:, j]``, followed by zeros."""
    height = np.uintp(len(matrix))
    # A matrix that is stored by rows is turned in bands that stay in cache.
    banded = height - height % np.uintp(BAND) if matrix.flags.c_contiguous else np.uintp(0)
    for top in range(np.uintp(0), banded, np.uintp(BAND)):
        for j in range(np.uintp(len(out))):
            factor = factors[j]
            for i in range(np.uintp(BAND)):  # A constant count lets the compiler unroll it.
                out[j, top + i] = factor * matrix[top + i, j]
    for j, factor in enumerate(factors):
        for i in range(banded, height):
            out[j, i] = factor * matrix[i, j]
        out[j, height:] = 0.0
