"""Iterative refinement: judge a solution on Z itself, and correct it on a rough copy."""

from collections.abc import Iterator

import numpy as np

from lars_path.data.design import Design, PlainDesign
from lars_path.data.sparse import SparseDesign, compressed
from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.iterative import kernels

_ROUNDS = 7
_COOLING = 0.3  # The limits fall by this factor at a time, which keeps the model small on the way.
_CALM = 0.01  # Sweeps give way to conjugate gradients once no more than this share of signs turn.
_LEAST_CURVATURE = 1e-6  # With less, rounding would leave the solution vague.
_TIGHT = 1e-9  # A variable this near to entering may be tied with those that are in.
_REACH = 1000  # How far a correction may move a correlation, in violations.
_BATCH = 2e9  # Values read between chances to interrupt.


def solve_iteratively(design: Design, l1: float, l2: float, positive: bool) -> Floats | None:
    """The b that minimises ``0.5 |y - Z b|^2 + l1 |b|_1 + 0.5 l2 |b|^2``, to rounding level.

    Returns None if the columns are so near dependent that b is vague, or that a direct method
    would be quicker.
    """
    if not design.total_squares:
        return np.zeros(design.n_columns)
    with np.errstate(all="ignore"):  # What overflows ends as NaN, and is not accepted.
        return _Refinement(design, l1, l2, positive).solve()


class _RoughCopy:
    """Unit columns in float32 or sparse, and the kernels' work on them, which is rationed."""

    def __init__(self, design: Design, to_unit: Floats, positive: bool):
        n, p = design.n_rows, design.n_columns
        columns: kernels.Columns
        self._places: kernels.Places
        if isinstance(design, SparseDesign):
            matrix, means = design.uncentred()
            starts, places, values = compressed(matrix)
            values *= to_unit.repeat(np.diff(matrix.indptr))
            columns, self._places = (values, starts, means * to_unit), places
            direct = 100 + p * min(n, p) ** 2 / (200 * len(values) + 1)
        else:
            rows = np.empty((p, n), np.float32)
            for part, block in _column_blocks(design):
                kernels.copy_columns(block, to_unit[part], rows[part])
            columns, self._places = (rows.ravel(), n * np.arange(p + 1), np.zeros(p)), None
            direct = min(n, p) / 4
        self._columns, self._positive = columns, positive
        self.change = np.zeros(n + 1, columns[0].dtype)
        self.precision = 8 * float(np.finfo(self.change.dtype).eps)
        # A direct method costs about `direct` passes over Z, and iterating may cost as much.
        self.visits_left, self.n_passes = p * (100 + min(direct, 3000)), 0

    def sweep(self, table: Floats, listed: Indices, inflation: float = 1.0) -> tuple[float, int]:
        self.n_passes += 1
        self.visits_left -= len(listed)
        return kernels.sweep(
            self._columns, self._places, table, self._positive, self.change, listed, inflation
        )

    def conjugate_gradients(
        self, table: Floats, active: Indices, aim: float, limit: float = np.inf
    ) -> bool:
        """Take a batch of steps, and say whether they came to an end by themselves."""
        count, batch = max(len(active), 1), max(_BATCH / (len(self._columns[0]) + 1), 100)
        most = max(int(min(self.visits_left / count, 50 + 4 * count, batch, limit)), 1)
        passes = kernels.conjugate_gradients(
            self._columns, self._places, table, self._positive, self.change, active, aim, most
        )
        self.n_passes += passes
        self.visits_left -= passes * count
        return passes < most


class _Refinement:
    """Works on a y and columns of unit norm, so that every tolerance is relative."""

    def __init__(self, design: Design, l1: float, l2: float, positive: bool):
        self._design, self._positive, self._has_signs = design, positive, positive or l1 > 0
        self._usable = np.flatnonzero(design.squared_norms)
        self._size = np.sqrt(design.total_squares)
        self._to_unit = np.where(design.squared_norms > 0, design.squared_norms**-0.5, 0.0)
        self._rough = _RoughCopy(design, self._to_unit, positive)
        self._is_probed = np.zeros(design.n_columns, dtype=bool)

        self._table = np.zeros((5, design.n_columns))
        self._coefs, self._correlations, self._limits, self._ridge, scaling = self._table
        self._correlations[:] = design.correlations * self._to_unit / self._size
        self._limits[:], self._ridge[:] = l1 * self._to_unit / self._size, l2 * self._to_unit**2
        # Wide ridge regression lies in the span of the rows, where only the first scaling stays.
        is_wide_ridge = not self._has_signs and design.n_columns > design.n_rows
        scaling[:] = 1 / (self._ridge if is_wide_ridge else 1 + self._ridge)

    def solve(self) -> Floats | None:
        """Correct the coefficients until the optimality conditions hold on Z itself."""
        coefs = np.zeros(self._design.n_columns)
        for round_ in range(_ROUNDS):
            worst = self._violation()
            # Terms of one sign pile up more error than is usual, which only further rounds reveal.
            is_optimal = worst <= self._noise() * max(1, 2 * round_ - 6)
            if (round_ or is_optimal) and not self._is_well_determined(max(2 * worst, _TIGHT)):
                break
            if is_optimal:
                return coefs
            self._rough.change[:] = 0.0
            if round_ == 0 and self._limits.any():
                self._approach()
            if not self._correct(worst):
                break
            self._coefs[np.abs(self._coefs) * (1 + self._ridge) < self._noise() / 4] = 0.0
            coefs = self._coefs * self._to_unit * self._size
            self._correlations[:] = _correlations(self._design, coefs) * self._to_unit / self._size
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

    def _approach(self) -> None:
        """Come down roughly from the penalty at which the first variable enters."""
        inflation = 1 + float(np.max((self._excess() / self._limits)[self._usable]))
        while (inflation := _COOLING * min(inflation, 1e6)) > 1:
            self._rough.sweep(self._table, self._usable, inflation)
            self._rough.sweep(self._table, np.flatnonzero(self._coefs), inflation)

    def _correct(self, violation: float) -> bool:
        """Remove as much of a violation as the rough copy can, unless that takes too long."""
        rough, table = self._rough, self._table
        # A small correction cannot bring in a distant variable. If it does, the next round tells.
        near = self._usable[self._excess()[self._usable] > -_REACH * violation]
        while rough.visits_left > 0:
            blur = rough.precision * max(violation, float(np.linalg.norm(rough.change)) / 4)
            aim = max(blur, self._noise() / 4)
            if not self._has_signs:
                if rough.conjugate_gradients(table, self._usable, aim):
                    return True
                continue
            worst, turned = rough.sweep(table, near)
            if not worst > 2 * aim:
                return True
            # While signs turn, the equations are not the final ones, and a rough answer will do.
            reduction, active = 0.1 if turned else 0.0, np.flatnonzero(self._coefs)
            while turned > _CALM * len(active) and rough.visits_left > 0:
                worst, turned = rough.sweep(table, active)
            active = active[self._coefs[active] != 0]
            rough.conjugate_gradients(table, active, max(aim, reduction * worst))
        return False

    def _is_well_determined(self, margin: float) -> bool:
        """Whether the columns in the model, or within `margin` of it, are clearly independent.

        If they are not, their equations have no modest solution for a random right-hand side.
        """
        tight = self._usable[self._excess()[self._usable] > -margin]
        if self._is_probed[tight].all() or (self._ridge[tight] >= _LEAST_CURVATURE).all():
            return True
        self._is_probed[:] = False
        self._is_probed[tight] = True
        probe = self._table.copy()
        probe[kernels.COEFS] = self._rough.change[:] = 0.0
        probe[kernels.CORRELATIONS, tight] = np.random.default_rng(0).standard_normal(len(tight))
        # Three digits should take no more passes than the solution's own did.
        is_solved = self._rough.conjugate_gradients(probe, tight, 1e-3, 20 + self._rough.n_passes)
        return is_solved and bool(np.linalg.norm(probe[kernels.COEFS]) * _LEAST_CURVATURE < 1)


def _column_blocks(design: Design) -> Iterator[tuple[slice, Floats]]:
    """All of Z if it is held as it is, and else a few columns at a time."""
    if isinstance(design, PlainDesign):
        return iter([(slice(None), design.matrix)])
    index = np.arange(design.n_columns)
    return ((part, design.columns(index[part])) for part in design.column_slices(len(index)))


def _correlations(design: Design, coefs: Floats) -> Floats:
    """Z'(y - Z b)."""
    active = np.flatnonzero(coefs)
    if not isinstance(design, PlainDesign):
        return design.correlate(design.residuals(coefs[None, active], active))[0]
    used = active if 16 * len(active) < len(coefs) else slice(None)  # Picking out costs more.
    Z = design.matrix
    return product(design.response - product(Z[:, used], coefs[used]), Z)
