"""Wide data: walk on a pool of likely variables, then prove the stretch for all the others.

A round walks some dozens of knots, screens every column against them in one pass over X, keeps the
knots before the first at which an outside variable reaches its bound, and refills the pool.
"""

from typing import Any

import numpy as np

from lars_path.designs.base import PlainDesign
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.homotopy import tableau
from lars_path.solvers.homotopy.screening import PoolScreen, ScreenResult
from lars_path.solvers.homotopy.state import STEPWISE
from lars_path.solvers.homotopy.walker import Checkpoint, Stretch, Variables, Walker


class PoolWalker:
    """A `Walker` for all of `variables` that never holds more than a pool of them.

    `spare` is the number of inactive variables in the pool to begin with.
    """

    def __init__(self, variables: Variables, cursors: Any, delay: int, spare: int):
        self._jumps = cursors[0]["method"] == STEPWISE
        if self._jumps or not variables.loss.design.in_memory:
            spare *= 2  # Rounds are short, or dear.
        self._all, self._cursors, self._delay, self._spare = variables, cursors, delay, spare
        self._least_spare, self._foresight = spare, 24  # The knots that a pool may be good for.
        self._screen = PoolScreen(variables, cursors)
        self._stop_lambda = float(cursors[0]["stop_lambda"])
        self.is_ill_conditioned = False
        self._last: Checkpoint | None = None
        self._positions = np.empty(0, np.intp)
        self._columns = np.empty((0, variables.loss.design.n_rows))  # One in each row.
        self._walker: Walker | None = None
        self._scores = self._screen.ratios(variables.loss.correlations)
        self._needed = np.empty(0, np.intp)

    def walk(self, room: int) -> Stretch:
        """Find and prove up to `room` more knots."""
        walker = self._walker = self._refill()
        # The first knots take long strides, which no pool foresees for long. Nor can it foresee
        # the jumps of a stepwise path, however large it is.
        room = min(room, 8 if self._jumps else self._foresight)
        stretch = walker.walk(room)
        self.is_ill_conditioned |= walker.is_ill_conditioned
        if not len(stretch.coefs):
            return stretch
        result = self._screen.judge(stretch, self._columns, walker.state, self._last)
        self._plan_next_pool(stretch, result, room)
        if result.n_proved < len(stretch.coefs):
            stretch = stretch.head(result.n_proved)
        if result.n_proved:
            self._last = stretch.point(-1)
        return stretch

    def _plan_next_pool(self, stretch: Stretch, result: ScreenResult, room: int) -> None:
        n_proved, self._scores = result.n_proved, result.scores
        self._foresight = 12 + (room + n_proved) // 2
        # The disproved knots held the pool's correlations down, so those that they used score low.
        self._scores[self._positions[stretch.signs[n_proved:].any(axis=0)]] = np.inf
        # Without progress the pool only grows, so it must come to hold the next event.
        stay = result.tied if n_proved else self._positions
        self._needed = np.append(result.failed[: self._spare // 2 + 1], stay)
        if n_proved == room:
            self._spare = max(int(0.85 * self._spare), self._least_spare)
        elif 4 * n_proved < room and not self._jumps:
            self._spare = int(1.5 * self._spare)

    def _refill(self) -> Walker:
        loss, _, penalty, ridge = self._all
        wanted = self._choose()
        kept = np.flatnonzero(wanted[self._positions])
        wanted[self._positions] = False
        new = np.flatnonzero(wanted)
        columns = self._allocate(len(kept) + len(new))
        np.take(self._columns, kept, axis=0, out=columns[: len(kept)], mode="clip")
        columns[len(kept) :] = loss.design.columns(new).T
        positions = np.concatenate([self._positions[kept], new])
        distinct = ~self._screen.mark_copies(columns, positions, len(kept))
        if not distinct.all():
            columns, positions = columns[distinct], positions[distinct]

        matrix = self._carry_tableau(kept, columns, ridge[positions])
        if self._last:
            lam, coef, sign = self._last
            padding = (0, len(positions) - len(kept))
            self._last = Checkpoint(lam, np.pad(coef[kept], padding), np.pad(sign[kept], padding))
        else:
            self._cursors[0]["stop_lambda"] = self._stop_lambda
        self._positions, self._columns = positions, columns
        pool = loss.on(
            PlainDesign(columns.T, None, loss.design.squared_norms[positions]), positions
        )
        variables = Variables(pool, positions, penalty[positions], ridge[positions])
        return Walker(variables, self._cursors, self._delay, self._last, matrix)

    def _allocate(self, size: int) -> Floats:
        """Room for a pool's columns, if there is also memory for the walk on them."""
        n_rows = self._all.loss.design.n_rows
        n_active = int(np.count_nonzero(self._last.sign)) if self._last else 0
        order = n_rows if self._all.outgrow_tableau(n_active) else size
        require_memory(
            8.0 * size * (2 * n_rows + 3 * order),
            f"Following {size:,} variables at once",
            "Stop the path earlier with max_features=, max_steps= or stop_ratio=.",
        )
        return np.empty((size, n_rows))

    def _choose(self) -> Mask:
        """The variables in use, those that must be there, and the likeliest of the rest."""
        wanted = self._all.penalty == 0
        wanted[self._needed] = True
        if self._last:
            wanted[self._positions[(self._last.sign != 0) | (self._last.coef != 0)]] = True
        scores = np.where(wanted | self._screen.is_idle, -np.inf, self._scores)
        count = min(self._spare, len(scores))
        likeliest = np.argpartition(scores, -count)[-count:]
        wanted[likeliest[scores[likeliest] > -np.inf]] = True
        wanted[0] |= not wanted.any()
        return wanted

    def _carry_tableau(self, kept: Indices, columns: Floats, ridge: Floats) -> Floats | None:
        if not (self._last and self._walker):
            return None
        matrix = self._walker.tableau_at(self._last)
        if matrix is None:
            return None
        matrix = tableau.exchange(matrix, self._last.sign != 0, kept, columns)
        new = np.arange(len(kept), len(columns))
        matrix[new, new] += ridge[new]
        return matrix
