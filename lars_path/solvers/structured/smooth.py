"""``loss(b) + lambda * norm1(D b)`` for any smooth convex loss, by proximal Newton steps.

Each step minimises the loss's quadratic model with the penalty, exactly (Lee, Sun and Saunders
2014). A step that does not pay is taken again with more damping (Levenberg 1944), and not cut
short, so that every iterate has exact zeros in D b.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from lars_path.losses.likelihood import quietly
from lars_path.losses.separation import find_separation
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.continuation.problem import Crossing, CurvedProblem, Margins, Point
from lars_path.solvers.continuation.tracker import Tracker
from lars_path.solvers.structured.active_set import PenalisedQuadratic
from lars_path.solvers.structured.dual_path import out_of_precision
from lars_path.solvers.structured.faces import Faces, Iterate, States
from lars_path.solvers.structured.optimality import worst_violation
from lars_path.solvers.structured.smooth_loss import Slope, SmoothLoss

_TOLERANCE, _LOOSEST = 1e-14, 1e-10  # Errors in the gradient, as shares of its terms.
_NEARLY_ZERO = 1e-20  # Lambda 0 is taken as this share of the largest, so as to be the limit.
_FLOORS = 1e-40, 1e-12, 1e-9, 1e-6, 1e-3  # Least dampings to try, as shares of the curvature.
_MAX_STEPS, _MAX_CORRECTIONS = 1000, 12
_MOST_MISSES = 10  # Steps in a row that fail to minimise their model.


class StructuredProblem(CurvedProblem):
    """A smooth loss with a structured penalty. Its terms are the rows of D.

    A point's variables are those of the loss, and after them the jumps D b. The faces are
    those of `unit` times the user's D, so that lambda is in the user's convention.
    """

    def __init__(self, loss: SmoothLoss, faces: Faces, unit: float = 1.0):
        self.loss, self._faces, self._unit = loss, faces.fresh(), unit
        self._n_rows, self._size = self._faces.matrix.shape
        self._row_sizes = abs(self._faces.matrix).sum(axis=1)
        self._gradient_size = 0.0
        self.null = self._find_null()

    def solve_run(self, start: Point, lambdas: Floats) -> list[Point]:
        """The solution at the first lambda."""
        lam = float(lambdas[0])
        return [self._point(lam, self._solve(self._iterate(start), self._positive(lam)))]

    def stride(self, start: float, target: float) -> float:
        """Long jumps are safe, but take more steps than a few short ones."""
        return 0.1 if start > 1e-10 * self.null.lam else 0.0

    def reset(self) -> None:
        """Empty the workspace."""
        self._faces = self._faces.fresh()

    def fresh(self) -> Self:
        """The same problem with an empty workspace."""
        other = copy(self)
        other.reset()
        return other

    def signs(self, point: Point) -> States:
        """The signs of D b."""
        return self._iterate(point).signs

    def margins(self, points: Sequence[Point]) -> list[Margins]:
        """Each row's jump, or else how far its u is from the bounds."""
        return [self._margins(self._iterate(point), self._positive(point.lam)) for point in points]

    def locate(self, crossings: Sequence[Crossing]) -> list[Point | None]:
        """Correct b and lambda together, from the side on which the rows are not zero."""
        return [self._locate(crossing) for crossing in crossings]

    def without(self, point: Point, terms: Indices) -> Point:
        """Project a solution on the face in which these rows are zero as well."""
        signs = self.signs(point)
        if not signs[terms].any():
            return point
        signs[terms] = 0
        return self._point(point.lam, self._project(self._iterate(point).coef, signs))

    def size(self, signs: States) -> int:
        """The nullity of the rows that are zero (Tibshirani and Taylor 2011)."""
        return self._faces.dimension(signs) - (self._size - self.loss.n_coefs)

    def coefficients(self, points: Sequence[Point]) -> tuple[Floats, Floats]:
        """The coefficients, or the values at the nodes of a signal, and the intercepts."""
        coefs = np.reshape([self._iterate(point).coef for point in points], (-1, self._size))
        if self._is_level_free:
            coefs = coefs - np.average(coefs, axis=1, weights=self.loss.masses)[:, None]
        return coefs[:, : self.loss.n_coefs], coefs[:, self.loss.n_coefs :].sum(axis=1)

    def norm(self, point: Point) -> float:
        """``norm1(D b)``."""
        return float(np.abs(point.values[point.columns >= self._size]).sum()) / self._unit

    def df(self, point: Point) -> float:
        """The size of the model."""
        return self.size(self.signs(point))

    def deviance(self, point: Point) -> float:
        """The deviance of the likelihood."""
        return float(self.loss.likelihood.deviance(self.eta(point)[None])[0])

    def eta(self, point: Point) -> Floats:
        """The linear predictor of the training rows, without the offset."""
        variables = np.column_stack(self.coefficients([point]))[:, : self._size]
        return self.loss.eta(variables)[0]

    def violation(self, loss: SmoothLoss, points: Sequence[Point], coefs: Floats) -> float:
        """How far `coefs`, with the signs of `points`, are from optimal for a loss read afresh."""
        faces, null = self._faces.fresh(), loss.at(coefs[0])
        sizes = loss.gradient_sizes(null, loss.likelihood.hessian(null.eta))
        claims = (
            (coef, self.signs(point), -loss.at(coef).gradient, point.lam)
            for point, coef in zip(points, coefs, strict=True)
        )
        return worst_violation(faces.matrix, faces, claims, self.null.lam, abs(coefs).max(), sizes)

    def recession(self) -> str | None:
        """Why the loss has no minimum at lambda = 0, or None if it has one."""
        return self._recession

    @cached_property
    def _recession(self) -> str | None:
        if np.any(self.loss.l2) or not self.null.lam:
            return None
        columns, eta = self.loss.columns(), None
        if isinstance(columns, np.ndarray):  # A fit near the end spares a dense linear programme.
            eta = self.eta(Tracker(self.fresh()).solve_one(1e-5 * self.null.lam))
        return find_separation(self.loss.likelihood, columns, eta=eta)

    @cached_property
    def _is_level_free(self) -> bool:
        """Whether adding a constant to b changes nothing, as in a Cox model of a signal."""
        ones = np.ones(self._size)
        if self.loss.likelihood.family.has_intercept or np.any(self.loss.l2):
            return False
        is_unpenalised = np.all(np.abs(self._faces.matrix @ ones) <= 16 * EPS * self._row_sizes)
        return bool(is_unpenalised and not np.ptp(self.loss.eta(ones[None])))

    def _point(self, lam: float, iterate: Iterate) -> Point:
        values = np.concatenate(iterate)
        return Point(lam, np.flatnonzero(values), values[values != 0])

    def _iterate(self, point: Point) -> Iterate:
        values = point.dense(self._size + self._n_rows)
        return Iterate(values[: self._size], values[self._size :])

    def _positive(self, lam: float) -> float:
        return lam or _NEARLY_ZERO * self.null.lam

    def _project(self, coef: Floats, signs: States) -> Iterate:
        return self._faces.fit(signs, coef, np.ones(self._size), 0.0, 0.0)

    def _find_null(self) -> Point:
        """The best b with ``D b = 0``, and the least lambda at which it is optimal."""
        loss, signs = self.loss, np.zeros(self._n_rows, np.int8)
        start = self._project(loss.start, signs)
        if loss.likelihood.is_degenerate:
            return self._point(0.0, Iterate(loss.start, start.jumps))
        basis = self._faces.basis(signs)
        free = basis[:, abs(basis).T @ (loss.l2 + np.zeros(self._size)) == 0]
        if free.shape[1] and (reason := find_separation(loss.likelihood, loss.columns(free))):
            raise ValueError(
                f"No lambda has a solution: {reason}, in a direction that D does not penalise. "
                "Penalise it too, by a lower order, sparsity=, l2= or more rows in D."
            )
        null = self._solve(start, None)
        slope, lam = loss.at(null.coef), 0.0
        sizes = self._model(slope)[1]
        self._gradient_size = sizes.max()
        # Each direction of descent says how large lambda must be to stop it (Dinkelbach 1967).
        for _ in range(100 * (np.abs(slope.gradient) > _TOLERANCE * sizes).any()):
            escape = self._faces.escape(signs, -slope.gradient, lam)
            if not escape.jumps.any():
                break
            lam -= float(escape.slacks.min())
        return self._point(lam, null)

    def _model(self, slope: Slope, least: float = 0.0) -> tuple[PenalisedQuadratic, Floats]:
        """The quadratic model, and the size of the terms in each entry of the gradient."""
        loss, curvature = self.loss, self.loss.likelihood.hessian(slope.eta)
        hessian, size = loss.hessian(curvature), np.abs(slope.eta).mean()
        sizes = loss.gradient_sizes(slope, curvature)
        masses = np.where(loss.masses > 0, loss.masses, loss.masses.max() or 1.0)
        # The least damping keeps every face's system regular, and changes no fixed point.
        is_local = hessian.is_diagonal and self._faces.is_local
        typical = np.average(hessian.diagonal / masses) or 1.0
        floor = max(least, _FLOORS[0 if is_local else 1]) * typical * masses
        # A node without weight sinks, so that it comes to rest on a neighbour.
        sinks = (loss.masses == 0) & (is_local and least <= _FLOORS[0])
        sinking = sinks * floor * 1e6 * (size or 1.0)
        noise = 16 * EPS * np.average(sizes / masses) / typical
        noise = min(noise, 16 * EPS * (1 + np.abs(slope.coef).max()))
        parts = slope.coef, slope.gradient + sinking, hessian, floor, noise
        return PenalisedQuadratic(self._faces, *parts), sizes

    @quietly
    def _solve(self, point: Iterate, lam: float | None) -> Iterate:
        """The solution at `lam`, or for None the best b of the face that `point` is on."""
        slope, damping, least_error, stalls = self.loss.at(point.coef), 0.0, np.inf, 0
        value, misses = self.loss.value(slope), 0
        floors = iter(_FLOORS if self._faces.is_local else _FLOORS[1:])
        model, sizes = self._model(slope, floor := next(floors))
        for _ in range(_MAX_STEPS):
            damped = replace(model, damping=model.damping + damping * self.loss.masses)
            try:
                if lam is None:
                    new, violation = damped.best_on(point.signs, 0.0), 0.0
                else:
                    new, violation = damped.minimise(point, lam)
            except linalg.LinAlgError:
                damping = max(10 * damping, 100 * model.damping.max() / self.loss.masses.max())
                continue
            # The new b is optimal for a loss whose gradient differs from ours by these errors.
            new_slope, step = self.loss.at(new.coef), new.coef - point.coef
            errors = np.abs(new_slope.gradient - damped.gradient_at(new.coef))
            error, scale = errors.max(), max(sizes.max(), self._gradient_size)
            stalls = stalls + 1 if error > 0.9 * least_error else 0
            least_error = min(error, least_error)
            # Errors that no longer fall are rounding. The larger they are, the longer we wait.
            accepted = min(_TOLERANCE * 2.0 ** min(stalls, 20), _LOOSEST) * scale
            is_stalled = stalls and error <= accepted
            is_settled = is_stalled or np.all(errors <= _TOLERANCE * (sizes + 1e-10 * scale))
            is_optimal = not lam or violation <= _LOOSEST * max(self.null.lam, lam)
            if is_settled and is_optimal:
                return new
            misses = 0 if is_optimal else misses + 1
            if lam and (is_settled or misses > _MOST_MISSES):
                # Rounding hid a row's jump, on a face that has almost no curvature.
                if not (floor := next(floors, 0.0)):
                    raise out_of_precision(lam)
                model, sizes = self._model(slope, floor)
                damping, least_error, misses = 0.0, np.inf, 0
                continue
            bend = np.sum(step * damped.times(step[None])[0])
            before, after = ((lam or 0.0) * np.abs(p.jumps).sum() for p in (point, new))
            rounding = 1e-13 * (abs(value) + before + np.sum(sizes * np.abs(point.coef)))
            new_value = self.loss.value(new_slope)
            if new_value + after <= value + before - 1e-4 * bend + rounding:
                point, slope, value, damping = new, new_slope, new_value, damping / 10
                model, sizes = self._model(slope, floor)
            else:  # Add what would cut this step to a quarter, or to the size of eta.
                excess = np.abs(new_slope.eta - slope.eta).max() / (3 + np.abs(slope.eta).max())
                damping += max(3.0, excess) * bend / np.sum(self.loss.masses * step**2)
        if lam and lam < EPS * self.null.lam:
            raise out_of_precision(lam)
        raise ArithmeticError(
            f"The fit at lambda = {np.inf if lam is None else lam:.6g} did not converge, so the "
            "loss may have no minimum there. Use a larger lambda, or a loss that is bounded below."
        )

    def _margins(self, point: Iterate, lam: float) -> Margins:
        signs, residual = point.signs, -self.loss.at(point.coef).gradient
        slacks = self._faces.escape(signs, residual, lam).slacks
        if self._size - self._faces.dimension(signs) < np.count_nonzero(signs == 0):
            slacks = np.where(slacks < 0, slacks, lam)  # u is not unique, and so says no more.
        jumps = np.abs(point.jumps) / np.where(signs != 0, self._row_sizes, 1.0)
        in_dual = 1e-9 * lam + 1e-13 * self.null.lam
        noise = np.where(signs != 0, EPS * np.abs(point.coef).max(), in_dual)
        return Margins(signs, np.where(signs != 0, jumps, slacks), noise)

    @quietly
    def _locate(self, crossing: Crossing) -> Point | None:
        """Newton's method on b and lambda, with the rows' signs held (Zhou and Wu 2014).

        Other rows may change on the way, and turn these back. Then it halves the gap instead.
        """
        high, low, terms, _ = crossing
        side = high if self.signs(high)[terms].all() else low
        point, lam, held = self._iterate(side), side.lam, self.signs(side)[terms]
        slope, above, below = self.loss.at(point.coef), high.lam, low.lam
        for _ in range(_MAX_CORRECTIONS * held.all()):
            model, sizes = self._model(slope)
            try:
                point.jumps[terms] = held * np.maximum(held * point.jumps[terms], 1e-100)
                point, violation = model.minimise(point, lam, terms)
                signs = point.signs
                signs[terms] = held
                other = model.best_on(signs, 2 * lam)
            except linalg.LinAlgError:
                return None
            # In the model, b is linear in lambda on the face.
            rates = (other.jumps - point.jumps)[terms]
            shares, is_closing = -point.jumps[terms] / rates, (held * rates > 0) == (side is high)
            if not np.isfinite(shares).all():
                return None
            if np.abs(shares).max() < 1e-10:
                errors = np.abs(self.loss.at(point.coef).gradient - model.gradient_at(point.coef))
                if np.all(errors <= 1e-13 * sizes.max()):
                    signs[terms] = 0
                    event = self._point(lam, self._project(point.coef, signs))
                    return event if is_closing.all() and violation < 1e-9 * lam else None
            moved = lam * (1 + shares[0])
            if not (is_closing[0] and below * (1 - 1e-6) < moved < above * (1 + 1e-6)):
                is_above = (held[0] * point.jumps[terms[0]] > 0) == (side is high)
                above, below = (lam, below) if is_above else (above, lam)
                moved = (above + below) / 2
            moved = float(np.clip(moved, low.lam, high.lam))
            slope = self.loss.at(point.coef + (moved / lam - 1) * (other.coef - point.coef))
            lam = moved
        return None
