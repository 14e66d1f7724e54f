"""Conjugate gradients, which find the values of a solution whose signs are known."""

import numpy as np

from lars_path.runtime.compile import kernel, summing_kernel
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.iterative.columns import (
    COEFS,
    CORRELATIONS,
    LIMITS,
    RIDGE,
    SCALING,
    Columns,
    Places,
    Vector,
    add_column,
    add_four,
    correlate,
    correlate_four,
    four_columns,
    squared_norm,
)


@summing_kernel
def update_slopes(
    columns: Columns, places: Places, active: Indices, length: float, moved: Vector,
    slopes: Floats, scaling: Floats, fit: Vector,
) -> None:  # fmt: skip
    """Take ``length Z'moved`` from the slopes, and add ``Z (scaling slopes)`` to `fit`.

    Each column is fetched once for both.
    """
    grouped = len(active) - len(active) % 4 if places is None else 0
    for k in range(0, grouped, 4):
        four = four_columns(columns, active, k)
        fitted = correlate_four(four, moved)[0]
        for m in range(4):
            slopes[k + m] -= length * fitted[m]
        s, g = scaling[k:], slopes[k:]
        add_four(four, (s[0] * g[0], s[1] * g[1], s[2] * g[2], s[3] * g[3]), fit)
    for k in range(grouped, len(active)):
        slopes[k] -= length * correlate(columns, places, active[k], moved)
        add_column(columns, places, active[k], scaling[k] * slopes[k], fit)


@kernel
def conjugate_gradients(
    columns: Columns, places: Places, table: Floats, positive: bool, change: Vector,
    fits: Vector, active: Indices, aim: float, max_passes: int,
) -> int:  # fmt: skip
    """Solve for the `active` variables with their signs held, and return the passes over Z.

    It stops at a violation of `aim`, or once signs turn so far that cutting those variables back
    to zero costs more than a step gains. The fit of each search direction follows from the same
    recurrence as the direction does, so a step reads each column only once. `fits` is room
    for two of them.
    """
    work = np.zeros((6, len(active)))
    coefs, signs, ridge, scaling = work[0], work[1], work[2], work[3]
    slopes, search = work[4], work[5]
    slope_fit, search_fit = fits[0], fits[1]
    for i in range(len(change)):
        slope_fit[i] = search_fit[i] = 0
    for k, j in enumerate(active):
        coefs[k], ridge[k], scaling[k] = table[COEFS, j], table[RIDGE, j], table[SCALING, j]
        signs[k] = np.sign(coefs[k]) if positive or table[LIMITS, j] else 0.0
        slopes[k] = table[CORRELATIONS, j] - table[LIMITS, j] * signs[k] - ridge[k] * coefs[k]

    # The first pass takes off the change so far, as each later one takes off its own step.
    length, moved, previous, loss = 1.0, change, np.inf, 0.0
    for passes in range(1, max_passes + 1):
        for k in range(len(active)):
            slopes[k] -= length * ridge[k] * search[k]
        update_slopes(columns, places, active, length, moved, slopes, scaling, slope_fit)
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
        length = current / (curvature + squared_norm(places, search_fit))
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
            add_column(columns, places, j, -coefs[k], change)
            table[COEFS, j] = 0.0
    return passes
