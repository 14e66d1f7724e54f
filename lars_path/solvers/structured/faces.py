"""The linear algebra of ``lambda * norm1(D b)`` at one lambda, for a line, a graph and any D.

A *face* is the b whose *jumps* D b are zero wherever some signs are. On it the penalty is the
linear ``lambda * signs' D b``. The best b of a face is the best of all if its residual, which is
minus the gradient of the loss, equals D'u for a u within +-lambda that agrees with the signs.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from lars_path.linalg.factors import cholesky, solve_factored
from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.structured.events import States
from lars_path.solvers.structured.graph import Graph, group_levels
from lars_path.solvers.structured.max_flow import route
from lars_path.solvers.structured.splines import fit_spline, new_space, spline_dual, spline_jumps
from lars_path.solvers.structured.trend import difference_matrix, running_dual, spacings_of

_TOLERANCE = 1e-12  # By how much of lambda u may pass its bounds.


class Iterate(NamedTuple):
    """b with its jumps, which are exactly zero where they are meant to be."""

    coef: Floats
    jumps: Floats

    @property
    def signs(self) -> States:
        """The signs of the jumps."""
        return np.sign(self.jumps).astype(np.int8)


class Escape(NamedTuple):
    """How the rows that are zero stand at the best b of a face."""

    slacks: Floats  # lambda - |u|. Where negative, the least by which any u passes its bounds.
    jumps: Floats  # Those of a direction of descent in these rows, or zeros if there is none.


class Faces(ABC):
    """The faces of one D, which is `matrix`. It keeps a workspace."""

    matrix: sparse.csr_array
    is_local = True  # Whether `fit` keeps its digits however much the weights differ.
    _shares: Floats  # The last u / lambda, to start the next from.

    @abstractmethod
    def basis(self, signs: States) -> Any:
        """Columns that span a face, dense or sparse."""

    @abstractmethod
    def fit(self, signs: States, y: Floats, weights: Floats, lam: float, noise: float) -> Iterate:
        """Minimise ``0.5 * sum(weights * (y - b)^2)`` plus the penalty, on a face.

        A jump that an error of `noise` in b could explain is returned as zero.
        """

    @abstractmethod
    def escape(self, signs: States, residual: Floats, lam: float) -> Escape:
        """Look for u, given the residual at the best b of a face."""

    def dual(self, signs: States, residual: Floats, lam: float) -> Floats:
        """The u that comes nearest to ``D'u = residual``, as a witness for a check."""
        self.escape(signs, residual, lam)
        return lam * self._shares

    def dimension(self, signs: States) -> int:
        """The nullity of the rows that are zero."""
        return self.basis(signs).shape[1]


class SplineFaces(Faces):
    """A trend of order 1 or more, in O(n)."""

    def __init__(self, x: Floats, order: int):
        self.matrix, self._spacings = difference_matrix(x, order), spacings_of(x, order)
        self._space = new_space(len(x), order)

    def basis(self, signs: States) -> sparse.csr_array:
        """The B-splines."""
        n, width = self._space.band.shape
        self.fit(signs, np.zeros(n), np.ones(n), 0.0, 0.0)
        columns = self._space.piece[:, None] + np.arange(width)
        entries = self._space.basis[-1].flatten(), columns.ravel(), width * np.arange(n + 1)
        return sparse.csr_array(entries, shape=(n, self.dimension(signs)))

    def fit(self, signs: States, y: Floats, weights: Floats, lam: float, noise: float) -> Iterate:
        """Fit a spline."""
        coef, jumps = np.empty(len(y)), np.zeros(len(signs))
        breaks = fit_spline(self._spacings, y, weights, signs, lam, self._space, coef)
        jumps[signs != 0] = spline_jumps(self._spacings, breaks, noise, self._space)
        return Iterate(coef, jumps)

    def escape(self, signs: States, residual: Floats, lam: float) -> Escape:
        """Sum the residual up to u."""
        dual = residual.copy()
        spline_dual(self._spacings, signs, lam, self._space, dual)
        return _escape_at_peaks(dual[: len(signs)], lam)

    def dual(self, signs: States, residual: Floats, lam: float) -> Floats:
        """The only u there can be."""
        return running_dual(self._spacings, residual)

    def dimension(self, signs: States) -> int:
        """The rows are independent."""
        return self.matrix.shape[1] - len(signs) + int(np.count_nonzero(signs))


def _escape_at_peaks(dual: Floats, lam: float) -> Escape:
    """Open one row in each run that is past its bound: the worst, or the last of those that tie."""
    slacks, jumps = lam - np.abs(dual), np.zeros(len(dual))
    rows = np.flatnonzero(slacks < -_TOLERANCE * lam)
    if len(rows):
        sides, values = np.sign(dual[rows]), slacks[rows]
        is_first = np.r_[True, (np.diff(rows) > 1) | (np.diff(sides) != 0)]
        runs = np.cumsum(is_first) - 1
        worst = np.flatnonzero(
            values == np.minimum.reduceat(values, np.flatnonzero(is_first))[runs]
        )
        last = worst[np.diff(runs[worst], append=-1) != 0]
        jumps[rows[last]] = sides[last]
    return Escape(slacks, jumps)


class GraphFaces(Faces):
    """A graph. A face fuses nodes in groups, u is a flow, and descent raises one side of a cut."""

    def __init__(self, graph: Graph):
        self.matrix, self._graph, self._ends = graph.matrix(), graph, graph.ends.ravel()
        self._starts, self._arcs = graph.incidence()
        self._shares = np.zeros(len(graph.ends))

    def basis(self, signs: States) -> sparse.csr_array:
        """The indicators of the groups, apart from the ground's."""
        groups = self._groups(signs)
        indicators = sparse.eye_array(groups.max() + 1, format="csr")[groups[:-1]]
        return indicators[:, np.arange(groups.max() + 1) != groups[-1]]

    def fit(self, signs: States, y: Floats, weights: Floats, lam: float, noise: float) -> Iterate:
        """Give each group its level."""
        groups, (tails, heads) = self._groups(signs), self._graph.ends.T
        levels = group_levels(
            groups[:-1], y, weights, self._graph.spread(lam * signs.astype(float))
        )
        levels = np.append(levels, 0.0)
        levels[groups[-1]] = 0.0
        coef = levels[groups]
        steps = coef[heads] - coef[tails]
        return Iterate(coef[:-1], self._graph.strengths * steps * (np.abs(steps) > noise))

    def escape(self, signs: States, residual: Floats, lam: float) -> Escape:
        """Route the residual within the groups. What cannot get through marks a cut."""
        graph, groups, is_zero = self._graph, self._groups(signs), signs == 0
        shares, limits = np.where(is_zero, self._shares, signs), lam * graph.strengths * is_zero
        excess = np.append(residual - graph.spread(lam * shares), 0.0)
        totals = np.bincount(groups, excess)  # The ground's takes any amount. The rest is rounding.
        excess[-1], totals[groups[-1]] = -totals[groups[-1]], 0.0
        excess -= (totals / np.bincount(groups))[groups]
        room = np.column_stack([limits * (1 + shares), limits * (1 - shares)])
        is_stuck = route(self._starts, self._arcs, self._ends, room.reshape(-1), excess)
        self._shares = np.divide(room[:, 0] - room[:, 1], room.sum(1), out=shares, where=limits > 0)

        tails, heads = graph.ends.T
        sides = (1.0 * is_stuck[heads] - is_stuck[tails]) * is_zero
        parts = graph.groups(np.flatnonzero(is_zero & (sides == 0)))
        raised = parts[np.where(sides > 0, heads, tails)]
        widths = np.bincount(raised, graph.strengths * np.abs(sides), parts.max() + 1)
        beyond = np.bincount(parts, excess)[raised] / np.where(sides != 0, widths[raised], np.inf)
        is_open = beyond > _TOLERANCE * lam
        slacks = np.where(is_open, -beyond, lam * (1 - np.abs(self._shares)))
        return Escape(slacks, sides * graph.strengths * is_open)

    def dimension(self, signs: States) -> int:
        """The number of groups, apart from the ground's."""
        return int(self._groups(signs).max())

    def _groups(self, signs: States) -> Indices:
        return self._graph.groups(np.flatnonzero(signs == 0))


class ChainFaces(GraphFaces):
    """A chain, whose groups are runs and whose only u is a running sum."""

    def __init__(self, size: int):
        ends = np.column_stack([np.arange(size - 1), np.arange(1, size)])
        super().__init__(Graph(size, ends, np.ones(size - 1)))

    def escape(self, signs: States, residual: Floats, lam: float) -> Escape:
        """Sum the residual up to u, starting afresh at each break."""
        sums, breaks = -np.cumsum(residual[:-1]), np.flatnonzero(signs)
        drift = np.append(0.0, sums[breaks] - lam * signs[breaks])[np.cumsum(signs != 0)]
        return _escape_at_peaks(np.where(signs == 0, sums - drift, lam * signs), lam)

    def dual(self, signs: States, residual: Floats, lam: float) -> Floats:
        """The only u there can be."""
        return running_dual((), residual)

    def _groups(self, signs: States) -> Indices:
        return np.cumsum(np.concatenate([[False], signs != 0, [True]]))


class DenseFaces(Faces):
    """Any D, in units where b is multiplied by `scales` and each row has length 1."""

    is_local = False

    def __init__(self, matrix: sparse.csr_array, scales: Floats):
        self.matrix, self._scales, rows = matrix, scales, matrix.toarray() / scales
        lengths = np.hypot.reduce(rows, axis=1)
        self._lengths = np.where(lengths > 0, lengths, 1.0)
        self._rows, self._shares = rows / self._lengths[:, None], np.zeros(len(rows))
        self._rounding = 32 * EPS * np.sqrt(len(scales))
        self._last = np.ones(len(rows), bool), np.eye(len(scales))

    def basis(self, signs: States) -> Floats:
        """The null space of the rows that are zero."""
        return self._null_space(signs) / self._scales[:, None]

    def fit(self, signs: States, y: Floats, weights: Floats, lam: float, noise: float) -> Iterate:
        """Solve the normal equations in the basis."""
        basis = self.basis(signs)
        side = product(weights * y - self.matrix.T @ (lam * signs), basis)
        coef = product(basis, solve_definite(product(basis.T * weights, basis), side))
        jumps, size = self.matrix @ coef, np.linalg.norm(coef * self._scales)
        rounding = self._lengths * (noise * self._scales.min() + self._rounding * size)
        return Iterate(coef, jumps * ((signs != 0) & (np.abs(jumps) > rounding)))

    def escape(self, signs: States, residual: Floats, lam: float) -> Escape:
        """Bring D'u nearest to the residual. What is left is the steepest direction of descent."""
        is_zero, limits = signs == 0, lam * self._lengths
        rows, null = self._rows[is_zero], self._null_space(signs)
        target = residual / self._scales - product(limits * signs, self._rows)
        target -= product(null, product(target, null))
        shares = np.where(is_zero, self._shares, signs)
        size = np.linalg.norm(target) + np.linalg.norm(limits * shares)
        dual = (limits * shares)[is_zero]
        direction, rates = _bounded_fit(rows, target, limits[is_zero], dual, self._rounding * size)
        shares[is_zero] = dual / limits[is_zero] if lam else 0.0
        self._shares, jumps = shares, np.zeros(len(signs))
        jumps[is_zero] = rates * self._lengths[is_zero]
        beyond = np.sum(direction**2) / (np.abs(jumps).sum() or np.inf)
        jumps *= beyond > _TOLERANCE * lam
        return Escape(np.where(jumps != 0, -beyond, lam * (1 - np.abs(shares))), jumps)

    def _null_space(self, signs: States) -> Floats:
        if not np.array_equal(signs != 0, self._last[0]):
            q, r, _ = linalg.qr(self._rows[signs == 0].T, pivoting=True, check_finite=False)
            self._last = signs != 0, q[:, np.count_nonzero(np.abs(np.diag(r)) > self._rounding) :]
        return self._last[1]


def solve_definite(matrix: Floats, side: Floats) -> Floats:
    """Solve with a positive definite matrix, which is lost, or raise LinAlgError."""
    if not len(side):
        return side
    if (factor := cholesky(matrix)) is None:
        raise linalg.LinAlgError("The Hessian is not positive definite on a face.")
    return solve_factored(factor, side)


def _bounded_fit(
    rows: Floats, target: Floats, limits: Floats, dual: Floats, noise: float
) -> tuple[Floats, Floats]:
    """Minimise ``|target - dual @ rows|`` in place, within +-limits (Stark and Parker 1995).

    Returns what is left of the target, and its products with the rows that are held at a limit.
    """
    is_free = np.abs(dual) < limits
    for _ in range(100 + 20 * len(rows)):
        left, step = target - product(dual, rows), np.zeros(len(rows))
        if is_free.any():
            options = {"cond": 1e-13, "lapack_driver": "gelsy", "check_finite": False}
            step[is_free] = linalg.lstsq(rows[is_free].T, left, **options)[0]
        if (is_past := np.abs(dual + step) > limits).any():
            shares = (np.sign(step) * limits - dual)[is_past] / step[is_past]
            first = np.flatnonzero(is_past)[shares.argmin()]
            dual[:] = np.clip(dual + shares.min() * step, -limits, limits)
            dual[first], is_free[first] = np.sign(step[first]) * limits[first], False
            continue
        dual += step
        left = target - product(dual, rows)
        rates = product(rows, left)
        rates[is_free | (np.abs(rates) <= noise)] = 0.0
        if not (rates * dual < 0).any():
            return left, rates
        is_free[np.argmin(rates * np.sign(dual))] = True
    raise FloatingPointError(
        "The rows of D are too nearly dependent for double precision. Drop rows that nearly "
        "repeat others, or bring the columns of X to similar sizes (standardize=True)."
    )
