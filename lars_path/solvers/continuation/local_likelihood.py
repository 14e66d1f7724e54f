"""A smooth loss on a working set: its value, its gradient and its quadratic models."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lars_path.designs.sparse import rescaled
from lars_path.linalg.factors import eigen
from lars_path.losses.likelihood import Likelihood
from lars_path.losses.reading import is_built_in
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.continuation.newton import LocalLoss
from lars_path.solvers.continuation.predictor import LinearPredictor
from lars_path.solvers.quadratic.factored_model import FactoredModel, damped_model
from lars_path.solvers.quadratic.hessians import Gram, Hessian, Root
from lars_path.solvers.quadratic.swept_model import SweptModel

_TOLERANCE = 3e-10  # Of the largest gradient at the null model.
_REDUCTION = 0.1  # Sweeps end at this share of their first move, since the Hessian is stale.
_FEW = 400  # Up to so many sparse columns, a factor of the Hessian always serves.
_PASSES = 2000  # Over the non-zeros, in the time that a factor takes for count^3 of its terms.


@dataclass(frozen=True)
class Fitting:
    """A likelihood as a function of fits whose rows carry sqrt(w), and the scale of its errors."""

    likelihood: Likelihood
    roots: Floats
    null_eta: Floats = field(default_factory=lambda: np.empty(0))
    residual_norm: float = 0.0  # At the null model.
    gradient: float = 0.0  # The largest at the null model, for a column of unit norm.
    lambda_max: float = 1.0
    share_of_lambda: float = 5e-8  # The tolerance, where that is the tighter one.

    @cached_property
    def per_root(self) -> Floats:
        """1 / sqrt(w), and 0 for a row without weight."""
        return 1 / np.where(self.roots > 0, self.roots, np.inf)

    @cached_property
    def _scales(self) -> Floats | None:
        is_weighted = (self.roots != 1).any()
        return np.tile(self.per_root, self.likelihood.n_outputs) if is_weighted else None

    def eta(self, fitted: Floats) -> Floats:
        """Turn fits into eta, in place."""
        return fitted if self._scales is None else np.multiply(fitted, self._scales, out=fitted)

    def residuals(self, eta: Floats) -> Floats:
        """Minus the gradient in the fit."""
        gradient = self.likelihood.gradient(eta)
        return np.multiply(gradient, -1.0 if self._scales is None else -self._scales, out=gradient)

    def curvature(self, eta: Floats) -> Floats:
        """The diagonal of the Hessian in the fit, or a bound of it."""
        diagonal = self.likelihood.hessian(eta).diagonal
        return diagonal if self._scales is None else diagonal * self._scales**2

    def size_of_terms(self, eta: Floats) -> float:
        """The norm of what cancels in the residuals, which at a perfect fit are only its rounding.

        Eta is a logarithm in our own losses, so that 1 is a size of it. A user's may have any unit.
        """
        changes = self.curvature(eta) * (np.abs(eta) + is_built_in(self.likelihood.loss))
        size = np.linalg.norm(changes.reshape(-1, len(self.roots)) * self.roots)
        return float(size + np.linalg.norm(self.residuals(eta[None])))

    def hessian(self, eta: Floats) -> Any:
        """The Hessian in the fit, as a function that multiplies each row of an array by it."""
        curvature = self.likelihood.hessian(eta)
        return lambda fits: self.eta(curvature.apply(self.eta(fits.copy())))

    @cached_property
    def is_diagonal(self) -> bool:
        """Whether the Hessian in the fit is."""
        return self.likelihood.hessian(self.null_eta).is_diagonal

    @cached_property
    def present_classes(self) -> Indices:
        """The outputs that the loss depends on. A fold may lack a class."""
        by_class = self.curvature(self.null_eta).reshape(self.likelihood.n_outputs, -1)
        return np.flatnonzero(by_class.any(axis=1))


class _PredictorRoot(Root):
    """The linear predictor times R, where R R' is the Hessian in the fit. It copies no columns."""

    def __init__(self, local: LocalLikelihood, eta: Floats):
        self._predictor, curvature = local.predictor, local.fitting.curvature(eta)
        self._diagonal, self._root = curvature.mean() * local.norms**2, np.sqrt(curvature)
        if not local.fitting.is_diagonal:
            values, vectors = eigen(local.fitting.hessian(eta)(np.eye(len(eta))))
            self._root = vectors * np.sqrt(values.clip(0))

    def diagonal(self) -> Floats:
        return self._diagonal

    def rows(self, index: Indices) -> Floats:
        return _times(self._predictor.rows(index), self._root)

    def kernel(self, weights: Floats) -> Floats:
        return _times(_times(self._predictor.kernel(weights), self._root).T, self._root)

    def fitted(self, coefs: Floats) -> Floats:
        return _times(self._predictor.fitted(coefs), self._root)

    def correlate(self, vectors: Floats) -> Floats:
        return self._predictor.correlate(_times(vectors, self._root.T))

    def along(self, part: GroupPenalty, directions: Floats, index: Indices) -> Floats:
        return Root(self.rows(index)).along(part, directions, np.arange(len(index)))


def _times(rows: Floats, root: Floats) -> Floats:
    """Multiply by a matrix, of which a diagonal one is given as its diagonal."""
    return rows * root if root.ndim == 1 else product(rows, root)


class LocalLikelihood(LocalLoss):
    """The loss, with any fixed ridge term, on some sorted `groups` that end with the free ones."""

    def __init__(
        self, fitting: Fitting, predictor: LinearPredictor, penalty: GroupPenalty, norms: Floats,
        l2: Floats, groups: Indices,
    ):  # fmt: skip
        self.groups, self.columns = groups, penalty.columns(groups)
        self.holds = np.zeros(len(penalty.sizes), bool)
        self.holds[groups] = True
        self.penalty, self.norms = penalty.subset(groups), norms[self.columns]
        self.n_penalised = len(self.columns) - penalty.n_free
        self.predictor = predictor.subset(self.columns[: self.n_penalised])
        self.fitting, self.l2, self.null_size = fitting, l2[self.columns], fitting.residual_norm
        self.last_hessian: Hessian | None = None
        self._latest: tuple[Floats, ...] = ()
        self._solved: dict[bytes, Any] = {}
        self._sensitivity = 0.0  # How far the rounding in a fit of unit norm moves a correlation.

    def subset(self, groups: Indices) -> LocalLikelihood:
        """The loss on some of these groups, which include the free ones."""
        parts = self.predictor, self.penalty, self.norms, self.l2
        return LocalLikelihood(self.fitting, *parts, groups)

    def sources(self, whole: LinearPredictor) -> Indices:
        """The columns of Z behind the penalised variables that have no fixed ridge term."""
        count = self.n_penalised
        return whole.sources[self.columns[:count][self.l2[:count] == 0]]

    @cached_property
    def n_swept(self) -> int:
        """Sparse columns are swept one by one, and dense ones in groups, if they are not long."""
        predictor, height = self.predictor, len(self.fitting.null_eta)
        if predictor.design.is_sparse:
            return predictor.uncentred.nnz if self.is_large_and_sparse else 0
        is_short = self.fitting.is_diagonal and height < 2 * self.n_penalised
        return height * self.n_penalised * (is_short and not self.penalty.singletons)

    @cached_property
    def is_large_and_sparse(self) -> bool:
        """Whether a factor of the Hessian would cost more than some hundred passes over Z."""
        count, predictor = self.n_penalised, self.predictor
        if not (count > _FEW and predictor.design.is_sparse and self.penalty.singletons):
            return False
        return count**3 > _PASSES * predictor.uncentred.nnz

    def eta(self, coefs: Floats) -> Floats:
        """The linear predictor for each row of `coefs`."""
        return self.fitting.eta(self.predictor.fitted(coefs))

    def value(self, coefs: Floats) -> float:
        """The loss, or inf where it overflows."""
        loss = self.fitting.likelihood.value(self.eta(coefs[None]))[0]
        return float(loss + 0.5 * self.l2 @ coefs**2)

    def residuals(self, coefs: Floats) -> Floats:
        """Minus the gradient in the fit, for each row of `coefs`."""
        if known := self._recall(coefs):
            return known[0]
        return self.fitting.residuals(self.eta(coefs))

    def remember(self, rows: Mask) -> None:
        """Keep these rows of the last gradients, which the proof and the test for ties need."""
        for coefs, *gradients in zip(*(part[rows] for part in self._latest), strict=True):
            self._solved[coefs.tobytes()] = gradients

    def _recall(self, coefs: Floats) -> list[Floats]:
        found = [self._solved.get(row.tobytes()) for row in coefs]
        return list(map(np.array, zip(*found, strict=True))) if all(found) else []

    def correlations(self, coefs: Floats) -> tuple[Floats, Floats]:
        """Minus the gradient, and its rounding error for a column of unit norm."""
        if known := self._recall(coefs):
            residuals, correlations = known
        else:
            residuals = self.fitting.residuals(self.eta(coefs))
            correlations = self.predictor.correlate(residuals) - self.l2 * coefs
        self._latest = coefs, residuals, correlations
        size = np.sqrt(np.einsum("n,n", residuals[-1], residuals[-1]))
        terms = np.sqrt(product(np.square(coefs), np.square(self.norms)))
        return correlations, 8 * EPS * (size + self._sensitivity * terms) + 1e-300

    def tolerance(self, lambdas: Floats) -> Floats:
        """The violation that is accepted beyond rounding, for a column of unit norm."""
        fitting = self.fitting
        shares = fitting.share_of_lambda * lambdas / fitting.lambda_max
        return fitting.gradient * np.minimum(shares, _TOLERANCE)

    def hessian(self, eta: Floats, dtype: type = np.float64) -> Gram:
        """The Hessian in the variables."""
        curvature = self.fitting.likelihood.hessian(eta)
        gram = self.predictor.gram(curvature, self.fitting.per_root**2, dtype)
        np.fill_diagonal(gram, gram.diagonal().clip(0))  # A coupled loss's terms may cancel.
        return Gram(gram)

    def is_wide(self, lam: float) -> bool:
        """Whether a ridge term holds far more variables than there are rows."""
        has_ridge = self.l2.any() or (lam > 0 and self.penalty.ridge.any())
        return bool(has_ridge and self.n_penalised > 2 * len(self.fitting.null_eta))

    def model(
        self, lam: float, coefs: Floats, is_stable: Mask, is_rough: bool = False
    ) -> FactoredModel:
        """The quadratic model at `coefs`. A rough one has a Hessian in single precision."""
        self._solved.clear()
        (eta,) = self.eta(coefs[None])
        if self.is_wide(lam):
            hessian: Hessian = _PredictorRoot(self, eta)
        else:
            hessian = self.hessian(eta, np.float32 if is_rough else np.float64)
        share = 1e-5 if is_rough and isinstance(hessian, Gram) else 1e-11
        damping, self.last_hessian = share * self._damped(hessian.diagonal()), hessian
        return damped_model(hessian, self.l2, damping, self.penalty, lam, coefs, is_stable)

    def swept_model(self, lam: float, coefs: Floats) -> SweptModel:
        """The model for coordinate descent. Of a loss that couples rows it has the diagonal."""
        self._solved.clear()
        predictor, count = self.predictor, self.n_penalised
        roots = np.sqrt(self.fitting.curvature(self.eta(coefs[None])[0]))
        self._sensitivity = float(np.square(roots).mean())
        if predictor.design.is_sparse:
            columns = rescaled(predictor.uncentred, roots, np.ones(count))
        else:
            self.last_hessian = Root(predictor.rows(np.arange(len(coefs))) * roots)
            columns = self.last_hessian.matrix[:count]
        free = predictor.free_rows() * roots
        coupling = predictor.correlate(free * roots) if len(free) else np.empty((0, len(coefs)))
        enough = 0.1 * self.tolerance(np.array([lam]))[0] / (roots.max() or 1.0)
        return SweptModel(columns, self.penalty, _REDUCTION, enough, self.l2, free, coupling)

    def _damped(self, diagonal: Floats) -> Floats:
        """A direction in which the loss is straight still needs a finite step."""
        curvatures = diagonal / self.norms**2
        self._sensitivity = float(curvatures.max(initial=0.0))
        return np.maximum(curvatures, 1e-6 * self._sensitivity or 1.0) * self.norms**2
