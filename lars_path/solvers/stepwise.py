"""Stepwise selection: one column enters or leaves at a time, and the rest are refitted."""

from collections.abc import Callable, Iterator

import numpy as np

from lars_path.runtime.types import EPS, Floats, Mask
from lars_path.solvers.least_squares import Regression

_TIE = 64 * EPS  # Changes in the RSS this close, relatively, are settled by column order.


def floating(fit: Regression, forced: Mask, max_size: int) -> Iterator[Regression]:
    """Go forward, but step back whenever that beats every earlier model of the smaller size.

    This is the floating search of Pudil, Novovicova and Kittler (1994). Each step back sets a
    record for its size, so it ends.
    """
    records = {fit.size: fit.rss}
    rounding = _TIE * np.linalg.norm(fit.work[:, -1])
    while fit.size < max_size and _add_best(fit) is not None:
        records[fit.size] = min(fit.rss, records.get(fit.size, np.inf))
        yield fit
        while (weakest := _weakest(fit, forced)) is not None:
            rss = fit.rss + weakest[1]
            if np.sqrt(rss) + rounding >= np.sqrt(records[fit.size - 1]):
                break
            fit.drop(weakest[0])
            records[fit.size] = rss
            yield fit


def descend(
    fit: Regression,
    forced: Mask,
    max_size: int,
    score: Callable[[float, int], float],
    may_add: bool,
    may_drop: bool,
) -> Iterator[Regression]:
    """Make the move that most lowers `score(rss, size)` until none does, as R's `step` does."""
    current = score(fit.rss, fit.size)
    while True:
        weakest = _weakest(fit, forced) if may_drop else None
        on_dropping = np.inf if weakest is None else score(fit.rss + weakest[1], fit.size - 1)
        added = _add_best(fit) if may_add and fit.size < max_size else None
        on_adding = np.inf if added is None else score(fit.rss, fit.size)
        if on_adding >= min(current, on_dropping):
            if added is not None:
                fit.drop(added)
            if weakest is None or on_dropping >= current:
                return
            fit.drop(weakest[0])
        current = min(on_adding, on_dropping)
        yield fit


def _add_best(fit: Regression) -> int | None:
    """Add the most useful column that is not aliased, and return it."""
    gains, columns = fit.gains(), fit.inactive
    while np.isfinite(gains).any():
        tied = np.flatnonzero(gains >= gains.max() * (1 - _TIE))
        place = tied[np.argmin(columns[tied])]
        if fit.add(columns[place]):
            return int(columns[place])
        gains[place] = -np.inf
    return None


def _weakest(fit: Regression, forced: Mask) -> tuple[int, float] | None:
    """The active column that is least missed, and the rise in the RSS without it."""
    droppable = ~forced[fit.active]
    if not droppable.any():
        return None
    columns = fit.active[droppable]
    losses: Floats = fit.losses()[droppable]
    tied = np.flatnonzero(losses <= losses.min() * (1 + _TIE))
    place = tied[np.argmax(columns[tied])]
    return int(columns[place]), float(losses[place])
