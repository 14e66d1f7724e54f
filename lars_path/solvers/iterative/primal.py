"""The problem as it stands, with a variable for each column."""

from functools import partial

import numpy as np

from lars_path.designs.squared_error import SquaredError
from lars_path.inputs.arrays import slices
from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats
from lars_path.solvers.iterative.gradients import update_slopes
from lars_path.solvers.iterative.refine import Squares, refine
from lars_path.solvers.iterative.rough import rough_copy

_BLOCK = 2**16  # Values standardised at a time: few enough to stay in a core's own cache.


@np.errstate(all="ignore")  # What overflows ends as NaN, and is not accepted.
def solve_iteratively(loss: SquaredError, l1: float, l2: float, positive: bool) -> Floats | None:
    """The b that minimises ``0.5 |y - Z b|^2 + l1 |b|_1 + 0.5 l2 |b|^2``, to rounding level.

    Returns None if the columns are so near dependent that b is vague, or that a direct method
    would be quicker.
    """
    if not loss.total_squares:
        return np.zeros(loss.design.n_columns)
    to_unit = np.where(loss.design.squared_norms > 0, loss.design.squared_norms**-0.5, 0.0)
    squares = Squares(
        rough_copy(loss.design, to_unit),
        to_unit,
        np.sqrt(loss.total_squares),
        loss.correlations,
        partial(_correlations, loss),
        is_wide=loss.design.n_columns > loss.design.n_rows,
    )
    return refine(squares, l1, l2, positive)


def _correlations(loss: SquaredError, coefs: Floats) -> Floats:
    """Z'(y - Z b)."""
    if loss.design.is_materialised:
        return _correlations_of(loss.design.columns(), loss.response, coefs)
    if loss.design.is_by_rows:
        index, total = np.arange(len(coefs)), np.zeros(len(coefs))
        for rows in slices(loss.design.n_rows, max(4, _BLOCK // len(coefs))):
            total += _correlations_of(loss.design.tile(rows, index), loss.response[rows], coefs)
        return total
    active = np.flatnonzero(coefs)
    return loss.design.correlate(loss.residuals(coefs[None, active], active))[0]


def _correlations_of(Z: Floats, y: Floats, coefs: Floats) -> Floats:
    n, p = Z.shape
    if not Z.flags.c_contiguous:
        active = np.flatnonzero(coefs)
        used = active if 16 * len(active) < p else slice(None)  # Picking out costs more.
        return product(y - product(Z[:, used], coefs[used]), Z)
    # With rows for columns, the slopes are the residuals, and their fit is Z'r.
    rows, result = (Z.ravel(), p * np.arange(n + 1), np.empty((0, 2))), np.zeros(p)
    update_slopes(rows, None, np.arange(n), 1.0, coefs, y.copy(), np.ones(n), result)
    return result
