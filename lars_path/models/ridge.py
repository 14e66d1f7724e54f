"""Ridge regression."""

from typing import Any

import numpy as np

from lars_path.designs.base import PlainDesign
from lars_path.inputs.options import Limits, read_flag
from lars_path.models.least_squares import factor_of, noise_of
from lars_path.models.tracing import curved_net
from lars_path.paths.ridge import RidgePath, RidgeRecord
from lars_path.problems.conventions import ConventionName
from lars_path.problems.prepare import prepare
from lars_path.problems.records import Problem
from lars_path.runtime.progress import Progress
from lars_path.solvers.ridge import Spectrum
from lars_path.solvers.ridge_decomposition import from_factor, from_gram, from_kernel
from lars_path.solvers.ridge_leave_one_out import Observations
from lars_path.solvers.ridge_sparse import from_sparse_rows

_MOST_VALUES = 2**25  # Values of X that a path keeps unasked: 256 MiB.


def ridge(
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
    keep_rows: bool | None = None,
    progress: bool | None = None,
) -> Any:
    """Solve ridge regression for every lambda from 0 to inf at once.

    It minimises ``0.5 * sum(w * (y - b0 - Z b)^2) + 0.5 * lambda * sum(v * b^2)``, where Z is X
    centred, with columns of unit norm. At lambda = 0 that is least squares, and if many fits are
    equally good, the one of least penalty. Coefficients come back in the units of X.

    Parameters
    ----------
    X, y, family, offset, strata
        As for `lasso`. Another family than the Gaussian has no closed form: its path is solved
        for at each query, and has no leave-one-out.
    intercept, standardize, weights, frequency_weights, penalty_factor, categorical, progress
        As for `lasso`.
    positive : bool, default False
        Must be False, since the closed form allows no constraint.
    convention : {"lars", "mass", "glmnet", "sklearn"}, default "lars"
        The package whose standardisation and scale of lambda to use.
    keep_rows : bool, optional
        Whether the path keeps a standardised copy of the data, which leave-one-out needs.
        By default it does for a sparse X, and for a dense X of up to 2^25 values.

    Returns
    -------
    RidgePath

    Examples
    --------
    >>> path = ridge([[1, 0], [0, 1], [0, 0]], [3, 1, 0], intercept=False)
    >>> path.coef(1, mode="lambda")
    array([1.5, 0.5])
    """
    if read_flag(positive, "positive"):
        raise ValueError(
            "positive=True has no closed form in ridge regression. "
            "Use lp.elastic_net(X, y, l2=..., positive=True).coef(0, mode='lambda')."
        )
    problem = prepare(
        X, y, family=family, offset=offset, strata=strata, intercept=intercept,
        standardize=standardize, weights=weights, frequency_weights=frequency_weights,
        penalty_factor=penalty_factor, categorical=categorical, convention=convention,
        for_ridge=True, progress=progress,
    )  # fmt: skip
    return ridge_path(problem, keep_rows, progress)


def ridge_path(problem: Problem, keep_rows: bool | None, progress: bool | None) -> Any:
    """The ridge path of a prepared problem."""
    design, _, setup = problem
    if not setup.family.is_gaussian:
        if keep_rows is not None:
            raise ValueError(
                f"keep_rows= serves leave-one-out for squared error. A {setup.family.name} path "
                "always keeps its rows, to answer queries. Leave it out."
            )
        return curved_net("Ridge", problem, 0.0, setup.units.ridge, Limits(), progress)
    if keep_rows is None:
        is_cheap = design.n_rows * design.n_columns <= _MOST_VALUES or _is_wide(problem)
        keep_rows = design.has_observations and design.in_memory and (design.is_sparse or is_cheap)
    elif read_flag(keep_rows, "keep_rows") and not design.has_observations:
        raise ValueError("keep_rows=True needs the rows of X, and moments have none. Pass X and y.")
    rows = _observations(problem) if keep_rows else None
    if design.is_sparse and _is_wide(problem) and not design.is_small:
        with Progress(progress, "Decomposing", 1, " matrix") as bar:
            bar.update(0)
            rows = rows or _observations(problem)
            spectrum, rows = from_sparse_rows(rows, setup.spec.penalty, noise_of(problem))
    else:
        spectrum = decompose(problem, progress, rows)
    return RidgePath(RidgeRecord.of(setup, spectrum, rows if keep_rows else None))


def decompose(
    problem: Problem, progress: bool | None, rows: Observations | None = None
) -> Spectrum:
    """Find the singular directions by the fastest route that is accurate for these data."""
    spec = problem.setup.spec
    with Progress(progress, "Decomposing", 1, " matrix") as bar:
        bar.update(0)
        if _is_wide(problem):
            design, y, _, numbers = rows or _observations(problem)
            Z = design.columns()[numbers] if design.is_sparse else design.columns()
            spectrum = from_kernel(Z, y, spec.penalty, len(y) - spec.intercept)
        else:
            spectrum = from_gram(problem.loss, spec.penalty, noise_of(problem))
        return spectrum or from_factor(factor_of(problem), spec.penalty)


def _is_wide(problem: Problem) -> bool:
    design = problem.design
    return design.has_observations and design.n_columns >= problem.setup.n_observations


def _observations(problem: Problem) -> Observations:
    (design, loss, setup), roots = problem, problem.design.root_weights
    weighted = slice(None) if roots.all() else roots > 0
    ones = roots[weighted] if setup.spec.intercept else None
    if design.is_sparse:
        kept = design.detached()
    else:
        kept = PlainDesign(design.columns()[weighted], squared_norms=design.squared_norms)
    return Observations(kept, loss.response[weighted], ones, np.flatnonzero(roots))
