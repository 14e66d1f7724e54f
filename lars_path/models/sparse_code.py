"""Sparse coding: the lasso at one penalty, for many responses."""

from functools import partial
from typing import Any, Literal

import numpy as np
from scipy import sparse

from lars_path.inputs.arrays import slices
from lars_path.inputs.options import read_choice, read_jobs
from lars_path.paths.queries import read_query
from lars_path.problems.conventions import ConventionName
from lars_path.problems.responses import prepare_many
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats
from lars_path.solvers.homotopy.many import Goal, share, solve_each
from lars_path.solvers.homotopy.trace import Rules

_BLOCK = 2**17  # Coefficients found by one task: a few milliseconds' work, as a rule.
_SHORT = 128  # With no more rows or columns than this, paths are short.


def sparse_code(
    X: Any,
    Y: Any,
    s: float,
    mode: Literal["lambda", "norm"] = "lambda",
    *,
    intercept: bool = False,
    standardize: bool = False,
    weights: Any = None,
    penalty_factor: Any = None,
    positive: bool = False,
    categorical: Any = None,
    convention: ConventionName = "lars",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> sparse.csc_array:
    """Solve the lasso exactly, at one penalty, for every column of Y.

    For each column y it minimises ``0.5 * sum((y - X b)^2) + s * sum(|b|)``. The answer is that of
    ``lasso(X, y, ...).coef(s, mode)`` with the same options, but work on X is done only once.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n, p)
        The dictionary, with an atom in each column. It may be a memory map.
    Y : array, frame or sparse matrix of shape (n, targets)
        The responses, one in each column. It may be a memory map.
    s : float
        The penalty, or the bound on the norm.
    mode : {"lambda", "norm"}, default "lambda"
        "norm" minimises the sum of squares subject to ``sum(|b|) <= s``.
    intercept : bool, default False
        Whether to centre X and Y. The intercepts are then the means of ``Y - X @ codes``.
    standardize : bool, default False
        Whether to scale the columns of X before penalising.
    weights, penalty_factor, positive, categorical, convention, progress
        As for `lasso`.
    n_jobs : int, optional
        The number of threads, or -1 for one on each CPU. By default one, unless joblib is
        configured otherwise. The result does not depend on it.

    Returns
    -------
    scipy.sparse.csc_array of shape (p, targets)
        The coefficients of each response, in the units of X.

    Examples
    --------
    >>> sparse_code([[1, 0], [0, 1]], [[3, 0.5], [1, -4]], 2).toarray()
    array([[ 1.,  0.],
           [ 0., -2.]])
    """
    values, _, is_scalar = read_query(s, read_choice(mode, "mode", ("lambda", "norm")))
    if not is_scalar:
        raise TypeError(
            f"s has {len(values)} values. Pass one number, which serves every response."
        )
    jobs = read_jobs(n_jobs, progress)._replace(label="Sparse coding")
    (design, _, setup), responses = prepare_many(
        X, Y, intercept=intercept, standardize=standardize, weights=weights,
        penalty_factor=penalty_factor, positive=positive, categorical=categorical,
        convention=convention, progress=progress,
    )  # fmt: skip
    lam, bound = (values[0] * setup.units.l1, np.inf) if mode == "lambda" else (0.0, values[0])
    rules, count = Rules(positive=setup.spec.positive, stop_lambda=lam), responses.n_columns
    with jobs.quiet_blas():
        on_gram = share(design, count)
    size = _BLOCK // max(design.n_rows, design.n_columns)
    if min(design.n_rows, design.n_columns) > _SHORT:  # Even a few responses are worth sharing out.
        size = min(size, count // 16)
    blocks = list(slices(count, max(size, 8) if on_gram else 1))
    batches = (responses.columns(np.r_[block]).T for block in blocks)
    task = partial(_code, Goal(design, setup.spec.penalty, rules, bound), on_gram)

    parts, n_bytes = [], 0
    for part in jobs.map(task, batches, len(blocks), " blocks"):
        part.data *= setup.multiplier[part.indices]
        parts.append(part)
        n_bytes += part.data.nbytes + part.indices.nbytes
        require_memory(2 * n_bytes, "Joining the codes", "Code fewer columns of Y at a time.")
    return sparse.hstack(parts, format="csc")


def _code(goal: Goal, on_gram: bool, responses: Floats) -> sparse.csc_array:
    """The codes as columns, made sparse several times faster than SciPy would."""
    codes = solve_each(goal, responses, on_gram=on_gram)
    (count, p), places = codes.shape, np.flatnonzero(codes != 0)
    starts = places.searchsorted(p * np.arange(count + 1))
    return sparse.csc_array((codes.take(places), places % p, starts), shape=(p, count))
