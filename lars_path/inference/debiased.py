"""Intervals for every coefficient, from the lasso with its bias taken out.

With r_j what is left of column z_j once it is regressed on the others, and b a first estimate,

    estimate_j = b_j + r_j'(y - Z b) / r_j'z_j

is normal about the truth with deviation sigma |r_j| / r_j'z_j, but for a bias of at most
max_k |r_j'z_k| / |r_j| times the L1 error of b, on the scale of |r_j| / r_j'z_j. Least squares
makes that *bias factor* 0. Where rows are too few for it, a lasso of z_j keeps the factor small.
A *free* column has no penalty in any of these fits, so its coefficient causes no bias.
"""

from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from lars_path.inference.engine import DEPENDENT, dependence_error, lasso_coefs, refit, triangulate
from lars_path.inference.intervals import Intervals, Method, make_intervals
from lars_path.inference.noise import find_noise
from lars_path.inputs.arrays import slices
from lars_path.inputs.options import read_flag, read_jobs, read_level
from lars_path.models.least_squares import offered_columns
from lars_path.problems.conventions import ConventionName, find_convention
from lars_path.problems.prepare import prepare
from lars_path.problems.records import Problem
from lars_path.runtime.blas import product
from lars_path.runtime.jobs import Jobs
from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.homotopy import Rules
from lars_path.solvers.homotopy.many import Goal, share, solve_each

_BLOCK = 128  # Nodewise regressions at a time.
_UNDERSHOOT = 0.8  # Lambda is tried at this share of its limit, so that few need a second try.
_BIAS_SHARE = 0.5  # The largest bias factor, as a share of that of unrelated columns.
_FEW_LEVELS = 3  # The effects of so few levels are few, whichever of them is the baseline.
_MANY_LEVELS = 10  # Beyond so many, one unusual baseline is enough to spoil the intervals.
_MOST_FREE = 0.75  # The share of the rows of wide data that free levels may use up.


def debiased_lasso(
    X: Any,
    y: Any = None,
    *,
    level: float = 0.95,
    sigma2: float | None = None,
    offset: Any = None,
    intercept: bool = True,
    standardize: bool | None = None,
    weights: Any = None,
    frequency_weights: bool = False,
    penalty_factor: Any = None,
    positive: bool = False,
    categorical: Any = None,
    convention: ConventionName = "lars",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Intervals:
    """Give an interval and a p-value for every coefficient, also with more columns than rows.

    This is the method of Zhang and Zhang (2014) and of van de Geer, Buhlmann, Ritov and Dezeure
    (2014). It is approximate, and needs the true coefficients to be mostly zero. With at least two
    rows for each column the bias can be removed entirely, and the result is that of `ols`.

    Parameters
    ----------
    X, y, offset, intercept, weights, progress
        As for `lasso`.
    level, sigma2, frequency_weights
        As for `selective_inference`.
    penalty_factor : array of shape (p,) or mapping, optional
        inf excludes a column, and 0 adjusts for it without a penalty. Other values are all alike.
    categorical : sequence of names or positions, optional
        As for `lasso`. As in `ols`, the first level is the baseline of the others, and a level
        that earlier columns determine is left out and named. A column of four levels or more has
        no penalty, if the rows allow.
    positive : bool, default False
        Must be False.
    standardize, convention
        Accepted as everywhere. The result does not depend on them.
    n_jobs : int, optional
        As for `sparse_code`.

    Returns
    -------
    Intervals
        With a row for each column but the constant ones, the excluded ones and those levels.
        Its `summary` has Holm-adjusted p-values too.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((60, 100))
    >>> table = debiased_lasso(X, 2 * X[:, 7] + np.sin(np.arange(60))).summary()
    >>> np.flatnonzero(table["p_holm"] < 0.05)
    array([7])
    """
    level, jobs = read_level(level), read_jobs(n_jobs, progress)._replace(label="Debiased lasso")
    if read_flag(positive, "positive"):
        raise ValueError(
            "positive=True is not available in the debiased lasso, whose estimates must be free to "
            "fall below 0. Leave it out, or use lp.selective_inference."
        )
    if standardize is not None:
        read_flag(standardize, "standardize")
    find_convention(convention, for_ridge=False)
    problem, aliased = _prepare_as_for_ols(
        X, y, offset=offset, intercept=intercept, weights=weights,
        frequency_weights=frequency_weights, penalty_factor=penalty_factor, categorical=categorical,
        progress=progress,
    )  # fmt: skip
    columns, noise = np.flatnonzero(problem.design.squared_norms), find_noise(problem, sigma2)
    sigma, n = np.sqrt(noise.variance), problem.setup.n - problem.setup.spec.intercept
    meaning = (
        "its coefficient in the linear model with all the variables, "
        "assuming independent noise of equal variance, "
    )
    if n >= 2 * len(columns):
        _, inverse, estimates = refit(problem, columns)
        lam, deviations = 0.0, np.sqrt(inverse.diagonal())
        meaning += "Gaussian unless rows are many"
    else:
        lam = sigma * _universal_threshold(len(columns))
        estimates, deviations = _debias(problem, columns, lam, n, jobs)
        meaning += "few true effects and many rows"

    errors = sigma * deviations
    margins = -stdtrit(noise.df, (1 - level) / 2) * errors
    p_values = 2 * stdtr(noise.df, -np.abs(estimates) / errors)
    statistics = np.array([estimates, estimates - margins, estimates + margins, p_values])
    method = Method("Debiased lasso", meaning, level, lam, noise, holm(p_values), aliased)
    return make_intervals(method, problem, columns, statistics)


def holm(p_values: Floats) -> Floats:
    """Adjust p-values so that they bound the chance of any false rejection (Holm 1979)."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def _universal_threshold(p: int) -> float:
    """About the largest of p standard normal variables."""
    return float(np.sqrt(2 * np.log(max(p, 2))))


def _prepare_as_for_ols(X: Any, y: Any, **options: Any) -> tuple[Problem, list[str]]:
    """Exclude the baselines, and the levels that earlier columns determine, which are named.

    The effect of such a level passes to the columns that determine it. Then effects are not few,
    so those columns are made free.
    """
    design, _, setup = problem = prepare(X, y, **options)
    schema, n = setup.spec.schema, setup.n_observations
    if not schema.categories:
        return problem, []
    offered = offered_columns(problem)
    varies = offered & (design.squared_norms > 0)

    def levels_beyond(count: int) -> Mask:
        return varies & np.isin(
            schema.sources, [j for j, own in schema.categories if len(own) > count]
        )

    def if_rows_allow(levels: Mask) -> Mask:
        return levels & (varies.sum() < n or levels.sum() <= _MOST_FREE * n)

    if ((is_free := levels_beyond(_MANY_LEVELS)) & ~if_rows_allow(is_free)).any():
        raise ValueError(
            f"Columns of more than {_MANY_LEVELS} levels, such as that of "
            f"{schema.name(int(is_free.argmax()))}, have {is_free.sum():,} levels for {n:,} rows, "
            "which is too many to adjust for. Merge rare levels or exclude such columns. If most "
            "levels are like their baseline, pass indicators of them as numbers."
        )
    is_free |= if_rows_allow(levels_beyond(_FEW_LEVELS))
    is_level = is_free | if_rows_allow(levels_beyond(0))
    # Enough columns determine any other, so on wide data levels are tried only on each other.
    tried = np.flatnonzero(varies if varies.sum() < n else is_level)
    aliased = [j for j in triangulate(problem, tried)[1] if is_level[j]] if len(tried) else []
    offered[aliased] = False
    if aliased:
        kept = tried[offered[tried]]
        cross = design.correlate(design.columns(np.array(aliased)).T, kept)
        shares = product(cross, refit(problem, kept).inverse)
        is_free[kept] |= (np.abs(shares) > DEPENDENT).any(axis=0)
    options["penalty_factor"] = np.where(offered, setup.spec.penalty * ~is_free, np.inf)
    return prepare(X, y, **options), list(map(schema.name, aliased))


def _debias(
    problem: Problem, columns: Indices, lam: float, n: float, jobs: Jobs
) -> tuple[Floats, Floats]:
    """The estimates, and their deviations if the noise has unit variance."""
    design, loss, setup = problem
    penalty = np.sign(setup.spec.penalty)
    coef, n = lasso_coefs(loss, penalty, lam), max(n - np.count_nonzero(penalty[columns] == 0), 1)
    # Least squares on the lasso's variables leaves less bias to remove, as Zhang and Zhang find.
    active = np.flatnonzero(coef)
    coef[active] = refit(problem, active).coef
    residual = loss.residuals(coef[None, active], active)[0]

    bias_factor = min(_BIAS_SHARE * _universal_threshold(len(columns)) / np.sqrt(n), 0.5)
    with jobs.quiet_blas():
        on_gram = share(design, len(columns))

    def correct(block: Indices) -> Floats:
        scores = _scores(problem, block, bias_factor, n, on_gram)
        overlaps = np.einsum("ij,ji->i", scores, design.columns(block))
        return np.array([product(scores, residual), np.linalg.norm(scores, axis=1)]) / overlaps

    blocks = [columns[part] for part in slices(len(columns), _BLOCK)]
    corrections, deviations = np.hstack(list(jobs.map(correct, blocks, len(blocks), " blocks")))
    return coef[columns] + corrections, deviations


def _scores(
    problem: Problem, block: Indices, bias_factor: float, n: float, on_gram: bool
) -> Floats:
    """A multiple of each r_j, with its lambda lowered until lambda <= bias_factor |r_j|."""
    design, left, lengths = problem.design, np.arange(len(block)), np.ones(len(block))
    scores = np.empty((len(block), design.n_rows))
    penalty = np.sign(problem.setup.spec.penalty)
    goal = Goal(design, penalty, Rules(stop_lambda=_UNDERSHOOT * bias_factor))
    while len(left):
        # Dividing a response by its last |r_j| lets one lambda serve them all.
        responses = design.columns(block[left]).T / lengths[left, None]
        coefs = solve_each(goal, responses, block[left], on_gram)
        used = np.flatnonzero(coefs.any(axis=0))
        scores[left] = responses - design.fitted(coefs[:, used], used)
        shares = np.linalg.norm(scores[left], axis=1)
        lengths[left] *= shares
        if (lengths < DEPENDENT).any():
            raise dependence_error(problem, block[lengths < DEPENDENT][-1])
        # Enough columns explain anything, so no regression goes on once it has half the rows.
        left = left[(shares < _UNDERSHOOT) & (2 * ((coefs != 0) @ penalty) < n)]
    return scores
