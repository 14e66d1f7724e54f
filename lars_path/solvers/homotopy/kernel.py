"""The compiled walk from knot to knot: choose an event, advance to it, and pivot.

state.py has the notation.
"""

from typing import Any

import numpy as np

from lars_path.runtime.compile import inlined, lean_kernel, step, summing_step
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.homotopy.events import choose_event
from lars_path.solvers.homotopy.pivots import pivot
from lars_path.solvers.homotopy.rounding import has_drifted, noise_of
from lars_path.solvers.homotopy.segments import advance
from lars_path.solvers.homotopy.state import BEFORE_START, COEF, NORM, PENALTY, SIGN, TARGET, reset

# Why `walk` returned.
OUT_OF_ROOM, FINISHED, TOO_MANY_FEATURES, NEEDS_FLUSH, NEEDS_PIVOT, DRIFTED, UNSAFE = range(7)


@lean_kernel
def walk(
    tableau: Floats, pending: Floats, state: Floats, cursors: Any, ledger: Floats, knots: Floats,
    signs: Any,
) -> int:  # fmt: skip
    """Record knots until the path ends, the buffers fill or Python's help is needed.

    Knot k has coefficients knots[k], the signs[k] of the segment that led to it, and lambda and
    the fall in the residual sum of squares in ledger[k].
    """
    cursor = cursors[0]
    j, is_due = cursor.event, False
    while cursor.n_knots < len(knots):
        is_alone = False
        if not is_due:
            j, is_due, is_alone = choose_event(state, cursor)
        if is_due:
            cursor.event, is_due = j, False
            if cursor.n_entered + cursor.n_left == len(pending):
                return NEEDS_FLUSH if cursor.has_tableau else NEEDS_PIVOT
            cursor.n_tied += 1
            is_stuck = cursor.n_tied > cursor.most_tied
            if is_stuck or not pivot(tableau, pending, state, cursor, j):
                return UNSAFE
            continue
        if _has_too_many_features(state, cursor):
            return TOO_MANY_FEATURES
        gain, is_due = advance(state, cursor, j), is_alone
        if cursor.has_tableau and has_drifted(state, cursor):
            return DRIFTED
        k = cursor.n_knots
        ledger[k, 0], ledger[k, 1] = cursor.lam, gain
        for i in range(state.shape[1]):
            knots[k, i], signs[k, i] = state[COEF, i], state[SIGN, i]
        cursor.n_knots, cursor.n_tied = k + 1, 0
        if cursor.lam <= cursor.stop_lambda:
            return FINISHED
    return OUT_OF_ROOM


@inlined
def _has_too_many_features(state: Floats, cursor: Any) -> bool:
    if cursor.max_features >= state.shape[1] or cursor.lam == BEFORE_START:
        return False
    count, noise = 0, noise_of(cursor, cursor.size)
    for j in range(state.shape[1]):
        will_move = abs(state[TARGET, j] * state[SIGN, j]) * state[NORM, j] > noise
        count += will_move or state[COEF, j] != 0
    return count > cursor.max_features


@lean_kernel
def pivot_once(tableau: Floats, pending: Floats, state: Floats, cursors: Any, j: int) -> bool:
    """Take a pivot on Python's behalf."""
    return pivot(tableau, pending, state, cursors[0], j)


@lean_kernel
def walk_each(
    gram: Floats, pending: Floats, state: Floats, cursors: Any, correlations: Floats,
    response_norms: Floats, bound: float, barred: Indices, is_finished: Any,
) -> None:  # fmt: skip
    """Walk for each row of `correlations`, and overwrite it with the last coefficients.

    A walk ends at the cursor's lambda, or where the L1 norm reaches `bound`. One that needs
    Python's help is left unfinished. Walk r may not use variable barred[r], unless that is -1.
    """
    cursor, stop_lambda = cursors[0], cursors[0].stop_lambda
    for r in range(len(correlations)):
        cursor.response_norm, cursor.tolerance = response_norms[r], 0.0
        cursor.stop_lambda = stop_lambda
        reset(state, cursor, correlations[r])
        penalty = state[PENALTY, barred[r]]
        state[PENALTY, barred[r]] = penalty if barred[r] < 0 else np.inf
        is_finished[r] = _walk_to_end(gram, pending, state, cursors, bound)
        state[PENALTY, barred[r]] = penalty
        for j in range(state.shape[1]):
            correlations[r, j] = state[COEF, j]


@step
def _walk_to_end(gram: Floats, pending: Floats, state: Floats, cursors: Any, bound: float) -> bool:
    """Take the steps of `walk`, but keep only the last knot, and test only that for drift."""
    cursor = cursors[0]
    while cursor.n_entered + cursor.n_left < len(pending):
        j, is_due, is_alone = choose_event(state, cursor)
        if not is_due:
            if bound < np.inf and cursor.lam < BEFORE_START:
                cursor.stop_lambda = cursor.lam * _share_left_at_norm(state, bound)
            advance(state, cursor, j)
            if cursor.lam <= cursor.stop_lambda:
                return not has_drifted(state, cursor)
            if not is_alone:
                continue
        if not pivot(gram, pending, state, cursor, j):
            return False
    return False


@summing_step
def _share_left_at_norm(state: Floats, bound: float) -> float:
    """The share of lambda left when the L1 norm reaches `bound` on the way to the target."""
    now = at_target = 0.0
    for j in range(state.shape[1]):
        weight = state[PENALTY, j] * state[SIGN, j] if state[SIGN, j] else 0.0
        now, at_target = now + weight * state[COEF, j], at_target + weight * state[TARGET, j]
    if now >= bound:
        return 1.0
    return (at_target - bound) / (at_target - now) if at_target > bound else 0.0
