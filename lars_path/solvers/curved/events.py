"""Where groups enter and leave a curved path.

A ladder of lambdas is solved, and each gap where something changes, or might change and change
back, is refined. A group's length falls to zero linearly on the side where it is in the model,
so secants from that side find the event, whatever the other side looks like.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.curved.tracker import Tracker

# Shares of the largest lambda. The last part is used only while a group has yet to enter.
_LADDER = np.concatenate([0.9 ** np.arange(66), 0.5 ** np.arange(11, 27), 0.1 ** np.arange(9, 21)])
_ALWAYS = 82
_SAME = 1e-8  # Events this near, as a share of lambda, are one knot.


class Knot(NamedTuple):
    """The groups that enter and leave at one lambda."""

    lam: float
    entered: Indices
    left: Indices


class _Sample(NamedTuple):
    lam: float
    coefs: Floats
    active: Mask
    room: Floats  # How far each group is from changing, in the units of a correlation.
    noise: Floats


class EventScan:
    """Yields the knots above `floor` in order, finding them only as they are asked for."""

    def __init__(self, tracker: Tracker, floor: float = 0.0):
        self._tracker = tracker
        ladder = tracker.lambda_max * _LADDER
        self._ladder = [*ladder[ladder > floor], floor] if floor else list(ladder[ladder > 0])
        self._knots: list[Knot] = []
        self._rung = 0

    def __iter__(self) -> Iterator[Knot]:
        count = 0
        while True:
            with self._tracker.lock:
                while not self._is_final(count) and self._rung < len(self._ladder) - 1:
                    self._advance()
            if count == len(self._knots):
                return
            yield self._knots[count]
            count += 1

    def _is_final(self, index: int) -> bool:
        """Whether this knot is found, and nothing further down could tie with it."""
        found = index < len(self._knots)
        return found and self._knots[index].lam > self._ladder[self._rung] * (1 + 10 * _SAME)

    def _advance(self) -> None:
        """Find the events between this rung and the next."""
        rung = self._rung
        first = max(rung - 1, 0)
        samples = [self._sample(lam) for lam in self._ladder[first : rung + 3]]
        place, bottom = rung - first, self._ladder[rung + 1]
        if rung >= _ALWAYS and not (self._sample(0.0).active & ~samples[place].active).any():
            self._rung = len(self._ladder) - 1
            return
        changes: list[tuple[float, int, bool]] = []
        while samples[place].lam > bottom:
            high, low = samples[place : place + 2]
            movers = np.flatnonzero(high.active != low.active).tolist()
            estimates = [_estimate(samples, place, g) for g in movers]
            trials = [lam for lam, is_root in estimates if not is_root]
            if trials or self._may_hide_events(samples, place):
                trial = max(trials, default=(high.lam + low.lam) / 2)
                samples.insert(place + 1, self._sample(trial))
                continue
            changes += [(e[0], g, low.active[g]) for e, g in zip(estimates, movers, strict=True)]
            place += 1
        self._knots, self._rung = _merged(self._knots, changes, self._ladder[0]), rung + 1

    def _sample(self, lam: float) -> _Sample:
        data, penalty = self._tracker.data, self._tracker.penalty
        (point,) = self._tracker.solve(np.array([lam]))
        coefs, scales = point.dense(data.n_columns), penalty.norms(data.norms)
        effects = penalty.norms(coefs * data.norms) * scales
        effects += lam * penalty.ridge * penalty.norms(coefs)
        noise = 1e-10 * lam * penalty.weights + 1e-13 * data.response_norm * scales
        slack = lam * penalty.weights - penalty.pulls(self._tracker.correlations(point))
        return _Sample(
            lam, coefs, effects > noise, np.where(effects > noise, effects, slack), noise
        )

    def _may_hide_events(self, samples: list[_Sample], place: int) -> bool:
        """Whether a group that is the same at both ends of a gap may differ in between."""
        high, low = samples[place : place + 2]
        if high.lam - low.lam <= _SAME * high.lam:
            return False
        turns = self._tracker.penalty.sums(high.coefs * low.coefs) <= 0
        # A dip is suspected when the lines from both sides reach zero inside the gap.
        dips = high.active == low.active
        for near, far, outer in (high, low, place - 1), (low, high, place + 2):
            if 0 <= outer < len(samples):
                beyond = samples[outer]
                ratio = (far.lam - near.lam) / (near.lam - beyond.lam)
                room = near.room + ratio * (near.room - beyond.room)
                dips &= (beyond.active != near.active) | (room < -100 * (1 + ratio) * near.noise)
                dips &= (beyond.active == near.active) | (near.room > 1e6 * near.noise)
        return bool((dips | (turns & high.active & low.active)).any())


def _estimate(samples: list[_Sample], place: int, group: int) -> tuple[float, bool]:
    """The lambda of a group's event in this gap and True, or a lambda to try next and False."""
    high, low = samples[place : place + 2]
    middle = (high.lam + low.lam) / 2
    near, outer = (high, place - 1) if high.active[group] else (low, place + 2)
    if 0 <= outer < len(samples) and samples[outer].active[group]:
        beyond = samples[outer]
        rise = beyond.room[group] - near.room[group]
        if rise > 0:
            root = near.lam - near.room[group] * (beyond.lam - near.lam) / rise
            first, second = abs(root / near.lam - 1), abs(root - beyond.lam) / near.lam
            if first < 1e-7 and first * second < 1e-11:
                return root, True
            # Fall a little short, so as to land on the side that says where the event is.
            trial = root + (near.lam - root) * np.clip(second, 1e-3, 0.2)
            if low.lam < trial < high.lam:
                return trial, False
    return middle, high.lam - low.lam < 1e-11 * high.lam


def _merged(knots: list[Knot], changes: list[tuple[float, int, bool]], top: float) -> list[Knot]:
    """Add the changes (lambda, group, enters), joining those that tie."""
    knots, nobody = list(knots), np.empty(0, dtype=np.intp)
    for lam, group, enters in sorted(changes, reverse=True):
        if not knots or lam < knots[-1].lam * (1 - _SAME):
            knots.append(Knot(top if lam > top * (1 - _SAME) else float(lam), nobody, nobody))
        last = knots.pop()
        entered = np.union1d(last.entered, [group]) if enters else last.entered
        left = last.left if enters else np.union1d(last.left, [group])
        both = np.intersect1d(entered, left)
        if len(entered) + len(left) > 2 * len(both):
            knots.append(Knot(last.lam, np.setdiff1d(entered, both), np.setdiff1d(left, both)))
    return knots
