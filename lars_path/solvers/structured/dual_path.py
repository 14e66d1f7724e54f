"""The dual path of the generalized lasso (Tibshirani and Taylor 2011).

b is optimal when ``X'W(y - X b) = D'u`` for some u with ``|u| <= lambda`` that equals
``lambda * sign(D b)`` wherever D b is not zero. As lambda falls, a row of D moves to the
boundary when its u_i reaches +-lambda, and back when its (D b)_i returns to zero.

The paper takes the dual of least norm. Here the free rows are kept linearly independent, as
the basis of the simplex method is: a row in their span waits, on the boundary or parked at
u_i = 0, until a pivot takes it out of their span. So every system has one solution, and a
graph needs only a spanning forest.
"""

from abc import ABC, abstractmethod
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from lars_path.inputs.options import Limits
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured import events
from lars_path.solvers.structured.events import FREE, NOISE, SIGN, STATE, TARGET, TIE
from lars_path.solvers.structured.faces import Faces, States
from lars_path.solvers.structured.knots import KnotLog, limits_met

_LARGEST_NOISE_FACTOR = 4.0**8
_KNOTS_PER_REPORT = 64


class Aims(NamedTuple):
    """Where the quantities that some rows watch are heading. See `events`."""

    rows: Indices
    targets: Floats
    noises: Floats  # Their rounding. It is inf for a row that the free rows hold at zero.
    nows: Floats = np.zeros(0)  # The present values, if the algebra knows them.


class Algebra(ABC):
    """Least squares under the constraint that D b is zero in the free rows."""

    faces: Faces
    states: States  # At first a basis of the rows is FREE and the rest are PARKED.
    shortest_step = TIE  # As a share of lambda. Anything shorter is a tie that rounding has split.

    @abstractmethod
    def aims(self) -> Aims:
        """The targets of all rows."""

    @abstractmethod
    def pivot(self, row: int, state: int, lam: float) -> Aims:
        """Give `row` a new state at `lam`, and return at least the targets that change."""

    def exchange(self, row: int, state: int, lam: float) -> tuple[int, Aims] | None:
        """A short cut for two pivots: a free `row`, and one that must then take its place.

        Returns that other row and the targets that change, or None if it has done nothing.
        """
        return None

    def advance(self, lam: float, gone: float) -> None:  # noqa: B027
        """Go the share `gone` of the way to the targets, to `lam`, if it carries a solution."""

    def keep(self, lam: float) -> None:  # noqa: B027
        """Note that `lam` is a knot, if the signs of D b are not enough to solve there later."""


class _Knot(NamedTuple):
    """A knot, with the rows that change there and their new signs."""

    lam: float
    norm: float
    df: int
    df_below: int
    rows: list[int]
    signs: list[int]


def follow_dual_path(algebra: Algebra, limits: Limits, progress: bool | None) -> KnotLog:
    """Find every knot, from the largest lambda down to 0 or to the first limit."""
    walk, n_rows, knots = _Walk(algebra), len(algebra.states), list[_Knot]()
    with Progress(progress, "Dual path", limits.max_steps, " knots") as bar:
        for crossings in count():
            _require_below_cap(crossings, n_rows, limits)
            knot, step = walk.cross_knot(), len(knots)
            if knot.lam and not knot.rows:  # Only the dual bends here.
                continue
            algebra.keep(knot.lam)
            knots.append(knot)
            if any(limits_met(limits, step, knot.lam, knots[0].lam, knot.df_below)):
                break
            if step % _KNOTS_PER_REPORT == 0:
                bar.update(step, f"lambda={knot.lam:.3g}")
    lambdas, norms, df, df_below, rows, signs = zip(*knots, strict=True)
    return KnotLog(
        np.array(lambdas), np.maximum.accumulate([0.0, *norms[1:]]), np.array(df),
        np.array(df_below), np.zeros(n_rows, np.int8), np.fromiter(chain(*rows), np.intp),
        np.fromiter(chain(*signs), np.int8), np.cumsum([0, *map(len, rows)]),
    ).cut(limits)  # fmt: skip


def _require_below_cap(step: int, n_rows: int, limits: Limits) -> None:
    """Real data takes far fewer steps, but a path can have exponentially many."""
    cap = 100_000 + 1000 * n_rows
    if step > cap and limits.max_steps is None:
        raise RuntimeError(
            f"The path has more than {cap:,} steps, the cap for a D of this shape. "
            "Pass a larger max_steps= to go on, or stop_ratio= to end it earlier."
        )


class _Walk:
    """The present segment of the dual path."""

    def __init__(self, algebra: Algebra):
        self._algebra = algebra
        free = algebra.states == FREE
        self._df = algebra.faces.dimension(np.zeros_like(algebra.states))
        self._fingerprint = 0  # A hash of the rows' states, which shows when they recur.
        aims = algebra.aims()
        resting = np.zeros(len(free))
        resting[aims.rows] = aims.targets
        above = 2 * float(np.abs(resting).max(initial=0)) or 1.0
        self._board = events.new_board(algebra.states, resting * free, above, algebra.shortest_step)
        self._aim(aims, above, noise_factor=1.0, greedy=True)

    def cross_knot(self) -> _Knot:
        """Go to the next knot, and turn on to the segment below it."""
        board, lam, df_above = self._board, self._next_lambda, self._df
        norm, signs = board.norm[0] + board.norm[1] * lam, board.flags[SIGN]
        board.stride[:] = self._lambda, self._gone
        self._algebra.advance(lam, self._gone)
        if not lam:  # In some rows, D b may reach zero just as lambda does.
            is_vanishing = np.abs(board.lines[:, TARGET]) <= board.lines[:, NOISE]
            rows = np.flatnonzero(is_vanishing & (signs != 0))
            df = self._nullity(rows) if len(rows) else df_above
            return _Knot(0.0, norm, df, df, rows.tolist(), [0] * len(rows))
        self._resolve_ties()
        n_changed, is_mixed = events.settle(board.lines, board.flags, board.changed)
        rows = board.changed[:n_changed]
        df = self._nullity(rows) if is_mixed else min(df_above, self._df)
        return _Knot(lam, norm, df, self._df, rows.tolist(), signs[rows].tolist())

    def _nullity(self, also_zero: Indices) -> int:
        signs = self._board.flags[SIGN].copy()
        signs[also_zero] = 0
        return self._algebra.faces.dimension(signs)

    def _resolve_ties(self) -> None:
        """Pivot until the path can move on."""
        lam, noise_factor, greedy = self._next_lambda, 1.0, True
        visited = {self._fingerprint}
        while self._next_lambda == lam:
            aims = self._pivot(self._row, lam, greedy)
            if self._fingerprint in visited:
                if not greedy:  # Only rounding can lead back, so it was underrated.
                    if noise_factor >= _LARGEST_NOISE_FACTOR:
                        raise out_of_precision(lam)
                    noise_factor *= 4
                greedy, visited = False, set()
            visited.add(self._fingerprint)
            self._aim(aims, lam, noise_factor, greedy)

    def _pivot(self, row: int, lam: float, greedy: bool) -> Aims:
        """Change the state of `row`. Murty's rule, unlike the greedy one, allows no short cut."""
        state = self._flip(row, lam)
        if greedy and state != FREE and (exchanged := self._algebra.exchange(row, state, lam)):
            other, aims = exchanged
            self._flip(other, lam)
            return aims
        return self._algebra.pivot(row, state, lam)

    def _flip(self, row: int, lam: float) -> int:
        before = int(self._board.flags[STATE, row])
        state = events.flip(self._board.lines, self._board.flags, self._board.norm, row, lam)
        self._df += -1 if state == FREE else 1
        self._fingerprint ^= hash((row, before + 2)) ^ hash((row, state + 2))  # -1 hashes as -2.
        return state

    def _aim(self, aims: Aims, lam: float, noise_factor: float, greedy: bool) -> None:
        self._lambda = lam
        self._row, self._next_lambda, self._gone = events.aim(
            self._board, *aims, lam, noise_factor, greedy
        )


def out_of_precision(lam: float) -> FloatingPointError:
    """The error for a knot that rounding leaves undecided."""
    return FloatingPointError(
        f"The path cannot be followed past lambda = {lam:.6g}: the problem is too badly "
        "conditioned for double precision. End the path above that with stop_ratio=, or bring "
        "the weights, the rows of D and the columns of X (standardize=True) to similar sizes."
    )
