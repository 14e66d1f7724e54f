"""The fused lasso's whole path on a chain, in O(n log n) time and O(n) memory (Hoefling 2010).

As lambda rises from 0, fused groups never part, and each link keeps the sign that it has in y
until it fuses. So a group's level is ``(total + lambda * (right sign - left sign)) / mass``, and
no dual is needed.

Link i joins points i - 1 and i. Links 0 and n, of sign 0, stand for the chain's ends. An open
link's entry in `groups` describes the group to its right.
"""

import numpy as np

from lars_path.inputs.options import Limits
from lars_path.runtime.compile import kernel, step
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.structured.events import TIE
from lars_path.solvers.structured.knots import KnotLog
from lars_path.solvers.structured.tournament import enter, new_tournament, replay, winner

SIGN, TOTAL, MASS, SIZE = range(4)  # The columns of `groups`. SIZE is the total of |y|.
LEFT, RIGHT = range(2)  # The columns of `links`: each link's open neighbours.
_BATCH = 2**17


def chain_knots(y: Floats, weights: Floats, limits: Limits, progress: bool | None) -> KnotLog:
    """All the knots. A point without weight stays fused to the one before it, if there is one."""
    seen, fused = np.flatnonzero(weights), np.zeros(len(y) - 1, np.int8)
    y, weights, n = y[seen], weights[seen], len(seen)
    groups, links, due = np.zeros((n + 1, 4)), _all_open(n), new_tournament(n, -np.inf)
    groups[1:n, SIGN] = np.where(y[1:] < y[:-1], -1.0, 1.0)
    groups[:n, TOTAL], groups[:n, MASS], groups[:n, SIZE] = weights * y, weights, weights * abs(y)
    order, record = np.zeros(n - 1, dtype=np.intp), np.zeros((2, n - 1))
    with Progress(progress, "Fused lasso", n - 1, " merges") as bar:
        for start in range(0, n - 1, _BATCH):
            bar.update(start)
            _merge(groups, links, due, start, min(start + _BATCH, n - 1), order, record)
    # Read backwards, the merges are the splits of a falling lambda. Those at 0 never happen.
    count = np.count_nonzero(record[0])
    splits, (lambdas, rates) = order[::-1][:count], record[:, ::-1][:, :count]
    lambdas = np.append(lambdas, 0.0)
    norms = np.append(0.0, np.cumsum(-np.diff(lambdas) * np.cumsum(rates)))
    firsts = np.flatnonzero(np.diff(lambdas, prepend=np.inf))  # Those at one lambda are one knot.
    offsets = np.append(firsts, count)
    changes = fused, seen[splits] - 1, groups[splits, SIGN].astype(np.int8), offsets
    return KnotLog(lambdas[firsts], norms[firsts], firsts + 1, offsets[1:] + 1, *changes).cut(
        limits
    )


def _all_open(n: int) -> Indices:
    return np.arange(n + 1)[:, None] + np.array([-1, 1])


@kernel
def _merge(
    groups: Floats, links: Indices, due: Floats, start: int, stop: int, order: Indices,
    record: Floats,
) -> None:  # fmt: skip
    """Make merges start..stop - 1. Each gets its link, its lambda, and the norm's change of rate.

    `due` is a tournament of minus the lambda at which each open link closes.
    """
    if start == 0:
        for link in range(1, len(order) + 1):
            due[len(due) // 2 + link] = -_closing(groups, links, link, 0.0)
        replay(due)
    for done in range(start, stop):
        link, lam = winner(due), record[0, done - 1] if done else 0.0
        if _closing(groups, links, link, lam) > lam:
            lam = max(-due[1], lam)
        enter(due, link, -np.inf)
        left, right = _close(links, link)
        before = _stiffness(groups, left, link) + _stiffness(groups, link, right)
        for column in range(TOTAL, SIZE + 1):
            groups[left, column] += groups[link, column]
        order[done], record[0, done] = link, lam
        record[1, done] = before - _stiffness(groups, left, right)
        for other in (left, right):
            if groups[other, SIGN]:
                enter(due, other, -_closing(groups, links, other, lam))


@step
def _closing(groups: Floats, links: Indices, link: int, lam: float) -> float:
    """The lambda at which a link closes: `lam` itself if only rounding holds it open."""
    left, right, sign = links[link, LEFT], links[link, RIGHT], groups[link, SIGN]
    below, above = 1 / groups[left, MASS], 1 / groups[link, MASS]
    gap = sign * (groups[link, TOTAL] * above - groups[left, TOTAL] * below)
    speed = (1 - sign * groups[right, SIGN]) * above + (1 - sign * groups[left, SIGN]) * below
    noise = 2 * EPS * (groups[link, SIZE] * above + groups[left, SIZE] * below)
    return lam if gap - lam * speed <= noise + TIE * lam * speed else gap / speed


@step
def _stiffness(groups: Floats, link: int, right: int) -> float:
    """How fast the group between two links lowers the penalty as lambda rises."""
    return (groups[right, SIGN] - groups[link, SIGN]) ** 2 / groups[link, MASS]


@step
def _close(links: Indices, link: int) -> tuple[int, int]:
    """Take a link from between its neighbours, and return them. It goes on pointing at them."""
    left, right = links[link, LEFT], links[link, RIGHT]
    links[left, RIGHT], links[right, LEFT] = right, left
    return left, right


@kernel
def _close_all(links: Indices, order: Indices) -> None:
    for link in order:
        _close(links, link)


def worst_split(knots: KnotLog, y: Floats, weights: Floats) -> float:
    """How far, at worst, a link's dual is from its bound at the knot where the link opens.

    This tests every knot in O(n). Given that the last fit is optimal, it proves them all: as
    lambda rises, a dual within a group cannot outgrow lambda, and a gap cannot widen.
    """
    opened, links, signs = knots.rows + 1, _all_open(len(y)), np.zeros(len(y) + 1)
    signs[opened] = knots.signs
    _close_all(links, np.append(np.flatnonzero(signs[1:-1] == 0) + 1, opened[::-1]))
    left, right = links[opened].T
    lambdas = np.repeat(knots.lambdas, np.diff(knots.offsets))
    centred = y - np.average(y, weights=weights)
    totals, masses = (np.append(0.0, np.cumsum(v)) for v in (weights * centred, weights))
    # In a group, u plus the running total of y is a straight line in the running mass.
    start, middle, end = (totals[k] + lambdas * signs[k] for k in (left, opened, right))
    share = (masses[opened] - masses[left]) / np.maximum(masses[right] - masses[left], 1e-300)
    return float(np.abs(middle - start - share * (end - start)).max(initial=0.0))
