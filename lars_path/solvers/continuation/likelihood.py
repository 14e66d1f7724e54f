"""Any smooth convex loss under a `GroupPenalty`, by Newton's method on a working set."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lars_path.designs.base import Design
from lars_path.designs.repeats import repeated_columns
from lars_path.linalg.factors import unit_svd
from lars_path.losses.likelihood import Likelihood
from lars_path.losses.separation import find_separation, separates, separation_in
from lars_path.penalties.groups import Grouping
from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.continuation.blocks import Blocks
from lars_path.solvers.continuation.dependence import Dependence
from lars_path.solvers.continuation.grouped import GroupedProblem
from lars_path.solvers.continuation.local_likelihood import Fitting, LocalLikelihood
from lars_path.solvers.continuation.newton import descend
from lars_path.solvers.continuation.predictor import LinearPredictor
from lars_path.solvers.continuation.problem import Point, stack
from lars_path.solvers.continuation.screening import ChordScreen
from lars_path.solvers.continuation.span import DesignSpan
from lars_path.solvers.continuation.tracker import Tracker


class LikelihoodProblem(GroupedProblem):
    """``min loss(eta) + lambda P(b) + 0.5 sum(l2 b^2)``, where eta = b0 + Z b.

    `grouping` and `l2` have an entry for each column of Z and each output, output by output.
    Of columns that repeat each other the lasso takes the first, as it does for squared error.
    """

    def __init__(
        self, design: Design, likelihood: Likelihood, grouping: Grouping, unit: float,
        l2: Floats, intercept: bool, is_lasso: bool,
    ):  # fmt: skip
        design = design.detached()
        count, self._used = likelihood.n_outputs, np.flatnonzero(design.squared_norms)
        is_usable = np.tile(design.squared_norms > 0, count)
        is_free = (grouping.weights + grouping.ridge == 0)[grouping.labels] & (l2 == 0)
        is_free &= is_usable & (not grouping.positive)
        if is_lasso:
            weights = grouping.weights[: design.n_columns]
            is_repeat = repeated_columns(design, weights, not grouping.positive) & (weights > 0)
            is_usable &= ~np.tile(is_repeat, count)
        order, self.groups, penalty = grouping.arrange(is_usable & ~is_free)
        self._free = np.flatnonzero(is_free[: design.n_columns])
        basis, self._from_basis = _free_basis(design, self._free, intercept)
        outputs, sources = np.divmod(order, design.n_columns)
        self._predictor = LinearPredictor(design, basis, sources, outputs, count)
        self.penalty, self.unit = penalty.with_free(count * len(basis)), unit
        self.norms = np.append(np.sqrt(design.squared_norms[sources]), np.ones(self.penalty.n_free))
        self._intercept, self._n_penalised = intercept, len(order)
        self._l2 = np.append(l2[order], np.zeros(self.penalty.n_free))
        self._fitting = Fitting(likelihood, design.root_weights, np.zeros(count * design.n_rows))
        self.reset()
        self._start_from(*self._fit_unpenalised())

    def reset(self) -> None:
        """Empty the workspace."""
        super().reset()
        self._screen = ChordScreen(self._predictor.correlate, self.norms, self.penalty)
        self._blocks = Blocks(len(self._fitting.null_eta))
        self._local: LocalLikelihood | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_local": None}

    def fresh(self) -> Self:
        """The same problem with an empty workspace, and the tolerance that events need."""
        problem = super().fresh()
        vars(problem)["_fitting"] = replace(self._fitting, share_of_lambda=1e-11)
        return problem

    def _fit_unpenalised(self) -> tuple[Indices, Floats]:
        """The variables that the penalty leaves free, and their best values."""
        fitting, penalty, likelihood = self._fitting, self.penalty, self._fitting.likelihood
        groups = np.flatnonzero(penalty.weights + penalty.ridge == 0)
        local = self._on(groups)
        coefs = np.zeros(len(local.columns))
        if self._intercept:
            ones = product(self._predictor.basis, fitting.roots)
            coefs[local.n_penalised :] = np.outer(likelihood.start(), ones).ravel()
        if len(coefs) > self._intercept * likelihood.n_outputs:
            self._require_null_optimum(np.union1d(self._free, local.sources(self._predictor)))
        if len(coefs) and not likelihood.is_degenerate:
            size = float(np.linalg.norm(local.residuals(coefs[None])))
            self._fitting = replace(fitting, residual_norm=size)
            coefs = descend(self._on(groups), 0.0, coefs)
        return local.columns, coefs

    def _start_from(self, columns: Indices, coefs: Floats) -> None:
        """Take the largest lambda, and the scales of the problem, at this null model."""
        fitting, penalty = self._fitting, self.penalty
        eta = self._etas(columns, coefs[None])
        residuals = fitting.residuals(eta)
        correlations = self._predictor.correlate(residuals)[0]
        self.residual_norm = float(np.linalg.norm(residuals))
        self.curvature = float(fitting.curvature(eta[0]).mean()) or 1.0
        size = fitting.size_of_terms(eta[0])
        top = 0.0 if fitting.likelihood.is_degenerate else self._largest_lambda(correlations, size)
        gradient = float(np.max(np.abs(correlations) / self.norms, initial=0.0))
        if top:  # Violations are judged against it, whatever a column's norm.
            gradient = min(gradient, top * self.unit / self.norms[: self._n_penalised].max())
        elif penalty.ridge.any() and not (
            penalty.weights.any() or fitting.likelihood.is_degenerate
        ):
            top = np.inf if gradient > 16 * EPS * size else 0.0
        scales = self.residual_norm, gradient, (top if top < np.inf else self.parity) or 1.0
        self._fitting = Fitting(fitting.likelihood, fitting.roots, eta[0], *scales)
        self.null = self._points(np.zeros(1), columns, coefs[None])[0]._replace(lam=top)

    def _on(self, groups: Indices, has_l2: bool = True) -> LocalLikelihood:
        parts = self._predictor, self.penalty, self.norms, has_l2 * self._l2
        return LocalLikelihood(self._fitting, *parts, groups)

    def _require_null_optimum(self, columns: Indices) -> None:
        if not self._fitting.likelihood.is_degenerate and (cause := self._separation(columns)):
            raise ValueError(
                f"With only the unpenalised columns, {cause}, so no lambda has a solution. "
                "Give those columns a penalty_factor above 0."
            )

    def _separation(self, columns: Indices, eta: Floats | None = None) -> str | None:
        """Why the loss has no minimum over these columns of Z and the intercept, if it has none."""
        fitting, design = self._fitting, self._predictor.design
        likelihood, positive = fitting.likelihood, self.penalty.positive
        if design.is_sparse:  # Columns are centred only where a constant makes no difference.
            Z = sparse.diags_array(fitting.per_root) @ design.uncentred(columns)[0]
        elif design.is_harmless_to_copy(len(columns)):
            Z = design.columns(columns) * fitting.per_root[:, None]
        else:
            is_whole = len(columns) == design.n_columns
            part = design if is_whole else design.subset(columns)
            span = DesignSpan(part, fitting, self._intercept, positive)
            return separation_in(likelihood, span, eta)
        return find_separation(likelihood, Z, intercept=self._intercept, positive=positive, eta=eta)

    @cached_property
    def _recession(self) -> str | None:
        """A fit near the end of the path is often a witness, which spares a linear programme."""
        if not self.null.lam:
            return None
        tracker, top = Tracker(super().fresh()), self._fitting.lambda_max
        for share in (1e-2, 1e-3, 1e-4):
            if separates(self._fitting.likelihood, eta := self.eta(tracker.solve_one(share * top))):
                return self._fitting.likelihood.loss.separation
        return self._separation(self._used, eta)

    def recession(self) -> str | None:
        """Why the objective has no minimum at lambda = 0, or None if it has one."""
        return None if self._l2.any() else self._recession

    def has_every_refit(self) -> bool:
        """Whether the loss has a minimum over all the columns, and so over any of them."""
        return self._recession is None

    def _unpenalised(self, point: Point) -> tuple[LocalLikelihood, Floats]:
        """The loss on a solution's variables, without any fixed ridge term, and their values."""
        local = self._on(self._groups_in([point]), has_l2=False)
        return local, stack([point], local.columns)[0]

    def refit(self, point: Point) -> Point | str:
        """The unpenalised fit of a solution's variables, or why there is none."""
        local, coefs = self._unpenalised(point)
        columns = np.union1d(self._free, local.sources(self._predictor))
        if not self.has_every_refit() and (cause := self._separation(columns, self.eta(point))):
            return cause
        if len(coefs) and self.null.lam:
            coefs = Dependence(local).least_penalty(descend(local, 0.0, coefs))
        return Point(0.0, local.columns[coefs != 0], coefs[coefs != 0])

    def could_interpolate(self, point: Point) -> bool:
        """Whether a solution's own variables would leave no deviance, were they not penalised.

        A ridge term lets in many variables that do little, so its own fit must be nearly there too.
        """
        before, null = self.deviance(point), self.deviance(self.null)
        if self._l2.any() or (self.penalty.ridge.any() and before > 0.01 * null):
            return False
        (local, coefs), likelihood = self._unpenalised(point), self._fitting.likelihood
        for lam in point.lam * 0.1 ** np.arange(1, 10):
            coefs = descend(local, lam, coefs)
            (deviance,) = likelihood.deviance(eta := local.eta(coefs[None]))
            if separates(likelihood, eta[0]) or deviance < 1e-14 * null:
                break
            if deviance > 0.99 * before:
                return False
            before = deviance
        return True

    def rank(self, point: Point) -> float:
        """The number of independent variables in a solution."""
        local, coefs = self._unpenalised(point)
        return self._free_df + Dependence(local).df(0.0, coefs)

    # Solving

    def stride(self, start: float, target: float) -> float:
        """On tall data the end is one jump. On wide data the path must choose its columns."""
        is_tall = len(self.norms) <= len(self._fitting.null_eta)
        is_last = start <= 1e-8 * self._fitting.lambda_max or (is_tall and not target)
        return 0.0 if start == np.inf or (is_last and not target) else 0.3

    def _holds_all(self) -> bool:
        return len(self.norms) <= 16 or len(self.norms) * len(self._fitting.null_eta) <= 2**16

    def _next_run(self, start: float, lambdas: Floats) -> Floats:
        return self._blocks.next_run(start, lambdas)

    def _candidates(self, start: Point, lam: float) -> Indices:
        if lam == 0 and len(self.norms) <= len(self._fitting.null_eta):
            return np.arange(len(self.penalty.sizes))
        return super()._candidates(start, lam)

    def _restrict(self, groups: Indices) -> LocalLikelihood:
        if self._local is None or not np.array_equal(groups, self._local.groups):
            self._local = self._on(groups)
        return self._local

    def _solve_on(
        self, groups: Indices, run: Floats, near: list[Point]
    ) -> tuple[LocalLikelihood, Floats]:
        count = len(self.penalty.sizes)
        local = self._restrict(np.arange(count) if len(groups) > 0.8 * count else np.sort(groups))
        return local, self._blocks.solve(local, run, near)

    def _outside_scores(self, held: Any, run: Floats, solutions: Floats) -> Floats:
        residuals = held.residuals(solutions)
        if run[0]:
            return self._screen.scores(residuals / run[:, None], held.holds)
        dual_norms = self.penalty.dual_norms(self._predictor.correlate(residuals))
        return dual_norms / (1e-11 * self._fitting.gradient * self.penalty.norms(self.norms))

    def _correlations(self, columns: Indices, coefs: Floats) -> Floats:
        return self._predictor.correlate(self._fitting.residuals(self._etas(columns, coefs)))

    def _etas(self, columns: Indices, coefs: Floats) -> Floats:
        """Eta, for coefficients of any variables in any order."""
        count, order = self._n_penalised, np.argsort(columns)
        index = columns[order][columns[order] < count]
        full = np.zeros((len(coefs), len(index) + self.penalty.n_free))
        places = np.append(np.arange(len(index)), columns[order][len(index) :] - count + len(index))
        full[:, places] = coefs[:, order]
        return self._fitting.eta(self._predictor.subset(index).fitted(full))

    def eta(self, point: Point) -> Floats:
        """The linear predictor of the training rows, without any offset."""
        return self._etas(point.columns, point.values[None])[0]

    # Ties

    def _may_tie(self, local: Any, run: Floats, coefs: Floats) -> Mask:
        return Dependence(local).may_tie(run, coefs)

    def _break_ties(self, held: Any, run: Floats, solutions: Floats) -> Floats:
        if not len(run):
            return solutions
        if not run[0]:
            return Dependence(held).least_penalty(solutions[0])[None]
        return Dependence(held).least_norm(run, solutions)

    def _points(self, lambdas: Floats, columns: Indices, coefs: Floats) -> list[Point]:
        """Adding one number to a variable's coefficients for all classes changes no probability.

        Under the lasso any median of them is optimal at zero, so take the middle one. If they
        must be positive, the least is zero.
        """
        predictor, penalty = self._predictor, self.penalty
        if predictor.n_outputs > 1 and penalty.singletons:
            count, classes = self._n_penalised, self._fitting.present_classes
            full, width = np.zeros((len(coefs), len(self.norms))), count // predictor.n_outputs
            full[:, columns] = coefs
            table = full[:, :count].reshape(len(coefs), predictor.n_outputs, width)
            has_no_ridge = (penalty.ridge + self._l2)[:width] == 0
            middle: Any = np.min if penalty.positive else np.median
            table[:, classes] -= has_no_ridge * middle(table[:, classes], axis=1, keepdims=True)
            full[:, :count] = table.reshape(len(coefs), count)
            columns, coefs = np.arange(len(self.norms)), full
        return super()._points(lambdas, columns, coefs)

    # What a path reports

    def coefficients(self, points: Sequence[Point]) -> tuple[Floats, Floats]:
        """The coefficients of the columns that vary, and the intercepts, for each output."""
        predictor, count = self._predictor, self._n_penalised
        shape = len(points), predictor.n_outputs
        coefs, places = (
            np.zeros((*shape, len(self._used))),
            self._used.searchsorted(predictor.sources),
        )
        for table, (_, columns, values) in zip(coefs, points, strict=True):
            own = columns[columns < count]
            table[predictor.outputs[own], places[own]] = values[columns < count]
        free = stack(points, np.arange(count, len(self.norms)))
        free = free.reshape(*shape, len(predictor.basis)) @ self._from_basis
        if predictor.n_outputs > 1:
            free -= free.mean(axis=1, keepdims=True)
        coefs[:, :, self._used.searchsorted(self._free)] = free[:, :, self._intercept :]
        intercepts = free[:, :, 0] if self._intercept else np.zeros(shape)
        return (coefs, intercepts) if predictor.n_outputs > 1 else (coefs[:, 0], intercepts[:, 0])

    def df(self, point: Point) -> float:
        """The trace of the derivative of the fit, in the metric of the loss's Hessian."""
        groups, count = self._groups_in([point]), self._n_penalised
        size = np.count_nonzero(point.columns < count)
        if 4 * size > count and self._df_is_size:
            return self._free_df + float(size)
        local = self._on(groups)
        coefs = stack([point], local.columns)[0]
        return self._free_df + Dependence(local).df(point.lam, coefs)

    @cached_property
    def _df_is_size(self) -> bool:
        """Whether this is a lasso on independent columns, which one factor shows for all fits."""
        penalty, count = self.penalty, self._n_penalised
        is_lasso = penalty.singletons and not (penalty.ridge.any() or self._l2.any())
        if not is_lasso or self._predictor.n_outputs > 1 or count >= len(self._fitting.null_eta):
            return False
        whole = self._on(np.arange(len(self.norms)))
        return Dependence(whole).df(0.0, np.ones(len(self.norms))) == count

    @property
    def _free_df(self) -> int:
        n_classes = len(self._fitting.present_classes)
        return (len(self._predictor.basis) - self._intercept) * max(n_classes - 1, 1)

    def size(self, signs: NDArray[np.int8]) -> int:
        """The number of columns that are in the model, for any class."""
        sources = self._predictor.sources
        is_in = self.penalty.spread(signs != 0)[: len(sources)]
        return len(np.unique(sources[is_in])) + len(self._free)

    def deviance(self, point: Point) -> float:
        """The deviance."""
        return float(self._fitting.likelihood.deviance(self.eta(point)[None])[0])


def _free_basis(design: Design, free: Indices, intercept: bool) -> tuple[Floats, Floats]:
    """An orthonormal basis of the constant and the free columns, and the map back to those."""
    columns = np.column_stack([design.root_weights[:, None][:, :intercept], design.columns(free)])
    if not columns.size:
        return columns.T, np.empty((0, 0))
    norms = np.linalg.norm(columns, axis=0)
    basis, values, rows = unit_svd(columns / norms)
    return np.ascontiguousarray(basis.T), rows / values[:, None] / norms
