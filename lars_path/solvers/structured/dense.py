"""The linear algebra for any X and D, by orthogonal factors updated in O(p^2) a pivot.

The loss is ``0.5 * |y - R b|^2`` for an R with about as many rows as columns, and F is the free
rows of D. Orthogonal factors mix long columns with short ones, so each solve is refined: that
leaves errors as small as those of the data's own last digits (Skeel 1980).

Rounding is estimated for each row by sending a few fixed random errors of that size through the
same solves (Kenney and Laub 1994). They set tolerances only, and never touch the solution.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from lars_path.runtime.blas import product
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import EPS, Floats
from lars_path.solvers.structured.compensated import compensated_product
from lars_path.solvers.structured.dual_path import Aims, Algebra, out_of_precision
from lars_path.solvers.structured.events import FREE, PARKED
from lars_path.solvers.structured.knots import KnotLog, StoredSolutions
from lars_path.solvers.structured.matrix import MARGIN, DenseFaces, independent, lengths_of
from lars_path.solvers.structured.null_space import NullSpace

_PROBES = 4
_MOST_SNAPPED = 1e-8  # How far, as a share of y, making zeros exact may move the fit.
_WIDEST = 1e6  # The ratio of the longest balanced column to the shortest.
_REFRESH = 64  # Pivots between factorisations from scratch, or p / 4 if that is more.


class _PrimalDual(NamedTuple):
    """A solution in the balanced units."""

    coef: Floats  # b
    dual: Floats  # u, for every row
    levels: Floats  # D b


class DenseAlgebra(Algebra):
    """The `Algebra` of any D, for a `root`, R, of full column rank.

    It works in balanced units: each coefficient has a scale, and each row of D has unit length.
    """

    shortest_step = 0.0  # A short column can pass between two long ones in less than an ulp.

    def __init__(self, root: Floats, y: Floats, penalty: sparse.csr_array):
        self._scales = _balanced_scales(root, penalty.toarray())
        self._root, self._y = root / self._scales, y[:, None]
        self.faces = faces = DenseFaces(penalty, self._scales)
        self._rows, self._lengths, (n_rows, self._size) = faces.rows, faces.lengths, penalty.shape
        self._root_lengths, self._row_sizes = lengths_of(self._root.T), np.abs(self._rows)
        self._probes = np.random.default_rng(0).standard_normal((3, len(y), _PROBES))

        self._free = independent(self._rows).tolist()
        self.states = np.full(n_rows, PARKED, dtype=np.int8)
        self.states[self._free] = FREE
        self._factors, self._age = NullSpace(self._root, self._rows[self._free]), 0
        self._target, self._residual = self._solve()
        self._now, self._lambda = self._target, np.inf
        self._kept: dict[float, Floats] = {}

    def aims(self) -> Aims:
        """The targets and present values of all rows."""
        is_free = self.states == FREE
        units = np.where(is_free, 1 / self._lengths, self._lengths)
        targets = np.where(is_free, self._target.dual, self._target.levels)
        nows = np.where(is_free, self._now.dual, self._now.levels)
        return Aims(np.arange(len(targets)), targets * units, self._noises() * units, nows * units)

    def advance(self, lam: float, gone: float) -> None:
        """Move towards the target, measuring from the nearer end."""
        start, end, share = self._now, self._target, gone
        if gone > 0.5:
            start, end, share = end, start, lam / self._lambda
        self._now = _PrimalDual(*(a + share * (b - a) for a, b in zip(start, end, strict=True)))
        self._lambda = lam

    def pivot(self, row: int, state: int, lam: float) -> Aims:
        """Update the factors for one row more or fewer."""
        side = int(self.states[row]) if state == FREE else state  # The bound it leaves or meets.
        self.states[row] = state
        if state == FREE:
            self._factors.add(self._rows[row])
            self._free.append(row)
        else:
            self._factors.remove(self._free.index(row))
            self._free.remove(row)
        self._age += 1
        if self._age >= max(_REFRESH, self._size // 4):
            self._factors, self._age = NullSpace(self._root, self._rows[self._free]), 0
        self._target, self._residual = self._solve()
        self._settle(row, 0.0 if side == PARKED else side * lam)
        return self.aims()

    def keep(self, lam: float) -> None:
        """Store the solution."""
        self._kept[lam] = np.append(self._now.coef / self._scales, self._now.dual / self._lengths)
        if len(self._kept) % 256 == 0:
            n_bytes = len(self._kept) * self._kept[lam].nbytes
            require_memory(n_bytes, "Storing the path", "End it earlier with max_steps=.")

    def solutions(self, knots: KnotLog) -> StoredSolutions:
        """What answers queries, unless the walk took a difference that matters for rounding.

        That takes knots so close that double precision can hardly tell them apart.
        """
        lambdas, precisions = np.array(list(self._kept)), (self._scales / self._scales.max()) ** 2
        coefs, duals = np.hsplit(np.array(list(self._kept.values())), [self._size])
        stored = StoredSolutions(lambdas, coefs, duals, self.faces.matrix, precisions + EPS**4)
        allowed = _MOST_SNAPPED * blas.dnrm2(self._y[:, 0])
        for step, lam in enumerate(knots.lambdas):
            change = stored.coef(knots.signs_at(step), lam) - stored.between(coefs, lam)
            if blas.dnrm2(product(self._root, self._scales * change)) > allowed:
                raise out_of_precision(lam)
        return stored

    def _levels(self, coef: Floats) -> Floats:
        return compensated_product(self.faces.matrix, coef / self._scales) / self._lengths

    def _solve(self) -> tuple[_PrimalDual, Floats]:
        """The target and its residual: solve at lambda = 0, and again for what is left over."""
        factors, duals = self._factors, np.zeros(len(self.states))
        zeros = np.zeros((self._size, 1))
        coef, dual, residual = factors.solve(self._y, zeros, zeros[: factors.rank])
        levels, duals[self._free] = self._levels(coef[:, 0]), dual[:, 0]
        more_coef, more_dual, _ = factors.solve(
            self._y - product(self._root, coef) - residual,
            product(duals, self._rows)[:, None] - product(self._root.T, residual),
            -levels[self._free, None],
        )
        duals[self._free] += more_dual[:, 0]
        levels += product(self._rows, more_coef[:, 0])
        coef += more_coef
        coef[np.abs(coef) <= MARGIN * np.abs(more_coef).max()] = 0.0  # The correction's rounding.
        return _PrimalDual(coef[:, 0], duals, levels), residual

    def _settle(self, row: int, bound: float) -> None:
        """Put a row's dual exactly on its bound, and D b at zero in the free rows.

        Otherwise a short column's rounding would pass for a gap between long ones that it joins.
        """
        coef, dual, levels = self._now.coef, self._now.dual.copy(), self._levels(self._now.coef)
        dual[row] = bound * self._lengths[row]
        excess = self._factors.meet(levels[self._free, None])[:, 0]
        self._now = _PrimalDual(coef - excess, dual, levels - product(self._rows, excess))

    def _noises(self) -> Floats:
        """The rounding in each row's target, given the size of the terms in each equation."""
        factors, coef, dual = self._factors, np.abs(self._target.coef), np.abs(self._target.dual)
        y_terms = np.abs(self._y).max() + (self._root_lengths * coef).max()
        gradient_terms = self._root_lengths * np.abs(self._residual).max()
        gradient_terms += product(dual, self._row_sizes)
        row_terms = product(self._row_sizes, coef)
        in_y, (in_gradient, in_levels) = self._probes[0], self._probes[1:, : self._size]
        levels = in_levels[: factors.rank]
        coef_errors, dual_errors, _ = factors.solve(
            y_terms * in_y,
            gradient_terms[:, None] * in_gradient,
            row_terms[self._free, None] * levels,
        )
        # A row is in the span of the free ones if only their errors can move it.
        moves = np.hstack([coef_errors, factors.meet(levels), factors.roam(in_levels)])
        errors, leaks, outside = np.abs(product(self._rows, moves)).reshape(-1, 3, _PROBES).max(2).T
        noises = MARGIN * (errors + row_terms)
        noises[outside <= MARGIN * (1 + leaks)] = np.inf
        noises[self._free] = MARGIN * np.abs(dual_errors).max(axis=1)
        return noises


def _balanced_scales(root: Floats, rows: Floats) -> Floats:
    """Units for the coefficients that leave R and D equally far from columns of one length.

    Units that suited R alone would make the rows of D nearly parallel, and the other way round.
    """
    in_root, in_rows = lengths_of(root.T), lengths_of((rows / lengths_of(rows)[:, None]).T)
    balanced = np.sqrt(in_root / in_rows)
    if (spread := balanced.max() / balanced.min()) > _WIDEST:
        raise ValueError(
            f"The columns of X (or the roots of the weights) differ in size by {spread**2:.0e} "
            f"beside those of D, and the path is accurate only up to {_WIDEST**2:.0e}. Pass "
            "standardize=True, or bring them to similar units."
        )
    return np.exp2(np.round(np.log2(in_root / balanced * balanced.max())))  # So as not to round.
