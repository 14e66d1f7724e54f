"""The largest of many numbers that change one at a time.

They are the leaves of a binary tree, in which node k holds the larger of nodes 2 k and 2 k + 1.
"""

import numpy as np

from lars_path.runtime.compile import step
from lars_path.runtime.types import Floats


def new_tournament(count: int, lowest: float) -> Floats:
    """The tree for `count` numbers, which are all `lowest`. Its second half is the leaves."""
    return np.full(2 << count.bit_length(), lowest)


@step
def enter(tree: Floats, place: int, value: float) -> None:
    """Change one number. As a rule it loses a match at once, so this takes O(1) time."""
    node = len(tree) // 2 + place
    while node and tree[node] != value:
        tree[node] = value
        node, value = node // 2, max(value, tree[node ^ 1])


@step
def winner(tree: Floats) -> int:
    """The place of the largest number, or the first of several."""
    node = 1
    while node < len(tree) // 2:
        node = 2 * node + (tree[2 * node] < tree[node])
    return node - len(tree) // 2
