"""The optimality conditions of the generalized lasso, measured without any of the solvers."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from lars_path.runtime.types import EPS, Floats
from lars_path.solvers.structured.faces import Faces, States
from lars_path.solvers.structured.knots import StoredSolutions
from lars_path.solvers.structured.line import LineFaces

ROUNDING = 8 * EPS  # In a gradient, as a share of what it would be if nothing cancelled.


# b, the signs that D b is said to have, minus the gradient of the loss, and lambda.
type Claim = tuple[Floats, States, Floats, float]


def worst_violation(
    penalty: sparse.csr_array, witness: Faces | StoredSolutions, claims: Iterable[Claim],
    largest: float, coef_size: float, gradient_sizes: Floats,
) -> float:  # fmt: skip
    """B is optimal if ``D'u = gradient`` for a u within +-lambda, and on it where D b is not 0.

    Any u that passes proves b optimal, wherever it came from, and none can pass for a b that is
    not. The `witness` proposes one. On a line it does so by running sums, which amplify rounding.

    Violations of u are shares of the `largest` lambda. Those of D b are shares of what it would
    be, with `coef_size` in every coefficient, if nothing cancelled. `gradient_sizes` is the same
    for the gradient. The rounding in that is not counted: if y is close to the null space of D,
    it can exceed every lambda even when b is right to the last digit.
    """
    transpose, rows, columns = penalty.T.tocsr(), abs(penalty).sum(axis=1), abs(penalty).sum(axis=0)
    rows = np.where(rows > 0, rows, np.inf)
    columns = np.where(columns > 0, columns, columns.max() or 1.0)
    unit = largest or gradient_sizes.max() / columns.min() or 1.0
    rounding = ROUNDING * gradient_sizes
    dual_rounding = rounding.sum() / rows
    if isinstance(witness, LineFaces):
        dual_rounding += np.abs(witness.dual(np.zeros(len(rows), np.int8), rounding, largest))
    rounding += abs(transpose) @ dual_rounding

    worst = 0.0
    for coef, signs, gradient, lam in claims:
        dual, jumps = witness.dual(signs, gradient, lam), penalty @ coef
        imbalance = np.abs(gradient - transpose @ dual)
        excess = np.where(signs == 0, np.abs(dual) - lam, np.abs(dual - lam * signs))
        misstated = np.where(signs == 0, np.abs(jumps), -signs * jumps)
        failures = (
            (imbalance - rounding) / (columns * unit),
            (excess - dual_rounding) / unit,
            misstated / (rows * (coef_size or 1.0)),
        )
        worst = np.concatenate(failures).max(initial=worst)
    return float(worst)
