"""The dual path of the generalized lasso (Tibshirani and Taylor 2011).

b is optimal when ``X'W(y - X b) = D'u`` for some u with ``|u| <= lambda`` that equals
``lambda * sign(D b)`` wherever D b is not zero. As lambda falls, a row of D moves to the
boundary when its u_i reaches +-lambda, and back when its (D b)_i returns to zero.

The paper takes the dual of least norm. Here the free rows are kept linearly independent, as
the basis of the simplex method is: a row in their span waits, on the boundary or parked at
u_i = 0, until a pivot takes it out of their span. So every system has one solution, and a
graph needs only a spanning forest.
"""

from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np

from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured import events
from lars_path.solvers.structured.events import FREE, NOISE, SIGN, STATE, TARGET, States
from lars_path.solvers.structured.knots import History, Knots

Aims: TypeAlias = tuple[Indices, Floats, Floats]
Stop: TypeAlias = Callable[[int, float, float, int], bool]

_MOST_DOUBT = 4.0**8


class Algebra(Protocol):
    """Least squares under the constraint that D b is zero in the free rows.

    Its answers are rows, their targets (see `events`) and the rounding in those. A row in
    the span of the free rows has infinite noise: nothing can happen to it.
    """

    size: int  # The number of coefficients.
    states: States  # At first a basis of the rows is FREE and the rest are PARKED.

    def aims(self) -> Aims:
        """The targets of all rows."""

    def pivot(self, row: int, state: int, lam: float) -> Aims:
        """Give `row` a new state at `lam`, and return at least the targets that change."""

    def keep(self, lam: float) -> None:
        """Note that `lam`, on the present segment, is a knot."""

    def nullity(self, zero: Indices) -> int:
        """The nullity of some rows of D."""


def follow_dual_path(algebra: Algebra, stop: Stop) -> Knots:
    """Follow the path down to 0, or until ``stop(steps, lambda, largest lambda, df)``."""
    walk, record = _Walk(algebra), _Record(algebra)
    while walk.next_lambda > 0:
        lam, norm = walk.next_lambda, walk.next_norm()
        df, rows, signs = walk.cross_knot()
        if rows:
            record.add(lam, norm, df, rows, signs)
            if stop(len(record.lambdas) - 1, lam, record.lambdas[0], walk.df):
                return record.knots()
    rows = walk.vanishing_rows()
    df = walk.nullity(rows) if len(rows) else walk.df
    record.add(0.0, walk.next_norm(), df, rows.tolist(), [0] * len(rows))
    return record.knots()


class _Walk:
    """The present segment of the dual path."""

    def __init__(self, algebra: Algebra):
        self._algebra = algebra
        free = algebra.states == FREE
        self.df = algebra.size - int(free.sum())
        rows, targets, noises = algebra.aims()
        resting = np.zeros(len(free))
        resting[rows] = targets
        above = 2 * float(np.abs(resting).max(initial=0)) or 1.0
        self._board = events.new_board(algebra.states, resting * free, above)
        self._lines, self._flags, self._norm, _, _, self._changed = self._board
        self._row, self.next_lambda = events.aim(self._board, rows, targets, noises, above, 1.0)

    def next_norm(self) -> float:
        return float(self._norm[0] + self._norm[1] * self.next_lambda)

    def nullity(self, also_zero: Indices) -> int:
        zero = self._flags[SIGN] == 0
        zero[also_zero] = True
        return self._algebra.nullity(np.flatnonzero(zero))

    def vanishing_rows(self) -> Indices:
        """The rows in which D b reaches zero just as lambda does."""
        vanishing = np.abs(self._lines[:, TARGET]) <= self._lines[:, NOISE]
        return np.flatnonzero(vanishing & (self._flags[SIGN] != 0))

    def cross_knot(self) -> tuple[int, list[int], list[int]]:
        """Pass the next knot. Return its df, the rows that change there, and their new signs."""
        df_above = self.df
        self._resolve_ties()
        count, is_mixed = events.settle(self._lines, self._flags, self._changed)
        rows = self._changed[:count]
        df = self.nullity(rows) if is_mixed else min(df_above, self.df)
        return df, rows.tolist(), self._flags[SIGN][rows].tolist()

    def _resolve_ties(self) -> None:
        """Pivot until the path can move on."""
        lam, doubt = self.next_lambda, 1.0
        place, visited = 0, {0}  # A hash of the states, and its values so far at this knot.
        while self.next_lambda == lam:
            row, before = self._row, int(self._flags[STATE, self._row])
            state = events.flip(self._lines, self._flags, self._norm, row, lam)
            self.df += -1 if state == FREE else 1
            place ^= hash((row, before + 2)) ^ hash((row, state + 2))
            if place in visited:  # Only rounding can lead back, so it was underrated.
                doubt, visited = _raise_doubt(doubt, lam), set()
            visited.add(place)
            aims = self._algebra.pivot(row, state, lam)
            self._row, self.next_lambda = events.aim(self._board, *aims, lam, doubt)


def _raise_doubt(doubt: float, lam: float) -> float:
    if doubt >= _MOST_DOUBT:
        raise FloatingPointError(
            f"The path cannot be followed below lambda = {lam:.6g}: the problem is too badly "
            "conditioned for double precision. End the path above that with stop_ratio=, or "
            "narrow the range of the weights and of the rows of D."
        )
    return 4 * doubt


class _Record:
    """The knots so far."""

    def __init__(self, algebra: Algebra):
        self._algebra = algebra
        self.lambdas: list[float] = []
        self._df: list[int] = []
        self._norms: list[float] = []
        self._rows: list[int] = []
        self._signs: list[int] = []
        self._offsets = [0]

    def add(self, lam: float, norm: float, df: int, rows: list[int], signs: list[int]) -> None:
        self._algebra.keep(lam)
        self._norms.append(max(norm, self._norms[-1]) if self._norms else 0.0)
        self.lambdas.append(lam)
        self._df.append(df)
        self._rows += rows
        self._signs += signs
        self._offsets.append(len(self._rows))

    def knots(self) -> Knots:
        signs = History(
            np.zeros_like(self._algebra.states),
            np.array(self._rows, dtype=np.intp),
            np.array(self._signs, dtype=np.int8),
        )
        lambdas, norms = np.array(self.lambdas), np.array(self._norms)
        return Knots(lambdas, norms, np.array(self._df), signs, np.array(self._offsets))
