"""What a fold holds out, and the error of a path on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lars_path.designs.moments import Moments
from lars_path.inputs.arrays import TILE, is_dask, is_mapped, is_sparse, slices
from lars_path.inputs.chunks import in_memory
from lars_path.paths.prediction import Predictor
from lars_path.paths.record import Record
from lars_path.paths.ridge import RidgeRecord
from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats, Indices
from lars_path.selection.scores import Outcomes, Score


class Errors(NamedTuple):
    """Mean errors at k places on a path, for a whole fold or for each part of it."""

    weights: Floats
    means: Floats  # (parts, k). NaN where the score is not defined.
    crosses: Floats | None = None  # For squared error: the mean of r times the next place's r.


class HeldOut(ABC):
    """Data that a path has not seen."""

    def solve(self, record: Record, s: Floats, mode: str) -> Predictor:
        """The solutions at `s`, in the units of X."""
        return record.predictor_at(s, mode)

    @abstractmethod
    def errors(self, record: Record, s: Floats, mode: str) -> Errors:
        """Score the path at `s`."""

    def errors_at_knots(self, record: Record) -> Errors:
        """Score the path at each of its knots."""
        return self.errors(record, np.arange(len(record.lambdas), dtype=float), "step")

    def closed_form(self, record: Record) -> Callable[[Floats], Errors] | None:
        """The errors as a formula in lambda that no longer needs the path, if there is one."""
        return None


@dataclass(frozen=True)
class HeldRows(HeldOut):
    """Some rows of X. Their errors are averaged within each of `n_parts` runs."""

    X: Any
    outcomes: Outcomes
    score: Score
    n_parts: int

    def errors(self, record: Record, s: Floats, mode: str) -> Errors:
        """Score the path at `s`, leaving out the rows that have no score anywhere."""
        if (measure := self.score.measure) is None:
            link = partial(links_of, self.X, rows=self.outcomes.split.test)
            return self._squares(lambda s: link(self.solve(record, s, mode)), len(record.used), s)
        whole, weights = self.outcomes.whole, self.outcomes.weights
        size = max(8 * TILE // (whole.n_outputs * max(len(whole), len(record.used))), 8)
        predictors = (self.solve(record, s[part], mode) for part in slices(len(s), size))
        values = self.score.sign * np.hstack(
            [measure(self.outcomes, partial(links_of, self.X, at)) for at in predictors]
        )
        if values.ndim == 1 or not (is_scored := ~np.isnan(values).all(axis=1)).any():
            return Errors(weights.sum(keepdims=True), np.atleast_2d(values)[:1])
        totals, average = _averager(weights[is_scored], self.n_parts)
        return Errors(totals, average(values[is_scored]))

    def closed_form(self, record: Record) -> Callable[[Floats], Errors] | None:
        """Ridge regression has one for the squared error."""
        if not (isinstance(record, RidgeRecord) and self.score.is_squared_error):
            return None
        predict = record.closed_form(partial(links_of, self.X, rows=self.outcomes.split.test))
        return partial(self._squares, predict, min(len(record.used), record.setup.n_observations))

    def _squares(self, predict: Callable[[Floats], Floats], width: int, s: Floats) -> Errors:
        """Score the predictions at `s`, each of which takes `width` numbers to make."""
        totals, average = _averager(self.outcomes.weights, self.n_parts)
        y = self.outcomes.less_offset()

        def score(s: Floats) -> tuple[Floats, Floats]:
            r = y[:, None] - predict(s)
            return average(r * r), average(r[:, :-1] * r[:, 1:])

        return Errors(totals, *_in_batches(score, s, max(len(y), width)))


@dataclass(frozen=True)
class HeldMoments(HeldOut):
    """Rows known by their moments. The residual is [X y] times the contrast (b, -1), plus b0."""

    moments: Moments

    def errors(self, record: Record, s: Floats, mode: str) -> Errors:
        """Score the path at `s`."""
        summary = self.moments.cross_products(record.schema)

        def score(s: Floats) -> tuple[Floats, Floats]:
            predictor = self.solve(record, s, mode)
            left = np.column_stack([predictor.dense_coefs(), np.full(len(s), -1.0)])
            bias = product(left, summary.mean) + predictor.intercepts
            if summary.root is None:
                right = product(left, summary.products)
            else:  # [X y] is so near dependent that its products would cancel.
                left = right = product(left, summary.root.T)
            squares = np.maximum(np.vecdot(left, right), 0.0) / summary.weight
            crosses = np.vecdot(left[:-1], right[1:]) / summary.weight
            return (squares + bias**2)[None], (crosses + bias[:-1] * bias[1:])[None]

        return Errors(np.array([summary.weight]), *_in_batches(score, s, len(summary.mean)))


def links_of(X: Any, predictor: Predictor, rows: Indices) -> Floats:
    """The linear predictors of some rows, with shape (rows, places), then any classes.

    Only the columns in use are fetched, a band of rows at a time.
    """
    _, columns, coefs, intercepts = in_use(predictor)
    flat = coefs.reshape(intercepts.size, len(columns)).T
    if is_sparse(X):
        eta = X[rows][:, columns] @ flat
    else:
        bands = slices(len(rows), 1 + 4 * TILE // max(len(columns), 1))
        eta = np.vstack([product(_fetch(X, rows[band], columns), flat) for band in bands])
    return eta.reshape(len(rows), *intercepts.shape) + intercepts


def in_use(predictor: Predictor) -> Predictor:
    """The same predictor, without the columns whose coefficients are all zero."""
    schema, columns, coefs, intercepts = predictor
    is_used = coefs.reshape(intercepts.size, len(columns)).any(axis=0)
    return Predictor(schema, columns[is_used], coefs[..., is_used], intercepts)


def _fetch(X: Any, rows: Indices, columns: Indices) -> Floats:
    if is_dask(X):
        block: Any = in_memory(X[:, columns][rows]) if len(columns) else np.empty((len(rows), 0))
        return np.asarray(block.toarray() if is_sparse(block) else block, dtype=float)
    if is_mapped(X) or 4 * len(columns) < X.shape[1]:
        return np.asarray(X[np.ix_(rows, columns)], dtype=float)
    return X[rows] if len(columns) == X.shape[1] else X[rows].take(columns, axis=1)


def _averager(weights: Floats, n_parts: int) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The weight of each run of rows, and a function that averages values within the runs."""
    if n_parts >= len(weights):
        return weights, np.asarray
    starts = np.arange(n_parts) * len(weights) // n_parts
    totals = np.add.reduceat(weights, starts)
    shares = weights / totals.repeat(np.diff(starts, append=len(weights)))
    if n_parts == 1:
        return totals, lambda values: product(shares, values)[None]
    return totals, lambda values: np.add.reduceat(shares[:, None] * values, starts)


def _in_batches(
    score: Callable[[Floats], tuple[Floats, Floats]], s: Floats, height: int
) -> tuple[Floats, Floats]:
    """Score a few places at a time, each batch starting where the last ended."""
    batches = slices(max(len(s) - 1, 1), max(4 * TILE // height, 8))
    squares, crosses = zip(*(score(s[part.start : part.stop + 1]) for part in batches), strict=True)
    return np.hstack([squares[0], *(more[:, 1:] for more in squares[1:])]), np.hstack(crosses)
