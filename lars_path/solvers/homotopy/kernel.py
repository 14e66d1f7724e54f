"""The compiled walk from knot to knot.

With G = Z'Z + diag(ridge) and correlations c = Z'y - G b, the path minimises

    0.5 |y - Z b|^2 + 0.5 sum(ridge b^2) + lambda sum(v |b|),

so c_j = lambda v_j sign(b_j) for an active variable and |c_j| <= lambda v_j for the others.

Each segment is a straight line from the present point towards its *target*, the least-squares
fit on the active set, which it would reach at lambda = 0 (Efron et al. 2004, section 2). Along it
an active coefficient must keep its sign and an inactive correlation must keep within its bound.
Each such constraint has a *slack* g now and an *overshoot* h at the target. The one with the least
*odds* g / h binds first, when the share h / (g + h) of lambda is left.

Every step scales the old errors by that share, so they fade as lambda falls.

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

from lars_path.runtime.compile import bits_of, float_of, inlined, lean_kernel, step, summing_step
from lars_path.runtime.types import EPS, Floats, Indices

LASSO, LAR, STAGEWISE, STEPWISE = range(4)

# Why `walk` returned.
OUT_OF_ROOM, FINISHED, TOO_MANY_FEATURES, NEEDS_FLUSH, NEEDS_PIVOT, DRIFTED, UNSAFE = range(7)

# The rows of `state`, which has a column for each variable.
COEF = 0
CORRELATION = 1
TARGET = 2  # The target's coefficient if the variable is active, and its correlation if not.
SIGN = 3  # That of the correlation if active, else 0.
DIAGONAL = 4  # The tableau's diagonal.
PIVOTED = 5  # 1 if the variable has pivoted since the last flush.
ODDS = 6  # -1 if tied, and inf if the constraint never binds.
PENALTY = 7  # v
NORM = 8  # sqrt(G_jj)
POSITION = 9  # In the user's X.
START = 10  # Z'y
PROBE = 11  # Two random vectors w,
PROBE_IMAGE = 13  # and G w for each.
HEADING = 15  # A change in the active coefficients, while a tie is resolved.
N_ROWS = 16

CURSOR = np.dtype(
    [
        ("method", np.intp),
        ("positive", np.intp),
        ("max_features", np.intp),
        ("stop_ratio", float),
        ("response_norm", float),
        ("roundoff", float),  # The relative error of an inner product.
        ("stop_lambda", float),
        ("allowance", float),  # A violation per unit of column norm too small to act on.
        ("first_lam", float),
        ("lam", float),
        ("size", float),  # sum |b_j| |z_j|, up to `size_counted`
        ("size_counted", float),  # A tableau's errors grow with the size. Those of QR need not.
        ("target_noise", float),  # The rounding error in the target, per unit of column norm.
        ("inflation", float),  # The largest variance inflation factor of an active variable,
        ("worst_inflation", float),  # and the largest since the tableau was made from the data.
        ("has_tableau", np.intp),
        ("is_symmetric", np.intp),  # Else only the tableau's upper triangle is kept.
        ("n_entered", np.intp),
        ("n_left", np.intp),
        ("n_tied", np.intp),  # Pivots since the last knot.
        ("has_heading", np.intp),
        ("n_knots", np.intp),
        ("event", np.intp),
    ]
)

BEFORE_START = 1e300  # A lambda at which only unpenalised variables can enter.
# The Gram matrix is trusted while no variance inflation factor exceeds this.
MAX_INFLATION = 1e6
# A violation of this share of the largest correlation is not worth an ill-conditioned pivot.
_ALLOWANCE = 1e-12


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
    _reset(state, cursors[0], correlations)


@inlined
def _reset(state: Floats, cursor: Any, correlations: Floats) -> None:
    """Start the path for a response with these correlations, on the unswept Gram matrix."""
    for j in range(state.shape[1]):
        state[COEF, j] = state[CORRELATION, j] = state[SIGN, j] = state[PIVOTED, j] = 0.0
        state[TARGET, j] = state[START, j] = correlations[j]
        state[DIAGONAL, j] = state[NORM, j] * state[NORM, j]
    largest, longest = _largest_magnitude(correlations), _largest_magnitude(state[NORM])
    if _ALLOWANCE * largest > cursor.allowance * longest:
        cursor.allowance = _ALLOWANCE * largest / longest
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
            j, is_due, is_alone = _choose(state, cursor)
        if is_due:
            cursor.event, is_due = j, False
            if cursor.n_entered + cursor.n_left == len(pending):
                return NEEDS_FLUSH if cursor.has_tableau else NEEDS_PIVOT
            cursor.n_tied += 1
            if _is_cycling(cursor.n_tied, state) or not _pivot(tableau, pending, state, cursor, j):
                return UNSAFE
            continue
        if _has_too_many_features(state, cursor):
            return TOO_MANY_FEATURES
        gain, is_due = _advance(state, cursor, j), is_alone
        if cursor.has_tableau and _has_drifted(state, cursor):
            return DRIFTED
        k = cursor.n_knots
        ledger[k, 0], ledger[k, 1] = cursor.lam, gain
        for i in range(state.shape[1]):
            knots[k, i], signs[k, i] = state[COEF, i], state[SIGN, i]
        cursor.n_knots, cursor.n_tied = k + 1, 0
        if cursor.lam <= cursor.stop_lambda:
            return FINISHED
    return OUT_OF_ROOM


@lean_kernel
def walk_each(
    gram: Floats, pending: Floats, state: Floats, cursors: Any, correlations: Floats,
    response_norms: Floats, bound: float, is_finished: Any,
) -> None:  # fmt: skip
    """Walk for each row of `correlations`, and overwrite it with the last coefficients.

    A walk ends at the cursor's lambda, or where the L1 norm reaches `bound`. One that needs
    Python's help is left unfinished.
    """
    cursor, stop_lambda = cursors[0], cursors[0].stop_lambda
    for r in range(len(correlations)):
        cursor.response_norm, cursor.allowance = response_norms[r], 0.0
        cursor.stop_lambda = stop_lambda
        _reset(state, cursor, correlations[r])
        is_finished[r] = _walk_to_end(gram, pending, state, cursors, bound)
        for j in range(state.shape[1]):
            correlations[r, j] = state[COEF, j]


@step
def _walk_to_end(gram: Floats, pending: Floats, state: Floats, cursors: Any, bound: float) -> bool:
    """Take the steps of `walk`, but keep only the last knot, and test only that for drift."""
    cursor = cursors[0]
    while cursor.n_entered + cursor.n_left < len(pending):
        j, is_due, is_alone = _choose(state, cursor)
        if not is_due:
            if bound < np.inf and cursor.lam < BEFORE_START:
                cursor.stop_lambda = cursor.lam * _share_left_at_norm(state, bound)
            _advance(state, cursor, j)
            if cursor.lam <= cursor.stop_lambda:
                return not _has_drifted(state, cursor)
            if not is_alone:
                continue
        if not _pivot(gram, pending, state, cursor, j):
            return False
    return False


@summing_step
def _share_left_at_norm(state: Floats, bound: float) -> float:
    """The share of lambda left when the L1 norm reaches `bound` on the way to the target."""
    now = at_target = 0.0
    for j in range(state.shape[1]):
        weight = state[PENALTY, j] * state[SIGN, j]
        now, at_target = now + weight * state[COEF, j], at_target + weight * state[TARGET, j]
    if now >= bound:
        return 1.0
    return (at_target - bound) / (at_target - now) if at_target > bound else 0.0


# Finding the next event


@inlined
def _choose(state: Floats, cursor: Any) -> tuple[int, bool, bool]:
    """The next variable to pivot, whether that is now, and if not, whether it needs no new search.

    If no constraint binds, its odds are inf.
    """
    size = _target_size(state) if cursor.has_tableau else cursor.size
    cursor.target_noise = _noise(cursor, size)
    if _weigh_constraints(state, cursor):
        for i in range(state.shape[1]):
            state[ODDS, i] = state[ODDS, i] if _sure_overshoot(state, cursor, i) else np.inf
    j, is_alone = _next_event(state)
    is_tied = state[ODDS, j] < 0
    if is_tied:
        j = _break_tie(state, cursor)
    return j, is_tied, is_alone and cursor.method <= LAR and cursor.lam < BEFORE_START


@step
def _weigh_constraints(state: Floats, cursor: Any) -> bool:
    """Fill in all the odds. Return whether some overshoot is so small that it may be rounding."""
    lam, positive, method = cursor.lam, cursor.positive != 0, cursor.method
    tie_if_active = _noise(cursor, cursor.size)
    tie_if_not = _tie(cursor, tie_if_active, lam)
    noise = cursor.target_noise
    allowance, n_doubtful = cursor.allowance + 4 * noise, 0
    for j in range(state.shape[1]):
        slack, overshoot = _constraint(state, j, lam, positive, method)
        norm = state[NORM, j]
        tie = (tie_if_not if state[SIGN, j] == 0 else tie_if_active) * norm
        # Of two constraints that bind together, the steeper says more precisely where. Padding
        # the slack with its rounding error puts that one first (Harris 1973).
        odds = (slack + tie) / overshoot if slack > tie else -1.0
        matters = overshoot > noise * norm
        state[ODDS, j] = odds if matters else np.inf
        n_doubtful += matters & (overshoot <= allowance * norm)
    return n_doubtful > 0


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
def _overshoot(state: Floats, cursor: Any, j: int) -> float:
    return _constraint(state, j, cursor.lam, cursor.positive != 0, cursor.method)[1]


@step
def _sure_overshoot(state: Floats, cursor: Any, j: int) -> float:
    """Variable j's overshoot, or 0 if that is in doubt."""
    norm, diagonal, overshoot = state[NORM, j], state[DIAGONAL, j], _overshoot(state, cursor, j)
    inflation = -diagonal * norm * norm if state[SIGN, j] else norm * norm / abs(diagonal)
    noise = cursor.target_noise
    doubt = _doubt(inflation, cursor.worst_inflation, noise, cursor.allowance + 4 * noise)
    return overshoot if overshoot > doubt * norm else 0.0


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


def noise_at(cursor: Any, size: Any) -> Any:
    """The rounding error in z'(y - Z b) for a unit z, when sum |b_j| |z_j| = size.

    Ties are seen more surely if this is generous, so it is up to four times the estimate, as long
    as the excess stays well within the allowance.
    """
    estimate, harmless = cursor["roundoff"] * (cursor["response_norm"] + size), cursor["allowance"]
    return estimate + 3 * estimate * (harmless / (harmless + 6 * estimate + 1e-300))


_noise = step(noise_at)


def tie_at(cursor: Any, noise: Any, lam: Any) -> Any:
    """How near its bound, per unit of column norm, an inactive correlation is taken to be on it.

    It bears the errors of earlier pivots too, for which the allowance fades as they do.
    """
    fading = lam / (lam + 1e-3 * cursor["first_lam"] + 1e-300)
    return noise + 2 * fading * cursor["allowance"]


_tie = step(tie_at)


@step
def _doubt(inflation: float, worst: float, noise: float, allowance: float) -> float:
    """What is taken for rounding, which grows with a column's inflation or the tableau's worst."""
    doubt = noise * (inflation if inflation > worst else worst)
    return doubt if doubt < allowance else allowance


@summing_step
def _target_size(state: Floats) -> float:
    size = 0.0
    for j in range(state.shape[1]):
        size += abs(state[TARGET, j] * state[SIGN, j]) * state[NORM, j]
    return size


@inlined
def _break_tie(state: Floats, cursor: Any) -> int:
    """Turn the heading. Return the tied variable that stops the turn, or else the first."""
    if not cursor.has_heading:
        for i in range(state.shape[1]):
            state[HEADING, i] = 0.0
    j, share = -1, np.inf
    for i in range(state.shape[1]):
        if state[ODDS, i] < 0:
            room = (
                np.maximum(state[SIGN, i] * state[HEADING, i], 0.0)
                * state[NORM, i]
                * state[NORM, i]
            )
            turn = room / (room + _overshoot(state, cursor, i)) if state[SIGN, i] else np.inf
            if j < 0 or turn < share or (turn == share and state[POSITION, i] < state[POSITION, j]):
                j, share = i, turn
    share = np.minimum(share, 1.0)
    for i in range(state.shape[1]):
        direction = (state[TARGET, i] - state[COEF, i]) * abs(state[SIGN, i])
        state[HEADING, i] += share * (direction - state[HEADING, i])
    state[HEADING, j], cursor.has_heading = 0.0, 1
    return j


@inlined
def _has_too_many_features(state: Floats, cursor: Any) -> bool:
    if cursor.max_features >= state.shape[1] or cursor.lam == BEFORE_START:
        return False
    count, noise = 0, _noise(cursor, cursor.size)
    for j in range(state.shape[1]):
        will_move = abs(state[TARGET, j] * state[SIGN, j]) * state[NORM, j] > noise
        count += will_move or state[COEF, j] != 0
    return count > cursor.max_features


# Moving to it


@inlined
def _advance(state: Floats, cursor: Any, j: int) -> float:
    """Move to where variable j's constraint binds. Return the fall in the sum of squares."""
    lam, odds = cursor.lam, state[ODDS, j]
    if odds < np.inf:
        noise = _noise(cursor, cursor.size)
        padding = noise if state[SIGN, j] else _tie(cursor, noise, lam)
        odds -= padding * state[NORM, j] / _overshoot(state, cursor, j)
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
    cursor.size, cursor.has_heading = np.minimum(_size(state), cursor.size_counted), 0
    return gain


@inlined
def _largest_bound(state: Floats, cursor: Any) -> float:
    """The lambda at which the first of the target's correlations touches its bound."""
    lam = least = 0.0
    if cursor.lam == BEFORE_START:  # If the unpenalised variables fit y, the rest is rounding.
        least = cursor.allowance + 8 * _noise(cursor, _target_size(state))
    for j in range(state.shape[1]):
        overshoot = _sure_overshoot(state, cursor, j)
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
    noise = _noise(cursor, cursor.size)
    allowance, worst = cursor.allowance + 4 * noise, cursor.worst_inflation
    for j in range(state.shape[1]):
        sign, target, norm = state[SIGN, j], state[TARGET, j], state[NORM, j]
        coef, penalty = state[COEF, j], state[PENALTY, j]
        moved = left * coef + gone * target
        # A coefficient within rounding of its limit is put on it, so that ties are exact.
        limit = coef if method == STAGEWISE else 0.0
        keeps_sign = (method == LASSO) & ((penalty > 0) | positive)
        distance = sign * moved if keeps_sign else abs(moved - limit)
        doubt = _doubt(-state[DIAGONAL, j] * norm * norm, worst, noise, allowance)
        moved = moved if distance * norm > doubt else limit
        state[COEF, j] = coef if sign == 0 else moved


@summing_step
def _size(state: Floats) -> float:
    size = 0.0
    for j in range(state.shape[1]):
        size += abs(state[COEF, j]) * state[NORM, j]
    return size


@summing_step
def _has_drifted(state: Floats, cursor: Any) -> bool:
    """Test c = Z'y - G b against the data along two random directions (Freivalds 1977)."""
    first = second = 0.0
    for j in range(state.shape[1]):
        change, coef = state[CORRELATION, j] - state[START, j], state[COEF, j]
        first += state[PROBE, j] * change + state[PROBE_IMAGE, j] * coef
        second += state[PROBE + 1, j] * change + state[PROBE_IMAGE + 1, j] * coef
    tolerance = cursor.allowance + np.sqrt(state.shape[1]) * _noise(cursor, cursor.size)
    return not abs(first) + abs(second) <= 2 * tolerance


# Changing the active set


def is_cycling(n_tied: int, state: Floats) -> bool:
    """Whether a tie has taken so many pivots that rounding must be steering them."""
    return n_tied > 1000 + 200 * state.shape[1]


_is_cycling = inlined(is_cycling)


@lean_kernel
def pivot(tableau: Floats, pending: Floats, state: Floats, cursors: Any, j: int) -> bool:
    """Take a pivot on Python's behalf."""
    return _pivot(tableau, pending, state, cursors[0], j)


@inlined
def _pivot(tableau: Floats, pending: Floats, state: Floats, cursor: Any, j: int) -> bool:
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
    """Add side * t[j] * t to `column` for each term t, four at a time, and clear each t[j]."""
    fours = len(terms) - len(terms) % 4
    for k in range(0, fours, 4):
        a, b, c, d = terms[k], terms[k + 1], terms[k + 2], terms[k + 3]
        at_a, at_b, at_c, at_d = side * a[j], side * b[j], side * c[j], side * d[j]
        for i in range(len(column)):
            column[i] += at_a * a[i] + at_b * b[i] + at_c * c[i] + at_d * d[i]
    for k in range(fours, len(terms)):
        a = terms[k]
        at_a = side * a[j]
        for i in range(len(column)):
            column[i] += at_a * a[i]
    for k in range(len(terms)):
        terms[k, j] = 0.0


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
