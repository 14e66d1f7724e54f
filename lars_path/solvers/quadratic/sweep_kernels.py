"""Coordinate descent, a column or a group at a time, with Anderson acceleration.

From coefficients b, where minus the gradient is c, it finds the step d that minimises

    -c'd + 0.5 d'H d + P(b + d),        H = A'A - U U'.

The *residual* is -A d followed by U'd, so that a variable costs only the entries of its column.
U has few columns, and lets a sparse A stay uncentred. Where H is given itself, in place of A, the
residual is -H d.

Along the principal axes of its block of H, a group's own minimisation is a search for one number
(Yang and Hastie 2024, the method of adelie). A sweep is a fixed-point map, and Anderson's (1965)
method mixes the last few of its results.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lars_path.runtime.compile import fused_step, kernel, step, summing_step
from lars_path.runtime.types import EPS, Floats, Indices, Mask

# Column j is ``values[starts[j] : starts[j + 1]]``, and `places` gives the rows of a sparse one.
Columns = tuple[Floats, NDArray[Any], Floats, bool]  # values, starts, U, whether they are H's
Places = NDArray[Any] | None  # Numba compiles only the branch that is needed.
# The layout and the terms have a row for each group, and the table a column for each variable.
Groups = tuple[Indices, Floats, Floats, Floats]  # layout, terms, table, axes
FIRST, SIZE, FIRST_AXIS, END_AXIS = range(4)  # The layout: where its columns and its axes are.
WEIGHT, RIDGE, FIXED_RIDGE, IS_ONE_SIDED = range(4)  # The terms.
CURVATURE, SCALE, CORRELATION = range(3)  # The table: H along an axis, sqrt(diag(H)), and c.
# The most sweeps, and two moves that end them: a share of the first one, and a length.
Limits = tuple[int, float, float]


@summing_step
def inner(left: Floats, right: Floats) -> float:
    """Return left'right."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@summing_step
def subtract(target: Floats, factor: float, source: Floats) -> None:
    """Take ``factor * source`` from `target`."""
    for i in range(len(target)):
        target[i] -= factor * source[i]


@fused_step
def _correlate(columns: Columns, places: Places, j: int, residual: Floats) -> float:
    """Return entry j of -H d."""
    values, starts, low_rank, is_gram = columns
    first, end, total = np.uintp(starts[j]), np.uintp(starts[j + 1]), 0.0
    if places is None:
        total = residual[j] if is_gram else inner(values[first:end], residual)
    else:
        for entry in range(first, end):
            total += values[entry] * residual[places[entry]]
    for f in range(np.uintp(low_rank.shape[1])):
        total += low_rank[j, f] * residual[np.uintp(len(residual) - low_rank.shape[1]) + f]
    return float(total)


@fused_step
def _move(columns: Columns, places: Places, j: int, change: float, residual: Floats) -> None:
    """Update the residual for a change in coefficient j."""
    values, starts, low_rank, _ = columns
    first, end = np.uintp(starts[j]), np.uintp(starts[j + 1])
    if places is None:
        subtract(residual[: end - first], change, values[first:end])
    else:
        for entry in range(first, end):
            residual[places[entry]] -= change * values[entry]
    for f in range(np.uintp(low_rank.shape[1])):
        residual[np.uintp(len(residual) - low_rank.shape[1]) + f] += change * low_rank[j, f]


@step
def _group_length(partial: Floats, curvatures: Floats, limit: float, guess: float) -> float:
    """The norm t of the minimiser of ``0.5 b' diag(curvatures) b - partial' b + limit |b|``.

    The minimiser is ``t partial / (t curvatures + limit)``, so t makes the norm of
    ``partial / (t curvatures + limit)`` one. The reciprocal of that norm is concave and nearly
    linear in t, which suits Newton's method.
    """
    if inner(partial, partial) <= limit * limit:
        return 0.0
    length = guess
    for _ in range(100):
        total = slope = 0.0
        for i in range(len(partial)):
            inverse = 1 / (length * curvatures[i] + limit)
            term = (partial[i] * inverse) ** 2
            total += term
            slope += term * curvatures[i] * inverse
        excess = np.sqrt(total) - 1
        length = max(length + excess * total / slope, 0.0)
        if abs(excess) < 1e-9:  # The step just taken has squared this error.
            break
    return length


@step
def _minimise_group(
    curvatures: Floats, axes: Floats, b: Floats, limit: float, work: Floats
) -> None:
    """Turn a group's correlations, in ``work[0]``, into its minimiser."""
    size, rank = len(b), len(axes) // len(b)
    new, partial = work[0, :size], work[1, :rank]
    for i in range(rank):
        axis = axes[i * size : (i + 1) * size]
        partial[i] = inner(new, axis) + curvatures[i] * inner(b, axis)
    length = _group_length(partial, curvatures, limit, np.sqrt(inner(b, b))) if limit else 1.0
    for i in range(size):
        new[i] = 0.0
    for i in range(rank if length > 0 else 0):
        subtract(new, -length * partial[i] / (length * curvatures[i] + limit), axes[i * size :])


@step
def _sweep(columns: Columns, places: Places, groups: Groups, state: Floats, work: Floats) -> float:
    """Minimise over each group in turn, and return the longest move, in the metric of H.

    `state` is the groups' coefficients followed by the residual.
    """
    layout, terms, table, axes = groups
    residual, new = state[table.shape[1] :], work[0]
    longest, k = 0.0, 0
    for g in range(len(layout)):
        j, size, limit, ridge = layout[g, FIRST], layout[g, SIZE], terms[g, WEIGHT], terms[g, RIDGE]
        for i in range(size):
            new[i] = table[CORRELATION, k + i] + _correlate(columns, places, j + i, residual)
        if size == 1:
            partial, curvature = (
                new[0] + table[CURVATURE, k] * state[k],
                table[CURVATURE, k] + ridge,
            )
            excess = (partial if terms[g, IS_ONE_SIDED] else abs(partial)) - limit
            new[0] = np.copysign(excess, partial) / curvature if excess > 0 else 0.0
        else:
            own = axes[layout[g, FIRST_AXIS] : layout[g, END_AXIS]]
            _minimise_group(table[CURVATURE, k:], own, state[k : k + size], limit, work)
        for i in range(size):
            change = new[i] - state[k + i]
            if change != 0:
                _move(columns, places, j + i, change, residual)
                longest = max(longest, change * change * (table[SCALE, k + i] ** 2 + ridge))
                state[k + i] = new[i]
        k += size
    return float(np.sqrt(longest))


@step
def _is_no_worse(columns: Columns, groups: Groups, trial: Floats, state: Floats) -> bool:
    """Whether the objective is as low at `trial` as at `state`, but for rounding."""
    (layout, terms, table, _), is_gram = groups, columns[3]
    new, old = trial[table.shape[1] :], state[table.shape[1] :]
    size = rise = 0.0
    if not is_gram:  # U'd counts negatively, and ends the residual.
        size, first = 0.5 * inner(old, old), len(old) - columns[2].shape[1]
        rise = 0.5 * inner(new, new) - size - inner(new[first:], new[first:])
        rise += inner(old[first:], old[first:])
    k = 0
    for g in range(len(layout)):
        if terms[g, IS_ONE_SIDED] and trial[k] < 0:
            return False
        before = after = 0.0
        for j in range(layout[g, FIRST], layout[g, FIRST] + layout[g, SIZE]):
            slope = table[CORRELATION, k] + ((new[j] + old[j]) / 2 if is_gram else 0.0)
            rise -= slope * (trial[k] - state[k])
            before, after, k = before + state[k] ** 2, after + trial[k] ** 2, k + 1
        penalty = terms[g, WEIGHT] * np.sqrt(before) + 0.5 * terms[g, RIDGE] * before
        rise += terms[g, WEIGHT] * np.sqrt(after) + 0.5 * terms[g, RIDGE] * after - penalty
        size += penalty
    return bool(rise <= 64 * EPS * size)


@kernel
def _mixing_weights(products: Floats, count: int, weights: Floats) -> None:
    """Weights that sum to one and minimise ``w' products w``, by a damped elimination."""
    system = np.empty((count, count))
    for i in range(count):
        weights[i] = 1.0
        for j in range(count):
            system[i, j] = products[i, j]
        system[i, i] *= 1 + 1e-11
    for i in range(count):
        for j in range(i + 1, count):
            ratio = system[j, i] / system[i, i]
            subtract(system[j], ratio, system[i])
            weights[j] -= ratio * weights[i]
    total = 0.0
    for i in range(count - 1, -1, -1):
        weights[i] = (weights[i] - inner(system[i, i + 1 :], weights[i + 1 :])) / system[i, i]
        total += weights[i]
    for i in range(count):
        weights[i] /= total


@kernel
def _descend(
    columns: Columns, places: Places, groups: Groups, state: Floats, limits: Limits, memory: int
) -> int:
    """Sweep until the moves are short, and return the number of sweeps.

    The last `memory` sweeps are mixed, and the mixture is taken if it lowers the objective.
    """
    (most, reduction, enough), scales, count = limits, groups[2][SCALE], groups[2].shape[1]
    results, changes = np.empty((memory, len(state))), np.empty((memory, count))
    products, weights = np.empty((memory, memory)), np.empty(memory)
    trial, work, stored = np.empty(len(state)), np.empty((2, count)), 0
    for sweeps in range(1, most + 1):
        slot, n_mixed = stored % memory, min(stored + 1, memory)
        result, change = results[slot], changes[slot]
        for i in range(count):
            change[i] = state[i]
        move = _sweep(columns, places, groups, state, work)
        enough = max(enough, reduction * move)
        if not move > enough or sweeps == most:
            break
        for i in range(count):
            change[i] = (state[i] - change[i]) * scales[i]
        for i in range(len(state)):
            result[i] = trial[i] = state[i]
        for old in range(n_mixed):
            products[slot, old] = products[old, slot] = inner(change, changes[old])
        _mixing_weights(products, n_mixed, weights)
        for old in range(n_mixed):
            earlier, weight = results[old], weights[old]
            for i in range(len(state)):
                trial[i] += weight * (earlier[i] - result[i])
        stored += 1
        if _is_no_worse(columns, groups, trial, state):
            for i in range(len(state)):
                state[i] = trial[i]
        elif stored > memory // 2:
            stored = 0
    return sweeps


@step
def _select(groups: Groups, visits: Mask, lam: float, own: Groups, index: Indices) -> None:
    """Copy the visited groups side by side, with their terms at `lam`, and list their variables."""
    layout, terms, table, _ = groups
    h, k = 0, 0
    for g in range(len(layout)):
        if visits[g]:
            for field in range(4):
                own[0][h, field], own[1][h, field] = layout[g, field], terms[g, field]
            own[1][h, WEIGHT] = lam * terms[g, WEIGHT]
            own[1][h, RIDGE] = lam * terms[g, RIDGE] + terms[g, FIXED_RIDGE]
            for j in range(layout[g, FIRST], layout[g, FIRST] + layout[g, SIZE]):
                own[2][CURVATURE, k], own[2][SCALE, k] = table[CURVATURE, j], table[SCALE, j]
                index[k], k = j, k + 1
            h += 1


@kernel
def descend_rows(
    columns: Columns, places: Places, groups: Groups, lambdas: Floats, visits: Mask, coefs: Floats,
    correlations: Floats, residuals: Floats, limits: Limits, memory: int,
) -> int:  # fmt: skip
    """Descend for each row of the arrays, on the groups that it `visits`. Count all the sweeps."""
    (layout, _, _, axes), height, sweeps = groups, residuals.shape[1], 0
    for row in range(len(lambdas)):
        n_groups, count = 0, 0
        for g in range(len(layout)):
            n_groups, count = n_groups + visits[row, g], count + visits[row, g] * layout[g, SIZE]
        own = np.empty((n_groups, 4), np.intp), np.empty((n_groups, 4)), np.empty((3, count)), axes
        index, state = np.empty(count, np.intp), np.empty(count + height)
        _select(groups, visits[row], lambdas[row], own, index)
        for k in range(count):
            state[k], own[2][CORRELATION, k] = coefs[row, index[k]], correlations[row, index[k]]
        for i in range(height):
            state[count + i] = residuals[row, i]
        sweeps += _descend(columns, places, own, state, limits, memory)
        for k in range(count):
            coefs[row, index[k]] = state[k]
        for i in range(height):
            residuals[row, i] = state[count + i]
    return sweeps
