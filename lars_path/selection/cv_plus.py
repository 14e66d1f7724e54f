"""Prediction intervals for new rows, from the fits of the folds.

CV+ (Barber, Candes, Ramdas and Tibshirani 2021) gives each of the n old rows a vote on a new one:
the prediction of the fold that held it out, plus the size of its own residual. The interval ends
at the ceil(level (n + 1))-th smallest vote, and begins at the mirror image of that.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lars_path.inputs.arrays import TILE, is_sparse, slices
from lars_path.inputs.chunks import in_memory
from lars_path.inputs.encoding import encode_columns
from lars_path.inputs.prediction import multiply
from lars_path.losses.glm import Tweedie
from lars_path.losses.reading import read_offset
from lars_path.paths.prediction import Predictor, predict
from lars_path.runtime.compile import kernel, step
from lars_path.runtime.types import Floats, Indices
from lars_path.selection.out_of_fold import OutOfFold

_GOLDEN = 0.6180339887498949  # Its multiples spread pivots as evenly as any numbers can.


def cv_plus(
    fits: OutOfFold, choice: int, X: Any, level: float, offset: Any, unknown: str, are_counts: bool
) -> tuple[Floats, Floats]:
    """The CV+ interval of each new row. With `are_counts`, a row's weight is its votes."""
    _require_regression(fits)
    family, y, rows = fits.likelihood.family, fits.likelihood.y, fits.rows
    residuals = np.abs(y[rows] - family.mean(fits.links[:, choice]))
    fold_of_row = np.arange(len(fits.predictors)).repeat(np.diff(fits.starts))
    order = np.lexsort((residuals, fold_of_row))
    votes = (fits.likelihood.weights[rows] if are_counts else 1.0) / np.bincount(rows)[rows]
    residuals, running = residuals[order], np.append(0.0, np.cumsum(votes[order]))
    rank = np.ceil(level * (np.round(running[-1], 6) + 1) - 1e-9) - 1e-6

    def upper(means: Floats) -> Floats:
        if rank > running[-1]:
            return np.full(len(means), np.inf)
        return _ranked_votes(np.ascontiguousarray(means), residuals, fits.starts, running, rank)

    ends = [(-upper(-means), upper(means)) for means in _means(fits, choice, X, offset, unknown)]
    lows, highs = map(np.concatenate, zip(*ends, strict=True))
    if isinstance(family.loss, Tweedie):  # No count or amount is negative.
        lows = lows.clip(0.0)
    return lows, highs


def _means(fits: OutOfFold, choice: int, X: Any, offset: Any, unknown: str) -> Iterator[Floats]:
    """Yield every fold's predictions for a few new rows at a time."""
    family, predictors, X = fits.likelihood.family, fits.predictors, in_memory(X)
    columns = np.unique(np.concatenate([f.columns[f.coefs[choice] != 0] for f in predictors]))
    coefs = np.zeros((len(columns), len(predictors)))
    for k, fit in enumerate(predictors):
        is_used = fit.coefs[choice] != 0
        coefs[columns.searchsorted(fit.columns[is_used]), k] = fit.coefs[choice, is_used]
    intercepts = np.array([fit.intercepts[choice] for fit in predictors])
    schema = predictors[0].schema
    # One ordinary prediction from all these columns refuses whatever is wrong with the rows.
    probe = Predictor(schema, columns, np.abs(coefs).max(axis=1), np.zeros(()))
    count = len(predict(X, probe, family, "link", in_memory(offset), unknown))
    offset = np.zeros(count) if offset is None else read_offset(in_memory(offset), count)
    matrix, places = encode_columns(schema, X, columns, unknown == "ignore")
    matrix = matrix.tocsr() if is_sparse(matrix) else matrix
    for band in slices(count, 1 + TILE // max(len(predictors), len(columns))):
        eta = multiply(matrix[band], places, coefs) + intercepts + offset[band, None]
        yield family.mean(eta)


def _require_regression(fits: OutOfFold) -> None:
    """Refuse intervals for a y that is not one number a row, or where there are no new rows."""
    family, y = fits.likelihood.family, fits.likelihood.y
    if not fits.has_columns:
        raise TypeError(
            "predict_interval is for regression on an X whose rows are drawn at random, and a "
            "signal has none. For the size of its errors, use y - cv.predictions()."
        )
    if family.classes or not (isinstance(y, np.ndarray) and y.ndim == 1):
        raise TypeError(
            f"predict_interval is for regression, where y is one number a row, and this fit is "
            f"{family.name}. Use best().predict(X)."
        )


@kernel
def _ranked_votes(
    means: Floats, residuals: Floats, starts: Indices, running: Floats, rank: float
) -> Floats:
    """For each row of `means`, the least of its sums with the residuals that has this rank.

    Each fold's residuals are sorted, and `running` sums their weights. This is quickselect over
    those sorted lists, of which only the part from `low` to `high` is still in question.
    """
    n_folds, found = len(starts) - 1, np.empty(len(means))
    low, high = np.empty(n_folds, np.intp), np.empty(n_folds, np.intp)
    cuts = np.empty(n_folds, np.intp)
    for i in range(len(means)):
        for k in range(n_folds):
            low[k], high[k] = starts[k], starts[k + 1]
        left, share = len(residuals), 0.0
        while left:
            share = (share + _GOLDEN) % 1.0
            pivot = _vote_at(int(share * left), means[i], residuals, low, high)
            weight = 0.0
            for k in range(n_folds):
                cuts[k] = _first_above(pivot, means[i, k], residuals, low[k], high[k])
                weight += running[cuts[k]] - running[starts[k]]
            if weight >= rank:
                found[i], pivot = pivot, np.nextafter(pivot, -np.inf)
            left = 0
            for k in range(n_folds):
                if weight >= rank:
                    high[k] = _first_above(pivot, means[i, k], residuals, low[k], cuts[k])
                else:
                    low[k] = cuts[k]
                left += high[k] - low[k]
            if not pivot > -np.inf:  # Nothing lies below it.
                found[i], left = pivot, 0
    return found


@step
def _vote_at(place: int, means: Floats, residuals: Floats, low: Indices, high: Indices) -> float:
    k = 0
    while place >= high[k] - low[k]:
        place -= high[k] - low[k]
        k += 1
    return means[k] + residuals[low[k] + place]


@step
def _first_above(pivot: float, mean: float, residuals: Floats, low: int, high: int) -> int:
    while low < high:
        middle = (low + high) // 2
        if mean + residuals[middle] <= pivot:
            low = middle + 1
        else:
            high = middle
    return low
