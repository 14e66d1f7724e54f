"""The quadratic model of a loss on so many columns that a factor of its Hessian would be waste.

The Hessian is never formed. With A = sqrt(curvature) V for columns V, which need not be centred,
and with the free variables eliminated, it is ``A'A - U U'``, where U has a column for each of them.
"""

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
        self._limits: dict[str, Any] = {"reduction": reduction, "enough": enough}
        is_dense, count = isinstance(columns, np.ndarray), len(l2) - len(free)
        values, vectors = np.linalg.eigh(product(free, free.T))
        is_curved = values > 1e-12 * values.max(initial=0.0)
        root = vectors[:, is_curved] / np.sqrt(values[is_curved])
        self._inverse, self._coupling, self._l2 = root @ root.T, coupling[:, :count], l2[:count]
        if is_dense:
            low_rank = product(columns, product(free.T, root))
            squares = np.einsum("ij,ij->i", columns, columns)
        else:
            low_rank = columns.T @ product(free.T, root)
            squares = np.ravel(columns.power(2).sum(axis=0))
        # A direction in which the loss is straight still needs a finite step.
        diagonal = np.maximum(squares - np.square(low_rank).sum(axis=1), 1e-10 * squares + 1e-300)
        self._penalty = part = penalty.subset(np.arange(len(penalty.sizes) - len(free)))
        self._sweeper = Sweeper(columns, diagonal, part, low_rank=low_rank, l2=l2[part.starts])
        self.scales = np.sqrt(np.append(diagonal + self._l2, np.square(free).sum(axis=1)))
        self.is_stable, self.sweeps = np.zeros(len(penalty.sizes), bool), 0

    def eliminate(self, is_stable: Mask) -> bool:
        """No group is taken to be stable, so there is nothing to factor."""
        return True

    def minimise(self, lambdas: Floats, coefs: Floats, correlations: Floats) -> tuple[Floats, None]:
        """Sweep from each row of `coefs`."""
        penalty, count = self._penalty, len(self._l2)
        free_step = product(correlations[:, count:], self._inverse)
        old, new = coefs[:, :count], coefs[:, :count].copy()
        reduced = correlations[:, :count] - product(free_step, self._coupling)
        is_near = penalty.dual_norms(reduced) >= _NEARLY_IN * np.outer(lambdas, penalty.weights)
        visits = is_near | (penalty.norms(old) > 0)
        self.sweeps += self._sweeper.sweep(
            lambdas, visits, new, reduced, _MOST_SWEEPS, **self._limits
        )
        follow = product(product(new - old, self._coupling.T), self._inverse)
        return np.hstack([new, coefs[:, count:] + free_step - follow]), None
