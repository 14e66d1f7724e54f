"""Least squares on a changing set of columns, by an updated QR factorisation.

Its error grows with the condition number of Z, where that of the Gram matrix grows with its square.
"""

import numpy as np
from scipy.linalg import blas, lapack, qr, qr_delete

from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats, Indices


class OrthogonalBasis:
    """Q R = columns[:, members], for independent `members` in their order of arrival."""

    def __init__(self, columns: Floats, members: Indices):
        self.columns = columns
        self.members = [int(j) for j in members]
        n, size = len(columns), len(members)
        # Room for every column, of which only the part in use is ever touched.
        self._room = np.empty((n, min(n, columns.shape[1])), order="F")
        self._r = np.zeros((0, 0), order="F")
        if size:
            self._room[:, :size], r = qr(columns[:, members], mode="economic", check_finite=False)
            self._r = np.asfortranarray(r)

    @property
    def _q(self) -> Floats:
        return self._room[:, : len(self.members)]

    def split(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Return Q'v and v - Q Q'v. Projecting twice makes the rest orthogonal to rounding."""
        q = self._q
        inside = product(q.T, vectors)
        rest = vectors - product(q, inside)
        again = product(q.T, rest)
        return inside + again, rest - product(q, again)

    def fit(self, response: Floats) -> tuple[Floats, Floats]:
        """Return the members' least-squares coefficients, and the residual."""
        inside, residual = self.split(response)
        return (lapack.dtrtrs(self._r, inside)[0] if self.members else inside), residual

    def add(self, j: int, tolerance: float = 0.0) -> bool:
        """Add column j, unless it is within `tolerance` times its norm of the members' span."""
        size = len(self.members)
        inside, rest = self.split(self.columns[:, j])
        distance = blas.dnrm2(rest)
        if size == len(self.columns) or distance <= tolerance * blas.dnrm2(self.columns[:, j]):
            return False
        r = np.zeros((size + 1, size + 1), order="F")
        r[:size, :size], r[:size, size], r[size, size] = self._r, inside, distance
        self._room[:, size], self._r = rest / distance, r
        self.members.append(j)
        return True

    def remove(self, j: int) -> None:
        """Remove column j by Givens rotations."""
        size, at = len(self.members) - 1, self.members.index(j)
        r = self._r
        if at < size:
            q, r = qr_delete(self._q, r, at, which="col", overwrite_qr=True, check_finite=False)
            self._room[:, :size] = q[:, :size]
        self._r = np.asfortranarray(r[:size, :size])
        del self.members[at]
