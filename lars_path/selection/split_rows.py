"""Rows and their splits, and what their folds can share of one pass over X."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from lars_path.designs.moments import Moments
from lars_path.inputs.arrays import TILE, is_dask, is_mapped, is_sparse
from lars_path.inputs.features import Coded
from lars_path.losses.likelihood import Likelihood
from lars_path.runtime.types import Floats
from lars_path.selection.chunks import moments_of_folds
from lars_path.selection.held_out import (
    Link,
    RowLink,
)
from lars_path.selection.one_pass import FAN, OnePass, add_up
from lars_path.selection.splits import Split, is_partition

_SPARE_VALUES = 2**25  # So many numbers may be held whatever the size of X.


class SplitRows:
    """Some rows and their splits. Gaussian folds that partition tall data share one pass over X.

    With `on_workers`, X is tall and in Dask, and that pass is made on the workers.
    """

    def __init__(self, X: Coded, likelihood: Likelihood, splits: list[Split], on_workers: bool):
        self.X, self.likelihood, self.splits, self.on_workers = X, likelihood, splits, on_workers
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
        shares_moments = on_workers or (shares and not self.shares_products)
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
        return SplitRows(X, self.likelihood, self.splits, self.on_workers)

    def _measure(self, runs: list[Sequence[int]]) -> list[Moments]:
        """The moments of the rows that each run of splits holds out, in one sweep down X."""
        if self.on_workers:
            return add_up([[self._from_workers[k] for k in run] for run in runs])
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
    def _from_workers(self) -> list[Moments]:
        return moments_of_folds(self.X, self.y, self.weights, self.splits)

    @cached_property
    def _products(self) -> list[Moments]:
        """The moments that each split holds out, without their roots."""
        measured = self._measure([[k] for k in range(len(self.splits))])
        return [moments.without_root() for moments in measured]

    @cached_property
    def _by_row(self) -> Any:
        return self.X.matrix.tocsr() if is_sparse(self.X.matrix) else self.X.matrix


def _weighed_sum(parts: list[Moments], total_weight: float) -> Moments:
    return sum(parts, Moments()).reweighted(total_weight)
