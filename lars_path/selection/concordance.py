"""Harrell's concordance, in O(n log n). The area under the ROC curve is its two-class case.

A pair is *comparable* if one row has its event while the other is still at risk, and *concordant*
if that row has the higher risk. Pairs count by the product of their weights, and ties in risk half.
"""

import numpy as np

from lars_path.runtime.compile import kernel, step
from lars_path.runtime.types import Floats, Indices, Mask

ENTERS, LEAVES, IS_COMPARED = range(3)


def concordance(
    start: Floats, stop: Floats, is_event: Mask, strata: Indices, risks: Floats, weights: Floats
) -> Floats:
    """That of each column of risks, or NaN if no pair is comparable.

    Rows are at risk after `start`. One censored at the time of an event outlives it.
    """
    # What happens to which row, from the last time back to the first, one stratum at a time.
    every, events = np.arange(len(stop)), np.flatnonzero(is_event)
    rows = np.concatenate([every, every, events])
    actions = np.repeat([ENTERS, LEAVES, IS_COMPARED], [len(every), len(every), len(events)])
    times = np.concatenate([stop, start, stop[events]])
    # At one time, events are compared before they enter, and so never with each other.
    turns = np.concatenate([2 * is_event, np.zeros(len(every)), np.ones(len(events))])
    order = np.lexsort((turns, -times, strata[rows]))
    rows, actions, shares = rows[order], actions[order], weights / weights.max()
    ranks = (np.unique(column, return_inverse=True)[1] for column in risks.T)
    return np.array([_concordance(rows, actions, column, shares) for column in ranks])


@kernel
def _concordance(rows: Indices, actions: Indices, ranks: Indices, weights: Floats) -> float:
    """Keep the weight at risk in a Fenwick tree, by rank."""
    tree, n_at_risk, concordant, comparable = np.zeros(len(ranks) + 1), 0, 0.0, 0.0
    for k in range(len(rows)):
        rank, weight = ranks[rows[k]], weights[rows[k]]
        if actions[k] != IS_COMPARED:
            change = 1 if actions[k] == ENTERS else -1
            n_at_risk += change
            _add(tree, rank, change * weight)
        elif n_at_risk:
            concordant += weight * (_below(tree, rank) + _below(tree, rank + 1)) / 2
            comparable += weight * _below(tree, len(ranks))
    return concordant / comparable


@step
def _add(tree: Floats, rank: int, weight: float) -> None:
    node = rank + 1
    while node < len(tree):
        tree[node] += weight
        node += node & -node


@step
def _below(tree: Floats, rank: int) -> float:
    total, node = 0.0, rank
    while node:
        total += tree[node]
        node -= node & -node
    return total
