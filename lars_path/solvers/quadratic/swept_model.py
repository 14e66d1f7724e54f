"""The quadratic model of a loss on so many columns that a factor of its Hessian would be waste.

The Hessian is never formed. With A = sqrt(curvature) V for columns V, which need not be centred,
and with the free variables eliminated, it is ``A'A - U U'``, where U has a column for each of them.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats, Mask
from lars_path.solvers.quadratic.sweeper import Sweeper

_MOST_SWEEPS = 100
_NEARLY_IN = 0.95  # A zero group this near its limit is swept too, as it may enter on the way.


class SweptModel:
    """Does what a `FactoredModel` does, roughly, by coordinate descent on the columns.

    Parameters
    ----------
    columns : ndarray or CSC matrix
        Those of A, one to a row if they are dense.
    reduction, enough : float
        The moves that end the sweeps, as `Sweeper.sweep` takes them.
    l2 : ndarray
        The ridge term on each variable that does not move with lambda.
    free, coupling : ndarray
        For each free variable, a row with its column, scaled as those of A are, and its row of the
        true Hessian.

    Attributes
    ----------
    sweeps : int
        How many it has made.
    """

    def __init__(
        self, columns: Any, penalty: GroupPenalty, reduction: float, enough: float, l2: Floats,
        free: Floats, coupling: Floats,
    ):  # fmt: skip
        self._reduction, self.enough = reduction, enough
        is_dense, count = isinstance(columns, np.ndarray), len(l2) - len(free)
        values, vectors = np.linalg.eigh(product(free, free.T))
        is_curved = values > 1e-12 * values.max(initial=0.0)
        root = vectors[:, is_curved] / np.sqrt(values[is_curved])
        self._inverse, self._coupling = root @ root.T, coupling[:, :count]
        self._penalty = part = penalty.subset(np.arange(len(penalty.sizes) - len(free)))
        self._spans = _Spans(columns, part)
        squares = _squares(columns)
        self.scales = np.sqrt(np.append(squares + l2[:count], np.square(free).sum(axis=1)))
        if self._spans.bases:
            columns = np.ascontiguousarray(self._spans.narrow(columns.T).T)
            squares = _squares(columns)
        turned = product(free.T, root)
        low_rank = product(columns, turned) if is_dense else columns.T @ turned
        # A direction in which the loss is straight still needs a finite step.
        diagonal = np.maximum(squares - np.square(low_rank).sum(axis=1), 1e-10 * squares + 1e-300)
        self._sweeper = Sweeper(
            columns, diagonal, self._spans.penalty, low_rank=low_rank, l2=l2[part.starts]
        )
        self.is_stable, self.sweeps = np.zeros(len(penalty.sizes), bool), 0

    def eliminate(self, is_stable: Mask) -> bool:
        """No group is taken to be stable, so there is nothing to factor."""
        return True

    def minimise(self, lambdas: Floats, coefs: Floats, correlations: Floats) -> tuple[Floats, None]:
        """Sweep from each row of `coefs`."""
        penalty, count, spans = self._penalty, self._coupling.shape[1], self._spans
        free_step, old = product(correlations[:, count:], self._inverse), coefs[:, :count]
        reduced = correlations[:, :count] - product(free_step, self._coupling)
        is_near = penalty.dual_norms(reduced) >= _NEARLY_IN * np.outer(lambdas, penalty.weights)
        new = spans.narrow(old).copy()
        self.sweeps += self._sweeper.sweep(
            lambdas, is_near | (penalty.norms(old) > 0), new, spans.narrow(reduced), _MOST_SWEEPS,
            reduction=self._reduction, enough=self.enough,
        )  # fmt: skip
        new = spans.widen(new)
        follow = product(product(new - old, self._coupling.T), self._inverse)
        return np.hstack([new, coefs[:, count:] + free_step - follow]), None


class _Spans:
    """A group with more columns than A has rows stays in the rows' span, so a basis stands in."""

    def __init__(self, columns: Any, penalty: GroupPenalty):
        is_wide = penalty.sizes > (height := columns.shape[1])
        self.penalty = narrow = replace(penalty, sizes=np.minimum(penalty.sizes, height))
        self._as_given, self._as_narrowed = penalty.spread(~is_wide), narrow.spread(~is_wide)
        places = ((penalty.columns(g), narrow.columns(g)) for g in np.argwhere(is_wide))
        self.bases = [(old, new, np.linalg.qr(columns[old]).Q) for old, new in places]

    def narrow(self, rows: Floats) -> Floats:
        """From the columns to the bases, along the last axis."""
        if not self.bases:
            return rows
        result = np.empty((len(rows), len(self._as_narrowed)))
        result[:, self._as_narrowed] = rows[:, self._as_given]
        for old, new, basis in self.bases:
            result[:, new] = product(rows[:, old], basis)
        return result

    def widen(self, rows: Floats) -> Floats:
        """And back."""
        if not self.bases:
            return rows
        result = np.empty((len(rows), len(self._as_given)))
        result[:, self._as_given] = rows[:, self._as_narrowed]
        for old, new, basis in self.bases:
            result[:, old] = product(rows[:, new], basis.T)
        return result


def _squares(columns: Any) -> Floats:
    if isinstance(columns, np.ndarray):
        return np.einsum("ij,ij->i", columns, columns)
    return np.ravel(columns.power(2).sum(axis=0))
