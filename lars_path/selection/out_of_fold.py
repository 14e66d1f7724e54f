"""What the folds' fits predict for the rows that they held out."""

from typing import Any, NamedTuple

import numpy as np

from lars_path.losses.likelihood import Likelihood
from lars_path.paths.prediction import Predictor, from_link
from lars_path.runtime.jobs import Jobs
from lars_path.runtime.types import Floats, Indices
from lars_path.selection.fitted import FittedFolds
from lars_path.selection.folds import Fitter, Folds
from lars_path.selection.held_out import RowLink
from lars_path.selection.scores import add_offset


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
        has_columns = isinstance(held[0][0], RowLink)
        return cls(likelihood, has_columns, predictors, rows, starts, offset_links)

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


def out_of_fold(fitted: FittedFolds, s: Floats) -> OutOfFold | DeferredFits | None:
    """Query the folds now if that is cheap. If not, keep what it takes to fit them again."""
    folds = fitted.folds
    if folds.likelihood is None:
        return None
    if fitted.are_in_memory and not folds.is_remote:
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
