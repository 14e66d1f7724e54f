"""The compiled branch and bound behind `best_subsets`.

A node at depth d has chosen d columns. It holds an upper triangular (for wide data, trapezoidal)
factor R of its candidates and the response z, both with the chosen columns projected out.
Child j chooses candidate j and keeps candidates 0 to j - 1, so each subset is met once.

No subset under child j fits better than candidates 0 to j together, and the triangle gives that
bound for nothing: the squares of z below row j. A child is skipped unless its bound beats the
best subset so far of a size that it can reach (Furnival and Wilson 1974). The bounds bite when
the strongest candidates come last, so each node sorts its own (Hofmann, Gatu and
Kontoghiorghes 2007).
"""

from typing import NamedTuple

import numpy as np

from lars_path.runtime.compile import kernel, step, summing_step
from lars_path.runtime.types import EPS, Floats, Indices

_FEW = 8  # Children. Sorting a node with fewer to visit costs more than it saves.
_MOST_SORTED = 256  # Candidates. Sorting is cubic in them, and cannot be interrupted.


class Stack(NamedTuple):
    """The nodes from the root to the present one. The first axis is depth."""

    factors: Floats  # R
    responses: Floats  # z
    beyond: Floats  # The part of the RSS that lies outside the rows of R.
    candidates: Indices
    heights: Indices  # The rows of R in use.
    unvisited: Indices  # Children 0 to unvisited - 1 are still to come.
    chosen: Indices
    chosen_rows: Floats  # The triangular factor of the chosen columns, indexed by column.


class Records(NamedTuple):
    """The best subset so far of each size, and what counts as better."""

    subsets: Indices
    to_beat: Floats  # Its RSS, less the rounding within which two subsets tie.
    noise: Floats  # The rounding that each column carries, and last the response.


@kernel
def search(stack: Stack, records: Records, scratch: Floats, depth: int, budget: float) -> int:
    """Search on from the new node at `depth`, for about `budget` operations.

    Return the depth of the next new node, or -1 when the search is over.
    """
    while depth >= 0 and budget > 0:
        count, height = stack.unvisited[depth], stack.heights[depth]
        _try_each_candidate(stack, records, scratch, depth)
        budget -= (count + 8) * (height + 8)
        # With far more candidates than rows, most bounds are zero in any order.
        sortable = count <= min(2 * height, _MOST_SORTED)
        if sortable and _is_promising(stack, records.to_beat, depth, count - _FEW):
            _sort_candidates(stack, records.noise, scratch, depth)
            budget -= count**3 / 8
        depth = _advance(stack, records, scratch[0], depth)
    return depth


@step
def _advance(stack: Stack, records: Records, work: Floats, depth: int) -> int:
    """Build the next node that may hold a record, depth first. Return its depth, or -1."""
    while depth >= 0:
        stack.unvisited[depth] -= 1
        child = stack.unvisited[depth]
        if not _is_promising(stack, records.to_beat, depth, child):
            depth -= 1
        elif _choose(stack, records.noise, work, depth, child):
            return depth + 1
    return depth


@step
def _is_promising(stack: Stack, to_beat: Floats, depth: int, child: int) -> bool:
    """Whether a subset under this child may be a record. If not, none under a later child is."""
    bound = _unexplained(stack, depth, max(child + 1, 0))
    for size in range(depth + 2, min(depth + child + 2, len(to_beat))):
        if bound < to_beat[size]:
            return True
    return False


@step
def _unexplained(stack: Stack, depth: int, count: int) -> float:
    """The RSS of the chosen columns with the first `count` candidates."""
    rss = stack.beyond[depth]
    for i in range(count, stack.heights[depth]):
        rss += stack.responses[depth, i] ** 2
    return rss


@step
def _choose(stack: Stack, noise: Floats, carried: Floats, depth: int, child: int) -> bool:
    """Build a child on the stack. Return False if its column is aliased.

    Givens rotations from the bottom up gather the column into the first row. Each leaves behind
    one finished row of the child's triangle, and carries the other row upward.
    """
    R, z = stack.factors[depth], stack.responses[depth]
    last = min(child, stack.heights[depth] - 1)
    if last < 0:
        return False
    for j in range(child):
        carried[j] = R[last, j]
    pivot, response = R[last, child], z[last]
    for i in range(last - 1, -1, -1):
        cos, sin, pivot = _rotation(R[i, child], pivot)
        upper, lower, finished = R[i, i:child], carried[i:child], stack.factors[depth + 1, i, i:]
        for j in range(child - i):
            finished[j] = cos * lower[j] - sin * upper[j]
            lower[j] = cos * upper[j] + sin * lower[j]
        stack.responses[depth + 1, i] = cos * response - sin * z[i]
        response = cos * z[i] + sin * response
    column = stack.candidates[depth, child]
    stack.chosen[depth] = column
    stack.chosen_rows[depth, column] = pivot
    for j in range(child):
        stack.candidates[depth + 1, j] = stack.candidates[depth, j]
        stack.chosen_rows[depth, stack.candidates[depth, j]] = carried[j]
    stack.beyond[depth + 1] = _unexplained(stack, depth, last + 1)
    stack.heights[depth + 1] = last
    stack.unvisited[depth + 1] = child
    return not _is_aliased(stack, noise, carried, depth, column, pivot**2)


@step
def _rotation(upper: float, lower: float) -> tuple[float, float, float]:
    """The cosine and sine that turn (upper, lower) into (length, 0), and that length."""
    length = np.sqrt(upper**2 + lower**2)
    if length == 0:
        return 1.0, 0.0, 0.0
    return upper / length, lower / length, length


@step
def _is_aliased(
    stack: Stack, noise: Floats, on_chosen: Floats, depth: int, column: int, remainder: float
) -> bool:
    """Whether a column's squared `remainder` is only rounding, as least_squares.py defines it."""
    rounding = noise[column] ** 2
    for i in range(depth - 1, -1, -1):
        value = stack.chosen_rows[i, column]
        for k in range(i + 1, depth):
            value -= stack.chosen_rows[i, stack.chosen[k]] * on_chosen[k]
        on_chosen[i] = value / stack.chosen_rows[i, stack.chosen[i]]
        rounding += (on_chosen[i] * noise[stack.chosen[i]]) ** 2
    return remainder <= rounding


@step
def _try_each_candidate(stack: Stack, records: Records, scratch: Floats, depth: int) -> None:
    """Fit the chosen columns with each single candidate, and keep any new record."""
    R, z, count = stack.factors[depth], stack.responses[depth], stack.unvisited[depth]
    squares, products = scratch[0], scratch[1]
    for j in range(count):
        squares[j] = products[j] = 0.0
    for i in range(stack.heights[depth]):
        row, row_squares, row_products, response = R[i, i:], squares[i:], products[i:], z[i]
        for j in range(count - i):
            row_squares[j] += row[j] ** 2
            row_products[j] += row[j] * response
    # Subtracting the gain cancels digits, so it only screens, with a margin for that.
    before = _unexplained(stack, depth, 0) * (1 - 4 * EPS * (stack.heights[depth] + 2))
    for j in range(count):
        slope = products[j] / squares[j]
        if before - slope * products[j] < records.to_beat[depth + 1]:
            rss = stack.beyond[depth]
            for i in range(stack.heights[depth]):
                rss += (z[i] - slope * R[i, j]) ** 2
            column = stack.candidates[depth, j]
            if rss < records.to_beat[depth + 1] and not _is_aliased(
                stack, records.noise, scratch[2], depth, column, squares[j]
            ):
                for i in range(depth):
                    records.subsets[depth + 1, i] = stack.chosen[i]
                records.subsets[depth + 1, depth] = column
                records.to_beat[depth + 1] = max(np.sqrt(rss) - records.noise[-1], 0.0) ** 2


@step
def _sort_candidates(stack: Stack, noise: Floats, scratch: Floats, depth: int) -> None:
    """Order the candidates by what the fit on all of them loses without each, least first."""
    R, z, candidates = stack.factors[depth], stack.responses[depth], stack.candidates[depth]
    count, height, losses = stack.unvisited[depth], stack.heights[depth], scratch[0]
    for j in range(count):
        losses[j] = _loss_without(R, z, scratch[1], j, count, height, noise[candidates[j]])
    for start in range(1, count):
        j = start
        while j > 0 and losses[j - 1] > losses[j]:
            losses[j - 1], losses[j] = losses[j], losses[j - 1]
            candidates[j - 1], candidates[j] = candidates[j], candidates[j - 1]
            _swap_with_next(R, z, j - 1, count, height)
            j -= 1


@summing_step
def _loss_without(
    R: Floats, z: Floats, work: Floats, j: int, count: int, height: int, floor: float
) -> float:
    """b[j]^2 / |row j of the inverse of R|^2. It only guides the order, so pivots are floored."""
    for k in range(j, count):
        work[k] = 0.0
    work[j] = 1.0
    coefficient = variance = 0.0
    for i in range(j, height):
        entry = work[i] / (R[i, i] if abs(R[i, i]) > floor else floor)
        coefficient += entry * z[i]
        variance += entry**2
        row, rest = R[i, i + 1 :], work[i + 1 :]
        for k in range(count - i - 1):
            rest[k] -= entry * row[k]
    for i in range(max(j, height), count):
        variance += (work[i] / floor) ** 2
    return coefficient**2 / variance


@step
def _swap_with_next(R: Floats, z: Floats, j: int, count: int, height: int) -> None:
    """Exchange columns j and j + 1, and restore the triangle by one rotation."""
    for i in range(min(j + 2, height)):
        R[i, j], R[i, j + 1] = R[i, j + 1], R[i, j]
    if j + 1 >= height:
        return
    cos, sin, R[j, j] = _rotation(R[j, j], R[j + 1, j])
    R[j + 1, j] = 0.0
    upper, lower = R[j, j + 1 :], R[j + 1, j + 1 :]
    for k in range(count - j - 1):
        upper[k], lower[k] = cos * upper[k] + sin * lower[k], cos * lower[k] - sin * upper[k]
    z[j], z[j + 1] = cos * z[j] + sin * z[j + 1], cos * z[j + 1] - sin * z[j]
