"""A graph as a penalty: D has a row for each edge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.structured.faces import TOLERANCE, Escape, Faces, Iterate, States
from lars_path.solvers.structured.max_flow import route


@dataclass(frozen=True)
class Graph:
    """Edges among nodes 0..size - 1, and from the ground, node `size`, whose level is 0."""

    size: int
    ends: Indices  # Each edge's tail and head.
    strengths: Floats

    @staticmethod
    def within(penalty: sparse.csr_array) -> tuple[Graph, Indices]:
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

    def spread(self, dual: np.ndarray) -> Floats:
        """``D' dual``."""
        amounts = np.outer(self.strengths * dual, [-1.0, 1.0]).ravel()
        return np.bincount(self.ends.ravel(), amounts, self.size + 1)[:-1].astype(float)

    @cached_property
    def incidence(self) -> tuple[Indices, Indices]:
        """Node v's places in the flattened `ends` are ``arcs[starts[v]:starts[v + 1]]``."""
        nodes = self.ends.ravel()
        arcs = np.argsort(nodes, kind="stable")
        return np.searchsorted(nodes[arcs], np.arange(self.size + 2)), arcs


class GraphFaces(Faces):
    """A face fuses nodes in groups, u is a flow, and descent raises one side of a cut."""

    def __init__(self, graph: Graph):
        self.graph, self._last = graph, (np.ones(len(graph.ends), bool), np.arange(graph.size + 1))

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """A row for each edge."""
        return self.graph.matrix()

    def require_determined(self, weights: Floats) -> None:
        """Edges must join each node to one with weight, or to the ground."""
        if (is_adrift := self.graph.adrift(weights)).any():
            raise ValueError(
                f"weights is 0 at node {is_adrift.argmax()} and at every node that it is connected "
                "to, so nothing determines their values. Give one of them a weight, or drop them."
            )

    def basis(self, signs: States) -> sparse.csr_array:
        """The indicators of the groups, apart from the ground's."""
        groups = self._groups(signs)
        nodes = np.flatnonzero(groups != groups[-1])
        places = nodes, groups[nodes] - (groups[nodes] > groups[-1])
        return sparse.csr_array((np.ones(len(nodes)), places), (self.graph.size, groups.max()))

    def fit(self, signs: States, y: Floats, weights: Floats, lam: float, noise: float) -> Iterate:
        """Give each group its level, which for the ground's is 0."""
        graph, groups = self.graph, self._groups(signs)
        coef = np.append(group_levels(groups[:-1], y, weights, graph.spread(lam * signs)), 0.0)
        coef[groups == groups[-1]] = 0.0
        steps = coef[graph.ends[:, 1]] - coef[graph.ends[:, 0]]
        return Iterate(coef[:-1], graph.strengths * steps * (np.abs(steps) > noise))

    def escape(self, signs: States, residual: Floats, lam: float) -> Escape:
        """Route the residual within the groups. What cannot get through marks a cut."""
        graph, groups, is_zero = self.graph, self._groups(signs), signs == 0
        shares, limits = np.where(is_zero, self._shares, signs), lam * graph.strengths * is_zero
        excess = np.append(residual - graph.spread(lam * shares), 0.0)
        totals = np.bincount(groups, excess)  # The ground's takes any amount. The rest is rounding.
        excess[-1], totals[groups[-1]] = -totals[groups[-1]], 0.0
        excess -= (totals / np.bincount(groups))[groups]
        room = np.column_stack([limits * (1 + shares), limits * (1 - shares)])
        is_stuck = route(*graph.incidence, graph.ends.ravel(), room.reshape(-1), excess)
        self._shares = np.divide(room[:, 0] - room[:, 1], room.sum(1), out=shares, where=limits > 0)

        tails, heads = graph.ends.T
        sides = (1.0 * is_stuck[heads] - is_stuck[tails]) * is_zero
        parts = graph.groups(np.flatnonzero(is_zero & (sides == 0)))
        raised = parts[np.where(sides > 0, heads, tails)]
        widths = np.bincount(raised, graph.strengths * np.abs(sides), parts.max() + 1)
        beyond = np.bincount(parts, excess)[raised] / np.where(sides != 0, widths[raised], np.inf)
        is_open = beyond > TOLERANCE * lam
        slacks = np.where(is_open, -beyond, lam * (1 - np.abs(self._shares)))
        return Escape(slacks, sides * graph.strengths * is_open)

    def dimension(self, signs: States) -> int:
        """The number of groups, apart from the ground's."""
        return int(self._groups(signs).max())

    def _groups(self, signs: States) -> Indices:
        is_open, groups = self._last
        if not np.array_equal(signs != 0, is_open):
            groups = self.graph.groups(np.flatnonzero(signs == 0))
            self._last = signs != 0, groups
        return groups


def group_levels(groups: Indices, y: Floats, weights: Floats, subgradient: Floats) -> Floats:
    """Each node's level, at which its group's weighted residuals balance the subgradient D'u."""
    mass = np.bincount(groups, weights)
    mass[mass == 0] = np.inf  # The ground, or a label that only it has.
    levels = np.bincount(groups, weights * y) / mass
    # The second pass also takes up the rounding of the first.
    rest = np.bincount(groups, weights * (y - levels[groups])) - np.bincount(groups, subgradient)
    return (levels + rest / mass)[groups]
