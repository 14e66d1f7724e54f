"""One elastic net solve on a Gram matrix, by an active-set method.

With signs s fixed on the active set A, the solution satisfies

    (G_AA + lambda diag(ridge)) b_A = q_A - lambda weights s.

The matrix changes with lambda, so no factor of it lasts. But the factor R'R at a nearby
lambda differs from it by a small diagonal, and as a preconditioner it lets conjugate gradients
reach rounding level in a few steps. R is updated as variables come and go.
"""

from typing import Any

import numpy as np

from lars_path.runtime.compile import inlined, lean_kernel, step, summing_step
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.quadratic.sweep_kernels import inner, subtract

_ROUGH_ROUNDS = 6  # For so long, a round that admits variables solves only roughly.
_ROUGH = 1e-2
_MAX_ROUNDS = 50
_MAX_GRADIENT_STEPS = 50
BATCH = 16  # Variables that enter or leave in one pass over R.
_SPARE = 8  # The first row of `work` that holds a batch. Those before it serve the solves.
WORK_ROWS = _SPARE + BATCH + 1
FAILED = -1
# The rows of the table, which has a column for each variable of the working set.
TARGETS, NORMS, WEIGHTS, RIDGE, COEFS, SIGNS, CORRELATIONS = range(7)


@summing_step
def _solve_lower(factor: Floats, rights: Floats, size: int) -> None:
    """Overwrite each row x of `rights` with the solution of R' x = x. R is read once for all."""
    for top in range(0, size, 4):
        end = min(top + 4, size)
        for which in range(len(rights)):
            x = rights[which]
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
def _append(factor: Floats, size: int, columns: Floats, smallest_pivot: float) -> bool:
    """Border R'R with the rows of `columns`; False if the result is nearly singular."""
    _solve_lower(factor, columns, size)
    for k in range(len(columns)):
        column, end = columns[k], size + k
        for i in range(size, end):
            above = columns[i - size]
            column[i] = (column[i] - inner(above[:i], column)) / above[i]
        pivot = column[end] - inner(column[:end], column)
        if not pivot > smallest_pivot * column[end]:
            return False
        column[end] = np.sqrt(pivot)
    for i in range(size + len(columns)):
        for k in range(max(i - size, 0), len(columns)):
            factor[i, size + k] = columns[k, i]
    return True


@step
def _close_gaps(target: Any, source: Any, start: int, size: int, gaps: Indices) -> None:
    """Copy source[start:size] but for the `gaps`, each entry moving left past those before it."""
    for passed in range(len(gaps) + 1):
        first = max(start, gaps[passed - 1] + 1) if passed else start
        end = gaps[passed] if passed < len(gaps) else size
        for j in range(np.uintp(first), np.uintp(max(first, end))):
            target[j - np.uintp(passed)] = source[j]


@summing_step
def _rotate_into(row: Floats, spilled: Floats, start: int, size: int) -> None:
    """The Givens rotation of both that makes spilled[start] zero."""
    radius = np.hypot(row[start], spilled[start])
    cosine, sine = row[start] / radius, spilled[start] / radius
    for j in range(np.uintp(start), np.uintp(size)):
        kept, spill = row[j], spilled[j]
        row[j], spilled[j] = cosine * kept + sine * spill, cosine * spill - sine * kept


@step
def _delete(factor: Floats, size: int, gaps: Indices, spilled: Floats) -> None:
    """Remove the columns `gaps` of R in one pass. Their rows are rotated into the later rows."""
    passed, line = 0, spilled[len(gaps)]
    for i in range(size):
        if passed < len(gaps) and i == gaps[passed]:
            _close_gaps(spilled[passed], factor[i], i, size, gaps)
            passed += 1
            continue
        start, row = max(i - passed, gaps[0]), factor[i - passed]
        # By way of `line`, since a copy that overlaps itself is not vectorised.
        _close_gaps(line, factor[i], max(i, gaps[0]), size, gaps)
        for j in range(np.uintp(start), np.uintp(size - len(gaps))):
            row[j] = line[j]
        for k in range(passed):
            _rotate_into(row, spilled[k], start, size - len(gaps))


@lean_kernel
def conjugate_gradients(factor: Floats, size: int, work: Floats, reduction: float) -> int:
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
        _solve_lower(factor, work[4:5], size)
        current = inner(solved[:size], solved)
        _solve_upper(factor, solved, size)
        momentum, curvature = current / previous, 0.0
        for i in range(size):
            search[i] = solved[i] + momentum * search[i]
            image[i] = residual[i] + momentum * image[i]
            solved[i] = image[i] + drift[i] * search[i]
            curvature += search[i] * solved[i]
        subtract(move[:size], -current / curvature, search)
        subtract(residual[:size], current / curvature, solved)
        previous = current
    return _MAX_GRADIENT_STEPS


@inlined
def _advance(gram: Floats, table: Floats, active: Indices, size: int, work: Floats) -> None:
    """Follow the move while the objective falls. A coefficient that reaches zero stays there.

    That bends the way, but the objective is quadratic along each straight piece, and one row of
    G gives the next piece. So one solve can drop many variables, and still never climbs.
    """
    coefs, signs = table[COEFS], table[SIGNS]
    residual, move, image = work[0], work[3], work[7]
    for i in range(size):  # `image` was the residual before the move, and becomes H move.
        residual[i], image[i] = image[i], image[i] - residual[i]
    length = 1.0
    while length > 0:
        blocker = -1
        for i in range(size):
            j = active[i]
            if signs[j] * move[i] < 0 and abs(coefs[j]) <= length * abs(move[i]):
                length, blocker = abs(coefs[j] / move[i]), i
        subtract(residual[:size], length, image)
        for i in range(size):
            coefs[active[i]] += length * move[i]
        if blocker < 0:
            return
        for k in range(size):
            j = active[k]
            if k == blocker or (signs[j] * move[k] < 0 and signs[j] * coefs[j] <= 0):
                for i in range(size):
                    image[i] -= move[k] * gram[j, active[i]]
                coefs[j] = signs[j] = move[k] = 0.0
        curvature = inner(move[:size], image)
        length = min(inner(move[:size], residual) / curvature, 1.0) if curvature > 0 else 0.0


@inlined
def _drop(
    factor: Floats, signs: Floats, active: Indices, size: int, work: Floats, batch: Indices
) -> int:
    """Take the variables that have lost their sign out of the active set, and return its size."""
    count = 0
    for i in range(size - 1, -1, -1):
        if signs[active[i]] == 0:
            count += 1
            batch[BATCH - count] = i
        if count == BATCH or (count and i == 0):
            gaps = batch[BATCH - count :]
            _delete(factor, size, gaps, work[_SPARE:])
            for row in range(3):
                _close_gaps(work[row], work[row], gaps[0], size, gaps)
            _close_gaps(active, active, gaps[0], size, gaps)
            size, count = size - count, 0
    return size


@inlined
def _admit(
    gram: Floats, ridge: Floats, factor: Floats, active: Indices, size: int, new_size: int,
    factored_at: float, smallest_pivot: float, columns: Floats,
) -> bool:  # fmt: skip
    """Extend the factor to the first `new_size` of `active`; False if it is nearly singular."""
    for first in range(size, new_size, BATCH):
        count = min(BATCH, new_size - first)
        for k in range(count):
            j = active[first + k]
            for i in range(first + k + 1):
                columns[k, i] = gram[j, active[i]]
            columns[k, first + k] += factored_at * ridge[j]
        if not _append(factor, first, columns[:count], smallest_pivot):
            return False
    return True


@inlined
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
        subtract(correlations[:count], coefs[active[i]], gram[active[i]])


@inlined
def _rounding_error(table: Floats, count: int) -> float:
    """The error in ``q - G b``, for a column of unit norm."""
    targets, norms, coefs = table[TARGETS], table[NORMS], table[COEFS]
    largest = total = 0.0
    for j in range(count):
        largest = max(largest, abs(targets[j]) / norms[j])
        total += abs(coefs[j]) * norms[j]
    return 4 * EPS * (largest + total)


@lean_kernel
def gather(gram: Floats, active: Indices, out: Floats) -> None:
    """Fill the upper triangle of `out` with that of G_AA."""
    for i in range(len(active)):
        for k in range(i, len(active)):
            out[i, k] = gram[active[i], active[k]]


@lean_kernel
def settle(
    gram: Floats, table: Floats, count: int, factor: Floats, active: Indices, size: int, lam: float,
    factored_at: float, smallest_pivot: float, positive: bool, is_fresh: bool, work: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Move the first `count` variables of `table` to the solution at `lam`.

    `active` has room for a batch at its end. `is_fresh` says that the correlations of the active
    variables are already right. Returns the size of the active set, or FAILED if a pivot is below
    the share `smallest_pivot` of its diagonal entry, and the conjugate gradient steps taken.
    """
    norms, weights, ridge = table[NORMS], table[WEIGHTS], table[RIDGE]
    coefs, signs, correlations = table[COEFS], table[SIGNS], table[CORRELATIONS]
    residual, drift, tolerance, before = work[0], work[1], work[2], work[7]
    spare, batch = work[_SPARE:], active[len(active) - BATCH :]
    steps = exact_rounds = 0
    for round_ in range(_MAX_ROUNDS):
        if round_ or not is_fresh:
            _correlate(gram, active, size, table, count)
        # Terms of one sign pile up more error than is usual, which only further rounds reveal.
        noise = _rounding_error(table, count) * max(1.0, exact_rounds - 1.0)
        # The first round admits nobody: the old solution overstates the violators.
        old = size
        for j in range(count if round_ else 0):
            magnitude = correlations[j] if positive else abs(correlations[j])
            if signs[j] == 0 and magnitude > lam * weights[j] + noise * norms[j]:
                active[size], signs[j] = j, np.sign(correlations[j])
                size += 1
        if not _admit(gram, ridge, factor, active, old, size, factored_at, smallest_pivot, spare):
            return FAILED, steps
        settled = round_ > 0
        for i in range(size):
            j = active[i]
            residual[i] = correlations[j] - lam * (weights[j] * signs[j] + ridge[j] * coefs[j])
            drift[i], tolerance[i] = (lam - factored_at) * ridge[j], noise * norms[j]
            settled &= abs(residual[i]) <= tolerance[i]
        if settled:
            return size, steps
        is_rough = round_ == 0 or (size > old and round_ < _ROUGH_ROUNDS)
        exact_rounds += not is_rough
        previous = size + 1
        while size < previous:
            previous = size
            for i in range(size):
                before[i] = residual[i]
            steps += conjugate_gradients(factor, size, work, _ROUGH if is_rough else 0.0)
            _advance(gram, table, active, size, work)
            size = _drop(factor, signs, active, size, work, batch)
    return FAILED, steps
