"""Sparse coding: the lasso at one penalty, for many responses."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy import sparse

from lars_path.designs.base import Design
from lars_path.inputs.arrays import slices
from lars_path.inputs.options import read_choice, read_jobs
from lars_path.paths.queries import read_query
from lars_path.problems.conventions import ConventionName
from lars_path.problems.responses import prepare_many
from lars_path.runtime.compile import kernel
from lars_path.runtime.jobs import Jobs
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.homotopy.many import Goal, solve_many, solve_one
from lars_path.solvers.homotopy.trace import Rules

_BLOCK = 2**17  # Coefficients found by one task: a few milliseconds' work, as a rule.
_MOST_SHARED = 4096  # Columns of a shared Gram matrix, which then takes 134 MB.
_GRAM_COST = 100  # Columns whose inner products cost about as much as one path without them.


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
    level = _read_level(s, mode)
    jobs = read_jobs(n_jobs, progress)._replace(label="Sparse coding")
    (design, _, setup), responses = prepare_many(
        X, Y, intercept=intercept, standardize=standardize, weights=weights,
        penalty_factor=penalty_factor, positive=positive, categorical=categorical,
        convention=convention, progress=progress,
    )  # fmt: skip
    lam, bound = (level * setup.units.l1, np.inf) if mode == "lambda" else (0.0, level)
    goal = Goal(
        design, setup.spec.penalty, Rules(positive=setup.spec.positive, stop_lambda=lam), bound
    )

    parts, order, n_bytes = [], [], 0
    for targets, part in _code_all(goal, responses, jobs):
        part.data *= setup.multiplier[part.indices]
        parts.append(part)
        order.append(targets)
        n_bytes += part.data.nbytes + part.indices.nbytes
        require_memory(2 * n_bytes, "Joining the codes", "Code fewer columns of Y at a time.")
    codes, targets = sparse.hstack(parts, format="csc"), np.concatenate(order)
    return codes[:, np.argsort(targets)] if (np.diff(targets) < 0).any() else codes


def _read_level(s: Any, mode: str) -> float:
    values, _, is_scalar = read_query(s, read_choice(mode, "mode", ("lambda", "norm")))
    if not is_scalar:
        raise TypeError(
            f"s has {len(values)} values. Pass one number, which serves every response."
        )
    return float(values[0])


def _code_all(
    goal: Goal, responses: Design, jobs: Jobs
) -> Iterator[tuple[Indices, sparse.csc_array]]:
    """Yield some columns of Y and their codes: in blocks if possible, and then one by one."""
    design, count = goal.design, responses.n_columns
    targets, is_left = np.arange(count), np.ones(count, bool)
    # What the threads share is made before they start.
    if design.has_cheap_gram or design.n_columns <= min(_MOST_SHARED, _GRAM_COST * count):
        with jobs.quiet_blas():
            design.gram()
        size = max(8, _BLOCK // max(design.n_rows, design.n_columns))
        blocks = [targets[part] for part in slices(count, size)]
        batches = (responses.columns(block).T for block in blocks)
        results = jobs.map(partial(_code_block, goal), batches, len(blocks), " blocks")
        for block, (codes, is_finished) in zip(blocks, results, strict=True):
            is_left[block] = ~is_finished
            yield block[is_finished], codes
    else:
        design.screen(np.zeros((1, design.n_rows)))

    if is_left.any():
        singles = targets[is_left, None]
        columns = (responses.columns(single).ravel() for single in singles)
        results = jobs.map(partial(_code_one, goal), columns, len(singles), " responses")
        yield from zip(singles, results, strict=True)


def _code_block(goal: Goal, responses: Floats) -> tuple[sparse.csc_array, np.ndarray]:
    codes, is_finished = solve_many(goal, responses)
    return _as_columns(codes if is_finished.all() else codes[is_finished]), is_finished


def _code_one(goal: Goal, response: Floats) -> sparse.csc_array:
    return _as_columns(solve_one(goal, response)[None])


def _as_columns(codes: Floats) -> sparse.csc_array:
    """The transpose, made sparse many times faster than SciPy would, and without the GIL."""
    return sparse.csc_array(_compress_rows(codes), shape=codes.shape[::-1])


@kernel
def _compress_rows(codes: Floats) -> tuple[Floats, Indices, Indices]:
    """The non-zero values, their columns, and where each row starts among them."""
    count = 0
    for i in range(len(codes)):
        for j in range(codes.shape[1]):
            count += codes[i, j] != 0
    values, columns = np.empty(count + 1), np.empty(count + 1, np.intp)
    starts, k = np.zeros(len(codes) + 1, np.intp), np.uintp(0)
    for i in range(len(codes)):
        for j in range(codes.shape[1]):
            values[k], columns[k] = codes[i, j], j  # Overwriting a zero is cheaper than a branch.
            k += np.uintp(codes[i, j] != 0)
        starts[i + 1] = k
    return values[:count], columns[:count], starts
