"""Where the terms of a penalty enter and leave a curved path.

A ladder of lambdas is solved, a span at a time. Where a term differs between two neighbouring
solutions, the problem's corrector finds its event. Each event found is one more solution at which
every term is examined, so a term that enters and leaves between two rungs shows there. Where the
corrector fails, as at ties, secants close in on the event from the side where the term is not
zero, since its size falls to zero linearly whatever the other side looks like.

The scan has a workspace of its own, so that events do not depend on earlier queries.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from threading import RLock
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.continuation.problem import Crossing, CurvedProblem, Margins, Point
from lars_path.solvers.continuation.tracker import Tracker

# Shares of the largest lambda. The last part is used only while a term has yet to enter.
_FINE, _ALWAYS = 66, 76
_LADDER = np.concatenate(
    [0.9 ** np.arange(_FINE), 0.3 ** np.arange(6, 16), 0.1 ** np.arange(9, 21)]
)
_SPAN = 8  # Rungs.
_SAME = 1e-9  # Events this near, as a share of lambda, are one knot.
_NARROW = 1e-3  # What the corrector has not found in so narrow a gap, it will not find.
_DIP_HALVINGS, _ROUNDS = 4, 60


class Knot(NamedTuple):
    """The terms that enter and leave at one lambda, and the size of the model below it."""

    point: Point
    entered: Indices
    left: Indices
    size: int


@dataclass
class _Solved:
    """A solution, with the signs just above and just below it. They differ at an event."""

    point: Point
    margins: Margins
    above: NDArray[np.int8]
    below: NDArray[np.int8]

    @property
    def lam(self) -> float:
        return self.point.lam


class EventScan:
    """Yields the knots above `floor` in order, finding them only as they are asked for.

    Attributes
    ----------
    first_size : int
        The size of the model above the first knot.
    """

    def __init__(self, problem: CurvedProblem, floor: float = 0.0):
        self._source, self._floor, self._lock = problem, floor, RLock()
        self._problem = problem.fresh()
        self._tracker, top = Tracker(self._problem), problem.null.lam
        ladder = top * _LADDER if 0 < top < np.inf else np.array([top])
        self._ladder = np.append(ladder[ladder > floor], floor) if floor else ladder
        self._samples = self._sample([self._problem.null])  # The last two that are settled.
        self.first_size = problem.size(self._samples[0].above)
        self._knots: list[Knot] = []
        self._rung = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return EventScan, (self._source, self._floor)

    def __iter__(self) -> Iterator[Knot]:
        count = 0
        while True:
            with self._lock:
                while count == len(self._knots) and self._rung < len(self._ladder) - 1:
                    self._advance()
            if count == len(self._knots):
                return
            yield self._knots[count]
            count += 1

    def _advance(self) -> None:
        """Find the events on the next span of the ladder."""
        # Beyond the fine rungs a full span would hold far more events than may be asked for.
        end = self._rung + (_SPAN if self._rung + 2 < _FINE else 2 if self._rung < _ALWAYS else 1)
        if self._rung >= _ALWAYS and not self._awaits_entry():
            end = len(self._ladder) - 1
            samples = self._samples[-1:]
        else:
            # The rungs on either side of the span show the dips in its first and last gaps.
            rungs = self._solve(self._ladder[self._rung + 1 : min(end + 2, max(end + 1, _ALWAYS))])
            old = [replace(s, above=s.above.copy(), below=s.below.copy()) for s in self._samples]
            lowest = self._ladder[min(end, len(self._ladder) - 1)]
            samples = self._split_dips(old + rungs, old[-1].lam, lowest)
            self._close_gaps(samples)
        # An event at the last sample may yet be joined by another, unless the ladder ends there.
        settled = samples if end >= len(self._ladder) - 1 else samples[:-1]
        knots = [knot for sample in settled if (knot := self._knot(sample))]
        self._knots, self._samples, self._rung = self._knots + knots, samples[-2:], end

    def _awaits_entry(self) -> bool:
        """Whether the end of the path has a term that is still zero."""
        if self._problem.recession():
            return False
        (end,) = self._solve(np.zeros(1))
        return bool(((end.above != 0) & (self._samples[-1].below == 0)).any())

    def _solve(self, lambdas: Floats) -> list[_Solved]:
        return self._sample(self._tracker.solve(lambdas))

    def _sample(self, points: list[Point]) -> list[_Solved]:
        margins = self._problem.margins(points) if points else []
        pairs = zip(points, margins, strict=True)
        return [_Solved(point, own, own.signs.copy(), own.signs.copy()) for point, own in pairs]

    def _knot(self, sample: _Solved) -> Knot | None:
        moved = np.flatnonzero(sample.above != sample.below)
        entered, left = moved[sample.above[moved] == 0], moved[sample.below[moved] == 0]
        if not len(entered) + len(left):
            return None
        point = self._problem.without(sample.point, moved)
        return Knot(point, entered, left, self._problem.size(sample.below))

    def _split_dips(self, samples: list[_Solved], high: float, low: float) -> list[_Solved]:
        """The samples from `high` to `low`, with more where a term may change and change back."""
        new = samples
        for _ in range(_DIP_HALVINGS):
            fresh = {sample.lam for sample in new}  # Only the gaps beside them have changed.
            gaps = [k for k, sample in enumerate(samples) if low < sample.lam <= high]
            gaps = [k for k in gaps if any(s.lam in fresh for s in samples[max(k - 1, 0) : k + 3])]
            if not (gaps := [k for k in gaps if _may_dip(samples, k)]):
                break
            middles = np.array([(samples[k].lam + samples[k + 1].lam) / 2 for k in gaps])
            new = self._solve(middles)
            samples = sorted(samples + new, key=lambda sample: -sample.lam)
        return [sample for sample in samples if low <= sample.lam <= high]

    def _close_gaps(self, samples: list[_Solved]) -> None:
        """Add samples until the signs change only at samples.

        Where rounding makes signs flicker, the budget ends the search.
        """
        budget = 200 + 40 * sum(len(_movers(*pair)) for pair in pairwise(samples))
        for _ in range(_ROUNDS):
            gaps = [k for k in range(len(samples) - 1) if len(_movers(*samples[k : k + 2]))]
            if not gaps or len(samples) > budget:
                break
            found, failed = self._correct(samples, gaps)
            trials = []
            for k in failed:
                roots, trial = _secants(samples, k)
                trials += [trial] if trial else []
                found += [(self._solve(np.array([lam]))[0], *rest) for lam, *rest in roots]
            for event in found:
                _insert(samples, *event)
            for sample in self._solve(np.array(trials)):
                _insert(samples, sample)
        for high, low in pairwise(samples):
            low.above = high.below.copy()

    def _correct(self, samples: list[_Solved], gaps: list[int]) -> tuple[list[Any], list[int]]:
        """The events that the corrector finds, and the gaps in which it finds none."""
        wide = [k for k in gaps if samples[k + 1].lam < samples[k].lam * (1 - _NARROW)]
        asked = [(k, crossing) for k in wide for crossing in _crossings(*samples[k : k + 2])]
        points = self._problem.locate([crossing for _, crossing in asked]) if asked else []
        located = [(*pair, point) for pair, point in zip(asked, points, strict=True) if point]
        found, solved = [], set()
        for (k, crossing, _), sample in zip(
            located, self._sample([point for *_, point in located]), strict=True
        ):
            high, low, terms = samples[k], samples[k + 1], crossing.terms
            is_optimal = (sample.margins.distances >= -sample.margins.noise).all()
            # A term that changes at an end of the gap needs its other event, inside.
            ends = [end for end in (high, low) if _is_same(end.lam, sample.lam)]
            if is_optimal and all((end.above == end.below)[terms].all() for end in ends):
                found.append((sample, terms, high.below[terms], low.above[terms]))
                solved.add(k)
        return found, [k for k in gaps if k not in solved]


def _movers(high: _Solved, low: _Solved) -> Indices:
    return np.flatnonzero(high.below != low.above)


def _is_same(first: float, second: float) -> bool:
    return abs(first - second) <= _SAME * first


def _insert(
    samples: list[_Solved], new: _Solved, terms: Any = slice(0), above: Any = 0, below: Any = 0
) -> None:
    """Add a sample at which `terms` go from the signs `above` to those `below`."""
    place = bisect_left(samples, -new.lam, key=lambda sample: -sample.lam)
    near = [s for s in samples[max(place - 1, 0) : place + 1] if _is_same(s.lam, new.lam)]
    if not near and 0 < place < len(samples):
        samples.insert(place, new)
    sample = near[0] if near else samples[min(place, len(samples) - 1)]
    sample.above[terms], sample.below[terms] = above, below


def _crossings(high: _Solved, low: _Solved) -> list[Crossing]:
    """The terms that enter or leave in a gap. Those that stand alike at both ends go together."""
    terms = _movers(high, low)
    terms = terms[high.below[terms] * low.above[terms] == 0]
    before, after = (
        np.abs(s.margins.distances[terms]) + s.margins.noise[terms] for s in (high, low)
    )
    shares = before / (before + after)
    order = np.argsort(shares)
    together = np.split(order, np.flatnonzero(np.diff(shares[order]) > 1e-7) + 1)
    guesses = high.lam + shares * (low.lam - high.lam)
    return [Crossing(high.point, low.point, terms[k], guesses[k[0]]) for k in together if len(k)]


def _secants(samples: list[_Solved], place: int) -> tuple[list[Any], float | None]:
    """The events of a gap if secants have converged on them all, and else a lambda to try."""
    high, low = samples[place : place + 2]
    estimates = [(term, *_secant(samples, place, term)) for term in _movers(high, low).tolist()]
    if trials := [lam for _, lam, is_root in estimates if not is_root]:
        return [], max(trials)
    return [(lam, [term], high.below[term], low.above[term]) for term, lam, _ in estimates], None


def _secant(samples: list[_Solved], place: int, term: int) -> tuple[float, bool]:
    """The lambda of a term's event in this gap and True, or a lambda to try next and False."""
    high, low = samples[place : place + 2]
    near, outer = (high, place - 1) if high.below[term] else (low, place + 2)
    sign, size = near.margins.signs[term], near.margins.distances[term]
    is_flip = high.below[term] and low.above[term]
    if sign and not is_flip and 0 <= outer < len(samples):
        beyond = samples[outer]
        rise = beyond.margins.distances[term] - size
        if beyond.margins.signs[term] == sign and rise > 0:
            root = near.lam - size * (beyond.lam - near.lam) / rise
            first, second = abs(root / near.lam - 1), abs(root - beyond.lam) / near.lam
            if first < 1e-7 and first * second < 1e-11:
                return float(np.clip(root, low.lam, high.lam)), True
            # Fall a little short, so as to land on the side that says where the event is.
            trial = root + (near.lam - root) * np.clip(second, 1e-3, 0.2)
            if low.lam * (1 + 2 * _SAME) < trial < high.lam * (1 - 2 * _SAME):
                return trial, False
    return (high.lam + low.lam) / 2, high.lam - low.lam < 2.5 * _SAME * high.lam


def _may_dip(samples: list[_Solved], place: int) -> bool:
    """Whether some term, extrapolated from both sides, would change inside this gap."""
    high, low = samples[place : place + 2]
    dips: Mask = high.below == low.above
    sides = [(high, low, place - 1), (low, high, place + 2)]
    sides = [side for side in sides if 0 <= side[2] < len(samples)]
    for near, far, outer in sides:
        (signs, distances, noise), beyond = near.margins, samples[outer]
        ratio = (far.lam - near.lam) / (near.lam - beyond.lam)
        at_far = distances + ratio * (distances - beyond.margins.distances)
        has_moved = beyond.margins.signs != signs
        dips &= np.where(has_moved, distances > 1e6 * noise, at_far < -100 * (1 + ratio) * noise)
    return bool(sides and dips.any())
