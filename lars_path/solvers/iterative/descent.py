"""Coordinate descent, with Anderson's (1965) extrapolation from the last two sweeps.

It finds the signs of a solution. On columns without strong common factors it also finds the
values, in about two thirds of the passes that conjugate gradients take.
"""

from typing import Any

import numpy as np

from lars_path.runtime.compile import fused_step, kernel, step, summing_step
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.iterative.columns import (
    COEFS,
    CORRELATIONS,
    EXCESS,
    LAST_COEFS,
    LAST_STEPS,
    LIMITS,
    RIDGE,
    SCALING,
    STEPS,
    Columns,
    Four,
    Places,
    Vector,
    add_column,
    add_four,
    correlate,
    correlate_four,
    four_columns,
)

_CALM = 0.01  # Signs have settled once no more than this share of them turn in a sweep.
_SLACK = 4.0  # How far the violation may fall behind the rate that is asked of it.
_MARGIN = 2.0  # A variable at zero is left out once it is so many violations short of entering.


@kernel
def descend(
    columns: Columns, places: Places, table: Floats, positive: bool, change: Vector,
    last_change: Vector, listed: Indices, aim: float, rate: float, max_passes: int,
) -> tuple[float, int, int, int]:  # fmt: skip
    """Sweep until the violation is at most `aim`, or falls by less than `rate` a sweep.

    With a `rate` of 0, it goes on only for as long as many signs turn.
    Returns the last violation, how many signs that sweep turned, and the number of sweeps and of
    columns read.
    """
    listed, visits, allowed = listed.copy(), 0, np.inf
    for passes in range(1, max_passes + 1):
        _sweep(columns, places, table, positive, change, listed)
        worst, turned, n_active = _measure(table, listed)
        visits, allowed = visits + len(listed), rate * min(allowed, _SLACK * worst)
        is_slow = not worst < allowed if rate else turned <= _CALM * n_active
        if not worst > aim or is_slow or passes == max_passes:
            break
        weight = _weight(table, listed) if passes > 1 else 0.0
        _extrapolate(table, change, last_change, listed, weight)
        listed = listed[: _shorten(table, listed, _MARGIN * worst)]
    return worst, turned, passes, visits


@summing_step
def _sweep(
    columns: Columns, places: Places, table: Floats, positive: bool, change: Vector,
    listed: Indices,
) -> None:  # fmt: skip
    """Minimise over each `listed` variable in turn."""
    grouped = len(listed) - len(listed) % 4 if places is None else 0
    for k in range(0, grouped, 4):
        four = four_columns(columns, listed, k)
        fitted, overlaps = correlate_four(four, change)
        steps = _minimise_four(table, positive, listed[k:], fitted, overlaps)
        if steps[0] or steps[1] or steps[2] or steps[3]:
            add_four(four, steps, change)
    for j in listed[grouped:]:
        moved = correlate(columns, places, j, change)
        taken = _take_step(table, positive, j, moved)
        if taken:
            add_column(columns, places, j, taken, change)


@fused_step
def _minimise_four(
    table: Floats, positive: bool, group: Indices, fitted: Four, overlaps: Any
) -> Four:
    """Two rounds over four variables. The second settles alike neighbours, for no loads."""
    ab, ac, ad, bc, bd, cd = overlaps
    a = _plan_step(table, positive, group[0], fitted[0])[0]
    b = _plan_step(table, positive, group[1], fitted[1] + ab * a)[0]
    c = _plan_step(table, positive, group[2], fitted[2] + ac * a + bc * b)[0]
    d = _plan_step(table, positive, group[3], fitted[3] + ad * a + bd * b + cd * c)[0]
    a = _take_step(table, positive, group[0], fitted[0] + ab * b + ac * c + ad * d)
    b = _take_step(table, positive, group[1], fitted[1] + bc * c + bd * d + ab * a)
    c = _take_step(table, positive, group[2], fitted[2] + cd * d + ac * a + bc * b)
    d = _take_step(table, positive, group[3], fitted[3] + ad * a + bd * b + cd * c)
    return a, b, c, d


@fused_step
def _plan_step(table: Floats, positive: bool, j: int, moved: float) -> tuple[float, float]:
    """Soft-threshold a variable whose correlation has fallen by `moved`: its step and excess."""
    at = np.uintp(j)
    pull = table[CORRELATIONS, at] + table[COEFS, at] - moved
    excess = (pull if positive else abs(pull)) - table[LIMITS, at]
    new = np.copysign(excess, pull) * table[SCALING, at] if excess > 0 else 0.0
    return new - table[COEFS, at], excess


@fused_step
def _take_step(table: Floats, positive: bool, j: int, moved: float) -> float:
    (taken, excess), at = _plan_step(table, positive, j, moved), np.uintp(j)
    table[COEFS, at] += taken
    table[STEPS, at], table[EXCESS, at] = taken, excess
    return taken


@step
def _measure(table: Floats, listed: Indices) -> tuple[float, int, int]:
    """The worst violation that the sweep met, the signs that it turned, and the non-zeros."""
    worst, turned, n_active = 0.0, 0, 0
    for j in listed:
        new, taken = table[COEFS, j], table[STEPS, j]
        worst = max(worst, abs(taken) * (1 + table[RIDGE, j]))
        turned += taken != 0 and table[LIMITS, j] > 0 and new * (new - taken) <= 0
        n_active += new != 0
    return worst, turned, n_active


@step
def _weight(table: Floats, listed: Indices) -> float:
    """The w that makes (1 - w) steps + w last steps shortest, within bounds that keep it safe."""
    along = squares = 0.0
    for j in listed:
        difference = table[STEPS, j] - table[LAST_STEPS, j]
        along, squares = along + difference * table[STEPS, j], squares + difference * difference
    return min(max(along / squares, -1.0), 0.5) if squares > 0 else 0.0


@summing_step
def _extrapolate(
    table: Floats, change: Vector, last_change: Vector, listed: Indices,
    weight: float,
) -> None:  # fmt: skip
    """Move to (1 - w) this sweep's end + w the last one's, and remember this one."""
    for j in listed:
        end = table[COEFS, j]
        table[COEFS, j] += weight * (table[LAST_COEFS, j] - end)
        table[LAST_COEFS, j], table[LAST_STEPS, j] = end, table[STEPS, j]
    for i in range(len(change)):
        end = change[i]
        change[i] += weight * (last_change[i] - end)
        last_change[i] = end


@step
def _shorten(table: Floats, listed: Indices, margin: float) -> int:
    """Move to the front the variables that are in the model or near it, and count them."""
    count = 0
    for j in listed:
        listed[count] = j
        count += table[COEFS, j] != 0 or table[EXCESS, j] > -margin
    return count
