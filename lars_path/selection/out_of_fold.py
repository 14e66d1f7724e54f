"""What the folds' fits predict: for the rows that they held out, and by CV+ for new rows.

CV+ (Barber, Candes, Ramdas and Tibshirani 2021) gives each of the n old rows a vote on a new one:
the prediction of the fold that held it out, plus the size of its own residual. The interval ends
at the ceil(level (n + 1))-th smallest vote, and begins at the mirror image of that.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lars_path.inputs.arrays import TILE, is_sparse, slices
from lars_path.inputs.chunks import in_memory
from lars_path.inputs.prediction import multiply
from lars_path.losses.likelihood import Likelihood
from lars_path.losses.reading import read_offset
from lars_path.paths.prediction import Predictor, from_link, predict
from lars_path.runtime.compile import kernel, step
from lars_path.runtime.jobs import Jobs
from lars_path.runtime.types import Floats, Indices
from lars_path.selection.fitted import FittedFolds
from lars_path.selection.folds import Fitter, Folds
from lars_path.selection.held_out import RowLink
from lars_path.selection.scores import add_offset

_GOLDEN = 0.6180339887498949  # Its multiples spread pivots as evenly as any numbers can.


class OutOfFold(NamedTuple):
    """The folds' fits at both choices, and what they predicted for the rows that they held out."""

    likelihood: Likelihood
    has_columns: bool  # A signal has none, and so no new rows.
    predictors: list[Predictor]
    rows: Indices  # Fold after fold.
    starts: Indices  # Where each fold begins among those, and where the last ends.
    links: Floats  # (rows, choices), then any classes. They include the offset.

    @classmethod
    def of(cls, fitted: FittedFolds, s: Floats) -> OutOfFold:
        """Query the folds at the choices `s`."""
        likelihood, predictors = fitted.folds.likelihood, fitted.predictors(s)
        assert likelihood is not None
        held = list(fitted.folds.held_rows())
        links = [link(at, rows) for at, (link, rows) in zip(predictors, held, strict=True)]
        rows, starts = np.concatenate([rows for _, rows in held]), np.cumsum([0, *map(len, links)])
        offset_links = add_offset(np.vstack(links), likelihood, rows)
        return cls(
            likelihood, isinstance(held[0][0], RowLink), predictors, rows, starts, offset_links
        )

    def predictions(self, choice: int, kind: str) -> Any:
        """A row that was held out several times gets the mean of its linear predictors."""
        family, n = self.likelihood.family, len(self.likelihood)
        counts, sums = np.bincount(self.rows, minlength=n), np.zeros((n, *self.links.shape[2:]))
        np.add.at(sums, self.rows, self.links[:, choice])
        no_offset = np.zeros(sums.shape) if family.has_offset else None
        predictions = from_link((sums.T / counts.clip(1)).T, family, kind, no_offset)
        if not counts.all():
            predictions = predictions.astype(object if kind == "class" else float)
            predictions[counts == 0] = None
        return predictions

    def interval(
        self, choice: int, X: Any, level: float, offset: Any, unknown: str, are_counts: bool
    ) -> tuple[Floats, Floats]:
        """The CV+ interval of each new row. With `are_counts`, a row's weight is its votes."""
        family, y, rows = self.likelihood.family, self.likelihood.y, self.rows
        residuals = np.abs(y[rows] - family.mean(self.links[:, choice]))
        order = np.lexsort(
            (residuals, np.arange(len(self.predictors)).repeat(np.diff(self.starts)))
        )
        votes = (self.likelihood.weights[rows] if are_counts else 1.0) / np.bincount(rows)[rows]
        residuals, running = residuals[order], np.append(0.0, np.cumsum(votes[order]))
        rank = np.ceil(level * (np.round(running[-1], 6) + 1) - 1e-9) - 1e-6

        def upper(means: Floats) -> Floats:
            if rank > running[-1]:
                return np.full(len(means), np.inf)
            return _ranked_votes(np.ascontiguousarray(means), residuals, self.starts, running, rank)

        ends = [(-upper(-means), upper(means)) for means in self._means(choice, X, offset, unknown)]
        return np.concatenate([low for low, _ in ends]), np.concatenate([high for _, high in ends])

    def _means(self, choice: int, X: Any, offset: Any, unknown: str) -> Iterator[Floats]:
        """Yield every fold's predictions for a few new rows at a time."""
        family, fits, X = self.likelihood.family, self.predictors, in_memory(X)
        columns = np.unique(np.concatenate([f.columns[f.coefs[choice] != 0] for f in fits]))
        coefs = np.zeros((len(columns), len(fits)))
        for k, fit in enumerate(fits):
            is_used = fit.coefs[choice] != 0
            coefs[columns.searchsorted(fit.columns[is_used]), k] = fit.coefs[choice, is_used]
        intercepts, schema = np.array([fit.intercepts[choice] for fit in fits]), fits[0].schema
        # One ordinary prediction from all these columns refuses whatever is wrong with the rows.
        probe = Predictor(schema, columns, np.abs(coefs).max(axis=1), np.zeros(()))
        count = len(predict(X, probe, family, "link", in_memory(offset), unknown))
        offset = np.zeros(count) if offset is None else read_offset(in_memory(offset), count)
        matrix, places = schema.encode_columns(X, columns, unknown == "ignore")
        matrix = matrix.tocsr() if is_sparse(matrix) else matrix
        for band in slices(count, 1 + TILE // max(len(fits), len(columns))):
            eta = multiply(matrix[band], places, coefs) + intercepts + offset[band, None]
            yield family.mean(eta)


def out_of_fold(fitted: FittedFolds, s: Floats) -> OutOfFold | DeferredFits | None:
    """Query the folds now if that is cheap. If not, keep what it takes to fit them again."""
    folds = fitted.folds
    if folds.likelihood is None:
        return None
    if fitted.are_kept and not folds.is_remote:
        return OutOfFold.of(fitted, s)
    return DeferredFits(fitted.fitter, folds.detached(), fitted.mode, fitted.jobs, s)


class DeferredFits(NamedTuple):
    """What it takes to fit the folds again, and query them at the choices `s`."""

    fitter: Fitter
    folds: Folds
    mode: str
    jobs: Jobs
    s: Floats

    def run(self) -> OutOfFold:
        """Do so."""
        return OutOfFold.of(FittedFolds(self.fitter, self.folds, self.mode, self.jobs), self.s)


def require_regression(fits: OutOfFold) -> None:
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
