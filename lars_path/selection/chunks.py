"""Reduce a tall Dask array or frame to the moments of each fold, in one pass on the workers."""

from functools import partial
from typing import Any

import numpy as np

from lars_path.designs.moments import Moments
from lars_path.inputs.arrays import is_sparse
from lars_path.inputs.features import Coded, read_features
from lars_path.inputs.pairing import reduce_chunks
from lars_path.inputs.schema import Schema, refuse_non_finite
from lars_path.runtime.types import Floats
from lars_path.selection.splits import Split

_MOST_FOLDS = 100


def moments_of_folds(X: Coded, y: Floats, weights: Floats, splits: list[Split]) -> list[Moments]:
    """Return the moments of the rows that each split holds out."""
    if len(splits) > _MOST_FOLDS:
        raise ValueError(
            f"A tall Dask X takes at most {_MOST_FOLDS} folds. Use fewer, or pass X.compute()."
        )
    labels = np.full(len(y), -1.0)
    for k, split in enumerate(splits):
        labels[split.test] = k
    measure = partial(_measure, count=len(splits), schema=X.schema)
    vectors = {"y": y, "weights": weights, "labels": labels}
    return reduce_chunks(X.matrix, vectors, measure, _add, progress=False)


def _measure(
    X: Any, y: Floats, weights: Floats, labels: Floats, count: int, schema: Schema
) -> list[Moments]:
    if not len(y):
        return [Moments() for _ in range(count)]
    X = X.tocsr() if is_sparse(X) else read_features(X)[0]
    refuse_non_finite(X, schema)  # While rows still have their numbers.
    return [
        Moments(Coded(X[rows], schema), y[rows], weights=weights[rows]) if rows.any() else Moments()
        for rows in (labels == k for k in range(count))
    ]


def _add(chunks: list[list[Moments]]) -> list[Moments]:
    return [sum(fold, Moments()) for fold in zip(*chunks, strict=True)]
