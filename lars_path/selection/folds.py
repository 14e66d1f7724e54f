"""The data of each fold: what it is fitted to, and what it is scored on.

A fold's weights are scaled up to the total weight of all the rows. Then the same lambda, l2 and
l1_ratio mean the same penalty per observation in the fold as in the full fit, which is how
cv.glmnet aligns its folds, in every convention and with or without standardising.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from lars_path.data.arrays import is_sparse
from lars_path.data.design import TILE, slices
from lars_path.data.moments import Moments
from lars_path.data.storage import Coded
from lars_path.paths.base import Path
from lars_path.runtime.types import Floats, Indices
from lars_path.selection.held_out import HeldMoments, HeldOut, HeldRows
from lars_path.selection.splits import Split, is_partition

Fitter = Callable[..., Path]

_FAN = 16  # The moments of at most this many folds, or runs of folds, are held at a time.
_SPARE_VALUES = 2**25  # So many numbers may be held whatever the size of X.
_MAX_CONDITION = 1e7  # Beyond this, working from the Gram matrix costs more than 1e-9.


class Fold(NamedTuple):
    """The data arguments of a fitting function, and the data that they leave out."""

    data: tuple[Any, ...]
    weights: Floats | None
    held_out: HeldOut

    def fit(self, fitter: Fitter) -> Path:
        """Fit to the training data."""
        weighted = {} if self.weights is None else {"weights": self.weights}
        return fitter(*self.data, **weighted)


class Scheme(NamedTuple):
    """How the folds are made comparable."""

    aligned: bool = True  # Whether to scale each fold's weights up to the full total.
    by_fold: bool = False  # Whether every fold gives one error of equal weight, as in cv.lars.


class RowFolds:
    """The folds of some rows. A fold sees all of X, uncopied, with weight 0 on what it holds out.

    Folds that partition tall data are fitted from moments instead, and so share one pass over X.
    """

    def __init__(self, X: Coded, y: Floats, weights: Floats, splits: list[Split], scheme: Scheme):
        self.X, self.y, self.weights, self.splits, self.scheme = X, y, weights, splits, scheme
        n_held = sum(len(split.test) for split in splits)
        # As in cv.glmnet, folds of under three rows give a standard error from single rows.
        self._one_by_one = n_held < 3 * len(splits) and not scheme.by_fold
        self.is_partition = is_partition(splits, weights)
        self.leaves_one_out = self.is_partition and n_held == len(splits)
        self.n_values = X.matrix.nnz if is_sparse(X.matrix) else X.matrix.size

    def __len__(self) -> int:
        return len(self.splits)

    def __iter__(self) -> Iterator[Fold]:
        if not self._shares_moments():
            return map(self.from_rows, self.splits)
        return iter(self._kept) if len(self) <= _FAN else self._from_moments()

    @property
    def fit_size(self) -> int:
        """Roughly how many numbers a fold's path holds."""
        return 4 * self.X.schema.n_columns**2 if self._shares_moments() else self.n_values

    def from_rows(self, split: Split) -> Fold:
        """The fold that is fitted to the rows themselves."""
        weights = split.training_weights(self.weights)
        if self.scheme.aligned:
            weights *= self.weights.sum() / weights.sum()
        return Fold((self.X, self.y), weights, self._held_rows(split.test))

    def _shares_moments(self) -> bool:
        p, n_held = self.X.schema.n_columns, max(len(split.test) for split in self.splits)
        is_tall = np.count_nonzero(self.weights) - n_held > p + 1
        has_room = 3 * min(len(self), _FAN) * p * p <= max(self.n_values, _SPARE_VALUES)
        return self.is_partition and is_tall and has_room

    @cached_property
    def _kept(self) -> list[Fold]:
        return list(self._from_moments())

    def _from_moments(self) -> Iterator[Fold]:
        pairs = _leave_each_out(self.splits, self._measure, Moments())
        for split, (held, others) in zip(self.splits, pairs, strict=True):
            if not _is_well_conditioned(others):
                yield self.from_rows(split)
                continue
            training = _scaled(others, self.weights.sum()) if self.scheme.aligned else others
            held_out = self._held_rows(split.test) if self._one_by_one else HeldMoments(held)
            yield Fold((training, None), None, held_out)

    def _measure(self, splits: Sequence[Split]) -> Moments:
        """The moments of the rows that these splits hold out."""
        rows, moments = np.concatenate([split.test for split in splits]), Moments()
        for part in slices(len(rows), max(8 * TILE * len(self.y) // max(self.n_values, 1), 256)):
            held = self._held_rows(rows[part])
            moments.update(Coded(held.matrix, self.X.schema), held.y, held.weights)
        return moments

    def _held_rows(self, rows: Indices) -> HeldRows:
        return HeldRows(self._by_row[rows], self.y[rows], self.weights[rows], self._one_by_one)

    @cached_property
    def _by_row(self) -> Any:
        return self.X.matrix.tocsr() if is_sparse(self.X.matrix) else self.X.matrix


class MomentFolds:
    """Folds that the user has reduced to moments, one for each."""

    def __init__(self, parts: Sequence[Moments], total: Moments, scheme: Scheme):
        self._parts, self._total, self.scheme = parts, total, scheme
        self.fit_size = 4 * len(total.names) ** 2

    def __len__(self) -> int:
        return len(self._parts)

    def __iter__(self) -> Iterator[Fold]:
        # Starting from a weightless copy of the total gives every fold all the levels.
        nothing = _scaled(self._total, 0.0)
        for held, others in _leave_each_out(self._parts, sum, nothing):
            training = _scaled(others, self._total.total_weight) if self.scheme.aligned else others
            yield Fold((training, None), None, HeldMoments(held))


Folds = RowFolds | MomentFolds


def _leave_each_out(
    folds: Sequence[Any], measure: Callable[[Any], Any], outside: Moments
) -> Iterator[tuple[Moments, Moments]]:
    """Yield each fold's moments, and those of all the others and of `outside`.

    Moments are only ever added. Subtracting a fold from the total would lose the rest to
    rounding whenever that fold holds an outlier.
    """
    runs = [folds[part] for part in slices(len(folds), -(-len(folds) // _FAN))]
    measured = [measure(run) for run in runs]
    after = [Moments(), *accumulate(measured[:0:-1])]
    for run, moments in zip(runs, measured, strict=True):
        others = outside + after.pop()
        yield from _leave_each_out(run, measure, others) if run[1:] else [(moments, others)]
        outside += moments


def _scaled(moments: Moments, total_weight: float) -> Moments:
    """The moments of the same rows, with their weights scaled to this total."""
    scaled, scatter = copy(moments), moments._scatter
    products = scatter.products * (total_weight / scatter.weight)
    n_rows = scatter.n_rows if total_weight else 1
    scaled._scatter = scatter._replace(n_rows=n_rows, weight=total_weight, products=products)
    return scaled


def _is_well_conditioned(moments: Moments) -> bool:
    """Whether [X y] is so far from dependent that its Gram matrix loses nothing that matters.

    Constant columns and each categorical's first level are dependent exactly, which is harmless.
    """
    scatter = moments._scatter
    kept = scatter.products.diagonal() > 0
    kept[moments._schema.reference_columns] = False
    if not kept[-1]:
        return False
    products = scatter.products if kept.all() else scatter.products[np.ix_(kept, kept)]
    norms = np.sqrt(products.diagonal())
    cosines = products / norms / norms[:, None]
    size = np.abs(cosines).sum(axis=1).max()
    factor, failed = lapack.dpotrf(cosines.T, clean=False, overwrite_a=True)
    return not failed and lapack.dpocon(factor, size)[0] * _MAX_CONDITION > 1
