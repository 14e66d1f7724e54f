"""Fit the folds, and score them: at chosen places, or on a straight path at every lambda."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from lars_path.paths.prediction import Predictor
from lars_path.paths.record import Record
from lars_path.runtime.jobs import Jobs
from lars_path.runtime.types import Floats, Mask
from lars_path.selection.assessment import Scores
from lars_path.selection.curve import Curve, pool, pool_repeats
from lars_path.selection.folds import Fitter, Fold, Folds
from lars_path.selection.held_out import Errors, HeldOut, Link, in_use

Scorer = Callable[[Floats], tuple[Errors, Mask]]  # It also says which places its path reaches.

_MOST_VALUES = 2**26  # Fitted folds stay in memory while they hold about this many numbers.


class FittedFolds:
    """The paths of the folds. They are fitted only once if there is room to keep them."""

    def __init__(self, fitter: Fitter, folds: Folds, mode: str, jobs: Jobs):
        self.fitter, self.folds, self.mode, self.jobs = fitter, folds, mode, jobs
        self._has_room = len(folds) * folds.fit_size <= _MOST_VALUES
        self._records: list[Record] = []
        self._scorers: list[Scorer] = []

    @property
    def are_in_memory(self) -> bool:
        """Whether they can be queried without fitting again."""
        return bool(self._records)

    def scores(self, s: Floats) -> Scores:
        """The scores at those of `s` that every fold reaches."""
        if self._scorers:
            results: Any = list(self._map(partial(_score_again, s), self._scorers))
        else:
            task = partial(_fit_and_score, self.fitter, s, self.mode, self._has_room)
            results, scorers, records = zip(*self._map(task, self.folds), strict=True)
            self._scorers, self._records = list(filter(None, scorers)), list(filter(None, records))
        errors, reached = zip(*results, strict=True)
        by_fold = self.folds.scheme.by_fold and len(errors) > 1
        weights = [np.ones(1) if by_fold else fold.weights for fold in errors]
        means = [fold.means for fold in errors]
        return Scores.of(s, means, weights, self.folds.reuse).take(np.all(reached, axis=0))

    def curve(self, unit: float) -> Curve:
        """The squared error at every lambda, divided by `unit` so that its square is safe."""

        def curves() -> Iterator[Curve]:
            task = partial(_fit_and_trace, self.fitter, unit, self._has_room)
            for curve, record in self._map(task, self.folds):
                self._records += [record] if record else []
                yield curve

        return pool_repeats(curves(), len(self.folds), self.folds.reuse)

    def predictors(self, s: Floats) -> list[Predictor]:
        """Each fold's solutions at `s`."""
        links = (link for link, _ in self.folds.held_rows())
        if self._records:
            return list(map(partial(_solve, s, self.mode), links, self._records, strict=True))
        task = partial(_fit_and_solve, self.fitter, s, self.mode)
        return list(self._map(task, zip(links, self.folds, strict=True)))

    def _map(self, task: Callable[[Any], Any], items: Any) -> Iterator[Any]:
        return self.jobs.map(task, items, len(self.folds))


def fold_curve(fitter: Fitter, unit: float, fold: Fold) -> Curve:
    """Fit a fold, and score it at its own knots, which determine its error everywhere."""
    return _fit_and_trace(fitter, unit, False, fold)[0]


def lowest_lambda(record: Record) -> float:
    """The least lambda down to which a path can be queried."""
    return float(record.lambdas[-1]) if record.stopped_by else 0.0


def _fit_and_trace(
    fitter: Fitter, unit: float, keep: bool, fold: Fold
) -> tuple[Curve, Record | None]:
    record = fold.fit(fitter)
    lambdas = np.array(record.lambdas)
    errors: Any = fold.held_out.errors_at_knots(record)
    curve = pool(
        Curve.of(lambdas, squares / unit, crosses / unit, weight)
        for weight, squares, crosses in zip(*errors, strict=True)
    )
    return curve, record if keep else None


def _fit_and_score(
    fitter: Fitter, s: Floats, mode: str, keep: bool, fold: Fold
) -> tuple[tuple[Errors, Mask], Scorer | None, Record | None]:
    record, held = fold.fit(fitter), fold.held_out
    if mode == "lambda" and (errors_at := held.closed_form(record)):
        scorer: Scorer = partial(_score_everywhere, errors_at)  # Small enough to keep in any case.
        return scorer(s), scorer, record if keep else None
    scorer = partial(_score, record, held, mode)
    return (scorer(s), scorer, record) if keep else (scorer(s), None, None)


def _score_again(s: Floats, scorer: Scorer) -> tuple[Errors, Mask]:
    return scorer(s)


def _score(record: Record, held: HeldOut, mode: str, s: Floats) -> tuple[Errors, Mask]:
    places, mode, is_reached = _locate(record, s, mode)
    return held.errors(record, places, mode), is_reached


def _score_everywhere(errors_at: Callable[[Floats], Errors], s: Floats) -> tuple[Errors, Mask]:
    return errors_at(s), np.ones(len(s), bool)


def _fit_and_solve(fitter: Fitter, s: Floats, mode: str, pair: tuple[Link, Fold]) -> Predictor:
    return _solve(s, mode, pair[0], pair[1].fit(fitter))


def _solve(s: Floats, mode: str, link: Link, record: Record) -> Predictor:
    return in_use(link.solve(record, *_locate(record, s, mode)[:2]))


def _locate(record: Record, s: Floats, mode: str) -> tuple[Floats, str, Mask]:
    """The nearest queries that a fold's path can answer, and which of them it truly reaches.

    A path that ends by itself sooner than the full fit's stays at its end.
    """
    if mode == "df":
        sizes, steps = np.unique(record.df, return_index=True)
        nearest = steps[np.searchsorted(sizes, s).clip(max=len(sizes) - 1)]
        return nearest.astype(float), "step", (s <= sizes[-1]) | (not record.stopped_by)
    if mode == "step":
        places = np.minimum(s, len(record.lambdas) - 1)
    else:
        places = np.maximum(s, lowest_lambda(record) if mode == "lambda" else 0.0)
    return record.read(places, mode).s, mode, (places == s) | (not record.stopped_by)
