"""The folds of a signal or an image, whose model has no X to predict from.

Along a line, each fold holds out every k-th position and is fitted to the others, so a held-out
point is predicted from close neighbours (Arnold and Tibshirani 2016). The two ends are always kept.
On a graph, and for other families than the Gaussian, a held-out node gets weight 0 and is predicted
by the value that it then takes. A node with no path to a training node, such as an isolated one,
is not held out.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from lars_path.inputs.features import Coded
from lars_path.inputs.schema import Schema
from lars_path.losses.likelihood import Likelihood
from lars_path.paths.prediction import Predictor
from lars_path.paths.structured.penalties import Line
from lars_path.paths.structured.signal import AnySignalRecord, SignalPath
from lars_path.problems.signal import Signal
from lars_path.runtime.types import Floats
from lars_path.selection.chain import chain_errors
from lars_path.selection.folds import Fold, RowFolds, Scheme
from lars_path.selection.held_out import Errors, HeldRows
from lars_path.selection.splits import (
    Request,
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


@dataclass(eq=False)
class SignalFolds(RowFolds):
    """The folds of the signal that `record` was fitted to. Its X is the identity."""

    record: AnySignalRecord
    takes_positions: bool  # Whether the fitting function has x=.

    is_signal = True

    def __post_init__(self) -> None:
        n_values = len(self.likelihood) * len(self.record.lambdas)
        self.can_score_every_knot = self.record.is_chain or n_values <= _MOST_VALUES

    @classmethod
    def of(cls, record: Any, request: Request, takes_positions: bool) -> Self:
        """Split the observations of a path."""
        signal, is_line = record.signal, isinstance(record.structure, Line)
        if record.family.is_gaussian:
            y = signal.y if signal.offset is None else signal.y + signal.offset
            likelihood = Likelihood(record.family, y, signal.weights, signal.offset)
        else:
            likelihood = record.likelihood
        if is_line and is_count(request.folds) and request.groups is None:
            splits = _interleaved(signal, request.folds)
        else:
            classes = classes_of(likelihood)
            splits = read_splits(request, signal.y[:, None], signal.y, signal.weights, classes)
        if not is_line:
            splits = _predictable(splits, record.structure.matrix(), signal.weights)
        identity = Coded(sparse.eye_array(len(signal.y), format="csr"), Schema(len(signal.y)))
        return cls(identity, likelihood, splits, record, takes_positions)

    def _fold(self, split: Split, scheme: Scheme) -> Fold:
        signal, line, whole = self.record.signal, self.record.structure, self.likelihood
        weights, held = self._weights(split, scheme), self._held_out(split, scheme)
        if not (isinstance(line, Line) and whole.family.is_gaussian):
            y = whole.y.reshape(signal.shape) if len(signal.shape) > 1 else whole
            return Fold((y,), {"weights": weights}, held)

        values, weights = signal._replace(weights=weights).pooled()
        is_seen, positions = weights > 0, line.positions.astype(float)
        options: dict[str, Any] = {"weights": weights[is_seen]}
        if signal.offset is not None:  # It has been taken from the values.
            options["offset"] = None
        if self.takes_positions:
            options["x"] = positions[is_seen]
        if line.sparsity:  # Its sum runs over fewer points.
            options["sparsity"] = line.sparsity * len(is_seen) / np.count_nonzero(is_seen)
        places = signal.per_observation(positions)[split.test]
        points = HeldOnLine(**vars(held), order=line.order, seen=positions[is_seen], places=places)
        return Fold((values[is_seen],), options, points)


@dataclass(frozen=True)
class HeldOnLine(HeldRows):
    """Points at `places`, which a fold predicts from its fit at the positions `seen`."""

    order: int
    seen: Floats
    places: Floats

    def solve(self, record: Any, s: Floats, mode: Any) -> Predictor:
        """The values at the held-out points, which are their coefficients."""
        rows, first = np.unique(self.outcomes.split.test, return_index=True)
        if self.order:
            values = SignalPath(record).predict(self.places[first], s, mode).T
        else:  # A jump could be on either side of the point, so go part of the way across it.
            fits = record.solve(s, mode).coefs
            values = np.array([np.interp(self.places[first], self.seen, fit) for fit in fits])
        return Predictor(Schema(self.X.shape[1]), rows, values, np.zeros(len(s)))

    def errors_at_knots(self, record: Any) -> Errors:
        """Score the path at each of its knots, which on a chain takes one sweep."""
        if not record.is_chain or len(self.seen) == 1:
            return super().errors_at_knots(record)
        y, weights = self.outcomes.less_offset(), self.outcomes.weights
        nodes = np.interp(self.places, self.seen, np.arange(len(self.seen)))
        parts = np.array_split(np.argsort(nodes), min(self.n_parts, len(y), _MOST_SWEEPS))
        found = [
            chain_errors(record.knots, record.solutions, nodes[i], y[i], weights[i]) for i in parts
        ]
        totals = np.array([weights[i].sum() for i in parts])
        return Errors(totals, *map(np.array, zip(*found, strict=True)))


def _interleaved(signal: Signal, folds: Any) -> list[Split]:
    """Deal the positions out in turn, but for the two ends."""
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
