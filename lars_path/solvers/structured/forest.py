"""Kernels on the spanning forest that a graph's free edges form.

Edge e is the row ``strength[e] * (b[head] - b[tail])`` of D. Each tree is a fused group. At
lambda = 0 its level is its mean, and the dual of one of its edges is the flow that carries
the residuals of the subtree beyond that edge: no system has to be solved.

The last node is the ground, whose level is 0. An edge from it penalises ``|b[head]|``. Walks
do not pass through the ground, so the trees that hang from it stay apart and small.
"""

from typing import Any, TypeAlias

import numpy as np

from lars_path.runtime.compile import kernel, step
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.structured.events import FREE, States

# Node i has links[starts[i]:starts[i + 1]], each a neighbour and an edge. Then the edges'
# (tail, head) and strengths, and the nodes' y and weights.
Network: TypeAlias = tuple[Indices, Indices, Indices, Floats, Floats, Floats]
Room: TypeAlias = tuple[Indices, Floats, Indices, Floats, Floats, Floats, Mask]

ORDER, PARENT, VIA, GROUP, VISIT = range(5)  # The rows of `tree`.
# The rows of `values`. A slope is by lambda, and PULL is D' times the signs of the boundary edges.
LEVEL, LEVEL_SLOPE, BLUR, FLOW, FLOW_SLOPE, FLOW_BLUR, PULL = range(7)
GROUNDED = -1


def new_room(n_nodes: int, n_edges: int) -> Room:
    """Room for the trees, the nodes' values, the answers, and which edges lie inside a group."""
    tree, values = np.full((5, n_nodes + 1), GROUNDED), np.zeros((7, n_nodes + 1))
    rows, (targets, noises, slopes) = np.zeros(2 * n_edges, np.intp), np.zeros((3, 2 * n_edges))
    return tree, values, rows, targets, noises, slopes, np.zeros(n_edges, dtype=bool)


@kernel
def span(network: Network, states: States, tree: Indices) -> None:
    """Free the edges of a breadth-first forest, which starts from the ground."""
    starts, links = network[0], network[1]
    reached, queue = np.zeros(len(starts) - 1, dtype=np.bool_), tree[ORDER]
    for root in range(len(reached) - 1, -1, -1):
        if reached[root]:
            continue
        queue[0], reached[root], done, size = root, True, 0, 1
        while done < size:
            for link in range(starts[queue[done]], starts[queue[done] + 1]):
                other, edge = links[link, 0], links[link, 1]
                if not reached[other]:
                    queue[size], reached[other], states[edge] = other, True, FREE
                    size += 1
            done += 1


@step
def _walk(network: Network, states: States, tree: Indices, root: int) -> tuple[int, int, int]:
    """List a tree, parents first. Return its size, its best root and its edge to the ground.

    The best root holds that edge, or else is heaviest: then no light part of the tree has its
    flow taken as a difference of heavy ones.
    """
    starts, links, _, _, _, weights = network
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
def _root(network: Network, states: States, tree: Indices, node: int) -> int:
    """List the tree of `node` from its best root, name its group, and return its size."""
    size, root, anchor = _walk(network, states, tree, node)
    if root != node:
        _walk(network, states, tree, root)
    tree[VIA, root], tree[PARENT, root] = anchor, len(network[5])
    for k in range(size):
        tree[GROUP, tree[ORDER, k]] = root if anchor < 0 else GROUNDED
    return size


@step
def _pull(network: Network, states: States, node: int) -> float:
    """How hard the edges on the boundary pull a node down, for each unit of lambda."""
    starts, links, ends, strengths, _, _ = network
    total = 0.0
    for link in range(starts[node], starts[node + 1]):
        edge = links[link, 1]
        if abs(states[edge]) == 1:
            total += states[edge] * (strengths[edge] if ends[edge, 1] == node else -strengths[edge])
    return total


@step
def _level(network: Network, room: Room, size: int) -> None:
    """Put the listed tree at its mean, or on the ground, with its residuals as flows."""
    y, weights, tree, values = network[4], network[5], room[0], room[1]
    root = tree[ORDER, 0]
    base = shift = slope = blur = mass = 0.0
    if tree[GROUP, root] != GROUNDED:
        base = y[root]  # Sums of differences from it lose nothing to a common offset.
        for k in range(size):
            node = tree[ORDER, k]
            mass += weights[node]
            slope -= values[PULL, node]
            shift += weights[node] * (y[node] - base)
            blur += weights[node] * (abs(y[node]) + 8 * abs(y[node] - base))
        shift, slope, blur = shift / mass, slope / mass, EPS * blur / mass
    for k in range(size):
        node = tree[ORDER, k]
        residual = y[node] - base - shift
        values[LEVEL, node], values[BLUR, node] = base + shift, blur
        values[LEVEL_SLOPE, node] = slope
        values[FLOW, node] = weights[node] * residual
        values[FLOW_SLOPE, node] = -weights[node] * slope - values[PULL, node]
        values[FLOW_BLUR, node] = weights[node] * (blur + EPS * (abs(y[node]) + 8 * abs(residual)))


@step
def _aim_within(network: Network, room: Room, size: int, count: int) -> int:
    """Gather the listed tree's flows towards its root, and append its edges' duals."""
    ends, strengths = network[2], network[3]
    tree, values, rows, targets, noises, slopes, _ = room
    for k in range(size - 1, -1, -1):
        node = tree[ORDER, k]
        edge, parent = tree[VIA, node], tree[PARENT, node]
        if edge >= 0:
            values[FLOW, parent] += values[FLOW, node]
            values[FLOW_SLOPE, parent] += values[FLOW_SLOPE, node]
            values[FLOW_BLUR, parent] += values[FLOW_BLUR, node]
            unit = (1 if ends[edge, 1] == node else -1) / strengths[edge]
            rows[count], noises[count] = edge, values[FLOW_BLUR, node] * abs(unit)
            targets[count] = values[FLOW, node] * unit
            slopes[count] = values[FLOW_SLOPE, node] * unit
            count += 1
    return count


@step
def _list_links(network: Network, states: States, room: Room, size: int, count: int) -> int:
    """Append, once each, the other edges that touch the listed tree."""
    starts, links, tree, rows = network[0], network[1], room[0], room[2]
    visit = tree[VISIT, -1]
    for k in range(size):
        node = tree[ORDER, k]
        for link in range(starts[node], starts[node + 1]):
            other, edge = links[link, 0], links[link, 1]
            if states[edge] != FREE and (tree[VISIT, other] != visit or other == len(starts) - 2):
                rows[count] = edge
                count += 1
        tree[VISIT, node] = visit
    return count


@step
def _aim_across(network: Network, states: States, room: Room, listed: int) -> int:
    """Give targets to the listed edges that are not free, and drop those with no news."""
    ends, strengths = network[2], network[3]
    tree, values, rows, targets, noises, slopes, inside = room
    count = 0
    for k in range(listed):
        edge, target, noise, slope = rows[k], targets[k], noises[k], slopes[k]
        tail, head = ends[edge, 0], ends[edge, 1]
        was_inside = inside[edge]
        inside[edge] = states[edge] != FREE and tree[GROUP, tail] == tree[GROUP, head]
        if inside[edge]:
            target, noise, slope = 0.0, np.inf, 0.0
        elif states[edge] != FREE:
            target = strengths[edge] * (values[LEVEL, head] - values[LEVEL, tail])
            noise = strengths[edge] * (values[BLUR, head] + values[BLUR, tail])
            slope = strengths[edge] * (values[LEVEL_SLOPE, head] - values[LEVEL_SLOPE, tail])
        rows[count], targets[count], noises[count], slopes[count] = edge, target, noise, slope
        count += not (was_inside and inside[edge])
    return count


@kernel
def regroup(network: Network, states: States, room: Room, seeds: Indices) -> int:
    """Solve the trees that hold `seeds`, and return how many edges have new targets."""
    tree, values = room[0], room[1]
    for seed in seeds:
        if seed < len(network[5]):
            values[PULL, seed] = _pull(network, states, seed)
    count: Any = np.intp(0)  # A literal 0 would have each step compiled twice.
    tree[VISIT, -1] += 1  # The ground holds the number of this visit, so it is never a seed.
    for seed in seeds:
        if tree[VISIT, seed] != tree[VISIT, -1]:
            size = _root(network, states, tree, seed)
            _level(network, room, size)
            count = _aim_within(network, room, size, count)
            count = _list_links(network, states, room, size, count)
    return _aim_across(network, states, room, count)
