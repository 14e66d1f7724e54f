"""Cross-validation at chosen places: given values, sizes, or a grid that homes in on the best."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lars_path.paths.base import Path
from lars_path.runtime.types import Floats
from lars_path.selection.curve import standard_error
from lars_path.selection.folds import Fitter, Fold, Folds
from lars_path.selection.held_out import Errors
from lars_path.selection.jobs import Jobs
from lars_path.selection.scores import Scores

_MOST_KEPT = 2**25  # Fitted folds are kept between rounds while they hold about this many numbers.
_PER_DECADE = 8
_ROUNDS = 4  # Each cuts an interval in four, which leaves lambdas about 0.1% apart.
_EXTENSION = np.logspace(0.25, 3, 12)


class Scorer:
    """Scores the folds at any places, and fits them only once if their paths can be kept."""

    def __init__(self, fitter: Fitter, folds: Folds, mode: str, jobs: Jobs):
        self._fitter, self._folds, self._mode, self._jobs = fitter, folds, mode, jobs
        self._fitted: list[tuple[Fold, Path | None]] = []

    def __call__(self, s: Floats, *, is_last: bool = False) -> Scores:
        """The scores at those of `s` that every fold reaches."""
        folds = self._folds
        keeps = not (is_last or self._fitted) and len(folds) * folds.fit_size <= _MOST_KEPT
        task = partial(_score_fold, self._fitter, s, self._mode, keeps)
        items = self._fitted or ((fold, None) for fold in folds)
        errors, fitted = zip(*self._jobs.map(task, items, len(folds)), strict=True)
        if keeps:
            self._fitted = list(fitted)

        squares = np.vstack([fold.squares for fold in errors])
        weights = None if folds.scheme.by_fold else np.hstack([fold.weights for fold in errors])
        mean = np.average(squares, axis=0, weights=weights)
        unit = np.where(mean > 0, mean, 1.0)
        variance = np.average(((squares - mean) / unit) ** 2, axis=0, weights=weights)
        return Scores(s, mean, unit * standard_error(variance, len(squares))).take(~np.isnan(mean))


def _score_fold(
    fitter: Fitter, s: Floats, mode: str, keeps: bool, item: tuple[Fold, Path | None]
) -> tuple[Errors, tuple[Fold, Path] | None]:
    fold, path = item
    path = path or fold.fit(fitter)
    places, mode, is_reached = _locate(path, s, mode)
    errors = fold.held_out.errors(path, places, mode)
    errors.squares[:, ~is_reached] = np.nan
    return errors, (fold._replace(data=(), weights=None), path) if keeps else None


def _locate(path: Path, s: Floats, mode: str) -> tuple[Floats, str, np.ndarray]:
    """The nearest queries that a fold's path can answer, and which of them it truly reaches.

    A complete path that is shorter than the full fit's stays at its end.
    """
    if mode == "df":
        sizes, steps = np.unique(path.df, return_index=True)
        nearest = steps[np.searchsorted(sizes, s).clip(max=len(sizes) - 1)]
        return nearest.astype(float), "step", path.complete | (s <= sizes[-1])
    if mode == "step":
        places = np.minimum(s, len(path.lambdas) - 1)
    else:
        places = np.maximum(s, lowest_lambda(path) if mode == "lambda" else 0.0)
    return places, mode, path.complete | (places == s)


def lowest_lambda(path: Path) -> float:
    """The least lambda at which a path can be queried."""
    return 0.0 if path.complete else float(path.lambdas[-1])


def search_lambdas(score: Callable[[Floats], Scores], path: Path) -> Scores:
    """Score a log grid, extend it while the least error is at an end, and refine both choices."""
    listed = path.lambdas[np.isfinite(path.lambdas)]
    if not listed.any():
        return score(np.zeros(1))
    high, low = listed[0], listed[listed > 0][-1]
    count = int(np.clip(_PER_DECADE * np.log10(high / low), 16, 99)) + 1
    scores = score(np.unique([*np.geomspace(high, low, count), listed[-1]])[::-1])
    if not len(scores.s):
        return scores
    for _ in range(3):
        if not (more := _beyond_the_ends(scores, path.complete)).size:
            break
        scores = _merged(scores, score(more))
    for round_number in range(_ROUNDS):
        if (more := _between(scores, widely=round_number == 0)).size:
            scores = _merged(scores, score(more))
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
    is_cut &= scores.s[1:] > 0
    high, low = scores.s[:-1][is_cut, None], scores.s[1:][is_cut, None]
    return (high * (low / high) ** [0.25, 0.5, 0.75]).ravel()
