"""Squared error under a `GroupPenalty`: which method solves each run of lambdas, and its ties."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from lars_path.designs.squared_error import SquaredError
from lars_path.linalg.factors import SMALLEST_PIVOT, cholesky, solve_factored
from lars_path.penalties.groups import Grouping
from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.continuation.blocks import Blocks
from lars_path.solvers.continuation.grouped import GroupedProblem
from lars_path.solvers.continuation.local_squares import LocalSquares
from lars_path.solvers.continuation.problem import Point, stack
from lars_path.solvers.continuation.screening import ChordScreen
from lars_path.solvers.quadratic.active_set import ActiveSet
from lars_path.solvers.quadratic.degrees_of_freedom import degrees_of_freedom
from lars_path.solvers.quadratic.descent import solve_by_descent, suits_descent
from lars_path.solvers.quadratic.dual_method import QUICK_NOISE, DualMethod, remnants
from lars_path.solvers.quadratic.dual_newton import DualNewton
from lars_path.solvers.quadratic.hessians import Root
from lars_path.solvers.quadratic.projected import ProjectedData
from lars_path.solvers.quadratic.row_space import RowSpace
from lars_path.solvers.quadratic.ties import break_ties, may_be_dependent, tight_groups
from lars_path.solvers.quadratic.working_set import WorkingSet

_STRIDE, _SHORT_STRIDE = 0.2, 0.75  # A longer jump in lambda is broken into strides, down to
_LAST_STRIDE = 1e-3  # this share of the largest lambda.
_QUICK_FLOOR = 1e-6  # Below this share, rounding hides which solution the penalty prefers.
_BLOCK, _WIDEST = 8, 0.42  # The solutions that are proved together, and the ratio of their lambdas.


class LeastSquaresProblem(GroupedProblem):
    """``min 0.5 |y - Z b|^2 + lambda P(b)``. At lambda = 0 it gives the limit of the path."""

    def __init__(self, loss: SquaredError, grouping: Grouping, unit: float):
        usable = loss.design.squared_norms > 0
        is_free = (grouping.weights[grouping.labels] == 0) & (not grouping.positive)
        order, self.groups, self.penalty = grouping.arrange(usable & ~is_free)
        self._source = ProjectedData(loss, order, np.flatnonzero(usable & is_free), defer=True)
        self.norms, self.residual_norm = self._source.norms, self._source.response_norm
        self.unit, self.n_always = unit, len(self._source.free)
        self.reset()
        self.null = self._null_model()

    def reset(self) -> None:
        """Empty the workspace."""
        super().reset()
        self._stride, self._lowest, source = _STRIDE, np.inf, self._source
        is_plain = self.penalty.singletons and self.penalty.weights.all() and source.is_as_given
        self._may_descend = is_plain and suits_descent(source.loss.design)
        self._work_on(self._source)

    def __getstate__(self) -> dict[str, Any]:
        data = self.data.compress()
        return vars(self) | {"_source": data, "data": data, "_methods": {}, "_screen": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.reset()

    def _work_on(self, data: ProjectedData) -> None:
        self.data, self._screen = data, ChordScreen(data.correlate, data.norms, self.penalty)
        self._methods: dict[type[WorkingSet], WorkingSet] = {}
        self._blocks = Blocks(data.n_rows)
        self._has_ties = not data.well_conditioned and not self.penalty.ridge.all()
        self._failed_at = -1.0  # No quick method is tried from here down.

    @cached_property
    def _largest_parity(self) -> float:
        return self.penalty.parity(self.norms)

    @cached_property
    def _median_score(self) -> float:
        return float(np.median(self.penalty.norms(self._source.targets) * self.penalty.per_weight))

    def _quick_above(self) -> float:
        """The least lambda for a quick method."""
        if self.data.well_conditioned:
            return self._failed_at
        # The largest lambda is no scale where the free columns leave little of the others.
        usual = 0.01 * self.residual_norm * self.norms.max(initial=0.0) / self.unit
        floor, parity = _QUICK_FLOOR * max(self.null.lam, usual), self._largest_parity
        if parity and not self.data.compressed:
            # Rows can polish a solution while the ridge term keeps every pivot large enough.
            floor = min(floor, SMALLEST_PIVOT * parity)
        return max(floor, self._failed_at)

    def _null_model(self) -> Point:
        """The fit that the penalty allows at any lambda, and the lambda where that ends."""
        data, columns = self.data, np.flatnonzero(self.penalty.weights == 0)
        values, correlations = np.empty(0), data.targets
        if len(columns):  # They are here, and not projected out, because they must be positive.
            part = replace(self.penalty.subset(columns), ridge=np.ones(len(columns)))
            norms = data.norms[columns]
            values = DualNewton(data.columns(columns), norms, data.y, part).solve(0, 0 * norms)[0]
            correlations = data.correlations(columns, values[None])[0]
        top = self._largest_lambda(correlations, self.residual_norm)
        return Point(top, columns[values != 0], values[values != 0])

    def expect(self, lowest: float) -> None:
        """Note how far down the next solutions go."""
        self._lowest = lowest

    def _compress_if_it_pays(self) -> None:
        """The whole Gram matrix pays once most groups would enter if they were alone."""
        if self.data.deferred and (self.data.is_sparse or self._median_score >= self._lowest):
            self._work_on(self.data.compress())

    def _descends(self, start: float, target: float) -> bool:
        """Whether this is one lambda on its own, far below the null model."""
        is_alone = self._may_descend and start == self.null.lam and target == self._lowest
        return bool(is_alone and _QUICK_FLOOR * start < target < _SHORT_STRIDE * start)

    def stride(self, start: float, target: float) -> float:
        """Descent and the dual method need no strides."""
        if self._descends(start, target):
            return 0.0
        self._compress_if_it_pays()
        is_direct = max(target, start * self._stride) <= self._quick_above()
        return 0.0 if is_direct or start <= _LAST_STRIDE * self.null.lam else self._stride

    def _holds_all(self) -> bool:
        return self.data.compressed or super()._holds_all()

    def _next_run(self, start: float, lambdas: Floats) -> Floats:
        if not self.penalty.singletons:
            lambdas = self._blocks.next_run(start, lambdas)
        elif not self._holds_all():
            lambdas = lambdas[:_BLOCK][: max(np.count_nonzero(lambdas > start * _WIDEST), 1)]
        is_near = lambdas > self._quick_above()
        return lambdas[: max(np.count_nonzero(is_near), 1)]

    def solve_run(self, start: Point, lambdas: Floats) -> list[Point]:
        """Solve the first few lambdas. The end of a well-conditioned path is least squares."""
        if self._descends(start.lam, lambdas[0]):
            coefs = solve_by_descent(self._source.loss, self.penalty, lambdas[0])
            self._may_descend = False  # Later lambdas start from this one, or take strides.
            return [] if coefs is None else self._whole_point(lambdas[0], coefs)
        if lambdas[0] or not self.data.well_conditioned or self.penalty.positive:
            return super().solve_run(start, lambdas)
        lower: Any = cholesky(self.data.gram.copy())
        coefs = solve_factored(lower, self.data.targets)
        # Rounding must not pass for a group in the model.
        if remnants(self.penalty, coefs * self.norms, QUICK_NOISE * self.residual_norm).any():
            everyone = np.arange(len(self.penalty.sizes))
            coefs = DualMethod.on(self.data, self.penalty, everyone).solve(0.0, coefs)
        return self._whole_point(0.0, coefs)

    def _whole_point(self, lam: float, coefs: Floats) -> list[Point]:
        return self._points(np.array([lam]), np.arange(len(coefs)), coefs[None])

    def _solve_on(
        self, groups: Indices, run: Floats, near: list[Point]
    ) -> tuple[WorkingSet, Floats]:
        method, solutions = self._method(run[0], groups, len(near[0].columns)), []
        if isinstance(method, LocalSquares):
            with suppress(ArithmeticError):
                return method, self._blocks.solve(method, run, near)
        else:
            coefs = near[0].dense(len(self.norms))[method.columns]
            for lam in run[:1] if isinstance(method, DualMethod) else run:
                if (solution := method.solve(lam, coefs)) is None:
                    break
                solutions.append(coefs := solution)
        if not solutions:  # A quick method has failed, so try more cautiously.
            if run[0] < near[0].lam * _SHORT_STRIDE**2 and self._stride < _SHORT_STRIDE:
                self._stride = _SHORT_STRIDE
            else:
                self._failed_at = run[0]
        return method, np.array(solutions)

    def _method(self, lam: float, groups: Indices, n_active: int) -> WorkingSet:
        """The quickest method that suits `lam`, with `groups` in its working set."""
        kinds = self._quick_methods(n_active) if lam > self._quick_above() else []
        kinds.append(DualMethod)
        for kind in kinds:
            if kind in self._methods and self._methods[kind].include(groups):
                break
            self._methods[kind] = kind(self.data, self.penalty)
            if self._methods[kind].include(groups):
                break
        return self._methods[kind]

    def _quick_methods(self, n_active: int) -> list[type[WorkingSet]]:
        """In order of preference. An `ActiveSet` may have no room for the working set."""
        if not self.penalty.singletons:
            return [LocalSquares]
        if not self.penalty.ridge.all():
            return [ActiveSet, LocalSquares]
        return [RowSpace] if n_active > 1.5 * self.data.n_rows else [ActiveSet, RowSpace]

    def _outside_scores(self, held: Any, run: Floats, solutions: Floats) -> Floats:
        if self.data.compressed or isinstance(held, DualMethod):
            return self.penalty.scores(held.subgradients(run, solutions))
        return self._screen.scores(held.residuals(solutions) / run[:, None], held.holds)

    def _break_ties(self, held: Any, run: Floats, solutions: Floats) -> Floats:
        if not (self._has_ties and len(run)):
            return solutions
        is_unclear = np.ones(len(run), bool)
        if not isinstance(held, DualMethod):
            noise = QUICK_NOISE * self.residual_norm * self.null.lam / run[:, None]
            has_remnant = remnants(held.penalty, solutions * held.norms, noise).any(axis=1)
            is_unclear = has_remnant | self._may_tie(held, run, solutions)
        for k in np.flatnonzero(is_unclear):
            if (shared := break_ties(held, run[k], self.null.lam, solutions[k])) is None:
                self._failed_at = 2 * run[0]
                return solutions[:k]
            solutions[k] = shared
        return solutions

    def _correlations(self, columns: Indices, coefs: Floats) -> Floats:
        return self.data.correlations(columns, coefs)

    def _restrict(self, groups: Indices) -> LocalSquares:
        local = LocalSquares.on(self.data, self.penalty, groups)
        local.share_of_lambda = 1e-11
        return local

    def _may_tie(self, local: Any, run: Floats, coefs: Floats) -> Mask:
        if not self._has_ties:
            return np.zeros(len(run), bool)
        hessian = Root(local.dense)
        subgradients = product(local.residuals(coefs), local.dense.T) / run[:, None]
        tight = tight_groups(local.penalty, coefs, subgradients, 1e-6)
        return may_be_dependent(local.penalty, hessian, tight, subgradients, 1e-8)

    def coefficients(self, points: Sequence[Point]) -> tuple[Floats, Floats]:
        """The coefficients of the columns that vary. About the means, the intercept is 0."""
        data = self.data
        coefs = np.zeros((len(points), len(self.norms) + len(data.free)))
        for row, point in zip(coefs, points, strict=True):
            row[data.order[point.columns]] = point.values
        if len(data.free) and len(points):
            active = np.flatnonzero(coefs[:, data.order].any(axis=0))
            coefs[:, data.free] = data.free_coefs(active, coefs[:, data.order[active]])
        return coefs, np.zeros(len(points))

    def df(self, point: Point) -> float:
        """The divergence of the fit."""
        data, penalty, coefs = self.data, self.penalty, point.dense(len(self.norms))
        groups = np.flatnonzero(penalty.norms(coefs))
        index = penalty.columns(groups)
        active = data.columns(index), data.norms[index], penalty.subset(groups), coefs[index]
        return data.free_rank + degrees_of_freedom(*active, point.lam)

    def refit(self, point: Point) -> Point:
        """Least squares on a solution's variables."""
        if not len(groups := self._groups_in([point])):
            return point
        method = DualMethod.on(self.data, self.penalty, groups)
        coefs = method.solve(0.0, stack([point], method.columns)[0])
        return self._points(np.zeros(1), method.columns, coefs[None])[0]

    def deviance(self, point: Point) -> float:
        """The residual sum of squares."""
        return float(np.square(self.data.residuals(point.columns, point.values[None])).sum())
