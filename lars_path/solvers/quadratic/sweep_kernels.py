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

from lars_path.runtime.compile import fused_step, lean_kernel, step, summing_step
from lars_path.runtime.types import EPS, Floats, Indices

# Column j is ``values[starts[j] : starts[j + 1]]``, and `places` gives the rows of a sparse one.
Columns = tuple[Floats, NDArray[Any], Floats, bool]  # values, starts, U, whether they are H's
Places = NDArray[Any] | None  # Numba compiles only the branch that is needed.
# The layout has a row for each group, and the other two arrays an entry for each of their columns.
Groups = tuple[Indices, Floats, Floats, Floats]  # layout, curvatures, sqrt(diag(H)), all the axes
FIRST, SIZE, FIRST_AXIS, IS_ONE_SIDED = range(4)  # The fields of the layout.
# At one lambda: each group's limit, which is infinite if it is to be passed over, and ridge term.
Terms = tuple[Floats, Floats, Floats]  # limits, ridge, c
# Room for the last sweeps' states and changes, for their system, and for a trial and a group.
Room = tuple[Floats, Floats, Floats, Floats]
_UNMIXED = 8  # Sweeps on H itself are so cheap that mixing pays only after so many.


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
    size = len(b)
    new, partial = work[0, :size], work[1, :size]
    for i in range(size):
        axis = axes[i * size :]
        partial[i] = inner(new, axis) + curvatures[i] * inner(b, axis)
    length = _group_length(partial, curvatures, limit, np.sqrt(inner(b, b))) if limit else 1.0
    for i in range(size):
        new[i] = 0.0
    for i in range(size if length > 0 else 0):
        subtract(new, -length * partial[i] / (length * curvatures[i] + limit), axes[i * size :])


@step
def _sweep(
    columns: Columns, places: Places, groups: Groups, terms: Terms, state: Floats, work: Floats
) -> float:
    """Minimise over each group in turn, and return the longest move, in the metric of H.

    `state` is the groups' coefficients followed by the residual.
    """
    (layout, curvatures, scales, axes), (limits, ridge, correlations) = groups, terms
    residual, new = state[len(scales) :], work[0]
    longest, end = 0.0, 0
    for g in range(len(layout)):
        j, size, k = layout[g, FIRST], layout[g, SIZE], end
        end += size
        if limits[g] == np.inf:
            continue
        for i in range(size):
            new[i] = correlations[k + i] + _correlate(columns, places, j + i, residual)
        if size == 1:
            partial = new[0] + curvatures[k] * state[k]
            excess = (partial if layout[g, IS_ONE_SIDED] else abs(partial)) - limits[g]
            new[0] = (
                np.copysign(excess, partial) / (curvatures[k] + ridge[g]) if excess > 0 else 0.0
            )
        else:
            own = axes[layout[g, FIRST_AXIS] :]
            _minimise_group(curvatures[k:end], own, state[k:end], limits[g], work)
        for i in range(size):
            change = new[i] - state[k + i]
            if change != 0:
                _move(columns, places, j + i, change, residual)
                longest = max(longest, change * change * (scales[k + i] * scales[k + i] + ridge[g]))
                state[k + i] = new[i]
    return np.sqrt(longest)


@step
def _is_no_worse(
    columns: Columns, layout: Indices, terms: Terms, trial: Floats, state: Floats
) -> bool:
    """Whether the objective is as low at `trial` as at `state`, but for rounding."""
    (limits, ridge, correlations), is_gram = terms, columns[3]
    new, old = trial[len(correlations) :], state[len(correlations) :]
    size = rise = 0.0
    if not is_gram:  # U'd counts negatively, and ends the residual.
        size, first = 0.5 * inner(old, old), len(old) - columns[2].shape[1]
        rise = 0.5 * inner(new, new) - size
        for f in range(first, len(old)):
            rise -= new[f] * new[f] - old[f] * old[f]
    k = 0
    for g in range(len(layout)):
        if layout[g, IS_ONE_SIDED] and trial[k] < 0:
            return False
        before = after = 0.0
        for j in range(layout[g, FIRST], layout[g, FIRST] + layout[g, SIZE]):
            slope = correlations[k] + ((new[j] + old[j]) / 2 if is_gram else 0.0)
            rise -= slope * (trial[k] - state[k])
            before, after, k = before + state[k] * state[k], after + trial[k] * trial[k], k + 1
        if limits[g] < np.inf:
            penalty = limits[g] * np.sqrt(before) + 0.5 * ridge[g] * before
            rise += limits[g] * np.sqrt(after) + 0.5 * ridge[g] * after - penalty
            size += penalty
    return rise <= 64 * EPS * size


@step
def _mix(
    states: Floats, products: Floats, count: int, system: Floats, last: Floats, trial: Floats
) -> None:
    """Combine the states, with weights that sum to one and minimise ``w' products w``.

    `trial` starts as the `last` of them. The weights come from a damped elimination.
    """
    weights, total = system[len(products)], 0.0
    for i in range(count):
        weights[i] = 1.0
        for j in range(count):
            system[i, j] = products[i, j] * (1 + 1e-11 * (i == j))
    for i in range(count):
        for j in range(i + 1, count):
            ratio = system[j, i] / system[i, i]
            subtract(system[j], ratio, system[i])
            weights[j] -= ratio * weights[i]
    for i in range(count - 1, -1, -1):
        for j in range(i + 1, count):
            weights[i] -= system[i, j] * weights[j]
        weights[i] /= system[i, i]
        total += weights[i]
    for old in range(count):
        earlier, weight = states[old], weights[old] / total
        for i in range(len(trial)):
            trial[i] += weight * (earlier[i] - last[i])


@lean_kernel
def descend(
    columns: Columns, places: Places, groups: Groups, all_terms: Terms, all_states: Floats,
    most: int, reduction: float, enough: float, room: Room,
) -> int:  # fmt: skip
    """Sweep each row of `all_states` until its moves are short, and count all the sweeps.

    The last few sweeps are mixed, and the mixture is taken if it lowers the objective.
    """
    states, changes, squares, work = room
    scales, memory, products, trial = groups[2], len(changes), squares[0, : len(changes)], work[0]
    total = 0
    for row in range(len(all_states)):
        state, terms = all_states[row], (all_terms[0][row], all_terms[1][row], all_terms[2][row])
        stored, short = 0, enough
        for sweep in range(most):
            slot, count = stored % memory, min(stored + 1, memory)
            change, total = changes[slot], total + 1
            for i in range(len(change)):
                change[i] = state[i]
            move = _sweep(columns, places, groups, terms, state, work)
            short = max(short, reduction * move)
            if not move > short or sweep == most - 1:
                break
            if columns[3] and sweep < _UNMIXED:
                continue
            for i in range(len(change)):
                change[i] = (state[i] - change[i]) * scales[i]
            for i in range(len(state)):
                states[slot, i] = trial[i] = state[i]
            for old in range(count):
                products[slot, old] = products[old, slot] = inner(change, changes[old])
            _mix(states, products, count, squares[1], state, trial)
            stored += 1
            if _is_no_worse(columns, groups[0], terms, trial, state):
                for i in range(len(state)):
                    state[i] = trial[i]
            elif stored > memory // 2:
                stored = 0
    return total
