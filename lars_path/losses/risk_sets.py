"""Sums over the risk sets of a Cox model, in about linear time and with no subtraction.

The usual way adds rows as they enter and subtracts them as they leave, which loses every digit
once a row of great risk has left. Here the sums are the nodes of a graph without cycles. Each row
feeds one node, which stands for its run of event times and feeds two shorter runs, down to single
times. Values flow forwards to give the sums, and backwards to give the transpose.
"""

from itertools import pairwise

import numpy as np

from lars_path.runtime.compile import lean_kernel
from lars_path.runtime.types import Floats, Indices


class RiskSets:
    """The graph from rows to the denominators of the partial likelihood, one for each event.

    Of d events that tie, the l-th counts the share ``1 - l / d`` of their own risk (Efron 1977),
    or all of it (Breslow 1974). Each has the mean of their weights, as in R's survival package.

    Attributes
    ----------
    events : array
        The rows that have an event and a weight, by stratum and time.
    tie : array
        For each event, the number of its distinct (stratum, time).
    shares, weights : array
        For each event, its share and its weight as above.
    factors : array
        What each edge multiplies by.
    """

    def __init__(self, y: Floats, weights: Floats, strata: Indices, is_efron: bool) -> None:
        n = len(y)
        # Number the times so that those of one stratum come after all those of the last.
        ranks = np.unique(y[:, :2], return_inverse=True)[1].reshape(n, 2)
        start, stop = ranks.T + 2 * n * strata
        events = np.flatnonzero((y[:, 2] > 0) & (weights > 0))
        self.events = events = events[np.argsort(stop[events], kind="stable")]
        times, self.tie, counts = np.unique(stop[events], return_inverse=True, return_counts=True)
        place = np.arange(len(events)) - (np.cumsum(counts) - counts)[self.tie]
        self.shares = 1 - is_efron * place / counts[self.tie]
        self.weights = (np.bincount(self.tie, weights[events]) / counts)[self.tie]

        first, last = np.searchsorted(times, [start, stop], side="right")
        last[events] -= 1  # At its own time an event is counted apart, by its share.
        rows = np.flatnonzero((last > first) & (weights > 0))
        runs, halves = _cover(first[rows], last[rows], len(times))

        # The nodes: rows, single times, longer runs, the events of each time, denominators.
        longer = n + len(times) + np.arange(len(halves))
        tied = n + len(times) + len(halves) + self.tie
        self.n_nodes = n + 2 * len(times) + len(halves) + len(events)
        self.denominators = slice(self.n_nodes - len(events), self.n_nodes)
        ends = np.arange(self.n_nodes)[self.denominators]
        sources = [rows, longer[::-1].repeat(2), events, n + self.tie, tied]
        targets = [n + runs, n + halves[::-1].ravel(), tied, ends, ends]
        self.sources, self.targets = np.concatenate(sources), np.concatenate(targets)
        self.factors = np.r_[np.ones(len(self.sources) - len(events)), self.shares]
        self.n_rows = n

    def sums(self, values: Floats, factors: Floats) -> Floats:
        """Return, for each row of `values`, its sum over each denominator."""
        nodes = np.zeros((self.n_nodes, len(values)))
        nodes[: self.n_rows] = values.T
        _flow(nodes, self.sources, self.targets, factors, 1)
        return nodes[self.denominators].T

    def spread(self, values: Floats, factors: Floats) -> Floats:
        """Return the transpose of `sums`: for each row, the sum over the denominators it is in."""
        nodes = np.zeros((self.n_nodes, len(values)))
        nodes[self.denominators] = values.T
        _flow(nodes, self.targets, self.sources, factors, -1)
        return nodes[: self.n_rows].T

    def maxima(self, values: Floats) -> Floats:
        """Return for every node the largest value among its rows, or -inf if it has none."""
        nodes = np.r_[values, np.full(self.n_nodes - self.n_rows, -np.inf)]
        _flow_maxima(nodes, self.sources, self.targets)
        return nodes


def _cover(first: Indices, last: Indices, n_times: int) -> tuple[Indices, Indices]:
    """Give each run ``first:last`` a node. Return those, and the two halves of each new node.

    Nodes below `n_times` are single times. Runs are taken by their ends, and each is joined from
    the longest ones so far, which is path compression (Tarjan 1979). Runs that all begin at the
    first time, as without start times, give one chain.
    """
    keys, inverse = np.unique(last * (n_times + 1) + first, return_inverse=True)
    node, end = list(range(n_times)), list(range(1, n_times + 1))
    runs, halves = [], []
    for key in keys.tolist():
        stop, start = divmod(key, n_times + 1)
        path = [start]
        while end[path[-1]] < stop:
            path.append(end[path[-1]])
        for right, left in pairwise(reversed(path)):
            halves.append((node[left], node[right]))
            node[left], end[left] = n_times + len(halves) - 1, stop
        runs.append(node[start])
    return np.array(runs, np.intp)[inverse], np.array(halves, np.intp).reshape(-1, 2)


@lean_kernel
def _flow(nodes: Floats, sources: Indices, targets: Indices, factors: Floats, way: int) -> None:
    for count in range(len(sources)):
        edge = count if way > 0 else len(sources) - 1 - count
        source, target, factor = np.uintp(sources[edge]), np.uintp(targets[edge]), factors[edge]
        for point in range(nodes.shape[1]):
            nodes[target, point] += factor * nodes[source, point]


@lean_kernel
def _flow_maxima(nodes: Floats, sources: Indices, targets: Indices) -> None:
    for edge in range(len(sources)):
        if nodes[sources[edge]] > nodes[targets[edge]]:
            nodes[targets[edge]] = nodes[sources[edge]]
