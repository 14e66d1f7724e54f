"""The data of each fold: what it is fitted to, and what it is scored on.

A fold's weights are scaled up to the total weight of all the rows. Then the same lambda, l2 and
l1_ratio mean the same penalty per observation in the fold as in the full fit, which is how
cv.glmnet aligns its folds, in every convention and with or without standardising.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np

from lars_path.data.arrays import is_sparse
from lars_path.data.chunks import is_dask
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


class Fold(NamedTuple):
    """The data arguments of a fitting function, and the data that they leave out."""

    data: tuple[Any, ...]
    options: dict[str, Any]
    held_out: HeldOut

    def fit(self, fitter: Fitter) -> Path:
        """Fit to the training data."""
        return fitter(*self.data, **self.options)


class Scheme(NamedTuple):
    """How the folds are made comparable."""

    aligned: bool = True  # Whether to scale each fold's weights up to the full total.
    by_fold: bool = False  # Whether every fold gives one error of equal weight, as in cv.lars.

    def training_weights(self, split: Split, weights: Floats) -> Floats:
        """The weights that a fold is fitted with."""
        kept = split.training_weights(weights)
        return kept * (weights.sum() / kept.sum()) if self.aligned else kept

    def training_moments(self, moments: Moments, total_weight: float) -> Moments:
        """The moments that a fold is fitted to."""
        return moments._reweighed(total_weight) if self.aligned else moments

    def scores_rows(self, splits: list[Split]) -> bool:
        """As in cv.glmnet, folds of under three rows give a standard error from single rows."""
        return not self.by_fold and sum(len(split.test) for split in splits) < 3 * len(splits)


class Folds(Protocol):
    """Folds that can be gone through again and again."""

    scheme: Scheme
    fit_size: int  # Roughly how many numbers a fitted fold holds.

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Fold]: ...


class RowFolds:
    """The folds of some rows. A fold sees all of X, uncopied, with weight 0 on what it holds out.

    Folds that partition tall data are fitted from moments instead, and so share one pass over X.
    """

    def __init__(self, X: Coded, y: Floats, weights: Floats, splits: list[Split], scheme: Scheme):
        self.X, self.y, self.weights, self.splits, self.scheme = X, y, weights, splits, scheme
        self._one_by_one = scheme.scores_rows(splits)
        self.is_partition = is_partition(splits, weights)
        self.leaves_one_out = self.is_partition and np.count_nonzero(weights) == len(splits)
        self.n_values = X.matrix.nnz if is_sparse(X.matrix) else X.matrix.size
        self.fit_size = 4 * X.schema.n_columns**2 if self._shares_moments() else self.n_values

    def __len__(self) -> int:
        return len(self.splits)

    def __iter__(self) -> Iterator[Fold]:
        if not self._shares_moments():
            return map(self.from_rows, self.splits)
        return iter(self._kept) if len(self) <= _FAN else self._from_moments()

    def from_rows(self, split: Split) -> Fold:
        """The fold that is fitted to the rows themselves."""
        weights = self.scheme.training_weights(split, self.weights)
        return Fold((self.X, self.y), {"weights": weights}, self._held_rows(split.test))

    def _shares_moments(self) -> bool:
        p, n_held = self.X.schema.n_columns, max(len(split.test) for split in self.splits)
        is_tall = np.count_nonzero(self.weights) - n_held > p + 1
        has_room = 3 * min(len(self), _FAN) * p * p <= max(self.n_values, _SPARE_VALUES)
        return self.is_partition and is_tall and has_room and not is_dask(self.X.matrix)

    @cached_property
    def _kept(self) -> list[Fold]:
        return list(self._from_moments())

    def _from_moments(self) -> Iterator[Fold]:
        pairs = _leave_each_out(self.splits, self._measure, Moments())
        total_weight = float(self.weights.sum())
        for split, (held, others) in zip(self.splits, pairs, strict=True):
            training = self.scheme.training_moments(others, total_weight)
            held_out = self._held_rows(split.test) if self._one_by_one else HeldMoments(held)
            yield Fold((training, None), {}, held_out)

    def _measure(self, splits: Sequence[Split]) -> Moments:
        """The moments of the rows that these splits hold out."""
        rows, moments = np.concatenate([split.test for split in splits]), Moments()
        for part in slices(len(rows), max(8 * TILE * len(self.y) // max(self.n_values, 1), 256)):
            held = self._held_rows(rows[part])
            moments.update(Coded(held.X, self.X.schema), held.y, held.weights)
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
        nothing = self._total._reweighed(0.0)  # It gives every fold all the levels.
        for held, others in _leave_each_out(self._parts, sum, nothing):
            training = self.scheme.training_moments(others, self._total.total_weight)
            yield Fold((training, None), {}, HeldMoments(held))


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
