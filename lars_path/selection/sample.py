"""Read the data of a cross-validation once: for the fit on all of it, and for its folds."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lars_path.data.inputs import read_features, read_vector, read_weights, require_same_index
from lars_path.data.moments import Moments
from lars_path.data.storage import Coded
from lars_path.selection.folds import Folds, MomentFolds, RowFolds, Scheme
from lars_path.selection.splits import read_splits


class Request(NamedTuple):
    """The user's arguments that say how to split."""

    folds: Any
    seed: Any
    groups: Any


class Sample(NamedTuple):
    """The arguments that fit all the data, and a function that makes the folds."""

    data: tuple[Any, ...]
    options: dict[str, Any]
    folds: Callable[[Scheme], Folds]


def read_sample(X: Any, y: Any, request: Request, options: dict[str, Any]) -> Sample:
    """Read rows, or one Moments for each fold. Options that describe rows leave `options`."""
    if isinstance(X, Moments):
        raise TypeError(
            "X is a single Moments, which cannot be split. Pass a list with one for each fold."
        )
    if isinstance(X, list | tuple) and any(isinstance(part, Moments) for part in X):
        return _read_moments(X, y, request)
    coded = Coded(*read_features(X, options.pop("categorical", None)))
    given, n = options.pop("weights", None), coded.matrix.shape[0]
    require_same_index(X, y=y, weights=given, folds=request.folds, groups=request.groups)
    response, weights = read_vector(y, "y", n), read_weights(given, n)
    counts = np.ones(n) if weights is None else weights
    splits = read_splits(*request, X, y, counts)
    folds = partial(RowFolds, coded, response, counts, splits)
    return Sample((coded, response), {"weights": weights}, folds)


def _read_moments(parts: Any, y: Any, request: Request) -> Sample:
    for k, part in enumerate(parts):
        if not isinstance(part, Moments):
            raise TypeError(f"X[{k}] is a {type(part).__name__}. Give every fold as a Moments.")
        if not part.total_weight:
            raise ValueError(f"X[{k}] has no rows of positive weight. Leave that fold out.")
        part._require_yty("Cross-validation")
    if len(parts) < 2:
        raise ValueError("X has 1 Moments, and a standard error needs 2. Give one for each fold.")
    is_default = isinstance(request.folds, int) and request.folds in (10, len(parts))
    if request.groups is not None or not is_default:
        raise ValueError(
            f"X is a list of {len(parts)} Moments, which are the folds. "
            "Leave out folds= and groups=."
        )
    total: Any = sum(parts)
    return Sample((total, y), {}, partial(MomentFolds, parts, total))
