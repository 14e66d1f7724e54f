"""Which row of D changes its state next.

Each row has one quantity to watch. A FREE row has (D b)_i = 0 and watches its dual u_i, which
must stay within +-lambda. A row on the boundary, in state +-1, has u_i = +-lambda and watches
(D b)_i, which must keep that sign. A PARKED row has u_i = 0 and needs (D b)_i = 0.

The quantity runs straight from its value NOW, at lambda = SINCE, to its TARGET at lambda = 0.
If it has the slack g now and overshoots by h at the target, it meets its bound at the share
h / (g + h) of lambda. An overshoot counts only if it exceeds NOISE, the rounding in the target.
ERROR is the rounding in NOW: a short move takes on only a small part of the noise.

On badly scaled data a quantity can cross its whole range within the last digit of lambda. So a
step is measured by the share g / (g + h) that is *gone*, and not by the difference of lambdas.
"""

from typing import NamedTuple

import numpy as np

from lars_path.runtime.compile import kernel, step
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.structured.faces import States
from lars_path.solvers.structured.tournament import enter, new_tournament, replay, winner

FREE, PARKED = 0, 2
NOW, SINCE, TARGET, NOISE, ERROR = range(5)  # The columns of `lines`.
STATE, SIGN, REPORTED, LISTED = range(4)  # The rows of `flags`. SIGN is that of (D b)_i.
TIE = 2.0**-42  # Events whose lambdas agree to this share are one knot.
_MOST_JUMP = 2.0**-26  # The share of its size by which that may move a quantity.

# Rows that are due at once rank above every lambda. Among equals the least index wins, which
# is Murty's rule and cannot cycle. But it is slow and takes tiny pivots, so until a cycle shows,
# a greedy bonus puts the clearest violation first.
_UNPARK, _TIED, _IDLE, _BONUS = 1.7e308, 1.6e308, 1.5e308, 1e304


class Board(NamedTuple):
    """What is known of every row."""

    lines: Floats
    flags: States
    norm: Floats  # norm1(D b) is norm[0] + norm[1] * lambda.
    stride: Floats  # The last step's lambda at its start, and the share gone.
    due: Floats  # A tournament of each row's next lambda, or its rank if it is due at once.
    changed: Indices  # The rows whose sign has changed at this knot, and last their number.
    shortest: float  # A step of a smaller share of lambda is taken for a tie.


def new_board(states: States, targets: Floats, lam: float, shortest: float) -> Board:
    """The board for rows that rest at `targets` above `lam`."""
    lines = np.zeros((len(states), 5))
    lines[:, NOW], lines[:, SINCE] = targets, lam
    flags = np.zeros((4, len(states)), dtype=np.int8)
    flags[STATE] = states
    due, changed = new_tournament(len(states), 0.0), np.zeros(len(states) + 1, dtype=np.intp)
    return Board(lines, flags, np.zeros(2), np.zeros(2), due, changed, shortest)


@step
def _gone(board: Board, row: int, lam: float) -> float:
    """The share of the way from its SINCE to its target that a row has gone at `lam`."""
    since = board.lines[row, SINCE]
    return board.stride[1] if since == board.stride[0] else (since - lam) / since


@step
def _error_at(board: Board, row: int, lam: float) -> float:
    """The rounding in the watched quantity at `lam`."""
    error, noise = board.lines[row, ERROR], board.lines[row, NOISE]
    if error >= noise or noise == np.inf:
        return noise
    return error + (noise - error) * _gone(board, row, lam)


@step
def _present(board: Board, row: int, state: int, lam: float) -> float:
    """The watched quantity at `lam`, put on its bound if only rounding keeps it off."""
    now, since = board.lines[row, NOW], board.lines[row, SINCE]
    target, noise = board.lines[row, TARGET], board.lines[row, NOISE]
    if since == lam:
        return now
    gone, to_go = _gone(board, row, lam), (now - target) * (lam / since)
    value = now + gone * (target - now) if gone < 0.5 else target + to_go
    size = lam if state == FREE else abs(now)
    error = _error_at(board, row, lam) + min(TIE * abs(to_go), _MOST_JUMP * size)
    if state != FREE:
        return 0.0 if state * value <= error and state * target <= noise else value
    if lam - abs(value) > error + TIE * lam:
        return value
    side = 1.0 if value > 0 else -1.0
    return side * lam if side * target >= -noise else value


@step
def _without_drift(state: int, carried: float, fresh: float, lam: float, tolerance: float) -> float:
    """Prefer the algebra's own value, unless the row is within `tolerance` of being on its bound.

    One carried through thousands of pivots drifts, and would split a tie into several knots.
    """
    slack = lam - abs(carried) if state == FREE else abs(carried)
    is_feasible = abs(fresh) < lam if state == FREE else state * fresh > 0
    gap = abs(fresh - carried)
    return fresh if gap < slack / 2 or (gap > tolerance and is_feasible) else carried


@step
def _slack(state: int, now: float, target: float, lam: float) -> float:
    """How far a row is from the bound that it is heading for."""
    return lam - (now if target > 0 else -now) if state == FREE else state * now


@step
def _due(state: int, now: float, target: float, noise: float, lam: float, tidy: bool) -> float:
    """The lambda of a row's next event, or its rank if that is now, or 0 if it has none."""
    overshoot = abs(target)
    if overshoot <= noise:
        # A row that stays at zero joins the free rows if it can, so that their rank gives df.
        return _IDLE if state != FREE and tidy and now == 0 and noise < np.inf else 0.0
    if state == PARKED:
        return _UNPARK
    if state * target > 0:
        return 0.0
    slack = _slack(state, now, target, lam)
    # However short, a step lowers lambda.
    return lam * min(overshoot / (slack + overshoot), 1 - 4 * EPS) if slack > 0 else _TIED


@step
def _tally(norm: Floats, lines: Floats, row: int, sign: int) -> None:
    """Add a row's line to that of the penalty."""
    norm[0] += sign * lines[row, TARGET]
    norm[1] += sign * (lines[row, NOW] - lines[row, TARGET]) / lines[row, SINCE]


@kernel
def aim(
    board: Board,
    rows: Indices,
    targets: Floats,
    noises: Floats,
    nows: Floats,
    lam: float,
    noise_factor: float,
    greedy: bool,
) -> tuple[int, float, float]:
    """Point `rows` at new targets from `lam`, and add those whose sign changes to `changed`.

    `noise_factor` multiplies the noise. Returns the next row to pivot, the lambda at which it is
    due, and the share of `lam` that is gone by then.
    """
    lines, flags, norm, changed = board.lines, board.flags, board.norm, board.changed
    is_all = len(rows) == len(lines)
    for k in range(len(rows)):
        row, target, noise = rows[k], targets[k], noises[k] * noise_factor
        state, before, sign = flags[STATE, row], flags[SIGN, row], 0
        now = _present(board, row, state, lam) if noise < np.inf else 0.0
        if len(nows) and noise < np.inf and state != PARKED:
            now = _without_drift(state, now, nows[k], lam, noise + TIE * (abs(target) + abs(now)))
        if before and state != FREE:  # Or else `flip` has taken it out.
            _tally(norm, lines, row, -before)
        lines[row, ERROR] = _error_at(board, row, lam) if now else 0.0
        lines[row, NOW], lines[row, SINCE] = now, lam
        lines[row, TARGET], lines[row, NOISE] = target, noise
        due = _due(state, now, target, noise, lam, noise_factor == 1)
        if greedy and due >= _TIED:
            due += _BONUS * np.log(abs(target) / noise)
        if is_all:
            board.due[len(board.due) // 2 + row] = due
        else:
            enter(board.due, row, due)
        if abs(state) == 1 and (now != 0 or state * target > noise):
            sign = state
            _tally(norm, lines, row, sign)
        if sign != before or (sign and now == 0):
            flags[SIGN, row] = sign
            if not flags[LISTED, row]:
                flags[LISTED, row] = True
                changed[changed[-1]] = row
                changed[-1] += 1
    if is_all:
        replay(board.due)
    return _next_event(board, rows, lam)


@step
def _next_event(board: Board, rows: Indices, lam: float) -> tuple[int, float, float]:
    row, due = winner(board.due), board.due[len(board.due) // 2 :]
    if due[row] == 0:
        return row, 0.0, 1.0
    state = board.flags[STATE, row]
    bound = np.sign(board.lines[row, TARGET]) * lam if state == FREE else 0.0
    if due[row] >= lam * (1 - board.shortest) or _present(board, row, state, lam) == bound:
        return row, lam, 0.0
    when, gone = due[row], _gone_when_due(board, row, lam)
    for other in rows:  # Lambda cannot tell these apart.
        if due[other] >= when * (1 - 4 * EPS) and _gone_when_due(board, other, lam) < gone:
            row, gone = other, _gone_when_due(board, other, lam)
    return row, when, gone


@step
def _gone_when_due(board: Board, row: int, lam: float) -> float:
    """The share of `lam` that will be gone at a row's next event."""
    now, since, target = board.lines[row, NOW], board.lines[row, SINCE], board.lines[row, TARGET]
    if since != lam:
        return (lam - board.due[len(board.due) // 2 + row]) / lam
    slack = _slack(board.flags[STATE, row], now, target, lam)
    return slack / (slack + abs(target))


@kernel
def flip(lines: Floats, flags: States, norm: Floats, row: int, lam: float) -> int:
    """Move a free row to the boundary, or any other row to the free ones. Return its state."""
    state = flags[STATE, row]
    _tally(norm, lines, row, -flags[SIGN, row])
    if state == FREE:
        flags[STATE, row], now = (1 if lines[row, TARGET] > 0 else -1), 0.0
    else:
        flags[STATE, row], now = FREE, (0.0 if state == PARKED else state * lam)
    lines[row, NOW], lines[row, SINCE], lines[row, TARGET] = now, lam, 0.0
    lines[row, ERROR] = lines[row, NOISE] = 0.0
    return flags[STATE, row]


@kernel
def settle(lines: Floats, flags: States, changed: Indices) -> tuple[int, bool]:
    """Close a knot: keep in `changed` the rows that are zero at it but not on both sides of it.

    Returns their number, and whether neither side has as many zeros as the knot itself.
    """
    count, nonzero_above, nonzero_below = 0, False, False
    for k in range(changed[-1]):
        row = changed[k]
        above, below = flags[REPORTED, row], flags[SIGN, row]
        flags[LISTED, row], flags[REPORTED, row] = False, below
        if above != below or (below and lines[row, NOW] == 0):
            nonzero_above |= above != 0
            nonzero_below |= below != 0
            changed[count] = row
            count += 1
    changed[-1] = 0
    return count, nonzero_above and nonzero_below
