"""The quadratic model of a loss on thousands of sparse columns, where a factor would be waste.

The Hessian is never formed. With A = sqrt(curvature) V for the uncentred columns V, and with the
free variables eliminated, it is ``A'A - U U'``, where U has a column for each free variable.
Coordinate descent keeps A d and U'd for its step d, so that a variable costs only its non-zeros.
"""

from typing import Any

import numpy as np

from lars_path.designs.sparse import Compressed, compressed
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import product
from lars_path.runtime.compile import fused_step, summing_kernel
from lars_path.runtime.types import Floats, Mask
from lars_path.solvers.quadratic.descent_kernels import soft_threshold

_REDUCTION = 0.1  # Of the step, over the sweeps of one call.
_MOST_SWEEPS = 500


class SparseModel:
    """A `LocalModel` for groups of one column, which gives approximate minimisers.

    The first call settles the number of sweeps. Later steps are then one and the same map, which
    Anderson mixing can accelerate.

    Parameters
    ----------
    columns : CSC matrix
        A.
    free : ndarray
        The free variables' columns, scaled as those of A are, one to a row.
    coupling : ndarray
        The rows of the true Hessian that belong to the free variables.
    extra : ndarray
        What to add to the diagonal.
    """

    def __init__(
        self, columns: Any, free: Floats, coupling: Floats, extra: Floats, penalty: GroupPenalty
    ):
        count = columns.shape[1]
        values, vectors = np.linalg.eigh(product(free, free.T))
        is_curved = values > 1e-12 * values.max(initial=0.0)
        root = vectors[:, is_curved] / np.sqrt(values[is_curved])
        self._inverse, self._coupling = root @ root.T, coupling[:, :count]
        self._columns, self._low_rank = columns, columns.T @ product(free.T, root)
        squares = np.ravel(columns.power(2).sum(axis=0))
        diagonal = np.maximum(squares - np.square(self._low_rank).sum(axis=1), 1e-10 * squares)
        self._extra, self._diagonal = extra[:count].copy(), diagonal + extra[:count]
        self._penalty, self._sweeps = penalty, 0
        self.scales = np.sqrt(np.append(self._diagonal, np.square(free).sum(axis=1)))
        self.is_stable = np.zeros(len(self.scales), bool)

    def eliminate(self, is_stable: Mask) -> bool:
        """No group is taken to be stable, so there is nothing to factor."""
        return True

    def minimise(self, lambdas: Floats, coefs: Floats, correlations: Floats) -> tuple[Floats, None]:
        """Sweep from each row of `coefs`."""
        penalty, count = self._penalty, len(self._diagonal)
        free_step = product(correlations[:, count:], self._inverse)
        reduced = correlations[:, :count] - product(free_step, self._coupling)
        old, new = coefs[:, :count].T.copy(), coefs[:, :count].T.copy()
        room = np.zeros((self._low_rank.shape[1] + self._columns.shape[0] + 1, len(lambdas)))
        sweeps = _descend(
            (compressed(self._columns), self._low_rank, self._diagonal, self._extra),
            (penalty.weights, penalty.ridge, penalty.positive), lambdas.copy(), reduced.T.copy(),
            old, new, room, *((self._sweeps, 0.0) if self._sweeps else (_MOST_SWEEPS, _REDUCTION)),
        )  # fmt: skip
        self._sweeps = self._sweeps or max(sweeps, 4)
        follow = product(product((new - old).T, self._coupling.T), self._inverse)
        return np.hstack([new.T, coefs[:, count:] + free_step - follow]), None


Quadratic = tuple[Compressed, Floats, Floats, Floats]  # A, U, the diagonal, and what it has extra.


@summing_kernel
def _descend(
    quadratic: Quadratic, terms: tuple[Floats, Floats, bool], lambdas: Floats,
    correlations: Floats, old: Floats, new: Floats, room: Floats, most_sweeps: int,
    reduction: float,
) -> int:  # fmt: skip
    """Minimise over each variable in turn. The lambdas lie side by side, along the last axis."""
    (columns, low_rank, diagonal, extra), (weights, ridge, positive) = quadratic, terms
    along, fit, work = room[: low_rank.shape[1]], room[low_rank.shape[1] : -1], room[-1]
    second_move = 0.0
    for sweep in range(most_sweeps):
        move = 0.0
        for j in range(len(diagonal)):
            if sweep % 8 and _is_zero(new[j]):
                continue
            _multiply(columns, low_rank, j, fit, along, work)
            for k, lam in enumerate(lambdas):
                b = new[j, k]
                c = correlations[j, k] - work[k] + diagonal[j] * b - extra[j] * (b - old[j, k])
                new[j, k] = soft_threshold(c, lam * weights[j], positive)
                new[j, k] /= diagonal[j] + lam * ridge[j]
                work[k] = new[j, k] - b
                move += diagonal[j] * work[k] ** 2
            if not _is_zero(work):
                _add(columns, low_rank, j, work, fit, along)
        second_move = move if sweep == 1 else second_move
        if sweep and move <= reduction**2 * second_move:
            break
    return sweep + 1


@fused_step
def _is_zero(values: Floats) -> bool:
    found = False
    for k in range(len(values)):
        found |= values[k] != 0
    return not found


@fused_step
def _multiply(
    columns: Compressed, low_rank: Floats, j: int, fit: Floats, along: Floats, out: Floats
) -> None:
    """Put entry j of the Hessian times each step in `out`."""
    starts, places, values = columns
    for k in range(len(out)):
        out[k] = 0.0
    for entry in range(starts[j], starts[j + 1]):
        i, value = places[entry], values[entry]
        for k in range(len(out)):
            out[k] += value * fit[i, k]
    for f in range(len(along)):
        for k in range(len(out)):
            out[k] -= low_rank[j, f] * along[f, k]


@fused_step
def _add(
    columns: Compressed, low_rank: Floats, j: int, changes: Floats, fit: Floats, along: Floats
) -> None:
    starts, places, values = columns
    for entry in range(starts[j], starts[j + 1]):
        i, value = places[entry], values[entry]
        for k in range(len(changes)):
            fit[i, k] += value * changes[k]
    for f in range(len(along)):
        for k in range(len(changes)):
            along[f, k] += low_rank[j, f] * changes[k]
