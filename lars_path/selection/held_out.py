"""What a fold holds out, and the squared error of a path on it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from lars_path.designs.moments import Moments
from lars_path.inputs.arrays import TILE, is_dask, is_sparse, slices
from lars_path.inputs.chunks import in_memory
from lars_path.paths.base import Path
from lars_path.paths.prediction import Predictor
from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats, Indices


class Errors(NamedTuple):
    """Mean squared errors at k places on a path: a row for the fold, or for each row of it."""

    weights: Floats
    squares: Floats  # (rows, k): the mean of r^2.
    crosses: Floats  # (rows, k - 1): the mean of r times the r of the next place.


class HeldOut(Protocol):
    """Data that a path has not seen."""

    def errors(self, path: Path, s: Floats, mode: str) -> Errors:
        """Score the path at `s`."""

    def errors_at_knots(self, path: Path) -> Errors:
        """Score the path at each of its knots."""
        return self.errors(path, np.arange(len(path.lambdas), dtype=float), "step")


@dataclass(frozen=True)
class HeldRows(HeldOut):
    """Rows of a coded X. With `one_by_one`, each row's error is kept apart."""

    X: Any
    y: Floats
    weights: Floats
    one_by_one: bool

    def errors(self, path: Path, s: Floats, mode: str) -> Errors:
        """Score the path at `s`."""
        record = path.record
        return self.errors_of(
            lambda s: self.predict(record.predictor(record.solve(s, mode))), s, len(record.used)
        )

    def errors_of(self, predict: Callable[[Floats], Floats], s: Floats, width: int) -> Errors:
        """Score the predictions at `s`, each of which takes `width` numbers to make."""
        shares = self.weights / self.weights.sum()

        def average(values: Floats) -> Floats:
            return values if self.one_by_one else product(shares, values)[None]

        def score(s: Floats) -> tuple[Floats, Floats]:
            r = self.y[:, None] - predict(s)
            return average(r * r), average(r[:, :-1] * r[:, 1:])

        weights = self.weights if self.one_by_one else self.weights.sum(keepdims=True)
        return Errors(weights, *_in_batches(score, s, max(len(self.y), width)))

    def predict(self, predictor: Predictor) -> Floats:
        """The linear predictors of these rows, with a column for each place."""
        return predictor.link(self.X)


@dataclass(frozen=True)
class HeldInPlace(HeldRows):
    """The `rows` of an X on disk or in Dask. Only the columns in use are fetched, in bands."""

    rows: Indices

    def predict(self, predictor: Predictor) -> Floats:
        """The linear predictors of these rows, with a column for each place."""
        is_used = predictor.coefs.any(axis=0)
        columns, coefs = predictor.columns[is_used], predictor.coefs[:, is_used]
        bands = slices(len(self.rows), 1 + 8 * TILE // max(len(columns), 1))
        parts = [product(self._fetch(self.rows[band], columns), coefs.T) for band in bands]
        return np.vstack(parts) + predictor.intercepts

    def _fetch(self, rows: Indices, columns: Indices) -> Floats:
        if not is_dask(self.X):
            return np.asarray(self.X[np.ix_(rows, columns)], dtype=float)
        block = in_memory(self.X[:, columns][rows])
        return np.asarray(block.toarray() if is_sparse(block) else block, dtype=float)


@dataclass(frozen=True)
class HeldMoments(HeldOut):
    """Rows known by their moments. The residual is [X y] times the contrast (b, -1), plus b0."""

    moments: Moments

    def errors(self, path: Path, s: Floats, mode: str) -> Errors:
        """Score the path at `s`."""
        scatter = self.moments.cross_products(path.record.setup.spec.schema)

        def score(s: Floats) -> tuple[Floats, Floats]:
            predictor = path.record.predictor(path.record.solve(s, mode))
            left = np.column_stack([predictor.dense_coefs(), np.full(len(s), -1.0)])
            bias = product(left, scatter.mean) + predictor.intercepts
            if scatter.root is None:
                right = product(left, scatter.products)
            else:  # [X y] is so near dependent that its products would cancel.
                left = right = product(left, scatter.root.T)
            squares = np.maximum(np.einsum("kj,kj->k", left, right), 0.0) / scatter.weight
            crosses = np.einsum("kj,kj->k", left[:-1], right[1:]) / scatter.weight
            return (squares + bias**2)[None], (crosses + bias[:-1] * bias[1:])[None]

        return Errors(np.array([scatter.weight]), *_in_batches(score, s, len(scatter.mean)))


def _in_batches(
    score: Callable[[Floats], tuple[Floats, Floats]], s: Floats, height: int
) -> tuple[Floats, Floats]:
    """Score a few places at a time, each batch starting where the last ended."""
    batches = slices(max(len(s) - 1, 1), max(4 * TILE // height, 8))
    squares, crosses = zip(*(score(s[part.start : part.stop + 1]) for part in batches), strict=True)
    return np.hstack([squares[0], *(more[:, 1:] for more in squares[1:])]), np.hstack(crosses)
