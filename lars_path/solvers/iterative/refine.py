"""Iterative refinement: judge a solution on Z itself, and correct it on a rough copy."""

import numpy as np

from lars_path.data.design import Design
from lars_path.data.sparse import SparseDesign, compressed
from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.iterative import kernels

_ROUNDS = 6
_COOLING = 0.3  # The limits fall by this factor at a time, which keeps the model small on the way.
_CALM = 0.01  # Sweeps give way to conjugate gradients once this share of the signs or less turns.
_LEAST_CURVATURE = 1e-6  # With less, rounding would leave the solution vague.
_TIGHT = 1e-9  # A variable this near to entering or leaving may be tied with others.
_BATCH = 2e9  # Values read between chances to interrupt.


def solve_iteratively(design: Design, l1: float, l2: float, positive: bool) -> Floats | None:
    """The b that minimises ``0.5 |y - Z b|^2 + l1 |b|_1 + 0.5 l2 |b|^2``, to rounding level.

    Returns None if the data are so near dependent that b is vague, or that a direct method would
    be quicker. A dense `design` must hold Z as it is.
    """
    if not design.total_squares:
        return np.zeros(design.n_columns)
    with np.errstate(all="ignore"):  # What overflows ends as NaN, and is not accepted.
        solver = _Solver(design, l1, l2, positive)
        return solver.solve()


def _correlations(design: Design, coefs: Floats) -> Floats:
    """Z'(y - Z b)."""
    active = np.flatnonzero(coefs)
    if isinstance(design, SparseDesign):
        return design.correlate(design.residuals(coefs[None, active], active))[0]
    used = active if 16 * len(active) < len(coefs) else slice(None)  # Picking out costs more.
    Z = design.columns()
    return product(design.response - product(Z[:, used], coefs[used]), Z)


class _Solver:
    """Works on a y and columns of unit norm, so that every tolerance is relative."""

    def __init__(self, design: Design, l1: float, l2: float, positive: bool):
        n, p = design.n_rows, design.n_columns
        self._design, self._positive = design, positive
        self._usable = np.flatnonzero(design.squared_norms)
        self._size = np.sqrt(design.total_squares)
        self._to_unit = np.where(design.squared_norms > 0, design.squared_norms**-0.5, 0.0)

        self._table = np.zeros((5, p))
        self._coefs, self._correlations, self._limits, self._ridge, scaling = self._table
        self._correlations[:] = design.correlations * self._to_unit / self._size
        self._limits[:], self._ridge[:] = l1 * self._to_unit / self._size, l2 * self._to_unit**2
        self._has_signs = positive or l1 > 0
        # Wide ridge regression converges in the span of the rows, which only this scaling keeps.
        scaling[:] = 1 / (self._ridge + (self._has_signs or p <= n))

        # Iterating may take about as long as a direct method would, in visits to a column.
        self._visits_left = p * min(100 + min(n, p) // 4, 1000)
        if isinstance(design, SparseDesign):
            matrix, means = design.uncentred()
            starts, self._places, values = compressed(matrix)
            values *= self._to_unit.repeat(np.diff(matrix.indptr))
            self._columns = values, starts, means * self._to_unit
            self._visits_left *= int(np.clip(n * p / (10 * len(values) + 1), 1, 10))
        else:
            rows = np.empty((p, n), np.float32)
            kernels.copy_columns(design.columns(), self._to_unit, rows)
            self._columns, self._places = (rows.ravel(), n * np.arange(p + 1), np.zeros(p)), None
        self._precision = 8 * np.finfo(self._columns[0].dtype).eps

    def solve(self) -> Floats | None:
        """Correct the coefficients until the optimality conditions hold on Z itself."""
        design, coefs = self._design, np.zeros(self._design.n_columns)
        for round_ in range(_ROUNDS):
            worst = self._violation()
            if worst <= self._noise():
                return coefs if self._is_well_determined() else None
            if not self._correct(self._precision * worst, is_first=round_ == 0):
                break
            self._coefs[np.abs(self._coefs) * (1 + self._ridge) < self._noise() / 4] = 0.0
            coefs = self._coefs * self._to_unit * self._size
            self._correlations[:] = _correlations(design, coefs) * self._to_unit / self._size
        return None

    def _noise(self) -> float:
        """The rounding error of a correlation. Those of its terms add up like a random walk."""
        return 16 * EPS * (1 + float(np.linalg.norm(self._coefs)))

    def _excess(self) -> Floats:
        """How far each variable's pull is past its limit."""
        return (self._correlations if self._positive else np.abs(self._correlations)) - self._limits

    def _violation(self) -> float:
        slopes = self._limits * np.sign(self._coefs) + self._ridge * self._coefs
        return np.where(self._coefs != 0, np.abs(self._correlations - slopes), self._excess()).max()

    def _correct(self, aim: float, is_first: bool) -> bool:
        """Bring the violation on the rough copy down to `aim`, unless that takes too long."""
        change, everyone = self._no_change(), self._usable
        if is_first and self._limits.any():
            inflation = 1 + np.max(self._excess()[everyone] / self._limits[everyone])
            while (inflation := _COOLING * min(inflation, 1e6)) > 1:
                self._sweep(change, everyone, inflation)
                self._sweep(change, np.flatnonzero(self._coefs), inflation)
        while self._visits_left > 0:
            aim = max(aim, self._noise() / 4)
            if not self._has_signs:
                if self._conjugate_gradients(self._table, change, everyone, aim):
                    return True
                continue
            worst, turned = self._sweep(change, everyone)
            if not worst > 2 * aim:
                return True
            active = np.flatnonzero(self._coefs)
            # While signs turn, these equations are not the final ones, and a rough answer will do.
            reduction = 0.1 if turned else 0.0
            while turned > _CALM * len(active) and self._visits_left > 0:
                worst, turned = self._sweep(change, active)
            active = active[self._coefs[active] != 0]
            self._conjugate_gradients(self._table, change, active, max(aim, reduction * worst))
        return False

    def _is_well_determined(self) -> bool:
        """Whether the columns that are in the model, or nearly, are clearly independent.

        If they are not, their equations have no modest solution for a random right-hand side.
        """
        tight = self._usable[self._excess()[self._usable] > -_TIGHT]
        if (self._ridge[tight] >= _LEAST_CURVATURE).all():
            return True
        probe = self._table.copy()
        probe[kernels.COEFS] = probe[kernels.LIMITS] = 0.0
        probe[kernels.CORRELATIONS, tight] = np.random.default_rng(0).standard_normal(len(tight))
        change, self._positive = self._no_change(), False
        is_solved = self._conjugate_gradients(probe, change, tight, 1e-3)
        return is_solved and np.linalg.norm(probe[kernels.COEFS]) * _LEAST_CURVATURE < 1

    def _no_change(self) -> kernels.Vector:
        return np.zeros(self._design.n_rows + 1, self._columns[0].dtype)

    def _sweep(
        self, change: kernels.Vector, listed: Indices, inflation: float = 1.0
    ) -> tuple[float, int]:
        self._visits_left -= len(listed)
        return kernels.sweep(
            self._columns, self._places, self._table, self._positive, change, listed, inflation
        )

    def _conjugate_gradients(
        self, table: Floats, change: kernels.Vector, active: Indices, aim: float
    ) -> bool:
        """Take a batch of steps, and say whether they came to an end by themselves."""
        count, values = max(len(active), 1), len(self._columns[0]) + 1
        most = int(
            max(min(self._visits_left / count, 50 + 4 * count, max(_BATCH / values, 100)), 1)
        )
        passes = kernels.conjugate_gradients(
            self._columns, self._places, table, self._positive, change, active, aim, most
        )
        self._visits_left -= passes * count
        return passes < most
