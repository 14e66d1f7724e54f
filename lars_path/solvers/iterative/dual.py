"""Ridge regression on a wide sparse X, with a variable for each row.

b = Z'a, where (ZZ' + l2 I) a = y. Rows are fewer and longer than columns, so each pass is quicker,
and sweeps over them converge where sweeps over the columns would leave the span of the rows.

With V = sqrt(w) X, the intercept's unit column r and m = V'r, Z is V - r m'. So for any s,

    ZZ' + s r r' = VV' - g r' - r g',    where g = V m - (m'm + s) r / 2.

As y and a are orthogonal to r, s does not change a. It lifts the eigenvalue of r among the others.
"""

from typing import Any

import numpy as np

from lars_path.designs.sparse import Compressed, compressed, rescaled
from lars_path.designs.standardise import Rows
from lars_path.inputs.arrays import LARGEST, SMALLEST
from lars_path.runtime.compile import kernel, summing_step
from lars_path.runtime.types import Floats
from lars_path.solvers.iterative.refine import Squares, refine
from lars_path.solvers.iterative.rough import RoughCopy


@np.errstate(all="ignore")  # What is not finite fails a test, and is not accepted.
def solve_dual(
    transposed: Any, rows: Rows, intercept: bool, l2: float
) -> tuple[Floats, float] | None:
    """The coefficients and the intercept, for an X whose transpose is from `by_columns`.

    Returns None where `solve_iteratively` would, and if centring would cancel most of X.
    """
    (p, n), roots = transposed.shape, rows.root_weights
    r = roots * (intercept / np.sqrt(rows.total_weight))
    means = transposed @ (roots * r)
    along_means, squares = _products(compressed(transposed), roots, means)
    total, centred_away = squares.sum(), np.einsum("j,j", means, means)
    if not (SMALLEST <= np.sqrt(total) <= LARGEST and 2 * centred_away < total):
        return None
    g = along_means - (centred_away + total / n) * r / 2
    diagonal = squares - 2 * g * r
    to_unit = np.where(diagonal > 0, diagonal**-0.5, 0.0)
    starts, places, values = compressed(rescaled(transposed, np.ones(p), roots * to_unit))
    centring = np.column_stack([g * to_unit, r * to_unit])

    coefs = np.zeros(p)

    def residuals(a: Floats) -> Floats:
        """Return y - (ZZ' + s r r') a. On the way it sets `coefs` to Z'a."""
        uncentred, along_r, along_g = transposed @ (roots * a), (r * a).sum(), (g * a).sum()
        coefs[:] = uncentred - means * along_r
        fitted = _products(compressed(transposed), roots, uncentred)[0]
        return rows.response - (fitted - g * along_r - r * along_g)

    rough = RoughCopy((values, starts, centring), places, p)
    size = np.sqrt(rows.total_squares / diagonal.max())
    loss = Squares(rough, to_unit, size, rows.response, residuals, is_wide=False)
    if refine(loss, 0.0, l2, positive=False) is None:
        return None
    return coefs, rows.mean - float(np.einsum("j,j", means, coefs) / np.sqrt(rows.total_weight))


@kernel
def _products(rows: Compressed, roots: Floats, vector: Floats) -> tuple[Floats, Floats]:
    """The product of each row of V with `vector`, and with itself."""
    products, squares = np.empty(len(roots)), np.empty(len(roots))
    for i, root in enumerate(roots):
        product, square = _row_products(rows, i, vector)
        products[i], squares[i] = root * product, root * root * square
    return products, squares


@summing_step
def _row_products(rows: Compressed, i: int, vector: Floats) -> tuple[float, float]:
    (starts, places, values), product, square = rows, 0.0, 0.0
    for entry in range(starts[i], starts[i + 1]):
        product += values[entry] * vector[places[entry]]
        square += values[entry] * values[entry]
    return product, square
