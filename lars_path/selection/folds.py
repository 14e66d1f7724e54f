"""The data of each fold: what it is fitted to, and what it is scored on.

A fold's weights are scaled up to the total weight of all the rows. Then the same lambda, l2 and
l1_ratio mean the same penalty per observation in the fold as in the full fit, which is how
cv.glmnet aligns its folds, in every convention and with or without standardising.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from lars_path.designs.moments import Moments
from lars_path.inputs.arrays import is_dask
from lars_path.inputs.features import Coded
from lars_path.losses.likelihood import Likelihood
from lars_path.paths.base import Path
from lars_path.paths.record import Record
from lars_path.runtime.types import Floats, Indices
from lars_path.selection.held_out import (
    HeldMoments,
    HeldOut,
    HeldOutcomes,
    HeldRows,
    Link,
)
from lars_path.selection.one_pass import OnePass, Run, add_up
from lars_path.selection.scores import SQUARED_ERROR, Outcomes, Score
from lars_path.selection.split_rows import SplitRows
from lars_path.selection.splits import Reuse, Split

Fitter = Callable[..., Path]

_MOST_PARTS = 4096  # A single validation set of more rows than this is scored in runs of rows.


class Fold(NamedTuple):
    """The data arguments of a fitting function, and the data that they leave out."""

    data: tuple[Any, ...]
    options: dict[str, Any]
    held_out: HeldOut

    def fit(self, fitter: Fitter) -> Record:
        """Fit to the training data."""
        with blame_part("the training rows of one fold"):
            return fit_as_told(fitter, self.data, self.options).record


@contextmanager
def blame_part(part: str) -> Iterator[None]:
    """Say that a complaint is about some of the rows, since the fit on them all has succeeded."""
    try:
        yield
    except ValueError as error:
        error.add_note(f"That is so in {part}, and not in all the rows.")
        raise


def fit_as_told(fitter: Fitter, data: tuple[Any, ...], options: dict[str, Any]) -> Path:
    """Fit, and make sure of the weights: a function that lost them would see the held-out rows."""
    path = fitter(*data, **options)
    if not isinstance(path, Path):
        raise TypeError(
            f"fit returned a {type(path).__name__}, which is not a path to choose a model from. "
            "Pass a function such as lp.lasso. For least squares, use lp.ridge with lambdas=[0]."
        )
    used, given = path.record.setup.spec.weights, options.get("weights")
    if isinstance(data[0], Coded) and not np.array_equal(used, given):  # type: ignore[arg-type]
        raise TypeError(
            "fit did not use the weights that it was given, which are how rows are held out. "
            "Make it pass weights= on unchanged, and give your own to cross_validate."
        )
    return path


class Scheme(NamedTuple):
    """How the folds are made comparable."""

    aligned: bool = True  # Whether to scale each fold's weights up to the full total.
    by_fold: bool = False  # Whether every fold gives one error of equal weight, as in cv.lars.
    score: Score = SQUARED_ERROR

    def training_weights(self, split: Split, weights: Floats) -> Floats:
        """The weights that a fold is fitted with."""
        training = split.training_weights(weights)
        return training * (weights.sum() / training.sum()) if self.aligned else training

    def n_parts(self, splits: list[Split]) -> int:
        """How many errors a fold may give. As in cv.glmnet, tiny folds give one for each row.

        So does a single validation set, which would have no standard error otherwise.
        """
        are_tiny = not self.by_fold and sum(len(split.test) for split in splits) < 3 * len(splits)
        return _MOST_PARTS if are_tiny or len(splits) == 1 else 1

    def held_out(self, link: Link, likelihood: Likelihood, split: Split, n_parts: int) -> HeldOut:
        """The rows that a split holds out, ready to be scored."""
        if not self.score.is_squared_error:
            return HeldOutcomes(link, Outcomes(likelihood, split), self.score, n_parts)
        rows, offset = split.test, likelihood.offset
        y = likelihood.y[rows] - (0.0 if offset is None else offset[rows])
        return HeldRows(link, rows, y, likelihood.weights[rows], n_parts)


class Folds(ABC):
    """Folds that can be gone through again and again."""

    scheme: Scheme
    fit_size: int  # Roughly how many numbers a fitted fold holds.
    reuse = Reuse()
    likelihood: Likelihood | None = None  # The outcomes of the rows, if the rows are known.
    is_remote = False  # Whether reading the rows again takes as long as the fits.
    can_score_every_knot = True

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __iter__(self) -> Iterator[Fold]: ...

    def held_rows(self) -> Iterator[tuple[Link, Indices]]:
        """The rows that each fold holds out, and how to predict them."""
        return iter(())

    def detached(self) -> Folds:
        """The same folds, which no later change to the user's arrays can reach."""
        return self


class RowFolds(Folds):
    """A fold is fitted to moments, or else to all of X, uncopied, with weight 0 where held out."""

    def __init__(self, rows: SplitRows, scheme: Scheme):
        self.rows, self.scheme, self.likelihood = rows, scheme, rows.likelihood
        self.reuse = Reuse.of(rows.splits, int(np.count_nonzero(rows.weights)))
        self.is_remote, self._n_parts = is_dask(rows.X.matrix), scheme.n_parts(rows.splits)
        self.fit_size = rows.n_values + 10 * len(rows.y)
        if rows.one_pass or rows.shares_products:
            self.fit_size = 4 * rows.X.schema.n_columns**2

    def __len__(self) -> int:
        return len(self.rows.splits)

    def __iter__(self) -> Iterator[Fold]:
        if self.rows.one_pass is None:
            return map(self.from_rows, range(len(self)))
        return map(self._from_moments, self.rows.one_pass)

    def held_rows(self) -> Iterator[tuple[Link, Indices]]:
        """The rows that each fold holds out, and how to predict them."""
        return ((self.rows.link, split.test) for split in self.rows.splits)

    def detached(self) -> RowFolds:
        """The same folds, on a copy of X."""
        return RowFolds(self.rows.detached, self.scheme)

    def from_rows(self, number: int) -> Fold:
        """A fold that is fitted to the rows themselves."""
        rows = self.rows
        weights = self.scheme.training_weights(rows.splits[number], rows.weights)
        data = rows.without(number, weights), rows.y
        return Fold(data, {"weights": weights}, self._held_out(number))

    def _from_moments(self, run: Run) -> Fold:
        fold = _fold_of_moments(run, self.scheme)
        if self._n_parts > 1 or not self.scheme.score.is_squared_error:
            return fold._replace(held_out=self._held_out(run.folds[0]))
        return fold

    def _held_out(self, number: int) -> HeldOut:
        rows = self.rows
        return self.scheme.held_out(rows.link, rows.likelihood, rows.splits[number], self._n_parts)


class MomentFolds(Folds):
    """Folds that are given as moments, one for each."""

    def __init__(self, parts: Sequence[Moments], total: Moments, scheme: Scheme):
        self._count, self.scheme = len(parts), scheme
        self._one_pass = OnePass(parts, add_up, total.reweighted(0.0))
        self.fit_size = 4 * len(total.names) ** 2

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Fold]:
        return (_fold_of_moments(run, self.scheme) for run in self._one_pass)


def _fold_of_moments(run: Run, scheme: Scheme) -> Fold:
    total_weight = run.inside.total_weight + run.outside.total_weight
    training = run.outside.reweighted(total_weight) if scheme.aligned else run.outside
    return Fold((training, None), {}, HeldMoments(run.inside))
