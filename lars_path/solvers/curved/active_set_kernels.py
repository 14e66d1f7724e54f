"""One elastic net solve on a Gram matrix, by an active-set method.

With signs s fixed on the active set A, the solution satisfies

    (G_AA + lambda diag(ridge)) b_A = q_A - lambda weights s.

The matrix changes with lambda, so no factor of it lasts. But the factor R'R at a nearby
lambda differs from it by a small diagonal, and as a preconditioner it lets conjugate gradients
reach rounding level in a few steps. R is updated as variables come and go.
"""

import numpy as np

from lars_path.runtime.compile import kernel, step, summing_step
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.factors import SMALLEST_PIVOT

_ROUGH_ROUNDS = 2  # Rounds that only look for the active set, and so solve roughly.
_ROUGH = 1e-2
_MAX_ROUNDS = 50
_MAX_GRADIENT_STEPS = 50
FAILED = -1
# The rows of the table, which has a column for each variable of the working set.
TARGETS, NORMS, WEIGHTS, RIDGE, COEFS, SIGNS, CORRELATIONS = range(7)


@summing_step
def _dot(left: Floats, right: Floats, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += left[i] * right[i]
    return total


@summing_step
def _add_multiple(target: Floats, factor: float, source: Floats, count: int) -> None:
    for i in range(count):
        target[i] += factor * source[i]


@summing_step
def _solve_lower(factor: Floats, x: Floats, size: int) -> None:
    """Overwrite x with the solution of R' x = x, four rows of R at a time."""
    for top in range(0, size, 4):
        end = min(top + 4, size)
        for i in range(top, end):
            x[i] /= factor[i, i]
            for j in range(i + 1, end):
                x[j] -= x[i] * factor[i, j]
        if end < size:
            a, b, c, d = factor[top], factor[top + 1], factor[top + 2], factor[top + 3]
            at_a, at_b, at_c, at_d = x[top], x[top + 1], x[top + 2], x[top + 3]
            for k in range(np.uintp(end), np.uintp(size)):
                x[k] -= at_a * a[k] + at_b * b[k] + at_c * c[k] + at_d * d[k]


@summing_step
def _solve_upper(factor: Floats, x: Floats, size: int) -> None:
    """Overwrite x with the solution of R x = x, four rows of R at a time."""
    for top in range((size - 1) // 4 * 4, -1, -4):
        end = min(top + 4, size)
        if end < size:
            a, b, c, d = factor[top], factor[top + 1], factor[top + 2], factor[top + 3]
            at_a, at_b, at_c, at_d = x[top], x[top + 1], x[top + 2], x[top + 3]
            for k in range(np.uintp(end), np.uintp(size)):
                at_a, at_b = at_a - a[k] * x[k], at_b - b[k] * x[k]
                at_c, at_d = at_c - c[k] * x[k], at_d - d[k] * x[k]
            x[top], x[top + 1], x[top + 2], x[top + 3] = at_a, at_b, at_c, at_d
        for i in range(end - 1, top - 1, -1):
            for j in range(i + 1, end):
                x[i] -= factor[i, j] * x[j]
            x[i] /= factor[i, i]


@step
def _append(factor: Floats, size: int, column: Floats, diagonal: float) -> bool:
    """Border R'R with `column` and `diagonal`; False if the result is nearly singular."""
    _solve_lower(factor, column, size)
    pivot = diagonal - _dot(column, column, size)
    for i in range(size):
        factor[i, size] = column[i]
    factor[size, size] = np.sqrt(abs(pivot))
    return pivot > SMALLEST_PIVOT * diagonal


@step
def _delete(factor: Floats, size: int, position: int) -> None:
    """Remove a column of R, and restore the triangle by Givens rotations."""
    for i in range(size):
        row = factor[i, max(position, i - 1) : size]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(position, size - 1):
        upper, lower = factor[i, i : size - 1], factor[i + 1, i : size - 1]
        radius = np.hypot(upper[0], lower[0])
        cosine, sine = upper[0] / radius, lower[0] / radius
        for j in range(len(upper)):
            above, below = upper[j], lower[j]
            upper[j], lower[j] = cosine * above + sine * below, cosine * below - sine * above


@step
def _conjugate_gradients(factor: Floats, size: int, work: Floats, reduction: float) -> int:
    """Solve ``(R'R + diag(drift)) move = residual``, and return the number of steps.

    The rows of `work` are named below. R'R times the search direction follows from the same
    recurrence as the direction does, so the Gram matrix is never read.
    """
    residual, drift, tolerance, move = work[0], work[1], work[2], work[3]
    solved, search, image = work[4], work[5], work[6]
    for i in range(size):
        move[i] = search[i] = image[i] = 0.0
    previous, target = np.inf, -1.0
    for steps in range(_MAX_GRADIENT_STEPS):
        worst = 0.0
        for i in range(size):
            worst = max(worst, abs(residual[i]) / tolerance[i])
            solved[i] = residual[i]
        if steps == 0:
            target = max(0.25, reduction * worst)
        if worst <= target:
            return steps
        _solve_lower(factor, solved, size)
        current = _dot(solved, solved, size)
        _solve_upper(factor, solved, size)
        momentum, curvature = current / previous, 0.0
        for i in range(size):
            search[i] = solved[i] + momentum * search[i]
            image[i] = residual[i] + momentum * image[i]
            solved[i] = image[i] + drift[i] * search[i]
            curvature += search[i] * solved[i]
        _add_multiple(move, current / curvature, search, size)
        _add_multiple(residual, -current / curvature, solved, size)
        previous = current
    return _MAX_GRADIENT_STEPS


@step
def _advance(
    factor: Floats, active: Indices, size: int, coefs: Floats, signs: Floats, work: Floats
) -> int:
    """Follow the move until a coefficient reaches zero, drop that, and return the new size."""
    residual, move, before = work[0], work[3], work[7]
    length = 1.0
    for i in range(size):
        if signs[active[i]] * move[i] < 0:
            length = min(length, abs(coefs[active[i]] / move[i]))
    for i in range(size - 1, -1, -1):
        j = active[i]
        residual[i] += (1 - length) * (before[i] - residual[i])
        if signs[j] * move[i] < 0 and abs(coefs[j] / move[i]) <= length:
            coefs[j] = signs[j] = 0.0
            _delete(factor, size, i)
            size -= 1
            for later in range(i, size):
                active[later] = active[later + 1]
                for row in range(3):
                    work[row, later] = work[row, later + 1]
        else:
            coefs[j] += length * move[i]
    return size


@step
def _correlate(gram: Floats, active: Indices, size: int, table: Floats, count: int) -> None:
    """Refresh ``q - G b``, four rows of G at a time."""
    targets, coefs, correlations = table[TARGETS], table[COEFS], table[CORRELATIONS]
    for j in range(count):
        correlations[j] = targets[j]
    for i in range(0, size - 3, 4):
        a, b, c, d = active[i], active[i + 1], active[i + 2], active[i + 3]
        at_a, at_b, at_c, at_d = coefs[a], coefs[b], coefs[c], coefs[d]
        row_a, row_b, row_c, row_d = gram[a], gram[b], gram[c], gram[d]
        for j in range(count):
            correlations[j] -= at_a * row_a[j] + at_b * row_b[j] + at_c * row_c[j] + at_d * row_d[j]
    for i in range(size - size % 4, size):
        _add_multiple(correlations, -coefs[active[i]], gram[active[i]], count)


@step
def _rounding_error(table: Floats, count: int) -> float:
    """The error in ``q - G b``, for a column of unit norm."""
    targets, norms, coefs = table[TARGETS], table[NORMS], table[COEFS]
    largest = total = 0.0
    for j in range(count):
        largest = max(largest, abs(targets[j]) / norms[j])
        total += abs(coefs[j]) * norms[j]
    return 4 * EPS * (largest + total)


@kernel
def settle(
    gram: Floats,
    table: Floats,
    count: int,
    factor: Floats,
    active: Indices,
    size: int,
    lam: float,
    factored_at: float,
    positive: bool,
    is_fresh: bool,
    work: Floats,
) -> tuple[int, int]:
    """Move the first `count` variables of `table` to the solution at `lam`.

    `is_fresh` says that the correlations of the active variables are already right.
    Returns the size of the active set, or FAILED, and the conjugate gradient steps taken.
    """
    norms, weights, ridge = table[NORMS], table[WEIGHTS], table[RIDGE]
    coefs, signs, correlations = table[COEFS], table[SIGNS], table[CORRELATIONS]
    residual, drift, tolerance, before = work[0], work[1], work[2], work[7]
    steps = 0
    for round_ in range(_MAX_ROUNDS):
        if round_ or not is_fresh:
            _correlate(gram, active, size, table, count)
        # Terms of one sign pile up more error than is usual, which only further rounds reveal.
        noise = _rounding_error(table, count) * max(1.0, round_ - 3.0)
        # The first round admits nobody: the old solution overstates who wants to enter.
        for j in range(count if round_ else 0):
            pull = correlations[j] if positive else abs(correlations[j])
            if signs[j] == 0 and pull > lam * weights[j] + noise * norms[j]:
                for i in range(size):
                    before[i] = gram[j, active[i]]
                if not _append(factor, size, before, gram[j, j] + factored_at * ridge[j]):
                    return FAILED, steps
                active[size], signs[j] = j, np.sign(correlations[j])
                size += 1
        settled = round_ > 0
        for i in range(size):
            j = active[i]
            residual[i] = correlations[j] - lam * (weights[j] * signs[j] + ridge[j] * coefs[j])
            drift[i], tolerance[i] = (lam - factored_at) * ridge[j], noise * norms[j]
            settled &= abs(residual[i]) <= tolerance[i]
        if settled:
            return size, steps
        previous = size + 1
        while size < previous:
            previous = size
            for i in range(size):
                before[i] = residual[i]
            reduction = _ROUGH if round_ < _ROUGH_ROUNDS else 0.0
            steps += _conjugate_gradients(factor, size, work, reduction)
            size = _advance(factor, active, size, coefs, signs, work)
    return FAILED, steps
