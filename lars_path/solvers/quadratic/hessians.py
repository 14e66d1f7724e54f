"""The two forms of a Hessian H: itself, or for many variables on few rows a root A of A A'."""

import numpy as np

from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import gram_of, product
from lars_path.runtime.types import Floats, Indices


class Gram:
    """H as a `matrix`."""

    def __init__(self, matrix: Floats):
        self.matrix = matrix

    def diagonal(self) -> Floats:
        """The diagonal of H."""
        return self.matrix.diagonal()

    def block(self, rows: Indices, columns: Indices) -> Floats:
        """A copy of part of H."""
        return self.matrix.take(rows, axis=0).take(columns, axis=1).astype(float, copy=False)

    def along(self, part: GroupPenalty, directions: Floats, index: Indices) -> Floats:
        """The matrix of ``u_g' H u_h``, for the groups of `part`, whose variables are `index`."""
        return part.combine(directions, part.combine(directions, self.matrix, index).T, index)


class Root:
    """A as a `matrix`, with a row for each variable. A subclass need not hold it."""

    def __init__(self, matrix: Floats):
        self.matrix = matrix

    def diagonal(self) -> Floats:
        """The diagonal of H, or an estimate of it."""
        return np.einsum("ij,ij->i", self.matrix, self.matrix)

    def rows(self, index: Indices) -> Floats:
        """A copy of some rows of A."""
        return self.matrix[index]

    def kernel(self, weights: Floats) -> Floats:
        """``A' diag(weights) A``."""
        return gram_of(self.matrix * np.sqrt(weights)[:, None])

    def fitted(self, coefs: Floats) -> Floats:
        """``coefs @ A``."""
        return product(coefs, self.matrix)

    def correlate(self, vectors: Floats) -> Floats:
        """``vectors @ A'``."""
        return product(vectors, self.matrix.T)

    def along(self, part: GroupPenalty, directions: Floats, index: Indices) -> Floats:
        """The matrix of ``u_g' H u_h``, for the groups of `part`, whose variables are `index`."""
        return gram_of(part.combine(directions, self.matrix, index).T)


Hessian = Gram | Root
