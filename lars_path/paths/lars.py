"""The paths that the homotopy engine traces: the lasso and its relatives, with any fixed l2."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lars_path.designs.squared_error import SquaredError
from lars_path.inputs.arrays import slices
from lars_path.paths.check import restate
from lars_path.paths.model import Fit
from lars_path.paths.record import Estimates, Profile
from lars_path.paths.relaxed import RelaxedRecord, without_observations
from lars_path.paths.straight import StraightRecord, interpolate_many
from lars_path.penalties.groups import GroupPenalty
from lars_path.problems.prepare import prepare_again
from lars_path.problems.records import Problem
from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.homotopy import Knots, Rules
from lars_path.solvers.homotopy.optimality import worst_violation
from lars_path.solvers.quadratic.degrees_of_freedom import degrees_of_freedom
from lars_path.solvers.refit import gram_rounding, refit

# Below this share of y'y, the RSS is taken from the residual and not by subtraction.
_CANCELS = 1e-4
_MANY = 256  # Queries.


@dataclass(frozen=True, eq=False)
class LarsRecord(StraightRecord):
    """Every knot of a lasso, least-angle, stagewise or stepwise path.

    With a ridge term, `df` is the trace of the hat matrix, but ``mode="df"`` counts coefficients.
    """

    rules: Rules
    knots: Knots
    core: SquaredError  # On the used columns, for refits and exact sums of squares.
    last_objective: float  # The RSS plus the ridge term, at the last knot.
    scale: float = 1.0  # Multiplies the coefficients, to undo the shrinkage of a ridge term.

    @classmethod
    def of(
        cls, title: str, problem: Problem, rules: Rules, knots: Knots, scale: float = 1.0
    ) -> LarsRecord:
        """Keep what the queries need of a problem, apart from the user's X."""
        core = problem.loss.restrict(knots.used, accurate=knots.ill_conditioned)
        setup = problem.setup
        last = setup.total_squares - sum(knots.gains.tolist())  # Quicker for a few.
        if last < _CANCELS * setup.total_squares:
            core, last = _measure_near_exact_fit(problem, core, knots, rules.l2)
        return cls(title, setup, knots.used, knots.stopped_by, rules, knots, core, last, scale)

    @cached_property
    def lambdas(self) -> Floats:
        """The penalty at each knot: strictly decreasing to 0, except on a stepwise path."""
        return self.knots.lambdas / self.setup.units.l1

    @cached_property
    def counts(self) -> Indices:
        """The number of non-zero coefficients at each knot."""
        return np.count_nonzero(self.knots.coefs, axis=1)

    @cached_property
    def df(self) -> Floats:
        """The degrees of freedom at each knot."""
        if self.rules.l2:
            return np.array([self._hat_trace(coefs) for coefs in self.listed().coefs])
        return self.counts.astype(float)

    @cached_property
    def deviance(self) -> Floats:
        """The weighted residual sum of squares at each knot."""
        if self.scale != 1:
            return self._rss_of(self.listed().coefs)
        gains, total = self.knots.gains, self.setup.total_squares
        from_start = total - np.cumsum(gains)
        from_end = self.last_objective + np.append(np.cumsum(gains[:0:-1])[::-1], 0.0)
        rss = np.where(from_start > _CANCELS * total, from_start, from_end)
        if self.rules.l2:
            rss -= self.rules.l2 * (np.square(self.knots.coefs) @ self._factors)
        return np.maximum(rss, 0.0)

    @property
    def fold_modes(self) -> tuple[str, ...]:
        """A stepwise path's lambdas need not fall, so they cannot align its folds."""
        return ("step", "fraction") if self.rules.method == "stepwise" else super().fold_modes

    def listed(self) -> Estimates:
        """The solution at each knot."""
        return self.centred(self.scale * self.knots.coefs)

    def dense_coefs(self, s: Floats, mode: str) -> Floats:
        """Many queries are quicker from knots that are in the units of X already."""
        if len(s) < max(_MANY, len(self.lambdas)) or len(self.used) < len(self.setup.multiplier):
            return super().dense_coefs(s, mode)
        knots = self.predictor(self.listed()).coefs
        return interpolate_many(knots, *self.locate(s, mode))

    def describe(self, s: float, mode: str) -> Fit:
        """With a ridge term, one model takes one trace, and not that of every knot."""
        fit = super().describe(s, mode)
        if not self.rules.l2:
            return fit
        coefs = self.solve(np.array([s]), mode).coefs
        rss = fit.deviance if self.scale == 1 else self._rss_of(coefs)[0]
        return Fit(fit.lam, self._hat_trace(coefs[0]), rss)

    def check(self, X: Any, y: Any) -> float:
        """Test every knot and every segment, before any rescaling."""
        problem = prepare_again(X, y, self.setup.spec)
        coefs, of_intercept = restate(self, self.knots.coefs, problem)
        knots = self.knots._replace(coefs=coefs)
        violation = worst_violation(problem.loss, self.setup.spec.penalty, self.rules, knots)
        # Where nothing enters, the correlations are rounding: the most they could be is the scale.
        most = np.sqrt(problem.design.squared_norms.max() * problem.loss.total_squares)
        scale = knots.lambdas[0] or most or 1.0
        return float(max(violation, of_intercept) / scale)

    def relaxed(self) -> RelaxedRecord:
        """Least squares on each active set."""
        return RelaxedRecord.of(replace(self, scale=1.0), without_observations(self.core))

    def supports(self) -> Mask:
        """A stagewise variable is active while it moves, and keeps its value when it leaves."""
        supports = self.knots.coefs != 0
        supports[1:] |= supports[:-1].copy()
        if self.rules.method != "stagewise":
            return supports
        moves = np.diff(self.knots.coefs, axis=0, prepend=0.0) != 0
        return np.where(self._factors == 0, supports, moves)

    def parameters(self) -> Floats:
        """As in R, a knot is charged for the active set of the step that reached it."""
        return self.df if self.rules.l2 else self.supports().sum(axis=1, dtype=float)

    def noise_variance(self) -> float | None:
        """That of least squares, which is done apart if the path ends at ridge regression."""
        if self.rules.l2 and self.complete:
            coefs, rss = refit(self.core, np.ones((1, len(self.used)), bool), positive=False)
            return self.residual_variance(int(np.count_nonzero(coefs)), rss[0])
        noise = super().noise_variance()
        if noise is None or self.rules.method != "stagewise":
            return noise
        rank = np.linalg.matrix_rank(self.core.compact().design.columns())
        return self.residual_variance(rank, self.deviance[-1])

    def profile(self, xvar: str) -> Profile:
        """The knots, and the points between them at which a line bends on this axis."""
        knots = x = self.axis(xvar)
        positions = np.arange(len(knots), dtype=float)
        if xvar == "log_lambda":
            knots = knots[knots > 0]
            positions = np.union1d(positions[: len(knots)], self.steps_in_log_lambda(200))
            x = np.interp(positions, np.arange(len(x)), x)
        elif xvar in ("fraction", "norm"):
            positions, norms = self.norm_profile
            x = norms / (norms[-1] or 1.0) if xvar == "fraction" else norms
        coefs = self.solve(positions, "step").coefs
        return Profile(x, coefs, np.count_nonzero(coefs, axis=1), knots)

    # As a straight path

    def at_knots(self, steps: Indices) -> Floats:
        """The standardised coefficients at these knots."""
        coefs = self.knots.coefs.take(steps, axis=0)
        return coefs if self.scale == 1 else self.scale * coefs

    def count_below(self, step: int) -> int:
        """The number of non-zero coefficients inside the segment from this knot."""
        return int(self.knots.coefs[step : step + 2].any(axis=0).sum())

    def curvature(self, step: int) -> float:
        """|Z (b' - b)|^2 for the segment from this knot."""
        change = self.move(step)
        return float(np.vdot(self.core.design.gram_product(change), change))

    @cached_property
    def norm_profile(self) -> tuple[Floats, Floats]:
        """Fractional steps between which the norm is linear, and the norm at each."""
        positions = np.union1d(np.arange(len(self.lambdas)), self._zero_crossings())
        norms = np.empty(len(positions))
        for part in slices(len(positions), 1 + 2**20 // max(len(self.used), 1)):
            sizes = np.abs(self.solve(positions[part], "step").coefs)
            norms[part] = np.einsum("kj,j->k", sizes, self._factors)
        return positions, norms

    def _zero_crossings(self) -> Floats:
        """Where a coefficient changes sign, as a penalised one never does in the lasso."""
        if self.rules.method == "lasso":
            return np.empty(0)
        coefs = self.knots.coefs
        steps, columns = np.nonzero(np.sign(coefs[:-1]) * np.sign(coefs[1:]) < 0)
        before, after = coefs[steps, columns], coefs[steps + 1, columns]
        return steps + before / (before - after)

    @property
    def _factors(self) -> Floats:
        return self.setup.spec.penalty[self.used]

    def _rss_of(self, coefs: Floats) -> Floats:
        residuals = self.core.residuals(coefs, np.arange(len(self.used)))
        return self.rss_if_known(np.square(residuals).sum(axis=1))

    def _hat_trace(self, coefs: Floats) -> float:
        active, design = np.flatnonzero(coefs), self.core.design
        ridge, l2 = self._factors[active], self.rules.l2
        penalty = GroupPenalty(np.ones(len(active), dtype=np.intp), ridge, ridge)
        columns, norms = design.columns(active).T, np.sqrt(design.squared_norms[active])
        return self.scale * degrees_of_freedom(columns, norms, penalty, coefs[active], l2)


def _measure_near_exact_fit(
    problem: Problem, core: SquaredError, knots: Knots, l2: float
) -> tuple[SquaredError, float]:
    """Take the last objective from the residual, and keep rows if a Gram matrix would lose it."""
    loss, coefs = problem.loss, knots.coefs[-1:]
    source = core if knots.ill_conditioned else loss
    columns = np.arange(len(knots.used)) if knots.ill_conditioned else knots.used
    last = np.square(source.residuals(coefs, columns)).sum()
    if l2:
        last += l2 * (np.square(coefs[0]) @ problem.setup.spec.penalty[knots.used])
    rounding = gram_rounding(source, coefs, columns)[0]
    if not loss.design.has_accurate_rows:  # No rows were ever seen.
        return core, last if last > rounding else 0.0
    if last < 1e4 * rounding and not core.design.has_rows:
        return loss.restrict(knots.used, accurate=True), last
    return core, last
