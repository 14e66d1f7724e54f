"""Find the next event on the way to the target.

An active coefficient must keep its sign and an inactive correlation must keep within its bound.
Each such constraint has a *slack* g now and an *overshoot* h at the target. The one with the least
*odds* g / h binds first, when the share h / (g + h) of lambda is left.

A constraint with no slack binds at once. Which of several such variables should be active is a
non-negative least-squares problem for the direction, and pivots of length zero solve it as Lawson
and Hanson (1974) do. They keep a *heading*, a direction that breaks no tied constraint of an active
variable. While the target's direction would break some, the heading turns towards it until one
binds, and that variable leaves. Otherwise the heading becomes that direction, and the first tied
variable in column order that overshoots enters. The fit at the heading improves each time, so no
active set returns. A column in the span of the active set has no overshoot, so it waits.
"""

from typing import Any

import numpy as np

from lars_path.runtime.compile import bits_of, float_of, inlined, step
from lars_path.runtime.types import Floats
from lars_path.solvers.homotopy.rounding import error_bound_of, noise_of, size_of_target, tie_of
from lars_path.solvers.homotopy.state import (
    BEFORE_START,
    COEF,
    CORRELATION,
    DIAGONAL,
    HEADING,
    LAR,
    LASSO,
    NORM,
    ODDS,
    OVERSHOOT,
    PENALTY,
    POSITION,
    SIGN,
    STAGEWISE,
    TARGET,
)


@inlined
def choose_event(state: Floats, cursor: Any) -> tuple[int, bool, bool]:
    """The next variable to pivot, whether that is now, and if not, whether it needs no new search.

    If no constraint binds, its odds are inf.
    """
    noise = noise_of(cursor, size_of_target(state) if cursor.has_tableau else cursor.size)
    if _weigh_constraints(state, cursor, noise):
        _dismiss_rounding(state, cursor, noise)
    j, is_alone = _next_event(state)
    is_tied = state[ODDS, j] < 0
    if is_tied:
        j = _break_tie(state, cursor)
    return j, is_tied, is_alone and cursor.method <= LAR and cursor.lam < BEFORE_START


@step
def _weigh_constraints(state: Floats, cursor: Any, noise: float) -> bool:
    """Fill in every overshoot and odds. Return whether some overshoot may be mere rounding."""
    lam, positive, method = cursor.lam, cursor.positive != 0, cursor.method
    tie_if_active = noise_of(cursor, cursor.size)
    tie_if_not = tie_of(cursor, tie_if_active, lam)
    tolerance, n_marginal = cursor.tolerance + 4 * noise, 0
    for j in range(state.shape[1]):
        slack, overshoot = _constraint(state, j, lam, positive, method)
        norm = state[NORM, j]
        tie = (tie_if_not if state[SIGN, j] == 0 else tie_if_active) * norm
        # Of two constraints that bind together, the steeper says more precisely where. Padding
        # the slack with its rounding error puts that one first (Harris 1973).
        odds = (slack + tie) / overshoot if slack > tie else -1.0
        matters = overshoot > noise * norm
        state[OVERSHOOT, j] = overshoot if matters else 0.0
        state[ODDS, j] = odds if matters else np.inf
        n_marginal += matters & (overshoot <= tolerance * norm)
    return n_marginal > 0


@step
def _constraint(
    state: Floats, j: int, lam: float, positive: bool, method: int
) -> tuple[float, float]:
    """Variable j's slack and overshoot, in units of correlation."""
    sign, target, norm = state[SIGN, j], state[TARGET, j], state[NORM, j]
    coef, penalty, correlation = state[COEF, j], state[PENALTY, j], state[CORRELATION, j]
    if sign == 0:
        slack = lam * penalty - (correlation if target > 0 else -correlation)
        return slack, target if positive else abs(target)
    # A lasso coefficient may not cross zero. A stagewise one may not turn back at all.
    limit = coef if method == STAGEWISE else 0.0
    is_bound = ((method == LASSO) | (method == STAGEWISE)) & ((penalty > 0) | positive)
    unit = sign * norm * norm
    return (coef - limit) * unit, (limit - target) * unit if is_bound else 0.0


@step
def _dismiss_rounding(state: Floats, cursor: Any, noise: float) -> None:
    """Lift each constraint whose overshoot is within its error bound."""
    tolerance, worst = cursor.tolerance + 4 * noise, cursor.worst_inflation
    for j in range(state.shape[1]):
        norm, diagonal = state[NORM, j], state[DIAGONAL, j]
        inflation = -diagonal * norm * norm if state[SIGN, j] else norm * norm / abs(diagonal)
        if state[OVERSHOOT, j] <= error_bound_of(inflation, worst, noise, tolerance) * norm:
            state[OVERSHOOT, j], state[ODDS, j] = 0.0, np.inf


@inlined
def _next_event(state: Floats) -> tuple[int, bool]:
    """The variable of least odds, and whether it is clearly alone."""
    # As integers, which vectorise, ties sort first, and then every float by its magnitude.
    count, least = state.shape[1], bits_of(state[ODDS, 0])
    for j in range(count):
        least = np.minimum(least, bits_of(state[ODDS, j]))
    odds = float_of(least)
    first, n_near, near = count, 0, odds + 1e-8 * (1 + odds)
    for j in range(count):
        first = np.minimum(first, j if bits_of(state[ODDS, j]) == least else count)
        n_near += state[ODDS, j] <= near
    return first, n_near == 1


@inlined
def _break_tie(state: Floats, cursor: Any) -> int:
    """Turn the heading. Return the tied variable that stops the turn, or else the first."""
    if not cursor.has_heading:
        for i in range(state.shape[1]):
            state[HEADING, i] = 0.0
    j, share = -1, np.inf
    for i in range(state.shape[1]):
        if state[ODDS, i] < 0:
            norm = state[NORM, i]
            room = np.maximum(state[SIGN, i] * state[HEADING, i], 0.0) * norm * norm
            turn = room / (room + state[OVERSHOOT, i]) if state[SIGN, i] else np.inf
            if j < 0 or turn < share or (turn == share and state[POSITION, i] < state[POSITION, j]):
                j, share = i, turn
    share = np.minimum(share, 1.0)
    for i in range(state.shape[1]):
        direction = (state[TARGET, i] - state[COEF, i]) * abs(state[SIGN, i])
        state[HEADING, i] += share * (direction - state[HEADING, i])
    state[HEADING, j], cursor.has_heading = 0.0, 1
    return j
