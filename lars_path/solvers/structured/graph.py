"""The fused lasso's linear algebra on a graph: a pivot costs only the flows that it changes."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.structured.dual_path import Aims, Algebra
from lars_path.solvers.structured.events import FREE, PARKED, States
from lars_path.solvers.structured.forest import Network, new_forest, regroup, reroute, span
from lars_path.solvers.structured.knots import History


@dataclass(frozen=True)
class Graph:
    """Edges among nodes 0..size - 1, and from the ground, node `size`, whose level is 0."""

    size: int
    ends: Indices  # Each edge's tail and head.
    strengths: Floats

    @staticmethod
    def within(penalty: sparse.csr_array) -> tuple["Graph", Indices]:
        """The graph of those rows of D that are edges, and which rows they are.

        An edge has one entry, or two that cancel. A row of zeros is a loop at the ground.
        """
        size, counts = penalty.shape[1], np.diff(penalty.indptr)
        rows = np.flatnonzero((counts < 2) | ((counts == 2) & (penalty.sum(axis=1) == 0)))
        entries = penalty[rows].tocoo()
        ends, strengths = np.full((len(rows), 2), size), np.ones(len(rows))
        ends[entries.row, (entries.data > 0).astype(np.intp)] = entries.col
        strengths[entries.row] = np.abs(entries.data)
        return Graph(size, ends, strengths), rows

    def with_sparsity(self, sparsity: float) -> "Graph":
        """Add ``sparsity * norm1(b)`` to the penalty, as an edge from the ground to each node."""
        if not sparsity:
            return self
        spokes = np.column_stack([np.full(self.size, self.size), np.arange(self.size)])
        strengths = np.append(self.strengths, np.full(self.size, sparsity))
        return Graph(self.size, np.vstack([self.ends, spokes]), strengths)

    def matrix(self) -> sparse.csr_array:
        """D, with one row for each edge."""
        rows = np.repeat(np.arange(len(self.ends)), 2)
        entries = np.outer(self.strengths, [-1.0, 1.0]).ravel()
        shape = len(self.ends), self.size + 1
        matrix = sparse.csr_array((entries, (rows, self.ends.ravel())), shape=shape)[:, :-1]
        matrix.eliminate_zeros()  # The two entries of a loop cancel.
        return matrix

    def groups(self, edges: Indices) -> Indices:
        """Label the nodes, and last the ground, by the component that `edges` put them in."""
        shape = self.size + 1, self.size + 1
        joined = sparse.coo_array((np.ones(len(edges)), self.ends[edges].T), shape=shape)
        return connected_components(joined, directed=False)[1].astype(np.intp)

    def adrift(self, weights: Floats) -> Mask:
        """The nodes that no path of edges joins to a node with weight, or to the ground."""
        groups = self.groups(np.arange(len(self.ends)))
        return np.bincount(groups, np.append(weights, 1.0))[groups[:-1]] == 0

    def fuse(self, signs: States, y: Floats, weights: Floats, pull: Floats) -> Floats:
        """Give the nodes that edges of sign 0 join one level: 0 if they include the ground."""
        labels = self.groups(np.flatnonzero(signs == 0))
        groups = labels[:-1]
        return np.where(groups == labels[-1], 0.0, group_levels(groups, y, weights, pull)[groups])

    def spread(self, dual: Floats) -> Floats:
        """``D' dual``."""
        amounts = np.outer(self.strengths * dual, [-1.0, 1.0]).ravel()
        return np.bincount(self.ends.ravel(), amounts, self.size + 1)[:-1].astype(float)

    def network(self, y: Floats, weights: Floats) -> Network:
        """The arrays that the kernels walk."""
        nodes = self.ends.ravel()
        order = np.argsort(nodes, kind="stable")
        starts = np.searchsorted(nodes[order], np.arange(self.size + 2))
        links = np.column_stack([nodes[order ^ 1], order // 2])
        return Network(starts, links, self.ends, self.strengths, y, weights)


def group_levels(groups: Indices, y: Floats, weights: Floats, pull: Floats) -> Floats:
    """The level of each group that balances its weighted residuals against ``pull = D'u``."""
    mass = np.bincount(groups, weights)
    mass[mass == 0] = np.inf  # The ground, or a label that only it has.
    levels = np.bincount(groups, weights * y) / mass
    # The second pass also takes up the rounding of the first.
    rest = np.bincount(groups, weights * (y - levels[groups])) - np.bincount(groups, pull)
    return levels + rest / mass


@dataclass(frozen=True)
class GraphSolutions:
    """Solves at any lambda in time linear in the graph."""

    graph: Graph
    network: Network
    pivots: History
    pivot_lambdas: Floats

    def coef(self, signs: States, lam: float) -> Floats:
        """The fit at `lam`, where D b has `signs`."""
        y, weights = self.network.y, self.network.weights
        return self.graph.fuse(signs, y, weights, self.graph.spread(lam * signs.astype(float)))

    def dual(self, gradient: Floats, lam: float) -> Floats:
        """Route the gradient through the forest that the path had at `lam`."""
        graph, states = self.graph, self.pivots.after(int(np.sum(self.pivot_lambdas >= lam)))
        dual = np.where(states == PARKED, 0, states).astype(float) * lam
        network = self.network._replace(
            y=gradient - graph.spread(dual), weights=np.ones(graph.size)
        )
        forest = new_forest(graph.size, len(states))
        count = regroup(network, states, forest, np.arange(graph.size), 0.0)
        rows, flows = forest.rows[:count], forest.targets[:count]
        return dual + np.bincount(rows, flows * (states[rows] == FREE), len(states))


class GraphAlgebra(Algebra):
    """The `Algebra` of a graph whose every component has weight or touches the ground."""

    def __init__(self, graph: Graph, y: Floats, weights: Floats):
        self.size, self._graph = graph.size, graph
        self.states = np.full(len(graph.ends), PARKED, dtype=np.int8)
        self._network = graph.network(y, weights)
        self._forest = new_forest(graph.size, len(graph.ends))
        span(self._network, self.states, self._forest.tree)
        self._start = self.states.copy()
        self._pivots: list[int] = []
        self._values: list[int] = []
        self._lambdas: list[float] = []

    def aims(self) -> Aims:
        """The targets of all edges."""
        return self._regroup(np.arange(self.size), 0.0)

    def pivot(self, row: int, state: int, lam: float) -> Aims:
        """Cut a tree in two, or join two."""
        self.states[row] = state
        self._log(row, lam)
        return self._regroup(self._graph.ends[row], lam)

    def exchange(self, row: int, state: int, lam: float) -> tuple[int, Aims] | None:
        """Keep a group together by another of its edges."""
        bridge, count = reroute(self._network, self.states, self._forest, row, state, lam)
        if bridge < 0:
            return None
        self._log(row, lam)
        self._log(bridge, lam)
        return bridge, self._news(count)

    def nullity(self, zero: Indices) -> int:
        """The number of groups, apart from the ground's, that some edges make."""
        return int(self._graph.groups(zero).max())

    def solutions(self) -> GraphSolutions:
        """What answers queries on the path so far."""
        rows, values = np.array(self._pivots, dtype=np.intp), np.array(self._values, dtype=np.int8)
        pivots = History(self._start, rows, values)
        return GraphSolutions(self._graph, self._network, pivots, np.array(self._lambdas))

    def _log(self, row: int, lam: float) -> None:
        self._pivots.append(row)
        self._values.append(int(self.states[row]))
        self._lambdas.append(lam)

    def _regroup(self, seeds: Indices, lam: float) -> Aims:
        return self._news(regroup(self._network, self.states, self._forest, seeds, lam))

    def _news(self, count: int) -> Aims:
        _, _, _, rows, targets, noises, nows = self._forest
        return Aims(rows[:count], targets[:count], noises[:count], nows[:count])
