"""The data of each fold: what it is fitted to, and what it is scored on.

A fold's weights are scaled up to the total weight of all the rows. Then the same lambda, l2 and
l1_ratio mean the same penalty per observation in the fold as in the full fit, which is how
cv.glmnet aligns its folds, in every convention and with or without standardising.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from lars_path.designs.moments import Moments
from lars_path.inputs.arrays import TILE, is_dask, is_mapped, is_sparse
from lars_path.inputs.features import Coded
from lars_path.paths.base import Path
from lars_path.runtime.types import Floats, Indices
from lars_path.selection.held_out import HeldInPlace, HeldMoments, HeldOut, HeldRows
from lars_path.selection.one_pass import FAN, OnePass, Run
from lars_path.selection.splits import Split, is_partition

Fitter = Callable[..., Path]

_SPARE_VALUES = 2**25  # So many numbers may be held whatever the size of X.


class Fold(NamedTuple):
    """The data arguments of a fitting function, and the data that they leave out."""

    data: tuple[Any, ...]
    options: dict[str, Any]
    held_out: HeldOut

    def fit(self, fitter: Fitter) -> Path:
        """Fit to the training data."""
        return fit_as_told(fitter, self.data, self.options)


def fit_as_told(fitter: Fitter, data: tuple[Any, ...], options: dict[str, Any]) -> Path:
    """Fit, and make sure of the weights: a function that lost them would see the held-out rows."""
    path = fitter(*data, **options)
    if not isinstance(path, Path):
        raise TypeError(
            f"fit returned a {type(path).__name__}, which is not a path to choose a model from. "
            "Pass a function such as lp.lasso. For least squares, use lp.ridge with lambdas=[0]."
        )
    used: Any = path.record.setup.spec.weights
    if isinstance(data[0], Coded) and not np.array_equal(used, options["weights"]):
        raise TypeError(
            "fit did not use the weights that it was given, which are how rows are held out. "
            "Make it pass weights= on unchanged, and give your own to cross_validate."
        )
    return path


class Scheme(NamedTuple):
    """How the folds are made comparable."""

    aligned: bool = True  # Whether to scale each fold's weights up to the full total.
    by_fold: bool = False  # Whether every fold gives one error of equal weight, as in cv.lars.

    def training_weights(self, split: Split, weights: Floats) -> Floats:
        """The weights that a fold is fitted with."""
        kept = split.training_weights(weights)
        return kept * (weights.sum() / kept.sum()) if self.aligned else kept

    def scores_rows(self, splits: list[Split]) -> bool:
        """As in cv.glmnet, folds of under three rows give a standard error from single rows."""
        return not self.by_fold and sum(len(split.test) for split in splits) < 3 * len(splits)


class Folds(Protocol):
    """Folds that can be gone through again and again."""

    scheme: Scheme
    fit_size: int  # Roughly how many numbers a fitted fold holds.

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Fold]: ...


class SplitRows:
    """Some rows and their splits. Splits that partition tall data share one pass over X."""

    def __init__(self, X: Coded, y: Floats, weights: Floats, splits: list[Split]):
        self.X, self.y, self.weights, self.splits = X, y, weights, splits
        self.n_values = X.matrix.nnz if is_sparse(X.matrix) else X.matrix.size
        n, p = np.count_nonzero(weights), X.schema.n_columns
        partitions = is_partition(splits, weights)
        self.leaves_one_out = partitions and n == len(splits)
        most_held = max(len(split.test) for split in splits)
        is_tall = n - most_held > p + 1
        has_room = 3 * min(len(splits), FAN) * p * p <= max(self.n_values, _SPARE_VALUES)
        shares = partitions and is_tall and has_room and not is_dask(X.matrix)
        # The moments of fewer rows than columns are singular, and every sum of them would need a
        # root. But then X is short, so each fold can keep its rows and share only the products.
        self.shares_products = shares and most_held <= p + 1 and len(splits) <= FAN
        shares_moments = shares and not self.shares_products
        self.one_pass = OnePass(splits, self._measure, Moments()) if shares_moments else None

    def whole(self) -> Coded:
        """X for the fit on all the rows, which takes its Gram matrix from the folds' pass too."""
        if self.shares_products:
            return self.X._replace(moments=self._all_products)
        if self.one_pass is None or self.leaves_one_out:
            return self.X
        return self.X._replace(moments=self.one_pass.total)

    def without(self, fold: int, weights: Floats) -> Coded:
        """X for a fold that is fitted with these weights, with the other folds' products."""
        others = self._products[:fold] + self._products[fold + 1 :]
        return self.X._replace(moments=partial(_weighed_sum, others, weights.sum()))

    def held(self, rows: Indices, one_by_one: bool) -> HeldRows:
        """Some rows to score. Those of an X that may not fit in memory are not copied."""
        rest = self.y[rows], self.weights[rows], one_by_one
        if is_dask(self.X.matrix) or is_mapped(self.X.matrix):
            return HeldInPlace(self.X.matrix, *rest, rows)
        return HeldRows(self._by_row[rows], *rest)

    def _measure(self, runs: list[Sequence[Split]]) -> list[Moments]:
        """The moments of the rows that each run of splits holds out, in one sweep down X."""
        held = [np.sort(np.concatenate([split.test for split in run])) for run in runs]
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
    def _products(self) -> list[Moments]:
        """The moments that each split holds out, without their roots."""
        measured = self._measure([[split] for split in self.splits])
        return [moments.without_root() for moments in measured]

    @cached_property
    def _by_row(self) -> Any:
        return self.X.matrix.tocsr() if is_sparse(self.X.matrix) else self.X.matrix


class RowFolds:
    """A fold is fitted to moments, or else to all of X, uncopied, with weight 0 where held out."""

    def __init__(self, rows: SplitRows, scheme: Scheme):
        self.rows, self.scheme = rows, scheme
        self._one_by_one = scheme.scores_rows(rows.splits)
        has_gram = rows.one_pass or rows.shares_products
        self.fit_size = 4 * rows.X.schema.n_columns**2 if has_gram else rows.n_values

    def __len__(self) -> int:
        return len(self.rows.splits)

    def __iter__(self) -> Iterator[Fold]:
        if self.rows.shares_products:
            return map(self._from_products, range(len(self)))
        if self.rows.one_pass is None:
            return map(self.from_rows, self.rows.splits)
        return map(self._from_moments, self.rows.one_pass)

    def from_rows(self, split: Split) -> Fold:
        """The fold that is fitted to the rows themselves."""
        rows = self.rows
        options = {"weights": self.scheme.training_weights(split, rows.weights)}
        return Fold((rows.X, rows.y), options, rows.held(split.test, self._one_by_one))

    def _from_products(self, number: int) -> Fold:
        fold = self.from_rows(self.rows.splits[number])
        X = self.rows.without(number, fold.options["weights"])
        return fold._replace(data=(X, self.rows.y))

    def _from_moments(self, run: Run) -> Fold:
        fold = _fold_of_moments(run, self.scheme)
        if self._one_by_one:
            return fold._replace(held_out=self.rows.held(run.folds[0].test, True))
        return fold


class MomentFolds:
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
