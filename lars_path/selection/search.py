"""Home in on the best lambda of a curved path, whose folds are solved exactly at each."""

from collections.abc import Callable

import numpy as np

from lars_path.paths.curved import CurvedRecord
from lars_path.paths.record import Record
from lars_path.runtime.types import Floats
from lars_path.selection.assessment import Scores

_PER_DECADE = 8
_CLOSE = 1.002  # The grid is refined until neighbours of a choice are within this factor.
_EXTENSION = np.logspace(0.25, 1, 4)  # A decade at a time, since small lambdas cost the most.
_MOST_EXTENSIONS = 20
_NEGLIGIBLE = 1e-4  # A share of the training deviance on which no choice turns.
_SETTLED = 1e-10  # An error that changes by this share of itself in a decade has converged.


def search_lambdas(score: Callable[[Floats], Scores], record: Record) -> Scores:
    """Score a log grid, extend it while a better model can lie beyond, and refine both choices."""
    listed = record.lambdas[np.isfinite(record.lambdas)]
    if not listed.any():
        return score(np.zeros(1))
    high, low = listed[0], listed[listed > 0][-1]
    count = int(np.clip(_PER_DECADE * np.log10(high / low), 16, 99)) + 1
    scores = score(np.unique([*np.geomspace(high, low, count), listed[-1]])[::-1])
    if not len(scores.s):
        return scores
    for _ in range(_MOST_EXTENSIONS):
        if not (more := _beyond_the_ends(scores, record)).size:
            break
        scores = _merged(scores, score(more))
    more = _between(scores, widely=True)
    while more.size:
        scores = _merged(scores, score(more))
        more = _between(scores, widely=False)
    # Above its largest lambda, a fold has the null model. One such point is enough.
    is_level = np.append(scores.mean[1:] == scores.mean[0], False) & (scores.s > high)
    return scores.take(slice(np.argmin(is_level), None))


def _merged(scores: Scores, more: Scores) -> Scores:
    both = Scores(*(np.concatenate(pair) for pair in zip(scores, more, strict=True)))
    return both.take(np.unique(-both.s, return_index=True)[1])


def _beyond_the_ends(scores: Scores, record: Record) -> Floats:
    """More lambdas, if the error is still falling at an end of the grid, or may fall again."""
    best, last, mean = scores.choices()[0], np.count_nonzero(scores.s) - 1, scores.mean
    if best == 0 and last > 0 and mean[1] - mean[0] > _SETTLED * abs(mean[0]):
        return scores.s[0] * _EXTENSION[::-1]
    if record.stopped_by:
        return np.empty(0)
    is_falling = best >= last and mean[last - 1] - mean[last] > _SETTLED * abs(mean[last])
    if isinstance(record, CurvedRecord):
        is_falling = _may_improve(record, scores.s[last], is_falling)
    return scores.s[last] / _EXTENSION if is_falling else np.empty(0)


def _may_improve(record: CurvedRecord, lam: float, is_falling: bool) -> bool:
    """Whether smaller lambdas are worth scoring, judged by the fit on all the rows.

    A plateau proves nothing, since columns in other units act at other lambdas. So the search
    ends only where the training deviance has come down to that of the end of the path, or where
    it keeps falling with lambda and the held-out error does not: that fit is interpolating.
    """
    before, deviance = record.deviance_at(lam * np.array([_EXTENSION[0], 1.0]))
    if is_falling:  # On separable data it may fall for ever.
        is_gaussian = record.family.is_gaussian
        return is_gaussian or deviance > _NEGLIGIBLE * record.null_deviance or record.complete
    if deviance**2 * _EXTENSION[0] <= before**2:
        return False
    end = 0.0 if record.complete else 1e-12 * record.lambdas[0]
    return lam > end and record.deviance_at(np.array([end]))[0] < (1 - _NEGLIGIBLE) * deviance


def _between(scores: Scores, widely: bool) -> Floats:
    """Lambdas inside the intervals that hold a choice, or, `widely`, might hide a lower error."""
    best, simplest = scores.choices()
    is_promising = np.arange(len(scores.s)) == best
    if widely:
        mean = scores.mean.clip(max=np.finfo(float).max / 4)
        changes = np.abs(np.diff(mean, prepend=mean[0], append=mean[-1]))
        is_promising |= mean - np.maximum(changes[:-1], changes[1:]) < mean[best]
    is_cut = is_promising[:-1] | is_promising[1:]
    is_cut[max(simplest - 1, 0) : simplest] = True
    is_cut &= (scores.s[1:] > 0) & (scores.s[:-1] > _CLOSE * scores.s[1:])
    high, low = scores.s[:-1][is_cut, None], scores.s[1:][is_cut, None]
    return (high * (low / high) ** [0.25, 0.5, 0.75]).ravel()
