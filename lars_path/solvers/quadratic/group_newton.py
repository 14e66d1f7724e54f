"""Newton steps for the group lasso, where correlated groups make descent crawl.

On the non-zero groups the objective is smooth. With u_g = b_g / |b_g|, its Hessian is

    Z'Z + blockdiag(lambda weight_g (I - u_g u_g') / |b_g|).

Sweeps between the steps admit groups and turn the short ones, which Newton's method does badly.
"""

import numpy as np

from lars_path.linalg.factors import SMALLEST_PIVOT, cholesky, solve_factored
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import gram_of, product
from lars_path.runtime.types import Floats, Indices

_HALVINGS = 8


class GroupNewton:
    """Keeps the Gram matrix of `columns`, one to a row, and the last Hessian's factor."""

    def __init__(self, columns: Floats, penalty: GroupPenalty):
        self._columns, self._penalty = columns, penalty
        self._gram = gram_of(columns.T)
        self._factor: Floats | None = None
        self._factored = np.empty(0, dtype=np.intp)

    def improve(self, lam: float, coefs: Floats, residual: Floats, refactor: bool) -> bool:
        """Take one step in place, unless the Hessian is too near singular."""
        active = np.flatnonzero(self._penalty.norms(coefs))
        index, part = self._penalty.columns(active), self._penalty.subset(active)
        old = coefs[index]
        if len(index) and (refactor or not np.array_equal(index, self._factored)):
            self._factor = cholesky(self._hessian(lam, index, part, old), SMALLEST_PIVOT)
            self._factored = index
        if self._factor is None or not len(index):
            return False
        slopes = product(self._columns, residual)[index] - lam * part.gradient(old)
        step, move = solve_factored(self._factor, slopes), np.zeros_like(coefs)
        for halvings in range(_HALVINGS):
            new = old + step / 2**halvings
            new[part.spread(part.sums(new * old)) <= 0] = 0.0  # A group stops at zero.
            move[index] = new - old
            # The objective's rise, from terms that do not cancel however small the move is.
            fit = product(move, self._columns)
            growth = part.sums((new + old) * (new - old)) / (part.norms(new) + part.norms(old))
            if fit @ (fit / 2 - residual) + lam * part.weights @ growth <= 0:
                coefs[index] = new
                break
        return True

    def _hessian(self, lam: float, index: Indices, part: GroupPenalty, coefs: Floats) -> Floats:
        hessian, (i, j, values) = self._gram[np.ix_(index, index)], part.hessian(coefs)
        hessian[i, j] += lam * values
        return hessian
