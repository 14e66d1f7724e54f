"""Read `folds=`: which rows each fold holds out, and which it trains on."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from lars_path.inputs.arrays import counted, show
from lars_path.inputs.options import read_count
from lars_path.losses.likelihood import Likelihood
from lars_path.runtime.types import Floats, Indices

_FORMS = "a count, 'loo', one label for each row, a splitter, or a list of (train, test) pairs"


class Request(NamedTuple):
    """The user's arguments that say how to split."""

    folds: Any
    seed: Any
    groups: Any


class Split(NamedTuple):
    """Row numbers. `train` is None if it is every row that is not in `test`."""

    test: Indices
    train: Indices | None = None

    def training_weights(self, weights: Floats) -> Floats:
        """The weights that the fold is fitted with: 0 for a row that it must not see."""
        if self.train is not None:
            return weights * np.bincount(self.train, minlength=len(weights))
        training = weights.copy()
        training[self.test] = 0.0
        return training


class Reuse(NamedTuple):
    """How often the folds hold out the same rows, which then bring no more information."""

    n_repeats: int = 1  # Equal runs of folds, each of which holds out the same rows once.
    overlap: float = 1.0  # For other folds: how many times over they could hold out every row.

    @classmethod
    def of(cls, splits: list[Split], n_rows: int) -> Reuse:
        """Recognise repeated folds, such as those of scikit-learn's RepeatedKFold."""
        held = np.concatenate([split.test for split in splits])
        n_repeats = int(np.bincount(held).max())
        size, extra = divmod(len(splits), n_repeats)
        if n_repeats > 1 and size > 1 and not extra:
            runs = (splits[start : start + size] for start in range(0, len(splits), size))
            rows, each = np.unique(held), (np.hstack([split.test for split in run]) for run in runs)
            if all(np.array_equal(np.sort(tests), rows) for tests in each):
                return cls(n_repeats)
        return cls(1, max(len(held) / n_rows, 1.0))

    def standard_error(self, variance: Floats, count: Any) -> Floats:
        """That of the mean of `count` errors, given their weighted variance within a repeat."""
        spare = count / self.n_repeats - 1
        return np.sqrt(variance * self.overlap / np.where(spare > 0, spare, np.nan))


def read_splits(
    request: Request, X: Any, y: Any, weights: Floats, classes: Indices | None = None
) -> list[Split]:
    """Return the splits. A row of weight 0 is never held out, just as if it were not there.

    Random folds share out the rows of each of `classes` evenly.
    """
    folds, seed, groups = request
    n, rows = len(weights), np.flatnonzero(weights)
    if is_count(folds):
        units = rows if groups is None else _read_labels(groups, "groups", n)[rows]
        units = np.unique(units, return_inverse=True)[1]
        if not isinstance(folds, str):
            what = "rows" if groups is None else "groups"
            count = read_fold_count(folds, int(units.max()) + 1, what)
            units = _deal(count, units, seed, None if classes is None else classes[rows])
        splits = split_by_label(rows, units)
    elif isinstance(folds, str) or not (hasattr(folds, "split") or isinstance(folds, Iterable)):
        raise TypeError(f"folds={show(folds)} is not understood. Pass {_FORMS}.")
    elif hasattr(folds, "split"):
        splits = _read_pairs(folds.split(X, y, groups), weights)
    elif groups is not None:
        raise ValueError(
            "groups= has no effect when folds= lists the folds. Leave one of them out, or pass "
            "a count, 'loo' or a splitter as folds=."
        )
    else:
        listed = folds if hasattr(folds, "__len__") else list(folds)
        if _are_pairs(listed):
            splits = _read_pairs(listed, weights)
        else:
            splits = split_by_label(rows, _read_labels(listed, "folds", n)[rows])
    if not splits or len(splits[0].test) == len(rows):
        raise ValueError(
            f"folds gives {counted(len(splits), 'fold')} with rows of positive weight to hold "
            "out, and none to train on. Use at least 2 folds, or more than 1 sample."
        )
    return splits


def classes_of(likelihood: Likelihood) -> Indices | None:
    """What random folds share out evenly: the classes, the events, or the counts above zero."""
    family, y = likelihood.family, likelihood.y
    if family.name == "multinomial":
        return y
    if family.name in ("binomial", "poisson", "tweedie", "cox"):
        return ((y[:, 2] if family.name == "cox" else y) > 0).astype(np.intp)
    return None


def is_count(folds: Any) -> bool:
    """Tell a number of folds, or "loo", which leave it to us to deal the rows out."""
    return isinstance(folds, Integral) or (isinstance(folds, str) and folds == "loo")


def read_fold_count(folds: Any, available: int, what: str) -> int:
    """Check a number of folds against the number of things to deal out."""
    if read_count(folds, "folds", at_least=2) > available:
        raise ValueError(
            f"folds={folds} is more than the number of {what} to hold out, {available}. "
            "Use fewer folds, or folds='loo'."
        )
    return int(folds)


def split_by_label(rows: Indices, labels: Indices) -> list[Split]:
    """One split for each label."""
    order = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(np.diff(labels[order])) + 1
    return [Split(test) for test in np.split(rows[order], starts)]


def is_partition(splits: list[Split], weights: Floats) -> bool:
    """Whether each row is held out once, and is in the training rows of every other fold."""
    if any(split.train is not None for split in splits):
        return False
    held = np.concatenate([split.test for split in splits])
    return np.array_equal(np.sort(held), np.flatnonzero(weights))


def _deal(count: int, units: Indices, seed: Any, classes: Indices | None) -> Indices:
    """Deal the rows' units out at random, the same number to each fold, one class after another."""
    if not (seed is None or isinstance(seed, np.random.Generator)):
        seed = read_count(seed, "seed")
    turns = np.random.default_rng(seed).permutation(units.max() + 1)
    if classes is not None:
        rarity = np.argsort(np.argsort(-np.bincount(classes), kind="stable"))
        rarest = np.zeros(len(turns), np.intp)  # A group of rows goes by its rarest class.
        np.maximum.at(rarest, units, rarity[classes])
        turns = np.argsort(np.lexsort((turns, rarest)))
    return turns[units] % count


def _read_labels(labels: Any, name: str, n_rows: int) -> Indices:
    """Number the distinct labels."""
    values = np.asarray(labels)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.shape != (n_rows,):
        raise ValueError(
            f"{name} has shape {values.shape}, but there are {n_rows} rows. "
            "Give one label for each row."
        )
    try:
        if not (values != values).any():
            return np.unique(values, return_inverse=True)[1]
    except TypeError:  # None or NA among the labels, or text among numbers.
        pass
    raise ValueError(
        f"{name} has missing labels, or labels of mixed kinds. "
        "Give every row a label: all numbers, or all text."
    )


def _are_pairs(folds: Any) -> bool:
    first = folds[0] if isinstance(folds, list | tuple) and folds else None
    return isinstance(first, list | tuple) and len(first) == 2 and np.ndim(first[0]) > 0


def _read_pairs(pairs: Iterable[Any], weights: Floats) -> list[Split]:
    splits = []
    for k, pair in enumerate(pairs):
        train, test = (_read_rows(rows, k, weights) for rows in pair)
        if not len(train):
            raise ValueError(f"Fold {k} of folds trains on no row of positive weight. Drop it.")
        if len(shared := np.intersect1d(train, test)):
            raise ValueError(
                f"Fold {k} of folds has row {shared[0]} in both its training and its test rows, "
                "which would flatter complex models. Take it out of one."
            )
        uses = np.bincount(np.concatenate([train, test]), minlength=len(weights))
        if len(test):
            splits.append(Split(test, None if np.array_equal(uses, weights > 0) else train))
    return splits


def _read_rows(rows: Any, fold: int, weights: Floats) -> Indices:
    """Read row numbers or a mask, and keep the rows that have weight."""
    rows, n = np.asarray(rows), len(weights)
    if rows.dtype == bool and rows.shape == (n,):
        rows = np.flatnonzero(rows)
    is_whole = rows.ndim == 1 and (rows.dtype.kind in "iu" or not rows.size)
    if not (is_whole and ((rows >= 0) & (rows < n)).all()):
        raise ValueError(
            f"Fold {fold} of folds lists the rows {show(rows.tolist())}. "
            f"Give row numbers from 0 to {n - 1}, or a mask of {n} booleans."
        )
    rows = rows.astype(np.intp)
    return rows[weights[rows] > 0]
