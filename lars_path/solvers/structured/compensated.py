"""D b as if in twice the working precision (Ogita, Rump and Oishi 2005).

Rows of D can cancel large coefficients exactly, and so constrain small ones. Plain sums would
bury those in rounding.
"""

import numpy as np
from scipy import sparse

from lars_path.runtime.compile import kernel, step
from lars_path.runtime.types import Floats


def compensated_product(matrix: sparse.csr_array, vector: Floats) -> Floats:
    """Return ``matrix @ vector``, accurately even where its terms cancel."""
    out = np.empty(matrix.shape[0])
    _multiply(matrix.indptr, matrix.indices, matrix.data, vector, out)
    return out


@kernel
def _multiply(
    starts: np.ndarray, columns: np.ndarray, entries: Floats, vector: Floats, out: Floats
) -> None:
    for row in range(len(out)):
        total = lost = 0.0
        for k in range(starts[row], starts[row + 1]):
            term, lost_in_term = _two_product(entries[k], vector[columns[k]])
            before, total = total, total + term
            kept = total - before
            lost += (before - (total - kept)) + (term - kept) + lost_in_term
        out[row] = total + lost


@step
def _two_product(a: float, b: float) -> tuple[float, float]:
    """The rounded product, and exactly what rounding lost (Dekker 1971)."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return a * b, ((a_high * b_high - a * b) + a_high * b_low + a_low * b_high) + a_low * b_low


@step
def _halves(value: float) -> tuple[float, float]:
    """Two numbers of 26 bits each, whose sum is `value`."""
    stretched = (2.0**27 + 1) * value
    high = stretched - (stretched - value)
    return high, value - high
