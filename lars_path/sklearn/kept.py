"""The copy of its problem that an estimator keeps, so that it can trace its path later."""

from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from lars_path.designs.base import Design
from lars_path.problems.records import Problem

_MOST_KEPT = 2**27  # Values of a dense X: 1 GiB.

# Many estimators may be fitted to one X, for several targets or alphas. They share one copy.
_in_use: WeakValueDictionary[Any, NDArray[Any]] = WeakValueDictionary()


def is_worth_keeping(design: Design) -> bool:
    """Whether X is in memory, and not so large that a lasting copy would be a burden."""
    is_small = design.n_rows * design.n_columns <= _MOST_KEPT
    return design.has_observations and design.in_memory and (design.is_sparse or is_small)


def own_copy(problem: Problem) -> Problem:
    """The problem, safe from later changes to the caller's X."""
    design: Any = problem.design.detached()
    design.matrix = (shared_sparse if design.is_sparse else _shared)(design.matrix)
    return problem._replace(design=design, loss=problem.loss.on(design))


def shared_sparse(matrix: Any) -> Any:
    """Let a copy of a sparse matrix give up its arrays for equal ones in use, and return it."""
    matrix.data, matrix.indices = _shared(matrix.data), _shared(matrix.indices)
    return matrix


def _shared(array: NDArray[Any]) -> NDArray[Any]:
    """An equal array that is in use already, or else this one."""
    key = array.dtype, array.shape, array.strides, array.flat[:: 1 + array.size // 64].tobytes()
    other = _in_use.setdefault(key, array)
    return other if other is array or np.array_equal(other, array) else array
