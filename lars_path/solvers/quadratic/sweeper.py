"""Coordinate descent on one matrix: what `sweep_kernels` needs of it and of the penalty."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lars_path.designs.sparse import compressed
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.quadratic.sweep_kernels import (
    FIRST,
    FIRST_AXIS,
    IS_ONE_SIDED,
    SIZE,
    descend,
)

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
        What H has more on its diagonal, for groups of one column.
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
        self._penalty, self._l2 = penalty, np.zeros(len(penalty.sizes)) + l2
        self._layout, self._curvatures, self._axes = _lay_out(matrix, diagonal, penalty, is_gram)
        self._scales = np.sqrt(diagonal)

    def sweep(
        self, lambdas: ArrayLike, visits: Mask, coefs: Floats, correlations: Floats, most: int, *,
        reduction: float = 0.0, enough: float = 0.0, residuals: Floats | None = None,
    ) -> int:  # fmt: skip
        """Improve each row of `coefs` in place, on the groups that it `visits`. Count the sweeps.

        They end at the `most`, or once a move is `enough`, or that `reduction` of the first.
        `residuals` are kept up to date, for a caller who goes on from the same `correlations`.
        """
        penalty, memory = self._penalty, self._memory
        own = np.flatnonzero(visits.any(axis=0))
        index, lambdas = penalty.columns(own), np.reshape(lambdas, (-1, 1))
        groups = self._layout[own], self._curvatures[index], self._scales[index], self._axes
        limits = np.where(visits.take(own, axis=1), lambdas * penalty.weights[own], np.inf)
        terms = (
            limits,
            lambdas * penalty.ridge[own] + self._l2[own],
            (correlations + penalty.spread(self._l2) * coefs).take(index, axis=1),
        )
        residuals = np.zeros((len(coefs), self.height)) if residuals is None else residuals
        states = np.concatenate([coefs.take(index, axis=1), residuals], axis=1)
        width = states.shape[1]
        shapes = (memory, width), (memory, len(index)), (2, memory + 1, memory), (2, width)
        most = min(most, int(20 + _BATCH / (len(coefs) * self.n_values)))
        sweeps = descend(
            self._columns, self._places, groups, terms, states, most, reduction, float(enough),
            tuple(map(np.empty, shapes)),  # type: ignore[arg-type]
        )  # fmt: skip
        coefs[:, index], residuals[:] = states[:, : len(index)], states[:, len(index) :]
        return sweeps


def _lay_out(
    matrix: Floats, diagonal: Floats, penalty: GroupPenalty, is_gram: bool
) -> tuple[Indices, Floats, Floats]:
    """Where each group is, its curvatures along its principal axes, and all those axes in a row."""
    layout = np.zeros((len(penalty.sizes), 4), np.intp)
    layout[:, FIRST], layout[:, SIZE] = penalty.starts, penalty.sizes
    layout[:, IS_ONE_SIDED] = penalty.is_one_sided
    curvatures, axes = diagonal.copy(), np.empty(0)
    for size in [] if penalty.singletons else np.unique(penalty.sizes[penalty.sizes > 1]):
        members = np.flatnonzero(penalty.sizes == size)
        index = penalty.starts[members, None] + np.arange(size)
        if is_gram:
            blocks = matrix[index[:, :, None], index[:, None, :]]
        else:
            blocks = (columns := matrix[index]) @ columns.mT
        values, vectors = np.linalg.eigh(blocks)
        # They only steer the sweeps, so neither this floor nor their rounding reaches the solution.
        least = 1e-14 * diagonal[index].max(axis=1, keepdims=True)
        curvatures[index] = np.maximum(values, least)
        layout[members, FIRST_AXIS] = len(axes) + size**2 * np.arange(len(members))
        axes = np.append(axes, vectors.mT)
    return layout, curvatures, axes
