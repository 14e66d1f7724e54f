"""Ordinary least squares, and the factored problem that every unpenalised fit starts from."""

from typing import Any

import numpy as np

from lars_path.inputs.options import read_flag
from lars_path.paths.least_squares import LeastSquares, require_total_squares
from lars_path.problems.conventions import ConventionName
from lars_path.problems.prepare import prepare
from lars_path.problems.records import Problem, Specification
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import EPS, Floats, Mask
from lars_path.solvers.least_squares import Factor, Regression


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
        inf excludes a column. Other values make no difference without a penalty.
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
    by_frequency = read_flag(frequency_weights, "frequency_weights")
    problem = prepare(
        X, y, intercept=intercept, standardize=standardize, weights=weights,
        penalty_factor=penalty_factor, categorical=categorical, convention=convention,
        baselines=True, progress=progress,
    )  # fmt: skip
    require_total_squares(problem.setup, "The table of ols")
    offered = offered_columns(problem.setup.spec)
    with Progress(progress, "Least squares", len(offered), " columns") as bar:
        fit = Regression(factor_of(problem, offered))
        for column in np.flatnonzero(offered).tolist():
            fit.add(column)
            bar.update(column + 1)
    n = problem.setup.total_weight if by_frequency else problem.setup.n_observations
    return LeastSquares(problem.setup, fit, offered, n)


def offered_columns(spec: Specification) -> Mask:
    """The columns that an unpenalised fit may use: all but the excluded and the baseline levels.

    Without an intercept the first categorical column needs no baseline.
    """
    offered = np.ones(spec.schema.n_columns, dtype=bool)
    offered[spec.schema.reference_columns[0 if spec.intercept else 1 :]] = False
    return offered if spec.excluded is None else offered & ~spec.excluded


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
