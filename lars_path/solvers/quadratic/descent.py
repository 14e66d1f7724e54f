"""Coordinate descent at one lambda on its own, where neither a path nor a factor would pay."""

from dataclasses import replace

import numpy as np

from lars_path.designs.base import Design, PlainDesign
from lars_path.designs.squared_error import SquaredError
from lars_path.inputs.arrays import slices
from lars_path.linalg.factors import cholesky
from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.quadratic.sweeper import Sweeper

FEW_COLUMNS = 256  # The Gram matrix of so few costs no more than descent does.
_COOLING = 0.3  # Lambda falls by this factor at a time, which keeps the model small on the way.
_NEAR = 0.2  # A column within this share of its limit is swept too, as it may enter on the way.
_MOST_FACTORED = 1000  # The Gram matrix of more columns costs more than it saves.
_LEAST_CURVATURE = 1e-6  # For unit columns. With less, rounding would leave the solution vague.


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


def _sweeper_of(design: Design, penalty: GroupPenalty) -> Sweeper:
    if not design.is_sparse:
        return Sweeper(design.columns().T, design.squared_norms, penalty)
    matrix, means = design.uncentred()
    return Sweeper(matrix, design.squared_norms, penalty, low_rank=means.reshape(-1, 1))


class _Descent:
    """Rounds of sweeps over the columns that are in play. Each is judged afresh from the data."""

    def __init__(self, loss: SquaredError, penalty: GroupPenalty, lam: float):
        self._loss, self._design, self._penalty, self._lam = loss, loss.design, penalty, lam
        self._by_columns = stored_by_columns(loss.design)
        self._sweeper = _sweeper_of(self._by_columns, penalty)
        self._norms = np.sqrt(loss.design.squared_norms)
        self._coefs = np.zeros((1, len(self._norms)))
        self._factored, self._gram = np.empty(0, np.intp), np.empty((0, 0))

    def solve(self) -> Floats | None:
        self._approach()
        loss, penalty, (coefs,), norms = self._loss, self._penalty, self._coefs, self._norms
        limits, passes_left = self._lam * penalty.weights, self._cost_of_direct_method()
        size, curvatures = np.sqrt(loss.total_squares), norms**2 + self._lam * penalty.ridge
        for round_ in range(1000):
            (correlations,) = self._design.correlate(loss.residuals(self._coefs))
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
                coefs[np.abs(coefs) * curvatures < noise] = 0.0
                return coefs if self._are_independent(tight) else None
            if passes_left <= 0:
                break
            listed = np.flatnonzero(is_near := slacks <= _NEAR * limits)
            enough = np.min(tolerances[listed] / np.sqrt(curvatures[listed]), initial=np.inf) / 2
            is_rough = round_ == 0 and limits.any()  # It only finds out which columns are in play.
            may_factor = len(listed) <= (FEW_COLUMNS if is_rough else _MOST_FACTORED)
            if self._has_factor(tight) or (may_factor and self._factor(listed)):
                passes_left -= 10 + self._sweep_gram(correlations, enough) / 10
                continue
            state = [self._lam], is_near[None], self._coefs, correlations[None], 30 + 30 * round_
            sweeps = self._sweeper.sweep(*state, reduction=0.01 * float(is_rough), enough=enough)
            passes_left -= 2 + sweeps * len(listed) / len(coefs)
        return None

    def _approach(self) -> None:
        """Come down roughly from the lambda at which the first column enters."""
        sweep, coefs, at_zero = self._sweeper.sweep, self._coefs, self._loss.correlations[None]
        scores, residuals = self._penalty.scores(at_zero), np.zeros((1, self._sweeper.height))
        level = min(scores.max(), 1e6 * self._lam)
        while level > self._lam:
            level = max(_COOLING * level, self._lam)
            sweep([level], scores > 0.5 * level, coefs, at_zero, 1, residuals=residuals)
            sweep([level], coefs != 0, coefs, at_zero, 2, residuals=residuals)

    def _cost_of_direct_method(self) -> float:
        """In passes over Z."""
        p, side = len(self._norms), min(self._design.n_rows, len(self._norms))
        sparse_cost = p * side**2 / (50 * self._sweeper.n_values)
        return 200 + min(sparse_cost if self._design.is_sparse else side / 4, 3000)

    def _factor(self, index: Indices) -> bool:
        """Take the Gram matrix of a few long dense columns, if they are clearly independent."""
        design = self._design
        if design.is_sparse or 2 * len(index) > design.n_rows:
            return False
        if cholesky((gram := design.gram_block(index)).copy(), _LEAST_CURVATURE) is None:
            return False
        self._factored, self._gram = index, gram
        return True

    def _has_factor(self, index: Indices) -> bool:
        return bool(np.isin(index, self._factored).all())

    def _sweep_gram(self, correlations: Floats, enough: float) -> int:
        """Their Gram matrix stands in for the far longer columns."""
        index, coefs = self._factored, self._coefs.take(self._factored, axis=1)
        part, visits = self._penalty.subset(index), np.ones(coefs.shape, bool)
        sweeper = Sweeper(self._gram, self._norms[index] ** 2, part, is_gram=True)
        state = [self._lam], visits, coefs, correlations[index][None], 300
        sweeps = sweeper.sweep(*state, enough=enough)
        self._coefs[:, index] = coefs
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
        coefs, residuals = np.zeros_like(self._coefs), np.zeros((1, self._sweeper.height))
        coefs[0, tight] = np.random.default_rng(0).standard_normal(len(tight)) / norms[tight]
        residuals[:, : design.n_rows] = -design.fitted(coefs)
        free = replace(self._penalty, weights=0 * norms, positive=False)
        probe, visits = _sweeper_of(self._by_columns, free), coefs != 0
        for size in 1e-9, 1e-11:
            probe.sweep(
                [self._lam], visits, coefs, 0 * coefs, 400, enough=size, residuals=residuals
            )
            if np.abs(coefs * norms).max() < 1e-7:
                return True
        return False
