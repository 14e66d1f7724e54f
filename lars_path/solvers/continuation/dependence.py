"""What linear dependence means for a smooth loss: its ties, and its degrees of freedom.

The Hessian at the null model has the same null space as at any fit, and is well scaled, so it is
the one that decides dependence. Where the variables are too many to factor, conjugate gradients
find the few that take part in any dependence.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from lars_path.designs.base import GramDesign
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import product
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.continuation.local_likelihood import LocalLikelihood
from lars_path.solvers.continuation.newton import descend
from lars_path.solvers.quadratic.degrees_of_freedom import degrees_of_freedom
from lars_path.solvers.quadratic.dual_newton import DualNewton
from lars_path.solvers.quadratic.hessians import Gram, Root
from lars_path.solvers.quadratic.ties import may_be_dependent, share, tight_groups

_TIGHT = 1e-6  # Well above the solver's tolerance, as a share of lambda.


class Dependence:
    """The dependences among the variables of a working set."""

    def __init__(self, local: LocalLikelihood):
        self._local, self._penalty, self._count = local, local.penalty, local.n_penalised
        self._null_eta = local.fitting.null_eta

    # Ties

    def may_tie(self, run: Floats, coefs: Floats) -> Mask:
        """Whether each solution may be one of many, other than by a shift of all the classes."""
        return self.are_tied(*self._tight(run, coefs))

    def least_norm(self, run: Floats, coefs: Floats) -> Floats:
        """For each solution, the one of least Euclidean norm that is as good."""
        local = self._local
        tight, subgradients = self._tight(run, coefs)
        if not tight[:, : len(self._penalised.sizes)].any():
            return coefs
        groups, coefs = self._suspects(np.logical_or.reduce(tight)), coefs.copy()
        if len(groups) == self._penalty.n_free:
            return coefs
        part = self if len(groups) == len(local.groups) else Dependence(local.subset(groups))
        index = self._penalty.columns(groups)
        for k in np.flatnonzero(part.are_tied(tight[:, groups], subgradients[:, index])):
            coefs[k, index] = part.share(coefs[k, index], tight[k, groups], subgradients[k, index])
            coefs[k] = descend(local, run[k], coefs[k])
        return coefs

    def least_penalty(self, coefs: Floats) -> Floats:
        """The limit of the path: of all the unpenalised optima, that of least penalty."""
        if self._local.l2.any() or not self._count:
            return coefs
        reduced, follow = self._eliminate_free(self._at_null)
        (rows, norms), old = _root(reduced.matrix, len(self._null_eta)), coefs[: self._count]
        if rows.shape[1] == len(rows):
            return coefs
        new = DualNewton(rows, norms, product(old, rows), self._penalised).solve_attainable(0, old)
        return descend(self._local, 0.0, self._moved(coefs, new[0], follow))

    def _tight(self, run: Floats, coefs: Floats) -> tuple[Mask, Floats]:
        """The groups without any ridge term that are non-zero or on their limit."""
        penalty = self._penalty
        has_no_ridge = penalty.sums(self._local.l2) + penalty.ridge == 0
        if not has_no_ridge[: len(self._penalised.sizes)].any():
            return np.zeros((len(run), len(penalty.sizes)), bool), coefs
        correlations, noise = self._local.correlations(coefs)
        # Where lambda is lost in rounding, only the coefficients say which groups are tight.
        is_clear = np.outer(noise / run, self._local.norms) < _TIGHT * penalty.weights.max()
        subgradients = np.where(is_clear, correlations / run[:, None], penalty.gradient(coefs))
        return tight_groups(penalty, coefs, subgradients, _TIGHT) & has_no_ridge, subgradients

    def are_tied(self, tight: Mask, subgradients: Floats) -> Mask:
        """Whether the tight groups of each row may be dependent.

        Single columns have no directions that turn, so as a rule one test clears all the rows.
        """
        every = tight.any(axis=0, keepdims=True), np.ones_like(subgradients[:1])
        if self._penalty.singletons and not self._may_be_dependent(*every)[0]:
            return np.zeros(len(tight), bool)
        return self._may_be_dependent(tight, subgradients)

    def _may_be_dependent(self, tight: Mask, subgradients: Floats) -> Mask:
        """The last Hessian is at hand, and as a rule is enough to show independence."""
        marked, hessian = np.array(list(map(self._without_shifts, tight))), self._local.last_hessian
        found = np.ones(len(tight), bool)
        if hessian:
            found = may_be_dependent(self._penalty, hessian, marked, subgradients, 1e-4)
        if found.any() and not isinstance(hessian, Root):
            rest = marked[found], subgradients[found]
            found[found] = may_be_dependent(self._penalty, self._at_null, *rest, 1e-9)
        return found

    def _without_shifts(self, marked: Mask) -> Mask:
        """Unmark the absent classes, and the last of any column that is marked for all classes."""
        predictor, penalty = self._local.predictor, self._penalty
        if predictor.n_outputs == 1:
            return marked
        classes, single = self._local.fitting.present_classes, penalty.sizes == 1
        outputs, sources = (part[penalty.starts] for part in predictor.places_in_table())
        marked = marked & (np.isin(outputs, classes) | ~single)
        is_full = np.bincount(sources[marked & single], minlength=sources.max() + 1) == len(classes)
        return marked & ~(is_full[sources] & (outputs == classes[-1]) & single)

    def share(self, coefs: Floats, tight: Mask, subgradient: Floats) -> Floats:
        """Share the fit among the tight groups, with the least norm."""
        penalty, (reduced, follow) = self._penalised, self._eliminate_free(self._at_null)

        def fits_of(groups: Indices, directions: Floats) -> tuple[Floats, Floats]:
            gram = reduced.along(penalty.subset(groups), directions, penalty.columns(groups))
            return _root(gram, len(self._null_eta))

        groups, count = np.flatnonzero(tight[: len(penalty.sizes)]), self._count
        new = share(penalty, groups, coefs[:count], subgradient[:count], fits_of)
        return coefs if new is None else self._moved(coefs, new, follow)

    def _suspects(self, marked: Mask) -> Indices:
        """The groups that may be in a dependence among those marked, and the free ones.

        Of a random v, what solving ``H x = H v`` fails to recover is in the null space of H.
        """
        from scipy.sparse.linalg import LinearOperator, cg

        local, size = self._local, len(marked)
        if not local.is_large_and_sparse:
            return np.arange(size)
        curved, predictor = local.fitting.hessian(self._null_eta), local.predictor
        scales = self._without_shifts(marked) / local.norms

        def multiply(vector: Floats) -> Floats:
            return scales * predictor.correlate(curved(predictor.fitted(scales * vector[None])))[0]

        probe = np.random.default_rng(0).normal(size=size) * (scales > 0)
        hessian = LinearOperator((size, size), multiply, dtype=float)
        found = cg(hessian, multiply(probe), rtol=1e-8, maxiter=2000)[0]
        is_suspect = np.abs(probe - found) > 1e-5
        if predictor.n_outputs > 1:  # A shift of the classes may join any dependence.
            sources = predictor.places_in_table()[1]
            is_suspect = np.isin(sources, sources[is_suspect])
        is_suspect[self._count :] = True
        return np.flatnonzero(is_suspect)

    # Degrees of freedom

    def df(self, lam: float, coefs: Floats) -> float:
        """The degrees of freedom of the penalised variables."""
        local, penalty, own = self._local, self._penalised, coefs[: self._count]
        groups = np.flatnonzero(penalty.norms(own))
        if not len(groups):
            return 0.0
        index, part = penalty.columns(groups), penalty.subset(groups)
        ridge = lam * part.ridge + local.l2[index][part.starts]
        if not ridge.any() and (part.singletons or not lam):
            return self._rank_among_suspects(groups)
        (eta,) = local.eta(coefs[None])
        if local.is_wide(lam) and ridge.all():
            return self._ridge_df_by_rows(eta, index, ridge)
        reduced = self._eliminate_free(local.hessian(eta))[0]
        rows, norms = _root(reduced.block(index, index), len(eta))
        part = replace(part, weights=lam * part.weights, ridge=ridge)
        return degrees_of_freedom(rows, norms, part, own[index], 1.0)

    def _rank_among_suspects(self, groups: Indices) -> float:
        local = self._local
        if local.is_large_and_sparse and local.predictor.n_outputs == 1:
            marked = np.arange(len(local.groups)) >= self._count
            marked[groups] = True
            suspects = self._suspects(marked)
            unsettled = np.flatnonzero(marked[suspects] & (suspects < self._count))
            certain = len(groups) - len(unsettled)
            return certain + Dependence(local.subset(suspects)).rank(unsettled)
        return self.rank(groups)

    def rank(self, groups: Indices) -> float:
        """The number of independent variables in these groups, beyond the free ones."""
        if not len(groups):
            return 0.0
        index, reduced = self._penalty.columns(groups), self._eliminate_free(self._at_null)[0]
        return float(_root(reduced.block(index, index), len(self._null_eta))[0].shape[1])

    def _ridge_df_by_rows(self, eta: Floats, index: Indices, ridge: Floats) -> float:
        """``trace(K H (I + K H)^-1)`` for K = Z Z' / ridge, once the free variables follow in H."""
        from scipy.linalg import solve

        predictor, curved = self._local.predictor, self._local.fitting.hessian(eta)
        require_memory(
            4 * 8.0 * len(eta) ** 2,
            f"The degrees of freedom of a ridge term on {len(eta):,} rows",
            "Use coef() and predict(), which do not need them.",
        )
        if predictor.design.is_sparse:  # H ignores the constant that centring would subtract.
            columns = predictor.uncentred[:, index] / np.sqrt(ridge)
            kernel = (columns @ columns.T).toarray()
        else:
            weights = np.zeros(len(self._local.norms))
            weights[index] = 1 / ridge
            kernel = predictor.kernel(weights)
        free, matrix = predictor.free_rows(), curved(kernel)
        if len(free):
            images = curved(free)
            inverse = np.linalg.pinv(product(images, free.T), 1e-10, hermitian=True)
            matrix -= product(product(matrix, free.T), inverse @ images)
        return float(np.trace(solve(np.eye(len(eta)) + matrix, matrix, check_finite=False)))

    # The free variables

    @cached_property
    def _at_null(self) -> Gram:
        return self._local.hessian(self._null_eta)

    @cached_property
    def _penalised(self) -> GroupPenalty:
        return self._penalty.subset(np.arange(len(self._penalty.sizes) - self._penalty.n_free))

    def _eliminate_free(self, hessian: Gram) -> tuple[Gram, Floats]:
        """The Hessian in the penalised variables when the free ones follow, and how they do."""
        penalised, free = np.split(np.arange(len(hessian.matrix)), [self._count])
        cross = hessian.block(penalised, free)
        follow = product(cross, np.linalg.pinv(hessian.block(free, free), 1e-10, hermitian=True))
        return Gram(hessian.block(penalised, penalised) - product(follow, cross.T)), follow

    def _moved(self, coefs: Floats, new: Floats, follow: Floats) -> Floats:
        """New penalised coefficients, with free ones that keep the fit."""
        old, free = np.split(coefs, [self._count])
        return np.append(new, free - product(new - old, follow))


def _root(gram: Floats, n_summed: int) -> tuple[Floats, Floats]:
    """One row for each variable, with these inner products and no more columns than their rank."""
    np.fill_diagonal(gram, np.maximum(gram.diagonal(), 0.0))
    matrix, pivots = GramDesign(gram, 10**4 * n_summed).factor
    norms = np.sqrt(gram.diagonal())
    return np.ascontiguousarray(matrix[: len(pivots)].T), np.where(norms > 0, norms, 1.0)
