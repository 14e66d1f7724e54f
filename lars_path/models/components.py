"""Principal components regression."""

from typing import Any

from lars_path.models.ridge import decompose
from lars_path.paths.discrete import ComponentPath, DiscreteRecord
from lars_path.problems.conventions import ConventionName
from lars_path.problems.prepare import prepare


def pcr(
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
) -> ComponentPath:
    """Regress y on the first 0, 1, 2, ... principal components of X, up to its rank.

    Step k has k components. Coefficients come back in the units of X.

    Parameters
    ----------
    X, y, intercept, weights, frequency_weights, categorical, convention, progress
        As for `lasso`.
    standardize : bool, optional
        Whether the components are those of the correlations (the default, except for "sklearn")
        or of the covariances.
    penalty_factor : array of shape (p,) or mapping, optional
        0 keeps a column in every model, and takes the components of what it leaves unexplained
        of the others. inf excludes it. Any other factor divides the column's variance.

    Returns
    -------
    ComponentPath

    Examples
    --------
    >>> path = pcr([[2, 0], [0, 1], [0, 0]], [6, 1, 0], intercept=False, standardize=False)
    >>> path.coef(1, mode="step")
    array([3., 0.])
    """
    problem = prepare(
        X, y, intercept=intercept, standardize=standardize, weights=weights,
        frequency_weights=frequency_weights, penalty_factor=penalty_factor,
        categorical=categorical, convention=convention, progress=progress,
    )  # fmt: skip
    return ComponentPath(DiscreteRecord.of_components(problem.setup, decompose(problem, progress)))
