"""A smooth loss on a working set: its gradient and Hessian, its ties and its degrees of freedom."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lars_path.designs.base import GramDesign
from lars_path.losses.likelihood import Likelihood
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.continuation.newton import descend
from lars_path.solvers.continuation.predictor import Predictor
from lars_path.solvers.quadratic.degrees_of_freedom import degrees_of_freedom
from lars_path.solvers.quadratic.dual_newton import DualNewton
from lars_path.solvers.quadratic.local_model import Hessian, LocalModel, damped_model
from lars_path.solvers.quadratic.ties import gram_along, may_be_dependent, share, tight_groups

_TOLERANCE = 3e-10  # Of the largest gradient at the null model.
_TIGHT = 1e-6  # Well above that tolerance, as a share of lambda.


@dataclass(frozen=True)
class Fitting:
    """A likelihood as a function of fits whose rows carry sqrt(w), and the scale of its errors."""

    likelihood: Likelihood
    roots: Floats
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
        return (
            None if (self.roots == 1).all() else np.tile(self.per_root, self.likelihood.n_outputs)
        )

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

    def present_classes(self, eta: Floats) -> Indices:
        """The outputs that the loss depends on. A fold may lack a class."""
        return np.flatnonzero(
            self.curvature(eta).reshape(self.likelihood.n_outputs, -1).any(axis=1)
        )


class LocalLikelihood:
    """The loss, with any fixed ridge term, on some sorted `groups` that end with the free ones."""

    def __init__(
        self, fitting: Fitting, predictor: Predictor, penalty: GroupPenalty, norms: Floats,
        l2: Floats, groups: Indices,
    ):  # fmt: skip
        self.groups, self.columns = groups, penalty.columns(groups)
        self.holds = np.zeros(len(penalty.sizes), bool)
        self.holds[groups] = True
        self.penalty, self.norms = penalty.subset(groups), norms[self.columns]
        self._count = len(self.columns) - penalty.n_free  # The penalised variables.
        self.predictor = predictor.subset(self.columns[: self._count])
        self._fitting, self._l2 = fitting, l2[self.columns]
        self._has_ridge = self._l2.any() or self.penalty.ridge.any()
        self._sensitivity = 0.0  # How far the rounding in a fit of unit norm moves a correlation.
        self._null_hessian: Hessian | None = None

    def sources(self, whole: Predictor) -> Indices:
        """The columns of Z behind the penalised variables that have no fixed ridge term."""
        return whole.sources[self.columns[: self._count][self._l2[: self._count] == 0]]

    def _eta(self, coefs: Floats) -> Floats:
        return self._fitting.eta(self.predictor.fitted(coefs))

    def value(self, coefs: Floats) -> float:
        """The loss, or inf where it overflows."""
        loss = self._fitting.likelihood.value(self._eta(coefs[None]))[0]
        return float(loss + 0.5 * self._l2 @ coefs**2)

    def terms(self, coefs: Floats) -> float:
        """The size of the terms that may cancel in the loss, such as y eta."""
        return self._fitting.residual_norm * float(np.abs(coefs) @ self.norms)

    def residuals(self, coefs: Floats) -> Floats:
        """Minus the gradient in the fit, for each row of `coefs`."""
        return self._fitting.residuals(self._eta(coefs))

    def correlations(self, coefs: Floats) -> tuple[Floats, Floats]:
        """Minus the gradient, and its rounding error for a column of unit norm."""
        residuals = self.residuals(coefs)
        correlations = self.predictor.correlate(residuals) - self._l2 * coefs
        size = np.sqrt(np.einsum("n,n", residuals[-1], residuals[-1]))
        terms = np.sqrt(product(np.square(coefs), np.square(self.norms)))
        return correlations, 8 * EPS * (size + self._sensitivity * terms) + 1e-300

    def tolerance(self, lambdas: Floats) -> Floats:
        """The violation that is accepted beyond rounding, for a column of unit norm."""
        fitting = self._fitting
        shares = fitting.share_of_lambda * lambdas / fitting.lambda_max
        return fitting.gradient * np.minimum(shares, _TOLERANCE)

    def hessian(self, eta: Floats, dtype: type = np.float64, by_rows: bool = False) -> Hessian:
        """The Hessian in the variables. By rows it is that of the diagonal in eta."""
        if by_rows:
            return Hessian(self.predictor.rows() * np.sqrt(self._fitting.curvature(eta)), True)
        curvature = self._fitting.likelihood.hessian(eta)
        return Hessian(self.predictor.gram(curvature, self._fitting.per_root**2, dtype))

    def model(
        self, lam: float, coefs: Floats, is_stable: Mask, is_rough: bool = False
    ) -> tuple[LocalModel, Hessian]:
        """The quadratic model at `coefs`. A rough one has a Hessian in single precision."""
        (eta,) = self._eta(coefs[None])
        by_rows = self._is_wide(eta, lam)
        hessian = self.last_hessian = self.hessian(
            eta, np.float32 if is_rough else np.float64, by_rows
        )
        curvatures = hessian.diagonal() / self.norms**2
        self._sensitivity = float(curvatures.max(initial=0.0))
        # A direction in which the loss is straight still needs a finite step.
        curvatures = np.maximum(curvatures, 1e-6 * self._sensitivity or 1.0)
        damping = (1e-5 if is_rough and not by_rows else 1e-11) * curvatures * self.norms**2
        return damped_model(
            hessian, self._l2, damping, self.penalty, lam, coefs, is_stable
        ), hessian

    def _is_wide(self, eta: Floats, lam: float) -> bool:
        """Whether a ridge term holds far more variables than there are rows."""
        has_ridge = self._l2.any() or (lam > 0 and self.penalty.ridge.any())
        return bool(has_ridge and self._count > 2 * len(eta))

    # Ties. The Hessian at the null model has the same null space as at any fit, and is well scaled.

    def _at_null(self, null_eta: Floats) -> Hessian:
        self._null_hessian = self._null_hessian or self.hessian(null_eta)
        return self._null_hessian

    def _tight(self, run: Floats, coefs: Floats) -> tuple[Mask, Floats]:
        subgradients = self.correlations(coefs)[0] / run[:, None]
        tight = tight_groups(self.penalty, coefs, subgradients, _TIGHT)
        return tight & (self.penalty.sums(self._l2) == 0), subgradients

    def may_tie(self, hessian: Hessian, null_eta: Floats, run: Floats, coefs: Floats) -> Mask:
        """Whether each solution may be one of many, other than by a shift of all the classes."""
        penalty, found = self.penalty, np.zeros(len(run), bool)
        if (penalty.sums(self._l2) + penalty.ridge)[: len(penalty.sizes) - penalty.n_free].all():
            return found
        tight, subgradients = self._tight(run, coefs)
        if self.predictor.n_outputs > 1:
            self._spare_one_class(tight, self._fitting.present_classes(null_eta))
        found = may_be_dependent(penalty, hessian, tight, subgradients, 1e-4)
        if found.any() and not hessian.by_rows:
            rest = tight[found], subgradients[found]
            found[found] = may_be_dependent(penalty, self._at_null(null_eta), *rest, 1e-9)
        return found

    def _spare_one_class(self, tight: Mask, classes: Indices) -> None:
        """Unmark the absent classes, and the last of any column that is tight for all classes."""
        predictor, penalty = self.predictor, self.penalty
        count, size = predictor.design.n_columns, len(predictor.basis)
        sources = np.append(
            predictor.sources, np.tile(count + np.arange(size), predictor.n_outputs)
        )
        outputs = np.append(predictor.outputs, np.arange(predictor.n_outputs).repeat(size))
        sources, outputs, single = (
            sources[penalty.starts],
            outputs[penalty.starts],
            penalty.sizes == 1,
        )
        tight &= np.isin(outputs, classes) | ~single
        for row in tight:
            is_full = np.bincount(sources[row & single], minlength=count + size) == len(classes)
            row &= ~(is_full[sources] & (outputs == classes[-1]) & single)

    def _eliminate_free(self, hessian: Hessian) -> tuple[Hessian, Floats]:
        """The Hessian in the penalised variables once the free ones follow them, and how they do."""
        penalised, free = np.arange(self._count), np.arange(self._count, len(self.columns))
        cross = hessian.block(penalised, free)
        follow = product(cross, np.linalg.pinv(hessian.block(free, free), 1e-10, hermitian=True))
        if hessian.by_rows:
            rows = hessian.matrix
            return Hessian(rows[penalised] - product(follow, rows[free]), True), follow
        return Hessian(hessian.block(penalised, penalised) - product(follow, cross.T)), follow

    def _moved(self, coefs: Floats, new: Floats, follow: Floats) -> Floats:
        """New penalised coefficients, with free ones that keep the fit."""
        old, free = np.split(coefs, [self._count])
        return np.append(new, free - product(new - old, follow))

    def least_norm(self, null_eta: Floats, lam: float, coefs: Floats) -> Floats:
        """The solution of least Euclidean norm, given any solution."""
        penalty, (reduced, follow) = self._penalised, self._eliminate_free(self._at_null(null_eta))

        def fits_of(groups: Indices, directions: Floats) -> tuple[Floats, Floats]:
            return _root(gram_along(penalty, reduced, groups, directions), len(null_eta))

        (tight,), (subgradient,) = self._tight(np.array([lam]), coefs[None])
        groups = np.flatnonzero(tight[: len(penalty.sizes)])
        new = share(penalty, groups, coefs[: self._count], subgradient[: self._count], fits_of)
        return descend(self, lam, self._moved(coefs, new, follow))

    def least_penalty(self, null_eta: Floats, coefs: Floats) -> Floats:
        """The limit of the path: of all the unpenalised optima, that of least penalty."""
        if self._l2.any() or not self._count:
            return coefs
        reduced, follow = self._eliminate_free(self._at_null(null_eta))
        (rows, norms), old = _root(reduced.matrix, len(null_eta)), coefs[: self._count]
        if rows.shape[1] == len(rows):
            return coefs
        newton = DualNewton(rows, norms, product(old, rows), self._penalised)
        return descend(self, 0.0, self._moved(coefs, newton.solve_attainable(0.0, old)[0], follow))

    @cached_property
    def _penalised(self) -> GroupPenalty:
        return self.penalty.subset(np.arange(len(self.groups) - self.penalty.n_free))

    def df(self, null_eta: Floats, lam: float, coefs: Floats) -> float:
        """The degrees of freedom of the penalised variables."""
        penalty, own = self._penalised, coefs[: self._count]
        groups = np.flatnonzero(penalty.norms(own))
        if not len(groups):
            return 0.0
        # Where the penalty is straight only the rank counts, which the null model shows best.
        is_straight = penalty.singletons and not self._has_ridge
        eta = null_eta if is_straight else self._eta(coefs[None])[0]
        hessian = self.hessian(eta, by_rows=self._is_wide(eta, lam))
        index, reduced = penalty.columns(groups), self._eliminate_free(hessian)[0]
        if reduced.by_rows:
            rows, norms = reduced.matrix[index], np.sqrt(hessian.diagonal()[index])
        else:
            rows, norms = _root(reduced.block(index, index), len(eta))
        if is_straight or not (lam or self._l2.any()):
            return float(rows.shape[1])
        part = penalty.subset(groups)
        ridge = lam * part.ridge + self._l2[index][part.starts]
        part = replace(part, weights=lam * part.weights, ridge=ridge)
        return degrees_of_freedom(rows, norms, part, own[index], 1.0)


def _root(gram: Floats, n_summed: int) -> tuple[Floats, Floats]:
    """One row for each variable, with these inner products and no more columns than their rank."""
    np.fill_diagonal(gram, np.maximum(gram.diagonal(), 0.0))
    matrix, pivots = GramDesign(gram, 10**4 * n_summed).factor
    norms = np.sqrt(gram.diagonal())
    return np.ascontiguousarray(matrix[: len(pivots)].T), np.where(norms > 0, norms, 1.0)
