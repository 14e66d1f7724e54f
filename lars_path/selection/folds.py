"""The data of each fold: what it is fitted to, and what it is scored on.

A fold's weights are scaled up to the total weight of all the rows. Then the same lambda, l2 and
l1_ratio mean the same penalty per observation in the fold as in the full fit, which is how
cv.glmnet aligns its folds, in every convention and with or without standardising.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from inspect import signature
from typing import Any, NamedTuple, Self

import numpy as np

from lars_path.designs.moments import Moments
from lars_path.inputs.arrays import is_dask, is_mapped, is_sparse
from lars_path.inputs.features import Coded
from lars_path.losses.likelihood import Likelihood
from lars_path.paths.base import Path
from lars_path.paths.record import Record
from lars_path.runtime.types import Floats
from lars_path.selection.held_out import HeldMoments, HeldOut, HeldRows
from lars_path.selection.one_pass import FAN, OnePass, add_up, measure_on_workers, measure_rows
from lars_path.selection.scores import Outcomes, Score
from lars_path.selection.splits import Split

type Fitter = Callable[..., Path]
type Arguments = tuple[tuple[Any, ...], dict[str, Any]]  # The data of a fit, and its options.
type Folds = RowFolds | MomentFolds


class Scheme(NamedTuple):
    """How the folds are made comparable."""

    mode: str
    aligned: bool  # Whether to scale each fold's weights up to the full total.
    score: Score
    n_parts: int  # How many errors a fold may give.


class Fold(NamedTuple):
    """The arguments of a fitting function, and the data that they leave out."""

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


def with_progress(fit: Fitter, progress: bool | None) -> Fitter:
    """Bind `progress`, which a user's function need not take."""
    return partial(fit, progress=progress) if "progress" in signature(fit).parameters else fit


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


@dataclass(eq=False)
class RowFolds:
    """Each fold is fitted to all of X, uncopied, with weight 0 on the rows that it holds out."""

    X: Coded
    likelihood: Likelihood
    splits: list[Split]

    is_signal, can_score_every_knot = False, True

    def __len__(self) -> int:
        return len(self.splits)

    @property
    def fit_size(self) -> int:
        """Roughly how many numbers a fitted fold holds."""
        return self.X.matrix.size + 10 * len(self.likelihood)

    @cached_property
    def y(self) -> Any:
        """What the folds are fitted to. To them, a Gaussian offset is a part of y."""
        whole = self.likelihood
        if not whole.family.is_gaussian:
            return whole
        return whole.y if whole.offset is None else whole.y - whole.offset

    @cached_property
    def by_row(self) -> Any:
        """The matrix, in a form that gives rows."""
        return self.X.matrix.tocsr() if is_sparse(self.X.matrix) else self.X.matrix

    @cached_property
    def detached(self) -> Self:
        """The same folds on a copy of X, unless that is on disk or in Dask."""
        matrix = self.X.matrix
        matrix = matrix if is_dask(matrix) or is_mapped(matrix) else matrix.copy()
        return replace(self, X=Coded(matrix, self.X.schema))

    def whole(self) -> Arguments:
        """The arguments of the fit on all the rows."""
        whole = self.likelihood
        options = {"weights": whole.weights if (whole.weights != 1).any() else None}
        if whole.family.is_gaussian and whole.offset is not None:
            return (self.X, whole.y), options | {"offset": whole.offset}
        return (self.X, self.y), options

    def each(self, scheme: Scheme) -> Iterator[Fold]:
        """Make the folds, as they are needed."""
        return (self._fold(split, scheme) for split in self.splits)

    def _fold(self, split: Split, scheme: Scheme) -> Fold:
        options = {"weights": self._weights(split, scheme)}
        return Fold((self.X, self.y), options, self._held_out(split, scheme))

    def _weights(self, split: Split, scheme: Scheme) -> Floats:
        weights = self.likelihood.weights
        training = split.training_weights(weights)
        return training * (weights.sum() / training.sum()) if scheme.aligned else training

    def _held_out(self, split: Split, scheme: Scheme) -> HeldRows:
        return HeldRows(self.by_row, Outcomes(self.likelihood, split), scheme.score, scheme.n_parts)


class TallFolds(RowFolds):
    """Gaussian folds that partition tall data, and so share one pass over X for their moments."""

    @property
    def fit_size(self) -> int:
        """A few Gram matrices."""
        return 4 * self.X.schema.n_columns**2

    def whole(self) -> Arguments:
        """That fit takes its Gram matrix from the same pass, which leave-one-out may never make."""
        (X, y), options = super().whole()
        if is_dask(X.matrix) and "offset" not in options:
            return (self._one_pass.total(), None), {}
        if len(self) < np.count_nonzero(self.likelihood.weights):
            X = X._replace(moments=self._one_pass.total)
        return (X, y), options

    def each(self, scheme: Scheme) -> Iterator[Fold]:
        """Make the folds, as they are needed."""
        for split, (inside, outside) in zip(self.splits, self._one_pass, strict=True):
            training = _training(inside, outside, scheme)
            if self._keeps_rows:
                X = self.X._replace(moments=training.without_root)
                yield self._fold(split, scheme)._replace(data=(X, self.y))
            elif scheme.score.is_squared_error and scheme.n_parts == 1:
                yield Fold((training, None), {}, HeldMoments(inside))
            else:
                yield Fold((training, None), {}, self._held_out(split, scheme))

    @cached_property
    def _keeps_rows(self) -> bool:
        """Whether each fold is fitted to rows after all, and shares only their products.

        The moments of fewer rows than columns are singular, so every sum of them would need a root.
        """
        are_short = max(len(split.test) for split in self.splits) <= self.X.schema.n_columns + 1
        return are_short and len(self) <= FAN and not is_dask(self.X.matrix)

    @cached_property
    def _one_pass(self) -> OnePass:
        held, weights = [split.test for split in self.splits], self.likelihood.weights
        if is_dask(self.X.matrix):
            return OnePass(measure_on_workers(self.X, self.y, weights, held), add_up, Moments())
        X, roots = Coded(self.by_row, self.X.schema), not self._keeps_rows
        return OnePass(held, partial(measure_rows, X, self.y, weights, roots=roots), Moments())


class MomentFolds:
    """Folds that are given as moments, one for each. Nothing is known of their rows."""

    likelihood, splits, can_score_every_knot = None, (), True

    def __init__(self, parts: Sequence[Moments]):
        self._total = sum(parts, Moments())
        self._one_pass = OnePass(parts, add_up, self._total.reweighted(0.0))
        self.fit_size = 4 * len(self._total.names) ** 2

    def __len__(self) -> int:
        return len(self._one_pass.folds)

    def whole(self) -> Arguments:
        """The arguments of the fit on all the rows."""
        return (self._total, None), {}

    def each(self, scheme: Scheme) -> Iterator[Fold]:
        """Make the folds, as they are needed."""
        for inside, outside in self._one_pass:
            yield Fold((_training(inside, outside, scheme), None), {}, HeldMoments(inside))


def _training(inside: Moments, outside: Moments, scheme: Scheme) -> Moments:
    total_weight = inside.total_weight + outside.total_weight
    return outside.reweighted(total_weight) if scheme.aligned else outside
