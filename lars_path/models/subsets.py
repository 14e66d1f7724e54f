"""Subset selection: the best subset of each size, and stepwise searches."""

from copy import deepcopy
from typing import Any, Literal

import numpy as np

from lars_path.inputs.options import read_choice, read_count
from lars_path.models.least_squares import factor_of, offered_columns
from lars_path.paths.criteria import CRITERIA, Criterion
from lars_path.paths.discrete import DiscreteRecord, SubsetPath
from lars_path.problems.conventions import ConventionName
from lars_path.problems.prepare import prepare
from lars_path.problems.records import Problem
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import Mask
from lars_path.solvers.least_squares import Regression, solve_subset
from lars_path.solvers.stepwise import descend, floating
from lars_path.solvers.subsets import best_subsets, largest_affordable_size

_TITLES = {"forward": "Forward stepwise", "backward": "Backward stepwise", "both": "Stepwise"}


def best_subset(
    X: Any,
    y: Any = None,
    *,
    max_size: int | None = None,
    intercept: bool = True,
    standardize: bool | None = None,
    weights: Any = None,
    frequency_weights: bool = False,
    penalty_factor: Any = None,
    categorical: Any = None,
    convention: ConventionName = "lars",
    progress: bool | None = None,
) -> SubsetPath:
    """Find the subset of least RSS of every size, from 0 to the rank of X, by branch and bound.

    Given more rows than columns, it takes 60 columns, or 100 with ``max_size=10``. Past that it
    refuses a search in which the number of subsets times min(n, p) exceeds 2e11.

    Parameters
    ----------
    X, y, intercept, weights, frequency_weights, categorical, progress
        As for `lasso`. Each level of a categorical column but the first is one variable.
    max_size : int, optional
        The largest size to find, forced columns included.
    penalty_factor : array of shape (p,) or mapping, optional
        0 forces a column into every model, and inf excludes it. The other factors must be equal.
    standardize, convention
        Accepted as everywhere. They change only the scale of the plot.

    Returns
    -------
    SubsetPath

    Examples
    --------
    >>> path = best_subset([[1, 0], [0, 1], [0, 0]], [1, 3, 2], intercept=False)
    >>> path.subsets, path.rss
    (((), ('x1',), ('x0', 'x1')), array([14.,  5.,  4.]))
    """
    problem = prepare(
        X, y, intercept=intercept, standardize=standardize, weights=weights,
        frequency_weights=frequency_weights, penalty_factor=penalty_factor,
        categorical=categorical, convention=convention, baselines=True, progress=progress,
    )  # fmt: skip
    offered, forced = _read_roles(problem)
    _refuse_long_search(problem, offered, forced, max_size)
    factor = factor_of(problem, offered)
    start = Regression(factor)
    start.add_all(np.flatnonzero(forced))
    full = deepcopy(start)
    full.add_longest_first()
    limit = _read_max_size(max_size, start.size, full.size)
    with Progress(progress, "Best subset", 100, "%") as bar:
        bar.update(0)
        subsets = best_subsets(start, full, limit, lambda share: bar.update(int(100 * share)))
    solutions = [solve_subset(factor, columns) for columns in subsets]
    reason = "max_size" if limit < full.size else None
    ending = full.size, full.rss
    record = DiscreteRecord.of_subsets("Best subset", problem.setup, solutions, ending, reason)
    return SubsetPath(record)


def stepwise(
    X: Any,
    y: Any = None,
    direction: Literal["forward", "backward", "both"] = "forward",
    criterion: Criterion | Literal["rss"] | None = "rss",
    *,
    start: Literal["empty", "full"] | None = None,
    sigma2: float | None = None,
    max_size: int | None = None,
    intercept: bool = True,
    standardize: bool | None = None,
    weights: Any = None,
    frequency_weights: bool = False,
    penalty_factor: Any = None,
    categorical: Any = None,
    convention: ConventionName = "lars",
    progress: bool | None = None,
) -> SubsetPath:
    """Add or drop one variable at a time, each time making the move that fits best.

    Parameters
    ----------
    X, y
        As for `lasso`.
    direction : {"forward", "backward", "both"}, default "forward"
        Whether variables may enter, leave, or either.
    criterion : {"rss", "aic", "bic", "cp", "adj_r2", "gcv"}, default "rss"
        By "rss" the search visits every size, as R's leaps does, and a backward path too is
        listed from the smallest model up; "both" drops a variable when that beats every earlier
        model of the smaller size. By the others it stops when no move improves the criterion, as
        R's step does; the path lists the moves and ends at the chosen model.
    start : {"empty", "full"}, optional
        Where "both" begins when it has a criterion. By default, "empty".
    sigma2 : float, optional
        The noise variance, as for `Path.best`.
    max_size : int, optional
        The most variables to allow, in a search that starts empty.
    intercept, standardize, weights, frequency_weights, penalty_factor, categorical
        As for `best_subset`.
    convention, progress
        Likewise.

    Returns
    -------
    SubsetPath

    Examples
    --------
    >>> stepwise([[1, 0], [0, 1], [0, 0]], [1, 3, 2], intercept=False).subsets
    ((), ('x1',), ('x0', 'x1'))
    """
    criterion = "rss" if criterion is None else criterion
    starts_full = _read_search(direction, criterion, start, sigma2, max_size)
    problem = prepare(
        X, y, intercept=intercept, standardize=standardize, weights=weights,
        frequency_weights=frequency_weights, penalty_factor=penalty_factor,
        categorical=categorical, convention=convention, baselines=True, progress=progress,
    )  # fmt: skip
    offered, forced = _read_roles(problem)
    fit = Regression(factor_of(problem, offered))
    fit.add_all(np.flatnonzero(forced))
    full = deepcopy(fit)
    full.add_all(np.flatnonzero(offered & ~forced))
    ending, limit = (full.size, full.rss), _read_max_size(max_size, fit.size, full.size)
    if starts_full:
        _refuse_wide_start(full, offered)
        fit = full

    title, solutions = _TITLES[direction], [fit.solution()]
    may_add, may_drop = direction != "backward", direction != "forward"
    if criterion != "rss":
        first = DiscreteRecord.of_subsets(title, problem.setup, solutions, ending)
        loss: Any = first.scorer(criterion, sigma2).loss
    else:  # Every move in the one direction pays.
        loss = lambda _, size: -size if may_add else size  # noqa: E731
    if criterion == "rss" and direction == "both":
        moves = floating(fit, forced, limit)
    else:
        moves = descend(fit, forced, limit, loss, may_add, may_drop)
    with Progress(progress, title, unit=" steps") as bar:
        for moved in moves:
            solutions.append(moved.solution())
            bar.update(len(solutions) - 1, f"{moved.size} variables")

    reason = "max_size" if fit.size == limit < ending[0] else None
    guide: Any = ("cp", None) if criterion == "rss" else (criterion, sigma2)
    listed = solutions[::-1] if starts_full and criterion == "rss" else solutions
    record = DiscreteRecord.of_subsets(title, problem.setup, listed, ending, reason, guide)
    return SubsetPath(record)


def _read_search(direction: str, criterion: str, start: Any, sigma2: Any, max_size: Any) -> bool:
    """Check that the options of a stepwise search agree. Return whether it starts full."""
    read_choice(direction, "direction", tuple(_TITLES))
    read_choice(criterion, "criterion", ("rss", *CRITERIA))
    if sigma2 is not None and criterion == "rss":
        raise ValueError("criterion='rss' does not use sigma2=. Use 'cp', 'aic' or 'bic'.")
    usual = "full" if direction == "backward" else "empty"
    start = usual if start is None else read_choice(start, "start", ("empty", "full"))
    if start != usual and (direction != "both" or criterion == "rss"):
        raise ValueError(f"start={start!r} needs direction='both' and a criterion such as 'aic'.")
    if start == "full" and max_size is not None:
        raise ValueError(
            f"max_size={max_size!r} cannot limit a search that starts with every variable. "
            "Leave it out, and ask the path for a size with mode='df'."
        )
    return start == "full"


def _read_roles(problem: Problem) -> tuple[Mask, Mask]:
    """The columns that may be used, and those of them that must."""
    spec = problem.setup.spec
    offered, forced = offered_columns(problem), spec.penalty == 0
    if len(others := np.unique(spec.penalty[offered & ~forced])) > 1:
        raise ValueError(
            f"penalty_factor has unequal values, from {others[0]:g} to {others[-1]:g}, but subset "
            "selection has no penalty to scale. Use 1, or 0 to force a column in, or inf."
        )
    # A baseline level that is forced on its own is a variable like any other.
    sources = spec.schema.sources
    offered |= forced & np.isin(sources, sources[offered & ~forced])
    return offered, forced & offered


def _read_max_size(max_size: Any, n_forced: int, rank: int) -> int:
    if max_size is None:
        return rank
    if read_count(max_size, "max_size") < n_forced:
        raise ValueError(
            f"max_size={max_size} is below the {n_forced} columns that penalty_factor forces in, "
            "which it includes. Raise it."
        )
    return min(int(max_size), rank)


def _refuse_long_search(problem: Problem, offered: Mask, forced: Mask, max_size: Any) -> None:
    n_forced = int(forced.sum())
    n_free = int(np.sum(offered & ~forced & (problem.design.squared_norms > 0)))
    room = problem.setup.n_observations - problem.setup.spec.intercept - n_forced
    wanted = min(n_free, room)
    if max_size is not None:
        wanted = min(wanted, read_count(max_size, "max_size") - n_forced)
    if wanted > (affordable := largest_affordable_size(n_free, room)):
        raise ValueError(
            f"The best subsets of up to {wanted + n_forced:,} of {n_free + n_forced:,} columns "
            f"are past the limit of an exact search. Pass max_size={affordable + n_forced} or "
            "less, or fewer columns, or use lp.stepwise or lp.lasso."
        )


def _refuse_wide_start(full: Regression, offered: Mask) -> None:
    if full.size == full.room < offered.sum():
        raise ValueError(
            f"A search that starts with every variable needs their least-squares fit, but X has "
            f"{offered.sum():,} columns and its rows can determine only {full.room:,}. "
            "Use direction='forward' or 'both', starting empty."
        )
