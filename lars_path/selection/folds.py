"""The data of each fold: what it is fitted to, and what it is scored on.

A fold's weights are scaled up to the total weight of all the rows. Then the same lambda, l2 and
l1_ratio mean the same penalty per observation in the fold as in the full fit, which is how
cv.glmnet aligns its folds, in every convention and with or without standardising.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from lars_path.designs.moments import Moments
from lars_path.inputs.arrays import TILE, is_dask, is_mapped, is_sparse
from lars_path.inputs.features import Coded
from lars_path.losses.likelihood import Likelihood
from lars_path.paths.base import Path
from lars_path.paths.record import Record
from lars_path.runtime.types import Floats, Indices
from lars_path.selection.chunks import moments_of_folds
from lars_path.selection.held_out import (
    HeldMoments,
    HeldOut,
    HeldOutcomes,
    HeldRows,
    Link,
    RowLink,
)
from lars_path.selection.one_pass import FAN, OnePass, Run
from lars_path.selection.scores import SQUARED_ERROR, Outcomes, Score
from lars_path.selection.splits import Reuse, Split, is_partition

Fitter = Callable[..., Path]

_SPARE_VALUES = 2**25  # So many numbers may be held whatever the size of X.
_MOST_PARTS = 4096  # A single validation set of more rows than this is scored in runs of rows.


class Fold(NamedTuple):
    """The data arguments of a fitting function, and the data that they leave out."""

    data: tuple[Any, ...]
    options: dict[str, Any]
    held_out: HeldOut

    def fit(self, fitter: Fitter) -> Record:
        """Fit to the training data."""
        return fit_as_told(fitter, self.data, self.options).record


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
        kept = split.training_weights(weights)
        return kept * (weights.sum() / kept.sum()) if self.aligned else kept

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


class SplitRows:
    """Some rows and their splits. Gaussian folds that partition tall data share one pass over X.

    With `reduces`, X is tall and in Dask, and that pass is made on the workers.
    """

    def __init__(self, X: Coded, likelihood: Likelihood, splits: list[Split], reduces: bool):
        self.X, self.likelihood, self.splits, self.reduces = X, likelihood, splits, reduces
        self.weights, is_gaussian = likelihood.weights, likelihood.family.is_gaussian
        self.y: Any = likelihood  # What the folds are fitted to.
        if is_gaussian:
            self.y = likelihood.y - (0.0 if likelihood.offset is None else likelihood.offset)
        self.n_values = X.matrix.nnz if is_sparse(X.matrix) else X.matrix.size
        n, p = np.count_nonzero(self.weights), X.schema.n_columns
        partitions = is_partition(splits, self.weights)
        self.leaves_one_out = partitions and n == len(splits)
        most_held = max(len(split.test) for split in splits)
        is_tall = n - most_held > p + 1
        has_room = 3 * min(len(splits), FAN) * p * p <= max(self.n_values, _SPARE_VALUES)
        shares = is_gaussian and partitions and is_tall and has_room and not is_dask(X.matrix)
        # The moments of fewer rows than columns are singular, and every sum of them would need a
        # root. But then X is short, so each fold can keep its rows and share only the products.
        self.shares_products = shares and most_held <= p + 1 and len(splits) <= FAN
        shares_moments = reduces or (shares and not self.shares_products)
        numbers = range(len(splits))
        self.one_pass = OnePass(numbers, self._measure, Moments()) if shares_moments else None

    def whole(self) -> Coded:
        """X for the fit on all the rows, which takes its Gram matrix from the folds' pass too."""
        if self.shares_products:
            return self.X._replace(moments=self._all_products)
        if self.one_pass is None or self.leaves_one_out:
            return self.X
        return self.X._replace(moments=self.one_pass.total)

    def without(self, fold: int, weights: Floats) -> Coded:
        """X for a fold that is fitted with these weights, with the other folds' products."""
        if not self.shares_products:
            return self.X
        others = self._products[:fold] + self._products[fold + 1 :]
        return self.X._replace(moments=partial(_weighed_sum, others, weights.sum()))

    @cached_property
    def link(self) -> Link:
        """How to predict any of the rows."""
        return RowLink(self._by_row)

    @cached_property
    def detached(self) -> SplitRows:
        """The same with a copy of X, unless that is on disk or in Dask."""
        matrix = self.X.matrix
        X = Coded(matrix if is_dask(matrix) or is_mapped(matrix) else matrix.copy(), self.X.schema)
        return SplitRows(X, self.likelihood, self.splits, self.reduces)

    def _measure(self, runs: list[Sequence[int]]) -> list[Moments]:
        """The moments of the rows that each run of splits holds out, in one sweep down X."""
        if self.reduces:
            return _add_up([[self._reduced[k] for k in run] for run in runs])
        held = [np.sort(np.concatenate([self.splits[k].test for k in run])) for run in runs]
        height = max(8 * TILE * len(self.y) // max(self.n_values, 1), 256)
        n_bands, measured = 1 + max(map(len, held)) // height, [Moments() for _ in runs]
        for band in zip(*(np.array_split(rows, n_bands) for rows in held), strict=True):
            for moments, rows in zip(measured, band, strict=True):
                if len(rows):
                    chunk = Coded(self._by_row[rows], self.X.schema)
                    moments.update(chunk, self.y[rows], self.weights[rows])
        return measured

    def _all_products(self) -> Moments:
        return sum(self._products, Moments())

    @cached_property
    def _reduced(self) -> list[Moments]:
        return moments_of_folds(self.X, self.y, self.weights, self.splits)

    @cached_property
    def _products(self) -> list[Moments]:
        """The moments that each split holds out, without their roots."""
        measured = self._measure([[k] for k in range(len(self.splits))])
        return [moments.without_root() for moments in measured]

    @cached_property
    def _by_row(self) -> Any:
        return self.X.matrix.tocsr() if is_sparse(self.X.matrix) else self.X.matrix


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
        self._one_pass = OnePass(parts, _add_up, total.reweighted(0.0))
        self.fit_size = 4 * len(total.names) ** 2

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Fold]:
        return (_fold_of_moments(run, self.scheme) for run in self._one_pass)


def _add_up(runs: list[Sequence[Moments]]) -> list[Moments]:
    return [sum(run, Moments()) for run in runs]


def _weighed_sum(parts: list[Moments], total_weight: float) -> Moments:
    return sum(parts, Moments()).reweighted(total_weight)


def _fold_of_moments(run: Run, scheme: Scheme) -> Fold:
    total_weight = run.inside.total_weight + run.outside.total_weight
    training = run.outside.reweighted(total_weight) if scheme.aligned else run.outside
    return Fold((training, None), {}, HeldMoments(run.inside))
