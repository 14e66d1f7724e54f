"""Reduce a tall Dask array or frame to the moments of each fold, in one pass on the workers."""

from functools import partial
from typing import Any

import numpy as np

from lars_path.designs.moments import Moments
from lars_path.inputs.chunks import reduce_chunks
from lars_path.inputs.features import read_features
from lars_path.inputs.schema import refuse_non_finite
from lars_path.runtime.types import Floats
from lars_path.selection.splits import Split, is_partition

_MOST_FOLDS = 100


def moments_of_folds(
    X: Any, y: Floats, weights: Floats, splits: list[Split], categorical: Any
) -> list[Moments]:
    """Return the moments of the rows that each split holds out."""
    if len(splits) > _MOST_FOLDS or not is_partition(splits, weights):
        raise ValueError(
            f"A tall Dask X needs at most {_MOST_FOLDS} folds that hold each row out once and "
            "train on all the rest. Pass a count or labels as folds=, or X.compute()."
        )
    labels = np.full(len(y), -1.0)
    for k, split in enumerate(splits):
        labels[split.test] = k
    measure = partial(_measure, count=len(splits), categorical=categorical)
    return reduce_chunks(X, {"y": y, "weights": weights, "labels": labels}, measure, _add, False)


def _measure(
    X: Any, y: Floats, weights: Floats, labels: Floats, count: int, categorical: Any
) -> list[Moments]:
    if not len(y):
        return [Moments() for _ in range(count)]
    refuse_non_finite(*read_features(X, categorical))  # While rows still have their numbers.
    return [
        Moments(X[rows], y[rows], weights=weights[rows], categorical=categorical)
        for rows in (labels == k for k in range(count))
    ]


def _add(chunks: list[list[Moments]]) -> list[Moments]:
    return [sum(fold, Moments()) for fold in zip(*chunks, strict=True)]
