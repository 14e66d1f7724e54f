"""The subset of least RSS of every size, proved so by branch and bound."""

from collections.abc import Callable
from math import comb

import numpy as np
from scipy.linalg import qr

from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.least_squares import Regression
from lars_path.solvers.subsets_search import Records, Stack, search

_BATCH = 2e7  # Operations between returns to Python, where Ctrl-C is noticed.
# With more rows than columns the bounds discard nearly everything, up to these (columns, size).
_BOUNDED = ((60, 60), (100, 10))
_MOST_WORK = 2e11  # Otherwise: the subsets, times the length of a column of the factor.


def count_subsets(n_columns: int, max_size: int) -> int:
    """The number of subsets of up to `max_size` columns, the empty one included."""
    return sum(comb(n_columns, size) for size in range(min(max_size, n_columns) + 1))


def largest_affordable_size(n_columns: int, room: int) -> int:
    """The largest size that a search of these columns and `room` rows is allowed to reach."""
    size = max((s for most, s in _BOUNDED if n_columns <= min(most, room - 1)), default=1)
    length = max(min(n_columns, room), 1)
    while size < n_columns and count_subsets(n_columns, size + 1) * length <= _MOST_WORK:
        size += 1
    return size


def best_subsets(
    forced: Regression, full: Regression, max_size: int, report: Callable[[float], None]
) -> list[Indices]:
    """The best subset of each size up to `max_size` that holds the active columns of `forced`.

    The list starts with those columns alone, and ends early at the rank of the design.
    `full` is a copy of `forced` after `add_longest_first`.
    `report` is told now and then roughly what share of the search is done.
    """
    max_size = min(max_size, full.size)
    if max_size <= forced.size:
        return [forced.active]
    stack = _root(forced, full, max_size)
    records = Records(
        subsets=np.zeros((max_size + 1, max_size), dtype=np.intp),
        to_beat=np.full(max_size + 1, np.inf),
        noise=np.append(forced.noise, 8 * EPS * np.linalg.norm(forced.work[:, -1])),
    )
    scratch = np.zeros((3, len(forced.noise)))
    depth = forced.size
    while (depth := search(stack, records, scratch, depth, _BATCH)) >= 0:
        report(_share_done(stack, forced.size, depth))
    found = np.flatnonzero(np.isfinite(records.to_beat))
    return [forced.active, *(records.subsets[size, :size] for size in found)]


def _root(forced: Regression, full: Regression, max_size: int) -> Stack:
    """A stack on which the forced columns are chosen and every other column is a candidate."""
    depth, n_columns = forced.size, len(forced.noise)
    candidates = forced.inactive[np.argsort(forced.gains(), kind="stable")]
    count, height = len(candidates), full.size - depth
    require_memory(8.0 * max_size * height * count, "The search", "Lower max_size.")
    stack = Stack(
        factors=np.zeros((max_size, height, count)),
        responses=np.zeros((max_size, height)),
        beyond=np.full(max_size, full.rss),
        candidates=np.tile(candidates, (max_size, 1)),
        heights=np.full(max_size, height),
        unvisited=np.zeros(max_size, dtype=np.intp),
        chosen=full.active,
        chosen_rows=np.zeros((max_size, n_columns)),
    )
    # Rows past the rank hold only rounding, which would pass for directions and weaken the bounds.
    places = np.append(np.argsort(full.order)[candidates], n_columns)
    triangle: Floats = qr(full.work[depth : full.size, places], mode="r", check_finite=False)[0]
    stack.factors[depth], stack.responses[depth] = triangle[:, :-1], triangle[:, -1]
    stack.unvisited[depth] = count
    stack.chosen_rows[:depth, forced.order] = forced.work[:depth, :-1]
    return stack


def _share_done(stack: Stack, root: int, depth: int) -> float:
    """Estimate progress, from how many subsets each child holds.

    The first children are pruned least. Weighing them by the square fits measured searches.
    """
    max_size, _, count = stack.factors.shape
    done, share = 0.0, 1.0
    for level in range(root, depth):
        child = int(stack.unvisited[level])
        whole, with_child, after_child = (
            count_subsets(columns, max_size - level) ** 2 for columns in (count, child + 1, child)
        )
        done += share * (1 - with_child / whole)
        share *= (with_child - after_child) / whole
        count = child
    return done
