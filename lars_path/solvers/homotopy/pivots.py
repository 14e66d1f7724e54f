"""Change the active set."""

from typing import Any

import numpy as np

from lars_path.runtime.compile import bits_of, float_of, inlined, summing_step
from lars_path.runtime.types import Floats
from lars_path.solvers.homotopy.state import COEF, DIAGONAL, NORM, PIVOTED, SIGN, TARGET

# The Gram matrix is trusted while no variance inflation factor exceeds this.
MAX_INFLATION = 1e6


@inlined
def pivot(tableau: Floats, pending: Floats, state: Floats, cursor: Any, j: int) -> bool:
    """Let variable j enter or leave. Return False if the Gram matrix cannot be trusted with it.

    The tableau (see tableau.py) changes by a rank-one term, which only joins the `pending` ones:
    those of entries from the front, those of exits from the back.
    """
    enters, diagonal = state[SIGN, j] == 0, state[DIAGONAL, j]
    if enters and diagonal * MAX_INFLATION <= state[NORM, j] * state[NORM, j]:
        return False
    slot = cursor.n_entered if enters else len(pending) - 1 - cursor.n_left
    column = pending[slot]
    _read_column(tableau, state, cursor, j, column)
    _apply_pending(pending[: cursor.n_entered], -1.0, j, column)
    _apply_pending(pending[len(pending) - cursor.n_left :], 1.0, j, column)

    side = 1.0 if enters else -1.0
    move = (state[TARGET, j] - (0.0 if enters else state[COEF, j])) / diagonal
    state[SIGN, j] = np.copysign(1.0, move) if enters else 0.0
    # Variable j starts afresh, so that the one update below is right for it too.
    state[TARGET, j] = state[COEF, j] if enters else 0.0
    state[DIAGONAL, j], state[PIVOTED, j], column[j] = 0.0, 1.0, -side
    cursor.n_entered, cursor.n_left = cursor.n_entered + enters, cursor.n_left + (not enters)
    cursor.inflation = _eliminate(state, column, move, side, 1 / np.sqrt(abs(diagonal)))
    cursor.worst_inflation = np.maximum(cursor.worst_inflation, cursor.inflation)
    return cursor.inflation <= MAX_INFLATION


@inlined
def _read_column(tableau: Floats, state: Floats, cursor: Any, j: int, column: Floats) -> None:
    """Column j as of the last flush. A variable that has pivoted since has only pending terms."""
    split = np.uintp(0 if cursor.is_symmetric else j)
    for i in range(split):
        column[i] = tableau[i, j]
    for i in range(split, np.uintp(len(column))):
        column[i] = tableau[j, i]
    whole = state[PIVOTED, j]
    for i in range(len(column)):
        column[i] = column[i] if state[PIVOTED, i] + whole == 0 else 0.0


@summing_step
def _apply_pending(terms: Floats, side: float, j: int, column: Floats) -> None:
    """Add side * t[j] * t to `column` for each term t, and clear t[j]."""
    last = len(terms) - 1
    for k in range(0, len(terms), 4):  # A short last group repeats a term, whose t[j] is then 0.
        a, b = terms[k], terms[np.minimum(k + 1, last)]
        c, d = terms[np.minimum(k + 2, last)], terms[np.minimum(k + 3, last)]
        at_a, a[j] = side * a[j], 0.0
        at_b, b[j] = side * b[j], 0.0
        at_c, c[j] = side * c[j], 0.0
        at_d, d[j] = side * d[j], 0.0
        for i in range(len(column)):
            column[i] += at_a * a[i] + at_b * b[i] + at_c * c[i] + at_d * d[i]


@inlined
def _eliminate(state: Floats, column: Floats, move: float, side: float, scale: float) -> float:
    """Update the target and the diagonal, and scale `column` into a pending term.

    Return the largest variance inflation factor.
    """
    largest = bits_of(1.0)
    for i in range(len(column)):
        state[TARGET, i] -= move * column[i]
        column[i] *= scale
        state[DIAGONAL, i] -= side * column[i] * column[i]
        largest = np.maximum(
            largest, bits_of(-state[DIAGONAL, i] * state[NORM, i] * state[NORM, i])
        )
    return float_of(largest)
