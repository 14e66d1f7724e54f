"""The folds of a signal or an image, whose model has no X to predict from.

Along a line, each fold holds out every k-th position and is fitted to the others, so a held-out
point is predicted from close neighbours (Arnold and Tibshirani 2016). The two ends are always kept.
On a graph, and for other families than the Gaussian, a held-out node gets weight 0 and is predicted
by the value that it then takes. A node with no path to a training node, such as an isolated one,
is not held out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy import sparse

from lars_path.inputs.schema import Schema
from lars_path.losses.likelihood import Likelihood
from lars_path.paths.base import Path
from lars_path.paths.prediction import Predictor
from lars_path.paths.record import Record
from lars_path.paths.structured.penalties import Line
from lars_path.paths.structured.signal import AnySignalRecord, SignalPath
from lars_path.runtime.types import Floats, Indices
from lars_path.selection.chain import chain_errors
from lars_path.selection.folds import Fold, Folds, Scheme
from lars_path.selection.held_out import Errors, HeldOut, HeldRows, Link
from lars_path.selection.splits import (
    Request,
    Reuse,
    Split,
    classes_of,
    is_count,
    read_fold_count,
    read_splits,
    split_by_label,
)
from lars_path.solvers.structured.graph import Graph

_MOST_VALUES = 2**22  # Of the solutions at all knots. Beyond it, a search costs far less.
_MOST_SWEEPS = 32


def outcomes_of(path: Path) -> Likelihood:
    """The observations of the signal that `path` was fitted to."""
    record: Any = path.record
    if not record.family.is_gaussian:
        return record.likelihood
    signal = record.signal
    y = signal.y if signal.offset is None else signal.y + signal.offset
    return Likelihood(record.family, y, signal.weights, signal.offset)


class SignalFolds(Folds):
    """The folds of the signal that `path` was fitted to.

    `leading` is what the fitting function takes before y. `takes_positions` says if it has x=.
    """

    likelihood: Likelihood

    def __init__(
        self, request: Request, leading: tuple[None, ...], takes_positions: bool, path: Path,
        scheme: Scheme,
    ):  # fmt: skip
        record, self.likelihood = cast(AnySignalRecord, path.record), outcomes_of(path)
        self._leading, self._takes_positions, self.scheme = leading, takes_positions, scheme
        self._signal, self._is_chain, penalty = record.signal, record.is_chain, record.structure
        self._line = penalty if isinstance(penalty, Line) else None
        self._splits = self._read_splits(request)
        if self._line is None:
            self._splits = _predictable(self._splits, penalty.matrix(), self._signal.weights)
        self._n_parts, n = scheme.n_parts(self._splits), len(self._signal.y)
        self.reuse, self.fit_size = Reuse.of(self._splits, record.setup.n_observations), 10 * n
        self.can_score_every_knot = self._is_chain or n * len(record.lambdas) <= _MOST_VALUES

    def __len__(self) -> int:
        return len(self._splits)

    def __iter__(self) -> Iterator[Fold]:
        signal, likelihood = self._signal, self.likelihood
        for split, (link, _) in zip(self._splits, self.held_rows(), strict=True):
            weights = self.scheme.training_weights(split, signal.weights)
            held = self.scheme.held_out(link, likelihood, split, self._n_parts)
            if isinstance(link, LineLink):
                yield self._on_line(link, weights, held)
            else:
                y = likelihood.y.reshape(signal.shape) if len(signal.shape) > 1 else likelihood
                yield Fold((*self._leading, y), {"weights": weights}, held)

    def held_rows(self) -> Iterator[tuple[Link, Indices]]:
        """The points that each fold holds out, and how to predict them."""
        signal, line = self._signal, self._line
        for split in self._splits:
            if line and self.likelihood.family.is_gaussian:
                training = signal._replace(weights=split.training_weights(signal.weights))
                positions = line.positions.astype(float)
                held = signal.per_observation(positions)[split.test]
                yield LineLink(line, positions[training.pooled()[1] > 0], held), split.test
            else:
                yield NodeLink(), split.test

    def _on_line(self, link: LineLink, weights: Floats, held: HeldOut) -> Fold:
        values, weights = self._signal._replace(weights=weights).pooled()
        line, is_seen = link.line, weights > 0
        options: dict[str, Any] = {"weights": weights[is_seen]}
        if self._signal.offset is not None:  # It has been taken from the values.
            options["offset"] = None
        if self._takes_positions:
            options["x"] = link.training
        if line.sparsity:  # Its sum runs over fewer points.
            options["sparsity"] = line.sparsity * len(is_seen) / np.count_nonzero(is_seen)
        if isinstance(held, HeldRows) and self._is_chain and np.count_nonzero(is_seen) > 1:
            places = np.interp(link.held, link.training, np.arange(len(link.training)))
            held = HeldOnChain(held, places)
        return Fold((values[is_seen],), options, held)

    def _read_splits(self, request: Request) -> list[Split]:
        signal, folds = self._signal, request.folds
        if not (self._line and is_count(folds) and request.groups is None):
            classes = classes_of(self.likelihood)
            return read_splits(request, signal.y[:, None], signal.y, signal.weights, classes)
        points = np.flatnonzero(signal.weights)
        nodes = points if signal.nodes is None else signal.nodes[points]
        ranks = np.unique(nodes, return_inverse=True)[1]
        is_inner, n_inner = (ranks > 0) & (ranks < ranks.max()), max(int(ranks.max()) - 1, 0)
        count = read_fold_count(max(n_inner, 2) if folds == "loo" else folds, n_inner, "positions")
        return split_by_label(points[is_inner], (ranks[is_inner] - 1) % count)


def _predictable(splits: list[Split], penalty: sparse.csr_array, weights: Floats) -> list[Split]:
    """Give back to each fold's training nodes those that its graph could not predict."""
    graph, edge_rows = Graph.within(penalty)
    if len(edge_rows) < penalty.shape[0]:
        return splits
    usable = []
    for split in splits:
        is_adrift = graph.adrift(split.training_weights(weights))
        test, train = split.test[~is_adrift[split.test]], split.train
        if weights[test].any():
            needed = np.flatnonzero(is_adrift)
            usable.append(Split(test, None if train is None else np.append(train, needed)))
    if len(usable) < min(len(splits), 2):
        raise ValueError(
            f"Only {len(usable)} of the {len(splits)} folds hold out a node that the edges join to "
            "a training node, and cross-validation needs 2. Add edges, or use path.best('bic')."
        )
    return usable


class NodeLink(Link):
    """A point of weight 0 is predicted by the value that it takes."""

    def __call__(self, predictor: Predictor, rows: Indices) -> Floats:
        """The values of these points."""
        return predictor.dense_coefs()[:, rows].T


@dataclass(frozen=True)
class LineLink(Link):
    """A fold that was fitted at the positions `training` predicts at those `held` out."""

    line: Line
    training: Floats
    held: Floats

    def solve(self, record: Any, s: Floats, mode: str) -> Predictor:
        """The values at the held-out points, as if they were coefficients."""
        if self.line.order:
            values = SignalPath(record).predict(self.held, s, cast(Any, mode)).T
        else:  # A jump could be on either side of the point, so go part of the way across it.
            fits = record.solve(s, mode).coefs
            values = np.array([np.interp(self.held, self.training, fit) for fit in fits])
        count = len(self.held)
        return Predictor(Schema(count), np.arange(count), values, np.zeros(len(s)))

    def __call__(self, predictor: Predictor, rows: Indices) -> Floats:
        """The values of the held-out points."""
        return predictor.dense_coefs().T


@dataclass(frozen=True)
class HeldOnChain(HeldOut):
    """Points at `places` among the nodes of a chain, whose knots are all scored in one sweep."""

    points: HeldRows
    places: Floats

    def errors(self, record: Record, s: Floats, mode: str) -> Errors:
        """Score the path at `s`."""
        return self.points.errors(record, s, mode)

    def errors_at_knots(self, record: Any) -> Errors:
        """Score the path at each of its knots."""
        y, weights, places = self.points.y, self.points.weights, self.places
        parts = np.array_split(np.argsort(places), min(self.points.n_parts, len(y), _MOST_SWEEPS))
        found = [
            chain_errors(record.knots, record.solutions, places[i], y[i], weights[i]) for i in parts
        ]
        totals = np.array([weights[i].sum() for i in parts])
        return Errors(totals, *map(np.array, zip(*found, strict=True)))
