"""Least squares under equality constraints that come and go, at O(p^2) for each change.

To minimise ``0.5 * |y - R b|^2 + linear' b`` subject to ``F b = levels`` is to solve

    r + R b = y,    R'r - F'u = linear,    F b = levels.

Let ``F' = [Y Z] T`` and ``R Z = U V``, where T and V are triangular. Then b moves in the span of Z,
and neither R nor F is ever squared or inverted: this is the null-space method.
"""

import numpy as np
from scipy import linalg
from scipy.linalg import blas

from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats


class NullSpace:
    """The two QR factorisations, for a `root` R and the `free` rows F. Q is ``[Y Z]``."""

    def __init__(self, root: Floats, free: Floats):
        self.root, self.rank = root, len(free)
        self.q, self.t = _full_qr(free.T)
        self.u, self.v = _full_qr(product(root, self.q[:, self.rank :]))

    def add(self, row: Floats) -> None:
        """Reflect Z so that only its first column meets `row`, and give that column to Y."""
        k, column = self.rank, product(row, self.q)
        mirror = column[k:].copy()
        column[k], column[k + 1 :] = -np.copysign(blas.dnrm2(mirror), mirror[0]), 0.0
        mirror[0] -= column[k]
        mirror /= blas.dnrm2(mirror)
        image = -2 * product(self.q[:, k:], mirror)
        self.q[:, k:] += np.outer(image, mirror)
        self.t = np.column_stack([self.t, column])
        self.u, self.v = linalg.qr_update(self.u, self.v, product(self.root, image), mirror)
        self.u, self.v = linalg.qr_delete(self.u, self.v, 0, which="col", check_finite=False)
        self.rank += 1

    def remove(self, place: int) -> None:
        """Drop a free row, which leaves the last column of Y to Z."""
        self.q, self.t = linalg.qr_delete(self.q, self.t, place, which="col", check_finite=False)
        self.rank -= 1
        column = product(self.root, self.q[:, self.rank])
        self.u, self.v = linalg.qr_insert(self.u, self.v, column, 0, "col", check_finite=False)

    def roam(self, amounts: Floats) -> Floats:
        """Vectors b with ``F b = 0``, from the rows of `amounts` past the rank."""
        return product(self.q[:, self.rank :], amounts[self.rank :])

    def meet(self, levels: Floats) -> Floats:
        """The shortest b with ``F b = levels``."""
        return product(self.q[:, : self.rank], _solve(self.t, levels, transposed=True))

    def solve(self, y: Floats, linear: Floats, levels: Floats) -> tuple[Floats, Floats, Floats]:
        """Return b, u and r. Each column of the arguments is a problem of its own."""
        y_part, z_part = self.q[:, : self.rank], self.q[:, self.rank :]
        start = self.meet(levels)
        rotated = product(self.u.T, y - product(self.root, start))
        held = _solve(self.v, product(z_part.T, linear), transposed=True)
        coef = start + product(z_part, _solve(self.v, rotated[: len(held)] - held))
        rotated[: len(held)] = held
        residual = product(self.u, rotated)
        gradient = product(self.root.T, residual) - linear
        return coef, _solve(self.t, product(y_part.T, gradient)), residual


def _full_qr(matrix: Floats) -> tuple[Floats, Floats]:
    return linalg.qr(matrix, check_finite=False)


def _solve(triangle: Floats, sides: Floats, transposed: bool = False) -> Floats:
    """Solve with the square top of an upper triangle."""
    if not len(sides):
        return sides
    return blas.dtrsm(1.0, triangle[: len(sides)], sides, trans_a=transposed)
