"""Least squares on discrete splines, in O(n) and without the difference operator.

The trend filter's D is ``diff . H_k^-1 . diff ... H_1^-1 . diff``, where H_j holds the
spacings ``(x[i + j] - x[i]) / j``. Its condition number grows as n^(k + 1). But the b whose
D b is zero outside some breaks are the discrete splines with those breaks (Tibshirani 2020),
and their B-splines are local and well conditioned whatever n is.

Point i lies in ``piece[i]``, the number of breaks before it. There the B-splines of degree d
numbered ``piece[i] + r``, for r = 0..d, have the values ``basis[d, i, r]``; the rest are zero.
``areas[d, a]`` is the integral of B-spline a of degree d.

`spacings` is the tuple (H_k, ..., H_1), in which H_(k - d) integrates degree d. Its length is
known when a kernel is compiled, so the short loops over r unroll.
"""

from typing import NamedTuple

import numpy as np

from lars_path.runtime.compile import inlined, kernel, step
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.structured.faces import States

type Spacings = tuple[Floats, ...]

PIVOT = 0  # The column of `band` for the diagonal; the unit triangle's entries follow it.
COEF, SPARE, MASS, JUMP, BOUND = range(5)  # The rows of `work`.


class Space(NamedTuple):
    """The B-splines of some breaks, and room to fit them."""

    piece: Indices
    basis: Floats
    areas: Floats
    band: Floats  # The triangular factor of the weighted basis.
    work: Floats
    means: Floats  # Laid out as `areas`: the mean of u's differences under each B-spline.


def new_space(n: int, order: int) -> Space:
    """Room for splines of this order on n points."""
    width = order + 1
    basis, areas, means = np.empty((width, n, width)), np.empty((order, n)), np.zeros((order, n))
    return Space(np.empty(n, np.intp), basis, areas, np.empty((n, width)), np.empty((5, n)), means)


@step
def _clear(values: Floats, count: int) -> None:
    for a in range(count):
        values[a] = 0.0


@step
def _build_basis(spacings: Spacings, signs: States, space: Space) -> None:
    """Make the B-splines with breaks where `signs` is not zero.

    With F_a the running integral of B-spline a as a share of its area, B-spline a of the next
    degree is ``F_(a - 1) - F_a``.
    """
    piece, basis, areas, _, work, _ = space
    breaks = 0
    for i in range(len(piece)):
        piece[i], basis[0, i, 0] = breaks, 1.0
        breaks += i < len(signs) and signs[i] != 0
    for degree in range(len(spacings)):
        spacing, area, running = spacings[degree], areas[degree], work[SPARE]
        _clear(area, breaks + degree + 1)
        _clear(running, breaks + degree + 1)
        for i in range(len(spacing)):
            for r in range(degree + 1):
                area[piece[i] + r] += spacing[i] * basis[degree, i, r]
        for i in range(len(spacing) + 1):
            previous = 1.0
            for r in range(degree + 1):
                share = running[piece[i] + r] / area[piece[i] + r]
                basis[degree + 1, i, r], previous = previous - share, share
                if i < len(spacing):
                    running[piece[i] + r] += spacing[i] * basis[degree, i, r]
            basis[degree + 1, i, degree + 1] = previous


@inlined
def _factor(spacings: Spacings, y: Floats, weights: Floats, count: int, space: Space) -> None:
    """Reduce the weighted basis to a band, and y with it, by Gentleman's (1973) rotations."""
    piece, basis, _, band, work, _ = space
    order, row = len(spacings), np.empty(4)
    for a in range(count):
        work[COEF, a] = work[MASS, a] = 0.0
        for r in range(order + 1):
            band[a, r] = 0.0
    for i in range(len(y)):
        weight, value, first = weights[i], y[i], piece[i]
        for r in range(order + 1):
            row[r] = basis[order, i, r]
            work[MASS, first + r] += weight * row[r]
        for r in range(order + 1):
            a, entry = first + r, row[r]
            pivot = band[a, PIVOT] + weight * entry * entry
            if pivot > 0:
                inverse = 1 / pivot
                kept, taken = band[a, PIVOT] * inverse, weight * entry * inverse
                band[a, PIVOT], weight = pivot, weight * kept
                for s in range(1, order + 1 - r):
                    old = band[a, s]
                    band[a, s] = kept * old + taken * row[r + s]
                    row[r + s] -= entry * old
                old = work[COEF, a]
                work[COEF, a] = kept * old + taken * value
                value -= entry * old


@step
def _evaluate(spacings: Spacings, count: int, space: Space, fit: Floats) -> None:
    """Finish the solve by back substitution, and put the spline's values in `fit`."""
    piece, basis, _, band, work, _ = space
    order, coef = len(spacings), work[COEF]
    for a in range(count - 2, -1, -1):
        for s in range(1, order + 1):
            if a + s < count:
                coef[a] -= band[a, s] * coef[a + s]
    for i in range(len(fit)):
        total = 0.0
        for r in range(order + 1):
            total += coef[piece[i] + r] * basis[order, i, r]
        fit[i] = total


@step
def _differentiate_penalty(spacings: Spacings, signs: States, lam: float, space: Space) -> None:
    """Put the gradient of ``signs' D b`` in SPARE. Its stages, times `lam`, are the `means`."""
    _, _, areas, _, work, means = space
    order, slope, size = len(spacings), work[SPARE], 0
    for sign in signs:
        if sign:
            slope[size] = sign
            size += 1
    for degree in range(order + 1):  # The transpose of the differences in `_jumps`.
        previous = slope[size] = 0.0
        size += 1
        for a in range(size):
            slope[a], previous = previous - slope[a], slope[a]
            if degree < order:
                slope[a] /= areas[degree, a]
                means[degree, a] = lam * slope[a]


@step
def _shrink(spacings: Spacings, signs: States, lam: float, count: int, space: Space) -> None:
    """Add the penalty ``lam * signs' D b`` to the factored problem."""
    _differentiate_penalty(spacings, signs, lam, space)
    order, band, work = len(spacings), space.band, space.work
    slope = work[SPARE]
    for a in range(count):
        for s in range(1, min(order, a) + 1):
            slope[a] -= band[a - s, s] * slope[a - s]
        work[COEF, a] -= lam * slope[a] / band[a, PIVOT]


@step
def _jumps(spacings: Spacings, count: int, resolution: float, space: Space) -> None:
    """Difference the coefficients down to D b, for a y that is known to `resolution`.

    JUMP ends with D b at each break, BOUND with its rounding, and MASS with u's in each piece.
    """
    _, _, areas, band, work, _ = space
    coef, mass, bound = work[JUMP], work[MASS], work[BOUND]
    for a in range(count):
        coef[a] = work[COEF, a]
        error = resolution + 4 * EPS * abs(coef[a])
        bound[a] = error * np.sqrt(mass[a] / band[a, PIVOT])
        mass[a] *= error
    for degree in range(len(spacings) - 1, -1, -1):
        count -= 1
        for a in range(count):
            inverse = 1 / areas[degree, a]
            coef[a] = (coef[a + 1] - coef[a]) * inverse
            bound[a] = (bound[a + 1] + bound[a]) * inverse
            mass[a] = (mass[a + 1] + mass[a]) * areas[degree, a] / 2
    for a in range(count - 1):
        coef[a], bound[a] = coef[a + 1] - coef[a], bound[a + 1] + bound[a]


@step
def _integrate(spacings: Spacings, signs: States, lam: float, space: Space, values: Floats) -> None:
    """Turn weighted residuals into u, where ``D'u`` equals them.

    Plain running sums would multiply rounding by n each time. But each sum has known `means`
    under the B-splines of one degree lower, zeros at lambda = 0, so anything more is drift, and
    taking that away leaves an error that depends only on the length of the nearby pieces.
    """
    piece, basis, areas, _, work, means = space
    drift, breaks = work[SPARE], piece[-1]
    for degree in range(len(spacings) - 1, -1, -1):
        spacing, total = spacings[degree], 0.0
        _clear(drift, breaks + degree + 1)
        for i in range(len(spacing)):
            total -= values[i]
            values[i] = total
            for r in range(degree + 1):
                drift[piece[i] + r] += total * spacing[i] * basis[degree, i, r]
        for a in range(breaks + degree + 1):
            drift[a] = drift[a] / areas[degree, a] - means[degree, a]
        for i in range(len(spacing)):
            value = values[i]
            for r in range(degree + 1):
                value -= drift[piece[i] + r] * basis[degree, i, r]
            values[i] = value * spacing[i]
    dual = 0.0
    for row in range(len(signs)):
        dual = values[row] = lam * signs[row] if signs[row] else dual - values[row]


@kernel
def fit(
    spacings: Spacings, signs: States, y: Floats, weights: Floats, lam: float, resolution: float,
    space: Space, values: Floats,
) -> None:  # fmt: skip
    """Write the best b whose D b has `signs` in `values`, and its `_jumps` in `space`."""
    _build_basis(spacings, signs, space)
    count = space.piece[-1] + len(spacings) + 1
    _factor(spacings, y, weights, count, space)
    if lam > 0:
        _shrink(spacings, signs, lam, count, space)
    _evaluate(spacings, count, space, values)
    _jumps(spacings, count, resolution, space)


@kernel
def dual(spacings: Spacings, signs: States, lam: float, space: Space, values: Floats) -> None:
    """Turn the residuals of the best spline with these signs into u."""
    _build_basis(spacings, signs, space)
    _differentiate_penalty(spacings, signs, lam, space)
    _integrate(spacings, signs, lam, space, values)


@kernel
def aim(
    spacings: Spacings, signs: States, y: Floats, weights: Floats, resolution: float, space: Space,
    targets: Floats, noises: Floats,
) -> float:  # fmt: skip
    """Find D b at the breaks and u elsewhere, at lambda = 0. Return the largest rounding in u."""
    piece, work, worst = space.piece, space.work, 0.0
    fit(spacings, signs, y, weights, 0.0, resolution, space, targets)
    for i in range(len(y)):
        targets[i] = weights[i] * (y[i] - targets[i])
    _integrate(spacings, signs, 0.0, space, targets)
    for row in range(len(signs)):
        if signs[row]:
            targets[row], noises[row] = work[JUMP, piece[row]], work[BOUND, piece[row]]
        else:
            noises[row] = work[MASS, piece[row]]
            worst = max(worst, noises[row])
    return worst
