"""The curved paths of the lasso, the elastic net, ridge regression and the group lasso."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from lars_path.inputs.options import Limits
from lars_path.paths.check import check_listed, refit_violations
from lars_path.paths.curved import CurvedRecord, start_search
from lars_path.paths.record import Record, Wording
from lars_path.paths.sampled import NamedGroups
from lars_path.penalties.groups import Grouping
from lars_path.problems.records import Problem
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.continuation.grouped import GroupedProblem
from lars_path.solvers.continuation.least_squares import LeastSquaresProblem
from lars_path.solvers.continuation.likelihood import LikelihoodProblem
from lars_path.solvers.continuation.problem import Point


@dataclass(frozen=True, eq=False)
class GroupedRecord(CurvedRecord):
    """A curved path under a `GroupPenalty`."""

    grouping: Grouping  # The penalty at a lambda of 1, class by class.
    l2: Floats  # The ridge term that does not move with lambda.
    group_names: tuple[str, ...] | None  # None if every coefficient is a group.

    @classmethod
    def of(
        cls, title: str, problem: Problem, grouping: Grouping, unit: float, limits: Limits,
        progress: bool | None, *, l2: float = 0.0, group_names: tuple[str, ...] | None = None,
    ) -> GroupedRecord:  # fmt: skip
        """Prepare a problem. `grouping` is for one class, and its usual weight is `unit`."""
        design, loss, setup = problem
        count = setup.family.n_outputs
        grouping = grouping.for_outputs(count, together=group_names is not None)
        fixed = np.tile(l2 * setup.spec.penalty, count)
        solver: GroupedProblem
        if setup.family.is_gaussian:
            solver, loss = LeastSquaresProblem(loss, grouping, unit), None
        else:
            is_lasso = group_names is None and not (l2 or grouping.ridge.any())
            rest = fixed, setup.spec.intercept, is_lasso
            solver = LikelihoodProblem(design, loss, grouping, unit, *rest)
        search, used = start_search(solver, limits, progress), np.flatnonzero(design.squared_norms)
        return cls(
            title, setup, used, search.stopped_by, search, loss, progress, grouping, fixed,
            group_names,
        )  # fmt: skip

    @property
    def _solver(self) -> Any:
        return self.search.problem

    @property
    def groups(self) -> NamedGroups | None:
        """The user's groups, or None if every coefficient is one."""
        membership = self.grouping.labels[: len(self.setup.multiplier)]
        return None if self.group_names is None else NamedGroups(self.group_names, membership)

    @property
    def _is_ridge(self) -> bool:
        return bool(self.grouping.ridge.any() and not self.grouping.weights.any())

    def grid_ends(self) -> tuple[float, float]:
        """A ridge term must also become small beside the loss, in its own right."""
        (top, bottom), parity = super().grid_ends(), self._solver.parity
        shape = len(self.used) / self.setup.n_observations
        if self._is_ridge:
            return 1e3 * parity * (1 + shape), parity * (1e-3 * shape if shape > 1 else 1e-4)
        if parity and self.setup.spec.convention.name == "lars":  # It does not scale with y.
            bottom = min(bottom, 10 * parity * bottom / top)
        return top, bottom

    def points(self, s: Floats, mode: str) -> list[Point]:
        """On a ridge path every variable is always in, so "df" is the effective number."""
        if mode == "df" and self._is_ridge:
            return [self.search.reaching(self.problem.df, df, mode, self.lambdas[0]) for df in s]
        return super().points(s, mode)

    def term_names(self, terms: Indices) -> tuple[str, ...]:
        """The names of groups or of variables. A multinomial's also say for which class."""
        numbers, schema = self._solver.groups[terms], self.setup.spec.schema
        if self.group_names is not None:
            return tuple(self.group_names[g] for g in numbers)
        if self.family.n_outputs == 1:
            return tuple(map(schema.name, numbers))
        classes: Any = self.family.classes
        pairs = zip(*np.divmod(numbers, schema.n_columns), strict=True)
        return tuple(f"{schema.name(j)} ({classes[k]})" for k, j in pairs)

    def check(self, X: Any, y: Any) -> float:
        """Test the KKT conditions on the grid."""
        order, _, penalty = self.grouping.arrange(np.ones(len(self.l2), dtype=bool))

        def violations(points: slice, coefs: Floats, correlations: Floats) -> Floats:
            state = coefs[:, order], (correlations - self.l2 * coefs)[:, order]
            return penalty.violations(self.lambdas[points, None], *state).clip(0)

        scale = None if self._is_ridge else self.lambdas[0] * self._solver.unit
        return check_listed(self, X, y, violations, scale)

    def relaxed(self) -> Record:
        """The unpenalised refits of the active sets."""
        if self._is_ridge:
            return super().relaxed()
        state = {part.name: getattr(self, part.name) for part in fields(GroupedRecord)}
        return replace(RelaxedGroupedRecord(**state), title=f"Relaxed {self.title.lower()}")

    @property
    def wording(self) -> Wording:
        """Each penalty has a norm of its own."""
        if self._is_ridge:
            return Wording("L2", "Effective degrees of freedom")
        return Wording("L1" if self.group_names is None else "Group")

    def sizes(self) -> Floats:
        """The size of the model at each listed point, for the top axis."""
        return self.df if self._is_ridge else super().sizes()


@dataclass(frozen=True, eq=False)
class RelaxedGroupedRecord(GroupedRecord):
    """At each place on a curved path, the unpenalised refit of the variables that are non-zero.

    Its grid ends before the first model whose variables alone have no unpenalised optimum.
    """

    refits: dict[bytes, Any] = field(default_factory=dict)  # By their sets of variables.

    @cached_property
    def _original(self) -> GroupedRecord:
        return GroupedRecord(*(getattr(self, part.name) for part in fields(GroupedRecord)))

    @cached_property
    def lambdas(self) -> Floats:
        """The original's grid, as far as refits exist."""
        grid = self._original.lambdas
        refits = map(self._refit, self._original.points(grid, "lambda"))
        return grid[: next((k for k, refit in enumerate(refits) if isinstance(refit, str)), None)]

    def _refit(self, point: Point) -> Point | str:
        if (key := np.sort(point.columns).tobytes()) not in self.refits:
            self.refits[key] = self._solver.refit(point)
        return self.refits[key]

    def points(self, s: Floats, mode: str) -> list[Point]:
        """Refit the original's active sets."""
        points = []
        for point in self._original.points(s, mode):
            if isinstance(refit := self._refit(point), str):
                raise ValueError(
                    f"With the variables that are in the model at lambda = {point.lam:g}, {refit}, "
                    "so they have no unpenalised fit. Use a larger lambda, or the path itself."
                )
            points.append(refit._replace(lam=point.lam))
        return points

    def df_of(self, point: Point) -> float:
        """The number of independent variables in a refit."""
        return self._solver.rank(point)

    def minimise(self, loss: Any) -> tuple[float, str]:
        """Search below the grid only if refits exist there."""
        if self._solver.has_every_refit():
            return super().minimise(loss)
        step, mode = Record.minimise(self, loss)
        if len(self.lambdas) < len(self._original.lambdas) and self.df[int(step)] == self.df[-1]:
            raise ValueError(
                "The criterion still falls where the refits end, since with the next variables "
                f"{self._solver.recession() or 'there is no unpenalised fit'}. Choose on the path "
                "itself, without relaxed()."
            )
        return step, mode

    def check(self, X: Any, y: Any) -> float:
        """Test that each refit's gradient is zero."""
        shrunk = self._original.solve(self.lambdas, "lambda").coefs
        offered = np.zeros((*shrunk.shape[:-1], len(self.setup.multiplier)), bool)
        offered[..., self.used] = shrunk != 0

        def violations(points: slice, coefs: Floats, correlations: Floats) -> Floats:
            left = refit_violations(coefs, correlations, self.setup.spec.positive)
            return left[offered[points].reshape(coefs.shape)]

        return check_listed(self, X, y, violations)

    def norms(self) -> Floats:
        """Those of the original path, on whose axis the refits are drawn."""
        return self._original.norms()[: len(self.lambdas)]
