"""The optimality conditions of the generalized lasso, measured without any of the solvers."""

import numpy as np
from scipy import sparse

from lars_path.runtime.types import Floats
from lars_path.solvers.structured.events import States


class Conditions:
    """b is optimal if ``D'u = gradient`` for a u within +-lambda, and on it where D b is not 0.

    The gradient is ``X'W(y - X b) - l2 b``. Any u that passes proves b optimal, wherever it
    came from, and none can pass for a b that is not.

    Violations of u are shares of the largest lambda or, if that is 0, of the u that a gradient
    of `gradient_size` calls for. Those of D b are shares of what it would be, with `coef_size`
    in every coefficient, if nothing cancelled.
    """

    def __init__(
        self, penalty: sparse.csr_array, largest: float, coef_size: float, gradient_size: float
    ):
        self._penalty, self._transpose = penalty, penalty.T.tocsr()
        rows, columns = abs(penalty).sum(axis=1), abs(penalty).sum(axis=0)
        columns = np.where(columns > 0, columns, columns.max() or 1.0)
        self._unit = largest or gradient_size / columns.min() or 1.0
        self._row_units = np.where(rows > 0, rows, 1.0) * (coef_size or 1.0)
        self._column_units = columns * self._unit

    def violation(
        self, coef: Floats, signs: States, gradient: Floats, dual: Floats, lam: float
    ) -> float:
        """The largest failure of a condition, for a b whose D b is said to have `signs`."""
        imbalance = np.abs(gradient - self._transpose @ dual) / self._column_units
        excess = np.where(signs == 0, np.abs(dual) - lam, np.abs(dual - lam * signs)) / self._unit
        changes = self._penalty @ coef / self._row_units
        misstated = np.where(signs == 0, np.abs(changes), -signs * changes)
        return float(np.concatenate([imbalance, excess, misstated]).max())
