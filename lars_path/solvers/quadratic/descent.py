"""Coordinate descent at one lambda on its own, where neither a path nor a factor would pay."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from lars_path.designs.base import Design, PlainDesign
from lars_path.designs.sparse import compressed
from lars_path.designs.squared_error import SquaredError
from lars_path.inputs.arrays import slices
from lars_path.linalg.factors import cholesky
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.quadratic.descent_kernels import Columns, Places, descend

FEW_COLUMNS = 256  # The Gram matrix of so few costs no more than descent does.
_BATCH = 2e9  # Multiplications between chances to interrupt.
_COOLING = 0.3  # Lambda falls by this factor at a time, which keeps the model small on the way.
_NEAR = 0.2  # A column within this share of its limit is swept too, as it may enter on the way.
_MOST_FACTORED = 1000  # The Gram matrix of more columns costs more than it saves.
_LEAST_CURVATURE = 1e-6  # For unit columns. With less, rounding would leave the solution vague.


class Sweeper(NamedTuple):
    """Columns as the kernel reads them, with their squared norms and their penalty."""

    columns: Columns
    places: Places
    curvatures: Floats
    penalty: GroupPenalty

    @classmethod
    def of_rows(cls, rows: Floats, curvatures: Floats, penalty: GroupPenalty) -> Sweeper:
        """Of dense columns, one to a row."""
        starts = rows.shape[1] * np.arange(len(rows) + 1)
        return cls((rows.ravel(), starts, np.empty(0)), None, curvatures, penalty)

    @classmethod
    def of(cls, design: Design, penalty: GroupPenalty) -> Sweeper:
        """Of all the columns of a design."""
        if not design.is_sparse:
            return cls.of_rows(stored_by_columns(design).columns().T, design.squared_norms, penalty)
        matrix, means = design.uncentred()
        starts, places, values = compressed(matrix)
        return cls((values, starts, means), places, design.squared_norms, penalty)

    def hold(self, residual: Floats) -> Floats:
        """A copy of a residual, in the form that `sweep` updates."""
        return residual.copy() if self.places is None else np.append(residual, 0.0)

    def sweep(
        self, lam: float, groups: Indices, aims: Floats, coefs: Floats, residual: Floats, most: int
    ) -> int:
        """Descend on some groups, update `coefs` and `residual`, and count the sweeps."""
        part, index = self.penalty.subset(groups), self.penalty.columns(groups)
        bounds = np.column_stack([self.penalty.starts[groups], part.sizes])
        terms = np.column_stack([lam * part.weights, lam * part.ridge, aims[groups]])
        state = np.concatenate([coefs[index], residual])
        most = min(most, int(20 + _BATCH / (1 + len(self.columns[0]))))
        memory = 20 if self.places is None else 5  # Mixing must not cost more than a sweep.
        listed = bounds, terms, self.curvatures[index], part.positive
        sweeps = descend(self.columns, self.places, listed, state, most, memory)
        coefs[index], residual[:] = state[: len(index)], state[len(index) :]
        return sweeps


def suits_descent(design: Design) -> bool:
    """Whether the columns are at hand, and cheaper to sweep than to multiply together."""
    return design.in_memory and not design.has_gram and design.n_columns > FEW_COLUMNS


def single_columns(count: int, l1: float, l2: float, positive: bool = False) -> GroupPenalty:
    """The same elastic net penalty on every column."""
    return GroupPenalty(np.ones(count, np.intp), np.full(count, l1), np.full(count, l2), positive)


def stored_by_columns(design: Design) -> Design:
    """A design in memory, apart from the user's X, in which each column lies whole."""
    if design.is_sparse or (design.is_materialised and design.columns().flags.f_contiguous):
        return design.detached()
    if not (design.is_by_rows or design.is_materialised):
        return design.detached()
    n, p = design.n_rows, design.n_columns
    matrix, index = np.empty((n, p), order="F"), np.arange(p)
    for part in slices(p, 256):  # Blocks that stay in cache while they are turned.
        for rows in slices(n, 256):
            matrix[rows, part] = design.tile(rows, index[part])
    return PlainDesign(matrix, design.root_weights, design.squared_norms)


@np.errstate(all="ignore")  # What overflows ends as NaN, and is not accepted.
def solve_by_descent(loss: SquaredError, penalty: GroupPenalty, lam: float) -> Floats | None:
    """The minimiser of ``0.5 |y - Z b|^2 + lam P(b)``, for groups of one column, to rounding level.

    Returns None if it may be one of many, or if a direct method would be quicker.
    """
    return _Descent(loss, penalty, lam).solve()


class _Descent:
    """Rounds of sweeps over the columns that are in play. Each is judged afresh from the data."""

    def __init__(self, loss: SquaredError, penalty: GroupPenalty, lam: float):
        self._loss, self._design, self._penalty, self._lam = loss, loss.design, penalty, lam
        self._sweeper, self._norms = (
            Sweeper.of(loss.design, penalty),
            loss.design.squared_norms**0.5,
        )
        self._coefs = np.zeros(len(self._norms))
        self._factored, self._lower = np.empty(0, np.intp), np.empty((0, 0))

    def solve(self) -> Floats | None:
        self._approach()
        loss, penalty, coefs, norms = self._loss, self._penalty, self._coefs, self._norms
        limits, passes_left = self._lam * penalty.weights, self._cost_of_direct_method()
        size = np.sqrt(loss.total_squares)
        for round_ in range(1000):
            residual = loss.residuals(coefs[None])[0]
            correlations = self._design.correlate(residual[None])[0]
            effect = np.sqrt(np.square(coefs * norms).sum())  # NumPy's norm would wake its BLAS.
            if not effect * _LEAST_CURVATURE**0.5 <= size:
                break  # Terms so large cancel, and their rounding would excuse any violation.
            noise = 8 * EPS * (size + effect) * norms
            tolerances = np.where(norms > 0, 1e-13 * limits + noise, np.inf)
            worst = np.max(penalty.violations(self._lam, coefs, correlations) / tolerances)
            slacks = np.where(coefs != 0, 0.0, limits - penalty.dual_norms(correlations))
            slacks[norms == 0] = np.inf
            tight = np.flatnonzero(slacks <= 1e-9 * limits + noise)
            if worst <= 1:
                coefs[np.abs(coefs) * (norms**2 + self._lam * penalty.ridge) < noise] = 0.0
                return coefs if self._are_independent(tight) else None
            if passes_left <= 0:
                break
            listed, aims = np.flatnonzero(slacks <= _NEAR * limits), tolerances / 2
            is_rough = round_ == 0 and limits.any()  # It only finds out which columns are in play.
            may_factor = len(listed) <= (FEW_COLUMNS if is_rough else _MOST_FACTORED)
            if self._has_factor(tight) or (may_factor and self._factor(listed)):
                passes_left -= 10 + self._sweep_factor(aims, correlations) / 10
                continue
            aims *= max(1.0, 0.02 * worst * is_rough)
            state = coefs, self._sweeper.hold(residual)
            sweeps = self._sweeper.sweep(self._lam, listed, aims, *state, 30 + 30 * round_)
            passes_left -= 2 + sweeps * len(listed) / len(coefs)
        return None

    def _approach(self) -> None:
        """Come down roughly from the lambda at which the first column enters."""
        sweep, coefs, aims = self._sweeper.sweep, self._coefs, np.zeros(len(self._coefs))
        scores = self._penalty.scores(self._loss.correlations)
        level, residual = (
            min(scores.max(), 1e6 * self._lam),
            self._sweeper.hold(self._loss.response),
        )
        while level > self._lam:
            level = max(_COOLING * level, self._lam)
            sweep(level, np.flatnonzero(scores > 0.5 * level), aims, coefs, residual, 1)
            sweep(level, np.flatnonzero(coefs), aims, coefs, residual, 2)

    def _cost_of_direct_method(self) -> float:
        """In passes over Z."""
        p, side = len(self._coefs), min(self._design.n_rows, len(self._coefs))
        n_values = 1 + len(self._sweeper.columns[0])
        return 200 + min(
            p * side**2 / (50 * n_values) if self._design.is_sparse else side / 4, 3000
        )

    def _factor(self, index: Indices) -> bool:
        """Factor the Gram matrix of a few long dense columns, if they are clearly independent."""
        design = self._design
        if design.is_sparse or 2 * len(index) > design.n_rows:
            return False
        if (lower := cholesky(design.gram_block(index), _LEAST_CURVATURE)) is None:
            return False
        self._factored, self._lower = index, np.ascontiguousarray(np.tril(lower))
        return True

    def _has_factor(self, index: Indices) -> bool:
        return bool(np.isin(index, self._factored).all())

    def _sweep_factor(self, aims: Floats, correlations: Floats) -> int:
        """The rows of L, where L L' is their Gram matrix, stand in for the far longer columns."""
        index, lower = self._factored, self._lower
        sweeper = Sweeper.of_rows(lower, self._norms[index] ** 2, self._penalty.subset(index))
        coefs = self._coefs[index]
        residual = solve_triangular(lower, correlations[index], lower=True, check_finite=False)
        sweeps = sweeper.sweep(self._lam, np.arange(len(index)), aims[index], coefs, residual, 300)
        self._coefs[index] = coefs
        return sweeps

    def _are_independent(self, tight: Indices) -> bool:
        """Whether the columns in the model or on their limit leave only one solution.

        Where they are too many to factor, descend on |Z b|^2 from a random b. That ends at zero
        only if no other b has the same fit.
        """
        design, norms, ridge = self._design, self._norms, self._lam * self._penalty.ridge[tight]
        if self._has_factor(tight) or (ridge >= _LEAST_CURVATURE * norms[tight] ** 2).all():
            return True
        if len(tight) <= FEW_COLUMNS:
            return cholesky(design.gram_block(tight) + np.diag(ridge), _LEAST_CURVATURE) is not None
        coefs, free = 0 * norms, replace(self._penalty, weights=0 * norms, positive=False)
        coefs[tight] = np.random.default_rng(0).standard_normal(len(tight)) / norms[tight]
        probe = self._sweeper._replace(penalty=free)
        residual = probe.hold(-design.fitted(coefs[None])[0])
        for size in 1e-9, 1e-11:
            probe.sweep(self._lam, tight, size * norms, coefs, residual, 400)
            if np.abs(coefs * norms).max() < 1e-7:
                return True
        return False
