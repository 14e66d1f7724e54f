"""The held-out error of the fused lasso on a chain, at every knot, in O(n log n).

Solving at each knot would take O(n^2). But as lambda rises, groups only merge, and a group's
level is linear in lambda. So the error is a sum of quadratics in lambda, one for each group, and
a merge changes three of them. They are summed in a binary tree, so that none is ever subtracted.

Link i joins nodes i - 1 and i, and an open link stands for the group on its right. A held-out
point lies on a link, and is predicted by the straight line between the link's two nodes.
"""

import numpy as np

from lars_path.inputs.arrays import slices
from lars_path.runtime.compile import kernel, step
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured.knots import KnotLog, SignalSolutions

# The groups, their links, the held-out points in order, and the tree of sums.
type State = tuple[Floats, Indices, Floats, Floats]

# The columns of `groups`. The last three describe the held-out points inside the group.
SIGN, TOTAL, MASS, HELD_WEIGHT, HELD_MEAN, HELD_SQUARES = range(6)
LEFT, RIGHT, FIRST_POINT = range(3)  # The columns of `links`.
SHARE, VALUE, WEIGHT = range(3)  # The columns of `points`. SHARE is the way along its link.
_BATCH = 2**17


def chain_errors(
    knots: KnotLog, chain: SignalSolutions, places: Floats, y: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The mean of r^2 at each knot, and of r times the next knot's r.

    The held-out points are at `places`: fractional node numbers, in increasing order.
    """
    n, centre = len(chain.y), np.average(chain.y, weights=chain.weights)
    opened = knots.rows[: knots.offsets[len(knots.lambdas) - 1]] + 1
    groups = np.zeros((n + 1, 6))
    groups[opened, SIGN] = knots.signs[: len(opened)]
    groups[:n, TOTAL], groups[:n, MASS] = chain.weights * (chain.y - centre), chain.weights
    on_link = np.ceil(places).clip(1, n - 1)
    links = np.arange(n + 1)[:, None] + np.array([-1, 1, 0])
    links[:, FIRST_POINT] = np.searchsorted(on_link, np.arange(n + 1))
    points = np.column_stack([places - (on_link - 1), y - centre, weights / weights.sum()])
    state = groups, links, points, np.zeros((2 * n, 3))

    order = np.concatenate([np.flatnonzero(groups[1:n, SIGN] == 0) + 1, opened[::-1]])
    sums = np.empty((n, 3))  # Row i: after i merges.
    for part in slices(2 * n - 1, _BATCH):
        _sweep(state, order, part.start, part.stop, sums)
    # With the links that are open just above a knot, the error is a + 2 b lambda + c lambda^2.
    lambdas = knots.lambdas
    a, b, c = sums[n - 1 - knots.offsets[: len(lambdas)]].T
    above, below = lambdas[:-1], lambdas[1:]
    crosses = a[1:] + b[1:] * (above + below) + c[1:] * above * below
    return np.maximum(a + lambdas * (2 * b + c * lambdas), 0.0), crosses


@kernel
def _sweep(state: State, order: Indices, start: int, stop: int, sums: Floats) -> None:
    """Take some of the steps: first one to score each node, then one for each merge."""
    groups, links, _, tree = state
    n = len(groups) - 1
    for done in range(start, stop):
        if done < n:
            _rescore(state, done)
        else:
            link = order[done - n]
            left, right = links[link, LEFT], links[link, RIGHT]
            _merge(state, link)
            _store(tree, link, 0.0, 0.0, 0.0)
            _rescore(state, left)
            if right < n:
                _rescore(state, right)
        for column in range(3):
            sums[max(done - n + 1, 0), column] = tree[1, column]


@step
def _merge(state: State, link: int) -> None:
    groups, links, points, _ = state
    left, right = links[link, LEFT], links[link, RIGHT]
    links[left, RIGHT], links[right, LEFT] = right, left
    merged, absorbed = groups[left], groups[link]
    merged[TOTAL] += absorbed[TOTAL]
    merged[MASS] += absorbed[MASS]
    _absorb(merged, absorbed[HELD_WEIGHT], absorbed[HELD_MEAN], absorbed[HELD_SQUARES])
    for i in range(links[link, FIRST_POINT], links[link + 1, FIRST_POINT]):
        _absorb(merged, points[i, WEIGHT], points[i, VALUE], 0.0)


@step
def _absorb(group: Floats, weight: float, mean: float, squares: float) -> None:
    if weight > 0:
        gap, share = mean - group[HELD_MEAN], weight / (group[HELD_WEIGHT] + weight)
        group[HELD_SQUARES] += squares + gap * gap * share * group[HELD_WEIGHT]
        group[HELD_MEAN] += share * gap
        group[HELD_WEIGHT] += weight


@step
def _rescore(state: State, link: int) -> None:
    """Score the points on an open link, and those inside the group on its right."""
    groups, links, points, tree = state
    level, slope = _level(groups, links, link)
    weight, gap = groups[link, HELD_WEIGHT], level - groups[link, HELD_MEAN]
    a = groups[link, HELD_SQUARES] + weight * gap * gap
    b, c = weight * gap * slope, weight * slope * slope
    for i in range(links[link, FIRST_POINT], links[link + 1, FIRST_POINT]):
        left_level, left_slope = _level(groups, links, links[link, LEFT])
        share, weight = points[i, SHARE], points[i, WEIGHT]
        gap = (1 - share) * left_level + share * level - points[i, VALUE]
        rate = (1 - share) * left_slope + share * slope
        a, b, c = a + weight * gap * gap, b + weight * gap * rate, c + weight * rate * rate
    _store(tree, link, a, b, c)


@step
def _level(groups: Floats, links: Indices, link: int) -> tuple[float, float]:
    """A group's level at lambda = 0, and its slope."""
    net_sign = groups[links[link, RIGHT], SIGN] - groups[link, SIGN]
    return groups[link, TOTAL] / groups[link, MASS], net_sign / groups[link, MASS]


@step
def _store(tree: Floats, link: int, a: float, b: float, c: float) -> None:
    node = len(tree) // 2 + link
    tree[node, 0], tree[node, 1], tree[node, 2] = a, b, c
    while node > 1:
        node //= 2
        for column in range(3):
            tree[node, column] = tree[2 * node, column] + tree[2 * node + 1, column]
