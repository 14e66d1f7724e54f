"""The moments of every fold's held-out and training rows, from one pass over the data.

Moments are only ever added. Subtracting a fold from the total would lose the rest to rounding
whenever that fold holds an outlier.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np

from lars_path.designs.moments import Moments
from lars_path.inputs.arrays import TILE, is_sparse, slices
from lars_path.inputs.features import Coded, read_features
from lars_path.inputs.pairing import reduce_chunks
from lars_path.inputs.schema import Schema, refuse_non_finite
from lars_path.runtime.types import Floats, Indices

FAN = 16  # More folds than this are measured in runs, and each run again when its turn comes.
_MOST_ON_WORKERS = 100

type Measure = Callable[[list[Sequence[Any]]], list[Moments]]


def add_up(runs: list[Sequence[Moments]]) -> list[Moments]:
    """Measure runs of folds that are moments already."""
    return [sum(run, Moments()) for run in runs]


@dataclass
class OnePass:
    """Yields the moments inside and outside each fold. `measure` gives those of runs of folds."""

    folds: Sequence[Any]
    measure: Measure
    outside: Moments  # What lies outside them all. Even without rows, it can bring levels.

    def __iter__(self) -> Iterator[tuple[Moments, Moments]]:
        for run, inside, outside in self._runs:
            yield from OnePass(run, self.measure, outside) if len(run) > 1 else [(inside, outside)]

    def total(self) -> Moments:
        """The moments of all the rows."""
        _, inside, outside = self._runs[0]
        return inside + outside

    @cached_property
    def _runs(self) -> list[tuple[Sequence[Any], Moments, Moments]]:
        count = len(self.folds)
        runs = [self.folds[part] for part in slices(count, -(-count // FAN))]
        measured = self.measure(runs)
        before = accumulate(measured[:-1], initial=self.outside)
        after = list(accumulate(measured[:0:-1], initial=Moments()))
        return list(zip(runs, measured, (each + after.pop() for each in before), strict=True))


def measure_rows(
    X: Coded, y: Floats, weights: Floats, runs: Sequence[Sequence[Indices]], roots: bool = True
) -> list[Moments]:
    """Measure runs of folds that are row numbers, in one sweep down X."""
    held = [np.sort(np.concatenate(run)) for run in runs]
    height = max(8 * TILE * len(y) // max(X.matrix.size, 1), 256)
    n_bands, measured = 1 + max(map(len, held)) // height, [Moments() for _ in runs]
    for band in zip(*(np.array_split(rows, n_bands) for rows in held), strict=True):
        for moments, rows in zip(measured, band, strict=True):
            if len(rows):
                moments.update(Coded(X.matrix[rows], X.schema), y[rows], weights[rows])
    return measured if roots else [moments.without_root() for moments in measured]


def measure_on_workers(X: Coded, y: Floats, weights: Floats, held: list[Indices]) -> list[Moments]:
    """The moments of each of these sets of rows of a Dask X."""
    if len(held) > _MOST_ON_WORKERS:
        raise ValueError(
            f"A tall Dask X takes at most {_MOST_ON_WORKERS} folds. Use fewer, or pass X.compute()."
        )
    labels = np.full(len(y), -1.0)
    for k, rows in enumerate(held):
        labels[rows] = k
    measure = partial(_measure_chunk, len(held), X.schema)
    vectors = {"y": y, "weights": weights, "labels": labels}
    return reduce_chunks(X.matrix, vectors, measure, _add_chunks, progress=False)


def _measure_chunk(
    count: int, schema: Schema, X: Any, y: Floats, weights: Floats, labels: Floats
) -> list[Moments]:
    if len(y):
        X = X.tocsr() if is_sparse(X) else read_features(X)[0]
        refuse_non_finite(X, schema)  # While rows still have their numbers.
    runs = [[np.flatnonzero(labels == k)] for k in range(count)]
    return measure_rows(Coded(X, schema), y, weights, runs)


def _add_chunks(chunks: list[list[Moments]]) -> list[Moments]:
    return add_up(list(zip(*chunks, strict=True)))
