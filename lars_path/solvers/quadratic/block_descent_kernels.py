"""Block coordinate descent for the group lasso, with Anderson acceleration.

Each group's columns have been rotated to be orthogonal, which leaves its penalty unchanged and
makes its own minimisation a search for one number (Yang and Hastie 2024, the method of adelie).
A sweep is a fixed-point map, and Anderson's (1965) method mixes the last few of its results.
"""

import numpy as np

from lars_path.runtime.compile import kernel, step, summing_step
from lars_path.runtime.types import EPS, Floats, Indices

_MEMORY = 20  # Sweeps that are mixed.


@summing_step
def inner(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@summing_step
def subtract(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] -= factor * source[i]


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
def _sweep(
    columns: Floats,
    curvatures: Floats,
    bounds: Indices,
    terms: Floats,
    state: Floats,
    partials: Floats,
) -> float:
    """Minimise over each group in turn. Returns the largest change, in units of its tolerance.

    `state` is the listed groups' coefficients followed by the residual.
    """
    residual = state[len(curvatures) :]
    worst, first = 0.0, 0
    for g in range(len(bounds)):
        row, size = bounds[g, 0], bounds[g, 1]
        limit, tolerance = terms[g, 0], terms[g, 1]
        coefs, curvature = state[first : first + size], curvatures[first : first + size]
        partial = partials[:size]
        for i in range(size):
            partial[i] = inner(columns[row + i], residual) + curvature[i] * coefs[i]
        length = group_length(partial, curvature, limit, np.sqrt(inner(coefs, coefs)))
        for i in range(size):
            new = length * partial[i] / (length * curvature[i] + limit)
            if new != coefs[i]:
                subtract(residual, new - coefs[i], columns[row + i])
                worst = max(worst, abs(new - coefs[i]) * curvature[i] / tolerance)
                coefs[i] = new
        first += size
    return worst


@step
def _objective(state: Floats, bounds: Indices, terms: Floats) -> float:
    total, first = 0.0, 0
    for g in range(len(bounds)):
        coefs = state[first : first + bounds[g, 1]]
        total += terms[g, 0] * np.sqrt(inner(coefs, coefs))
        first += bounds[g, 1]
    return total + 0.5 * inner(state[first:], state[first:])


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
    columns: Floats,
    curvatures: Floats,
    bounds: Indices,
    terms: Floats,
    state: Floats,
    max_sweeps: int,
) -> int:
    """Sweep until no group moves by more than its tolerance, and return the number of sweeps.

    Row g of `bounds` holds a group's first row in `columns`, and its size. Row g of `terms`
    holds lambda times its weight, and its tolerance.
    """
    results, changes = np.empty((_MEMORY, len(state))), np.empty((_MEMORY, len(curvatures)))
    products, weights = np.empty((_MEMORY, _MEMORY)), np.empty(_MEMORY)
    trial, stored = np.empty(len(state)), 0
    for sweeps in range(1, max_sweeps):
        slot, count = stored % _MEMORY, min(stored + 1, _MEMORY)
        result, change = results[slot], changes[slot]
        for i in range(len(change)):
            change[i] = state[i]
        if _sweep(columns, curvatures, bounds, terms, state, trial) <= 1:
            return sweeps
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
        if _objective(trial, bounds, terms) <= _objective(state, bounds, terms) * (1 + 64 * EPS):
            for i in range(len(state)):
                state[i] = trial[i]
        elif stored > _MEMORY // 2:
            stored = 0
    return max_sweeps
