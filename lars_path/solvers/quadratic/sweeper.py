"""Coordinate descent on one matrix: what `sweep_kernels` needs of it and of the penalty."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lars_path.designs.sparse import compressed
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.quadratic.sweep_kernels import descend_rows

_BATCH = 2e9  # Multiplications between chances to interrupt.


class Sweeper:
    """Minimises quadratics whose Hessian is ``H = A'A - U U'``, plus a penalty.

    Parameters
    ----------
    matrix : ndarray or CSC matrix
        The columns of A, one to a row if they are dense, or with `is_gram` H itself.
    diagonal : ndarray
        That of H.
    low_rank : ndarray, optional
        U.
    l2 : ndarray, optional
        A ridge term on each group that does not move with lambda.
    """

    def __init__(
        self, matrix: Any, diagonal: Floats, penalty: GroupPenalty, *, is_gram: bool = False,
        low_rank: Floats | None = None, l2: Floats | float = 0.0,
    ):  # fmt: skip
        low_rank = np.empty((len(diagonal), 0)) if low_rank is None else low_rank
        if is_dense := isinstance(matrix, np.ndarray):
            starts, places = matrix.shape[1] * np.arange(len(matrix) + 1), None
            values = matrix.ravel()
        else:
            starts, places, values = compressed(matrix)
        self._columns, self._places = (values, starts, low_rank, is_gram), places
        self.height, self.n_values = matrix.shape[is_dense] + low_rank.shape[1], 1 + len(values)
        self._memory = 20 if is_dense and not is_gram else 5  # Mixing must cost less than a sweep.
        terms = np.empty((len(penalty.sizes), 4))
        for k, term in enumerate([penalty.weights, penalty.ridge, l2, penalty.is_one_sided]):
            terms[:, k] = term
        layout, curvatures, axes = _lay_out(matrix, diagonal, penalty, is_gram)
        self._groups = layout, terms, np.array([curvatures, np.sqrt(diagonal)]), axes

    def sweep(
        self, lambdas: ArrayLike, visits: Mask, coefs: Floats, correlations: Floats, most: int, *,
        reduction: float = 0.0, enough: float = 0.0, residuals: Floats | None = None,
    ) -> int:  # fmt: skip
        """Improve each row of `coefs` in place, on the groups that it `visits`. Count the sweeps.

        They end at the `most`, or once a move is `enough`, or that `reduction` of the first.
        `residuals` are kept up to date, for a caller who goes on from the same `correlations`.
        """
        residuals = np.zeros((len(coefs), self.height)) if residuals is None else residuals
        most = min(most, int(20 + _BATCH / (len(coefs) * self.n_values)))
        return descend_rows(
            self._columns, self._places, self._groups, np.array(lambdas, float), visits, coefs,
            correlations, residuals, (most, reduction, float(enough)), self._memory,
        )  # fmt: skip


def _lay_out(
    matrix: Floats, diagonal: Floats, penalty: GroupPenalty, is_gram: bool
) -> tuple[Indices, Floats, Floats]:
    """Where each group is, its curvatures along its principal axes, and all those axes in a row."""
    layout = np.zeros((len(penalty.sizes), 4), np.intp)
    layout[:, 0], layout[:, 1] = penalty.starts, penalty.sizes
    curvatures, axes = diagonal.copy(), np.empty(0)
    for size in [] if penalty.singletons else np.unique(penalty.sizes[penalty.sizes > 1]):
        members = np.flatnonzero(penalty.sizes == size)
        index = penalty.starts[members, None] + np.arange(size)
        values, vectors = _principal_axes(matrix, index, is_gram)
        # They only steer the sweeps, so neither this floor nor their rounding reaches the solution.
        least = 1e-14 * diagonal[index].max(axis=1, keepdims=True)
        curvatures[index[:, : values.shape[1]]] = np.maximum(values, least)
        ends = len(axes) + vectors[0].size * np.arange(len(members) + 1)
        layout[members, 2], layout[members, 3] = ends[:-1], ends[1:]
        axes = np.append(axes, vectors.mT)
    return layout, curvatures, axes


def _principal_axes(matrix: Floats, index: Indices, is_gram: bool) -> tuple[Floats, Floats]:
    """The eigenvalues and eigenvectors of the block of H, or of A'A, for each row of `index`."""
    if is_gram:
        return np.linalg.eigh(matrix[index[:, :, None], index[:, None, :]])
    if (columns := matrix[index]).shape[1] <= columns.shape[2]:
        return np.linalg.eigh(columns @ columns.mT)
    vectors, roots, _ = np.linalg.svd(columns, full_matrices=False)  # No more axes than rows.
    return roots**2, vectors
