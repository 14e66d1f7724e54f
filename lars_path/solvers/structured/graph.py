"""A graph as a penalty: D has a row for each edge."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.structured.events import States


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

    def with_sparsity(self, sparsity: float) -> Graph:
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

    def fuse(self, signs: States, y: Floats, weights: Floats, subgradient: Floats) -> Floats:
        """Give the nodes that edges of sign 0 join one level: 0 if they include the ground."""
        labels = self.groups(np.flatnonzero(signs == 0))
        groups = labels[:-1]
        return np.where(
            groups == labels[-1], 0.0, group_levels(groups, y, weights, subgradient)[groups]
        )

    def spread(self, dual: Floats) -> Floats:
        """``D' dual``."""
        amounts = np.outer(self.strengths * dual, [-1.0, 1.0]).ravel()
        return np.bincount(self.ends.ravel(), amounts, self.size + 1)[:-1].astype(float)

    def incidence(self) -> tuple[Indices, Indices]:
        """Node v's places in the flattened `ends` are ``arcs[starts[v]:starts[v + 1]]``."""
        nodes = self.ends.ravel()
        arcs = np.argsort(nodes, kind="stable")
        return np.searchsorted(nodes[arcs], np.arange(self.size + 2)), arcs


def group_levels(groups: Indices, y: Floats, weights: Floats, subgradient: Floats) -> Floats:
    """The level of each group that balances its weighted residuals against the subgradient D'u."""
    mass = np.bincount(groups, weights)
    mass[mass == 0] = np.inf  # The ground, or a label that only it has.
    levels = np.bincount(groups, weights * y) / mass
    # The second pass also takes up the rounding of the first.
    rest = np.bincount(groups, weights * (y - levels[groups])) - np.bincount(groups, subgradient)
    return levels + rest / mass
