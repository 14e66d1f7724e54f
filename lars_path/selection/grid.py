"""Score the folds at chosen places: lambdas, fractions, steps or sizes."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lars_path.paths.base import Path
from lars_path.paths.ridge import RidgePath
from lars_path.runtime.jobs import Jobs
from lars_path.runtime.types import Floats
from lars_path.selection.folds import Fitter, Fold, Folds
from lars_path.selection.held_out import Errors, HeldOut, HeldRows
from lars_path.selection.ridge import ridge_scorer
from lars_path.selection.scores import Scores

Fitted = Callable[[Floats], Errors]  # A fitted fold: it gives the errors at any places.

_MOST_KEPT = 2**26  # Fitted folds are kept between rounds while they hold about this many numbers.


class Scorer:
    """Scores the folds at any places, and fits them only once if their paths can be kept."""

    def __init__(self, fitter: Fitter, folds: Folds, mode: str, jobs: Jobs):
        self._fitter, self._folds, self._mode, self._jobs = fitter, folds, mode, jobs
        self._kept: list[Fitted] = []

    def __call__(self, s: Floats, *, is_last: bool = False) -> Scores:
        """The scores at those of `s` that every fold reaches."""
        folds = self._folds
        if self._kept:
            errors = list(self._jobs.map(partial(_score_again, s), self._kept, len(folds)))
        else:
            has_room = len(folds) * folds.fit_size <= _MOST_KEPT
            task = partial(_fit_and_score, self._fitter, s, self._mode, is_last, has_room)
            results = list(self._jobs.map(task, folds, len(folds)))
            errors = [found for found, _ in results]
            self._kept = [fitted for _, fitted in results if fitted]
        weights = None if folds.scheme.by_fold else np.hstack([fold.weights for fold in errors])
        scores = Scores.of(s, np.vstack([fold.squares for fold in errors]), weights)
        return scores.take(~np.isnan(scores.mean))


def _fit_and_score(
    fitter: Fitter, s: Floats, mode: str, is_last: bool, has_room: bool, fold: Fold
) -> tuple[Errors, Fitted | None]:
    path, held = fold.fit(fitter), fold.held_out
    fitted: Fitted = partial(_score_path, path, held, mode)
    if isinstance(path, RidgePath) and isinstance(held, HeldRows) and not is_last:
        fitted, has_room = ridge_scorer(path, held), True
    return fitted(s), fitted if has_room and not is_last else None


def _score_again(s: Floats, fitted: Fitted) -> Errors:
    return fitted(s)


def _score_path(path: Path, held: HeldOut, mode: str, s: Floats) -> Errors:
    places, mode, is_reached = _locate(path, s, mode)
    errors = held.errors(path, path.record.read(places, mode).s, mode)
    errors.squares[:, ~is_reached] = np.nan
    return errors


def _locate(path: Path, s: Floats, mode: str) -> tuple[Floats, str, np.ndarray]:
    """The nearest queries that a fold's path can answer, and which of them it truly reaches.

    A complete path that is shorter than the full fit's stays at its end.
    """
    if mode == "df":
        sizes, steps = np.unique(path.df, return_index=True)
        nearest = steps[np.searchsorted(sizes, s).clip(max=len(sizes) - 1)]
        return nearest.astype(float), "step", path.complete | (s <= sizes[-1])
    if mode == "step":
        places = np.minimum(s, len(path.record.lambdas) - 1)
    else:
        places = np.maximum(s, lowest_lambda(path) if mode == "lambda" else 0.0)
    return places, mode, path.complete | (places == s)


def lowest_lambda(path: Path) -> float:
    """The least lambda at which a path can be queried."""
    return 0.0 if path.complete else float(path.record.lambdas[-1])
