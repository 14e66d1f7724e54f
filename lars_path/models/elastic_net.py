"""The elastic net."""

from typing import Any

from lars_path.inputs.options import Limits, read_flag, read_limits, read_number
from lars_path.models.ridge import ridge_path
from lars_path.models.tracing import curved_net, straight_net
from lars_path.paths.base import Path
from lars_path.problems.conventions import ConventionName
from lars_path.problems.prepare import prepare
from lars_path.problems.records import Problem


def elastic_net(
    X: Any,
    y: Any = None,
    *,
    l2: float | None = None,
    l1_ratio: float | None = None,
    rescale: bool = False,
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
    """Fit the elastic net of Zou and Hastie (2005), at a fixed `l2` or a fixed `l1_ratio`.

    It minimises ``0.5 * sum(w * (y - b0 - Z b)^2) + l1 * sum(v * |b|) + 0.5 * l2 * sum(v * b^2)``,
    where Z is X centred, with columns of unit norm. Coefficients come back in the units of X.

    Parameters
    ----------
    X, y, family, offset, strata
        As for `lasso`.
    l2 : float, optional
        The ridge penalty. Then lambda is l1, and the path is piecewise linear.
    l1_ratio : float, optional
        From 0 (ridge) to 1 (the lasso), as glmnet's alpha. Then ``l1 = lambda * l1_ratio`` and
        ``l2 = lambda * (1 - l1_ratio)``, in the convention's units. The path is curved, so each
        query is solved for, to rounding level. In the default convention l1 has the units of y and
        of the root of the total weight, and l2 has none, so the scale of either moves the mixture.
        With ``convention="glmnet"`` neither does.
    rescale : bool, default False
        With `l2`, multiply the coefficients by ``1 + l2``, as R's elasticnet does.
    intercept, standardize, weights, frequency_weights, penalty_factor, positive, categorical
        As for `lasso`.
    convention, stop_ratio, max_steps, max_features, progress
        As for `lasso`.

    Returns
    -------
    Path
        Its `df` is the trace of the hat matrix, but ``mode="df"`` counts non-zero coefficients.
        With `l1_ratio` its `lambdas` are a grid, except where the model is the lasso or ridge
        regression, whose own paths are returned.

    Examples
    --------
    >>> X, y = [[1, 0], [0, 1], [0, 0]], [3, 1, 0]
    >>> elastic_net(X, y, l2=1, intercept=False).coef(2, mode="lambda").round(10)
    array([0.5, 0. ])
    >>> elastic_net(X, y, l1_ratio=0.5, intercept=False).coef(4, mode="lambda").round(4)
    array([0.3333, 0.    ])
    """
    mixture = _read_mixture(l1_ratio, l2, read_flag(rescale, "rescale"))
    limits = read_limits(stop_ratio, max_steps, max_features)
    problem = prepare(
        X, y, family=family, offset=offset, strata=strata, intercept=intercept,
        standardize=standardize, weights=weights, frequency_weights=frequency_weights,
        penalty_factor=penalty_factor, positive=positive, categorical=categorical,
        convention=convention, progress=progress,
    )  # fmt: skip
    if l1_ratio is None:
        return _at_fixed_l2(problem, mixture, rescale, limits, progress)
    return at_fixed_ratio(problem, mixture, limits, progress)


def at_fixed_ratio(problem: Problem, ratio: float, limits: Limits, progress: bool | None) -> Path:
    """The path of a prepared problem on which `ratio` is the share of lambda that is l1."""
    if ratio == 1:
        return _at_fixed_l2(problem, 0.0, False, limits, progress)
    if ratio == 0:
        return _as_ridge(problem, limits, progress)
    title, units = f"Elastic net (l1_ratio {ratio:g})", problem.setup.units
    return curved_net(title, problem, ratio * units.l1, (1 - ratio) * units.l2, limits, progress)


def _read_mixture(l1_ratio: Any, l2: Any, rescale: bool) -> float:
    """Whichever of `l1_ratio` and `l2` was given."""
    if (l1_ratio is None) == (l2 is None):
        raise ValueError(
            f"elastic_net needs exactly one of l2= and l1_ratio=, but got l2={l2!r} and "
            f"l1_ratio={l1_ratio!r}. Pass l2= to hold the ridge penalty fixed, or l1_ratio= "
            "(glmnet's alpha) to move both penalties together."
        )
    if l1_ratio is None:
        return read_number(l2, "l2")
    if rescale:
        raise ValueError("rescale=True multiplies by 1 + l2, so it needs l2= and not l1_ratio=.")
    return read_number(l1_ratio, "l1_ratio", at_most=1.0)


def _at_fixed_l2(
    problem: Problem, l2: float, rescale: bool, limits: Limits, progress: bool | None
) -> Path:
    spec = problem.setup.spec
    is_plain = spec.family.is_gaussian and spec.convention.name == "lars"
    if rescale and not (is_plain and (spec.penalty == 1).all()):
        raise ValueError(
            "rescale=True undoes one shrinkage of 1 + l2, which holds only for squared error, "
            "convention='lars' and penalty factors of 1 or inf. Leave out rescale=, or those."
        )
    title, units = f"Elastic net (l2 {l2:g})" if l2 else "Lasso", problem.setup.units
    if not spec.family.is_gaussian:
        return curved_net(title, problem, units.l1, 0.0, limits, progress, l2 * units.l2)
    scale = 1 + l2 if rescale else 1.0
    return straight_net(title, problem, limits, progress, l2=l2 * units.l2, scale=scale)


def _as_ridge(problem: Problem, limits: Limits, progress: bool | None) -> Path:
    if problem.setup.spec.positive:
        raise ValueError(
            "positive=True needs l1_ratio above 0. For ridge regression with positive "
            "coefficients, use lp.elastic_net(X, y, l2=..., positive=True).coef(0, mode='lambda')."
        )
    if given := [name for name, limit in limits._asdict().items() if limit is not None]:
        raise ValueError(
            f"{given[0]}= cannot end the path for l1_ratio=0, which is ridge regression and is "
            "solved for every lambda at once. Leave it out."
        )
    # scikit-learn's ElasticNet and Ridge measure the same penalty in different units.
    units = problem.setup.units._replace(ridge=problem.setup.units.l2)
    return ridge_path(problem._replace(setup=problem.setup._replace(units=units)), None, progress)
