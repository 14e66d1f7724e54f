"""The folds of a signal or an image, whose model has no X to predict from.

Along a line, each fold holds out every k-th position and is fitted to the others, so a held-out
point is predicted from close neighbours (Arnold and Tibshirani 2016). The two ends are always
kept. On a graph, a held-out node gets weight 0 and is predicted by the value that it then takes.
A node with no training node in reach, such as an isolated one, is not held out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from lars_path.paths.base import Path
from lars_path.paths.prediction import Predictor
from lars_path.paths.structured.penalties import Line
from lars_path.paths.structured.signal import SignalRecord
from lars_path.runtime.types import Floats
from lars_path.selection.chain import chain_errors
from lars_path.selection.folds import Fold, Scheme
from lars_path.selection.held_out import Errors, HeldRows
from lars_path.selection.splits import Request, Split, read_fold_count, read_splits, split_by_label
from lars_path.solvers.structured.chain import ChainSolutions
from lars_path.solvers.structured.graph import Graph
from lars_path.solvers.structured.trend import interpolate


class SignalFolds:
    """The folds of the signal that `path` was fitted to.

    `leading` is what the fitting function takes before y. `takes_positions` says if it has x=.
    """

    def __init__(
        self, request: Request, leading: tuple[None, ...], takes_positions: bool, path: Path,
        scheme: Scheme,
    ):  # fmt: skip
        assert isinstance(path.record, SignalRecord)
        self._leading, self._takes_positions, self.scheme = leading, takes_positions, scheme
        self._signal, self._penalty = path.record.signal, path.record.structure
        self._splits = self._read_splits(request)
        if not isinstance(self._penalty, Line):
            self._splits = _within_reach(self._splits, self._penalty.matrix(), self._signal.weights)
        self._one_by_one = scheme.scores_rows(self._splits)
        self.fit_size = 10 * len(self._signal.y)

    def __len__(self) -> int:
        return len(self._splits)

    def __iter__(self) -> Iterator[Fold]:
        signal = self._signal
        for split in self._splits:
            weights = self.scheme.training_weights(split, signal.weights)
            if isinstance(self._penalty, Line):
                yield self._on_line(self._penalty, split, weights)
                continue
            held = HeldNodes(split.test, *self._held(split.test))
            data = *self._leading, signal.y.reshape(signal.shape)
            yield Fold(data, {"weights": weights}, held)

    def _on_line(self, line: Line, split: Split, weights: Floats) -> Fold:
        values, weights = self._signal._replace(weights=weights).pooled()
        kept, positions = weights > 0, line.positions.astype(float)
        options: dict[str, Any] = {"weights": weights[kept]}
        if self._takes_positions:
            options["x"] = positions[kept]
        if line.sparsity:  # Its sum runs over fewer points.
            options["sparsity"] = line.sparsity * len(kept) / np.count_nonzero(kept)
        x = self._signal.per_observation(positions)[split.test]
        order = np.argsort(x)
        held = HeldPoints(x[order], *self._held(split.test[order]), positions[kept], line.order)
        return Fold((values[kept],), options, held)

    def _held(self, points: np.ndarray) -> tuple[Floats, Floats, bool]:
        return self._signal.y[points], self._signal.weights[points], self._one_by_one

    def _read_splits(self, request: Request) -> list[Split]:
        signal, folds = self._signal, request.folds
        is_count = isinstance(folds, Integral) or (isinstance(folds, str) and folds == "loo")
        if not (isinstance(self._penalty, Line) and is_count and request.groups is None):
            return read_splits(request, signal.y[:, None], signal.y, signal.weights)
        points = np.flatnonzero(signal.weights)
        nodes = points if signal.nodes is None else signal.nodes[points]
        ranks = np.unique(nodes, return_inverse=True)[1]
        is_inner, n_inner = (ranks > 0) & (ranks < ranks.max()), max(ranks.max() - 1, 0)
        count = read_fold_count(max(n_inner, 2) if folds == "loo" else folds, n_inner, "positions")
        return split_by_label(points[is_inner], (ranks[is_inner] - 1) % count)


def _within_reach(splits: list[Split], penalty: sparse.csr_array, weights: Floats) -> list[Split]:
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
    if len(usable) < 2:
        raise ValueError(
            f"Only {len(usable)} of the {len(splits)} folds hold out a node that the edges join to "
            "a training node, and cross-validation needs 2. Add edges, or use path.best('bic')."
        )
    return usable


class HeldNodes(HeldRows):
    """Nodes of a graph, whose numbers are `X`."""

    def predict(self, predictor: Predictor) -> Floats:
        """The values that these nodes take."""
        return predictor.coefs[:, self.X].T


@dataclass(frozen=True)
class HeldPoints(HeldRows):
    """Points at the increasing positions `X`, among a fold's own `positions`."""

    positions: Floats
    order: int

    def errors_at_knots(self, path: Path) -> Errors:
        """Score the path at each of its knots."""
        assert isinstance(path.record, SignalRecord)
        knots, chain = path.record.knots, path.record.solutions
        if not isinstance(chain, ChainSolutions) or len(self.positions) < 2:
            return super().errors_at_knots(path)
        places = np.interp(self.X, self.positions, np.arange(len(self.positions)))
        parts = np.array_split(np.arange(len(places)), len(places) if self.one_by_one else 1)
        found = [chain_errors(knots, chain, places[i], self.y[i], self.weights[i]) for i in parts]
        weights = np.array([self.weights[i].sum() for i in parts])
        return Errors(weights, *map(np.array, zip(*found, strict=True)))

    def predict(self, predictor: Predictor) -> Floats:
        """Interpolate the fold's fits at these points."""
        if self.order:
            return interpolate(self.positions, predictor.coefs, self.order, self.X).T
        # A jump could be on either side of the point, so go part of the way across it.
        return np.column_stack([np.interp(self.X, self.positions, fit) for fit in predictor.coefs])
