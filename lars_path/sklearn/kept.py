"""The copy of its problem that an estimator keeps, so that it can trace its path later."""

from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from lars_path.data.dense import DenseDesign
from lars_path.data.design import Design, PlainDesign
from lars_path.data.problem import Problem
from lars_path.data.sparse import SparseDesign

_MOST_KEPT = 2**27  # Values of a dense X: 1 GiB.

# Many estimators may be fitted to one X, for several targets or alphas. They share one copy.
_in_use: WeakValueDictionary[Any, NDArray[Any]] = WeakValueDictionary()


def is_worth_keeping(design: Design) -> bool:
    """Whether X is in memory, and not so large that a lasting copy would be a burden."""
    is_small = design.n_rows * design.n_columns <= _MOST_KEPT
    return isinstance(design, SparseDesign) or (isinstance(design, DenseDesign) and is_small)


def own_copy(problem: Problem) -> Problem:
    """The problem, safe from later changes to the caller's X."""
    design = problem.design
    if isinstance(design, SparseDesign):  # Its matrix is a copy already.
        shared_sparse(design._matrix)
        return problem
    Z = _shared(design.columns(np.arange(design.n_columns)))
    sums = design.squared_norms, design.correlations
    return problem._replace(design=PlainDesign(Z, design.response, sums=sums))


def shared_sparse(matrix: Any) -> Any:
    """Let a copy of a sparse matrix give up its arrays for equal ones in use, and return it."""
    matrix.data, matrix.indices = _shared(matrix.data), _shared(matrix.indices)
    return matrix


def _shared(array: NDArray[Any]) -> NDArray[Any]:
    """An equal array that is in use already, or else this one."""
    key = array.dtype, array.shape, array.strides, array.flat[:: 1 + array.size // 64].tobytes()
    other = _in_use.setdefault(key, array)
    return other if other is array or np.array_equal(other, array) else array
