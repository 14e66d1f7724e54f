"""The lasso and least-angle regression."""

from typing import Any, Literal

from lars_path.inputs.options import read_choice, read_limits
from lars_path.models.tracing import curved_net, straight_net
from lars_path.paths.base import Path
from lars_path.paths.lars import LarsRecord
from lars_path.problems.conventions import ConventionName
from lars_path.problems.prepare import prepare
from lars_path.solvers.homotopy import METHODS

_TITLES = {
    "lasso": "Lasso",
    "lar": "Least-angle",
    "stagewise": "Forward stagewise",
    "stepwise": "Forward stepwise",
}


def lasso(
    X: Any,
    y: Any = None,
    *,
    family: Any = "gaussian",
    offset: Any = None,
    strata: Any = None,
    intercept: bool = True,
    standardize: bool | None = None,
    weights: Any = None,
    frequency_weights: bool = False,
    penalty_factor: Any = None,
    positive: bool = False,
    categorical: Any = None,
    convention: ConventionName = "lars",
    stop_ratio: float | None = None,
    max_steps: int | None = None,
    max_features: int | None = None,
    progress: bool | None = None,
) -> Path:
    """Find every knot of the lasso path.

    For each lambda it minimises ``0.5 * sum(w * (y - b0 - Z b)^2) + lambda * sum(v * |b|)``,
    where Z is X centred, with columns of unit norm. Coefficients come back in the units of X.

    Parameters
    ----------
    X : array or frame of shape (n, p)
        The predictors. Categorical columns of a frame are coded as indicators.
    y : array or series of shape (n,)
        The response: numbers, labels for a classifier, or for Cox the columns (time, event) or
        (start, stop, event).
    family : str or Loss, default "gaussian"
        "binomial", "multinomial", "poisson", "gamma", "cox", or a `Tweedie`, `Cox` or other
        `Loss`. Its negative log-likelihood takes the place of half the squared error, and the
        path is then curved between its knots.
    offset : array of shape (n,), optional
        A known part of the linear predictor, such as the log of an exposure.
    strata : array of shape (n,), optional
        For Cox, a label for each row. Each stratum has its own baseline hazard.
    intercept : bool, default True
        Whether to fit an unpenalised intercept.
    standardize : bool, optional
        Whether to scale the columns before penalising. By default, as the convention does: True,
        except for "sklearn".
    weights : array of shape (n,), optional
        The weights w. An integer weight equals that many copies of the row, and 0 drops it.
    frequency_weights : bool, default False
        Whether criteria count a row as that many observations. By default they count the rows
        that have weight, so the scale of the weights changes no choice, unless it changes the
        penalty: see `l1_ratio` in `elastic_net`.
    penalty_factor : array of shape (p,) or mapping, optional
        The factors v, by position or by name. 0 leaves a column unpenalised and inf excludes it.
    positive : bool, default False
        Keep every coefficient at 0 or above. The path then ends at non-negative least squares.
    categorical : sequence of names or positions, optional
        Text or numeric columns to treat as categories. "text" takes every column of text.
    convention : {"lars", "glmnet", "sklearn"}, default "lars"
        The package whose standardisation and scale of lambda to use.
    stop_ratio : float, optional
        End the path at this share of the largest lambda.
    max_steps : int, optional
        End the path after this many steps.
    max_features : int, optional
        End the path before more than this many coefficients are non-zero.
    progress : bool, optional
        Whether to show a progress bar. By default, only on long fits in a terminal or notebook.

    Returns
    -------
    Path

    Examples
    --------
    >>> path = lasso([[1, 0], [0, 1], [0, 0]], [3, 1, 0], intercept=False)
    >>> path.lambdas
    array([3., 1., 0.])
    >>> path.coef(2, mode="lambda")
    array([1., 0.])
    """
    limits = read_limits(stop_ratio, max_steps, max_features)
    problem = prepare(
        X, y, family=family, offset=offset, strata=strata, intercept=intercept,
        standardize=standardize, weights=weights, frequency_weights=frequency_weights,
        penalty_factor=penalty_factor, positive=positive, categorical=categorical,
        convention=convention, progress=progress,
    )  # fmt: skip
    if problem.setup.family.is_gaussian:
        return straight_net("Lasso", problem, limits, progress)
    return curved_net("Lasso", problem, problem.setup.units.l1, 0.0, limits, progress)


def lars(
    X: Any,
    y: Any = None,
    method: Literal["lasso", "lar", "stagewise", "stepwise"] = "lasso",
    *,
    intercept: bool = True,
    standardize: bool | None = None,
    weights: Any = None,
    frequency_weights: bool = False,
    penalty_factor: Any = None,
    positive: bool = False,
    categorical: Any = None,
    convention: ConventionName = "lars",
    stop_ratio: float | None = None,
    max_steps: int | None = None,
    max_features: int | None = None,
    progress: bool | None = None,
) -> Path[LarsRecord]:
    """Find every knot of one of the four paths of Efron, Hastie, Johnstone and Tibshirani (2004).

    Parameters
    ----------
    X, y
        As for `lasso`.
    method : {"lasso", "lar", "stagewise", "stepwise"}, default "lasso"
        "lar" never drops a variable. "lasso" drops one whose coefficient reaches zero.
        "stagewise" halts one whose coefficient would turn back. "stepwise" adds the variable
        most correlated with the residual and jumps to least squares.
    intercept, standardize, weights, frequency_weights, penalty_factor, categorical, convention
        As for `lasso`.
    positive : bool, default False
        As for `lasso`, and only with that method.
    stop_ratio, max_steps, max_features, progress
        As for `lasso`.

    Returns
    -------
    Path
    """
    read_choice(method, "method", METHODS)
    limits = read_limits(stop_ratio, max_steps, max_features)
    if positive and method != "lasso":
        raise ValueError(
            f"positive=True needs method='lasso', as {method!r} cannot drop a variable at zero. "
            "Use that method, or leave positive= out."
        )
    problem = prepare(
        X, y, intercept=intercept, standardize=standardize, weights=weights,
        frequency_weights=frequency_weights, penalty_factor=penalty_factor,
        positive=positive, categorical=categorical, convention=convention, progress=progress,
    )  # fmt: skip
    return straight_net(_TITLES[method], problem, limits, progress, method)
