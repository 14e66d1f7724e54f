"""Ordinary least squares, and the factored problem that every unpenalised fit starts from."""

from typing import Any

import numpy as np

from lars_path.paths.criteria import require_total_squares
from lars_path.paths.least_squares import LeastSquares, least_squares_model
from lars_path.problems.conventions import ConventionName
from lars_path.problems.prepare import prepare
from lars_path.problems.records import Problem
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.least_squares import Factor, Regression

_ROUNDING = 1e-12  # Of a sum of shares.


def ols(
    X: Any,
    y: Any = None,
    *,
    intercept: bool = True,
    standardize: bool | None = None,
    weights: Any = None,
    frequency_weights: bool = False,
    penalty_factor: Any = None,
    categorical: Any = None,
    convention: ConventionName = "lars",
    progress: bool | None = None,
) -> LeastSquares:
    """Fit ordinary least squares, with standard errors and tests.

    As in R's lm, the first level of a categorical column is its baseline, and a column that
    earlier ones determine is left out and named.

    Parameters
    ----------
    X, y, intercept, categorical, progress
        As for `lasso`.
    weights : array of shape (n,), optional
        As in lm, a row's variance is inversely proportional to its weight, and 0 drops it.
    frequency_weights : bool, default False
        Count a row as that many observations instead. It changes the tests, not the estimates.
    penalty_factor : array of shape (p,) or mapping, optional
        inf excludes a column, and an excluded level joins the baseline in place of the first.
        Other values make no difference without a penalty.
    standardize, convention
        Accepted as everywhere. Least squares does not depend on them.

    Returns
    -------
    LeastSquares

    Examples
    --------
    >>> fit = ols([[0, 0], [1, 2], [2, 4], [3, 6]], [1, 3, 5, 8])
    >>> fit.coef.round(2), fit.aliased
    (array([2.3, 0. ]), ('x1',))
    """
    problem = prepare(
        X, y, intercept=intercept, standardize=standardize, weights=weights,
        penalty_factor=penalty_factor, categorical=categorical, convention=convention,
        frequency_weights=frequency_weights, baselines=True, progress=progress,
    )  # fmt: skip
    require_total_squares(problem.setup, "The table of ols")
    offered = offered_columns(problem)
    with Progress(progress, "Least squares", len(offered), " columns") as bar:
        fit = Regression(factor_of(problem, offered))
        for column in np.flatnonzero(offered).tolist():
            fit.add(column)
            bar.update(column + 1)
    return least_squares_model(problem.setup, fit, offered)


def offered_columns(problem: Problem) -> Mask:
    """The columns that an unpenalised fit may use: all but the excluded and the baseline levels.

    The levels that a categorical column keeps need a baseline, their first, only if they add up
    to a constant that the model has already. The rows of an excluded level prevent that.
    """
    spec = problem.setup.spec
    schema, has_constant = spec.schema, spec.intercept
    offered = np.ones(schema.n_columns, dtype=bool) if spec.excluded is None else ~spec.excluded
    for j, levels in schema.categories:
        included = np.flatnonzero(offered & (schema.sources == j))
        if len(included) == len(levels) or _share_of_rows(problem, included) > 1 - _ROUNDING:
            offered[included[0]], has_constant = not has_constant, True
    return offered


def _share_of_rows(problem: Problem, indicators: Indices) -> float:
    """The share of the weight in rows that have one of these levels."""
    design, _, setup = problem
    if setup.spec.intercept:
        return float(setup.centre[indicators].sum())
    used = indicators[setup.multiplier[indicators] > 0]
    weights = design.squared_norms[used] / setup.multiplier[used] ** 2
    return float(weights.sum()) / setup.total_weight


def factor_of(problem: Problem, offered: Mask | None = None) -> Factor:
    """The problem in at most p + 1 rows, with zeros for the columns that are not `offered`."""
    design, loss, setup = problem
    compact, n = loss.compact(), setup.n_observations
    matrix = np.empty((compact.design.n_rows, design.n_columns + 1), order="F")
    matrix[:, :-1], matrix[:, -1] = compact.design.columns(), compact.response
    if offered is not None:
        matrix[:, np.append(~offered, False)] = 0.0
    # The n of bare inner products may be a total weight.
    room = n - setup.spec.intercept if design.has_accurate_rows else design.n_columns + 1
    return Factor(matrix, noise_of(problem), room)


def noise_of(problem: Problem) -> Floats:
    """The rounding in each column: that of our arithmetic, and of its values before centring."""
    design, _, setup = problem
    rounding = 8 * EPS * np.sqrt(max(setup.n_observations, design.n_columns))
    if not design.has_accurate_rows:
        rounding = np.sqrt(rounding)  # Bare inner products hold half the digits.
    offsets = np.abs(setup.centre) * setup.multiplier * np.sqrt(setup.total_weight)
    return rounding * np.sqrt(design.squared_norms) + 2 * EPS * offsets
