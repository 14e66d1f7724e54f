"""Read the data of a cross-validation once, into the kind of folds that suits it."""

from typing import Any

import numpy as np

from lars_path.designs.moments import Moments
from lars_path.inputs.arrays import is_dask
from lars_path.inputs.chunks import in_memory
from lars_path.inputs.dask_rows import is_wide
from lars_path.inputs.features import Coded, read_features
from lars_path.inputs.rows import read_rows
from lars_path.losses.reading import read_family
from lars_path.selection.folds import Folds, MomentFolds, RowFolds, TallFolds
from lars_path.selection.one_pass import FAN
from lars_path.selection.splits import Request, Split, classes_of, is_partition, read_splits

_FEW_ROWS = 300  # So short a Dask X is fetched: its folds may be small enough to score row by row.
_SPARE_VALUES = 2**25  # So many numbers may be held whatever the size of X.


def read_folds(X: Any, y: Any, request: Request, options: dict[str, Any]) -> Folds:
    """Read rows, or one Moments for each fold. Options that describe rows leave `options`."""
    if isinstance(X, Moments):
        raise TypeError(
            "X is a single Moments, which cannot be split. Pass a list with one for each fold."
        )
    if isinstance(X, list | tuple) and any(isinstance(part, Moments) for part in X):
        _check_moments(X, y, request)
        return MomentFolds(X)
    vectors = {name: options.pop(name, None) for name in ("weights", "offset", "strata")}
    vectors |= {"y": y, "folds": request.folds, "groups": request.groups}
    coded, vectors = read_rows(X, options.pop("categorical", None), vectors)
    request = request._replace(folds=vectors.pop("folds"), groups=vectors.pop("groups"))
    n = coded.matrix.shape[0]
    family, likelihood = read_family(options.get("family", "gaussian"), **vectors, n_rows=n)

    # A splitter sees the user's own X, unless that is in Dask, and as y the classes or the events.
    classes = classes_of(likelihood)
    has_labels = classes is not None and (family.classes or likelihood.y.ndim > 1)
    shown = np.zeros((n, 1)) if is_dask(X) else X.matrix if isinstance(X, Coded) else X
    y = classes if has_labels else likelihood.y
    splits = read_splits(request, shown, y, likelihood.weights, classes)

    is_tall = is_dask(X) and not is_wide(X, coded.schema.categories or None)
    if is_tall and n < _FEW_ROWS:
        coded = coded._replace(matrix=read_features(in_memory(coded.matrix))[0])
    if not is_dask(coded.matrix):
        is_tall = _suits_moments(coded, splits)
    shares = is_tall and family.is_gaussian and is_partition(splits, likelihood.weights)
    return (TallFolds if shares else RowFolds)(coded, likelihood, splits)


def _suits_moments(X: Coded, splits: list[Split]) -> bool:
    """Whether every fold of a partition has more rows than columns, and their moments fit."""
    sizes, p = [len(split.test) for split in splits], X.schema.n_columns
    has_room = 3 * min(len(splits), FAN) * p * p <= max(X.matrix.size, _SPARE_VALUES)
    return has_room and sum(sizes) - max(sizes) > p + 1


def _check_moments(parts: Any, y: Any, request: Request) -> None:
    for k, part in enumerate(parts):
        if not isinstance(part, Moments):
            raise TypeError(f"X[{k}] is a {type(part).__name__}. Give every fold as a Moments.")
        if not part.total_weight:
            raise ValueError(f"X[{k}] has no rows of positive weight. Leave that fold out.")
        part.require_yty("Cross-validation")
    if len(parts) < 2:
        raise ValueError("X has 1 Moments, and a standard error needs 2. Give one for each fold.")
    is_default = isinstance(request.folds, int) and request.folds in (10, len(parts))
    if y is not None or request.groups is not None or not is_default:
        raise ValueError(
            f"X is a list of {len(parts)} Moments, which are the folds. "
            "Leave out y, folds= and groups=."
        )
