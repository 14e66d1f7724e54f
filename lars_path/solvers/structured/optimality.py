"""The optimality conditions of the generalized lasso, measured without any of the solvers."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from lars_path.runtime.types import EPS, Floats
from lars_path.solvers.structured.faces import States

ROUNDING = 8 * EPS  # In a gradient, as a share of what it would be if nothing cancelled.


class Conditions:
    """b is optimal if ``D'u = gradient`` for a u within +-lambda, and on it where D b is not 0.

    The gradient is that of minus the loss. Any u that passes proves b optimal, wherever it
    came from, and none can pass for a b that is not. `find_dual` proposes one. On a line
    it does so by running sums, which amplify rounding.

    Violations of u are shares of the `largest` lambda. Those of D b are shares of what it would
    be, with `coef_size` in every coefficient, if nothing cancelled. `gradient_sizes` is the same
    for the gradient. The rounding in that is not counted: if y is close to the null space of D,
    it can exceed every lambda even when b is right to the last digit.
    """

    def __init__(
        self,
        penalty: sparse.csr_array,
        find_dual: Callable[[States, Floats, float], Floats],
        largest: float,
        coef_size: float,
        gradient_sizes: Floats,
        is_line: bool,
    ):
        self._penalty, self._transpose, self._find_dual = penalty, penalty.T.tocsr(), find_dual
        rows, columns = abs(penalty).sum(axis=1), abs(penalty).sum(axis=0)
        rows = np.where(rows > 0, rows, np.inf)
        columns = np.where(columns > 0, columns, columns.max() or 1.0)
        self._unit = largest or gradient_sizes.max() / columns.min() or 1.0
        self._row_units, self._column_units = rows * (coef_size or 1.0), columns * self._unit

        rounding = ROUNDING * gradient_sizes
        amplified = find_dual(np.zeros(len(rows), np.int8), rounding, largest) if is_line else 0.0
        self._dual_rounding = np.abs(amplified) + rounding.sum() / rows
        self._rounding = rounding + abs(self._transpose) @ self._dual_rounding

    def violation(self, coef: Floats, signs: States, gradient: Floats, lam: float) -> float:
        """The largest failure of a condition, for a b whose D b is said to have `signs`."""
        dual, changes = self._find_dual(signs, gradient, lam), self._penalty @ coef
        imbalance = np.abs(gradient - self._transpose @ dual)
        excess = np.where(signs == 0, np.abs(dual) - lam, np.abs(dual - lam * signs))
        misstated = np.where(signs == 0, np.abs(changes), -signs * changes)
        failures = (
            (imbalance - self._rounding) / self._column_units,
            (excess - self._dual_rounding) / self._unit,
            misstated / self._row_units,
        )
        return float(np.concatenate(failures).max(initial=0.0))
