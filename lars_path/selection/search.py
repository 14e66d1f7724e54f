"""Home in on the best lambda of a curved path, whose folds are solved exactly at each."""

from collections.abc import Callable

import numpy as np

from lars_path.paths.base import Path
from lars_path.runtime.types import Floats
from lars_path.selection.scores import Scores

_PER_DECADE = 8
_CLOSE = 1.002  # The grid is refined until neighbours of a choice are within this factor.
_EXTENSION = np.logspace(0.25, 1, 4)  # A decade at a time, since small lambdas cost the most.
_MOST_EXTENSIONS = 9


def search_lambdas(score: Callable[[Floats], Scores], path: Path) -> Scores:
    """Score a log grid, extend it while the least error is at an end, and refine both choices."""
    listed = path.record.lambdas[np.isfinite(path.record.lambdas)]
    if not listed.any():
        return score(np.zeros(1))
    high, low = listed[0], listed[listed > 0][-1]
    count = int(np.clip(_PER_DECADE * np.log10(high / low), 16, 99)) + 1
    scores = score(np.unique([*np.geomspace(high, low, count), listed[-1]])[::-1])
    if not len(scores.s):
        return scores
    for _ in range(_MOST_EXTENSIONS):
        if not (more := _beyond_the_ends(scores, path.complete)).size:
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


def _beyond_the_ends(scores: Scores, is_complete: bool) -> Floats:
    """More lambdas, if the error is still falling at an end of the grid."""
    best, last = scores.choices()[0], np.count_nonzero(scores.s) - 1
    if best == 0 and last > 0 and scores.mean[0] < scores.mean[1]:
        return scores.s[0] * _EXTENSION[::-1]
    return scores.s[last] / _EXTENSION if best >= last and is_complete else np.empty(0)


def _between(scores: Scores, widely: bool) -> Floats:
    """Lambdas inside the intervals that hold a choice, or, `widely`, might hide a lower error."""
    best, simplest = scores.choices()
    is_promising = np.arange(len(scores.s)) == best
    if widely:
        changes = np.abs(np.diff(scores.mean, prepend=scores.mean[0], append=scores.mean[-1]))
        is_promising |= scores.mean - np.maximum(changes[:-1], changes[1:]) < scores.mean[best]
    is_cut = is_promising[:-1] | is_promising[1:]
    is_cut[max(simplest - 1, 0) : simplest] = True
    is_cut &= (scores.s[1:] > 0) & (scores.s[:-1] > _CLOSE * scores.s[1:])
    high, low = scores.s[:-1][is_cut, None], scores.s[1:][is_cut, None]
    return (high * (low / high) ** [0.25, 0.5, 0.75]).ravel()
