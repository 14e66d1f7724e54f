"""Fit the folds, and query them: for their scores, their exact curve or their solutions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from lars_path.paths.prediction import Predictor
from lars_path.paths.record import Record
from lars_path.runtime.jobs import Jobs
from lars_path.runtime.types import Floats, Mask
from lars_path.selection.assessment import Scores
from lars_path.selection.curve import Curve, pool, pool_repeats
from lars_path.selection.folds import Fitter, Fold, Folds, Scheme
from lars_path.selection.held_out import Errors, HeldOut, in_use
from lars_path.selection.splits import Reuse

type Fitted = tuple[Record, HeldOut]

BY_FOLD = ("fraction", "step")  # Here every fold gives one error of equal weight, as in cv.lars.
_MOST_VALUES = 2**26  # Fitted folds stay in memory while they hold about this many numbers.


@dataclass(eq=False)
class FittedFolds:
    """The paths of the folds. They are fitted only once if there is room to keep them."""

    fitter: Fitter
    folds: Folds
    scheme: Scheme
    jobs: Jobs
    kept: list[Fitted] = field(default_factory=list, init=False)
    _formulas: list[Any] = field(default_factory=list, init=False)  # Of ridge paths.

    def scores(self, s: Floats) -> Scores:
        """The scores at those of `s` that every fold reaches."""
        if self._formulas:
            results: Any = [(each(s), np.ones(len(s), bool), each) for each in self._formulas]
        else:
            # A formula spares fitting again, and for a few rows it is quicker in any case.
            by_formula = not self._has_room or self.scheme.n_parts > 1
            results = self._ask(partial(_score, s, self.scheme.mode, by_formula))
        errors, reached, formulas = zip(*results, strict=True)
        self._formulas = list(filter(None, formulas))
        by_fold = self.scheme.mode in BY_FOLD and len(errors) > 1
        weights = [np.ones(1) if by_fold else fold.weights for fold in errors]
        means = [fold.means for fold in errors]
        return Scores.of(s, means, weights, self._reuse).take(np.all(reached, axis=0))

    def curve(self, unit: float) -> Curve:
        """The squared error at every lambda, divided by `unit` so that its square is safe."""
        return pool_repeats(self._ask(partial(_trace, unit)), len(self.folds), self._reuse)

    def predictors(self, s: Floats) -> list[Predictor]:
        """Each fold's solutions at `s`."""
        question = partial(_solve, s, self.scheme.mode)
        return [question(*fitted) for fitted in self.kept] or list(self._ask(question))

    def _ask[Answer](self, question: Callable[[Record, HeldOut], Answer]) -> Iterator[Answer]:
        count = len(self.folds)
        if self.kept:
            yield from self.jobs.map(partial(_ask_again, question), self.kept, count)
            return
        task = partial(_fit_and_ask, self.fitter, question, self._has_room)
        for answer, fitted in self.jobs.map(task, self.folds.each(self.scheme), count):
            self.kept += fitted
            yield answer

    @property
    def _has_room(self) -> bool:
        return len(self.folds) * self.folds.fit_size <= _MOST_VALUES

    @cached_property
    def _reuse(self) -> Reuse:
        if self.folds.likelihood is None:
            return Reuse()
        return Reuse.of(self.folds.splits, int(np.count_nonzero(self.folds.likelihood.weights)))


def lowest_lambda(record: Record) -> float:
    """The least lambda down to which a path can be queried."""
    return float(record.lambdas[-1]) if record.stopped_by else 0.0


def _fit_and_ask(fitter: Fitter, question: Any, keep: bool, fold: Fold) -> tuple[Any, list[Fitted]]:
    fitted = fold.fit(fitter), fold.held_out
    return question(*fitted), [fitted] if keep else []


def _ask_again(question: Any, fitted: Fitted) -> Any:
    return question(*fitted)


def _trace(unit: float, record: Record, held: HeldOut) -> Curve:
    """Score a fold at its own knots, which determine its error everywhere."""
    errors: Any = held.errors_at_knots(record)
    return pool(
        Curve.of(record.lambdas, squares / unit, crosses / unit, weight)
        for weight, squares, crosses in zip(*errors, strict=True)
    )


def _score(
    s: Floats, mode: str, by_formula: bool, record: Record, held: HeldOut
) -> tuple[Errors, Mask, Any]:
    """The errors, the places that are reached, and any formula for the errors elsewhere."""
    places, by, is_reached = _locate(record, s, mode)
    if by_formula and mode == "lambda" and (formula := held.closed_form(record)):
        return formula(s), is_reached, formula
    return held.errors(record, places, by), is_reached, None


def _solve(s: Floats, mode: str, record: Record, held: HeldOut) -> Predictor:
    return in_use(held.solve(record, *_locate(record, s, mode)[:2]))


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
