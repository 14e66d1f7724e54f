"""The dual path on a graph, whose free edges form a spanning forest.

Edge e is the row ``strength[e] * (b[head] - b[tail])`` of D. Each tree is a fused group. At
lambda = 0 its level is its mean, and the dual of one of its edges is the flow that carries
the residuals of the subtree beyond that edge: no system has to be solved.

When an edge's flow reaches its bound, another edge across the same cut can as a rule take over.
The group then holds together and only the flows on one cycle change, as in the network simplex
method: that is `reroute`. Otherwise the group splits, and `regroup` solves its parts afresh.

The last node is the ground, whose level is 0. An edge from it penalises ``|b[head]|``. Walks
do not pass through the ground, so the trees that hang from it stay apart and small.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from lars_path.runtime.compile import kernel, step
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.structured.dual_path import Aims, Algebra
from lars_path.solvers.structured.events import FREE, PARKED
from lars_path.solvers.structured.faces import States
from lars_path.solvers.structured.graph import Graph, GraphFaces

# The rows of `tree`. ORDER lists nodes, VIA is the edge to the PARENT, and MARK is for searches.
ORDER, PARENT, VIA, GROUP, MARK = range(5)
# The rows of `values`. A slope is by lambda, SUBGRADIENT is D' times the boundary edges' signs,
# and a flow is that of the node's whole subtree.
LEVEL, LEVEL_SLOPE, ERROR, RESIDUAL, SUBGRADIENT, FLOW, FLOW_SLOPE, FLOW_ERROR = range(8)
GROUNDED = -1


class Network(NamedTuple):
    """The graph and the data. Node i has ``links[starts[i]:starts[i + 1]]``."""

    starts: Indices
    links: Indices  # Each a neighbour and an edge.
    ends: Indices  # Each edge's tail and head.
    strengths: Floats
    y: Floats
    weights: Floats


class Forest(NamedTuple):
    """The trees and their solution, and room for the `Aims` of the edges that have news."""

    tree: Indices
    values: Floats
    inside: Mask  # The edges that are not free, but have both ends in one group.
    rows: Indices
    targets: Floats
    noises: Floats
    nows: Floats


class GraphAlgebra(Algebra):
    """The `Algebra` of a graph whose every component has weight or touches the ground."""

    def __init__(self, faces: GraphFaces, y: Floats, weights: Floats):
        self.faces, graph, n_edges = faces, faces.graph, len(faces.graph.ends)
        self.states = np.full(n_edges, PARKED, dtype=np.int8)
        self.states[_spanning_edges(graph)] = FREE
        starts, arcs = graph.incidence
        links = np.column_stack([graph.ends.ravel()[arcs ^ 1], arcs // 2])
        self._network = Network(starts, links, graph.ends, graph.strengths, y, weights)
        tree, values = np.full((5, len(y) + 1), GROUNDED), np.zeros((8, len(y) + 1))
        rows, news = np.zeros(2 * n_edges, np.intp), np.zeros((3, 2 * n_edges))
        self._forest = Forest(tree, values, np.zeros(n_edges, dtype=bool), rows, *news)

    def aims(self) -> Aims:
        """The targets of all edges."""
        return self._regroup(np.arange(len(self._network.y)), 0.0)

    def pivot(self, row: int, state: int, lam: float) -> Aims:
        """Cut a tree in two, or join two."""
        self.states[row] = state
        return self._regroup(self._network.ends[row], lam)

    def exchange(self, row: int, state: int, lam: float) -> tuple[int, Aims] | None:
        """Keep a group together by another of its edges."""
        bridge, count = reroute(self._network, self.states, self._forest, row, state, lam)
        return None if bridge < 0 else (bridge, self._news(count))

    def _regroup(self, seeds: Indices, lam: float) -> Aims:
        return self._news(regroup(self._network, self.states, self._forest, seeds, lam))

    def _news(self, count: int) -> Aims:
        _, _, _, rows, targets, noises, nows = self._forest
        return Aims(rows[:count], targets[:count], noises[:count], nows[:count])


def _spanning_edges(graph: Graph) -> Indices:
    """A spanning forest that takes the edges from the ground first, so that its trees are small."""
    pairs, edges = np.unique(np.sort(graph.ends), axis=0, return_index=True)
    costs = edges + len(graph.ends) * np.where(pairs[:, 1] == graph.size, 1, 2)
    tree = minimum_spanning_tree(sparse.coo_array((costs, pairs.T), (graph.size + 1,) * 2))
    return tree.data.astype(np.intp) % len(graph.ends)


# Solving whole groups


@kernel
def regroup(network: Network, states: States, forest: Forest, seeds: Indices, lam: float) -> int:
    """Solve the trees that hold `seeds`, and return how many edges have new targets."""
    tree, mark = forest.tree, _new_mark(forest.tree)
    for seed in seeds:
        _subgradient(network, states, forest, seed)
    count: Any = np.intp(0)  # A literal 0 would have each step compiled twice.
    for seed in seeds:
        if tree[MARK, seed] != mark:
            size = _root(network, states, tree, seed)
            _level(network, forest, size)
            for k in range(size):
                _start_flow(network, forest, tree[ORDER, k])
            for k in range(size - 1, -1, -1):
                node = tree[ORDER, k]
                if tree[VIA, node] >= 0:
                    _add_flow(forest.values, node, tree[PARENT, node])
                    count = _aim_up(network, forest, node, lam, count)
            count = _list_links(network, states, forest, size, count)
    return _aim_across(network, states, forest, lam, count)


@step
def _new_mark(tree: Indices) -> int:
    """A mark that only the ground has so far."""
    tree[MARK, -1] += 1
    return tree[MARK, -1]


@step
def _root(network: Network, states: States, tree: Indices, node: int) -> int:
    """List the tree of `node` from its best root, name its group, and return its size."""
    size, root, anchor = _walk(network, states, tree, node)
    if root != node:
        _walk(network, states, tree, root)
    tree[VIA, root], tree[PARENT, root] = anchor, len(network.y)
    for k in range(size):
        tree[GROUP, tree[ORDER, k]] = root if anchor < 0 else GROUNDED
    return size


@step
def _walk(network: Network, states: States, tree: Indices, root: int) -> tuple[int, int, int]:
    """List a tree, parents first. Return its size, its best root and its edge to the ground.

    The best root holds that edge, or else is heaviest: then no light part of the tree has its
    flow taken as a difference of heavy ones.
    """
    starts, links, weights = network.starts, network.links, network.weights
    ground, best, anchor = len(weights), root, -1
    tree[ORDER, 0], tree[VIA, root], done, size = root, -1, 0, 1
    while done < size:
        node = tree[ORDER, done]
        done += 1
        if anchor < 0 and weights[node] > weights[best]:
            best = node
        for link in range(starts[node], starts[node + 1]):
            other, edge = links[link, 0], links[link, 1]
            if states[edge] != FREE or edge == tree[VIA, node]:
                continue
            if other == ground:
                best, anchor = node, edge
            else:
                tree[ORDER, size], tree[PARENT, other], tree[VIA, other] = other, node, edge
                size += 1
    return size, best, anchor


@step
def _side(network: Network, edge: int, node: int) -> int:
    """1 if `node` is the head of `edge`, and -1 if it is the tail."""
    return 1 if network.ends[edge, 1] == node else -1


@step
def _subgradient(network: Network, states: States, forest: Forest, node: int) -> None:
    """Sum the signs of the boundary edges at a node, each times its entry of D."""
    if node < len(network.y):
        total = 0.0
        for link in range(network.starts[node], network.starts[node + 1]):
            edge = network.links[link, 1]
            if abs(states[edge]) == 1:
                total += states[edge] * _side(network, edge, node) * network.strengths[edge]
        forest.values[SUBGRADIENT, node] = total


@step
def _level(network: Network, forest: Forest, size: int) -> None:
    """Put the listed tree at its mean, or on the ground."""
    y, weights, tree, values = network.y, network.weights, forest.tree, forest.values
    root = tree[ORDER, 0]
    base = shift = slope = error = mass = 0.0
    if tree[GROUP, root] != GROUNDED:
        base = y[root]  # Sums of differences from it lose nothing to a common offset.
        for k in range(size):
            node = tree[ORDER, k]
            mass += weights[node]
            slope -= values[SUBGRADIENT, node]
            shift += weights[node] * (y[node] - base)
            error += weights[node] * (abs(y[node]) + 8 * abs(y[node] - base))
        shift, slope, error = shift / mass, slope / mass, EPS * error / mass
    for k in range(size):
        node = tree[ORDER, k]
        values[LEVEL, node], values[LEVEL_SLOPE, node] = base + shift, slope
        values[RESIDUAL, node], values[ERROR, node] = y[node] - base - shift, error


@step
def _start_flow(network: Network, forest: Forest, node: int) -> None:
    """Set a node's flow to its own part, without its children's."""
    values, weight = forest.values, network.weights[node]
    rounding = EPS * (abs(network.y[node]) + 8 * abs(values[RESIDUAL, node]))
    values[FLOW, node] = weight * values[RESIDUAL, node]
    values[FLOW_SLOPE, node] = -weight * values[LEVEL_SLOPE, node] - values[SUBGRADIENT, node]
    values[FLOW_ERROR, node] = weight * (values[ERROR, node] + rounding)


@step
def _add_flow(values: Floats, child: int, parent: int) -> None:
    for row in range(FLOW, FLOW_ERROR + 1):
        values[row, parent] += values[row, child]


@step
def _aim_up(network: Network, forest: Forest, node: int, lam: float, count: int) -> int:
    """Append the dual of the edge from `node` to its parent."""
    edge, values = forest.tree[VIA, node], forest.values
    unit = _side(network, edge, node) / network.strengths[edge]
    forest.rows[count], forest.noises[count] = edge, values[FLOW_ERROR, node] * abs(unit)
    forest.targets[count] = values[FLOW, node] * unit
    forest.nows[count] = (values[FLOW, node] + lam * values[FLOW_SLOPE, node]) * unit
    return count + 1


@step
def _list_links(network: Network, states: States, forest: Forest, size: int, count: int) -> int:
    """Mark the listed tree, and append, once each, the other edges that touch it."""
    tree, ground = forest.tree, len(network.y)
    mark = tree[MARK, ground]
    for k in range(size):
        node = tree[ORDER, k]
        for link in range(network.starts[node], network.starts[node + 1]):
            other, edge = network.links[link, 0], network.links[link, 1]
            if states[edge] != FREE and (tree[MARK, other] != mark or other == ground):
                forest.rows[count] = edge
                count += 1
        tree[MARK, node] = mark
    return count


@step
def _aim_across(network: Network, states: States, forest: Forest, lam: float, listed: int) -> int:
    """Give targets to the listed edges that are not free, and drop those with no news."""
    tree, values, inside, rows, targets, noises, nows = forest
    count = 0
    for k in range(listed):
        edge, target, noise, now = rows[k], targets[k], noises[k], nows[k]
        tail, head, strength = network.ends[edge, 0], network.ends[edge, 1], network.strengths[edge]
        was_inside = inside[edge]
        inside[edge] = states[edge] != FREE and tree[GROUP, tail] == tree[GROUP, head]
        if inside[edge]:
            target, noise, now = 0.0, np.inf, 0.0
        elif states[edge] != FREE:
            target = strength * (values[LEVEL, head] - values[LEVEL, tail])
            noise = strength * (values[ERROR, head] + values[ERROR, tail])
            now = target + lam * strength * (values[LEVEL_SLOPE, head] - values[LEVEL_SLOPE, tail])
        rows[count], targets[count], noises[count], nows[count] = edge, target, noise, now
        count += not (was_inside and inside[edge])
    return count


# Changing the tree of a group that holds together


@kernel
def reroute(
    network: Network, states: States, forest: Forest, edge: int, state: int, lam: float
) -> tuple[int, int]:
    """Put a free `edge` on the boundary and free another in its place, if one can take over.

    Returns that other edge and how many edges have new targets, or -1 and 0.
    """
    tree, tail, head = forest.tree, network.ends[edge, 0], network.ends[edge, 1]
    top, old_parent = (head, tail) if tree[VIA, head] == edge else (tail, head)
    rise = state * _side(network, edge, top)
    bridge, inner, outer = _find_bridge(network, states, forest, top, rise)
    if bridge < 0:
        return -1, 0
    states[edge], states[bridge] = state, FREE
    for node in (top, old_parent, inner, outer):
        _subgradient(network, states, forest, node)
    _hang(tree, top, inner, outer, bridge)
    fork = _common_ancestor(tree, old_parent, outer)
    forest.rows[0] = edge
    count: Any = np.intp(1)
    for node in (top, old_parent):  # Both climbs end at the fork, and so go round the cycle.
        while node != fork:
            _gather_flow(network, forest, node)
            node, count = tree[PARENT, node], _aim_up(network, forest, node, lam, count)
    return bridge, _aim_across(network, states, forest, lam, count)


@step
def _find_bridge(
    network: Network, states: States, forest: Forest, top: int, rise: int
) -> tuple[int, int, int]:
    """The nearest edge that keeps the subtree of `top` from rising (1) or sinking (-1).

    Returns that edge, or -1, and its ends inside and outside the subtree.
    """
    tree, starts, links = forest.tree, network.starts, network.links
    within, beyond = _new_mark(tree), _new_mark(tree)
    tree[ORDER, 0], tree[MARK, top], done, size = top, within, 0, 1
    while done < size:
        node = tree[ORDER, done]
        done += 1
        for link in range(starts[node], starts[node + 1]):
            other, edge = links[link, 0], links[link, 1]
            if tree[VIA, other] == edge:
                tree[ORDER, size], tree[MARK, other] = other, within
                size += 1
            elif forest.inside[edge]:
                holds = states[edge] == PARKED or states[edge] * _side(network, edge, node) != rise
                if holds and _inherit_mark(tree, other, within) == beyond:
                    return edge, node, other
    return -1, -1, -1


@step
def _inherit_mark(tree: Indices, node: int, oldest: int) -> int:
    """Climb to a mark that is no older than `oldest`, and give it to every node on the way."""
    ancestor = node
    while tree[MARK, ancestor] < oldest:
        ancestor = tree[PARENT, ancestor]
    while node != ancestor:
        tree[MARK, node], node = tree[MARK, ancestor], tree[PARENT, node]
    return tree[MARK, ancestor]


@step
def _hang(tree: Indices, top: int, node: int, parent: int, via: int) -> None:
    """Hang the subtree of `top` by its `node` from `parent`, reversing the path between them."""
    while parent != top:
        above, edge = tree[PARENT, node], tree[VIA, node]
        tree[PARENT, node], tree[VIA, node] = parent, via
        node, parent, via = above, node, edge


@step
def _common_ancestor(tree: Indices, first: int, second: int) -> int:
    mark = _new_mark(tree)
    _inherit_mark(tree, first, mark)
    while tree[MARK, second] != mark:
        second = tree[PARENT, second]
    return second


@step
def _gather_flow(network: Network, forest: Forest, node: int) -> None:
    """Sum a node's flow afresh from its children's, so that no rounding builds up."""
    _start_flow(network, forest, node)
    for link in range(network.starts[node], network.starts[node + 1]):
        other, edge = network.links[link, 0], network.links[link, 1]
        if forest.tree[VIA, other] == edge:
            _add_flow(forest.values, other, node)
