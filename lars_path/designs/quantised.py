"""A copy of Z in 16-bit integers, for products that need only a few digits and an error bound.

Columns and vectors are scaled to the norm S and rounded, which moves each by at most sqrt(n) / 2.
No entry exceeds S, so each fits in 16 bits. No product exceeds (S + sqrt(n) / 2)^2, so each is
exact in 32 bits while n < 8e8. By Cauchy-Schwarz the error is then at most

    (2 d + d^2) |v| |z|,    with d = sqrt(n) / (2 S).

The float64 arithmetic around them adds a few times n eps, mostly through the norms.

The copy is a quarter of the size of X, and processors multiply such integers twice as fast as
float32. It is stored in *panels* of a few columns, with the entries of two rows in each word.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray
from scipy.linalg import blas

from lars_path.designs.standardise import Scaling
from lars_path.inputs.arrays import slices
from lars_path.runtime.compile import bits_of, inlined, kernel, lean_kernel
from lars_path.runtime.types import EPS, Floats

Words = NDArray[np.int32]

_NORM = 32000.0  # S
_PANEL = 64  # Columns.
_WIDTH, _BATCH = 16, 6  # Columns and vectors whose products fill 12 of AVX2's 16 registers.
_ROUNDER = 1.5 * 2.0**52  # Added to a float, it leaves the nearest integer in the last bits.


class QuantisedColumns:
    """Z = roots * (matrix - origin - offset) * multiplier, rounded."""

    def __init__(self, matrix: NDArray[Any], roots: Floats, scaling: Scaling):
        n, p = matrix.shape
        self._units = np.sqrt(scaling.squared_norms) / _NORM
        self._panels = np.zeros((-(-p // _PANEL), -(-n // 2), _PANEL), np.int32)
        scales = scaling.multiplier / np.where(self._units > 0, self._units, np.inf)
        pack = _pack_rows if matrix.flags.c_contiguous else _pack_columns
        pack(matrix, roots, scaling.origin, scaling.offset, scales, self._panels)

    def correlate(self, vectors: Floats) -> tuple[Floats, float]:
        """Return vectors @ Z, and e such that entry (i, j) is within e |v_i| |z_j|."""
        n, result = vectors.shape[1], np.empty((len(vectors), len(self._units)))
        units = np.array([blas.dnrm2(vector) for vector in vectors]) / _NORM  # Cannot overflow.
        rounded = np.rint(vectors / np.where(units > 0, units, 1.0)[:, None])
        sums = np.empty((_BATCH, _PANEL), np.int32)
        for part in slices(len(vectors), _BATCH):
            batch = np.zeros((_BATCH, n + n % 2), np.int32)
            batch[: part.stop - part.start, :n] = rounded[part]
            pairs = (batch[:, ::2] & 0xFFFF | batch[:, 1::2] << 16).T.copy()
            _multiply(self._panels, pairs, units[part], self._units, sums, result[part])
        d = np.sqrt(n) / (2 * _NORM)
        return result, 2 * d + d * d + 4 * (n + 8) * EPS


@lean_kernel
def _pack_rows(
    matrix: NDArray[Any], roots: Floats, origin: Floats, offset: Floats, scales: Floats,
    panels: Words,
) -> None:  # fmt: skip
    """Standardise and round an X that is stored by rows, eight rows at a time."""
    n, p = matrix.shape
    for top in range(0, n, 8):
        for b in range(len(panels)):
            for i in range(top, np.minimum(top + 8, n), 2):
                words, k = panels[b, i // 2], np.minimum(i + 1, n - 1)  # A lone row's copy meets 0.
                for m in range(np.uintp(np.minimum(_PANEL, p - _PANEL * b))):
                    j = np.uintp(_PANEL * b) + m
                    upper = _rounded(matrix[i, j], origin[j], offset[j], scales[j], roots[i])
                    lower = _rounded(matrix[k, j], origin[j], offset[j], scales[j], roots[k])
                    words[m] = upper | lower << 16


@kernel
def _pack_columns(
    matrix: NDArray[Any], roots: Floats, origin: Floats, offset: Floats, scales: Floats,
    panels: Words,
) -> None:  # fmt: skip
    """The same for one that is stored by columns."""
    n, p = matrix.shape
    column = np.zeros(n + 1, np.int32)
    for j in range(p):
        for i in range(n):
            column[i] = _rounded(matrix[i, j], origin[j], offset[j], scales[j], roots[i])
        words = panels[j // _PANEL, :, j % _PANEL]
        for i in range(len(words)):
            words[i] = column[np.uintp(2 * i)] | column[np.uintp(2 * i + 1)] << 16


@inlined
def _rounded(value: float, origin: float, offset: float, scale: float, root: float) -> int:
    """The 16 bits of the nearest integer to a standardised value."""
    return bits_of(((value - origin) - offset) * root * scale + _ROUNDER) & 0xFFFF


@lean_kernel
def _multiply(
    panels: Words, pairs: Words, vector_units: Floats, column_units: Floats, sums: Words,
    out: Floats,
) -> None:  # fmt: skip
    """Multiply every panel by a batch of vectors, and restore the units."""
    for b in range(len(panels)):
        for strip in range(_PANEL // _WIDTH):
            _multiply_strip(panels[b], pairs, sums, strip)  # type: ignore[call-arg]
        first = np.uintp(_PANEL * b)
        for k in range(len(out)):
            unit = vector_units[k]
            for m in range(np.uintp(np.minimum(_PANEL, len(column_units) - _PANEL * b))):
                out[k, first + m] = sums[k, m] * unit * column_units[first + m]


@intrinsic
def _multiply_strip(typing_context: Any, panel: Any, pairs: Any, sums: Any, strip: Any) -> Any:
    """Set sums[k, m] to the product of vector k and column m, for one strip of the panel.

    Written as loops it runs at a third of the speed, because the compiler does not find the
    instruction that multiplies pairs and adds them (x86's pmaddwd). So this spells out vector
    operations, which LLVM translates for any processor.
    """
    word, count = ir.IntType(32), ir.IntType(np.iinfo(np.intp).bits)
    words, halves = ir.VectorType(word, _WIDTH), ir.VectorType(ir.IntType(16), 2 * _WIDTH)
    evens, odds = (words(list(range(first, 2 * _WIDTH, 2))) for first in (0, 1))

    def emit(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        def entry(array: Any, kind: Any, row: Any, row_length: int, column: Any) -> Any:
            index = code.add(code.mul(row, count(row_length)), column)
            return code.gep(code.bitcast(array.data, kind.as_pointer()), [index])

        def widened(vector: Any) -> Any:
            return code.sext(code.bitcast(vector, halves), ir.VectorType(word, 2 * _WIDTH))

        typed = zip(signature.args[:3], arguments, strict=False)
        panel, pairs, sums = (context.make_array(kind)(context, code, a) for kind, a in typed)
        strip, n_strips = arguments[3], _PANEL // _WIDTH
        totals = [cgutils.alloca_once_value(code, words(None)) for _ in range(_BATCH)]
        with cgutils.for_range(code, code.extract_value(panel.shape, 0)) as loop:
            columns = widened(code.load(entry(panel, words, loop.index, n_strips, strip), align=4))
            for k, total in enumerate(totals):
                pair = code.load(entry(pairs, word, loop.index, _BATCH, count(k)))
                pair = code.insert_element(words(None), pair, word(0))
                terms = code.mul(columns, widened(code.shuffle_vector(pair, pair, words(None))))
                both = code.add(*(code.shuffle_vector(terms, terms, s) for s in (evens, odds)))
                code.store(code.add(code.load(total), both), total)
        for k, total in enumerate(totals):
            code.store(code.load(total), entry(sums, words, count(k), n_strips, strip), align=4)

    return numba.void(panel, pairs, sums, numba.intp), emit
