"""The sure method: Newton's, on the dual, for any conditioning and any lambda down to 0.

With the singular value decomposition Z = U S A' and ``theta = S U' r / lambda``, the optimality
conditions become

    A theta in dP(b),        A' b + lambda theta / S^2 = U' y / S.

Nothing is squared, and at lambda = 0 they describe the limit of the path: the least-squares fit
of least penalty. Adding ``|b - centre|^2 / (2 step_size)`` to P makes b a function of theta, so the
second condition becomes the gradient of a convex function, which Newton's method minimises. The
centre then moves to b and the step size grows, until the added term has no effect. This is the
semismooth Newton augmented Lagrangian method of Li, Sun and Toh (2018).
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from lars_path.designs.squared_error import squared_error_of
from lars_path.linalg.factors import cholesky, solve_factored, unit_svd
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import add_gram, product
from lars_path.runtime.types import EPS, Floats
from lars_path.solvers.refit import non_negative_least_squares

_GROWTH = 10.0
_LARGEST_STEP_FACTOR = 1e12
_SETTLED = 5e-14
_MAX_CENTRES = 100


@dataclass(frozen=True)
class _Shrinkage:
    """The map from ``point = A theta + centre / step_size`` to b: a soft threshold.

    The `excess` of each group's norm over its weight is tiny when the step size is long. It is
    carried along by increments, since subtracting afresh would lose its digits.
    """

    penalty: GroupPenalty
    point: Floats
    excess: Floats
    gain: Floats

    def moved(self, shift: Floats, gain: Floats | None = None) -> _Shrinkage:
        penalty, point = self.penalty, self.point + shift
        growth = shift
        if not penalty.positive:
            both = penalty.norms(point) + penalty.norms(self.point)
            growth = penalty.sums((point + self.point) * shift) / np.where(both > 0, both, 1.0)
        return _Shrinkage(penalty, point, self.excess + growth, self.gain if gain is None else gain)

    def coefs(self) -> Floats:
        lengths = self.gain * np.maximum(self.excess, 0)
        if self.penalty.positive:
            return lengths
        return self.penalty.spread(lengths) * self.penalty.directions(self.point)

    def curvature_rows(self, basis: Floats) -> Floats:
        """Rows whose Gram matrix is A' J A, for the Jacobian J of this map."""
        active = np.flatnonzero(self.excess > 0)
        columns, part = self.penalty.columns(active), self.penalty.subset(active)
        rows, along = basis[columns], np.sqrt(self.gain[active])
        if part.singletons:
            return rows * along[:, None]
        # J scales by the gain along the group's direction, and by less across it.
        point = self.point[columns]
        across = along * np.sqrt(self.excess[active] / part.norms(point))
        direction = part.directions(point)
        radial = part.spread(part.sums(rows.T * direction) * (along - across)) * direction
        return rows * part.spread(across)[:, None] + radial.T


class DualNewton:
    """Solves ``min 0.5 |y - Z b|^2 + lambda P(b)``, where the rows of `columns` are Z's columns.

    Each column is known to within a few roundings of its entry in `norms`.
    """

    def __init__(self, columns: Floats, norms: Floats, y: Floats, penalty: GroupPenalty):
        # Rank is judged on unit columns, but a group can be rescaled only as a whole.
        self._unit_columns, self._y = columns / norms[:, None], y
        basis, self._values, rows = unit_svd(self._unit_columns)
        scales = np.maximum.reduceat(norms, penalty.starts)
        self._scales = penalty.spread(scales)
        self._shares = norms / self._scales
        self._basis = np.ascontiguousarray(basis * self._shares[:, None])
        self._rows = np.ascontiguousarray(rows)
        weights, ridge = penalty.weights / scales, penalty.ridge / scales**2
        self._penalty = GroupPenalty(penalty.sizes, weights, ridge, penalty.positive)
        self._size = float(np.linalg.norm(y))

    @property
    def has_full_rank(self) -> bool:
        """Whether the columns are independent."""
        return len(self._values) == len(self._scales)

    def solve(self, lam: float, start: Floats) -> tuple[Floats, Floats, Floats]:
        """The solution, and its residual as a fixed part and a part to multiply by lambda."""
        if lam == 0 and self._penalty.positive:
            return self._positive_limit(start)
        return self.solve_attainable(lam, start)

    def solve_attainable(self, lam: float, start: Floats) -> tuple[Floats, Floats, Floats]:
        """As `solve`, but at lambda = 0 the penalty must allow the least-squares fit."""
        explained = product(self._rows, self._y)
        target = explained / self._values
        if lam == 0 and self.has_full_rank:
            coefs = product(self._basis, target) / self._shares**2
            theta = product(self._penalty.gradient(coefs) / self._shares**2, self._basis)
        else:
            coefs, theta = self._minimise(lam / self._values**2, target, start * self._scales)
        fixed = self._y - product(explained, self._rows)
        return coefs / self._scales, fixed, product(theta / self._values, self._rows)

    def _positive_limit(self, start: Floats) -> tuple[Floats, Floats, Floats]:
        """Non-negative least squares settles the fit, and which columns may take part in it."""
        columns, coefs = self._unit_columns, np.zeros(len(start))
        lengths = non_negative_least_squares(squared_error_of(columns.T, self._y))
        fit = product(lengths, columns)
        if not lengths.any():
            return coefs, self._y, fit
        noise = 32 * EPS * (self._size + lengths.sum())
        part = np.flatnonzero((product(columns, self._y - fit) >= -noise) | (lengths > 0))
        newton = DualNewton(columns[part], np.ones(len(part)), fit, self._penalty.subset(part))
        found, _, moving = newton.solve_attainable(0.0, lengths[part])
        coefs[part] = lengths[part] if newton.has_full_rank else found
        return coefs / self._scales, self._y - fit, moving

    def _effect(self, coefs: Floats) -> float:
        """The norm that scaled coefficients would have on unit columns."""
        return float(np.linalg.norm(coefs * self._shares))

    def _first_dual(self, stiffness: Floats, target: Floats, coefs: Floats) -> Floats:
        """The theta that best fits both optimality conditions at the starting point."""
        active = self._penalty.spread(self._penalty.norms(coefs)) > 0
        rows, gradient = self._basis[active], self._penalty.gradient(coefs)[active]
        if not gradient.any():  # y / lambda would fit, but coming back from so far loses digits.
            return np.zeros_like(target)
        gain = self._effect(coefs) / np.linalg.norm(gradient)
        right = target - product(coefs, self._basis) + gain * product(gradient, rows)
        return _solve_normal(np.sqrt(gain) * rows, stiffness + 1e-2 * gain, right)

    def _minimise(self, stiffness: Floats, target: Floats, coefs: Floats) -> tuple[Floats, Floats]:
        """The outer loop. `stiffness` is lambda / S^2 and `target` is U' y / S."""
        penalty = self._penalty
        theta = self._first_dual(stiffness, target, coefs)
        step_factor = _GROWTH
        step_size = step_factor * self._natural_step_size(coefs, np.inf)
        point = product(self._basis, theta) + coefs / penalty.spread(step_size)
        gain = 1 / (penalty.ridge + 1 / step_size)
        shrink = _Shrinkage(penalty, point, penalty.dual_norms(point) - penalty.weights, gain)
        for _ in range(_MAX_CENTRES):
            centre = coefs
            theta, shrink, steps, exact = self._newton(stiffness, target, theta, shrink, centre)
            coefs = shrink.coefs()
            # The added term's gradient is all that now violates the conditions.
            slopes = np.maximum(penalty.norms(shrink.point), penalty.weights)
            slopes = np.where(penalty.weights > 0, slopes, slopes.max())
            # A long step size needs fewer centres, but makes Newton's method labour.
            growth = _GROWTH if steps < 12 or penalty.singletons else 1.0 if steps < 30 else 0.1
            # A move too small to see shows nothing while the step size can still grow.
            is_longest = step_factor >= (_LARGEST_STEP_FACTOR if growth > 1 else 1e3)
            allowed = _SETTLED * (step_size * slopes + is_longest * self._effect(coefs))
            if exact and (penalty.norms(coefs - centre) <= allowed).all():
                break
            step_factor = float(np.clip(growth * step_factor, 3.0, _LARGEST_STEP_FACTOR))
            longer = step_factor * self._natural_step_size(coefs, self._effect(coefs - centre))
            shift = coefs / penalty.spread(longer) - centre / penalty.spread(step_size)
            shrink, step_size = shrink.moved(shift, 1 / (penalty.ridge + 1 / longer)), longer
        return coefs, theta

    def _natural_step_size(self, coefs: Floats, last_move: float) -> Floats:
        """For each group, a length over a slope of the penalty.

        A group's constraint in the dual is a sphere, and the step size sets how steep its wall is.
        Newton's method creeps along a curved wall that is steep for the group's own length.
        """
        penalty = self._penalty
        size = self._effect(coefs) or self._size
        slope = float(np.max(penalty.weights + penalty.ridge * size)) or 1.0
        if penalty.singletons:
            return np.full(len(coefs), size / slope)
        return (penalty.norms(coefs) + np.clip(last_move, 1e-10 * size, size)) / penalty.weights

    def _newton(
        self, stiffness: Floats, target: Floats, theta: Floats, shrink: _Shrinkage, centre: Floats
    ) -> tuple[Floats, _Shrinkage, int, bool]:
        """The inner loop. Also returns its steps, and whether it went on to rounding level."""
        for steps in range(50 + 2 * len(theta)):
            coefs = shrink.coefs()
            gradient = product(coefs, self._basis) + stiffness * theta - target
            terms = self._effect(coefs) + self._size / self._values + np.abs(stiffness * theta)
            error = np.linalg.norm(np.maximum(np.abs(gradient) - 8 * EPS * terms, 0))
            enough = 1e-3 * min(self._effect(coefs - centre), self._effect(coefs), self._size)
            if error <= (enough if steps else 0.0):
                break
            # Damping keeps the step finite where too few groups are active to fix theta.
            damping = 0.1 * error / (np.linalg.norm(theta) + np.linalg.norm(shrink.point) or 1.0)
            rows = shrink.curvature_rows(self._basis)
            move = -_solve_normal(rows, stiffness + damping, gradient)
            shift = product(self._basis, move)
            length = _line_search(shrink, shift, float(gradient @ move), float(stiffness @ move**2))
            theta, shrink = theta + length * move, shrink.moved(length * shift)
        return theta, shrink, steps, bool(error == 0)


def _solve_normal(rows: Floats, diagonal: Floats, right: Floats) -> Floats:
    """Solve ``(rows' rows + diag(diagonal)) x = right``, by QR where Cholesky loses too much."""
    matrix = np.diag(diagonal)
    add_gram(matrix, rows)
    if (lower := cholesky(matrix, 1e-11)) is None:
        lower = linalg.qr(np.vstack([rows, np.diag(np.sqrt(diagonal))]), mode="raw")[1].T
    return solve_factored(lower, right)


def _line_search(shrink: _Shrinkage, shift: Floats, slope: float, curvature: float) -> float:
    """The step length at which the dual function stops falling.

    Its derivative is used, since differences of its values drown in rounding.
    """
    from scipy.optimize import brentq

    coefs = shrink.coefs()

    def derivative(length: float) -> float:
        change = shrink.moved(length * shift).coefs() - coefs
        value = slope + length * curvature + float(change @ shift)
        return 0.0 if abs(value) <= -0.05 * slope else value

    low, high = 0.0, 1.0
    while (value := derivative(high)) < 0 and high < 1e3:
        low, high = high, 8 * high
    if value <= 0 or slope >= 0:
        return high
    return float(brentq(derivative, low, high, xtol=1e-300, maxiter=200, disp=False))
