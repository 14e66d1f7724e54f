"""Squared error on a working set, as Newton's method takes any loss."""

from functools import cached_property

import numpy as np

from lars_path.runtime.blas import gram_of, product
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.continuation.newton import LocalLoss, descend
from lars_path.solvers.quadratic.factored_model import FactoredModel, damped_model
from lars_path.solvers.quadratic.hessians import Gram, Hessian, Root
from lars_path.solvers.quadratic.swept_model import SweptModel
from lars_path.solvers.quadratic.working_set import WorkingSet

_REDUCTION = 1e-5  # Of the first move. Then the sweeps look afresh at which groups are in play.
_HARMLESS = 2048  # The Gram matrix of so many columns takes little memory.


class LocalSquares(WorkingSet, LocalLoss):
    """It serves the group lasso, and the corrector of events."""

    share_of_lambda = 1e-12  # The tolerance.

    def _extend(self, groups: Indices) -> None:
        vars(self).pop("hessian", None)
        vars(self).pop("_swept", None)
        self.null_size = self.data.response_norm
        self._limit = np.min(self.penalty.weights / self.penalty.norms(self.norms))

    @cached_property
    def hessian(self) -> Hessian:
        """The Gram matrix, or its root where that is far smaller."""
        data, columns = self.data, self.columns
        if data.compressed:
            return Gram(data.gram.take(columns, axis=0).take(columns, axis=1))
        is_wide = self.penalty.ridge.any() and len(columns) > 2 * data.n_rows
        return Root(self.dense) if is_wide else Gram(gram_of(self.dense.T))

    @property
    def n_swept(self) -> int:
        """Where the Gram matrix is at hand, a factor is always the quicker."""
        return 0 if self.data.compressed else len(self.columns) * self.data.n_rows

    @property
    def factor_cost(self) -> float:
        """No Gram matrix may far outgrow the data."""
        fits = len(self.columns) <= max(self.data.gram_capacity, _HARMLESS)
        return super().factor_cost if fits else np.inf

    def solve(self, lam: float, start: Floats) -> Floats | None:
        """The solution on the working set, or None if Newton's method stalls."""
        try:
            return descend(self, lam, start)
        except ArithmeticError:
            return None

    def value(self, coefs: Floats) -> float:
        """Half the residual sum of squares."""
        return 0.5 * float(np.square(self.residuals(coefs)).sum())

    def correlations(self, coefs: Floats) -> tuple[Floats, Floats]:
        """Minus the gradient, and its rounding error for a column of unit norm."""
        noise = self._noise(coefs)
        if self.data.compressed:
            return self.data.targets[self.columns] - product(coefs, self.hessian.matrix), noise
        return product(self.residuals(coefs), self.dense.T), noise

    def tolerance(self, lambdas: Floats) -> Floats:
        """The violation that is accepted beyond rounding, for a column of unit norm."""
        return self.share_of_lambda * self._limit * lambdas

    def model(
        self, lam: float, coefs: Floats, is_stable: Mask, is_rough: bool = False
    ) -> FactoredModel:
        """The loss itself, with the penalty's curvature at `coefs`."""
        damping = 1e-11 * self.norms**2
        return damped_model(self.hessian, 0.0, damping, self.penalty, lam, coefs, is_stable)

    def swept_model(self, lam: float, coefs: Floats) -> SweptModel:
        """The loss itself, which has no free variables, and so serves every block."""
        enough = 0.2 * float(self.tolerance(np.array(lam)) + self._noise(coefs))
        self._swept.enough, self._swept.sweeps = enough, 0
        return self._swept

    @cached_property
    def _swept(self) -> SweptModel:
        free, coupling = np.empty((0, self.data.n_rows)), np.empty((0, len(self.columns)))
        return SweptModel(self.dense, self.penalty, _REDUCTION, 0.0, 0 * self.norms, free, coupling)

    def _noise(self, coefs: Floats) -> Floats:
        return 8 * EPS * (self.null_size + np.einsum("...j,j", np.abs(coefs), self.norms))
