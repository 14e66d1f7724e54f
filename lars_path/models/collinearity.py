"""Two views of collinearity: variance inflation factors, and a map of the correlations."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lars_path.designs.moments import Moments
from lars_path.inputs.arrays import is_dask
from lars_path.inputs.features import read_features
from lars_path.models.least_squares import factor_of, offered_columns
from lars_path.paths.table import Table
from lars_path.problems.prepare import prepare
from lars_path.problems.records import Problem
from lars_path.runtime.types import Floats
from lars_path.solvers.least_squares import inflation_factors

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def vif(
    X: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    penalty_factor: Any = None,
    categorical: Any = None,
) -> Floats:
    """Return each column's variance inflation factor, 1 / (1 - R2) on all the other columns.

    Parameters
    ----------
    X, intercept, weights, penalty_factor, categorical
        As for `ols`.

    Returns
    -------
    ndarray of shape (p,)
        In the order of `ols(X, y).names`; `vif_table` names them. It is inf for a column that the
        others determine, and NaN for an excluded column and for a category's baseline level.

    Examples
    --------
    >>> vif([[1, 1], [2, 3], [3, 2]]).round(3)
    array([1.333, 1.333])
    """
    options = {"weights": weights, "penalty_factor": penalty_factor, "categorical": categorical}
    return _inflation(_prepare_without_y(X, intercept=intercept, **options))


def vif_table(
    X: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    penalty_factor: Any = None,
    categorical: Any = None,
) -> Table:
    """Tabulate the variance inflation factors by name, the largest first.

    Parameters
    ----------
    X, intercept, weights, penalty_factor, categorical
        As for `vif`.

    Returns
    -------
    Table
        With the columns "variable" and "vif". Excluded columns and baseline levels are left out.

    Examples
    --------
    >>> vif_table({"a": [1, 2, 3, 4], "b": [1, 3, 2, 5], "c": [1, 0, 0, 1]})["variable"]
    ['b', 'a', 'c']
    """
    options = {"weights": weights, "penalty_factor": penalty_factor, "categorical": categorical}
    problem = _prepare_without_y(X, intercept=intercept, **options)
    factors = _inflation(problem)
    order = np.argsort(-factors, kind="stable")[: np.count_nonzero(~np.isnan(factors))]
    names = list(map(problem.setup.spec.schema.name, order.tolist()))
    return Table({"variable": names, "vif": factors[order]}, "Variance inflation factors")


def plot_correlations(
    X: Any, y: Any = None, *, weights: Any = None, categorical: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw the correlations between the columns of X as a heat map.

    Parameters
    ----------
    X, weights, categorical
        As for `lasso`.
    y : array or series of shape (n,), optional
        A response, to show as the last row and column.
    ax : matplotlib Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib Axes
    """
    from lars_path.plots.correlations import plot_heat_map

    options = {"weights": weights, "categorical": categorical}
    problem = _prepare_without_y(X, **options) if y is None else prepare(X, y, **options)
    design, loss, setup = problem
    products, names = design.gram(), setup.spec.schema.names
    if y is not None:
        cross = loss.correlations
        products = np.block([[products, cross[:, None]], [cross, loss.total_squares]])
        names = (*names, str(getattr(y, "name", None) or "y"))
    lengths = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), np.nan))
    return plot_heat_map(products / lengths / lengths[:, None], names, ax)


def _inflation(problem: Problem) -> Floats:
    offered = offered_columns(problem)
    return np.where(offered, inflation_factors(factor_of(problem, offered)), np.nan)


def _prepare_without_y(X: Any, **options: Any) -> Problem:
    if isinstance(X, Moments):
        return prepare(X, None, **options)
    n_rows = len(X) if is_dask(X) else read_features(X, options["categorical"])[0].shape[0]
    return prepare(X, np.zeros(n_rows), **options)
