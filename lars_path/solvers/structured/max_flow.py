"""Maximum flow in floating point, by pushing and relabelling (Goldberg and Tarjan 1988)."""

import numpy as np

from lars_path.runtime.compile import kernel, step
from lars_path.runtime.types import Floats, Indices, Mask


@kernel
def route(starts: Indices, arcs: Indices, ends: Indices, room: Floats, excess: Floats) -> Mask:
    """Move the nodes' positive excess to their deficits. Return the side of a minimum cut.

    Arc a runs from ``ends[a]`` to ``ends[a ^ 1]`` and has `room` left. Node v's arcs are
    ``arcs[starts[v]:starts[v + 1]]``. The side is the nodes from which no deficit can be reached.
    """
    size = len(excess)
    heights, queue = np.empty(size, np.intp), np.empty(size, np.intp)
    while True:
        _measure_heights(starts, arcs, ends, room, excess, heights, queue)
        count = 0
        for node in range(size):
            if excess[node] > 0 and heights[node] < size:
                queue[count] = node
                count += 1
        if not count:
            return heights == size
        _discharge(starts, arcs, ends, room, excess, heights, queue, count)


@step
def _measure_heights(
    starts: Indices,
    arcs: Indices,
    ends: Indices,
    room: Floats,
    excess: Floats,
    heights: Indices,
    queue: Indices,
) -> None:
    """Find each node's distance from a deficit, along arcs that have room."""
    size, first, count = len(excess), 0, 0
    for node in range(size):
        heights[node] = size
        if excess[node] < 0:
            heights[node], queue[count] = 0, node
            count += 1
    while first < count:
        node = queue[first]
        first += 1
        for place in range(starts[node], starts[node + 1]):
            back = arcs[place] ^ 1
            if room[back] > 0 and heights[ends[back]] == size:
                heights[ends[back]], queue[count] = heights[node] + 1, ends[back]
                count += 1


@step
def _discharge(
    starts: Indices,
    arcs: Indices,
    ends: Indices,
    room: Floats,
    excess: Floats,
    heights: Indices,
    queue: Indices,
    count: int,
) -> None:
    """Push excess downhill, first in first out, until the heights are worth measuring again."""
    size, first, relabels = len(excess), 0, 0
    while first < count and relabels < size:
        node, lowest = queue[first % size], size
        first += 1
        for place in range(starts[node], starts[node + 1]):
            arc = arcs[place]
            other, amount = ends[arc ^ 1], min(excess[node], room[arc])
            if amount > 0 and heights[other] < heights[node]:
                if excess[other] <= 0 < excess[other] + amount:
                    queue[count % size] = other
                    count += 1
                room[arc], room[arc ^ 1] = room[arc] - amount, room[arc ^ 1] + amount
                excess[node], excess[other] = excess[node] - amount, excess[other] + amount
            if room[arc] > 0:
                lowest = min(lowest, heights[other] + 1)
        if excess[node] > 0:
            heights[node], relabels = lowest, relabels + 1
            if lowest < size:
                queue[count % size] = node
                count += 1
