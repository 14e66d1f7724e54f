"""Move along a segment to its event, or to the end of the path.

A step leaves a share of lambda and scales the old errors by it, so they fade as lambda falls.
"""

from typing import Any

import numpy as np

from lars_path.runtime.compile import inlined, step, summing_step
from lars_path.runtime.types import EPS, Floats
from lars_path.solvers.homotopy.rounding import (
    error_bound_of,
    noise_of,
    size_of_coefs,
    size_of_target,
    tie_of,
)
from lars_path.solvers.homotopy.state import (
    BEFORE_START,
    COEF,
    CORRELATION,
    DIAGONAL,
    LASSO,
    NORM,
    ODDS,
    OVERSHOOT,
    PENALTY,
    SIGN,
    STAGEWISE,
    START,
    STEPWISE,
    TARGET,
)


@inlined
def advance(state: Floats, cursor: Any, j: int) -> float:
    """Move to where variable j's constraint binds. Return the fall in the sum of squares."""
    lam, odds = cursor.lam, state[ODDS, j]
    if odds < np.inf:
        noise = noise_of(cursor, cursor.size)
        padding = noise if state[SIGN, j] else tie_of(cursor, noise, lam)
        odds -= padding * state[NORM, j] / state[OVERSHOOT, j]
    jumps = lam == BEFORE_START or cursor.method == STEPWISE
    left, gone = (0.0, 1.0) if jumps or odds == np.inf else (1 / (1 + odds), odds / (1 + odds))
    binds = left * lam > cursor.stop_lambda
    if jumps:
        cursor.lam = _largest_bound(state, cursor)
    elif binds:
        cursor.lam = np.minimum(left * lam, lam * (1 - EPS))  # However short, a step lowers lambda.
    else:
        cursor.lam = cursor.stop_lambda
        left, gone = cursor.lam / lam, (lam - cursor.lam) / lam
    if lam == BEFORE_START:
        cursor.first_lam = cursor.lam
        cursor.stop_lambda = np.maximum(cursor.stop_lambda, cursor.stop_ratio * cursor.lam)
        for i in range(state.shape[1]):  # Held at 0 till now, to leave free variables no slack.
            state[CORRELATION, i] = state[START, i]

    gain = _move_correlations(state, left, gone)
    _move_coefs(state, cursor, left, gone)
    if binds and state[SIGN, j] != 0:
        state[COEF, j] = 0.0
    elif binds:
        state[CORRELATION, j] = np.copysign(cursor.lam * state[PENALTY, j], state[TARGET, j])
    cursor.size, cursor.has_heading = np.minimum(size_of_coefs(state), cursor.size_counted), 0
    return gain


@inlined
def _largest_bound(state: Floats, cursor: Any) -> float:
    """The lambda at which the first of the target's correlations touches its bound."""
    lam = least = 0.0
    if cursor.lam == BEFORE_START:  # If the unpenalised variables fit y, the rest is rounding.
        least = cursor.tolerance + 8 * noise_of(cursor, size_of_target(state))
    for j in range(state.shape[1]):
        overshoot = state[OVERSHOOT, j]
        if state[SIGN, j] == 0 and overshoot > least * state[NORM, j]:
            lam = np.maximum(lam, overshoot / state[PENALTY, j])
    return lam


@summing_step
def _move_correlations(state: Floats, left: float, gone: float) -> float:
    """Go the share `gone` of the way. Return the fall in the sum of squares, (b' - b)'(c + c')."""
    fall = 0.0
    for j in range(state.shape[1]):
        sign, target, correlation = state[SIGN, j], state[TARGET, j], state[CORRELATION, j]
        fall += (target - state[COEF, j]) * abs(sign) * correlation
        state[CORRELATION, j] = left * correlation + gone * (target if sign == 0 else 0.0)
    return fall * gone * (1 + left)


@step
def _move_coefs(state: Floats, cursor: Any, left: float, gone: float) -> None:
    """Go the share `gone` of the way to the target."""
    method, positive = cursor.method, cursor.positive != 0
    noise = noise_of(cursor, cursor.size)
    tolerance, worst = cursor.tolerance + 4 * noise, cursor.worst_inflation
    for j in range(state.shape[1]):
        sign, target, norm = state[SIGN, j], state[TARGET, j], state[NORM, j]
        coef, penalty = state[COEF, j], state[PENALTY, j]
        moved = left * coef + gone * target
        # A coefficient within rounding of its limit is put on it, so that ties are exact.
        limit = coef if method == STAGEWISE else 0.0
        keeps_sign = (method == LASSO) & ((penalty > 0) | positive)
        distance = sign * moved if keeps_sign else abs(moved - limit)
        error_bound = error_bound_of(-state[DIAGONAL, j] * norm * norm, worst, noise, tolerance)
        moved = moved if distance * norm > error_bound else limit
        state[COEF, j] = coef if sign == 0 else moved
