"""Matrix products on SciPy's BLAS.

NumPy and SciPy each ship their own BLAS, and the idle threads of one slow the other down.
LAPACK comes from SciPy, so hot loops take their products from here and not from `@`.
"""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

from lars_path.runtime.compile import lean_kernel, summing_kernel
from lars_path.runtime.types import Floats

# Up to so many columns and rows, BLAS spends longer on packing them than on multiplying.
_FEW, _SHORT = 16, 8192
# OpenBLAS's threaded syrk overruns a fixed buffer, and kills the process, from an order of 15,000
# to 23,000, depending on the processor. Larger orders than this one are cut into panels.
MAX_SYRK_ORDER = 8192


def product(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """Return ``left @ right`` in C order, for float32 or float64 matrices or one vector."""
    if left.size == 0 or right.size == 0:
        return np.zeros(left.shape[:-1] + right.shape[1:], dtype=left.dtype)
    if left.ndim == right.ndim == 2 and len(left) == 1:
        return product(left[0], right)[None]  # BLAS is much slower with a matrix of one row.
    if left.ndim == right.ndim == 2 and right.shape[1] == 1:
        return product(left, right[:, 0])[:, None]
    single = left.dtype == right.dtype == np.float32
    if left.ndim == 1:
        left, right = right.T, left
    if right.ndim == 1:
        matrix, transposed = _column_major(left)
        return (blas.sgemv if single else blas.dgemv)(1.0, matrix, right, trans=transposed)
    # BLAS writes column-major results, so ask for the transpose of the product.
    (a, trans_a), (b, trans_b) = _column_major(right.T), _column_major(left.T)
    return (blas.sgemm if single else blas.dgemm)(1.0, a, b, trans_a=trans_a, trans_b=trans_b).T


def add_gram(total: NDArray[Any], rows: NDArray[Any], factor: float = 1.0) -> None:
    """Add ``factor * rows.T @ rows`` to the upper triangle of the C-ordered `total`.

    The products are taken in the precision of `total`, which is float32 or float64.
    """
    if len(total) > MAX_SYRK_ORDER:
        _add_gram_in_panels(total, rows, factor)
    elif rows.size:
        matrix, transposed = _column_major(rows.T)
        syrk = blas.ssyrk if total.itemsize == 4 else blas.dsyrk
        syrk(factor, matrix, 1.0, total.T, transposed, 1, 1)


def _add_gram_in_panels(total: NDArray[Any], rows: NDArray[Any], factor: float) -> None:
    """SciPy copies whatever is not contiguous, so the rows are cut too, to keep copies small."""
    size = MAX_SYRK_ORDER // 4
    panels = [slice(start, start + size) for start in range(0, len(total), size)]
    for start in range(0, len(rows), size):
        band = rows[start : start + size].astype(total.dtype, copy=False)
        for i, j in combinations_with_replacement(panels, 2):
            if i == j:
                block = total[i, i].copy()
                add_gram(block, band[:, i], factor)
                total[i, i] = block
            else:
                total[i, j] += factor * product(band[:, i].T, band[:, j])


def gram_of(rows: NDArray[Any]) -> NDArray[Any]:
    """Return ``rows.T @ rows``: in float32 if `rows` is, and otherwise in float64."""
    height, width = rows.shape
    gram = np.zeros((width, width), np.float32 if rows.dtype.char == "f" else np.float64)
    if width <= _FEW and height <= _SHORT and rows.flags.f_contiguous:
        _fill_small_gram(rows.T, gram)
    else:
        add_gram(gram, rows)
        mirror(gram)
    return gram


@summing_kernel
def _fill_small_gram(columns: Floats, gram: Floats) -> None:
    for i in range(len(columns)):
        for j in range(i + 1):
            total = 0.0
            for k in range(columns.shape[1]):
                total += columns[i, k] * columns[j, k]
            gram[i, j] = gram[j, i] = total


def _column_major(matrix: NDArray[Any]) -> tuple[NDArray[Any], bool]:
    """The matrix as BLAS can read it without a copy, and whether that is its transpose."""
    return (matrix, False) if matrix.flags.f_contiguous else (matrix.T, True)


@lean_kernel
def mirror(matrix: Floats) -> None:
    """Copy the upper triangle into the lower, in strips that stay in cache."""
    size = len(matrix)
    for start in range(0, size, 32):
        for i in range(start, size):
            for j in range(start, np.minimum(start + 32, i)):
                matrix[i, j] = matrix[j, i]
