"""Newton's method along a path, for any loss: a block of neighbouring lambdas at a time.

Each lambda starts from a line through the last solutions, and all share one quadratic model, made
at the middle of the block. The next block is as long as this one has earned.
"""

import numpy as np

from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.types import Floats, Mask
from lars_path.solvers.continuation.newton import LocalLoss, correct, descend, reversed_groups
from lars_path.solvers.continuation.problem import Point, stack
from lars_path.solvers.quadratic.swept_model import SweptModel

_FIRST_SPAN, _LONGEST_SPAN = 0.3, 3.0  # Of a block, in log lambda.
_SWEPT_SPAN = 0.25  # Descent gains little from a long one.
_QUICK, _SLOW = 9, 14  # Steps, from which the next block is longer or shorter.
_UNFINISHED = 30  # What descent would have needed, over what it had done when it gave up.
_BLOCK_VALUES = 2**22  # Of the fits, for all the lambdas of a block.


class Blocks:
    """What one block of a path has taught about the next."""

    def __init__(self, n_fitted: int):
        self._most, self._span = max(_BLOCK_VALUES // n_fitted, 1), _FIRST_SPAN
        self._is_rough, self._is_far = True, False
        self._sweeps = 0.0  # For each lambda, when coordinate descent was last tried.
        self._ceiling = 0.0  # Far above the loss of any solution.
        self._history: list[Point] = []

    def next_run(self, start: float, lambdas: Floats) -> Floats:
        """The first few lambdas, to be solved together."""
        is_near = lambdas[: self._most] > min(start, lambdas[0] * 1.05) * np.exp(-self._span)
        return lambdas[: max(np.count_nonzero(is_near), 1)]

    def remember(self, start: Point, points: list[Point]) -> None:
        """Keep the solutions that were found from `start`, for extrapolating the next."""
        if not (self._history and self._history[-1] is start):
            self._history = [start] if start.lam < np.inf else []
        is_down = not points or points[0].lam < start.lam
        self._history = [*self._history[-16:], *points] if is_down else []

    def solve(self, loss: LocalLoss, run: Floats, near: list[Point]) -> Floats:
        """The solutions at some of the first lambdas, and at least at one that is alone.

        `near` is the start of the run, or else the last attempts at it.
        """
        known = stack(near, loss.columns)
        if run[0] and near[0].lam < np.inf and not self._is_far:
            solutions = self._solve_together(loss, run, near[0], known)
            if len(solutions) or len(run) > 1:
                return solutions
        self._is_far = False
        return descend(loss, run[0], known[0], self._sweeps)[None]

    def _solve_together(self, loss: LocalLoss, run: Floats, start: Point, known: Floats) -> Floats:
        is_retry = start.lam == run[0]
        guesses = known if is_retry else self._extrapolate(loss, run, start, known)
        is_stable = stable_groups(loss.penalty, np.vstack([known[:1], guesses]))
        state = run[len(run) // 2], guesses[len(run) // 2], is_stable
        model = loss.quick_model(*state, self._sweeps, self._is_rough)
        solutions, is_done, steps = correct(loss, model, run, guesses)
        count = int(np.argmin(np.append(is_done, False)))
        if is_swept := isinstance(model, SweptModel):
            sweeps = model.sweeps / len(run) * (1 if count == len(run) else _UNFINISHED)
            self._sweeps = max(sweeps, is_retry * self._sweeps)
        if count < len(run):
            self._is_far = not count and not self._is_rough
            self._is_rough &= count > 0
            self._span = np.log(run[0] / run[-1]) / 2
        elif is_swept:
            self._span = _SWEPT_SPAN
        elif not is_retry:
            growth = 1.4 if steps <= _QUICK else 0.7 if steps >= _SLOW else 1.0
            self._span = float(np.clip(self._span * growth, _FIRST_SPAN / 3, _LONGEST_SPAN))
        return solutions[:count]

    def _extrapolate(self, loss: LocalLoss, run: Floats, start: Point, known: Floats) -> Floats:
        """Continue the line through the last solutions. A group that would turn stops at zero."""
        history, penalty = self._history, loss.penalty
        if len(history) < 2 or history[-1] is not start or run[0] > start.lam:
            return known.repeat(len(run), axis=0)
        wanted = start.lam * (start.lam / run[-1]) ** 0.4  # A longer base evens out the kinks.
        earlier = min(history[:-1], key=lambda point: abs(np.log(point.lam / wanted)))
        shares = np.log(start.lam / run) / np.log(earlier.lam / start.lam)
        guesses = known + shares.clip(max=8)[:, None] * (known - stack([earlier], loss.columns))
        turned = reversed_groups(penalty, known, guesses)
        guesses = np.where(penalty.spread(turned), 0.0, guesses)
        # A line can overshoot so far that the loss overflows.
        self._ceiling = self._ceiling or 1e3 * (abs(loss.value(known[0])) + loss.null_size)
        return (
            guesses if loss.value(guesses[-1]) < self._ceiling else known.repeat(len(run), axis=0)
        )


def stable_groups(penalty: GroupPenalty, coefs: Floats) -> Mask:
    """The groups that stay well away from zero, and so smooth, over these solutions."""
    along = penalty.sums(coefs * penalty.directions(coefs[0]))
    least, most = along.min(axis=0), penalty.norms(coefs).max(axis=0)
    return (least > np.where(penalty.sizes > 1, 0.6, 0.2) * most) | ~penalty.has_kink
