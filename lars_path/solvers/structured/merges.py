"""Kernels that find when each link of a chain fuses, as lambda rises from 0 (Hoefling 2010).

On a chain, fused groups never part, and each link keeps the sign that it has in y until it
fuses. So a group's level is ``(total + lambda * (right sign - left sign)) / mass``, and the
next link to close is the top of a heap.

Link i joins points i - 1 and i. Links 0 and n, of sign 0, stand for the chain's ends. An open
link's entry in `groups` describes the group to its right.
"""

from typing import NamedTuple

import numpy as np

from lars_path.runtime.compile import kernel, step
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.structured.events import TIE

SIGN, TOTAL, MASS, SIZE = range(4)  # The columns of `groups`. SIZE is the total of |y|.
LEFT, RIGHT, PLACE = range(3)  # The columns of `links`: the open neighbours, the heap's slot.
_FAN = 4  # Children of a node of the heap. Four share a cache line.


class Chain(NamedTuple):
    """The groups and links at the present lambda, and a heap of the open links."""

    groups: Floats
    links: Indices
    dues: Floats  # The lambda at which each link of the heap closes.
    heap: Indices


def new_chain(y: Floats, weights: Floats) -> Chain:
    """The chain at lambda = 0, with its heap yet to be filled."""
    n = len(y)
    groups = np.zeros((n + 1, 4))
    groups[1:n, SIGN] = np.where(y[1:] < y[:-1], -1.0, 1.0)
    groups[:n, TOTAL], groups[:n, MASS], groups[:n, SIZE] = weights * y, weights, weights * abs(y)
    links = np.arange(n + 1)[:, None] + np.array([-1, 1, -1])
    return Chain(groups, links, np.full(n - 1, np.inf), np.arange(1, n))


@step
def _closing(chain: Chain, link: int, lam: float) -> float:
    """The lambda at which a link closes: `lam` itself if only rounding holds it open."""
    groups, links = chain.groups, chain.links
    left, right, sign = links[link, LEFT], links[link, RIGHT], groups[link, SIGN]
    below, above = 1 / groups[left, MASS], 1 / groups[link, MASS]
    gap = sign * (groups[link, TOTAL] * above - groups[left, TOTAL] * below)
    speed = (1 - sign * groups[right, SIGN]) * above + (1 - sign * groups[left, SIGN]) * below
    noise = 2 * EPS * (groups[link, SIZE] * above + groups[left, SIZE] * below)
    return lam if gap - lam * speed <= noise + TIE * lam * speed else gap / speed


@step
def _reschedule(chain: Chain, link: int, place: int, due: float, size: int) -> None:
    """Put `link` in the heap of `size` entries, sifting up or down from `place`."""
    _, links, dues, heap = chain
    while True:
        other = (place - 1) // _FAN
        if place == 0 or dues[other] <= due:
            other = _FAN * place + 1
            for child in range(other + 1, min(other + _FAN, size)):
                if dues[child] < dues[other]:
                    other = child
            if other >= size or dues[other] >= due:
                break
        dues[place], heap[place], links[heap[other], PLACE] = dues[other], heap[other], place
        place = other
    dues[place], heap[place], links[link, PLACE] = due, link, place


@kernel
def schedule(chain: Chain) -> None:
    """Fill the heap."""
    for place in range(len(chain.heap)):
        _reschedule(chain, place + 1, place, _closing(chain, place + 1, 0.0), place + 1)


@step
def _stiffness(groups: Floats, link: int, right: int) -> float:
    """How fast the group between two links lowers the penalty as lambda rises."""
    return (groups[right, SIGN] - groups[link, SIGN]) ** 2 / groups[link, MASS]


@kernel
def merge(chain: Chain, start: int, stop: int, order: Indices, record: Floats) -> None:
    """Make merges start..stop - 1. Each gets its link, its lambda, and the rate's change."""
    groups, links, dues, heap = chain
    for done in range(start, stop):
        link, size = heap[0], len(heap) - done - 1
        lam = record[0, done - 1] if done else 0.0
        if _closing(chain, link, lam) > lam:
            lam = max(dues[0], lam)
        _reschedule(chain, heap[size], links[link, PLACE], dues[size], size)
        left, right = links[link, LEFT], links[link, RIGHT]
        before = _stiffness(groups, left, link) + _stiffness(groups, link, right)
        for column in range(TOTAL, SIZE + 1):
            groups[left, column] += groups[link, column]
        links[left, RIGHT], links[right, LEFT] = right, left
        order[done], record[0, done] = link, lam
        record[1, done] = before - _stiffness(groups, left, right)
        for other in (left, right):
            if groups[other, SIGN]:
                _reschedule(chain, other, links[other, PLACE], _closing(chain, other, lam), size)


@kernel
def enclose(ranks: Indices, before: Indices, after: Indices) -> None:
    """Find the nearest link of lower rank on each side of each link. The ends rank lowest."""
    for link in range(1, len(ranks) - 1):
        before[link] = link - 1
        while before[link] > 0 and ranks[before[link]] > ranks[link]:
            before[link] = before[before[link]]
    for link in range(len(ranks) - 2, 0, -1):
        after[link] = link + 1
        while ranks[after[link]] > ranks[link]:
            after[link] = after[after[link]]
