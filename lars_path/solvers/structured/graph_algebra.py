"""The fused lasso's linear algebra on a graph: a pivot costs only the flows that it changes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured.dual_path import Aims, Algebra
from lars_path.solvers.structured.events import PARKED, States
from lars_path.solvers.structured.faces import GraphFaces
from lars_path.solvers.structured.forest import Network, new_forest, regroup, reroute, span
from lars_path.solvers.structured.graph import Graph


@dataclass(frozen=True)
class GraphSolutions:
    """Solves at any lambda in time linear in the graph."""

    graph: Graph
    y: Floats
    weights: Floats

    def coef(self, signs: States, lam: float) -> Floats:
        """The fit at `lam`, where D b has `signs`."""
        subgradient = self.graph.spread(lam * signs.astype(float))
        return self.graph.fuse(signs, self.y, self.weights, subgradient)

    def dual(self, signs: States, residual: Floats, lam: float) -> Floats:
        """A maximum flow, which owes nothing to the path."""
        return self._faces.dual(signs, residual, lam)

    @cached_property
    def _faces(self) -> GraphFaces:
        return GraphFaces(self.graph)


class GraphAlgebra(Algebra):
    """The `Algebra` of a graph whose every component has weight or touches the ground."""

    def __init__(self, graph: Graph, y: Floats, weights: Floats):
        self.size, self._graph = graph.size, graph
        self.states = np.full(len(graph.ends), PARKED, dtype=np.int8)
        starts, arcs = graph.incidence()
        links = np.column_stack([graph.ends.ravel()[arcs ^ 1], arcs // 2])
        self._network = Network(starts, links, graph.ends, graph.strengths, y, weights)
        self._forest = new_forest(graph.size, len(graph.ends))
        span(self._network, self.states, self._forest.tree)

    def aims(self) -> Aims:
        """The targets of all edges."""
        return self._regroup(np.arange(self.size), 0.0)

    def pivot(self, row: int, state: int, lam: float) -> Aims:
        """Cut a tree in two, or join two."""
        self.states[row] = state
        return self._regroup(self._graph.ends[row], lam)

    def exchange(self, row: int, state: int, lam: float) -> tuple[int, Aims] | None:
        """Keep a group together by another of its edges."""
        bridge, count = reroute(self._network, self.states, self._forest, row, state, lam)
        if bridge < 0:
            return None
        return bridge, self._news(count)

    def nullity(self, zero: Indices) -> int:
        """The number of groups, apart from the ground's, that some edges make."""
        return int(self._graph.groups(zero).max())

    def solutions(self) -> GraphSolutions:
        """What answers queries: the problem itself, since the signs determine the fit."""
        return GraphSolutions(self._graph, self._network.y, self._network.weights)

    def _regroup(self, seeds: Indices, lam: float) -> Aims:
        return self._news(regroup(self._network, self.states, self._forest, seeds, lam))

    def _news(self, count: int) -> Aims:
        _, _, _, rows, targets, noises, nows = self._forest
        return Aims(rows[:count], targets[:count], noises[:count], nows[:count])
