"""A likelihood as a function of the variables on which D acts."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lars_path.designs.base import Design
from lars_path.inputs.arrays import TILE, slices
from lars_path.losses.likelihood import Curvature, Likelihood
from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats, Indices


class Slope(NamedTuple):
    """The gradient of the loss at one point."""

    coef: Floats
    eta: Floats
    gradient: Floats
    row_gradient: Floats


class SmoothLoss(ABC):
    """``likelihood(eta) + 0.5 * sum(l2 * b^2)``, where eta is linear in the variables b.

    Attributes
    ----------
    masses : ndarray
        The weighted sum of squares of each variable's column.
    start : ndarray
        The variables of the best constant eta, as far as they can make one.
    n_coefs : int
        The number of variables, apart from an intercept, which is the last.
    """

    likelihood: Likelihood
    masses: Floats
    start: Floats
    n_coefs: int
    l2: Any = 0.0

    @abstractmethod
    def eta(self, coefs: Floats) -> Floats:
        """The linear predictor for each row of `coefs`."""

    @abstractmethod
    def transposed(self, vectors: Floats) -> Floats:
        """The transpose of `eta`."""

    @abstractmethod
    def columns(self, basis: Any = None) -> Any:
        """The matrix from all the variables, or from the coordinates in a basis, to eta."""

    @abstractmethod
    def hessian(self, curvature: Curvature) -> Curvature:
        """The Hessian in the variables, from that in eta."""

    @abstractmethod
    def largest_transposed(self, sizes: Floats) -> Floats:
        """A bound on `transposed` for vectors whose entries have these sizes."""

    def at(self, coef: Floats) -> Slope:
        """Evaluate the gradient."""
        eta = self.eta(coef[None])
        rows = self.likelihood.gradient(eta)
        return Slope(coef, eta[0], self.transposed(rows)[0] + self.l2 * coef, rows[0])

    def value(self, slope: Slope) -> float:
        """Evaluate the loss."""
        return self.likelihood.value(slope.eta[None])[0] + 0.5 * np.sum(self.l2 * slope.coef**2)

    def gradient_sizes(self, slope: Slope, curvature: Curvature) -> Floats:
        """The size of the terms in each entry of the gradient, which sets its rounding."""
        terms = np.abs(slope.row_gradient) + curvature.diagonal * np.abs(slope.eta).mean()
        return self.largest_transposed(terms) + self.l2 * np.abs(slope.coef)

    def _sandwich(self, curvature: Curvature) -> Callable[[Floats], Floats]:
        def apply(vectors: Floats) -> Floats:
            parts = slices(len(vectors), max(1, TILE // len(self.likelihood)))
            etas = (self.eta(vectors[part]) for part in parts)
            return np.vstack([self.transposed(curvature.apply(eta)) for eta in etas])

        return apply


class SignalLoss(SmoothLoss):
    """Each observation's eta is the variable of its node, or of its own place."""

    def __init__(self, likelihood: Likelihood, nodes: Indices | None):
        self.likelihood = likelihood
        self._nodes = np.arange(len(likelihood)) if nodes is None else nodes
        self.n_coefs = int(self._nodes.max()) + 1
        self.masses = self.largest_transposed(likelihood.weights)
        self.start = likelihood.start().repeat(self.n_coefs)

    def eta(self, coefs: Floats) -> Floats:
        """Spread the nodes' values over the observations."""
        return coefs.take(self._nodes, axis=1)

    def transposed(self, vectors: Floats) -> Floats:
        """Sum over the observations of each node."""
        return np.array([np.bincount(self._nodes, vector) for vector in vectors])

    def columns(self, basis: Any = None) -> Any:
        """The rows of the basis, one for each observation."""
        basis = sparse.eye_array(self.n_coefs, format="csr") if basis is None else basis
        return basis[self._nodes]

    def hessian(self, curvature: Curvature) -> Curvature:
        """It is diagonal if the rows are independent."""
        diagonal = self.largest_transposed(curvature.diagonal)
        return Curvature(diagonal, None if curvature.is_diagonal else self._sandwich(curvature))

    def largest_transposed(self, sizes: Floats) -> Floats:
        """Nothing cancels."""
        return self.transposed(sizes[None])[0]


class RegressionLoss(SmoothLoss):
    """eta is Z b, without the root weights that the rows of a design carry, plus any intercept."""

    def __init__(self, likelihood: Likelihood, design: Design, intercept: bool, l2: float):
        self.likelihood, self.design, self.n_coefs = likelihood, design, design.n_columns
        roots = design.root_weights
        self._n_ones = int(intercept and likelihood.family.has_intercept)
        self._inverse_roots = np.divide(1, roots, out=np.zeros(len(roots)), where=roots > 0)
        self.masses = np.append(design.squared_norms, [np.sum(roots**2)] * self._n_ones)
        self.start = np.append(np.zeros(self.n_coefs), likelihood.start()[: self._n_ones])
        self.l2 = l2 * (np.arange(len(self.start)) < self.n_coefs)

    def eta(self, coefs: Floats) -> Floats:
        """One pass over the design."""
        fitted = self.design.fitted(np.ascontiguousarray(coefs[:, : self.n_coefs]))
        return fitted * self._inverse_roots + coefs[:, self.n_coefs :].sum(axis=1, keepdims=True)

    def transposed(self, vectors: Floats) -> Floats:
        """One pass over the design."""
        sums = [vectors.sum(axis=1)] * self._n_ones
        return np.column_stack([self.design.correlate(vectors * self._inverse_roots), *sums])

    def columns(self, basis: Any = None) -> Any:
        """A sparse design is left uncentred, which an intercept makes up for."""
        if basis is not None:
            return self.eta(dense(basis).T).T
        ones = np.ones((len(self.likelihood), self._n_ones))
        if self.design.is_sparse:
            matrix = sparse.diags_array(self._inverse_roots) @ self.design.uncentred()[0]
            return sparse.hstack([matrix, ones])
        return np.hstack([self.design.columns() * self._inverse_roots[:, None], ones])

    def hessian(self, curvature: Curvature) -> Curvature:
        """Form it as a matrix."""
        p, matrix = self.n_coefs, np.eye(len(self.start))
        if curvature.is_diagonal:
            relative = curvature.diagonal * self._inverse_roots**2
            matrix[:p, :p] = self.design.gram_block(np.arange(p), relative)
            if self._n_ones:
                matrix[p] = matrix[:, p] = self.transposed(curvature.diagonal[None])[0]
        else:
            matrix = self._sandwich(curvature)(matrix)
        matrix += np.diag(self.l2)
        return Curvature(matrix.diagonal(), lambda vectors: product(vectors, matrix))

    def largest_transposed(self, sizes: Floats) -> Floats:
        """The Cauchy-Schwarz inequality."""
        return np.sqrt(self.masses) * np.linalg.norm(sizes * self._inverse_roots)


def dense(matrix: Any) -> Floats:
    """Return a sparse matrix as an array, and an array as it is."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix
