"""Read the data of a cross-validation once: for the fit on all of it, and for its folds."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lars_path.designs.distributed import as_wide_array
from lars_path.designs.moments import Moments
from lars_path.inputs.arrays import is_dask
from lars_path.inputs.chunks import in_memory
from lars_path.inputs.features import Coded, read_features
from lars_path.inputs.tables import require_same_index
from lars_path.inputs.vectors import read_vector, read_weights
from lars_path.paths.base import Path
from lars_path.selection.chunks import moments_of_folds
from lars_path.selection.folds import Folds, MomentFolds, RowFolds, Scheme, SplitRows
from lars_path.selection.splits import Request, read_splits

_FEW_ROWS = 300  # So short a Dask X is fetched: its folds may be small enough to score row by row.


class Sample(NamedTuple):
    """The arguments that fit all the data, and a function from that fit to the folds."""

    data: tuple[Any, ...]
    options: dict[str, Any]
    folds: Callable[[Path, Scheme], Folds]


def read_sample(X: Any, y: Any, request: Request, options: dict[str, Any]) -> Sample:
    """Read rows, or one Moments for each fold. Options that describe rows leave `options`."""
    if isinstance(X, Moments):
        raise TypeError(
            "X is a single Moments, which cannot be split. Pass a list with one for each fold."
        )
    if isinstance(X, list | tuple) and any(isinstance(part, Moments) for part in X):
        _check_moments(X, request)
        return _of_moments(X, y)
    categorical, given = options.pop("categorical", None), options.pop("weights", None)
    if is_dask(X):
        read = as_wide_array(X, categorical)
    else:
        read = (X.matrix, X.schema) if isinstance(X, Coded) else read_features(X, categorical)
    y, given = in_memory(y), in_memory(given)
    require_same_index(X, y=y, weights=given, folds=request.folds, groups=request.groups)
    response = read_vector(y, "y", read[0].shape[0] if read else None)
    weights = read_weights(given, len(response))
    counts = np.ones(len(response)) if weights is None else weights
    for_splitter = response[:, None] if is_dask(X) else X.matrix if isinstance(X, Coded) else X
    splits = read_splits(request, for_splitter, response, counts)
    if read is None and len(response) < _FEW_ROWS:
        read = read_features(in_memory(X), categorical)
    if read is None:
        return _of_moments(moments_of_folds(X, response, counts, splits, categorical), None)
    rows = SplitRows(Coded(*read), response, counts, splits)
    data = rows.whole(), response
    return Sample(data, {"weights": weights}, lambda _, scheme: RowFolds(rows, scheme))


def read_signal_sample(
    X: Any, y: Any, request: Request, parameters: Mapping[str, Any], options: dict[str, Any]
) -> Sample:
    """Read a signal, given alone or after its positions, for a function with these parameters."""
    from lars_path.selection.signals import SignalFolds

    if X is not None and y is not None:
        if "x" in options:
            raise TypeError("The positions are given twice, as X and as x=. Leave one out.")
        options["x"] = X
    leading = () if next(iter(parameters)) == "y" else (None,)
    folds = partial(SignalFolds, request, leading, "x" in parameters)
    return Sample((*leading, X if y is None else y), {}, folds)


def _of_moments(parts: list[Moments] | tuple[Moments, ...], y: Any) -> Sample:
    total: Any = sum(parts)
    return Sample((total, y), {}, lambda _, scheme: MomentFolds(parts, total, scheme))


def _check_moments(parts: Any, request: Request) -> None:
    for k, part in enumerate(parts):
        if not isinstance(part, Moments):
            raise TypeError(f"X[{k}] is a {type(part).__name__}. Give every fold as a Moments.")
        if not part.total_weight:
            raise ValueError(f"X[{k}] has no rows of positive weight. Leave that fold out.")
        part.require_yty("Cross-validation")
    if len(parts) < 2:
        raise ValueError("X has 1 Moments, and a standard error needs 2. Give one for each fold.")
    is_default = isinstance(request.folds, int) and request.folds in (10, len(parts))
    if request.groups is not None or not is_default:
        raise ValueError(
            f"X is a list of {len(parts)} Moments, which are the folds. "
            "Leave out folds= and groups=."
        )
