"""Iterative refinement: judge a solution on Z itself, and correct it on a rough copy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.iterative.columns import COEFS, CORRELATIONS, LIMITS, N_ROWS
from lars_path.solvers.iterative.rough import RoughCopy

_ROUNDS = 7
_COOLING = 0.3  # The limits fall by this factor at a time, which keeps the model small on the way.
# Sweeps that shrink the violation by less give way to conjugate gradients, which shrug off a few
# extreme eigenvalues. They give way sooner if there are no signs to find.
_RATE_WITH_SIGNS, _RATE_WITHOUT = 0.75, 0.3
_LEAST_CURVATURE = 1e-6  # With less, rounding would leave the solution vague.
_TIGHT = 1e-9  # A variable this near to entering may be tied with those that are in.
_REACH = 1000  # How far a correction may move a correlation, in violations.


class Squares(NamedTuple):
    """The loss 0.5 |Z b|^2 - c'b."""

    rough: RoughCopy
    to_unit: Floats  # 1 / |z_j|, or 0 for a column of zeros.
    size: float  # That of the response, which sets the rounding error of c.
    correlations: Floats  # c
    correlations_at: Callable[[Floats], Floats]  # c - Z'Z b, in full precision.
    is_wide: bool


def refine(loss: Squares, l1: float, l2: float, positive: bool) -> Floats | None:
    """The b that minimises ``loss + l1 |b|_1 + 0.5 l2 |b|^2``, unless it is vague or slow."""
    return _Refinement(loss, l1, l2, positive).solve()


class _Refinement:
    """Works on a y and columns of unit norm, so that every tolerance is relative."""

    def __init__(self, loss: Squares, l1: float, l2: float, positive: bool):
        self._loss, self._rough, to_unit = loss, loss.rough, loss.to_unit
        self._positive, self._has_signs = positive, positive or l1 > 0
        self._usable = np.flatnonzero(to_unit)
        self._is_probed = np.zeros(len(to_unit), dtype=bool)

        self._table = np.zeros((N_ROWS, len(to_unit)))
        self._coefs, self._correlations, self._limits, self._ridge, scaling = self._table[:5]
        self._correlations[:] = loss.correlations * to_unit / loss.size
        self._limits[:], self._ridge[:] = l1 * to_unit / loss.size, l2 * to_unit**2
        scaling[:] = 1 / (1 + self._ridge)
        self._rough.rate = _RATE_WITH_SIGNS if self._has_signs else _RATE_WITHOUT
        if loss.is_wide and not self._has_signs:
            # Wide ridge regression lies in the span of the rows, where only this scaling stays.
            scaling[:], self._rough.rate = 1 / self._ridge, 0.0

    def solve(self) -> Floats | None:
        """Correct the coefficients until the optimality conditions hold on Z itself."""
        loss, coefs = self._loss, np.zeros(len(self._coefs))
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
            if not self._correct(worst, is_first=round_ == 0):
                break
            self._coefs[np.abs(self._coefs) * (1 + self._ridge) < self._noise() / 4] = 0.0
            coefs = self._coefs * loss.to_unit * loss.size
            self._correlations[:] = loss.correlations_at(coefs) * loss.to_unit / loss.size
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
        limits = self._limits.copy()
        inflation = 1 + float(np.max((self._excess() / limits)[self._usable]))
        while (inflation := _COOLING * min(inflation, 1e6)) > 1:
            self._limits[:] = inflation * limits
            self._rough.descend(self._table, self._positive, self._usable, 0.0, 1)
            self._rough.descend(self._table, self._positive, np.flatnonzero(self._coefs), 0.0, 1)
        self._limits[:] = limits

    def _correct(self, violation: float, is_first: bool) -> bool:
        """Remove as much of a violation as the rough copy can, unless that takes too long."""
        rough = self._rough
        # A small correction cannot bring in a distant variable. If it does, the next round tells.
        near = self._usable[self._excess()[self._usable] > -_REACH * violation]
        while rough.visits_left > 0:
            blur = rough.precision * max(violation, float(np.linalg.norm(rough.change)) / 4)
            if rough.rate:
                is_done = self._by_sweeps(near, max(2 * blur, self._noise()), is_first)
            else:
                is_done = self._by_gradients(near, max(blur, self._noise() / 4))
            if is_done:
                return True
        return False

    def _by_sweeps(self, near: Indices, aim: float, is_first: bool) -> bool:
        """Sweep until one meets no violation above `aim`, of which it leaves only a fraction."""
        worst, _, passes = self._rough.descend(self._table, self._positive, near, aim)
        # After a long way, one more sweep must visit the variables that were left out on it.
        return worst <= aim and not (is_first and self._has_signs and passes > 1)

    def _by_gradients(self, near: Indices, aim: float) -> bool:
        """Sweep until the signs settle, and solve for the values."""
        rough, state = self._rough, (self._table, self._positive)
        if not self._has_signs:
            return rough.conjugate_gradients(*state, self._usable, aim)
        worst, turned, _ = rough.descend(*state, near, 2 * aim, 1)
        if not worst > 2 * aim:
            return True
        if turned:  # The equations are not the final ones, so a rough answer will do.
            aim = max(aim, 0.1 * rough.descend(*state, np.flatnonzero(self._coefs), aim)[0])
        rough.conjugate_gradients(*state, np.flatnonzero(self._coefs), aim)
        return False

    def _is_well_determined(self, margin: float) -> bool:
        """Whether the columns in the model, or within `margin` of it, are clearly independent.

        If they are not, their equations have no modest solution for a random right-hand side.
        """
        rough, tight = self._rough, self._usable[self._excess()[self._usable] > -margin]
        if self._is_probed[tight].all() or (self._ridge[tight] >= _LEAST_CURVATURE).all():
            return True
        self._is_probed[:] = False
        self._is_probed[tight] = True
        probe = self._table.copy()
        probe[COEFS] = probe[LIMITS] = rough.change[:] = 0.0
        probe[CORRELATIONS, tight] = np.random.default_rng(0).standard_normal(len(tight))
        limit = 20 + rough.n_passes  # Three digits should take no more passes than the solution.
        is_solved = rough.rate > 0 and rough.descend(probe, False, tight, 2e-3, limit)[0] <= 2e-3
        is_solved = is_solved or rough.conjugate_gradients(probe, False, tight, 1e-3, limit)
        return is_solved and bool(np.linalg.norm(probe[COEFS]) * _LEAST_CURVATURE < 1)
