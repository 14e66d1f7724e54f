"""The optimality conditions of the generalized lasso, measured without any of the solvers."""

import numpy as np
from scipy import sparse

from lars_path.runtime.types import EPS, Floats


class Conditions:
    """b is optimal if some u has ``D'u = gradient``, ``|u| <= lambda`` and ``u'D b = lambda |D b|``.

    The gradient is ``X'W(y - X b) - l2 b``. Any u that passes proves b optimal, wherever it
    came from, and no u can pass for a b that is not.
    """

    def __init__(self, penalty: sparse.csr_array):
        self._penalty, self._transpose = penalty, penalty.T.tocsr()
        sizes = abs(penalty)
        self._row_sizes, columns = sizes.sum(axis=1), sizes.sum(axis=0)
        self._column_sizes = np.where(columns > 0, columns, columns.max() or 1.0)

    def violation(self, coef: Floats, gradient: Floats, dual: Floats, lam: float) -> float:
        """The largest failure of a condition, in the units of lambda."""
        imbalance = np.abs(gradient - self._transpose @ dual) / self._column_sizes
        changes = self._penalty @ coef
        moving = np.abs(changes) > 64 * EPS * np.abs(coef).max() * self._row_sizes
        excess = np.where(moving, np.abs(dual - lam * np.sign(changes)), np.abs(dual) - lam)
        return float(np.append(imbalance, excess).max())
