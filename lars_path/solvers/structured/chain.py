"""The fused lasso's whole path on a chain, in O(n log n) time and O(n) memory."""

from dataclasses import dataclass

import numpy as np

from lars_path.inputs.options import Limits
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured.events import States
from lars_path.solvers.structured.graph import group_levels
from lars_path.solvers.structured.knots import History, KnotLog
from lars_path.solvers.structured.merges import SIGN, enclose, merge, new_chain, schedule
from lars_path.solvers.structured.trend import running_dual

_BATCH = 2**17


@dataclass(frozen=True)
class ChainSolutions:
    """Solves at any lambda in O(n)."""

    y: Floats
    weights: Floats

    def coef(self, signs: States, lam: float) -> Floats:
        """The fit at `lam`, where D b has `signs`."""
        groups = np.append(0, np.cumsum(signs != 0))
        subgradient = -np.diff(lam * signs, prepend=0.0, append=0.0)
        return group_levels(groups, self.y, self.weights, subgradient)[groups]

    def dual(self, signs: States, residual: Floats, lam: float) -> Floats:
        """The only u there can be."""
        return running_dual((), residual)


def chain_knots(
    y: Floats, weights: Floats, limits: Limits, progress: bool | None = False
) -> KnotLog:
    """All the knots. A point without weight stays fused to the one before it, if there is one."""
    seen = np.flatnonzero(weights)
    chain, n_links = new_chain(y[seen], weights[seen]), len(seen) - 1
    order, record = np.zeros(n_links, dtype=np.intp), np.zeros((2, n_links))
    schedule(chain)
    with Progress(progress, "Fused lasso", n_links, " merges") as bar:
        for start in range(0, n_links, _BATCH):
            bar.update(start)
            merge(chain, start, min(start + _BATCH, n_links), order, record)
    # Read backwards, the merges are the splits of a falling lambda. Those at 0 never happen.
    links, (lambdas, rates) = order[::-1], record[:, ::-1]
    links = links[lambdas > 0]
    signs = History(
        np.zeros(len(y) - 1, np.int8), seen[links] - 1, chain.groups[links, SIGN].astype(np.int8)
    )
    return _gather(lambdas[: len(links)], np.cumsum(rates[: len(links)]), signs).cut(limits)


def _gather(lambdas: Floats, rates: Floats, signs: History) -> KnotLog:
    """Make one knot of the splits at each lambda. Below split i the norm grows at rates[i]."""
    lambdas = np.append(lambdas, 0.0)
    norms = np.append(0.0, np.cumsum(-np.diff(lambdas) * rates))
    firsts: Indices = np.flatnonzero(np.diff(lambdas, prepend=np.inf))
    offsets = np.append(firsts, len(rates))
    return KnotLog(lambdas[firsts], norms[firsts], firsts + 1, offsets[1:] + 1, signs, offsets)


def worst_split(knots: KnotLog, y: Floats, weights: Floats) -> float:
    """How far, at worst, a link's dual is from its bound at the knot where the link opens.

    This tests every knot in O(n). Given that the last fit is optimal, it proves them all: as
    lambda rises, a dual within a group cannot outgrow lambda, and a gap cannot widen.
    """
    links, count = knots.signs.rows + 1, len(knots.signs.rows)
    ranks, signs = np.full(len(y) + 1, count), np.zeros(len(y) + 1)
    ranks[[0, -1]], ranks[links], signs[links] = -1, np.arange(count), knots.signs.values
    opened = np.flatnonzero(ranks < count)
    before, after = np.zeros((2, len(opened)), dtype=np.intp)
    enclose(ranks[opened], before, after)
    places = np.searchsorted(opened, links)
    left, right = opened[before[places]], opened[after[places]]

    lambdas = np.repeat(knots.lambdas, np.diff(knots.offsets))
    centred = y - np.average(y, weights=weights)
    totals, masses = (np.append(0.0, np.cumsum(v)) for v in (weights * centred, weights))
    # In a group, u plus the running total of y is a straight line in the running mass.
    start, middle, end = (totals[k] + lambdas * signs[k] for k in (left, links, right))
    share = (masses[links] - masses[left]) / np.maximum(masses[right] - masses[left], 1e-300)
    return float(np.abs(middle - start - share * (end - start)).max(initial=0.0))
