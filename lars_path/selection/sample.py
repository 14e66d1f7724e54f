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
from lars_path.inputs.pairing import require_fixed_order
from lars_path.inputs.rows import read_rows
from lars_path.losses.likelihood import Likelihood
from lars_path.losses.reading import read_family
from lars_path.paths.base import Path
from lars_path.selection.folds import Folds, MomentFolds, RowFolds, Scheme
from lars_path.selection.split_rows import SplitRows
from lars_path.selection.splits import Request, classes_of, is_count, is_partition, read_splits

_FEW_ROWS = 300  # So short a Dask X is fetched: its folds may be small enough to score row by row.


class Sample(NamedTuple):
    """The arguments that fit all the data, and functions from that fit to the rest."""

    data: tuple[Any, ...]
    options: dict[str, Any]
    folds: Callable[[Path, Scheme], Folds]
    outcomes: Callable[[Path], Likelihood | None]  # None if the rows are not known.


def read_sample(X: Any, y: Any, request: Request, options: dict[str, Any]) -> Sample:
    """Read rows, or one Moments for each fold. Options that describe rows leave `options`."""
    if isinstance(X, Moments):
        raise TypeError(
            "X is a single Moments, which cannot be split. Pass a list with one for each fold."
        )
    if isinstance(X, list | tuple) and any(isinstance(part, Moments) for part in X):
        _check_moments(X, request)
        total: Any = sum(X)
        return Sample((total, y), {}, lambda _, how: MomentFolds(X, total, how), lambda _: None)
    vectors = {name: options.pop(name, None) for name in ("weights", "offset", "strata")}
    vectors |= {"y": y, "folds": request.folds, "groups": request.groups}
    coded, vectors = read_rows(X, options.pop("categorical", None), vectors)
    request = request._replace(folds=vectors.pop("folds"), groups=vectors.pop("groups"))
    n, family = coded.matrix.shape[0], options.get("family", "gaussian")
    y, weights, offset, strata = map(vectors.get, ("y", "weights", "offset", "strata"))
    _, likelihood = read_family(family, y, weights, offset, strata, n)
    rows = _split_rows(X, coded, likelihood, request)
    data, given = _arguments_for_all(rows, has_weights=weights is not None)
    return Sample(data, given, lambda _, how: RowFolds(rows, how), partial(_confirm, likelihood))


def _split_rows(X: Any, coded: Coded, likelihood: Likelihood, request: Request) -> SplitRows:
    """Split the rows. A splitter sees the user's own X, unless that is in Dask."""
    n, classes = len(likelihood), classes_of(likelihood)
    has_labels = classes is not None and (likelihood.family.classes or likelihood.y.ndim > 1)
    for_splitter = np.zeros((n, 1)) if is_dask(X) else X.matrix if isinstance(X, Coded) else X
    y = classes if has_labels else likelihood.y
    splits = read_splits(request, for_splitter, y, likelihood.weights, classes)

    on_workers = False
    if is_dask(X) and not is_wide(X, coded.schema.categories or None):
        if n < _FEW_ROWS:
            coded = coded._replace(matrix=read_features(in_memory(coded.matrix))[0])
        else:
            on_workers = likelihood.family.is_gaussian and is_partition(splits, likelihood.weights)
    return SplitRows(coded, likelihood, splits, on_workers)


def _arguments_for_all(rows: SplitRows, has_weights: bool) -> tuple[Any, dict[str, Any]]:
    """The data and the options of the fit on all the rows."""
    likelihood, is_gaussian = rows.likelihood, rows.likelihood.family.is_gaussian
    # Only the fit on all the rows need know of a Gaussian offset. To the folds it is a part of y.
    data: Any = rows.whole(), likelihood.y if is_gaussian else likelihood
    is_weighted = has_weights and (is_gaussian or (likelihood.weights != 1).any())
    given: dict[str, Any] = {"weights": likelihood.weights if is_weighted else None}
    if is_gaussian and likelihood.offset is not None:
        given["offset"] = likelihood.offset
    elif rows.on_workers and rows.one_pass:
        data, given = (rows.one_pass.total(), None), {}
    return data, given


def _confirm(likelihood: Likelihood, path: Path) -> Likelihood:
    """A function that adds a family or an offset of its own would be scored without it."""
    used, given = path.record.family, likelihood.family
    if (used.name, used.has_offset) != (given.name, given.has_offset):
        raise TypeError(
            "fit used a family or an offset that cross_validate was not told of. "
            "Give family= and offset= to cross_validate, and let fit pass them on."
        )
    return likelihood


def read_signal_sample(
    X: Any, y: Any, request: Request, parameters: Mapping[str, Any], options: dict[str, Any]
) -> Sample:
    """Read a signal, given alone or after its positions, for a function with these parameters."""
    from lars_path.selection.signals import SignalFolds, outcomes_of

    signal = X if y is None else y
    if not (is_count(request.folds) and request.groups is None):
        require_fixed_order(y=signal, folds=request.folds, groups=request.groups)
    if X is not None and y is not None:
        if "x" in options:
            raise TypeError("The positions are given twice, as X and as x=. Leave one out.")
        options["x"] = X
    leading = () if next(iter(parameters)) == "y" else (None,)
    folds = partial(SignalFolds, request, leading, "x" in parameters)
    return Sample((*leading, signal), {}, folds, outcomes_of)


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
