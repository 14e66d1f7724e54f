"""The largest of many numbers that change one at a time.

They are the leaves of a tree, in which node k holds the largest of nodes 4 k to 4 k + 3. Those
four share a cache line. The root is node 1, and the leaves are the second half of the array.
"""

import numpy as np

from lars_path.runtime.compile import step
from lars_path.runtime.types import Floats


def new_tournament(count: int, lowest: float) -> Floats:
    """The tree for `count` numbers, which are all `lowest`."""
    return np.full(2 * 4 ** max((count.bit_length() + 1) // 2, 1), lowest)


@step
def _match(tree: Floats, node: int) -> float:
    return max(max(tree[4 * node], tree[4 * node + 1]), max(tree[4 * node + 2], tree[4 * node + 3]))


@step
def enter(tree: Floats, place: int, value: float) -> None:
    """Change one number. As a rule it soon loses a match, so this takes O(1) time."""
    node = len(tree) // 2 + place
    while node and tree[node] != value:
        tree[node] = value
        node, value = node // 4, _match(tree, node // 4)


@step
def replay(tree: Floats) -> None:
    """Play every match again, once the leaves have been written over."""
    for node in range(len(tree) // 4 - 1, 0, -1):
        tree[node] = _match(tree, node)


@step
def winner(tree: Floats) -> int:
    """The place of the largest number, or the first of several."""
    node = 1
    while node < len(tree) // 2:
        node *= 4
        while tree[node] < tree[1]:
            node += 1
    return node - len(tree) // 2
