"""Read the data of a cross-validation once: for the fit on all of it, and for its folds."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lars_path.designs.moments import Moments
from lars_path.inputs.arrays import is_dask
from lars_path.inputs.chunks import in_memory
from lars_path.inputs.dask_rows import is_wide
from lars_path.inputs.features import Coded, read_features
from lars_path.inputs.rows import read_rows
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
    vectors = {name: options.pop(name, None) for name in ("weights", "offset", "strata")}
    vectors |= {"y": y, "folds": request.folds, "groups": request.groups}
    coded, vectors = read_rows(X, options.pop("categorical", None), vectors)
    request = request._replace(folds=vectors.pop("folds"), groups=vectors.pop("groups"))
    n = coded.matrix.shape[0]
    y, weights = read_vector(vectors.pop("y"), "y", n), read_weights(vectors.pop("weights"), n)
    counts = np.ones(n) if weights is None else weights
    for_splitter = y[:, None] if is_dask(X) else X.matrix if isinstance(X, Coded) else X
    splits = read_splits(request, for_splitter, y, counts)

    # Only the fit on all the rows need know of an offset. To the folds it is a part of y.
    others = {name: values for name, values in vectors.items() if values is not None}
    response = y - read_vector(others["offset"], "offset", n) if "offset" in others else y
    whole_options = {"weights": weights, **others}
    if is_dask(X) and not is_wide(X, coded.schema.categories or None):
        if n >= _FEW_ROWS:
            sample = _of_moments(moments_of_folds(coded, response, counts, splits), None)
            return sample._replace(data=(coded, y), options=whole_options) if others else sample
        coded = coded._replace(matrix=read_features(in_memory(coded.matrix))[0])
    rows = SplitRows(coded, response, counts, splits)
    return Sample((rows.whole(), y), whole_options, lambda _, scheme: RowFolds(rows, scheme))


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
