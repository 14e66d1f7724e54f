"""What the compiled walk knows: a row of `state` for each fact about the variables, and a cursor.

With G = Z'Z + diag(ridge) and correlations c = Z'y - G b, the path minimises

    0.5 |y - Z b|^2 + 0.5 sum(ridge b^2) + lambda sum(v |b|),

so c_j = lambda v_j sign(b_j) for an active variable and |c_j| <= lambda v_j for the others.

Each segment is a straight line from the present point towards its *target*, the least-squares
fit on the active set, which it would reach at lambda = 0 (Efron et al. 2004, section 2).
"""

from typing import Any

import numpy as np

from lars_path.runtime.compile import bits_of, float_of, inlined, lean_kernel, step
from lars_path.runtime.types import Floats, Indices

LASSO, LAR, STAGEWISE, STEPWISE = range(4)

# The rows of `state`, which has a column for each variable.
COEF = 0
CORRELATION = 1
TARGET = 2  # The target's coefficient if the variable is active, and its correlation if not.
SIGN = 3  # That of the correlation if active, else 0.
DIAGONAL = 4  # The tableau's diagonal.
PIVOTED = 5  # 1 if the variable has pivoted since the last flush.
OVERSHOOT = 6  # 0 unless it exceeds rounding.
ODDS = 7  # -1 if tied, and inf if the constraint never binds.
PENALTY = 8  # v
NORM = 9  # sqrt(G_jj)
POSITION = 10  # In the user's X.
START = 11  # Z'y
PROBE = 12  # Two random vectors w,
PROBE_IMAGE = 14  # and G w for each.
HEADING = 16  # A change in the active coefficients, while a tie is resolved.
N_ROWS = 17

CURSOR = np.dtype(
    [
        ("method", np.intp),
        ("positive", np.intp),
        ("max_features", np.intp),
        ("stop_ratio", float),
        ("response_norm", float),
        ("roundoff", float),  # The relative error of an inner product.
        ("stop_lambda", float),
        ("tolerance", float),  # A violation per unit of column norm too small to act on.
        ("first_lam", float),
        ("lam", float),
        ("size", float),  # sum |b_j| |z_j|, up to `size_counted`
        ("size_counted", float),  # A tableau's errors grow with the size. Those of QR need not.
        ("inflation", float),  # The largest variance inflation factor of an active variable,
        ("worst_inflation", float),  # and the largest since the tableau was made from the data.
        ("has_tableau", np.intp),
        ("is_symmetric", np.intp),  # Else only the tableau's upper triangle is kept.
        ("n_entered", np.intp),
        ("n_left", np.intp),
        ("n_tied", np.intp),  # Pivots since the last knot.
        ("most_tied", np.intp),  # After so many, rounding must be steering them.
        ("has_heading", np.intp),
        ("n_knots", np.intp),
        ("event", np.intp),
    ]
)

BEFORE_START = 1e300  # A lambda at which only unpenalised variables can enter.
# A violation of this share of the largest correlation is not worth an ill-conditioned pivot.
_TOLERANCE = 1e-12


@lean_kernel
def begin(
    state: Floats, cursors: Any, gram: Floats, squared_norms: Floats, correlations: Floats,
    penalty: Floats, ridge: Floats, positions: Indices,
) -> None:  # fmt: skip
    """Fill in the state before the first knot. If `gram` is empty, the images lack Z'Z w."""
    seed = 1
    for j in range(state.shape[1]):
        state[NORM, j] = norm = np.sqrt(squared_norms[j] + ridge[j])
        state[PENALTY, j], state[POSITION, j] = penalty[j], positions[j]
        for k in range(2):
            seed = seed * 48271 % 2147483647  # Lehmer's generator, scaled to unit variance below.
            state[PROBE + k, j] = (seed / 2147483647 - 0.5) * np.sqrt(12.0) / norm if norm else 0.0
            state[PROBE_IMAGE + k, j] = ridge[j] * state[PROBE + k, j]
    for i in range(len(gram)):
        for k in range(2):
            weight = state[PROBE + k, i]
            for j in range(state.shape[1]):
                state[PROBE_IMAGE + k, j] += weight * gram[i, j]
    cursors[0].most_tied = 1000 + 200 * state.shape[1]
    reset(state, cursors[0], correlations)


@inlined
def reset(state: Floats, cursor: Any, correlations: Floats) -> None:
    """Start the path for a response with these correlations, on the unswept Gram matrix."""
    for j in range(state.shape[1]):
        state[COEF, j] = state[CORRELATION, j] = state[SIGN, j] = state[PIVOTED, j] = 0.0
        state[TARGET, j] = state[START, j] = correlations[j]
        state[DIAGONAL, j] = state[NORM, j] * state[NORM, j]
    largest, longest = _largest_magnitude(correlations), _largest_magnitude(state[NORM])
    if _TOLERANCE * largest > cursor.tolerance * longest:
        cursor.tolerance = _TOLERANCE * largest / longest
    cursor.lam, cursor.size, cursor.size_counted = BEFORE_START, 0.0, np.inf
    cursor.inflation = cursor.worst_inflation = 1.0
    cursor.has_tableau = cursor.is_symmetric = 1
    cursor.n_entered = cursor.n_left = cursor.n_tied = cursor.has_heading = cursor.n_knots = 0


@step
def _largest_magnitude(values: Floats) -> float:
    largest = 0  # Magnitudes sort as their bits do, and integers vectorise.
    for j in range(len(values)):
        largest = np.maximum(largest, bits_of(abs(values[j])))
    return float_of(largest)
