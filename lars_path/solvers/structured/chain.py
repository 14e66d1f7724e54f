"""The fused lasso's whole path on a chain, in O(n log n) time and O(n) memory."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured.graph import group_levels
from lars_path.solvers.structured.knots import History, Knots
from lars_path.solvers.structured.merges import SIGN, merge, new_chain, schedule

_BATCH = 2**17


@dataclass(frozen=True)
class ChainSolutions:
    """Solves at a knot in O(n)."""

    y: Floats
    weights: Floats

    def coef(self, knots: Knots, knot: int) -> Floats:
        """The fit at a knot."""
        signs = knots.signs_at(knot)
        groups = np.append(0, np.cumsum(signs != 0))
        pull = -np.diff(knots.lambdas[knot] * signs, prepend=0.0, append=0.0)
        return group_levels(groups, self.y, self.weights, pull)[groups]

    def dual(self, knots: Knots, knot: int, gradient: Floats) -> Floats:
        """The only u there can be, by a running sum that owes nothing to the path."""
        return -np.cumsum(gradient)[:-1]


def chain_knots(y: Floats, weights: Floats, report: Callable[[int], None]) -> Knots:
    """All the knots. A point without weight stays fused to the one before it, if there is one."""
    seen = np.flatnonzero(weights)
    chain, n_links = new_chain(y[seen], weights[seen]), len(seen) - 1
    order, record = np.zeros(n_links, dtype=np.intp), np.zeros((2, n_links))
    schedule(chain)
    for start in range(0, n_links, _BATCH):
        merge(chain, start, min(start + _BATCH, n_links), order, record)
        report(start)
    # Read backwards, the merges are the splits of a falling lambda. Those at 0 never happen.
    links, (lambdas, rates) = order[::-1], record[:, ::-1]
    links = links[lambdas > 0]
    signs = History(
        np.zeros(len(y) - 1, np.int8), seen[links] - 1, chain[0][links, SIGN].astype(np.int8)
    )
    return _gather(lambdas[: len(links)], np.cumsum(rates[: len(links)]), signs)


def _gather(lambdas: Floats, rates: Floats, signs: History) -> Knots:
    """Make one knot of the splits at each lambda. Below split i the norm grows at rates[i]."""
    lambdas = np.append(lambdas, 0.0)
    norms = np.append(0.0, np.cumsum(-np.diff(lambdas) * rates))
    firsts: Indices = np.flatnonzero(np.diff(lambdas, prepend=np.inf))
    return Knots(lambdas[firsts], norms[firsts], firsts + 1, signs, np.append(firsts, len(rates)))
