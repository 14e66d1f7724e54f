"""Home in on the best lambda, by scoring the folds exactly at each of a growing list."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from lars_path.paths.curved import CurvedRecord
from lars_path.paths.record import Record
from lars_path.runtime.types import Floats, Mask
from lars_path.selection.assessment import Scores

Scoring = Callable[[Floats], Scores]

_PER_DECADE = 8
_CLOSE = 1.002  # The grid is refined until neighbours of a choice are within this factor.
_EXTENSION = np.logspace(0.25, 1, 4)  # A decade at a time, since small lambdas cost the most.
_MOST_EXTENSIONS = 20
_NEGLIGIBLE = 1e-4  # A share of the training deviance on which no choice turns.
_SETTLED = 1e-10  # An error that changes by this share of itself in a step has converged.


def search_lambdas(score: Scoring, record: Record, is_deviance: bool = True) -> Scores:
    """Score a log grid, extend it while a better model can lie beyond, and refine both choices.

    The deviance is smooth between events, and moves with that of the training rows. Its search
    uses both facts. Other scores may jump.
    """
    listed = record.lambdas[np.isfinite(record.lambdas)]
    if not listed.any():
        return score(np.zeros(1))
    high, low = listed[0], listed[listed > 0][-1]
    count = int(np.clip(_PER_DECADE * np.log10(high / low), 16, 99)) + 1
    grid = np.unique([*np.geomspace(high, low, count), listed[-1]])[::-1]
    is_costly = is_deviance and isinstance(record, CurvedRecord) and not record.stopped_by
    scores = score(grid[: 2 * _PER_DECADE + 1] if is_costly else grid)
    if not len(scores.s):
        return scores
    with suppress(FloatingPointError):  # The search ends where float64 does.
        for _ in range(len(grid) // _PER_DECADE + _MOST_EXTENSIONS):
            if not (more := _beyond_the_ends(scores, record, grid, is_deviance)).size:
                break
            scores = _merged(scores, score(more))
    is_first = True
    while (more := _between(scores, is_first, is_deviance)).size:
        scores, is_first = _merged(scores, score(more)), False
    # Above its largest lambda, a fold has the null model. One such point is enough.
    is_level = np.append(scores.mean[1:] == scores.mean[0], False) & (scores.s > high)
    return scores.take(slice(np.argmin(is_level), None))


def _merged(scores: Scores, more: Scores) -> Scores:
    both = Scores(*(np.concatenate(pair) for pair in zip(scores, more, strict=True)))
    return both.take(np.unique(-both.s, return_index=True)[1])


def _beyond_the_ends(scores: Scores, record: Record, grid: Floats, is_deviance: bool) -> Floats:
    """More lambdas, if the error is still falling at an end, or may fall again."""
    best, last, mean = scores.choices()[0], np.count_nonzero(scores.s) - 1, scores.mean
    if best == 0 and last > 0 and mean[1] > mean[0] + _SETTLED * abs(mean[0]):
        return scores.s[0] * _EXTENSION[::-1]
    if record.stopped_by:
        return np.empty(0)
    lam, rest = scores.s[last], grid[grid < scores.s[-1]][:_PER_DECADE]
    goes_on = bool(best >= last and mean[last - 1] > mean[last] + _SETTLED * abs(mean[last]))
    if isinstance(record, CurvedRecord):
        needed = mean[best] / mean[last] if is_deviance and 0 < mean[last] < np.inf else 1.0
        goes_on = _may_improve(record, lam, goes_on, needed, is_on_grid=rest.size > 0)
    return np.empty(0) if not goes_on else rest if rest.size else lam / _EXTENSION


def _may_improve(
    record: CurvedRecord, lam: float, is_falling: bool, needed: float, is_on_grid: bool
) -> bool:
    """Whether the error could fall to the share `needed` of its value at `lam`.

    A plateau proves nothing, since columns in other units act at other lambdas. But the held-out
    deviance falls by a smaller share than that of the training rows, which is least at the end of
    the path. Where that keeps falling with lambda and the error does not, the fit is interpolating.
    """
    if is_falling and record.family.is_gaussian:
        return True
    before, deviance = record.deviance_at(lam * np.array([_EXTENSION[0], 1.0]))
    if is_falling:  # On separable data it may fall for ever.
        return deviance > _NEGLIGIBLE * record.null_deviance or record.complete
    if deviance * np.sqrt(_EXTENSION[0]) <= before:
        return is_on_grid
    if is_on_grid and needed == 1:
        return True
    end = 0.0 if record.complete else 1e-12 * record.lambdas[0]
    least = record.least_deviance if record.complete else record.deviance_at(np.array([end]))[0]
    return lam > end and least < min(needed, 1 - _NEGLIGIBLE) * deviance


@np.errstate(all="ignore")
def _between(scores: Scores, is_first: bool, is_smooth: bool) -> Floats:
    """Lambdas in the intervals that hold a choice, and at first in any that might hide a dip."""
    (best, simplest), (s, mean, se), logs = scores.choices(), scores, np.log(scores.s)
    is_open = (s[1:] > 0) & (s[:-1] > _CLOSE * s[1:])
    ends = np.arange(1, len(s))
    holds_best, holds_1se = is_open & (abs(ends - best - 0.5) < 1), is_open & (ends == simplest)
    is_cut, guesses = holds_best | holds_1se, []
    if is_smooth:
        near, pair = slice(max(best - 1, 0), best + 2), slice(simplest - 1, simplest + 1)
        if holds_best.any() and not is_first:
            guesses += [_about_the_vertex(logs[near], mean[near])]
            is_cut &= ~holds_best | (not guesses[-1].size)
        if holds_1se.any():
            guesses += [_about_the_root(logs[pair], mean[pair] - mean[best] - se[best])]
            is_cut = np.where(holds_1se, (is_cut & holds_best) | (not guesses[-1].size), is_cut)
    if is_first:
        is_cut |= is_open & _may_dip(mean, mean[best], 0.25 if is_smooth else 1.0)
    high, low = s[:-1][is_cut, None], s[1:][is_cut, None]
    quarters = high * (low / high) ** [0.25, 0.5, 0.75]
    return np.concatenate([quarters.ravel(), *map(np.exp, guesses)])


def _may_dip(mean: Floats, least: float, share: float) -> Mask:
    """The intervals in which the error, by this share of its change nearby, could beat `least`."""
    changes = np.pad(np.abs(np.diff(mean)), 1)
    lowest = mean - share * np.maximum(changes[:-1], changes[1:])
    return np.minimum(lowest[:-1], lowest[1:]) < least


def _about_the_vertex(x: Floats, y: Floats) -> Floats:
    """Three points about the lowest point of the parabola through a bracket, if there is one."""
    if len(x) < 3:
        return np.empty(0)
    slopes, middles = np.diff(y) / np.diff(x), (x[:-1] + x[1:]) / 2
    gap = max((x[0] - x[2]) / 16, 0.95 * np.log(_CLOSE))
    return _inside(x, _root(middles, slopes) + gap * np.array([1, 0, -1]))


def _about_the_root(x: Floats, y: Floats) -> Floats:
    """Two points about the place where the line through a bracket is zero."""
    gap = max((x[0] - x[1]) / 32, 0.475 * np.log(_CLOSE))
    return _inside(x, _root(x, y) + gap * np.array([1, -1]))


def _root(x: Floats, y: Floats) -> float:
    return x[0] + (x[1] - x[0]) * y[0] / (y[0] - y[1])


def _inside(bracket: Floats, x: Floats) -> Floats:
    """Those of `x` that are within the bracket, and clear of its points."""
    is_new = np.abs(x[:, None] - bracket).min(axis=1) > 0.05 * np.log(_CLOSE)
    return x[is_new & (x < bracket[0]) & (x > bracket[-1])]
