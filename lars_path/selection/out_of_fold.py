"""What the folds' fits predict: for the rows that they held out, and as intervals for new ones.

CV+ (Barber, Candes, Ramdas and Tibshirani 2021) gives each of the n old rows a vote on a new one:
the prediction of the fold that held it out, plus the size of its own residual. The interval ends
at the ceil(level (n + 1))-th smallest vote, and begins at the mirror image of that.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lars_path.inputs.arrays import TILE, is_dask, is_sparse, slices
from lars_path.inputs.chunks import in_memory
from lars_path.inputs.encoding import encode_columns
from lars_path.inputs.prediction import multiply
from lars_path.losses.glm import Tweedie
from lars_path.losses.likelihood import Likelihood
from lars_path.losses.reading import read_offset
from lars_path.paths.prediction import Predictor, from_link, predict
from lars_path.runtime.compile import kernel
from lars_path.runtime.types import Floats, Indices
from lars_path.selection.fitted import FittedFolds
from lars_path.selection.folds import RowFolds
from lars_path.selection.held_out import links_of
from lars_path.selection.scores import add_offset


def out_of_fold(fitted: FittedFolds, s: Floats) -> OutOfFold | Callable[[], OutOfFold] | None:
    """Query the folds at the choices `s`, or if that is not cheap, return a function that will."""
    folds = fitted.folds
    if not isinstance(folds, RowFolds):
        return None
    if fitted.kept and not is_dask(folds.X.matrix):
        return _query(fitted, folds, s)
    return partial(_query, replace(fitted, folds=folds.detached), folds.detached, s)


def _query(fitted: FittedFolds, folds: RowFolds, s: Floats) -> OutOfFold:
    predictors, held = fitted.predictors(s), [split.test for split in folds.splits]
    links = np.vstack(list(map(partial(links_of, folds.by_row), predictors, held, strict=True)))
    rows, starts = np.concatenate(held), np.cumsum([0, *map(len, held)])
    links = add_offset(links, folds.likelihood, rows)
    return OutOfFold(folds.likelihood, [] if folds.is_signal else predictors, rows, starts, links)


class OutOfFold(NamedTuple):
    """The folds' fits at both choices, and what they predicted for the rows that they held out."""

    likelihood: Likelihood
    predictors: list[Predictor]  # A signal has no new rows, and so keeps none.
    rows: Indices  # Fold after fold.
    starts: Indices  # Where each fold begins among those, and where the last ends.
    links: Floats  # (rows, choices), then any classes. They include the offset.

    def predictions(self, choice: int, kind: str) -> Any:
        """A row that was held out several times gets the mean of its linear predictors."""
        family, n = self.likelihood.family, len(self.likelihood)
        counts, sums = np.bincount(self.rows, minlength=n), np.zeros((n, *self.links.shape[2:]))
        np.add.at(sums, self.rows, self.links[:, choice])
        family = replace(family, has_offset=False)
        predictions = from_link((sums.T / counts.clip(1)).T, family, kind, None)
        if not counts.all():
            predictions = predictions.astype(object if kind == "class" else float)
            predictions[counts == 0] = None
        return predictions

    def intervals(
        self, choice: int, X: Any, level: float, offset: Any, unknown: str, are_counts: bool
    ) -> tuple[Floats, Floats]:
        """The CV+ interval of each new row. With `are_counts`, a row's weight is its votes."""
        self._require_regression()
        whole, rows, starts = self.likelihood, self.rows, self.starts
        residuals = np.abs(whole.y[rows] - whole.family.mean(self.links[:, choice]))
        order = np.lexsort((residuals, np.arange(len(starts) - 1).repeat(np.diff(starts))))
        votes = (whole.weights[rows] if are_counts else 1.0) / np.bincount(rows)[rows]
        residuals, running = residuals[order], np.append(0.0, np.cumsum(votes[order]))
        rank = np.ceil(level * (np.round(running[-1], 6) + 1) - 1e-9) - 1e-6

        def upper(means: Floats) -> Floats:
            if rank > running[-1]:
                return np.full(len(means), np.inf)
            return _ranked_votes(np.ascontiguousarray(means), residuals, starts, running, rank)

        bands = self._means(choice, in_memory(X), in_memory(offset), unknown)
        lows, highs = np.hstack([(-upper(-means), upper(means)) for means in bands])
        is_amount = isinstance(whole.loss, Tweedie)  # No count or amount is negative.
        return lows.clip(0.0) if is_amount else lows, highs

    def _means(self, choice: int, X: Any, offset: Any, unknown: str) -> Iterator[Floats]:
        """Yield every fold's predictions for a few new rows at a time."""
        family, fits, schema = self.likelihood.family, self.predictors, self.predictors[0].schema
        columns = np.unique(np.concatenate([fit.columns[fit.coefs[choice] != 0] for fit in fits]))
        coefs = np.zeros((len(columns), len(fits)))
        for k, fit in enumerate(fits):
            is_used = fit.coefs[choice] != 0
            coefs[columns.searchsorted(fit.columns[is_used]), k] = fit.coefs[choice, is_used]
        intercepts = np.array([fit.intercepts[choice] for fit in fits])
        # One ordinary prediction from all these columns refuses whatever is wrong with the rows.
        probe = Predictor(schema, columns, np.abs(coefs).max(axis=1), np.zeros(()))
        count = len(predict(X, probe, family, "link", offset, unknown))
        offset = np.zeros(count) if offset is None else read_offset(offset, count)
        matrix, places = encode_columns(schema, X, columns, unknown == "ignore")
        matrix = matrix.tocsr() if is_sparse(matrix) else matrix
        for band in slices(count, 1 + TILE // max(len(fits), len(columns))):
            eta = multiply(matrix[band], places, coefs) + intercepts + offset[band, None]
            yield family.mean(eta)

    def _require_regression(self) -> None:
        family, y = self.likelihood.family, self.likelihood.y
        if not self.predictors:
            raise TypeError(
                "predict_interval is for regression on an X whose rows are drawn at random, and a "
                "signal has none. For the size of its errors, use y - cv.predictions()."
            )
        if family.classes or not (isinstance(y, np.ndarray) and y.ndim == 1):
            raise TypeError(
                f"predict_interval is for regression, where y is one number a row, and this fit "
                f"is {family.name}. Use best().predict(X)."
            )


@kernel
def _ranked_votes(
    means: Floats, residuals: Floats, starts: Indices, running: Floats, rank: float
) -> Floats:
    """For each row of `means`, the least of its sums with the residuals that has this rank.

    Each fold's residuals are sorted, and `running` sums their weights. This is bisection, in which
    the end that moves goes on to the nearest vote, so that the two ends meet on the answer.
    """
    found, largest = np.empty(len(means)), residuals.max()
    for i in range(len(means)):
        low, high = means[i].min(), means[i].max() + largest
        while low < (low + high) / 2 < high:
            pivot, weight, below, above = (low + high) / 2, 0.0, -np.inf, np.inf
            for k, mean in enumerate(means[i]):
                start, stop = starts[k], starts[k + 1]
                cut = start + np.searchsorted(residuals[start:stop], pivot - mean, "right")
                weight += running[cut] - running[start]
                below = max(below, mean + residuals[cut - 1]) if cut > start else below
                above = min(above, mean + residuals[cut]) if cut < stop else above
            low, high = (low, min(below, pivot)) if weight >= rank else (max(above, pivot), high)
        found[i] = high
    return found
