"""Coordinate descent, a column or a group at a time, with Anderson acceleration.

Each group's columns have been rotated to be orthogonal, which leaves its penalty unchanged and
makes its own minimisation a search for one number (Yang and Hastie 2024, the method of adelie).
A sweep is a fixed-point map, and Anderson's (1965) method mixes the last few of its results.

Column j is ``values[starts[j] : starts[j + 1]]``. If `places` gives the rows of those values, they
are an uncentred sparse V, and Z = V - u m' for the intercept's unit column u. A residual is then
held as a vector followed by one number, and stands for ``vector + number * u``.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lars_path.runtime.compile import fused_step, kernel, step, summing_step
from lars_path.runtime.types import EPS, Floats, Indices

Columns = tuple[Floats, NDArray[Any], Floats]  # values, starts, m
Places = NDArray[Any] | None  # Numba compiles only the branch that is needed.
# What a sweep needs of the groups that it visits. `bounds` has each one's first column and size,
# `terms` its limit, ridge term and tolerance, and `curvatures` its columns' squared norms.
Listed = tuple[Indices, Floats, Floats, bool]  # bounds, terms, curvatures, positive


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
    """Return z_j'r."""
    values, starts, means = columns
    first, end = np.uintp(starts[j]), np.uintp(starts[j + 1])
    if places is None:
        return inner(values[first:end], residual)
    total = means[j] * residual[-1]
    for entry in range(first, end):
        total += values[entry] * residual[places[entry]]
    return float(total)


@fused_step
def _take_off(columns: Columns, places: Places, j: int, factor: float, residual: Floats) -> None:
    """Subtract ``factor * z_j`` from the residual."""
    values, starts, means = columns
    first, end = np.uintp(starts[j]), np.uintp(starts[j + 1])
    if places is None:
        subtract(residual, factor, values[first:end])
    else:
        residual[-1] += factor * means[j]
        for entry in range(first, end):
            residual[places[entry]] -= factor * values[entry]


@fused_step
def soft_threshold(value: float, limit: float, is_one_sided: bool) -> float:
    """Move a value towards zero by `limit`."""
    excess = (value if is_one_sided else abs(value)) - limit
    return np.copysign(excess, value) if excess > 0 else 0.0


@step
def group_length(partial: Floats, curvatures: Floats, limit: float, guess: float) -> float:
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
def _sweep(columns: Columns, places: Places, listed: Listed, state: Floats, new: Floats) -> float:
    """Minimise over each group in turn. Returns the largest change, in units of its tolerance.

    `state` is the listed groups' coefficients followed by the residual. `new` is room for a group.
    """
    bounds, terms, curvatures, positive = listed
    residual, worst, k = state[len(curvatures) :], 0.0, 0
    for g in range(len(bounds)):
        j, size, limit, ridge = bounds[g, 0], bounds[g, 1], terms[g, 0], terms[g, 1]
        for i in range(size):
            new[i] = _correlate(columns, places, j + i, residual) + curvatures[k + i] * state[k + i]
        if size == 1:
            new[0] = soft_threshold(new[0], limit, positive) / (curvatures[k] + ridge)
        else:
            coefs, own = state[k : k + size], curvatures[k : k + size]
            length = group_length(new[:size], own, limit, np.sqrt(inner(coefs, coefs)))
            for i in range(size):
                new[i] *= length / (length * own[i] + limit)
        for i in range(size):
            change = new[i] - state[k + i]
            if change != 0:
                _take_off(columns, places, j + i, change, residual)
                worst = max(worst, abs(change) * (curvatures[k + i] + ridge) / terms[g, 2])
                state[k + i] = new[i]
        k += size
    return worst


@step
def _objective(places: Places, listed: Listed, state: Floats) -> float:
    bounds, terms, _, positive = listed
    total, k = 0.0, 0
    for g in range(len(bounds)):
        if positive and state[k] < 0:
            return np.inf
        squares = 0.0
        for i in range(k, k + bounds[g, 1]):
            squares += state[i] * state[i]
        total += terms[g, 0] * np.sqrt(squares) + 0.5 * terms[g, 1] * squares
        k += bounds[g, 1]
    return total + 0.5 * inner(state[k:], state[k:]) - (0.0 if places is None else state[-1] ** 2)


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
def descend(
    columns: Columns, places: Places, listed: Listed, state: Floats, max_sweeps: int, memory: int
) -> int:
    """Sweep until no group moves by more than its tolerance, and return the number of sweeps.

    The last `memory` sweeps are mixed, and the mixture is taken if it lowers the objective.
    """
    curvatures = listed[2]
    results, changes = np.empty((memory, len(state))), np.empty((memory, len(curvatures)))
    products, weights = np.empty((memory, memory)), np.empty(memory)
    trial, stored = np.empty(len(state)), 0
    for sweeps in range(1, max_sweeps + 1):
        slot, count = stored % memory, min(stored + 1, memory)
        result, change = results[slot], changes[slot]
        for i in range(len(change)):
            change[i] = state[i]
        if _sweep(columns, places, listed, state, trial) <= 1 or sweeps == max_sweeps:
            break
        for i in range(len(change)):
            change[i] = (state[i] - change[i]) * np.sqrt(curvatures[i])
        for i in range(len(state)):
            result[i] = trial[i] = state[i]
        for old in range(count):
            products[slot, old] = products[old, slot] = inner(change, changes[old])
        _mixing_weights(products, count, weights)
        for old in range(count):
            earlier, weight = results[old], weights[old]
            for i in range(len(state)):
                trial[i] += weight * (earlier[i] - result[i])
        stored += 1
        if _objective(places, listed, trial) <= _objective(places, listed, state) * (1 + 64 * EPS):
            for i in range(len(state)):
                state[i] = trial[i]
        elif stored > memory // 2:
            stored = 0
    return sweeps
